"""Edit distances between hypotheses and their references."""

import numpy as np

from rescoring.arrays import Ints
from rescoring.kernels.jit import kernel
from rescoring.metrics.pairing import PairedTokens
from rescoring.metrics.ter_search import INFINITE_COST, ter_edits


@kernel
def count_edits(paired: PairedTokens, edits: Ints, allows_shifts: bool) -> None:
    """Write each paired hypothesis's fewest edits to any reference to column 0 of `edits`.

    The edits are TER's with `allows_shifts`, and otherwise the Levenshtein distance.
    """
    sentence_offsets, ids, offsets, reference_ids, reference_offsets, reference_count = paired
    for sentence in range(len(sentence_offsets) - 1):
        for row in range(sentence_offsets[sentence], sentence_offsets[sentence + 1]):
            hypothesis = ids[offsets[row] : offsets[row + 1]].copy()
            fewest = INFINITE_COST
            for line in range(sentence * reference_count, (sentence + 1) * reference_count):
                reference = reference_ids[reference_offsets[line] : reference_offsets[line + 1]]
                if allows_shifts:
                    distance = ter_edits(hypothesis, reference)
                else:
                    distance = levenshtein(hypothesis, reference)
                fewest = min(fewest, distance)
            edits[row, 0] = fewest


@kernel
def levenshtein(hypothesis: Ints, reference: Ints) -> int:
    """Return the fewest insertions, deletions and substitutions between two texts."""
    # What they start and end with in common costs nothing, and in a list that is most of them.
    shorter = min(len(hypothesis), len(reference))
    start = 0
    while start < shorter and hypothesis[start] == reference[start]:
        start += 1
    end = 0
    while start + end < shorter and hypothesis[-1 - end] == reference[-1 - end]:
        end += 1
    hypothesis = hypothesis[start : len(hypothesis) - end]
    reference = reference[start : len(reference) - end]
    costs = np.arange(len(reference) + 1)  # one row of the matrix at a time
    for word in hypothesis:
        diagonal = costs[0]
        left = diagonal + 1
        costs[0] = left
        for j in range(len(reference)):
            above = costs[j + 1]
            substitution = diagonal + (word != reference[j])
            left = min(above + 1, substitution, left + 1)
            costs[j + 1] = left
            diagonal = above
    return costs[-1]
