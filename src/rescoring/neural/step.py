"""One step of training: each loss's gradients, their mean over the processes, and the update."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from rescoring.neural import cuda_graphs
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.optimiser import Optimiser
from rescoring.neural.settings import Training
from rescoring.runtime.devices import has_bfloat16

MAX_GRADIENT_NORM = 1.0
# cuDNN's attention would compile a plan for every shape of batch.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# One batch: the inputs of each loss, by the loss's name.
LossInputs = Mapping[str, Sequence[Tensor]]


class TrainingStep:
    """Updates a module's weights from one batch at each call.

    Each loss and the update have CUDA graphs of their own. So the tasks' shapes add up rather than
    multiply, and the processes exchange gradients outside any graph.

    Args:
        module: The network, already on its device.
        loss: Takes a loss's name and its inputs, and returns its value. On a GPU it must never
            read a value back to the host.
        settings: They give the optimiser and the precision.
        process_group: The processes whose gradients are averaged.
    """

    def __init__(
        self,
        module: nn.Module,
        loss: Callable[..., Tensor],
        settings: Training,
        process_group: ProcessGroup,
    ) -> None:
        self.weights = list(module.parameters())
        self.device = self.weights[0].device
        self.loss = loss
        self.process_group = process_group
        self.mixed_precision = settings.mixed_precision and has_bfloat16(self.device)
        self.optimiser = Optimiser(self.weights, settings)
        self.graphs: cuda_graphs.GraphRunner | None = None
        if cuda_graphs.are_supported(self.device):
            self.graphs = cuda_graphs.GraphRunner(self.device)
        # Every graph must find the gradients at the same addresses. Either branch sees to that.
        self._flat_gradients: Tensor | None = None
        if process_group.world_size > 1:
            self._flat_gradients = _allocate_flat_gradients(self.weights)
        elif self.graphs:
            for weight in self.weights:
                weight.grad = torch.zeros_like(weight)

    def seed(self, seed: int) -> None:
        """Seed the random numbers of the host and of this device with `seed`."""
        # torch.manual_seed is slow, as it visits every backend.
        torch.default_generator.manual_seed(seed)
        cuda_graphs.default_generator(self.device).manual_seed(seed)

    def __call__(self, batch: LossInputs, learning_rate: float) -> None:
        """Take one optimiser step at `learning_rate`, on the sum of the losses in `batch`."""
        self.optimiser.learning_rate.fill_(learning_rate)
        for name, inputs in batch.items():
            self._run(name, partial(self.backward, name), inputs, get_outputs=self._gradients)
        if self._flat_gradients is not None:
            self.process_group.all_reduce_mean(self._flat_gradients)
        self._run("update", self._update, inputs=(), get_outputs=self._updated_tensors)

    def backward(self, name: str, *inputs: Tensor) -> None:
        """Compute the loss called `name` on `inputs`, and add its gradients to the weights'."""
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision)
        with autocast, sdpa_kernel(ATTENTION_KERNELS):
            loss = self.loss(name, *inputs)
        loss.backward()

    def _update(self) -> None:
        nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM, foreach=True)
        self.optimiser.step()
        may_free_gradients = self.graphs is None and self._flat_gradients is None
        self.optimiser.zero_grad(set_to_none=may_free_gradients)

    def _run(
        self,
        name: str,
        function: Callable[..., None],
        inputs: Sequence[Tensor],
        get_outputs: Callable[[], list[Tensor]],
    ) -> None:
        if self.graphs:
            self.graphs.run(name, function, inputs, get_outputs)
        else:
            function(*inputs)

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def _updated_tensors(self) -> list[Tensor]:
        tensors = [*self.weights, *self._gradients()]
        for state in self.optimiser.state.values():
            tensors.extend(state.values())
        return tensors


def _allocate_flat_gradients(weights: Sequence[Tensor]) -> Tensor:
    """Return one tensor of which every gradient is a view, so that an all-reduce copies nothing."""
    sizes = [weight.numel() for weight in weights]
    flat_gradients = weights[0].new_zeros(sum(sizes))
    for weight, gradient in zip(weights, flat_gradients.split(sizes), strict=True):
        weight.grad = gradient.view_as(weight)
    return flat_gradients
