"""Lists as JSON Lines: Sockeye's, or an object per hypothesis or per sentence."""

import json
import math
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from rescoring.errors import InputError
from rescoring.formats.records import SCORE, Record
from rescoring.runtime.progress import log

Schema = TypeVar("Schema", bound=msgspec.Struct)
JsonObject = dict[str, Any]
FeatureValues = dict[str, float | list[float]]


class JsonHypothesis(msgspec.Struct):
    """A hypothesis's `text`, with any total `score` and named `features`."""

    text: str
    score: float | None = None
    features: FeatureValues = {}


class JsonHypothesisLine(JsonHypothesis, kw_only=True):
    """A line that holds one hypothesis, and perhaps the `id` of its sentence."""

    id: int | None = None


class JsonSentenceLine(msgspec.Struct):
    """A line that holds a sentence's `hypotheses`, and perhaps its `id` and their `scores`."""

    hypotheses: list[JsonHypothesis | str]
    id: int | None = None
    scores: list[float] | None = None


class SockeyeLine(msgspec.Struct):
    """Sockeye's best `translation` and its `score`, or its n-best `translations` and `scores`.

    The scores are costs, and `sentence_id` counts from 1.
    """

    translation: str | None = None
    score: float | None = None
    sentence_id: int | None = None
    translations: list[str] | None = None
    scores: list[float | list[float]] | None = None


def read_jsonl(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Yield the records in `lines` of the file at `path`: an object per hypothesis or sentence.

    Hypotheses without an id are taken in groups of `per_sentence`.
    """
    unused_keys: dict[str, None] = {}  # an ordered set
    for position, (line_number, raw) in enumerate(_parse_objects(path, lines)):
        if "hypotheses" in raw:
            sentence = _convert(raw, JsonSentenceLine, path, line_number)
            sentence_id = position if sentence.id is None else sentence.id
            hypotheses = _scored_hypotheses(sentence, path, line_number)
            sentence_extra = _unknown_fields(raw, JsonSentenceLine)
            extras = [
                sentence_extra | _unknown_fields(raw_hypothesis, JsonHypothesis)
                for raw_hypothesis in raw["hypotheses"]
            ]
        else:
            single = _convert(raw, JsonHypothesisLine, path, line_number)
            if single.id is not None:
                sentence_id = single.id
            elif per_sentence:
                sentence_id = position // per_sentence
            else:
                raise InputError.at(path, line_number, 'no "id"; add one, or give --per-sentence N')
            hypotheses = [single]
            extras = [_unknown_fields(raw, JsonHypothesisLine)]
        for hypothesis, extra in zip(hypotheses, extras, strict=True):
            for key, value in extra.items():
                if _is_numeric(value):
                    unused_keys[key] = None
            yield Record(
                line_number,
                sentence_id,
                hypothesis.text,
                hypothesis.score,
                features=_format_features(hypothesis.features, path, line_number),
                extra=_format_extra(extra),
            )
    if unused_keys:
        log.warning(
            f"{path}: the numbers in {', '.join(map(repr, unused_keys))} are not used; to use "
            'them, name them "score", or put them under "features"'
        )


def read_sockeye(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Yield the records in `lines` of Sockeye's file at `path`. `per_sentence` is not used.

    Ids are made to count from 0, and costs are negated.
    """
    for position, (line_number, raw) in enumerate(_parse_objects(path, lines)):
        output = _convert(raw, SockeyeLine, path, line_number)
        sentence_id = position if output.sentence_id is None else output.sentence_id - 1
        extra = _format_extra(_unknown_fields(raw, SockeyeLine))
        for text, score in _sockeye_hypotheses(output, path, line_number):
            yield Record(line_number, sentence_id, text, score, extra=extra)


def _sockeye_hypotheses(
    output: SockeyeLine, path: str, line_number: int
) -> list[tuple[str, float]]:
    """Return each translation with its negated cost."""
    texts: list[Any] = output.translations or [output.translation]
    costs: list[Any] = output.scores or [output.score]
    if len(texts) != len(costs) or None in texts or None in costs or [] in costs:
        problem = f"{len(texts)} translations lack a score each; mend the line"
        raise InputError.at(path, line_number, problem)
    hypotheses = []
    for text, cost in zip(texts, costs, strict=True):
        score = -cost[0] if isinstance(cost, list) else -cost
        # Sockeye gives an empty output an infinite score. It must never win, unless it is alone.
        if text or not math.isinf(score):
            hypotheses.append((text, score))
    return hypotheses or [("", 0.0)]


def _scored_hypotheses(
    sentence: JsonSentenceLine, path: str, line_number: int
) -> list[JsonHypothesis]:
    """Return the sentence's hypotheses, each with its entry of any "scores"."""
    hypotheses = [
        JsonHypothesis(entry) if isinstance(entry, str) else entry for entry in sentence.hypotheses
    ]
    if sentence.scores is None:
        return hypotheses
    if len(sentence.scores) != len(hypotheses):
        problem = f"{len(sentence.scores)} scores for {len(hypotheses)} hypotheses; mend the line"
        raise InputError.at(path, line_number, problem)
    for hypothesis, score in zip(hypotheses, sentence.scores, strict=True):
        if hypothesis.score not in (None, score):
            problem = 'both "score" and "scores", which differ; keep one'
            raise InputError.at(path, line_number, problem)
        hypothesis.score = score
    return hypotheses


def _parse_objects(path: str, lines: list[str]) -> Iterator[tuple[int, JsonObject]]:
    """Yield the number and the object of each non-blank line."""
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            raw = json.loads(line)  # unlike msgspec, it reads Sockeye's -Infinity
        except (ValueError, RecursionError) as error:
            problem = f"not valid JSON ({error}); mend the line"
            raise InputError.at(path, line_number, problem) from None
        if not isinstance(raw, dict):
            raise InputError.at(path, line_number, "not a JSON object; mend the line")
        yield line_number, raw


def _convert(raw: JsonObject, schema: type[Schema], path: str, line_number: int) -> Schema:
    try:
        return msgspec.convert(raw, schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError.at(path, line_number, f"{error}; mend the line") from None


def _unknown_fields(raw: JsonObject | str, schema: type[msgspec.Struct]) -> JsonObject:
    if not isinstance(raw, dict):
        return {}
    return {key: value for key, value in raw.items() if key not in schema.__struct_fields__}


def _format_extra(extra: JsonObject) -> str:
    """Return JSON without bars, which can be a field of a Moses line."""
    if not extra:
        return ""
    return json.dumps(extra, ensure_ascii=False).replace("|", "\\u007c")


def _format_features(features: FeatureValues, path: str, line_number: int) -> str:
    """Return the features as the feature field of a Moses line."""
    groups = []
    for name, value in features.items():
        has_separator = any(character.isspace() or character in "=|" for character in name)
        if not name or has_separator or name == SCORE:
            problem = f"cannot name a feature {name[:40]!r}; rename it"
            raise InputError.at(path, line_number, problem)
        text = " ".join(map(repr, value)) if isinstance(value, list) else repr(value)
        groups.append(f"{name}= {text}")
    return " ".join(groups)


def _is_numeric(value: Any) -> bool:
    """Whether a JSON value is a number, or a list that starts with one."""
    first = value[0] if isinstance(value, list) and value else value
    return type(first) in (int, float)  # isinstance would let booleans in
