import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_wine, make_blobs, make_classification, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn import MLAR, ForestAffinity, LapSVM
from alzlearn.baselines.classical import TunedSVM
from alzlearn.manifold import classifiers, tuning
from alzlearn.manifold.kernels import normalised_laplacian
from alzlearn.manifold.reference import laplacian_svm, modified_kernel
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
        seed = np.random.RandomState(0).randint(2**31)
        S = ForestAffinity(9, max_depth=2, random_state=seed).fit(X).affinity_
    else:
        model = LapSVM("as_printed")
        near = cdist(X, X).argsort(axis=1).argsort(axis=1) <= 6
        S = (near | near.T).astype(float)
    model.set_params(divide_by_n2=divide_by_n2, **settings).fit(X, y)
    alpha, bias = solve_equation_8(rbf_kernel(X, gamma=gamma), laplacian(S, True), y, 0.01, 0.05)
    plain = laplacian_svm(X, y, laplacian(S, True), 0.01, 0.05)
    for rows in (X, new):
        expected = rbf_kernel(rows, X, gamma=gamma) @ alpha + bias
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=0.01)
        np.testing.assert_allclose(plain(rows), expected, atol=0.01)


def test_a_row_with_no_edge_gets_no_penalty():
    S = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    np.testing.assert_allclose(normalised_laplacian(S), [[1, -1, 0], [-1, 1, 0], [0, 0, 0]])


def test_the_modified_kernel_adds_the_penalty_to_the_kernels_inverse():
    X, _, _, _ = problem()
    K, M = rbf_kernel(X), laplacian(rbf_kernel(X), True)
    expected = np.linalg.inv(np.linalg.inv(K) + 3 * M)
    np.testing.assert_allclose(modified_kernel(K, M, 3), expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_the_tuning_solver_equals_svc(seed):
    n, gamma = [4, 9, 40, 200][seed % 4], [0.02, 0.3][seed // 4]
    X, y = make_classification(n + 9, 6, flip_y=0.2, weights=[0.7], random_state=seed)
    X[-1], y[-2:] = X[-2], (0, 1)  # one row twice, in both classes
    new, X, y, costs = X[:9], X[9:], y[9:], np.array([2.0, 0.01, 300.0, 10.0])
    expected = [SVC(C=C, gamma=gamma, tol=1e-6).fit(X, y).decision_function(new) for C in costs]
    found = svm_scores(rbf_kernel(X, gamma=gamma), rbf_kernel(new, X, gamma=gamma), y == 1, costs)
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_class_with_one_label_leaves_the_graph_and_the_tuning_to_the_others():
    X, moon = make_moons(300, noise=0.06, random_state=0)
    far = make_blobs(20, centers=[[0.5, 3]], cluster_std=0.1, random_state=0)[0]
    y = np.r_[np.where(np.arange(300) < 12, moon, -1), 2, [-1] * 19]
    model = LapSVM(random_state=0).fit(np.vstack([X, far]), y)
    assert model.gamma_i_ > 0
    assert model.score(X, moon) > 0.98
    assert set(model.predict(far)) == {2}


def test_labels_beyond_those_that_tune_are_still_learnt_from(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_TUNING_ROWS", 60)
    X, moon = make_moons(400, noise=0.2, random_state=0)
    model = LapSVM(random_state=0).fit(X[:300], moon[:300])
    assert model.svm_.shape_fit_ == (300, 300)
    assert model.score(X[300:], moon[300:]) > 0.92


def test_variants_share_a_forest_only_where_rows_seed_and_settings_agree(monkeypatch):
    grown, fit = [], ForestAffinity.fit
    monkeypatch.setattr(classifiers, "_recent_forests", {})
    monkeypatch.setattr(ForestAffinity, "fit", lambda *given: grown.append(1) or fit(*given))
    X, y, _, _ = problem()
    for settings in ({}, {"variant": "corrected"}, {"variant": "corrected", "divide_by_n2": True}):
        MLAR(random_state=0, **settings).fit(X, y)
    assert len(grown) == 1
    MLAR(random_state=1).fit(X, y)
    MLAR(random_state=0, max_depth=2).fit(X, y)
    MLAR(random_state=0).fit(X[::-1], y[::-1])
    assert len(grown) == 4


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


@pytest.mark.parametrize(
    "model",
    [
        MLAR("printed"),
        MLAR(n_trees=0),
        MLAR(max_depth=15),
        MLAR(n_anchors=0.5),
        MLAR("corrected", gamma_a=0),
        LapSVM("corrected"),
        LapSVM("as_printed", gamma_i=np.nan),
        LapSVM(scaling="rows"),
    ],
)
def test_a_bad_parameter_is_named(model):
    with pytest.raises(ValueError, match=r"^\w+ must be"):
        model.fit(np.eye(6), [0, 1] * 3)


def test_a_constant_given_to_the_tuned_variant_is_not_silently_ignored():
    with pytest.raises(ValueError, match="chooses gamma_a and gamma_i itself"):
        MLAR(gamma_i=0.1).fit(np.eye(6), [0, 1] * 3)


def test_with_one_label_a_class_the_graph_stays_on_and_a_warning_says_that_it_is_untested():
    X, moon = make_moons(200, noise=0.05, random_state=0)
    y = np.where(np.isin(X[:, 0], [X[:, 0].min(), X[:, 0].max()]), moon, -1)
    with pytest.warns(UserWarning, match="two labels each"):
        model = LapSVM(random_state=0).fit(X, y)
    assert model.gamma_i_ > 0
    assert model.score(X, y) == 1


def known_failures(estimator):
    reason = "it trains on the classes -1 and +1, and -1 marks an unlabelled row"
    return {} if isinstance(estimator, TunedSVM) else {"check_classifiers_classes": reason}


@parametrize_with_checks(
    [MLAR(n_trees=3), LapSVM(), TunedSVM()], expected_failed_checks=known_failures
)
def test_scikit_learn_accepts_the_classifiers(estimator, check):
    check(estimator)
