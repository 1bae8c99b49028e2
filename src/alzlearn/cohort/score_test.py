"""The test of "the features tell nothing about the outcome beyond the covariates".

It compares the features' residuals with the outcome's, and refits nothing. A plain shuffle would
also break the outcome's link to the covariates, and so test for any signal at all. Groups are
therefore shuffled in a way that keeps that link (Berrett et al. 2020). For a score, a time, or rows
that belong together, the residuals' signs are flipped (Hemerik, Goeman and Finos 2020).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from alzlearn.cohort.residuals import Adjustment, Basis, interactions, orthonormal, with_ones
from alzlearn.cohort.sample import Sample
from alzlearn.plots.words import in_a_list

# It asks as much of a yes as a 95% interval that lies above chance.
LEVEL = 0.025
# Prior SDs in the outcome's model. A link that is fitted too weakly gives false alarms.
MAIN_EFFECT_SD, INTERACTION_SD = 10.0, 2.0
# The covariates must leave this share of the outcome's variance, within these bounds in subjects.
LEAST_OVERLAP, FEWEST_FREE, ENOUGH_FREE = 0.15, 2, 20
# Drawing costs the square of a stratum's size. Shuffling within parts of one is as valid.
LARGEST_STRATUM = 500


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the test found.

    `statistics` has a row for the true outcome, and then one for each resample. `together` is about
    1 by chance and grows with many weak features, and `strongest` is one feature's largest z².
    """

    statistics: pd.DataFrame
    resampling: str  # "shuffles" or "sign flips"
    information: float  # the outcome's variances given the covariates, summed over strangers
    obstacle: str = ""  # why no test is possible, and `statistics` is empty

    @cached_property
    def p_value(self) -> float:
        """The product of the two statistics' p-values, ranked among those of the resamples."""
        if self.obstacle:
            return np.nan
        product = self.statistics.rank(ascending=False, method="max").prod(axis="columns")
        return float((product <= product.iloc[0]).mean())

    @property
    def says_yes(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def detectable_d(self) -> float:
        """The effect of one feature that the test finds four times in five, in SDs of that feature.

        It is the gap between the groups, or the change with one SD of a score, or the log of the
        hazard ratio.
        """
        if self.obstacle:
            return np.nan
        needed = np.sqrt(self.statistics["strongest"].iloc[1:].quantile(1 - LEVEL / 2))
        return float((needed + ndtri(0.8)) / np.sqrt(self.information))


def score_test(sample: Sample, n_resamples: int, seed: int) -> Evidence:
    """Run the test, unless the covariates leave too little of the outcome to explain."""
    shuffled = sample.outcome.kind == "groups" and not sample.is_clustered
    resampling = "shuffles" if shuffled else "sign flips"
    line, residuals, design = outcome_model(sample)
    information = _information(sample, line, residuals)
    axes = orthonormal(design)[0].astype(np.float32)
    if obstacle := _obstacle(sample, information, axes.shape[1]):
        return Evidence(pd.DataFrame(), resampling, information, obstacle)

    rng = np.random.default_rng(seed)
    if shuffled:
        labels = linked_shuffles(sample.outcome.y, line, sample.sites, n_resamples, rng)
        outcomes = np.c_[sample.outcome.y == 1, labels] - expit(line).astype(np.float32)[:, None]
    else:
        signs = rng.choice(np.array([-1, 1], np.float32), (sample.n_clusters, 1 + n_resamples))
        signs[:, 0] = 1
        outcomes = signs[sample.clusters]
        outcomes *= (residuals - axes @ (axes.T @ residuals))[:, None]
    outcomes -= axes @ (axes.T @ outcomes)
    return Evidence(_statistics(sample, outcomes), resampling, information)


def outcome_model(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outcome fitted from the covariates: its line, its residuals, and the columns to remove.

    The model has curves and interactions, so it also follows what the adjustment misses.
    """
    outcome, covariates = sample.outcome, (sample.codes, sample.categorical)
    if outcome.kind == "score":  # on a normal scale, so that no outlier decides
        ranks = pd.Series(outcome.y).rank().to_numpy()
        outcome = replace(outcome, y=ndtri((ranks - 0.5) / len(ranks)))
    main, pairs = Basis.fit(*covariates).design(sample.codes), interactions(*covariates)
    design = np.c_[main, pairs]
    prior = np.repeat([MAIN_EFFECT_SD, INTERACTION_SD], [main.shape[1], pairs.shape[1]])
    weights, intercept = outcome.regress(design, prior)
    line = design @ weights + intercept
    affordable = 4 * design.shape[1] < sample.n_clusters
    return line, outcome.residuals(line), with_ones(design if affordable else main)


def linked_shuffles(
    y: np.ndarray, log_odds: np.ndarray, strata: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Shuffle labels n times within strata, each arrangement as likely as `log_odds` makes it.

    >>> y, sites, rng = np.array([0, 1, 1, 1]), np.array([0, 0, 1, 1]), np.random.default_rng(0)
    >>> linked_shuffles(y, np.array([50.0, -50, 0, 0]), sites, 1, rng).ravel().tolist()
    [True, False, True, True]
    """
    shuffles = np.empty((len(y), n), dtype=bool)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        for rows in np.array_split(members, -(-len(members) // LARGEST_STRATUM)):
            shuffles[rows] = _choose(log_odds[rows], int(y[rows].sum()), n, rng)
    return shuffles


def _choose(log_odds: np.ndarray, k: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Exact draws of independent coins, given that k come up (Chen, Dempster and Liu 1994)."""
    # ways[i, j + 1] is the log of the total odds of choosing j subjects from the i-th on.
    ways = np.full((len(log_odds) + 1, k + 2), -np.inf)
    ways[-1, 1] = 0.0
    for i in reversed(range(len(log_odds))):
        ways[i, 1:] = np.logaddexp(ways[i + 1, 1:], log_odds[i] + ways[i + 1, :-1])
    with np.errstate(invalid="ignore"):  # in states that no draw reaches
        chances = np.exp(log_odds[:, None] + ways[1:, :-1] - ways[:-1, 1:])
    chosen, left = np.empty((len(log_odds), n_draws), dtype=bool), np.full(n_draws, k)
    for i, chance in enumerate(chances):
        chosen[i] = rng.random(n_draws) < chance[left]
        left -= chosen[i]
    return chosen


def _statistics(sample: Sample, outcomes: np.ndarray) -> pd.DataFrame:
    """Both statistics for each column of `outcomes`.

    Each is divided by the outcome's spread in the rows that have values, so a panel that one group
    often lacks is no evidence.
    """
    features = Adjustment.fit(sample.X, sample.codes, sample.categorical)[1]
    (n, p), squares = features.shape, outcomes**2
    sizes, axes = np.linalg.eigh(features @ features.T if n < p else features.T @ features)
    kept = sizes > 1e-8 * sizes[-1]
    sizes, axes = sizes[kept], axes[:, kept]
    # Principal components count by their variance, but only up to about what noise reaches.
    # Otherwise what all features share, such as the brain's size, would drown the rest.
    edge = np.median(sizes) * (1 + np.sqrt(min(n, p) / max(n, p))) ** 2 if kept.any() else 0
    smooth = (axes if n < p else features @ axes / np.sqrt(sizes)) * np.sqrt(sizes.clip(max=edge))
    smooth = smooth.astype(np.float32)
    together = ((smooth.T @ outcomes) ** 2).sum(axis=0) / (
        (smooth**2).sum(axis=1) @ squares + 1e-20
    )

    strongest = np.zeros(outcomes.shape[1])
    for first in range(0, p, 2000):
        part = features[:, first : first + 2000].astype(np.float32)
        known = (part != 0).astype(np.float32)
        single = (part.T @ outcomes) ** 2 / (known.T @ squares + 1e-20)
        if sample.is_clustered:  # where some features vary more between clusters than others do
            single /= single.mean(axis=1, keepdims=True) + 1e-20
        strongest = np.maximum(strongest, single.max(axis=0))
    # Equal outcomes must tie, however their sums were rounded.
    return pd.DataFrame({"together": together, "strongest": strongest}).astype(float).round(4)


def _information(sample: Sample, line: np.ndarray, residuals: np.ndarray) -> float:
    variances = expit(line) * expit(-line) if sample.outcome.kind == "groups" else residuals**2
    return float(np.sum(variances / np.bincount(sample.clusters)[sample.clusters]))


def _obstacle(sample: Sample, information: float, n_columns: int) -> str:
    def left_by(names: list[str]) -> float:
        fewer = sample.adjusted_for(names)
        return _information(fewer, *outcome_model(fewer)[:2])

    free, names = left_by([]), list(sample.covariates)
    needed = np.clip(LEAST_OVERLAP * free, FEWEST_FREE, ENOUGH_FREE)
    if sample.outcome.kind == "score":  # a precise score can be nearly explained, and yet tested
        needed = 1e-3 * free
    if information >= needed and n_columns + 3 < len(sample.outcome.y):
        return ""
    what = "group" if sample.outcome.kind == "groups" else "outcome"
    alone = [name for name in names if left_by([name]) < needed]
    if free < needed or (not alone and (free < 5 or information >= needed)):
        rival = in_a_list(names) or "chance"
        return f"There are too few subjects to tell the {what} apart from {rival}."
    return (
        f"The {what} cannot be told apart from {in_a_list(alone or names)}, so a difference in the "
        f"features could be due to either. Only more subjects, alike in that but not in their "
        f"{what}, can settle it."
    )
