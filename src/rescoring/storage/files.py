"""Reading users' files, and writing files whole or not at all."""

import codecs
import hashlib
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rescoring.errors import InputError

AnyPath = str | os.PathLike[str]

BLOCK_BYTES = 1 << 24
UTF8_CHECK_BYTES = 8192  # pieces this small stay in cache, and are never a second copy
MAX_SYMLINKS = 40
COMPRESSION_BY_SUFFIX = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}


@contextmanager
def open_input(path: AnyPath) -> Iterator[BinaryIO]:
    """Yield a plain or compressed file, or standard input for '-', open for reading bytes.

    A failure to open or to read it becomes an InputError.
    """
    import lzma
    import zlib

    from isal import isal_zlib
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except (EOFError, lzma.LZMAError, zlib.error, isal_zlib.error) as error:
        raise InputError(f"{path}: cut off or damaged ({error}); copy it again") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; check the file") from error


def check_utf8(data: bytes, path: AnyPath, first_line: int = 1) -> None:
    """Raise an InputError, which names the line, unless the data is UTF-8 with no zero byte.

    The data comes from the file `path`, where it starts at line number `first_line`.
    """
    # UTF-16 without a byte-order mark is valid UTF-8, but full of zero bytes.
    bad_position = data.find(0)
    view = memoryview(data)
    start = 0
    try:
        while start < len(data):
            end = start + UTF8_CHECK_BYTES
            is_last = end >= len(data)
            _, consumed = codecs.utf_8_decode(view[start:end], None, is_last)
            start += consumed
    except UnicodeDecodeError as error:
        bad_position = start + error.start
    if bad_position >= 0:
        line = first_line + data.count(b"\n", 0, bad_position)
        problem = f"not UTF-8 text (byte {data[bad_position]:#04x}); save the file as UTF-8"
        raise InputError.at(path, line, problem)


def _normalise_bom_and_newlines(data: bytes) -> bytes:
    """Drop a byte-order mark, and turn CR into LF in a file whose lines all end in CR alone."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in data and data.count(b"\r") > 1:
        return data.replace(b"\r", b"\n")
    return data


def read_utf8(path: AnyPath) -> bytes:
    """Return the bytes of a text file, checked to be UTF-8 and without a byte-order mark."""
    return as_utf8(read_bytes(path), path)


def read_bytes(path: AnyPath) -> bytes:
    """Return all the bytes of a plain or compressed file."""
    with open_input(path) as file:
        return file.read()


def as_utf8(data: bytes, path: AnyPath) -> bytes:
    """Like `read_utf8`, for bytes that have been read from `path` already."""
    data = _normalise_bom_and_newlines(data)
    check_utf8(data, path)
    return data


def read_utf8_blocks(path: AnyPath) -> Iterator[bytes]:
    """Yield the bytes of a text file as `read_utf8` would return them, in blocks of whole lines."""
    line = 1
    with open_input(path) as file:
        while block := _normalise_bom_and_newlines(file.read(BLOCK_BYTES) + file.readline()):
            check_utf8(block, path, line)
            line += block.count(b"\n")
            yield block


def read_lines(path: AnyPath) -> list[str]:
    """Return the lines of a text file, stripped of outer white space.

    Only LF ends a line, because sentences do contain CR, U+2028 and form feeds.
    """
    text = read_utf8(path).decode()
    if not text:
        return []
    return [line.strip() for line in text.removesuffix("\n").split("\n")]


def temporary_path_beside(path: Path) -> Path:
    """Return a hidden, random name for a temporary file in the same folder as `path`."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def atomic_replace(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path, whose file is renamed to `path` once the block has succeeded."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_path_beside(target)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():  # a private file stays private
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def file_descriptor(path: AnyPath) -> int | None:
    """Return the descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, or None."""
    current = Path(path).absolute()
    for _ in range(MAX_SYMLINKS):
        in_resolved_folder = current.parent.resolve() / current.name
        if re.fullmatch(r"/(dev|proc/\d+)/fd/\d+", str(in_resolved_folder)):
            return int(current.name)
        if not current.is_symlink():
            break
        current = current.parent / current.readlink()
    return None


def is_stream(path: AnyPath) -> bool:
    """Return whether the path is '-', a pipe, a device or an open file, which is never replaced."""
    if os.fspath(path) == "-" or file_descriptor(path) is not None:
        return True
    return Path(path).is_char_device() or Path(path).is_fifo()


def is_redirected_from(stream: AnyPath, file: Path) -> bool:
    """Return whether an input stream such as '-' was redirected from this file."""
    descriptor = 0 if os.fspath(stream) == "-" else file_descriptor(stream)
    try:
        return descriptor is not None and os.path.samestat(file.stat(), os.fstat(descriptor))
    except OSError:  # it is closed
        return False


def is_standard_output(path: AnyPath) -> bool:
    """Return whether an output's path is '-', /dev/stdout or the like."""
    return os.fspath(path) == "-" or file_descriptor(path) == 1


def _write_stream(path: AnyPath, chunks: Iterable[bytes]) -> None:
    if is_standard_output(path):
        sys.stdout.flush()
        for chunk in chunks:
            while chunk:  # under python -u, a write can stop short
                written = sys.stdout.buffer.write(chunk)
                chunk = chunk[written:]
        return
    descriptor = file_descriptor(path)
    # Opening an open file's name again would empty it.
    destination = path if descriptor is None else os.dup(descriptor)
    with open(destination, "wb") as stream:
        stream.writelines(chunks)


def write_atomically(path: AnyPath, chunks: Iterable[bytes]) -> None:
    """Write the chunks to a file, whole or not at all, and compressed if its suffix says so.

    A stream, such as '-' for standard output, is written to directly.
    """
    if is_stream(path):
        _write_stream(path, chunks)
        return
    from xopen import xopen

    compression = COMPRESSION_BY_SUFFIX.get(Path(path).suffix)
    with atomic_replace(path) as temporary, xopen(temporary, "wb", format=compression) as file:
        file.writelines(chunks)


def checksum(path: AnyPath) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
