"""Sending the work of `parallel_map` to a Dask cluster whose workers share this run's folder."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle
from joblib import Parallel, ParallelBackendBase, delayed

from alzlearn.cache import code_fingerprint
from alzlearn.parallel import Mapper, limit_threads

# The environment variable that gives notebooks the scheduler's address.
ADDRESS = "ALZLEARN_SCHEDULER"
SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30


def cluster_map(address: str, folder: Path) -> Mapper:
    """A `map` on the cluster. The items go through one file in `folder`, each array in it once.

    Dask's own way to send an array once, to scatter it, loses it with the worker that holds it.
    """

    def mapped(function: Callable, items: Sequence) -> Iterator:
        with _connected(address) as client, _parcel(folder, (function, items)) as parcel:
            code, workers = _code(), Parallel(backend=_Dask(client), return_as="generator")
            yield from workers(delayed(_work)(parcel, code, index) for index in range(len(items)))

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


class _Dask(ParallelBackendBase):
    """Unlike joblib's own backend for Dask, this one raises if Dask gives a task up."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        # For 1, joblib would do the work here.
        return max(2, len(self.client.nthreads()))

    def submit(self, func: Callable, callback: Callable | None = None) -> Any:
        future = self.client.submit(func, key=f"alzlearn-{uuid4().hex}")
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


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
    package = Path(__file__).parent
    files = (path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py"))
    return code_fingerprint(
        ".".join(file.parts) for file in files if file.parts[1] not in ("report", "__main__")
    )


def _work(parcel: Path, code: str, index: int) -> Any:
    function, items = _unpack(parcel, code)
    return function(items[index])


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
