"""scikit-learn's convention for semi-supervised labels: -1 marks an unlabelled row."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

UNLABELLED = -1


def split_labels(y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a mask of the labelled rows, the classes, and each labelled row's class number."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise ValueError("y contains NaN or None. Mark an unlabelled row with -1.")
    # Among text labels, NumPy has already turned -1 into text.
    is_labelled = ~pd.Series(labels, dtype=object).isin([UNLABELLED, "-1", "-1.0"]).to_numpy()
    known = labels[is_labelled]
    if known.dtype == object and not any(isinstance(label, str) for label in known):
        known = np.array(known.tolist())
    check_classification_targets(known)
    classes, numbers = np.unique(known, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"The labelled rows hold {len(classes)} class, and two or more are needed. The label "
            "-1 marks an unlabelled row: if your classes are -1 and +1, recode them as 0 and 1."
        )
    return is_labelled, classes, numbers
