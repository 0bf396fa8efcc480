"""Scoring a small prefix tree in one forward pass, by an attention mask of each node's ancestors.

Going depth by depth reads all the weights for every few rows, which is most of one sentence's time.
"""

from typing import Any

import numpy as np
import torch

from lm.hf.batch import Batch, ProgressCallback
from rescoring.arrays import Floats
from rescoring.scorers.prefix_tree import PrefixTree

MAX_NODES = 1024
# A model with any of these attends to a window, which a mask of ours would replace or misplace.
WINDOW_KEYS = ("sliding_window", "window_size", "attention_chunk_size", "max_position_embeddings")


def max_nodes(config: Any) -> int:
    """Return the largest tree that a model with this config can take at once."""
    windows = (getattr(config, key, None) for key in WINDOW_KEYS)
    return min(
        [MAX_NODES, *(window for window in windows if isinstance(window, int) and window > 0)]
    )


def score_masked_tree(model: Any, batch: Batch, on_progress: ProgressCallback) -> Floats:
    """A `ScoringPass` for a causal model."""
    tree = batch.prefix_tree
    labels = batch.edge_labels()
    edge_nodes, node_edges, depths = _number_nodes(tree)
    is_ancestor = np.eye(len(depths), dtype=bool)
    for node, parent in enumerate(edge_nodes[node_edges].tolist(), 1):
        is_ancestor[node] |= is_ancestor[parent]

    def to_device(array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=model.device)

    mask = torch.where(to_device(is_ancestor), 0, torch.finfo(model.dtype).min).to(model.dtype)
    logits = model(
        input_ids=to_device(np.append(batch.bos_id, labels[node_edges]))[None],
        position_ids=to_device(depths)[None],
        attention_mask=mask[None, None],
        use_cache=False,
    ).logits[0]
    log_probs = logits.float().log_softmax(1)[to_device(edge_nodes), to_device(labels)]
    on_progress(len(batch))
    return log_probs.cpu().numpy()[tree.token_edges(batch.hypotheses.offsets)]


def _number_nodes(tree: PrefixTree) -> tuple[Any, Any, Any]:
    """Return the node that each edge leaves, the edge into each node but the root, and depths."""
    edge_nodes = np.empty(len(tree.parents), np.int64)
    node_edges: list[int] = []
    depths = [0]
    first_node = 0  # of the current depth
    for depth, (edges, continuing) in enumerate(tree.levels(), 1):
        edge_nodes[edges] = first_node + tree.parents[edges]
        first_node = len(depths)
        node_edges += range(continuing.start, continuing.stop)
        depths += [depth] * (continuing.stop - continuing.start)
    return edge_nodes, np.array(node_edges, np.int64), np.array(depths)
