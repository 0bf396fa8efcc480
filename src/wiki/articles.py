"""The stored pages of an index, read one shard at a time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import regex

from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.runtime.threads import parallel_map
from rescoring.storage.folders import StoredFolder
from rescoring.text.tokens import Tokens
from wiki.index import PARTS

PAGES = PARTS["pages"]

SENTENCE_END = regex.compile(r"[\p{Ll}\d)]{2}[.!?]$")  # if the next word has a capital
UNSPACED_SENTENCE_ENDS = "。！？"


class Pages:
    """The cleaned pages that are stored in the folder `path`.

    Attributes:
        folder: The stored folder.
        shards: The names of its Parquet files, whose columns are `wiki.dump.pages.SCHEMA`.
    """

    def __init__(self, path: Path) -> None:
        self.folder = StoredFolder(path, PAGES)
        self.shards = list(self.folder.manifest.files)

    def read(self, shard: str, columns: Sequence[str]) -> pa.Table:
        """Return the named columns of one shard."""
        return pq.ParquetFile(self.folder.file(shard)).read(list(columns), use_threads=False)

    def read_metadata(self) -> pa.Table:
        """Return a row for every page, with all columns but its text, categories and links."""
        names = pq.read_schema(self.folder.file(self.shards[0])).names
        columns = [name for name in names if name not in ("text", "categories", "links")]
        return pa.concat_tables(parallel_map(lambda shard: self.read(shard, columns), self.shards))

    def read_articles(self, shard: str) -> tuple[pa.Array, Tokens]:
        """Return the titles and the tokens of those pages of a shard that have text."""
        table = self.read(shard, ["title", "text"])
        texts = table["text"].to_pylist()
        titles = table["title"]
        if texts:
            titles = titles.filter([bool(text) for text in texts])
        return titles.combine_chunks(), Tokens.from_lines(filter(None, texts))

    def article_titles(self) -> pa.ChunkedArray:
        """Return the titles of the pages that have text, in the order of their numbers."""
        tables = (self.read(shard, ["title", "characters"]) for shard in self.shards)
        table = pa.concat_tables(tables)
        return table["title"].filter(table["characters"].to_numpy() > 0)

    def read_links(self, shard: str) -> list[str]:
        """Return the links of a shard's pages. Format 1 stored none."""
        if "links" not in pq.read_schema(self.folder.file(shard)).names:
            return []
        return "\n".join(filter(None, self.read(shard, ["links"])[0].to_pylist())).splitlines()

    def has_text(self) -> bool:
        """Return whether any page has text."""
        for shard in self.shards:
            lengths = self.read(shard, ["characters"])["characters"]
            if any(lengths.to_pylist()):
                return True
        return False

    def character_count(self) -> int:
        """Return the length of all the articles together."""
        columns = (self.read(shard, ["characters"])["characters"] for shard in self.shards)
        return sum(int(column.to_numpy().sum(dtype=np.int64)) for column in columns)

    def sample_shards(self, max_bytes: int) -> list[str]:
        """Return the names of shards that together take about `max_bytes` or less on disk.

        They are evenly spaced, because a dump's first pages are its oldest and longest.
        """
        total_bytes = sum(file.size for file in self.folder.manifest.files.values())
        stride = max(1, math.ceil(total_bytes / max_bytes))
        return self.shards[::stride]

    def read_sentences(self, shard: str) -> tuple[Tokens, Ints]:
        """Return a shard's sentences, split at white space, and the offsets of each article's."""
        texts = list(filter(None, self.read(shard, ["text"])["text"].to_pylist()))
        for mark in UNSPACED_SENTENCE_ENDS:
            texts = [text.replace(mark, f"{mark}\n") for text in texts]
        paragraphs = Tokens.from_lines(line for text in texts for line in text.split("\n"))
        first_paragraphs = offsets_from_lengths([text.count("\n") + 1 for text in texts])

        words = paragraphs.words
        can_end = np.array([w[-1] in ".!?" and bool(SENTENCE_END.search(w)) for w in words], bool)
        can_start = np.array([word[0].isupper() for word in words], bool)
        breaks = 1 + np.flatnonzero(can_end[paragraphs.ids[:-1]] & can_start[paragraphs.ids[1:]])
        offsets = np.union1d(paragraphs.offsets, breaks)
        first_sentences = np.searchsorted(offsets, paragraphs.offsets[first_paragraphs])
        return Tokens(words, paragraphs.ids, offsets), first_sentences

    def sentences(self) -> Iterator[Tokens]:
        """Yield the articles' sentences, one shard at a time, for training a language model."""
        for shard in self.shards:
            yield self.read_sentences(shard)[0]
