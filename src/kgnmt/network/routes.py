"""A system's network, and the encoder-decoder that each of its tasks uses."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.network.parts import Embedding
from kgnmt.network.recurrent import LstmDecoder, LstmEncoder
from kgnmt.network.transformer import TransformerDecoder, TransformerEncoder
from kgnmt.settings import Size
from kgnmt.text.side import END, Side
from rescoring.neural.batches import DeviceText, Padded
from rescoring.text.tokens import Tokens

AnyEncoder = TransformerEncoder | LstmEncoder
AnyDecoder = TransformerDecoder | LstmDecoder

ARCHITECTURES: dict[str, tuple[type[AnyEncoder], type[AnyDecoder]]] = {
    "transformer": (TransformerEncoder, TransformerDecoder),
    "rnn": (LstmEncoder, LstmDecoder),
}
# The main task. A reasoning task is named for the side whose graph it uses.
TRANSLATION = "translation"


def pad_batch(sentences: Tokens, device: torch.device) -> Padded:
    """Return all the encoded `sentences` as one batch on `device`, ended and padded with END."""
    return DeviceText(sentences, device, END).padded(np.arange(len(sentences)), rounded=False)


@dataclass(frozen=True)
class Route:
    """The modules that one task uses. Other tasks may share them.

    Attributes:
        input_embedding: Embeds the encoder's input.
        encoder: Encodes the input.
        decoder: Gives the state from which each output unit is predicted.
        output_embedding: Embeds the decoder's input, and is tied to the output layer.
    """

    input_embedding: Embedding
    encoder: AnyEncoder
    decoder: AnyDecoder
    writes: Embedding

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.input_embedding.weight.device

    def encode(self, sources: Padded) -> tuple[Tensor, Tensor]:
        """Return the encoder's states for a batch of sources, and the sources' mask."""
        return self.encoder(self.input_embedding(sources.ids), sources.mask), sources.mask

    def decode(self, sources: Padded, target_ids: Tensor) -> Tensor:
        """Return the state that predicts each of the padded `target_ids`, given `sources`.

        The result is (batch * time, width), padding included.
        """
        # The last position always holds END, which the shift makes the start symbol.
        decoder_inputs = self.writes(target_ids.roll(1, 1))
        encoded, source_mask = self.encode(sources)
        return self.decoder(decoder_inputs, encoded, source_mask).flatten(0, 1)

    def teacher_force(self, sources: Tokens, targets: Tokens) -> tuple[Tensor, Tensor]:
        """Decode each of the encoded `targets` from the source in its row.

        Returns:
            The state that predicts each target unit and END, in order and without padding, and
            the ids of those units.
        """
        target_ids, target_mask = pad_batch(targets, self.device)
        states = self.decode(pad_batch(sources, self.device), target_ids)
        unpadded = target_mask.flatten().nonzero()[:, 0]
        return states.index_select(0, unpadded), target_ids.flatten()[unpadded]


class NmtNetwork(nn.Module):
    """All of a system's weights, for translation and for any reasoning tasks.

    Reasoning predicts a triple's tail from its head and relation. On the source graph it shares
    the translation encoder, and on the target graph the decoder.

    Args:
        kind: The architecture, "transformer" or "rnn".
        size: The width and the numbers of layers and heads.
        source: The source tokeniser, which gives the vocabulary and any linked entities.
        target: The target tokeniser.
        reasons: The sides, "source" or "target", that have a reasoning task.
        dropout: The dropout rate.

    Attributes:
        source: The source embedding.
        target: The target embedding.
        encoder: The translation encoder.
        decoder: The translation decoder.
        tail_decoder: The decoder for reasoning on the source graph, if there is that task.
        head_encoder: The encoder for reasoning on the target graph, if there is that task.
        encoder_decoders: The modules of each task, by its name.
    """

    def __init__(
        self, kind: str, size: Size, source: Side, target: Side, reasons: list[str], dropout: float
    ) -> None:
        super().__init__()
        encoder_class, decoder_class = ARCHITECTURES[kind]
        self.source = Embedding(source, size.width)
        self.target = Embedding(target, size.width)
        self.encoder = encoder_class(size, dropout)
        self.decoder = decoder_class(size, dropout)
        self.routes = {TRANSLATION: Route(self.source, self.encoder, self.decoder, self.target)}
        if "source" in reasons:
            self.tail_decoder = decoder_class(size, dropout)
            self.routes["source"] = Route(self.source, self.encoder, self.tail_decoder, self.source)
        if "target" in reasons:
            self.head_encoder = encoder_class(size, dropout)
            self.routes["target"] = Route(self.target, self.head_encoder, self.decoder, self.target)

    def embedding(self, side: str) -> Embedding:
        """Return the embedding of a side, "source" or "target"."""
        return self.source if side == "source" else self.target
