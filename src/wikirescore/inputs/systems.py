"""Several systems' outputs, a file or a list for each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rescoring.checks.lists import system_problems
from rescoring.checks.problems import enforce
from rescoring.errors import InputError
from rescoring.formats.dialects import settle_reading
from rescoring.formats.systems import system_names, table_of_systems, with_baseline
from rescoring.metrics.references import aligned_lines
from rescoring.nbest.table import Table
from rescoring.settings import Reading
from wikirescore.inputs.texts import Lines, joined_by_id, keyed_ids, load_text

# Files; or by name, a file or the lines.
Systems = Sequence[Any] | Mapping[str, Any]


def load_systems(systems: Systems) -> dict[str, Lines]:
    """Return each system's lines, by the name that was given or that its path gives."""
    if isinstance(systems, str | os.PathLike):
        systems = [systems]
    if not isinstance(systems, Mapping):
        names = [str(number) for number in range(1, len(systems) + 1)]
        if all(isinstance(system, str | os.PathLike) for system in systems):
            names = system_names(systems)
        if len(set(names)) < len(names):
            raise InputError("two of the systems' files have the same name; give each once")
        systems = dict(zip(names, systems, strict=True))
    return {str(name): load_text(text, f"the system {name}") for name, text in systems.items()}


def read_systems(systems: Systems, given: Reading, fallback: Reading) -> Table:
    """Return the checked table of the systems, each of which has a line for every sentence."""
    outputs = load_systems(systems)
    if len(outputs) < 2:
        raise InputError("--systems needs two files or more, one for each system")
    first = next(iter(outputs.values()))
    ids = keyed_ids(first.lines)
    texts = [joined_by_id(text, ids, first.origin) for text in outputs.values()]
    count = common_length(texts)
    lines = [aligned_lines(text.lines, text.origin, count, first.origin) for text in texts]
    path = f"{first.origin} and the other systems"
    table = table_of_systems(path, dict(zip(outputs, lines, strict=True)))
    table = settle_reading(replace(table, ids=list(ids) if ids else None), given, fallback)
    origins = [text.origin for text in texts]
    enforce(system_problems(table, origins))
    paths = tuple(str(origin) for origin in origins if os.path.exists(origin))
    return with_baseline(replace(table, input_paths=paths), given.baseline_system)


def common_length(texts: Sequence[Lines]) -> int:
    """Return the number of sentences in texts that should agree with the first.

    Editors leave blank lines at the end, but a last translation can be empty too.
    """
    count = min(len(text.lines) for text in texts)
    first_lines = texts[0].lines
    return len(first_lines) if any(first_lines[count:]) else count
