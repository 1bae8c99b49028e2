"""The tasks that a notebook can run. Those that it cannot are shown as not run, with the reason."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from alzlearn.datasets.cohort import Cohort
from alzlearn.datasets.download import OPEN_COHORTS, downloaded_files
from alzlearn.evaluation.tasks import AD_VS_HC, SMALLEST_CLASS, Task, cohort_task
from alzlearn.plots.display import not_run
from alzlearn.plots.words import data_label


def cohort_label(cohort: Cohort | Task) -> str:
    name = cohort.name if isinstance(cohort, Cohort) else cohort.dataset
    return data_label(name, cohort.simulated)


def runnable(tasks: Iterable[Task], needed: int) -> list[Task]:
    """The tasks that have enough subjects in each class. The others are shown as not run."""
    kept, reasons = [], []
    for task in tasks:
        if reason := replace(task, dataset=cohort_label(task)).too_small(needed):
            reasons.append(reason)
        else:
            kept.append(task)
    if reasons:
        not_run(" ".join(reasons))
    return kept


def pet_tasks(pet: Cohort | None, unlabelled: Sequence[str] | None = None) -> list[Task]:
    """The PET cohort's task of AD against HC, or none if it cannot run, which is then shown."""
    if pet is None:
        not_run("Your data has no usable PET scans, so only public data is shown.")
        return []
    return runnable([cohort_task(pet, AD_VS_HC, unlabelled)], SMALLEST_CLASS)


def real_tasks(data: Path, note_inputs: Callable[[list[Path]], None]) -> list[Task]:
    """The tasks of the real cohorts in the DATA folder, whose files go to `note_inputs`."""
    tasks = []
    for name, groups in (("mci_fdg", "MCI vs HC"), ("darwin", AD_VS_HC)):
        try:
            tasks.append(cohort_task(OPEN_COHORTS[name](data), groups))
            note_inputs(downloaded_files(name, data))
        except FileNotFoundError as absent:
            not_run(str(absent))
    return tasks
