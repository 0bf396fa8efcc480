"""Many sentences as one flat array of word numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rescoring.arrays import Ints, blocks, concatenated_ranges, offsets_from_lengths
from rescoring.kernels.jit import count_ids, kernel
from rescoring.kernels.spans import as_array, decoded, intern, line_spans, word_spans
from rescoring.runtime.threads import parallel_map, thread_count


class Numbering(dict[str, int]):
    """Gives each new word the next number."""

    def __missing__(self, word: str) -> int:
        self[word] = number = len(self)
        return number

    def ids(self, words: Iterable[str]) -> Ints:
        return np.fromiter(map(self.__getitem__, words), np.int32)


@dataclass(frozen=True)
class Tokens:
    """Sentence i is words[k] for each k in ids[offsets[i]:offsets[i + 1]]."""

    words: list[str]
    ids: Ints
    offsets: Ints

    @classmethod
    def from_spans(cls, data: bytes, starts: Ints, ends: Ints) -> "Tokens":
        """Split each span of UTF-8 text at white space, as str.split does."""
        array = as_array(data)

        def split(rows: slice) -> Tokens:
            word_starts, word_ends, offsets = word_spans(array, starts[rows], ends[rows])
            ids, first = intern(array, word_starts, word_ends)
            return cls(decoded(data, word_starts[first], word_ends[first]), ids, offsets)

        # Each block's distinct words pass through Python, so blocks are large. Splitting one
        # takes 12 times its size.
        size = max(1, int((ends - starts).sum()))
        block_bytes = min(1 << 22, max(1 << 20, size // thread_count()))
        rows_per_block = 1 + len(starts) * block_bytes // size
        parts = parallel_map(split, blocks(len(starts), rows_per_block))
        return cls.concatenate(parts).rewritten(str.split)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tokens":
        """One sentence per line."""
        return cls.from_spans(data, *line_spans(as_array(data)))

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> "Tokens":
        encoded = [line.encode() for line in lines]
        offsets = offsets_from_lengths([len(line) for line in encoded])
        return cls.from_spans(b"".join(encoded), offsets[:-1], offsets[1:])

    @classmethod
    def concatenate(cls, parts: Iterable["Tokens"]) -> "Tokens":
        numbering = Numbering()
        ids: list[Ints] = [np.empty(0, np.int32)]
        lengths: list[Ints] = [np.empty(0, np.int64)]
        for part in parts:
            ids.append(numbering.ids(part.words).take(part.ids))
            lengths.append(part.lengths)
        return cls(
            list(numbering), np.concatenate(ids), offsets_from_lengths(np.concatenate(lengths))
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def word_counts(self) -> Ints:
        return count_ids(self.ids, len(self.words))

    def take(self, rows: Ints | slice) -> "Tokens":
        """These sentences. A slice, which needs its start and stop, copies no words."""
        if isinstance(rows, slice):
            offsets = self.offsets[rows.start : rows.stop + 1]
            return Tokens(self.words, self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        ids = self.ids[concatenated_ranges(self.offsets[rows], lengths)]
        return Tokens(self.words, ids, offsets_from_lengths(lengths))

    def reversed(self) -> "Tokens":
        """Each sentence from right to left."""
        mirrors = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, self.lengths)
        return Tokens(self.words, self.ids[mirrors - np.arange(len(self.ids))], self.offsets)

    def rewritten(self, rewrite: Callable[[str], Sequence[str]]) -> "Tokens":
        """Replace each word by any number of words. Each distinct word is rewritten once."""
        pieces = [rewrite(word) for word in self.words]
        words = list(chain.from_iterable(pieces))
        sizes = np.fromiter(map(len, pieces), np.int64)
        one_each = bool((sizes == 1).all())
        if one_each and words == self.words:
            return self
        numbering = Numbering()
        piece_ids = numbering.ids(words)
        if one_each:
            return Tokens(list(numbering), piece_ids[self.ids], self.offsets)
        return Tokens(
            list(numbering),
            *_expand(self.ids, self.offsets, piece_ids, offsets_from_lengths(sizes)),
        )

    def lines(self) -> list[str]:
        import pyarrow as pa
        import pyarrow.compute as pc

        words = pa.array(self.words, pa.large_string()).take(self.ids)
        sentences = pa.LargeListArray.from_arrays(self.offsets, words)
        joined: list[str] = pc.binary_join(sentences, pa.scalar(" ", words.type)).to_pylist()
        return joined


@kernel
def _expand(ids: Ints, offsets: Ints, pieces: Ints, bounds: Ints) -> tuple[Ints, Ints]:
    """Word w becomes pieces[bounds[w]:bounds[w + 1]]."""
    count = 0
    for word in ids:
        count += bounds[word + 1] - bounds[word]
    new_ids, new_offsets, count = np.empty(count, np.int32), np.zeros(len(offsets), np.int64), 0
    for sentence in range(len(offsets) - 1):
        for position in range(offsets[sentence], offsets[sentence + 1]):
            for piece in range(bounds[ids[position]], bounds[ids[position] + 1]):
                new_ids[count] = pieces[piece]
                count += 1
        new_offsets[sentence + 1] = count
    return new_ids, new_offsets
