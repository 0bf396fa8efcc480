"""A system's network, and the routes through it that its tasks take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.network import recurrent, transformer
from kgnmt.network.parts import Embedding
from kgnmt.settings import Size
from kgnmt.text.side import END, Side
from rescoring.tokens import Tokens

KINDS: dict[str, Any] = {"transformer": transformer, "rnn": recurrent}
TRANSLATION = "translation"


def padded(sentences: Tokens, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each sentence and its END as (batch, time), and where those lie."""
    steps, lengths = np.arange(sentences.lengths.max() + 1), sentences.lengths[:, None]
    ids = np.full((len(sentences), len(steps)), END, np.int64)
    ids[steps < lengths] = sentences.ids
    return torch.as_tensor(ids, device=device), torch.as_tensor(steps <= lengths, device=device)


@dataclass(frozen=True)
class Route:
    reads: Embedding
    encoder: nn.Module
    decoder: transformer.Decoder | recurrent.Decoder
    writes: Embedding

    @property
    def device(self) -> torch.device:
        return self.reads.weight.device

    def encode(self, sources: Tokens) -> tuple[Tensor, Tensor]:
        ids, mask = padded(sources, self.device)
        return self.encoder(self.reads(ids), mask), mask

    def states(self, sources: Tokens, targets: Tokens) -> tuple[Tensor, Tensor]:
        """The state before each target unit and END, in order, and those units."""
        ids, mask = padded(targets, self.device)
        states = self.decoder(self.writes(ids.roll(1, 1)), *self.encode(sources))
        real = mask.flatten().nonzero()[:, 0]
        return states.flatten(0, 1).index_select(0, real), ids.flatten()[real]


class Network(nn.Module):
    """Reasoning on the source graph shares the encoder, and on the target graph the decoder."""

    def __init__(
        self, kind: str, size: Size, source: Side, target: Side, reasons: list[str], dropout: float
    ) -> None:
        super().__init__()
        self.source, self.target = Embedding(source, size.width), Embedding(target, size.width)
        self.encoder = KINDS[kind].Encoder(size, dropout)
        self.decoder = KINDS[kind].Decoder(size, dropout)
        self.routes = {TRANSLATION: Route(self.source, self.encoder, self.decoder, self.target)}
        if "source" in reasons:
            self.tail_decoder = KINDS[kind].Decoder(size, dropout)
            self.routes["source"] = Route(self.source, self.encoder, self.tail_decoder, self.source)
        if "target" in reasons:
            self.head_encoder = KINDS[kind].Encoder(size, dropout)
            self.routes["target"] = Route(self.target, self.head_encoder, self.decoder, self.target)

    def embedding(self, side: str) -> Embedding:
        return self.source if side == "source" else self.target
