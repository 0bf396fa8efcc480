"""For each word, the articles that use it most. They find a sentence's nearest articles.

Unlike the topic spaces, this has every rare word and name. Keeping only a word's best articles
bounds a search's time, whatever the encyclopedia's size.
"""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.kernels.jit import kernel
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import load_mapped

ARTICLES_PER_WORD = 128
MAX_ARTICLE_FRACTION = 0.1  # a word that is in more articles says nothing of the topic
MIN_COMMON_ARTICLES = 20  # but a word in no more than this stays, however few the articles are
LENGTH_PRIOR = 200  # words that are added to an article's length, so that stubs count for less


class Postings(NamedTuple):
    """An inverted index.

    Attributes:
        offsets: Word w's postings are from offsets[w] to offsets[w + 1].
        articles: Each posting's article.
        probs: The word's relative frequency in that article.
        idf: Each word's inverse document frequency.
    """

    offsets: Ints
    articles: Ints
    probs: Floats
    idf: Floats

    @staticmethod
    def file_name(field: str) -> str:
        """Return the name of one array's file."""
        return f"postings-{field}.npy"

    @classmethod
    def load(cls, folder: StoredFolder) -> "Postings":
        """Map the postings in `folder`."""
        return cls(*(load_mapped(folder.file(cls.file_name(field))) for field in cls._fields))

    @classmethod
    def build(cls, text: Ints, article_offsets: Ints, is_term: np.ndarray) -> "Postings":
        """Index a text of word ids. Only the words for which `is_term` holds get postings."""
        article_count = len(article_offsets) - 1
        frequencies = _document_frequencies(text, article_offsets, len(is_term))
        limit = max(MIN_COMMON_ARTICLES, MAX_ARTICLE_FRACTION * article_count)
        lengths = frequencies.clip(max=ARTICLES_PER_WORD) * (is_term & (frequencies <= limit))
        offsets = offsets_from_lengths(lengths)
        postings = cls(
            offsets=offsets,
            articles=np.zeros(offsets[-1], np.int32),
            probs=np.zeros(offsets[-1], np.float32),
            idf=np.log((article_count + 1) / frequencies.clip(min=1)).astype(np.float32),
        )
        _keep_best(text, article_offsets, postings)
        return postings


@kernel
def _document_frequencies(text: Ints, article_offsets: Ints, word_count: int) -> Ints:
    frequencies = np.zeros(word_count, np.int64)
    last_article = np.full(word_count, -1, np.int32)
    for article in range(len(article_offsets) - 1):
        for word in text[article_offsets[article] : article_offsets[article + 1]]:
            frequencies[word] += last_article[word] != article
            last_article[word] = article
    return frequencies


@kernel
def _keep_best(text: Ints, article_offsets: Ints, postings: Postings) -> None:
    """Fill the postings. Each word's are a min-heap, so its weakest is the first."""
    offsets, articles, probs, _ = postings
    counts = np.zeros(len(offsets), np.int32)
    for article in range(len(article_offsets) - 1):
        words = text[article_offsets[article] : article_offsets[article + 1]]
        for word in words:
            counts[word] += 1
        for word in words:
            prob = np.float32(counts[word] / (len(words) + LENGTH_PRIOR))
            counts[word] = 0
            start = offsets[word]
            size = offsets[word + 1] - start
            if not (prob and size and prob > probs[start]):
                continue
            place = 0
            while 2 * place + 1 < size:
                child = 2 * place + 1
                if child + 1 < size and probs[start + child + 1] < probs[start + child]:
                    child += 1
                if probs[start + child] >= prob:
                    break
                probs[start + place] = probs[start + child]
                articles[start + place] = articles[start + child]
                place = child
            probs[start + place] = prob
            articles[start + place] = article
