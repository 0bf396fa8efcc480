"""The stored pages of an index, read one shard at a time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import regex

from rescoring.runtime.threads import parallel_map
from rescoring.storage.folders import StoredFolder
from rescoring.text.tokens import Tokens
from wiki.index import PARTS

PAGES = PARTS["pages"]

SENTENCE_BREAK = regex.compile(r"(?<=[\p{Ll}\d)]{2}[.!?]) +(?=\p{Lu})|(?<=[。！？])")


class Pages:
    def __init__(self, path: Path) -> None:
        self.folder = StoredFolder(path, PAGES)
        self.shards = list(self.folder.manifest.files)

    def read(self, shard: str, columns: Sequence[str]) -> pa.Table:
        return pq.ParquetFile(self.folder.file(shard)).read(list(columns), use_threads=False)

    def facts(self) -> pa.Table:
        """Every page, without its text and categories."""
        names = pq.read_schema(self.folder.file(self.shards[0])).names
        columns = [name for name in names if name not in ("text", "categories")]
        return pa.concat_tables(parallel_map(lambda shard: self.read(shard, columns), self.shards))

    def articles(self, shard: str) -> tuple[pa.Array, Tokens]:
        """The titles and words of the pages that have text."""
        table = self.read(shard, ["title", "text"])
        texts = table["text"].to_pylist()
        titles = table["title"].filter([bool(text) for text in texts]) if texts else table["title"]
        return titles.combine_chunks(), Tokens.from_lines(filter(None, texts))

    def sample(self, most_bytes: int) -> list[str]:
        """Evenly spaced shards: a dump's first pages are its oldest and longest."""
        total = sum(file.size for file in self.folder.manifest.files.values())
        return self.shards[:: max(1, math.ceil(total / most_bytes))]

    def sentences(self) -> Iterator[Tokens]:
        """The articles' sentences, for training a language model."""
        for shard in self.shards:
            text = "\n".join(self.read(shard, ["text"])["text"].to_pylist())
            yield Tokens.from_bytes(SENTENCE_BREAK.sub("\n", text).encode())
