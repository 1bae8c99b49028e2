"""Checks of what an estimator is given: its parameters, rows, and labels, where -1 means none."""

import re
from collections.abc import Collection, Sequence
from math import inf, isfinite
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

UNLABELLED = -1
MAX_ROWS, MAX_MATRIX_ROWS = 200_000, 10_000
# Among text, NumPy turns -1 into "-1" or "-1.0", and cuts that to the array's width.
_MARK_AS_TEXT = re.compile(r"([-−](1(\.0*)?)?)?")
_MISSING_AS_TEXT = {"nan", "NaN", "<NA>"}


def check_count(name: str, value: object, least: int = 1, most: float = inf) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}.")


def check_amount(
    name: str, value: object, *, zero: bool = True, least: float = 0, most: float = inf
) -> None:
    """Refuse anything but a finite number from `least` to `most`, and 0 itself unless `zero`."""
    in_range = isinstance(value, Real) and isfinite(value) and least <= float(value) <= most
    if not in_range or (value == 0 and not zero):
        bounds = f"of at least {least:g}" if zero else "above 0"
        if most < inf:
            bounds += f" and at most {most:g}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if not any(value is choice or value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_layers(layers: Sequence[int], units: str, most: float = inf) -> None:
    """Refuse anything but one or more sizes, which count `units`."""
    if np.ndim(layers) != 1 or not len(layers):
        raise ValueError(f"layers is {layers!r}. Give the {units} in each layer, as (64, 32).")
    for size in layers:
        check_count(f"In layers, each number of {units}", size, most=most)


def check_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"{n_rows:,} rows are more than the limit of {MAX_ROWS:,}. "
            "Pass a random subset of the unlabelled rows."
        )


def check_graph_size(n_rows: int) -> None:
    if n_rows > MAX_MATRIX_ROWS:
        raise ValueError(
            f"An n × n matrix of {n_rows:,} rows is needed, and the limit is {MAX_MATRIX_ROWS:,}. "
            "Pass a random subset of those rows."
        )


def labelled_part(y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the rows that have a label, and their labels.

    The mark -1 is also known after its array has changed it: as text, as text cut to "-", and
    wrapped round to the largest value of an unsigned type. Blank text is no label either.
    """
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # scikit-learn would turn pandas' UInt8 into floats, and so hide a mark that wrapped round.
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels)
    codes, values = pd.factorize(labels.astype(object))
    texts = {value.strip() for value in values if isinstance(value, str)}
    if (codes < 0).any() or texts & _MISSING_AS_TEXT:
        raise ValueError("y contains NaN or None. Mark an unlabelled row with -1.")
    if {"+", "-"} <= texts:
        raise ValueError(
            "y holds '+' and '-', and '-' is also what is left of -1, the mark of an unlabelled "
            "row, in a short array of text. Name the classes in words, such as 'negative'."
        )
    mark = UNLABELLED
    if labels.dtype.kind == "u":
        mark = np.iinfo(labels.dtype).max
        if {mark, mark - 1} <= set(values):
            raise ValueError(
                f"In y, {mark} may be a class, or -1 (unlabelled) wrapped round in {labels.dtype}. "
                "Use a signed type, such as int64."
            )
    is_mark = [
        bool(_MARK_AS_TEXT.fullmatch(value.strip())) if isinstance(value, str) else value == mark
        for value in values
    ]
    is_labelled = ~np.array(is_mark, dtype=bool)[codes]
    known = labels[is_labelled]
    if known.dtype == object:
        is_text = [isinstance(label, str) for label in known]
        if not any(is_text):
            known = np.array(known.tolist())
        elif not all(is_text):
            raise ValueError("y mixes text and numbers. Apart from -1, use one or the other.")
    return is_labelled, known


def split_labels(y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a mask of the labelled rows, the classes, and each labelled row's class number."""
    is_labelled, known = labelled_part(y)
    check_classification_targets(known)
    classes, numbers = np.unique(known, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"The labelled rows hold {len(classes)} class, and two or more are needed. The label "
            "-1 marks an unlabelled row: if your classes are -1 and +1, recode them as 0 and 1."
        )
    return is_labelled, classes, numbers


def training_rows(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike, dtype: object = np.float64, **checks: object
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, a mask of the labelled ones, and their class numbers. Sets `classes_`."""
    rows = validate_data(model, X, dtype=dtype, **checks)
    is_labelled, model.classes_, numbers = split_labels(y)
    check_consistent_length(rows, is_labelled)
    return rows, is_labelled, numbers


def new_rows(
    model: BaseEstimator, X: ArrayLike, fitted: str, dtype: object = np.float64, **checks: object
) -> np.ndarray:
    """Return the rows, if they suit the model and `fit` has set its attribute `fitted`."""
    check_is_fitted(model, fitted)
    return validate_data(model, X, dtype=dtype, reset=False, **checks)


def labelled_rows(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """For a supervised method, to which the mark would be one more class. -1 and +1 may be two."""
    rows, labels = validate_data(model, X, y, dtype=np.float64)
    is_labelled, known = labelled_part(labels)
    if not is_labelled.all() and len(np.unique(known)) > 1:
        raise ValueError(
            "y marks unlabelled rows (with -1 or a blank), and this method needs a label for every "
            "row. Leave those rows out or, if -1 is a class, give it another name."
        )
    check_classification_targets(labels)
    return rows, labels


class PartlyLabelledMixin(ClassifierMixin):
    """A `ClassifierMixin` whose `score` leaves out the rows that have no label."""

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the labelled rows, which `cross_val_score` and `GridSearchCV` then use."""
        is_labelled, known = labelled_part(y)
        if not is_labelled.any():
            raise ValueError("No row to be scored has a label. Give y the true classes.")
        predicted = self.predict(X)
        check_consistent_length(predicted, is_labelled, sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labelled]
        return float(accuracy_score(known, predicted[is_labelled], sample_weight=weights))


class EndsInSVM(ClassifierMixin):
    """A classifier whose last step, `svm_`, is given what its `_svm_inputs` makes of the rows."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores for rows seen or new, as `SVC` gives them.

        With two classes the shape is (n_rows,), and a positive score means `classes_[1]`. With
        more it is (n_rows, n_classes).
        """
        inputs = self._svm_inputs(new_rows(self, X, "svm_"))
        return self.svm_.decision_function(inputs)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row of X, seen or new, with shape (n_rows,)."""
        inputs = self._svm_inputs(new_rows(self, X, "svm_"))
        # The SVM knows the classes by their names or by their numbers, in the same order.
        return self.classes_[np.searchsorted(self.svm_.classes_, self.svm_.predict(inputs))]
