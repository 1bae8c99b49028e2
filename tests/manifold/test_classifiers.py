import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_wine, make_classification, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn import MLAR, ForestAffinity, LapSVM
from alzlearn.baselines.svm import TunedSVM
from alzlearn.manifold.graphs import normalised_laplacian
from alzlearn.manifold.tuning import svm_scores


def problem(n=40, n_labelled=16, n_classes=2):
    X, truth = make_classification(n + 10, 6, n_informative=4, n_classes=n_classes, random_state=0)
    y = np.where(np.arange(n) < n_labelled, truth[:n], -1)
    X = (X - X[:n].mean(axis=0)) / X[:n].std(axis=0)
    return X[:n], y, X[n:], 1 / np.median(pdist(X[:n], "sqeuclidean"))


@pytest.mark.parametrize("model", [MLAR("corrected", n_trees=3), LapSVM("as_printed")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_the_graph_it_is_svc(model, n_classes):
    X, y, new, gamma = problem(n_classes=n_classes)
    model.set_params(gamma_a=0.1, gamma_i=0).fit(X, y)
    svc = SVC(C=5, gamma=gamma).fit(X[y >= 0], y[y >= 0])
    np.testing.assert_allclose(model.decision_function(new), svc.decision_function(new), atol=1e-4)
    np.testing.assert_array_equal(model.predict(new), svc.predict(new))


def solve_equation_8(K, M, y, gamma_a, gamma_i):
    """Minimise over α, a bias and one slack a labelled row, with a general-purpose solver."""
    n, signs = len(K), 2.0 * y[y >= 0] - 1
    Q = gamma_a * K + gamma_i * K @ M @ K
    margins = np.hstack([signs[:, None] * K[y >= 0], signs[:, None], np.eye(len(signs))])
    solution = minimize(
        lambda v: v[n + 1 :].sum() + v[:n] @ Q @ v[:n],
        np.zeros(margins.shape[1]),
        jac=lambda v: np.r_[2 * Q @ v[:n], 0, np.ones(len(signs))],
        bounds=[(None, None)] * (n + 1) + [(0, None)] * len(signs),
        constraints={"type": "ineq", "fun": lambda v: margins @ v - 1, "jac": lambda v: margins},
        method="SLSQP",
        options={"maxiter": 2000, "ftol": 1e-14},
    )
    return solution.x[:n], solution.x[n]


@pytest.mark.parametrize("divide_by_n2", [False, True])
@pytest.mark.parametrize("graph", ["forest", "neighbours"])
def test_the_modified_kernel_solves_equation_8_for_seen_and_new_rows(graph, divide_by_n2):
    X, y, new, gamma = problem()
    settings = {"gamma_a": 0.01, "gamma_i": 0.05 * (40**2 if divide_by_n2 else 1)}
    if graph == "forest":
        model = MLAR("corrected", n_trees=9, max_depth=2, random_state=0)
        S = ForestAffinity(9, max_depth=2, random_state=0).fit(X).affinity_
    else:
        model = LapSVM("as_printed")
        near = cdist(X, X).argsort(axis=1).argsort(axis=1) <= 6
        S = (near | near.T).astype(float)
    model.set_params(divide_by_n2=divide_by_n2, **settings).fit(X, y)
    alpha, bias = solve_equation_8(rbf_kernel(X, gamma=gamma), laplacian(S, True), y, 0.01, 0.05)
    for rows in (X, new):
        expected = rbf_kernel(rows, X, gamma=gamma) @ alpha + bias
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=0.01)


def test_a_row_with_no_edge_gets_no_penalty():
    S = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    np.testing.assert_allclose(normalised_laplacian(S), [[1, -1, 0], [-1, 1, 0], [0, 0, 0]])


def test_the_direct_call_to_libsvm_equals_svc():
    X, y, new, _ = problem(n_labelled=40)
    expected = SVC(C=3, gamma=0.2).fit(X, y).decision_function(new)
    kernel, to_new = rbf_kernel(X, gamma=0.2), rbf_kernel(new, X, gamma=0.2)
    np.testing.assert_allclose(svm_scores(kernel, to_new, y == 1, 3), expected, atol=1e-4)


def test_tuning_uses_a_graph_that_follows_the_classes():
    X, moon = make_moons(300, noise=0.06, random_state=0)
    y = np.where(np.arange(300) < 12, moon, -1)
    model = LapSVM(random_state=0).fit(X, y)
    assert model.gamma_i_ > 0
    assert model.score(X, moon) > 0.98 > TunedSVM(0).fit(X[:12], moon[:12]).score(X, moon)


@pytest.mark.parametrize("model", [MLAR(n_trees=10, random_state=0), LapSVM(random_state=0)])
def test_tuning_standardises_mixed_units_and_not_columns_of_faint_noise(model):
    rng = np.random.default_rng(0)
    truth = np.arange(160) % 2
    y = np.where(np.arange(160) < 40, truth, -1)
    signal = truth[:, None] + rng.normal(0, 0.25, (160, 2))
    mixed_units = np.hstack([signal, rng.normal(0, 1e4, (160, 2))])
    faint_noise = np.hstack([signal, rng.normal(0, 0.01, (160, 300))])
    for X, scaling in [(mixed_units, "columns"), (faint_noise, "global")]:
        assert model.fit(X, y).scaling_ == scaling
        assert model.score(X, truth) > 0.93


def test_the_tuned_svm_is_as_good_as_a_grid_search():
    X, y = load_wine(return_X_y=True)
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.001, 0.01, 0.1, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(X[::2], y[::2])
    ours = TunedSVM(0).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert ours >= search.score(X[1::2], y[1::2]) - 0.025


@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda y: np.array(y, object)])
def test_minus_one_marks_unlabelled_rows_among_text_labels(container):
    X, y, new, _ = problem()
    names = container([["AD", "HC", -1][label] for label in y])
    model, numbered = (LapSVM(random_state=0).fit(X, labels) for labels in (names, y))
    assert list(model.classes_) == ["AD", "HC"]
    np.testing.assert_array_equal(model.predict(new), model.classes_[numbered.predict(new)])


@pytest.mark.parametrize(
    ("y", "message"),
    [([-1, 1] * 3, "recode them as 0 and 1"), ([0, 1, np.nan] * 2, "unlabelled row with -1")],
)
def test_labels_that_break_the_convention_get_it_explained(y, message):
    with pytest.raises(ValueError, match=message):
        MLAR().fit(np.eye(6), y)


def test_a_constant_given_to_the_tuned_variant_is_not_silently_ignored():
    with pytest.raises(ValueError, match="chooses gamma_a and gamma_i itself"):
        MLAR(gamma_i=0.1).fit(np.eye(6), [0, 1] * 3)


def test_one_label_a_class_is_enough():
    X = scale(np.r_[np.zeros((10, 2)), np.ones((10, 2))] + np.arange(40).reshape(20, 2) / 400)
    y = np.array([0] + [-1] * 18 + [1])
    assert list(MLAR(n_trees=5).fit(X, y).predict(X)) == [0] * 10 + [1] * 10


def known_failures(estimator):
    reason = "it trains on the classes -1 and +1, and -1 marks an unlabelled row"
    return {} if isinstance(estimator, TunedSVM) else {"check_classifiers_classes": reason}


@parametrize_with_checks(
    [MLAR(n_trees=3), LapSVM(), TunedSVM()], expected_failed_checks=known_failures
)
def test_scikit_learn_accepts_the_classifiers(estimator, check):
    check(estimator)
