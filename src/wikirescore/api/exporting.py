"""Tuned weights as a decoder's own."""

from dataclasses import dataclass

import numpy as np

from rescoring.arrays import group_of, group_sums
from rescoring.errors import check_choice
from rescoring.files import AnyPath
from rescoring.formats.decoder_weights import format_cdec, format_moses
from rescoring.table import best_rows
from rescoring.weights import Weights
from wikirescore.api.choosing import rescore
from wikirescore.api.lists import Nbest
from wikirescore.api.scoring import Models
from wikirescore.api.settings import Scoring

FORMATTERS = {"moses": format_moses, "cdec": format_cdec}


@dataclass(frozen=True)
class Exported:
    text: str
    agreement: float  # the share of the list's sentences whose winner stays the same


def export(
    nbest: Nbest,
    weights: Weights | AnyPath = "weights.json",
    *,
    format: str = "moses",
    models: Models = (),
    scoring: Scoring | None = None,
) -> Exported:
    """A decoder has no feature for its own total or rank, or for our word count.

    So their part of the score is refitted to the real features, by least squares within the lists.
    That is exact where the total is a weighted sum of them.
    """
    check_choice("weights format", format, FORMATTERS)
    rescored = rescore(nbest, weights, models=models, scoring=scoring)
    table, values = rescored.table, dict(rescored.weights.values)
    derived = {name: values.pop(name) for name in table.derived_names if name in values}
    if any(derived.values()):
        own = [name for name in table.names if name not in table.added]
        matrix = np.column_stack([*map(table.column, own), table.weighted_sums(derived)])
        means = group_sums(matrix, table.offsets) / np.diff(table.offsets).clip(min=1)[:, None]
        matrix -= means[group_of(table.offsets)]
        rows = np.ones(len(matrix), bool)
        for _ in range(3):  # rows with a penalty that the decoder does not print are outliers
            fitted = np.linalg.lstsq(matrix[rows, :-1], matrix[rows, -1], rcond=1e-9)[0]
            errors = abs(matrix[:, :-1] @ fitted - matrix[:, -1])
            rows = errors <= 5 * np.quantile(errors, 0.75)
        for name, extra in zip(own, fitted.tolist(), strict=True):
            values[name] = values.get(name, 0) + extra
    same = best_rows(table.weighted_sums(values), table.offsets) == rescored.winners
    return Exported(FORMATTERS[format](values), float(same.mean()))
