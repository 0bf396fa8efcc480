"""Next-word prediction: the language model's loss and perplexity."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lm.corpus import Corpus
from lm.factors.lexicon import BOUNDARY, Lexicon
from lm.network import Network
from lm.training.softmax import SampledSoftmax, exact_softmax
from rescoring.arrays import Floats, Ints
from rescoring.neural.batches import DeviceText, filled, group_by_length, predictions, send
from rescoring.neural.settings import Training
from rescoring.neural.step import Batch

FACTOR_WEIGHT = 0.5  # of each other factor's loss, beside the word's
VALIDATION_WORDS = {"cpu": 512, "cuda": 4096}


class Prediction:
    """The task of a network that is already on its device. `topics` gives sentences' vectors."""

    def __init__(
        self,
        network: Network,
        corpus: Corpus,
        lexicon: Lexicon,
        settings: Training,
        topics: Callable[[Ints], Floats] | None = None,
    ) -> None:
        self.network = network
        self.tokens = corpus.tokens
        self.settings = settings
        self.topics = topics
        self.device = next(network.parameters()).device
        self.batch_words = settings.batch_words or 1
        self.training_rows, self.validation_rows = corpus.split()
        # One more word stands for the boundary.
        self.text = DeviceText(corpus.tokens, self.device, end=len(corpus.tokens.words))
        classes = lexicon.encode(corpus.tokens.words)
        self.classes = {
            factor: torch.tensor(np.append(table, BOUNDARY), device=self.device).long()
            for factor, table in classes.items()
        }
        self.outputs = cast(dict[str, nn.Linear], dict(network.outputs.items()))
        self.softmaxes = {}
        for factor, layer in self.outputs.items():
            counts = np.bincount(classes[factor], corpus.counts, lexicon.size(factor))
            counts[BOUNDARY] = len(corpus.tokens)
            self.softmaxes[factor] = SampledSoftmax(counts, settings.samples, self.device)
            with torch.no_grad():  # start from the unigram model
                layer.bias.copy_(torch.from_numpy(np.log((counts + 0.5) / (counts + 0.5).sum())))

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        rows = rng.permutation(self.training_rows)
        batches = group_by_length(self.tokens.lengths, rows, self.batch_words)
        return [batches[i] for i in rng.permutation(len(batches))]

    def batch(self, rows: Ints) -> Batch:
        return {"prediction": self._inputs(rows)}

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        hidden, targets, weights = self.states(*inputs)
        total = torch.zeros((), device=self.device)
        for factor, layer in self.outputs.items():
            losses, normalisers = self.softmaxes[factor](layer, hidden, targets[factor])
            if self.settings.self_normalise:
                losses = losses + self.settings.self_normalise * normalisers**2
            total = total + (losses * weights).sum() * (1 if factor == "word" else FACTOR_WEIGHT)
        return total / self.batch_words

    def perplexity(self) -> dict[str, float]:
        losses, _ = self._held_out_means()
        return dict(zip(self.outputs, losses.exp().tolist(), strict=True))

    @torch.no_grad()
    def centre_normalisers(self) -> None:
        """Shift the biases so that the mean log-normaliser is 0. No probability changes."""
        self.network.eval()
        for layer, mean in zip(self.outputs.values(), self._held_out_means()[1], strict=True):
            layer.bias.sub_(mean.item())

    def states(
        self, words: Tensor, mask: Tensor, topics: Tensor | None = None
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """For each prediction, the state before it, its class under each factor, and its weight."""
        words = words.T  # (time, sentences)
        before = words.roll(1, 0)  # the last step is always the boundary
        inputs = {factor: self.classes[factor][before] for factor in self.network.embeddings}
        places, weights = predictions(mask.T)
        hidden = self.network(inputs, topics).flatten(0, 1).index_select(0, places)
        wanted = words.flatten()[places]
        return hidden, {factor: self.classes[factor][wanted] for factor in self.outputs}, weights

    def _inputs(self, rows: Ints) -> list[Tensor]:
        rows, is_real = filled(rows, self.device)
        words, mask = self.text.padded(rows, self.network.architecture.reverse)
        inputs = [words, mask & send(is_real[:, None], self.device)]
        if self.topics:  # made on the host, since an index's vectors need not fit on the device
            inputs.append(send(self.topics(rows), self.device))
        return inputs

    def _held_out_means(self) -> Tensor:
        """The mean loss, and the mean log-normaliser, of each factor."""
        size = VALIDATION_WORDS[self.device.type]
        sums = []
        for rows in group_by_length(self.tokens.lengths, self.validation_rows, size):
            hidden, targets, weights = self.states(*self._inputs(rows))
            by_factor = [
                torch.stack(exact_softmax(layer, hidden, targets[factor]))
                for factor, layer in self.outputs.items()
            ]
            sums.append((torch.stack(by_factor, 1).double() * weights).sum(2))
        count = (self.tokens.lengths[self.validation_rows] + 1).sum()
        return torch.stack(sums).sum(0) / int(count)
