"""The factored LSTM, as torch trains it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from rescoring.neural.lstm import Lstm

if TYPE_CHECKING:
    from lm.factors.lexicon import Lexicon
    from lm.model import Model
    from lm.settings import Architecture


class Network(nn.Module):
    """An LSTM over the concatenated embeddings of the input factors.

    Each output factor has its own output layer in `outputs`, which the caller applies.

    Args:
        architecture: The factors and the sizes.
        lexicon: It gives each factor's number of classes.
        topic_dimensions: The size of a topic vector, if the architecture takes one.
        dropout: The dropout probability of the embeddings and of the last layer's outputs.
    """

    def __init__(
        self,
        architecture: "Architecture",
        lexicon: "Lexicon",
        topic_dimensions: int = 0,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.dropout = dropout

        self.embeddings = nn.ModuleDict()
        input_size = 0
        for factor in architecture.inputs:
            embedding_size = architecture.embedding_size(factor)
            self.embeddings[factor] = nn.Embedding(lexicon.size(factor), embedding_size)
            input_size += embedding_size

        self.layers = nn.ModuleList()
        for number, hidden_size in enumerate(architecture.layers):
            self.layers.append(Lstm(input_size + architecture.topic_size(number), hidden_size))
            input_size = hidden_size

        self.outputs = nn.ModuleDict()
        for factor in architecture.outputs:
            self.outputs[factor] = nn.Linear(input_size, lexicon.size(factor))

        if architecture.topic:
            self.topic = nn.Linear(topic_dimensions, architecture.factor_embedding, bias=False)
        self._initialise_weights()

    def _initialise_weights(self) -> None:
        for weight in self.embeddings.parameters():
            nn.init.normal_(weight, std=0.1)
        with torch.no_grad():  # at torch's own scale, little of the input reaches the top at first
            for layer in self.layers:
                layer.get_parameter("weight_ih_l0").mul_(3)

    @classmethod
    def from_model(cls, model: "Model") -> "Network":
        """Return the network of a stored `model`, on the CPU and in evaluation mode."""
        index = model.settings.index
        topic_dimensions = index.dimensions if index else 0
        network = cls(model.settings.architecture, model.lexicon, topic_dimensions)
        network.load_state_dict({name: torch.tensor(array) for name, array in model.arrays.items()})
        return network.eval()

    def forward(self, inputs: Mapping[str, Tensor], topics: Tensor | None = None) -> Tensor:
        """Run the LSTM over a batch of sentences.

        Args:
            inputs: Each input factor's class ids, as (time, batch).
            topics: Each sentence's topic vector, as (batch, size), if the architecture takes one.

        Returns:
            The last layer's hidden states, as (time, batch, size).
        """
        x = torch.cat([embed(inputs[factor]) for factor, embed in self.embeddings.items()], -1)
        x = self._variational_dropout(x)
        for number, layer in enumerate(self.layers):
            if self.architecture.topic_size(number):
                topic_input = self.topic(topics).to(x.dtype)
                x = torch.cat([x, topic_input.expand(len(x), -1, -1)], -1)
            x, _ = layer(x)
        return self._variational_dropout(x)

    def _variational_dropout(self, x: Tensor) -> Tensor:
        """Use one mask per sentence, not per word (Gal and Ghahramani 2016)."""
        if not (self.training and self.dropout):
            return x
        return x * nn.functional.dropout(torch.ones_like(x[:1]), self.dropout)
