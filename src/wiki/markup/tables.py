"""Dropping tables from wikitext whose templates are gone.

A template may open or close a table, so `{|` and `|}` need not pair up. Rows always go. The lines
between two rows go too, as the rest of a cell, unless they look like prose between two tables.
"""

import re

# Stands where a template stood. XML cannot hold this character.
TEMPLATE_MARK = "\x02"

HTML_TABLE_TAG = re.compile(r"<(/?(?i:table|t[rdh]))\b[^<>]*+>")
AS_WIKITEXT = {
    "table": "\n{|\n",
    "/table": "\n|}",
    "tr": "\n|-",
    "/tr": "\n",
    "td": "\n| ",
    "th": "\n| ",
}
BLANK = rf"[ \t{TEMPLATE_MARK}]*+"
LIST_MARK_OR_TAG = r"(?:[:*#]|<[^<>\n]*+>)"
# What remains of a table's first line when a template wrote its `{|`.
ATTRIBUTES = r"(?:class|style|border|width|align|cell\w++) ?=.*+(?=\s*+[|!])"
TABLE_LINES = re.compile(
    rf"\n{BLANK}(?:"
    r"(?P<end>\|\})"
    rf"|(?P<rows>[|!].*+(?:\n{BLANK}(?!\|\}})[|!].*+)*+)"
    rf"|(?P<start>(?:{LIST_MARK_OR_TAG}{BLANK})*+\{{\|.*+|{ATTRIBUTES}))"
)
# Quicker to search for, and most pages have no table.
TABLE_HINT = re.compile(rf"\n{BLANK}[|!]")
CLEARLY_ROWS = re.compile(r"\|[-+\s]|!\s|.\w+ ?=|.*(?:\|\||!!|\n)")
HEADING = "\n=="
TEMPLATE_LINE = re.compile(rf"(?:[ \t]|{LIST_MARK_OR_TAG})*+{TEMPLATE_MARK}{BLANK}")
END_OF_CELL = re.compile(rf"\n[ \t]*+[\n{TEMPLATE_MARK}]|{HEADING}")


def strip_tables(text: str) -> str:
    """Return `text` without its wikitext and HTML tables.

    The text must start with a line break, and have TEMPLATE_MARK where templates stood.
    """
    if "<" in text:
        text = HTML_TABLE_TAG.sub(lambda tag: AS_WIKITEXT.get(tag[1].lower(), ""), text)
    if not TABLE_HINT.search(text) and "{|" not in text:
        return text
    pieces: list[str] = []
    # For each open table, the index of the first piece after its latest row.
    open_tables: list[int] = []
    position = 0
    for lines in TABLE_LINES.finditer(text):
        kind = lines.lastgroup
        if kind == "rows" and not _are_rows(lines["rows"], in_table=bool(open_tables)):
            continue
        pieces.append(text[position : lines.start()])
        position = lines.end()
        if kind != "start" and open_tables:
            gap_start = open_tables.pop()
            prose = _prose_between_rows("".join(pieces[gap_start:]))
            pieces[gap_start:] = [prose]
            if prose:  # so the tables around it had ended too
                open_tables.clear()
        if kind == "end":
            pieces.append("  ")
        else:
            open_tables.append(len(pieces))
    return "".join([*pieces, text[position:]])


def _are_rows(lines: str, in_table: bool) -> bool:
    """Tell table rows from prose, which a lone line such as "!Kung is a language" is."""
    return (in_table and lines[0] == "|") or bool(CLEARLY_ROWS.match(lines))


def _prose_between_rows(gap: str) -> str:
    """Return the part of the text between two rows that is prose, and not the rest of a cell.

    Prose starts a new section, or leads up to a template that may open the next table.
    """
    last_line = gap.rstrip().rpartition("\n")[2]
    if HEADING not in gap and not TEMPLATE_LINE.fullmatch(last_line):
        return ""
    end_of_cell = END_OF_CELL.search(gap)
    prose = gap[end_of_cell.start() :] if end_of_cell else ""
    return prose if prose.strip(f" \t\n{TEMPLATE_MARK}") else ""
