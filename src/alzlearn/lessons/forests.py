"""Lesson 2: its diagrams, the vote that scores a graph, and the checks of its exercises."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale

from alzlearn.evaluation.procedure import Method, Outcome
from alzlearn.evaluation.protocols import repeated_folds
from alzlearn.evaluation.tasks import Task
from alzlearn.lessons.checking import call, check, expect, wrong
from alzlearn.manifold.forest import ForestAffinity
from alzlearn.manifold.kernels import normalised_laplacian as laplacian
from alzlearn.manifold.trees import RIDGE, Tree, full_gains
from alzlearn.plots.cohorts import cohort_label
from alzlearn.plots.style import BLUE, FAINT, GREEN, GREY, ORANGE, RED, draw_grid, panels

NAMES = list("ABCDEF")
POINTS = np.array([[0.1, 0.25], [0.3, 0.15], [0.25, 0.7], [0.55, 0.6], [0.8, 0.85], [0.88, 0.35]])
# Each tree cuts the first feature, and then the second on either side.
CUTS = [(0.42, 0.5, 0.48), (0.68, 0.42, 0.6), (0.2, 0.55, 0.48)]
TREES = [Tree(np.array([-1, 0, 1, 1, -1, -1, -1, -1]), np.r_[0, cuts, 0, 0, 0, 0]) for cuts in CUTS]


def plot_cuts() -> Figure:
    """Two blobs, cut between them and through them, with the cloud that each half forms."""
    rows = np.random.default_rng(0).normal(size=(120, 2)) + np.repeat([[-4, 0], [4, 0]], 60, axis=0)
    figure, axes = panels(2, (4.2, 2.5), title="Simulated toy data", sharex=True, sharey=True)
    titles = ("a good cut: two small clouds", "a poor cut: two long clouds")
    for feature, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        left = rows[:, feature] < 0
        for half, colour in ((rows[left], GREEN), (rows[~left], ORANGE)):
            ax.scatter(*half.T, s=8, color=colour)
            ax.add_patch(Ellipse(half.mean(axis=0), *4 * half.std(axis=0), color=colour, alpha=0.2))
        (ax.axvline, ax.axhline)[feature](0, color="k", linestyle="--")
        ax.set(title=title, xlabel="feature 1", xticks=[], yticks=[])
    axes[0].set_ylabel("feature 2")
    return figure


def plot_toy_forest(X: np.ndarray, forest: ForestAffinity) -> Figure:
    """The leaves of two trees, and the whole forest's affinity to the first row."""
    title = f"Simulated toy data, trees of depth {forest.max_depth}"
    figure, (*trees, whole) = panels(3, (3.1, 2.9), title=title, sharex=True, sharey=True)
    for number, ax in enumerate(trees):
        _paint_leaves(ax, forest.trees_[number], X)
        ax.scatter(*X.T, s=5, color="k")
        ax.set(title=f"the leaves of tree {number + 1}", xlabel="feature 1")
    dots = whole.scatter(*X.T, s=12, c=forest.affinity_[0], cmap="viridis", vmin=0)
    whole.scatter(*X[0], marker="*", s=160, color=RED, edgecolor="white")
    whole.set(title="affinity to the starred row", xlabel="feature 1")
    trees[0].set_ylabel("feature 2")
    figure.colorbar(dots, label="share of trees")
    return figure


def plot_leaves_to_affinity() -> Figure:
    """Six subjects in the leaves of three trees, and the share of the trees that join each pair."""
    figure, (*axes, last) = panels(4, (2.3, 2.6), 4, "Six simulated subjects. Each box is a leaf")
    for number, (ax, tree) in enumerate(zip(axes, TREES, strict=True), start=1):
        _paint_leaves(ax, tree, POINTS)
        for name, point in zip(NAMES, POINTS, strict=True):
            ax.text(*point, name, ha="center", va="center", size=12, weight="bold")
        ax.set(title=f"tree {number}", xticks=[], yticks=[])
    leaves = np.column_stack([tree.leaves(POINTS) for tree in TREES])
    shares = pd.DataFrame(affinity(leaves), NAMES, NAMES)
    words = shares.map(lambda share: str(Fraction(share).limit_denominator(len(TREES))))
    draw_grid(last, words, {"1/3": "#d6e6f4", "2/3": "#9ecae1", "1": "#5ba3d0"})
    last.set_title("→ the affinity")
    return figure


