"""Interpolated modified Kneser-Ney (Chen and Goodman 1998), estimated as KenLM's lmplz does."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.runtime.progress import log, progress
from rescoring.text.tokens import Tokens
from wiki.ngrams.discounts import FALLBACK_DISCOUNTS, estimate_discounts

SPECIAL_WORDS = ["<unk>", "<s>", "</s>"]
UNK_ID = 0
BOS_ID = 1
EOS_ID = 2


@dataclass
class NgramTable:
    """The distinct n-grams of one order, with a row for each.

    Attributes:
        contexts: The n-gram without its last word, as a row of the order below.
        suffixes: The n-gram without its first word, as a row of the order below.
        words: The id of its last word.
        counts: How often it occurs. Estimation turns a lower order's into continuation counts.
        probs: The interpolated probability of the last word given the context, once estimated.
        backoffs: Its back-off weight as a context, once estimated. The highest order has none.
    """

    contexts: Ints
    suffixes: Ints
    words: Ints
    counts: Ints
    probs: Floats | None = None
    backoffs: Floats | None = None

    def __len__(self) -> int:
        return len(self.words)


def estimate_kneser_ney(tokens: Tokens, order: int) -> list[NgramTable]:
    """Estimate a model of this `order` on `tokens`, and return its tables from the unigrams up.

    Word k of the text is word k + 3 of the model, after the special ones.
    """
    tables = _count_ngrams(tokens, order)
    _use_continuation_counts(tables)

    lower_probs = np.array([1 / (len(tables[0]) - 1)])  # uniform over all but <s>
    for level, table in enumerate(tables):
        discounts = _estimate_discounts(table.counts, level + 1)[table.counts.clip(max=3)]
        context_count = len(lower_probs)
        totals = np.bincount(table.contexts, table.counts, context_count)
        backoffs = np.bincount(table.contexts, discounts, context_count) / totals.clip(min=1)
        discounted = (table.counts - discounts) / totals[table.contexts]
        table.probs = discounted + backoffs[table.contexts] * lower_probs[table.suffixes]
        lower_probs = table.probs
        if level > 0:
            tables[level - 1].backoffs = np.where(totals > 0, backoffs, 1)
    return tables


def _count_ngrams(tokens: Tokens, order: int) -> list[NgramTable]:
    vocabulary_size = len(tokens.words) + len(SPECIAL_WORDS)
    text = _add_sentence_boundaries(tokens)
    empty_ngram = np.zeros(vocabulary_size, np.int32)
    unigrams = NgramTable(
        contexts=empty_ngram,
        suffixes=empty_ngram,
        words=np.arange(vocabulary_size),
        counts=np.bincount(text, minlength=vocabulary_size),
    )
    tables = [unigrams]

    ngram_ending_at = text.copy()  # by position, a row of the latest table
    positions = np.flatnonzero(text != BOS_ID)  # where an n-gram of the next order ends
    with progress("counting", order - 1, " orders") as bar:
        for _ in range(order - 1):
            # An n-gram's key is its context and then its last word.
            keys = ngram_ending_at[positions - 1].astype(np.int64) * vocabulary_size
            keys += text[positions]
            keys, rows, counts = np.unique(keys, return_inverse=True, return_counts=True)
            suffixes = np.empty(len(keys), np.int32)
            suffixes[rows] = ngram_ending_at[positions]
            contexts, words = np.divmod(keys, vocabulary_size)
            contexts = contexts.astype(np.int32)
            words = words.astype(np.int32)
            tables.append(NgramTable(contexts, suffixes, words, counts))
            ngram_ending_at[positions] = rows
            positions = positions[text[positions] != EOS_ID] + 1
            bar.update()
    return tables


def _add_sentence_boundaries(tokens: Tokens) -> Ints:
    """Return the whole text in the model's word ids, with <s> and </s> around each sentence."""
    offsets = offsets_from_lengths(tokens.lengths + 2)
    text = np.full(offsets[-1], UNK_ID, np.int32)
    text[offsets[:-1]] = BOS_ID
    text[offsets[1:] - 1] = EOS_ID
    text[text == UNK_ID] = tokens.ids + len(SPECIAL_WORDS)
    return text


def _use_continuation_counts(tables: list[NgramTable]) -> None:
    """Make each lower order count the distinct words that precede an n-gram, where any can."""
    starts_sentence = tables[0].words == BOS_ID
    for lower, higher in pairwise(tables):
        continuation_counts = np.bincount(higher.suffixes, minlength=len(lower))
        lower.counts = np.where(starts_sentence, lower.counts, continuation_counts)
        starts_sentence = starts_sentence[higher.contexts]
    tables[0].counts[BOS_ID] = 0


def _estimate_discounts(counts: Ints, order: int) -> Floats:
    discounts = estimate_discounts(counts)
    if discounts is FALLBACK_DISCOUNTS:
        fallback = tuple(discounts[1:].tolist())
        log.info(f"too few distinct {order}-grams to estimate discounts; using {fallback}")
    return discounts
