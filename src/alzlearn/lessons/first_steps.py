"""Lesson 0's diagrams and checks: two kinds of error, cross-validation and a leak."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from alzlearn.lessons.checking import call, check, expect, expect_choice, split_conclusion
from alzlearn.plots.style import BLUE, ORANGE, RED, draw_grid, legend_below, panels

PALE, LIGHT_BLUE = "#d5dbe2", "#9ecae1"


def plot_rules(
    models: Mapping[str, BaseEstimator], X: pd.DataFrame, y: np.ndarray, title: str
) -> Figure:
    """Subjects by their two features, over the diagnosis that each fitted model gives the plane."""
    figure, axes = panels(len(models), (4.5, 3.4), title=title, sharex=True, sharey=True)
    sides = {"cmap": ListedColormap([BLUE, RED]), "alpha": 0.15, "response_method": "predict"}
    grid = {"eps": 0.2, "grid_resolution": 200}
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        DecisionBoundaryDisplay.from_estimator(model, X, ax=ax, **grid, **sides)
        for label, group, colour, marker in ((0, "healthy", BLUE, "o"), (1, "impaired", RED, "^")):
            ax.scatter(*X[y == label].to_numpy().T, s=12, color=colour, marker=marker, label=group)
        ax.set_title(name)
    legend_below(figure)
    return figure


def plot_folds(n_folds: int) -> Figure:
    """A diagram of cross-validation: each part of the subjects is tested in one round."""
    figure, (ax,) = panels(1, (6.5, 2.6), title="All the subjects, dealt into folds")
    numbers = pd.RangeIndex(1, n_folds + 1).astype(str)
    roles = np.where(np.eye(n_folds), "test", "train")
    rounds = pd.DataFrame(roles, "round " + numbers, "fold " + numbers)
    rounds[""] = "→ score " + numbers
    draw_grid(ax, rounds, {"test": ORANGE, "train": PALE})
    return figure


def plot_leak() -> Figure:
    """A diagram of which subjects each step sees, with a leak and without one."""
    steps = ["1. choose the features", "2. fit the model", "3. score it"]
    figure, axes = panels(2, (4.5, 1.9))
    cases = {"With a leak": "seen: the leak", "Without": "not seen"}
    for ax, (title, first) in zip(axes, cases.items(), strict=True):
        rows = [["seen", first], ["seen", "not seen"], ["not seen", "seen"]]
        table = pd.DataFrame(rows, steps, ["training subjects", "test subjects"])
        draw_grid(ax, table, {"seen": LIGHT_BLUE, "not seen": PALE, "seen: the leak": ORANGE})
        ax.set_title(title)
    return figure


@check
def check_error_rates(answer: Callable) -> str:
    truth = np.repeat([1, 1, 0, 0], [6, 4, 3, 27])
    predicted = np.repeat([1, 0, 1, 0], [6, 4, 3, 27])
    right = recall_score(truth, predicted, labels=[1, 0], average=None)
    mistakes = {
        "The two are swapped: sensitivity is about the patients.": right[::-1],
        "You divide by those who were called ill or healthy. Divide by those who are.": (
            precision_score(truth, predicted, labels=[1, 0], average=None)
        ),
        "You divide by everyone. Each share is of its own group.": np.array([6, 27]) / 40,
        "These are counts. Return shares.": [6, 27],
        "These are the shares of wrong answers.": 1 - right,
    }
    expect(call(answer, truth, predicted), right, mistakes)
    return (
        f"This made-up test has an accuracy of {np.mean(truth == predicted):.0%}, "
        f"and yet it misses {1 - right[0]:.0%} of the patients."
    )


@check
def check_fold_accuracies(answer: Callable) -> str:
    rng = np.random.default_rng(0)
    y, fold = rng.integers(2, size=80), rng.permutation(80) % 4
    X, model = rng.normal(size=(80, 3)) + y[:, None], KNeighborsClassifier(1)
    right = cross_val_score(model, X, y, cv=PredefinedSplit(fold))
    backwards = [(test, train) for train, test in PredefinedSplit(fold).split()]
    mistakes = {
        "The model was fitted on the subjects that it is tested on.": np.ones(4),
        "You fit on one fold and test on the rest. It is the other way round.": (
            cross_val_score(model, X, y, cv=backwards)
        ),
        "The last fold is missing. A `range` stops before its end.": right[:-1],
        "Return each fold's accuracy, not their mean.": right.mean(),
    }
    expect(call(answer, model, X, y, fold), right, mistakes)
    return f"On made-up subjects the four folds score from {right.min():.0%} to {right.max():.0%}."


@check
def check_audit(answer: Callable) -> str:
    rng = np.random.default_rng(0)
    y, noise = np.tile([0, 1], 30), rng.normal(size=(60, 1000))
    signal = noise + 1.2 * np.outer(y, np.arange(1000) < 10)
    reasons = {
        "real": "On pure noise you conclude “real”. Judge by the score that has no leak.",
        "not shown": "Here ten features do differ, and the score without a leak shows it.",
    }
    found = {}
    for X, conclusion in ((noise, "not shown"), (signal, "real")):
        choose, model = SelectKBest(k=10), LogisticRegression()
        leaky = cross_val_score(model, choose.fit_transform(X, y), y).mean()
        honest = cross_val_score(make_pipeline(choose, model), X, y).mean()
        mistakes = {
            "Both of your scores leak. Put the choice inside a pipeline for one.": [leaky, leaky],
            "Neither score leaks. For the first, choose on all the subjects.": [honest, honest],
            "The two scores are swapped.": [honest, leaky],
        }
        numbers, word = split_conclusion(call(answer, X, y), 2)
        expect(numbers, [leaky, honest], mistakes, "The pair of scores")
        expect_choice(word, conclusion, reasons)
        found[conclusion] = (leaky, honest)
    leaky, honest = found["not shown"]
    low, high = np.array(stats.binom.interval(0.95, len(y), 0.5)) / len(y)
    return (
        f"On pure noise the leak scores {leaky:.0%}. The honest test scores {honest:.0%}, which is "
        f"just guessing: with {len(y)} subjects, even a coin scores from {low:.0%} to {high:.0%}."
    )
