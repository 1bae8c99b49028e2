from itertools import product

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn.baselines.multikernel import MultiKernelSVM

MODALITIES = np.array(["pet", "mri"] * 10 + ["csf"] * 2)


def subjects(n, effect):
    """Columns in mixed units, of which only the two of CSF tell the classes apart."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 22)) + effect * np.outer(y, MODALITIES == "csf")
    return (X + 5) * 10.0 ** rng.integers(-2, 4, size=22), y


@parametrize_with_checks([MultiKernelSVM()])
def test_it_follows_scikit_learn(estimator, check):
    check(estimator)


def test_one_modality_equals_a_linear_svm():
    X, y = subjects(90, effect=1)
    ours = MultiKernelSVM(["mri"] * 22, C=22).fit(X[:60], y[:60])
    theirs = make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(X[:60], y[:60])
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)


def test_scores_are_those_of_the_weighted_sum_of_kernels():
    X, y = subjects(90, effect=1)
    model = MultiKernelSVM(MODALITIES, random_state=0).fit(X[:60], y[:60])
    assert sum(weight > 0 for weight in model.weights_.values()) > 1
    Z = (X - X[:60].mean(axis=0)) / X[:60].std(axis=0)
    kernel = 0
    for name, weight in model.weights_.items():
        block = Z[:, name == MODALITIES]
        kernel = kernel + weight * block @ block[:60].T / block.shape[1]
    expected = SVC(kernel="precomputed").fit(kernel[:60], y[:60]).decision_function(kernel)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.01)


def test_no_weights_on_the_grid_cross_validate_better_than_the_chosen():
    X, y = subjects(42, effect=1)

    def accuracy(weights):
        scale = np.sqrt([weights[name] / np.sum(name == MODALITIES) for name in MODALITIES])
        steps = StandardScaler(), FunctionTransformer(lambda Z: Z * scale), SVC(kernel="linear")
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        return np.mean(cross_val_predict(make_pipeline(*steps), X, y, cv=folds) == y)

    grid = [(a, b, 10 - a - b) for a, b in product(range(11), repeat=2) if a + b <= 10]
    scores = [accuracy({"mri": a / 10, "pet": b / 10, "csf": c / 10}) for a, b, c in grid]
    chosen = MultiKernelSVM(MODALITIES, cv=3, random_state=0).fit(X, y).weights_
    assert accuracy(chosen) == max(scores) > np.median(scores)


def test_a_tie_goes_to_even_weights():
    y = np.arange(20) % 2
    model = MultiKernelSVM(["a", "b"], random_state=0).fit(np.c_[y, y], y)
    assert model.weights_ == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("modalities", "message"),
    [(["mri", "pet"], "each of the 22 columns"), ([f"c{k}" for k in range(22)], "at most 6")],
)
def test_modalities_that_do_not_describe_the_columns_are_refused(modalities, message):
    with pytest.raises(ValueError, match=message):
        MultiKernelSVM(modalities).fit(*subjects(20, effect=1))
