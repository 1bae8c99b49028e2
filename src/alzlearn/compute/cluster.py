"""Sending the work of `parallel_map` to a Dask cluster whose workers share this run's folder."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from math import ceil
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle
from joblib import Parallel, delayed

from alzlearn.compute.cache import code_fingerprint
from alzlearn.compute.parallel import Mapper, limit_threads

# The environment variable that gives notebooks the scheduler's address.
ADDRESS = "ALZLEARN_SCHEDULER"
SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30
# Enough to share the work evenly, and few enough for the scheduler to keep up with quick fits.
BATCHES_A_WORKER = 32


def cluster_map(address: str, folder: Path) -> Mapper:
    """A `map` on the cluster. The items go through one file in `folder`, each array in it once.

    Dask's own way to send an array once, to scatter it, loses it with the worker that holds it.
    """

    def mapped(function: Callable, items: Sequence) -> Iterator:
        with _connected(address) as client, _parcel(folder, (function, items)) as parcel:
            code, n_workers = _code(), max(1, len(client.nthreads()))
            size = ceil(len(items) / (BATCHES_A_WORKER * n_workers))

            def send(first: int) -> list:
                batch = slice(first, first + size)
                return client.submit(_work, parcel, code, batch, pure=False).result()

            # A thread waits for each batch in flight. joblib's own backend for Dask would wait
            # for ever for one that Dask has given up.
            senders = Parallel(2 * n_workers, backend="threading", return_as="generator")
            for results in senders(map(delayed(send), range(0, len(items), size))):
                yield from results

    return mapped


def check_cluster(address: str, folder: Path) -> None:
    """Raise now what would otherwise stop the run at its first piece of work."""
    with _connected(address) as client, _parcel(folder, None) as parcel:
        # A built-in, because the scheduler or a worker may be unable to import ours.
        try:
            client.run_on_scheduler(exec, f"import {__name__}", {})
            client.run(exec, f"import {__name__}", {})
        except ImportError as error:
            raise ValueError(
                f"The cluster at {address} cannot import alzlearn ({error}). "
                "Start its scheduler and workers from the environment that runs this command."
            ) from error
        client.run(_check_worker, parcel, _code())


def _distributed() -> ModuleType:
    # Not an import statement, which would put Dask's version among what results depend on.
    try:
        return import_module("distributed")
    except ImportError as error:
        raise ValueError("SCHEDULER needs Dask: pip install 'dask[distributed]'") from error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    dask = _distributed()
    try:
        client = dask.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at SCHEDULER={address}. Start `dask scheduler` and give "
            "the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError as error:
            raise ValueError(
                f"The cluster has no worker. Start some: dask worker {address} --nthreads 1"
            ) from error
        try:
            yield client
        except (CancelledError, dask.KilledWorker) as error:
            raise ConnectionError(
                f"The cluster at {address} gave up. Its scheduler stopped, or one piece of work "
                "killed several workers, as it does if their --memory-limit is too low. "
                "The same command resumes from the finished fits."
            ) from error


@contextmanager
def _parcel(folder: Path, content: object) -> Iterator[Path]:
    path = folder.absolute() / f".parcel-{uuid4().hex}"
    try:
        with path.open("wb") as file:
            cloudpickle.dump(content, file)
        yield path
    finally:
        path.unlink(missing_ok=True)


def _code() -> str:
    """A digest of all that a worker may run, with the versions of the libraries behind it."""
    package = Path(__file__).parent.parent
    files = (path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py"))
    shown_only = ("lessons", "workflow", "report", "plots", "__main__")
    modules = (".".join(file.parts) for file in files if file.parts[1] not in shown_only)
    return code_fingerprint(module.removesuffix(".__init__") for module in modules)


def _work(parcel: Path, code: str, batch: slice) -> list:
    function, items = _unpack(parcel, code)
    return [function(item) for item in items[batch]]


@lru_cache(maxsize=1)
def _unpack(parcel: Path, code: str) -> tuple[Callable, Sequence]:
    # Again here, for a worker may join during the run.
    _check_worker(parcel, code, _distributed().get_worker())
    with parcel.open("rb") as file:
        content = cloudpickle.load(file)
    limit_threads(1)
    return content


def _check_worker(parcel: Path, code: str, dask_worker: Any) -> None:
    worker = f"The Dask worker {dask_worker.address}"
    # Threads would share the filters of warnings, and LibSVM's and PyTorch's random numbers.
    if dask_worker.state.nthreads != 1:
        raise ValueError(f"{worker} has several threads. Start it with --nthreads 1.")
    if not parcel.exists():
        raise FileNotFoundError(
            f"{worker} cannot see {parcel.parent}. "
            "Keep the project and its data in a folder that every machine has at the same path."
        )
    if _code() != code:
        raise ValueError(
            f"{worker} has other code or library versions than this run. "
            "Restart it from the environment that runs this command."
        )
