"""torch's LSTM, kept out of CUDA's autocast."""

from typing import Any

import torch
from torch import Tensor, nn


class Lstm(nn.LSTM):
    """An `nn.LSTM`, with the same arguments, that stays in float32 under CUDA's autocast.

    Autocast can run cuDNN's LSTM in float16, where gradients vanish without loss scaling. In
    float32, cuDNN still uses the tensor cores, through TF32.
    """

    def forward(self, x: Tensor, state: Any = None) -> Any:  # type: ignore[override]
        """Return the outputs for `x` and the new state. A `state` is the hidden and cell pair."""
        if not (x.is_cuda and torch.is_autocast_enabled("cuda")):
            return super().forward(x, state)
        if state is not None:
            hidden, cell = state
            state = (hidden.float(), cell.float())
        with torch.autocast("cuda", enabled=False):
            return super().forward(x.float(), state)
