"""Rescoring: from a list and weights to the best translations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rescoring.checks.problems import enforce
from rescoring.errors import InputError
from rescoring.formats.shortlist import read_shortlist
from rescoring.nbest.table import RANK, Table
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import Weights
from wikirescore.api.rescored import Rescored
from wikirescore.inputs.arguments import Paths, as_list, is_given
from wikirescore.inputs.hand_weights import weights_by_name, with_named_scorers
from wikirescore.inputs.lists import Nbest, problems_of, read_nbest, with_any_references
from wikirescore.inputs.pruning import score_in_stages
from wikirescore.inputs.scorers import Models, load_scorers, records_of, with_scores
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.systems import Systems
from wikirescore.inputs.texts import Texts
from wikirescore.inputs.tuned_scorers import reload_scorers

# Weights, their file, what `tune` returned, or a weight for each of some names.
AnyWeights = Weights | AnyPath | Mapping[str, float] | Any


def rescore(
    nbest: Nbest = (),
    weights: AnyWeights = "weights.json",
    *,
    models: Models = (),
    by: str | Sequence[str] = (),
    refs: Texts = (),
    scores: Any = None,
    source: Texts | None = None,
    systems: Systems = (),
    pseudo_refs: Nbest | None = None,
    columns: Paths = (),
    reading: Reading | None = None,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
    best_only: bool = False,
) -> Rescored:
    """Score a list with the models that the weights name, and choose each sentence's best.

    Args:
        nbest: A list, in any form that `read_nbest` takes.
        weights: What `tune` returned, its weights or their file; a moses.ini or cdec file; or
            weights by hand, as in {"decoder total": 1, "consensus": 0.5}.
        models: Your own code, or models that have moved. With weights by hand, all the models.
        by: Features or models whose plain sum chooses, in place of any weights.
        refs: References, which are checked against the list and kept in the result.
        scores, source, systems, pseudo_refs: As for `read_nbest`.
        columns: Files of your own scores, as in tuning.
        reading: How to read the list, where it differs from the tuning list.
        scoring: The device and the cache. With weights by hand, the models' settings too.
        matching: How the list is compared with `refs`. By default, as in tuning.
        best_only: Only the translations and changes are wanted. A large list that needs no
            model is then streamed, and the result's table lacks the other rows.

    Returns:
        The translations, with every hypothesis's new score.
    """
    scoring = scoring or Scoring()
    summed: list[str] = as_list(by)
    by_hand = dict.fromkeys(summed, 1.0) or (weights if isinstance(weights, Mapping) else None)
    weights = as_weights(weights) if by_hand is None else Weights({})
    matching = matching or weights.matching
    if best_only and by_hand is None and not (weights.scorers or columns or systems):
        nbest = _shortlist(nbest, weights, reading or Reading(), has_references=is_given(refs))
    table = read_nbest(
        nbest,
        scores=scores,
        source=source,
        systems=systems,
        pseudo_refs=pseudo_refs,
        columns=columns,
        reading=reading,
        fallback=weights.reading,
    )
    table, references = with_any_references(table, refs, matching)
    needs_order = bool((by_hand or weights.values).get(RANK))
    enforce(problems_of(table, references, matching, needs_order))
    if by_hand is None:
        weights.check(table)
        loaded = reload_scorers(weights, models, scoring)
        table = score_in_stages(
            table, loaded, weights.pruning, partial(with_scores, scoring=scoring)
        )
        weights.check_scored(table)
    else:
        loaded = load_scorers(with_named_scorers(models, list(by_hand)), scoring, table)
        table = with_scores(table, loaded, scoring)
        weights = weights_by_name(by_hand, table, records_of(loaded))
    return replace(apply_weights(table, weights), references=references)


def as_weights(weights: AnyWeights) -> Weights:
    """The weights themselves, those of what `tune` returned, or those in a file."""
    weights = getattr(weights, "weights", weights)
    if isinstance(weights, Weights):
        return weights
    if not isinstance(weights, str | os.PathLike):
        raise InputError(f"the weights must be a file or a mapping, not {type(weights).__name__}")
    return Weights.load(weights)


def _shortlist(nbest: Nbest, weights: Weights, reading: Reading, has_references: bool) -> Nbest:
    """Each sentence's first and best rows if the list can be streamed, else `nbest` itself."""
    if not isinstance(nbest, str | os.PathLike):
        return nbest
    table = read_shortlist(nbest, weights.values, reading, weights.reading)
    # Without totals, the decoder's score rests on the order of the lines, which must be checked.
    if table is None or (has_references and table.totals is None):
        return nbest
    return table


def apply_weights(table: Table, weights: Weights) -> Rescored:
    """Sum each row's weighted columns. The table must have the models' columns already."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = table.weighted_sums(weights.values)
    overflows = np.flatnonzero(~np.isfinite(scores))
    if len(overflows):
        line_number = table.hypotheses.line_numbers[overflows[0]]
        raise InputError.at(table.path, line_number, "its score overflows; mend the line")
    return Rescored(table, weights, scores)
