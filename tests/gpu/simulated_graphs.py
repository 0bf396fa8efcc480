"""CUDA graphs' rules, on a CPU.

As in a real graph, a replay repeats the captured operators on the captured tensors and runs no
Python, so a number that the host computed stays as it was. Reading a value back cannot be captured.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rescoring.neural import cuda_graphs

aten = torch.ops.aten
NEED_THE_HOST = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.lift_fresh}


def needs_the_host(operator, args):
    """Return whether calling `operator` on `args` would make the host wait for the device."""
    if operator.overloadpacket is aten.index:  # a boolean index gives a shape that the data decides
        indices = tree_leaves(args[1])
        return any(index is not None and index.dtype == torch.bool for index in indices)
    return operator.overloadpacket in NEED_THE_HOST


class OperatorTape(TorchDispatchMode):
    """Records each operator call, and a copy of each tensor that a call overwrites."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.overwritten = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if needs_the_host(operator, args):
            raise RuntimeError(f"{operator} is not permitted when a stream is capturing")
        for position, argument in enumerate(operator._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                value = args[position] if position < len(args) else kwargs[argument.name]
                for tensor in tree_leaves(value):
                    self.overwritten.append((tensor.detach(), tensor.clone()))
        result = operator(*args, **kwargs)
        if operator.namespace == "aten":
            self.calls.append((operator, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        """Repeat the calls, and write each result into the tensor that first held it."""
        for operator, args, kwargs, captured_result in self.calls:
            results = tree_leaves(operator(*args, **kwargs))
            for old, new in zip(tree_leaves(captured_result), results, strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


class SimulatedCapturer:
    """Stands in for `cuda_graphs.GraphCapturer`."""

    def __init__(self, device):
        pass

    def warm_up(self, function):
        function()

    def capture(self, function):
        tape = OperatorTape()
        random_state = torch.get_rng_state()
        try:
            with tape:
                function()
        finally:  # capturing changes nothing
            for tensor, original in reversed(tape.overwritten):
                tensor.copy_(original)
            torch.set_rng_state(random_state)
        return tape.replay


def simulate(monkeypatch):
    """Make training on the CPU take the GPU's path: few shapes, each captured and replayed."""
    monkeypatch.setattr(cuda_graphs, "are_supported", lambda device: True)
    monkeypatch.setattr(cuda_graphs, "GraphCapturer", SimulatedCapturer)
    # oneDNN's LSTM keeps its workspace outside any tensor.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
