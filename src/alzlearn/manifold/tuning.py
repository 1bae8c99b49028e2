"""Choosing an SVM's kernel and C by cross-validation within the labelled rows."""

from itertools import combinations

import numpy as np
from numba import njit
from scipy.special import expit

from alzlearn.manifold.kernels import Space, squared_distances

# The first of each is the plain choice, which wins a tie.
WIDTHS = (1.0, 4.0, 0.25)
COSTS = (2.0, 0.5, 10.0, 300.0)
SOFTNESS = 0.25
# About this many labelled rows choose the settings, with which all of them are then fitted.
MOST_TUNING_ROWS, KEPT_A_CLASS = 600, 20
TOLERANCE, MAX_STEPS_A_ROW = 1e-3, 200


class Tuning:
    """Judges kernels on rows drawn from the labelled rows X, whose class numbers are y."""

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int) -> None:
        rng = np.random.RandomState(seed)
        self.drawn = draw_rows(y, MOST_TUNING_ROWS, rng)
        self.X, self.y = X[self.drawn], y[self.drawn]
        self.folds = inner_folds(self.y, rng)

    def best_width(self, space: Space) -> tuple[float, float, float]:
        """The loss, the C and the RBF width with which a plain SVM does best."""
        rows = space.place(self.X)
        distances = squared_distances(rows, rows)
        trials = [(*self.best_cost(np.exp(-distances / width)), width) for width in WIDTHS]
        return min(trials, key=lambda trial: trial[0])

    def best_cost(self, kernel: np.ndarray) -> tuple[float, float]:
        """The least cross-validated loss of a kernel between the drawn rows, and its C."""
        # A strong penalty shrinks the kernel; a C that ignored this would put all in one class.
        costs = np.array(COSTS) / max(kernel.diagonal().mean() - kernel.mean(), 1e-12)
        if not self.folds:
            return 0.0, float(costs[0])
        kernel = (kernel + kernel.T) / 2
        # Against a class that is never held out, always choosing the other would look perfect.
        pairs = combinations(np.flatnonzero(np.bincount(self.y) > 1).tolist(), 2)
        margins = np.hstack([self._margins(kernel, pair, costs) for pair in pairs])
        # The error rate, softened: plain counts of a few rows mostly tie.
        losses = expit(-margins / SOFTNESS).mean(axis=1).round(3)
        return float(losses.min()), float(costs[losses.argmin()])

    def _margins(self, kernel: np.ndarray, pair: tuple[int, int], costs: np.ndarray) -> np.ndarray:
        """y·f(x) of a pair of classes' held-out rows: one row for each C, with mean size 1."""
        positive = self.y == pair[1]
        in_pair, parts = positive | (self.y == pair[0]), []
        for train, test in self.folds:
            train, test = train[in_pair[train]], test[in_pair[test]]
            to_train = kernel.take(train, axis=1)
            scores = svm_scores(to_train[train], to_train[test], positive[train], costs)
            parts.append(np.where(positive[test], scores, -scores))
        margins = np.hstack(parts)
        return margins / np.maximum(np.abs(margins).mean(axis=1, keepdims=True), 1e-12)


def draw_rows(y: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Numbers of about `most` rows: the same share of each class, but no small class is thinned."""
    counts = np.bincount(y)
    quota = np.maximum(np.ceil(counts * most / len(y)), KEPT_A_CLASS)
    order = _shuffled_by_class(y, rng)
    place_in_class = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]
    return np.sort(order[place_in_class < quota[y[order]]])


def inner_folds(y: np.ndarray, rng: np.random.RandomState) -> list[tuple[np.ndarray, np.ndarray]]:
    """Up to five stratified folds of the class numbers y, twice over for few rows.

    A class's only row is never held out. With no two classes of two rows there are no folds.
    """
    counts = np.bincount(y)
    n_splits = min(5, np.sort(counts)[-2])
    if n_splits < 2:
        return []
    folds = []
    for _ in range(2 if len(y) <= 60 else 1):
        order = _shuffled_by_class(y, rng)
        dealt, fold = order[counts[y[order]] > 1], np.full(len(y), -1)
        fold[dealt] = np.arange(len(dealt)) % n_splits
        folds += [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_splits)]
    return folds


def _shuffled_by_class(y: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    order = rng.permutation(len(y))
    return order[np.argsort(y[order], kind="stable")]


def svm_scores(
    kernel: np.ndarray, to_new: np.ndarray, positive: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """`SVC(kernel="precomputed", C=C).fit(kernel, positive).decision_function(to_new)`.

    It gives one row for each C in `costs`, and each fit starts from that of the next smaller C.
    `SVC`'s checks would cost ten times a fit on few rows. This solves the same dual,
    min ½ aᵀKa − yᵀa  with  Σa = 0  and  0 ≤ yᵢaᵢ ≤ C,  by sequential minimal optimisation with
    the working pairs of LibSVM (Fan, Chen and Lin 2005).
    """
    signs, order = np.where(positive, 1.0, -1.0), np.argsort(costs)
    weights, biases = _solve_path(np.ascontiguousarray(kernel), signs, costs[order])
    return (weights @ to_new.T + biases[:, None])[np.argsort(order)]


@njit(cache=True, nogil=True)
def _solve_path(K: np.ndarray, y: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(y)
    weights, biases = np.empty((len(costs), n)), np.empty(len(costs))
    # The residual y − Ka is the dual's negative gradient.
    a, residual, diagonal = np.zeros(n), y.copy(), np.diag(K).copy()
    for number, C in enumerate(costs):
        lower, upper = np.minimum(C * y, 0), np.maximum(C * y, 0)
        highest = lowest = 0.0
        for _ in range(MAX_STEPS_A_ROW * n):
            i, highest = 0, -np.inf
            for k in range(n):
                if residual[k] > highest and a[k] < upper[k]:
                    i, highest = k, residual[k]
            j, lowest, best, step = 0, np.inf, 0.0, 0.0
            for k in range(n):
                slope = highest - residual[k] if a[k] > lower[k] else -np.inf
                lowest = min(lowest, highest - slope)
                curvature = max(diagonal[i] + diagonal[k] - 2 * K[i, k], 1e-12)
                if slope * abs(slope) > best * curvature:
                    j, best, step = k, slope * slope / curvature, slope / curvature
            if highest - lowest < TOLERANCE:
                break
            room_up, room_down = upper[i] - a[i], a[j] - lower[j]
            step = min(step, room_up, room_down)
            a[i] = upper[i] if step == room_up else a[i] + step
            a[j] = lower[j] if step == room_down else a[j] - step
            for k in range(n):
                residual[k] -= step * (K[i, k] - K[j, k])
        weights[number], biases[number] = a, (highest + lowest) / 2
    return weights, biases
