"""Next-word prediction: the language model's loss and perplexity."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lm.corpus import Corpus
from lm.factors.lexicon import BOUNDARY, Lexicon
from lm.network import Network
from lm.training.softmax import SampledSoftmax, full_softmax
from rescoring.arrays import Floats, Ints
from rescoring.neural.batches import (
    DeviceText,
    group_by_length,
    loss_positions,
    pad_rows,
    to_device,
)
from rescoring.neural.settings import Training
from rescoring.neural.step import LossInputs

FACTOR_WEIGHT = 0.5  # of each other factor's loss, beside the word's
VALIDATION_BATCH_WORDS = {"cpu": 512, "cuda": 4096}


class Prediction:
    """The `TrainingTask` of a language model.

    Args:
        network: The network, already on its device.
        corpus: The text, of which some sentences are held out for validation. A row is a sentence.
        lexicon: It gives each word's class under each factor.
        settings: The batch size, the softmax's samples and the weight of self-normalisation.
        topics: Returns the topic vectors of some rows, if the network takes them.
        is_trained: Whether the network is. If not, its output biases start at the unigram model.
    """

    def __init__(
        self,
        network: Network,
        corpus: Corpus,
        lexicon: Lexicon,
        settings: Training,
        topics: Callable[[Ints], Floats] | None = None,
        is_trained: bool = False,
    ) -> None:
        self.network = network
        self.tokens = corpus.tokens
        self.settings = settings
        self.topics = topics
        self.device = next(network.parameters()).device
        self.batch_words = settings.batch_words or 1
        self.training_rows, self.validation_rows = corpus.split()
        # One more word id stands for the sentence boundary.
        self.text = DeviceText(corpus.tokens, self.device, end_id=len(corpus.tokens.words))
        word_classes = lexicon.encode(corpus.tokens.words)
        self.classes = {
            factor: torch.tensor(np.append(class_ids, BOUNDARY), device=self.device).long()
            for factor, class_ids in word_classes.items()
        }
        self.outputs = cast(dict[str, nn.Linear], dict(network.outputs.items()))
        self.softmaxes = {}
        for factor, layer in self.outputs.items():
            counts = np.bincount(
                word_classes[factor], weights=corpus.counts, minlength=lexicon.size(factor)
            )
            counts[BOUNDARY] = len(corpus.tokens)
            self.softmaxes[factor] = SampledSoftmax(counts, settings.samples, self.device)
            if not is_trained:
                _set_unigram_bias(layer, counts)

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        """Return the rows of each batch of an epoch, shuffled by `rng`."""
        rows = rng.permutation(self.training_rows)
        batches = group_by_length(self.tokens.lengths, rows, self.batch_words)
        return [batches[number] for number in rng.permutation(len(batches))]

    def batch(self, rows: Ints) -> LossInputs:
        """Return the inputs of the one loss for the sentences in `rows`."""
        return {"prediction": self._make_inputs(rows)}

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        """Return the factors' weighted cross-entropy on `inputs`, divided by the batch size.

        There is only one loss, so `name` is not used.
        """
        hidden, targets, loss_weights = self._forward(*inputs)
        total = torch.zeros((), device=self.device)
        for factor, layer in self.outputs.items():
            losses, log_normalisers = self.softmaxes[factor](layer, hidden, targets[factor])
            if self.settings.self_normalise:
                losses = losses + self.settings.self_normalise * log_normalisers**2
            factor_weight = 1 if factor == "word" else FACTOR_WEIGHT
            total = total + (losses * loss_weights).sum() * factor_weight
        return total / self.batch_words

    def perplexity(self) -> dict[str, float]:
        """Return each output factor's perplexity on the validation sentences."""
        mean_losses, _ = self._validation_means()
        return dict(zip(self.outputs, mean_losses.exp().tolist(), strict=True))

    @torch.no_grad()
    def centre_normalisers(self) -> None:
        """Shift the biases so that the mean log-normaliser is 0. No probability changes."""
        self.network.eval()
        _, mean_log_normalisers = self._validation_means()
        for layer, mean in zip(self.outputs.values(), mean_log_normalisers, strict=True):
            layer.bias.sub_(mean.item())

    def _make_inputs(self, rows: Ints) -> list[Tensor]:
        """Return the arguments of `_forward`."""
        rows, is_real = pad_rows(rows, self.device)
        words, mask = self.text.padded(rows, reverse=self.network.architecture.reverse)
        inputs = [words, mask & to_device(is_real[:, None], self.device)]
        if self.topics:  # made on the host, since an index's vectors need not fit on the device
            inputs.append(to_device(self.topics(rows), self.device))
        return inputs

    def _forward(
        self, words: Tensor, mask: Tensor, topics: Tensor | None = None
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Return each prediction's hidden state, its target under each factor, and its weight."""
        words = words.T  # (time, sentences)
        previous_words = words.roll(1, 0)  # the last step is always the boundary
        inputs = {
            factor: self.classes[factor][previous_words] for factor in self.network.embeddings
        }
        positions, loss_weights = loss_positions(mask.T)
        hidden = self.network(inputs, topics).flatten(0, 1).index_select(0, positions)
        target_words = words.flatten()[positions]
        targets = {factor: self.classes[factor][target_words] for factor in self.outputs}
        return hidden, targets, loss_weights

    def _validation_means(self) -> Tensor:
        """Return (2, factors): each factor's mean loss, and then its mean log-normaliser."""
        batch_words = VALIDATION_BATCH_WORDS[self.device.type]
        batch_sums = []
        for rows in group_by_length(self.tokens.lengths, self.validation_rows, batch_words):
            hidden, targets, loss_weights = self._forward(*self._make_inputs(rows))
            by_factor = [
                torch.stack(full_softmax(layer, hidden, targets[factor]))
                for factor, layer in self.outputs.items()
            ]
            values = torch.stack(by_factor, 1).double()  # (2, factors, predictions)
            batch_sums.append((values * loss_weights).sum(2))
        prediction_count = (self.tokens.lengths[self.validation_rows] + 1).sum()
        return torch.stack(batch_sums).sum(0) / int(prediction_count)


@torch.no_grad()
def _set_unigram_bias(layer: nn.Linear, counts: Ints) -> None:
    smoothed_counts = counts + 0.5
    log_probs = np.log(smoothed_counts / smoothed_counts.sum())
    layer.bias.copy_(torch.from_numpy(log_probs))
