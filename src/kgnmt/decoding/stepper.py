"""Advancing many partial translations by one unit, as both search and scoring do."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from kgnmt.network.routes import Route, padded
from rescoring.arrays import Ints
from rescoring.neural.packed_linear import pack_products
from rescoring.neural.source_cache import Sources
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Ready:
    """A route that is done training."""

    route: Route
    output: nn.Linear

    @classmethod
    def of(cls, route: Route, bfloat16: bool = False) -> "Ready":
        table = route.writes.table()
        output = nn.Linear(table.shape[1], len(table), bias=False, device="meta")
        output.weight = nn.Parameter(table, requires_grad=False)
        pack_products(nn.ModuleList([route.encoder, route.decoder]), output, bfloat16)
        return cls(route, output)


class Stepper:
    """Begins with one row for each source. Every source is encoded once."""

    def __init__(self, ready: Ready, sources: Tokens, aligns: bool = False) -> None:
        self.route, self.output, self.aligns = ready.route, ready.output, aligns
        encoded, mask = self.route.encode(padded(sources, self.route.device))
        memories, self.past = self.route.decoder.start(encoded, mask)
        self.sources = Sources(mask, memories)
        self.attention: Tensor | None = None

    def advance(self, parents: Ints, units: Ints) -> Tensor:
        """Each new row is its parent and one unit. Returns log-probabilities of the unit after."""
        put = partial(torch.as_tensor, device=self.route.device)
        self.sources.follow(parents)
        states, self.past, self.attention = self.route.decoder.step(
            self.route.writes(put(units)), self.past, put(parents), self.sources, self.aligns
        )
        logits = self.output(states)
        return torch.log_softmax(logits, 1, out=logits)
