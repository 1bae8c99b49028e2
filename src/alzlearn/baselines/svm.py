"""The supervised SVM that every method has to beat."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.manifold.graphs import check_graph_size
from alzlearn.manifold.kernels import fit_space
from alzlearn.manifold.tuning import best_width, inner_folds


class TunedSVM(ClassifierMixin, BaseEstimator):
    """An RBF SVM whose scaling, width and C are chosen as tuned MLAR and LapSVM choose theirs."""

    def __init__(self, random_state: int | np.random.RandomState | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if len(set(labels)) < 2:
            raise ValueError("The rows hold one class, and two or more are needed.")
        check_graph_size(len(rows))
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        folds = inner_folds(numbers, check_random_state(self.random_state))
        spaces = [fit_space(rows, scaling) for scaling in ("columns", "global")]
        tried = [(space, *best_width(space, rows, numbers, folds)) for space in spaces]
        self._space, self.width_, trial = min(tried, key=lambda found: found[2].loss)
        self.svm_ = SVC(C=trial.C, gamma=1 / self.width_, random_state=0)
        self.svm_.fit(self._space.rows, labels)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        rows = self._scaled(X)
        return self.svm_.decision_function(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._scaled(X)
        return self.svm_.predict(rows)

    def _scaled(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._space.place(validate_data(self, X, dtype=np.float64, reset=False))
