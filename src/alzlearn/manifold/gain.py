"""Eq. 4 of Lu et al., the unsupervised information gain of a split:

    gain = log|Λ(node)| − Σ_child (|child| / |node|) · log|Λ(child)|

With fewer rows than columns a covariance has determinant zero, so both forms here add a ridge.
They take a node's rows and one boolean row a candidate split, and give one gain a candidate.
"""

import numpy as np
from numba import njit

# As a share of each column's variance. A smaller ridge rewards peeling off single rows.
RIDGE = 0.1


def full_gains(rows: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """Gains with Λ = covariance + RIDGE·I, which sees correlations and is far slower."""
    gram = rows @ rows.T

    def weighted_log_det(members: np.ndarray) -> float:
        # |XᵀX/n + εI| is |XXᵀ/(nε) + I| times a constant that cancels: use the smaller matrix.
        n = int(members.sum())
        if n <= rows.shape[1]:
            block = gram[members][:, members]
            means = block.mean(axis=0)
            scatter = block - means - means[:, None] + means.mean()
        else:
            centred = rows[members] - rows[members].mean(axis=0)
            scatter = centred.T @ centred
        return n * np.linalg.slogdet(scatter / (n * RIDGE) + np.eye(len(scatter)))[1]

    node = weighted_log_det(np.ones(len(rows), dtype=bool))
    children = [weighted_log_det(left) + weighted_log_det(~left) for left in goes_left]
    return (node - np.array(children)) / len(rows)


@njit(cache=True, fastmath=True)
def diagonal_gains(rows: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """Gains with Λ = diag(variances) + RIDGE·I."""
    n, width = rows.shape
    total, squares = np.zeros(width), np.zeros(width)
    for i in range(n):
        _accumulate(rows[i], total, squares)
    node = _log_det(total, squares, n)

    gains = np.empty(len(goes_left))
    for candidate, left in enumerate(goes_left):
        # Sum the smaller child; the larger one is what remains.
        side = 2 * left.sum() <= n
        count, part, part_squares = 0, np.zeros(width), np.zeros(width)
        for i in range(n):
            if left[i] == side:
                count += 1
                _accumulate(rows[i], part, part_squares)
        smaller = _log_det(part, part_squares, count)
        larger = _log_det(total - part, squares - part_squares, n - count)
        gains[candidate] = node - (count * smaller + (n - count) * larger) / n
    return gains


@njit(cache=True, fastmath=True, inline="always")
def _accumulate(row: np.ndarray, total: np.ndarray, squares: np.ndarray) -> None:
    for j in range(len(row)):
        total[j] += row[j]
        squares[j] += row[j] * row[j]


@njit(cache=True, fastmath=True)
def _log_det(total: np.ndarray, squares: np.ndarray, n: int) -> float:
    # One logarithm for 64 factors: standardised variances keep that product within range.
    result, share = 0.0, 1.0 / n
    for start in range(0, len(total), 64):
        sums, sums_of_squares = total[start : start + 64], squares[start : start + 64]
        product = 1.0
        for j in range(len(sums)):
            product *= sums_of_squares[j] * share - (sums[j] * share) ** 2 + RIDGE
        result += np.log(product)
    return result
