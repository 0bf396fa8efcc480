"""Other encyclopedias: JSON Lines, or a folder of text files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rescoring.errors import InputError
from rescoring.files import read_utf8, read_utf8_blocks
from wiki.dump.pages import Page
from wiki.dump.site import ARTICLE, CATEGORY, Site

FILES_PER_CHUNK = 1_000


class Entry(msgspec.Struct):
    text: str
    title: str = ""
    categories: list[str] = []


@dataclass(frozen=True)
class JsonChunk:
    path: Path
    line: int
    site: Site
    data: bytes

    def pages(self) -> Iterator[Page]:
        for number, line in enumerate(self.data.split(b"\n"), self.line):
            if not line.strip():
                continue
            try:
                entry = msgspec.json.decode(line, type=Entry)
            except msgspec.DecodeError as error:
                expected = 'expected {"title": "...", "text": "...", "categories": [...]}'
                raise InputError.at(self.path, number, f"{error}; {expected}") from None
            categories = list(dict.fromkeys(filter(None, map(self.site.title, entry.categories))))
            namespace, title = self.site.split(entry.title)
            if namespace == CATEGORY:
                yield Page(title, "", categories, namespace=CATEGORY)
            else:
                title = title if namespace == ARTICLE else entry.title
                yield Page(
                    title or f"{self.path.name} line {number}", entry.text.strip(), categories
                )


@dataclass(frozen=True)
class FilesChunk:
    paths: list[Path]

    def pages(self) -> Iterator[Page]:
        for path in self.paths:
            yield Page(path.stem.replace("_", " "), read_utf8(path).decode().strip())


def is_json_lines(path: Path) -> bool:
    return bool({".jsonl", ".ndjson", ".json"} & {suffix.lower() for suffix in path.suffixes})


def json_chunks(path: Path, site: Site) -> Iterator[tuple[JsonChunk, int]]:
    line = done = 0
    for block in read_utf8_blocks(path):
        done += len(block)
        yield JsonChunk(path, line + 1, site, block), done
        line += block.count(b"\n")


def text_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("[!.]*") if path.suffix.lower() in (".txt", ".md", ""))
    return sorted(path for path in found if path.is_file())


def file_chunks(folder: Path) -> Iterator[tuple[FilesChunk, int]]:
    paths, done = text_files(folder), 0
    for start in range(0, len(paths), FILES_PER_CHUNK):
        chunk = FilesChunk(paths[start : start + FILES_PER_CHUNK])
        done += sum(path.stat().st_size for path in chunk.paths)
        yield chunk, done