def _paint_leaves(ax: Axes, tree: Tree, X: np.ndarray) -> None:
    across, up = np.meshgrid(*np.linspace(X.min(axis=0) - 0.15, X.max(axis=0) + 0.15, 150).T)
    leaves = tree.leaves(np.c_[across.ravel(), up.ravel()]).reshape(across.shape)
    ax.pcolormesh(across, up, leaves % 20, cmap="tab20", alpha=0.45)
    ax.contour(across, up, leaves, np.unique(leaves) + 0.5, colors=GREY, linewidths=0.5)


def plot_roughness() -> Figure:
    """One graph with values that follow its links, and with values that do not."""
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    places = np.vstack([corners, corners + np.array([2.2, 0])])
    graph = np.kron(np.eye(2), 1 - np.eye(4))  # two groups of four,
    graph[3, 5] = graph[5, 3] = 1  # and one link between them
    cases = {"smooth": np.repeat([1, -1], 4), "rough": np.tile([1, -1, -1, 1], 2)}
    figure, axes = panels(2, (4.2, 2.0))
    for ax, (name, values) in zip(axes, cases.items(), strict=True):
        draw_links(ax, places, graph, values)
        ax.scatter(*places.T, s=380, c=np.where(values > 0, RED, BLUE), zorder=3)
        for place, value in zip(places, values, strict=True):
            ax.text(*place, "+1" if value > 0 else "−1", color="w", ha="center", va="center")
        ax.set(title=f"{name}: roughness {values @ laplacian(graph) @ values:.1f}", aspect="equal")
        ax.margins(0.08, 0.2)
        ax.set_axis_off()
    return figure


def draw_links(ax: Axes, places: np.ndarray, graph: np.ndarray, values: np.ndarray) -> None:
    """A graph's links: black between rows whose values differ, and faint between the others."""
    ends = np.argwhere(np.triu(graph))
    cut = values[ends[:, 0]] != values[ends[:, 1]]
    for links, colour, width in ((ends[~cut], FAINT, 0.8), (ends[cut], "k", 2.0)):
        ax.add_collection(LineCollection(list(places[links]), colors=colour, linewidths=width))


def plot_graphs(graphs: Mapping[str, np.ndarray], task: Task) -> Figure:
    """Each graph as a matrix, with the subjects sorted by class."""
    figure, axes = panels(len(graphs), (3.1, 3.0), title=cohort_label(task))
    order, edge = np.argsort(task.y, kind="stable"), len(task.members(0)) - 0.5
    middles, classes = [edge / 2, (edge + len(order)) / 2], task.name.split(" vs ")[::-1]
    for ax, (title, graph) in zip(axes, graphs.items(), strict=True):
        image = ax.imshow(graph[np.ix_(order, order)], norm=PowerNorm(0.5, 0, 1), cmap="viridis")
        ax.axhline(edge, color="white")
        ax.axvline(edge, color="white")
        ax.set_xticks(middles, classes)
        ax.set_yticks(middles, classes, rotation=90, va="center")
        ax.set_title(title)
    figure.colorbar(image, ax=axes, label="affinity", shrink=0.8)
    return figure


