"""Tables of results, for a terminal, Markdown or LaTeX."""

import math
import re
from collections.abc import Iterable

import msgspec

TABLE_STYLES = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}
MARKDOWN_MARKS = re.compile(r"[\\|*_`<>\[\]&]")


class ResultTable(msgspec.Struct, frozen=True):
    """The first column names the rows; the others hold figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def render(self, style: str = "text") -> str:
        from tabulate import tabulate

        def escaped(text: str) -> str:  # tabulate escapes LaTeX itself
            return MARKDOWN_MARKS.sub(r"\\\g<0>", text) if style == "markdown" else text

        table = tabulate(
            [list(map(escaped, row)) for row in self.rows],
            list(map(escaped, self.header)),
            TABLE_STYLES[style],
            disable_numparse=True,
            colalign=["left"] + ["right"] * (len(self.header) - 1) if self.rows else None,
        )
        title, note = (escaped(" ".join(text.split())) for text in (self.title, self.note))
        if style == "latex":
            return "\n".join(filter(None, [f"% {title}", table, note and f"% {note}"]))
        return "\n\n".join(
            filter(None, [f"### {title}" if style == "markdown" else title, table, note])
        )


def render_tables(sheets: Iterable[ResultTable], style: str = "text") -> str:
    return "\n\n".join(sheet.render(style) for sheet in sheets)


def signed(difference: float) -> str:
    """A difference to two decimals, or to as many as show that it is not zero."""
    if not difference:
        return "0.00"
    first_digit = -math.floor(math.log10(abs(difference)))
    decimals = 2 if round(difference, 2) else first_digit
    return f"{difference:+.{decimals}f}"


def signed_range(interval: tuple[float, float]) -> str:
    """An interval of differences, which shows whether it includes zero."""
    return " to ".join(map(signed, interval))


def better_or_worse(difference: float, lower_is_better: bool) -> str:
    """What a change of score means."""
    if not difference:
        return "equal"
    return "better" if (difference < 0) == lower_is_better else "worse"
