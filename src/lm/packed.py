"""Linear layers whose weights are laid out once for the processor, for inference."""

from functools import partial

import torch
from torch import Tensor, nn

from rescoring.devices import has_bfloat16

PACKED_FOR_ROWS = 128


def pack_products(model: nn.Module, output: nn.Module, bfloat16: bool = False) -> None:
    """One depth of a tree has few rows, so BLAS would spend much of its time repacking weights.

    With bfloat16, only the products are rounded. `output` is the layer before the softmax.
    """
    bfloat16 = bfloat16 and has_bfloat16(output.get_parameter("weight").device)
    for layer in {*model.modules(), output}:
        is_transposed = type(layer).__name__ == "Conv1D"  # GPT-2's linear layer
        if type(layer) is nn.Linear or is_transposed:
            weight = layer.get_parameter("weight").detach()
            weight = weight.T.contiguous() if is_transposed else weight
            if bfloat16:  # a softmax ignores a shift, and small logits are rounded less
                weight = (weight - weight.mean(0) if layer is output else weight).bfloat16()
            if weight.is_cpu and torch.backends.mkldnn.is_available():
                weight = torch.ops.mkldnn._reorder_linear_weight(weight, PACKED_FOR_ROWS)
            layer.forward = partial(_product, weight, dict(layer.named_parameters()).get("bias"))


def _product(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    x, bias = x.to(weight.dtype), None if bias is None else bias.to(weight.dtype)
    if weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "").float()
    return nn.functional.linear(x, weight, bias).float()
