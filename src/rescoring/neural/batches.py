"""Padded batches of sentences of similar length, made on the device that trains on them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rescoring.arrays import Ints
from rescoring.neural import cuda_graphs
from rescoring.text.tokens import Tokens

SIZE_BITS = 3  # a rounded size is 4, 5, 6 or 7 times a power of two
MAX_MEMORY_FRACTION = 0.25  # of a GPU's free memory, for a text


def group_by_length(lengths: Ints, rows: Ints, batch_words: int) -> list[Ints]:
    """Sort `rows` by their `lengths`, and return them as batches of about `batch_words` words.

    A sentence's end counts as a word. Rows of the same length keep their order.
    """
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    batch_numbers = np.cumsum(lengths[rows] + 1) // batch_words
    batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
    return np.split(rows, batch_starts)


def padded_size(size: int, device: torch.device) -> int:
    """Return the size to which a batch's dimension of `size` is padded on `device`.

    Each shape needs its own CUDA graph, so where there are graphs it is rounded up to one of a few.
    """
    if not cuda_graphs.are_supported(device):
        return size
    multiple = 1 << max(0, size.bit_length() - SIZE_BITS)
    padding = -size % multiple
    return size + padding


def pad_rows(rows: Ints, device: torch.device) -> tuple[Ints, NDArray[np.bool_]]:
    """Repeat `rows` up to their padded size on `device`.

    Returns those rows, and a mask that is false for the repeats.
    """
    size = padded_size(len(rows), device)
    is_real = np.arange(size) < len(rows)
    return np.resize(rows, size), is_real


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Return `array` as a tensor on `device`, without waiting for the work queued there."""
    return _copy_without_blocking(torch.from_numpy(array), device)


def _copy_without_blocking(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


class Padded(NamedTuple):
    """Sentences padded to one length. Both fields are (sentences, time).

    Attributes:
        ids: The token ids.
        mask: True for each token and for the end that follows it, and false for the padding.
    """

    ids: Tensor
    mask: Tensor


class DeviceText:
    """A text's token ids on a device. A text too large for it stays on disk, and sends batches.

    Args:
        tokens: The text.
        device: Where the batches are needed.
        end_id: The id that ends each sentence and pads it.
    """

    def __init__(self, tokens: Tokens, device: torch.device, end_id: int) -> None:
        self.offsets = tokens.offsets
        self.device = device
        self.end_id = end_id
        ids = tokens.ids if len(tokens.ids) else np.full(1, end_id)
        self.ids = torch.from_numpy(ids)
        if _fits_on_device(ids.nbytes, device):
            self.ids = self.ids.to(device)

    def padded(self, rows: Ints, reverse: bool = False, rounded: bool = True) -> Padded:
        """Make a batch on the device. The host sends only each sentence's start and length.

        Args:
            rows: The numbers of the sentences.
            reverse: Whether each sentence runs from right to left.
            rounded: Whether the time dimension is rounded up by `padded_size`.

        Returns:
            The sentences, each followed by at least one `end_id`.
        """
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        width = int(lengths.max()) + 1
        if rounded:
            width = padded_size(width, self.device)
        if reverse:
            starts = starts + lengths - 1
        spans = np.stack([starts, lengths])[:, :, None]  # one array, so one transfer
        device_starts, device_lengths = to_device(spans, self.ids.device)

        steps = torch.arange(width, device=self.ids.device)
        positions = device_starts - steps if reverse else device_starts + steps
        positions.clamp_(0, len(self.ids) - 1)
        ids = self.ids[positions].long()
        ids.masked_fill_(steps >= device_lengths, self.end_id)
        mask = steps <= device_lengths
        return Padded(
            ids=_copy_without_blocking(ids, self.device),
            mask=_copy_without_blocking(mask, self.device),
        )


def loss_positions(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the positions in the flattened `mask` at which to compute a loss, and their weights.

    A CPU skips the padding. A CUDA graph cannot, since no shape in it may depend on the data, so
    there the padding gets a weight of 0.
    """
    flat_mask = mask.flatten()
    if cuda_graphs.are_supported(mask.device):
        return torch.arange(len(flat_mask), device=mask.device), flat_mask.float()
    positions = flat_mask.nonzero()[:, 0]
    return positions, torch.ones(len(positions), device=mask.device)


def _fits_on_device(byte_count: int, device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return byte_count <= MAX_MEMORY_FRACTION * free_bytes
