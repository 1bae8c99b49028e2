"""Checks for notebook 3, of the kernel, the hinge loss and the modified kernel; and its toy."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from alzlearn.lessons.checking import call, check, expect
from alzlearn.manifold.graphs import neighbour_graph, normalised_laplacian


def toy_classifier(
    X: np.ndarray, y: np.ndarray, gamma_i: float, gamma_a: float = 1e-6
) -> Callable[[np.ndarray], np.ndarray]:
    """LapSVM's decision function for points in the plane, with nothing scaled or tuned."""
    known = y >= 0
    K, L = rbf_kernel(X, gamma=4), normalised_laplacian(neighbour_graph(X, 6))
    bend = np.linalg.inv(np.eye(len(X)) + gamma_i / gamma_a * L @ K)[:, known]
    svm = SVC(kernel="precomputed", C=1 / (2 * gamma_a)).fit(K[known] @ bend, y[known])
    return lambda new: svm.decision_function(rbf_kernel(new, X, gamma=4) @ bend)


@check
def check_kernel(kernel: Callable) -> str:
    X = np.random.default_rng(0).normal(0, 3, (6, 4))
    pairs = pdist(X, "sqeuclidean")
    squared, typical = squareform(pairs), np.median(pairs)
    right = rbf_kernel(X, gamma=1 / typical)
    mistakes = {
        "Your median includes the zeros from each row to itself.": (
            np.exp(-squared / np.median(squared))
        ),
        "The distances must be squared.": np.exp(-np.sqrt(squared / typical)),
        "You divide by the mean, which one outlier can move.": np.exp(-squared / pairs.mean()),
        "The division by the median is missing.": np.exp(-squared),
        "The minus sign is missing: far rows must get a small value.": 1 / right,
    }
    expect(call(kernel, X), right, mistakes, "The kernel")
    expect(call(kernel, 1000 * X), right, {}, "In other units, the kernel")
    return "Thanks to the median, the rows give the same kernel in metres as in millimetres."


@check
def check_hinge_loss(hinge_loss: Callable) -> str:
    labels, f = np.array([1, 1, 1, 0, 0, -1, -1]), np.array([2.3, 0.4, -0.7, -1.6, 0.2, 0.9, -0.3])
    shortfall = 1 - np.where(labels == 1, f, -f)
    losses, known = shortfall.clip(0), labels >= 0
    mistakes = {
        "Rows marked -1 have no label, and cost nothing.": losses.sum(),
        "Label 0 must become y = −1 before you multiply.": (1 - labels * f)[known].clip(0).sum(),
        "The labels are not yet y: 0 means y = −1, and -1 no label.": (1 - labels * f)
        .clip(0)
        .sum(),
        "A row beyond the margin costs 0, never less.": shortfall[known].sum(),
        "The loss is a sum, not a mean.": losses[known].mean(),
        "Return the sum of these.": losses[known],
    }
    expect(call(hinge_loss, labels, f), losses[known].sum(), mistakes, "The loss")
    return "A row costs nothing only if it is on its own side, and clear of the boundary."


@check
def check_modified_kernel(modified_kernel: Callable) -> str:
    # Two chains of points, side by side and unevenly spaced. The graph runs along each.
    X = np.array([(along, side) for side in (0, 1.5) for along in (0, 1, 1.8, 3, 4.1)])
    K, r = rbf_kernel(X, gamma=1), 100.0
    L = normalised_laplacian(np.kron(np.eye(2), np.eye(5, k=1) + np.eye(5, k=-1)))
    inverse, identity = np.linalg.inv, np.eye(len(X))
    right, bracket = inverse(inverse(K) + r * L), identity + r * L @ K
    mistakes = {
        "K must stand to the left of the inverse.": inverse(bracket) @ K,
        "Inside the bracket, L comes before K.": K @ inverse(bracket.T),
        "`*` multiplies entry by entry. A matrix product is `@`.": K * inverse(bracket),
        "Inside the bracket you multiply entry by entry.": K @ inverse(identity + r * L * K),
        "`/` and `** -1` work entry by entry. Use `np.linalg`.": K @ (1 / bracket),
        "`/` divides entry by entry. Use `np.linalg`.": K / bracket,
        "I is the identity matrix, not the number 1.": K @ np.linalg.pinv(1 + r * L @ K),
        "The inverse is missing.": K @ bracket,
        "r is missing.": inverse(inverse(K) + L),
    }
    expect(call(modified_kernel, K, L, r), right, mistakes, "The modified kernel")
    before, after = (each[0, 4] / np.sqrt(each[0, 0] * each[4, 4]) for each in (K, right))
    return (
        "The two ends of a chain are far apart, but joined by the graph. On a scale up to 1, "
        f"their likeness rises from {before:.2f} to {after:.2f}."
    )
