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
from wiki.dump.json_lines import is_entry, parse_json_lines, warn_of_unused_fields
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
    """Some whole articles of one file, to be parsed in a worker.

    Attributes:
        path: The file.
        first_line: The number of the file's line on which `data` starts.
        site: The rules by which titles are normalised.
        data: The articles, as the file has them.
        parse: The parser for the file's format.
    """

    path: Path
    first_line: int
    site: Site
    data: bytes
    parse: Parser

    def pages(self) -> Iterator[Page]:
        """Return an iterator over the chunk's pages."""
        return self.parse(self.data, self.path, self.first_line, self.site)


@dataclass(frozen=True)
class FilesChunk:
    """Some of a folder's files, to be read in a worker.

    Attributes:
        paths: The files.
        site: The rules by which titles are normalised.
    """

    paths: list[Path]
    site: Site

    def pages(self) -> Iterator[Page]:
        """Yield the files' pages. A plain text file is one article, named after the file."""
        for path in self.paths:
            data = read_utf8(path)
            if parse := _choose_parser(path, data):
                yield from parse(data, path, 1, self.site)
            elif wikiextractor.is_output_file(path) and data.strip():
                raise InputError(f"{path}: has no titles; run wikiextractor without --text")
            else:
                title = _uncompressed_name(path).stem.replace("_", " ")
                yield Page(title, data.decode().strip())


def detect_parser(path: Path) -> Parser | None:
    """Return the parser for a file of JSON Lines or <doc> elements, and None for any other."""
    return _choose_parser(path, _first_line(path))


def has_json_name(path: Path) -> bool:
    """Return whether a file's name has a JSON suffix.

    Such a file is read as JSON Lines, so that a bad first line gets that format's error.
    """
    return any(suffix.lower() in JSON_SUFFIXES for suffix in path.suffixes)


def split_article_file(
    path: Path, site: Site, parse: Parser
) -> Iterator[tuple[ArticlesChunk, int]]:
    """Split the file `path` into chunks, which `parse` will read by the rules of `site`.

    Yields:
        Each chunk, with the number of bytes read by then.
    """
    is_json = parse is parse_json_lines
    blocks = read_utf8_blocks(path) if is_json else _read_doc_blocks(path)
    line = 1
    bytes_read = 0
    for block in blocks:
        if is_json and bytes_read == 0:
            warn_of_unused_fields(block, path)
        bytes_read += len(block)
        chunk = ArticlesChunk(path=path, first_line=line, site=site, data=block, parse=parse)
        yield chunk, bytes_read
        line += block.count(b"\n")


def list_article_files(folder: Path) -> list[Path]:
    """Return the files that a folder's articles are read from."""
    return [path for path in _list_visible_files(folder) if _holds_articles(path)]


def split_folder(folder: Path, site: Site) -> Iterator[tuple[ArticlesChunk | FilesChunk, int]]:
    """Split a folder into chunks that will be read by the rules of `site`.

    Yields:
        Each chunk, with the number of the folder's bytes read by then.
    """
    visible_paths = _list_visible_files(folder)
    paths = [path for path in visible_paths if _holds_articles(path)]
    _warn_of_unread_input(folder, visible_paths, paths)
    batch: list[Path] = []
    batch_bytes = 0
    bytes_read = 0
    for path in paths:
        size = path.stat().st_size
        parse = detect_parser(path) if size > CHUNK_BYTES else None
        batch_is_full = len(batch) == FILES_PER_CHUNK or batch_bytes > CHUNK_BYTES
        if batch and (parse or batch_is_full):
            yield FilesChunk(batch, site), bytes_read
            batch = []
            batch_bytes = 0
        if parse:  # too large to read at once
            for chunk, file_bytes_read in split_article_file(path, site, parse):
                yield chunk, bytes_read + min(file_bytes_read, size)
        else:
            batch.append(path)
            batch_bytes += size
        bytes_read += size
    if batch:
        yield FilesChunk(batch, site), bytes_read


def _warn_of_unread_input(folder: Path, visible_paths: list[Path], paths: list[Path]) -> None:
    if len(paths) < len(visible_paths):
        skipped = sorted(set(visible_paths) - set(paths))
        log.warning(
            f"{folder}: skipped {len(skipped):,} of its files, such as {skipped[0].name}, "
            "which are not .txt, .md, JSON Lines or wikiextractor's"
        )
    if not paths:
        return
    # A larger file gets this warning when it is split.
    first_path = paths[0]
    if first_path.stat().st_size <= CHUNK_BYTES and detect_parser(first_path) is parse_json_lines:
        warn_of_unused_fields(read_utf8(first_path), first_path)


def _list_visible_files(folder: Path) -> list[Path]:
    """List a folder's files by name, without hidden files and folders such as .git."""
    paths = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            paths += _list_visible_files(folder / entry.name)
        elif entry.is_file():
            paths.append(folder / entry.name)
    return paths


def _uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path


def _holds_articles(path: Path) -> bool:
    suffix = _uncompressed_name(path).suffix.lower()
    if suffix == ".json":  # as often settings as articles
        return detect_parser(path) is parse_json_lines
    return suffix in TEXT_SUFFIXES or suffix in JSON_SUFFIXES


def _first_line(path: Path) -> bytes:
    with open_input(path) as file:
        while line := file.readline(MAX_LINE_BYTES):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                return line
    return b""


def _choose_parser(path: Path, data: bytes) -> Parser | None:
    data = data.lstrip()
    if data.startswith(wikiextractor.DOC_START):
        return wikiextractor.parse_docs
    if data.startswith(b"{") and is_entry(data.partition(b"\n")[0]):
        return parse_json_lines
    if _uncompressed_name(path).suffix.lower() in (".jsonl", ".ndjson"):
        return parse_json_lines
    return None


def _read_doc_blocks(path: Path) -> Iterator[bytes]:
    """Yield blocks of a file of <doc> elements that end where an article does."""
    pending = b""
    for block in read_utf8_blocks(path):
        whole, end, pending = (pending + block).rpartition(b"\n" + wikiextractor.DOC_END)
        if end:
            yield whole + end
    if pending.strip():
        yield pending
