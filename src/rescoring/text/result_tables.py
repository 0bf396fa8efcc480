"""Tables of results, for a terminal, Markdown or LaTeX."""

import math
import re
from collections.abc import Iterable

import msgspec

TABLE_STYLES = {"text": "simple", "markdown": "pipe", "latex": "latex_raw"}
# In braces, [ and * cannot be taken for an argument of the \\ before them.
LATEX_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[*"}
    | {mark: f"${mark}$" for mark in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "±": r"$\pm$"}
)
MARKDOWN_MARKS = re.compile(r"[\\|*_`<>\[\]&]")


class ResultTable(msgspec.Struct, frozen=True):
    """A table of results whose cells are already formatted.

    Attributes:
        title: The heading above the table.
        header: The name of each column.
        rows: The cells. The first column names the rows, and the others hold figures.
        note: A remark below the table, if any.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def render(self, style: str = "text") -> str:
        """Return the title, the table and the note in the style 'text', 'markdown' or 'latex'."""
        title = _escape(" ".join(self.title.split()), style)
        note = _escape(" ".join(self.note.split()), style)
        separator = "\n\n"
        if style == "markdown":
            title = f"### {title}"
        elif style == "latex":
            # It needs no package, and does not float: a report has more tables than LaTeX holds.
            title = "\\begin{center}\\small\n" + (
                f"\\textbf{{{title}}}\\par\\smallskip" if title else ""
            )
            note = f"\\par\\smallskip {note}\n\\end{{center}}"
            separator = "\n"
        parts = [title, self._render_cells(style), note]
        return separator.join(part for part in parts if part)

    def _render_cells(self, style: str) -> str:
        from tabulate import tabulate

        header = [_escape(cell, style) for cell in self.header]
        rows = []
        for row in self.rows:
            rows.append([_escape(cell, style) for cell in row])
        alignments = ["left"] + ["right"] * (len(header) - 1)
        return tabulate(
            rows,
            headers=header,
            tablefmt=TABLE_STYLES[style],
            disable_numparse=True,
            colalign=alignments if rows else None,
        )


def _escape(text: str, style: str) -> str:
    if style == "latex":
        return text.translate(LATEX_ESCAPES)
    return escape_markdown(text) if style == "markdown" else text


def escape_markdown(text: str) -> str:
    """Return the text with a backslash before each character that Markdown would read as markup."""
    return MARKDOWN_MARKS.sub(r"\\\g<0>", text)


def render_tables(tables: Iterable[ResultTable], style: str = "text") -> str:
    """Return the tables rendered in this style, with a blank line between them."""
    return "\n\n".join(table.render(style) for table in tables)


def latex_document(tables: Iterable[ResultTable]) -> str:
    """Return the tables as a whole document, which is wide enough for the widest."""
    preamble = [r"\documentclass{article}", r"\usepackage[landscape,margin=1cm]{geometry}"]
    return "\n".join(
        [*preamble, r"\begin{document}", render_tables(tables, "latex"), r"\end{document}"]
    )


def signed(difference: float) -> str:
    """Return a difference with its sign, to two decimals or as many as show that it is not zero."""
    if not difference:
        return "0.00"
    first_digit = -math.floor(math.log10(abs(difference)))
    decimals = 2 if round(difference, 2) else first_digit
    return f"{difference:+.{decimals}f}"


def signed_range(interval: tuple[float, float]) -> str:
    """Return an interval of differences as "low to high", so that it shows if it includes zero."""
    low, high = interval
    return f"{signed(low)} to {signed(high)}"


def better_or_worse(difference: float, lower_is_better: bool) -> str:
    """Return 'better', 'worse' or 'equal' for a change in a metric with this direction."""
    if not difference:
        return "equal"
    went_down = difference < 0
    return "better" if went_down == lower_is_better else "worse"
