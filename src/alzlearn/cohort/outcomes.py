"""The three kinds of outcome, the one regression that serves them all, and their metrics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import expit

from alzlearn.evaluation.intervals import measure_splits

Kind = Literal["groups", "score", "time"]
METRIC_OF = {"groups": "auc", "score": "r2", "time": "concordance"}
METRIC_WORDS = {"auc": "AUC", "r2": "R²", "concordance": "concordance"}
CHANCE = {"auc": 0.5, "r2": 0.0, "concordance": 0.5}
# From coefficients to the log-likelihood, its gradient, and minus its Hessian.
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is to be predicted."""

    kind: Kind
    y: np.ndarray  # the score; or 1 in the positive group or for an event, and else 0
    time: np.ndarray  # to the event or to the last contact; zero for the other kinds
    horizon: float = 0.0  # the time by which a risk is given

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, y=self.y[rows], time=self.time[rows])

    def regress(self, design: np.ndarray, prior_sd: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and intercept of a logistic, linear or Cox regression on centred columns.

        Each weight has a Gaussian prior, in log-odds, SDs of the score or log-hazards. `expected`
        turns the fitted line into a probability, a score or the risk at the horizon.
        """
        if self.kind == "time":
            weights = np.empty(0)
            if prior_sd.size:
                weights = _most_probable(cox_likelihood(self, design), prior_sd)
            hazard = self._baseline_hazard(design @ weights, np.array([self.horizon]))[0]
            return weights, float(np.log(max(hazard, 1e-12)))
        columns, prior_sd = np.c_[np.ones(len(design)), design], np.r_[100.0, prior_sd]
        if self.kind == "groups":
            fitted = _most_probable(_logistic(self.y, columns), prior_sd)
            return fitted[1:], float(fitted[0])
        centred = self.y - self.y.mean()
        fitted = np.linalg.solve(columns.T @ columns + np.diag(prior_sd**-2), columns.T @ centred)
        return fitted[1:], float(fitted[0] + self.y.mean())

    def residuals(self, line: np.ndarray) -> np.ndarray:
        """What a fitted line leaves unexplained. For a time these are martingale residuals."""
        if self.kind == "time":
            return self.y - np.exp(line) * self._baseline_hazard(line, self.time)
        return self.y - expected(self.kind, line)

    def _baseline_hazard(self, line: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Breslow's estimate of the cumulative hazard where the line is zero."""
        distinct, place = np.unique(self.time, return_inverse=True)
        at_risk = np.bincount(place, np.exp(line))[::-1].cumsum()[::-1]
        steps = np.r_[0.0, np.cumsum(np.bincount(place, self.y) / at_risk)]
        return steps[np.searchsorted(distinct, times, side="right")]


def expected(kind: Kind, line: np.ndarray) -> np.ndarray:
    """A fitted line as the positive group's probability, a score, or the risk at the horizon.

    >>> expected("groups", np.zeros(1)).tolist()
    [0.5]
    """
    if kind == "time":
        return -np.expm1(-np.exp(line))
    return expit(line) if kind == "groups" else line


def measure(
    metric: str, outcome: Outcome, lines: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A metric on each test set, numbered from 0 by `numbers`, and each row's influence on it."""
    if metric == "concordance":
        values, pulls = np.empty(numbers.max() + 1), np.empty(len(lines))
        for number in range(len(values)):
            rows = numbers == number
            values[number], pulls[rows] = _concordance(outcome.take(rows), lines[rows])
        return values, pulls
    if metric == "r2":  # a small fold's own ratio is unstable, so it is taken to first order
        errors, spreads = (outcome.y - lines) ** 2, (outcome.y - outcome.y.mean()) ** 2
        sizes = np.bincount(numbers) * spreads.mean()
        unexplained = errors.mean() / spreads.mean()
        pulls = (unexplained * spreads - errors) / sizes[numbers]
        return 1 - unexplained + np.bincount(numbers, pulls), pulls
    return measure_splits(metric, numbers, outcome.y, 1.0 * (lines > 0), lines)


def _concordance(outcome: Outcome, lines: np.ndarray) -> tuple[float, np.ndarray]:
    """Harrell's C: of the pairs in which one is known to fall ill first, the share ranked so."""
    time, censored = outcome.time, outcome.y == 0
    pairs, right = np.zeros(len(lines)), np.zeros(len(lines))
    for first in np.array_split(np.flatnonzero(~censored), 1 + len(lines) // 500):
        later = (time > time[first, None]) | ((time == time[first, None]) & censored)
        credit = later * (np.sign(lines[first, None] - lines) + 1) / 2
        for total, part in ((pairs, later), (right, credit)):
            total += part.sum(axis=0)
            total[first] += part.sum(axis=1)
    value = right.sum() / pairs.sum()
    return value, 2 * (right - value * pairs) / pairs.sum()


def _logistic(y: np.ndarray, columns: np.ndarray) -> Likelihood:
    def at(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        line = columns @ weights
        chance = expit(line)
        curvature = (columns.T * (chance * (1 - chance))) @ columns
        return y @ line - np.logaddexp(0, line).sum(), columns.T @ (y - chance), curvature

    return at


def cox_likelihood(outcome: Outcome, columns: np.ndarray) -> Likelihood:
    # Imported here, because it takes a second that the other outcomes need not spend.
    from statsmodels.duration.hazard_regression import PHReg

    # Only the order of the times counts. Ranks also allow a time of zero.
    ranks = 1.0 + np.unique(outcome.time, return_inverse=True)[1]
    model = PHReg(ranks, columns, outcome.y, ties="breslow")
    return lambda weights: (model.loglike(weights), model.score(weights), -model.hessian(weights))


def _most_probable(likelihood: Likelihood, prior_sd: np.ndarray) -> np.ndarray:
    """Newton's method. The prior keeps the weights finite where a column separates the groups."""
    precision = prior_sd**-2.0
    weights, step, best = np.zeros(len(prior_sd)), np.zeros(len(prior_sd)), -np.inf
    for _ in range(100):
        with np.errstate(all="ignore"):
            value, gradient, curvature = likelihood(weights + step)
        value -= precision @ (weights + step) ** 2 / 2
        if not value >= best:
            step = step / 2
            continue
        weights, best = weights + step, value
        gradient = gradient - precision * weights
        step = np.linalg.solve(curvature + np.diag(precision), gradient)
        if gradient @ step < 1e-4:
            break
    return weights + step
