"""Trying a model on a few made-up sentences, to find the quickest pass that scores it rightly."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from lm.hf.batch import Batch, ScoringPass
from lm.hf.framing import Framing, as_tokens
from lm.hf.plain import log_probabilities, plain_scores

# They fork, end at different depths, and have sources of different lengths.
HYPOTHESES = [[0], [0, 1, 2], [0, 3, 4], [5, 1]]
ROOTS = [0, 1, 1, 1]
SOURCES = [[4, 3, 2, 1], [5, 0]]
TOKENS = 6
TOLERANCE = 1e-5  # of a sentence's score; float32's rounding is about a tenth of it
LEAK = 1e-3  # nats


def trial_batch(framing: Framing, vocabulary_size: int, has_sources: bool) -> Batch:
    """Tokens from the middle of the vocabulary, away from the special ones at its ends."""
    first = (vocabulary_size - TOKENS) // 2
    hypotheses = as_tokens([[first + token for token in row] for row in HYPOTHESES])
    if not has_sources:
        return Batch(hypotheses, framing.start, framing.end, np.zeros(len(ROOTS), np.int64))
    sources = as_tokens([[first + token for token in row] for row in SOURCES])
    return Batch(hypotheses, framing.start, framing.end, np.array(ROOTS), sources)


def sees_ahead(model: Any, batch: Batch) -> bool:
    """Whether a later token changes an earlier prediction."""
    predictions, _ = log_probabilities(model, batch.take(np.array([1, 2])))
    return bool((predictions[0, :2] - predictions[1, :2]).abs().max() > LEAK)


def choose_pass(model: Any, batch: Batch) -> ScoringPass:
    """The walk down a prefix tree if it agrees with the plain pass, and else the plain pass."""
    expected = plain_scores(model, batch, _ignore)
    choices = [False] if batch.sources is None else [True, False]
    for shares_sources in choices:
        # Another family's cache, or another version's, can fail in any way, even on import.
        with ExitStack() as undo, suppress(Exception):
            from lm.hf.cache import share_sources
            from lm.hf.walk import tree_scores

            if shares_sources:
                share_sources(model, undo)
            if np.allclose(tree_scores(model, batch, _ignore), expected, rtol=TOLERANCE, atol=0):
                undo.pop_all()
                return tree_scores
    return plain_scores


def _ignore(count: int) -> None:
    pass
