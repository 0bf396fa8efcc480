"""CUDA graphs: a function's kernels are recorded once for each shape, and then replayed."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from rescoring.runtime.progress import log

MAX_GRAPHS = 500  # further shapes run plainly
TOLERANCE = 0.05  # of a tensor's change; a GPU's sums differ a little from run to run


def are_supported(device: torch.device) -> bool:
    """Whether training on this device goes through graphs."""
    return device.type == "cuda"


def generator_of(device: torch.device) -> torch.Generator:
    """What torch draws this device's random numbers from."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


class Recorder:
    """All that touches CUDA's own interface. Its graphs share one pool of memory."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def warm_up(self, function: Callable[[], None]) -> None:
        """Run the function, so that libraries set themselves up for the stream that records."""
        with self._own_stream():
            function()

    def record(self, function: Callable[[], None]) -> Callable[[], None]:
        """Return a replay of the function's kernels. Recording runs none of them."""
        generator = generator_of(self.device)
        spare_state = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        try:
            # Not torch.cuda.graph, which stays on its stream when a capture fails.
            with self._own_stream():
                # Under torchrun, NCCL's own thread goes on calling CUDA.
                graph.capture_begin(self.pool, capture_error_mode="thread_local")
                try:
                    function()
                finally:
                    graph.capture_end()
        except RuntimeError:
            # The generator may believe that it is still being captured, and refuse to draw.
            generator.graphsafe_set_state(spare_state)
            raise
        return graph.replay

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        usual = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(usual)
        with torch.cuda.stream(self.stream):
            yield
        usual.wait_stream(self.stream)


@dataclass
class _Graph:
    replay: Callable[[], None]
    inputs: list[Tensor]
    is_checked: bool = False


class Graphs:
    """Runs functions that return nothing, and only change tensors in place.

    A shape's first call runs plainly and is recorded. Its second runs both ways, on new inputs,
    and compares. If a recording or a comparison fails, every later call runs plainly.
    """

    def __init__(self, device: torch.device) -> None:
        self.recorder = Recorder(device)
        self.generator = generator_of(device)
        self.recorded: dict[Hashable, _Graph] = {}
        self.has_failed = False

    def run(
        self,
        name: str,
        function: Callable[..., None],
        inputs: Sequence[Tensor],
        changed: Callable[[], list[Tensor]],
    ) -> None:
        """Do function(*inputs). `changed` lists the tensors that it writes to."""
        key = (name, *(tensor.shape for tensor in inputs))
        graph = self.recorded.get(key)
        if self.has_failed or (graph is None and len(self.recorded) >= MAX_GRAPHS):
            function(*inputs)
        elif graph is None:
            self._record(key, function, [tensor.clone() for tensor in inputs])
        else:
            for slot, tensor in zip(graph.inputs, inputs, strict=True):
                slot.copy_(tensor)
            if graph.is_checked:
                graph.replay()
            else:
                self._check(graph, function, [tensor.detach() for tensor in changed()])

    def _record(self, key: Hashable, function: Callable[..., None], inputs: list[Tensor]) -> None:
        self.recorder.warm_up(lambda: function(*inputs))
        try:
            self.recorded[key] = _Graph(self.recorder.record(lambda: function(*inputs)), inputs)
        except RuntimeError as error:
            self._fail(str(error).strip().partition("\n")[0])

    def _check(self, graph: _Graph, function: Callable[..., None], tensors: list[Tensor]) -> None:
        """Leaves the plain run's result, whatever the replay gave."""
        random_state = self.generator.get_state()
        before = [tensor.clone() for tensor in tensors]
        graph.replay()
        replayed = [tensor.clone() for tensor in tensors]
        for tensor, old in zip(tensors, before, strict=True):
            tensor.copy_(old)
        self.generator.set_state(random_state)
        function(*graph.inputs)
        agreements = [
            torch.dist(new, plain) <= TOLERANCE * torch.dist(old, plain)
            for old, new, plain in zip(before, replayed, tensors, strict=True)
        ]
        graph.is_checked = True
        if not torch.stack(agreements).all():
            self._fail("a replay differs from the plain step")

    def _fail(self, reason: str) -> None:
        self.has_failed = True
        log.warning(f"training without CUDA graphs, which is slower ({reason})")
