"""How often a 95% interval holds chance on simulated pure noise: `python -m benchmarks.coverage`.

A case is a size of cohort, a metric, and one of two classifiers or their difference.
"""

from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from alzlearn.evaluation import intervals, protocols
from alzlearn.evaluation.procedure import Outcome
from alzlearn.evaluation.protocols import Experiment
from alzlearn.evaluation.tasks import Task

N_COHORTS, N_SITES = 300, 5
SIZES = ((30, 30, 20), (70, 75, 100), (40, 100, 10))  # patients, controls and features

Plan = Callable[[Task, int], Experiment]
PLANS: dict[str, Plan] = {
    "10 x 10 folds": lambda task, seed: protocols.repeated_folds(
        task, seed, n_folds=10, n_repeats=10
    ),
    "1 x 10 folds": lambda task, seed: protocols.repeated_folds(
        task, seed, n_folds=10, n_repeats=1
    ),
    "Sites left out": lambda task, seed: protocols.leave_sites_out(task, n_folds=N_SITES),
    "The MLAR paper's 3 folds": protocols.mlar_paper,
    "30 draws of labels": lambda task, seed: protocols.label_draws(
        task, seed, n_labelled=20, n_draws=30
    ),
    "The curve of unlabelled subjects": lambda task, seed: protocols.unlabelled_curve(
        task, seed, n_labelled=20, shares=[1], n_draws=10
    )[0],
}


def nearest_mean(tested: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.linalg.norm(tested - members.mean(axis=0), axis=1)


def nearest_neighbour(tested: np.ndarray, members: np.ndarray) -> np.ndarray:
    return cdist(tested, members).min(axis=1)


def classify(experiment: Experiment, X: np.ndarray, distance: Callable) -> Outcome:
    """Give each test row the class to whose labelled rows it has the smaller `distance`."""
    y, leans = experiment.task.y, []
    for labelled, _, test in experiment.splits:
        controls, patients = (X[labelled[y[labelled] == label]] for label in (0, 1))
        leans.append(distance(X[test], controls) - distance(X[test], patients))
    lean = np.concatenate(leans)
    return Outcome(experiment, None, "", 1 * (lean > 0), lean)


def holds_chance(experiment: Experiment, X: np.ndarray) -> list[bool]:
    pair = [classify(experiment, X, distance) for distance in (nearest_mean, nearest_neighbour)]
    held = []
    for metric in ("auc", "balanced_accuracy"):
        for outcome in pair:
            _, low, high = intervals.score_interval(outcome, metric)
            held.append(low <= 0.5 <= high)
        _, low, high = intervals.score_interval(pair[0], metric, versus=pair[1])
        held.append(low <= 0 <= high)
    return held


def coverage(plan: Plan) -> str:
    rng, cases = np.random.default_rng(0), []
    for n_patients, n_controls, n_features in SIZES:
        y = np.repeat([1, 0], [n_patients, n_controls])
        sites = pd.DataFrame({"site": np.arange(len(y)) % N_SITES})
        cohorts = rng.normal(size=(N_COHORTS, len(y), n_features))
        # The columns are noise, so one set of splits serves every cohort of this size.
        experiment = plan(Task("noise", True, "A vs B", cohorts[0], y, subjects=sites), 0)
        cases.extend(np.mean([holds_chance(experiment, X) for X in cohorts], axis=0))
    return f"{np.mean(cases):.0%} on average, {min(cases):.0%} in the worst case"


def main() -> None:
    for name, plan in PLANS.items():
        print(f"{name}: {coverage(plan)}", flush=True)
    half_width = intervals.half_width

    def without_floor(values: np.ndarray, influence: np.ndarray, splits: list) -> float:
        return half_width(values, np.zeros_like(influence), splits)

    with patch.object(intervals, "half_width", without_floor):
        print(f"10 x 10 folds, without the floor V: {coverage(PLANS['10 x 10 folds'])}")


if __name__ == "__main__":
    main()
