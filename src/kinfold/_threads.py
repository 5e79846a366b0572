"""Run serial `nogil` kernels over blocks of rows on a thread pool.

Numba's own threading layers are not all safe under fork or concurrent calls, and they cannot be
interrupted. A pool that lives for one call has neither problem.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

import joblib
import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores = cache(joblib.cpu_count)


def in_worker() -> bool:
    """Whether this code is running inside a joblib worker."""
    return bool(joblib.parallel.get_active_backend()[0].nesting_level)


def thread_count(n_jobs: int | None) -> int:
    """Threads for the kernels: every core, unless `n_jobs` or an enclosing worker says fewer."""
    if n_jobs is None:
        return 1 if in_worker() else min(_cores(), numba.config.NUMBA_NUM_THREADS)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs={n_jobs!r} is not valid. Use a positive integer, -1 or None.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`. Results keep their order, so sums do not depend on the thread count."""
    items = iter(items)
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="kinfold")
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > 3 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
