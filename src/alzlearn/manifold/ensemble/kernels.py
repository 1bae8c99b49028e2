"""The kernels among which `ManifoldEnsemble` weighs: plain ones, and ones that follow a graph."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from alzlearn.manifold.ensemble.spectral import (
    Embedding,
    embed,
    leading,
    neighbour_anchors,
    neighbour_links,
    principal_axes,
    principal_components,
)
from alzlearn.manifold.forest import ForestAffinity
from alzlearn.manifold.kernels import (
    SCALINGS,
    fit_space,
    median_squared_distance,
    squared_distances,
)

NO_GRAPH, GRAPHS = "no graph", ("forest", "neighbours", "spectral")
# Whitening adds this multiple of the mean variance to each direction's.
WHITENING_FLOOR, DECORRELATING_FLOOR = 0.03, 10.0
# Values are softened by tanh beyond about this many standard deviations.
SOFT_LIMIT = 1.5
RBF_WIDTHS = {"columns": (0.1, 0.3, 1.0), "global": (0.3, 1.0), "whitened": (1.0, 10.0)}
# A graph gets two eigenvectors for each label, within these bounds.
FEWEST_EIGENVECTORS, MOST_EIGENVECTORS = 48, 200
LINEAR_SIZES, CURVED_SIZES = (1, 2, 4, 8, 16, 32), (2, 4, 8, 16)
PENALTIES, POWERS = (15, 100, 1000), (0.25, 0.5, 1, 2)
# Every graph kernel keeps this much of a plain one, to part the rows that its graph merges.
PLAIN_SHARE = 0.3
# A graph of neighbours is sparse, and so can afford this many times `n_anchors`. The forest's is
# dense, and gets this many anchors at most.
NEIGHBOUR_ANCHORS, FOREST_ANCHORS = 4, 350
# Widths and spreads are measured on about this many rows.
SAMPLE_ROWS = 300
# One minus the neighbours' eighth eigenvalue is below the first bound on curves and thin sheets,
# and above the second on a cloud of many dimensions.
THIN, THICK = 0.04, 0.08
# The spikes hold less than the first share of the variance where nearly all of it is noise, and
# more than the second in a table of correlated measures.
FAINT, STRONG = 0.1, 0.25
# A spike may be a batch and not the classes, so it is favoured less than a sheet.
SPIKED = 0.3


class Whitening:
    """Damps each principal direction by its spread, so that small ones are heard too."""

    def __init__(self, centred: np.ndarray, floor: float) -> None:
        variances, self.axes = principal_axes(centred)
        floor = floor * variances.sum() / max(np.sum(centred.any(axis=0)), 1) or 1.0
        self.damping = 1 - np.sqrt(floor / (variances + floor))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self.axes * self.damping) @ self.axes.T


class NormalScores:
    """Replaces each value by the normal quantile of its rank, which undoes skew and outliers."""

    def __init__(self, standardised: np.ndarray) -> None:
        self.curves = []
        for column in standardised.T.round(9):
            values, counts = np.unique(column, return_counts=True)
            shares = counts / len(column)
            scores = ndtri(np.cumsum(shares) - shares / 2)
            scores -= shares @ scores
            self.curves.append((values, scores / (np.sqrt(shares @ scores**2) or 1.0)))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        columns = zip(rows.T, self.curves, strict=True)
        return np.array([np.interp(column, *curve) for column, curve in columns]).T


class Metrics:
    """Six ways to place the rows, learnt from the anchors without labels."""

    def __init__(self, X: np.ndarray, anchors: np.ndarray) -> None:
        self.spaces = {name: fit_space(X, name, anchors) for name in SCALINGS}
        rows = self.spaces["columns"].rows
        self._whiten, self._rank = Whitening(rows, WHITENING_FLOOR), NormalScores(rows)
        self._decorrelate = Whitening(self._rank(rows), DECORRELATING_FLOOR)
        self._limit = SOFT_LIMIT * (rows.std(axis=0).max() or 1.0)
        spread = np.tanh(rows / self._limit).std(axis=0)
        self._soft_scale = np.where(spread > 1e-9, spread, 1.0)

    def place(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Raw rows under each metric."""
        placed = {name: space.place(X) for name, space in self.spaces.items()}
        ranks = self._rank(placed["columns"])
        return placed | {
            "whitened": self._whiten(placed["columns"]),
            "softened": np.tanh(placed["columns"] / self._limit) / self._soft_scale,
            "ranks": ranks,
            "decorrelated ranks": self._decorrelate(ranks),
        }


