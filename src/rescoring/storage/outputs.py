"""The one rule for what a command or a function may replace.

An output never replaces an input. Otherwise it replaces only what wikirescore wrote as the same
kind of thing, unless the user says `overwrite`. What took long to make is kept beside the new one.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, is_open_as, is_stream, open_input, write_atomically
from rescoring.storage.folders import MANIFEST, FolderKind, StoredFolder, kind_of

ATTRIBUTE = "user.wikirescore"
SIGNATURE_BYTES = 4096
# What file managers and our own interrupted writes leave behind.
LITTER = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".*.????????.tmp")


class FileKind(NamedTuple):
    """A kind of output file. One that has no signature in its text is known by a mark."""

    name: str
    signature: bytes | None = None


TRANSLATIONS = FileKind("translations")
NBEST = FileKind("an n-best list")
DECODER_WEIGHTS = FileKind("a decoder's weights")
ARPA_MODEL = FileKind("an n-gram model")
WEIGHTS_FILE = FileKind("weights", b'"wikirescore weights file"')
REPORT = FileKind("a report")


def check_not_an_input(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Refuse an output that would replace an input, a folder that holds one, or part of one."""
    target = Path(output).resolve()
    for source in inputs:
        if is_stream(source):
            if target.is_file() and is_open_as(target, source):
                raise InputError(f"{output}: is also the input {source}; choose another name")
            continue
        place = Path(source).resolve()
        if place.is_relative_to(target):
            raise InputError(f"{output}: writing it would replace {source}; choose another name")
        if target.is_file() and target.is_relative_to(place):
            raise InputError(f"{output}: is part of {source}; choose another name")


def check_output_file(
    output: AnyPath, kind: FileKind, inputs: Iterable[AnyPath] = (), overwrite: bool = False
) -> None:
    """Refuse a name that a file of this kind may not take. Call it before the work."""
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
    """Write a file that `check_file` has passed, so that it is recognised the next time."""
    write_atomically(output, chunks)
    if not (is_stream(output) or kind.signature):
        mark_as_own(Path(output), kind)


def write_keeping_edits(path: Path, kind: FileKind, chunks: Iterable[bytes]) -> None:
    """Write a file in a folder of wikirescore's own. One that the user has edited is kept."""
    data = b"".join(chunks)
    if path.is_file() and not is_own_output(path, kind) and path.read_bytes() != data:
        aside = path.rename(unused_name(path))
        log.warning(f"{path}: had been changed, so it is kept as {aside.name}")
    write_file(path, kind, [data])


def mark_as_own(path: Path, kind: FileKind) -> None:
    """Note that wikirescore wrote this file, as it stands, as this kind of output."""
    try:
        os.setxattr(path, ATTRIBUTE, _mark(path, kind))
    except (AttributeError, OSError):  # only some systems have extended attributes
        with suppress(OSError):
            write_atomically(_record_of(path), [_mark(path, kind)])


def check_output_folder(
    output: AnyPath, kind: FolderKind, inputs: Iterable[AnyPath] = (), replaces: bool = True
) -> None:
    """Refuse a name that a folder of this kind may not take. Call it before the work.

    Without `replaces`, the folder is only added to, so it may hold the user's own files.
    """
    if is_stream(output):
        raise InputError(f"{output}: a {kind.name} is a folder; give it a name")
    check_not_an_input(output, inputs)
    path = Path(output)
    if not path.exists():
        return
    found = kind_of(path)
    if found == kind.name:
        StoredFolder.if_sound(path, kind)  # refuses a newer format
    elif found or not path.is_dir() or next(_foreign_entries(path, kind), None):
        raise InputError(f"{output}: exists and is not a {kind.name}; choose another name")
    if replaces and (foreign := next(_foreign_entries(path, kind), None)):
        raise InputError(
            f"{output}: replacing it would delete {foreign.relative_to(path)}, which is no part "
            "of it; move that away or choose another name"
        )


def unused_name(path: Path) -> Path:
    """Where to keep an earlier output: lm.previous, then lm.previous2; or text.previous.arpa."""
    stem, dot, endings = (path.name, "", "") if path.is_dir() else path.name.partition(".")
    labels = (f"previous{number if number > 1 else ''}" for number in count(1))
    names = (path.with_name(f"{stem}.{label}{dot}{endings}") for label in labels)
    return next(name for name in names if not os.path.lexists(name))


def _foreign_entries(folder: Path, kind: FolderKind) -> Iterator[Path]:
    """All in a folder, at any depth, that wikirescore did not write as part of it."""
    stored = StoredFolder.if_sound(folder, kind)
    listed = stored.manifest.files if stored else {}
    patterns = (MANIFEST, *LITTER, *(() if stored else kind.files))
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            part = kind.parts.get(path.name)
            yield from _foreign_entries(path, part) if part else [path]
        elif path.name not in listed and not any(fnmatchcase(path.name, p) for p in patterns):
            yield path


def is_own_output(path: Path, kind: FileKind) -> bool:
    """Whether wikirescore wrote this file, as this kind of output."""
    if kind.signature:
        with suppress(InputError), open_input(path) as file:
            return kind.signature in file.read(SIGNATURE_BYTES)
        return False
    with suppress(AttributeError, OSError):
        return os.getxattr(path, ATTRIBUTE) == _mark(path, kind)
    with suppress(OSError):
        return _record_of(path).read_bytes() == _mark(path, kind)
    return False


def _mark(path: Path, kind: FileKind) -> bytes:
    """An edit changes it, and so makes the file the user's own."""
    status = path.stat()
    return f"{kind.name}, {status.st_size}, {status.st_mtime_ns}".encode()


def _record_of(path: Path) -> Path:
    from platformdirs import user_state_path

    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    return user_state_path("wikirescore") / "outputs" / name
