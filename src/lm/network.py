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
    """The input factors' embeddings are joined; each output factor has its own softmax."""

    def __init__(
        self,
        architecture: "Architecture",
        lexicon: "Lexicon",
        topic_dimensions: int = 0,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.architecture, self.dropout = architecture, dropout
        widths = {factor: architecture.embedding_size(factor) for factor in architecture.inputs}
        self.embeddings = nn.ModuleDict(
            {factor: nn.Embedding(lexicon.size(factor), width) for factor, width in widths.items()}
        )
        sizes = [sum(widths.values()), *architecture.layers]
        self.layers = nn.ModuleList(
            Lstm(sizes[n] + architecture.topic_size(n), size) for n, size in enumerate(sizes[1:])
        )
        self.outputs = nn.ModuleDict(
            {factor: nn.Linear(sizes[-1], lexicon.size(factor)) for factor in architecture.outputs}
        )
        if architecture.topic:
            self.topic = nn.Linear(topic_dimensions, architecture.factor_embedding, bias=False)
        for weight in self.embeddings.parameters():
            nn.init.normal_(weight, std=0.1)
        with torch.no_grad():  # at torch's own scale, little of the input reaches the top at first
            for layer in self.layers:
                layer.get_parameter("weight_ih_l0").mul_(3)

    @classmethod
    def from_model(cls, model: "Model") -> "Network":
        index = model.settings.index
        network = cls(model.settings.architecture, model.lexicon, index.dimensions if index else 0)
        network.load_state_dict({name: torch.tensor(a) for name, a in model.arrays.items()})
        return network.eval()

    def forward(self, inputs: Mapping[str, Tensor], topics: Tensor | None = None) -> Tensor:
        """From classes (time, batch) and topics (batch, size) to states (time, batch, size)."""
        x = torch.cat([embed(inputs[factor]) for factor, embed in self.embeddings.items()], -1)
        x = self._drop(x)
        for number, layer in enumerate(self.layers):
            if self.architecture.topic_size(number):
                x = torch.cat([x, self.topic(topics).to(x.dtype).expand(len(x), -1, -1)], -1)
            x, _ = layer(x)
        return self._drop(x)

    def _drop(self, x: Tensor) -> Tensor:
        """One mask per sentence, not per word (Gal and Ghahramani 2016)."""
        if not (self.training and self.dropout):
            return x
        return x * nn.functional.dropout(torch.ones_like(x[:1]), self.dropout)
