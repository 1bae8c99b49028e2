"""Scores of one test set, each with every row's influence on it.

A row's influence is how far it pulls the score from the mean. The sum of their squares is the
variance due to the choice of test rows: p(1 − p)/n for a proportion, DeLong's for the AUC.
"""

import numpy as np
from scipy.stats import rankdata

METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc")


def measure(
    metric: str, truth: np.ndarray, predicted: np.ndarray, score: np.ndarray
) -> tuple[float, np.ndarray]:
    """A metric's value, and each row's influence. Class 1 is the positive one."""
    if metric == "auc":
        return _auc(truth == 1, score)
    right = (predicted == truth).astype(float)
    if metric == "balanced_accuracy":
        (low, negatives), (high, positives) = (_mean(right, truth == label) for label in (0, 1))
        return (low + high) / 2, (negatives + positives) / 2
    return _mean(right, counted_rows(metric, truth))


def counted_rows(metric: str, truth: np.ndarray) -> np.ndarray:
    """A mask of the rows that a metric looks at."""
    label = {"sensitivity": 1, "specificity": 0}.get(metric)
    return np.ones(len(truth), dtype=bool) if label is None else truth == label


def _mean(values: np.ndarray, counted: np.ndarray) -> tuple[float, np.ndarray]:
    mean = float(values[counted].mean())
    return mean, counted * (values - mean) / counted.sum()


def _auc(positive: np.ndarray, score: np.ndarray) -> tuple[float, np.ndarray]:
    # For each row, the share of the other class that it is ranked rightly against.
    below = rankdata(score)
    for members in (positive, ~positive):
        below[members] -= rankdata(score[members])
    placements = np.where(positive, below / (~positive).sum(), 1 - below / positive.sum())
    (auc, positives), (_, negatives) = _mean(placements, positive), _mean(placements, ~positive)
    return auc, positives + negatives
