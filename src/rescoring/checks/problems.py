"""What a check reports, and what follows from it."""

from collections.abc import Iterable
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.runtime.progress import log


class Finding(NamedTuple):
    """A problem with the inputs.

    Attributes:
        message: What is wrong, and what to do about it.
        is_fatal: Whether the result would be nonsense. Otherwise it is only a warning.
    """

    message: str
    is_fatal: bool = False


def heuristic_error(message: str) -> Finding:
    """Return a fatal finding that rests on statistics, adding to `message` how to overrule it."""
    return Finding(f"{message} (--trust-inputs skips this check)", is_fatal=True)


def enforce(problems: Iterable[Finding]) -> None:
    """Raise InputError for the first fatal one of `problems`, or else warn once of each."""
    problems = list(dict.fromkeys(problems))
    for problem in problems:
        if problem.is_fatal:
            raise InputError(problem.message)
    for problem in problems:
        log.warning(problem.message)
