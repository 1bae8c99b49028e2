"""The one model: the covariates, and what the features add to them. Nothing in it is tuned.

The adjusted features become three scores: two ridge regressions, which suit many weak features, and
a mean that is weighted towards the strongest few. Each training row gets its scores from inner
folds. They then join the covariates in one regression, with weights of zero or more.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from alzlearn.cohort.outcomes import Outcome
from alzlearn.cohort.plan import ALL
from alzlearn.cohort.residuals import Adjustment, orthonormal, with_ones
from alzlearn.cohort.sample import Sample

# The `method` and `variant` under which each of the model's lines stands in results.csv.
System = tuple[str, str]
HEADLINE, ADJUSTED, UNADJUSTED = "Ridge", "adjusted", "unadjusted"
COVARIATES_ALONE, FEATURES_ALONE = ("Covariates", UNADJUSTED), (HEADLINE, ADJUSTED)
COMBINED = HEADLINE, "with_covariates"
# For each feature. The weaker one finds a small contrast between features that go together.
RIDGE_PENALTIES = (4.0, 0.1)
# Prior SDs, in log-odds or their like for one SD of the column.
COVARIATE_SD, BEND_SD, SCORE_SD = 2.0, 0.5, 1.5
# Above zero, so that features with no signal still rank the subjects.
LEAST_WEIGHT = 0.01
# The gain, as twice the log-likelihood, at which the features get half of their fitted weight.
HALF_TRUSTED = 3.0
ROWS_FOR_FEWER_FOLDS = 500


class Line(NamedTuple):
    """A weighted sum of the basis' columns and of the features' residuals."""

    covariates: np.ndarray
    features: np.ndarray
    intercept: float


class Model(NamedTuple):
    adjustment: Adjustment
    lines: dict[System, Line]

    def at(self, features: np.ndarray, codes: np.ndarray) -> dict[System, np.ndarray]:
        """Each line at new rows. `expected` turns it into a prediction."""
        design = self.adjustment.basis.design(codes)
        residuals = self.adjustment.residuals(features, codes)
        return {
            system: design @ line.covariates + residuals @ line.features + line.intercept
            for system, line in self.lines.items()
        }


def with_block(block: str) -> System:
    """The covariates together with one block of features."""
    return COMBINED if block == ALL else (HEADLINE, f"{COMBINED[1]}_{block}")


def deal_folds(sample: Sample, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Clusters stay whole, and are dealt out in the order of their outcomes."""
    clusters = sample.clusters
    means = np.bincount(clusters, sample.outcome.y) / np.bincount(clusters)
    order = np.lexsort([rng.random(len(means)), means])
    rounds = np.tile(np.arange(n_folds), (-(-len(order) // n_folds), 1))
    if sample.outcome.kind == "score":  # which has no ties to break, so each repeat would be alike
        rounds = rng.permuted(rounds, axis=1)
    return rounds.ravel()[np.argsort(order)][clusters]


def fit_model(sample: Sample, seed: int, blocks: Mapping[str, np.ndarray] | None = None) -> Model:
    """Fit on all of a sample's rows. Each of `blocks` picks some features for a further line."""
    outcome, n_features = sample.outcome, sample.X.shape[1]
    adjustment, residuals = Adjustment.fit(sample.X, sample.codes, sample.categorical)
    design = adjustment.basis.design(sample.codes)
    prior = np.where(adjustment.basis.bends, BEND_SD, COVARIATE_SD)
    weights, intercept = outcome.regress(design, prior)
    alone = Line(weights, np.zeros(n_features), intercept)
    unexplained = outcome.residuals(design @ weights + intercept)
    dispersion = np.mean(unexplained**2) if outcome.kind == "score" else 1
    n_folds = 10 if len(design) < ROWS_FOR_FEWER_FOLDS else 4
    folds = deal_folds(sample, n_folds, np.random.default_rng(seed))

    lines = {COVARIATES_ALONE: alone}
    parts: dict[str, np.ndarray | slice] = {ALL: slice(None), **(blocks or {})}
    for name, block in parts.items():
        directions = np.zeros((n_features, 1 + len(RIDGE_PENALTIES)))
        directions[block], scores = _scores(residuals[:, block], design, unexplained, folds)
        weights, line = _combine(outcome, design, prior, scores, directions)
        # Small gains come by chance, and would make the model worse than the covariates alone.
        gain = weights @ (scores.T @ unexplained) / dispersion
        trust = expit(gain / HALF_TRUSTED - 1)
        mixed = (trust * a + (1 - trust) * b for a, b in zip(line, alone, strict=True))
        lines[with_block(name)] = Line(*mixed)
        if name == ALL:
            bare = _combine(outcome, design[:, :0], prior[:0], scores, directions)[1]
    lines[FEATURES_ALONE] = bare._replace(covariates=np.zeros(len(prior)))
    return Model(adjustment, lines)


def _scores(
    features: np.ndarray, design: np.ndarray, target: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each score's feature weights from all rows, and each row's scores from the other folds."""
    design, (n, p) = with_ones(design), features.shape
    gram = features @ features.T if n < p else features.T @ features
    sums, cross, squares = features.T @ target, design.T @ features, (features**2).sum(axis=0)

    def learn(test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The covariates are removed again within the fold. Left as they are, the residuals would
        # carry a trace of the test rows' outcomes, which a wide table would magnify.
        train, held = ~test, features[test]
        axes, back = orthonormal(design[train])
        along = back.T @ (cross - design[test].T @ held)
        explained = axes.T @ target[train]
        y = target[train] - axes @ explained
        products = sums - held.T @ target[test] - along.T @ explained
        if n < p:
            inner = gram[np.ix_(train, train)]
            inner = inner - axes @ (axes.T @ inner)
            inner -= (inner @ axes) @ axes.T
            duals = np.zeros((n, len(RIDGE_PENALTIES)))
            duals[train] = _ridges(inner, y, p)
            ridges = features.T @ duals
        else:
            ridges = _ridges(gram - held.T @ held - along.T @ along, products, p)
        sizes = np.maximum(squares - (held**2).sum(axis=0) - (along**2).sum(axis=0), 0) + 1
        half_t2 = products**2 / sizes / (2 * np.mean(y**2) + 1e-300)
        chances = np.exp(half_t2 - half_t2.max())
        weights = np.c_[ridges, chances / chances.sum() * products / sizes]
        return weights, held @ weights - design[test] @ (back @ (along @ weights))

    scores = np.empty((n, 1 + len(RIDGE_PENALTIES)))
    for fold in np.unique(folds):
        scores[folds == fold] = learn(folds == fold)[1]
    spread = scores.std(axis=0) + 1e-12
    return learn(np.zeros(n, dtype=bool))[0] / spread, (scores - scores.mean(axis=0)) / spread


def _ridges(gram: np.ndarray, right: np.ndarray, n_features: int) -> np.ndarray:
    unit = n_features * np.eye(len(gram))
    return np.column_stack([np.linalg.solve(gram + each * unit, right) for each in RIDGE_PENALTIES])


def _combine(
    outcome: Outcome,
    design: np.ndarray,
    prior: np.ndarray,
    scores: np.ndarray,
    directions: np.ndarray,
) -> tuple[np.ndarray, Line]:
    kept, weights = np.ones(scores.shape[1], dtype=bool), np.zeros(scores.shape[1])
    while True:
        priors = np.r_[prior, np.full(kept.sum(), SCORE_SD)]
        fitted, intercept = outcome.regress(np.c_[design, scores[:, kept]], priors)
        weights[kept] = fitted[len(prior) :]
        if weights.min() >= 0:
            break
        kept[weights.argmin()], weights[weights.argmin()] = False, 0
    unit = outcome.y.std() if outcome.kind == "score" else 1
    weights[0] = max(weights[0], LEAST_WEIGHT * unit)
    return weights, Line(fitted[: len(prior)], directions @ weights, intercept)
