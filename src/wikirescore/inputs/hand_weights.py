"""Weights that a user gives by name, with no tuning."""

import math
from collections.abc import Mapping, Sequence

from rescoring.errors import InputError
from rescoring.nbest.column import Column
from rescoring.nbest.table import SCORE, TOTAL, Table
from rescoring.scorers.protocol import AGREEMENT, OOV_COLUMN
from rescoring.weights.weights import ScorerRecord, Weights
from tuning.columns import matching_names
from wikirescore.inputs.arguments import as_list
from wikirescore.inputs.scorer_registry import needs_no_model
from wikirescore.inputs.scorers import Model, Models, names_of

# These outputs are no part of a log-probability, so only their own names select them for a sum.
NOT_SUMMED = (OOV_COLUMN, "tokens", "unigram", "bigrams", "trigrams", "fourgrams", "names")


def with_named_scorers(models: Models, patterns: Sequence[str]) -> list[Model]:
    """The models, and any scorer such as `consensus` that a weight names and that needs no file."""
    model_list: list[Model] = as_list(models)
    named = [pattern.lower() for pattern in patterns if needs_no_model(pattern.lower())]
    return [*model_list, *(name for name in dict.fromkeys(named) if name not in model_list)]


def weights_by_name(
    given: Mapping[str, float], table: Table, scorers: Mapping[str, ScorerRecord]
) -> Weights:
    """Give each column the weight of the name that selects it, and the rest 0.

    A name is a column's, a pattern, or a scorer's. A column's own name comes before the others.
    """
    values = dict.fromkeys(table.names, 0.0)
    for pattern in sorted(given, key=lambda pattern: pattern in table.all_names):
        weight = given[pattern]
        if isinstance(weight, str) or not math.isfinite(weight):
            raise InputError(f"the weight of {pattern} is {weight!r}; give a finite number")
        values.update(dict.fromkeys(_selected_columns(pattern, table, scorers), float(weight)))
    return Weights(values, scorers=scorers, reading=table.reading)


def _selected_columns(pattern: str, table: Table, scorers: Mapping[str, ScorerRecord]) -> list[str]:
    if pattern in table.all_names:
        return [pattern]
    spelling = " ".join(pattern.casefold().split())
    if spelling in (TOTAL, SCORE.lower()) and table.totals is None:
        raise InputError(f"{table.path}: has no scores from the decoder, so they cannot be weighed")
    if respelt := [name for name in table.all_names if name.casefold() == spelling]:
        return respelt
    # A model may be named as it was given, alone or before one of its outputs.
    model, _, output = spelling.rpartition(".")
    names = []
    for scorer, record in scorers.items():
        aliases = {alias.casefold() for alias in names_of(scorer, record)}
        if spelling.rstrip("/") in aliases:
            names += _summed(matching_names(scorer, table.names))
        elif model in aliases and Column(scorer, output).name in table.names:
            names.append(Column(scorer, output).name)
    return names or _summed(matching_names(pattern, table.all_names))


def _summed(names: Sequence[str]) -> list[str]:
    summed = [name for name in names if Column.named(name).output not in NOT_SUMMED]
    return [name for name in summed if f".{AGREEMENT}" not in name] or list(names)
