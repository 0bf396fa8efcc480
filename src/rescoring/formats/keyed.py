"""Files whose lines start with a key, as Kaldi's and ESPnet's do: `utt7 the red boat`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.rows import parse_finite_numbers, report_lines
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import as_array, intern, is_space, line_spans, stripped


class KeyedLines(NamedTuple):
    """The non-blank lines of a file.

    Attributes:
        path: The file, for messages.
        data: Its bytes.
        keys: The span of each line's first word, as (2, lines).
        values: The span of the rest.
        line_numbers: Each line's number in the file.
    """

    path: str
    data: bytes
    keys: Ints
    values: Ints
    line_numbers: Ints

    @classmethod
    def parse(cls, path: str, data: bytes) -> "KeyedLines":
        """Split `data`, the bytes of the file at `path`."""
        array = as_array(data)
        lines = stripped(array, *line_spans(array))
        rows = np.flatnonzero(lines[1] > lines[0])
        starts, ends = lines.take(rows, axis=1)
        key_ends = _first_word_ends(array, starts, ends)
        values = stripped(array, key_ends, ends)
        return cls(path, data, np.array([starts, key_ends]), values, rows + 1)

    def key(self, row: int) -> str:
        """Return one line's key, cut short for a message."""
        start, end = self.keys[:, row]
        return self.data[start:end].decode()[:60]

    def error(self, row: int, problem: str) -> InputError:
        """Return an error about one line."""
        return InputError.at(self.path, self.line_numbers[row], problem)

    def numbers_for(self, other: "KeyedLines") -> Floats:
        """Return the number that this file gives for each line of `other`, in whatever order."""
        with report_lines(self.path, lambda row: self.line_numbers[row]):
            values = parse_finite_numbers(self.data, self.values, "score")
        own_keys, own_offsets = _gather(as_array(self.data), *self.keys)
        other_keys, other_offsets = _gather(as_array(other.data), *other.keys)
        if np.array_equal(own_offsets, other_offsets) and np.array_equal(own_keys, other_keys):
            return values
        offsets = np.append(own_offsets, other_offsets[1:] + len(own_keys))
        rows, _ = intern(
            as_array(np.append(own_keys, other_keys).tobytes()), offsets[:-1], offsets[1:]
        )
        is_repeat = rows[: len(values)] != np.arange(len(values))
        if is_repeat.any():
            row = int(is_repeat.argmax())
            raise self.error(row, f"{self.key(row)} has an earlier line too; keep one")
        rows = rows[len(values) :]
        if (rows >= len(values)).any():
            key = other.key(int((rows >= len(values)).argmax()))
            raise InputError(f"{self.path}: has no line for {key} of {other.path}; write it again")
        return values[rows]


def join_files(files: Sequence[KeyedLines]) -> tuple[bytes, Ints, Ints]:
    """Return the files' bytes end to end, with all their keys' spans and all their values'."""
    shifts = offsets_from_lengths([len(file.data) for file in files])
    keys = [file.keys + shift for file, shift in zip(files, shifts, strict=False)]
    values = [file.values + shift for file, shift in zip(files, shifts, strict=False)]
    return b"".join(file.data for file in files), np.hstack(keys), np.hstack(values)


@kernel
def _first_word_ends(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    word_ends = np.empty(len(starts), np.int64)
    for line in range(len(starts)):
        position = starts[line]
        while position < ends[line] and not is_space(data[np.uint64(position)]):
            position += 1
        word_ends[line] = position
    return word_ends


@kernel
def _gather(data: Bytes, starts: Ints, ends: Ints) -> tuple[Bytes, Ints]:
    """Return the spans' bytes end to end, and their offsets."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        offsets[span + 1] = offsets[span] + ends[span] - starts[span]
    gathered = np.empty(offsets[-1], np.uint8)
    for span in range(len(starts)):
        for i in range(ends[span] - starts[span]):
            gathered[np.uint64(offsets[span] + i)] = data[np.uint64(starts[span] + i)]
    return gathered, offsets
