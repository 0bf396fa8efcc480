"""Och's exact line search: the corpus score along a direction is a step function."""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.metrics.formulas import objective

# Breakpoints closer than this are one: rounding alone decides what lies between them.
RESOLUTION = 1e-9
# How far to go past the last breakpoint, where the best interval has no end.
OVERSHOOT = 0.5


@kernel
def slope_order(slopes: Floats, starts: Ints, ends: Ints) -> Ints:
    """Each list's rows by rising slope, then by rank. Found once, it serves every search."""
    order = np.zeros(len(slopes), np.uint32)
    for sentence in range(len(starts)):
        start, end = starts[sentence], ends[sentence]
        order[start:end] = start + np.argsort(slopes[start:end], kind="mergesort")
    return order


@kernel
def breakpoints(
    scores: Floats, slopes: Floats, order: Ints, starts: Ints, ends: Ints
) -> tuple[Ints, Floats, Ints]:
    """Each list's winner far to the left, the steps where winners change, and those changes."""
    longest, capacity = (ends - starts).max(), 8 * len(starts) + 2 * (ends - starts).max()
    firsts, changes = np.empty(len(starts), np.int64), np.empty((capacity, 2), np.uint32)
    steps, found = np.empty(capacity), 0
    front, back = np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.uint32)
    hull, entries = np.empty(longest, np.uint32), np.empty(longest)
    for sentence in range(len(starts)):
        if found + longest > len(steps):
            steps, changes = np.concatenate((steps, steps)), np.concatenate((changes, changes))
        # A line can win only if it beats, at step 0, all flatter lines or all steeper ones.
        # Few do, and finding them needs no branch.
        start, end = starts[sentence], ends[sentence]
        rising = falling = 0
        left_top = right_top = -np.inf
        for i in range(end - start):
            left, right = order[np.uint64(start + i)], order[np.uint64(end - 1 - i)]
            front[np.uint64(rising)], back[np.uint64(falling)] = left, right
            rising += scores[left] > left_top
            falling += scores[right] >= right_top
            left_top, right_top = max(left_top, scores[left]), max(right_top, scores[right])

        size = 0
        for i in range(rising + falling):
            row = front[i] if i < rising else back[rising + falling - 1 - i]
            entry = -np.inf
            while size:
                top = hull[size - 1]
                if slopes[row] > slopes[top]:
                    entry = (scores[top] - scores[row]) / (slopes[row] - slopes[top])
                else:
                    entry = -np.inf if scores[row] > scores[top] else np.inf
                if entry > entries[size - 1]:
                    break
                size, entry = size - 1, -np.inf
            if entry < np.inf:
                hull[size], entries[size] = row, entry
                size += 1
        firsts[sentence] = hull[0]
        for i in range(1, size):
            steps[found], changes[found, 0], changes[found, 1] = entries[i], hull[i - 1], hull[i]
            found += 1
    return firsts, steps[:found], changes[:found]


@kernel
def best_step(
    formula: int,
    counts: Ints,
    firsts: Ints,
    steps: Floats,
    changes: Ints,
    order: Ints,
    low: float,
    high: float,
) -> tuple[float, float]:
    """The middle of the best interval between low and high, and its merit. `order` sorts steps."""
    sums = np.zeros(counts.shape[1])
    for row in firsts:
        for column in range(len(sums)):
            sums[column] += counts[row, column]
    best, best_merit, left = 0.0, -np.inf, low
    for i in range(len(order) + 1):
        right = min(steps[order[i]], high) if i < len(order) else high
        if right - left > RESOLUTION:
            found = objective(formula, sums)
            if found >= best_merit:
                step = _inside(left, right)
                if found > best_merit or abs(step) < abs(best):
                    best, best_merit = step, found
        if i < len(order):
            left, old, new = max(left, right), changes[order[i], 0], changes[order[i], 1]
            for column in range(len(sums)):
                sums[column] += counts[new, column] - counts[old, column]
    return best, best_merit


@kernel
def _inside(left: float, right: float) -> float:
    if left == -np.inf:
        return min(0.0, right - OVERSHOOT)
    return max(0.0, left + OVERSHOOT) if right == np.inf else (left + right) / 2


def line_search(
    formula: int,
    counts: Ints,
    lines: tuple[Floats, Floats, Ints, Ints, Ints],
    low: float,
    high: float,
) -> tuple[float, float]:
    """`lines` holds the arguments of breakpoints."""
    firsts, steps, changes = breakpoints(*lines)
    return best_step(formula, counts, firsts, steps, changes, np.argsort(steps), low, high)
