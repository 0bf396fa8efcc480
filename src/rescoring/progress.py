"""Notes and progress bars. Both stay silent until a program sets the logger's level to INFO."""

import logging
import sys
from typing import Any

log = logging.getLogger("wikirescore")


class _NoBar:
    n = 0

    def __enter__(self) -> "_NoBar":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    update = set_postfix = __exit__


def progress(description: str, total: int | None, unit: str, initial: int = 0) -> Any:
    """A tqdm bar, which appears only once the work has proved slow."""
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
