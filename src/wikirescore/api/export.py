"""Tuned weights as a decoder's own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rescoring.errors import check_choice
from rescoring.nbest.constant_features import constant_features
from rescoring.nbest.least_squares import fit_within_lists
from rescoring.nbest.table import best_rows
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, is_stream, write_atomically
from rescoring.storage.outputs import (
    DECODER_WEIGHTS,
    check_not_an_input,
    check_output_file,
    is_own_output,
    unused_name,
    write_file,
)
from rescoring.weights.decoder_weights import format_cdec
from rescoring.weights.moses_ini import MosesIni, format_moses
from rescoring.weights.weights import Weights
from wikirescore.api.rescore import rescore
from wikirescore.inputs.lists import Nbest
from wikirescore.inputs.scorers import Models
from wikirescore.inputs.settings import Scoring

FORMATTERS = {"moses": format_moses, "cdec": format_cdec}
SCORER_COLUMN = re.compile(r"[A-Za-z]+\d+\.[^_]+")  # also where `score` wrote it into the list


@dataclass(frozen=True)
class Exported:
    """Weights for only the features that the decoder has."""

    text: str
    agreement: float  # the share of the list's sentences whose winner stays the same
    values: Mapping[str, float]
    format: str
    input_paths: tuple[str, ...]

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Write the text. In a moses.ini that is there already, only the weights change."""
        config = None if overwrite or self.format != "moses" else _config_at(path)
        if config is None:
            check_output_file(path, DECODER_WEIGHTS, self.input_paths, overwrite)
            write_file(path, DECODER_WEIGHTS, [self.text.encode()])
            return
        check_not_an_input(path, self.input_paths)
        changed = config.with_weights(self.values).encode()
        before = Path(path).read_bytes()
        if changed != before:
            aside = unused_name(Path(path))
            write_atomically(aside, [before])
            write_atomically(path, [changed])
            log.info(f"{path}: only its weights have changed; the earlier file is {aside.name}")


def _config_at(path: AnyPath) -> MosesIni | None:
    if is_stream(path) or not Path(path).is_file() or is_own_output(Path(path), DECODER_WEIGHTS):
        return None
    try:
        config = MosesIni(Path(path).read_bytes().decode(), path)
    except UnicodeDecodeError:
        return None
    return config if config.has_weights else None


def export(
    nbest: Nbest,
    weights: Weights | AnyPath = "weights.json",
    *,
    format: str = "moses",
    models: Models = (),
    scoring: Scoring | None = None,
) -> Exported:
    """Tuned weights in a decoder's format, from one of its lists.

    A decoder has no feature for its own total or rank, for our word count, or for a scorer's
    column. So their part of the score is refitted to its features, by least squares within the
    lists. That is exact where the part is a weighted sum of them, as the total usually is.

    Args:
        nbest: A list from that decoder, such as the tuning list.
        weights: Weights from `tune`, or their file.
        format: moses or cdec.
        models: Your own code, or models that have moved. The weights name the rest.
        scoring: The device and the cache.

    Returns:
        The decoder's weights, and how often they choose as the tuned ones do.
    """
    check_choice("weights format", format, FORMATTERS)
    rescored = rescore(nbest, weights, models=models, scoring=scoring)
    table = rescored.table
    values = dict(rescored.weights.values)
    added = [n for n in table.names if n in table.added or SCORER_COLUMN.fullmatch(n)]
    foreign = {name: values.pop(name) for name in [*table.derived_names, *added] if name in values}
    if any(foreign.values()):
        left_out = {*added, *constant_features(table)}
        own = [name for name in table.names if name not in left_out]
        features = table.features.matrix[:, [table.names.index(name) for name in own]]
        fit = fit_within_lists(features, table.weighted_sums(foreign), table.offsets)
        for name, extra in zip(own, fit.weights.tolist(), strict=True):
            values[name] = values.get(name, 0) + extra
    same = best_rows(table.weighted_sums(values), table.offsets) == rescored.winners
    inputs = (*table.input_paths, *rescored.weights.input_paths)
    return Exported(FORMATTERS[format](values), float(same.mean()), values, format, inputs)
