"""Stored folders: a JSON manifest beside arrays that load without running code."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rescoring.errors import InputError
from rescoring.files import AnyPath, checksum, temporary_beside, write_whole

T = TypeVar("T")

MANIFEST = "manifest.json"
# Larger files are checked by size alone, so that opening a folder stays quick.
CHECKSUM_BYTES = 1 << 27


class StoredFile(msgspec.Struct):
    size: int
    sha256: str


class Header(msgspec.Struct):
    kind: str
    format: int


class Manifest(Header):
    settings: Any
    files: dict[str, StoredFile]


@dataclass(frozen=True)
class Kind:
    """A kind of stored thing, and the newest format of it that this version knows."""

    name: str
    format: int
    made_by: str

    def decode(self, text: bytes, schema: type[T], path: AnyPath) -> T:
        try:
            header = msgspec.json.decode(text, type=Header)
            if header.kind != self.name:
                raise InputError(f"{path}: holds a {header.kind!r}, not a {self.name}")
            if header.format > self.format:
                raise InputError(
                    f"{path}: format {header.format} is newer than this version reads "
                    f"({self.format}); upgrade wikirescore"
                )
            return msgspec.json.decode(text, type=schema)
        except msgspec.DecodeError as error:
            raise self.damaged(path, str(error)) from error

    def damaged(self, path: AnyPath, detail: str) -> InputError:
        return InputError(f"{path}: damaged ({detail}); make it again with {self.made_by}")


def to_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def kind_of(path: AnyPath) -> str | None:
    """What the folder's manifest says it is, or None if it has none of ours."""
    try:
        return msgspec.json.decode(Path(path, MANIFEST).read_bytes(), type=Header).kind
    except (OSError, msgspec.DecodeError):
        return None


class Folder:
    """A finished folder, open for reading."""

    def __init__(self, path: AnyPath, kind: Kind) -> None:
        self.path, self.kind = Path(path), kind
        if not (self.path / MANIFEST).is_file():
            found = f"it has no {MANIFEST}" if self.path.exists() else "it does not exist"
            raise InputError(f"{path}: not a {kind.name} ({found}); make one with {kind.made_by}")
        self.manifest = kind.decode((self.path / MANIFEST).read_bytes(), Manifest, path)

    @property
    def fingerprint(self) -> str:
        return digest(self.manifest)

    def settings(self, schema: type[T]) -> T:
        try:
            return msgspec.convert(self.manifest.settings, schema)
        except msgspec.ValidationError as error:
            raise self.kind.damaged(self.path, str(error)) from error

    def file(self, name: str) -> Path:
        """The path of a file, once it has been checked against the manifest."""
        path, expected = self.path / name, self.manifest.files.get(name)
        if expected is None or not path.is_file():
            raise self.kind.damaged(self.path, f"{name} is missing")
        if path.stat().st_size != expected.size or (
            expected.size <= CHECKSUM_BYTES and checksum(path) != expected.sha256
        ):
            raise self.kind.damaged(self.path, f"{name} has changed")
        return path


def seal(folder: Path, kind: Kind, settings: Any) -> None:
    """Write the manifest, which marks the folder as whole."""
    files = {}
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name != MANIFEST and not path.name.startswith("."):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            files[path.name] = StoredFile(path.stat().st_size, checksum(path))
    write_whole(folder / MANIFEST, [to_json(Manifest(kind.name, kind.format, settings, files))])


def check_replaceable(target: Path, kind: Kind) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if kind_of(target) != kind.name:
        raise InputError(f"{target}: exists and is not a {kind.name}; choose another name")
    own = {MANIFEST, *Folder(target, kind).manifest.files}
    for path in target.iterdir():
        if path.name not in own and not path.name.startswith(".") and not kind_of(path):
            raise InputError(
                f"{target}: replacing it would delete {path.name}, which wikirescore did not "
                "write; move that away or choose another name"
            )


def publish(staged: Path, target: Path, kind: Kind) -> None:
    """Give a sealed folder its real name."""
    try:
        check_replaceable(target, kind)
    except InputError as error:  # it changed during the work, which must not be lost with it
        raise FileExistsError(f"{error}. The finished work is in {staged}") from error
    target = target.resolve()
    if _exchanged(staged, target):
        shutil.rmtree(staged, ignore_errors=True)
        return
    previous = temporary_beside(target)
    if target.exists():
        target.rename(previous)
    try:
        staged.rename(target)
    except BaseException:
        if previous.exists() and not target.exists():
            previous.rename(target)
        raise
    shutil.rmtree(previous, ignore_errors=True)


def _exchanged(a: Path, b: Path) -> bool:
    """Swap two names in one step, so that no crash leaves either empty. Only Linux can."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return swap is not None and swap(here, bytes(a), here, bytes(b), exchange) == 0


@contextmanager
def workspace(target: Path, job: Any) -> Iterator[Path]:
    """A folder for unfinished work beside the target, removed when the work succeeds.

    After a crash, the same job (any JSON value) finds its files again; another job starts afresh.
    """
    from filelock import FileLock, Timeout

    root = target.resolve().with_name(target.resolve().name + ".partial")
    lock_path, folder = root / "wikirescore.lock", root / digest(job)[:16]
    if root.exists() and not lock_path.exists() and any(root.iterdir()):
        raise InputError(f"{root}: wikirescore did not write it but needs the name; move it away")
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / "held.lock", timeout=0)
    lock_path.touch()
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"{target}: another run is writing it; wait for that one") from error
    try:
        for other in root.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        yield folder
    except InputError:  # the same job would fail again, so nothing is worth resuming
        shutil.rmtree(root)
        raise
    else:
        shutil.rmtree(root)
    finally:
        lock.release()
