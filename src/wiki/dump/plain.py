"""Encyclopedias without markup: files of many articles, or a folder of text files."""

import codecs
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import open_input, read_utf8, read_utf8_blocks
from wiki.dump import wikiextractor
from wiki.dump.json_lines import is_entry, json_pages, name_unused_fields
from wiki.dump.pages import Page
from wiki.markup.site import Site

FILES_PER_CHUNK = 1_000
CHUNK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 24
TEXT_SUFFIXES = (".txt", ".md", "")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

# Takes some of a file's data, the file, the number of the data's first line, and the site.
Parser = Callable[[bytes, Path, int, Site], Iterator[Page]]


@dataclass(frozen=True)
class ArticlesChunk:
    """Some whole articles of one file, to be parsed in a worker."""

    path: Path
    line: int
    site: Site
    data: bytes
    parse: Parser

    def pages(self) -> Iterator[Page]:
        return self.parse(self.data, self.path, self.line, self.site)


@dataclass(frozen=True)
class FilesChunk:
    """Some of a folder's files, to be read in a worker."""

    paths: list[Path]
    site: Site

    def pages(self) -> Iterator[Page]:
        for path in self.paths:
            data = read_utf8(path)
            if parse := _parser_for(path, data):
                yield from parse(data, path, 1, self.site)
            elif wikiextractor.is_output_file(path) and data.strip():
                raise InputError(f"{path}: has no titles; run wikiextractor without --text")
            else:
                yield Page(_uncompressed(path).stem.replace("_", " "), data.decode().strip())


def parser_of(path: Path) -> Parser | None:
    """The parser for a file of JSON Lines or <doc> elements, and None for any other."""
    return _parser_for(path, _first_line(path))


def has_json_name(path: Path) -> bool:
    """Such a file is read as JSON Lines, so that a bad first line gets that format's error."""
    return any(suffix.lower() in JSON_SUFFIXES for suffix in path.suffixes)


def article_chunks(path: Path, site: Site, parse: Parser) -> Iterator[tuple[ArticlesChunk, int]]:
    """Each chunk of a file of many articles, with the number of bytes read by then."""
    line = 1
    done = 0
    for block in read_utf8_blocks(path) if parse is json_pages else _doc_blocks(path):
        if not done and parse is json_pages:
            name_unused_fields(block, path)
        done += len(block)
        yield ArticlesChunk(path, line, site, block, parse), done
        line += block.count(b"\n")


def article_files(folder: Path) -> list[Path]:
    """The files that a folder's articles are read from."""
    return [path for path in _visible_files(folder) if _holds_articles(path)]


def folder_chunks(folder: Path, site: Site) -> Iterator[tuple[ArticlesChunk | FilesChunk, int]]:
    """Each chunk of a folder, with the number of its files' bytes read by then."""
    visible = _visible_files(folder)
    paths = list(filter(_holds_articles, visible))
    _name_unread_parts(folder, visible, paths)
    batch: list[Path] = []
    batch_bytes = done = 0
    for path in paths:
        size = path.stat().st_size
        parse = parser_of(path) if size > CHUNK_BYTES else None
        if batch and (parse or len(batch) == FILES_PER_CHUNK or batch_bytes > CHUNK_BYTES):
            yield FilesChunk(batch, site), done
            batch = []
            batch_bytes = 0
        if parse:  # too large to read at once
            for chunk, read in article_chunks(path, site, parse):
                yield chunk, done + min(read, size)
        else:
            batch.append(path)
            batch_bytes += size
        done += size
    if batch:
        yield FilesChunk(batch, site), done


def _name_unread_parts(folder: Path, visible: list[Path], paths: list[Path]) -> None:
    if len(paths) < len(visible):
        skipped = sorted(set(visible) - set(paths))
        log.warning(
            f"{folder}: skipped {len(skipped):,} of its files, such as {skipped[0].name}, "
            "which are not .txt, .md, JSON Lines or wikiextractor's"
        )
    if paths and paths[0].stat().st_size <= CHUNK_BYTES and parser_of(paths[0]) is json_pages:
        name_unused_fields(read_utf8(paths[0]), paths[0])


def _visible_files(folder: Path) -> list[Path]:
    """In order of their names, without hidden files and folders such as .git."""
    paths = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            paths += _visible_files(folder / entry.name)
        elif entry.is_file():
            paths.append(folder / entry.name)
    return paths


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path


def _holds_articles(path: Path) -> bool:
    suffix = _uncompressed(path).suffix.lower()
    if suffix == ".json":  # as often settings as articles
        return parser_of(path) is json_pages
    return suffix in TEXT_SUFFIXES or suffix in JSON_SUFFIXES


def _first_line(path: Path) -> bytes:
    with open_input(path) as file:
        while line := file.readline(MAX_LINE_BYTES):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                return line
    return b""


def _parser_for(path: Path, data: bytes) -> Parser | None:
    data = data.lstrip()
    if data.startswith(wikiextractor.DOC_START):
        return wikiextractor.doc_pages
    if data.startswith(b"{") and is_entry(data.partition(b"\n")[0]):
        return json_pages
    return json_pages if _uncompressed(path).suffix.lower() in (".jsonl", ".ndjson") else None


def _doc_blocks(path: Path) -> Iterator[bytes]:
    """Blocks that end where an article does."""
    pending = b""
    for block in read_utf8_blocks(path):
        whole, end, pending = (pending + block).rpartition(b"\n" + wikiextractor.DOC_END)
        if end:
            yield whole + end
    if pending.strip():
        yield pending
