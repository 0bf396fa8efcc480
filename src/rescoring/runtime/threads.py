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
    """Limit all later work to this many threads. None means every core the process may use."""
    global _limit
    if count is not None and count < 1:
        raise InputError(f"the thread count must be at least 1, not {count}")
    _limit = count


def thread_count() -> int:
    if _limit:
        return _limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    pool_type: Callable[[int], Executor] = ThreadPoolExecutor,
) -> Iterator[R]:
    """Like map. Unlike Executor.map it reads only a few items ahead, which bounds memory."""
    if thread_count() == 1 or (isinstance(items, Sized) and len(items) <= 1):
        yield from map(function, items)
        return
    pool = pool_type(thread_count())
    try:
        yield from in_order(
            lambda item: pool.submit(function, item), items, lambda: 2 * thread_count()
        )
    finally:
        pool.shutdown()


def in_order(
    submit: Callable[[T], Future[R]], items: Iterable[T], ahead: Callable[[], int]
) -> Iterator[R]:
    """`ahead` gives how many items may wait, which grows with a cluster."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
