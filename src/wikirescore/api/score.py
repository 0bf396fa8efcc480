"""Adding models' scores to a list."""

from rescoring.checks.lists import source_problems
from rescoring.checks.problems import enforce
from rescoring.nbest.table import Table
from wikirescore.inputs.lists import Nbest, read_nbest
from wikirescore.inputs.scorers import Models, load_scorers, with_scores
from wikirescore.inputs.settings import Scoring


def score(nbest: Nbest, models: Models, *, scoring: Scoring | None = None) -> Table:
    """Score every hypothesis of a list with each model.

    Args:
        nbest: An n-best list's path, or a table from `read_nbest`.
        models: What --model takes, functions from texts to scores, or `Scorer` objects.
        scoring: The device, the cache, and the models' own settings.

    Returns:
        The table with each model's columns added, which `write_nbest` can write.
    """
    table = read_nbest(nbest)
    scoring = scoring or Scoring()
    enforce(source_problems(table))
    return with_scores(table, load_scorers(models, scoring, table), scoring)
