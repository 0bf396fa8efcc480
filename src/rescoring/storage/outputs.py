"""The one rule for what a command or a function may replace.

An output never replaces an input. Otherwise it replaces only what wikirescore wrote as the same
kind of thing, unless the user says `overwrite`. What took long to make is kept beside the new one.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import (
    AnyPath,
    is_redirected_from,
    is_stream,
    open_input,
    write_atomically,
)
from rescoring.storage.folders import MANIFEST, DamagedFileError, FolderKind, StoredFolder, kind_of

MARK_ATTRIBUTE = "user.wikirescore"
SIGNATURE_BYTES = 4096
# What file managers and our own interrupted writes leave behind.
IGNORED_FILES = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".*.????????.tmp")


class FileKind(NamedTuple):
    """A kind of output file.

    Attributes:
        name: What messages and marks call it.
        signature: Bytes near the start of every such file. A kind without them is recognised by
            the mark that `mark_as_output` leaves.
    """

    name: str
    signature: bytes | None = None


TRANSLATIONS = FileKind("translations")
NBEST = FileKind("an n-best list")
DECODER_WEIGHTS = FileKind("a decoder's weights")
ARPA_MODEL = FileKind("an n-gram model")
WEIGHTS_FILE = FileKind("weights", b'"wikirescore weights file"')
REPORT = FileKind("a report")


def check_not_an_input(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Raise an InputError if `output` is one of the `inputs`, holds one, or is a file in one."""
    target = Path(output).resolve()
    for source in inputs:
        if is_stream(source):
            if target.is_file() and is_redirected_from(source, target):
                raise InputError(f"{output}: is also the input {source}; choose another name")
            continue
        source_path = Path(source).resolve()
        if source_path.is_relative_to(target):
            raise InputError(f"{output}: writing it would replace {source}; choose another name")
        if target.is_file() and target.is_relative_to(source_path):
            raise InputError(f"{output}: is part of {source}; choose another name")


def check_output_file(
    output: AnyPath, kind: FileKind, inputs: Iterable[AnyPath] = (), overwrite: bool = False
) -> None:
    """Raise an InputError if a file may not be written at this path. Call it before the work.

    Args:
        output: Where the file is to be written. A stream always passes.
        kind: The kind of file. It may replace an earlier output of the same kind.
        inputs: The files and folders that the work reads, which are never replaced.
        overwrite: Whether it may replace any other file.
    """
    if is_stream(output):
        return
    check_not_an_input(output, inputs)
    path = Path(output)
    if path.is_dir():
        raise InputError(f"{output}: is a folder; name a file")
    if path.exists() and path.stat().st_size and not overwrite and not is_own_output(path, kind):
        raise InputError(
            f"{output}: exists, and is not {kind.name} as wikirescore wrote it; choose another "
            "name, or give --overwrite"
        )


def write_file(output: AnyPath, kind: FileKind, chunks: Iterable[bytes]) -> None:
    """Write the chunks to `output`, so that it is recognised as this `kind` the next time.

    The path must have passed `check_output_file`.
    """
    write_atomically(output, chunks)
    if not (is_stream(output) or kind.signature):
        mark_as_output(Path(output), kind)


def write_keeping_edits(path: Path, kind: FileKind, chunks: Iterable[bytes]) -> None:
    """Write a file as `write_file` does, in a folder that wikirescore manages.

    If the user has edited the earlier file, it is kept under a backup name.
    """
    data = b"".join(chunks)
    if path.is_file() and not is_own_output(path, kind) and path.read_bytes() != data:
        backup = path.rename(unused_name(path))
        log.warning(f"{path}: had been changed, so it is kept as {backup.name}")
    write_file(path, kind, [data])


def mark_as_output(path: Path, kind: FileKind) -> None:
    """Record that wikirescore wrote this file, as it stands, as this kind of output."""
    try:
        os.setxattr(path, MARK_ATTRIBUTE, _mark(path, kind))
    except (AttributeError, OSError):  # only some systems have extended attributes
        with suppress(OSError):
            write_atomically(_mark_file(path), [_mark(path, kind)])


