"""Scoring a list on a cluster: a shard per task, and each model loaded once per worker."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from threading import Lock

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.nbest.table import Table
from rescoring.runtime.cluster import cluster_map
from rescoring.runtime.progress import progress
from rescoring.scorers.protocol import Scorer
from rescoring.weights.weights import ScorerRecord

SHARD_ROWS = 2_000
MODELS_KEPT = 8

Loader = Callable[[ScorerRecord, str], Scorer]

_one_at_a_time = Lock()  # a scorer already uses all of its worker's threads


def score_in_shards(
    table: Table, load: Loader, record: ScorerRecord, device: str
) -> dict[str, Floats]:
    """The table's columns from the scorer that each worker gets by `load(record, device)`."""
    shards = table.shards(SHARD_ROWS)
    parts = []
    with progress("scoring", len(table), " hypotheses") as bar:
        for part in cluster_map(_score, (load, msgspec.json.encode(record), device), shards):
            parts.append(part)
            bar.update(len(next(iter(part.values()))))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _score(model: tuple[Loader, bytes, str], shard: Table) -> Mapping[str, Floats]:
    with _one_at_a_time:
        return _loaded(*model).score(shard)


@lru_cache(MODELS_KEPT)
def _loaded(load: Loader, record: bytes, device: str) -> Scorer:
    return load(msgspec.json.decode(record, type=ScorerRecord), device)
