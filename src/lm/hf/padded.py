"""Scoring by a model's ordinary forward pass over padded batches, which every model can do."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lm.hf.batch import Batch, ProgressCallback, pad_sources, pad_tokens, padded_batches
from rescoring.arrays import Floats, concatenated_ranges

BATCH_TOKENS = {"cpu": 256, "cuda": 2048}  # each has a logit for every token of the vocabulary


def score_padded(model: Any, batch: Batch, on_progress: ProgressCallback) -> Floats:
    """Return the log-probability that `model` gives each label of `batch`.

    `on_progress` is called along the way with the number of newly finished hypotheses.
    """
    lengths = batch.hypotheses.lengths + 1
    widths = lengths
    if batch.sources is not None:
        widths = np.maximum(lengths, batch.sources.lengths[batch.source_rows])
    label_offsets = batch.label_offsets
    log_probs = np.empty(label_offsets[-1])
    for rows in padded_batches(widths, BATCH_TOKENS[model.device.type]):
        log_probs[concatenated_ranges(label_offsets[rows], lengths[rows])] = _score_minibatch(
            model, batch.take(rows)
        )
        on_progress(len(rows))
    return log_probs


def forward_padded(model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    """Run `model` once on the whole of `batch`, with teacher forcing.

    Returns:
        The log-probabilities as (hypotheses, steps, vocabulary), and the labels as (hypotheses,
        steps). The labels are padded with the EOS id.
    """
    width = batch.hypotheses.lengths.max() + 1
    # No step sees a later one, so the padding needs no mask.
    labels, _ = pad_tokens(batch.hypotheses, batch.eos_id, width, model.device)
    bos_column = torch.full_like(labels[:, :1], batch.bos_id)
    decoder_ids = torch.cat([bos_column, labels[:, :-1]], 1)
    if batch.sources is None:
        output = model(input_ids=decoder_ids, use_cache=False)
    else:
        source_ids, source_mask = pad_sources(model, batch.sources.take(batch.source_rows))
        output = model(
            input_ids=source_ids,
            attention_mask=source_mask,
            decoder_input_ids=decoder_ids,
            use_cache=False,
        )
    return output.logits.float().log_softmax(2), labels


def _score_minibatch(model: Any, batch: Batch) -> Floats:
    log_probs, labels = forward_padded(model, batch)
    label_log_probs = log_probs.gather(2, labels[:, :, None])[:, :, 0].cpu().numpy()
    is_label = np.arange(labels.shape[1]) <= batch.hypotheses.lengths[:, None]
    return label_log_probs[is_label]
