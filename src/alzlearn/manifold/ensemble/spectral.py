"""A graph as coordinates: its smoothest functions, which can be read off at new rows too.

Each row is linked to the anchor rows with weights Z that sum to 1, and two rows are joined by the
links that they share: W = Z Λ⁻¹ Zᵀ, with Λ each anchor's total (Liu, He and Chang 2010). The
eigenvectors of W follow from a matrix that has only a row and a column for each anchor.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, qr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from alzlearn.compute.parallel import thread_map
from alzlearn.manifold.kernels import Space, inverse_root, nearest

N_LINKS, N_CENTRING_STEPS = 5, 3
BATCH_ROWS = 256
# Eigenvalues tie if they differ by less than this share of the largest.
TIE = 1e-5
# Up to this many anchors every eigenvector is found, and beyond it only the leading ones.
FEW_ANCHORS = 600
N_SPARE_VECTORS, N_FILTERS, FILTER_DEGREE = 24, 3, 12
# Noise alone often passes its edge by a little, so the first spike must pass it by this factor.
EDGE_MARGIN = 1.05

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True, eq=False)
class Embedding:
    """Eigenvectors, the leading first, each with mean 0 and variance 1 over the fitted rows.

    They are linear in what `describe` makes of raw rows, such as their links to the anchors.
    """

    describe: Callable[[np.ndarray], Matrix]
    centre: np.ndarray
    directions: np.ndarray
    eigenvalues: np.ndarray

    def coordinates(self, X: np.ndarray) -> np.ndarray:
        batches = gen_batches(len(X), BATCH_ROWS)
        parts = thread_map(lambda part: self.describe(X[part]) @ self.directions, batches)
        return np.vstack(parts) - self.centre @ self.directions


def neighbour_anchors(space: Space, X: np.ndarray, most: int, seed: int) -> Space:
    """Every distinct row or, beyond `most`, the means of that many clumps of rows."""
    distinct = sorted({row.tobytes(): number for number, row in enumerate(X)}.values())
    if len(distinct) <= most:
        return replace(space, rows=space.place(X[distinct]))
    start = space.place(X[np.random.default_rng(seed).choice(distinct, most, replace=False)])
    clumps = KMeans(most, init=start, max_iter=N_CENTRING_STEPS, n_init=1)
    with warnings.catch_warnings():
        # An empty clump does no harm.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return replace(space, rows=clumps.fit(space.place(X)).cluster_centers_)


def neighbour_links(space: Space, X: np.ndarray) -> sparse.csr_array:
    """Links to the nearest anchors only, on the scale of the farthest among them."""
    distances = space.distances(X)
    near, reach = nearest(distances, N_LINKS)
    row, anchor = np.divmod(np.flatnonzero(near), near.shape[1])
    strengths = np.exp(-distances[row, anchor] / reach[row, 0])
    shares = strengths / np.bincount(row, strengths)[row]
    return sparse.csr_array((shares, (row, anchor)), shape=distances.shape)


def leading(eigenvalues: np.ndarray, count: int) -> np.ndarray:
    """Weights of 1 for the first `count` eigenvectors, and for any that tie with the last of them.

    Among tied eigenvalues, rounding decides which eigenvectors come first. A kernel that weighs
    all of them alike does not depend on that.
    """
    gaps = eigenvalues[:count][-1] - eigenvalues
    return np.interp(gaps / eigenvalues[0], (TIE, 3 * TIE), (1, 0))


def embed(links: Callable[[np.ndarray], Matrix], X: np.ndarray, most: int) -> Embedding:
    """The `most` leading eigenvectors of W, without the constant one. `links` gives rows of Z."""
    batches = list(gen_batches(len(X), BATCH_ROWS))
    if sparse.issparse(links(X[:1])):
        Z = sparse.vstack(thread_map(lambda part: links(X[part]), batches), format="csr")
        totals, products = Z.sum(axis=0), Z.T @ Z
    else:
        totals, products = np.zeros(1), np.zeros(1)
        for Z in (links(X[part]) for part in batches):
            totals, products = totals + Z.sum(axis=0), products + Z.T @ Z
    scale, constant = inverse_root(totals), np.sqrt(totals / len(X))
    matrix = products * scale[:, None] * scale
    if sparse.issparse(matrix) and len(scale) > FEW_ANCHORS:
        values, vectors = _leading_eigenpairs(matrix.tocsr(), constant, most)
    else:
        values, vectors = eigh(matrix - np.outer(constant, constant), driver="evd")
    kept = np.flatnonzero(values > max(TIE * values[-1], 1e-10))[::-1]
    if len(kept):
        kept = kept[leading(values[kept], most) > 0]
    directions = scale[:, None] * vectors[:, kept] * np.sqrt(len(X) / values[kept])
    return Embedding(links, totals / len(X), directions, values[kept])


def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances that are above rounding error, largest first, and their axes as columns."""
    is_wide = centred.shape[1] > len(centred)
    squares, vectors = eigh(centred @ centred.T if is_wide else centred.T @ centred, driver="evd")
    kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    return squares / len(centred), centred.T @ vectors / np.sqrt(squares) if is_wide else vectors


def principal_components(space: Space, X: np.ndarray, most: int) -> tuple[Embedding, np.ndarray]:
    """The `most` leading ones, and the share of the variance in each *spike*, or one above noise.

    Were n rows of p columns independent noise of variance 1, their largest eigenvalue would be near
    (1 + √(p/n))², the edge of Marchenko and Pastur's law.
    """
    rows = space.place(X)
    variances, axes = principal_axes(rows)
    shares, n_columns = variances / variances.sum(), int(rows.any(axis=0).sum()) or 1
    edge = (1 + np.sqrt(n_columns / len(X))) ** 2 / n_columns
    spikes = shares[(shares > edge) & np.any(shares > EDGE_MARGIN * edge)]
    directions = axes[:, :most] / np.sqrt(variances[:most])
    return Embedding(space.place, np.zeros(X.shape[1]), directions, variances[:most]), spikes


def _leading_eigenpairs(
    matrix: sparse.csr_array, constant: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of a matrix with eigenvalues from 0 to 1, apart from its eigenvector `constant`.

    It is Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky 2006), which
    finds every vector of a repeated eigenvalue, as Lanczos' method (`eigsh`) may not. Eigenvalues
    come smallest first.
    """
    shape, cut = (len(constant), min(most + N_SPARE_VECTORS, len(constant) - 1)), 0.0
    block = np.random.default_rng(0).normal(size=shape)
    for _ in range(N_FILTERS):
        # The polynomial stays within ±1 from 0 to the cut, and grows fast beyond it.
        step = matrix * (4 / np.clip(cut, 0.6, 0.99)) - 2 * sparse.eye_array(len(constant))
        previous, block = block, step @ block / 2
        for _ in range(FILTER_DEGREE - 1):
            previous, block = block, step @ block - previous
        block = np.ascontiguousarray(qr(np.c_[constant, block], mode="economic")[0][:, 1:])
        values, rotation = np.linalg.eigh(block.T @ (matrix @ block))
        cut = values[0]
    return values, block @ rotation
