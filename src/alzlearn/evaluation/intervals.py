"""Scores and paired differences, with 95% intervals that allow for splits that overlap.

A row's influence is how far it pulls a score from the mean. The sum of their squares is the
variance due to the choice of test rows: p(1 − p)/n for a proportion, DeLong's for the AUC.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

if TYPE_CHECKING:  # these load scikit-learn, which `alzlearn predict` does without
    from alzlearn.evaluation.procedure import Outcome
    from alzlearn.evaluation.protocols import Split

METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc")
Z = ndtri(0.975)


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float


def wilson(share: float, n: int) -> tuple[float, float]:
    """Wilson's score interval for a share of n rows."""
    centre = share + Z**2 / (2 * n)
    half = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    return (centre - half) / (1 + Z**2 / n), (centre + half) / (1 + Z**2 / n)


def bounded(value: float, half: float, n: int, most_gain: float | None = None) -> Estimate:
    """A score on n subjects, or with `most_gain` a paired gain, and `half` on either side of it.

    The interval stays within what is possible, and is never narrower than Wilson's. Without that
    floor, splits that happen to agree would claim more than their subjects can tell.
    """
    if most_gain is None:
        low, high = wilson(value, n)
        return Estimate(value, max(min(low, value - half), 0.0), min(max(high, value + half), 1.0))
    # Methods that agree on every tested row may still differ on about this share of others.
    half = max(half, wilson(0, n)[1])
    return Estimate(value, max(value - half, -most_gain), min(value + half, most_gain))


def score_interval(outcome: Outcome, metric: str, versus: Outcome | None = None) -> Estimate:
    """A metric's mean over the splits. With `versus`, the gain over that, paired by row."""
    tested, splits = outcome.predictions, outcome.experiment.splits
    values, influence = _measure_outcome(outcome, metric)
    counted = counted_rows(metric, tested["truth"].to_numpy())
    n = len(np.unique(tested["row"].to_numpy()[counted]))
    if versus is None:
        is_one_share = len(values) == 1 and metric not in ("auc", "balanced_accuracy")
        half = 0.0 if is_one_share else half_width(values, influence, splits)
        return bounded(float(values.mean()), half, n)
    keys = ["split", "row", "truth"]
    if not all(np.array_equal(tested[key], versus.predictions[key]) for key in keys):
        raise ValueError("A paired difference needs two methods that were tested on the same rows.")
    other = _measure_outcome(versus, metric)
    values, influence = values - other[0], influence - other[1]
    return bounded(float(values.mean()), half_width(values, influence, splits), n, most_gain=1.0)


def _measure_outcome(outcome: Outcome, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Each split's score, and each row's influence on their mean."""
    split, row, *columns = (column.to_numpy() for _, column in outcome.predictions.items())
    values, pulls = measure_splits(metric, split, *columns)
    return values, np.bincount(row, pulls, len(outcome.experiment.task.y)) / len(values)


def half_width(values: np.ndarray, influence: np.ndarray, splits: list[Split]) -> float:
    """Half the interval of the splits' mean value, by the rule for how those splits overlap."""
    n_splits, from_rows = len(values), np.sum(influence**2)
    if n_splits == 1:
        return float(Z * np.sqrt(from_rows))
    t, between = stdtrit(n_splits - 1, 0.975), values.var(ddof=1)
    if all(np.array_equal(a, b) for split in splits for a, b in zip(split, splits[0], strict=True)):
        # Several seeds on one split. The test rows and the seeds are independent sources.
        return float(np.sqrt(Z**2 * from_rows + t**2 * between / n_splits))
    ratio = sum(len(split.test) for split in splits) / sum(len(split.labelled) for split in splits)
    if ratio <= 1:
        # Folds, whose training sets overlap: Nadeau and Bengio 2003. Their first term vanishes as
        # repeats are added, though those test the same subjects again, so it gets a floor.
        variance = max(between / n_splits, from_rows) + between * ratio
    else:
        # A few labels drawn from one pool. Here it is the test sets that overlap, and Nadeau and
        # Bengio's term, which grows with the test set, would widen as the evidence grew.
        variance = between / n_splits + from_rows
    return float(t * np.sqrt(variance))


def measure_splits(
    metric: str, split: np.ndarray, truth: np.ndarray, predicted: np.ndarray, score: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A metric on each test set, numbered from 0 by `split`, and each row's influence on it."""
    if metric == "auc":
        credit = _placements(split, truth == 1, score)
    else:
        credit = (predicted == truth).astype(float)
    if metric not in ("auc", "balanced_accuracy"):
        return _means(split, credit, counted_rows(metric, truth))
    (low, negatives), (high, positives) = (_means(split, credit, truth == c) for c in (0, 1))
    # Either class's mean placement is the whole AUC, so their influences add up undivided.
    return (low + high) / 2, (negatives + positives) / (1 if metric == "auc" else 2)


def counted_rows(metric: str, truth: np.ndarray) -> np.ndarray:
    """A mask of the rows that a metric looks at."""
    label = {"sensitivity": 1, "specificity": 0}.get(metric)
    return np.ones(len(truth), dtype=bool) if label is None else truth == label


def _means(
    split: np.ndarray, values: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.bincount(split, counted)
    means = np.bincount(split, counted * values) / sizes
    return means, counted * (values - means[split]) / sizes[split]


def _placements(split: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each row, the share of its split's other class that it is ranked rightly against."""
    # Each split gets a stretch of whole numbers to itself, so that one search serves them all.
    start = split * len(score)
    rank = start + np.unique(score, return_inverse=True)[1]
    below = np.empty(len(score))
    for members in (positive, ~positive):
        others = np.sort(rank[~members])
        first, last = (np.searchsorted(others, start[members] + n) for n in (0, len(score)))
        halfway = sum(np.searchsorted(others, rank[members], side) for side in ("left", "right"))
        below[members] = (halfway / 2 - first) / (last - first)
    return np.where(np.isnan(score), np.nan, np.where(positive, below, 1 - below))
