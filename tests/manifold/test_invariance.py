"""What must not change a prediction: the unit, the precision, and the way labels are written."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from alzlearn import MLAR, LapSVM, ManifoldEnsemble
from alzlearn.baselines.classical import TunedSelfTraining, TunedSpreading, TunedSVM
from alzlearn.baselines.multikernel import MultiKernelSVM

SEMI_SUPERVISED = [
    MLAR(n_trees=10, random_state=0),
    MLAR("corrected", n_trees=10, random_state=0),
    LapSVM(random_state=0),
    LapSVM("as_printed", n_anchors=30, random_state=0),
    ManifoldEnsemble(random_state=0),
    TunedSpreading(),
    TunedSelfTraining(0),
]
SUPERVISED = [TunedSVM(0), MultiKernelSVM(list("aabbb"), random_state=0)]


def table(seed):
    """Measured values for an even seed, and whole numbers, which tie, for an odd one."""
    rng = np.random.default_rng(seed)
    truth = np.arange(120) % 2
    X = rng.normal(size=(120, 5)) * rng.uniform(1, 2, 5) + truth[:, None]
    return (X.round() if seed % 2 else X), truth, np.where(np.arange(120) < 24, truth, -1)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("model", SEMI_SUPERVISED + SUPERVISED, ids=repr)
def test_predictions_survive_a_change_of_unit_and_precision(model, seed):
    X, _, y = table(seed)
    n = 24 if model in SUPERVISED else 100

    def predicted(rows):
        return clone(model).fit(rows[:n], y[:n]).predict(rows)

    expected = predicted(X)
    for rows in (X * 1e-9, X * 1e9, X * 0.7 + 273.15, (X / 3).astype(np.float32)):
        np.testing.assert_array_equal(predicted(rows), expected)


@pytest.mark.parametrize("model", SEMI_SUPERVISED, ids=repr)
def test_predictions_and_scores_survive_a_change_of_label_type(model):
    X, truth, y = table(2)
    expected = clone(model).fit(X, y).predict(X)
    for names in (
        np.array([3, 7, -1]).astype(np.uint8),
        np.array(["A", "H", -1], dtype="U1"),
        np.array(["AD", "HC", -1], dtype=object),
        np.array(["AD", "HC", ""]),
    ):
        fitted = clone(model).fit(X, pd.Series(names[y]))
        np.testing.assert_array_equal(fitted.predict(X), names[expected])
        assert fitted.score(X, names[y]) == np.mean(expected[:24] == truth[:24])


@pytest.mark.parametrize("model", SUPERVISED, ids=repr)
def test_a_supervised_baseline_refuses_unlabelled_rows_and_takes_minus_and_plus_one(model):
    X, truth, y = table(2)
    for labels in (y, y.astype(np.uint8), np.array(["AD", "HC", ""])[y]):
        with pytest.raises(ValueError, match="label for every row"):
            clone(model).fit(X, labels)
    assert clone(model).fit(X, 2 * truth - 1).classes_.tolist() == [-1, 1]


def test_cross_validation_and_grid_search_count_only_labelled_rows():
    X, truth, y = table(4)
    X, folds = X + 20 * truth[:, None], KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(MLAR(n_trees=5), X, y, cv=folds).tolist() == [1, 1, 1]
    assert GridSearchCV(LapSVM(), {"n_neighbors": [3, 6]}, cv=folds).fit(X, y).best_score_ == 1


def test_the_score_weighs_the_labelled_rows_and_needs_one():
    X, truth, y = table(4)
    model = LapSVM(random_state=0).fit(X + 20 * truth[:, None], y)
    assert model.score(X, y, sample_weight=1 + 2 * truth) == 0.25  # all lie where class 0 was
    with pytest.raises(ValueError, match="No row to be scored has a label"):
        model.score(X[24:], y[24:])
