"""Padded batches of sentences of similar length, made on the device that trains on them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rescoring.arrays import Ints
from rescoring.neural import cuda_graphs as graphs
from rescoring.text.tokens import Tokens

SIZE_BITS = 3  # a rounded size is 4, 5, 6 or 7 times a power of two
MAX_MEMORY_SHARE = 0.25  # of a GPU, for a text


def group_by_length(lengths: Ints, rows: Ints, batch_words: int) -> list[Ints]:
    """Split rows into batches of about batch_words. Rows of one length keep their order."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    batch_numbers = np.cumsum(lengths[rows] + 1) // batch_words
    return np.split(rows, np.flatnonzero(np.diff(batch_numbers)) + 1)


def padded_size(count: int, device: torch.device) -> int:
    """Each shape needs its own CUDA graph, so there a size is rounded up to one of few."""
    if not graphs.are_supported(device):
        return count
    step = 1 << max(0, count.bit_length() - SIZE_BITS)
    return count + -count % step


def filled(rows: Ints, device: torch.device) -> tuple[Ints, NDArray[np.bool_]]:
    """The rows, repeated up to their padded size, and which of them are not such filler."""
    size = padded_size(len(rows), device)
    return np.resize(rows, size), np.arange(size) < len(rows)


def send(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    return _sent(torch.from_numpy(array), device)


def _sent(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


class Padded(NamedTuple):
    """Both are (sentences, time)."""

    ids: Tensor
    mask: Tensor  # true for each word, and for the end that follows


class DeviceText:
    """A text's word numbers on a device. One too large for it stays on disk, and sends batches.

    `end` is the number that ends each sentence and pads it.
    """

    def __init__(self, tokens: Tokens, device: torch.device, end: int) -> None:
        self.offsets = tokens.offsets
        self.device = device
        self.end = end
        ids = tokens.ids if len(tokens.ids) else np.full(1, end)
        self.ids = torch.from_numpy(ids)
        if _fits(ids.nbytes, device):
            self.ids = self.ids.to(device)

    def padded(self, rows: Ints, reverse: bool = False, rounded: bool = True) -> Padded:
        """These sentences. The host sends only where each starts, and its length."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        width = int(lengths.max()) + 1
        if rounded:
            width = padded_size(width, self.device)
        spans = np.stack([starts + lengths - 1 if reverse else starts, lengths])
        firsts, ends = send(spans[:, :, None], self.ids.device)
        steps = torch.arange(width, device=self.ids.device)
        places = firsts - steps if reverse else firsts + steps
        words = self.ids[places.clamp_(0, len(self.ids) - 1)].long()
        ids = words.masked_fill_(steps >= ends, self.end)
        return Padded(_sent(ids, self.device), _sent(steps <= ends, self.device))


def predictions(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The places of the flattened mask at which to compute a loss, and the weight of each.

    A CPU skips the padding. A graph cannot, since no shape in it may depend on the data.
    """
    flat = mask.flatten()
    if graphs.are_supported(mask.device):
        return torch.arange(len(flat), device=mask.device), flat.float()
    places = flat.nonzero()[:, 0]
    return places, torch.ones(len(places), device=mask.device)


def _fits(size: int, device: torch.device) -> bool:
    return device.type != "cuda" or size <= MAX_MEMORY_SHARE * torch.cuda.mem_get_info(device)[0]