def affinity_vote(
    tasks: Sequence[Task],
    recipes: Mapping[tuple[str, ...], Callable[[np.ndarray], np.ndarray]],
    seed: int,
) -> list[Outcome]:
    """Score graphs: give each test subject the class to whose members it has more affinity.

    A recipe builds a graph from the rows, and its key is a method, a variant and perhaps a setting.
    It sees no label, so one graph serves every fold. Leaving out one subject at a time would not
    do: that shifts its own class's mean, which a nearly constant graph turns into a high AUC.
    """
    outcomes = []
    for task in tasks:
        folds = repeated_folds(task, seed, n_folds=5, n_repeats=4)
        splits = [split._replace(unlabelled=split.test) for split in folds.splits]
        experiment = replace(folds, protocol="affinity_vote_transductive", splits=splits)
        for (name, variant, *setting), recipe in recipes.items():
            graph, leans = recipe(task.X), []
            for labelled, _, test in splits:
                links, y = graph[np.ix_(test, labelled)], task.y[labelled]
                leans.append(links[:, y == 1].mean(axis=1) - links[:, y == 0].mean(axis=1))
            lean = np.concatenate(leans).round(12)
            method = Method(name, variant, None, sees_unlabelled=True)
            outcomes.append(Outcome(experiment, method, "".join(setting), 1 * (lean > 0), lean))
    return outcomes


def grow_tree(X: np.ndarray, candidates: np.ndarray, pick: Callable = np.argmax) -> np.ndarray:
    """Each row's leaf, where `candidates` lists the features to try at each level.

    With `affinity` and `laplacian`, it stands in for a student's own answers in lesson 3.
    """
    leaves = np.zeros(len(X), dtype=int)
    if len(candidates) == 0:
        return leaves
    below = (X.max(axis=0) + X.min(axis=0)) / 2 > X
    cuts = [cut for cut in below.T[candidates[0]] if cut.any()]
    if cuts:
        left = cuts[pick(full_gains(X, np.array(cuts)))]
        leaves[left] = 2 * grow_tree(X[left], candidates[1:], pick)
        leaves[~left] = 2 * grow_tree(X[~left], candidates[1:], pick) + 1
    return leaves


def affinity(leaves: np.ndarray) -> np.ndarray:
    """The share of the columns of `leaves` in which each pair of rows agrees."""
    return 1 - cdist(leaves, leaves, "hamming")


@check
def check_gain(gain: Callable) -> str:
    rows, _ = make_blobs([60, 140], centers=[(-4, 0), (4, 0)], random_state=0)
    between, through = (rows < (rows.max(axis=0) + rows.min(axis=0)) / 2).T
    # Turned, so that the features are correlated and a diagonal covariance will not do.
    rows = rows @ [[0.8, 0.6], [-0.6, 0.8]]
    signs, ridge, gains = np.array([1, -1, -1]), RIDGE * np.eye(2), []
    for left in (between, through):
        parts = (rows, rows[left], rows[~left])
        weights = signs * [len(part) for part in parts] / len(rows)
        covariances = np.array([np.cov(part.T, ddof=0) for part in parts])
        logs, bare, everywhere, diagonal, unbiased = np.linalg.slogdet(
            [
                covariances + ridge,
                covariances,
                covariances + RIDGE,
                covariances * np.eye(2) + ridge,
                [np.cov(part.T) + ridge for part in parts],
            ]
        )[1]
        mistakes = {
            "The sign is the wrong way round: a good cut has a positive gain.": -weights @ logs,
            "Each half must be weighted by its share of the rows.": signs @ logs,
            "The halves are not equally large, so their weights differ.": [1, -0.5, -0.5] @ logs,
            "Your covariance divides by n − 1. Pass `bias=True` to `np.cov`.": weights @ unbiased,
            "You use the variances only. The covariances count too.": weights @ diagonal,
            "The logarithm is missing.": weights @ np.exp(logs),
            "Add 0.1 times the identity matrix to each covariance.": weights @ bare,
            "The 0.1 belongs on the diagonal only: use `np.eye`.": weights @ everywhere,
        }
        gains.append(call(gain, rows, left))
        expect(gains[-1], full_gains(rows, left[None])[0], mistakes, "The gain")
    return "A cut between two blobs gains {:.2f}, and one through both {:.2f}.".format(*gains)


