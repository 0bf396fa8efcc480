"""Running a transformers model down a prefix tree, one depth at a time.

The model's own cache is reordered to follow the tree, as in beam search. Most nodes take over
their parent's row of it, so little is copied.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from lm.hf.batch import Batch, ProgressCallback, pad_sources
from lm.hf.cache import CacheReorderer
from rescoring.arrays import Floats, Ints

CACHE_ARGUMENTS = ("cache", "cache_params", "past_key_values")  # by family and version


def score_tree(model: Any, batch: Batch, on_progress: ProgressCallback) -> Floats:
    """Return the log-probability that `model` gives each label, computing each prefix once.

    `on_progress` is called at each depth with the number of hypotheses of `batch` that end there.
    """
    to_device = partial(torch.as_tensor, device=model.device)
    parameters = inspect.signature(model.forward).parameters
    cache_argument = next(name for name in CACHE_ARGUMENTS if name in parameters)
    hypotheses = batch.hypotheses
    tree = batch.prefix_tree
    labels = batch.edge_labels()
    ending_counts = np.bincount(hypotheses.lengths).tolist()

    reorderer = CacheReorderer(model, _run_encoder(model, batch))
    node_rows: Ints = np.arange(batch.source_rows.max() + 1)  # in the cache, at this depth
    input_ids = np.full(len(node_rows), batch.bos_id)
    cache = None
    level_log_probs = []
    for (edges, continuing_edges), ending_count in zip(tree.levels(), ending_counts, strict=True):
        inputs = _model_inputs(to_device(input_ids[:, None]), reorderer.encoder_outputs)
        inputs[cache_argument] = cache
        output = model(**inputs, use_cache=True)
        log_probs = output.logits[:, 0].float().log_softmax(1)
        edge_rows = node_rows[tree.parents[edges]]
        level_log_probs.append(log_probs[to_device(edge_rows), to_device(labels[edges])])
        on_progress(ending_count)

        parent_rows = node_rows[tree.parents[continuing_edges]]
        if len(parent_rows):
            node_rows = _assign_cache_rows(parent_rows)
            nodes_by_row = np.argsort(node_rows)
            input_ids = labels[continuing_edges][nodes_by_row]
            cache = output[cache_argument]
            reorderer.reorder(cache, parent_rows[nodes_by_row])

    edge_log_probs = torch.cat(level_log_probs).cpu().numpy()
    return edge_log_probs[tree.token_edges(hypotheses.offsets)]


def _run_encoder(model: Any, batch: Batch) -> tuple[Tensor, ...]:
    """Return the sources' hidden states and attention mask, or () if there are no sources."""
    if batch.sources is None:
        return ()
    ids, mask = pad_sources(model, batch.sources)
    states = model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
    return states, mask


def _model_inputs(ids: Tensor, encoder_outputs: tuple[Tensor, ...]) -> dict[str, Any]:
    if not encoder_outputs:
        return {"input_ids": ids}
    states, mask = encoder_outputs
    return {
        "decoder_input_ids": ids,
        "encoder_outputs": BaseModelOutput(last_hidden_state=states),
        "attention_mask": mask,
    }


def _assign_cache_rows(parent_rows: Ints) -> Ints:
    """Give n nodes the rows 0 to n - 1. A first child keeps its parent's, if that is below n."""
    node_count = len(parent_rows)
    distinct_parent_rows, first_children = np.unique(parent_rows, return_index=True)
    can_keep = distinct_parent_rows < node_count
    rows = np.full(node_count, -1)
    rows[first_children[can_keep]] = distinct_parent_rows[can_keep]
    rows[rows < 0] = np.setdiff1d(np.arange(node_count), distinct_parent_rows)
    return rows
