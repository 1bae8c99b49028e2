import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_moons
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn import ManifoldEnsemble
from alzlearn.baselines.svm import TunedSVM
from alzlearn.manifold import ensemble
from alzlearn.manifold.graphs import MAX_ROWS
from alzlearn.manifold.kernels import fit_space
from alzlearn.manifold.spectral import centre_anchors, embed
from alzlearn.manifold.weighing import NOISES, class_targets, leave_one_out


def hide(truth, n_labelled):
    return np.where(np.arange(len(truth)) < n_labelled, truth, -1)


@given(n=st.integers(4, 15), n_classes=st.integers(2, 4), seed=st.integers(0, 99))
def test_leave_one_out_equals_refitting_without_each_row(n, n_classes, seed):
    kernel = rbf_kernel(np.random.default_rng(seed).normal(size=(n, 3)))
    targets = class_targets(np.arange(n) % n_classes, n_classes)
    noise, scores = leave_one_out(kernel, targets)
    rest = np.delete(np.arange(n), row := seed % n)
    model = KernelRidge(alpha=noise, kernel="precomputed").fit(kernel[rest][:, rest], targets[rest])
    np.testing.assert_allclose(scores[row], model.predict(kernel[[row]][:, rest])[0], atol=1e-8)


@pytest.mark.parametrize("blur", [0.0, 0.3, 1.0])
def test_the_ridge_is_the_one_of_highest_marginal_likelihood(blur):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    targets = class_targets(1 * (X[:, 0] + blur * rng.normal(size=40) > 0), 2)

    def evidence(noise):
        kernel = 1.0 * (RBF(1, "fixed") + WhiteKernel(noise, "fixed"))
        return GaussianProcessRegressor(kernel).fit(X, targets).log_marginal_likelihood_value_

    assert leave_one_out(rbf_kernel(X, gamma=0.5), targets).noise == max(NOISES, key=evidence)


def test_coordinates_are_the_eigenvectors_of_the_whole_graph():
    X = np.random.default_rng(0).normal(size=(60, 3)) * [3, 2, 1]

    def links(rows):
        return rbf_kernel(rows, X[:20], gamma=0.1)

    Z = links(X) / links(X).sum(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(Z / Z.sum(axis=0) @ Z.T)
    found = embed(links, X, 4)
    np.testing.assert_allclose(found.eigenvalues, values[-2:-6:-1], rtol=1e-5)
    expected = np.sqrt(60) * np.abs(vectors[:, -2:-6:-1])
    np.testing.assert_allclose(np.abs(found.coordinates(X)), expected, atol=1e-4)


@pytest.mark.parametrize("n_anchors", [2000, 100])
def test_a_graph_that_follows_the_classes_is_trusted_and_serves_new_rows(n_anchors):
    X, moon = make_moons(600, noise=0.06, random_state=0)
    model = ManifoldEnsemble(n_anchors=n_anchors, random_state=0).fit(X[:400], hide(moon[:400], 16))
    assert model.trust_.idxmax() == "neighbours"
    assert model.trust_.sum() == pytest.approx(1)
    supervised = TunedSVM(0).fit(X[:16], moon[:16])
    assert model.score(X[400:], moon[400:]) > 0.98 > supervised.score(X[400:], moon[400:])


def test_clusters_that_cut_across_the_classes_do_no_harm():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 8))
    truth = 1 * (X[:, 0] + X[:, 1] > 0)
    X[:, 2:] += 6 * rng.normal(size=(12, 6))[rng.integers(12, size=500)]
    model = ManifoldEnsemble(random_state=0).fit(X, hide(truth, 80))
    assert model.trust_["no graph"] > 0.5
    assert model.score(X, truth) > TunedSVM(0).fit(X[:80], truth[:80]).score(X, truth) - 0.015


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.85, 0.15], [0.4, 0.3, 0.2, 0.1]])
def test_probabilities_are_near_the_true_ones(shares):
    rng = np.random.default_rng(0)
    truth, means = rng.choice(len(shares), 500, p=shares), 2 * np.eye(len(shares), 5)
    X = means[truth] + rng.normal(size=(500, 5))
    density = shares * rbf_kernel(X, means, gamma=0.5)
    model = ManifoldEnsemble(random_state=0).fit(X, hide(truth, 120))
    errors = model.predict_proba(X) - density / density.sum(axis=1, keepdims=True)
    assert np.abs(errors[120:]).mean() < 0.07


def test_random_labels_give_no_confidence():
    confidence = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(120, 10)), hide(np.arange(120) % 2, 40)
        confidence.append(ManifoldEnsemble(random_state=0).fit(X, y).predict_proba(X[40:]).max(1))
    assert np.mean(confidence) < 0.62


def test_labels_beyond_those_that_weigh_the_kernels_are_still_learnt_from(monkeypatch):
    monkeypatch.setattr(ensemble, "MOST_JUDGES", 40)
    X = np.random.default_rng(0).uniform(size=(700, 2))
    truth = 1 * (np.sin(9 * X[:, 0]) * np.sin(6 * X[:, 1]) > 0)
    few, many = (ManifoldEnsemble(graphs=[]).fit(X[:n], truth[:n]) for n in (40, 500))
    assert many.score(X[500:], truth[500:]) > few.score(X[500:], truth[500:]) + 0.05


def test_one_text_label_a_class_is_enough_with_copies_and_constant_columns():
    truth = np.arange(60) % 3
    X = np.c_[6 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(60, 3)), np.ones(60)]
    table = pd.DataFrame(np.vstack([X, X]), columns=list("abcd"))
    model = ManifoldEnsemble(random_state=0).fit(table, ["AD", "HC", "MCI"] + [-1] * 117)
    assert list(model.predict(table[:60])) == ["AD", "HC", "MCI"] * 20


def test_rows_that_are_all_alike_lean_to_the_larger_class_and_no_further():
    model = ManifoldEnsemble().fit(np.ones((50, 3)), [0] * 30 + [1] * 10 + [-1] * 10)
    assert 0.65 < model.predict_proba(np.ones((1, 3)))[0, 0] <= 0.75


def test_an_unknown_graph_and_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="neighbours"):
        ManifoldEnsemble(graphs=["neighbors"]).fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="random subset"):
        ManifoldEnsemble().fit(np.zeros((MAX_ROWS + 1, 1)), hide(np.arange(MAX_ROWS + 1) % 2, 10))


@parametrize_with_checks(
    [ManifoldEnsemble()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks an unlabelled row"},
)
def test_scikit_learn_accepts_the_ensemble(estimator, check):
    check(estimator)


def test_anchors_move_to_the_means_of_their_clumps_unless_every_row_is_one():
    X = np.random.default_rng(0).normal(size=(3, 20, 2)) + 50 * np.arange(3)[:, None, None]
    rows = X.reshape(60, 2)
    few, every = fit_space(rows, "global", np.array([0, 20, 40])), fit_space(rows, "global")
    np.testing.assert_allclose(centre_anchors(few, rows).rows, few.place(X.mean(axis=1)))
    np.testing.assert_array_equal(centre_anchors(every, rows).rows, every.rows)


@pytest.mark.filterwarnings("error")
def test_fewer_distinct_rows_than_anchors_are_fitted_quietly():
    kind = np.arange(300) % 4
    model = ManifoldEnsemble(n_anchors=50, random_state=0).fit(np.eye(4)[kind], hide(kind // 2, 20))
    assert model.predict(np.eye(4)).tolist() == [0, 0, 1, 1]
