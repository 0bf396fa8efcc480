"""Notes and progress bars. Both stay silent until a program sets the logger's level to INFO."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("wikirescore")
# Only the programs themselves turn this on, since it says nothing of a job's inputs or results.
compiling_log = log.getChild("compiling")
compiling_log.setLevel(logging.WARNING)

LOG_SECONDS = 30  # between two lines of progress in a file


class _SilentBar:
    """The part of tqdm's interface that callers use, with no output."""

    n = 0

    def __enter__(self) -> "_SilentBar":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def update(self, *_: object) -> None:
        pass

    def set_postfix(self, *_: object, **__: object) -> None:
        pass


_outer_bar: ContextVar[Any] = ContextVar("outer_bar", default=None)


@contextmanager
def progress(
    description: str, total: int | None, unit: str, initial: int = 0, reuse_for_nested: bool = False
) -> Iterator[Any]:
    """Yield a tqdm progress bar, which appears only once the work has proved slow.

    Args:
        description: The label in front of the bar.
        total: The number of units of work, or None if it is not known.
        unit: The name of a unit, such as " hypotheses".
        initial: The number of units that are already done.
        reuse_for_nested: Whether calls to `progress` within the block yield this same bar, so
            that the parts of the work advance it.
    """
    outer_bar = _outer_bar.get()
    if outer_bar is not None:
        yield outer_bar
        return
    with _make_bar(description, total, unit, initial) as bar:
        _outer_bar.set(bar if reuse_for_nested else None)
        try:
            yield bar
        finally:
            _outer_bar.set(None)


def _make_bar(description: str, total: int | None, unit: str, initial: int) -> Any:
    if not log.isEnabledFor(logging.INFO):
        return _SilentBar()
    from tqdm import tqdm

    common: dict[str, Any] = {"desc": description, "total": total, "initial": initial, "unit": unit}
    common |= {"unit_scale": total is None or total >= 1000, "smoothing": 0.02}
    if sys.stderr.isatty():
        return tqdm(**common, delay=1, mininterval=0.2)
    done = "{percentage:.0f}% of {total_fmt}{unit}, {remaining} left" if total else "{n_fmt}{unit}"
    return tqdm(
        **common,
        file=_LogLines(),
        bar_format=f"{{desc}}: {done}, after {{elapsed}}{{postfix}}",
        delay=LOG_SECONDS,
        mininterval=LOG_SECONDS,
        maxinterval=math.inf,
        miniters=1,
        position=0,
    )


class _LogLines:
    """Stands in for standard error where that is a file, which needs lines and not redrawing."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass
