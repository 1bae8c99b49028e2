"""Lesson 3: its diagrams, its saved model, and the checks of its exercises."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from alzlearn.compute.checks import UNLABELLED
from alzlearn.compute.files import atomic_path, write_csv
from alzlearn.datasets.cohort import Cohort
from alzlearn.evaluation.procedure import Outcome
from alzlearn.evaluation.results import scores, select
from alzlearn.evaluation.tasks import Task
from alzlearn.lessons.checking import call, check, expect
from alzlearn.lessons.forests import affinity, draw_links, grow_tree, laplacian
from alzlearn.manifold.reference import laplacian_svm
from alzlearn.plots.style import BLUE, CLASS_COLOURS, GREY, RED, colour, draw_roc, panels
from alzlearn.plots.words import with_labels

TOY_AXES = {"xticks": [], "yticks": [], "xlabel": "feature 1", "ylabel": "feature 2"}


def plot_likeness() -> Figure:
    """One subject's kernel: as a glow over the plane, and against the distance."""
    figure, (plane, curve) = panels(2, (4.0, 2.7))
    others = np.array([[0.4, 0.25], [-0.8, 0.6], [1.5, -0.9]])
    x, y = np.meshgrid(np.linspace(-2, 2, 90), np.linspace(-1.5, 1.5, 70))
    plane.contourf(x, y, np.exp(-(x**2 + y**2)), 20, cmap="Blues", vmax=1.6)
    plane.scatter(0, 0, marker="*", s=140, color="k")
    plane.set(title="Likeness to the starred subject", aspect="equal", **TOY_AXES)
    distances = np.linspace(0, 2.2, 100)
    curve.plot(distances, np.exp(-(distances**2)), color=BLUE)
    curve.set(
        xlabel="distance, in typical distances", ylabel="kernel", title="It fades with distance"
    )
    for name, point in zip("ABC", others, strict=True):
        distance = np.hypot(*point)
        for ax, at in ((plane, point), (curve, (distance, np.exp(-(distance**2))))):
            ax.scatter(*at, color=RED, zorder=3)
            ax.annotate(name, at, (4, 4), textcoords="offset points")
    return figure


def plot_margin() -> Figure:
    """An SVM's boundary and margin on made-up subjects, and the hinge loss that they pay."""
    figure, (plane, curve) = panels(2, (4.0, 2.7))
    label = np.arange(30) % 2
    X = np.random.default_rng(3).normal(0, 0.7, (30, 2)) + np.outer(2 * label - 1, [1, 0.3])
    svm = SVC(kernel="linear").fit(X, label)
    lines = {"levels": [-1, 0, 1], "colors": "k", "linestyles": [":", "-", ":"]}
    DecisionBoundaryDisplay.from_estimator(
        svm, X, eps=0.3, plot_method="contour", ax=plane, **lines
    )
    plane.scatter(*X.T, c=CLASS_COLOURS[label], s=22)
    plane.set(title="Boundary and margin (simulated)", **TOY_AXES)
    margins = (2 * label - 1) * svm.decision_function(X)
    ends = np.array([min(margins.min(), 0) - 0.5, 1, margins.max() + 0.3])
    curve.plot(ends, (1 - ends).clip(0), color=GREY, zorder=0)
    curve.scatter(margins, (1 - margins).clip(0), c=CLASS_COLOURS[label], s=22)
    curve.axvline(0, color="k", linewidth=1)
    curve.axvline(1, color="k", linestyle=":")
    curve.set(
        xlabel="y · f(x): how far on its own side",
        ylabel="hinge loss",
        title="What each subject pays",
    )
    return figure


def plot_decisions(
    X: np.ndarray,
    y: np.ndarray,
    truth: np.ndarray,
    models: Mapping[str, BaseEstimator],
    graph: np.ndarray | None = None,
) -> Figure:
    """Each fitted model's two sides of the plane, and the edges of a graph that it cuts."""
    title = "Simulated toy data. Only the large dots have a label"
    figure, axes = panels(len(models), (4.0, 2.8), title=title)
    sides = {"cmap": ListedColormap([BLUE, RED]), "alpha": 0.12, "response_method": "predict"}
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        DecisionBoundaryDisplay.from_estimator(model, X, eps=0.3, ax=ax, **sides)
        side = model.predict(X)
        if graph is not None:
            draw_links(ax, X, graph, side)
        sizes = np.where(y == UNLABELLED, 5, 70)
        ax.scatter(*X.T, s=sizes, c=CLASS_COLOURS[truth], zorder=3, linewidths=0)
        ax.set(title=f"{name}: {np.mean(side == truth):.0%} right", **TOY_AXES)
    return figure


