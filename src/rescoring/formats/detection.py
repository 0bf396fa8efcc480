"""Recognising the dialect of an n-best file by the patterns in the registry."""

import re
from itertools import islice

from rescoring.formats.registry import DIALECTS

NON_BLANK_LINE = re.compile(rb"\S[^\n]*")
HEAD_LINES = 25
LOG_SEARCH_BYTES = 1 << 20


def head_lines(data: bytes) -> list[bytes]:
    """Return the first few non-blank lines of a file's bytes, stripped."""
    return [match[0].strip() for match in islice(NON_BLANK_LINE.finditer(data), HEAD_LINES)]


def detect_dialect(data: bytes, fallback: str | None) -> str:
    """Return the name of the dialect of a file's bytes, which must not be blank.

    `fallback` is the dialect of a similar list, such as the tuning list. It decides between
    dialects that look alike.
    """
    name = _match_patterns(data)
    if name == "fairseq" and fallback == "fairseq-ln":
        return fallback
    # Any line can be plain text, so its shape is no evidence against the tuning list's dialect.
    if fallback == "plain" and not DIALECTS[name].has_ids:
        return fallback
    return name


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
