"""Probing a model with a few made-up sentences, to find its quickest correct scoring pass."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch

from lm.hf.batch import Batch, ScoringPass, tokens_from_ids
from lm.hf.framing import HypothesisTokenizer
from lm.hf.padded import forward_padded, score_padded
from lm.hf.tree_mask import score_masked_tree
from rescoring.arrays import Floats, group_sums
from rescoring.text.tokens import Tokens

# They fork, end at different depths, and have sources of different lengths.
HYPOTHESES = [[0], [0, 1, 2], [0, 3, 4], [5, 1]]
SOURCE_ROWS = [0, 1, 1, 1]
SOURCES = [[4, 3, 2, 1], [5, 0]]
DISTINCT_TOKENS = 6
RELATIVE_TOLERANCE = 1e-5  # of a sentence's score; float32's rounding is about a tenth of it
LEAK_TOLERANCE = 1e-3  # nats
# The same for a model in half precision.
HALF_RELATIVE_TOLERANCE = 5e-3
HALF_LEAK_TOLERANCE = 0.5


def make_probe_batch(
    tokenizer: HypothesisTokenizer, vocabulary_size: int, has_sources: bool
) -> Batch:
    """Return the probe sentences for a model, with sources if it `has_sources`.

    Their tokens come from the middle of the vocabulary, away from the special ones at its ends.
    `tokenizer` gives the BOS and EOS ids.
    """
    first_id = (vocabulary_size - DISTINCT_TOKENS) // 2

    def shift_ids(rows: list[list[int]]) -> Tokens:
        return tokens_from_ids([[first_id + token for token in row] for row in rows])

    sources = None
    source_rows = np.zeros(len(HYPOTHESES), np.int64)
    if has_sources:
        sources = shift_ids(SOURCES)
        source_rows = np.array(SOURCE_ROWS)
    return Batch(shift_ids(HYPOTHESES), tokenizer.start, tokenizer.end, source_rows, sources)


def sees_future_tokens(model: Any, probe: Batch) -> bool:
    """Return whether a later token of the `probe` batch changes an earlier prediction."""
    # These two have the same source and first token, so their first two steps must agree.
    log_probs, _ = forward_padded(model, probe.take(np.array([1, 2])))
    difference = log_probs[0, :2] - log_probs[1, :2]
    tolerance = LEAK_TOLERANCE if model.dtype == torch.float32 else HALF_LEAK_TOLERANCE
    return bool(difference.abs().max() > tolerance)


def choose_scoring_pass(model: Any, probe: Batch) -> ScoringPass:
    """Return the prefix-tree pass if it agrees with the padded pass on `probe`, else the latter.

    If the tree pass also works with shared sources, `model` is left with that attention.
    """
    expected = score_padded(model, probe, _ignore_progress)
    sharing_choices = [False] if probe.sources is None else [True, False]
    for shares_sources in sharing_choices:
        # Another family's cache, or another version's, can fail in any way, even on import.
        with ExitStack() as undo, suppress(Exception):
            from lm.hf.cache import share_sources
            from lm.hf.walk import score_tree

            if shares_sources:
                share_sources(model, undo)
            if _agree(model, probe, score_tree(model, probe, _ignore_progress), expected):
                undo.pop_all()
                return score_tree
    return score_padded


def takes_tree_masks(model: Any, probe: Batch) -> bool:
    """Return whether `score_masked_tree` agrees with the padded pass on `probe`."""
    if probe.sources is None:
        with suppress(Exception):  # a model without attention, or with its own mask
            actual = score_masked_tree(model, probe, _ignore_progress)
            return _agree(model, probe, actual, score_padded(model, probe, _ignore_progress))
    return False


def _agree(model: Any, probe: Batch, actual: Floats, expected: Floats) -> bool:
    tolerance = RELATIVE_TOLERANCE if model.dtype == torch.float32 else HALF_RELATIVE_TOLERANCE
    offsets = probe.label_offsets
    return np.allclose(
        group_sums(actual, offsets), group_sums(expected, offsets), rtol=tolerance, atol=0
    )


def _ignore_progress(count: int) -> None:
    pass
