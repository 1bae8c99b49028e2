"""The forest in plain NumPy: the oracle of the tuned one, and its peer in the benchmarks."""

import numpy as np
from sklearn.preprocessing import scale

from alzlearn.manifold.forest import Tree
from alzlearn.manifold.gain import RIDGE


def plain_tree(X, rng, max_depth=5, n_candidates=50):
    tree = Tree(np.full(2 ** (max_depth + 1), -1), np.zeros(2 ** (max_depth + 1)))
    standardised = scale(X)

    def weighted_log_det(rows):
        return len(rows) * np.log(standardised[rows].var(axis=0) + RIDGE).sum()

    def grow(node, rows):
        if node >= 2**max_depth or len(rows) < 2:
            return
        cuts, whole = [], weighted_log_det(rows)
        for feature in rng.integers(X.shape[1], size=n_candidates):
            values = X[rows, feature]
            threshold = (values.min() + values.max()) / 2
            left, right = rows[values < threshold], rows[values >= threshold]
            if len(left):
                gain = (whole - weighted_log_det(left) - weighted_log_det(right)) / len(rows)
                cuts.append((round(gain, 8), feature, threshold, left, right))
        if cuts:
            _, tree.feature[node], tree.threshold[node], left, right = max(cuts, key=lambda c: c[0])
            grow(2 * node + 1, right)
            grow(2 * node, left)

    grow(1, np.arange(len(X)))
    return tree
