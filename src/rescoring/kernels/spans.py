"""Byte-level scanning: lines and words as (start, end) spans of one buffer.

Kernels index with np.uint64, which saves numba's check for a negative index.
"""

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints
from rescoring.kernels.jit import (
    EMPTY_SLOT,
    array_helper,
    empty_hash_table,
    find_slot,
    kernel,
    scalar_helper,
)

NEWLINE = ord("\n")
SPACE = ord(" ")
# The other ASCII white space runs from the one to the other.
TAB = ord("\t")
CARRIAGE_RETURN = ord("\r")


def as_array(data: bytes) -> Bytes:
    """Return a read-only array over the bytes, without copying them."""
    return np.frombuffer(data, np.uint8)


def line_spans(data: Bytes, start: int = 0, end: int | None = None) -> tuple[Ints, Ints]:
    """Return the starts and ends in `data` of the lines of data[start:end], without newlines."""
    part = data[start:end]
    ends = np.flatnonzero(part == NEWLINE) + start
    if len(part) and part[-1] != NEWLINE:
        ends = np.append(ends, start + len(part))
    starts = np.append(start, ends + 1)[:-1]
    return starts, ends


@kernel
def most_words(starts: Ints, ends: Ints) -> int:
    """Return one more than the most words that spans with these starts and ends could hold."""
    count = 1
    for i in range(len(starts)):
        count += (ends[i] - starts[i] + 1) // 2
    return count


@scalar_helper
def is_space(byte: int) -> bool:
    """Return whether the byte is ASCII white space."""
    return byte <= SPACE and (byte == SPACE or TAB <= byte <= CARRIAGE_RETURN)


