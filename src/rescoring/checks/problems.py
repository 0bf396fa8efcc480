"""What a check finds, and what follows from it."""

from collections.abc import Iterable
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.runtime.progress import log


class Finding(NamedTuple):
    """With a fatal one, the result would be nonsense."""

    message: str
    is_fatal: bool = False


def inferred(message: str) -> Finding:
    """A fatal problem that statistics showed, and that the user can therefore overrule."""
    return Finding(f"{message} (--trust-inputs skips this check)", is_fatal=True)


def enforce(problems: Iterable[Finding]) -> None:
    """Refuse the first fatal problem, or else warn of each."""
    problems = list(dict.fromkeys(problems))
    for problem in problems:
        if problem.is_fatal:
            raise InputError(problem.message)
    for problem in problems:
        log.warning(problem.message)
