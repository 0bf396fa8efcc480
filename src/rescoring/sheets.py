"""Tables of results, for a terminal, Markdown or LaTeX."""

import re
from collections.abc import Iterable

import msgspec

STYLES = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}
MARKDOWN_MARKS = re.compile(r"[\\|*_`<>\[\]&]")


class Sheet(msgspec.Struct, frozen=True):
    """The first column names the rows; the others hold figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def rendered(self, style: str = "text") -> str:
        from tabulate import tabulate

        def escaped(text: str) -> str:  # tabulate escapes LaTeX itself
            return MARKDOWN_MARKS.sub(r"\\\g<0>", text) if style == "markdown" else text

        table = tabulate(
            [list(map(escaped, row)) for row in self.rows],
            list(map(escaped, self.header)),
            STYLES[style],
            disable_numparse=True,
            colalign=["left"] + ["right"] * (len(self.header) - 1) if self.rows else None,
        )
        title, note = (escaped(" ".join(text.split())) for text in (self.title, self.note))
        if style == "latex":
            return "\n".join(filter(None, [f"% {title}", table, note and f"% {note}"]))
        return "\n\n".join(
            filter(None, [f"### {title}" if style == "markdown" else title, table, note])
        )


def rendered(sheets: Iterable[Sheet], style: str = "text") -> str:
    return "\n\n".join(sheet.rendered(style) for sheet in sheets)
