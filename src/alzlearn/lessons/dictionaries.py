"""Notebook 4: its figures, the crossing of readings, and the checks of a student's own NDDL."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.linalg import lstsq
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from alzlearn.dictionary import DDL, NDDL, SharedDictionary, reference, sparse_code
from alzlearn.evaluation.procedure import Method, Outcome, evaluate
from alzlearn.evaluation.protocols import Experiment
from alzlearn.evaluation.results import scores
from alzlearn.lessons.checking import call, check, expect, wrong
from alzlearn.plots.style import GREY, RED, SKY, panels
from alzlearn.workflow.run import Run

# The rounds of alternation, and the steps of sparse coding, that the exercises ask for.
N_ROUNDS, N_STEPS = 10, 100


def plot_stack(widths: Sequence[int]) -> Figure:
    """A diagram of stacked dictionaries, from an image of `widths[0]` pixels to its sparse code."""
    figure, (ax,) = panels(1, (8.0, 2.9))
    names = ["image $x$", "code $z_1$", "code $z_2$", "sparse code $z$"]
    rng = np.random.default_rng(0)
    for at, (name, width) in enumerate(zip(names, widths, strict=True)):
        n_cells, is_last = max(round(24 * width / widths[0]), 5), at == len(widths) - 1
        shades = rng.uniform(0.25, 1, n_cells) * (np.arange(n_cells) % 3 == 1 if is_last else 1)
        edges = np.arange(n_cells + 1) - n_cells / 2
        ax.pcolormesh(
            [at - 0.07, at + 0.07], edges, shades[:, None],
            cmap="Blues" if at else "Greys", vmin=0, vmax=1.2, edgecolors=GREY, linewidth=0.4,
        )  # fmt: skip
        ax.text(at, -13.5, f"{name}\n{width} values", ha="center", va="top")
        if at:
            arrows = ((2, at - 0.87, at - 0.13, "k"), (-2, at - 0.13, at - 0.87, RED))
            for height, start, end, shade in arrows:
                style = {"arrowstyle": "->", "color": shade, "linewidth": 1.2}
                ax.annotate("", (end, height), (start, height), arrowprops=style)
            ax.text(at - 0.5, 3, "find few weights" if is_last else "find weights", ha="center")
            ax.text(
                at - 0.5, -3, f"rebuild from the\natoms of $D_{at}$", ha="center", va="top", c=RED
            )
    ax.set(xlim=(-0.3, len(widths) - 0.6), ylim=(-18, 13))
    ax.set_axis_off()
    return figure


def plot_code(image: np.ndarray, code: np.ndarray, atoms: np.ndarray, title: str) -> Figure:
    """A flat square image, its weight on each atom, and the image that those weights give."""
    figure, (left, middle, right) = panels(3, (3.1, 2.6), title=title)
    for ax, name, pixels in ((left, "the image", image), (right, "rebuilt", code @ atoms)):
        ax.imshow(pixels.reshape(isqrt(len(image)), -1), cmap="gray_r", vmin=0, vmax=1)
        ax.set_title(name)
        ax.set_axis_off()
    middle.vlines(range(1, len(code) + 1), 0, code, color=SKY)
    middle.axhline(0, color="k", linewidth=0.5)
    used = f"{np.count_nonzero(code)} of {len(code)} atoms used"
    middle.set(title=used, xlabel="atom", ylabel="weight")
    return figure


def plot_image_rows(rows: Mapping[str, np.ndarray], title: str, *, atoms: bool = False) -> Figure:
    """A strip of square images for each array of flat rows. Atoms are drawn with their sign."""
    figure, axes = panels(len(rows), (9.0, 1.0), 1, title)
    for ax, (name, images) in zip(axes, rows.items(), strict=True):
        side = isqrt(images.shape[1])
        if atoms:
            images = images / np.abs(images).max(axis=1, keepdims=True)
        # A blank column keeps neighbours apart.
        gaps = ((0, 0), (0, 0), (0, 1))
        strip = np.hstack(
            list(np.pad(images.reshape(-1, side, side), gaps, constant_values=np.nan))
        )
        ax.imshow(strip, cmap="RdBu_r" if atoms else "gray_r", vmin=-atoms, vmax=1)
        ax.set_title(name, loc="left", fontsize=10)
        ax.set_axis_off()
    return figure


def try_readings(
    run: Run,
    experiment: Experiment,
    dictionaries: Mapping[tuple[str, str], DDL],
    classifiers: Mapping[str, tuple[BaseEstimator, bool]],
    only: Container[tuple[str, str, str]] | None = None,
) -> pd.DataFrame:
    """Score each dictionary with each classifier, or `only` some pairs, and keep them in the run.

    A dictionary is learnt once for all its classifiers, each of which comes with whether it is
    trained on the noisy copies too. The scores name it as their `setting`.
    """
    wanted: dict[tuple[str, str], list[str]] = {}
    for key, dictionary in dictionaries.items():
        for name, (_, sees_copies) in classifiers.items():
            if (dictionary.n_copies or not sees_copies) and (only is None or (*key, name) in only):
                wanted.setdefault(key, []).append(name)
    shared = [
        Method(*key, SharedDictionary(dictionaries[key], [classifiers[name] for name in names]))
        for key, names in wanted.items()
    ]
    fits = evaluate([experiment], shared, run.parameters["seed"], run.cache)

    outcomes = []
    for fit, names in zip(fits, wanted.values(), strict=True):
        for name, predicted in zip(names, np.transpose(fit.predicted.tolist()), strict=True):
            outcomes.append(replace(fit, setting=name, predicted=predicted))
            # results.csv has both parts of a reading in its variant.
            method = replace(fit.method, variant=f"{fit.method.variant}_and_{name}")
            run.keep([replace(fit, method=method, predicted=predicted)])
    return scores(outcomes)


def beside_each_seed(outcome: Outcome, seeded: list[Experiment]) -> Outcome:
    """A single fit's predictions, repeated so that they pair with those of every seed."""
    (experiment,) = (each for each in seeded if each.task is outcome.experiment.task)
    n_seeds = len(experiment.splits)
    predicted, score = np.tile(outcome.predicted, n_seeds), np.tile(outcome.score, n_seeds)
    return replace(outcome, experiment=experiment, predicted=predicted, score=score)


