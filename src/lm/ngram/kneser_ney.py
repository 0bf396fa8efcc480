"""Interpolated modified Kneser-Ney (Chen and Goodman 1998), estimated as KenLM's lmplz does."""

from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.runtime.progress import log, progress
from rescoring.text.tokens import Tokens

SPECIAL_WORDS = ["<unk>", "<s>", "</s>"]
UNKNOWN, START, END = range(3)
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


@dataclass
class Order:
    """The distinct n-grams of one length. Their parts are rows of the order below."""

    contexts: Ints  # without the last word
    shorter: Ints  # without the first word
    words: Ints  # the last word
    counts: Ints
    probabilities: Floats | None = None
    backoffs: Floats | None = None


def estimate(tokens: Tokens, order: int) -> list[Order]:
    """Word k of the text is word k + 3 of the model, after the special ones."""
    orders = _count(tokens, order)
    starts_sentence = orders[0].words == START
    for lower, higher in zip(orders, orders[1:], strict=False):
        # A lower order counts the distinct words that precede, where any can.
        lower.counts = np.where(
            starts_sentence, lower.counts, np.bincount(higher.shorter, minlength=len(lower.words))
        )
        starts_sentence = starts_sentence[higher.contexts]
    orders[0].counts[START] = 0

    below = np.array([1 / (len(orders[0].words) - 1)])  # uniform over all but <s>
    for n, grams in enumerate(orders):
        taken = _discounts(grams.counts, n + 1)[grams.counts.clip(max=3)]
        totals = np.bincount(grams.contexts, grams.counts, len(below))
        backoffs = np.bincount(grams.contexts, taken, len(below)) / totals.clip(min=1)
        own = (grams.counts - taken) / totals[grams.contexts]
        below = grams.probabilities = own + backoffs[grams.contexts] * below[grams.shorter]
        if n:
            orders[n - 1].backoffs = np.where(totals > 0, backoffs, 1)
    return orders


def _count(tokens: Tokens, order: int) -> list[Order]:
    size, offsets = len(tokens.words) + len(SPECIAL_WORDS), offsets_from_lengths(tokens.lengths + 2)
    text = np.zeros(offsets[-1], np.int32)
    text[offsets[:-1]], text[offsets[1:] - 1] = START, END
    text[text == UNKNOWN] = tokens.ids + len(SPECIAL_WORDS)
    none = np.zeros(size, np.int32)
    orders = [Order(none, none, np.arange(size), np.bincount(text, minlength=size))]
    ending_at, positions = (
        text.copy(),
        np.flatnonzero(text != START),
    )  # the n-gram that ends at each
    with progress("counting", order - 1, " orders") as bar:
        for _ in range(order - 1):
            keys = ending_at[positions - 1].astype(np.int64) * size + text[positions]
            keys, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
            shorter = np.empty(len(keys), np.int32)
            shorter[numbers] = ending_at[positions]
            contexts, words = (part.astype(np.int32) for part in np.divmod(keys, size))
            orders.append(Order(contexts, shorter, words, counts))
            ending_at[positions] = numbers
            positions = positions[text[positions] != END] + 1
            bar.update()
    return orders


def _discounts(counts: Ints, n: int) -> Floats:
    """For counts of 0, 1, 2, and 3 or more."""
    having = np.bincount(counts.clip(max=5), minlength=5)[1:5]
    sizes = np.arange(1, 4)
    if having[:3].all():
        found = (
            sizes - (sizes + 1) * having[0] / (having[0] + 2 * having[1]) * having[1:] / having[:3]
        )
        if ((found > 0) & (found <= sizes)).all():
            return np.append(0, found)
    log.info(f"too few distinct {n}-grams to estimate discounts; using {FALLBACK_DISCOUNTS}")
    return np.append(0, FALLBACK_DISCOUNTS)
