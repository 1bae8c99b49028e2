import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from alzlearn import ForestAffinity
from alzlearn.compute.checks import MAX_MATRIX_ROWS, MAX_ROWS
from alzlearn.manifold.reference import diagonal_gains, forest_affinity, grow_tree
from alzlearn.manifold.trees import RIDGE, full_gains


def equation_4(rows, left, diagonal):
    def log_det(part):
        covariance = np.atleast_2d(np.cov(part.T, bias=True)) if len(part) > 1 else 0
        covariance = covariance * (np.eye(rows.shape[1]) if diagonal else 1)
        return np.linalg.slogdet(covariance + RIDGE * np.eye(rows.shape[1]))[1]

    return log_det(rows) - sum(side.mean() * log_det(rows[side]) for side in (left, ~left))


@pytest.mark.parametrize("gains", [diagonal_gains, full_gains])
@given(n=st.integers(2, 40), width=st.integers(1, 150), seed=st.integers(0, 99))
def test_gains_equal_equation_4_on_explicit_covariances(gains, n, width, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, width))
    cuts = np.array([rng.permutation(n) < rng.integers(1, n) for _ in range(3)])
    expected = [equation_4(rows, left, gains is diagonal_gains) for left in cuts]
    np.testing.assert_allclose(gains(rows, cuts), expected, atol=1e-8)


@pytest.mark.parametrize("variant", ["corrected", "as_printed"])
def test_the_root_is_the_best_midpoint_cut_or_as_printed_the_worst_half_range_cut(variant):
    X = np.random.default_rng(0).gamma(2, size=(60, 4)) @ np.triu(np.ones((4, 4)))
    sign = 1 if variant == "corrected" else -1
    cuts = (X.max(axis=0) + sign * X.min(axis=0)) / 2
    gains = [equation_4(scale(X), X[:, j] < cuts[j], diagonal=True) for j in range(4)]
    tree = ForestAffinity(1, n_candidates=100, variant=variant, random_state=0).fit(X).trees_[0]
    assert tree.feature[1] == np.argmax(sign * np.array(gains))
    assert tree.threshold[1] == pytest.approx(cuts[tree.feature[1]], rel=1e-3)


@pytest.mark.parametrize("variant", ["corrected", "as_printed"])
def test_affinity_is_the_mean_over_trees_of_each_pairs_value(variant):
    X = np.random.default_rng(1).normal(size=(30, 5))
    forest = ForestAffinity(7, max_depth=3, variant=variant, random_state=0).fit(X)
    same = np.array([np.equal.outer(*[tree.leaves(X)] * 2) for tree in forest.trees_], dtype=float)
    expected = same if variant == "corrected" else np.exp(-same)
    np.testing.assert_allclose(forest.affinity_, expected.mean(axis=0))
    np.testing.assert_allclose(forest_affinity(X, forest.trees_), same.mean(axis=0))
    np.testing.assert_allclose(forest.transform(X[:4]), forest.affinity_[:4])
    assert all(1 < len(set(tree.leaves(X))) <= 8 for tree in forest.trees_)


@given(
    n=st.integers(2, 60), width=st.integers(1, 140), seed=st.integers(0, 99), printed=st.booleans()
)
def test_the_trees_are_those_of_plain_numpy(n, width, seed, printed):
    X = np.random.default_rng(seed).normal(size=(n, width)).round(1)
    variant = "as_printed" if printed else "corrected"
    forest = ForestAffinity(4, max_depth=3, n_candidates=5, variant=variant, random_state=seed)
    rng = np.random.default_rng(np.random.RandomState(seed).randint(2**31))
    for tree in forest.fit(X).trees_:
        feature, threshold = grow_tree(X, rng.spawn(1)[0], 3, 5, printed)
        np.testing.assert_array_equal(tree.feature, feature)
        np.testing.assert_allclose(tree.threshold, threshold, atol=1e-12)


def test_with_one_column_the_full_covariance_grows_the_same_forest():
    X = np.random.default_rng(0).normal(size=(30, 1))
    diagonal, full = (ForestAffinity(2, covariance=form).fit(X) for form in ("diagonal", "full"))
    np.testing.assert_array_equal(diagonal.affinity_, full.affinity_)


def test_separate_blobs_share_no_leaf():
    X, blob = make_blobs(80, centers=[[-9] * 5, [9] * 5], random_state=0)
    affinity = ForestAffinity(10, random_state=0).fit(X).affinity_
    assert affinity[np.not_equal.outer(blob, blob)].max() == 0


def test_a_columns_unit_does_not_change_the_forest():
    X = np.random.default_rng(2).normal(size=(50, 6)).round()  # some values lie on a cut
    forest = ForestAffinity(10, random_state=0)
    other_units = X * [0.1, 1e6, 1e-6, 3, 0.7, 1] + [0, 5, 0, 1e3, 0, 0]
    np.testing.assert_array_equal(forest.fit(X).affinity_, forest.fit(other_units).affinity_)


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="random subset"):
        ForestAffinity().fit(np.zeros((MAX_ROWS + 1, 2)))
    forest = ForestAffinity(1).fit(np.zeros((MAX_MATRIX_ROWS + 1, 2)))
    with pytest.raises(ValueError, match="random subset"):
        _ = forest.affinity_
    with pytest.raises(ValueError, match="fewer rows at a time"):
        forest.transform(np.zeros((MAX_MATRIX_ROWS, 2)))
    assert forest.transform(np.zeros((3, 2))).shape == (3, MAX_MATRIX_ROWS + 1)


@parametrize_with_checks([ForestAffinity(3)])
def test_scikit_learn_accepts_the_forest(estimator, check):
    check(estimator)
