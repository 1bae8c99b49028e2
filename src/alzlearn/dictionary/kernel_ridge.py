"""Kernel ridge regression on rows of unit length, for more rows than a direct solver can take.

The kernel is (exp(x·x') − 1) / (e − 1): on unit rows, a Gaussian kernel less a constant.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches, gen_even_slices

MAX_DIRECT = 10_000  # rows; a direct solution takes time as their cube
MAX_JOINT = 60_000  # rows; half of their kernel matrix takes 7.3 GB
N_LANDMARKS = 2000
TILE = 1024
TOLERANCE, MAX_STEPS = 0.01, 300


def kernel(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The kernel between each row of A and each row of B."""
    values = A @ B.T
    np.exp(values, out=values)
    values -= 1
    values /= math.e - 1
    return values


def fit_weights(X: np.ndarray, targets: np.ndarray, alpha: float) -> np.ndarray:
    """Solve (K + alpha·I)·weights = targets. The rows must be in random order.

    Beyond `MAX_JOINT` rows, equal shares are solved apart and their predictions averaged, so that
    time grows only in proportion to the rows.
    """
    n_shares = math.ceil(len(X) / MAX_JOINT)
    shares = gen_even_slices(len(X), n_shares)
    return np.concatenate([_solve(X[part], targets[part], alpha) for part in shares]) / n_shares


def predict(X_new: np.ndarray, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """K(X_new, X)·weights."""
    parts = gen_batches(len(X), 4 * TILE)
    return np.sum([kernel(X_new, X[part]) @ weights[part] for part in parts], axis=0)


def _solve(X: np.ndarray, targets: np.ndarray, alpha: float) -> np.ndarray:
    if len(X) <= MAX_DIRECT:
        system = kernel(X, X)
        system.flat[:: len(X) + 1] += alpha
        return solve(system.T, targets, assume_a="pos", overwrite_a=True)

    def operator(apply: Callable[[np.ndarray], np.ndarray]) -> LinearOperator:
        return LinearOperator(
            (targets.size, targets.size),
            lambda flat: apply(flat.reshape(targets.shape).astype(np.float32)).ravel(),
            dtype=float,
        )

    rough_inverse = operator(_rough_inverse(X, alpha))
    product = operator(_product(X, alpha))
    weights, unfinished = cg(
        product, targets.ravel(), rtol=TOLERANCE, maxiter=MAX_STEPS, M=rough_inverse
    )
    if unfinished:
        message = "The kernel classifier did not converge: raise alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return weights.reshape(targets.shape).astype(np.float32)


def _product(X: np.ndarray, alpha: float) -> Callable[[np.ndarray], np.ndarray]:
    """Multiplication by K + alpha·I. K is symmetric, so only its lower tiles are kept."""
    parts = list(gen_batches(len(X), TILE))
    tiles = [(a, b, kernel(X[a], X[b])) for i, a in enumerate(parts) for b in parts[: i + 1]]

    def multiply(vectors: np.ndarray) -> np.ndarray:
        product = alpha * vectors
        for a, b, tile in tiles:
            product[a] += tile @ vectors[b]
            if a != b:
                product[b] += tile.T @ vectors[a]
        return product

    return multiply


def _rough_inverse(X: np.ndarray, alpha: float) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of F·Fᵀ + level·I, where F·Fᵀ is Nyström's approximation of K.

    With it, conjugate gradients need tens of steps instead of hundreds.
    """
    landmarks = X[:N_LANDMARKS]
    identity = np.eye(len(landmarks), dtype=np.float32)
    root = cholesky(kernel(landmarks, landmarks) + 0.01 * identity, lower=True)
    F = solve_triangular(root, kernel(X, landmarks).T, lower=True, overwrite_b=True).T
    # What the landmarks miss of K's diagonal, which is 1, acts much like more penalty.
    level = alpha + max(1 - float(np.einsum("ij,ij->i", F, F).mean()), 0.01)
    core = np.linalg.inv((F.T @ F).astype(float) + level * identity)
    return lambda vectors: (vectors - F @ (core @ (F.T @ vectors)).astype(np.float32)) / level
