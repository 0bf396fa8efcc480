"""Decoding one unit at a time with cached state, which beam search and scoring share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgnmt.network.routes import Route, pad_batch
from rescoring.arrays import Ints
from rescoring.neural.packed_linear import pack_products
from rescoring.neural.source_cache import Sources
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class InferenceModel:
    """A trained encoder-decoder, set up for inference.

    Attributes:
        encoder_decoder: The modules, whose linear layers have been packed.
        output_layer: Maps decoder states to logits. It is tied to the output embedding.
    """

    encoder_decoder: Route
    output_layer: nn.Linear

    @classmethod
    def build(cls, encoder_decoder: Route, bfloat16: bool = False) -> "InferenceModel":
        """Return a model that runs `encoder_decoder`, whose linear layers are packed in place.

        With `bfloat16`, matrix products are rounded to it where the device supports it.
        """
        output_weight = encoder_decoder.writes.table()
        vocabulary_size, width = output_weight.shape
        output_layer = nn.Linear(width, vocabulary_size, bias=False, device="meta")
        output_layer.weight = nn.Parameter(output_weight, requires_grad=False)
        modules = nn.ModuleList([encoder_decoder.encoder, encoder_decoder.decoder])
        pack_products(modules, output_layer, bfloat16)
        return cls(encoder_decoder, output_layer)

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.encoder_decoder.device


class IncrementalDecoder:
    """Extends a batch of partial hypotheses, one a row, by one unit at a time.

    It starts with one empty hypothesis for each source. Every source is encoded once.

    Attributes:
        model: The model that decodes.
        need_attention: Whether each step must give its attention over the source.
        past: The decoder's cached state for the current rows.
        sources: The encoded sources, and which of them each row translates.
        attention: The last step's attention, (rows, source units), if the decoder gave it.
    """

    def __init__(
        self, model: InferenceModel, sources: Tokens, need_attention: bool = False
    ) -> None:
        self.model = model
        self.need_attention = need_attention
        encoded, mask = model.encoder_decoder.encode(pad_batch(sources, model.device))
        memories, self.past = model.encoder_decoder.decoder.start(encoded, mask)
        self.sources = Sources(mask, memories)
        self.attention: Tensor | None = None

    def advance(self, parents: Ints, units: Ints) -> Tensor:
        """Replace the rows by new ones: row i is the old row `parents[i]` followed by `units[i]`.

        Returns the log-probabilities of the next unit, as (rows, vocabulary).
        """
        encoder_decoder = self.model.encoder_decoder
        device = self.model.device
        self.sources.follow(parents)
        states, self.past, self.attention = encoder_decoder.decoder.step(
            encoder_decoder.writes(torch.as_tensor(units, device=device)),
            past=self.past,
            parents=torch.as_tensor(parents, device=device),
            sources=self.sources,
            need_attention=self.need_attention,
        )
        logits = self.model.output_layer(states)
        return torch.log_softmax(logits, 1, out=logits)
