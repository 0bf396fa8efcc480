"""All that depends on the internals of transformers' caches, which change between versions.

`lm.hf.trial` checks it on each model before use.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer

from rescoring.arrays import Ints
from rescoring.neural.source_cache import Sources

SPARE_STEPS = 24
SHARING = "sdpa_with_shared_sources"


def share_sources(model: Any, undo: ExitStack) -> None:
    """Beam search gives each row its own copy of the source, which here takes most of the time.

    Closing `undo` gives the model back its own attention.
    """
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register(SHARING, _attend)
        AttentionMaskInterface.register(SHARING, AttentionMaskInterface()["sdpa"])
        undo.callback(model.set_attn_implementation, "sdpa")
        model.set_attn_implementation(SHARING)


class CacheFollower:
    """Keeps a model's cache in step with a walk, and also `encoded`: sources' states and masks."""

    def __init__(self, model: Any, encoded: tuple[Tensor, ...]) -> None:
        self.encoded = encoded
        self._device = model.device
        self._shares = model.config._attn_implementation == SHARING
        self._sources: Sources | None = None

    def follow(self, cache: Any, parents: Ints) -> None:
        """Move on to new rows, each of which continues an old one."""
        rows = torch.as_tensor(parents, device=self._device)
        layers = getattr(cache, "self_attention_cache", cache).layers
        layers[:] = [
            InPlaceLayer(layer) if type(layer) is DynamicLayer else layer for layer in layers
        ]
        if not self._shares:
            cache.reorder_cache(rows)
            self.encoded = tuple(part[rows] for part in self.encoded)
            return
        cache.self_attention_cache.reorder_cache(rows)
        self._follow_sources(cache.cross_attention_cache.layers, parents)
        # From here on the model reads only their shapes.
        self.encoded = tuple(part[:1].expand(len(rows), *part.shape[1:]) for part in self.encoded)

    def _follow_sources(self, layers: list[Any], parents: Ints) -> None:
        if self._sources is None:
            stored = [part for layer in layers for part in (layer.keys, layer.values)]
            self._sources = Sources(self.encoded[1].bool(), stored)
        self._sources.follow(parents)
        for number, layer in enumerate(layers):
            layer.keys, layer.values = self._sources.memories[2 * number : 2 * number + 2]
            layer.keys.shared = self._sources


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **others: Any
) -> Any:
    """Tensors are (rows, heads, steps, size). A sentence's rows attend as its steps would."""
    attend, shared = AttentionInterface()["sdpa"], getattr(key, "shared", None)
    if shared is None:
        return attend(module, query, key, value, mask, **others)
    queries = shared.spread(query[:, :, 0]).transpose(1, 2)
    others["is_causal"] = False
    found, _ = attend(module, queries, key, value, shared.mask[:, None, None], **others)
    return shared.gather(found)[:, None], None


class InPlaceLayer(DynamicLayer):  # type: ignore[misc]
    """transformers' own layer copies all its keys and values twice at every step."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any) -> None:
        self.__dict__.update(layer.__dict__)
        self.stores = [layer.keys, layer.values]

    def update(
        self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        rows, steps = len(keys), self.get_seq_length()
        self._resize(rows, steps + 1)
        self.keys[:, :, steps:], self.values[:, :, steps:] = keys, values
        return self.keys, self.values

    def reorder_cache(self, sources: Any) -> None:
        moved = torch.nonzero(sources != torch.arange(len(sources), device=sources.device))[:, 0]
        keys, values = self.keys[sources[moved]], self.values[sources[moved]]
        self._resize(len(sources), self.get_seq_length())
        self.keys[moved], self.values[moved] = keys, values

    def _resize(self, rows: int, steps: int) -> None:
        """Tensors are (rows, heads, steps, size)."""
        if rows > len(self.stores[0]) or steps > self.stores[0].shape[2]:
            old = (self.keys[:rows], self.values[:rows])
            self.stores = [
                part.new_empty(2 * rows, part.shape[1], steps + SPARE_STEPS, part.shape[3])
                for part in old
            ]
            for store, part in zip(self.stores, old, strict=True):
                store[: len(part), :, : part.shape[2]] = part
        self.keys, self.values = (store[:rows, :, :steps] for store in self.stores)
