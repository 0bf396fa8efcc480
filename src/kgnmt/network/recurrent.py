"""A two-layer bidirectional LSTM encoder, and a two-layer LSTM decoder with attention."""

import torch
from torch import Tensor, nn

from kgnmt.network.parts import Dropout, Step, output_norm
from kgnmt.settings import Size
from rescoring.neural.lstm import Lstm
from rescoring.neural.source_cache import Sources

LAYERS = 2


class Encoder(nn.Module):
    """Each direction is its own LSTM, because torch's packed sequences are slow on a CPU."""

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__()
        self.forwards, self.backwards = (
            nn.ModuleList(Lstm(size.width, size.width // 2) for _ in range(LAYERS))
            for _ in range(2)
        )
        self.norm, self.drop = nn.LayerNorm(size.width), Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        steps = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps).T
        mirror = (mirror * len(mask) + torch.arange(len(mask), device=mask.device)).flatten()

        def mirrored(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, mirror).view(x.shape)

        x = self.drop(x.transpose(0, 1))
        for onward, back in zip(self.forwards, self.backwards, strict=True):
            x = x + self.drop(torch.cat([onward(x)[0], mirrored(back(mirrored(x))[0])], -1))
        return self.norm(x).transpose(0, 1)


class Decoder(nn.Module):
    """Attention lies between the layers, so each can run over a whole sentence at once."""

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__()
        width = size.width
        self.first_state, self.query = nn.Linear(width, 2 * LAYERS * width), nn.Linear(width, width)
        self.lower, self.upper = (Lstm(width, width, batch_first=True) for _ in range(LAYERS))
        self.context = nn.Linear(width, width)
        self.query_norm, self.norm = nn.LayerNorm(width), output_norm(width)
        self.drop = Dropout(dropout)

    def start(self, encoded: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The past is each layer's state and cells, and begins from the source's mean."""
        mean = (encoded * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        past = self.first_state(mean).tanh().to(encoded.dtype).chunk(2 * LAYERS, 1)
        return [encoded], [part[None].contiguous() for part in past]

    def forward(self, x: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        return self._run(self.drop(x), self.start(encoded, mask)[1], encoded, mask, None).states

    def step(
        self, x: Tensor, past: list[Tensor], parents: Tensor, sources: Sources, aligns: bool
    ) -> Step:
        past = [part[:, parents] for part in past]
        found = self._run(x[:, None], past, sources.memories[0], sources.mask, sources)
        return found._replace(states=found.states[:, 0])

    def _run(
        self, x: Tensor, past: list[Tensor], encoded: Tensor, mask: Tensor, sources: Sources | None
    ) -> Step:
        found, lower = self.lower(x, tuple(past[:2]))
        x = x + self.drop(found)
        queries = self.query(self.query_norm(x)) * x.shape[2] ** -0.5
        scores = (sources.spread(queries[:, 0]) if sources else queries) @ encoded.mT
        attention = scores.masked_fill(~mask[:, None], -torch.inf).softmax(-1)
        context = attention @ encoded
        if sources:
            context, attention = sources.gather(context)[:, None], sources.gather(attention)
        x = x + self.drop(self.context(context))
        found, upper = self.upper(x, tuple(past[2:]))
        return Step(self.norm(x + self.drop(found)), [*lower, *upper], attention)
