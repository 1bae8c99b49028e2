"""A graph as coordinates: its smoothest functions, which can be read off at new rows too.

Each row is linked to the anchor rows with weights Z that sum to 1, and two rows are joined by the
links that they share: W = Z Λ⁻¹ Zᵀ, with Λ each anchor's total (Liu, He and Chang 2010). The
eigenvectors of W follow from a matrix that has only a row and a column for each anchor.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from alzlearn.manifold.graphs import inverse_root
from alzlearn.manifold.kernels import BATCH_ROWS, Space

N_LINKS, N_CENTRING_STEPS = 5, 3

# From raw rows to their links' strengths, one column an anchor.
Links = Callable[[np.ndarray], np.ndarray]


def centre_anchors(space: Space, X: np.ndarray) -> Space:
    """Move each anchor to the mean of the rows nearest to it, which it then stands for better."""
    if len(space.rows) == len(X):
        return space
    cells = KMeans(len(space.rows), init=space.rows, max_iter=N_CENTRING_STEPS, n_init=1)
    with warnings.catch_warnings():
        # Fewer distinct rows than anchors do no harm.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return replace(space, rows=cells.fit(space.place(X)).cluster_centers_)


def neighbour_links(space: Space, X: np.ndarray) -> np.ndarray:
    """Links to the nearest anchors only, on the scale of the farthest among them."""
    distances = euclidean_distances(space.place(X), space.rows, squared=True)
    last = min(N_LINKS, len(space.rows)) - 1
    # The margin lets in every anchor that ties for the last place, however rounding falls.
    reach = np.partition(distances, last, axis=1)[:, [last]] * (1 + 1e-6) + 1e-6
    near = distances <= reach
    return np.exp(-distances / reach, out=np.zeros_like(distances), where=near)


def broad_links(space: Space, X: np.ndarray) -> np.ndarray:
    """Links to every anchor by the RBF kernel, which sees clusters that overlap."""
    distances = euclidean_distances(space.place(X), space.rows, squared=True)
    return np.exp(distances.min(axis=1, keepdims=True) - distances)


@dataclass(frozen=True)
class Embedding:
    """Eigenvectors of W, smoothest first, each with mean 0 and variance 1 over the fitted rows."""

    links: Links
    centre: np.ndarray
    directions: np.ndarray
    eigenvalues: np.ndarray

    def coordinates(self, X: np.ndarray) -> np.ndarray:
        return (_shares(self.links(X)) - self.centre) @ self.directions


def embed(links: Links, X: np.ndarray, most: int) -> Embedding:
    """Up to `most` eigenvectors of the graph on X, without the constant one."""
    totals, products = np.zeros(1), np.zeros(1)
    for part in gen_batches(len(X), BATCH_ROWS):
        Z = _shares(links(X[part]))
        totals, products = totals + Z.sum(axis=0), products + Z.T @ Z
    scale = inverse_root(totals)
    centred = scale[:, None] * (products - np.outer(totals, totals) / len(X)) * scale
    values, vectors = eigh(centred.astype(np.float32), driver="evd")
    # Smaller eigenvalues are lost in single precision.
    kept = np.flatnonzero(values > max(1e-5 * values[-1], 1e-10))[::-1][:most]
    values = values[kept].astype(float)
    directions = scale[:, None] * vectors[:, kept] * np.sqrt(len(X) / values)
    return Embedding(links, totals / len(X), directions, values)


def _shares(links: np.ndarray) -> np.ndarray:
    return links / links.sum(axis=1, keepdims=True)
