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


@njit(cache=True, fastmath=True, nogil=True)
def diagonal_gains(rows: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """Gains with Λ = diag(variances) + RIDGE·I."""
    n, width = rows.shape
    members = np.arange(n)
    whole, part, rest = np.empty((2, width)), np.empty((2, width)), np.empty((2, width))
    _sum_moments(rows, members, whole)
    node = _log_det(whole, n)

    gains = np.empty(len(goes_left))
    for candidate, left in enumerate(goes_left):
        # Sum the smaller child; the larger one is what remains.
        side, count = 2 * left.sum() <= n, 0
        for i in range(n):
            members[count] = i
            count += left[i] == side
        _sum_moments(rows, members[:count], part)
        np.subtract(whole.ravel(), part.ravel(), rest.ravel())
        children = count * _log_det(part, count) + (n - count) * _log_det(rest, n - count)
        gains[candidate] = node - children / n
    return gains


@njit(cache=True, fastmath=True)
def _sum_moments(rows: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """Put each column's sum over these rows in out[0], and its sum of squares in out[1]."""
    sums, squares = out[0], out[1]
    for j in range(len(sums)):
        sums[j], squares[j] = 0.0, 0.0
    # Four rows at a time, because storing the sums costs more than the additions.
    in_fours = len(members) // 4 * 4
    for i in range(0, in_fours, 4):
        a, b = rows[members[i]], rows[members[i + 1]]
        c, d = rows[members[i + 2]], rows[members[i + 3]]
        for j in range(len(sums)):
            sums[j] += a[j] + b[j] + c[j] + d[j]
            squares[j] += a[j] * a[j] + b[j] * b[j] + c[j] * c[j] + d[j] * d[j]
    for i in range(in_fours, len(members)):
        a = rows[members[i]]
        for j in range(len(sums)):
            sums[j] += a[j]
            squares[j] += a[j] * a[j]


@njit(cache=True, fastmath=True)
def _log_det(moments: np.ndarray, n: int) -> float:
    if n == 1:
        return moments.shape[1] * np.log(RIDGE)
    # One logarithm for 64 factors: standardised variances keep that product within range.
    result, share = 0.0, 1.0 / n
    for start in range(0, moments.shape[1], 64):
        sums, squares = moments[0, start : start + 64], moments[1, start : start + 64]
        product = 1.0
        for j in range(len(sums)):
            product *= squares[j] * share - (sums[j] * share) ** 2 + RIDGE
        result += np.log(product)
    return result
