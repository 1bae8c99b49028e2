"""Notebook 5: its figures, and the checks of an honest test."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from alzlearn.evaluation.tasks import Task
from alzlearn.lessons.checking import call, check, expect, expect_choice, unpack, wrong
from alzlearn.plots.style import BLUE, FAINT, GREY, ORANGE, draw_grid, legend_below, panels
from alzlearn.plots.words import data_label


def plot_copies(versions: Mapping[str, np.ndarray], noise: np.ndarray, task: Task) -> Figure:
    """A task's subjects under each scaling, and a noisy copy of each, in their main two axes."""
    data = data_label(task.dataset, task.simulated, task.name)
    figure, axes = panels(len(versions), (2.4, 3.2), len(versions), title=data)
    for ax, (name, rows) in zip(axes, versions.items(), strict=True):
        copies = rows + noise
        recognised = np.mean(pairwise_distances_argmin(copies, rows) == np.arange(len(rows)))
        # A table of one feature has no second component, and is drawn on the diagonal.
        plane = PCA(min(2, rows.shape[1]), random_state=0).fit(rows)
        (x, y), (copy_x, copy_y) = (plane.transform(each).T[[0, -1]] for each in (rows, copies))
        ax.scatter(copy_x, copy_y, s=8, color=GREY, alpha=0.5, label="noisy copies")
        ax.scatter(x, y, s=8, color=BLUE, label="subjects")
        title = name.replace(", ", ",\n")
        ax.set(title=f"{title}\n{recognised:.0%} recognised", xlabel="principal component 1")
    axes[0].set_ylabel("principal component 2")
    legend_below(figure)
    return figure


def draw_repeats() -> Figure:
    """Two repeats of a cross-validation, with a row for each fit."""
    rng, folds = np.random.default_rng(0), np.arange(4)[:, None]
    dealt = {f"Repeat {n}": rng.permutation(8) % 4 for n in (1, 2)}
    roles = {title: np.where(each == folds, "test", "train") for title, each in dealt.items()}
    return _draw_roles(roles, [f"fit {n}" for n in range(1, 5)])


def draw_leak() -> Figure:
    """One fold of subjects and their copies, split before the copying and after it."""
    honest = np.full((6, 8), "train")
    honest[0, [2, 6]], honest[1:, [2, 6]] = "test", ""  # a tested subject is never copied
    leaky = np.where(np.random.default_rng(1).permutation(48).reshape(6, 8) < 12, "test", "train")
    roles = {
        "Split, then copy:\nnothing of a tested subject is trained on": honest,
        "Copy, then split:\neach tested row has twins in training": leaky,
    }
    return _draw_roles(roles, ["original", *(f"copy {n}" for n in range(1, 6))])


def _draw_roles(roles: Mapping[str, np.ndarray], rows: list[str]) -> Figure:
    figure, axes = panels(len(roles), (4.5, 0.5 * len(rows)))
    for ax, (title, words) in zip(axes, roles.items(), strict=True):
        draw_grid(ax, pd.DataFrame(words, rows, list("ABCDEFGH")), {"test": ORANGE, "train": FAINT})
        ax.set(title=title, xlabel="subject")
    return figure


@check
def check_standardise(standardise: Callable) -> str:
    rng = np.random.default_rng(0)
    train, test = rng.normal(5, [1, 10, 100], (12, 3)), rng.normal(8, [1, 10, 100], (5, 3))
    found = unpack(call(standardise, train, test), "the training rows", "the test rows")
    fitted, on_all = StandardScaler().fit(train), StandardScaler().fit(np.vstack([train, test]))
    mistakes = {
        "The test rows are in your mean and SD. That is a leak.": on_all.transform(train),
        "Each column needs its own mean and SD: pass `axis=0`.": stats.zscore(train, axis=None),
        "Your SD divides by n − 1. Leave `ddof` at 0 here.": stats.zscore(train, ddof=1),
    }
    expect(found[0], fitted.transform(train), mistakes, "The first array")
    mistakes = {
        "The test rows use their own mean and SD, so each depends on the others.": (
            stats.zscore(test)
        ),
        "The test rows are not scaled.": test,
    }
    expect(found[1], fitted.transform(test), mistakes, "The second array")
    return "The test rows do not end at mean 0, and should not: new subjects would not either."


