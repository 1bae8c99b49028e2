"""Independent pieces of work, spread over workers, with a progress bar."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """Apply `function` to each item, in order, on the workers of `joblib.parallel_config`."""
    # A lone item stays in this process, where it has every core.
    workers = Parallel(n_jobs=1 if len(items) == 1 else None, return_as="generator")
    results = workers(delayed(function)(item) for item in items)
    return list(tqdm(results, desc=description, total=len(items), delay=2, leave=False))
