"""The neural network that classifies a dictionary's codes. It needs no PyTorch."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils import check_random_state

from alzlearn.compute.checks import PartlyLabelledMixin, check_count, new_rows, training_rows

BATCH_ROWS = 250
RATES = (5e-3, 4e-3, 3e-3, 1.5e-3, 6e-4, 1.5e-4)


@dataclass(eq=False, repr=False)
class Perceptron(PartlyLabelledMixin, BaseEstimator):
    """scikit-learn's network with one hidden layer, trained for a fixed time at a falling rate.

    Nothing is held out to stop early: among noisy copies, a held-out row would have its twins in
    the training set. Rows labelled -1 are left out.

    Parameters
    ----------
    width : int, default=512
        Hidden units.
    n_views : int, default=500_000
        Rows shown in all, so that more rows or copies do not mean more updates.
    penalty : float, default=0.1
        The weight of the squared weights, as `MLPClassifier`'s `alpha`.
    random_state : int, RandomState or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = Perceptron(64, n_views=30_000, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    width: int = 512
    _: KW_ONLY
    n_views: int = 500_000
    penalty: float = 0.1
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_count("n_views", self.n_views)
        rows, is_labelled, numbers = training_rows(self, X, y, np.float32)
        rows = rows[is_labelled]
        self._centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= self._centre
        self._size = rows.std() or 1
        rows /= self._size
        self.network_ = MLPClassifier(
            (self.width,),
            alpha=self.penalty,
            batch_size=min(BATCH_ROWS, len(rows)),
            max_iter=max(round(self.n_views / len(RATES) / len(rows)), 1),
            n_iter_no_change=self.n_views,
            warm_start=True,
            random_state=check_random_state(self.random_state),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # each stage ends by the clock
            for rate in RATES:
                self.network_.set_params(learning_rate_init=rate).fit(rows, numbers)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = new_rows(self, X, "network_", np.float32)
        return self.classes_[self.network_.predict((rows - self._centre) / self._size)]
