"""Och's exact line search: the corpus score along a direction is a step function."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.metrics.formulas import objective

# Breakpoints closer than this are one: rounding alone decides what lies between them.
RESOLUTION = 1e-9
# How far to go past the last breakpoint, where the best interval has no end.
OVERSHOOT = 0.5


class ScoreLines(NamedTuple):
    """Each hypothesis's model score along a direction, which is score + step * slope.

    Attributes:
        scores: Each row's model score at step 0.
        slopes: Each row's model score under the direction alone.
        order: The rows as `slope_order` sorts them.
        starts: Each sentence's first row.
        ends: The row after each sentence's last.
    """

    scores: Floats
    slopes: Floats
    order: Ints
    starts: Ints
    ends: Ints


def line_search(
    formula: int, counts: Ints, lines: ScoreLines, low: float, high: float
) -> tuple[float, float]:
    """Find the step along a direction that gives the highest objective.

    Args:
        formula: The metric's number in `rescoring.metrics.formulas`.
        counts: The metric's sufficient statistics for each row.
        lines: The rows' model scores as functions of the step.
        low: The lowest step that is allowed.
        high: The highest step that is allowed.

    Returns:
        A step inside the best interval, and the objective there.
    """
    first_winners, steps, changes = _upper_envelopes(*lines)
    return _best_step(formula, counts, first_winners, steps, changes, np.argsort(steps), low, high)


@kernel
def slope_order(slopes: Floats, starts: Ints, ends: Ints) -> Ints:
    """Return the rows of each list, from `starts` to `ends`, by rising slope and then by rank.

    The order depends only on the direction, so it serves every search along it.
    """
    order = np.zeros(len(slopes), np.uint32)
    for sentence in range(len(starts)):
        start = starts[sentence]
        end = ends[sentence]
        order[start:end] = start + np.argsort(slopes[start:end], kind="mergesort")
    return order


@kernel
def _upper_envelopes(
    scores: Floats, slopes: Floats, order: Ints, starts: Ints, ends: Ints
) -> tuple[Ints, Floats, Ints]:
    """Find the breakpoints of each list's upper envelope, given the fields of `ScoreLines`.

    Returns:
        Each list's winner at a step of minus infinity; the steps at which some list's winner
        changes; and for each of those steps, the old and the new winner.
    """
    longest = (ends - starts).max()
    capacity = 8 * len(starts) + 2 * longest
    first_winners = np.empty(len(starts), np.int64)
    changes = np.empty((capacity, 2), np.uint32)
    steps = np.empty(capacity)
    step_count = 0
    from_left = np.empty(longest + 1, np.uint32)
    from_right = np.empty(longest + 1, np.uint32)
    envelope = np.empty(longest, np.uint32)
    entry_steps = np.empty(longest)  # where each line of the envelope starts to win
    for sentence in range(len(starts)):
        if step_count + longest > len(steps):
            steps = np.concatenate((steps, steps))
            changes = np.concatenate((changes, changes))

        # A line can win only if it beats, at step 0, all flatter lines or all steeper ones.
        # Few do. To find them without a branch, every line is written, but only those are counted.
        start = starts[sentence]
        end = ends[sentence]
        left_count = right_count = 0
        left_highest = right_highest = -np.inf
        for i in range(end - start):
            left = order[np.uint64(start + i)]
            right = order[np.uint64(end - 1 - i)]
            from_left[np.uint64(left_count)] = left
            from_right[np.uint64(right_count)] = right
            left_count += scores[left] > left_highest
            right_count += scores[right] >= right_highest
            left_highest = max(left_highest, scores[left])
            right_highest = max(right_highest, scores[right])

        # Add those lines by rising slope. Each removes the lines that it overtakes before they win.
        size = 0
        for i in range(left_count + right_count):
            row = from_left[i] if i < left_count else from_right[left_count + right_count - 1 - i]
            entry = -np.inf
            while size:
                last = envelope[size - 1]
                if slopes[row] > slopes[last]:
                    entry = (scores[last] - scores[row]) / (slopes[row] - slopes[last])
                else:  # of two parallel lines, the higher always wins
                    entry = -np.inf if scores[row] > scores[last] else np.inf
                if entry > entry_steps[size - 1]:
                    break
                size -= 1
                entry = -np.inf
            if entry < np.inf:
                envelope[size] = row
                entry_steps[size] = entry
                size += 1

        first_winners[sentence] = envelope[0]
        for i in range(1, size):
            steps[step_count] = entry_steps[i]
            changes[step_count, 0] = envelope[i - 1]
            changes[step_count, 1] = envelope[i]
            step_count += 1
    return first_winners, steps[:step_count], changes[:step_count]


@kernel
def _best_step(
    formula: int,
    counts: Ints,
    first_winners: Ints,
    steps: Floats,
    changes: Ints,
    order: Ints,
    low: float,
    high: float,
) -> tuple[float, float]:
    """Sweep the breakpoints from left to right, in the `order` that sorts `steps`.

    Returns a step inside the best interval between low and high, and its objective. Of equally
    good intervals, the one that needs the shortest step wins.
    """
    sums = np.zeros(counts.shape[1])
    for row in first_winners:
        for column in range(len(sums)):
            sums[column] += counts[row, column]
    best_step = 0.0
    best_objective = -np.inf
    left = low
    for i in range(len(order) + 1):
        right = min(steps[order[i]], high) if i < len(order) else high
        if right - left > RESOLUTION:
            interval_objective = objective(formula, sums)
            if interval_objective >= best_objective:
                step = _step_inside(left, right)
                if interval_objective > best_objective or abs(step) < abs(best_step):
                    best_step = step
                    best_objective = interval_objective
        if i < len(order):
            left = max(left, right)
            old_winner = changes[order[i], 0]
            new_winner = changes[order[i], 1]
            for column in range(len(sums)):
                sums[column] += counts[new_winner, column] - counts[old_winner, column]
    return best_step, best_objective


@kernel
def _step_inside(left: float, right: float) -> float:
    """Return the middle of an interval, or a step near 0 if it is unbounded."""
    if left == -np.inf:
        return min(0.0, right - OVERSHOOT)
    if right == np.inf:
        return max(0.0, left + OVERSHOOT)
    return (left + right) / 2
