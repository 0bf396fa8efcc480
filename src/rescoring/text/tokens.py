"""Many sentences as one flat array of word ids."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Ints, blocks, concatenated_ranges, offsets_from_lengths
from rescoring.kernels.jit import count_ids, kernel
from rescoring.kernels.spans import as_array, decoded, intern, line_spans, word_spans
from rescoring.runtime.threads import parallel_map, thread_count

# Each block's distinct words pass through Python, so blocks are large. Splitting one takes 12 times
# its size in memory.
MIN_BLOCK_BYTES = 1 << 20
MAX_BLOCK_BYTES = 1 << 22


class Numbering(dict[str, int]):
    """A vocabulary that grows: looking up a new word gives it the next id."""

    def __missing__(self, word: str) -> int:
        word_id = len(self)
        self[word] = word_id
        return word_id

    def ids(self, words: Iterable[str]) -> Ints:
        """Return the id of each word, adding those that are new."""
        return np.fromiter(map(self.__getitem__, words), np.int32)


@dataclass(frozen=True)
class Tokens:
    """Sentences as a ragged array of word ids. Its length is the number of sentences.

    Attributes:
        words: The vocabulary, which a word id indexes.
        ids: The word ids of all the sentences, one after another.
        offsets: Sentence i has the ids ids[offsets[i]:offsets[i + 1]].
    """

    words: list[str]
    ids: Ints
    offsets: Ints

    @classmethod
    def from_spans(cls, data: bytes, starts: Ints, ends: Ints) -> "Tokens":
        """Return a sentence for each span of UTF-8 data, split at white space as str.split does."""
        array = as_array(data)

        def split_block(rows: slice) -> Tokens:
            word_starts, word_ends, offsets = word_spans(array, starts[rows], ends[rows])
            ids, first_occurrences = intern(array, word_starts, word_ends)
            words = decoded(data, word_starts[first_occurrences], word_ends[first_occurrences])
            return cls(words, ids, offsets)

        total_bytes = max(1, int((ends - starts).sum()))
        block_bytes = min(MAX_BLOCK_BYTES, max(MIN_BLOCK_BYTES, total_bytes // thread_count()))
        rows_per_block = 1 + len(starts) * block_bytes // total_bytes
        parts = parallel_map(split_block, blocks(len(starts), rows_per_block))
        # The kernel splits only at ASCII white space.
        return cls.concatenate(parts).rewritten(str.split)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tokens":
        """Return a sentence for each line of UTF-8 data, split at white space."""
        starts, ends = line_spans(as_array(data))
        return cls.from_spans(data, starts, ends)

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> "Tokens":
        """Return a sentence for each string, split at white space."""
        encoded = [line.encode() for line in lines]
        offsets = offsets_from_lengths([len(line) for line in encoded])
        return cls.from_spans(b"".join(encoded), offsets[:-1], offsets[1:])

    @classmethod
    def concatenate(cls, parts: Iterable["Tokens"]) -> "Tokens":
        """Return the sentences of all the parts, in order, with one vocabulary."""
        vocabulary = Numbering()
        ids: list[Ints] = [np.empty(0, np.int32)]
        lengths: list[Ints] = [np.empty(0, np.int64)]
        for part in parts:
            new_ids = vocabulary.ids(part.words)
            ids.append(new_ids.take(part.ids))
            lengths.append(part.lengths)
        offsets = offsets_from_lengths(np.concatenate(lengths))
        return cls(list(vocabulary), np.concatenate(ids), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        """The number of tokens in each sentence."""
        return np.diff(self.offsets)

    def word_counts(self) -> Ints:
        """Return how often each word of the vocabulary occurs."""
        return count_ids(self.ids, len(self.words))

    def take(self, rows: Ints | slice) -> "Tokens":
        """Return the sentences at these rows, with the same vocabulary.

        A slice must have its start and its stop, and copies no ids.
        """
        if isinstance(rows, slice):
            offsets = self.offsets[rows.start : rows.stop + 1]
            ids = self.ids[offsets[0] : offsets[-1]]
            return Tokens(self.words, ids, offsets - offsets[0])
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        ids = self.ids[concatenated_ranges(self.offsets[rows], lengths)]
        return Tokens(self.words, ids, offsets_from_lengths(lengths))

    def reversed(self) -> "Tokens":
        """Return the sentences, each with its tokens from right to left."""
        # A position and its mirror image add up to the sentence's first plus its last.
        first_plus_last = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, self.lengths)
        ids = self.ids[first_plus_last - np.arange(len(self.ids))]
        return Tokens(self.words, ids, self.offsets)

    def rewritten(self, rewrite: Callable[[str], Sequence[str]]) -> "Tokens":
        """Return the sentences with each word replaced by the zero or more words rewrite(word).

        `rewrite` is called once for each word of the vocabulary.
        """
        new_words: list[str] = []
        ends = [0]
        for word in self.words:  # keeping every word's list would set off the garbage collector
            new_words += rewrite(word)
            ends.append(len(new_words))
        sizes = np.diff(ends)
        is_one_to_one = bool((sizes == 1).all())
        if is_one_to_one and new_words == self.words:
            return self
        vocabulary = Numbering()
        replacement_ids = vocabulary.ids(new_words)
        if is_one_to_one:
            return Tokens(list(vocabulary), replacement_ids[self.ids], self.offsets)
        ids, offsets = _expand(self.ids, self.offsets, replacement_ids, offsets_from_lengths(sizes))
        return Tokens(list(vocabulary), ids, offsets)

    def characters(self) -> "Tokens":
        """Return the sentences with each character as a token, and no spaces."""
        code_points = np.frombuffer("".join(self.words).encode("utf-32-le"), np.int32)
        is_used = np.bincount(code_points) > 0
        character_ids = (is_used.cumsum(dtype=np.int32) - 1)[code_points]
        word_offsets = offsets_from_lengths(np.fromiter(map(len, self.words), np.int64))
        ids, offsets = _expand(self.ids, self.offsets, character_ids, word_offsets)
        return Tokens(list(map(chr, np.flatnonzero(is_used).tolist())), ids, offsets)

    def lines(self) -> list[str]:
        """Return each sentence as a string, with one space between tokens."""
        import pyarrow as pa
        import pyarrow.compute as pc

        words = pa.array(self.words, pa.large_string()).take(self.ids)
        sentences = pa.LargeListArray.from_arrays(self.offsets, words)
        space = pa.scalar(" ", words.type)
        lines: list[str] = pc.binary_join(sentences, space).to_pylist()
        return lines


@kernel
def _expand(
    ids: Ints, offsets: Ints, replacement_ids: Ints, replacement_offsets: Ints
) -> tuple[Ints, Ints]:
    """Replace word w by group w of the ragged replacements. Return the new ids and offsets."""
    token_count = 0
    for word in ids:
        token_count += replacement_offsets[word + 1] - replacement_offsets[word]
    new_ids = np.empty(token_count, np.int32)
    new_offsets = np.zeros(len(offsets), np.int64)
    written = 0
    for sentence in range(len(offsets) - 1):
        for position in range(offsets[sentence], offsets[sentence + 1]):
            word = ids[position]
            for k in range(replacement_offsets[word], replacement_offsets[word + 1]):
                new_ids[written] = replacement_ids[k]
                written += 1
        new_offsets[sentence + 1] = written
    return new_ids, new_offsets
