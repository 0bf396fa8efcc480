"""Data-parallel training: the processes that torchrun started, or just this one."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, distributed

from rescoring.runtime.devices import check_device, torch_device
from rescoring.storage.staging import workspace


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that train one model, as this process sees them.

    Attributes:
        device_name: Where this process trains. Only a process alone can leave it at `auto`.
        rank: This process's number, from 0.
        world_size: How many processes there are.
    """

    device_name: str
    rank: int = 0
    world_size: int = 1

    @classmethod
    @contextmanager
    def join(cls, device_name: str) -> Iterator["ProcessGroup"]:
        """Yield torchrun's group, or without torchrun a group of one, to train on `device_name`.

        Under torchrun, a GPU means the one with this process's local rank.
        """
        check_device(device_name)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
            yield cls(device_name)
            return
        if torch_device(device_name).type == "cuda":
            local_device = f"cuda:{os.environ['LOCAL_RANK']}"
            torch.cuda.set_device(torch_device(local_device))
            distributed.init_process_group("nccl")
        else:
            local_device = "cpu"
            distributed.init_process_group("gloo")
        try:
            yield cls(local_device, distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()

    @property
    def is_main(self) -> bool:
        """Whether this is the process of rank 0, which writes the checkpoints and the model."""
        return self.rank == 0

    @contextmanager
    def work_folder(self, out: Path, job: object) -> Iterator[Path]:
        """Yield a folder for this process's files, while it trains the model for `out`.

        The main process's folder survives an interruption, so that the same `job` can resume. The
        other processes' folders are temporary.
        """
        with workspace(out, job) if self.is_main else TemporaryDirectory() as folder:
            yield Path(folder)

    def choose_device(self, multiply_adds: float = math.inf) -> torch.device:
        """Return this process's device for a job of `multiply_adds`, and set its thread count."""
        device = torch_device(self.device_name, multiply_adds)
        if self.world_size > 1:  # the processes on a machine share its cores
            local_processes = int(os.environ["LOCAL_WORLD_SIZE"])
            torch.set_num_threads(max(1, torch.get_num_threads() // local_processes))
        return device

    def all_reduce_mean(self, tensor: Tensor) -> None:
        """Replace `tensor` by its mean over the processes.

        This averages the gradients, in place of DistributedDataParallel. That starts its all-reduce
        from hooks in the backward pass, so the all-reduce would be part of each CUDA graph. But the
        processes meet each shape at different steps, and one that checks a graph runs the backward
        pass twice, so their all-reduces would not pair up. On a CPU,
        benchmarks/speed/hand_written.py compares the two.
        """
        tensor.div_(self.world_size)
        distributed.all_reduce(tensor)

    def broadcast(self, data: bytes) -> bytes:
        """Return, in every process, the `data` that the main process passed."""
        objects = [data]
        if self.world_size > 1:
            distributed.broadcast_object_list(objects)
        return objects[0]
