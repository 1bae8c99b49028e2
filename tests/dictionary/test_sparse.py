import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.preprocessing import normalize

from alzlearn import sparse_code
from alzlearn.dictionary.sparse import learn_dictionary


@given(
    n_atoms=st.integers(1, 30),
    width=st.integers(1, 20),
    alpha=st.floats(0.01, 10),
    tol=st.sampled_from([1e-2, 1e-4, 1e-7]),
    seed=st.integers(0, 99),
)
def test_codes_meet_the_optimality_conditions_within_tol(n_atoms, width, alpha, tol, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5, width))
    atoms = rng.normal(size=(n_atoms, width)) * rng.uniform(0.2, 3, (n_atoms, 1))
    codes = sparse_code(X, atoms, alpha, tol=tol)
    pull, slack = 2 * (X - codes @ atoms) @ atoms.T, 1.01 * tol * alpha
    assert np.abs(pull).max() <= alpha + slack
    np.testing.assert_allclose(pull[codes != 0], alpha * np.sign(codes[codes != 0]), atol=slack)


@pytest.mark.filterwarnings("error")
def test_almost_parallel_atoms_and_large_rows_converge():
    rng = np.random.default_rng(0)
    X, atoms = rng.normal(1000, 10, size=(20, 3)), normalize(rng.normal(100, 1, size=(25, 3)))
    codes = sparse_code(X, atoms, 0.2)
    assert np.abs(2 * (X - codes @ atoms) @ atoms.T).max() == pytest.approx(0.2, rel=2e-4)


def test_codes_equal_scikit_learns_lasso():
    rng = np.random.default_rng(0)
    X, atoms = rng.normal(size=(8, 20)), normalize(rng.normal(size=(12, 20)))
    lasso = Lasso(0.7 / (2 * 20), fit_intercept=False, tol=1e-12).fit(atoms.T, X.T)
    np.testing.assert_allclose(sparse_code(X, atoms, 0.7), lasso.coef_, atol=1e-3)


def test_a_rows_code_does_not_depend_on_the_other_rows():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(3000, 20)) * rng.lognormal(size=(3000, 1))
    atoms = normalize(rng.normal(size=(25, 20)))
    alone = [sparse_code([x], atoms, 0.5, tol=0.01)[0] for x in X[::100]]
    np.testing.assert_allclose(sparse_code(X, atoms, 0.5, tol=0.01)[::100], alone, atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-6, 1, 255, 1e6])
def test_single_precision_gives_the_same_codes_at_any_scale(scale):
    rng = np.random.default_rng(5)
    X = np.asfortranarray(scale * rng.normal(size=(50, 20)), dtype=np.float32)
    atoms = normalize(rng.normal(size=(12, 20)))
    atoms[3] *= 1e-25
    alpha = 0.2 * min(scale, 1)
    single, double = sparse_code(X, atoms, alpha), sparse_code(X.astype(float), atoms, alpha)
    assert single.dtype == np.float32 and double.any()
    np.testing.assert_allclose(single, double, atol=2e-4 * scale)


def test_alpha_zero_is_least_squares_and_an_empty_atom_is_unused():
    rng = np.random.default_rng(1)
    X, atoms = rng.normal(size=(4, 6)), rng.normal(size=(3, 6)) * [[1], [0], [1]]
    np.testing.assert_allclose(
        sparse_code(X, atoms, 0), np.linalg.lstsq(atoms.T, X.T)[0].T, atol=1e-9
    )
    assert not sparse_code(X, atoms, 0.1)[:, 1].any()


def test_stopping_before_the_tolerance_is_reported():
    rng = np.random.default_rng(2)
    with pytest.warns(ConvergenceWarning, match="4 codes"):
        sparse_code(rng.normal(size=(4, 6)), rng.normal(size=(9, 6)), 0.01, max_iter=1)


@pytest.mark.parametrize(
    ("atoms", "alpha", "message"),
    [(np.ones((3, 2)), 1, "Atoms are rows"), (np.eye(3), -1, "alpha")],
)
def test_bad_arguments_are_named(atoms, alpha, message):
    with pytest.raises(ValueError, match=message):
        sparse_code(np.ones((2, 3)), atoms, alpha)


def test_learning_recovers_planted_atoms():
    rng = np.random.default_rng(3)
    planted = normalize(rng.normal(size=(6, 20)))
    batches = (
        (rng.normal(size=(200, 6)) * (rng.random((200, 6)) < 0.25)) @ planted for _ in range(100)
    )
    atoms = learn_dictionary(batches, normalize(rng.normal(size=(6, 20))), alpha=0.2, tol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    assert np.abs(atoms @ planted.T).max(axis=0).min() > 0.99


def test_a_learning_step_is_mairals_update_of_one_atom_after_another():
    rng = np.random.default_rng(6)
    X, start = rng.normal(size=(40, 9)), normalize(rng.normal(size=(5, 9)))
    codes, atoms = sparse_code(X, start, 0.2, tol=1e-8), start.copy()
    for k in range(5):
        left_by_others = X - codes @ atoms + np.outer(codes[:, k], atoms[k])
        atoms[k] = normalize([codes[:, k] @ left_by_others])[0]
    np.testing.assert_allclose(learn_dictionary([X], start, 0.2, tol=1e-8), atoms, atol=1e-10)
