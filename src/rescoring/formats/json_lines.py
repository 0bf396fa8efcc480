"""Lists as JSON Lines: Sockeye's, or an object per hypothesis or per sentence."""

import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from rescoring.errors import InputError
from rescoring.formats.records import SCORE, Record
from rescoring.runtime.progress import log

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
    scores: list[float] | None = None


class Sockeye(msgspec.Struct):
    translation: str | None = None
    score: float | None = None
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
    """An object per hypothesis, or per sentence."""
    unused: dict[str, None] = {}
    for position, (line, value) in enumerate(_objects(path, lines)):
        if "hypotheses" in value:
            sentence = _convert(value, Sentence, path, line)
            number = position if sentence.id is None else sentence.id
            found = zip(_hypotheses(sentence, path, line), value["hypotheses"], strict=True)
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
            unused.update((key, None) for key in rest if _is_numeric(rest[key]))
            features = _feature_field(entry.features, path, line)
            yield Record(line, number, entry.text, entry.score, features, _as_field(rest))
    if unused:
        log.warning(
            f"{path}: the numbers in {', '.join(map(repr, unused))} are not used; to use them, "
            'name them "score", or put them under "features"'
        )


def _hypotheses(sentence: Sentence, path: str, line: int) -> list[Hypothesis]:
    hypotheses = [Hypothesis(h) if isinstance(h, str) else h for h in sentence.hypotheses]
    if sentence.scores is None:
        return hypotheses
    if len(sentence.scores) != len(hypotheses):
        problem = f"{len(sentence.scores)} scores for {len(hypotheses)} hypotheses; mend the line"
        raise InputError.at(path, line, problem)
    for hypothesis, score in zip(hypotheses, sentence.scores, strict=True):
        if hypothesis.score not in (None, score):
            raise InputError.at(path, line, 'both "score" and "scores", which differ; keep one')
        hypothesis.score = score
    return hypotheses


def _is_numeric(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return type(first) in (int, float)


def sockeye_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Ids are made to count from 0, and costs are negated."""
    for position, (line, value) in enumerate(_objects(path, lines)):
        output = _convert(value, Sockeye, path, line)
        texts, costs = output.translations or [output.translation], output.scores or [output.score]
        if len(texts) != len(costs) or [] in costs or None in (*texts, *costs):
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
