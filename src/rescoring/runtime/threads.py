"""The process-wide thread count, and an ordered parallel map."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from rescoring.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_limit: int | None = None


def set_threads(count: int | None) -> None:
    """Limit the number of threads that all later work in this process uses.

    Args:
        count: The number of threads. None means one for every core that the process may use.

    Raises:
        InputError: The count is less than 1.
    """
    global _limit
    if count is not None and count < 1:
        raise InputError(f"the thread count must be at least 1, not {count}")
    _limit = count


def thread_count() -> int:
    """Return the limit that `set_threads` set, or else the number of cores the process may use."""
    if _limit:
        return _limit
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    pool_type: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[R]:
    """Yield function(item) for each item, in order, from a `pool_type` of `thread_count` workers.

    Unlike Executor.map it reads only a few items ahead, which bounds memory.
    """
    if thread_count() == 1 or (isinstance(items, Sized) and len(items) <= 1):
        yield from map(function, items)
        return
    pool = pool_type(thread_count())

    def submit(item: T) -> Future[R]:
        return pool.submit(function, item)

    try:
        yield from results_in_order(submit, items, max_pending=lambda: 2 * thread_count())
    finally:
        pool.shutdown()


def results_in_order(
    submit: Callable[[T], Future[R]], items: Iterable[T], max_pending: Callable[[], int]
) -> Iterator[R]:
    """Submit each item and yield the results in order. What is still pending on exit is cancelled.

    Args:
        submit: Starts the work on one item, and returns its future.
        items: The inputs.
        max_pending: Returns how many items may be pending, which changes as a cluster grows.
    """
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > max_pending():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
