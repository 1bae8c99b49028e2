"""Who is labelled, who is unlabelled and who is tested. Every method gets the same splits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold, StratifiedKFold

from alzlearn.compute.checks import UNLABELLED
from alzlearn.datasets.images import ImageSet
from alzlearn.datasets.packaged import HELD_OUT, load_benchmark
from alzlearn.dictionary.noise import Noise
from alzlearn.evaluation.tasks import SMALLEST_CLASS, Task, image_task

# The MLAR paper's cohort, by class number, and how many of each class it labels.
PAPER_SIZES, PAPER_LABELLED = (75, 70), 30
NOBODY = np.array([], dtype=int)


class Split(NamedTuple):
    """Row numbers. A split is transductive if its test rows are among its unlabelled rows."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Experiment:
    """A task under a protocol. Each fit is tested once for each of `test_noise`."""

    task: Task
    protocol: str
    splits: list[Split]
    setting: str = ""
    test_noise: tuple[Noise, ...] = (Noise(),)


def mlar_paper(task: Task, seed: int, *, n_draws: int = 3, n_folds: int = 3) -> Experiment:
    """Lu et al.'s protocol: draw 30 labelled subjects a class, then cross-validate among them.

    Everyone else is unlabelled, and so is the test fold. A larger cohort is first cut to the
    paper's 70 and 75 subjects; in a smaller one, half of the smaller class is labelled.
    """
    rng = np.random.default_rng(seed)
    n_labelled = min(PAPER_LABELLED, _smallest_class(task, SMALLEST_CLASS) // 2)
    splits = []
    for _ in range(n_draws):
        classes = [rng.permutation(task.members(c))[:n] for c, n in enumerate(PAPER_SIZES)]
        everyone = np.concatenate([*classes, task.members(UNLABELLED)])
        drawn = np.concatenate([members[:n_labelled] for members in classes])
        for train, test in StratifiedKFold(min(n_folds, n_labelled)).split(drawn, task.y[drawn]):
            splits.append(Split(drawn[train], np.setdiff1d(everyone, drawn[train]), drawn[test]))
    return Experiment(task, f"paper_{n_folds}_fold_transductive", splits)


def label_draws(task: Task, seed: int, *, n_labelled: int, n_draws: int) -> Experiment:
    """Label `n_labelled` subjects a class, at most half; test equally many of each class's rest."""
    rng = np.random.default_rng(seed)
    smallest = _smallest_class(task, SMALLEST_CLASS)
    n_labelled = min(n_labelled, smallest // 2)
    splits = []
    for _ in range(n_draws):
        drawn = np.array([rng.permutation(task.members(c))[:smallest] for c in (0, 1)])
        labelled, test = drawn[:, :n_labelled].ravel(), drawn[:, n_labelled:].ravel()
        splits.append(Split(labelled, np.setdiff1d(np.arange(len(task.y)), labelled), test))
    return Experiment(task, "fair_transductive", splits)


def labelled_curve(task: Task, seed: int, *, counts: list[int], n_draws: int) -> list[Experiment]:
    """`label_draws` for each count of labelled subjects a class that the cohort allows."""
    most = _smallest_class(task, SMALLEST_CLASS) // 2
    return [
        replace(
            label_draws(task, seed, n_labelled=count, n_draws=n_draws),
            protocol="labelled_curve_transductive",
            setting=str(2 * count),
        )
        for count in sorted({min(count, most) for count in counts})
    ]


def unlabelled_curve(
    task: Task, seed: int, *, n_labelled: int, shares: list[float], n_draws: int
) -> list[Experiment]:
    """The same labelled and test subjects, with ever more of the others as unlabelled rows.

    The test subjects are never among those, so only the amount of unlabelled data changes.
    """
    rng = np.random.default_rng([seed, 1])
    draws = []
    for labelled, others, test in label_draws(
        task, seed, n_labelled=n_labelled, n_draws=n_draws
    ).splits:
        half = test.reshape(2, -1)[:, ::2].ravel()
        draws.append(Split(labelled, rng.permutation(np.setdiff1d(others, half)), half))
    return [
        Experiment(
            task,
            "unlabelled_curve_inductive",
            [draw._replace(unlabelled=draw.unlabelled[:count]) for draw in draws],
            setting=str(count),
        )
        for count in sorted({round(share * len(draws[0].unlabelled)) for share in shares})
    ]


def benchmark_splits(name: str, n_splits: int) -> Experiment:
    """The first of a benchmark's fixed splits of 100 labels. All other rows are tested."""
    benchmark = load_benchmark(name)
    classes = {2: "two classes", 10: "ten classes"}[len(set(benchmark.y))]
    task = Task(name, benchmark.simulated, classes, benchmark.X, benchmark.y)
    splits = []
    for labelled in benchmark.labelled[:n_splits]:
        others = np.setdiff1d(np.arange(len(task.y)), labelled)
        splits.append(Split(labelled, others, others))
    protocol = "held_out_transductive" if name in HELD_OUT else "official_transductive"
    return Experiment(task, protocol, splits)


def repeated_folds(task: Task, seed: int, *, n_folds: int, n_repeats: int) -> Experiment:
    """Plan a stratified cross-validation, repeated with new folds.

    Parameters
    ----------
    task : Task
        Its unlabelled rows are left out.
    seed : int
        Decides who is in which fold.
    n_folds, n_repeats : int
        Each subject is tested once in each repeat.

    Returns
    -------
    Experiment
        Its `n_folds * n_repeats` splits are the same for every method that it is given to.

    Raises
    ------
    ValueError
        If a class has fewer subjects than there are folds.

    Examples
    --------
    >>> task = Task("toy", True, "AD vs HC", np.zeros((20, 3)), np.arange(20) % 2)
    >>> folds = repeated_folds(task, 0, n_folds=5, n_repeats=2)
    >>> folds.protocol, len(folds.splits), len(folds.splits[0].test)
    ('2x5_fold', 10, 4)
    """
    _smallest_class(task, n_folds)
    folds = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed)
    rows = np.flatnonzero(task.y != UNLABELLED)
    splits = [
        Split(rows[train], NOBODY, rows[test]) for train, test in folds.split(rows, task.y[rows])
    ]
    return Experiment(task, f"{n_repeats}x{n_folds}_fold", splits)


def leave_sites_out(task: Task, *, n_folds: int) -> Experiment | None:
    """Folds of whole sites, or None without the sites for them. No test row is seen unlabelled."""
    if task.subjects is None or "site" not in task.subjects:
        return None
    rows = np.flatnonzero((task.y != UNLABELLED) & task.subjects["site"].notna())
    sites, y = task.subjects["site"].to_numpy()[rows].astype(str), task.y[rows]
    # A fold needs both classes: for its AUC, and so that the others have both to train on.
    n_folds = min(n_folds, *(len(set(sites[y == label])) for label in (0, 1)))
    for n_splits in range(n_folds, 1, -1):
        folds = list(StratifiedGroupKFold(n_splits).split(rows, y, sites))
        if all(len(set(y[test])) == 2 for _, test in folds):
            splits = [Split(rows[train], NOBODY, rows[test]) for train, test in folds]
            return Experiment(task, "leave_sites_out", splits)
    return None


def equal_classes(experiment: Experiment, seed: int) -> Experiment:
    """Thin each split's training rows at random to equally many of each class. Test rows stay.

    A classifier leans to the class that it has seen most, each by its own amount. Thinning takes
    that lean from all alike, also from those that cannot weight a class.
    """
    rng, y = np.random.default_rng(seed), experiment.task.y
    splits = []
    for split in experiment.splits:
        classes = [split.labelled[y[split.labelled] == c] for c in np.unique(y[split.labelled])]
        kept = [rng.choice(rows, min(map(len, classes)), replace=False) for rows in classes]
        splits.append(split._replace(labelled=np.sort(np.concatenate(kept))))
    return replace(experiment, splits=splits)


def hold_out(task: Task, protocol: str, n_train: int) -> Experiment:
    """Train on the first rows and test the rest."""
    rows = np.arange(len(task.y))
    return Experiment(task, protocol, [Split(rows[:n_train], NOBODY, rows[n_train:])])


def final_experiment(images: ImageSet, n_train: int) -> Experiment:
    """Train on the official training images, at most `n_train`, and test on the official rest."""
    rows = np.arange(len(images.y))
    split = Split(rows[: min(n_train, images.n_train)], NOBODY, rows[images.n_train :])
    protocol = "test_set" if n_train >= images.n_train else "test_set_fewer_images"
    return Experiment(image_task(images), protocol, [split])


def _smallest_class(task: Task, needed: int) -> int:
    smallest = int(np.bincount(task.y[task.y != UNLABELLED], minlength=2).min())
    if smallest < needed:
        raise ValueError(task.too_small(needed))
    return smallest
