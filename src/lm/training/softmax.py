"""A softmax whose normaliser is estimated from a sample of the classes."""

import numpy as np
import torch
from torch import Tensor, nn

from rescoring.arrays import Ints

# With fewer classes than this, the full softmax is quicker. On a GPU it is a few kernels, and the
# sampled one is dozens.
MIN_CLASSES_PER_SAMPLE = {"cpu": 1.5, "cuda": 32}


class SampledSoftmax:
    """Each class is drawn with its own probability, and weighted by the inverse of that.

    So the estimate of the normaliser is unbiased (Horvitz-Thompson), and frequent classes, which
    are always drawn, add no variance.
    """

    def __init__(self, counts: Ints, samples: int, device: torch.device) -> None:
        self.is_exact = not 0 < MIN_CLASSES_PER_SAMPLE[device.type] * samples < len(counts)
        chances = (counts + 1.0) ** 0.75
        for _ in range(0 if self.is_exact else 50):
            chances = np.minimum(1, chances * samples / chances.sum())
        self.samples = samples
        self.chances = torch.tensor(chances, dtype=torch.float32, device=device)
        self.ends = torch.tensor(np.cumsum(chances), device=device)

    def __call__(self, layer: nn.Linear, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each target's cross-entropy, and each row's log-normaliser."""
        if self.is_exact:
            return exact_softmax(layer, hidden, targets)
        # Evenly spaced points on the summed chances draw a fixed number, which keeps shapes fixed.
        offset = torch.rand((), device=targets.device)
        points = torch.arange(self.samples, device=targets.device) + offset
        drawn = torch.searchsorted(self.ends, points.double()).clamp(max=len(self.ends) - 1)
        rows = torch.cat([drawn, targets])
        sizes = [len(drawn), len(targets)]
        drawn_weights, target_weights = nn.functional.embedding(rows, layer.weight).split(sizes)
        drawn_biases, target_biases = layer.bias.index_select(0, rows).split(sizes)
        logits = nn.functional.linear(
            hidden, drawn_weights, drawn_biases - self.chances[drawn].log()
        )
        target_logits = (hidden * target_weights).sum(-1) + target_biases

        # The target counts once, at its exact value, whether or not it was drawn.
        column = torch.searchsorted(drawn, targets).clamp(max=len(drawn) - 1)
        normalisers = _Normaliser.apply(logits, target_logits, column, drawn[column] == targets)
        return normalisers - target_logits, normalisers


class _Normaliser(torch.autograd.Function):
    """log(exp(target) + the sum of exp(other logits)), reusing the logits' memory throughout."""

    @staticmethod
    def forward(ctx, logits: Tensor, target: Tensor, column: Tensor, was_drawn: Tensor) -> Tensor:  # type: ignore[no-untyped-def]
        logits = logits.detach()
        logits.scatter_add_(1, column[:, None], (was_drawn * -1e4).to(logits.dtype)[:, None])
        top = torch.maximum(logits.amax(1), target.to(logits.dtype))
        powers, target_power = logits.sub_(top[:, None]).exp_(), (target - top).exp()
        total = powers.sum(1).float() + target_power
        ctx.save_for_backward(powers, target_power, total)
        return top + total.log()

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:  # type: ignore[no-untyped-def]
        powers, target_power, total = ctx.saved_tensors
        scale = gradient / total
        return powers.mul_(scale.to(powers.dtype)[:, None]), target_power * scale, None, None


def exact_softmax(layer: nn.Linear, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each target's cross-entropy, and each row's log-normaliser."""
    logits = layer(hidden).float()
    target_logits = logits.gather(1, targets[:, None])[:, 0]
    loss = nn.functional.cross_entropy(logits, targets, reduction="none")
    return loss, target_logits + loss
