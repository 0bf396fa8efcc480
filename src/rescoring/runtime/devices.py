"""Choosing where to compute. `auto` takes a GPU only for a job that is worth its start-up time."""

import math
import os
import sys
from importlib import metadata
from typing import TYPE_CHECKING

from rescoring.errors import InputError
from rescoring.runtime.threads import thread_count

if TYPE_CHECKING:
    import torch

# Estimates, not timings: the same command must choose alike on a busy machine and an idle one.
MULTIPLY_ADDS_PER_CORE_SECOND = 5e10
TORCH_IMPORT_SECONDS = 2.0
CUDA_START_SECONDS = 3.0
LAUNCH_SECONDS = 0.1  # what even a started GPU takes for a small job


def wants_gpu(name: str, multiply_adds: float = math.inf) -> bool:
    """Return whether the device `name` means a GPU for a job of this many multiply-adds.

    torch is imported only if the answer can be yes.
    """
    if name == "cpu":
        return False
    if name == "auto":
        return _repays_gpu(multiply_adds) and _has_gpu()
    return torch_device(name).type == "cuda"


def torch_device(name: str, multiply_adds: float = math.inf) -> "torch.device":
    """Return the device that `name` means for a job of this many multiply-adds.

    It also sets torch's thread count, and raises an InputError if this machine has no such device.
    """
    import torch

    # oneDNN compiles each shape of product, and batches of sentences have more than it keeps.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    torch.set_num_threads(thread_count())
    if name in ("auto", "cpu"):
        return torch.device("cuda" if wants_gpu(name, multiply_adds) else "cpu")
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    choices = ["cpu"]
    if gpus:
        choices += ["cuda", *gpus]
    if name not in choices:
        raise InputError(f"no device {name!r} here; choose from auto, {', '.join(choices)}")
    return torch.device(name)


def check_device(name: str) -> None:
    """Raise an InputError if this machine lacks the named device. Call it before any long work."""
    if name not in ("auto", "cpu"):  # these always exist, and need no import of torch
        torch_device(name)


def has_bfloat16(device: "torch.device") -> bool:
    """Return whether the device has bfloat16 in hardware. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _repays_gpu(multiply_adds: float) -> bool:
    """Return whether the job would take longer on the CPU than a GPU takes to start."""
    cpu_seconds = multiply_adds / (MULTIPLY_ADDS_PER_CORE_SECOND * thread_count())
    gpu_seconds = LAUNCH_SECONDS
    torch = sys.modules.get("torch")
    if torch is None:
        gpu_seconds += TORCH_IMPORT_SECONDS
    if torch is None or not torch.cuda.is_initialized():
        gpu_seconds += CUDA_START_SECONDS
    return cpu_seconds > gpu_seconds


def _has_gpu() -> bool:
    if metadata.version("torch").endswith("+cpu"):
        return False
    import torch

    return torch.cuda.is_available()
