"""Running the notebooks that are out of date, several at once, and then publishing them all."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from textwrap import indent

import nbformat
import papermill
import psutil
from nbclient.exceptions import DeadKernelError

from alzlearn.compute.cluster import ADDRESS, check_cluster
from alzlearn.compute.files import replacing, write_text
from alzlearn.report.executed import TABLES, read_notebook, tidy
from alzlearn.report.site import MANUAL, Site
from alzlearn.workflow.folders import EXECUTED, PENDING, RunFolders, as_typed
from alzlearn.workflow.plan import Step, is_current, write_stamp
from alzlearn.workflow.settings import PATHS
from alzlearn.workflow.store import read_provenance, read_stored

SUMMARY_FILES = ("index.html", *TABLES, "provenance.json")
# A light notebook has memory to spare, and saves time by tidying it less often.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_COLLECT_SELDOM = "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)"


def reproduce(folders: RunFolders, steps: list[Step], chosen: list[Step]) -> None:
    """Bring the chosen notebooks up to date, with those that they read from."""
    wanted = {step.name for step in chosen}
    for step in reversed(steps):
        if step.name in wanted:
            wanted.update(step.needs)
    index = folders.reports / "index.html"
    with folders.locked():
        current = _current(folders, steps)
        if (
            wanted <= set(current)
            and all((folders.reports / name).exists() for name in SUMMARY_FILES)
            and list(read_provenance(folders.reports)) == current
            and not any(folders.pending.glob("*"))
            and not any(folders.reports.glob("*.failed.ipynb"))
        ):
            print(f"{as_typed(index)} is up to date.")
            return
        folders.create()
        if wanted - set(current) and os.environ.get(ADDRESS):
            check_cluster(os.environ[ADDRESS], folders.derived)
        _prepare_for_kernels(folders, steps[0].is_light)
        try:
            _execute_all(folders, [step for step in steps if step.name in wanted])
            _publish(folders, steps)
        except (ValueError, OSError) as error:
            if index.exists():
                error.add_note(f"{as_typed(folders.reports)} still shows the run before this one.")
            raise
    print(f"Open {as_typed(index)}")


def _current(folders: RunFolders, steps: list[Step]) -> list[str]:
    """The notebooks that are up to date, once the pending results that are not have gone."""
    for step in steps:
        if not is_current(folders, step):
            shutil.rmtree(folders.pending / step.name, ignore_errors=True)
    return [step.name for step in steps if is_current(folders, step)]


def _publish(folders: RunFolders, steps: list[Step]) -> None:
    current = _current(folders, steps)
    new = {name: folders.pending / name for name in current if (folders.pending / name).exists()}
    failed = (f"{step.name}.failed.ipynb" for step in steps)
    with folders.publishing(new, f"{MANUAL}/", *failed) as draft:
        homes = {name: draft if name in new else folders.reports for name in current}
        notebooks = {name: read_notebook(home / f"{name}.ipynb") for name, home in homes.items()}
        exports = {name: sorted((home / name).glob("[!.]*.*")) for name, home in homes.items()}
        Site(folders.root, f"Run “{folders.name}”", notebooks, exports).save(draft)
        read_stored(map(folders.results, current)).write(draft)
        for name in (step.name for step in steps if step.name not in current):
            # A study's report is among its exports.
            folders.mark_out_of_date(draft, f"{name}.html", f"{name}/index.html")
    shutil.rmtree(folders.pending, ignore_errors=True)


def _prepare_for_kernels(folders: RunFolders, is_light: bool) -> None:
    os.environ[PENDING] = str(folders.pending)
    # In a log file every redraw of a progress bar would stay.
    os.environ["TQDM_MININTERVAL"] = "0.5" if sys.stderr.isatty() else "30"
    if is_light:
        os.environ.update(_KEEP_FREED_MEMORY)
    # Papermill's parser of parameters warns falsely, and we report a failure ourselves.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)


def _execute_all(folders: RunFolders, steps: list[Step]) -> None:
    """Run each notebook that is out of date, after those that it needs, into `folders.pending`."""
    waiting, unfinished = list(steps), {step.name for step in steps}
    free, reports = steps[0].overrides.get("jobs", 1), as_typed(folders.reports)
    if steps[0].is_light and free > 1:
        # What others wait for starts first, and the short early lessons fill the gaps at the end.
        waiting.sort(key=lambda one: (sum(one.name in s.needs for s in steps), one.name))
        waiting.reverse()
    running: dict[Future, tuple[str, int]] = {}
    with chdir(folders.root), ThreadPoolExecutor(free) as threads, ExitStack() as afterwards:
        afterwards.callback(_end_kernels, running, set(psutil.Process().children()))
        while unfinished:
            ready = [step for step in waiting if not unfinished & set(step.needs)]
            if ready and free:
                waiting.remove(step := ready[0])
                if is_current(folders, step):
                    unfinished.remove(step.name)
                    continue
                rivals = sum(not is_current(folders, each) for each in ready)
                jobs = max(1, free // rivals) if step.is_light else free
                free -= jobs
                running[threads.submit(_execute, folders, step, jobs, reports)] = step.name, jobs
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                name, jobs = running.pop(future)
                unfinished.remove(name)
                free += jobs


def _end_kernels(running: Collection[Future], others: set[psutil.Process]) -> None:
    """After a failure or Ctrl-C, end the kernels for which the other threads still wait."""
    while wait(running, timeout=0.1).not_done:
        # A shell that started this command may have left it `others`, such as a Dask scheduler.
        for kernel in set(psutil.Process().children()) - others:
            with suppress(psutil.NoSuchProcess):  # it has just ended
                for process in (*kernel.children(recursive=True), kernel):
                    process.terminate()


def _execute(folders: RunFolders, step: Step, jobs: int, reports: Path) -> None:
    print(f"{step.name} ...\n", end="", flush=True)
    began, folder = time.monotonic(), folders.pending / step.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    options = ["--log-level=CRITICAL"]
    if step.is_light:
        options.append(_COLLECT_SELDOM)
    try:
        notebook = papermill.execute_notebook(
            Path("notebooks", f"{step.name}.ipynb"),
            (folder / EXECUTED).relative_to(folders.root),  # papermill would fill in any {} in root
            step.overrides | {"jobs": jobs},
            kernel_name="python3",  # not the one that an editor saved in the file
            language="python",
            request_save_on_cell_execute=False,
            progress_bar=False,
            stderr_file=sys.stderr,
            extra_arguments=options,
        )
    except papermill.PapermillExecutionError as error:
        failed = f"{step.name}.failed.ipynb"
        with replacing(folders.reports, outdated=()) as draft:
            shutil.copy(folder / EXECUTED, draft / failed)
        raise ValueError(
            f"{step.name} failed in cell In [{error.exec_count}]:\n{indent(error.source, '    ')}\n"
            f"{error.ename}: {error.evalue}\nThe traceback is in {reports / failed}"
        ) from error
    except DeadKernelError as error:
        raise ValueError(
            f"The kernel of {step.name} died, most often for lack of memory. "
            "Run the same command with fewer JOBS: it resumes from the finished fits."
        ) from error
    if not read_provenance(folder):
        raise ValueError(
            f"{step.name} kept no results. Begin it with run = start({step.name!r}, globals()), "
            "and end it with run.finish()."
        )
    values = {key: value for key, value in step.overrides.items() if key not in (*PATHS, "jobs")}
    paths = {key: step.overrides[key] for key in PATHS if step.overrides.get(key)}
    tidy(notebook, values, paths, folders.root)
    write_text(folder / EXECUTED, nbformat.writes(notebook))
    write_stamp(folders, step)
    print(f"{step.name} took {time.monotonic() - began:.0f} s\n", end="", flush=True)
