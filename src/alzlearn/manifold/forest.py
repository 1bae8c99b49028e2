"""An unsupervised forest, and the affinity between rows that it defines."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.compute.checks import MAX_MATRIX_ROWS, check_choice, check_count, check_size, new_rows
from alzlearn.manifold.reference import grow_tree
from alzlearn.manifold.trees import (
    count_shared_leaves,
    find_leaves,
    full_gains,
    grow_trees,
    sum_over_leaves,
)

MAX_DEPTH = 14
# As printed, sharing a leaf lowers a pair from exp(0) to exp(−1).
_DROP = 1 - np.exp(-1)
# So few columns stay in the processor's cache while every tree passes over them.
_BATCH_COLUMNS = 32


@dataclass(eq=False, repr=False)
class ForestAffinity(TransformerMixin, BaseEstimator):
    """Affinity of two rows: the share of an unsupervised forest's trees that put them in one leaf.

    Each node draws columns at random, cuts each at the middle of its range, and keeps the cut with
    the largest information gain (Lu et al. 2015, eq. 4 and 5; Criminisi et al. 2011).

    Parameters
    ----------
    n_trees : int, default=100
        The number of trees.
    max_depth : int, default=5
        The most cuts on the way to a leaf, from 1 to 14.
    n_candidates : int, default=50
        The cuts tried at each node. With one candidate the splits are random.
    covariance : {"diagonal", "full"}, default="diagonal"
        The form of the covariance in the gain. "full" sees correlations, and is far slower.
    variant : {"corrected", "as_printed"}, default="corrected"
        "as_printed" follows the paper to the letter: it keeps the smallest gain, cuts at
        (max − min)/2, and counts a shared leaf as exp(−1) and any other pair as 1.
    random_state : int, RandomState or None, default=None
        The seed of the columns that are drawn.

    Attributes
    ----------
    affinity_ : ndarray of shape (n_rows, n_rows)
        The affinity between the fitted rows. It is made each time that it is read.
    trees_ : list of Tree
        The fitted trees.

    Notes
    -----
    `fit` takes up to 200,000 rows. `affinity_` and `transform` refuse to make a matrix of more
    than 100 million values, which is 10,000 rows by 10,000.

    Examples
    --------
    >>> from alzlearn import ForestAffinity
    >>> forest = ForestAffinity(max_depth=1, random_state=0).fit([[0.0], [1.0], [9.0]])
    >>> forest.affinity_
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    >>> forest.transform([[8.0]])
    array([[0., 0., 1.]])
    """

    n_trees: int = 100
    _: KW_ONLY
    max_depth: int = 5
    n_candidates: int = 50
    covariance: str = "diagonal"
    variant: str = "corrected"
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Grow the trees on X, of shape (n_rows, n_columns). No label is used."""
        check_count("n_trees", self.n_trees)
        check_count("max_depth", self.max_depth, most=MAX_DEPTH)
        check_count("n_candidates", self.n_candidates)
        check_choice("covariance", self.covariance, ("diagonal", "full"))
        check_choice("variant", self.variant, ("corrected", "as_printed"))
        rows = validate_data(self, X, dtype=np.float64)
        check_size(len(rows))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        generators = rng.spawn(self.n_trees)
        settings = self.max_depth, self.n_candidates, self.variant == "as_printed"
        if self.covariance == "full":
            # The determinants cost far more than the Python around them.
            self.trees_ = [grow_tree(rows, each, *settings, full_gains) for each in generators]
        else:
            self.trees_ = grow_trees(rows, generators, *settings)
        self._leaves = find_leaves(self.trees_, rows)
        return self

    @property
    def affinity_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._affinity(self._leaves)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The affinity of each row of X to each fitted row, with shape (n_rows, n_fitted)."""
        rows = new_rows(self, X, "trees_")
        return self._affinity(find_leaves(self.trees_, rows))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names of `transform`'s columns: "forestaffinity0" for the first fitted row, and so on."""
        check_is_fitted(self)
        return np.array([f"forestaffinity{row}" for row in range(len(self._leaves))], dtype=object)

    def affinity_times(self, values: np.ndarray) -> np.ndarray:
        """`affinity_ @ values`, by way of the leaves and so with no n × n matrix."""
        if len(values) != len(self._leaves):
            raise ValueError(f"values needs one row for each of {len(self._leaves)} fitted rows.")
        table = np.reshape(values, (len(values), -1))
        shared = np.empty(table.shape)
        for part in gen_batches(table.shape[1], _BATCH_COLUMNS):
            shared[:, part] = sum_over_leaves(
                self._leaves, np.array(table[:, part], float, order="C")
            )
        shared = shared.reshape(values.shape) / len(self.trees_)
        return values.sum(axis=0) - _DROP * shared if self.variant == "as_printed" else shared

    def _affinity(self, leaves: np.ndarray) -> np.ndarray:
        if len(leaves) * len(self._leaves) > MAX_MATRIX_ROWS**2:
            raise ValueError(
                f"A matrix of {len(leaves):,} × {len(self._leaves):,} values is needed, and the "
                f"limit is {MAX_MATRIX_ROWS**2:,} values. Fit a random subset of the rows, or "
                "transform fewer rows at a time."
            )
        shared = count_shared_leaves(leaves, self._leaves)
        shared /= len(self.trees_)
        return 1 - _DROP * shared if self.variant == "as_printed" else shared
