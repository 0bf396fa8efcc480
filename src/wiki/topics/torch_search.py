"""Exact search in torch, for a GPU."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array, issparse

from rescoring.arrays import Floats, blocks
from wiki.topics.search import Neighbours

QUERY_BLOCK = 512


def search_in_torch(
    article_blocks: Iterable[Floats | csr_array],
    queries: Floats | csr_array,
    neighbours: Neighbours,
    device: torch.device,
) -> None:
    """Find each query's nearest articles, as the CPU's exact search does.

    Args:
        article_blocks: All articles' vectors, in order. Each block goes to the device once, so the
            index need not fit there.
        queries: The query vectors.
        neighbours: Filled with the result.
        device: Where the search runs.
    """
    best_articles = _to_tensor(neighbours.articles, device)
    best_similarities = _to_tensor(neighbours.similarities, device)
    query_count, n = best_similarities.shape
    first_article = 0
    for block in map(partial(_to_tensor, device=device), article_blocks):
        for rows in blocks(query_count, QUERY_BLOCK):
            # (queries, articles); only the left-hand matrix may be sparse.
            similarities = (block @ _to_tensor(queries[rows], device).to_dense().T).T
            top = _top_columns(similarities, min(n, len(block)))
            merged_similarities = torch.cat(
                [best_similarities[rows], similarities.gather(1, top)], dim=1
            )
            merged_articles = torch.cat([best_articles[rows], top.int() + first_article], dim=1)
            order = merged_similarities.argsort(dim=1, descending=True, stable=True)[:, :n]
            best_similarities[rows] = merged_similarities.gather(1, order)
            best_articles[rows] = merged_articles.gather(1, order)
        first_article += len(block)
    neighbours.articles[:] = best_articles.cpu().numpy()
    neighbours.similarities[:] = best_similarities.cpu().numpy()


def _to_tensor(matrix: Floats | csr_array, device: torch.device) -> torch.Tensor:
    if not issparse(matrix):
        return torch.tensor(matrix, device=device)
    entries = csr_array(matrix).tocoo()
    indices = torch.tensor(np.vstack(entries.coords))
    values = torch.tensor(entries.data)
    tensor = torch.sparse_coo_tensor(
        indices, values, entries.shape, device=device, check_invariants=False
    )
    return tensor.coalesce()


def _top_columns(similarities: torch.Tensor, count: int) -> torch.Tensor:
    """Return each row's best columns. Ties go to the earlier, as on the CPU; topk takes any."""
    # Non-negative floats sort as their bits do.
    keys = similarities.clamp(min=0).contiguous().view(torch.int32).long() << 32
    keys -= torch.arange(keys.shape[1], device=keys.device)
    return keys.topk(count).indices
