"""Notes and progress bars. Both stay silent until a program sets the logger's level to INFO."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("wikirescore")


class _NoBar:
    n = 0

    def __enter__(self) -> "_NoBar":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    update = set_postfix = __exit__


_outer_bar: ContextVar[Any] = ContextVar("outer_bar", default=None)


@contextmanager
def progress(
    description: str, total: int | None, unit: str, initial: int = 0, takes_inner: bool = False
) -> Iterator[Any]:
    """A tqdm bar, which appears only once the work has proved slow.

    With `takes_inner`, the parts of the work that open a bar of their own advance this one.
    """
    if (outer := _outer_bar.get()) is not None:
        yield outer
        return
    with _bar(description, total, unit, initial) as bar:
        _outer_bar.set(bar if takes_inner else None)
        try:
            yield bar
        finally:
            _outer_bar.set(None)


def _bar(description: str, total: int | None, unit: str, initial: int) -> Any:
    if not log.isEnabledFor(logging.INFO):
        return _NoBar()
    from tqdm import tqdm

    on_terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=total is None or total >= 1000,
        delay=1 if on_terminal else 5,
        mininterval=0.2 if on_terminal else 5,
        smoothing=0.02,
    )