@check
def check_standard_error(standard_error: Callable) -> str:
    scores = np.random.default_rng(0).normal(0.8, 0.1, 100)
    naive = stats.sem(scores)
    right = naive * np.sqrt(1 + 100 * 10 / 90)
    mistakes = {
        "This treats the folds as independent. The second term is missing.": naive,
        "The ratio is upside down: test subjects over training subjects.": naive * np.sqrt(901),
        "This is the variance. The square root is missing.": right**2,
        "Your variance divides by J. Pass `ddof=1`.": right * np.sqrt(0.99),
    }
    expect(call(standard_error, scores, 90, 10), right, mistakes, "The standard error")
    return f"For 10 repeats of 10 folds it is {right / naive:.1f} times the usual standard error."


@check
def check_leak_free_fold(leak_free_fold: Callable) -> str:
    # Subject k's features equal k and the noise is below 1, so each row tells where it came from.
    rng, subjects = np.random.default_rng(0), np.arange(10)
    X, y = np.outer(subjects, [1.0, 1.0]), np.array([0, 1, 1, 0, 0, 1, 0, 1, 1, 0])
    is_test = np.isin(subjects, [1, 4, 8])
    found = call(leak_free_fold, X, y, is_test, lambda a: a + rng.uniform(0.1, 0.9, np.shape(a)))
    rows, labels, test = unpack(found, "X_train", "y_train", "X_test")
    if rows.shape[1:] != (2,) or labels.shape != (len(rows),):
        raise wrong("X_train needs one row a subject or copy, and y_train one label for each.")
    origin = rows[:, 0].astype(int)
    if np.isin(origin, subjects[is_test]).any():
        raise wrong(
            "A test subject, or a copy of one, is among the training rows. That is the leak."
        )
    if not np.array_equal(test, X[is_test]):
        raise wrong("X_test must be the test subjects as they are: no noise and no copies.")
    if sorted(origin[rows[:, 0] == origin]) != list(subjects[~is_test]):
        raise wrong("Each training subject must be there once without noise.")
    if sorted(origin) != list(subjects[~is_test].repeat(6)):
        raise wrong("Each training subject needs five noisy copies, each made from the clean row.")
    if len(np.unique(rows, axis=0)) < len(rows):
        raise wrong("Your copies are alike. Each needs its own call of `add_noise`.")
    if not np.array_equal(labels, y[origin]):
        raise wrong("The labels are not in the rows' order. `np.tile` and `np.repeat` differ.")
    return f"7 training subjects give {len(rows)} rows, and none comes from the 3 test subjects."


@check
def check_shuffle_test(shuffle_test: Callable) -> str:
    y = 1 * (np.arange(120) < 36)
    X = np.random.default_rng(0).normal(size=(120, 20)) + y[:, None]
    honest, leaky = (partial(_cross_validated, X, copies_first=first) for first in (False, True))
    alarm = (
        "You accuse an honest procedure. Give it shuffled labels, and leave room for luck: a mean "
        "AUC a little above 0.5 is no alarm."
    )
    expect_choice(call(shuffle_test, honest, y), "passes", {"leaks": alarm})
    missed = "You pass a procedure whose AUC on shuffled labels is far above 0.5."
    expect_choice(call(shuffle_test, leaky, y), "leaks", {"passes": missed})
    shuffled = np.random.default_rng(1).permutation(y)
    return (
        f"On simulated subjects with true labels, two procedures have AUCs of {honest(y):.2f} and "
        f"{leaky(y):.2f}. On shuffled labels they have {honest(shuffled):.2f} and "
        f"{leaky(shuffled):.2f}, which gives the second away: it makes its copies before the split."
    )


def _cross_validated(X: np.ndarray, y: np.ndarray, copies_first: bool) -> float:
    if copies_first:
        X, y = np.tile(X, (6, 1)), np.tile(y, 6)
        X += np.random.default_rng(0).normal(0, 0.2, X.shape)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return float(cross_val_score(SVC(), X, y, cv=folds, scoring="roc_auc").mean())
