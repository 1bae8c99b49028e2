"""Independent pieces of work, spread over worker processes or over threads."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")
# Like `map`, on some workers.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

# What the libraries that are not loaded yet will read.
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Idle workers end after this many seconds, and leave their memory to a large fit that runs alone.
_IDLE_S = 20


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """Apply `function` to each item, in order.

    The workers are those of `use_workers`, or before any call to it of `joblib.parallel_config`.
    """
    results = map(partial(_run_alone, function), items) if len(items) < 2 else _map(function, items)
    return list(tqdm(results, desc=description, total=len(items), delay=2, leave=False))


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, in order, on as many threads as BLAS is allowed.

    So `JOBS`, `OMP_NUM_THREADS` and threadpoolctl all limit it. It gains only if `function` spends
    its time in NumPy or in numba with `nogil=True`. Cut the work into items without regard to the
    number of threads, and the results do not depend on it. A nested call runs on its own thread.
    """
    items = list(items)
    with own_threads() as allowed:
        each = _this_thread.pool.map if allowed > 1 and len(items) > 1 else map
        return list(each(function, items))


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and give `thread_map` the number that it was allowed.

    Put it round code that mixes the two, as a `with` or a decorator. BLAS's own threads round sums
    differently, and spin after a product, which takes the cores from ours.
    """
    # BLAS's limit is the whole process's, so only one caller at a time may lower and restore it.
    if not _threads_taken.acquire(blocking=False):
        yield getattr(_this_thread, "allowed", 1)
        return
    try:
        libraries, cores = _libraries_and_cores()
        allowed = min([cores, *(each.num_threads for each in libraries.lib_controllers)])
        # OpenMP's limit is each thread's own, so the new threads set it again.
        hold = partial(libraries.limit, limits=1)
        with hold(), ThreadPoolExecutor(allowed, initializer=hold) as pool:
            _this_thread.pool, _this_thread.allowed = pool, allowed
            yield allowed
    finally:
        _this_thread.pool, _this_thread.allowed = None, 1
        _threads_taken.release()


def use_workers(jobs: int, cluster: Mapper | None = None) -> None:
    """From now on keep `jobs` cores busy at most: as workers, or as a lone item's threads.

    joblib's own default is left alone, or scikit-learn would multiply workers by threads.
    """
    global _map, _jobs
    _jobs = jobs
    # So that what a cell computes itself does not depend on `jobs`.
    limit_threads(1)
    # joblib replaces a worker whose memory has grown, and loses no work. A crash raises an error.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    _map = cluster or _map_on_processes


def limit_threads(most: int) -> None:
    """Cap this process's BLAS, OpenMP and numba threads. A lower cap of the user's stays."""
    import numba

    threads = min(most, _threads_at_start())
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(threads)))
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    threadpool_limits(threads)


def _run_alone(function: Callable[[Item], Result], item: Item) -> Result:
    if _jobs is None:
        return function(item)
    limit_threads(_jobs)
    try:
        return function(item)
    finally:
        limit_threads(1)


@cache
def _libraries_and_cores() -> tuple[ThreadpoolController, int]:
    import scipy.linalg  # noqa: F401 (numba's products use SciPy's BLAS, so it must be found too)

    return ThreadpoolController(), cpu_count()


@cache
def _threads_at_start() -> int:
    return min([cpu_count(), *(pool["num_threads"] for pool in threadpool_info())])


def _map_on_processes(function: Callable, items: Sequence) -> Iterable:
    # One thread each whatever `jobs` is, for sums that are split among threads round differently.
    ours = {"n_jobs": _jobs, "inner_max_num_threads": 1, "idle_worker_timeout": _IDLE_S}
    with nullcontext() if _jobs is None else parallel_config("loky", **ours):
        return Parallel(return_as="generator")(delayed(function)(item) for item in items)


_map: Mapper = _map_on_processes
_jobs: int | None = None
_threads_taken, _this_thread = threading.Lock(), threading.local()
