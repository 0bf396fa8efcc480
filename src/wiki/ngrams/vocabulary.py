"""The articles' words, numbered by frequency, and found by their hashes without being loaded."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np

from rescoring.arrays import Ints
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import load_mapped

BOUNDARY = 0  # both starts and ends a sentence
UNKNOWN = 1
RESERVED_WORDS = ("<s>", "<unk>")  # the tokeniser would split these, so no text has them
WORD_BITS = 21  # so that three words fit one sort key
MAX_WORDS = 1 << WORD_BITS


def _hash_words(words: Sequence[str]) -> Ints:
    digests = [blake2b(word.encode(), digest_size=8).digest() for word in words]
    return np.frombuffer(b"".join(digests), "<u8")


def write_vocabulary(words: Sequence[str], counts: Ints, folder: Path) -> None:
    """Store the `words`, whose positions are their ids, and how often the articles use each."""
    hashes = _hash_words(words)
    order = np.argsort(hashes)
    np.save(folder / "word-hashes.npy", hashes[order])
    np.save(folder / "word-ids.npy", order.astype(np.int32))
    np.save(folder / "word-counts.npy", counts)


class Vocabulary:
    """The vocabulary that is stored in `folder`.

    Attributes:
        counts: How often the articles use each word, by its id.
    """

    def __init__(self, folder: StoredFolder) -> None:
        self._hashes = load_mapped(folder.file("word-hashes.npy"))
        self._ids = load_mapped(folder.file("word-ids.npy"))
        self.counts: Ints = load_mapped(folder.file("word-counts.npy"))

    def ids(self, tokens: Sequence[str]) -> Ints:
        """Return each token's id, or UNKNOWN."""
        hashes = _hash_words(tokens)
        positions = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        ids = np.where(self._hashes[positions] == hashes, self._ids[positions], UNKNOWN)
        return ids.astype(np.int32).clip(0, len(self.counts) - 1)

    def unigram_probs(self, ids: Ints) -> np.ndarray:
        """Return each word's relative frequency. An unknown word counts as less than one use."""
        counts = np.where(ids == UNKNOWN, 0, self.counts[ids])
        return (counts + 0.3) / self.counts.sum()
