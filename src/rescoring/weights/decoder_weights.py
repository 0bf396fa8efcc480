"""Weights as lines of a name and its values: cdec's file, and Moses's sparse weights."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.formats.features import column_names, label_of
from rescoring.kernels.spans import to_float
from rescoring.storage.files import AnyPath

UNTUNEABLE = "x"  # Moses's mark for a value that its lists do not print


class ConfigLine(NamedTuple):
    """A line's `number`, counted from 1, and its `text`, stripped and without its comment."""

    number: int
    text: str


def config_lines(text: str) -> Iterator[ConfigLine]:
    """Yield the lines of a file's `text`, less blank lines and comments."""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        line = line.strip()
        if line and not line.startswith("#"):
            content, _, _ = line.partition(" #")
            yield ConfigLine(number, content.strip())


def split_weight_line(line: ConfigLine, path: AnyPath) -> tuple[str, list[str]]:
    """Return the label and the values of a `line` like 'LM0= 0.5', 'LM0=0.5' or 'LM0 0.5'.

    An InputError names the file's `path`.
    """
    before, _, after = line.text.rpartition("=")
    words = before.split() + after.split()
    if len(words) < 2:
        raise InputError.at(path, line.number, "expected a line like 'LM0= 0.5'; mend it")
    return words[0], words[1:]


def parse_weight_lines(lines: Iterable[ConfigLine], path: AnyPath) -> dict[str, list[str]]:
    """Return each label's values in `lines` of the file at `path`, checked but still as text."""
    by_label: dict[str, list[str]] = {}
    line_numbers: dict[str, int] = {}
    for line in lines:
        label, values = split_weight_line(line, path)
        if label in by_label:
            problem = f"{label} is on line {line_numbers[label]} too; keep one"
            raise InputError.at(path, line.number, problem)
        for value in values:
            check_weight(value, path, line.number)
        by_label[label] = values
        line_numbers[label] = line.number
    return by_label


def check_weight(text: str, path: AnyPath, line_number: int) -> None:
    """Raise an InputError with the path and line unless `text` is a finite number or Moses's x."""
    if text != UNTUNEABLE and not math.isfinite(to_float(text)):
        problem = f"the weight {text[:40]!r} is not a finite number; mend it"
        raise InputError.at(path, line_number, problem)


def weights_by_column(by_label: Mapping[str, list[str]]) -> dict[str, float]:
    """Return the tuneable values in `by_label` as numbers, under the names of a list's columns."""
    weights: dict[str, float] = {}
    for label, texts in by_label.items():
        values = [float(text) for text in texts if text != UNTUNEABLE]
        weights.update(zip(column_names(label, len(values)), values, strict=True))
    return weights


def format_cdec(weights: Mapping[str, float]) -> str:
    """Return the text of a cdec weights file, with a line for each of the `weights`."""
    for name in weights:
        if label_of(name) != name:
            raise InputError(f"cdec has one value per feature, but {label_of(name)} has several")
    return "".join(f"{name} {value!r}\n" for name, value in weights.items())
