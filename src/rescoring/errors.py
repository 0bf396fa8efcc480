"""The one exception that a user can put right."""

import importlib
from collections.abc import Collection
from os import PathLike
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file, the line and the remedy."""

    @classmethod
    def at(cls, path: str | PathLike[str], line: int, problem: str) -> "InputError":
        return cls(f"{path}:{line}: {problem}")


def import_extra(module: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"this needs one more package; run pip install {module}") from error


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"no {what} {value!r}; choose from {', '.join(choices)}")
