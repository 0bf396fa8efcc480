"""The log-probability of given translations."""

import numpy as np
import torch

from kgnmt.decoding.stepper import Ready, Stepper
from kgnmt.text.side import END
from rescoring.arrays import Floats, Ints, group_sums
from rescoring.neural.batches import group_by_length
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import PrefixTree, tree_batches
from rescoring.text.tokens import Tokens

TREE_UNITS = {"cpu": 25_000, "cuda": 500_000}
PADDED_UNITS = {"cpu": 1_000, "cuda": 30_000}


@torch.inference_mode()
def shared_scores(ready: Ready, sources: Tokens, targets: Tokens, sentences: Ints) -> Floats:
    """For many translations of each source. `sentences` holds each target's source."""
    scores, device = np.empty(len(targets)), ready.route.device
    with progress("scoring", len(targets), " hypotheses") as bar:
        for rows in tree_batches(targets.offsets, TREE_UNITS[device.type]):
            distinct, roots = np.unique(sentences[rows], return_inverse=True)
            part, stepper = targets.take(rows), Stepper(ready, sources.take(distinct))
            tree = PrefixTree.build(part.ids.astype(np.int32), part.offsets, roots)
            parents: Ints = np.arange(len(distinct))
            units: Ints = np.full(len(distinct), END)
            found = []
            for edges, onward in tree.levels():
                found.append(
                    stepper.advance(parents, units)[tree.parents[edges], tree.symbols[edges]]
                )
                parents, units = tree.parents[onward], tree.symbols[onward]
            scores[rows] = tree.path_sums(torch.cat(found).cpu().numpy()[:, None])[:, 0]
            bar.update(len(part))
    return scores


@torch.inference_mode()
def paired_scores(ready: Ready, sources: Tokens, targets: Tokens) -> Floats:
    """For one translation of each source, where there is nothing to share."""
    scores, lengths = np.empty(len(targets)), np.maximum(sources.lengths, targets.lengths)
    size = PADDED_UNITS[ready.route.device.type]
    with progress("scoring", len(targets), " hypotheses") as bar:
        for rows in filter(len, group_by_length(lengths, np.arange(len(targets)), size)):
            part = targets.take(rows)
            states, units = ready.route.states(sources.take(rows), part)
            logits = ready.output(states)
            found = torch.log_softmax(logits, 1, out=logits).gather(1, units[:, None])[:, 0]
            scores[rows] = group_sums(found.cpu().numpy(), part.offsets + np.arange(len(rows) + 1))
            bar.update(len(rows))
    return scores
