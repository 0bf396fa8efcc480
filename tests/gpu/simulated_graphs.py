"""CUDA graphs' rules, on a CPU.

As in a real graph, a replay repeats the recorded operators on the recorded tensors and runs no
Python, so a number that the host computed stays as it was. Reading a value back cannot be recorded.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rescoring.neural import cuda_graphs as graphs

aten = torch.ops.aten
NEED_THE_HOST = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.lift_fresh}


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        indices = tree_leaves(args[1]) if operator.overloadpacket is aten.index else []
        is_masked = any(index is not None and index.dtype == torch.bool for index in indices)
        if operator.overloadpacket in NEED_THE_HOST or is_masked:
            raise RuntimeError(f"{operator} is not permitted when a stream is capturing")
        for position, argument in enumerate(operator._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                value = args[position] if position < len(args) else kwargs[argument.name]
                self.overwritten += [(t.detach(), t.clone()) for t in tree_leaves(value)]
        result = operator(*args, **kwargs)
        if operator.namespace == "aten":
            self.calls.append((operator, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, recorded in self.calls:
            results = tree_leaves(operator(*args, **kwargs))
            for old, new in zip(tree_leaves(recorded), results, strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


class Recorder:
    def __init__(self, device):
        pass

    def warm_up(self, function):
        function()

    def record(self, function):
        tape, random_state = Tape(), torch.get_rng_state()
        try:
            with tape:
                function()
        finally:  # recording changes nothing
            for tensor, old in reversed(tape.overwritten):
                tensor.copy_(old)
            torch.set_rng_state(random_state)
        return tape.replay


def simulate(monkeypatch):
    """Training on the CPU then takes the GPU's path: few shapes, each recorded and replayed."""
    monkeypatch.setattr(graphs, "are_supported", lambda device: True)
    monkeypatch.setattr(graphs, "Recorder", Recorder)
    # oneDNN's LSTM keeps its workspace outside any tensor.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
