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
# Larger files are checked by size alone, so that opening a folder stays quick.
CHECKSUM_BYTES = 1 << 27


class DamagedFileError(InputError):
    """Something stored that can only be made again."""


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
class FolderKind:
    """A kind of stored thing, and the newest format of it that this version knows."""

    name: str
    format: int
    made_by: str
    # Patterns for its files, by which one whose manifest is damaged is still recognised.
    files: tuple[str, ...] = ("*.parquet", "*.npy", "*.faiss", "terms.json")
    parts: Mapping[str, "FolderKind"] = field(default_factory=dict)  # its own subfolders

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
        return DamagedFileError(f"{path}: damaged ({detail}); make it again with {self.made_by}")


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


class StoredFolder:
    """A finished folder, open for reading."""

    def __init__(self, path: AnyPath, kind: FolderKind) -> None:
        self.path, self.kind = Path(path), kind
        if not (self.path / MANIFEST).is_file():
            found = f"it has no {MANIFEST}" if self.path.exists() else "it does not exist"
            raise InputError(f"{path}: not a {kind.name} ({found}); make one with {kind.made_by}")
        self.manifest = kind.decode((self.path / MANIFEST).read_bytes(), Manifest, path)

    @classmethod
    def if_sound(cls, path: AnyPath, kind: FolderKind) -> "StoredFolder | None":
        """The folder, unless its manifest is missing, damaged or of another kind."""
        try:
            return cls(path, kind) if kind_of(path) == kind.name else None
        except DamagedFileError:
            return None

    @property
    def fingerprint(self) -> str:
        return digest(self.manifest)

    def settings(self, schema: type[T]) -> T:
        try:
            return msgspec.convert(self.manifest.settings, schema)
        except msgspec.ValidationError as error:
            raise self.kind.damaged(self.path, str(error)) from error

    def is_whole(self) -> bool:
        try:
            return all(map(self.file, self.manifest.files))
        except InputError:
            return False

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


def write_manifest(folder: Path, kind: FolderKind, settings: Any) -> None:
    """Write the manifest, which marks the folder as whole."""
    files = {}
    for path in sorted(folder.iterdir()):
        if kind.files and path.is_file() and path.name != MANIFEST and path.name[0] != ".":
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            files[path.name] = StoredFile(path.stat().st_size, checksum(path))
    write_atomically(
        folder / MANIFEST, [to_json(Manifest(kind.name, kind.format, settings, files))]
    )
