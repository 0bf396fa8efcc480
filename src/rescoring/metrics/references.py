"""Reference translations, and how hypotheses are scored against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.chrf import Chrf
from rescoring.metrics.error_rates import Ter, Wer, WordErrors, count_word_errors
from rescoring.metrics.formulas import HYPOTHESIS_LENGTH, REFERENCE_LENGTH
from rescoring.metrics.metric import Metric
from rescoring.metrics.tokenisers import tokeniser_for, tokeniser_for_unspaced
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import unescaped, with_hyphens, without_punctuation
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

METRIC_TYPES: dict[str, type[Metric]] = {"bleu": Bleu, "chrf": Chrf, "ter": Ter, "wer": Wer}


def aligned_lines(lines: list[str], path: AnyPath, count: int, other: object) -> list[str]:
    """Check that a file has one line for each sentence of another, or raise InputError.

    Args:
        lines: The file's lines.
        path: The file's path, for the message.
        count: The number of sentences that the other file has.
        other: The other file's name, for the message.

    Returns:
        The first `count` lines. Surplus blank lines, which editors leave at the end, are dropped.
    """
    if len(lines) < count or any(lines[count:]):
        raise InputError.at(
            path,
            min(len(lines), count) + 1,
            f"{len(lines)} lines, but {other} has {count} sentences; give one line per sentence",
        )
    return lines[:count]


@dataclass(frozen=True)
class References:
    """Sets of references, and how both they and the hypotheses are prepared for a metric.

    Attributes:
        sets: The reference sets, each with one line for each sentence and subwords merged.
        tokeniser: The name of the sacrebleu tokeniser that the metrics use.
        lowercase: Whether the metrics ignore case.
        drops_punctuation: Whether punctuation is removed before scoring.
        paths: The file of each set.
        unescapes: Whether escapes such as `&apos;` are undone before scoring.
        joins_hyphens: Whether hyphens that were split as `@-@` are joined before scoring.
        splits_both: Whether the metrics tokenise both sides because only one is tokenised.
        tabbed: The files that have a tab in most lines.
    """

    sets: Sequence[Tokens]
    tokeniser: str
    lowercase: bool
    drops_punctuation: bool = False
    paths: Sequence[AnyPath] = ()
    unescapes: bool = False
    joins_hyphens: bool = False
    splits_both: bool = False
    tabbed: Sequence[AnyPath] = ()

    @classmethod
    def of(
        cls,
        files: Sequence[tuple[AnyPath, list[str]]],
        hypotheses: Sequence[Conventions],
        count: int,
        origin: object,
        matching: Matching,
        tokenised: bool | None = None,
    ) -> "References":
        """Make references from files' lines, and choose the handling that matches the hypotheses.

        Args:
            files: The path and the lines of each reference file.
            hypotheses: The conventions of each text that is to be scored.
            count: The number of sentences.
            origin: The name of the hypotheses' file, for messages.
            matching: The user's settings, which override what is detected.
            tokenised: Whether the hypotheses are tokenised, or None to detect it.

        Returns:
            The references.

        Raises:
            InputError: If there is no file or no word, or a file has the wrong number of lines.
        """
        paths = [path for path, _ in files]
        if not paths:
            raise InputError("no references; name at least one file with --ref")
        sets = [
            merge_subwords(Tokens.from_lines(aligned_lines(lines, path, count, origin)))
            for path, lines in files
        ]
        joined = Tokens.concatenate(sets)
        if not len(joined.ids):
            raise InputError(f"{paths[0]}: holds no words; give one reference per line")

        set_conventions = [Conventions.of(tokens) for tokens in sets]
        are_tokenised = {conventions.is_tokenised() for conventions in set_conventions}
        if tokenised is None:
            are_tokenised.update(conventions.is_tokenised() for conventions in hypotheses)
        else:
            are_tokenised.add(tokenised)
        tokeniser = "none" if all(are_tokenised) else tokeniser_for(joined, matching.language)
        if matching.normalise and tokeniser == "13a":  # which would go on to split $5 and 2+2
            tokeniser = "none"
        # These two tokenisers would find no words in a script without spaces.
        if set_conventions[-1].is_unspaced and tokeniser in ("none", "13a"):
            tokeniser = tokeniser_for_unspaced(joined)

        if matching.unescape is None:
            texts = [*hypotheses, *set_conventions]
            unescapes = _disagree([conventions.is_escaped for conventions in texts])
            joins_hyphens = _disagree([conventions.splits_hyphens for conventions in texts])
        else:
            unescapes = joins_hyphens = bool(matching.unescape)
        return cls(
            sets=sets,
            tokeniser=matching.tokeniser or tokeniser,
            lowercase=matching.lowercase or matching.normalise,
            drops_punctuation=matching.normalise,
            paths=paths,
            unescapes=unescapes,
            joins_hyphens=joins_hyphens,
            splits_both=len(are_tokenised) > 1 and not (matching.tokeniser or matching.normalise),
            tabbed=[path for path, lines in files if _is_tab_separated(lines, count)],
        )

    @cached_property
    def conventions(self) -> Conventions:
        """The conventions of all the sets together."""
        return Conventions.of(Tokens.concatenate(self.sets))

    @cached_property
    def _normalised_sets(self) -> list[Tokens]:
        return [self._normalise(tokens) for tokens in self.sets]

    def _normalise(self, tokens: Tokens) -> Tokens:
        if self.unescapes:
            tokens = unescaped(tokens)
        if self.joins_hyphens:
            tokens = with_hyphens(tokens, split=False)
        return without_punctuation(tokens) if self.drops_punctuation else tokens

    def metric(self, name: str) -> Metric:
        """Return the metric of this name, with the references' tokeniser and case handling."""
        return METRIC_TYPES[name](self.tokeniser, self.lowercase)

    def signature(self, metric: Metric) -> str:
        """Return the metric's signature for scores against these references."""
        signature = metric.signature(len(self.sets))
        return f"{signature}|punctuation:dropped" if self.drops_punctuation else signature

    def counts(self, metric: Metric, hypotheses: Tokens, offsets: Ints | None = None) -> Ints:
        """Return a row of the metric's counts for each hypothesis.

        Sentence s has the hypotheses from offsets[s] up to offsets[s + 1]. Without `offsets`, each
        sentence has one.
        """
        if offsets is None:
            offsets = np.arange(len(hypotheses) + 1)
        return metric.counts(self._normalise(hypotheses), offsets, self._normalised_sets)

    def score(self, metric: Metric, translations: Tokens) -> float:
        """Return the metric's corpus score, in per cent, of one translation for each sentence."""
        return metric.score(self.counts(metric, translations).sum(0, np.float64))

    def counts_of_empty_output(self, metric: Metric, sentences: Ints) -> Floats:
        """Return the metric's summed counts for empty translations of these sentences."""
        if not len(sentences):
            return np.zeros(1)  # broadcasts to any metric's counts
        references = [tokens.take(sentences) for tokens in self._normalised_sets]
        empty = Tokens.from_lines([""] * len(sentences))
        return metric.counts(empty, np.arange(len(empty) + 1), references).sum(0, np.float64)

    def word_errors(self, translations: Tokens) -> WordErrors:
        """Return the kinds of edit behind WER, each sentence against its closest reference."""
        metric = self.metric("wer")
        references = [metric.words(tokens) for tokens in self._normalised_sets]
        return count_word_errors(metric.words(self._normalise(translations)), references)

    def length_ratio(self, translations: Tokens) -> float:
        """Return the translations' length over the references', as BLEU measures both."""
        counts = self.counts(self.metric("bleu"), translations)
        hypothesis_length = counts[:, HYPOTHESIS_LENGTH].sum()
        reference_length = counts[:, REFERENCE_LENGTH].sum()
        return float(hypothesis_length / max(1, reference_length))


def _disagree(verdicts: list[bool | None]) -> bool:
    """Return whether some texts have a convention and others lack it. None means no evidence."""
    return True in verdicts and False in verdicts


def _is_tab_separated(lines: list[str], sentence_count: int) -> bool:
    """Return whether most sentences' lines have a tab, and at least three do."""
    lines_with_tabs = sum("\t" in line for line in lines)
    return 2 * lines_with_tabs > max(4, sentence_count)
