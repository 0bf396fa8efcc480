"""One step of training: each loss's gradients, their mean over the processes, and the update."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from rescoring.neural import cuda_graphs as graphs
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.settings import Training
from rescoring.runtime.devices import has_bfloat16

MAX_GRADIENT_NORM = 1.0
# cuDNN's attention would compile a plan for every shape of batch.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# The inputs of each loss, by its name.
Batch = Mapping[str, Sequence[Tensor]]


class Step:
    """`loss` takes a name and its inputs. On a GPU it must never read a value back to the host.

    Each loss and the update have CUDA graphs of their own. So the tasks' shapes add up rather than
    multiply, and the processes exchange gradients outside any graph.
    """

    def __init__(
        self, module: nn.Module, loss: Callable[..., Tensor], settings: Training, team: ProcessGroup
    ) -> None:
        self.weights = list(module.parameters())
        self.device = self.weights[0].device
        self.loss = loss
        self.team = team
        self.is_mixed = settings.mixed_precision and has_bfloat16(self.device)
        self.optimiser = _optimiser(self.weights, settings)
        self.graphs = graphs.Graphs(self.device) if graphs.are_supported(self.device) else None
        if self.graphs:  # every graph must find the gradients at the same addresses
            for weight in self.weights:
                weight.grad = torch.zeros_like(weight)

    def seed(self, seed: int) -> None:
        """Seed the host and this device. torch.manual_seed is slow, as it visits every backend."""
        torch.default_generator.manual_seed(seed)
        graphs.generator_of(self.device).manual_seed(seed)

    def __call__(self, batch: Batch, learning_rate: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"].fill_(learning_rate)
        for name, inputs in batch.items():
            self._run(name, partial(self.backward, name), inputs, self._gradients)
        self.team.average(self._gradients)
        self._run("update", self._update, (), self._state)

    def backward(self, name: str, *inputs: Tensor) -> None:
        """Add one loss's gradients to the weights'."""
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_mixed)
        with autocast, sdpa_kernel(ATTENTION_KERNELS):
            loss = self.loss(name, *inputs)
        loss.backward()

    def _update(self) -> None:
        nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM, foreach=True)
        # torch wants this set while a graph is recorded, and warns if it is at any other time.
        is_recording = self.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        for group in self.optimiser.param_groups:
            group["capturable"] = is_recording
        self.optimiser.step()
        self.optimiser.zero_grad(set_to_none=self.graphs is None)

    def _run(
        self,
        name: str,
        function: Callable[..., None],
        inputs: Sequence[Tensor],
        changed: Callable[[], list[Tensor]],
    ) -> None:
        if self.graphs:
            self.graphs.run(name, function, inputs, changed)
        else:
            function(*inputs)

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def _state(self) -> list[Tensor]:
        moments = [tensor for state in self.optimiser.state.values() for tensor in state.values()]
        return [*self.weights, *self._gradients(), *moments]


def _optimiser(weights: Sequence[Tensor], settings: Training) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": settings.weight_decay or 0},
        {"params": [w for w in weights if w.dim() <= 1], "weight_decay": 0},
    ]
    # A graph would keep the number that it was recorded with, but it reads a tensor anew.
    rate = torch.tensor(settings.learning_rate, device=weights[0].device)
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, rate, fused=True)
    return torch.optim.AdamW(groups, rate, (0.9, 0.99), fused=True)
