"""Scoring by a model's ordinary forward pass over padded batches, which every model can do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lm.hf.batch import Batch, padded, padded_sources
from rescoring.arrays import Floats, offsets_from_lengths
from rescoring.scorers.prefix_tree import tree_batches

BATCH_TOKENS = {"cpu": 256, "cuda": 2048}  # each has a logit for every token of the vocabulary


def plain_scores(model: Any, batch: Batch, advance: Callable[[int], object]) -> Floats:
    """The log-probability of each hypothesis."""
    lengths = batch.hypotheses.lengths + 1
    order = np.argsort(-lengths, stable=True)  # so that there is little padding
    scores = np.empty(len(batch))
    for run in tree_batches(offsets_from_lengths(lengths[order]), BATCH_TOKENS[model.device.type]):
        rows = order[run]
        scores[rows] = _summed(model, batch.take(rows))
        advance(len(rows))
    return scores


def log_probabilities(model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    """The model's predictions, as (hypotheses, steps, vocabulary), and each step's label."""
    width = batch.hypotheses.lengths.max() + 1
    labels, _ = padded(batch.hypotheses, batch.end, width, model.device)
    # No step sees a later one, so the padding needs no mask.
    ids = torch.cat([torch.full_like(labels[:, :1], batch.start), labels[:, :-1]], 1)
    if batch.sources is None:
        output = model(input_ids=ids, use_cache=False)
    else:
        sources, mask = padded_sources(model, batch.sources.take(batch.roots))
        output = model(
            input_ids=sources, attention_mask=mask, decoder_input_ids=ids, use_cache=False
        )
    return output.logits.log_softmax(2), labels


def _summed(model: Any, batch: Batch) -> Floats:
    predictions, labels = log_probabilities(model, batch)
    steps = predictions.gather(2, labels[:, :, None])[:, :, 0].cpu().numpy()
    is_label = np.arange(labels.shape[1]) <= batch.hypotheses.lengths[:, None]
    return steps.sum(1, np.float64, where=is_label)
