"""Run serial `nogil` kernels over blocks of rows on a thread pool.

Numba's own threading layers are not all safe under fork or concurrent calls, and they cannot be
interrupted. A pool that lives for one call has neither problem.
"""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from kinfold._errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores = cache(joblib.cpu_count)
_thread_pools = cache(ThreadpoolController)


def in_worker() -> bool:
    """Whether this code is running inside a joblib worker or a Dask task."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_worker() is not None
    return bool(joblib.parallel.get_active_backend()[0].nesting_level)


def thread_count(n_jobs: int | None) -> int:
    """Threads for the kernels: every core, unless `n_jobs` or an enclosing worker says fewer."""
    if n_jobs is None:
        return 1 if in_worker() else min(_cores(), numba.config.NUMBA_NUM_THREADS)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs={n_jobs!r} is not valid. Use a positive integer, -1 or None.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def one_blas_thread() -> Any:
    """A context. BLAS rounds differently on different numbers of threads."""
    return _thread_pools().limit(limits=1, user_api="blas")


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest block that it has freed, if that is under 32 MB.

    Otherwise it returns each block's working space to the system, and the next block faults it in.
    """
    np.empty(30 << 20, np.uint8)


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`. Results keep their order, so sums do not depend on the thread count."""
    _keep_freed_memory()
    items = iter(items)
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, items))
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="kinfold")
    try:
        futures = (pool.submit(work, item) for item in chain(first, items))
        yield from results_in_order(futures, 3 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def run_all(work: Callable[[Item], object], items: Iterable[Item], threads: int) -> None:
    deque(map_in_order(work, items, threads), maxlen=0)


def results_in_order(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """Start futures only so far ahead of the one awaited, so that results do not pile up."""
    running = deque(islice(futures, ahead))
    while running:
        running.extend(islice(futures, 1))
        yield running.popleft().result()
