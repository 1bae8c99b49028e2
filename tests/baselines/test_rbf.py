import numpy as np
import pytest
from sklearn.svm import SVC

from alzlearn.baselines.classical import MatrixSVC


@pytest.mark.parametrize("n", [50, 600])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-4, 0), (1e3, 5e3), (0, 0)])
def test_it_scores_as_scikit_learns_default_svm_does(n, unit, offset):
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(n + 100) < 0.3)
    X = unit * (rng.normal(size=(n + 100, 10)) + 0.5 * y[:, None]) + offset * np.arange(10) / 10
    ours, theirs = (model.fit(X[:n], y[:n]) for model in (MatrixSVC(), SVC()))
    # LibSVM stops within 1e-3 of the optimum.
    expected = theirs.decision_function(X[n:])
    np.testing.assert_allclose(ours.decision_function(X[n:]), expected, atol=5e-3)
    np.testing.assert_array_equal(ours.predict(X[n:]), theirs.predict(X[n:]))
