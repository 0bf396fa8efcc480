"""Packed linear layers against torch's own, also where its private operators fail."""

import copy

import pytest
import torch
from torch import nn

from rescoring.neural.packed_linear import can_pack, pack_products


@pytest.fixture(autouse=True)
def forget_operator_check():
    can_pack.cache_clear()
    yield
    can_pack.cache_clear()


@torch.no_grad()
def assert_packing_changes_nothing():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(7, 9), nn.Tanh(), nn.Linear(9, 5, bias=False))
    packed = copy.deepcopy(plain)
    pack_products(packed, packed[-1])
    for shape in ([7], [0, 7], [3, 7], [2, 200, 7]):
        x = torch.randn(shape)
        torch.testing.assert_close(packed(x), plain(x))


def test_packed_layers_give_the_same_products():
    assert_packing_changes_nothing()
    assert can_pack(torch.float32) == torch.backends.mkldnn.is_available()


def missing_operator(*arguments):
    raise AttributeError("no such operator")


def linear_without_bias(x, weight, bias, *options):
    return x @ weight.to_dense().T


@pytest.mark.parametrize(
    ("operator", "replacement"),
    [
        ("_reorder_linear_weight", missing_operator),
        ("_linear_pointwise", lambda x, weight: x),
        ("_linear_pointwise", linear_without_bias),
    ],
)
def test_a_changed_private_operator_falls_back_to_torchs_linear(operator, replacement, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, operator, replacement, raising=False)
    assert_packing_changes_nothing()
    assert not can_pack(torch.float32)
