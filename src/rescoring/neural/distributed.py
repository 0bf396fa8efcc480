"""The processes that torchrun started, or just this one."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as distributed
from torch import Tensor

from rescoring.runtime.devices import check_device, torch_device


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among them. Only a process alone can leave its device at `auto`."""

    device_name: str
    rank: int = 0
    size: int = 1

    @classmethod
    @contextmanager
    def joined(cls, device_name: str) -> Iterator["ProcessGroup"]:
        check_device(device_name)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
            yield cls(device_name)
            return
        on_gpu = torch_device(device_name).type == "cuda"
        own_device = f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu"
        if on_gpu:
            torch.cuda.set_device(torch_device(own_device))
        distributed.init_process_group("nccl" if on_gpu else "gloo")
        try:
            yield cls(own_device, distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def device(self, multiply_adds: float = math.inf) -> torch.device:
        """Where this process trains, for a job of this size."""
        device = torch_device(self.device_name, multiply_adds)
        if self.size > 1:  # the processes share the cores
            neighbours = int(os.environ["LOCAL_WORLD_SIZE"])
            torch.set_num_threads(max(1, torch.get_num_threads() // neighbours))
        return device

    def average(self, get_tensors: Callable[[], list[Tensor]]) -> None:
        """Replace each tensor by its mean over the processes."""
        if self.size > 1:
            tensors = get_tensors()
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))

    def leaders(self, data: bytes) -> bytes:
        """The bytes that the leader passed."""
        box = [data]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]
