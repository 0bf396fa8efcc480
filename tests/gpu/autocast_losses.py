"""Runs every training loss, forwards and backwards, on fake CUDA tensors under CUDA's autocast.

Fake tensors have types, shapes and devices but no values, so reading one back is an error too.
Prints each loss that passed. It needs a process of its own: python -m tests.gpu.autocast_losses.
"""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from rescoring.neural import trainer as loop
from tests.gpu import trainings

aten = torch.ops.aten
PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.index_add_, aten.scatter_add_}


class StrictTypes(TorchDispatchMode):
    """Fake tensors let some operators mix types that CUDA's kernels refuse."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket in PRODUCTS:
            floats = {a.dtype for a in args if torch.is_tensor(a) and a.is_floating_point()}
            assert len(floats) == 1, f"{operator} mixes {floats}"
            self.seen |= floats
        return operator(*args, **(kwargs or {}))


class Captured(Exception):
    pass


def trainer_of(train):
    """A real trainer on the CPU, stopped before its first step."""

    def stop(trainer):
        raise Captured(trainer)

    try:
        with mock.patch.object(loop.Trainer, "run", stop):
            train()
    except Captured as captured:
        return captured.args[0]


def on_cuda(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")


def move_to_cuda(trainer):
    task = trainer.task
    for module in trainer.module.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, torch.nn.Parameter(on_cuda(weight)))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, on_cuda(buffer))
    if hasattr(task, "classes"):
        task.device = torch.device("cuda")
        task.classes = {factor: on_cuda(table) for factor, table in task.classes.items()}
        for softmax in task.softmaxes.values():
            softmax.chances, softmax.ends = on_cuda(softmax.chances), on_cuda(softmax.ends)
    trainer.step.device, trainer.step.is_mixed = torch.device("cuda"), True


def check(name, train):
    trainer = trainer_of(train)
    batch = trainer.task.batch(trainer.task.batches(np.random.default_rng(0))[0])
    with (
        FakeTensorMode(),
        StrictTypes() as types,
        torch.autograd.set_multithreading_enabled(False),
        mock.patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
        mock.patch("torch.cuda.is_bf16_supported", lambda: True),
        mock.patch("torch.backends.cudnn.is_acceptable", lambda tensor: False),
    ):
        move_to_cuda(trainer)
        for loss, inputs in batch.items():
            trainer.step.backward(loss, *map(on_cuda, inputs))
    assert torch.bfloat16 in types.seen and torch.float16 not in types.seen
    assert all(weight.grad.dtype == torch.float32 for weight in trainer.module.parameters())
    print(name)


if __name__ == "__main__":
    for name, train in trainings.ALL.items():
        check(name, partial(train, Path(sys.argv[1]), Path(name)))
