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
MAX_LINKS = 40


@contextmanager
def open_input(path: AnyPath) -> Iterator[BinaryIO]:
    """Open a plain or compressed file, or standard input for '-'."""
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
    # UTF-16 without a byte-order mark is valid UTF-8, but full of zero bytes.
    position = data.find(0)
    view, done = memoryview(data), 0
    try:
        while done < len(data):  # in pieces that stay in cache, and are never a second copy
            done += codecs.utf_8_decode(view[done : done + 8192], None, done + 8192 >= len(data))[1]
    except UnicodeDecodeError as error:
        position = done + error.start
    if position >= 0:
        line = first_line + data.count(b"\n", 0, position)
        problem = f"not UTF-8 text (byte {data[position]:#04x}); save the file as UTF-8"
        raise InputError.at(path, line, problem)


def _with_plain_lines(data: bytes) -> bytes:
    """Without a byte-order mark, and with LF in a file whose lines all end in CR alone."""
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r", b"\n") if b"\n" not in data and data.count(b"\r") > 1 else data


def read_utf8(path: AnyPath) -> bytes:
    with open_input(path) as file:
        data = _with_plain_lines(file.read())
    check_utf8(data, path)
    return data


def read_utf8_blocks(path: AnyPath) -> Iterator[bytes]:
    """Like read_utf8, some whole lines at a time."""
    line = 1
    with open_input(path) as file:
        while block := _with_plain_lines(file.read(BLOCK_BYTES) + file.readline()):
            check_utf8(block, path, line)
            line += block.count(b"\n")
            yield block


def read_lines(path: AnyPath) -> list[str]:
    """Stripped lines. Only LF ends one: sentences do contain CR, U+2028 and form feeds."""
    text = read_utf8(path).decode()
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def atomic_replace(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path, which takes the real name once the block has succeeded."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_beside(target)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():  # a private file stays private
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _descriptor(path: AnyPath) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    place = Path(path).absolute()
    for _ in range(MAX_LINKS):
        if re.fullmatch(r"/(dev|proc/\d+)/fd/\d+", str(place.parent.resolve() / place.name)):
            return int(place.name)
        if not place.is_symlink():
            break
        place = place.parent / place.readlink()
    return None


def is_stream(path: AnyPath) -> bool:
    """Whether the name is '-', a pipe, a device or an open file, and so no file to replace."""
    if os.fspath(path) == "-" or _descriptor(path) is not None:
        return True
    return Path(path).is_char_device() or Path(path).is_fifo()


def is_open_as(file: Path, stream: AnyPath) -> bool:
    """Whether an input such as '-' was redirected from this file."""
    descriptor = 0 if os.fspath(stream) == "-" else _descriptor(stream)
    try:
        return descriptor is not None and os.path.samestat(file.stat(), os.fstat(descriptor))
    except OSError:  # it is closed
        return False


def is_standard_output(path: AnyPath) -> bool:
    """Whether an output's name is '-', /dev/stdout or the like."""
    return os.fspath(path) == "-" or _descriptor(path) == 1


def _write_stream(path: AnyPath, chunks: Iterable[bytes]) -> None:
    if is_standard_output(path):
        sys.stdout.flush()
        for chunk in chunks:
            while chunk:  # under python -u, a write can stop short
                chunk = chunk[sys.stdout.buffer.write(chunk) :]
        return
    descriptor = _descriptor(path)
    # Opening an open file's name again would empty it.
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.writelines(chunks)


def write_atomically(path: AnyPath, chunks: Iterable[bytes]) -> None:
    """Write a file, compressed if its name says so; or a stream, with '-' for standard output."""
    if is_stream(path):
        _write_stream(path, chunks)
        return
    from xopen import xopen

    compression = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}.get(Path(path).suffix)
    with atomic_replace(path) as temporary, xopen(temporary, "wb", format=compression) as file:
        file.writelines(chunks)


def checksum(path: AnyPath) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
