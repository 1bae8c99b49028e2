"""Semi-supervised learning with nothing to tune: an average of kernels, weighted by the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import solve
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, gen_batches

from alzlearn.compute.checks import PartlyLabelledMixin, check_count, new_rows, training_rows
from alzlearn.compute.parallel import own_threads
from alzlearn.manifold.ensemble.kernels import (
    GRAPHS,
    NO_GRAPH,
    Kernel,
    KernelSet,
    Metrics,
    Pairs,
    PlainKernel,
    View,
)
from alzlearn.manifold.kernels import BATCH_ROWS, choose_anchors
from alzlearn.manifold.tuning import draw_rows

# The weight of each group before any label is seen. Its members share it equally.
BLEND_PRIOR, TABLE_PRIOR, RBF_PRIOR, GRAPH_PRIOR = 0.85, 0.05, 0.04, 0.06
# The blend cedes up to this much to the kernels that the shape of the rows favours.
CEDED_PRIOR = 0.75
# Weighing costs the cube of this, and more rows than this change the weights little.
MOST_JUDGES = 400
NEGLIGIBLE_WEIGHT = 1e-3
RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
SHARPNESSES = np.geomspace(1, 32, 16)
# Twenty labels cannot tell which of several good kernels is best, and their plain mean does better
# than whichever the labels would pick. So this mean, the blend, competes as one member. It has
# the three kernels of `KernelSet.blend`, and one on screened columns with this ridge.
SCREENED_RIDGE, N_FOLDS = 1.0, 10


@dataclass(eq=False, repr=False, kw_only=True)
class ManifoldEnsemble(PartlyLabelledMixin, BaseEstimator):
    """A classifier for few labels, with nothing to tune: a weighted average of about 60 kernels.

    It starts from a blend of four nearly linear fits, which suits most biomedical tables. Beside
    it stand other plain kernels, and kernels that follow graphs over all rows, labelled or not.
    Each gains weight as far as it predicts left-out labels better, so a graph that does not follow
    the classes does little harm.

    Mark each unlabelled row with -1 in `y`, also among text labels. The columns need no scaling.

    Parameters
    ----------
    graphs : sequence of {"forest", "neighbours", "spectral"}, default=all three
        The graphs on offer. "spectral" joins rows by their leading principal components. Drop
        some to see what they add; there is no need to choose.
    n_anchors : int, default=2000
        Beyond this many unlabelled rows, the scalings are learnt from that many of them, the
        anchors. Beyond four times as many, neighbours are linked through the means of clumps.
    random_state : int, RandomState or None, default=None
        The seed of the forest, and of every draw of rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen by `fit`, without -1.
    trust_ : Series of 4 floats
        The weight that "no graph" and each kind of graph got. It sums to 1.
    sharpness_ : float
        β, which turns scores into the probabilities softmax(β·scores).

    Notes
    -----
    `fit` takes up to 200,000 rows, of which up to 10,000 may be labelled rows and anchors.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from alzlearn import ManifoldEnsemble
    >>> X, truth = load_wine(return_X_y=True)
    >>> y = truth.copy()
    >>> y[1::3] = y[2::3] = -1  # two rows in three lose their label
    >>> model = ManifoldEnsemble(random_state=0).fit(X, y)
    >>> model.score(X[y == -1], truth[y == -1]) > 0.9
    True
    >>> model.predict_proba(X[:5]).shape
    (5, 3)
    """

    graphs: Sequence[str] = GRAPHS
    n_anchors: int = 2000
    random_state: int | np.random.RandomState | None = None

    @own_threads()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on labelled and unlabelled rows together.

        X is (n_rows, n_columns), in any unit and with no value missing. y holds two or more
        classes, as numbers or text, and -1 for an unlabelled row.
        """
        check_count("n_anchors", self.n_anchors)
        if np.ndim(self.graphs) != 1 or not set(self.graphs) <= set(GRAPHS):
            raise ValueError(f"graphs is {self.graphs!r}. Give a list of any of {GRAPHS}.")
        rows, is_labelled, numbers = training_rows(self, X, y)
        rng = check_random_state(self.random_state)
        anchors = choose_anchors(is_labelled, self.n_anchors, rng)
        self._metrics = Metrics(rows, anchors)
        kernel_set = KernelSet(rows, self._metrics, anchors, self.graphs, len(numbers), rng)

        known, targets = rows[is_labelled], class_targets(numbers, len(self.classes_))
        self._known = View(known, self._metrics)
        pairs = judged = Pairs(self._known, self._known)
        judges = draw_rows(numbers, MOST_JUDGES, rng)
        if len(judges) < len(known):
            view = View(known[judges], self._metrics)
            judged = Pairs(view, view)
        blend_weight, members = self._weigh(kernel_set, judged, numbers[judges])
        if blend_weight:
            weights = relevance(self._known.placed["ranks"], targets)
            screened = PlainKernel("ranks", "linear", column_weights=weights)
            blend = [*kernel_set.blend.items(), (screened, SCREENED_RIDGE)]
            members += [(kernel, ridge, blend_weight / len(blend)) for kernel, ridge in blend]

        self.trust_ = pd.Series(0.0, [NO_GRAPH, *GRAPHS], name="trust")
        self._fits = []
        for kernel, ridge, weight in members:
            self.trust_[kernel.graph] += weight
            # The 1 that is added to every kernel stands for an intercept.
            system = kernel.between(pairs) + 1 + ridge * np.eye(len(known))
            self._fits.append((kernel, weight * solve(system, targets, assume_a="pos")))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's probability, with shape (n_rows, n_classes)."""
        return softmax(self._logits(X), axis=1)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """With two classes the log-odds of `classes_[1]`; with more, one logit a class."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class of each row of X, seen or new, with shape (n_rows,)."""
        logits = self._logits(X)
        return self.classes_[logits.argmax(axis=1)]

    def _weigh(
        self, kernel_set: KernelSet, pairs: Pairs, y: np.ndarray
    ) -> tuple[float, list[tuple[Kernel, float, float]]]:
        """The blend's weight, and the other kernels, ridges and weights. Sets the sharpness."""
        targets = class_targets(y, len(self.classes_))
        kernels, priors = _priors(kernel_set)
        # Each row's scores come from fits that have not seen its label.
        held_out = [leave_one_out(kernel.between(pairs) + 1, targets) for kernel in kernels]
        blended = [
            leave_one_out(kernel.between(pairs) + 1, targets, [ridge]).scores
            for kernel, ridge in kernel_set.blend.items()
        ]
        blended.append(_held_out_screened(pairs.known.placed["ranks"], targets))
        scores = np.array([np.mean(blended, axis=0), *(each.scores for each in held_out)])
        fits = np.array([log_likelihoods(each, y)[1] for each in scores])

        merit = np.log(priors) + fits.sum(axis=1)
        # The best of many kernels fits even random labels, so a row that calibrates the average
        # has no say in the weights by which it is predicted.
        without_row = softmax(merit[:, None] - fits, axis=0)
        self.sharpness_, _ = log_likelihoods(np.sum(without_row[:, :, None] * scores, axis=0), y)
        weights = softmax(merit)
        weights[weights < NEGLIGIBLE_WEIGHT] = 0
        weights /= weights.sum()
        members = zip(kernels, held_out, weights[1:], strict=True)
        return weights[0], [(kernel, h.ridge, weight) for kernel, h, weight in members if weight]

    @own_threads()
    def _logits(self, X: ArrayLike) -> np.ndarray:
        rows = new_rows(self, X, "trust_")
        scores = np.zeros((len(rows), len(self.classes_)))
        for part in gen_batches(len(rows), BATCH_ROWS):
            pairs = Pairs(View(rows[part], self._metrics), self._known)
            for kernel, coefficients in self._fits:
                scores[part] += (kernel.between(pairs) + 1) @ coefficients
        return self.sharpness_ * scores


