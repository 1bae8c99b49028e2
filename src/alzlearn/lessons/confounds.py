"""Notebook 8's diagrams and checks: a confound, ridge regression, and a fair shuffle."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from alzlearn.datasets.cohort import Cohort
from alzlearn.evaluation.intervals import measure_splits
from alzlearn.lessons.checking import call, check, expect, expect_choice, unpack, wrong
from alzlearn.plots.style import BLUE, CLASS_COLOURS, GREY, ORANGE, legend_below, panels


@check
def check_residuals(residuals: Callable) -> str:
    rng = np.random.default_rng(0)
    ages = rng.normal(70, 8, 30), rng.normal(78, 8, 6)
    volumes = [7 - 0.05 * age + rng.normal(0, 0.3, len(age)) for age in ages]

    def left(age: np.ndarray, volume: np.ndarray) -> list[np.ndarray]:
        line = LinearRegression().fit(age[:, None], volume)
        return [v - line.predict(a[:, None]) for a, v in zip(ages, volumes, strict=True)]

    found = call(residuals, ages[0], volumes[0], ages[1], volumes[1])
    train, test = unpack(found, "the training residuals", "the test residuals")
    right, on_all = left(ages[0], volumes[0]), left(np.concatenate(ages), np.concatenate(volumes))
    mistakes = {
        "The test subjects helped to fit your line. That is a leak.": on_all[0],
        "These are the line's values. A residual is the volume minus them.": volumes[0] - right[0],
    }
    expect(train, right[0], mistakes, "The first array")
    own_line = left(ages[1], volumes[1])[1]
    mistakes = {"The test subjects have a line of their own. Use the training line.": own_line}
    expect(test, right[1], mistakes, "The second array")
    return "No diagnosis went into the line, so none can leak out of it."


@check
def check_p_value(p_value: Callable) -> str:
    shuffled = np.arange(41, 60) / 100
    mistakes = {
        "The true labels count as one more shuffle: add 1 above and below the line.": 4 / 19,
        "A shuffle that ties with the true score counts against it. Use `>=`.": 4 / 20,
        "This counts the shuffles that scored lower. Count those that did as well.": 17 / 20,
    }
    expect(call(p_value, shuffled[15], shuffled), 5 / 20, mistakes, "The p-value")
    expect(call(p_value, 0.9, shuffled), 1 / 20, {}, "With no shuffle as high, the p-value")
    return "It is never 0: the smallest that 999 shuffles can give is 0.001."


@check
def check_what_remains(what_remains: Callable) -> str:
    cases = {"confound": (0.9, 0.52), "more": (0.88, 0.8), "nothing": (0.53, 0.5)}
    for word, (before, after) in cases.items():
        aucs = {(): before, ("age", "sex", "site"): after}

        def auc(covariates: list[str], aucs: dict = aucs) -> float:
            return aucs.get(tuple(sorted(covariates)), 0.7)

        found = call(what_remains, auc)
        if not isinstance(found, tuple | list) or len(found) != 3:
            raise wrong("Return three things: the two AUCs, and a word.")
        mistakes = {
            "The unadjusted AUC comes first.": [after, before],
            "Adjust for all three: age, sex and site.": [before, 0.7],
        }
        expect(found[:2], [before, after], mistakes, "The pair of AUCs")
        case = f"With {before} before and {after} after"
        reasons = {
            "confound": f"{case}, is a high score lost by adjusting?",
            "more": f"{case}, the adjusted score is near chance.",
            "nothing": f"{case}, the features do tell the groups apart at first.",
        }
        expect_choice(found[2], word, reasons)
    return "Only the adjusted score can tell a disease from a confound."


def draw_confound() -> Figure:
    """The two paths by which a diagnosis and a measurement can go together."""
    figure, (ax,) = panels(1, (5.6, 2.3))
    places = {"age, sex, site": (0.5, 0.85), "diagnosis": (0.12, 0.2), "features": (0.88, 0.2)}
    box = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": GREY}
    for name, place in places.items():
        ax.text(*place, name, ha="center", va="center", size=11, bbox=box)
    for start, end, colour, line in (
        ((0.39, 0.74), (0.18, 0.33), ORANGE, "-"),
        ((0.61, 0.74), (0.82, 0.33), ORANGE, "-"),
        ((0.23, 0.2), (0.78, 0.2), BLUE, "--"),
    ):
        style = {"arrowstyle": "-|>", "color": colour, "linewidth": 2, "linestyle": line}
        ax.annotate("", end, start, arrowprops=style)
    ax.text(0.25, 0.58, "who is recruited", ha="right", size=10)
    ax.text(0.75, 0.58, "ageing, scanners", ha="left", size=10)
    ax.text(0.5, 0.26, "the disease itself?", ha="center", size=10)
    ax.set_axis_off()
    return figure


def draw_residuals() -> Figure:
    """A simulated volume that depends on age alone, before and after the line is subtracted."""
    rng = np.random.default_rng(0)
    ill = np.repeat([0, 1], 60)
    age = rng.normal(66 + 12 * ill, 5)
    volume = 7 - 0.05 * age + rng.normal(0, 0.2, len(age))
    line = np.polynomial.Polynomial.fit(age, volume, 1)
    figure, axes = panels(2, (3.8, 2.9))
    views = {
        "As measured": (volume, line(age), "volume (mL)"),
        "After subtracting the line": (volume - line(age), 0 * age, "residual (mL)"),
    }
    for ax, (title, (values, trend, unit)) in zip(axes, views.items(), strict=True):
        for label, name in enumerate(("simulated controls", "simulated patients")):
            member = ill == label
            ax.scatter(age[member], values[member], 10, CLASS_COLOURS[label], label=name)
        ax.plot(age, trend, color="black", linewidth=1)
        ax.set(title=title, xlabel="age (years)", ylabel=unit)
    legend_below(figure)
    return figure


def penalty_aucs(ridge: Callable, cohort: Cohort, seed: int) -> pd.DataFrame:
    """The mean AUC of `ridge(X, y, penalty)` in 130 training subjects and in the others."""
    X, y = cohort.features.to_numpy(), 1.0 * (cohort.subjects["group"] != "HC").to_numpy()
    rng, rows = np.random.default_rng(seed), []
    for _ in range(20):
        is_new = rng.permutation(len(y)) >= 130
        scaled = (X - X[~is_new].mean(axis=0)) / X[~is_new].std(axis=0)
        for penalty in np.logspace(-2, 4, 13):
            scores = scaled @ ridge(scaled[~is_new], y[~is_new], penalty)
            rows.append((penalty, *measure_splits("auc", 1 * is_new, y, y, scores)[0]))
    columns = ["penalty", "training subjects", "new subjects"]
    return pd.DataFrame(rows, columns=columns).groupby("penalty").mean()
