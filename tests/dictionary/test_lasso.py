"""The tuned solvers, held step for step against the same methods as a textbook prints them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzlearn.dictionary import lasso

NEVER = -np.ones(7)  # a tolerance that no row can meet


def problem(n_atoms, seed):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(n_atoms, 12)) * rng.uniform(0.2, 3, (n_atoms, 1))
    return rng.normal(size=(7, 12)) @ atoms.T, atoms @ atoms.T


def shrink(values, by):
    return np.sign(values) * np.maximum(np.abs(values) - by, 0)


def plain_admm(products, gram, threshold, rho, n_steps):
    code, dual = np.zeros((2, *products.shape))
    for _ in range(n_steps):
        ridge = np.linalg.solve(gram + np.diag(rho), (products + rho * (code - dual)).T).T
        relaxed = code + lasso.ADMM_OVERSHOOT * (ridge - code)
        code = shrink(relaxed + dual, threshold / rho)
        dual = dual + relaxed - code
    return code


def plain_descent(products, gram, threshold, n_sweeps):
    codes = np.zeros_like(products)
    for _ in range(n_sweeps):
        for k, step in enumerate(lasso.OVERSHOOT / gram.diagonal()):
            pull = products[:, k] - codes @ gram[k]
            codes[:, k] = shrink(codes[:, k] + step * pull, step * threshold)
    return codes


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-10), (np.float32, 1e-4)])
@given(n_atoms=st.integers(1, 30), n_steps=st.integers(1, 20), seed=st.integers(0, 99))
def test_admm_takes_the_plain_methods_steps(dtype, error, n_atoms, n_steps, seed):
    products, gram = problem(n_atoms, seed)
    codes, _ = lasso.admm(products.astype(dtype), gram, 0.5, NEVER, n_steps)
    expected = plain_admm(products, gram, 0.5, lasso._stiffness(gram), n_steps)
    assert codes.dtype == dtype
    np.testing.assert_allclose(codes, expected, atol=error)


@given(n_atoms=st.integers(1, 30), n_sweeps=st.integers(1, 20), seed=st.integers(0, 99))
def test_descent_takes_the_plain_methods_steps(n_atoms, n_sweeps, seed):
    products, gram = problem(n_atoms, seed)
    codes, _ = lasso.descend(products, gram, 0.5, NEVER, n_sweeps, np.zeros_like(products))
    np.testing.assert_allclose(codes, plain_descent(products, gram, 0.5, n_sweeps), atol=1e-10)


def test_admm_alone_settles_an_ordinary_problem():
    products, gram = problem(8, seed=0)
    codes, optimal = lasso.admm(products, gram, 0.5, np.full(7, 1e-7), 120)
    assert optimal.all()
    np.testing.assert_allclose(codes, plain_descent(products, gram, 0.5, 500), atol=1e-5)
