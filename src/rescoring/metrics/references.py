"""Reference translations, and how hypotheses are held against them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.files import AnyPath
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.chrf import Chrf
from rescoring.metrics.error_rates import Ter, Wer
from rescoring.metrics.metric import Metric
from rescoring.metrics.tokenisers import tokeniser_for
from rescoring.settings import Matching
from rescoring.subwords import whole_words
from rescoring.text import is_cased, is_escaped, is_tokenised, unescaped
from rescoring.tokens import Tokens

METRIC_TYPES: dict[str, type[Metric]] = {"bleu": Bleu, "chrf": Chrf, "ter": Ter, "wer": Wer}


def aligned(lines: list[str], path: AnyPath, count: int, other: object) -> list[str]:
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
    sets: Sequence[Tokens]
    tokeniser: str
    lowercase: bool
    mismatches: Sequence[str] = ()  # between them and the hypotheses

    @classmethod
    def of(
        cls,
        files: Sequence[tuple[AnyPath, list[str]]],
        hypotheses: Tokens,
        count: int,
        origin: object,
        matching: Matching,
    ) -> "References":
        """References for `count` sentences from files' lines, handled to match the hypotheses."""
        paths = [path for path, _ in files]
        if not paths:
            raise InputError("no references; name at least one file with --ref")
        sets = [
            whole_words(Tokens.from_lines(aligned(lines, path, count, origin)))
            for path, lines in files
        ]
        joined = Tokens.concatenate(sets)
        if not len(joined.ids):
            raise InputError(f"{paths[0]}: holds no words; give one reference per line")
        mismatches = []
        if not matching.lowercase and is_cased(joined) != is_cased(hypotheses):
            mismatches.append(
                f"only one of {origin} and {paths[0]} has capitals; consider --lowercase"
            )
        tokeniser = matching.tokeniser
        if tokeniser is None:
            tokenised = is_tokenised(hypotheses), is_tokenised(joined)
            if tokenised[0] != tokenised[1]:
                mismatches.append(
                    f"only one of {origin} and {paths[0]} is tokenised, so BLEU splits both"
                )
            tokeniser = "none" if all(tokenised) else tokeniser_for(joined, matching.language)
        return cls(sets, tokeniser, matching.lowercase, mismatches)

    def metric(self, name: str) -> Metric:
        return METRIC_TYPES[name](self.tokeniser, self.lowercase)

    def signature(self, metric: Metric) -> str:
        return metric.signature(len(self.sets))

    def counts(self, metric: Metric, hypotheses: Tokens, rows: Ints | None = None) -> Ints:
        """Without `rows`, there is one hypothesis per sentence."""
        sets = self.sets
        if is_escaped(hypotheses) != any(map(is_escaped, sets)):
            hypotheses, sets = unescaped(hypotheses), list(map(unescaped, sets))
        return metric.counts(
            hypotheses, np.arange(len(hypotheses) + 1) if rows is None else rows, sets
        )

    def score(self, metric: Metric, translations: Tokens) -> float:
        return metric.score(self.counts(metric, translations).sum(0, np.float64))

    def counts_of_silence(self, metric: Metric, sentences: Ints) -> Floats:
        """The summed counts of empty translations of these sentences."""
        if not len(sentences):
            return np.zeros(1)
        chosen = [reference.take(sentences) for reference in self.sets]
        empty = Tokens.from_lines([""] * len(sentences))
        return metric.counts(empty, np.arange(len(empty) + 1), chosen).sum(0, np.float64)

    def length_ratio(self, translations: Tokens) -> float:
        given, wanted = self.counts(self.metric("bleu"), translations)[:, :2].sum(0)
        return float(given / max(1, wanted))
