"""Cross-entropy with label smoothing, without the logits' many passes through memory."""

from typing import Any

import torch
from torch import Tensor


class SmoothedLoss(torch.autograd.Function):
    """A weighted sum over the rows. The smoothing needs only the mean vector, so costs no pass."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, table: Tensor, targets: Tensor, weights: Tensor, smoothing: float
    ) -> Tensor:
        logits = states @ table.T
        expected = (1 - smoothing) * table[targets] + smoothing * table.mean(0)
        # Without a dtype, CUDA's autocast would make this float32.
        probabilities = logits.softmax(1, dtype=logits.dtype)
        normalisers = logits.amax(1).float() - probabilities.amax(1).float().log()
        rounded_table = table.to(logits.dtype)
        ctx.save_for_backward(states, rounded_table, targets, weights, probabilities, expected)
        ctx.smoothing = smoothing
        return ((normalisers - (states * expected).sum(1)) * weights).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        states, table, targets, weights, probabilities, expected = ctx.saved_tensors
        scales = (weights * gradient)[:, None]
        by_state = (probabilities @ table - expected) * scales
        scaled_states = states * scales
        by_table = (probabilities.T @ scaled_states.to(probabilities.dtype)).float()
        by_table -= ctx.smoothing * scaled_states.sum(0) / len(table)
        by_table.index_add_(0, targets, scaled_states, alpha=ctx.smoothing - 1)
        return by_state, by_table, None, None, None
