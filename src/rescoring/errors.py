"""The exception for errors that a user can fix, and the common checks that raise it."""

import importlib
import sys
from collections.abc import Collection
from os import PathLike
from types import ModuleType

# kenlm 0.3.0 holds C++ from a Cython that predates Python 3.13. Cython can write it again.
KENLM_FROM_SOURCE = (
    "pip install cython && pip download --no-deps kenlm==0.3.0 && tar xf kenlm-0.3.0.tar.gz && "
    "cython -3 --cplus kenlm-0.3.0/python/kenlm.pyx && pip install ./kenlm-0.3.0"
)


class InputError(ValueError):
    """Bad input. The message names the file, the line and the remedy."""

    @classmethod
    def at(cls, path: str | PathLike[str], line: int, problem: str) -> "InputError":
        """Make the error for a problem on one line of a file.

        Args:
            path: The file.
            line: The line number, counted from 1.
            problem: What is wrong, and how to fix it.

        Returns:
            An error whose message is `path:line: problem`.
        """
        return cls(f"{path}:{line}: {problem}")


def install_command(module: str) -> str:
    """Return the shell command that installs an optional module on this version of Python."""
    if module == "kenlm" and sys.version_info >= (3, 13):
        return KENLM_FROM_SOURCE
    return f"pip install {module}"


def import_extra(module: str) -> ModuleType:
    """Import and return an optional module, or raise an InputError that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"this needs one more package; run {install_command(module)}") from error


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    """Raise an InputError unless `value` is among the `choices`. `what` names the setting."""
    if value not in choices:
        raise InputError(f"no {what} {value!r}; choose from {', '.join(choices)}")
