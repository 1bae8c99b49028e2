"""Graphs over the rows of a table, and their Laplacian."""

import numpy as np
from sklearn.neighbors import kneighbors_graph

MAX_ROWS = 10_000


def check_graph_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"{n_rows:,} rows are more than the {MAX_ROWS:,} that fit in an n × n affinity "
            "matrix. Pass a random subset of the unlabelled rows."
        )


def neighbour_graph(X: np.ndarray, n_neighbors: int) -> np.ndarray:
    """1 where either of two rows is among the other's nearest neighbours, else 0."""
    directed = kneighbors_graph(X, min(n_neighbors, len(X) - 1))
    return directed.maximum(directed.T).toarray()


def normalised_laplacian(affinity: np.ndarray) -> np.ndarray:
    """I − D^(−1/2) S D^(−1/2), for S without its diagonal. A row with no edge gets no penalty."""
    edges = affinity - np.diag(affinity.diagonal())
    degree = edges.sum(axis=1)
    connected = degree > 0
    scale = connected / np.sqrt(np.where(connected, degree, 1))
    return np.diag(connected.astype(float)) - scale[:, None] * edges * scale
