"""Cross-validation of a study's models on one set of folds, and their scores with 95% intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.base import clone
from tqdm import tqdm

from alzlearn.cohort.learner import COMBINED, System, deal_folds, fit_model
from alzlearn.cohort.outcomes import METRIC_OF, measure
from alzlearn.cohort.residuals import Adjustment
from alzlearn.cohort.sample import Sample
from alzlearn.compute.parallel import parallel_map
from alzlearn.evaluation.intervals import Estimate, bounded, counted_rows, half_width
from alzlearn.evaluation.protocols import NOBODY, Split

# With more rows than this, new folds change the scores too little to be worth their time.
MOST_FOR_REPEATS = 1000
# Of each group, at the sites that remain when one is left out.
FEWEST_TO_TRAIN = 4


@dataclass(frozen=True, eq=False)
class Folds:
    """A sample's folds, in which each cluster stays whole.

    A model's held-out `lines` are one array: its fitted line at each split's test rows, in turn.
    """

    sample: Sample
    splits: list[Split]
    seed: int
    n_repeats: int = 1

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([split.test for split in self.splits])

    @property
    def numbers(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])

    @property
    def n_folds(self) -> int:
        return len(self.splits) // self.n_repeats

    def each_row_once(self, lines: np.ndarray) -> np.ndarray:
        """Each row's held-out line, averaged over the repeats."""
        return np.bincount(self.rows, lines) / np.bincount(self.rows)

    def score(
        self, lines: np.ndarray, metric: str = "", versus: np.ndarray | None = None
    ) -> Estimate:
        """A metric, by default the outcome's own. With `versus`, the paired gain over those lines.

        The intervals are those of `evaluation.intervals`, with a cluster counted as one subject.
        """
        outcome = self.sample.outcome
        metric = metric or METRIC_OF[outcome.kind]
        value, values, influence = self._measure(metric, lines)
        if versus is not None:
            other = self._measure(metric, versus)
            value, values, influence = value - other[0], values - other[1], influence - other[2]
        scored = ~np.isnan(values)  # a small fold may lack a group
        splits = [split for split, kept in zip(self.splits, scored, strict=False) if kept]
        half = half_width(values[scored], influence, splits) if splits else np.nan
        if metric == "r2":
            return Estimate(value, value - half, min(value + half, 1.0))
        counted = self.rows[counted_rows(metric, outcome.y[self.rows])]
        n = len(np.unique(self.sample.clusters[counted]))
        if versus is None:
            return bounded(value, half, n)
        over_chance = (other[1] == 0.5).all()
        return bounded(value, half, n, most_gain=0.5 if over_chance else 1.0)

    def _measure(self, metric: str, lines: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The metric, its value in each split, and each cluster's influence on it."""
        rows, numbers = self.rows, self.numbers
        at_a_threshold = metric not in METRIC_OF.values()
        if at_a_threshold:  # one prediction a row, so that a table of counts shows the same figure
            lines = self.each_row_once(lines)[rows]
        outcome = self.sample.outcome.take(rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            values, pulls = measure(metric, outcome, lines, numbers)
            whole = measure(metric, outcome, lines, 0 * numbers)[0] if at_a_threshold else values
        scored = ~np.isnan(whole)
        influence = np.bincount(self.sample.clusters[rows], np.nan_to_num(pulls)) / len(values)
        return float(whole[scored].mean()) if scored.any() else np.nan, values, influence


class HeldOut(NamedTuple):
    lines: dict[System, np.ndarray]
    weights: np.ndarray  # of the features, in each split


def repeated_folds(sample: Sample, n_folds: int, n_repeats: int, seed: int) -> Folds:
    rng, splits = np.random.default_rng(seed), []
    n_folds = min(n_folds, sample.n_clusters)
    n_repeats = n_repeats if len(sample.clusters) <= MOST_FOR_REPEATS else 1
    for _ in range(n_repeats):
        folds = deal_folds(sample, n_folds, rng)
        splits += [_split(folds != fold, folds == fold) for fold in range(n_folds)]
    return Folds(sample, splits, seed, n_repeats)


def site_folds(sample: Sample, seed: int) -> dict[str, Folds]:
    """For each site with enough to test, a split that trains on the strangers at the others."""
    y, found = sample.outcome.y, {}
    sites = sample.covariates[sample.site].cat.categories if sample.site else []
    for code, site in enumerate(sites):
        test = sample.sites == code
        train = ~np.isin(sample.clusters, sample.clusters[test])
        counts = [train.sum() / 3] if sample.outcome.kind == "score" else [y[train].sum()]
        if sample.outcome.kind == "groups":
            counts.append((1 - y[train]).sum())
        if len(set(y[test])) > 1 and min(counts) >= FEWEST_TO_TRAIN:
            found[site] = Folds(sample, [_split(train, test)], seed)
    return found


def cross_validate(folds: Folds, blocks: Mapping[str, np.ndarray] | None = None) -> HeldOut:
    """Fit the model afresh in each split."""
    sample, lines, weights = folds.sample, [], []
    for train, _, test in tqdm(folds.splits, "folds", delay=2, leave=False):
        model = fit_model(sample.take(train), folds.seed, blocks)
        lines.append(model.at(sample.X[test], sample.codes[test]))
        weights.append(model.lines[COMBINED].features)
    joined = {system: np.concatenate([each[system] for each in lines]) for system in model.lines}
    return HeldOut(joined, np.array(weights))


def cross_validate_models(
    folds: Folds, models: Mapping[str, Any], unlabelled: Sample
) -> dict[str, np.ndarray]:
    """Each scikit-learn estimator's held-out lines, on the features as each split adjusts them."""
    fit = partial(_fit_models, folds, models, unlabelled)
    return dict(zip(models, np.hstack(parallel_map(fit, folds.splits, "models")), strict=True))


def sees_unlabelled(model: Any) -> bool:
    """Whether a model is one of ours that also learn from rows without a label."""
    return type(model).__module__.startswith("alzlearn.manifold")


def _split(train: np.ndarray, test: np.ndarray) -> Split:
    return Split(np.flatnonzero(train), NOBODY, np.flatnonzero(test))


def _fit_models(
    folds: Folds, models: Mapping[str, Any], unlabelled: Sample, split: Split
) -> list[np.ndarray]:
    sample, train = folds.sample, folds.sample.take(split.labelled)
    adjustment, X = Adjustment.fit(train.X, train.codes, train.categorical)
    test = adjustment.residuals(sample.X[split.test], sample.codes[split.test])
    is_score, lines = sample.outcome.kind == "score", []
    y = train.outcome.y if is_score else train.outcome.y.astype(int)
    for estimator in map(clone, models.values()):
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: folds.seed})
        if sees_unlabelled(estimator):
            others = unlabelled.adjusted_for(list(train.covariates))
            more = adjustment.residuals(others.X, others.codes)
            estimator.fit(np.r_[X, more], np.r_[y, np.full(len(more), -1)])
        else:
            estimator.fit(X, y)
        if is_score:
            lines.append(estimator.predict(test))
        elif hasattr(estimator, "decision_function"):
            lines.append(estimator.decision_function(test))
        else:
            lines.append(logit(estimator.predict_proba(test)[:, 1].clip(1e-12, 1 - 1e-12)))
    return lines
