"""MLAR and LapSVM: an SVM that is also smooth along a graph of all rows, on two different graphs.

It minimises  Σ hinge(yᵢ f(xᵢ)) + γA ‖f‖²_K + γI fᵀMf  (Lu et al. 2015, eq. 8), which is a plain
SVM with C = 1/(2γA) on the modified kernel K(I + (γI/γA) MK)⁻¹. Each method supplies its M.
"""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import numpy as np
from joblib import hash as digest
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils import check_random_state, gen_batches

from alzlearn.compute.checks import (
    EndsInSVM,
    PartlyLabelledMixin,
    check_amount,
    check_choice,
    check_count,
    training_rows,
)
from alzlearn.manifold.expansions import RowCorrections, expansions, selection
from alzlearn.manifold.forest import ForestAffinity
from alzlearn.manifold.kernels import (
    BATCH_ROWS,
    SCALINGS,
    Operator,
    Space,
    choose_anchors,
    fit_space,
    laplacian_operator,
    sparse_neighbour_graph,
)
from alzlearn.manifold.tuning import Tuning

PAPER_GAMMA_A, PAPER_GAMMA_I = 1e-6, 1e-2
# The values of γI/γA that tuning tries beside 0, and the one used where it cannot judge.
RATIOS, UNTUNED_RATIO = (1.0, 30.0, 1000.0), 30.0
# As printed the objective has no minimum, so LibSVM is stopped early.
MAX_ITERATIONS, MAX_ITERATIONS_AS_PRINTED = 10_000_000, 100_000
# MLAR's variants are compared on the same rows and seed, and would each grow the same forest.
# So a process keeps its latest forests, as long as they are small.
_recent_forests: dict[str, ForestAffinity] = {}
_MOST_FORESTS, _MOST_FOREST_SIZE = 32, 500_000

# A scaling by name, the rows under it, and their M.
Graph = tuple[str, Space, Operator]


class _Solution(NamedTuple):
    """One choice of the settings, and the modified kernel that `expansions` gives for it."""

    graph: Graph
    width: float
    ratio: float
    C: float
    expansion: np.ndarray
    own: RowCorrections | None = None


