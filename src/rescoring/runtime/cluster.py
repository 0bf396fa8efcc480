"""Sending a map's work to a Dask cluster, where one is connected."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from rescoring.errors import InputError, import_extra
from rescoring.runtime.threads import in_order, parallel_map, set_threads

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within this block, dump parts, list shards and MERT restarts go to that Dask scheduler."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers there; check the address"
        ) from error
    token = _client.set(client)
    try:
        with client, warnings.catch_warnings():
            # Dask suggests scattering large inputs, but those would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    except distributed.KilledWorker as error:
        raise InputError(
            f"{address}: one task ended several workers; give them more memory"
        ) from error
    finally:
        _client.reset(token)


def is_connected() -> bool:
    return _client.get() is not None


def cluster_map(
    function: Callable[[S, T], R],
    shared: S,
    items: Iterable[T],
    pool_type: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[R]:
    """function(shared, item) for each item, in order: on the cluster, or else on this machine."""
    if (client := _client.get()) is None:
        return parallel_map(partial(function, shared), items, pool_type)
    # Inside a partial, Dask leaves a value as it is. `shared` travels to each worker once.
    common = client.submit(partial(_same, shared), pure=False)
    return in_order(
        lambda item: client.submit(partial(_work, function, item), common, pure=False),
        items,
        ahead=lambda: 2 * max(8, sum(client.nthreads().values())),
    )


def _same(value: S) -> S:
    return value


def _work(function: Callable[[S, T], R], item: T, shared: S) -> R:
    from distributed import get_worker

    set_threads(get_worker().state.nthreads)
    return function(shared, item)
