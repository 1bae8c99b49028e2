"""Features with the covariates removed by plain regression (Snoek, Miletić and Scholte 2019).

The regression never sees the outcome. Covariates arrive as numbers, a category as whole codes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

# The rows from which a numeric covariate gets a curve, and a curve that can bend more.
ROWS_FOR_A_CURVE, ROWS_FOR_MORE_KNOTS = 70, 400
ROWS_FOR_AN_INTERACTION = 20
FEATURE_KNOTS = 11
# In SDs. What is left of a feature that only restates a covariate is not magnified beyond this.
LEAST_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Basis:
    """Covariates as the centred columns of a regression.

    `points` are a category's known codes, or a number's knots. Two knots give a straight line, and
    more a cubic spline that is straight beyond the outer ones.
    """

    categorical: Sequence[bool]
    points: Sequence[np.ndarray]
    centre: np.ndarray  # the training mean, which an unknown value or an unseen category gets

    @classmethod
    def fit(cls, covariates: np.ndarray, categorical: Sequence[bool]) -> Self:
        points = [
            np.unique(column) if is_category else _covariate_knots(column)
            for column, is_category in zip(covariates.T, categorical, strict=True)
        ]
        uncentred = cls(categorical, points, np.zeros(1))
        return cls(categorical, points, uncentred.design(covariates).mean(axis=0))

    def design(self, covariates: np.ndarray) -> np.ndarray:
        blocks = [np.empty((len(covariates), 0))]
        for column, is_category, points in zip(
            covariates.T, self.categorical, self.points, strict=True
        ):
            if is_category:
                matches = column[:, None] == points
                blocks.append(np.where(matches.any(axis=1, keepdims=True), matches, np.nan))
            else:
                blocks.append(_natural_spline(column, points))
        return np.nan_to_num(np.hstack(blocks) - self.centre)

    @property
    def bends(self) -> np.ndarray:
        """Which columns of the design bend a line."""
        bends: list[bool] = []
        for is_category, points in zip(self.categorical, self.points, strict=True):
            bends += [False] * len(points) if is_category else [False] + [True] * (len(points) - 2)
        return np.array(bends, dtype=bool)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """From features to standardised residuals, where a blank is 0 and so tells nothing.

    Each array has a column for each feature. Its `knots` are the values that become evenly spaced
    scores from -1 to 1, which makes a skewed feature about Gaussian. None is one subject's value.
    """

    basis: Basis
    knots: np.ndarray
    slopes: np.ndarray  # the intercept, and then the weight of each column of the basis
    gains: np.ndarray  # one over the residual's SD; 0 for a feature with too few values to fit

    @classmethod
    def fit(
        cls, features: np.ndarray, covariates: np.ndarray, categorical: Sequence[bool]
    ) -> tuple[Self, np.ndarray]:
        """The adjustment, and the residuals of the rows that it was fitted on."""
        basis, knots = Basis.fit(covariates, categorical), _feature_knots(features)
        scores, design = _even_scores(features, knots), with_ones(basis.design(covariates))
        blank = np.isnan(scores)
        scores[blank] = 0
        axes, back = orthonormal(design)
        along = axes.T @ scores
        for column in np.flatnonzero(blank.any(axis=0)):  # fitted on its known values alone
            lost = axes[blank[:, column]]
            gram = (1 + 1e-8) * np.eye(len(along)) - lost.T @ lost
            along[:, column] = np.linalg.solve(gram, along[:, column])
        n_known = len(scores) - blank.sum(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", scores, scores) / np.maximum(n_known, 1))
        scores -= axes @ along
        scores[blank] = 0
        freedom = n_known - len(along)
        left = np.sqrt(np.einsum("ij,ij->j", scores, scores) / np.maximum(freedom, 1))
        usable = (freedom > 1) & (left > 1e-9)
        gains = usable / np.maximum(left, LEAST_SPREAD * spread + 1e-12)
        scores *= gains
        return cls(basis, knots, back @ along, gains), scores

    def residuals(self, features: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        fitted = with_ones(self.basis.design(covariates)) @ self.slopes
        return np.nan_to_num((_even_scores(features, self.knots) - fitted) * self.gains)


def interactions(covariates: np.ndarray, categorical: Sequence[bool]) -> np.ndarray:
    """The centred products of each two covariates, such as a slope of age for each large site."""
    terms = []
    for column, is_category in zip(covariates.T, categorical, strict=True):
        if is_category:
            levels, counts = np.unique(column, return_counts=True)
            term = 1.0 * (column[:, None] == levels[counts >= ROWS_FOR_AN_INTERACTION])
        else:
            term = (column[:, None] - column.mean()) / column.std()
        terms.append(term)
    products = [
        (first[:, :, None] * second[:, None, :]).reshape(len(covariates), -1)
        for first, second in combinations(terms, 2)
    ]
    columns = np.hstack([np.empty((len(covariates), 0)), *products])
    return columns - columns.mean(axis=0)


def with_ones(design: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(design)), design]


def orthonormal(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal axes that span the design's columns, and the matrix that makes them from it."""
    sizes, directions = np.linalg.eigh(design.T @ design)
    kept = sizes > 1e-10 * sizes[-1]
    back = directions[:, kept] / np.sqrt(sizes[kept])
    return design @ back, back


