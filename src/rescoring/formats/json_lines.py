"""Lists as JSON Lines: Sockeye's, or an object per hypothesis or per sentence."""

import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from rescoring.errors import InputError
from rescoring.formats.records import SCORE, Record

FeatureValues = dict[str, float | list[float]]


class Hypothesis(msgspec.Struct):
    text: str
    score: float | None = None
    features: FeatureValues = {}


class Single(Hypothesis, kw_only=True):
    id: int | None = None


class Sentence(msgspec.Struct):
    hypotheses: list[Hypothesis | str]
    id: int | None = None


class Sockeye(msgspec.Struct):
    translation: str
    score: float
    sentence_id: int | None = None
    translations: list[str] | None = None
    scores: list[float | list[float]] | None = None


def _objects(path: str, lines: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = json.loads(line)  # unlike msgspec, it reads Sockeye's -Infinity
            except (ValueError, RecursionError) as error:
                raise InputError.at(
                    path, number, f"not valid JSON ({error}); mend the line"
                ) from None
            if not isinstance(value, dict):
                raise InputError.at(path, number, "not a JSON object; mend the line")
            yield number, value


def _convert(value: dict[str, Any], schema: Any, path: str, line: int) -> Any:
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError.at(path, line, f"{error}; mend the line") from None


def _rest(value: Any, schema: type[msgspec.Struct]) -> dict[str, Any]:
    keys = value if isinstance(value, dict) else ()
    return {key: value[key] for key in keys if key not in schema.__struct_fields__}


def _as_field(rest: dict[str, Any]) -> str:
    return json.dumps(rest, ensure_ascii=False).replace("|", "\\u007c") if rest else ""


def _feature_field(features: FeatureValues, path: str, line: int) -> str:
    parts = []
    for name, value in features.items():
        if not name or any(mark.isspace() or mark in "=|" for mark in name) or name == SCORE:
            raise InputError.at(path, line, f"cannot name a feature {name[:40]!r}; rename it")
        parts.append(
            f"{name}= {' '.join(map(repr, value))}"
            if isinstance(value, list)
            else f"{name}= {value!r}"
        )
    return " ".join(parts)


def jsonl_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    for position, (line, value) in enumerate(_objects(path, lines)):
        if "hypotheses" in value:
            sentence = _convert(value, Sentence, path, line)
            number = position if sentence.id is None else sentence.id
            found = zip(sentence.hypotheses, value["hypotheses"], strict=True)
            entries = [
                (entry, _rest(value, Sentence) | _rest(raw, Hypothesis)) for entry, raw in found
            ]
        else:
            single = _convert(value, Single, path, line)
            if single.id is None and not per_sentence:
                raise InputError.at(path, line, 'no "id"; add one, or give --per-sentence N')
            number = position // (per_sentence or 1) if single.id is None else single.id
            entries = [(single, _rest(value, Single))]
        for entry, rest in entries:
            entry = Hypothesis(entry) if isinstance(entry, str) else entry
            features = _feature_field(entry.features, path, line)
            yield Record(line, number, entry.text, entry.score, features, _as_field(rest))


def sockeye_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Ids are made to count from 0, and costs are negated."""
    for position, (line, value) in enumerate(_objects(path, lines)):
        output = _convert(value, Sockeye, path, line)
        texts, costs = output.translations or [output.translation], output.scores or [output.score]
        if len(texts) != len(costs) or [] in costs:
            raise InputError.at(
                path, line, f"{len(texts)} translations lack a score each; mend the line"
            )
        scored = [
            (t, -(c[0] if isinstance(c, list) else c)) for t, c in zip(texts, costs, strict=True)
        ]
        # Sockeye gives an empty output an infinite score. It must never win, unless it is alone.
        scored = [(text, score) for text, score in scored if text or not math.isinf(score)]
        number = position if output.sentence_id is None else output.sentence_id - 1
        for text, score in scored or [("", 0.0)]:
            yield Record(line, number, text, score, rest=_as_field(_rest(value, Sockeye)))
