from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata, zscore
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn import ManifoldEnsemble
from alzlearn.baselines.classical import TunedSVM
from alzlearn.compute.checks import MAX_ROWS
from alzlearn.datasets.packaged import load_csf
from alzlearn.manifold.ensemble import classifier as ensemble
from alzlearn.manifold.ensemble import spectral
from alzlearn.manifold.ensemble.classifier import RIDGES, class_targets, leave_one_out
from alzlearn.manifold.ensemble.kernels import NormalScores
from alzlearn.manifold.ensemble.spectral import embed, neighbour_anchors, neighbour_links
from alzlearn.manifold.kernels import fit_space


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

    assert leave_one_out(rbf_kernel(X, gamma=0.5), targets).ridge == max(RIDGES, key=evidence)


def test_coordinates_are_the_eigenvectors_of_the_whole_graph():
    X = np.random.default_rng(0).normal(size=(60, 3)) * [3, 2, 1]

    def links(rows):
        return normalize(rbf_kernel(rows, X[:20], gamma=0.1), "l1")

    Z = links(X)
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


def test_anchors_move_to_the_means_of_their_clumps_unless_every_distinct_row_is_one():
    X = np.random.default_rng(0).normal(size=(2, 20, 2)) + 50 * np.arange(2)[:, None, None]
    rows = X.reshape(40, 2)
    space = fit_space(rows, "global")
    few, every = (neighbour_anchors(space, np.vstack([rows, rows]), n, 0) for n in (2, 40))
    np.testing.assert_allclose(np.sort(few.rows, axis=0), space.place(X.mean(axis=1)))
    np.testing.assert_array_equal(every.rows, space.rows)


def pieces(n_pieces, size):
    """Clumps so far apart that the graph of neighbours has an eigenvalue of 1 for each."""
    rng = np.random.default_rng(0)
    piece = np.arange(n_pieces * size) % n_pieces
    return 30 * rng.normal(size=(n_pieces, 4))[piece] + rng.normal(size=(len(piece), 4)), piece


def test_the_iteration_for_many_anchors_finds_the_eigenvalues_of_the_direct_solver(monkeypatch):
    X, _ = pieces(12, 30)
    links = partial(neighbour_links, fit_space(X, "global"))
    direct = embed(links, X, 40)
    monkeypatch.setattr(spectral, "FEW_ANCHORS", 0)
    iterated = embed(links, X, 40)
    np.testing.assert_allclose(iterated.eigenvalues[:11], 1)
    np.testing.assert_allclose(iterated.eigenvalues, direct.eigenvalues, atol=1e-5)
    first, second = (found.coordinates(X)[:, :11] for found in (direct, iterated))
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-3)


def test_where_eigenvalues_tie_neither_rounding_nor_the_order_of_rows_moves_a_score():
    X, piece = pieces(12, 15)
    y, model = (
        hide(1 * (piece % 3 == 0), 24),
        ManifoldEnsemble(graphs=["neighbours"], random_state=0),
    )
    expected = model.fit(X, y).decision_function(X)
    assert model.trust_["neighbours"] > 0.2
    order = np.r_[:24, 179:23:-1]
    for rows, labels in ((X * (1 + 1e-13), y), (X[order], y[order])):
        np.testing.assert_allclose(
            model.fit(rows, labels).decision_function(X), expected, atol=1e-6
        )


def test_normal_scores_are_those_of_mean_ranks():
    X = np.random.default_rng(0).gamma(1, size=(40, 3)).round(1)
    expected = zscore(norm.ppf((rankdata(X, axis=0) - 0.5) / 40))
    np.testing.assert_allclose(NormalScores(X)(X), expected, atol=1e-7)


def test_screening_columns_by_the_labels_earns_nothing_on_noise():
    truth = np.arange(200) % 2
    columns, targets = np.random.default_rng(0).normal(size=(200, 1000)), class_targets(truth, 2)
    scores = ensemble._held_out_screened(columns, targets)
    assert np.mean(scores.argmax(axis=1) == truth) < 0.6


@pytest.mark.parametrize("name", ["csf", "breast cancer"])
def test_with_ten_labels_a_class_it_keeps_up_with_logistic_regression_on_real_tables(name):
    csf = load_csf()
    X, truth = csf.features.to_numpy(), 1 * (csf.subjects["group"] != "HC").to_numpy()
    if name == "breast cancer":
        X, truth = load_breast_cancer(return_X_y=True)
    rng, gains = np.random.default_rng(0), []
    for _ in range(12):
        drawn = [rng.permutation(np.flatnonzero(truth == label))[:80] for label in (0, 1)]
        rows, y = X[np.ravel(drawn, "F")], np.arange(160) % 2
        ours = ManifoldEnsemble(random_state=0).fit(rows, hide(y, 20))
        plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows[:20], y[:20])
        gains.append(ours.score(rows[20:], y[20:]) - plain.score(rows[20:], y[20:]))
    assert np.mean(gains) > -0.015


@pytest.mark.filterwarnings("error")
def test_fewer_distinct_rows_than_anchors_are_fitted_quietly():
    kind = np.arange(300) % 4
    model = ManifoldEnsemble(n_anchors=50, random_state=0).fit(np.eye(4)[kind], hide(kind // 2, 20))
    assert model.predict(np.eye(4)).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("shape", [(400, 100), (100, 400)])
@pytest.mark.parametrize("n_planted", [0, 2])
def test_spikes_are_the_planted_directions_and_the_components_are_those_of_pca(shape, n_planted):
    rng = np.random.default_rng(0)
    planted = rng.normal(size=(shape[0], n_planted)) @ rng.normal(size=(n_planted, shape[1]))
    X = rng.normal(size=shape) + 0.25 * planted
    found, spikes = spectral.principal_components(fit_space(X, "columns"), X, 5)
    pca = PCA(5, svd_solver="full").fit(zscore(X))
    np.testing.assert_allclose(spikes, pca.explained_variance_ratio_[:n_planted])
    expected = zscore(pca.transform(zscore(X)))
    np.testing.assert_allclose(np.abs(found.coordinates(X)), np.abs(expected), atol=1e-6)


def test_ten_labels_find_two_clouds_that_overlap_amid_noise():
    truth, errors = np.arange(600) % 2, {"spectral": [], "forest": []}
    for seed, graph in product(range(4), errors):
        X = np.random.default_rng(seed).normal(size=(600, 100)) + 0.25 * truth[:, None]
        model = ManifoldEnsemble(graphs=[graph], random_state=0).fit(X, hide(truth, 10))
        errors[graph].append(1 - model.score(X, truth))
    assert np.mean(errors["spectral"]) < min(0.2, np.mean(errors["forest"]) - 0.1)
