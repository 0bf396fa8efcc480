"""Sending a map's work to a Dask cluster, where one is connected."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from rescoring.errors import InputError, import_extra
from rescoring.runtime.threads import parallel_map, results_in_order, set_threads

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send work to a Dask cluster for the length of a `with` block.

    The parts of a dump, the shards of an n-best list and MERT's restarts go to the cluster.

    Args:
        address: The address of the Dask scheduler. With None, all work stays on this machine.

    Returns:
        A context manager, which closes the connection at the end of the block.

    Raises:
        InputError: Dask is not installed, no scheduler answers, or a task kills several workers.
    """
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
    """Return whether the caller is inside a `cluster` block that has an address."""
    return _client.get() is not None


def cluster_map(
    function: Callable[[S, T], R],
    shared: S,
    items: Iterable[T],
    pool_type: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[R]:
    """Map a function over items on the cluster, or on this machine if none is connected.

    Args:
        function: It is called as function(shared, item).
        shared: What every call needs. It travels to each worker once.
        items: The inputs, which are read only a little ahead of the results.
        pool_type: Makes the local executor, given its number of workers.

    Returns:
        The results, in the order of the items.
    """
    client = _client.get()
    if client is None:
        return parallel_map(partial(function, shared), items, pool_type)
    # Inside a partial, Dask leaves a value as it is.
    shared_future = client.submit(partial(_identity, shared), pure=False)

    def submit(item: T) -> Future[R]:
        return client.submit(partial(_run_on_worker, function, item), shared_future, pure=False)

    def max_pending() -> int:
        cluster_threads = sum(client.nthreads().values())
        return 2 * max(8, cluster_threads)

    return results_in_order(submit, items, max_pending)


def _identity(value: S) -> S:
    return value


def _run_on_worker(function: Callable[[S, T], R], item: T, shared: S) -> R:
    from distributed import get_worker

    set_threads(get_worker().state.nthreads)
    return function(shared, item)
