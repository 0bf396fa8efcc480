"""Linear layers whose weights are laid out once for the processor, for inference.

That takes two private operators of torch, so they are tried first, and not used if they fail.
"""

from functools import cache, partial

import torch
from torch import Tensor, nn

from rescoring.runtime.devices import has_bfloat16

PACKED_FOR_ROWS = 128


def pack_products(
    model: nn.Module, output: nn.Module, bfloat16: bool = False, caps_logits: bool = False
) -> None:
    """One depth of a tree has few rows, so BLAS would spend much of its time repacking weights.

    With bfloat16, only the products are rounded. `output` is the layer before the softmax, and
    `caps_logits` says that a function such as tanh comes between them.
    """
    bfloat16 = bfloat16 and has_bfloat16(output.get_parameter("weight").device)
    for layer in {*model.modules(), output}:
        is_transposed = type(layer).__name__ == "Conv1D"  # GPT-2's linear layer
        if not (type(layer) is nn.Linear or is_transposed):
            continue
        weight = layer.get_parameter("weight").detach()
        weight = weight.T.contiguous() if is_transposed else weight
        mean_row = None
        if bfloat16 and layer is output:  # a softmax ignores a shift, and small logits round less
            mean_row = weight.mean(0)
            weight = weight - mean_row
        if bfloat16:
            weight = weight.bfloat16()
        if weight.is_cpu and can_pack(weight.dtype):
            weight = _packed(weight)
        layer.forward = partial(_product, weight, dict(layer.named_parameters()).get("bias"))
        if mean_row is not None and caps_logits:
            layer.forward = partial(_unshifted, layer.forward, mean_row)


@cache
def can_pack(dtype: torch.dtype) -> bool:
    """Whether this torch has oneDNN's operators, and they give the plain product."""
    # Small whole numbers, whose products are exact in any precision.
    weight = (torch.arange(15) % 7 - 3).reshape(3, 5).to(dtype)
    x = (torch.arange(20) % 3).reshape(2, 2, 5).to(dtype)
    try:
        packed = _packed(weight)
        return all(
            torch.equal(_product(packed, bias, x), _product(weight, bias, x))
            for bias in (None, weight[:, 0].clone())
        )
    except (AttributeError, RuntimeError, TypeError):
        return False


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, PACKED_FOR_ROWS)


def _product(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    x = x.to(weight.dtype)
    bias = None if bias is None else bias.to(weight.dtype)
    if weight.is_mkldnn:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "").float()
    return nn.functional.linear(x, weight, bias).float()


def _unshifted(product: partial[Tensor], mean_row: Tensor, x: Tensor) -> Tensor:
    return product(x).add_((x @ mean_row)[..., None])
