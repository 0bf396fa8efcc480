"""Running a transformers model down a prefix tree, one depth at a time.

The model's own key-value cache is reordered to follow the tree, so any model that can do beam
search works. Most nodes take over their parent's row of it, so little is copied.
"""

import inspect
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer

from lm.scoring.sources import Sources
from lm.scoring.tree import PrefixTree
from rescoring.arrays import Floats, Ints

SPARE_STEPS = 24
SHARING = "sdpa_with_shared_sources"


def edge_scores(
    model: Any,
    tree: PrefixTree,
    boundaries: tuple[int, int],
    root_count: int,
    encoded: tuple[Tensor, ...],
) -> Floats:
    """A symbol is its token plus 1. `encoded` is empty, or each root's source states and mask."""
    start, end = boundaries
    put = partial(torch.as_tensor, device=model.device)
    # transformers renamed it.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    targets = np.where(tree.symbols, tree.symbols - 1, end)
    rows: Ints = np.arange(root_count)  # of each node of this depth
    tokens, cache, scores = np.full(root_count, start), None, []
    shared = None
    for edges, onward in tree.levels():
        inputs: dict[str, Any] = {"input_ids": put(tokens[:, None])}
        if encoded:
            inputs = {
                "decoder_input_ids": inputs["input_ids"],
                "encoder_outputs": encoded[:1],
                "attention_mask": encoded[1],
            }
        output = model(**inputs, **{name: cache}, use_cache=True)
        scores.append(
            output.logits[:, 0].log_softmax(1)[put(rows[tree.parents[edges]]), put(targets[edges])]
        )
        parent_rows = rows[tree.parents[onward]]
        rows = _inherit(parent_rows)
        order = np.argsort(rows)
        tokens, sources, cache = targets[onward][order], put(parent_rows[order]), output[name]
        layers = getattr(cache, "self_attention_cache", cache).layers
        layers[:] = [
            InPlaceLayer(layer) if type(layer) is DynamicLayer else layer for layer in layers
        ]
        if not (encoded and model.config._attn_implementation == SHARING):
            cache.reorder_cache(sources)
            encoded = tuple(part[sources] for part in encoded)
        elif len(sources):
            cache.self_attention_cache.reorder_cache(sources)
            shared = _follow(shared, cache.cross_attention_cache, encoded[1], parent_rows[order])
            # From here on the model reads only their shapes.
            encoded = tuple(part[:1].expand(len(sources), *part.shape[1:]) for part in encoded)
    return torch.cat(scores).cpu().numpy()


def share_sources(model: Any) -> None:
    """Beam search gives each row its own copy of the source, which here takes most of the time."""
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register(SHARING, _attend)
        AttentionMaskInterface.register(SHARING, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(SHARING)


def _follow(shared: Sources | None, cache: Any, mask: Tensor, parents: Ints) -> Sources:
    stored = [part for layer in cache.layers for part in (layer.keys, layer.values)]
    shared = shared or Sources(mask.bool(), stored)
    shared.follow(parents)
    for number, layer in enumerate(cache.layers):
        layer.keys, layer.values = shared.memories[2 * number : 2 * number + 2]
        layer.keys.shared = shared
    return shared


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


def _inherit(parent_rows: Ints) -> Ints:
    """Rows 0 to n - 1 for n nodes. A first child keeps its parent's, if that is one of them."""
    count = len(parent_rows)
    kept, heirs = np.unique(parent_rows, return_index=True)
    rows = np.full(count, -1)
    rows[heirs[kept < count]] = kept[kept < count]
    rows[rows < 0] = np.setdiff1d(np.arange(count), kept)
    return rows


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
