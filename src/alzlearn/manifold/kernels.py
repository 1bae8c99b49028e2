"""The RBF kernel, and the modified kernel that folds a graph penalty into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class Space:
    """The fitted rows, centred and scaled so that their median squared distance is 1."""

    centre: np.ndarray
    scale: np.ndarray
    rows: np.ndarray

    def place(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.scale

    def kernel(self, X: np.ndarray, width: float) -> np.ndarray:
        """exp(−d² / (width · median d²)) between raw rows X and the fitted rows."""
        return rbf_kernel(self.place(X), self.rows, gamma=1 / width)


def fit_space(X: np.ndarray, scaling: str) -> Space:
    """Standardise each column ("columns"), or give them all one scale ("global")."""
    centre = X.mean(axis=0)
    scale = StandardScaler().fit(X).scale_ if scaling == "columns" else np.ones(X.shape[1])
    distances = euclidean_distances((X - centre) / scale, squared=True)
    # Copies of a row say nothing about how far apart rows lie.
    apart = distances[distances > 1e-12 * distances.max()]
    scale = scale * (np.sqrt(np.median(apart)) if len(apart) else 1)
    return Space(centre, scale, (X - centre) / scale)


def expansions(
    kernel: np.ndarray, penalty: np.ndarray, ratios: Sequence[float], labelled: np.ndarray
) -> Iterator[np.ndarray]:
    """For each r = γI/γA, the labelled columns of (I + rMK)⁻¹.

    With B one of them, `K @ B` is the modified kernel K̃ between every row and the labelled rows,
    and a new row's is `k(x, ·) @ B` (Sindhwani, Niyogi and Belkin 2005).
    """
    identity = np.eye(len(kernel))
    product = penalty @ kernel
    for ratio in ratios:
        yield np.linalg.solve(identity + ratio * product, identity[:, labelled])
