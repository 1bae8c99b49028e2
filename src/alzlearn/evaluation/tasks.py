"""What is to be told apart: rows, and a class for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzlearn.compute.checks import UNLABELLED
from alzlearn.datasets.cohort import Cohort
from alzlearn.datasets.images import ImageSet

SMALLEST_CLASS = 6
MCI_GROUPS = ("MCI", "MCI.C", "MCI.NC")
# A task is named "positive class vs negative class".
AD_VS_HC = "AD vs HC"
NDDL_TASKS = (AD_VS_HC, "MCI vs HC", "MCI.C vs MCI.NC")


@dataclass(frozen=True, eq=False)
class Task:
    """Rows X with classes y, numbered from 0; UNLABELLED marks a row whose class is unknown."""

    dataset: str
    simulated: bool
    name: str
    X: np.ndarray
    y: np.ndarray
    subjects: pd.DataFrame | None = None
    columns: tuple[str, ...] = ()

    @property
    def data_kind(self) -> str:
        return "simulated" if self.simulated else "real"

    def members(self, label: int) -> np.ndarray:
        return np.flatnonzero(self.y == label)

    def take(self, rows: np.ndarray) -> "Task":
        subjects = None if self.subjects is None else self.subjects.iloc[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], subjects=subjects)

    def too_small(self, needed: int) -> str | None:
        """If a class has fewer than `needed` subjects, a sentence that names it."""
        groups = {label: f"class {label}" for label in range(max(self.y.max(initial=0) + 1, 2))}
        if self.name.count(" vs ") == 1:
            groups = dict(zip((1, 0), self.name.split(" vs "), strict=True))
        for label, group in groups.items():
            found = len(self.members(label))
            if found == 0:
                return f"{self.name} on {self.dataset}: nobody is labelled {group}."
            if found < needed:
                return (
                    f"{self.name} on {self.dataset}: the folds need {needed} subjects in each "
                    f"class, and {group} has {found}. Add subjects."
                )
        return None


def cohort_task(cohort: Cohort, name: str, unlabelled: Sequence[str] | None = None) -> Task:
    """Take two of a cohort's groups as the classes of a task.

    Parameters
    ----------
    cohort : Cohort
    name : str
        "positive group vs negative group", such as "AD vs HC". "MCI" means every kind of it.
    unlabelled : sequence of str, optional
        If given, these groups and the subjects with no label join as unlabelled rows.

    Returns
    -------
    Task
        `X` of shape (n_subjects, n_features), and `y` with 1 for the positive group, 0 for the
        negative one and -1 for an unlabelled row. A group that is absent gives an empty class.

    Examples
    --------
    >>> from alzlearn.datasets import load_csf
    >>> task = cohort_task(load_csf(), "impaired vs HC")
    >>> task.X.shape, int(task.y.sum())
    ((333, 127), 91)
    """
    if name.count(" vs ") != 1:
        raise ValueError(f'A task is named by its two groups, as in "AD vs HC", not {name!r}.')
    group = cohort.subjects["group"]
    positive, negative = (
        group.isin(MCI_GROUPS if side == "MCI" else [side]) for side in name.split(" vs ")
    )
    kept = positive | negative
    if unlabelled is not None:
        kept |= cohort.unlabelled | group.isin(unlabelled)
    y = np.select([positive[kept], negative[kept]], [1, 0], UNLABELLED)
    features = cohort.features[kept]
    X, columns = features.to_numpy(dtype=float), tuple(features.columns)
    return Task(cohort.name, cohort.simulated, name, X, y, cohort.subjects[kept], columns)


def require_a_task(
    pet: Cohort | None, multimodal: Cohort | None, needed: int = SMALLEST_CLASS
) -> None:
    """Refuse cohorts in which no two labels have enough subjects to be compared."""
    cohorts = [cohort for cohort in (pet, multimodal) if cohort]
    tasks = [cohort_task(cohort, name) for cohort in cohorts for name in NDDL_TASKS]
    counts = [cohort.labels.value_counts() for cohort in cohorts]
    if all(task.too_small(needed) for task in tasks) and all(
        (n >= needed).sum() < 2 for n in counts
    ):
        sizes = dict.fromkeys(f"{label} has {n}" for found in counts for label, n in found.items())
        raise ValueError(
            f"No task can be run: the folds need {needed} subjects in each of two groups, and "
            f"{', '.join(list(sizes)[:8]) or 'nobody has a label'}. Add subjects."
        )


def draw_groups(cohort: Cohort, sizes: Mapping[str, int], seed: int) -> Cohort:
    """A random part of a cohort, with that many subjects of each group or all that it has."""
    shuffled = cohort.subjects["group"].sample(frac=1, random_state=seed)
    drawn = [name for group, n in sizes.items() for name in shuffled.index[shuffled == group][:n]]
    return replace(cohort, features=cohort.features.loc[drawn], subjects=cohort.subjects.loc[drawn])


def image_task(images: ImageSet) -> Task:
    return Task(images.name, False, "ten classes", images.X, images.y)


def training_subset(images: ImageSet, n_rows: int) -> Task:
    """A fixed random part of the training images. No test image is among them."""
    return image_task(images).take(np.random.default_rng(0).permutation(images.n_train)[:n_rows])
