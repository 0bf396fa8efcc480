"""Weights as lines of a name and its values: cdec's file, and Moses's sparse weights."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.formats.features import column_names, label_of
from rescoring.kernels.spans import to_float
from rescoring.storage.files import AnyPath

UNTUNEABLE = "x"  # Moses's mark for a value that its lists do not print


class Line(NamedTuple):
    """Stripped, and without its comment."""

    number: int
    text: str


def filled_lines(text: str) -> Iterator[Line]:
    """All but blank lines and comments."""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        line = line.strip()
        if line and line[0] != "#":
            yield Line(number, line.partition(" #")[0].strip())


def label_and_values(line: Line, path: AnyPath) -> tuple[str, list[str]]:
    """Of 'LM0= 0.5', 'LM0=0.5' or 'LM0 0.5'."""
    label, *values = " ".join(line.text.rsplit("=", 1)).split() or [""]
    if not values:
        raise InputError.at(path, line.number, "expected a line like 'LM0= 0.5'; mend it")
    return label, values


def parse_labelled(lines: Iterable[Line], path: AnyPath) -> dict[str, list[str]]:
    """Each label's values, checked but still as text."""
    values: dict[str, list[str]] = {}
    first_lines: dict[str, int] = {}
    for line in lines:
        label, texts = label_and_values(line, path)
        if first_lines.setdefault(label, line.number) != line.number:
            problem = f"{label} is on line {first_lines[label]} too; keep one"
            raise InputError.at(path, line.number, problem)
        for text in texts:
            check_weight(text, path, line.number)
        values[label] = texts
    return values


def check_weight(text: str, path: AnyPath, line: int) -> None:
    """Refuse anything but a finite number, or Moses's x."""
    if text != UNTUNEABLE and not math.isfinite(to_float(text)):
        raise InputError.at(path, line, f"the weight {text[:40]!r} is not a finite number; mend it")


def by_column(labelled: Mapping[str, list[str]]) -> dict[str, float]:
    """Under the names of a list's columns."""
    weights: dict[str, float] = {}
    for label, texts in labelled.items():
        values = [float(text) for text in texts if text != UNTUNEABLE]
        weights.update(zip(column_names(label, len(values)), values, strict=True))
    return weights


def format_cdec(weights: Mapping[str, float]) -> str:
    """A line for each feature."""
    for name in weights:
        if label_of(name) != name:
            raise InputError(f"cdec has one value per feature, but {label_of(name)} has several")
    return "".join(f"{name} {value!r}\n" for name, value in weights.items())
