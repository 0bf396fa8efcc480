"""Byte-level scanning: lines, words and numbers as (start, end) spans of one buffer."""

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

NEWLINE, SPACE, PLUS, MINUS, DOT, ZERO, NINE, LOWER_E = b"\n +-.09e"
EXACT_POWERS = np.array([float(10**n) for n in range(23)])


def as_array(data: bytes) -> Bytes:
    return np.frombuffer(data, np.uint8)


def line_spans(data: Bytes, start: int = 0, end: int | None = None) -> tuple[Ints, Ints]:
    part = data[start:end]
    ends = np.flatnonzero(part == NEWLINE) + start
    if len(part) and part[-1] != NEWLINE:
        ends = np.append(ends, start + len(part))
    return np.append(start, ends + 1)[:-1], ends


@kernel
def most_words(starts: Ints, ends: Ints) -> int:
    count = 1
    for i in range(len(starts)):
        count += (ends[i] - starts[i] + 1) // 2
    return count


@scalar_helper
def is_space(byte: int) -> bool:
    return byte <= SPACE and (byte == SPACE or 9 <= byte <= 13)


@kernel
def stripped(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    """The spans without their outer white space, as (2, spans)."""
    spans = np.empty((2, len(starts)), np.int64)
    for i in range(len(starts)):
        start, end = starts[i], ends[i]
        while start < end and is_space(data[start]):
            start += 1
        while start < end and is_space(data[end - 1]):
            end -= 1
        spans[0, i], spans[1, i] = start, end
    return spans


@kernel
def word_spans(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Split spans at ASCII white space. Returns the words' starts and ends, and their offsets."""
    edges = np.empty(2 * most_words(starts, ends), np.int64)
    offsets = np.zeros(len(starts) + 1, np.int64)
    count = 0
    for i in range(len(starts)):
        in_space = True
        for position in range(starts[i], ends[i]):  # no branches: word lengths are unpredictable
            byte = data[np.uint64(position)]
            space = (byte == SPACE) | ((byte >= 9) & (byte <= 13))
            edges[np.uint64(count)] = position
            count += space != in_space
            in_space = space
        edges[count] = ends[i]
        count += not in_space
        offsets[i + 1] = count // 2
    return edges[0:count:2].copy(), edges[1:count:2].copy(), offsets


@array_helper
def is_same(data: Bytes, a: int, b: int, length: int) -> bool:
    k = 0
    while k < length and data[np.uint64(a + k)] == data[np.uint64(b + k)]:
        k += 1
    return k == length


@kernel
def intern(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Number the distinct spans. Returns each span's number, and the first span of each number."""
    keys = empty_hash_table(len(starts))
    numbers = np.empty(len(keys), np.int32)
    ids, first = np.empty(len(starts), np.int32), np.empty(len(starts), np.int64)
    count = 0
    for i in range(len(starts)):
        start, length = starts[i], ends[i] - starts[i]
        key = length
        for k in range(length):
            key = key * 257 + data[np.uint64(start + k)]
        while True:
            key &= (1 << 62) - 1
            slot = find_slot(keys, key)
            if keys[slot] == EMPTY_SLOT:
                keys[slot], numbers[slot], first[count] = key, count, i
                count += 1
                break
            other = first[numbers[slot]]
            same = ends[other] - starts[other] == length
            if same and is_same(data, start, starts[other], length):
                break
            key += 1
        ids[i] = numbers[slot]
    return ids, first[:count]


def decoded(data: bytes, starts: Ints, ends: Ints) -> list[str]:
    return [data[a:b].decode() for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]


@array_helper
def scan_float(data: Bytes, start: int, limit: int) -> tuple[float, int]:
    """The correctly rounded value of a short decimal, and where it ends. NaN for anything else.

    Digits below 2**53 and powers of ten up to 22 are exact doubles, so one product or quotient
    rounds correctly (Clinger 1990).
    """
    negative = start < limit and data[np.uint64(start)] == MINUS
    first = position = start + negative
    mantissa, point = np.int64(0), -1
    while position < limit:
        digit = np.int64(data[np.uint64(position)]) - ZERO
        if 0 <= digit <= 9:
            mantissa = mantissa * 10 + digit
        elif digit == DOT - ZERO and point < 0:
            point = position
        else:
            break
        position += 1
    digits = position - first - (point >= 0)
    exponent = np.int64(0 if point < 0 else point + 1 - position)
    if position + 4 <= limit and data[np.uint64(position)] == LOWER_E:  # as C prints it: e-05
        sign = data[position + 1]
        tens, ones = np.int64(data[position + 2]) - ZERO, np.int64(data[position + 3]) - ZERO
        if (sign == PLUS or sign == MINUS) and 0 <= tens <= 9 and 0 <= ones <= 9:
            exponent += (10 * tens + ones) * (1 if sign == PLUS else -1)
            position += 4
    value = np.nan
    if 0 < digits <= 18 and mantissa < 1 << 53 and abs(exponent) <= 22:
        power = EXACT_POWERS[np.uint64(abs(exponent))]
        value = mantissa / power if exponent <= 0 else mantissa * power
    return -value if negative else value, position


@kernel
def _quick_floats(data: Bytes, starts: Ints, ends: Ints) -> Floats:
    values = np.empty(len(starts))
    for i in range(len(starts)):
        value, end = scan_float(data, starts[i], ends[i])
        values[i] = value if end == ends[i] else np.nan
    return values


def parse_floats(data: bytes, starts: Ints, ends: Ints) -> Floats:
    """The value of each span, with NaN where it is not a number."""
    values = _quick_floats(as_array(data), starts, ends)
    rest = np.flatnonzero(np.isnan(values))
    values[rest] = slow_floats(data, starts[rest], ends[rest])
    return values


def slow_floats(data: bytes, starts: Ints, ends: Ints) -> list[float]:
    return [to_float(text) for text in decoded(data, starts, ends)]


def to_float(text: str) -> float:
    """NaN for anything but a number."""
    try:
        return float(text) if text.isascii() and "_" not in text else np.nan
    except ValueError:
        return np.nan
