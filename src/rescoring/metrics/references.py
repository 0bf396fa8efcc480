"""Reference translations, and how hypotheses are held against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.chrf import Chrf
from rescoring.metrics.error_rates import Ter, Wer
from rescoring.metrics.metric import Metric
from rescoring.metrics.tokenisers import tokeniser_for
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import unescaped, with_hyphens
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

METRIC_TYPES: dict[str, type[Metric]] = {"bleu": Bleu, "chrf": Chrf, "ter": Ter, "wer": Wer}


def aligned_lines(lines: list[str], path: AnyPath, count: int, other: object) -> list[str]:
    """The lines of a file that has one for each of the `count` sentences of `other`."""
    if len(lines) < count or any(lines[count:]):  # editors leave blank lines at the end
        raise InputError.at(
            path,
            min(len(lines), count) + 1,
            f"{len(lines)} lines, but {other} has {count} sentences; give one line per sentence",
        )
    return lines[:count]


@dataclass(frozen=True)
class References:
    """Sets of references, and how both they and the hypotheses are prepared for a metric."""

    sets: Sequence[Tokens]
    tokeniser: str
    lowercase: bool
    paths: Sequence[AnyPath] = ()
    unescapes: bool = False
    joins_hyphens: bool = False
    splits_both: bool = False  # because only one side is tokenised
    tabbed: Sequence[AnyPath] = ()  # the files that have a tab in most lines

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
        """References for `count` sentences from files' lines, handled to match the hypotheses.

        `hypotheses` describes each text to be scored. `tokenised` says whether they are.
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
        sides = [*hypotheses, *map(Conventions.of, sets)]
        are_tokenised = {side.is_tokenised() for side in sides[len(hypotheses) :]}
        are_tokenised |= (
            {side.is_tokenised() for side in hypotheses} if tokenised is None else {tokenised}
        )
        tokeniser = "none" if all(are_tokenised) else tokeniser_for(joined, matching.language)
        if sides[-1].is_unspaced and tokeniser in ("none", "13a"):  # they would find no words
            tokeniser = "zh" if tokeniser_for(joined, None) == "zh" else "char"
        unescapes = joins_hyphens = bool(matching.unescape)
        if matching.unescape is None:
            unescapes = {True, False} <= {side.is_escaped for side in sides}
            joins_hyphens = {True, False} <= {side.splits_hyphens for side in sides}
        return cls(
            sets,
            matching.tokeniser or tokeniser,
            matching.lowercase,
            paths,
            unescapes,
            joins_hyphens,
            splits_both=matching.tokeniser is None and len(are_tokenised) > 1,
            tabbed=[
                path for path, lines in files if 2 * sum("\t" in x for x in lines) > max(4, count)
            ],
        )

    @cached_property
    def conventions(self) -> Conventions:
        """Of all the sets together."""
        return Conventions.of(Tokens.concatenate(self.sets))

    @cached_property
    def _plain_sets(self) -> list[Tokens]:
        return list(map(self._plain, self.sets))

    def _plain(self, tokens: Tokens) -> Tokens:
        tokens = unescaped(tokens) if self.unescapes else tokens
        return with_hyphens(tokens, split=False) if self.joins_hyphens else tokens

    def metric(self, name: str) -> Metric:
        return METRIC_TYPES[name](self.tokeniser, self.lowercase)

    def signature(self, metric: Metric) -> str:
        return metric.signature(len(self.sets))

    def counts(self, metric: Metric, hypotheses: Tokens, rows: Ints | None = None) -> Ints:
        """Without `rows`, there is one hypothesis per sentence."""
        rows = np.arange(len(hypotheses) + 1) if rows is None else rows
        return metric.counts(self._plain(hypotheses), rows, self._plain_sets)

    def score(self, metric: Metric, translations: Tokens) -> float:
        return metric.score(self.counts(metric, translations).sum(0, np.float64))

    def counts_of_empty_output(self, metric: Metric, sentences: Ints) -> Floats:
        """The summed counts of empty translations of these sentences."""
        if not len(sentences):
            return np.zeros(1)
        chosen = [reference.take(sentences) for reference in self._plain_sets]
        empty = Tokens.from_lines([""] * len(sentences))
        return metric.counts(empty, np.arange(len(empty) + 1), chosen).sum(0, np.float64)

    def length_ratio(self, translations: Tokens) -> float:
        given, wanted = self.counts(self.metric("bleu"), translations)[:, :2].sum(0)
        return float(given / max(1, wanted))
