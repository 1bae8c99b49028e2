"""The RBF kernel, and the modified kernel that folds a graph penalty into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from alzlearn.manifold.graphs import Operator

BATCH_ROWS, BATCH_COLUMNS = 2048, 256


@dataclass(frozen=True)
class Space:
    """The anchor rows, centred and scaled so that their median squared distance is 1."""

    centre: np.ndarray
    scale: np.ndarray
    rows: np.ndarray

    def place(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.scale

    def kernel(self, X: np.ndarray, width: float) -> np.ndarray:
        """exp(−d² / (width · median d²)) between raw rows X and the anchors."""
        return rbf_kernel(self.place(X), self.rows, gamma=1 / width)


def choose_anchors(is_labelled: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Numbers of the labelled rows, and of the unlabelled ones or a random `most` of them."""
    others = np.flatnonzero(~is_labelled)
    if len(others) > most:
        others = rng.choice(others, most, replace=False)
    return np.union1d(np.flatnonzero(is_labelled), others)


def fit_space(X: np.ndarray, scaling: str, anchors: np.ndarray | slice = slice(None)) -> Space:
    """Standardise each column ("columns"), or give them all one scale ("global")."""
    centre = X.mean(axis=0)
    scale = StandardScaler().fit(X).scale_ if scaling == "columns" else np.ones(X.shape[1])
    distances = euclidean_distances((X[anchors] - centre) / scale, squared=True)
    scale = scale * np.sqrt(typical(distances))
    return Space(centre, scale, (X[anchors] - centre) / scale)


def typical(squared_distances: np.ndarray) -> float:
    """Their median. Copies of a row say nothing about how far apart rows lie, and are left out."""
    apart = squared_distances[squared_distances > 1e-12 * squared_distances.max()]
    return float(np.median(apart)) if len(apart) else 1.0


def expansions(
    space: Space,
    X: np.ndarray,
    width: float,
    penalty: Operator,
    ratios: Sequence[float],
    labelled: np.ndarray,
) -> Iterator[np.ndarray]:
    """For each r = γI/γA, the B for which `space.kernel(x) @ B` is K̃(x, labelled rows).

    Where every row is an anchor, B is the `labelled` columns of (I + rMK)⁻¹ (Sindhwani, Niyogi and
    Belkin 2005). Otherwise f is a sum over the anchors alone, still penalised on all rows: with K
    between the rows and the anchors and A among the anchors, B is those of (A + rKᵀMK)⁻¹A.
    """
    n_anchors = len(space.rows)
    if n_anchors == len(X):
        plain, penalised = np.eye(n_anchors), penalty(space.kernel(X, width))
    else:
        kernel = np.empty((len(X), n_anchors))
        for part in gen_batches(len(X), BATCH_ROWS):
            kernel[part] = space.kernel(X[part], width)
        parts = gen_batches(n_anchors, BATCH_COLUMNS)
        penalised = np.hstack([kernel.T @ penalty(kernel[:, part]) for part in parts])
        del kernel
        plain = rbf_kernel(space.rows, gamma=1 / width)
    for ratio in ratios:
        system = plain + ratio * penalised
        if n_anchors < len(X):
            # Anchors that are alike make A singular.
            system.flat[:: n_anchors + 1] += 1e-13 * abs(system.trace())
        yield np.linalg.solve(system, plain[:, labelled])
