"""The one procedure by which every method is scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from alzlearn.compute.cache import (
    cache_file,
    cached,
    edited_since_start,
    pickle_with_modules,
    trace_code,
)
from alzlearn.compute.parallel import parallel_map
from alzlearn.dictionary.noise import Noise
from alzlearn.evaluation.fitting import Fit, fit_and_predict
from alzlearn.evaluation.protocols import NOBODY, Experiment
from alzlearn.evaluation.tasks import Task


@dataclass(frozen=True)
class Method:
    """An estimator, its name in the results, and what it is given beside the labelled rows.

    Parameters
    ----------
    name, variant : str
        The `method` and `variant` of its rows in the results, such as "MLAR" and "tuned".
    estimator : scikit-learn classifier
        It is cloned for each split, and every `random_state` in it is set from the run's seed.
    sees_unlabelled : bool, default False
        Give it the split's unlabelled rows too, with the label -1.
    sees_clinical_scores : bool, default False
        Pass the training subjects' MMSE and ADAS-Cog to `fit`, as `scores`.
    age_and_sex_only : bool, default False
        Give it age and sex in place of the features. It is skipped where those are unknown.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> Method("SVM", "untuned", SVC()).label
    'SVM untuned'
    """

    name: str
    variant: str
    estimator: BaseEstimator
    sees_unlabelled: bool = False
    sees_clinical_scores: bool = False
    age_and_sex_only: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} {self.variant}"

    def applies_to(self, task: Task) -> bool:
        return not self.age_and_sex_only or not np.isnan(_inputs(task, self)).all(axis=0).any()


@dataclass(frozen=True, eq=False)
class Outcome:
    """One method's answers in one experiment, for each split's test rows in turn."""

    experiment: Experiment
    method: Method
    setting: str
    predicted: np.ndarray
    score: np.ndarray

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A table of `split`, `row`, `truth`, `predicted` and `score`."""
        tests = [split.test for split in self.experiment.splits]
        split = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        row = np.concatenate(tests)
        table = pd.DataFrame({"split": split, "row": row, "truth": self.experiment.task.y[row]})
        return table.assign(predicted=self.predicted, score=self.score)


# The same methods for every task, or a function that gives each task's.
Methods = Sequence[Method] | Callable[[Task], Sequence[Method]]


class _Job(NamedTuple):
    fit: Fit
    stored_at: Path | None
    users_code: tuple[Path, ...]


def evaluate(
    experiments: Sequence[Experiment],
    methods: Methods,
    seed: int = 0,
    cache: Path | None = None,
) -> list[Outcome]:
    """Fit each method afresh on each split of each experiment, in parallel, and predict.

    Parameters
    ----------
    experiments : sequence of Experiment
        Each is a task with its splits, as `repeated_folds` gives.
    methods : sequence of Method, or a function from a task to one
    seed : int, default 0
        Each split's random numbers follow from it, whatever the number of workers.
    cache : Path, optional
        A folder of finished fits. One with the same code, settings and data is not redone.

    Returns
    -------
    list of Outcome
        One for each experiment, method and level of test noise. `scores` tabulates them.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from alzlearn.datasets import load_csf
    >>> from alzlearn.evaluation import cohort_task, repeated_folds
    >>> folds = repeated_folds(cohort_task(load_csf(), "impaired vs HC"), 0, n_folds=3, n_repeats=1)
    >>> (outcome,) = evaluate([folds], [Method("Bayes", "plain", GaussianNB())])
    >>> outcome.predictions.columns.tolist()
    ['split', 'row', 'truth', 'predicted', 'score']
    """
    pairs = [
        (experiment, method)
        for experiment in experiments
        for method in (methods(experiment.task) if callable(methods) else methods)
        if method.applies_to(experiment.task)
    ]
    digests = {task: joblib.hash((task.X, task.y)) for task in {e.task for e in experiments}}
    jobs = [job for e, method in pairs for job in _jobs(e, method, digests[e.task], seed, cache)]
    description = ", ".join(dict.fromkeys(experiment.protocol for experiment in experiments))
    if edited_since_start({path for job in jobs for path in job.users_code}):
        # The workers and the cache may know other code than was loaded here, so use neither.
        results = (fit_and_predict(job.fit) for job in jobs)
    else:
        results = (result for result in parallel_map(_run, jobs, description))

    outcomes = []
    for experiment, method in pairs:
        by_split = [next(results) for _ in experiment.splits]
        for noise, answers in zip(experiment.test_noise, zip(*by_split, strict=True), strict=True):
            predicted, score = (np.concatenate(part) for part in zip(*answers, strict=True))
            setting = experiment.setting if noise == Noise() else f"tested with {noise}"
            outcomes.append(Outcome(experiment, method, setting, predicted, score))
    return outcomes


def _jobs(
    experiment: Experiment, method: Method, digest: str, seed: int, cache: Path | None
) -> Iterator[_Job]:
    task, (pickled, modules) = experiment.task, pickle_with_modules(method.estimator)
    code = trace_code([fit_and_predict.__module__, *modules])
    X = _inputs(task, method)
    scores = _subject_columns(task, ["mmse", "adas"]) if method.sees_clinical_scores else None
    shared = joblib.hash(
        (code.digest, pickled, digest, X if method.age_and_sex_only else None, scores),
        hash_name="sha1",
    )
    for number, (labelled, unlabelled, test) in enumerate(experiment.splits):
        fit_seed = int(np.random.default_rng([seed, number]).integers(2**31))
        seen = unlabelled if method.sees_unlabelled else NOBODY
        rows = [np.asarray(part, dtype=np.int64).tobytes() for part in (labelled, seen, test)]
        path = cache_file(cache, repr((shared, rows, experiment.test_noise, fit_seed)))
        given = (scores, labelled, seen, test, experiment.test_noise, fit_seed)
        yield _Job(Fit(method.estimator, X, task.y, *given), path, code.own_files)


def _run(job: _Job) -> list[tuple[np.ndarray, np.ndarray]]:
    if edited := edited_since_start(job.users_code):
        raise ValueError(
            f"{edited[0]} was edited after a worker had started. "
            "Run this again, and first restart the workers if they are a cluster's."
        )
    return cached(job.stored_at, partial(fit_and_predict, job.fit))


def _inputs(task: Task, method: Method) -> np.ndarray:
    return _subject_columns(task, ["age", "sex"]) if method.age_and_sex_only else task.X


def _subject_columns(task: Task, names: list[str]) -> np.ndarray:
    if task.subjects is None:
        return np.full((len(task.y), len(names)), np.nan)
    table = task.subjects.reindex(columns=names)
    if "sex" in table:
        table["sex"] = table["sex"].map({"F": 0.0, "M": 1.0})
    return table.to_numpy(dtype=float, na_value=np.nan)