@check
def check_alternate(alternate: Callable) -> str:
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(20, 8)), rng.normal(size=(3, 8))
    codes, right, projected = reference.dense_codes(X, D), reference.alternate(X, D), X @ D.T
    mistakes = {
        "These are the codes. Go on to the dictionary that suits them.": codes,
        "The dictionary has not changed.": D,
        "A transpose undoes D only if its atoms are orthonormal.": lstsq(projected, X)[0],
        "A transpose does not undo Z. Solve for the dictionary.": codes.T @ X,
        "A transpose is not an inverse: both steps are least squares.": projected.T @ X,
    }
    expect(call(alternate, X, D), right, mistakes, "The new dictionary")
    before, after = (np.sum((X - codes @ atoms) ** 2) for atoms in (D, right))
    return f"On random rows, the new atoms lower the error from {before:.0f} to {after:.0f}."


@check
def check_descend(descend: Callable) -> str:
    rng = np.random.default_rng(0)
    Z, X, D = rng.normal(size=(3, 4)), rng.normal(size=(3, 9)), rng.normal(size=(4, 9))
    move = 0.01 * 2 * (X - Z @ D) @ D.T
    mistakes = {
        "You step uphill. Move against the gradient.": Z - move,
        "Your step is half as long as it should be: a square's derivative has a 2.": Z + move / 2,
        "This is the move. Return the codes after it.": move,
        "The step size is missing.": Z + move / 0.01,
    }
    expect(call(descend, Z, X, D, 0.01), Z + move, mistakes, "The array of codes")
    before, after = (np.sum((X - codes @ D) ** 2) for codes in (Z, Z + move))
    return f"One step lowers the error from {before:.1f} to {after:.1f}."


