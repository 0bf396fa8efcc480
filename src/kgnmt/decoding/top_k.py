"""The k largest values of each row, faster than torch finds them in a large vocabulary."""

import torch
from torch import Tensor

from rescoring.arrays import Floats, Ints

BLOCK_SIZE = 64


def top_k(scores: Tensor, k: int) -> tuple[Floats, Ints]:
    """Return the `k` largest values in each row of `scores`, largest first, and their columns.

    torch's topk is slow on long rows. The k largest values lie in the k blocks with the largest
    maxima, so only those are searched, with any columns after the last full block.
    """
    row_length = scores.shape[1]
    if row_length <= 4 * k * BLOCK_SIZE:
        values, columns = scores.topk(min(k, row_length))
        return values.cpu().numpy(), columns.cpu().numpy()

    blocks_end = row_length // BLOCK_SIZE * BLOCK_SIZE
    block_maxima = scores[:, :blocks_end].unflatten(1, (-1, BLOCK_SIZE)).amax(2)
    best_blocks = block_maxima.topk(k).indices
    all_columns = torch.arange(row_length, device=scores.device)
    block_columns = (best_blocks[:, :, None] * BLOCK_SIZE + all_columns[:BLOCK_SIZE]).flatten(1)
    leftover_columns = all_columns[blocks_end:].expand(len(scores), -1)
    searched_columns = torch.cat([block_columns, leftover_columns], 1)
    values, indices = scores.gather(1, searched_columns).topk(k)
    columns = searched_columns.gather(1, indices)
    return values.cpu().numpy(), columns.cpu().numpy()
