"""Exact minimum Bayes risk: a hypothesis's expected metric against each pseudo-reference."""

from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.jit import kernel
from rescoring.metrics import pairwise
from rescoring.metrics.pairwise import Lists
from rescoring.metrics.references import METRIC_TYPES
from rescoring.metrics.tokenisers import tokeniser_for_unspaced
from rescoring.nbest.table import Table
from rescoring.runtime.progress import progress
from rescoring.runtime.threads import parallel_map
from rescoring.scorers.expectation import PseudoReferences
from rescoring.scorers.prefix_tree import tree_batches
from rescoring.scorers.protocol import AGREEMENT
from rescoring.text.tokens import Tokens

MAX_PAIRS = 4096**2  # of one sentence, each of which takes 32 bytes
BLOCK_WORK = 1 << 19  # the symbols and pairs that a thread takes at a time


class Mbr:
    """Scores a hypothesis by its expected utility. Higher is better, so error rates are negated.

    Args:
        mbr_temperature: If given, pseudo-references are weighted by the softmax of the decoder's
            totals over this. Otherwise they count equally.
    """

    kind = "MBR"
    fingerprint = None  # scoring is quicker than reading a cache
    metric: ClassVar[str]
    utilities: ClassVar[Callable[[Lists], Floats]]
    raw_tokeniser: ClassVar[str] = "none"

    def __init__(self, mbr_temperature: float | None = None) -> None:
        self.temperature = mbr_temperature

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the expected metric in per cent. With systems, also the metric against each."""
        references = PseudoReferences.of(table, self.temperature)
        systems = () if table.pseudo_references else table.reading.systems
        expected = np.zeros(len(table))
        agreements = []
        with progress("MBR", len(table), " hypotheses") as bar:
            for sentences, utilities in self.pairwise(table):
                offsets = table.offsets[sentences.start : sentences.stop + 1]
                reference_offsets = references.table.offsets[sentences.start : sentences.stop + 1]
                _fill_expected(utilities, offsets, reference_offsets, references.probs, expected)
                if systems:
                    agreements.append(utilities.reshape(-1, len(systems)))
                bar.update(int(offsets[-1] - offsets[0]))
        scores: dict[str, Floats] = {self.metric: expected}
        if systems:
            names = (AGREEMENT + name for name in systems)
            scores.update(zip(names, np.vstack(agreements).T, strict=True))
        return scores

    def pairwise(self, table: Table) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of sentences, each with its matrices of (hypotheses, pseudo-references)."""
        texts, bounds = self._texts(table)
        pair_counts = (bounds[:, 1] - bounds[:, 0]) * (bounds[:, 3] - bounds[:, 2])
        if pair_counts.max() > MAX_PAIRS:
            raise InputError(
                f"{table.path}: a sentence has {pair_counts.max():,} pairs, over the limit of "
                f"{MAX_PAIRS:,} for exact MBR; give --depth, or use consensus"
            )
        cell_offsets = offsets_from_lengths(pair_counts)
        work = cell_offsets + texts.offsets[np.append(bounds[:, 0], len(texts))]

        def compute(sentences: slice) -> tuple[slice, Floats]:
            cells = cell_offsets[sentences.start : sentences.stop + 1]
            lists = Lists(texts.ids, texts.offsets, bounds[sentences], cells - cells[0])
            return sentences, type(self).utilities(lists)

        return parallel_map(compute, tree_batches(work, BLOCK_WORK))

    def _texts(self, table: Table) -> tuple[Tokens, Ints]:
        """Return the symbols that the metric compares, and the `bounds` of `Lists`."""
        starts, ends = table.offsets[:-1], table.offsets[1:]
        references = table.pseudo_references
        if references is None:
            return self._symbols(table.tokens, table), np.column_stack([starts, ends, starts, ends])
        sentences = np.append(group_ids(table.offsets), group_ids(references.offsets))
        joined = Tokens.concatenate([table.tokens, references.tokens])
        texts = self._symbols(joined.take(np.argsort(sentences, stable=True)), table)
        middles = ends + references.offsets[:-1]
        bounds = [starts + references.offsets[:-1], middles, middles, ends + references.offsets[1:]]
        return texts, np.column_stack(bounds)

    def _symbols(self, tokens: Tokens, table: Table) -> Tokens:
        if table.hypotheses.conventions.is_unspaced:
            tokeniser = tokeniser_for_unspaced(tokens)
        else:
            tokeniser = "none" if table.is_tokenised else self.raw_tokeniser
        return METRIC_TYPES[self.metric](tokeniser).words(tokens)


class MbrChrf(Mbr):
    """MBR with sacrebleu's chrF2."""

    metric = "chrf"
    utilities = pairwise.pairwise_chrf

    def _symbols(self, tokens: Tokens, table: Table) -> Tokens:
        return tokens.characters()


class MbrBleu(Mbr):
    """MBR with sacrebleu's sentence BLEU: exponential smoothing, and the effective order."""

    metric = "bleu"
    utilities = pairwise.pairwise_bleu
    raw_tokeniser = "13a"


class MbrWer(Mbr):
    """MBR with WER, on words that are split at spaces."""

    metric = "wer"
    utilities = pairwise.pairwise_wer


class MbrTer(Mbr):
    """MBR with sacrebleu's TER."""

    metric = "ter"
    utilities = pairwise.pairwise_ter


@kernel
def _fill_expected(
    utilities: Floats, offsets: Ints, reference_offsets: Ints, probs: Floats, expected: Floats
) -> None:
    """Sum in one order, so that equal hypotheses get equal scores."""
    cell = 0
    for sentence in range(len(offsets) - 1):
        for row in range(offsets[sentence], offsets[sentence + 1]):
            total = 0.0
            for reference in range(reference_offsets[sentence], reference_offsets[sentence + 1]):
                total += utilities[np.uint64(cell)] * probs[np.uint64(reference)]
                cell += 1
            expected[row] = total