@check
def check_shrink(shrink: Callable) -> str:
    z = np.array([-3.0, -0.5, 0.0, 0.2, 0.8, 2.5])
    mistakes = {
        "Large weights must shrink too, not only small ones vanish.": [-3, 0, 0, 0, 0, 2.5],
        "Negative weights lose their sign.": [2.2, 0, 0, 0, 0, 1.7],
        "Negative weights vanish. They should move up towards zero.": [0, 0, 0, 0, 0, 1.7],
        "Small weights overshoot. They must stop at zero.": [-2.2, 0.3, 0, -0.6, 0, 1.7],
        "This is what should be taken away, not what is left.": z.clip(-0.8, 0.8),
    }
    expect(call(shrink, z, 0.8), [-2.2, 0, 0, 0, 0, 1.7], mistakes)
    expect(call(shrink, z, 0.1), reference.shrink(z, 0.1), {}, "With other amounts, the result")
    return "Small weights become exactly zero, which is what makes a code sparse."


@check
def check_sparse_codes(sparse_codes: Callable) -> str:
    rng, alpha = np.random.default_rng(0), 5
    X, D = rng.normal(size=(3, 60)), rng.normal(size=(6, 60))
    step, right = 0.5 / np.linalg.norm(D, 2) ** 2, reference.sparse_codes(X, D, alpha, N_STEPS)
    overshrunk, dense = reference.sparse_codes(X, D, alpha / step), reference.dense_codes(X, D)
    mistakes = {
        "Shrink by `step` times `alpha`, not by `alpha`.": overshrunk,
        "These are the codes of least squares. Shrink after each step.": dense,
        "Shrink last: a step of descent moves the zeros again.": (
            right + 2 * step * (X - right @ D) @ D.T
        ),
        "This is one turn. Start each from the codes of the one before.": (
            reference.sparse_codes(X, D, alpha, 1)
        ),
    }
    expect(call(sparse_codes, X, D, alpha), right, mistakes, "The array of codes")
    gap = np.abs(right - sparse_code(X, D, alpha)).max()
    return (
        f"Your codes keep {np.count_nonzero(right)} of {right.size} weights, and differ from those "
        f"of the package's `sparse_code` by at most {gap:.4f}."
    )


@check
def check_learn_sparse(learn_sparse: Callable) -> str:
    # Each row is one of three hidden atoms, times a weight.
    rng = np.random.default_rng(0)
    hidden = normalize(rng.normal(size=(3, 6)))
    X = rng.normal(0, 2, (60, 1)) * hidden[np.arange(60) % 3] + rng.normal(0, 0.05, (60, 6))
    D = normalize(hidden + rng.normal(0, 0.4, (3, 6)))
    found, right = call(learn_sparse, X, D, 1.0), reference.learn_sparse(X, D, 1, N_ROUNDS, N_STEPS)
    if np.shape(found) == D.shape and not np.allclose(np.linalg.norm(found, axis=1), 1):
        raise wrong("Each atom, which is a row, must end with length 1.")
    dense = D
    for _ in range(N_ROUNDS):
        dense = normalize(reference.alternate(X, dense))
    mistakes = {
        "The dictionary has not changed.": D,
        "This is one round. Start each from the atoms that the round before gave.": (
            reference.learn_sparse(X, D, 1, 1, N_STEPS)
        ),
        "Your codes are those of least squares. Find them with `sparse_codes`.": dense,
    }
    expect(found, right, mistakes, "The dictionary")
    before, after = (np.abs(atoms @ hidden.T).max(axis=0).mean() for atoms in (D, right))
    return (
        f"On rows made from three hidden atoms, yours match those with a cosine of {after:.2f}, "
        f"up from {before:.2f}. Sparsity picks out the atoms, where a dense layer finds their span."
    )


