"""Choosing where torch computes."""

import os
from importlib import metadata
from typing import TYPE_CHECKING

from rescoring.errors import InputError
from rescoring.threads import thread_count

if TYPE_CHECKING:
    import torch


def wants_gpu(name: str) -> bool:
    """Whether `name` means a GPU here. Avoids the slow import of a torch that cannot have one."""
    if name == "cpu" or (name == "auto" and metadata.version("torch").endswith("+cpu")):
        return False
    return torch_device(name).type == "cuda"


def torch_device(name: str) -> "torch.device":
    import torch

    # oneDNN compiles each shape of product, and batches of sentences have more than it keeps.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    torch.set_num_threads(thread_count())
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    choices = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in choices:
        raise InputError(f"no device {name!r} here; choose from auto, {', '.join(choices)}")
    return torch.device(name)


def has_bfloat16(device: "torch.device") -> bool:
    """Whether bfloat16 is done in hardware; emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
