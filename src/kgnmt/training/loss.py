"""Cross-entropy with label smoothing, without the logits' many passes through memory."""

from typing import Any

import torch
from torch import Tensor


class SmoothedLoss(torch.autograd.Function):
    """Summed over the rows. The smoothing needs only the mean vector, so it costs no pass."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, table: Tensor, targets: Tensor, share: float) -> Tensor:
        logits = states @ table.T
        wanted = (1 - share) * table[targets] + share * table.mean(0)
        chances = logits.softmax(1)
        top, best = chances.amax(1).float(), logits.amax(1).float()
        ctx.save_for_backward(states, table.to(logits.dtype), targets, chances, wanted)
        ctx.share = share
        return (best - top.log()).sum() - (states * wanted).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        states, table, targets, chances, wanted = ctx.saved_tensors
        by_state = chances @ table - wanted
        by_table = (chances.T @ states.to(chances.dtype)).float()
        by_table -= ctx.share * states.sum(0) / len(table)
        by_table.index_add_(0, targets, states.float(), alpha=ctx.share - 1)
        return by_state * gradient, by_table.mul_(gradient), None, None
