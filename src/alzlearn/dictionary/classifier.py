"""Classifiers on a deep dictionary's codes, with the choices that the paper leaves open."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metaestimators import available_if

from alzlearn.compute.checks import PartlyLabelledMixin, check_choice, new_rows, training_rows
from alzlearn.dictionary.deep import DDL
from alzlearn.dictionary.sparse import FLOATS

NORMALISATIONS = (None, "unit_rows", "unit_columns", "standardised", "standardised_unit_rows")


@dataclass(eq=False, repr=False)
class DictionaryClassifier(PartlyLabelledMixin, BaseEstimator):
    """Normalise, learn `dictionary` without the labels, then fit `classifier` on the codes.

    A row labelled -1 helps to learn the dictionary, and the classifier does not see it.

    Parameters
    ----------
    dictionary : DDL or NDDL
    classifier : scikit-learn classifier
        It gets the codes in multiples of the dictionary's `unit_`.
    normalisation : str, optional
        "unit_rows" or "unit_columns" scales each to length 1. "standardised" gives each column
        mean 0 and variance 1. "standardised_unit_rows" does that and then scales the rows.
    sees_copies : bool, default=False
        Whether the classifier is also trained on the codes of an `NDDL`'s noisy copies. They are
        made inside `fit`, so no copy of a test row can be among them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    dictionary_, classifier_ : the fitted parts.
    """

    dictionary: DDL
    classifier: BaseEstimator
    _: KW_ONLY
    normalisation: str | None = None
    sees_copies: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X of shape (n_rows, n_features) and y of shape (n_rows,)."""
        check_choice("normalisation", self.normalisation, NORMALISATIONS)
        rows, is_labelled, numbers = training_rows(self, X, y, FLOATS)
        self._fit_columns(rows)
        rows = self.normalise(rows)
        self.dictionary_ = clone(self.dictionary).fit(rows)
        labelled = rows if is_labelled.all() else rows[is_labelled]
        codes, sources = _unit_codes(self.dictionary_, labelled, self.sees_copies)
        self.classifier_ = clone(self.classifier).fit(codes, self.classes_[numbers[sources]])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's class, in an array of shape (n_rows,)."""
        codes = self._codes(X)
        return self.classifier_.predict(codes)

    @available_if(lambda self: hasattr(self.classifier, "decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The classifier's scores. With two classes, a positive one means `classes_[1]`."""
        codes = self._codes(X)
        return self.classifier_.decision_function(codes)

    def normalise(self, rows: np.ndarray) -> np.ndarray:
        """The rows as the dictionary gets them."""
        if self._columns is not None:
            centre, size = self._columns
            rows = (rows - centre) / size
        if self.normalisation in ("unit_rows", "standardised_unit_rows"):
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            rows = rows / np.where(lengths > 0, lengths, 1)
        return rows

    def _codes(self, X: ArrayLike) -> np.ndarray:
        rows = self.normalise(new_rows(self, X, "classifier_", FLOATS))
        return _unit_codes(self.dictionary_, rows, with_copies=False)[0]

    def _fit_columns(self, X: np.ndarray) -> None:
        self._columns: tuple[np.ndarray, np.ndarray] | None = None
        if self.normalisation in (None, "unit_rows"):
            return
        if self.normalisation == "unit_columns":
            centre, size = np.zeros(X.shape[1]), np.linalg.norm(X.astype(np.float64), axis=0)
        else:
            centre, size = X.mean(axis=0, dtype=np.float64), X.std(axis=0, dtype=np.float64)
        # A column that varies by rounding alone says nothing, whatever it holds in a new row.
        size[size <= np.abs(centre) * max(np.finfo(X.dtype).eps, 1e-12)] = np.inf
        self._columns = (centre.astype(X.dtype), size.astype(X.dtype))


def _unit_codes(dictionary: DDL, X: np.ndarray, with_copies: bool) -> tuple[np.ndarray, np.ndarray]:
    """The codes of X, and perhaps of its copies, in the dictionary's unit, with each one's row."""
    codes, sources = dictionary.training_codes(X, with_copies)
    return codes / dictionary.unit_, sources


@dataclass(eq=False, repr=False)
class SharedDictionary(BaseEstimator):
    """What one `DictionaryClassifier` for each of `classifiers` would predict, in one fit."""

    dictionary: DDL  # its `random_state` also seeds the classifiers
    classifiers: Sequence[tuple[BaseEstimator, bool]]  # each with its `sees_copies`

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        self.dictionary_ = clone(self.dictionary).fit(X)
        wanted = {sees_copies for _, sees_copies in self.classifiers}
        coded = {copies: _unit_codes(self.dictionary_, X, copies) for copies in wanted}
        self.classifiers_ = []
        for classifier, sees_copies in self.classifiers:
            model, (codes, rows) = clone(classifier), coded[sees_copies]
            if "random_state" in model.get_params():
                model.set_params(random_state=self.dictionary.random_state)
            self.classifiers_.append(model.fit(codes, y[rows]))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """For each row a tuple, which holds each classifier's answer."""
        codes, _ = _unit_codes(self.dictionary_, X, with_copies=False)
        answers = (model.predict(codes).tolist() for model in self.classifiers_)
        return np.fromiter(zip(*answers, strict=True), dtype=object, count=len(X))
