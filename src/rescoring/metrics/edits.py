"""Edit distance, with or without TER's greedy block shifts (Snover et al. 2006).

TER is defined by its search. The limits and the order of preference here are sacrebleu's.
"""

import numpy as np

from rescoring.arrays import Bools, Ints
from rescoring.compiled import kernel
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
                fewest = min(fewest, _edits(words, reference, shifts))
            edits[row, 0] = fewest


@kernel
def _edits(words: Ints, reference: Ints, shifts: bool) -> int:
    costs = np.full((len(words) + 1, len(reference) + 1), FAR, np.int32)
    costs[0] = np.arange(len(reference) + 1)
    if not shifts:
        return _fill(costs, words, reference, 0, FAR)
    steepness = len(reference) / max(1, len(words)) / 2
    beam = int(np.ceil(steepness + BEAM)) if steepness > BEAM else BEAM
    made = trials = 0
    while True:
        distance = _fill(costs, words, reference, 0, beam)
        gain, shifted, trials = _best_shift(costs, words, reference, beam, trials)
        if gain <= 0 or trials >= MAX_TRIALS:
            return made + distance
        words, made = shifted, made + 1


@kernel
def _fill(costs: Ints, words: Ints, reference: Ints, known: int, beam: int) -> int:
    """The distance, within a band round the diagonal. The first known + 1 rows are up to date."""
    slope = len(reference) / max(1, len(words))
    for i in range(known + 1, len(words) + 1):
        centre = int(np.floor(i * slope))
        end = len(reference) + 1 if i == len(words) else min(len(reference) + 1, centre + beam)
        left = FAR
        for j in range(max(0, centre - beam), end):
            cost = min(costs[i - 1, j] + 1, FAR)
            if j:
                cost = min(cost, costs[i - 1, j - 1] + (words[i - 1] != reference[j - 1]))
            costs[i, j] = left = min(cost, left + 1)
    return costs[-1, -1]


@kernel
def _alignment(costs: Ints, words: Ints, reference: Ints) -> tuple[Ints, Bools, Bools]:
    """For each reference word, the place after its partner; and the wrong words of each side."""
    after = np.zeros(len(reference) + 1, np.int64)
    wrong, missed = np.ones(len(words), np.bool_), np.ones(len(reference), np.bool_)
    i, j = len(words), len(reference)
    while j:
        differs = i > 0 and words[i - 1] != reference[j - 1]
        if i and costs[i, j] == costs[i - 1, j - 1] + differs:
            after[j], wrong[i - 1], missed[j - 1] = i, differs, differs
            i, j = i - 1, j - 1
        elif i and costs[i, j] == costs[i - 1, j] + 1:
            i -= 1
        else:
            after[j] = i
            j -= 1
    return after, wrong, missed


@kernel
def _best_shift(
    costs: Ints, words: Ints, reference: Ints, beam: int, trials: int
) -> tuple[int, Ints, int]:
    after, wrong, missed = _alignment(costs, words, reference)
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
                    gain = costs[-1, -1] - _fill(trial_costs, shifted, reference, unchanged, beam)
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