class View:
    """Some rows under each metric, and on each graph that a kernel asks for."""

    def __init__(self, X: np.ndarray, metrics: Metrics) -> None:
        self._rows, self.placed = X, metrics.place(X)
        self._coordinates: dict[Embedding, np.ndarray] = {}

    def coordinates(self, embedding: Embedding) -> np.ndarray:
        if embedding not in self._coordinates:
            self._coordinates[embedding] = embedding.coordinates(self._rows)
        return self._coordinates[embedding]


class Pairs:
    """Each new row beside each known one. Their distances are computed once for all kernels."""

    def __init__(self, new: View, known: View) -> None:
        self.new, self.known = new, known
        self._distances: dict[tuple[str, str], np.ndarray] = {}

    def distances(self, metric: str, form: str) -> np.ndarray:
        """Summed absolute differences for the form "laplace", and else summed squares."""
        if (metric, form) not in self._distances:
            a, b = self.new.placed[metric], self.known.placed[metric]
            found = cdist(a, b, "cityblock") if form == "laplace" else squared_distances(a, b)
            self._distances[metric, form] = found
        return self._distances[metric, form]


@dataclass(frozen=True, eq=False)
class PlainKernel:
    """A kernel of the form "linear", "rbf" or "laplace" under one metric."""

    metric: str
    form: str
    # The kernel's variance over the rows, by which it is divided.
    spread: float = 1.0
    width: float = 1.0
    column_weights: np.ndarray | float = 1.0
    graph = NO_GRAPH

    def between(self, pairs: Pairs) -> np.ndarray:
        if self.form == "linear":
            a, b = pairs.new.placed[self.metric], pairs.known.placed[self.metric]
            return a * (self.column_weights / self.spread) @ b.T
        return np.exp(pairs.distances(self.metric, self.form) / -self.width) / self.spread


@dataclass(frozen=True, eq=False)
class GraphKernel:
    """A linear or RBF kernel on a graph's weighted eigenvectors, beside a share of a plain one."""

    graph: str
    embedding: Embedding
    plain: PlainKernel
    weights: np.ndarray
    curved: bool = False

    def between(self, pairs: Pairs) -> np.ndarray:
        used = np.flatnonzero(self.weights)
        root = np.sqrt(self.weights[used] / self.weights.sum())
        a, b = (v.coordinates(self.embedding)[:, used] * root for v in (pairs.new, pairs.known))
        on_graph = 1.5 * np.exp(-squared_distances(a, b) / 2) if self.curved else a @ b.T
        return on_graph + PLAIN_SHARE * self.plain.between(pairs)


Kernel = PlainKernel | GraphKernel


