"""The forest's trees, grown and walked by compiled loops. `reference.py` has the plain version.

A split is judged by eq. 4 of Lu et al., its unsupervised information gain:

    gain = log|Λ(node)| − Σ_child (|child| / |node|) · log|Λ(child)|

With fewer rows than columns a covariance has determinant zero, so both forms here add a ridge.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from sklearn.preprocessing import StandardScaler

from alzlearn.compute.parallel import own_threads, thread_map

# A cut is lowered by this share of its column's range, so that a value exactly on it, as whole
# numbers often are, goes right in every unit and precision.
CUT_MARGIN = 1e-4
# Gains closer than this tie, and the first candidate wins on every machine.
GAIN_TOLERANCE = 1e-8
# Near the root, trees keep meeting the same splits, so those of nodes below this number are kept.
_REMEMBERED_NODES = 32
# Many rows do not fit in the processor's cache, so one pass over them serves several trees.
_LEAVES_PER_PASS = 1024
# As a share of each column's variance. A smaller ridge rewards peeling off single rows.
RIDGE = 0.1


class Tree(NamedTuple):
    """Node k sends a row to node 2k if `row[feature[k]] < threshold[k]`, else to 2k + 1.

    The root is node 1, and a leaf has feature -1.
    """

    feature: np.ndarray
    threshold: np.ndarray

    def leaves(self, X: np.ndarray) -> np.ndarray:
        """The number of the leaf that each row of X reaches."""
        return find_leaves([self], X)[:, 0]


def grow_trees(
    X: np.ndarray,
    generators: list[np.random.Generator],
    max_depth: int,
    n_candidates: int,
    as_printed: bool,
) -> list[Tree]:
    """The tree of `reference.grow_tree` with the diagonal gain, for each random generator."""
    size = 2 ** (max_depth + 1)
    trees = [Tree(np.full(size, -1), np.zeros(size)) for _ in generators]
    # The sum of its rows' random tags names a set of rows (Zobrist hashing).
    tags = np.random.default_rng(0).integers(2**64, size=len(X), dtype=np.uint64)
    data = np.array(X.T, order="C"), np.array(StandardScaler().fit_transform(X), order="C"), tags

    def grow_share(first: int) -> None:
        remembered = _no_splits()
        for rng, tree in zip(generators[first::n_threads], trees[first::n_threads], strict=True):
            _grow(*data, remembered, rng, int(n_candidates), as_printed, *tree)

    with own_threads() as n_threads:
        thread_map(grow_share, range(n_threads))
    return trees


def find_leaves(trees: list[Tree], X: np.ndarray) -> np.ndarray:
    """The leaf of each row in each tree, with shape (n_rows, n_trees)."""
    features, thresholds = (np.array(part) for part in zip(*trees, strict=True))
    if np.shape(X)[1] <= features.max():
        raise ValueError(f"The trees read column {features.max()}, which X does not have.")
    return _walk(features, thresholds, np.array(X, dtype=float, order="C"))


@njit(cache=True, nogil=True)
def count_shared_leaves(new: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """For each row of `new` and each of `fitted`, the number of trees that give both one leaf."""
    counts, by_tree = np.empty((len(new), len(fitted))), np.ascontiguousarray(fitted.T)
    row = np.empty(len(fitted), dtype=np.int32)
    for i in range(len(new)):
        row[:] = 0
        for tree in range(len(by_tree)):
            leaf = new[i, tree]
            for j in range(len(row)):
                row[j] += by_tree[tree, j] == leaf
        for j in range(len(row)):
            counts[i, j] = row[j]
    return counts


@njit(cache=True, nogil=True)
def sum_over_leaves(leaves: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`count_shared_leaves(leaves, leaves) @ values`, with no n × n matrix."""
    n, n_trees = leaves.shape
    n_leaves = leaves.max() + 1
    step = max(_LEAVES_PER_PASS // n_leaves, 1)
    totals, sums = np.zeros(values.shape), np.empty((step, n_leaves, values.shape[1]))
    for first in range(0, n_trees, step):
        sums[:] = 0
        for i in range(n):
            for tree in range(min(step, n_trees - first)):
                leaf = np.uint64(leaves[i, first + tree])
                for j in range(values.shape[1]):
                    sums[tree, leaf, j] += values[i, j]
        for i in range(n):
            for tree in range(min(step, n_trees - first)):
                leaf = np.uint64(leaves[i, first + tree])
                for j in range(values.shape[1]):
                    totals[i, j] += sums[tree, leaf, j]
    return totals


@njit(cache=True, nogil=True)
def _walk(features: np.ndarray, thresholds: np.ndarray, X: np.ndarray) -> np.ndarray:
    leaves = np.empty((len(X), len(features)), dtype=np.int16)
    for i in range(len(X)):
        for tree in range(len(features)):
            node = 1
            while features[tree, node] >= 0:
                node = 2 * node + (X[i, features[tree, node]] >= thresholds[tree, node])
            leaves[i, tree] = node
    return leaves


@njit(cache=True)
def _no_splits() -> dict[np.uint64, float]:
    return {np.uint64(0): 0.0}


@njit(cache=True, nogil=True)
def _grow(
    columns: np.ndarray,
    standardised: np.ndarray,
    tags: np.ndarray,
    remembered: dict[np.uint64, float],
    rng: np.random.Generator,
    n_candidates: int,
    as_printed: bool,
    features: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    width, n_rows = columns.shape
    node_moments, child_moments = np.empty((2, width)), np.empty((2, width))
    child = np.empty(n_rows + 1, dtype=np.int64)
    waiting = [(1, np.arange(n_rows))]
    while waiting:
        node, rows = waiting.pop()
        n = len(rows)
        if 2 * node >= len(features) or n < 2:
            continue
        node_tag, best, summed = tags[rows].sum(), np.inf, False
        for feature in rng.integers(0, width, size=n_candidates):
            cut, n_left, left_tag = _cut(columns, feature, rows, tags, as_printed)
            # A cut outside the data leaves a child empty, and that has no covariance.
            if n_left == 0 or n_left == n:
                continue
            key = node_tag * np.uint64(0x9E3779B97F4A7C15) + min(left_tag, node_tag - left_tag)
            log_det = remembered.get(key, np.inf)
            if log_det == np.inf:
                if not summed:
                    _sum_moments(standardised, rows, n, node_moments)
                    summed = True
                smaller_is_left, count = 2 * n_left <= n, 0
                for row in rows:
                    child[count] = row
                    count += (columns[feature, row] < cut) == smaller_is_left
                _sum_moments(standardised, child, count, child_moments)
                log_det = _children_log_det(node_moments, n, child_moments, count)
                if node < _REMEMBERED_NODES:
                    remembered[key] = log_det
            # The node's own term of eq. 4 is the same for every candidate.
            loss = -log_det if as_printed else log_det
            if loss < best - GAIN_TOLERANCE:
                best, features[node], thresholds[node] = loss, feature, cut
        if best < np.inf:
            goes_left = columns[features[node]][rows] < thresholds[node]
            waiting.append((2 * node, rows[goes_left]))
            waiting.append((2 * node + 1, rows[~goes_left]))


@njit(cache=True, fastmath=True, inline="always")
def _cut(
    columns: np.ndarray, feature: int, rows: np.ndarray, tags: np.ndarray, as_printed: bool
) -> tuple[float, int, np.uint64]:
    """Eq. 5 on a node's rows: the threshold, and the number and the tag of the rows below it."""
    low = high = columns[feature, rows[0]]
    for i in range(len(rows)):
        value = columns[feature, np.uint64(rows[i])]
        low, high = min(low, value), max(high, value)
    cut = ((high - low) / 2 if as_printed else (high + low) / 2) - CUT_MARGIN * (high - low)
    n_left, tag = 0, np.uint64(0)
    if low < cut <= high:
        for i in range(len(rows)):
            row = np.uint64(rows[i])
            is_left = columns[feature, row] < cut
            n_left += is_left
            tag += tags[row] * np.uint64(is_left)
    return cut, n_left, tag


def full_gains(rows: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """One gain for each row of `goes_left`, with Λ = covariance + RIDGE·I.

    This form sees correlations, and is far slower than the diagonal one.
    """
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
def _sum_moments(rows: np.ndarray, members: np.ndarray, count: int, out: np.ndarray) -> None:
    """Sum each column of `rows[members[:count]]` into out[0], and its squares into out[1]."""
    sums, squares, width = out[0], out[1], rows.shape[1]
    for j in range(width):
        sums[j], squares[j] = 0.0, 0.0
    # Four rows at a time, because storing the sums costs more than the additions.
    in_fours = count // 4 * 4
    for i in range(0, in_fours, 4):
        p, q, r, s = members[i], members[i + 1], members[i + 2], members[i + 3]
        for j in range(width):
            a, b, c, d = rows[p, j], rows[q, j], rows[r, j], rows[s, j]
            sums[j] += a + b + c + d
            squares[j] += a * a + b * b + c * c + d * d
    for i in range(in_fours, count):
        p = members[i]
        for j in range(width):
            sums[j] += rows[p, j]
            squares[j] += rows[p, j] * rows[p, j]


@njit(cache=True, fastmath=True)
def _children_log_det(node: np.ndarray, n: int, child: np.ndarray, count: int) -> float:
    """Σ_child (|child| / |node|) · log|Λ(child)| with Λ = diag(variances) + RIDGE·I.

    It takes the moments of the node's n rows and of one child's. The other child is what remains.
    """
    total, a, b, width = 0.0, 1.0 / count, 1.0 / (n - count), node.shape[1]
    # One logarithm for 64 factors: standardised variances keep that product within range.
    for start in range(0, width, 64):
        one, other = 1.0, 1.0
        for k in range(min(64, width - start)):
            j = np.uint64(start + k)  # A signed index would stop the loop from being vectorised.
            sums, squares = child[0, j], child[1, j]
            one *= squares * a - (sums * a) ** 2 + RIDGE
            other *= (node[1, j] - squares) * b - ((node[0, j] - sums) * b) ** 2 + RIDGE
        total += count * np.log(one) + (n - count) * np.log(other)
    return total / n
