"""How near the rows of a table are: their scaling, the RBF kernel, and graphs of neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.preprocessing import StandardScaler

from alzlearn.compute.checks import check_graph_size, check_size

BATCH_ROWS = 2048
SCALINGS = ("columns", "global")
# Beyond this many rows, neighbours are sought only in the nearest cells of a k-means partition.
EXACT_SEARCH_ROWS, CELL_ROWS, N_CELLS_SEARCHED = 10_000, 400, 12
TIE_JITTER = 1e-4

# A symmetric n × n matrix that is never stored: the function multiplies columns by it.
Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Space:
    """The anchor rows, centred and scaled so that their median squared distance is 1."""

    centre: np.ndarray
    scale: np.ndarray
    rows: np.ndarray

    def place(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.scale

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Squared distances between raw rows X and the anchors."""
        return squared_distances(self.place(X), self.rows)

    def kernel(self, X: np.ndarray, width: float) -> np.ndarray:
        """exp(−d² / (width · median d²)) between raw rows X and the anchors."""
        exponent = self.distances(X)
        exponent *= -1 / width
        return np.exp(exponent, out=exponent)


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """As scikit-learn's `euclidean_distances`, whose checks cost more than this on few rows."""
    distances = (-2 * A) @ B.T
    distances += np.einsum("ij,ij->i", A, A)[:, None]
    distances += np.einsum("ij,ij->i", B, B)
    return np.maximum(distances, 0, out=distances)


def nearest(distances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which are the `count` smallest of each row's squared distances, and how far they reach."""
    last = min(count, distances.shape[1]) - 1
    # The margin lets in all that tie for the last place, however rounding falls.
    reach = np.partition(distances, last, axis=1)[:, [last]] * (1 + 1e-4) + 1e-6
    return distances <= reach, reach


def choose_anchors(is_labelled: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Numbers of the labelled rows, and of the unlabelled ones or a random `most` of them."""
    check_size(len(is_labelled))
    others = np.flatnonzero(~is_labelled)
    if len(others) > most:
        others = rng.choice(others, most, replace=False)
    anchors = np.union1d(np.flatnonzero(is_labelled), others)
    check_graph_size(len(anchors))
    return anchors


def fit_space(X: np.ndarray, scaling: str, anchors: np.ndarray | slice = slice(None)) -> Space:
    """Standardise each column ("columns"), or give them all one scale ("global")."""
    centre, scale = X.mean(axis=0), np.ones(X.shape[1])
    if scaling == "columns":
        scaler = StandardScaler().fit(X)
        # A constant column has no spread by which to measure a new row, so it is ignored.
        scale = np.where(scaler.scale_ == np.sqrt(scaler.var_), scaler.scale_, np.inf)
    scale = scale * np.sqrt(median_squared_distance((X[anchors] - centre) / scale))
    return Space(centre, scale, (X[anchors] - centre) / scale)


def median_squared_distance(rows: np.ndarray) -> float:
    """Among up to 1,000 of these centred rows. Copies say nothing of how far apart rows lie."""
    if len(rows) > 1000:
        rows = rows[np.random.default_rng(0).choice(len(rows), 1000, replace=False)]
    pairs = squared_distances(rows, rows)[np.tri(len(rows), k=-1, dtype=bool)]
    apart = pairs[pairs > 1e-12 * np.einsum("ij,ij->i", rows, rows).max()]
    return float(np.median(apart)) if len(apart) else 1.0


def neighbour_graph(X: np.ndarray, n_neighbors: int) -> np.ndarray:
    """1 where either of two rows is among the other's nearest neighbours, else 0."""
    check_graph_size(len(X))
    return sparse_neighbour_graph(X, n_neighbors).toarray()


def sparse_neighbour_graph(X: np.ndarray, n_neighbors: int) -> sparse.csr_array:
    """`neighbour_graph` as a sparse matrix."""
    # Whole numbers make many rows equally near. A faint, fixed jitter decides among them, where
    # rounding would decide otherwise in each unit.
    X = X - X.mean(axis=0)
    X = X + TIE_JITTER * X.std() * np.random.default_rng(0).uniform(-1, 1, X.shape)
    search = kneighbors_graph if len(X) <= EXACT_SEARCH_ROWS else _neighbours_in_near_cells
    directed = sparse.csr_array(search(X, min(n_neighbors, len(X) - 1)))
    return directed.maximum(directed.T)


def normalised_laplacian(affinity: np.ndarray) -> np.ndarray:
    """I − D^(−1/2) S D^(−1/2), for S without its diagonal. A row with no edge gets no penalty."""
    edges = affinity - np.diag(affinity.diagonal())
    scale = inverse_root(edges.sum(axis=1))
    return np.diag(1.0 * (scale > 0)) - scale[:, None] * edges * scale


def laplacian_operator(edges: Operator, n_rows: int) -> Operator:
    """`normalised_laplacian`, for a graph with an empty diagonal that is given as an operator."""
    scale = inverse_root(edges(np.ones((n_rows, 1))))

    def multiply(values: np.ndarray) -> np.ndarray:
        product = edges(scale * values)
        product *= -scale
        return np.add(product, values, out=product, where=scale > 0)

    return multiply


def inverse_root(degree: np.ndarray) -> np.ndarray:
    """D^(−1/2), with 0 for a row that has no edge."""
    return (degree > 0) / np.sqrt(np.where(degree > 0, degree, 1))


def _neighbours_in_near_cells(X: np.ndarray, n_neighbors: int) -> sparse.csr_array:
    """Nearly always the true neighbours, in a time that grows with n where theirs grows with n²."""
    cells = MiniBatchKMeans(len(X) // CELL_ROWS, n_init=1, random_state=0).fit(X)
    near_cells = cells.transform(X).argsort(axis=1)[:, :N_CELLS_SEARCHED]
    distances = np.full((len(X), n_neighbors), np.inf)
    found = np.repeat(np.arange(len(X))[:, None], n_neighbors, axis=1)
    for cell in np.unique(near_cells[:, 0]):
        members = np.flatnonzero(near_cells[:, 0] == cell)
        seekers = np.flatnonzero((near_cells == cell).any(axis=1))
        index = NearestNeighbors(n_neighbors=min(n_neighbors + 1, len(members)), algorithm="brute")
        apart, which = index.fit(X[members]).kneighbors(X[seekers])
        apart[members[which] == seekers[:, None]] = np.inf
        apart = np.hstack([distances[seekers], apart])
        which = np.hstack([found[seekers], members[which]])
        best = apart.argsort(axis=1, kind="stable")[:, :n_neighbors]
        distances[seekers] = np.take_along_axis(apart, best, axis=1)
        found[seekers] = np.take_along_axis(which, best, axis=1)
    row, rank = np.nonzero(np.isfinite(distances))
    return sparse.csr_array((np.ones(len(row)), (row, found[row, rank])), shape=(len(X), len(X)))
