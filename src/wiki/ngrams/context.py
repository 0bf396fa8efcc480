"""How well each word of a list fits its sentence's nearest articles, and the rest of its document.

Both are log-likelihood ratios against the encyclopedia as a whole. They are the same for all of a
sentence's hypotheses, so they are worked out once for each distinct word of its list.
"""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import kernel
from wiki.ngrams.postings import Postings

NEAREST_ARTICLES = 10
NEIGHBOURS = 8  # on each side: the sentences whose nearest articles count too
NEIGHBOUR_DECAY = 0.8  # by sentence
ARTICLE_WEIGHT = 0.5  # in the mixture with the encyclopedia's unigram model
DOCUMENT_DECAY = 0.97  # by sentence
DOCUMENT_WEIGHT = 0.1
DOCUMENT_PRIOR = 100  # words, so that a very short document counts for less


class Bags(NamedTuple):
    """The distinct words of each sentence's list, as a ragged array of entries.

    Attributes:
        offsets: Sentence s has the entries from offsets[s] to offsets[s + 1].
        words: Each entry's word, by the list's own ids.
        shares: Its uses per hypothesis, up to 1.
    """

    offsets: Ints
    words: Ints
    shares: Floats


@kernel
def collect_bags(ids: Ints, offsets: Ints, list_offsets: Ints, word_count: int) -> Bags:
    """Return the bags of hypotheses that have these `ids` and `offsets`, grouped into lists."""
    bag_offsets = np.zeros(len(list_offsets), np.int64)
    words = np.empty(len(ids), np.int32)  # pages that stay untouched take no memory
    shares = np.empty(len(ids), np.float32)
    counts = np.zeros(word_count, np.int32)
    entry_count = 0
    for sentence in range(len(list_offsets) - 1):
        first_row, end_row = list_offsets[sentence], list_offsets[sentence + 1]
        for position in range(offsets[first_row], offsets[end_row]):
            word = np.uint32(ids[np.uint64(position)])
            if not counts[word]:
                words[entry_count] = word
                entry_count += 1
            counts[word] += 1
        for entry in range(bag_offsets[sentence], entry_count):
            shares[entry] = min(1.0, counts[words[entry]] / (end_row - first_row))
            counts[words[entry]] = 0
        bag_offsets[sentence + 1] = entry_count
    return Bags(bag_offsets, words[:entry_count], shares[:entry_count])


@kernel
def find_nearest(
    bags: Bags, index_ids: Ints, postings: Postings, article_count: int
) -> tuple[Ints, Floats]:
    """Return each bag's NEAREST_ARTICLES and their similarities, which are 0 where there is none.

    A similarity is the sum over the words of share * idf * sqrt(frequency in the article).
    """
    sentence_count = len(bags.offsets) - 1
    nearest = np.zeros((sentence_count, NEAREST_ARTICLES), np.int32)
    similarities = np.zeros((sentence_count, NEAREST_ARTICLES), np.float32)
    sums = np.zeros(article_count, np.float32)
    for sentence in range(sentence_count):
        for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
            word = index_ids[bags.words[entry]]
            weight = bags.shares[entry] * postings.idf[word]
            for posting in range(postings.offsets[word], postings.offsets[word + 1]):
                sums[postings.articles[posting]] += weight * np.sqrt(postings.probs[posting])
        for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
            word = index_ids[bags.words[entry]]
            for posting in range(postings.offsets[word], postings.offsets[word + 1]):
                article = postings.articles[posting]
                similarity = sums[article]
                sums[article] = 0
                place = NEAREST_ARTICLES - 1
                if similarity > similarities[sentence, place]:
                    while place and similarities[sentence, place - 1] < similarity:
                        similarities[sentence, place] = similarities[sentence, place - 1]
                        nearest[sentence, place] = nearest[sentence, place - 1]
                        place -= 1
                    similarities[sentence, place] = similarity
                    nearest[sentence, place] = article
    return nearest, similarities


@kernel
def article_probs(
    bags: Bags, index_ids: Ints, postings: Postings, article_count: int, neighbours: int
) -> Floats:
    """Return each entry's probability in the articles nearest to its sentence and `neighbours`."""
    nearest, similarities = find_nearest(bags, index_ids, postings, article_count)
    probs = np.zeros(len(bags.words))
    weights = np.zeros(article_count, np.float32)
    for sentence in range(len(nearest)):
        window = range(max(0, sentence - neighbours), min(len(nearest), sentence + neighbours + 1))
        total = 1e-9
        for other in window:
            decay = NEIGHBOUR_DECAY ** abs(other - sentence)
            for place in range(NEAREST_ARTICLES):
                weights[nearest[other, place]] += decay * similarities[other, place]
                total += decay * similarities[other, place]
        for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
            word = index_ids[bags.words[entry]]
            prob = np.float32(0)
            for posting in range(postings.offsets[word], postings.offsets[word + 1]):
                prob += weights[postings.articles[posting]] * postings.probs[posting]
            probs[entry] = prob / total
        for other in window:
            for place in range(NEAREST_ARTICLES):
                weights[nearest[other, place]] = 0
    return probs


@kernel
def document_probs(bags: Bags, word_count: int) -> Floats:
    """Return each entry's relative frequency in the other sentences, the nearer counting more."""
    sentence_count = len(bags.offsets) - 1
    uses = np.zeros(len(bags.words))
    totals = np.zeros(sentence_count)
    for direction in (1, -1):
        running_uses = np.zeros(word_count)
        last_step = np.zeros(word_count, np.int64)  # at which a word's uses were brought up to date
        running_total = 0.0
        for step in range(sentence_count):
            sentence = step if direction == 1 else sentence_count - 1 - step
            running_total *= DOCUMENT_DECAY
            totals[sentence] += running_total
            for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
                word = bags.words[entry]
                running_uses[word] *= DOCUMENT_DECAY ** (step - last_step[word])
                last_step[word] = step
                uses[entry] += running_uses[word]
                running_uses[word] += bags.shares[entry]
                running_total += bags.shares[entry]
    for sentence in range(sentence_count):
        for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
            uses[entry] /= totals[sentence] + DOCUMENT_PRIOR
    return uses


def log_ratios(probs: Floats, unigram_probs: Floats, weight: float) -> Floats:
    """Return the log of how much likelier each word is once `probs` are mixed in with `weight`.

    The ratio is against a word that `probs` lacks, so that such a word gets 0.
    """
    return np.log1p(weight / (1 - weight) * probs / unigram_probs)


@kernel
def sum_entries(
    bags: Bags, values: Floats, ids: Ints, offsets: Ints, list_offsets: Ints, word_count: int
) -> Floats:
    """Sum four `values` of each entry over every hypothesis's words. Returns (hypotheses, 4)."""
    sums = np.empty((len(offsets) - 1, 4))
    by_word = np.empty((word_count, 4))
    for sentence in range(len(list_offsets) - 1):
        for entry in range(bags.offsets[sentence], bags.offsets[sentence + 1]):
            for column in range(4):
                by_word[bags.words[entry], column] = values[entry, column]
        for row in range(list_offsets[sentence], list_offsets[sentence + 1]):
            a = b = c = d = 0.0  # separate numbers stay in registers
            for position in range(offsets[row], offsets[row + 1]):
                word = np.uint32(ids[np.uint64(position)])
                a += by_word[word, 0]
                b += by_word[word, 1]
                c += by_word[word, 2]
                d += by_word[word, 3]
            sums[row] = (a, b, c, d)
    return sums
