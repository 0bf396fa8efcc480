"""CUDA graphs: a function's kernels are captured once for each shape, and then replayed."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from rescoring.runtime.progress import log

MAX_GRAPHS = 500  # further shapes run eagerly
TOLERANCE = 0.05  # of a tensor's change; a GPU's sums differ a little from run to run


def are_supported(device: torch.device) -> bool:
    """Return whether training on `device` goes through CUDA graphs."""
    return device.type == "cuda"


def default_generator(device: torch.device) -> torch.Generator:
    """Return the generator from which torch draws random numbers on `device`."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


class GraphCapturer:
    """Captures graphs on `device`. Only this class calls CUDA's graph interface.

    Attributes:
        stream: The side stream on which functions are warmed up and captured.
        pool: The memory pool that all its graphs share.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def warm_up(self, function: Callable[[], None]) -> None:
        """Run `function`, so that libraries set themselves up for the stream that captures."""
        with self._side_stream():
            function()

    def capture(self, function: Callable[[], None]) -> Callable[[], None]:
        """Return a function that replays the kernels of `function`. Capturing runs none of them."""
        generator = default_generator(self.device)
        spare_state = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        try:
            # Not torch.cuda.graph, which stays on its stream when a capture fails.
            with self._side_stream():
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
    def _side_stream(self) -> Iterator[None]:
        main_stream = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main_stream)
        with torch.cuda.stream(self.stream):
            yield
        main_stream.wait_stream(self.stream)


@dataclass
class _CapturedGraph:
    replay: Callable[[], None]
    static_inputs: list[Tensor]  # a replay reads its inputs from these
    is_checked: bool = False


class GraphRunner:
    """Runs functions on `device` through CUDA graphs. They must only change tensors in place.

    A shape's first call runs eagerly and is captured. Its second runs both ways, on new inputs,
    and compares. If a capture or a comparison fails, every later call runs eagerly.

    Attributes:
        captured: The graphs, by the function's name and its inputs' shapes.
        has_failed: Whether a capture or a comparison has failed.
    """

    def __init__(self, device: torch.device) -> None:
        self.capturer = GraphCapturer(device)
        self.generator = default_generator(device)
        self.captured: dict[Hashable, _CapturedGraph] = {}
        self.has_failed = False

    def run(
        self,
        name: str,
        function: Callable[..., None],
        inputs: Sequence[Tensor],
        get_outputs: Callable[[], list[Tensor]],
    ) -> None:
        """Call `function(*inputs)`, or replay its graph.

        Args:
            name: Tells this function's graphs from those of the others.
            function: What to run. It returns nothing.
            inputs: Its arguments.
            get_outputs: Lists the tensors that the function writes to, for the comparison.
        """
        key = (name, *(tensor.shape for tensor in inputs))
        graph = self.captured.get(key)
        is_full = len(self.captured) >= MAX_GRAPHS
        if self.has_failed or (graph is None and is_full):
            function(*inputs)
            return
        if graph is None:
            self._run_and_capture(key, function, inputs)
            return
        for static_input, tensor in zip(graph.static_inputs, inputs, strict=True):
            static_input.copy_(tensor)
        if graph.is_checked:
            graph.replay()
        else:
            outputs = [tensor.detach() for tensor in get_outputs()]
            self._run_and_compare(graph, function, outputs)

    def _run_and_capture(
        self, key: Hashable, function: Callable[..., None], inputs: Sequence[Tensor]
    ) -> None:
        static_inputs = [tensor.clone() for tensor in inputs]
        call = partial(function, *static_inputs)
        self.capturer.warm_up(call)
        try:
            self.captured[key] = _CapturedGraph(self.capturer.capture(call), static_inputs)
        except RuntimeError as error:
            first_line = str(error).strip().partition("\n")[0]
            self._fall_back_to_eager(first_line)

    def _run_and_compare(
        self, graph: _CapturedGraph, function: Callable[..., None], outputs: list[Tensor]
    ) -> None:
        """Leave the eager run's result in `outputs`, whatever the replay gave."""
        random_state = self.generator.get_state()
        originals = [tensor.clone() for tensor in outputs]
        graph.replay()
        replay_outputs = [tensor.clone() for tensor in outputs]

        for tensor, original in zip(outputs, originals, strict=True):
            tensor.copy_(original)
        self.generator.set_state(random_state)
        function(*graph.static_inputs)

        agreements = []
        for original, replayed, eager in zip(originals, replay_outputs, outputs, strict=True):
            agreements.append(
                torch.dist(replayed, eager) <= TOLERANCE * torch.dist(original, eager)
            )
        graph.is_checked = True
        if not torch.stack(agreements).all():
            self._fall_back_to_eager("a replay differs from the eager step")

    def _fall_back_to_eager(self, reason: str) -> None:
        self.has_failed = True
        log.warning(f"training without CUDA graphs, which is slower ({reason})")
