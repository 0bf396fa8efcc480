"""A softmax whose normaliser is estimated from a sample of the classes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rescoring.arrays import Ints

# With fewer classes than this, the full softmax is quicker. On a GPU it is a few kernels, and the
# sampled one is dozens.
MIN_CLASSES_PER_SAMPLE = {"cpu": 1.5, "cuda": 32}
UNIGRAM_POWER = 0.75  # flattens the counts that classes are sampled by
SCALING_ITERATIONS = 50
MASKED_LOGIT_OFFSET = -1e4


class SampledSoftmax:
    """Each class is sampled with its own probability, and weighted by the inverse of that.

    So the estimate of the normaliser is unbiased (Horvitz-Thompson), and frequent classes, which
    are always sampled, add no variance.

    Args:
        counts: How often each class occurs in the training text.
        samples: How many classes each call samples. With 0, or too few classes for sampling to be
            quicker, the full softmax is used.
        device: Where the loss is computed.
    """

    def __init__(self, counts: Ints, samples: int, device: torch.device) -> None:
        self.samples = samples
        min_classes = MIN_CLASSES_PER_SAMPLE[device.type] * samples
        self.uses_full_softmax = samples == 0 or len(counts) <= min_classes
        probs = (counts + 1.0) ** UNIGRAM_POWER
        if not self.uses_full_softmax:
            for _ in range(SCALING_ITERATIONS):  # until they sum to `samples`, with none above 1
                probs = np.minimum(1, probs * samples / probs.sum())
        self.inclusion_probs = torch.tensor(probs, dtype=torch.float32, device=device)
        self.cumulative_probs = torch.tensor(np.cumsum(probs), device=device)

    def __call__(self, layer: nn.Linear, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Estimate what `full_softmax` returns for the same arguments."""
        if self.uses_full_softmax:
            return full_softmax(layer, hidden, targets)
        sampled = self._sample_classes(targets.device)
        classes = torch.cat([sampled, targets])
        sizes = [len(sampled), len(targets)]
        class_weights = nn.functional.embedding(classes, layer.weight)
        sampled_weights, target_weights = class_weights.split(sizes)
        sampled_biases, target_biases = layer.bias.index_select(0, classes).split(sizes)
        corrected_biases = sampled_biases - self.inclusion_probs[sampled].log()
        logits = nn.functional.linear(hidden, sampled_weights, corrected_biases)
        target_logits = (hidden * target_weights).sum(-1) + target_biases

        # The target counts once, at its exact value, whether or not it was sampled.
        target_columns = torch.searchsorted(sampled, targets).clamp(max=len(sampled) - 1)
        target_was_sampled = sampled[target_columns] == targets
        log_normalisers = InPlaceLogSumExp.apply(
            logits, target_logits, target_columns, target_was_sampled
        )
        return log_normalisers - target_logits, log_normalisers

    def _sample_classes(self, device: torch.device) -> Tensor:
        """Return a systematic sample, in increasing order. Its fixed size keeps shapes fixed."""
        offset = torch.rand((), device=device)
        points = torch.arange(self.samples, device=device) + offset
        sampled = torch.searchsorted(self.cumulative_probs, points.double())
        return sampled.clamp(max=len(self.cumulative_probs) - 1)


class InPlaceLogSumExp(torch.autograd.Function):
    """The sampled softmax's log-normaliser, which reuses the logits' memory throughout.

    torch's logsumexp would round the result to bfloat16, by up to 0.03 nats. In float32 it makes a
    whole CPU training step 5 to 8% slower, as does cross_entropy: benchmarks/speed/hand_written.py.
    """

    @staticmethod
    def forward(
        ctx: Any,
        logits: Tensor,
        target_logits: Tensor,
        target_columns: Tensor,
        target_was_sampled: Tensor,
    ) -> Tensor:
        """Compute each row's log-normaliser.

        Args:
            ctx: Where autograd keeps what `backward` needs.
            logits: Those of the sampled classes, as (rows, samples). They are overwritten.
            target_logits: The exact logit of each row's target.
            target_columns: Where each row's target is in `logits`, if it was sampled.
            target_was_sampled: Whether it was, in which case that column is left out.

        Returns:
            For each row, log(exp(the target's logit) + the sum of exp(the other logits)).
        """
        logits = logits.detach()
        offsets = (target_was_sampled * MASKED_LOGIT_OFFSET).to(logits.dtype)
        logits.scatter_add_(1, target_columns[:, None], offsets[:, None])
        max_logits = torch.maximum(logits.amax(1), target_logits.to(logits.dtype))
        exp_logits = logits.sub_(max_logits[:, None]).exp_()
        exp_targets = (target_logits - max_logits).exp()
        sums = exp_logits.sum(1).float() + exp_targets
        ctx.save_for_backward(exp_logits, exp_targets, sums)
        return max_logits + sums.log()

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, None, None]:
        """Return the gradients of the sampled and target logits, from `ctx` and `grad_output`."""
        exp_logits, exp_targets, sums = ctx.saved_tensors
        scales = grad_output / sums
        grad_logits = exp_logits.mul_(scales.to(exp_logits.dtype)[:, None])
        return grad_logits, exp_targets * scales, None, None


def full_softmax(layer: nn.Linear, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Apply the output `layer` to the `hidden` states, one row for each of `targets`.

    Returns each target's cross-entropy, and each row's log-normaliser.
    """
    logits = layer(hidden).float()
    target_logits = logits.gather(1, targets[:, None])[:, 0]
    losses = nn.functional.cross_entropy(logits, targets, reduction="none")
    return losses, target_logits + losses
