"""Fused AdamW and SGD, by torch's functions.

Its optimiser classes import its compiler when they are made, which takes two seconds.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from rescoring.neural.settings import Training

ADAM_BETAS = (0.9, 0.99)
ADAM_EPSILON = 1e-8


class Optimiser:
    """Updates `weights` from their gradients, as the `settings` say. Only matrices decay.

    Attributes:
        learning_rate: A tensor, since a CUDA graph would keep a number that it was captured with.
        state: Adam's tensors for each weight that has had a gradient, by number and then by name.
    """

    def __init__(self, weights: Sequence[Tensor], settings: Training) -> None:
        self.weights = sorted(weights, key=lambda weight: weight.dim() <= 1)
        self.settings = settings
        self.learning_rate = torch.tensor(settings.learning_rate, device=weights[0].device)
        self.state: dict[int, dict[str, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        """Update each weight that has a gradient."""
        for is_matrix in (True, False):
            numbers = [
                number
                for number, weight in enumerate(self.weights)
                if weight.grad is not None and (weight.dim() > 1) == is_matrix
            ]
            self._update(numbers, decay=(self.settings.weight_decay or 0) * is_matrix)

    def zero_grad(self, set_to_none: bool) -> None:
        """Free the gradients, or else set them to 0 where they are."""
        for weight in self.weights:
            if set_to_none:
                weight.grad = None
            elif weight.grad is not None:
                weight.grad.zero_()

    def _update(self, numbers: list[int], decay: float) -> None:
        weights = [self.weights[number] for number in numbers]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        common: dict[str, Any] = {
            "lr": self.learning_rate,
            "weight_decay": decay,
            "fused": True,
            "maximize": False,
        }
        if self.settings.optimiser == "sgd":
            sgd(
                weights,
                gradients,
                [None] * len(weights),
                momentum=0,
                dampening=0,
                nesterov=False,
                **common,
            )
            return
        for number, weight in zip(numbers, weights, strict=True):
            if number not in self.state:
                self.state[number] = {
                    "step": torch.zeros((), device=weight.device),
                    "exp_avg": torch.zeros_like(weight),
                    "exp_avg_sq": torch.zeros_like(weight),
                }
        means, squares, steps = (
            [self.state[number][name] for number in numbers]
            for name in ("exp_avg", "exp_avg_sq", "step")
        )
        beta1, beta2 = ADAM_BETAS
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            amsgrad=False,
            beta1=beta1,
            beta2=beta2,
            eps=ADAM_EPSILON,
            **common,
        )

    def load_state(self, state: Mapping[int, Mapping[str, Tensor]]) -> None:
        """Take over a `state` that was saved, on the weights' device."""
        self.state = {
            number: {name: tensor.to(self.learning_rate.device) for name, tensor in tensors.items()}
            for number, tensors in state.items()
        }