@check
def check_grow_tree(answer: Callable) -> str:
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(40, 4)) @ rng.normal(size=(4, 4)))

    def together(leaves: np.ndarray) -> np.ndarray:
        return np.equal.outer(leaves, leaves)

    def grown(candidates: np.ndarray) -> np.ndarray:
        leaves = np.asarray(call(answer, X, candidates))
        if leaves.shape != (len(X),):
            raise wrong("Return one leaf number for each row.")
        return together(leaves)

    one_cut = np.array([[2]])
    if not np.array_equal(grown(one_cut), together(grow_tree(X, one_cut))):
        raise wrong(
            "With one level and one candidate, the two leaves must hold the rows below and above "
            "(max + min)/2 of that feature, and have different numbers."
        )
    candidates = np.array([[0, 1], [2, 3], [1, 3]])
    right = grow_tree(X, candidates)
    mistakes = {
        "You keep the smallest gain, as the paper does.": grow_tree(X, candidates, np.argmin),
        "Try every candidate of a level, not just the first.": grow_tree(X, candidates[:, :1]),
        "The halves must go on with `candidates[1:]`.": grow_tree(X, candidates[[0, 0, 0]]),
        "Your tree stops a level early.": grow_tree(X, candidates[:2]),
    }
    found, mistakes = grown(candidates), {why: together(each) for why, each in mistakes.items()}
    named = any(np.array_equal(found, each) for each in mistakes.values())
    if not named and (found >= together(right)).all() and (found > together(right)).any():
        raise wrong("Rows of different leaves share a number. Keep the two halves' numbers apart.")
    expect(found, together(right), mistakes, "The table of which rows share a leaf")
    # With so many draws every feature is a candidate, and the package's tree is not random.
    package = ForestAffinity(1, max_depth=5, n_candidates=99, covariance="full", random_state=0)
    found = grown(np.tile(np.arange(4), (5, 1)))
    expect(found, package.fit(X).affinity_, {}, "At depth 5, the table of which rows share a leaf")
    return f"It sorts 40 rows into the same {len(np.unique(found, axis=0))} leaves as the package."


@check
def check_affinity(answer: Callable) -> str:
    leaves = np.random.default_rng(0).integers(4, 8, size=(7, 10))
    right = affinity(leaves)
    mistakes = {
        "This counts the trees that part two rows, as the paper does by mistake.": 1 - right,
        "This is the number of trees. The affinity is their share.": 10 * right,
        "You divide by the number of rows, not of trees.": 10 / 7 * right,
        "You compare trees with trees. Compare rows.": affinity(leaves.T),
        "A row always shares its own leaf, so the diagonal is 1.": right - np.eye(7),
    }
    expect(call(answer, leaves), right, mistakes, "The affinity")
    return "It is symmetric, lies between 0 and 1, and has ones on its diagonal."


@check
def check_laplacian(answer: Callable) -> str:
    group = np.repeat([0, 1], 4)
    weights = np.random.default_rng(0).uniform(0.5, 1, (8, 8))
    edges = (weights + weights.T) * np.where(group[:, None] == group, 0.5, 0.02) * (1 - np.eye(8))
    right, plain = csgraph.laplacian(edges, normed=True), csgraph.laplacian(edges)
    degree, identity = plain.diagonal(), np.eye(8)
    mistakes = {
        "This is D − S, which is not normalised.": plain,
        "You divide by one end's degree. Both ends of an edge count.": plain / degree[:, None],
        "You scale the columns only. Does the shape of your degrees broadcast?": plain / degree,
        "The square root is missing.": identity - edges / np.outer(degree, degree),
        "This is the normalised affinity. Subtract it from the identity.": identity - right,
        "The normalised affinity is subtracted, not added.": 2 * identity - right,
    }
    found = call(answer, edges)
    expect(found, right, mistakes, "The Laplacian")
    along, across = (f @ found @ f for f in (2.0 * group - 1, np.resize([1.0, -1.0], 8)))
    return (
        f"On a graph of two groups, fᵀLf is {along:.1f} for labels of ±1 that follow the groups, "
        f"and {across:.1f} for labels that cut across them."
    )
