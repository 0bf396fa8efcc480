"""Edit distance, with or without TER's greedy block shifts (Snover et al. 2006).

TER is defined by its search. The limits and the order of preference here are sacrebleu's.
"""

import numpy as np

from rescoring.arrays import Bools, Ints
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.metric import Pairing

MAX_BLOCK, MAX_DISTANCE, MAX_TRIALS, BEAM = 10, 50, 1000, 25
FAR = 1 << 28


@kernel
def count_edits(pairing: Pairing, edits: Ints, shifts: bool) -> None:
    rows, ids, offsets, reference_ids, bounds, each = pairing
    for sentence in range(len(rows) - 1):
        for row in range(rows[sentence], rows[sentence + 1]):
            words, fewest = ids[offsets[row] : offsets[row + 1]].copy(), FAR
            for number in range(sentence * each, (sentence + 1) * each):
                reference = reference_ids[bounds[number] : bounds[number + 1]]
                count = _ter_edits(words, reference) if shifts else _levenshtein(words, reference)
                fewest = min(fewest, count)
            edits[row, 0] = fewest


@kernel
def _levenshtein(words: Ints, reference: Ints) -> int:
    costs = np.arange(len(reference) + 1)  # one row at a time
    for word in words:
        diagonal = costs[0]
        costs[0] = left = diagonal + 1
        for j in range(len(reference)):
            above = costs[j + 1]
            costs[j + 1] = left = min(above + 1, diagonal + (word != reference[j]), left + 1)
            diagonal = above
    return costs[-1]


@kernel
def _ter_edits(words: Ints, reference: Ints) -> int:
    slope = len(reference) / max(1, len(words))
    beam = int(np.ceil(slope / 2 + BEAM)) if slope / 2 > BEAM else BEAM
    # Only a band round the diagonal is kept, with room for the cells that the next row reads.
    width = min(len(reference), 2 * beam + int(slope) + 1) + 2
    costs = np.full((len(words) + 1, width), FAR, np.int32)
    costs[0, 1:] = np.arange(width - 1)
    made = trials = 0
    while True:
        distance = _fill(costs, words, reference, 0, beam)
        gain, shifted, trials = _best_shift(costs, distance, words, reference, beam, trials)
        if gain <= 0 or trials >= MAX_TRIALS:
            return made + distance
        words, made = shifted, made + 1


@array_helper
def _origin(i: int, slope: float, beam: int) -> int:
    """The cost of i words against j reference words is at costs[i, j - origin]."""
    return max(0, int(i * slope) - beam) - 1


@kernel
def _fill(costs: Ints, words: Ints, reference: Ints, known: int, beam: int) -> int:
    """The distance, within a band round the diagonal. The first known + 1 rows are up to date."""
    slope = len(reference) / max(1, len(words))
    origin = _origin(known, slope, beam)
    for i in range(known + 1, len(words) + 1):
        origin_above = origin
        origin = _origin(i, slope, beam)
        left = FAR
        for j in range(origin + 1, min(len(reference) + 1, int(i * slope) + beam)):
            above = j - origin_above
            cost = min(costs[i - 1, np.uint64(above)] + 1, FAR)
            if j:
                differs = words[i - 1] != reference[j - 1]
                cost = min(cost, costs[i - 1, np.uint64(above - 1)] + differs)
            costs[i, np.uint64(j - origin)] = left = min(cost, left + 1)
    return costs[-1, len(reference) - origin]


@kernel
def _alignment(costs: Ints, words: Ints, reference: Ints, beam: int) -> tuple[Ints, Bools, Bools]:
    """For each reference word, the place after its partner; and the wrong words of each side."""
    after = np.zeros(len(reference) + 1, np.int64)
    wrong, missed = np.ones(len(words), np.bool_), np.ones(len(reference), np.bool_)
    i, j = len(words), len(reference)
    slope = len(reference) / max(1, len(words))
    while j:
        cost = costs[i, j - _origin(i, slope, beam)]
        above = j - _origin(i - 1, slope, beam)
        differs = i > 0 and words[i - 1] != reference[j - 1]
        if i and cost == costs[i - 1, above - 1] + differs:
            after[j], wrong[i - 1], missed[j - 1] = i, differs, differs
            i, j = i - 1, j - 1
        elif i and cost == costs[i - 1, above] + 1:
            i -= 1
        else:
            after[j] = i
            j -= 1
    return after, wrong, missed


@kernel
def _best_shift(
    costs: Ints, distance: int, words: Ints, reference: Ints, beam: int, trials: int
) -> tuple[int, Ints, int]:
    after, wrong, missed = _alignment(costs, words, reference, beam)
    best, best_words, trial_costs, fresh = (-FAR, 0, 0, 0), words, costs.copy(), len(words)
    for start in range(len(words)):
        for match in range(
            max(0, start - MAX_DISTANCE), min(len(reference), start + MAX_DISTANCE + 1)
        ):
            any_wrong = any_missed = False
            for size in range(1, min(MAX_BLOCK, len(words) - start, len(reference) - match) + 1):
                if words[start + size - 1] != reference[match + size - 1]:
                    break
                any_wrong |= wrong[start + size - 1]
                any_missed |= missed[match + size - 1]
                if not (any_wrong and any_missed) or start < after[match + 1] <= start + size:
                    continue
                for place in range(match, match + size + 1):
                    target = after[place]
                    if place > match and target == after[place - 1]:
                        continue
                    shifted = _moved(words, start, size, target)
                    unchanged = min(start, target)
                    if unchanged > fresh:
                        trial_costs[fresh : unchanged + 1] = costs[fresh : unchanged + 1]
                    fresh = unchanged
                    gain = distance - _fill(trial_costs, shifted, reference, unchanged, beam)
                    trials += 1
                    if (gain, size, -start, -target) > best:
                        best, best_words = (gain, size, -start, -target), shifted
                if trials >= MAX_TRIALS:
                    return best[0], best_words, trials
    return best[0], best_words, trials


@kernel
def _moved(words: Ints, start: int, size: int, target: int) -> Ints:
    new_start = min(target - size if target > start + size else target, len(words) - size)
    moved = np.empty_like(words)
    for i in range(len(words)):
        rest = i if i < new_start else i - size
        inside = new_start <= i < new_start + size
        moved[i] = words[start + i - new_start if inside else rest + size * (rest >= start)]
    return moved
