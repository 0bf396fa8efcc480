"""Next-word prediction: the language model's loss and perplexity."""

from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lm.corpus import Corpus
from lm.factors.lexicon import BOUNDARY, Lexicon
from lm.network import Network
from lm.settings import Training
from lm.training.batches import Batch, group_by_length
from lm.training.softmax import SampledSoftmax, exact_softmax
from rescoring.arrays import Floats, Ints

FACTOR_WEIGHT = 0.5  # of each other factor's loss, beside the word's


class Prediction:
    def __init__(
        self,
        network: Network,
        corpus: Corpus,
        lexicon: Lexicon,
        settings: Training,
        topics: Callable[[Ints], Floats] | None = None,
    ) -> None:
        self.network, self.tokens, self.settings, self.topics = (
            network,
            corpus.tokens,
            settings,
            topics,
        )
        self.device = next(network.parameters()).device
        self.batch_words = settings.batch_words or 1
        self.classes = lexicon.encode(corpus.tokens.words)
        self.training_rows, self.validation_rows = corpus.split()
        self.outputs = cast(dict[str, nn.Linear], dict(network.outputs.items()))
        self.softmaxes = {}
        for factor, layer in self.outputs.items():
            counts = np.bincount(self.classes[factor], corpus.counts, lexicon.size(factor))
            counts[BOUNDARY] = len(corpus.tokens)
            self.softmaxes[factor] = SampledSoftmax(counts, settings.samples, self.device)
            with torch.no_grad():  # start from the unigram model
                layer.bias.copy_(torch.from_numpy(np.log((counts + 0.5) / (counts + 0.5).sum())))

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        rows = rng.permutation(self.training_rows)
        batches = group_by_length(self.tokens.lengths, rows, self.batch_words)
        return [batches[i] for i in rng.permutation(len(batches))]

    def loss(self, rows: Ints) -> Tensor:
        hidden, batch = self._forward(rows)
        total = torch.zeros((), device=self.device)
        for factor, layer in self.outputs.items():
            logits, normalisers = self.softmaxes[factor](layer, hidden, batch.targets[factor])
            losses = normalisers - logits + self.settings.self_normalise * normalisers**2
            total = total + losses.sum() * (1 if factor == "word" else FACTOR_WEIGHT)
        return total / self.batch_words

    def perplexity(self) -> dict[str, float]:
        logits, normalisers = self._held_out_means()
        return dict(zip(self.outputs, (normalisers - logits).exp().tolist(), strict=True))

    @torch.no_grad()
    def centre_normalisers(self) -> None:
        """Shift the biases so that the mean log-normaliser is 0. No probability changes."""
        self.network.eval()
        for layer, mean in zip(self.outputs.values(), self._held_out_means()[1], strict=True):
            layer.bias.sub_(mean.item())

    def _held_out_means(self) -> Tensor:
        """The mean target logit, and the mean log-normaliser, of each factor."""

        def parts() -> Iterator[Tensor]:
            for rows in group_by_length(self.tokens.lengths, self.validation_rows, 512):
                hidden, batch = self._forward(rows)
                found = (
                    exact_softmax(layer, hidden, batch.targets[f])
                    for f, layer in self.outputs.items()
                )
                yield torch.stack([torch.stack(pair) for pair in found])

        return torch.cat(list(parts()), 2).double().mean(2).T

    def _forward(self, rows: Ints) -> tuple[Tensor, Batch]:
        sentences = self.tokens.take(rows)
        if self.network.architecture.reverse:
            sentences = sentences.reversed()
        batch = Batch.of(sentences, self.classes, self.device)
        topics = torch.from_numpy(self.topics(rows)).to(self.device) if self.topics else None
        return self.network(batch.inputs, topics).flatten(0, 1).index_select(
            0, batch.positions
        ), batch