def _priors(kernel_set: KernelSet) -> tuple[list[Kernel], list[float]]:
    """The set's kernels, and the prior weights of the blend and then of each of them."""
    groups: list[tuple[float, Sequence[Kernel]]] = [
        (TABLE_PRIOR, kernel_set.table_kernels),
        (RBF_PRIOR, kernel_set.rbf_kernels),
        (GRAPH_PRIOR, kernel_set.graph_kernels),
    ]
    ceded = 0.0
    for fit, kernels in kernel_set.favoured:
        if share := fit * (CEDED_PRIOR - ceded):
            groups.append((share, kernels))
            ceded += share
    priors: dict[Kernel, float] = {}
    for prior, group in groups:
        for kernel in group:
            priors[kernel] = priors.get(kernel, 0) + prior / len(group)
    return list(priors), [BLEND_PRIOR - ceded, *priors.values()]


def relevance(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each standardised column's share of the correlation with the classes, in squares."""
    covariances = columns.T @ (targets - targets.mean(axis=0)) / len(targets)
    # The floor holds back a column that hardly varies among the labelled rows.
    squares = np.sum(covariances**2, axis=1) / (columns.var(axis=0) + 0.1)
    return squares / max(squares.sum(), 1e-12)


def _held_out_screened(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights of the columns come from labels, so each fold needs weights of its own."""
    fold, scores = np.empty(len(targets), dtype=int), np.empty(targets.shape)
    fold[np.argsort(targets.argmax(axis=1), kind="stable")] = np.arange(len(fold)) % N_FOLDS
    for test in (fold == number for number in np.unique(fold)):
        kernel = columns * relevance(columns[~test], targets[~test]) @ columns[~test].T + 1
        system = kernel[~test] + SCREENED_RIDGE * np.eye(kernel.shape[1])
        scores[test] = kernel[test] @ solve(system, targets[~test], assume_a="pos")
    return scores


class HeldOut(NamedTuple):
    """Kernel ridge regression at its likeliest ridge: each row's scores, had it been left out."""

    ridge: float
    scores: np.ndarray


def class_targets(y: np.ndarray, n_classes: int) -> np.ndarray:
    """One column a class, 1 for its members, less the mean of each row."""
    return np.eye(n_classes)[y] - 1 / n_classes


def leave_one_out(
    kernel: np.ndarray, targets: np.ndarray, ridges: Sequence[float] = RIDGES
) -> HeldOut:
    """One decomposition gives every ridge and every left-out row (Rasmussen and Williams, 5.4)."""
    values, vectors = np.linalg.eigh(kernel)
    rotated = vectors.T @ targets
    inverses = 1 / (np.maximum(values, 0) + np.array(ridges)[:, None])
    # Twice the log marginal likelihood of a column, with the kernel's scale at its best.
    misfit = inverses @ np.sum(rotated**2, axis=1)
    best = np.argmax(np.log(inverses).sum(axis=1) - len(targets) * np.log(misfit))
    coefficients = vectors @ (inverses[best, :, None] * rotated)
    residuals = coefficients / (vectors**2 @ inverses[best])[:, None]
    return HeldOut(ridges[int(best)], targets - residuals)


def log_likelihoods(scores: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The β that makes softmax(β·scores) fit the classes best, and each row's log-likelihood.

    As in Platt scaling, a few rows are not taken as proof that a class is certain. A class of one
    row counts for nothing, since it cannot be predicted from the others.
    """
    n_classes, doubt = scores.shape[1], 2 / (len(y) + 4)
    smoothed = np.where(np.eye(n_classes)[y], 1 - doubt, doubt / (n_classes - 1))
    smoothed[np.bincount(y)[y] == 1] = 0
    fits = np.sum(smoothed * log_softmax(SHARPNESSES[:, None, None] * scores, axis=2), axis=2)
    best = fits.sum(axis=1).argmax()
    return float(SHARPNESSES[best]), fits[best]