@kernel
def stripped(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    """Strip the outer white space from spans of `data`. Return a row of starts and one of ends."""
    spans = np.empty((2, len(starts)), np.int64)
    for i in range(len(starts)):
        start = starts[i]
        end = ends[i]
        while start < end and is_space(data[start]):
            start += 1
        while start < end and is_space(data[end - 1]):
            end -= 1
        spans[0, i] = start
        spans[1, i] = end
    return spans


@kernel
def word_spans(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Split spans of `data` at ASCII white space.

    It returns the words' starts, their ends, and the offsets of each span's words among them.
    """
    boundaries = np.empty(2 * most_words(starts, ends), np.int64)  # start, end, start, end, ...
    offsets = np.zeros(len(starts) + 1, np.int64)
    count = 0
    for i in range(len(starts)):
        after_space = True
        # No branches, since word lengths are unpredictable: every position is written, and it
        # is kept only if the count then moves past it.
        for position in range(starts[i], ends[i]):
            byte = data[np.uint64(position)]
            at_space = (byte == SPACE) | ((byte >= TAB) & (byte <= CARRIAGE_RETURN))
            boundaries[np.uint64(count)] = position
            count += at_space != after_space
            after_space = at_space
        boundaries[count] = ends[i]
        count += not after_space
        offsets[i + 1] = count // 2
    return boundaries[0:count:2].copy(), boundaries[1:count:2].copy(), offsets


@array_helper
def is_same(data: Bytes, a: int, b: int, length: int) -> bool:
    """Return whether `data` has the same `length` bytes at positions `a` and `b`."""
    k = 0
    while k < length and data[np.uint64(a + k)] == data[np.uint64(b + k)]:
        k += 1
    return k == length


@kernel
def intern(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Give each distinct byte string among spans of `data` an id, in order of first occurrence.

    It returns each span's id, and the index of the first span with each id.
    """
    keys = empty_hash_table(len(starts))
    slot_ids = np.empty(len(keys), np.int32)
    ids = np.empty(len(starts), np.int32)
    first_spans = np.empty(len(starts), np.int64)
    id_count = 0
    for i in range(len(starts)):
        start = starts[i]
        length = ends[i] - starts[i]
        key = length
        for k in range(length):
            key = key * 257 + data[np.uint64(start + k)]
        while True:
            key &= (1 << 62) - 1  # keys must not be negative
            slot = find_slot(keys, key)
            if keys[slot] == EMPTY_SLOT:
                keys[slot] = key
                slot_ids[slot] = id_count
                first_spans[id_count] = i
                id_count += 1
                break
            other = first_spans[slot_ids[slot]]
            same_length = ends[other] - starts[other] == length
            if same_length and is_same(data, start, starts[other], length):
                break
            key += 1  # another string has this hash
        ids[i] = slot_ids[slot]
    return ids, first_spans[:id_count]


def decoded(data: bytes, starts: Ints, ends: Ints) -> list[str]:
    """Return the text of each span of the UTF-8 `data`."""
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    return [data[start:end].decode() for start, end in spans]


PLUS = ord("+")
MINUS = ord("-")
DOT = ord(".")
ZERO = ord("0")
LOWER_E = ord("e")
MAX_DIGITS = 18  # more could overflow an int64
MAX_EXACT_EXPONENT = 22
EXACT_POWERS = np.array([float(10**n) for n in range(MAX_EXACT_EXPONENT + 1)])


@array_helper
def scan_float(data: Bytes, start: int, limit: int) -> tuple[float, int]:
    """Read a short decimal from the front of data[start:limit].

    It returns the correctly rounded value, or NaN for anything else, and where the scan ended.
    Mantissas below 2**53 and powers of ten up to 22 are exact doubles, so one product or quotient
    rounds correctly (Clinger 1990).
    """
    negative = start < limit and data[np.uint64(start)] == MINUS
    first_digit = start + negative  # steps over the sign without a branch
    position = first_digit
    mantissa = np.int64(0)
    point = -1  # the position of the decimal point, once there is one
    while position < limit:
        digit = np.int64(data[np.uint64(position)]) - ZERO
        if 0 <= digit <= 9:
            mantissa = mantissa * 10 + digit
        elif digit == DOT - ZERO and point < 0:
            point = position
        else:
            break
        position += 1
    digit_count = position - first_digit - (point >= 0)
    exponent = np.int64(0 if point < 0 else point + 1 - position)

    if position + 4 <= limit and data[np.uint64(position)] == LOWER_E:  # as C prints it: e-05
        sign = data[position + 1]
        tens = np.int64(data[position + 2]) - ZERO
        ones = np.int64(data[position + 3]) - ZERO
        if (sign == PLUS or sign == MINUS) and 0 <= tens <= 9 and 0 <= ones <= 9:
            exponent += (10 * tens + ones) * (1 if sign == PLUS else -1)
            position += 4

    value = np.nan
    if 0 < digit_count <= MAX_DIGITS and mantissa < 1 << 53 and abs(exponent) <= MAX_EXACT_EXPONENT:
        power = EXACT_POWERS[np.uint64(abs(exponent))]
        value = mantissa / power if exponent <= 0 else mantissa * power
    if negative:
        value = -value
    return value, position


@kernel
def _parse_short_floats(data: Bytes, starts: Ints, ends: Ints) -> Floats:
    """Return the value of each span that `scan_float` can read whole, and NaN for the others."""
    values = np.empty(len(starts))
    for i in range(len(starts)):
        value, end = scan_float(data, starts[i], ends[i])
        values[i] = value if end == ends[i] else np.nan
    return values


def parse_floats(data: bytes, starts: Ints, ends: Ints) -> Floats:
    """Return the value of each span of `data`, with NaN where it is not a number."""
    values = _parse_short_floats(as_array(data), starts, ends)
    unparsed = np.flatnonzero(np.isnan(values))
    values[unparsed] = slow_floats(data, starts[unparsed], ends[unparsed])
    return values


def slow_floats(data: bytes, starts: Ints, ends: Ints) -> list[float]:
    """Return the value of each span of `data`, or NaN. It is slow, but reads any notation."""
    return [to_float(text) for text in decoded(data, starts, ends)]


def to_float(text: str) -> float:
    """Return the number that the text spells in ASCII without underscores, or else NaN."""
    if not text.isascii() or "_" in text:
        return np.nan
    try:
        return float(text)
    except ValueError:
        return np.nan
