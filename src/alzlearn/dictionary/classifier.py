"""A classifier on a deep dictionary's codes, with the choices that the paper leaves open."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.dictionary.deep import DDL, FLOATS


class DictionaryClassifier(ClassifierMixin, BaseEstimator):
    """Normalise, learn `dictionary` without the labels, then fit `classifier` on the codes.

    Parameters
    ----------
    normalisation : None, "unit_rows", "unit_columns" or "standardised".
    sees_copies : whether the classifier is also trained on the codes of an `NDDL`'s noisy copies.
        They are made here, inside `fit`, so no copy of a test row can be among them.
    """

    def __init__(
        self,
        dictionary: DDL,
        classifier: BaseEstimator,
        *,
        normalisation: str | None = None,
        sees_copies: bool = False,
    ) -> None:
        self.dictionary = dictionary
        self.classifier = classifier
        self.normalisation = normalisation
        self.sees_copies = sees_copies

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=FLOATS)
        self.normaliser_ = self._fit_normaliser(rows)
        rows = self.normaliser_.transform(rows)
        self.dictionary_ = clone(self.dictionary).fit(rows)
        chunks = self.dictionary_.training_chunks(rows) if self.sees_copies else [(..., rows)]
        coded = [(self.dictionary_.transform(chunk), labels[part]) for part, chunk in chunks]
        codes, targets = (np.concatenate(column) for column in zip(*coded, strict=True))
        self.classifier_ = clone(self.classifier).fit(codes, targets)
        self.classes_ = self.classifier_.classes_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self._codes(X)
        return self.classifier_.predict(codes)

    @available_if(lambda self: hasattr(self.classifier, "decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        codes = self._codes(X)
        return self.classifier_.decision_function(codes)

    def _codes(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=FLOATS, reset=False)
        return self.dictionary_.transform(self.normaliser_.transform(rows))

    def _fit_normaliser(self, X: np.ndarray) -> TransformerMixin:
        match self.normalisation:
            case None:
                return FunctionTransformer().fit(X)
            case "unit_rows":
                return Normalizer().fit(X)
            case "unit_columns":
                norms = np.linalg.norm(X, axis=0)
                by = np.where(norms > 0, norms, 1)
                return FunctionTransformer(_divide, kw_args={"by": by}).fit(X)
            case "standardised":
                return StandardScaler().fit(X)
        raise ValueError(
            f"normalisation is {self.normalisation!r}. "
            "Use None, 'unit_rows', 'unit_columns' or 'standardised'."
        )


def _divide(X: np.ndarray, by: np.ndarray) -> np.ndarray:
    return X / by
