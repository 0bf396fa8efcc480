"""Decoders' own weight files: the [weight] section of a moses.ini, and cdec's."""

import math
from collections.abc import Mapping

from rescoring.errors import InputError
from rescoring.files import AnyPath
from rescoring.formats.features import column_names, label_of
from rescoring.spans import to_float

OLD_SECTIONS = {"weight-l": "lm", "weight-t": "tm", "weight-d": "d", "weight-w": "w"}


def parse_decoder_weights(text: str, path: AnyPath) -> dict[str, float]:
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, line.partition(" #")[0].strip()) for n, line in lines if line and line[0] != "#"]
    values: dict[str, list[float]] = {}
    first_lines: dict[str, int] = {}
    section = None if any(line[0] == "[" for _, line in lines) else "weight"
    for number, line in lines:
        if line[0] == "[":
            section = line.strip("[] \t").lower()
        elif section in OLD_SECTIONS:
            values.setdefault(OLD_SECTIONS[section], []).append(_weight(line, path, number))
        elif section == "weight":
            label, *numbers = (" ".join(line.rsplit("=", 1))).split() or [""]
            if not numbers:
                raise InputError.at(path, number, "expected a line like 'LM0= 0.5'; mend it")
            if first_lines.setdefault(label, number) != number:
                raise InputError.at(
                    path, number, f"{label} is on line {first_lines[label]} too; keep one"
                )
            # mert-moses.pl writes x for a weight that cannot be tuned.
            values[label] = [
                0.0 if text == "x" else _weight(text, path, number) for text in numbers
            ]
    if not values:
        raise InputError(
            f"{path}: not a weights.json, a moses.ini with a [weight] section, or cdec's weights; "
            "make weights with wikirescore tune"
        )
    return {
        name: value
        for label, numbers in values.items()
        for name, value in zip(column_names(label, len(numbers)), numbers, strict=True)
    }


def _weight(text: str, path: AnyPath, line: int) -> float:
    value = to_float(text)
    if not math.isfinite(value):
        raise InputError.at(path, line, f"the weight {text[:40]!r} is not a finite number; mend it")
    return value


def format_moses(weights: Mapping[str, float]) -> str:
    """As Moses's tuners leave them: at unit L1 norm, with the unknown-word penalty at 1."""
    norm = sum(map(abs, weights.values())) or 1
    by_label: dict[str, list[str]] = {}
    for name, value in weights.items():
        by_label.setdefault(label_of(name), []).append(repr(value / norm))
    if "WordPenalty0" in by_label:
        by_label.setdefault("UnknownWordPenalty0", ["1"])
    return "[weight]\n" + "".join(
        f"{label}= {' '.join(found)}\n" for label, found in by_label.items()
    )


def format_cdec(weights: Mapping[str, float]) -> str:
    for name in weights:
        if label_of(name) != name:
            raise InputError(f"cdec has one value per feature, but {label_of(name)} has several")
    return "".join(f"{name} {value!r}\n" for name, value in weights.items())
