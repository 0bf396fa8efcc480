"""Compiles each kernel as the fused backend launches it, for a card that need not be here.

Prints JSON: for each layer size and kernel, its shared memory and whether it uses tensor cores.
Triton's interpreter cannot compile, so this needs a process of its own:
python -m tests.gpu.compile_kernels CAPABILITY SHARED_BYTES SIZE...
"""

import json
import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from lm.scoring.gpu.triton_backend import TritonBackend

POINTERS = {torch.float16: "*fp16", torch.float32: "*fp32", torch.int64: "*i64"}


class Compiling(TritonBackend):
    def __init__(self, capability, shared_bytes):
        super().__init__(torch.device("cpu"), shared_bytes)
        self.target, self.compiled = GPUTarget("cuda", capability, 32), {}

    def launch(self, kernel, programs, arguments, **constants):
        options = {
            name: constants.pop(name) for name in ("num_warps", "num_stages") if name in constants
        }
        kinds = [POINTERS[a.dtype] if torch.is_tensor(a) else "i32" for a in arguments]
        kinds += ["constexpr"] * len(constants)
        # Only loads that are known to be aligned get pipelined through shared memory.
        aligned = {
            (number,): [["tt.divisibility", 16]]
            for number in range(len(arguments))
            if not kernel.params[number].do_not_specialize
        }
        signature = dict(zip(kernel.arg_names, kinds, strict=True))
        source = ASTSource(kernel, signature, constants, aligned)
        self.compiled[kernel.__name__] = triton.compile(source, self.target, options)


def compile_for(capability, shared_bytes, size):
    backend, index = Compiling(capability, shared_bytes), torch.zeros(3, dtype=torch.int64)
    states = backend.zeros(3, size)
    gates = backend.linear(states, backend.prepare_matrix(np.zeros((4 * size, size), np.float32)))
    hidden, _ = backend.lstm_cell((gates, index) * 3, states)
    softmax = backend.prepare_output_layer(
        np.zeros((10_002, size), np.float32), np.zeros(10_002, np.float32)
    )
    backend.logits(hidden, index, softmax, index)
    backend.log_normalisers(hidden, softmax)
    return backend.compiled


if __name__ == "__main__":
    capability, shared_bytes, *sizes = map(int, sys.argv[1:])
    figures = [
        {"kernel": name, "shared": kernel.metadata.shared, "mma": "mma" in kernel.asm["ptx"]}
        for size in sizes
        for name, kernel in compile_for(capability, shared_bytes, size).items()
    ]
    print(json.dumps(figures))
