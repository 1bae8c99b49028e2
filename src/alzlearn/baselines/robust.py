"""A robust deep model after Li, Tran, Thung, Ji, Shen and Li (2015)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import check_array, check_random_state
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from alzlearn.baselines.network import device, seeded, split_rows, train
from alzlearn.baselines.stacked import RBM, pretrained_stack
from alzlearn.compute.checks import EndsInSVM, PartlyLabelledMixin, check_count, training_rows

_FEWEST_COMPONENTS, _N_SUBSAMPLES = 3, 50


@dataclass(eq=False, repr=False)
class RobustDeepModel(PartlyLabelledMixin, EndsInSVM, BaseEstimator):
    """PCA, stability selection, stacked RBMs, multi-task fine-tuning with dropout, and an SVM.

    Their abstract names stability selection, dropout and multi-task learning. The other parts,
    the order, the sizes and the rates are our choices.

    Parameters
    ----------
    layers : sequence of int, default=(100, 50, 25)
        The hidden layers' sizes.
    max_epochs : int, default=50
        Passes of fine-tuning, at most. Each RBM gets a fifth as many.
    random_state : int, RandomState or None, default=None
        The seed of the subsamples, the split, the first weights and all noise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    stability_ : ndarray of shape (n_components,)
        For each principal component, the share of subsamples in which it was selected.
    selected_ : ndarray of int
        The components that the network reads.
    validation_loss_ : list of float
        The loss on the held-out training rows after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = RobustDeepModel(max_epochs=10, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.8
    True
    """

    layers: Sequence[int] = (100, 50, 25)
    _: KW_ONLY
    max_epochs: int = 50
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, scores: np.ndarray | None = None) -> Self:
        """Train on unscaled features without missing values. Rows labelled -1 are left out.

        `scores` holds clinical scores such as MMSE and ADAS-Cog, one row a subject and NaN where
        unknown. The network learns to predict them beside the diagnosis; they are never inputs.
        """
        check_count("max_epochs", self.max_epochs)
        X, is_labelled, classes = training_rows(self, X, y)
        X, targets = X[is_labelled], _standardised_scores(scores, len(X))[is_labelled]
        rng = check_random_state(self.random_state)

        self.pca_ = make_pipeline(StandardScaler(), PCA(0.95, svd_solver="full"))
        components = self.pca_.set_output(transform="default").fit_transform(X)
        self.stability_ = selection_frequency(components, classes, rng)
        n_selected = max(np.sum(self.stability_ >= 0.5), _FEWEST_COMPONENTS)
        self.selected_ = np.argsort(-self.stability_, kind="stable")[:n_selected]
        with seeded(rng):
            self._fit_network(components[:, self.selected_], classes, targets)
        self.svm_ = make_pipeline(StandardScaler(), SVC(kernel="linear", C=1 / self.layers[-1]))
        self.svm_.fit(self._svm_inputs(X), self.classes_[classes])
        return self

    def _fit_network(self, X: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> None:
        inputs = torch.tensor(X, dtype=torch.float32, device=device())
        diagnoses = torch.tensor(classes, device=device())
        known = torch.tensor(~np.isnan(scores), device=device())
        targets = torch.tensor(np.nan_to_num(scores), dtype=torch.float32, device=device())
        rows, validation_rows = split_rows(classes, validation_fraction=0.15)
        stack = pretrained_stack(
            RBM,
            self.layers,
            inputs,
            rows,
            epochs=self.max_epochs // 5,
            learning_rate=0.01,
            dropout=(0.1, 0.2),
        )
        n_classes, n_scores = len(self.classes_), scores.shape[1]
        head = nn.Linear(self.layers[-1], n_classes + n_scores, device=device())
        network = nn.Sequential(stack, head)

        def loss(batch: Tensor) -> Tensor:
            logits, predicted = network(inputs[batch]).split([n_classes, n_scores], dim=1)
            errors = (predicted - targets[batch]) * known[batch]
            score_loss = errors.square().sum(dim=1).mean() / (2 * max(n_scores, 1))
            return cross_entropy(logits, diagnoses[batch]) + score_loss

        self.validation_loss_ = train(
            network,
            loss,
            rows,
            validation_rows,
            epochs=self.max_epochs,
            learning_rate=0.02,
            patience=15,
            description=type(self).__name__,
        )
        # In double precision, a subject's score does not depend on who is scored with it.
        self.network_ = stack.cpu().double()

    def _svm_inputs(self, X: np.ndarray) -> np.ndarray:
        """The last hidden layer."""
        with torch.no_grad():
            return self.network_(torch.tensor(self.pca_.transform(X)[:, self.selected_])).numpy()


def selection_frequency(
    X: np.ndarray, classes: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return how often the Lasso keeps each column, over random halves of the rows.

    This is stability selection (Meinshausen and Bühlmann 2010). The Lasso regresses each class's
    indicator on `X`, with a fifth of the smallest penalty that would keep no column.
    """
    indicators = np.eye(classes.max() + 1)[classes]
    covariance = (X - X.mean(axis=0)).T @ indicators / len(X)
    lasso = Lasso(alpha=max(np.abs(covariance).max() / 5, 1e-12))
    halves = [rng.permutation(len(X))[: len(X) // 2] for _ in range(_N_SUBSAMPLES)]
    kept = [lasso.fit(X[half], indicators[half]).coef_.any(axis=0) for half in halves]
    return np.mean(kept, axis=0)


def _standardised_scores(scores: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Give each score mean 0 and variance 1, and drop any that nobody has."""
    if scores is None:
        return np.empty((n_rows, 0))
    table = check_array(
        scores, dtype=float, ensure_all_finite="allow-nan", ensure_min_features=0, ensure_2d=False
    )
    if len(table) != n_rows:
        raise ValueError(f"scores has {len(table)} rows and X has {n_rows}: give one a subject.")
    table = np.column_stack([table])
    table = table[:, ~np.isnan(table).all(axis=0)]
    return np.asarray(StandardScaler().fit_transform(table)) if table.size else table
