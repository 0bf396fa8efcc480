"""Notes and progress bars. Both stay silent until a program sets the logger's level to INFO."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("wikirescore")


def progress(description: str, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    on_terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=True,
        delay=1 if on_terminal else 5,
        mininterval=0.2 if on_terminal else 5,
        smoothing=0.02,
        disable=not log.isEnabledFor(logging.INFO),
    )
