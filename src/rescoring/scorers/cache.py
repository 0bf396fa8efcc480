"""A cache of scores, keyed by content and model, so that tuning again costs no model time."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log
from rescoring.storage.files import write_atomically
from rescoring.storage.folders import digest

FORMAT = 4  # part of the key, so versions that score differently never share an entry
MAX_BYTES = 1 << 31
CHECKSUM_SIZE = 32
ENTRY_PATTERN = "[0-9a-f]" * 64 + ".scores"


class ScoreCache:
    """A folder of scores, from which the least recently used go when it passes MAX_BYTES.

    An entry is a file: a SHA-256 checksum, and then the scores as MessagePack. Entries appear by
    renaming, so several runs can share a folder. No text is stored.

    Attributes:
        folder: Where the entries are.
        settings: The settings that scorers were given, by their fingerprints. They join the key.
    """

    def __init__(self, folder: Path, settings: Mapping[Any, Any] | None = None) -> None:
        self.folder = folder
        self.settings = settings or {}

    @classmethod
    def default(cls, settings: Mapping[Any, Any] | None = None) -> "ScoreCache":
        """Return the cache in $WIKIRESCORE_CACHE, or else in the user's cache folder."""
        from platformdirs import user_cache_path

        folder = os.environ.get("WIKIRESCORE_CACHE") or user_cache_path("wikirescore")
        return cls(Path(folder), settings)

    def entry(self, table: Table, scorer_key: object) -> Path:
        """Return the path of the entry for a scorer's scores of the table. It may not exist yet.

        `scorer_key` is any JSON value that identifies the scorer.
        """
        tokens = table.hypotheses.raw_tokens
        content = hashlib.sha256()
        for array in (tokens.ids, tokens.offsets, table.offsets):
            content.update(np.ascontiguousarray(array).data)
        key = [
            FORMAT,
            scorer_key,
            content.hexdigest(),
            tokens.words,
            table.sources,
            table.is_tokenised,
            table.is_punctuated,
            table.hypotheses.subwords,
        ]
        return self.folder / f"{digest(key)}.scores"

    def read(self, entry: Path) -> dict[str, Floats] | None:
        """Return an entry's scores by output name, or None if it is missing or damaged."""
        try:
            data = entry.read_bytes()
        except OSError:
            return None
        if hashlib.sha256(data[CHECKSUM_SIZE:]).digest() != data[:CHECKSUM_SIZE]:
            log.warning(f"{entry}: a damaged cache entry; scoring again")
            return None
        with suppress(OSError):
            entry.touch()  # marks it as recently used
        columns = msgspec.msgpack.decode(data[CHECKSUM_SIZE:], type=dict[str, bytes])
        return {name: np.frombuffer(values, "<f8") for name, values in columns.items()}

    def write(self, entry: Path, columns: Mapping[str, Floats]) -> None:
        """Store the scores in `columns` as this entry. A failure to write only warns."""
        data = msgspec.msgpack.encode(
            {name: values.astype("<f8").tobytes() for name, values in columns.items()}
        )
        try:
            write_atomically(entry, [hashlib.sha256(data).digest(), data])
            self._evict_oldest()
        except OSError as error:  # the scores themselves are not lost
            log.warning(f"{self.folder}: cannot keep scores there ({error.strerror})")

    def _evict_oldest(self) -> None:
        with suppress(FileNotFoundError):  # another run is doing the same
            stats = {path: path.stat() for path in self.folder.glob(ENTRY_PATTERN)}
            newest_first = sorted(stats, key=lambda path: -stats[path].st_mtime)
            total_bytes = 0
            for path in newest_first:
                total_bytes += stats[path].st_size
                if total_bytes > MAX_BYTES:
                    path.unlink()