def plot_roc(outcomes: Sequence[Outcome]) -> Figure:
    """ROC curves, averaged over the splits because each fit has its own scale of scores."""
    rows = with_labels(select(scores(outcomes), metric="auc")).assign(outcome=list(outcomes))
    groups = rows.groupby("data", sort=False)
    figure, axes = panels(len(groups), (3.6, 3.5), 2)
    grid, lines = np.linspace(0, 1, 201), {"as_printed": ":", "corrected": "--"}
    for ax, (data, group) in zip(axes, groups, strict=True):
        for row in group.itertuples():
            splits = row.outcome.predictions.groupby("split")
            curves = [roc_curve(split["truth"], split["score"])[:2] for _, split in splits]
            mean = np.mean([np.interp(grid, *curve) for curve in curves], axis=0)
            label = f"{row.system} (AUC {100 * row.value:.0f}%)"
            curve = pd.DataFrame({"false_positive_rate": grid, "sensitivity": mean})
            draw_roc(ax, curve, label, colour(row.method), lines.get(row.variant, "-"))
        ax.set_title(str(data), parse_math=False)
    return figure


def save_model(model: BaseEstimator, task: Task, cohort: Cohort, folder: Path) -> pd.DataFrame:
    """Fit on the whole task, and write model.joblib and its answers for those of neither class.

    Their score is the model's `decision_function`, which is positive for the later name, HC.
    """
    groups = np.array([*reversed(task.name.split(" vs ")), UNLABELLED], dtype=object)[task.y]
    model = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), model)
    model.fit(pd.DataFrame(task.X, columns=task.columns), groups)
    with atomic_path(folder / "model.joblib") as scratch:
        joblib.dump(model, scratch)
    table = cohort.subjects[[]].assign(
        group=cohort.groups,
        data_kind=task.data_kind,
        predicted=model.predict(cohort.features),
        score=model.decision_function(cohort.features),
    )
    rest = ~cohort.subjects["group"].isin(model.classes_)
    table = table[rest].rename_axis("subject").reset_index()
    write_csv(folder / "unlabelled.csv", table)
    return table


@check
def check_kernel(kernel: Callable) -> str:
    X, new = np.split(np.random.default_rng(0).normal(0, 3, (10, 4)), [6])
    pairs = pdist(X, "sqeuclidean")
    squared, typical = cdist(new, X, "sqeuclidean"), np.median(pairs)
    right = rbf_kernel(new, X, gamma=1 / typical)
    mistakes = {
        "Your median includes the zeros from each row to itself.": (
            np.exp(-squared / np.median(cdist(X, X, "sqeuclidean")))
        ),
        "The median must come from X alone, or new rows would change the kernel.": (
            np.exp(-squared / np.median(squared))
        ),
        "The distances must be squared.": np.exp(-np.sqrt(squared / typical)),
        "You divide by the mean, which one outlier can move.": np.exp(-squared / pairs.mean()),
        "The division by the median is missing.": np.exp(-squared),
        "The minus sign is missing: far rows must get a small value.": 1 / right,
    }
    expect(call(kernel, new, X), right, mistakes, "The kernel")
    expect(call(kernel, 1000 * new, 1000 * X), right, {}, "In other units, the kernel")
    return "Thanks to the median, the rows give the same kernel in metres as in millimetres."


@check
def check_modified_kernel(modified_kernel: Callable) -> str:
    # Two chains of points, side by side and unevenly spaced. The graph runs along each.
    X = np.array([(along, side) for side in (0, 1.5) for along in (0, 1, 1.8, 3, 4.1)])
    K, k, r = rbf_kernel(X, gamma=1), rbf_kernel(X + 0.2, X, gamma=1), 100.0
    L = laplacian(np.kron(np.eye(2), np.eye(5, k=1) + np.eye(5, k=-1)))
    inverse, identity = np.linalg.inv, np.eye(len(X))
    bracket = identity + r * L @ K
    modified = inverse(inverse(K) + r * L)
    mistakes = {
        "Small k stands outside the bracket, and capital K inside.": modified,
        "k must stand to the left of the inverse.": inverse(bracket) @ k,
        "Inside the bracket, L comes before K.": k @ inverse(bracket.T),
        "`*` multiplies entry by entry. A matrix product is `@`.": k * inverse(bracket),
        "Inside the bracket you multiply entry by entry.": k @ inverse(identity + r * L * K),
        "`/` and `** -1` work entry by entry. Use `np.linalg`.": k @ (1 / bracket),
        "`/` divides entry by entry. Use `np.linalg`.": k / bracket,
        "I is the identity matrix, not the number 1.": k @ np.linalg.pinv(1 + r * L @ K),
        "The inverse is missing.": k @ bracket,
        "r is missing.": k @ inverse(identity + L @ K),
    }
    right = k @ inverse(K) @ modified
    expect(call(modified_kernel, k, K, L, r), right, mistakes, "The modified kernel")
    expect(call(modified_kernel, k[:3], K, L, r), right[:3], {}, "For three rows, the result")
    before, after = (each[0, 4] / np.sqrt(each[0, 0] * each[4, 4]) for each in (K, modified))
    return (
        "The two ends of a chain are far apart, but joined by the graph. On a scale up to 1, "
        f"their likeness rises from {before:.2f} to {after:.2f}."
    )


