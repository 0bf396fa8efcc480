"""Stored folders: a JSON manifest beside arrays that load without running code."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, checksum, write_atomically

T = TypeVar("T")

MANIFEST = "manifest.json"


class DamagedFileError(InputError):
    """A stored file or folder is damaged, and the only remedy is to make it again."""


class StoredFile(msgspec.Struct):
    """A manifest's record of one file: its size in bytes, and its SHA-256 in hexadecimal."""

    size: int
    sha256: str


class Header(msgspec.Struct):
    """The fields that every format has: the name of its `FolderKind`, and its format number."""

    kind: str
    format: int


class Manifest(Header):
    """A folder's manifest.json: the settings it was made with, and a record of each file."""

    settings: Any
    files: dict[str, StoredFile]


@dataclass(frozen=True)
class FolderKind:
    """A kind of stored folder or file, such as a model or an index.

    Attributes:
        name: What manifests and messages call it.
        format: The newest format of it that this version reads, and the one that it writes.
        made_by: The command that makes one, which error messages suggest.
        files: Patterns for its files, by which one whose manifest is damaged is still recognised.
            If there are none, its manifest lists no files.
        parts: The kinds of its subfolders, by name.
        max_checksum_bytes: Larger files are checked by size alone, so that opening stays quick.
    """

    name: str
    format: int
    made_by: str
    files: tuple[str, ...] = ("*.parquet", "*.npy", "*.faiss", "terms.json")
    parts: Mapping[str, "FolderKind"] = field(default_factory=dict)
    max_checksum_bytes: int = 1 << 27

    def decode(self, text: bytes, schema: type[T], path: AnyPath) -> T:
        """Decode the JSON `text`, which was read from `path`, and return it as a `schema`.

        It raises an InputError if the text is damaged, of another kind, or of a newer format.
        """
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
        """Return the error that says that `path` is damaged, with the `detail` and the remedy."""
        return DamagedFileError(f"{path}: damaged ({detail}); make it again with {self.made_by}")


def to_json(value: Any) -> bytes:
    """Return the value as indented JSON that ends in a newline."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def json_line(value: Any) -> bytes:
    """Return the value as one line of JSON Lines."""
    return msgspec.json.encode(value) + b"\n"


def digest(value: Any) -> str:
    """Return the SHA-256, in hexadecimal, of the value as JSON with sorted keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def kind_of(path: AnyPath) -> str | None:
    """Return the kind that a folder's manifest names, or None if it has no manifest of ours."""
    try:
        return msgspec.json.decode(Path(path, MANIFEST).read_bytes(), type=Header).kind
    except (OSError, msgspec.DecodeError):
        return None


class StoredFolder:
    """A finished folder, open for reading. Opening anything else raises an InputError.

    Attributes:
        path: Where it is.
        kind: The kind of folder that it must be.
        manifest: Its decoded manifest.
    """

    def __init__(self, path: AnyPath, kind: FolderKind) -> None:
        self.path = Path(path)
        self.kind = kind
        if not (self.path / MANIFEST).is_file():
            reason = f"it has no {MANIFEST}" if self.path.exists() else "it does not exist"
            raise InputError(f"{path}: not a {kind.name} ({reason}); make one with {kind.made_by}")
        self.manifest = kind.decode((self.path / MANIFEST).read_bytes(), Manifest, path)

    @classmethod
    def if_sound(cls, path: AnyPath, kind: FolderKind) -> "StoredFolder | None":
        """Open the folder, or return None if its manifest is missing, damaged or of another kind.

        A newer format still raises an InputError.
        """
        if kind_of(path) != kind.name:
            return None
        try:
            return cls(path, kind)
        except DamagedFileError:
            return None

    @property
    def fingerprint(self) -> str:
        """A hash of the manifest, which changes with the settings or with any file."""
        return digest(self.manifest)

    def settings(self, schema: type[T]) -> T:
        """Return the settings that the folder was made with, as a `schema`."""
        try:
            return msgspec.convert(self.manifest.settings, schema)
        except msgspec.ValidationError as error:
            raise self.kind.damaged(self.path, str(error)) from error

    def is_whole(self) -> bool:
        """Return whether every file that the manifest lists is present and unchanged."""
        try:
            for name in self.manifest.files:
                self.file(name)
        except InputError:
            return False
        return True

    def file(self, name: str) -> Path:
        """Check the named file against the manifest, and return its path."""
        path = self.path / name
        expected = self.manifest.files.get(name)
        if expected is None or not path.is_file():
            raise self.kind.damaged(self.path, f"{name} is missing")
        has_changed = path.stat().st_size != expected.size
        if not has_changed and expected.size <= self.kind.max_checksum_bytes:
            has_changed = checksum(path) != expected.sha256
        if has_changed:
            raise self.kind.damaged(self.path, f"{name} has changed")
        return path


def write_manifest(folder: Path, kind: FolderKind, settings: Any) -> None:
    """Flush a folder's files to disk and write its manifest, which marks it as finished.

    The manifest records the `kind`, the `settings` (any JSON value) and the files.
    """
    files = {}
    for path in sorted(folder.iterdir()):
        if kind.files and path.is_file() and path.name != MANIFEST and path.name[0] != ".":
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            files[path.name] = StoredFile(path.stat().st_size, checksum(path))
    manifest = Manifest(kind=kind.name, format=kind.format, settings=settings, files=files)
    write_atomically(folder / MANIFEST, [to_json(manifest)])