class KernelSet:
    """The kernels on offer for the rows X, in groups. No label has a say in them."""

    def __init__(
        self,
        X: np.ndarray,
        metrics: Metrics,
        anchors: np.ndarray,
        graphs: Collection[str],
        n_labelled: int,
        rng: np.random.RandomState,
    ) -> None:
        seed, drawn = rng.randint(2**31), rng.permutation(anchors)
        sample = View(X[drawn[:SAMPLE_ROWS]], metrics)
        plain = partial(_plain_kernel, Pairs(sample, sample))
        rbf = {(m, width): plain(m, "rbf", width) for m in RBF_WIDTHS for width in RBF_WIDTHS[m]}
        self.rbf_kernels = list(rbf.values())
        # These suit a table of many correlated, skewed columns and a nearly linear signal.
        linear, whitened = plain("ranks", "linear"), plain("whitened", "linear")
        decorrelated = plain("decorrelated ranks", "linear")
        ranks, laplace = plain("ranks", "rbf"), plain("softened", "laplace")
        self.table_kernels = [linear, decorrelated, whitened, ranks, laplace]
        self.blend = {decorrelated: 1.0, ranks: 0.3, laplace: 0.3}  # each with its fixed ridge

        self.graph_kernels: list[GraphKernel] = []
        # Kernels that are made for a shape of the rows, each group with how far the rows have that
        # shape, from 0 to 1: curves or sheets, and a few directions amid noise.
        self.favoured: list[tuple[float, list[GraphKernel]]] = []
        count = int(np.clip(2 * n_labelled, FEWEST_EIGENVECTORS, MOST_EIGENVECTORS))
        if "forest" in graphs:
            forest = ForestAffinity(random_state=seed).fit(X[np.sort(drawn[:FOREST_ANCHORS])])
            embedding = embed(partial(_shares, forest), X, count)
            self.graph_kernels += _graph_kernels("forest", embedding, rbf["columns", 1.0])
        if "neighbours" in graphs:
            local, eigenvalues = [], {}
            for metric, space in metrics.spaces.items():
                finer = neighbour_anchors(space, X, NEIGHBOUR_ANCHORS * len(anchors), seed)
                embedding = embed(partial(neighbour_links, finer), X, count)
                eigenvalues[metric] = embedding.eigenvalues
                local += _graph_kernels("neighbours", embedding, rbf[metric, 0.3])
            self.graph_kernels += local
            if len(values := eigenvalues["columns"]) >= 8:
                self.favoured.append((np.interp(1 - values[7], (THIN, THICK), (1, 0)), local))
        if "spectral" in graphs:
            for metric, space in metrics.spaces.items():
                embedding, spikes = principal_components(space, X, count)
                self.graph_kernels += _graph_kernels("spectral", embedding, rbf[metric, 1.0])
                if len(spikes):
                    weights = leading(embedding.eigenvalues, len(spikes))
                    spiked = GraphKernel("spectral", embedding, rbf[metric, 1.0], weights)
                    fit = np.interp(spikes.sum(), (FAINT, STRONG), (SPIKED, 0))
                    self.favoured.append((fit, [spiked, replace(spiked, curved=True)]))


def _shares(forest: ForestAffinity, X: np.ndarray) -> np.ndarray:
    affinity = forest.transform(X)
    return affinity / affinity.sum(axis=1, keepdims=True)


def _plain_kernel(sample: Pairs, metric: str, form: str, width: float = 1.0) -> PlainKernel:
    """The kernel with variance 1 on the sample. `width` is a multiple of the usual distance."""
    rows = sample.new.placed[metric]
    if form == "linear":
        return PlainKernel(metric, form, float(np.mean(np.sum(rows**2, axis=1))) or 1.0)
    distances = sample.distances(metric, form)
    width *= (distances.mean() or 1.0) if form == "laplace" else median_squared_distance(rows)
    return PlainKernel(metric, form, max(1 - np.exp(-distances / width).mean(), 1e-3), width)


def _graph_kernels(graph: str, embedding: Embedding, plain: PlainKernel) -> list[GraphKernel]:
    """Kernels on a graph's first few eigenvectors, and kernels that fade out over all of them."""
    values, kernel = embedding.eigenvalues, partial(GraphKernel, graph, embedding, plain)
    if not len(values):
        return []
    if graph == "forest":
        return [kernel(values**power) for power in POWERS]
    kernels = []
    for sizes, curved in ((LINEAR_SIZES, False), (CURVED_SIZES, True)):
        kernels += [kernel(leading(values, size), curved) for size in sizes if size <= len(values)]
    if graph == "neighbours":
        # −log(eigenvalue) is roughness, as the Laplacian measures it.
        roughness = np.maximum(-np.log(values), 0)
        kernels += [kernel((1 + penalty * roughness) ** -2) for penalty in PENALTIES]
    return kernels
