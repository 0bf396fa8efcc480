"""Checks of translations against their references."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from rescoring.arrays import Floats
from rescoring.checks.problems import Finding, heuristic_error
from rescoring.checks.similarity import (
    PairSimilarities,
    sample_indices,
    vocabulary_overlap,
    word_stems,
)
from rescoring.metrics.references import References
from rescoring.text.conventions import MIN_CASED_SHARE, Conventions
from rescoring.text.tokens import Tokens

# How much better a run of sentences must fit their neighbours' references (summed BLEU+1, 0 to 1).
MIN_SHIFT_GAIN = 0.5
MIN_SHIFTED_SENTENCES = 3
SHIFT_PENALTY = 0.02  # on each sentence, which keeps chance from adding up over a long list
# A run that is longer than both is refused.
SHORT_RUN_SENTENCES = 15
SHORT_RUN_FRACTION = 0.1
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
    """Check that references belong to some translations, and are written as they are.

    Args:
        translations: One translation per sentence.
        origin: The name of their file, for messages.
        references: The references.
        trusted: Whether to skip the statistical checks. A shift is then only a warning.
        sources: The source sentences, if they are known.

    Yields:
        Each problem.
    """
    if not len(translations.ids):
        yield Finding(f"{origin}: every translation is empty; check the file", is_fatal=True)
        return
    yield from _check_shift(translations, references, trusted)
    if not trusted:
        yield from _check_reference_files(translations, origin, references, sources)
    yield from _check_conventions(Conventions.of(translations), origin, references)


def _check_reference_files(
    translations: Tokens, origin: object, references: References, sources: Sequence[str] | None
) -> Iterator[Finding]:
    sample = sample_indices(len(translations))
    translation_lines = _join_words(translations.take(sample))
    for path, reference_tokens in zip(references.paths, references.sets, strict=True):
        reference_lines = _join_words(reference_tokens.take(sample))
        yield from _check_markup(reference_lines, path, translation_lines)
        yield from _check_markup(translation_lines, origin, reference_lines)
        yield from _check_same_sentences(translation_lines, origin, reference_lines, path)
        if path in references.tabbed and len(reference_tokens.ids) > 1.5 * len(translations.ids):
            yield heuristic_error(
                f"{path}: has several columns; give the references alone, as cut does"
            )
        if sources:
            source_lines = [" ".join(sources[sentence].split()) for sentence in sample]
            if reference_lines == source_lines:
                yield heuristic_error(
                    f"{path}: is the same as the source text; give the references"
                )


def _join_words(tokens: Tokens) -> list[str]:
    """Like Tokens.lines, which would import pyarrow. That costs more than these checks do."""
    words = [tokens.words[word_id] for word_id in tokens.ids.tolist()]
    return [" ".join(words[start:end]) for start, end in pairwise(tokens.offsets.tolist())]


def _check_markup(
    lines: Sequence[str], path: object, other_lines: Sequence[str]
) -> Iterator[Finding]:
    """Look for ids or tags on the lines of one side that the other side lacks."""
    for position, verb in ((0, "start"), (-1, "end")):
        if _has_ids(lines, other_lines, position):
            yield heuristic_error(
                f"{path}: its lines {verb} with an id, which would count as a word; give the "
                "text alone, in the list's order"
            )
    if _is_in_tags(lines) and not _is_in_tags(other_lines):
        yield heuristic_error(f"{path}: its lines are in SGML or XML tags; give the text alone")


def _has_ids(lines: Sequence[str], other_lines: Sequence[str], position: int) -> bool:
    """Whether each line has a token of its own at this position, which its partner lacks."""
    candidates = []
    inner_words = []
    unmatched_count = 0
    for line, other_line in zip(lines, other_lines, strict=True):
        if not line:
            continue
        words = line.split()
        candidate = words[position]
        candidates.append(candidate)
        inner_words += words[1:-1]
        if _has_digit(candidate) and candidate not in other_line.split():
            unmatched_count += 1
    if not candidates or len(set(candidates)) < 0.9 * len(candidates):
        return False
    if len(candidates) >= 2 and all(map(UTTERANCE_ID.fullmatch, candidates)):
        return True
    if len(candidates) < 3 or unmatched_count <= 0.9 * len(candidates):
        return False
    # In a synthetic language all words may have digits.
    words_with_digits = [word for word in inner_words if _has_digit(word)]
    return len(words_with_digits) <= 0.5 * len(inner_words)


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _is_in_tags(lines: Sequence[str]) -> bool:
    tagged = [line for line in lines if IN_TAGS.fullmatch(line)]
    return len(tagged) > 0.9 * len(lines)


def _check_same_sentences(
    translations: Sequence[str], origin: object, references: Sequence[str], path: object
) -> Iterator[Finding]:
    similarities = PairSimilarities.compute(translations, references)
    if _is_other_language(translations, references, similarities.margin):
        yield heuristic_error(
            f"{path}: shares almost no common words with {origin}; give its references, not the "
            "source or another set's"
        )
    elif similarities.are_unrelated or has_unrelated_run(similarities):
        which = "its" if similarities.are_unrelated else "many of its"
        yield heuristic_error(
            f"{path}: {which} lines fit the sentences of {origin} no better than any others "
            "would; look for a missing or surplus line, or the wrong file"
        )


def _is_other_language(
    translations: Sequence[str], references: Sequence[str], margin: float
) -> bool:
    """A source shares its names with a translation but, unlike a bad system, no common words."""
    for lines in (translations, references):
        if sum(len(word_stems(line)) for line in lines) < MIN_LANGUAGE_WORDS:
            return False
    min_overlap = min(MIN_VOCABULARY_OVERLAP, 0.1 + 1.5 * margin)
    return vocabulary_overlap(translations, references) < min_overlap


def has_unrelated_run(similarities: PairSimilarities) -> bool:
    """Whether a long run fits only by chance while the rest fit, as when lines were lost."""
    fits = similarities.matched > similarities.mismatched.max(axis=1, initial=0)
    start, end = _max_subarray(np.where(fits, -1.0, 1.0))
    if end - start <= _max_short_run(len(fits)):
        return False
    others_fit = np.delete(fits, slice(start, end))
    if len(others_fit) < SHORT_RUN_SENTENCES:
        return False
    return bool(fits[start:end].mean() < 0.35 and others_fit.mean() > 0.8)


def _check_conventions(
    conventions: Conventions, origin: object, references: References
) -> Iterator[Finding]:
    """Compare the case and tokenisation of the translations with those of the references."""
    reference_conventions = references.conventions
    only_one = f"only one of {origin} and {references.paths[0]}"
    if not references.lowercase and conventions.case != reference_conventions.case:
        capitals = max(conventions.capital_share, reference_conventions.capital_share)
        if "upper" in (conventions.case, reference_conventions.case):
            yield Finding(f"{only_one} is all in capitals; give --lowercase", is_fatal=True)
        elif capitals > 4 * MIN_CASED_SHARE:
            yield Finding(f"{only_one} has capitals; consider --lowercase")
    if references.splits_both:
        yield Finding(f"{only_one} is tokenised, so BLEU splits both")


def _check_shift(translations: Tokens, references: References, trusted: bool) -> Iterator[Finding]:
    """Look for a run of sentences that fit a neighbouring reference better than their own."""
    metric = references.metric("bleu")

    def sentence_bleu(tokens: Tokens) -> Floats:
        return metric.sentence_scores(references.counts(metric, tokens))

    count = len(translations)
    aligned_bleu = sentence_bleu(translations)
    for shift, neighbour in ((1, "next"), (-1, "previous")):
        shifted = translations.take(np.roll(np.arange(count), shift))
        shifted_bleu = np.roll(sentence_bleu(shifted), -shift)
        differences = shifted_bleu - aligned_bleu - SHIFT_PENALTY
        start, end = _max_subarray(differences)
        if differences[start:end].sum() > MIN_SHIFT_GAIN and end - start >= MIN_SHIFTED_SENTENCES:
            message = (
                f"the references seem shifted: sentences {start + 1} to {end} each fit the "
                f"{neighbour} line better; look for a missing or surplus line"
            )
            is_short = end - start <= min(_max_short_run(count), count / 2)
            yield Finding(message) if is_short or trusted else heuristic_error(message)
            return


def _max_short_run(sentence_count: int) -> float:
    return max(SHORT_RUN_SENTENCES, SHORT_RUN_FRACTION * sentence_count)


def _max_subarray(values: Floats) -> tuple[int, int]:
    """Return the start and end of the run with the largest sum."""
    sums = np.append(0, np.cumsum(values))
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: end + 1].argmin())
    return start, end