def check_output_folder(
    output: AnyPath, kind: FolderKind, inputs: Iterable[AnyPath] = (), replaces: bool = True
) -> None:
    """Raise an InputError if a folder may not be written at this path. Call it before the work.

    Args:
        output: Where the folder is to be written.
        kind: The kind of folder. It may replace an earlier one of the same kind.
        inputs: The files and folders that the work reads, which are never replaced.
        replaces: If False, the folder is only added to, so it may also hold the user's files.
    """
    if is_stream(output):
        raise InputError(f"{output}: a {kind.name} is a folder; give it a name")
    check_not_an_input(output, inputs)
    path = Path(output)
    if not path.exists():
        return
    existing_kind = kind_of(path)
    if existing_kind == kind.name:
        _check_format_is_known(path, kind)
    elif existing_kind or not path.is_dir() or _first_foreign_entry(path, kind):
        raise InputError(f"{output}: exists and is not a {kind.name}; choose another name")
    if not replaces:
        return
    foreign = _first_foreign_entry(path, kind)
    if foreign:
        raise InputError(
            f"{output}: replacing it would delete {foreign.relative_to(path)}, which is no part "
            "of it; move that away or choose another name"
        )


def unused_name(path: Path) -> Path:
    """Return an unused path at which to keep the earlier output at `path`.

    A folder lm goes to lm.previous, then lm.previous2. A file text.arpa goes to text.previous.arpa.
    """
    stem = path.name if path.is_dir() else path.name.partition(".")[0]
    suffixes = path.name.removeprefix(stem)
    backup = path.with_name(f"{stem}.previous{suffixes}")
    number = 1
    while os.path.lexists(backup):
        number += 1
        backup = path.with_name(f"{stem}.previous{number}{suffixes}")
    return backup


def _check_format_is_known(folder: Path, kind: FolderKind) -> None:
    """Raise an InputError if a newer version wrote the folder. A damaged one passes."""
    with suppress(DamagedFileError):
        StoredFolder(folder, kind)


def _first_foreign_entry(folder: Path, kind: FolderKind) -> Path | None:
    return next(_foreign_entries(folder, kind), None)


def _foreign_entries(folder: Path, kind: FolderKind) -> Iterator[Path]:
    """Yield everything in a folder, at any depth, that wikirescore did not write as part of it."""
    stored = StoredFolder.if_sound(folder, kind)
    listed = stored.manifest.files if stored else {}
    patterns = [MANIFEST, *IGNORED_FILES]
    if not stored:
        patterns += kind.files
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            part_kind = kind.parts.get(path.name)
            if part_kind:
                yield from _foreign_entries(path, part_kind)
            else:
                yield path
        elif path.name not in listed and not _matches_any(path.name, patterns):
            yield path


def _matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_own_output(path: Path, kind: FileKind) -> bool:
    """Return whether wikirescore wrote this file, as this kind of output."""
    if kind.signature:
        with suppress(InputError), open_input(path) as file:
            return kind.signature in file.read(SIGNATURE_BYTES)
        return False
    with suppress(AttributeError, OSError):
        return os.getxattr(path, MARK_ATTRIBUTE) == _mark(path, kind)
    with suppress(OSError):
        return _mark_file(path).read_bytes() == _mark(path, kind)
    return False


def _mark(path: Path, kind: FileKind) -> bytes:
    """Return the mark for the file as it stands. An edit changes it, so the file is protected."""
    status = path.stat()
    return f"{kind.name}, {status.st_size}, {status.st_mtime_ns}".encode()


def _mark_file(path: Path) -> Path:
    """Return where the file's mark is kept if it cannot be an extended attribute."""
    from platformdirs import user_state_path

    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    return user_state_path("wikirescore") / "outputs" / name
