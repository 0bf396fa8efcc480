"""Exact search in torch, for a GPU."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.sparse import csr_array, issparse

from rescoring.arrays import Floats, blocks
from wiki.topics.search import Neighbours

QUERY_BLOCK = 512


def search_in_torch(
    article_blocks: Iterable[Floats | csr_array],
    queries: Floats | csr_array,
    found: Neighbours,
    device: torch.device,
) -> None:
    """Each block of articles goes to the device once, so the index need not fit there."""

    def put(matrix: Floats | csr_array) -> torch.Tensor:
        if not issparse(matrix):
            return torch.tensor(matrix, device=device)
        entries = csr_array(matrix).tocoo()
        parts = (torch.tensor(np.vstack(entries.coords)), torch.tensor(entries.data), entries.shape)
        return torch.sparse_coo_tensor(*parts, device=device, check_invariants=False).coalesce()

    articles, scores = put(found.articles), put(found.similarities)
    first = 0
    for block in map(put, article_blocks):
        for rows in blocks(len(scores), QUERY_BLOCK):
            similarities = (block @ put(queries[rows]).to_dense().T).T
            top = _top(similarities, min(scores.shape[1], len(block)))
            joined_scores = torch.cat([scores[rows], similarities.gather(1, top)], 1)
            joined_articles = torch.cat([articles[rows], top.int() + first], 1)
            order = joined_scores.argsort(dim=1, descending=True, stable=True)[:, : scores.shape[1]]
            scores[rows] = joined_scores.gather(1, order)
            articles[rows] = joined_articles.gather(1, order)
        first += len(block)
    found.articles[:], found.similarities[:] = articles.cpu().numpy(), scores.cpu().numpy()


def _top(similarities: torch.Tensor, count: int) -> torch.Tensor:
    """Each row's best columns. Equal ones go to the earlier, as on the CPU; topk takes any."""
    # Non-negative floats sort as their bits do.
    keys = similarities.clamp(min=0).contiguous().view(torch.int32).long() << 32
    keys -= torch.arange(keys.shape[1], device=keys.device)
    return keys.topk(count).indices
