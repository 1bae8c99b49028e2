"""MLAR in plain NumPy, to be read beside the paper (Lu, Xia, Cai and Feng 2015).

It is in the proceedings of IEEE EMBC, doi:10.1109/EMBC.2015.7318840.

These functions are slow and short. The tests hold `ForestAffinity`, `MLAR` and `LapSVM` to them,
and the benchmarks time those against them.

Examples
--------
>>> from alzlearn.manifold.kernels import normalised_laplacian
>>> rng = np.random.default_rng(0)
>>> X = np.vstack([rng.normal(0, 1, (10, 2)), rng.normal(8, 1, (10, 2))])
>>> S = forest_affinity(X, [grow_tree(X, rng, max_depth=2) for _ in range(5)])
>>> y = np.array([0] + [-1] * 18 + [1])
>>> f = laplacian_svm(X, y, normalised_laplacian(S), gamma_a=0.01, gamma_i=0.01)
>>> (f(X) > 0).astype(int).tolist() == [0] * 10 + [1] * 10
True
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from alzlearn.compute.checks import UNLABELLED
from alzlearn.manifold.trees import CUT_MARGIN, GAIN_TOLERANCE, RIDGE, Tree


def information_gain(rows: np.ndarray, goes_left: np.ndarray) -> float:
    """Eq. 4: log|Λ(node)| − Σ_child (|child| / |node|) · log|Λ(child)|.

    Λ is the diagonal of the covariance, plus a ridge that keeps its determinant above zero.
    """

    def log_det(part: np.ndarray) -> float:
        return np.log(part.var(axis=0) + RIDGE).sum()

    return log_det(rows) - sum(
        side.mean() * log_det(rows[side]) for side in (goes_left, ~goes_left)
    )


def diagonal_gains(rows: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """`information_gain` of each candidate split, given as one row of `goes_left`."""
    return np.array([information_gain(rows, left) for left in goes_left])


def grow_tree(
    X: np.ndarray,
    rng: np.random.Generator,
    max_depth: int = 5,
    n_candidates: int = 50,
    as_printed: bool = False,
    gains: Callable[[np.ndarray, np.ndarray], np.ndarray] = diagonal_gains,
) -> Tree:
    """One tree: each node tries `n_candidates` random columns, and keeps the best cut."""
    tree = Tree(np.full(2 ** (max_depth + 1), -1), np.zeros(2 ** (max_depth + 1)))
    # The gain sees standardised columns, so that its ridge means the same in any unit.
    standardised = np.asarray(StandardScaler().fit_transform(X))

    def grow(node: int, rows: np.ndarray) -> None:
        if node >= 2**max_depth or len(rows) < 2:
            return
        features = rng.integers(X.shape[1], size=n_candidates)
        values = X[np.ix_(rows, features)]
        low, high = values.min(axis=0), values.max(axis=0)
        # Eq. 5 prints half the range, where the middle of the range is meant.
        cuts = ((high - low) / 2 if as_printed else (high + low) / 2) - CUT_MARGIN * (high - low)
        usable = (low < cuts) & (cuts <= high)
        if not usable.any():
            return
        features, cuts, goes_left = features[usable], cuts[usable], (values < cuts).T[usable]
        # The paper prints argmin, where the largest gain is meant.
        merit = gains(standardised[rows], goes_left) * (-1 if as_printed else 1)
        best = np.argmax(merit >= merit.max() - GAIN_TOLERANCE)
        tree.feature[node], tree.threshold[node] = features[best], cuts[best]
        grow(2 * node + 1, rows[~goes_left[best]])
        grow(2 * node, rows[goes_left[best]])

    grow(1, np.arange(len(X)))
    return tree


def forest_affinity(X: np.ndarray, trees: list[Tree]) -> np.ndarray:
    """S: for each pair of rows, the share of the trees in which both reach one leaf."""

    def leaf(tree: Tree, row: np.ndarray) -> int:
        node = 1
        while tree.feature[node] >= 0:
            node = 2 * node + int(row[tree.feature[node]] >= tree.threshold[node])
        return node

    leaves = np.array([[leaf(tree, row) for row in X] for tree in trees])
    return np.mean(leaves[:, :, None] == leaves[:, None, :], axis=0)


def modified_kernel(K: np.ndarray, M: np.ndarray, ratio: float) -> np.ndarray:
    """K(I + rMK)⁻¹: the kernel with the penalty fᵀMf of eq. 6 folded in, at r = γI/γA."""
    return K @ np.linalg.inv(np.eye(len(K)) + ratio * M @ K)


def laplacian_svm(
    X: np.ndarray, y: np.ndarray, M: np.ndarray, gamma_a: float, gamma_i: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Eq. 8: the f that minimises Σ hinge(yᵢ f(xᵢ)) + γA ‖f‖²_K + γI fᵀMf.

    The classes in y are 0 and 1, and -1 marks an unlabelled row. The kernel is
    exp(−d² / median d²). The result gives f at any rows, positive for class 1.
    """
    width, labelled = np.median(pdist(X, "sqeuclidean")), y != UNLABELLED

    def kernel(rows: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(rows, X, "sqeuclidean") / width)

    # Eq. 8 is a plain SVM on the modified kernel (Sindhwani, Niyogi and Belkin 2005).
    expansion = np.linalg.inv(np.eye(len(X)) + gamma_i / gamma_a * M @ kernel(X))[:, labelled]
    svm = SVC(kernel="precomputed", C=1 / (2 * gamma_a))
    svm.fit(kernel(X[labelled]) @ expansion, y[labelled])
    return lambda rows: svm.decision_function(kernel(rows) @ expansion)
