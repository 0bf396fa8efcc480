"""torch's LSTM, kept out of CUDA's autocast."""

from typing import Any

import torch
from torch import Tensor, nn


class Lstm(nn.LSTM):
    """Autocast can run cuDNN's LSTM in float16, where gradients vanish without loss scaling.

    In float32, cuDNN still uses the tensor cores, through TF32.
    """

    def forward(self, x: Tensor, state: Any = None) -> Any:  # type: ignore[override]
        if not (x.is_cuda and torch.is_autocast_enabled("cuda")):
            return super().forward(x, state)
        with torch.autocast("cuda", enabled=False):
            return super().forward(x.float(), state and tuple(part.float() for part in state))
