"""Cross-entropy with label smoothing, without the logits' many passes through memory."""

from typing import Any

import torch
from torch import Tensor


class SmoothedLoss(torch.autograd.Function):
    """The output layer and its label-smoothed cross-entropy, in one function. Call `apply`.

    It equals `cross_entropy(states @ output_weight.T, targets, label_smoothing=...)`, which makes
    a whole CPU training step a quarter to a half slower (benchmarks/speed/hand_written.py). Here
    the smoothing needs only the mean output vector, so it costs no pass over the logits.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        output_weight: Tensor,
        targets: Tensor,
        loss_weights: Tensor,
        label_smoothing: float,
    ) -> Tensor:
        """Compute the loss.

        Args:
            ctx: Where autograd keeps what `backward` needs.
            states: The decoder's outputs, as (rows, width).
            output_weight: The output layer, as (vocabulary, width).
            targets: Each row's correct unit.
            loss_weights: Each row's weight, which is 0 for padding.
            label_smoothing: The probability that is spread evenly over the vocabulary.

        Returns:
            The weighted sum of the rows' losses.
        """
        logits = states @ output_weight.T
        # The mean output vector under each row's smoothed target distribution.
        target_vectors = (1 - label_smoothing) * output_weight[targets]
        target_vectors += label_smoothing * output_weight.mean(0)
        # Without a dtype, CUDA's autocast would make this float32.
        probs = logits.softmax(1, dtype=logits.dtype)
        # Any logit less its log-probability is the log-normaliser. The largest cannot underflow.
        log_normalisers = logits.amax(1).float() - probs.amax(1).float().log()
        rounded_weight = output_weight.to(logits.dtype)
        ctx.save_for_backward(states, rounded_weight, targets, loss_weights, probs, target_vectors)
        ctx.label_smoothing = label_smoothing
        losses = log_normalisers - (states * target_vectors).sum(1)
        return (losses * loss_weights).sum()

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        """Return the gradients of the states and the output layer, from `ctx` and `grad_loss`."""
        states, output_weight, targets, loss_weights, probs, target_vectors = ctx.saved_tensors
        row_scales = (loss_weights * grad_loss)[:, None]
        grad_states = (probs @ output_weight - target_vectors) * row_scales
        scaled_states = states * row_scales
        grad_weight = (probs.T @ scaled_states.to(probs.dtype)).float()
        grad_weight -= ctx.label_smoothing * scaled_states.sum(0) / len(output_weight)
        grad_weight.index_add_(0, targets, scaled_states, alpha=ctx.label_smoothing - 1)
        return grad_states, grad_weight, None, None, None
