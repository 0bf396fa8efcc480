"""Users' own scorers: loading them, and telling them apart when weights name several."""

import runpy
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from rescoring.errors import InputError
from rescoring.scorers.protocol import Scorer
from rescoring.storage.files import checksum
from rescoring.storage.folders import digest

SIMPLE_TYPES = (str, bytes, int, float, bool, type(None))
FILE_MARK = "file "


def load_function(name: str) -> tuple[Any, tuple[str, ...]]:
    """What py:FILE:FUNCTION names, and its identity."""
    file, _, function = name.removeprefix("py:").rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"{name}: no file {file!r}; write py:FILE:FUNCTION")
    found = runpy.run_path(file).get(function)
    if not (callable(found) or isinstance(found, Scorer)):
        raise InputError(f"{file}: defines no function {function!r}; write py:FILE:FUNCTION")
    return found, (function, Path(file).name, FILE_MARK + checksum(file)[:16])


def is_from_file(identity: Sequence[str]) -> bool:
    """Whether its digest is that of a py: file's text."""
    return identity[-1].startswith(FILE_MARK)


def identity_of(code: Any) -> tuple[str, ...]:
    """Its name, its file's, and a digest of its code and constants: each surer than the next."""
    values = []
    while isinstance(code, partial):
        values += [*code.args, *code.keywords.values()]
        code = code.func
    name = getattr(code, "__name__", type(code).__name__)
    body = getattr(code, "__code__", None)
    if body:
        cells = [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
        values += [*_instructions(body), *cells, *(code.__defaults__ or ())]
    values += getattr(getattr(code, "__self__", code), "__dict__", {}).values()
    file = Path(body.co_filename).name if body else ""
    return (
        name,
        file,
        digest([repr(value) for value in values if isinstance(value, SIMPLE_TYPES)])[:16],
    )


def _instructions(body: CodeType) -> Iterator[Any]:
    """With those of its comprehensions and inner functions."""
    yield from (body.co_code, *body.co_names)
    for constant in body.co_consts:
        yield from _instructions(constant) if isinstance(constant, CodeType) else [constant]


def closest_identity(wanted: Sequence[str], candidates: Sequence[Sequence[str]]) -> int | None:
    """The position of the candidate with the wanted name; among several, the one the rest fits.

    Weights that store no identity take the first. None means that none fits, or several do.
    """
    positions = list(range(len(candidates)))
    for level, part in enumerate(wanted):
        fitting = [position for position in positions if candidates[position][level] == part]
        if fitting or level == 0:
            positions = fitting
    distinct = {tuple(candidates[position]) for position in positions}
    if not positions or (wanted and len(distinct) > 1):
        return None
    return positions[0]
