"""The multi-kernel SVM of Zhang, Wang, Zhou, Yuan and Shen (2011)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from alzlearn.compute.checks import EndsInSVM, labelled_rows

_MOST_MODALITIES = 6  # 3,003 weightings; each further modality more than doubles that


@dataclass(eq=False, repr=False)
class MultiKernelSVM(EndsInSVM, BaseEstimator):
    """An SVM on Σ βₘKₘ, with one linear kernel Kₘ for each modality.

    Features are standardised, and each kernel is divided by its number of features, so that three
    CSF markers can weigh as much as 93 regions. The weights β are multiples of 0.1 that sum to 1,
    chosen by cross-validated accuracy on the training rows; a tie goes to the most even weights.

    Parameters
    ----------
    modalities : sequence of str of length n_columns, or None, default=None
        Each column's modality, such as "mri". With None, all columns share one.
    C : float, default=1.0
        The SVM's penalty on errors.
    cv : int, default=5
        The number of inner folds, or the size of the smallest class if that is less. A class of
        one row stays in every training fold.
    random_state : int, RandomState or None, default=None
        The seed of the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen by `fit`. Every row needs one.
    weights_ : dict of str to float
        Each modality's weight.

    Examples
    --------
    >>> X = [[0, 5], [1, 3], [2, 4], [7, 4], [8, 5], [9, 3]]
    >>> model = MultiKernelSVM(["mri", "csf"], random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[8, 4]]), sorted(model.weights_)
    (array([1]), ['csf', 'mri'])
    """

    modalities: Sequence[str] | None = None
    _: KW_ONLY
    C: float = 1.0
    cv: int = 5
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Choose the weights, then train on all rows."""
        X, y = labelled_rows(self, X, y)
        modalities = ["all"] * X.shape[1] if self.modalities is None else self.modalities
        if np.shape(modalities) != (X.shape[1],):
            raise ValueError(
                f"modalities must give one name for each of the {X.shape[1]} columns of X, "
                f"but gives {np.size(modalities)}."
            )
        names, modality, sizes = np.unique(modalities, return_inverse=True, return_counts=True)
        if len(names) > _MOST_MODALITIES:
            raise ValueError(
                f"modalities holds {len(names)} different names, and at most {_MOST_MODALITIES} "
                "can be weighted. Give the columns of one modality the same name."
            )
        weights = self._choose_weights(X, y, modality)
        self.weights_ = dict(zip(names.tolist(), weights.tolist(), strict=True))
        # A weighted sum of linear kernels is one linear kernel on rescaled columns.
        self.scaler_ = StandardScaler().set_output(transform="default").fit(X)
        self.column_scale_ = np.sqrt(weights / sizes)[modality]
        self.svm_ = SVC(kernel="linear", C=self.C).fit(self._svm_inputs(X), y)
        self.classes_ = self.svm_.classes_
        return self

    def _choose_weights(self, X: np.ndarray, y: np.ndarray, modality: np.ndarray) -> np.ndarray:
        grid = _simplex_grid(modality.max() + 1)
        _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(grid) == 1 or np.sum(counts > 1) < 2:  # nothing to choose, or to choose it with
            return grid[0]
        alone, others = np.flatnonzero(counts[classes] == 1), np.flatnonzero(counts[classes] > 1)
        folds = StratifiedKFold(
            min(self.cv, counts[counts > 1].min()), shuffle=True, random_state=self.random_state
        )
        svm = SVC(kernel="precomputed", C=self.C, random_state=np.random.RandomState(0))
        n_right = np.zeros(len(grid))
        for kept, held_out in folds.split(others, classes[others]):
            train, test = np.concatenate([others[kept], alone]), others[held_out]
            standardised = np.asarray(StandardScaler().fit(X[train]).transform(X))
            blocks = [standardised[:, modality == m] for m in range(grid.shape[1])]
            kernels = np.stack([block @ block[train].T / block.shape[1] for block in blocks], -1)
            # On problems this small, scikit-learn's checks take longer than LibSVM.
            with config_context(assume_finite=True, skip_parameter_validation=True):
                for index, weights in enumerate(grid):
                    kernel = kernels @ weights
                    predicted = svm.fit(kernel[train], classes[train]).predict(kernel[test])
                    n_right[index] += np.sum(predicted == classes[test])
        return grid[n_right.argmax()]

    def _svm_inputs(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(X) * self.column_scale_


def _simplex_grid(n_modalities: int) -> np.ndarray:
    """Return every way to share ten tenths among the modalities, the most even first."""
    shares = combinations_with_replacement(range(n_modalities), 10)
    tenths = np.array([np.bincount(share, minlength=n_modalities) for share in shares])
    return tenths[np.argsort(np.square(tenths).sum(axis=1), kind="stable")] / 10
