"""Running a transformers model down a prefix tree, one depth at a time.

The model's own cache is reordered to follow the tree, as in beam search. Most nodes take over
their parent's row of it, so little is copied.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from lm.hf.batch import Batch, padded_sources
from lm.hf.cache import CacheFollower
from rescoring.arrays import Floats, Ints
from rescoring.scorers.prefix_tree import PrefixTree

CACHE_NAMES = ("cache", "cache_params", "past_key_values")  # by family and version


def tree_scores(model: Any, batch: Batch, advance: Callable[[int], object]) -> Floats:
    """The log-probability of each hypothesis. A prefix that several share is computed once."""
    put = partial(torch.as_tensor, device=model.device)
    parameters = inspect.signature(model.forward).parameters
    cache_name = next(name for name in CACHE_NAMES if name in parameters)
    hypotheses = batch.hypotheses
    tree = PrefixTree.build(hypotheses.ids + 1, hypotheses.offsets, batch.roots)
    labels = np.where(tree.symbols, tree.symbols - 1, batch.end)
    endings = np.bincount(hypotheses.lengths).tolist()

    follower = CacheFollower(model, _encoded(model, batch))
    rows: Ints = np.arange(batch.roots.max() + 1)  # of each node of this depth
    tokens = np.full(len(rows), batch.start)
    cache = None
    scores = []
    for (edges, onward), ended in zip(tree.levels(), endings, strict=True):
        inputs = _inputs(put(tokens[:, None]), follower.encoded)
        output = model(**inputs, **{cache_name: cache}, use_cache=True)
        predictions = output.logits[:, 0].log_softmax(1)
        scores.append(predictions[put(rows[tree.parents[edges]]), put(labels[edges])])
        advance(ended)

        parent_rows = rows[tree.parents[onward]]
        if len(parent_rows):
            rows = _inherit(parent_rows)
            order = np.argsort(rows)
            tokens = labels[onward][order]
            cache = output[cache_name]
            follower.follow(cache, parent_rows[order])
    return tree.path_sums(torch.cat(scores).cpu().numpy()[:, None])[:, 0]


def _encoded(model: Any, batch: Batch) -> tuple[Tensor, ...]:
    """Each source's states and mask, if there are sources."""
    if batch.sources is None:
        return ()
    ids, mask = padded_sources(model, batch.sources)
    return model.get_encoder()(input_ids=ids, attention_mask=mask)[0], mask


def _inputs(ids: Tensor, encoded: tuple[Tensor, ...]) -> dict[str, Any]:
    if not encoded:
        return {"input_ids": ids}
    states, mask = encoded
    return {
        "decoder_input_ids": ids,
        "encoder_outputs": BaseModelOutput(last_hidden_state=states),
        "attention_mask": mask,
    }


def _inherit(parent_rows: Ints) -> Ints:
    """Rows 0 to n - 1 for n nodes. A first child keeps its parent's, if that is one of them."""
    count = len(parent_rows)
    kept, heirs = np.unique(parent_rows, return_index=True)
    rows = np.full(count, -1)
    rows[heirs[kept < count]] = kept[kept < count]
    rows[rows < 0] = np.setdiff1d(np.arange(count), kept)
    return rows
