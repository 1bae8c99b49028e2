"""The modified kernel for more rows than an n × n matrix can hold.

The anchors alone cannot bend f as finely as a graph of neighbours asks. So each fitted row also
keeps, as a part of its own, the variance that the anchors miss: K ≈ ΦΦᵀ + diag(s²), with Φ the
Nyström features (Snelson and Ghahramani 2006). Then f = Φw + s·e, and ‖f‖² = ‖w‖² + ‖e‖².
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from alzlearn.manifold.graphs import Operator
from alzlearn.manifold.kernels import BATCH_COLUMNS, BATCH_ROWS, Space

# Rows times labelled rows: the size of the own parts, and of each array that solves for them.
MOST_OWN_PARTS = 25_000_000
TOLERANCE, MAX_STEPS = 0.02, 500


class OwnParts(NamedTuple):
    """What each fitted row adds to its modified kernel. Rows are known by their values."""

    keys: pd.Index
    values: np.ndarray

    def of(self, X: np.ndarray) -> np.ndarray:
        found = self.keys.get_indexer(_keys(X))
        return (found >= 0)[:, None] * self.values[found]


def expansions_with_own_parts(
    space: Space,
    X: np.ndarray,
    width: float,
    laplacian: Operator,
    ratios: Sequence[float],
    labelled: np.ndarray,
) -> Iterator[tuple[np.ndarray, OwnParts]]:
    """As `expansions`, where K̃(x, labelled rows) is now `space.kernel(x) @ B + own.of(x)`."""
    m, keys = len(space.rows), _keys(X)
    root = cholesky(rbf_kernel(space.rows, gamma=1 / width) + 1e-8 * np.eye(m), lower=True)
    features = np.empty((len(X), m))
    for part in gen_batches(len(X), BATCH_ROWS):
        features[part] = solve_triangular(root, space.kernel(X[part], width).T, lower=True).T
    missed = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", features, features), 0))[:, None]
    parts = gen_batches(m, BATCH_COLUMNS)
    roughness = np.hstack([features.T @ laplacian(features[:, part]) for part in parts])
    # Labelled rows are anchors, so they have no part of their own.
    targets = np.vstack([root[labelled].T, np.zeros((len(X), len(labelled)))])
    first = ~keys.duplicated()
    for ratio in ratios:
        w, e = np.split(_solve(features, missed, laplacian, roughness, ratio, targets), [m])
        yield solve_triangular(root.T, w), OwnParts(keys[first], (missed * e)[first])


def _solve(
    features: np.ndarray,
    missed: np.ndarray,
    laplacian: Operator,
    roughness: np.ndarray,
    ratio: float,
    targets: np.ndarray,
) -> np.ndarray:
    """Solve (I + r·GᵀMG)·[w; e] = targets, where G = [Φ, diag(s)], by conjugate gradients."""
    m = len(roughness)
    anchors_alone = cho_factor(np.eye(m) + ratio * roughness)

    def multiply(flat: np.ndarray) -> np.ndarray:
        w, e = np.split(flat.reshape(targets.shape), [m])
        pull = ratio * laplacian(features @ w + missed * e)
        return flat + np.vstack([features.T @ pull, missed * pull]).ravel()

    def roughly_divide(flat: np.ndarray) -> np.ndarray:
        w, e = np.split(flat.reshape(targets.shape), [m])
        return np.vstack([cho_solve(anchors_alone, w), e / (1 + ratio * missed**2)]).ravel()

    system, rough_inverse = (
        LinearOperator((targets.size,) * 2, each, dtype=float)
        for each in (multiply, roughly_divide)
    )
    found, unfinished = cg(
        system, targets.ravel(), rtol=TOLERANCE, maxiter=MAX_STEPS, M=rough_inverse
    )
    if unfinished:
        message = "The graph penalty did not converge. Lower gamma_i, or raise n_anchors."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return found.reshape(targets.shape)


def _keys(X: np.ndarray) -> pd.Index:
    return pd.Index(pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy())
