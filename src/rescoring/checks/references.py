"""Checks of translations against their references."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from rescoring.arrays import Floats
from rescoring.checks.problems import Finding, inferred
from rescoring.checks.similarity import Pairs, sample, units, vocabulary_overlap
from rescoring.metrics.references import References
from rescoring.text.conventions import MIN_CASED_SHARE, Conventions
from rescoring.text.tokens import Tokens

# How much better a run of sentences must fit their neighbours' references (summed BLEU+1, 0 to 1).
SHIFT_EVIDENCE, SHIFT_SENTENCES = 0.5, 3
SHIFT_TOLL = 0.02  # on each sentence, which keeps chance from adding up over a long list
# A run that is longer than both is refused.
FEW_SENTENCES, FEW_SHARE = 15, 0.1
MIN_VOCABULARY_OVERLAP = 0.33  # real translations have about 0.8, and their sources 0.25 or less
MIN_LANGUAGE_WORDS = 600
UTTERANCE_ID = re.compile(r"\(?(?=.*\d)\w+(?:[-_.]\w+)+\)?|\(?(?:utt|spk|seg|sent|id)\d\w*\)?")
IN_TAGS = re.compile(r"<(\w+)[ >].*</\1>")


def reference_problems(
    translations: Tokens,
    origin: object,
    references: References,
    trusted: bool = False,
    sources: Sequence[str] | None = None,
) -> Iterator[Finding]:
    """Of one translation per sentence. `origin` names their file."""
    if not len(translations.ids):
        yield Finding(f"{origin}: every translation is empty; check the file", is_fatal=True)
        return
    yield from _shifted(translations, references, trusted)
    chosen = sample(len(translations))
    lines = _lines(translations.take(chosen))
    for path, text in zip(references.paths, references.sets, strict=True):
        own = _lines(text.take(chosen))
        if not trusted:
            yield from _other_sentences(lines, origin, own, path)
        if (
            not trusted
            and path in references.tabbed
            and len(text.ids) > 1.5 * len(translations.ids)
        ):
            yield inferred(f"{path}: has several columns; give the references alone, as cut does")
        if not trusted and sources and own == [" ".join(sources[n].split()) for n in chosen]:
            yield inferred(f"{path}: is the same as the source text; give the references")
    yield from _other_conventions(Conventions.of(translations), origin, references)


def _lines(tokens: Tokens) -> list[str]:
    """Tokens.lines would import pyarrow, which costs more than these checks do."""
    words = [tokens.words[number] for number in tokens.ids.tolist()]
    bounds = tokens.offsets.tolist()
    return [" ".join(words[start:end]) for start, end in zip(bounds, bounds[1:], strict=False)]


def _other_sentences(
    lines: Sequence[str], origin: object, references: Sequence[str], path: object
) -> Iterator[Finding]:
    for name, own, other in ((path, references, lines), (origin, lines, references)):
        for place, end in ((0, "start"), (-1, "end")):
            if _has_ids(own, other, place):
                yield inferred(
                    f"{name}: its lines {end} with an id, which would count as a word; give the "
                    "text alone, in the list's order"
                )
        if _is_in_tags(own) and not _is_in_tags(other):
            yield inferred(f"{name}: its lines are in SGML or XML tags; give the text alone")
    pairs = Pairs.of(lines, references)
    if _is_other_language(lines, references, pairs):
        yield inferred(
            f"{path}: shares almost no common words with {origin}; give its references, not the "
            "source or another set's"
        )
    elif pairs.are_unrelated or _has_unrelated_stretch(pairs):
        yield inferred(
            f"{path}: {'its' if pairs.are_unrelated else 'many of its'} lines fit the sentences of "
            f"{origin} no better than any others would; look for a missing or surplus line, "
            "or the wrong file"
        )


def _is_other_language(lines: Sequence[str], references: Sequence[str], pairs: Pairs) -> bool:
    """A source shares its names with a translation but, unlike a bad system, no common words."""
    words = min(sum(len(units(line)) for line in side) for side in (lines, references))
    limit = min(MIN_VOCABULARY_OVERLAP, 0.1 + 1.5 * pairs.lead)
    return words >= MIN_LANGUAGE_WORDS and vocabulary_overlap(lines, references) < limit


def _has_ids(references: Sequence[str], translations: Sequence[str], place: int) -> bool:
    """Whether each line has its own token there, which is no word of its translation."""
    pairs = [(a.split(), b.split()) for a, b in zip(references, translations, strict=True) if a]
    tokens = [reference[place] for reference, _ in pairs]
    if not tokens or len(set(tokens)) < 0.9 * len(tokens):
        return False
    if len(tokens) >= 2 and all(map(UTTERANCE_ID.fullmatch, tokens)):
        return True
    is_extra = [
        any(map(str.isdigit, reference[place])) and reference[place] not in translation
        for reference, translation in pairs
    ]
    # In a made-up language all words may have digits.
    others = [word for reference, _ in pairs for word in reference[1:-1]]
    has_digits = sum(any(map(str.isdigit, word)) for word in others) > 0.5 * len(others)
    return len(tokens) >= 3 and sum(is_extra) > 0.9 * len(tokens) and not has_digits


def _is_in_tags(lines: Sequence[str]) -> bool:
    return sum(bool(IN_TAGS.fullmatch(line)) for line in lines) > 0.9 * len(lines)


def _has_unrelated_stretch(pairs: Pairs) -> bool:
    """As when lines were lost partway: the rest fit, and these fit only by chance."""
    fits = pairs.own > pairs.rivals.max(1, initial=0)
    start, end = _best_run(np.where(fits, -1.0, 1.0))
    if end - start <= max(FEW_SENTENCES, FEW_SHARE * len(fits)):
        return False
    others = np.delete(fits, slice(start, end))
    return bool(
        len(others) >= FEW_SENTENCES and fits[start:end].mean() < 0.35 and others.mean() > 0.8
    )


def _other_conventions(
    translations: Conventions, origin: object, references: References
) -> Iterator[Finding]:
    theirs = references.conventions
    only_one = f"only one of {origin} and {references.paths[0]}"
    if not references.lowercase and translations.case != theirs.case:
        if "upper" in (translations.case, theirs.case):
            yield Finding(f"{only_one} is all in capitals; give --lowercase", is_fatal=True)
        elif max(translations.capital_share, theirs.capital_share) > 4 * MIN_CASED_SHARE:
            yield Finding(f"{only_one} has capitals; consider --lowercase")
    if references.splits_both:
        yield Finding(f"{only_one} is tokenised, so BLEU splits both")


def _shifted(translations: Tokens, references: References, trusted: bool) -> Iterator[Finding]:
    """Looks for a run of sentences that fit a neighbouring reference better than their own."""
    metric = references.metric("bleu")
    sentences = np.arange(len(translations))
    own = metric.sentence_scores(references.counts(metric, translations))
    for shift, neighbour in ((1, "next"), (-1, "previous")):
        moved = translations.take(np.roll(sentences, shift))
        leads = (
            np.roll(metric.sentence_scores(references.counts(metric, moved)), -shift)
            - own
            - SHIFT_TOLL
        )
        start, end = _best_run(leads)
        if leads[start:end].sum() > SHIFT_EVIDENCE and end - start >= SHIFT_SENTENCES:
            message = (
                f"the references seem shifted: sentences {start + 1} to {end} each fit the "
                f"{neighbour} line better; look for a missing or surplus line"
            )
            is_few = end - start <= min(max(FEW_SENTENCES, FEW_SHARE * len(own)), len(own) / 2)
            yield Finding(message) if is_few or trusted else inferred(message)
            return


def _best_run(values: Floats) -> tuple[int, int]:
    """The start and end of the run with the largest sum."""
    sums = np.append(0, np.cumsum(values))
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: end + 1].argmin()), end
