"""An open vocabulary: each OOV word belongs to a class, and has its share of that class.

The network predicts the class, such as "rare: Rivers" or "rare: -ed". A word's share follows from
how often the training text and the encyclopedia use it.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from rescoring.arrays import Floats, Ints

RARE_PREFIX = "rare: "  # no word holds a space
MAX_RARE_CLASSES = 500
MIN_CLASS_COUNT = 20
SUFFIX_LENGTH = 2
UNSEEN_COUNT = 0.5


def candidate_classes(word: str, category: str | None) -> list[str]:
    """Return the classes that an OOV word could have, the most telling first."""
    if any(map(str.isdigit, word)):
        shape = f"number of {min(len(word), 5)}"
    else:
        shape = ("A" if word[:1].isupper() else "") + "-" + word[-SUFFIX_LENGTH:]
    return [RARE_PREFIX + name for name in (category, shape) if name]


def class_of(word: str, category: str | None, classes: Collection[str]) -> str | None:
    """Return the word itself if it is one of `classes`, else its rare class, else None."""
    if word in classes:
        return word
    for name in candidate_classes(word, category):
        if name in classes:
            return name
    return None


def choose_rare_classes(
    words: Sequence[str], categories: Sequence[str | None], counts: Sequence[int]
) -> list[str]:
    """Return the classes that cover the most uses of these OOV words."""
    totals: Counter[str] = Counter()
    for word, category, count in zip(words, categories, counts, strict=True):
        totals[candidate_classes(word, category)[0]] += count
    commonest = totals.most_common(MAX_RARE_CLASSES)
    return [name for name, total in commonest if total >= MIN_CLASS_COUNT]


def log_shares(class_ids: Ints, counts: Ints, class_totals: Sequence[int]) -> Floats:
    """Return each word's log-probability within its class, which is 0 for a class of one word."""
    counts_or_prior = np.maximum(counts, UNSEEN_COUNT)
    totals = np.array(class_totals)[class_ids]
    return np.log(counts_or_prior / np.maximum(totals, counts_or_prior))
