"""Notes and progress bars. Both stay silent until a program sets the logger's level to INFO."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("wikirescore")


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
