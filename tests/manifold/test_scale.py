"""The route that takes more rows than an n × n matrix could hold."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import load_wine, make_moons, make_swiss_roll
from sklearn.metrics.pairwise import rbf_kernel

from alzlearn import MLAR, ForestAffinity, LapSVM, ManifoldEnsemble
from alzlearn.datasets.packaged import load_benchmark
from alzlearn.manifold import expansions as solver
from alzlearn.manifold import kernels
from alzlearn.manifold.kernels import fit_space


@pytest.mark.parametrize("variant", ["corrected", "as_printed"])
def test_the_forest_multiplies_as_its_affinity_does(variant):
    X = load_wine().data
    forest = ForestAffinity(5, variant=variant, random_state=0).fit(X)
    np.testing.assert_allclose(forest.affinity_times(X), forest.affinity_ @ X)


def test_the_laplacian_operator_is_the_laplacian():
    edges = kernels.neighbour_graph(load_wine().data, 4)
    edges[0] = edges[:, 0] = 0
    found = kernels.laplacian_operator(edges.dot, len(edges))(np.eye(len(edges)))
    np.testing.assert_allclose(found, laplacian(edges, normed=True), atol=1e-12)


def test_searching_near_cells_finds_nearly_every_edge(monkeypatch):
    X = np.c_[
        make_swiss_roll(3000, random_state=0)[0], np.random.default_rng(0).normal(size=(3000, 5))
    ]
    exact = kernels.sparse_neighbour_graph(X, 6)
    monkeypatch.setattr(kernels, "EXACT_SEARCH_ROWS", 0)
    monkeypatch.setattr(kernels, "CELL_ROWS", 30)
    found = kernels.sparse_neighbour_graph(X, 6)
    assert not found.diagonal().any()
    assert abs(found - exact).sum() < 0.01 * exact.sum()


def test_anchors_give_the_modified_kernel_of_the_nystroem_kernel():
    X, anchors, labelled = load_wine().data, np.arange(0, 178, 4), np.array([0, 5, 9])
    space, M = fit_space(X, "columns", anchors), laplacian(kernels.neighbour_graph(X, 5), True)
    to_anchors = space.kernel(X, 1.0)
    K = to_anchors @ np.linalg.solve(rbf_kernel(space.rows, gamma=1), to_anchors.T)
    expected = K @ np.linalg.inv(np.eye(178) + 30 * M @ K)
    ((B, _),) = solver.expansions(space, X, 1.0, M.dot, [30], labelled, is_laplacian=False)
    np.testing.assert_allclose(to_anchors @ B, expected[:, anchors[labelled]], atol=1e-6)


def test_own_parts_give_the_modified_kernel_of_nystroem_with_its_diagonal_restored(monkeypatch):
    monkeypatch.setattr(solver, "TOLERANCE", 1e-10)
    X, anchors, labelled = load_wine().data, np.arange(0, 178, 4), np.array([0, 5, 9])
    space, M = fit_space(X, "columns", anchors), laplacian(kernels.neighbour_graph(X, 5), True)
    to_anchors = space.kernel(X, 1.0)
    K = to_anchors @ np.linalg.solve(rbf_kernel(space.rows, gamma=1), to_anchors.T)
    np.fill_diagonal(K, 1)
    expected = K @ np.linalg.inv(np.eye(178) + 30 * M @ K)
    ((B, own),) = solver.expansions(space, X, 1.0, M.dot, [30], labelled)
    found = to_anchors @ B + own.of(X[::-1], space)[::-1]
    np.testing.assert_allclose(found, expected[:, anchors[labelled]], atol=1e-6)
    assert not own.of(X + 1, space).any()


def test_anchors_keep_the_graphs_gain_on_real_images_also_after_pickling_and_rounding():
    usps = load_benchmark("usps")
    y = np.where(np.isin(np.arange(1500), usps.labelled[0]), usps.y, -1)
    model = LapSVM("as_printed", scaling="global", random_state=0)
    exact = model.fit(usps.X, y).score(usps.X, usps.y)
    stored = pickle.dumps(model.set_params(n_anchors=400).fit(usps.X, y))
    assert pickle.loads(stored).score(usps.X, usps.y) == pytest.approx(exact, abs=0.01)
    for rounded in (usps.X.astype(np.float32), usps.X.round(3)):
        np.testing.assert_array_equal(model.predict(rounded), model.predict(usps.X))


@pytest.mark.parametrize("model", [MLAR("corrected", n_trees=10), LapSVM("as_printed")])
def test_a_fifth_of_the_rows_as_anchors_predicts_as_the_exact_solution(model):
    X, moon = make_moons(1000, noise=0.08, random_state=0)
    y = np.where(np.arange(1000) % 101 == 0, moon, -1)
    exact = model.set_params(random_state=0, n_anchors=1000).fit(X, y).score(X, moon)
    assert model.set_params(n_anchors=200).fit(X, y).score(X, moon) == pytest.approx(
        exact, abs=0.01
    )


@pytest.mark.parametrize("model", [MLAR(n_trees=5), LapSVM(), ManifoldEnsemble()])
def test_no_matrix_with_a_cell_for_each_pair_of_rows_is_made(model):
    n = 12_000
    X, moon = make_moons(n, noise=0.08, random_state=0)
    model.set_params(n_anchors=100, random_state=0).fit(X[:50], moon[:50])  # compiles
    tracemalloc.start()
    score = model.fit(X, np.where(np.arange(n) < 30, moon, -1)).score(X, moon)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 2
    assert score > 0.95
