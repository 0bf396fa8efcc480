"""TER's greedy search for block shifts (Snover et al. 2006).

TER is defined by its search. The limits and the order of preference here are sacrebleu's.
"""

import numpy as np

from rescoring.arrays import Bools, Ints
from rescoring.kernels.jit import array_helper, kernel

MAX_SHIFT_SIZE = 10
MAX_SHIFT_DISTANCE = 50
MAX_SHIFT_CANDIDATES = 1000
BEAM_WIDTH = 25
INFINITE_COST = 1 << 28


@kernel
def ter_edits(hypothesis: Ints, reference: Ints) -> int:
    """Return the number of shifts and other edits that turn the hypothesis into the reference."""
    slope = len(reference) / max(1, len(hypothesis))
    beam = int(np.ceil(slope / 2 + BEAM_WIDTH)) if slope / 2 > BEAM_WIDTH else BEAM_WIDTH
    # Only a band round the diagonal is kept, with room for the cells that the next row reads.
    width = min(len(reference), 2 * beam + int(slope) + 1) + 2
    costs = np.full((len(hypothesis) + 1, width), INFINITE_COST, np.int32)
    costs[0, 1:] = np.arange(width - 1)
    shifts = 0
    candidates = 0
    while True:
        distance = _fill_costs(costs, hypothesis, reference, 0, beam)
        saving, shifted, candidates = _best_shift(
            costs, distance, hypothesis, reference, beam, candidates
        )
        if saving <= 0 or candidates >= MAX_SHIFT_CANDIDATES:
            return shifts + distance
        hypothesis = shifted
        shifts += 1


@array_helper
def _band_origin(i: int, slope: float, beam: int) -> int:
    """The cost of i hypothesis words against j reference words is at costs[i, j - origin]."""
    return max(0, int(i * slope) - beam) - 1


@kernel
def _fill_costs(costs: Ints, hypothesis: Ints, reference: Ints, last_valid: int, beam: int) -> int:
    """Fill the rows of `costs` after `last_valid`, and return the edit distance within the band."""
    slope = len(reference) / max(1, len(hypothesis))
    origin = _band_origin(last_valid, slope, beam)
    for i in range(last_valid + 1, len(hypothesis) + 1):
        origin_above = origin
        origin = _band_origin(i, slope, beam)
        left = INFINITE_COST
        for j in range(origin + 1, min(len(reference) + 1, int(i * slope) + beam)):
            above = j - origin_above
            cost = min(costs[i - 1, np.uint64(above)] + 1, INFINITE_COST)
            if j:
                differs = hypothesis[i - 1] != reference[j - 1]
                cost = min(cost, costs[i - 1, np.uint64(above - 1)] + differs)
            left = min(cost, left + 1)
            costs[i, np.uint64(j - origin)] = left
    return costs[-1, len(reference) - origin]


@kernel
def _align(costs: Ints, hypothesis: Ints, reference: Ints, beam: int) -> tuple[Ints, Bools, Bools]:
    """Trace the cheapest path back through `costs`.

    Returns:
        The alignment, whose entry j is the hypothesis position after the partner of the j-th
        reference word, counted from 1; which hypothesis words are errors; and which reference
        words are.
    """
    alignment = np.zeros(len(reference) + 1, np.int64)
    hypothesis_errors = np.ones(len(hypothesis), np.bool_)
    reference_errors = np.ones(len(reference), np.bool_)
    slope = len(reference) / max(1, len(hypothesis))
    i = len(hypothesis)
    j = len(reference)
    while j:
        cost = costs[i, j - _band_origin(i, slope, beam)]
        above = j - _band_origin(i - 1, slope, beam)
        differs = i > 0 and hypothesis[i - 1] != reference[j - 1]
        if i and cost == costs[i - 1, above - 1] + differs:  # a match or a substitution
            alignment[j] = i
            hypothesis_errors[i - 1] = differs
            reference_errors[j - 1] = differs
            i -= 1
            j -= 1
        elif i and cost == costs[i - 1, above] + 1:  # a surplus hypothesis word
            i -= 1
        else:  # a missing reference word
            alignment[j] = i
            j -= 1
    return alignment, hypothesis_errors, reference_errors


@kernel
def _best_shift(
    costs: Ints, distance: int, hypothesis: Ints, reference: Ints, beam: int, candidates: int
) -> tuple[int, Ints, int]:
    """Try moving each block of the hypothesis to where the reference has the same words.

    Returns:
        The most edits that a shift saves; the hypothesis after that shift; and `candidates` plus
        the number of shifts that were tried.
    """
    alignment, hypothesis_errors, reference_errors = _align(costs, hypothesis, reference, beam)
    best_rank = (-INFINITE_COST, 0, 0, 0)
    best_hypothesis = hypothesis
    trial_costs = costs.copy()
    last_valid = len(hypothesis)  # up to this row, trial_costs equals costs
    for start in range(len(hypothesis)):
        first_match = max(0, start - MAX_SHIFT_DISTANCE)
        end_of_matches = min(len(reference), start + MAX_SHIFT_DISTANCE + 1)
        for match in range(first_match, end_of_matches):
            has_hypothesis_error = False
            has_reference_error = False
            max_size = min(MAX_SHIFT_SIZE, len(hypothesis) - start, len(reference) - match)
            for size in range(1, max_size + 1):
                if hypothesis[start + size - 1] != reference[match + size - 1]:
                    break
                has_hypothesis_error |= hypothesis_errors[start + size - 1]
                has_reference_error |= reference_errors[match + size - 1]
                if not (has_hypothesis_error and has_reference_error):
                    continue
                if start < alignment[match + 1] <= start + size:  # a shift into the block itself
                    continue
                for position in range(match, match + size + 1):
                    target = alignment[position]
                    if position > match and target == alignment[position - 1]:
                        continue
                    shifted = _shift_block(hypothesis, start, size, target)
                    # The words before the shift are unchanged, and so are their rows of costs.
                    prefix = min(start, target)
                    if prefix > last_valid:
                        trial_costs[last_valid : prefix + 1] = costs[last_valid : prefix + 1]
                    last_valid = prefix
                    saving = distance - _fill_costs(trial_costs, shifted, reference, prefix, beam)
                    candidates += 1
                    # Ties go to the longest block, then the earliest, then the earliest target.
                    rank = (saving, size, -start, -target)
                    if rank > best_rank:
                        best_rank = rank
                        best_hypothesis = shifted
                if candidates >= MAX_SHIFT_CANDIDATES:
                    return best_rank[0], best_hypothesis, candidates
    return best_rank[0], best_hypothesis, candidates


@kernel
def _shift_block(words: Ints, start: int, size: int, target: int) -> Ints:
    """Return the words with the `size` of them from `start` moved to the position `target`."""
    new_start = target - size if target > start + size else target
    new_start = min(new_start, len(words) - size)
    shifted = np.empty_like(words)
    for i in range(len(words)):
        if new_start <= i < new_start + size:
            source = start + i - new_start
        else:
            source = i if i < new_start else i - size  # among the words outside the block
            if source >= start:
                source += size
        shifted[i] = words[source]
    return shifted
