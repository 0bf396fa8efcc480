"""A dictd dictionary as an encyclopedia: NAME.index, beside NAME.dict or NAME.dict.dz."""

import gzip
import re
import string
import zlib
from collections.abc import Iterator
from pathlib import Path

from rescoring.errors import InputError
from wiki.dump.pages import Page
from wiki.markup.site import Site

DIGITS = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode()
DATA_SUFFIXES = (".dict.dz", ".dict")
HEADER = re.compile(rb"00-?database-?(.*)")
# Pronunciations, etymologies and sources, and the braces around cross-references.
MARKUP = re.compile(r"\\[^\\\n]{1,80}\\|\[[^\[\]]{0,600}\]|[{}]")
PARAGRAPH_BREAK = re.compile(r"\n\s*\n")


def list_files(path: Path) -> list[Path]:
    """Return the index and then the data file of each dictionary at `path`, which may be none.

    `path` is either file of one dictionary, or a folder of dictionaries.
    """
    if path.is_dir():
        stems = [str(index).removesuffix(".index") for index in sorted(path.glob("*.index"))]
    else:
        suffixes = [suffix for suffix in (".index", *DATA_SUFFIXES) if path.name.endswith(suffix)]
        stems = [str(path).removesuffix(suffix) for suffix in suffixes if path.exists()]
    files = []
    for stem in stems:
        index = Path(f"{stem}.index")
        data = [Path(stem + suffix) for suffix in DATA_SUFFIXES if Path(stem + suffix).is_file()]
        if data and index.is_file():
            files += [index, data[0]]
        elif not path.is_dir():
            raise InputError(f"{path}: a dictd dictionary needs both NAME.index and NAME.dict(.dz)")
    return files


def read_pages(path: Path, site: Site) -> Iterator[Page]:
    """Yield an article for each headword, with all its entries, and redirects for other forms."""
    files = list_files(path)
    for index, data_file in zip(files[::2], files[1::2], strict=True):
        data = data_file.read_bytes()
        try:
            data = gzip.decompress(data) if data_file.suffix == ".dz" else data
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{data_file}: damaged ({error}); install it again") from None
        articles: dict[str, list[str]] = {}
        redirects: dict[str, str] = {}
        for (start, end), headwords in _read_index(index, len(data)).items():
            text = _decode(data[start:end]).strip()
            # The index lists an entry under its inflected forms and phrases too.
            own = [word for word in headwords if text.lower().startswith(word.lower())]
            title = site.normalise_plain_title(max(own or headwords[:1], key=len))
            articles.setdefault(title, []).append(_clean(text))
            for word in headwords:
                redirects.setdefault(site.normalise_plain_title(word), title)
        yield from (Page(title, "\n".join(entries)) for title, entries in articles.items() if title)
        for title, target in redirects.items():
            if title and title not in articles:
                yield Page(title, redirect=target)


def _read_index(index: Path, data_size: int) -> dict[tuple[int, int], list[str]]:
    """Return the headwords of each entry, by the entry's span in the data."""
    entries: dict[tuple[int, int], list[str]] = {}
    headers = set()
    for number, line in enumerate(index.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            headword, start, length = line.strip(b" ").split(b"\t")[:3]
            span = (_base64(start), _base64(start) + _base64(length))
        except ValueError:
            problem = "expected a headword, an offset and a length, with tabs between them"
            raise InputError.at(index, number, problem) from None
        if span[1] > data_size:
            raise InputError.at(index, number, "points past the dictionary's end; install it again")
        if HEADER.match(headword):
            headers.add(span)
        entries.setdefault(span, []).append(_decode(headword))
    return {span: entries[span] for span in sorted(entries.keys() - headers)}


def _base64(digits: bytes) -> int:
    value = 0
    for digit in digits:
        value = 64 * value + DIGITS.index(digit)
    return value


def _decode(data: bytes) -> str:
    """Older dictionaries are ASCII with a few stray bytes, which must not cost the whole."""
    return data.decode("utf-8-sig", errors="replace")


def _clean(entry: str) -> str:
    paragraphs = PARAGRAPH_BREAK.split(MARKUP.sub("", entry))
    return "\n".join(filter(None, (" ".join(paragraph.split()) for paragraph in paragraphs)))
