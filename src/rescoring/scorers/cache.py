"""Scores kept by content and model, so that tuning again costs no model time."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log
from rescoring.storage.files import write_atomically
from rescoring.storage.folders import digest

FORMAT = 3  # part of the key, so versions that score differently never share an entry
MAX_BYTES = 1 << 31
CHECKSUM_SIZE = 32


class ScoreCache:
    """Entries appear by renaming, so several runs can share a folder. No text is stored."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def default(cls) -> "ScoreCache":
        from platformdirs import user_cache_path

        return cls(Path(os.environ.get("WIKIRESCORE_CACHE") or user_cache_path("wikirescore")))

    def entry(self, table: Table, scorer: object) -> Path:
        """`scorer` is any JSON value that identifies it."""
        tokens = table.hypotheses.raw_tokens
        content = hashlib.sha256()
        for array in (tokens.ids, tokens.offsets, table.offsets):
            content.update(np.ascontiguousarray(array).data)
        key = [FORMAT, scorer, content.hexdigest(), tokens.words, table.sources]
        key += [table.is_tokenised, table.hypotheses.subwords]
        return self.folder / f"{digest(key)}.scores"

    def read(self, entry: Path) -> dict[str, Floats] | None:
        try:
            data = entry.read_bytes()
        except OSError:
            return None
        if hashlib.sha256(data[CHECKSUM_SIZE:]).digest() != data[:CHECKSUM_SIZE]:
            log.warning(f"{entry}: a damaged cache entry; scoring again")
            return None
        with suppress(OSError):
            entry.touch()
        columns = msgspec.msgpack.decode(data[CHECKSUM_SIZE:], type=dict[str, bytes])
        return {name: np.frombuffer(values, "<f8") for name, values in columns.items()}

    def write(self, entry: Path, columns: Mapping[str, Floats]) -> None:
        data = msgspec.msgpack.encode(
            {name: v.astype("<f8").tobytes() for name, v in columns.items()}
        )
        try:
            write_atomically(entry, [hashlib.sha256(data).digest(), data])
            self._drop_oldest()
        except OSError as error:  # the scores themselves are not lost
            log.warning(f"{self.folder}: cannot keep scores there ({error.strerror})")

    def _drop_oldest(self) -> None:
        with suppress(FileNotFoundError):  # another run is doing the same
            entries = [
                (path.stat(), path) for path in self.folder.glob("[0-9a-f]" * 64 + ".scores")
            ]
            size = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                size += status.st_size
                if size > MAX_BYTES:
                    path.unlink()
