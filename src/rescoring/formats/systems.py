"""Several systems' translations of the same sentences, as one list."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.cells import feature_label, text_spans
from rescoring.formats.rows import report_lines
from rescoring.kernels.spans import as_array, intern
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath

SYSTEM = "system"
MAX_SYSTEMS = 200

Text = TypeVar("Text", str, list[str])  # whole, or in pieces


def system_column(name: str) -> str:
    """Return the feature that is 1 for every hypothesis that equals this system's."""
    return Column(SYSTEM, name).name


def system_names(paths: Sequence[AnyPath]) -> list[str]:
    """Name each system by what tells its path from the others: dev/big.en and dev/small.en."""
    pieces = [re.split(r"([/\\._])", str(path)) for path in paths]
    names = [feature_label("".join(part).strip("/\\._")) for part in distinctive_parts(pieces)]
    if "-" in names or len(set(names)) < len(names):
        return [feature_label(Path(path).name) for path in paths]
    return names


def table_of_systems(path: str, outputs: Mapping[str, Sequence[str]]) -> Table:
    """Return the list of each named system's lines, of which all must have equally many."""
    system_count = len(outputs)
    if not 2 <= system_count <= MAX_SYSTEMS:
        raise InputError(f"{path}: give from 2 to {MAX_SYSTEMS} systems, with different names")
    texts = [text for texts in zip(*outputs.values(), strict=True) for text in texts]
    sentences = np.arange(len(texts)) // system_count
    with report_lines(path, lambda row: sentences[row] + 1):
        data, spans = text_spans(texts, "translation")
    count = len(texts) // system_count
    table = Candidates(path, data, spans, sentences + 1, sentences, count).to_table()
    return as_systems(table, tuple(map(feature_label, outputs)))


def as_systems(table: Table, names: tuple[str, ...]) -> Table:
    """Take each sentence's hypotheses for the outputs of the systems with these names, in order.

    Equal outputs all stay, and each has the features of every system that agrees with it. So a
    weight is that system's vote, and consensus counts them all.
    """
    if (np.diff(table.offsets) != len(names)).any():
        raise InputError(
            f"{table.path}: give a text from each of {', '.join(names)}, in that order"
        )
    text_ids, _ = intern(as_array(table.hypotheses.data), *table.hypotheses.text)
    text_ids = text_ids.reshape(-1, len(names))
    votes = text_ids[:, :, None] == text_ids[:, None, :]
    features = replace(
        table.features,
        names=tuple(map(system_column, names)),
        matrix=votes.reshape(-1, len(names)).astype(np.float64),
    )
    return replace(table, features=features, totals=None, reading=Reading(systems=names))


def with_baseline(table: Table, name: str | None) -> Table:
    """Return the systems' table with this one's output as the first choice."""
    names = table.reading.systems
    ranks = np.arange(len(names))
    if name in names:
        ranks = np.argsort(np.argsort(ranks != names.index(name), stable=True))
    return replace(
        table,
        ranks=np.tile(ranks, table.sentence_count),
        reading=msgspec.structs.replace(table.reading, baseline_system=name),
    )


def with_systems_like(table: Table, expected: Reading) -> Table:
    """Name a table's systems as the tuning list's were named, in whatever order they came."""
    names, tuned = table.reading.systems, expected.systems
    if not tuned:
        return table
    if len(names) != len(tuned):
        raise InputError(
            f"{table.path}: the weights are for the {len(tuned)} systems {', '.join(tuned)}; "
            "give a file of each with --systems"
        )
    matches = _match_names(names, tuned)
    new_names = tuple(matches[name] for name in names)
    columns = {system_column(old): system_column(new) for old, new in matches.items()}
    features = replace(table.features, names=tuple(columns.get(n, n) for n in table.names))
    reading = msgspec.structs.replace(table.reading, systems=new_names)
    table = replace(table, features=features, reading=reading)
    return with_baseline(table, expected.baseline_system)


def _match_names(names: Sequence[str], tuned: Sequence[str]) -> dict[str, str]:
    """Match equal names, or else those that differ as dev-big does from test-big."""
    for keys, tuned_keys in ((names, tuned), (distinctive_parts(names), distinctive_parts(tuned))):
        if set(keys) == set(tuned_keys) and len(set(keys)) == len(keys):
            by_key = dict(zip(tuned_keys, tuned, strict=True))
            return {name: by_key[key] for name, key in zip(names, keys, strict=True)}
    new = [name for name in names if name not in tuned]
    missing = [name for name in tuned if name not in names]
    renamed = dict(zip(new, missing, strict=True))
    pairs = ", ".join(f"{name} for {tuned_name}" for name, tuned_name in renamed.items())
    log.warning(f"the systems' names differ from those in tuning; by their order, taking {pairs}")
    return {name: renamed.get(name, name) for name in names}


def distinctive_parts(texts: Sequence[Text]) -> list[Text]:
    """Return the texts without the prefix and the suffix that they all have in common."""
    prefix_length = len(os.path.commonprefix(texts))
    tails = [text[prefix_length:] for text in texts]
    suffix_length = len(os.path.commonprefix([tail[::-1] for tail in tails]))
    return [tail[: len(tail) - suffix_length] for tail in tails]
