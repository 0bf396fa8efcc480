"""Pairing hypotheses with their references, for the kernels that count matches and edits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Ints, blocks
from rescoring.runtime.threads import parallel_map
from rescoring.text.tokens import Numbering, Tokens

BLOCK_SENTENCES = 32  # that a thread takes at a time


class PairedTokens(NamedTuple):
    """Some sentences' hypotheses and references, as word ids of one vocabulary.

    Attributes:
        sentence_offsets: Sentence s has the hypotheses from sentence_offsets[s] up to the next.
        hypothesis_ids: The words of all hypotheses, end to end.
        hypothesis_offsets: Where each hypothesis starts in `hypothesis_ids`.
        reference_ids: The words of all references, end to end.
        reference_offsets: Where each reference starts. A sentence's references are adjacent.
        reference_count: The number of references that each sentence has.
    """

    sentence_offsets: Ints
    hypothesis_ids: Ints
    hypothesis_offsets: Ints
    reference_ids: Ints
    reference_offsets: Ints
    reference_count: int


def count_in_parallel(
    count: Callable[[PairedTokens, Ints], None],
    width: int,
    hypotheses: Tokens,
    offsets: Ints,
    references: Sequence[Tokens],
) -> Ints:
    """Have a kernel fill a row of counts for each hypothesis, on all threads.

    Args:
        count: The kernel. It takes a block of sentences, and the whole array to fill.
        width: The number of counts in a row.
        hypotheses: The hypotheses of all sentences.
        offsets: Sentence s has the hypotheses from offsets[s] up to offsets[s + 1].
        references: The reference sets, each with one line for each sentence.

    Returns:
        The counts, of shape (hypotheses, width).
    """
    sentence_count = len(offsets) - 1
    reference_count = len(references)
    joined = Tokens.concatenate(references)
    if reference_count > 1:  # reordering takes six times the references' memory
        shape = (reference_count, sentence_count)  # transposed, it orders them by sentence
        joined = joined.take(np.arange(reference_count * sentence_count).reshape(shape).T.ravel())
    numbering = Numbering()
    numbering.ids(hypotheses.words)  # numbered first, the hypotheses' words keep their ids
    reference_ids = numbering.ids(joined.words)[joined.ids]
    counts = np.zeros((len(hypotheses), width), np.int32)

    def count_block(block: slice) -> None:
        first_reference = block.start * reference_count
        end_reference = block.stop * reference_count
        paired = PairedTokens(
            sentence_offsets=offsets[block.start : block.stop + 1],
            hypothesis_ids=hypotheses.ids,
            hypothesis_offsets=hypotheses.offsets,
            reference_ids=reference_ids,
            reference_offsets=joined.offsets[first_reference : end_reference + 1],
            reference_count=reference_count,
        )
        count(paired, counts)

    for _ in parallel_map(count_block, blocks(sentence_count, BLOCK_SENTENCES)):
        pass  # wait for every block
    return counts
