"""Recognising the dialect of an n-best file by the patterns in the registry."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.formats.field_names import role_of
from rescoring.formats.registry import DIALECTS, ESPNET_TEXTS, KALDI_TEXTS
from rescoring.settings import Reading

NON_BLANK_LINE = re.compile(rb"\S[^\n]*")
HEAD_LINES = 25
LOG_SEARCH_BYTES = 1 << 20
# An array, or an indented object.
JSON_START = re.compile(
    rb'\s*+(?:\[\s*+(?:\{\s*+"|\[\s*+["\[\]{]|\]\s*+$|"[^\n]*"\s*[,\]])|\{\s*\n\s*")'
)
# Before it there may be empty rows, and Excel's line that names the delimiter.
HEADER_LINE = re.compile(rb"(?:[ \t\r,;]*+\n|sep=.\r?\n)*+([^\n]*+)\n?")
MAX_HEADER_BYTES = 100_000
FOREIGN_FILES = {
    b"PK\x03\x04": "is a workbook or a zip archive; save the sheet as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook; save the sheet as CSV UTF-8",
    b"ARROW1": "is an Arrow file; save the table as Parquet, or give it in Python",
    b"\xff\xff\xff\xff": "is an Arrow file; save the table as Parquet, or give it in Python",
    b"\x80\x04": "is a pickle, which could run code; save the list as JSON or Parquet",
    b"\x80\x05": "is a pickle, which could run code; save the list as JSON or Parquet",
}


def head_lines(data: bytes) -> list[bytes]:
    """Return the first few non-blank lines of a file's bytes, stripped."""
    return [match[0].strip() for match in islice(NON_BLANK_LINE.finditer(data), HEAD_LINES)]


class Header(NamedTuple):
    """The first line of a CSV or TSV file.

    Attributes:
        names: Its cells, stripped.
        delimiter: The character between them.
        is_quoted: Whether they are in quotation marks.
        line_number: Its line, counted from 1.
        end: Where the next line starts.
    """

    names: list[str]
    delimiter: str
    is_quoted: bool
    line_number: int
    end: int


def find_header(data: bytes) -> Header:
    """Return the first line that has anything in its cells, split as a header."""
    match = HEADER_LINE.match(data)
    assert match  # every part of the pattern may be empty
    line = match[1][:MAX_HEADER_BYTES].decode(errors="replace").replace("\r", "")
    delimiter = "\t" if "\t" in line else max(",;", key=line.count)
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    names = [cell.strip() for cell in cells] or [""]
    line_number = data.count(b"\n", 0, match.start(1)) + 1
    return Header(names, delimiter, line.startswith('"'), line_number, match.end())


def detect_folder(path: str) -> str:
    """Return the name of the dialect of a folder."""
    if next(Path(path).glob(ESPNET_TEXTS), None):
        return "espnet"
    if any(next(Path(path).glob(name), None) for name in KALDI_TEXTS):
        return "kaldi"
    raise InputError(
        f"{path}: is a folder, without ESPnet's 1best_recog or Kaldi's text in it; name a list, "
        "or give a file for each system with --systems"
    )


def detect_binary(path: str, data: bytes) -> str | None:
    """Return the dialect of bytes that are no text, or None. Other programs' files are refused."""
    if data.startswith(b"PAR1") and b"\0" in data[:1000]:
        return "parquet"
    for start, remedy in FOREIGN_FILES.items():
        if data.startswith(start):
            raise InputError(f"{path}: {remedy}")
    return None


def detect_dialect(path: str, data: bytes, given: Reading, fallback: str | None) -> str:
    """Return the name of the dialect of a text file's bytes, which must not be blank.

    `fallback` is the dialect of a similar list, such as the tuning list. It decides between
    dialects that look alike.
    """
    if JSON_START.match(data):
        return "jsonl"
    name = _match_patterns(data)
    may_be_table = not DIALECTS[name].has_ids or name == "kaldi"
    if may_be_table and _has_header(path, data, given, fallback):
        return "csv"
    if name == "kaldi" and (given.per_sentence or fallback == "plain"):
        return "plain"
    if name == "fairseq" and fallback == "fairseq-ln":
        return fallback
    # Any line can be plain text, so its shape is no evidence against the tuning list's dialect.
    if fallback == "plain" and not DIALECTS[name].has_ids:
        return fallback
    return name


def _has_header(path: str, data: bytes, given: Reading, fallback: str | None) -> bool:
    """Whether the first line names columns. If it plainly should, the reader says what is amiss."""
    names = find_header(data).names
    roles = {role_of(name) for name in names} - {None}
    is_named_so = bool({".csv", ".tsv"} & {suffix.lower() for suffix in Path(path).suffixes})
    if len(roles) > 1 or given.fields or (is_named_so and "text" in roles):
        return True
    if len(names) < 2 or given.per_sentence:
        return False
    return fallback == "csv" or (fallback is None and (is_named_so or _are_names(names)))


def _are_names(cells: list[str]) -> bool:
    return all(re.fullmatch(r"[^\W\d]\w*|", cell) for cell in cells)


def _match_patterns(data: bytes) -> str:
    head = head_lines(data)
    for name in sorted(DIALECTS, key=lambda name: DIALECTS[name].detection_order):
        dialect = DIALECTS[name]
        if dialect.pattern is None:
            continue
        pattern = dialect.pattern.encode()
        if dialect.is_log:
            is_match = _is_in_log(pattern, data, head[0])
        else:
            is_match = _half_match(pattern, head)
        if not is_match:
            continue
        if name == "ctranslate2" and _starts_with_ids(head):
            return "moses"
        return name
    # A damaged Moses list goes to the Moses reader, which says what is wrong with it.
    return "moses" if _half_match(rb".*\|\|\|", head) else "plain"


def _half_match(pattern: bytes, lines: list[bytes]) -> bool:
    """Whether the pattern matches the start of at least half of the lines."""
    matching = [line for line in lines if re.match(pattern, line)]
    return 2 * len(matching) >= len(lines)


def _is_in_log(pattern: bytes, data: bytes, first_line: bytes) -> bool:
    """Whether any early line matches, unless the file starts as a Moses list does."""
    moses_pattern = DIALECTS["moses"].pattern
    if moses_pattern and re.match(moses_pattern.encode(), first_line):
        return False
    line_start = re.compile(b"^(?:" + pattern + b")", re.MULTILINE)
    return line_start.search(data, 0, LOG_SEARCH_BYTES) is not None


def _starts_with_ids(lines: list[bytes]) -> bool:
    """Whether the numbers in lines like `7 ||| text` are sentence ids, and not scores."""
    has_nonzero_id = any(re.match(rb"[1-9]\d* \|", line) for line in lines)
    return has_nonzero_id and _half_match(rb"\d+ \|", lines)
