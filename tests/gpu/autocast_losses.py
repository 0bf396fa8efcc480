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

from rescoring.neural.trainer import Trainer
from tests.gpu import trainings

aten = torch.ops.aten
PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.index_add_, aten.scatter_add_}


class StrictTypes(TorchDispatchMode):
    """Fake tensors let some operators mix types that CUDA's kernels refuse."""

    def __init__(self):
        super().__init__()
        self.seen_dtypes = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket in PRODUCTS:
            tensors = filter(torch.is_tensor, args)
            dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
            assert len(dtypes) == 1, f"{operator} mixes {dtypes}"
            self.seen_dtypes |= dtypes
        return operator(*args, **(kwargs or {}))


class TrainerCaptured(Exception):
    """Stops a training before its first step. Its argument is the trainer."""


def capture_trainer(train):
    """Return the real trainer that calling `train` sets up, before its first step."""

    def stop(trainer):
        raise TrainerCaptured(trainer)

    try:
        with mock.patch.object(Trainer, "run", stop):
            train()
    except TrainerCaptured as captured:
        return captured.args[0]


def fake_cuda_like(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")


def move_to_cuda(trainer):
    task = trainer.task
    for module in trainer.module.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, torch.nn.Parameter(fake_cuda_like(weight)))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, fake_cuda_like(buffer))
    if hasattr(task, "classes"):
        task.device = torch.device("cuda")
        task.classes = {factor: fake_cuda_like(table) for factor, table in task.classes.items()}
        for softmax in task.softmaxes.values():
            softmax.inclusion_probs = fake_cuda_like(softmax.inclusion_probs)
            softmax.cumulative_probs = fake_cuda_like(softmax.cumulative_probs)
    trainer.step.device = torch.device("cuda")
    trainer.step.mixed_precision = True


def check_losses(train):
    trainer = capture_trainer(train)
    rows = trainer.task.batches(np.random.default_rng(0))[0]
    batch = trainer.task.batch(rows)
    with (
        FakeTensorMode(),
        StrictTypes() as strict_types,
        torch.autograd.set_multithreading_enabled(False),
        mock.patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
        mock.patch("torch.cuda.is_bf16_supported", lambda: True),
        mock.patch("torch.backends.cudnn.is_acceptable", lambda tensor: False),
    ):
        move_to_cuda(trainer)
        for loss_name, inputs in batch.items():
            trainer.step.backward(loss_name, *map(fake_cuda_like, inputs))
    assert torch.bfloat16 in strict_types.seen_dtypes
    assert torch.float16 not in strict_types.seen_dtypes
    assert all(weight.grad.dtype == torch.float32 for weight in trainer.module.parameters())


if __name__ == "__main__":
    for name, train in trainings.ALL.items():
        check_losses(partial(train, Path(sys.argv[1]), Path(name)))
        print(name)
