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
from rescoring.neural.batches import DeviceText, Padded
from rescoring.text.tokens import Tokens

KINDS: dict[str, Any] = {"transformer": transformer, "rnn": recurrent}
TRANSLATION = "translation"


def padded(sentences: Tokens, device: torch.device) -> Padded:
    """All the sentences as one batch."""
    return DeviceText(sentences, device, END).padded(np.arange(len(sentences)), rounded=False)


@dataclass(frozen=True)
class Route:
    reads: Embedding
    encoder: nn.Module
    decoder: transformer.Decoder | recurrent.Decoder
    writes: Embedding

    @property
    def device(self) -> torch.device:
        return self.reads.weight.device

    def encode(self, sources: Padded) -> tuple[Tensor, Tensor]:
        """The encoder's states, and the sources' mask."""
        return self.encoder(self.reads(sources.ids), sources.mask), sources.mask

    def decode(self, sources: Padded, target_ids: Tensor) -> Tensor:
        """The state before each place of the flattened targets, padding included."""
        before = self.writes(target_ids.roll(1, 1))  # the last place always holds END
        return self.decoder(before, *self.encode(sources)).flatten(0, 1)

    def states(self, sources: Tokens, targets: Tokens) -> tuple[Tensor, Tensor]:
        """The state before each target unit and END, in order, and those units."""
        ids, mask = padded(targets, self.device)
        states = self.decode(padded(sources, self.device), ids)
        real = mask.flatten().nonzero()[:, 0]
        return states.index_select(0, real), ids.flatten()[real]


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
