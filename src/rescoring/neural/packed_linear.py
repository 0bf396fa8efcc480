"""Linear layers whose weights are laid out once for the processor, for inference.

That takes two private oneDNN operators of torch, which only this file calls. They are tried on a
small example first, and `nn.functional.linear` is the fallback.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor, nn

from rescoring.runtime.devices import has_bfloat16

PACKED_FOR_ROWS = 128  # the batch size that oneDNN chooses the layout for


def pack_products(
    model: nn.Module,
    output: nn.Module | None = None,
    bfloat16: bool = False,
    caps_logits: bool = False,
) -> None:
    """Replace the forward pass of each linear layer by one on prepacked weights.

    One depth of a prefix tree has few rows, so BLAS would spend much of its time repacking weights.

    Args:
        model: The network whose layers are changed.
        output: The layer before the softmax. It need not be part of `model`.
        bfloat16: Whether to multiply in bfloat16, where the device has it. Only the matrix
            products are rounded.
        caps_logits: Whether a function such as tanh comes between `output` and the softmax.
    """
    sample = next((output or model).parameters())
    bfloat16 = bfloat16 and has_bfloat16(sample.device)
    if sample.dtype != torch.float32 or not (sample.is_cpu or bfloat16):
        return  # there would be only a copy of the weights to show for it
    for layer in {*model.modules(), output or model}:
        is_transposed = type(layer).__name__ == "Conv1D"  # GPT-2's linear layer
        if not (type(layer) is nn.Linear or is_transposed):
            continue
        weight = layer.get_parameter("weight").detach()
        bias = dict(layer.named_parameters()).get("bias")
        if is_transposed:
            weight = weight.T.contiguous()
        mean_row = None
        if bfloat16 and layer is output:  # a softmax ignores a shift, and small logits round less
            mean_row = weight.mean(0)
            weight = weight - mean_row
        if bfloat16:
            weight = weight.bfloat16()
        if weight.is_cpu and can_pack(weight.dtype):
            weight = _pack(weight)
        layer.forward = partial(_linear, weight, bias)
        if mean_row is not None and caps_logits:
            layer.forward = partial(_linear_with_mean_restored, layer.forward, mean_row)


@cache
def can_pack(dtype: torch.dtype) -> bool:
    """Return whether this torch has oneDNN's operators, and they multiply `dtype` correctly."""
    # Small whole numbers, whose products are exact in any precision.
    weight = (torch.arange(15) % 7 - 3).reshape(3, 5).to(dtype)
    x = (torch.arange(20) % 3).reshape(2, 2, 5).to(dtype)
    try:
        packed = _pack(weight)
        return all(
            torch.equal(_linear(packed, bias, x), _linear(weight, bias, x))
            for bias in (None, weight[:, 0].clone())
        )
    except (AttributeError, RuntimeError, TypeError):
        return False


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, PACKED_FOR_ROWS)


def _linear(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """Multiply in the precision of `weight`, which may be packed, and return float32."""
    x = x.to(weight.dtype)
    if bias is not None:
        bias = bias.to(weight.dtype)
    if weight.is_mkldnn:
        # The last three arguments say that no activation follows.
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "").float()
    return nn.functional.linear(x, weight, bias).float()


def _linear_with_mean_restored(
    centred_linear: Callable[[Tensor], Tensor], mean_row: Tensor, x: Tensor
) -> Tensor:
    return centred_linear(x).add_((x @ mean_row)[..., None])