def _natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A line that rises by about 3 between the outer knots, and a bend for each inner one."""
    span = knots[-1] - knots[0]
    line, knots = (values[:, None] - knots[0]) / span, (knots - knots[0]) / span
    cubes = np.maximum(line - knots, 0) ** 3
    ramps = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return 3 * np.c_[line, ramps[:, :-1] - ramps[:, -1:]]


def _covariate_knots(column: np.ndarray) -> np.ndarray:
    n = len(column)
    n_knots = 2 if n < ROWS_FOR_A_CURVE else 4 if n < ROWS_FOR_MORE_KNOTS else 6
    shares = np.linspace(0.05, 0.95, n_knots)
    knots = np.unique(_smooth_quantiles(np.sort(column)[:, None], np.array([n]), shares[:, None]))
    return knots if len(knots) > 1 else column.mean() + np.array([-1, 1]) * (column.std() or 1)


def _smooth_quantiles(ordered: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of each sorted column's first `counts` values, the mean of the three nearest each share."""
    middle = np.clip(np.rint(shares * counts - 0.5), 1, counts - 2).astype(int)
    places = (np.clip(middle + step, 0, np.maximum(counts - 1, 0)) for step in (-1, 0, 1))
    return np.mean([np.take_along_axis(ordered, place, axis=0) for place in places], axis=0)


def _feature_knots(features: np.ndarray) -> np.ndarray:
    ordered = np.sort(features, axis=0)  # blanks come last
    counts = np.maximum(len(ordered) - np.isnan(ordered).sum(axis=0), 1)
    filled = np.nan_to_num(ordered, copy=False)
    mean = filled.sum(axis=0) / counts
    z = np.linspace(-1, 1, FEATURE_KNOTS)[:, None] * ndtri(1 - 1.5 / np.maximum(counts, 6))
    quantiles = _smooth_quantiles(filled, counts, ndtr(z))
    slope = (z * quantiles).sum(axis=0) / (z * z).sum(axis=0)
    line = mean + z * slope
    # Bending a Gaussian feature by its quantiles' chance errors would blur small contrasts.
    errors = np.sqrt(ndtr(z) * ndtr(-z) / counts * 2 * np.pi) * np.exp(z**2 / 2)
    is_gaussian = (np.abs(quantiles - line) <= 2.5 * errors * slope).all(axis=0)
    return np.where(is_gaussian, line, quantiles)


def _even_scores(features: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Interpolate between the knots. The ends go on for one more step, and are then flat."""
    knots = np.r_[2 * knots[:1] - knots[1:2], knots, 2 * knots[-1:] - knots[-2:-1]]
    # A value that fills several knots, as a laboratory's limit does, gets their middle score.
    tie = 1e-9 * (knots[-1] - knots[0]) + 1e-12 * np.abs(knots[0]) + 1e-300
    starts, widths = knots[:-1] - tie, np.diff(knots, axis=0) + 2 * tie
    scores = np.zeros(features.shape)
    n_rows = max(1, 2**15 // features.shape[1])  # so that each pass stays in the CPU's cache
    for first in range(0, len(features), n_rows):
        rows, total = features[first : first + n_rows], scores[first : first + n_rows]
        for start, width in zip(starts, widths, strict=True):
            climbed = rows - start
            np.maximum(climbed, 0, out=climbed)
            np.minimum(climbed, width, out=climbed)
            climbed /= width
            total += climbed
    scores -= len(starts) / 2
    scores /= (FEATURE_KNOTS - 1) / 2
    return scores
