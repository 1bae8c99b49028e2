"""The modified kernel K̃ = K(I + rMK)⁻¹, which folds a graph penalty M into the kernel K.

Where every row is an anchor it is exact (Sindhwani, Niyogi and Belkin 2005). Otherwise K ≈ ΦΦᵀ,
with Φ the anchors' Nyström features. Those alone cannot bend f as finely as a graph of neighbours
asks, so each fitted row also keeps, as a part of its own, the variance s² that they miss (Snelson
and Ghahramani 2006). Then K ≈ ΦΦᵀ + diag(s²), f = Φw + s·e, and ‖f‖² = ‖w‖² + ‖e‖².
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from alzlearn.manifold.kernels import BATCH_ROWS, Operator, Space, squared_distances

BATCH_COLUMNS = 256
# Rows times labelled rows: the size of the own parts, and of each array that solves for them.
MOST_OWN_PARTS = 25_000_000
TOLERANCE, MAX_STEPS = 0.02, 500
# Fitted rows are recognised by this many random projections.
SKETCH_SIZE = 8
# A row's own part fades out between these shares of the distance to the next fitted row.
FADE = (0.1, 0.3)


class RowCorrections(NamedTuple):
    """What each fitted row adds to its modified kernel, and to that of a row very near to it."""

    projection: np.ndarray
    sketches: np.ndarray
    values: np.ndarray

    def of(self, X: np.ndarray, space: Space) -> np.ndarray:
        """The part for each row, which a rounding of its values does not change."""
        distances, nearest = KDTree(self.sketches).query(space.place(X) @ self.projection, k=2)
        # The floor keeps two fitted rows that almost coincide from cancelling each other.
        closeness = distances[:, 0] / np.maximum(distances[:, 1], 1e-3)
        return np.interp(closeness, FADE, (1, 0))[:, None] * self.values[nearest[:, 0]]


OwnParts = RowCorrections  # as saved models name it


def expansions(
    space: Space,
    X: np.ndarray,
    width: float,
    penalty: Operator,
    ratios: Sequence[float],
    labelled: np.ndarray,
    is_laplacian: bool = True,
) -> Iterator[tuple[np.ndarray, RowCorrections | None]]:
    """For each r = γI/γA, the B and the own parts that give K̃ between x and the labelled rows.

    That kernel is `space.kernel(x, width) @ B`, plus `own.of(x, space)` if there are own
    parts. `labelled` numbers the labelled rows among the anchors.
    """
    m = len(space.rows)
    if m == len(X):
        penalised = penalty(space.kernel(X, width))
        for ratio in ratios:
            yield np.linalg.solve(np.eye(m) + ratio * penalised, selection(m, labelled)), None
        return

    among_anchors = np.exp(-squared_distances(space.rows, space.rows) / width)
    root = cholesky(among_anchors + 1e-8 * np.eye(m), lower=True)
    features = np.empty((len(X), m))
    for part in gen_batches(len(X), BATCH_ROWS):
        features[part] = solve_triangular(root, space.kernel(X[part], width).T, lower=True).T
    parts = gen_batches(m, BATCH_COLUMNS)
    penalised = np.hstack([features.T @ penalty(features[:, part]) for part in parts])
    targets = root[labelled].T
    for ratio in ratios:
        system = np.eye(m) + ratio * penalised
        # Conjugate gradients need a positive definite system, which only a Laplacian promises.
        if is_laplacian and len(X) * len(labelled) <= MOST_OWN_PARTS:
            w, values = _solve_with_own_parts(features, penalty, system, ratio, targets)
            yield solve_triangular(root.T, w), _own_parts(space.place(X), values)
        else:
            yield solve_triangular(root.T, solve(system, targets)), None


def selection(n_anchors: int, labelled: np.ndarray) -> np.ndarray:
    """The labelled rows' columns of the identity: the expansion where there is no graph."""
    return np.equal.outer(np.arange(n_anchors), labelled).astype(float)


def _own_parts(placed: np.ndarray, values: np.ndarray) -> RowCorrections:
    shape = (placed.shape[1], SKETCH_SIZE)
    projection = np.random.default_rng(0).normal(0, SKETCH_SIZE**-0.5, shape)
    sketches = placed @ projection
    # Of a row's copies, the first speaks for all.
    _, first = np.unique(sketches.round(9), axis=0, return_index=True)
    return RowCorrections(projection, sketches[first], values[first])


def _solve_with_own_parts(
    features: np.ndarray, laplacian: Operator, system: np.ndarray, ratio: float, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """w and s·e, where (I + r·GᵀMG)·[w; e] = [targets; 0] and G = [Φ, diag(s)].

    It is solved by conjugate gradients. `system` is the block of that matrix for w alone.
    """
    n, m = features.shape
    s = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", features, features), 0))[:, None]
    # Labelled rows are anchors, so they have no part of their own.
    right_side = np.vstack([targets, np.zeros((n, targets.shape[1]))])
    factor = cho_factor(system)

    def multiply(flat: np.ndarray) -> np.ndarray:
        w, e = np.split(flat.reshape(right_side.shape), [m])
        gradient = ratio * laplacian(features @ w + s * e)
        return flat + np.vstack([features.T @ gradient, s * gradient]).ravel()

    def precondition(flat: np.ndarray) -> np.ndarray:
        w, e = np.split(flat.reshape(right_side.shape), [m])
        return np.vstack([cho_solve(factor, w), e / (1 + ratio * s**2)]).ravel()

    matrix, preconditioner = (
        LinearOperator((right_side.size,) * 2, each, dtype=float)
        for each in (multiply, precondition)
    )
    found, unfinished = cg(
        matrix, right_side.ravel(), rtol=TOLERANCE, maxiter=MAX_STEPS, M=preconditioner
    )
    if unfinished:
        message = "The graph penalty did not converge. Lower gamma_i, or raise n_anchors."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    w, e = np.split(found.reshape(right_side.shape), [m])
    return w, s * e
