"""`alzlearn analyse`: a study's report, with no notebook and no project."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from alzlearn.cohort import manuscript
from alzlearn.cohort.doubts import Question
from alzlearn.cohort.loading import load_own_data
from alzlearn.cohort.page import PAGE, PLAN, sparing
from alzlearn.cohort.predictions_page import with_link
from alzlearn.cohort.report import held_out_rows, result_rows, roles, write_files, write_results
from alzlearn.cohort.study import Effort, Study
from alzlearn.compute.files import is_unedited, read_ledger, replacing, write_text
from alzlearn.compute.parallel import use_workers
from alzlearn.report.executed import OWN_COHORT
from alzlearn.workflow.folders import RunFolders, as_typed
from alzlearn.workflow.settings import OWN_DATA
from alzlearn.workflow.store import (
    describe_inputs,
    describe_notebook,
    read_provenance,
    write_provenance,
)

if TYPE_CHECKING:  # the command starts without IPython
    from alzlearn.workflow.run import Run


def analyse(root: Path, files: Sequence[str], settings: Mapping[str, Any]) -> None:
    """Print a study's answer, and write its report to reports/<run>/ under `root`.

    `files` are tables and perhaps a plan. `settings` are those of `load_own_data`.
    """
    settings = {"seed": 0, **settings, **_sources(files, settings)}
    folders = RunFolders(root, settings.get("run") or _run_name(root, settings))
    if _has_lessons(folders):
        raise ValueError(
            f"The run {folders.name!r} holds other notebooks' results. Choose another --run."
        )
    use_workers(settings["jobs"])
    with folders.locked():
        own = load_own_data(settings, root, folders.cache)
        if own is None:
            raise ValueError("Name a table or a plan.yml, or give --scans or --adni.")
        with drafting_a_plan(folders, own.inputs):
            study = Study(own, effort=Effort(settings["seed"]))
        print(*(f"{role}: {columns}" for role, columns in roles(study).to_numpy()), sep="\n")
        print("", manuscript.answer(study), *manuscript.grounds(study), "", sep="\n", flush=True)
        _publish(folders, study, settings)
    print(f"Open {as_typed(folders.reports / PAGE)}")


def keep_report(run: "Run", study: Study, dataset: str = "own") -> None:
    """Put a study's report among a notebook's exports, and its scores among its results."""
    if dataset == "own":
        print(manuscript.answer(study), file=sys.stderr)  # which `reproduce` shows at once
    run.note_inputs(study.own.inputs)
    run.keep_rows(*result_rows(study, dataset))
    predictions = held_out_rows(study, dataset)
    predictions.to_csv(run.folder / "predictions.csv.gz", index=False, float_format="%.6g")
    page = write_files(study, run.exports, dataset=dataset, atlas=run.path("atlas"))
    write_text(run.exports / PAGE, with_link(page, run.folders.reports, "../"))


@contextmanager
def drafting_a_plan(folders: RunFolders, inputs: Sequence[Path]) -> Iterator[None]:
    """If the block ends in a Question, leave its draft plan, and say where it is."""
    try:
        yield
    except Question as question:
        if question.plan is None:
            raise
        folder = folders.reports
        name = _name_for_a_draft(folder, {path.resolve() for path in inputs})
        folders.create()
        with replacing(folder, outdated=()) as draft:
            question.plan.write(draft / name)
        path = as_typed(folder / name)
        scans = "" if question.plan.tables else ", with the same --scans or --adni"
        advice = f"The draft is {path}. Check or edit it, and run: alzlearn analyse {path}{scans}"
        raise Question(f"{question}\n{advice}", question.plan) from None


def _name_for_a_draft(folder: Path, inputs: set[Path]) -> str:
    """plan.yml, unless the user has edited that or passed it in."""
    name, number = PLAN, 1
    while (folder / name).exists():
        is_ours = is_unedited(folder, name, read_ledger(folder))
        if is_ours and (folder / name).resolve() not in inputs:
            break
        number += 1
        name = f"plan-{number}.yml"
    return name


def _sources(files: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `plan` and the tables, as `features`, among the files and the settings."""
    named = [*files, *(settings[name] for name in ("plan", "features") if name in settings)]
    paths = [str(Path(name).expanduser().resolve()) for name in named]
    plans = [path for path in paths if path.lower().endswith((".yml", ".yaml"))]
    if len(plans) > 1:
        raise ValueError(f"Give one plan, not {' and '.join(plans)}.")
    return {"plan": "".join(plans), "features": [path for path in paths if path not in plans]}


def _run_name(root: Path, settings: Mapping[str, Any]) -> str:
    """A name that other data and outcomes do not share. A run's own plan, alone, reruns it."""
    keys = (*OWN_DATA, "outcome", "time", "compare")
    given = {key: settings[key] for key in keys if settings.get(key)}
    plan, reports = Path(settings["plan"]), root.resolve() / "reports"
    if list(given) == ["plan"] and reports in plan.parent.parents:
        home = RunFolders(root, plan.relative_to(reports).parts[0])
        if read_ledger(home.reports) and not _has_lessons(home):
            return home.name
    first = np.ravel(next(iter(given.values()), "study"))[0]
    stem = re.sub(r"\W+", "_", Path(first).stem)[:40] or "study"
    return f"{stem}-{sha256(repr(given).encode()).hexdigest()[:6]}"


def _has_lessons(folders: RunFolders) -> bool:
    return bool(read_provenance(folders.reports).keys() - {OWN_COHORT})


def _publish(folders: RunFolders, study: Study, settings: Mapping[str, Any]) -> None:
    provenance = describe_notebook(folders.root, {**vars(study.effort), **settings})
    provenance["inputs"] = describe_inputs(study.own.inputs)
    atlas = Path(settings["atlas"]) if "atlas" in settings else None
    folders.create()
    # What notebook 08 left in this run goes too, or `reproduce` would take it for up to date.
    with (
        replacing(folders.derived, (OWN_COHORT,)),
        sparing(folders.reports, study.own.inputs, (OWN_COHORT, "plan")) as draft,
    ):
        page = write_files(study, draft / OWN_COHORT, f"{OWN_COHORT}/", atlas=atlas)
        write_text(draft / PAGE, with_link(page, folders.reports, ""))
        write_results(study, draft)
        write_provenance(draft, {OWN_COHORT: provenance})