@check
def check_nested_accuracy(nested_accuracy: Callable) -> str:
    # Pure noise. A setting is the one feature that a nearest-neighbour classifier looks at.
    X, y = np.random.default_rng(0).normal(size=(80, 100)), np.arange(80) % 2
    fold, settings = np.arange(80) // 20, list(range(100))

    def accuracy(setting: int, train: np.ndarray, test: np.ndarray) -> float:
        predicted = y[train][np.abs(X[test, setting][:, None] - X[train, setting]).argmin(axis=1)]
        return np.mean(predicted == y[test]) + 1e-9 * setting  # so that no two settings tie

    def table(pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        return np.array([[accuracy(each, *pair) for each in settings] for pair in pairs])

    tests = [fold == number for number in range(4)]
    outer, fitted = table([(~t, t) for t in tests]), table([(~t, ~t) for t in tests])
    inner, leaky = [], []
    for test in tests:
        others = [held for held in tests if held is not test]
        inner.append(table([(~test & ~held, held) for held in others]).mean(axis=0))
        leaky.append(table([(~held, held) for held in others]).mean(axis=0))

    def chosen_by(merits: list[np.ndarray] | np.ndarray) -> float:
        return outer[range(4), np.argmax(merits, axis=1)].mean()

    right, best = chosen_by(inner), outer.mean(axis=0).max()
    mistakes = {
        "This is the best setting's score, so the test folds have chosen it.": best,
        "Each test fold chooses its own setting. Choose without it.": chosen_by(outer),
        "You choose on the rows that were fitted. Hold an inner fold out.": chosen_by(fitted),
        "The inner fits train on the test fold. Leave it out of them too.": chosen_by(leaky),
        "This is the winner's inner score. Test it on the test fold.": np.max(inner, 1).mean(),
    }
    expect(call(nested_accuracy, accuracy, settings, fold), right, mistakes, "The accuracy")
    return (
        f"The check's data is pure noise. The best of its 100 settings claims {best:.0%}. Your "
        f"nested estimate is {right:.0%}, which on 80 rows is within luck of the true 50%."
    )


@check
def check_mlar(mlar: Callable) -> str:
    rng, truth = np.random.default_rng(0), np.arange(80) % 2
    X, X_new = np.split(scale(rng.normal(size=(80, 4)) + 2 * truth[:, None]), [60])
    y = np.where(np.isin(np.arange(60), [3, 8, 21, 30, 44, 57]), truth[:60], UNLABELLED)
    candidates, gamma_a, gamma_i = rng.integers(4, size=(8, 2, 2)), 0.05, 0.2
    leaves = np.column_stack([grow_tree(X, each) for each in candidates])
    S = affinity(leaves)
    L, degree = laplacian(S), S.sum(axis=1)

    def scores_with(M: np.ndarray, a: float = gamma_a, i: float = gamma_i) -> np.ndarray:
        return laplacian_svm(X, y, M, a, i)(X_new)

    right = scores_with(L)
    mistakes = {
        "The graph has no effect. Fit and score on the modified kernel.": scores_with(0 * L),
        "You penalise with the affinity, as the paper does. Use its Laplacian.": scores_with(S),
        "Set the affinity's diagonal to zero before you take its Laplacian.": scores_with(
            np.eye(60) - S / np.sqrt(np.outer(degree, degree))
        ),
        "r is γI over γA, not the other way round.": scores_with(L, i=gamma_a**2 / gamma_i),
        "The SVM needs C = 1 / (2γA).": scores_with(L, 0.5, 0.5 * gamma_i / gamma_a),
        "These are classes. Return the scores, from `decision_function`.": right > 0,
    }
    found = call(mlar, X, y, X_new, candidates, gamma_a, gamma_i)
    # LibSVM stops within a tolerance, so the same problem in another form ends a little elsewhere.
    if np.shape(found) != right.shape or not np.allclose(found, right, atol=0.005):
        expect(found, right, mistakes, "The array of the new rows' scores")
    return (
        "You have built MLAR. Its scores for 20 new simulated rows are the package's, and from six "
        f"labels it puts {np.sum((right > 0) == truth[60:])} of them in the right class."
    )
