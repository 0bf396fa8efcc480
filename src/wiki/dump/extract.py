"""Cleaning dumps into shards, on all cores."""

import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

from rescoring.errors import InputError
from rescoring.runtime.cluster import cluster_map
from rescoring.runtime.progress import progress
from wiki.dump import dictd, wordnet
from wiki.dump.json_lines import parse_json_lines
from wiki.dump.mediawiki import read_site, xml_chunks
from wiki.dump.pages import Page, write_shard
from wiki.dump.plain import (
    detect_parser,
    has_json_name,
    list_article_files,
    split_article_file,
    split_folder,
)
from wiki.editions import canonical_language
from wiki.markup.site import Site

# Below this, starting processes takes longer than the work.
MIN_BYTES_FOR_PROCESSES = 1 << 22
# Each has list_files(path), which is empty unless the path is of its kind, and read_pages.
DICTIONARY_FORMATS = (wordnet, dictd)
DICTIONARY_CHUNK_PAGES = 40_000


class Chunk(Protocol):
    """A piece of a dump that a worker can parse alone. It becomes one shard."""

    def pages(self) -> Iterator[Page]:
        """Yield the chunk's cleaned pages."""


@dataclass(frozen=True)
class _ParsedChunk:
    """Some of a dictionary's pages. Its entries refer to each other, so it is parsed whole."""

    parsed: list[Page]

    def pages(self) -> Iterator[Page]:
        return iter(self.parsed)


def _dictionary_files(path: Path) -> list[Path]:
    return [file for format in DICTIONARY_FORMATS for file in format.list_files(path)]


def _is_xml(path: Path) -> bool:
    if path.is_dir() or _dictionary_files(path):
        return False
    return not has_json_name(path) and not detect_parser(path)


def site_of(dumps: Sequence[Path], language: str | None) -> Site:
    """Return the naming rules of the first XML dump, or the defaults if no dump is XML.

    `language` overrides the dump's; with neither, it is English. Every XML header is checked.
    """
    sites = [read_site(path, language) for path in dumps if _is_xml(path)]
    languages = {canonical_language(site.language) for site in sites}
    if language is None and any(map(wordnet.list_files, dumps)):
        languages.add("en")
    if len(languages) > 1:
        raise InputError(
            f"the sources are in {' and '.join(sorted(languages))}; give those of one language, "
            "or --lang if they are"
        )
    return sites[0] if sites else Site.of(language or "en", {})


def list_dump_files(dump: Path) -> list[Path]:
    """Return the files that a dump is read from: a dictionary's, a folder's, or the dump itself."""
    return _dictionary_files(dump) or (list_article_files(dump) if dump.is_dir() else [dump])


def extract(dumps: Sequence[Path], site: Site, folder: Path) -> None:
    """Clean the dumps by the rules of `site`, and write one shard per chunk into `folder`.

    Shards that an interrupted run left are kept.
    """
    sizes = [_dump_size(dump) for dump in dumps]

    def missing_shards() -> Iterator[tuple[Chunk, str]]:
        for dump_number, dump in enumerate(dumps):
            earlier_bytes = sum(sizes[:dump_number])
            for chunk_number, (chunk, bytes_read) in enumerate(_split_dump(dump, site)):
                shard = f"{dump_number:04}-{chunk_number:06}.parquet"
                if not (folder / shard).exists():
                    yield chunk, shard
                position = earlier_bytes + min(bytes_read, sizes[dump_number])
                bar.update(position - bar.n)

    is_large = sum(sizes) >= MIN_BYTES_FOR_PROCESSES
    make_pool = _process_pool if is_large else ThreadPoolExecutor
    with progress("reading pages", sum(sizes), "B") as bar:
        for _ in cluster_map(_write_chunk, folder, missing_shards(), make_pool):
            pass


def _dump_size(dump: Path) -> int:
    return sum(file.stat().st_size for file in list_dump_files(dump))


def _split_dump(dump: Path, site: Site) -> Iterator[tuple[Chunk, int]]:
    """Return an iterator over the dump's chunks, each with the bytes read by then."""
    if _dictionary_files(dump):
        return _split_dictionary(dump, site)
    if _is_xml(dump):
        return xml_chunks(dump, site)
    if dump.is_dir():
        return split_folder(dump.absolute(), site)
    if has_json_name(dump):
        return split_article_file(dump, site, parse_json_lines)
    return split_article_file(dump, site, detect_parser(dump) or parse_json_lines)


def _split_dictionary(dump: Path, site: Site) -> Iterator[tuple[Chunk, int]]:
    for format in DICTIONARY_FORMATS:
        pages = format.read_pages(dump, site)
        while parsed := list(islice(pages, DICTIONARY_CHUNK_PAGES)):
            yield _ParsedChunk(parsed), _dump_size(dump)


def _write_chunk(folder: Path, job: tuple[Chunk, str]) -> None:
    chunk, shard = job
    write_shard(chunk.pages(), folder / shard)


def _process_pool(workers: int) -> Executor:
    """Unlike multiprocessing, loky needs no `if __name__ == "__main__"` in the user's script."""
    from loky import ProcessPoolExecutor

    # Ctrl-C is the parent's to handle, and the timeout ends workers whose parent was killed.
    ignore_interrupts = (signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(
        workers, timeout=60, initializer=signal.signal, initargs=ignore_interrupts
    )
