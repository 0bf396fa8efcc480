"""Forced decoding: the log-probability of given translations."""

import numpy as np
import torch

from kgnmt.decoding.incremental import IncrementalDecoder, InferenceModel
from kgnmt.text.side import END
from rescoring.arrays import Floats, Ints, group_sums
from rescoring.neural.batches import group_by_length
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import PrefixTree, tree_batches
from rescoring.text.tokens import Tokens

# Units in a batch, by device type.
TREE_BATCH_UNITS = {"cpu": 25_000, "cuda": 500_000}
PADDED_BATCH_UNITS = {"cpu": 1_000, "cuda": 30_000}


@torch.inference_mode()
def score_nbest(
    model: InferenceModel, sources: Tokens, targets: Tokens, source_indices: Ints
) -> Floats:
    """Score many translations of each source. A prefix that they share is scored once.

    Args:
        model: The model that scores.
        sources: The unit ids of each source sentence.
        targets: The unit ids of each translation.
        source_indices: For each translation, the index of its source.

    Returns:
        The log-probability of each translation, END included.
    """
    scores = np.empty(len(targets))
    with progress("scoring", len(targets), " hypotheses") as bar:
        for rows in tree_batches(targets.offsets, TREE_BATCH_UNITS[model.device.type]):
            batch_sources, roots = np.unique(source_indices[rows], return_inverse=True)
            batch = targets.take(rows)
            decoder = IncrementalDecoder(model, sources.take(batch_sources))
            tree = PrefixTree.build(batch.ids.astype(np.int32), batch.offsets, roots)
            scores[rows] = _score_tree(decoder, tree, root_count=len(batch_sources))
            bar.update(len(batch))
    return scores


def _score_tree(decoder: IncrementalDecoder, tree: PrefixTree, root_count: int) -> Floats:
    """Return each sentence's log-probability, by one decoder step for each depth of the tree."""
    parents: Ints = np.arange(root_count)
    units: Ints = np.full(root_count, END)
    edge_log_probs = []
    for edges, inner_edges in tree.levels():
        # Indexed at once, so that the whole distribution is freed before the next step.
        log_probs = decoder.advance(parents, units)[tree.parents[edges], tree.symbols[edges]]
        edge_log_probs.append(log_probs)
        parents = tree.parents[inner_edges]
        units = tree.symbols[inner_edges]
    return tree.path_sums(torch.cat(edge_log_probs).cpu().numpy()[:, None])[:, 0]


@torch.inference_mode()
def score_pairs(model: InferenceModel, sources: Tokens, targets: Tokens) -> Floats:
    """Return the log-probability that `model` gives each target, given the source in its row.

    With one translation of each source there is no prefix to share, so this uses padded batches.
    """
    scores = np.empty(len(targets))
    lengths = np.maximum(sources.lengths, targets.lengths)
    batch_units = PADDED_BATCH_UNITS[model.device.type]
    with progress("scoring", len(targets), " hypotheses") as bar:
        for rows in group_by_length(lengths, np.arange(len(targets)), batch_units):
            if len(rows) == 0:
                continue
            batch = targets.take(rows)
            states, units = model.encoder_decoder.teacher_force(sources.take(rows), batch)
            logits = model.output_layer(states)
            log_probs = torch.log_softmax(logits, 1, out=logits).gather(1, units[:, None])[:, 0]
            offsets_with_end = batch.offsets + np.arange(len(rows) + 1)
            scores[rows] = group_sums(log_probs.cpu().numpy(), offsets_with_end)
            bar.update(len(rows))
    return scores
