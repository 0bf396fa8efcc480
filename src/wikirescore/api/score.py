"""Adding models' scores to a list."""

from typing import Any

from rescoring.checks.lists import source_problems
from rescoring.checks.problems import enforce
from rescoring.nbest.table import Table
from wikirescore.inputs.lists import Nbest, read_nbest
from wikirescore.inputs.scorers import Models, load_scorers, with_scores
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.texts import Texts


def score(
    nbest: Nbest,
    models: Models,
    *,
    scores: Any = None,
    source: Texts | None = None,
    scoring: Scoring | None = None,
) -> Table:
    """Score every hypothesis of a list with each model.

    Args:
        nbest: A list, in any form that `read_nbest` takes.
        models: What --model takes, functions from texts to scores, or `Scorer` objects.
        scores, source: As for `read_nbest`.
        scoring: The device, the cache, and the models' own settings.

    Returns:
        The table with each model's columns added, which `write_nbest` can write.
    """
    table = read_nbest(nbest, scores=scores, source=source)
    scoring = scoring or Scoring()
    enforce(source_problems(table))
    return with_scores(table, load_scorers(models, scoring, table), scoring)
