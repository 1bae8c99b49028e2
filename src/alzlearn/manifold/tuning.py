"""Choosing an SVM's kernel and C by cross-validation within the labelled rows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.svm import _libsvm

from alzlearn.manifold.kernels import Space

# The first of each is the plain choice, which wins a tie.
WIDTHS = (1.0, 4.0, 0.25)
COSTS = (2.0, 0.5, 10.0, 300.0)
SOFTNESS = 0.25

Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Trial:
    """A kernel's cross-validated loss at its best C."""

    loss: float
    C: float


def inner_folds(y: np.ndarray, rng: np.random.RandomState) -> Folds:
    """Up to five stratified folds, twice over for few rows; none if a class has a single row."""
    n_splits = min(5, np.bincount(y).min())
    if n_splits < 2:
        return []
    n_repeats = 2 if len(y) <= 60 else 1
    folds = RepeatedStratifiedKFold(n_splits=n_splits, n_repeats=n_repeats, random_state=rng)
    return list(folds.split(y, y))


def try_kernel(kernel: np.ndarray, y: np.ndarray, folds: Folds) -> Trial:
    """Find the best C for a kernel between the labelled rows."""
    # A strong penalty shrinks the kernel; a C that ignored this would put every row in one class.
    costs = np.array(COSTS) / max(kernel.diagonal().mean() - kernel.mean(), 1e-12)
    if not folds:
        return Trial(0.0, float(costs[0]))
    pairs = combinations(range(y.max() + 1), 2)
    margins = np.hstack([_held_out_margins(kernel, y, pair, folds, costs) for pair in pairs])
    # The error rate, softened: plain counts of a few rows mostly tie.
    losses = expit(-margins / SOFTNESS).mean(axis=1).round(6)
    return Trial(float(losses.min()), float(costs[losses.argmin()]))


def best_width(space: Space, X: np.ndarray, y: np.ndarray, folds: Folds) -> tuple[float, Trial]:
    """The RBF width under which a plain SVM does best on the labelled rows X."""
    rows = space.place(X)
    trials = {width: try_kernel(rbf_kernel(rows, gamma=1 / width), y, folds) for width in WIDTHS}
    return min(trials.items(), key=lambda item: item[1].loss)


def svm_scores(
    kernel: np.ndarray, to_new: np.ndarray, positive: np.ndarray, C: float
) -> np.ndarray:
    """`SVC(kernel="precomputed", C=C).fit(kernel, positive).decision_function(to_new)`.

    It calls LibSVM directly, because on so few rows SVC's checks cost ten times the fit.
    """
    _libsvm.set_verbosity_wrap(0)
    support, _, _, weights, bias, *_ = _libsvm.fit(
        kernel, positive.astype(float), kernel="precomputed", C=C, max_iter=1_000_000
    )
    return -(to_new[:, support] @ weights[0] + bias[0])


def _held_out_margins(
    kernel: np.ndarray, y: np.ndarray, pair: tuple[int, int], folds: Folds, costs: np.ndarray
) -> np.ndarray:
    """y·f(x) of a pair of classes' held-out rows: one row for each C, with mean size 1."""
    in_pair, positive = np.isin(y, pair), y == pair[1]
    parts = []
    for train, test in folds:
        train, test = train[in_pair[train]], test[in_pair[test]]
        fitted, to_new = kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]
        scores = np.array([svm_scores(fitted, to_new, positive[train], C) for C in costs])
        parts.append(np.where(positive[test], scores, -scores))
    margins = np.hstack(parts)
    return margins / np.maximum(np.abs(margins).mean(axis=1, keepdims=True), 1e-12)
