"""The supervised SVM that every method has to beat, and a quick form of scikit-learn's default."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from alzlearn.compute.checks import EndsInSVM, check_graph_size, labelled_rows
from alzlearn.manifold.kernels import SCALINGS, fit_space
from alzlearn.manifold.tuning import Tuning

# Below, LibSVM's own kernel costs little; above, the matrix would pass 100 MB.
FEWEST_ROWS, MOST_ROWS = 400, 3500


class TunedSVM(EndsInSVM, BaseEstimator):
    """An RBF SVM whose scaling, width and C are chosen as tuned MLAR and LapSVM choose theirs.

    Every row needs a label, and `random_state` seeds the folds. The chosen `width_` is a multiple
    of the rows' median squared distance.
    """

    def __init__(self, random_state: int | np.random.RandomState | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = labelled_rows(self, X, y)
        if len(set(labels)) < 2:
            raise ValueError("The rows hold one class, and two or more are needed.")
        check_graph_size(len(rows))
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        # The seed of MLAR's folds, so that all three methods are tuned on the same ones.
        _, seed = check_random_state(self.random_state).randint(2**31, size=2)
        tuning = Tuning(rows, numbers, seed)
        spaces = [fit_space(rows, scaling) for scaling in SCALINGS]
        trials = [(*tuning.best_width(space), space) for space in spaces]
        _, C, self.width_, self._space = min(trials, key=lambda trial: trial[0])
        self.svm_ = SVC(C=C, gamma=1 / self.width_, random_state=0)
        self.svm_.fit(self._space.rows, labels)
        return self

    def _svm_inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._space.place(rows)


class MatrixSVC(ClassifierMixin, BaseEstimator):
    """`SVC()`, with its RBF kernel from one matrix product, where LibSVM takes pair after pair."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._rows = X if FEWEST_ROWS <= len(X) <= MOST_ROWS else None
        self._gamma = 1 / (X.shape[1] * X.var() or 1)
        kernel = "rbf" if self._rows is None else "precomputed"
        self.svm_ = SVC(kernel=kernel, gamma=self._gamma).fit(self._inputs(X), y)
        self.classes_ = self.svm_.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.svm_.decision_function(self._inputs(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.svm_.predict(self._inputs(X))

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        if self._rows is None:
            return X
        a, b = (np.sqrt(self._gamma) * (rows - self._rows.mean(axis=0)) for rows in (X, self._rows))
        # −‖a − b‖² as one product. LibSVM, too, keeps its kernel in single precision.
        a = np.c_[2 * a, -np.sum(a**2, axis=1), np.ones(len(a))].astype(np.float32)
        b = np.c_[b, np.ones(len(b)), -np.sum(b**2, axis=1)].astype(np.float32)
        exponents = a @ b.T
        return np.exp(exponents, out=exponents).astype(np.float64)
