"""Uses more than one core for work that frees the interpreter, as Arrow's kernels do."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)


def mapped_ahead(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """As `map`, with up to THREADS items in work while the caller uses a result. `work` must change nothing."""
    pool = ThreadPoolExecutor(THREADS, "wsh-ahead")
    begun: deque[Future[R]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
