"""scikit-learn's SVM and its two semi-supervised methods, each tuned within the labelled rows."""

from functools import partial
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from alzlearn.compute.checks import (
    UNLABELLED,
    EndsInSVM,
    PartlyLabelledMixin,
    check_graph_size,
    labelled_rows,
    new_rows,
    training_rows,
)
from alzlearn.manifold.kernels import (
    SCALINGS,
    fit_space,
    nearest,
    normalised_laplacian,
    sparse_neighbour_graph,
    squared_distances,
)
from alzlearn.manifold.tuning import Tuning, inner_folds

# Below, LibSVM's own kernel costs little; above, the matrix would pass 100 MB.
FEWEST_ROWS, MOST_ROWS = 400, 3500
ALPHAS = (0.9, 0.3, 0.99)
ROUNDS, SHARE_A_ROUND = (0, 1, 4), 0.2


class TunedSVM(EndsInSVM, BaseEstimator):
    """An RBF SVM whose scaling, width and C are chosen as tuned MLAR and LapSVM choose theirs.

    Every row needs a label, and `random_state` seeds the folds. The chosen `width_` is a multiple
    of the rows' median squared distance.
    """

    def __init__(self, random_state: int | np.random.RandomState | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = labelled_rows(self, X, y)
        if len(set(labels)) < 2:
            raise ValueError("The rows hold one class, and two or more are needed.")
        check_graph_size(len(rows))
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        # The seed of MLAR's folds, so that all three methods are tuned on the same ones.
        _, seed = check_random_state(self.random_state).randint(2**31, size=2)
        tuning = Tuning(rows, numbers, seed)
        spaces = [fit_space(rows, scaling) for scaling in SCALINGS]
        trials = [(*tuning.best_width(space), space) for space in spaces]
        _, C, self.width_, self._space = min(trials, key=lambda trial: trial[0])
        self.svm_ = SVC(C=C, gamma=1 / self.width_, random_state=0)
        self.svm_.fit(self._space.rows, labels)
        return self

    def _svm_inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._space.place(rows)


class MatrixSVC(ClassifierMixin, BaseEstimator):
    """`SVC()`, with its RBF kernel from one matrix product, where LibSVM takes pair after pair."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._rows = X if FEWEST_ROWS <= len(X) <= MOST_ROWS else None
        self._gamma = 1 / (X.shape[1] * X.var() or 1)
        kernel = "rbf" if self._rows is None else "precomputed"
        self.svm_ = SVC(kernel=kernel, gamma=self._gamma).fit(self._inputs(X), y)
        self.classes_ = self.svm_.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.svm_.decision_function(self._inputs(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.svm_.predict(self._inputs(X))

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        if self._rows is None:
            return X
        a, b = (np.sqrt(self._gamma) * (rows - self._rows.mean(axis=0)) for rows in (X, self._rows))
        # −‖a − b‖² as one product. LibSVM, too, keeps its kernel in single precision.
        a = np.c_[2 * a, -np.sum(a**2, axis=1), np.ones(len(a))].astype(np.float32)
        b = np.c_[b, np.ones(len(b)), -np.sum(b**2, axis=1)].astype(np.float32)
        exponents = a @ b.T
        return np.exp(exponents, out=exponents).astype(np.float64)


def _neighbours(n_neighbors: int, fitted: np.ndarray, new: np.ndarray) -> sparse.csr_matrix:
    # The built-in "knn" kernel is not symmetric, which the method assumes.
    if new is fitted:
        return sparse.csr_matrix(sparse_neighbour_graph(fitted, n_neighbors))
    return sparse.csr_matrix(nearest(squared_distances(new, fitted), n_neighbors)[0].T, dtype=float)


GRAPH_KERNELS = (*(partial(_neighbours, k) for k in (10, 4, 40)), partial(rbf_kernel, gamma=10))


def _numbered(model: BaseEstimator, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, ...]:
    """The rows, labels that scikit-learn takes (classes from 0, and -1), and who has one."""
    rows, is_labelled, numbers = training_rows(model, X, y)
    check_graph_size(len(rows))
    labels = np.full(len(rows), UNLABELLED)
    labels[is_labelled] = numbers
    return rows, labels, np.flatnonzero(is_labelled)


class TunedSpreading(PartlyLabelledMixin, BaseEstimator):
    """`LabelSpreading` with the scaling, graph and α of least leave-one-out error.

    In `y`, -1 marks an unlabelled row. It takes up to 10,000 rows.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on labelled and unlabelled rows together."""
        rows, labels, labelled = _numbered(self, X, y)
        known, trials = labels[labelled], []
        for space, kernel in product([fit_space(rows, each) for each in SCALINGS], GRAPH_KERNELS):
            graph = kernel(space.rows, space.rows)
            laplacian = normalised_laplacian(graph.toarray() if sparse.issparse(graph) else graph)
            for alpha in ALPHAS:
                votes = held_out_votes(laplacian, alpha, labelled, known)
                trials.append((np.mean(votes.argmax(axis=1) != known), space, kernel, alpha))
        _, self._space, kernel, alpha = min(trials, key=lambda trial: trial[0])
        self.model_ = LabelSpreading(kernel, alpha=alpha, max_iter=3000)
        self.model_.fit(self._space.rows, labels)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's share of the labels that reach a row, with shape (n_rows, n_classes)."""
        rows = new_rows(self, X, "model_")
        # No label reaches a part of the graph that holds none.
        with np.errstate(invalid="ignore"):
            shares = self.model_.predict_proba(self._space.place(rows))
        return np.nan_to_num(shares, nan=1 / len(self.classes_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row of X, seen or new."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]


def held_out_votes(
    laplacian: np.ndarray, alpha: float, labelled: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """What spreading gives each labelled row from the other labels, in closed form (Zhou 2004)."""
    identity = np.eye(len(laplacian))
    factor = cho_factor((1 - alpha) * identity + alpha * laplacian)
    reach = cho_solve(factor, identity[:, labelled])[labelled]
    np.fill_diagonal(reach, 0)
    return reach @ np.eye(y.max() + 1)[y]


class _RankingSVC(SVC):
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Enough to rank the rows by confidence, at a fifth of the cost of Platt scaling."""
        scores = self.decision_function(X)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)


class TunedSelfTraining(PartlyLabelledMixin, TunedSVM):
    """`SelfTrainingClassifier` around the tuned SVM, for as many rounds as cross-validation likes.

    Each round adopts the surest fifth of the unlabelled rows, and no round at all is a choice. In
    `y`, -1 marks an unlabelled row. It takes up to 10,000 rows. `random_state` seeds the folds.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on labelled and unlabelled rows together."""
        raw, labels, labelled = _numbered(self, X, y)
        tuned = TunedSVM(self.random_state).fit(raw[labelled], labels[labelled])
        self._space = tuned._space
        rows, svm = self._space.place(raw), _RankingSVC(C=tuned.svm_.C, gamma=tuned.svm_.gamma)

        def train(shown: np.ndarray, rounds: int) -> SelfTrainingClassifier:
            adopted = max(1, int(SHARE_A_ROUND * np.sum(shown == UNLABELLED)))
            model = SelfTrainingClassifier(svm, criterion="k_best", k_best=adopted, max_iter=rounds)
            return model.fit(rows, shown)

        errors = np.zeros(len(ROUNDS))
        for _, fold in inner_folds(labels[labelled], check_random_state(self.random_state))[:5]:
            hidden, shown = labelled[fold], labels.copy()
            shown[hidden] = UNLABELLED
            guesses = np.array([train(shown, n).predict(rows[hidden]) for n in ROUNDS])
            errors += np.sum(guesses != labels[hidden], axis=1)
        self.svm_ = train(labels, ROUNDS[errors.argmin()]).estimator_
        return self
