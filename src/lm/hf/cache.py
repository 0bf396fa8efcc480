"""All that depends on the internals of transformers' key-value caches and attention.

Those change between versions, so `lm.hf.probe` checks this code on each model before use, and
falls back to the padded forward pass.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer

from rescoring.arrays import Ints
from rescoring.neural.source_cache import Sources

SPARE_STEPS = 24  # by which a cache's buffers grow beyond what is needed
SHARED_SOURCE_ATTENTION = "sdpa_with_shared_sources"


def share_sources(model: Any, undo: ExitStack) -> None:
    """Make `model` keep one copy of each source's keys and values, if it uses SDPA attention.

    Beam search gives each row its own copy, which here would take most of the time. Closing `undo`
    gives the model back its own attention.
    """
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register(SHARED_SOURCE_ATTENTION, _attend_to_shared_sources)
        AttentionMaskInterface.register(SHARED_SOURCE_ATTENTION, AttentionMaskInterface()["sdpa"])
        undo.callback(model.set_attn_implementation, "sdpa")
        model.set_attn_implementation(SHARED_SOURCE_ATTENTION)


class CacheReorderer:
    """Keeps a model's key-value cache and its encoder outputs in step with a tree walk.

    Args:
        model: The transformers model.
        encoder_outputs: The sources' hidden states and attention mask, or () for a causal model.
            The attribute of this name always has a row for each current node.
    """

    def __init__(self, model: Any, encoder_outputs: tuple[Tensor, ...]) -> None:
        self.encoder_outputs = encoder_outputs
        self._device = model.device
        self._shares_sources = model.config._attn_implementation == SHARED_SOURCE_ATTENTION
        self._sources: Sources | None = None

    def reorder(self, cache: Any, parents: Ints) -> None:
        """Change `cache` in place, so that its row i continues the old row parents[i]."""
        rows = torch.as_tensor(parents, device=self._device)
        layers = getattr(cache, "self_attention_cache", cache).layers
        for index, layer in enumerate(layers):
            if type(layer) is DynamicLayer:
                layers[index] = InPlaceCacheLayer(layer)

        if not self._shares_sources:
            cache.reorder_cache(rows)
            self.encoder_outputs = tuple(tensor[rows] for tensor in self.encoder_outputs)
            return
        cache.self_attention_cache.reorder_cache(rows)
        self._reorder_sources(cache.cross_attention_cache.layers, parents)
        # From here on the model reads only their shapes.
        self.encoder_outputs = tuple(
            tensor[:1].expand(len(rows), *tensor.shape[1:]) for tensor in self.encoder_outputs
        )

    def _reorder_sources(self, layers: list[Any], parents: Ints) -> None:
        if self._sources is None:
            _, mask = self.encoder_outputs
            keys_and_values = []
            for layer in layers:
                keys_and_values += [layer.keys, layer.values]
            self._sources = Sources(mask.bool(), keys_and_values)
        self._sources.follow(parents)
        for index, layer in enumerate(layers):
            layer.keys = self._sources.memories[2 * index]
            layer.values = self._sources.memories[2 * index + 1]
            # The keys are all that reaches the attention function, so they carry the row layout.
            layer.keys.shared_sources = self._sources


def _attend_to_shared_sources(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **kwargs: Any
) -> Any:
    """Run SDPA with the rows of one source as that source's query steps.

    Tensors are (rows, heads, steps, size).
    """
    sdpa = AttentionInterface()["sdpa"]
    shared = getattr(key, "shared_sources", None)
    if shared is None:
        return sdpa(module, query, key, value, mask, **kwargs)
    queries = shared.spread(query[:, :, 0]).transpose(1, 2)
    kwargs["is_causal"] = False
    context, _ = sdpa(module, queries, key, value, shared.mask[:, None, None], **kwargs)
    return shared.gather(context)[:, None], None


class InPlaceCacheLayer(DynamicLayer):  # type: ignore[misc]
    """Takes over one `layer` of a cache, and grows and reorders it inside preallocated buffers.

    transformers' own layer copies all its keys and values twice at every step. Here `keys` and
    `values` are views of the buffers, with the shape (rows, heads, steps, size).
    """

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any) -> None:
        self.__dict__.update(layer.__dict__)
        self.key_buffer = layer.keys
        self.value_buffer = layer.values

    def update(
        self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """Append one step's `keys` and `values`, and return those of all steps."""
        steps = self.get_seq_length()
        self._resize(len(keys), steps + 1)
        self.keys[:, :, steps:] = keys
        self.values[:, :, steps:] = values
        return self.keys, self.values

    def reorder_cache(self, parents: Any) -> None:
        """Make row i a copy of the old row parents[i], copying only the rows that change."""
        rows = torch.arange(len(parents), device=parents.device)
        moved_rows = torch.nonzero(parents != rows)[:, 0]
        moved_keys = self.keys[parents[moved_rows]]
        moved_values = self.values[parents[moved_rows]]
        self._resize(len(parents), self.get_seq_length())
        self.keys[moved_rows] = moved_keys
        self.values[moved_rows] = moved_values

    def _resize(self, rows: int, steps: int) -> None:
        max_rows, _, max_steps, _ = self.key_buffer.shape
        if rows > max_rows or steps > max_steps:
            self.key_buffer = _copy_to_larger_buffer(self.keys[:rows], rows, steps)
            self.value_buffer = _copy_to_larger_buffer(self.values[:rows], rows, steps)
        self.keys = self.key_buffer[:rows, :, :steps]
        self.values = self.value_buffer[:rows, :, :steps]


def _copy_to_larger_buffer(tensor: Tensor, rows: int, steps: int) -> Tensor:
    """Return a buffer that starts with `tensor`, and has room beyond these rows and steps."""
    old_rows, heads, old_steps, size = tensor.shape
    buffer = tensor.new_empty(2 * rows, heads, steps + SPARE_STEPS, size)
    buffer[:old_rows, :, :old_steps] = tensor
    return buffer