@check
def check_stack(stack: Callable) -> str:
    X, starts = _small_problem()
    found, right = call(stack, X, starts, 0.2, np.sinh), _layers(X, starts, np.sinh)
    if not isinstance(found, list | tuple) or len(found) != len(starts):
        raise wrong("Return a list with one dictionary for each of `starts`, the sparse one last.")
    straight = _layers(X, starts, np.positive)
    for at, start in enumerate(starts):
        mistakes = {
            f"Dictionary {at + 1} is still its start.": start,
            "A layer's codes must pass through `undo` before the next gets them.": straight[at],
        }
        if at == 0:
            mistakes["The first layer got one round, not ten."] = reference.alternate(X, start)
        expect(found[at], right[at], mistakes, f"Dictionary {at + 1}")
    return "That is DDL: each layer is learnt alone, and none is revisited."


@check
def check_nddl(nddl: Callable) -> str:
    X, starts = _small_problem()
    X, X_new = X[:30], X[30:]

    def codes(train: np.ndarray, new: np.ndarray = X_new, undo: Callable = np.sinh) -> np.ndarray:
        return reference.encode(new, _layers(train, starts, np.sinh), 0.2, [undo] * 2, N_STEPS)

    add_noise = _noise(0.1)
    rows = np.vstack([X, *(add_noise(X) for _ in range(5))])
    mistakes = {
        "The dictionaries were learnt without the noisy copies. That is DDL.": codes(X),
        "The clean rows belong among the training rows too.": codes(rows[30:]),
        "Your five copies are alike. Each needs its own call of `add_noise`.": codes(
            np.vstack([X, *[rows[30:60]] * 5])
        ),
        "The new rows helped to learn the dictionaries. That is a leak.": codes(
            np.vstack([rows, X_new])
        ),
        "New rows are encoded as they are, with no noise.": codes(rows, add_noise(X_new)),
        "New rows must pass through `undo` too.": codes(rows, undo=np.positive),
    }
    found = call(nddl, X, X_new, _noise(0.1), starts, 0.2, np.sinh)
    expect(found, codes(rows), mistakes, "The array of codes")
    return (
        "With one nearest neighbour on small digits, your NDDL scores {:.0%}, and the package's "
        "{:.0%} when it alternates too. With the SVD it scores {:.0%}.".format(*on_digits(nddl))
    )


def on_digits(nddl: Callable) -> list[float]:
    """The accuracy of a student's NDDL, and of the package's with each solver, on 8 × 8 digits."""
    X, y = load_digits(return_X_y=True)
    X, rng, layers = X / 16, np.random.default_rng(0), (32, 16, 8)
    shapes = zip(layers, (64, *layers), strict=False)
    starts = [normalize(rng.normal(size=shape)) for shape in shapes]
    codes = [call(nddl, X[::4], X, _noise(0.25), starts, 0.2, np.positive)]
    package = NDDL(layers, unit=1.0, gaussian=0.25, impulse=0, uniform=0, random_state=0)
    for solver in ("alternating", "svd"):
        codes.append(package.set_params(solver=solver).fit(X[::4]).transform(X))
    return [KNeighborsClassifier(1).fit(Z[::4], y[::4]).score(Z[1::2], y[1::2]) for Z in codes]


def _small_problem() -> tuple[np.ndarray, list[np.ndarray]]:
    rng = np.random.default_rng(0)
    starts = [normalize(rng.normal(size=shape)) for shape in ((6, 8), (4, 6), (3, 4))]
    return rng.normal(0, 0.3, (35, 8)), starts


def _layers(X: np.ndarray, starts: list[np.ndarray], undo: Callable) -> list[np.ndarray]:
    return reference.learn_layers(X, starts, 0.2, [undo] * 2, N_ROUNDS, N_STEPS)


def _noise(sd: float) -> Callable[[np.ndarray], np.ndarray]:
    rng = np.random.default_rng(1)
    return lambda rows: rows + rng.normal(0, sd, np.shape(rows))