@dataclass(eq=False, repr=False)
class GraphSVM(PartlyLabelledMixin, EndsInSVM, BaseEstimator):
    """What `MLAR` and `LapSVM` share. Each adds `random_state`, `_variants` and `_penalties`."""

    variant: str = "tuned"
    _: KW_ONLY
    gamma_a: float | None = None
    gamma_i: float | None = None
    divide_by_n2: bool = False
    scaling: str = "auto"
    n_anchors: int = 2000

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on labelled and unlabelled rows together.

        X is (n_rows, n_columns), in any unit and with no value missing. y holds two or more
        classes, as numbers or text, and -1 for an unlabelled row.
        """
        self._check_parameters()
        rows, is_labelled, numbers = training_rows(self, X, y)
        # A seed for each, so that the graph does not depend on the variant or on n_anchors.
        rng = check_random_state(self.random_state)
        graph_seed, fold_seed, anchor_seed = map(int, rng.randint(2**31, size=3))
        anchors = choose_anchors(is_labelled, self.n_anchors, np.random.RandomState(anchor_seed))
        labelled = np.flatnonzero(is_labelled[anchors])

        scalings = [self.scaling]
        if self.scaling == "auto":
            scalings = list(SCALINGS) if self.variant == "tuned" else ["columns"]
        spaces = [fit_space(rows, scaling, anchors) for scaling in scalings]
        graphs = list(zip(scalings, spaces, self._penalties(rows, spaces, graph_seed), strict=True))
        # The printed M is the affinity itself, and no Laplacian.
        unbounded = isinstance(self, MLAR) and self.variant == "as_printed"
        if self.variant == "tuned":
            chosen = _tune(Tuning(rows[is_labelled], numbers, fold_seed), graphs, rows, labelled)
        else:
            gamma_a = PAPER_GAMMA_A if self.gamma_a is None else self.gamma_a
            gamma_i = PAPER_GAMMA_I if self.gamma_i is None else self.gamma_i
            ratio = gamma_i / gamma_a / (len(rows) ** 2 if self.divide_by_n2 else 1)
            _, space, M = graphs[0]
            (found,) = expansions(space, rows, 1.0, M, [ratio], labelled, not unbounded)
            chosen = _Solution(graphs[0], 1.0, ratio, 1 / (2 * gamma_a), *found)
        graph, self.width_, ratio, C, self._expansion, self._own = chosen
        self.scaling_, self._space, _ = graph
        self.gamma_a_ = 1 / (2 * C)
        self.gamma_i_ = ratio * self.gamma_a_

        kernel = self._svm_inputs(rows[is_labelled])
        limit = MAX_ITERATIONS_AS_PRINTED if unbounded else MAX_ITERATIONS
        self.svm_ = SVC(kernel="precomputed", C=C, max_iter=limit, random_state=0)
        with warnings.catch_warnings():
            if unbounded:
                warnings.simplefilter("ignore", ConvergenceWarning)
            self.svm_.fit((kernel + kernel.T) / 2, numbers)
        return self

    def _check_parameters(self) -> None:
        check_choice("variant", self.variant, self._variants)
        if self.gamma_a is not None:
            check_amount("gamma_a", self.gamma_a, zero=False)
        if self.gamma_i is not None:
            check_amount("gamma_i", self.gamma_i)
        check_choice("divide_by_n2", self.divide_by_n2, (False, True))
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))
        check_count("n_anchors", self.n_anchors)
        is_set = self.gamma_a is not None or self.gamma_i is not None or self.divide_by_n2
        if self.variant == "tuned" and is_set:
            raise ValueError(
                "variant='tuned' chooses gamma_a and gamma_i itself. "
                "To set them, or divide_by_n2, pass another variant."
            )

    def _svm_inputs(self, X: np.ndarray) -> np.ndarray:
        """The modified kernel between X and the labelled rows."""
        batches = gen_batches(len(X), BATCH_ROWS)
        kernel = np.vstack(
            [self._space.kernel(X[b], self.width_) @ self._expansion for b in batches]
        )
        return kernel if self._own is None else kernel + self._own.of(X, self._space)


@dataclass(eq=False, repr=False)
class MLAR(GraphSVM):
    """Manifold learning with affinity regularisation (Lu, Xia, Cai and Feng 2015).

    An SVM that also learns from unlabelled rows. A forest (`ForestAffinity`) says which rows are
    alike, and the SVM is penalised for giving such rows different scores. It minimises
    Σ hinge(yᵢ f(xᵢ)) + γA ‖f‖² + γI fᵀLf, with L the Laplacian of the forest's graph.

    Mark each unlabelled row with -1 in `y`, also among text labels. The columns need no scaling.

    Parameters
    ----------
    variant : {"tuned", "corrected", "as_printed"}, default="tuned"
        "tuned" chooses the scaling, the kernel's width, γA and γI (0 among them) by
        cross-validation within the labelled rows. "corrected" mends the paper's misprints and
        keeps its constants. "as_printed" follows the paper to the letter; its objective has no
        minimum, so its result is wherever LibSVM stops.
    gamma_a : float or None, default=None
        γA, the weight on the size of f, for a variant that is not tuned. None means the MLAR
        paper's 1e-6.
    gamma_i : float or None, default=None
        γI, the weight on the graph, for a variant that is not tuned. None means the MLAR paper's
        1e-2, and 0 gives a plain SVM.
    divide_by_n2 : bool, default=False
        Whether γI is divided by the squared number of rows, as Belkin et al. 2006 do.
    scaling : {"auto", "columns", "global"}, default="auto"
        "columns" standardises each column, and "global" gives all of them one scale, as suits
        pixels. "auto" tries both when tuned, and means "columns" otherwise.
    n_anchors : int, default=2000
        Up to this many unlabelled rows the solution is exact. Beyond it, the kernel is
        approximated through that many of them, the anchors. The graph still covers every row.
    n_trees, max_depth, n_candidates, covariance : optional
        As for `ForestAffinity`.
    random_state : int, RandomState or None, default=None
        The seed of the forest, the anchors and the folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen by `fit`, without -1.
    gamma_a_, gamma_i_ : float
        The weights that were used. `gamma_i_ == 0` means that tuning chose to use no graph.
    scaling_ : str
        The scaling that was used.
    width_ : float
        The width of the RBF kernel, as a multiple of the rows' median squared distance.
    svm_ : SVC
        The SVM that was fitted on the modified kernel.

    Notes
    -----
    `fit` takes up to 200,000 rows, of which up to 10,000 may be labelled rows and anchors.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from alzlearn import MLAR
    >>> X, truth = load_wine(return_X_y=True)
    >>> y = truth.copy()
    >>> y[1::3] = y[2::3] = -1  # two rows in three lose their label
    >>> model = MLAR(random_state=0).fit(X, y)
    >>> model.classes_
    array([0, 1, 2])
    >>> model.score(X[y == -1], truth[y == -1]) > 0.9
    True
    """

    _: KW_ONLY
    n_trees: int = 100
    max_depth: int = 5
    n_candidates: int = 50
    covariance: str = "diagonal"
    random_state: int | np.random.RandomState | None = None

    _variants = ("tuned", "corrected", "as_printed")

    def _penalties(self, X: np.ndarray, spaces: list[Space], seed: int) -> list[Operator]:
        as_printed = self.variant == "as_printed"
        forest = ForestAffinity(
            self.n_trees,
            max_depth=self.max_depth,
            n_candidates=self.n_candidates,
            covariance=self.covariance,
            variant="as_printed" if as_printed else "corrected",
            random_state=seed,
        )
        # Only the printed cut depends on where zero is. Neither depends on a column's scale, so
        # one forest serves every scaling.
        times = _grown(forest, spaces[0].place(X) if as_printed else X).affinity_times
        # Every row shares its own leaf, so S has ones on its diagonal.
        M = times if as_printed else laplacian_operator(lambda f: times(f) - f, len(X))
        return [M] * len(spaces)


@dataclass(eq=False, repr=False)
class LapSVM(GraphSVM):
    """The Laplacian SVM (Belkin, Niyogi and Sindhwani 2006).

    An SVM that also learns from unlabelled rows. A graph joins each row to its nearest neighbours,
    and the SVM is penalised for giving joined rows different scores. It minimises
    Σ hinge(yᵢ f(xᵢ)) + γA ‖f‖² + γI fᵀLf, with L the Laplacian of that graph.

    Mark each unlabelled row with -1 in `y`, also among text labels. The columns need no scaling.

    Parameters
    ----------
    variant : {"tuned", "as_printed"}, default="tuned"
        "tuned" chooses the scaling, the kernel's width, γA and γI (0 among them) by
        cross-validation within the labelled rows. "as_printed" uses fixed constants.
    n_neighbors : int, default=6
        The number of neighbours that each row is joined to.
    gamma_a, gamma_i, divide_by_n2, scaling, n_anchors, random_state : optional
        As for `MLAR`, which also describes the attributes and the limits.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from alzlearn import LapSVM
    >>> X, moon = make_moons(200, noise=0.05, random_state=0)
    >>> y = moon.copy()
    >>> y[12:] = -1  # twelve labels are left
    >>> LapSVM(random_state=0).fit(X, y).score(X, moon)
    1.0
    """

    _: KW_ONLY
    n_neighbors: int = 6
    random_state: int | np.random.RandomState | None = None

    _variants = ("tuned", "as_printed")

    def _penalties(self, X: np.ndarray, spaces: list[Space], seed: int) -> list[Operator]:
        check_count("n_neighbors", self.n_neighbors)
        graphs = [sparse_neighbour_graph(space.place(X), self.n_neighbors) for space in spaces]
        return [laplacian_operator(graph.dot, len(X)) for graph in graphs]


def _tune(tuning: Tuning, graphs: list[Graph], X: np.ndarray, labelled: np.ndarray) -> _Solution:
    """For each scaling: the best plain SVM, then that kernel under ever stronger penalties."""
    if not tuning.folds:
        warnings.warn(
            "Tuning needs two classes with two labels each. With fewer, the graph is used at "
            f"gamma_i / gamma_a = {UNTUNED_RATIO:g}, and nothing has tested that it helps.",
            stacklevel=3,
        )
    ratios = RATIOS if tuning.folds else (UNTUNED_RATIO,)

    def trials() -> Iterator[tuple[float, _Solution]]:
        for graph in graphs:
            _, space, M = graph
            loss, C, width = tuning.best_width(space)
            if tuning.folds:
                yield loss, _Solution(graph, width, 0.0, C, selection(len(space.rows), labelled))
            kernel = space.kernel(tuning.X, width)
            modified = expansions(space, X, width, M, ratios, labelled[tuning.drawn])
            for ratio, (B, own) in zip(ratios, modified, strict=True):
                loss, C = tuning.best_cost(kernel @ B)
                yield loss, _Solution(graph, width, ratio, C, B, own)

    _, best = min(trials(), key=lambda trial: (trial[0], trial[1].ratio))
    if best.expansion.shape[1] == len(labelled):
        return best
    _, space, M = best.graph
    ((B, own),) = expansions(space, X, best.width, M, [best.ratio], labelled)
    return best._replace(expansion=B, own=own)


def _grown(forest: ForestAffinity, X: np.ndarray) -> ForestAffinity:
    """`forest.fit(X)`, unless this process has lately grown the same forest on the same rows."""
    key = digest((forest.get_params(), X))
    forest = _recent_forests.get(key) or forest.fit(X)
    if forest.n_trees * max(len(X), 2 ** (forest.max_depth + 4)) <= _MOST_FOREST_SIZE:
        _recent_forests[key] = forest
        for old in list(_recent_forests)[:-_MOST_FORESTS]:
            _recent_forests.pop(old, None)
    return forest
