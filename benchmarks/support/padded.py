"""The baseline for scoring: length-sorted, padded batches through torch's own LSTM."""

import numpy as np
import torch

from benchmarks.support.common import timed


class Padded:
    def __init__(self, network, tokens, classes, normalise=True):
        self.normalise = normalise
        self.network, self.tokens, self.classes = network, tokens, classes
        self.device = next(network.parameters()).device

    def batches(self, size, words):
        """Evenly spaced batches of the whole sorted list, which have as little padding as it."""
        order = np.argsort(self.tokens.lengths, kind="stable")
        step = max(1, len(self.tokens.ids) // words)
        return np.split(order, range(size, len(order), size))[step // 2 :: step]

    @torch.inference_mode()
    def score(self, rows):
        sentences = self.tokens.take(rows)
        steps = np.arange(sentences.lengths.max() + 1)
        padded = {}
        for factor, table in self.classes.items():
            ids = np.zeros((len(rows), len(steps) + 1), np.int64)
            ids[:, 1:][steps < sentences.lengths[:, None]] = table[sentences.ids]
            padded[factor] = torch.from_numpy(ids.T.copy()).to(self.device)
        counted = torch.from_numpy(steps[:, None] <= sentences.lengths).to(self.device)
        hidden = self.network({factor: ids[:-1] for factor, ids in padded.items()})
        columns = [
            (self.word_scores(layer, hidden, padded[factor][1:]).double() * counted).sum(0)
            for factor, layer in self.network.outputs.items()
        ]
        return torch.stack(columns, 1).cpu().numpy()

    def word_scores(self, layer, hidden, targets):
        if self.normalise:
            return layer(hidden).log_softmax(2).gather(2, targets[:, :, None])[..., 0]
        return torch.einsum("tbk,tbk->tb", hidden, layer.weight[targets]) + layer.bias[targets]

    def seconds(self, size, words):
        """For the whole list, from a sample of about this many words."""
        batches = self.batches(size, words)
        self.score(batches[0])
        taken = timed(lambda: list(map(self.score, batches)))[0]
        return (
            taken
            * (self.tokens.lengths + 1).sum()
            / (self.tokens.lengths[np.concatenate(batches)] + 1).sum()
        )

    def best_size(self, sizes, words):
        return min(sizes, key=lambda size: self.seconds(size, words))

    def largest_error(self, scores, words):
        return max(abs(self.score(rows) - scores[rows]).max() for rows in self.batches(16, words))
