"""An unsupervised forest, and the affinity between rows that it defines."""

from collections.abc import Callable
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.manifold.gain import diagonal_gains, full_gains
from alzlearn.manifold.graphs import check_graph_size, check_size

_GAINS: dict[str, Callable] = {"diagonal": diagonal_gains, "full": full_gains}
# As printed, sharing a leaf lowers a pair from exp(0) to exp(−1).
_DROP = 1 - np.exp(-1)


class Tree(NamedTuple):
    """Node k sends a row to node 2k if `row[feature[k]] < threshold[k]`, else to 2k + 1.

    The root is node 1, and a leaf has feature -1.
    """

    feature: np.ndarray
    threshold: np.ndarray

    def leaves(self, X: np.ndarray) -> np.ndarray:
        node = np.ones(len(X), dtype=np.intp)
        while len(moving := np.flatnonzero(self.feature[node] >= 0)):
            at = node[moving]
            node[moving] = 2 * at + (X[moving, self.feature[at]] >= self.threshold[at])
        return node


class ForestAffinity(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Affinity of two rows: the share of an unsupervised forest's trees that put them in one leaf.

    Each node draws columns at random, cuts each at the middle of its range, and keeps the cut with
    the largest information gain (Lu et al. 2015, eq. 4 and 5; Criminisi et al. 2011).

    Parameters
    ----------
    n_trees, max_depth, n_candidates : the forest's size, and the cuts tried at a node. With one
        candidate the splits are random.
    covariance : "diagonal" or "full", the regularised form of the gain's covariance.
    variant : "corrected", or "as_printed", which keeps the smallest gain, cuts at (max − min)/2,
        and counts a shared leaf as exp(−1) and any other pair as 1.

    Attributes
    ----------
    affinity_ : array (n, n), the affinity between the fitted rows, made each time that it is read.
    trees_ : list of Tree.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_trees": [Interval(Integral, 1, None, closed="left")],
        "max_depth": [Interval(Integral, 1, 14, closed="both")],
        "n_candidates": [Interval(Integral, 1, None, closed="left")],
        "covariance": [StrOptions(set(_GAINS))],
        "variant": [StrOptions({"corrected", "as_printed"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_trees: int = 100,
        *,
        max_depth: int = 5,
        n_candidates: int = 50,
        covariance: str = "diagonal",
        variant: str = "corrected",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.n_candidates = n_candidates
        self.covariance = covariance
        self.variant = variant
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._validate_params()
        rows = validate_data(self, X, dtype=np.float64, order="C")
        check_size(len(rows))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        # The gain sees standardised columns, so that its ridge means the same in any unit.
        standardised = np.ascontiguousarray(StandardScaler().fit_transform(rows))
        columns = rows.T.copy()
        self.trees_ = [self._grow(columns, standardised, rng) for _ in range(self.n_trees)]
        self._members = self._leaf_members(rows)
        self._n_features_out = len(rows)
        return self

    @property
    def affinity_(self) -> np.ndarray:
        check_is_fitted(self)
        check_graph_size(self._n_features_out)
        return self._affinity(self._members)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Affinity of each row of X to each fitted row."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self._affinity(self._leaf_members(rows))

    def affinity_times(self, values: np.ndarray) -> np.ndarray:
        """`affinity_ @ values`, by way of the leaves and so with no n × n matrix."""
        shared = self._members @ (self._members.T @ values) / len(self.trees_)
        return values.sum(axis=0) - _DROP * shared if self.variant == "as_printed" else shared

    def _grow(
        self, columns: np.ndarray, standardised: np.ndarray, rng: np.random.Generator
    ) -> Tree:
        as_printed = self.variant == "as_printed"
        n_nodes = 2 ** (self.max_depth + 1)
        tree = Tree(np.full(n_nodes, -1), np.zeros(n_nodes))
        waiting = [(1, np.arange(len(standardised)))]
        while waiting:
            node, rows = waiting.pop()
            if 2 * node >= n_nodes or len(rows) < 2:
                continue
            drawn = rng.integers(len(columns), size=self.n_candidates)
            features, thresholds, goes_left = _cuts(columns, rows, drawn, as_printed)
            if len(features) == 0:
                continue
            best = 0
            # Every cut of two rows parts them alike.
            if len(features) > 1 and len(rows) > 2:
                gains = _GAINS[self.covariance](standardised.take(rows, axis=0), goes_left)
                # Rounded, so that a tie goes to the first candidate on every machine.
                best = np.rint(gains * (-1e8 if as_printed else 1e8)).argmax()
            tree.feature[node], tree.threshold[node] = features[best], thresholds[best]
            waiting += [(2 * node, rows[goes_left[best]]), (2 * node + 1, rows[~goes_left[best]])]
        return tree

    def _leaf_members(self, X: np.ndarray) -> sparse.csr_array:
        """One row a sample and one column a node of the forest, 1 at the sample's leaves."""
        n_trees, n_nodes = len(self.trees_), len(self.trees_[0].feature)
        leaves = np.column_stack([tree.leaves(X) for tree in self.trees_])
        columns = (leaves + n_nodes * np.arange(n_trees)).ravel()
        row_starts = n_trees * np.arange(len(X) + 1)
        shape = (len(X), n_trees * n_nodes)
        return sparse.csr_array((np.ones(len(columns)), columns, row_starts), shape=shape)

    def _affinity(self, members: sparse.csr_array) -> np.ndarray:
        shared = (members @ self._members.T).toarray() / len(self.trees_)
        return 1 - _DROP * shared if self.variant == "as_printed" else shared


@njit(cache=True, nogil=True)
def _cuts(
    columns: np.ndarray, rows: np.ndarray, features: np.ndarray, as_printed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eq. 5 on a node's rows: the features that part them, their thresholds, and who goes left."""
    thresholds, usable = np.empty(len(features)), np.empty(len(features), dtype=np.bool_)
    goes_left = np.empty((len(features), len(rows)), dtype=np.bool_)
    for k, feature in enumerate(features):
        column, low, high = columns[feature], np.inf, -np.inf
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        thresholds[k] = (high - low) / 2 if as_printed else (high + low) / 2
        # A cut outside the data leaves a child empty, and that has no covariance.
        usable[k] = low < thresholds[k] <= high
        for i, row in enumerate(rows):
            goes_left[k, i] = column[row] < thresholds[k]
    return features[usable], thresholds[usable], goes_left[usable]
