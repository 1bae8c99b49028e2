"""Lesson 6: its diagram, its parts of the image sets, and the checks of its exercises."""

from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller
from pathlib import Path

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.linalg import fractional_matrix_power
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from alzlearn.datasets.images import ImageSet, load_images
from alzlearn.dictionary.convolutional.patches import PatchLayer
from alzlearn.evaluation.protocols import Experiment, hold_out
from alzlearn.evaluation.tasks import Task, image_task
from alzlearn.lessons.checking import call, check, expect
from alzlearn.plots.style import ORANGE

SHAPES = {784: (28, 28), 1024: (32, 32), 3072: (32, 32, 3)}
STAGES = {
    "I": "1. Cut into patches",
    "a": "2. Match an atom",
    "b": "3. Keep strong matches",
    "c": "4. Pool",
}


def plot_patch_layer(layer: PatchLayer, image: np.ndarray) -> Figure:
    """Follow a grey image, scaled from 0 to 1, through two atoms of a first layer."""
    maps = image[None, :, :, None].astype(np.float32)
    rows, columns = (
        np.eye(windows.shape[1], dtype=np.float32)
        for windows in (layer.row_windows, layer.column_windows)
    )
    codes = replace(layer, row_windows=rows, column_windows=columns).pooled_codes(maps)[0] ** 2
    pooled, atoms = layer.pooled_codes(maps)[0] ** 2, layer.atoms_as_patches()[..., 0]
    # Atoms that vary most from one pixel to the next show the least to the eye.
    roughness = sum(np.abs(np.diff(atoms, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2))
    shown = np.argsort(roughness / atoms.std(axis=(1, 2)))[:2]

    figure = Figure(figsize=(8, 3.1), layout="constrained")
    axes = figure.subplot_mosaic("Iabc;Idef", width_ratios=(2, 1, 1, 1))
    axes["I"].imshow(image, cmap="Greys")
    top, left = np.unravel_index(codes[..., shown[0]].argmax(), codes.shape[:2])
    corner, (height, width) = (float(left) - 0.5, float(top) - 0.5), layer.patch
    axes["I"].add_patch(Rectangle(corner, width, height, fill=False, color=ORANGE, linewidth=2))
    for k, (first, second, third) in zip(shown, (list("abc"), list("def")), strict=True):
        axes[first].imshow(atoms[k], cmap="RdBu_r", norm=CenteredNorm())
        axes[second].imshow(codes[..., k], cmap="Greys", vmin=0)
        axes[third].imshow(pooled[..., k], cmap="Greys", vmin=0)
    for name, ax in axes.items():
        ax.set(title=STAGES.get(name, ""), xticks=[], yticks=[])
        ax.spines[:].set_visible(True)
        if name != "I":
            ax.annotate("→", (-0.1, 0.5), xycoords="axes fraction", ha="center", va="center")
    return figure


def load_image_set(name: str, data: Path) -> ImageSet:
    """As `load_images`, with "cifar10_colour" for colour, which is kept as bytes to save memory."""
    if not name.endswith("_colour"):
        return load_images(name, data)
    images = load_images(name.removesuffix("_colour"), data, colour=True)
    levels = np.rint(np.multiply(images.X, 255, out=images.X), out=images.X)
    return replace(images, X=levels.astype(np.uint8))


def small_test(images: ImageSet, n_train: int, n_test: int, protocol: str) -> Experiment:
    """Train on a fixed random part of the training images, and test on a fixed part of the rest."""
    rng = np.random.default_rng(0)
    train = rng.permutation(images.n_train)[:n_train]
    test = rng.permutation(np.arange(images.n_train, len(images.y)))[:n_test]
    return hold_out(image_task(images).take(np.concatenate([train, test])), protocol, len(train))


def on_images(model: BaseEstimator, task: Task) -> Pipeline:
    """The model behind a step that turns the task's rows of pixels back into images."""
    reshape = methodcaller("reshape", -1, *SHAPES[task.X.shape[1]])
    return make_pipeline(FunctionTransformer(reshape), model)


@check
def check_left_out_scores(left_out_scores: Callable) -> str:
    K = rbf_kernel(np.random.default_rng(0).normal(size=(6, 2)))
    y, ridge = np.array([1.0, -1, 1, 1, -1, -1]), 0.3

    def refitted(ridge: float) -> np.ndarray:
        fits = [(i, np.delete(np.arange(6), i)) for i in range(6)]
        system = K + ridge * np.eye(6)
        return np.array([K[i, o] @ np.linalg.solve(system[o][:, o], y[o]) for i, o in fits])

    right, a = refitted(ridge), np.linalg.solve(K + ridge * np.eye(6), y)
    mistakes = {
        "These are the scores of a fit that has seen each row's own label.": K @ a,
        "This is how far each score misses its label. Return the score.": y - right,
        "The division by the diagonal of the inverse is missing.": y - a,
        "The ridge is missing.": refitted(0),
    }
    expect(call(left_out_scores, K, y, ridge), right, mistakes, "The scores")
    return "One inverse gave what the check needed six separate fits for."


@check
def check_whitened(whitened: Callable) -> str:
    rng = np.random.default_rng(0)
    patches, floor = 5 + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)), 0.2
    centred, covariance = patches - patches.mean(axis=0), np.cov(patches.T)
    floored = covariance + floor * np.eye(3)
    whitener = fractional_matrix_power(floored, -0.5)
    mistakes = {
        "Subtract the mean patch first.": patches @ whitener,
        "Divide by the square root of each variance.": centred @ np.linalg.inv(floored),
        "The floor is missing.": centred @ fractional_matrix_power(covariance, -0.5),
        "Rotate back to pixels at the end.": centred @ whitener @ np.linalg.eigh(covariance)[1],
    }
    expect(call(whitened, patches, floor), centred @ whitener, mistakes, "The result")
    return "Fine detail now counts about as much as overall brightness."


@check
def check_pooled_code(pooled_code: Callable) -> str:
    rng = np.random.default_rng(0)
    patches, atoms, threshold = rng.normal(size=(7, 4)), np.eye(4)[:3], 0.3
    matches, cuts = patches @ atoms.T, threshold * np.linalg.norm(patches, axis=1)[:, None]
    both = np.hstack([matches, -matches])
    right = (both - cuts).clip(0).mean(axis=0)
    mistakes = {
        "Scale the threshold by each patch's length.": (both - threshold).clip(0).mean(axis=0),
        "Threshold first, then pool.": (both - cuts).mean(axis=0).clip(0),
        "The negative matches are missing.": right[:3],
        "Pool by the mean, not the maximum.": (both - cuts).clip(0).max(axis=0),
    }
    expect(call(pooled_code, patches, atoms, threshold), right, mistakes, "The code")
    return "The code says which strokes are in the window, and no longer just where."
