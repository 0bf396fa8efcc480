"""The processes that torchrun started, or just this one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as distributed
from torch import Tensor

from rescoring.devices import torch_device


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    @contextmanager
    def joined(cls, device_name: str) -> Iterator["Team"]:
        device = torch_device(device_name)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
            yield cls(device)
            return
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        else:  # the processes share the cores
            torch.set_num_threads(
                max(1, torch.get_num_threads() // int(os.environ["LOCAL_WORLD_SIZE"]))
            )
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        try:
            yield cls(device, distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def average(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            tensors = list(tensors)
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
