"""Deep dictionaries that see patches: an image classifier with no back-propagation."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array, check_random_state, gen_batches
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from alzlearn.compute.checks import (
    UNLABELLED,
    PartlyLabelledMixin,
    check_amount,
    check_choice,
    check_count,
    check_layers,
    split_labels,
)
from alzlearn.dictionary.convolutional import kernel_ridge
from alzlearn.dictionary.convolutional.patches import PatchEncoder
from alzlearn.dictionary.noise import Noise

N_EXAMPLES = 2000  # images from which the layers are learnt
MIN_SIDE, MAX_SIDE = 4, 128
MAX_IMAGES = 250_000  # noisy copies included
N_EXAMINED = 500  # images whose brightness and contrast stand for a batch's
SAME_EXTREME = 0.02  # of the training range
WIDEST = 10  # times the training range; noise alone does not reach it


@dataclass(eq=False, repr=False)
class ConvDictionaryClassifier(PartlyLabelledMixin, PatchEncoder, BaseEstimator):
    """Layers of dictionaries learnt on patches, one after another, then a ridge classifier.

    Only the classifier sees the labels, so images that are marked -1 (unlabelled) still teach the
    layers. Images have 4 to 128 pixels a side. They may be in any unit, but in the same one
    throughout: `predict` refuses images that are evidently in another.

    Parameters
    ----------
    layers : sequence of int, default=(64, 512)
        The number of atoms in each layer, up to 4,096.
    n_channels : int, default=256
        Principal components kept of the last layer's codes, in each of its 4 x 4 windows.
    threshold : float or None, default=0.1
        A code is what the match with an atom exceeds this share of the patch's length by. 0 only
        parts the two signs; None leaves the layers linear.
    whiten : bool, default=True
        Whether patches are whitened before they are matched.
    damping : float, default=0.01
        In the first layer, whitening does not amplify what varies less than this share of the
        mean variance. More suits images whose finest detail means nothing.
    n_iterations : int, default=5
        Rounds of dictionary learning. With 0 the atoms are random patches.
    head : {"kernel", "linear"}, default="kernel"
        The kind of ridge regression that classifies the codes.
    alpha : float, default=0.03
        The kernel head's ridge penalty. The linear head, which needs more, gets ten times it.
    flips : bool, default=False
        Average each image's codes with those of its mirror image. Right for photographs of
        objects; wrong for writing, or wherever left and right differ in meaning.
    n_copies : int, default=0
        Noisy copies of each training image, seen by the layers and the classifier.
    gaussian, impulse, uniform : float, default=0.0
        The copies' noise: an SD in the images' unit, the share of values that are set to an
        extreme, and an upper bound in the images' unit.
    random_state : int, RandomState or None, default=None
        Draws the patches, the first atoms and the noise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    atoms_ : ndarray of shape (n_atoms, height, width) or (n_atoms, height, width, 3)
        The first layer's atoms, as patches.
    layers_ : list of PatchLayer

    References
    ----------
    Coates, Lee and Ng (2011), An analysis of single-layer networks in unsupervised feature
    learning. Coates and Ng (2011), The importance of encoding versus training with sparse coding
    and vector quantization. A layer follows their recipe.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> images, digits = load_digits().images, load_digits().target
    >>> model = ConvDictionaryClassifier((8, 32), random_state=0).fit(images[:200], digits[:200])
    >>> model.score(images[200:300], digits[200:300]) > 0.85
    True
    """

    _: KW_ONLY
    head: str = "kernel"
    alpha: float = 0.03
    n_copies: int = 0
    gaussian: float = 0.0
    impulse: float = 0.0
    uniform: float = 0.0
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the layers from all the images, then the classifier from the labelled ones.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, 3)
            At most 250,000 images, noisy copies included.
        y : array-like of shape (n_images,)
            Each image's class, or -1 if it has none.
        """
        self._check_parameters()
        images = as_images(X, most=MAX_IMAGES // (1 + self.n_copies))
        is_labelled, self.classes_, known = split_labels(y)
        check_consistent_length(images, is_labelled)
        classes = np.full(len(images), UNLABELLED)
        classes[is_labelled] = known
        self.image_shape_ = images.shape[1:]
        self.range_ = float(images.min()), float(images.max())
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        # Row r stands for image r % n, and is a noisy copy of it from n on.
        rows = rng.permutation(len(images) * (1 + self.n_copies))
        chosen = rows[:N_EXAMPLES]
        examples = self._training_maps(images, chosen, rng)
        groups = 2 * classes[chosen % len(images)] + (chosen >= len(images))
        self._unit = PixelUnit(examples, groups, self.range_)
        self._learn_codes(examples, rng)
        atoms = self.layers_[0].atoms_as_patches()
        self.atoms_ = atoms[..., 0] if atoms.shape[-1] == 1 else atoms
        rows = rows[is_labelled[rows % len(images)]]
        width = self._encode(examples[:1]).shape[1]
        codes = np.empty((len(rows), width), np.float32)
        for part in gen_batches(len(rows), N_EXAMPLES):
            codes[part] = self._encode(self._training_maps(images, rows[part], rng))
        self.mean_code_ = codes.mean(axis=0, dtype=float).astype(np.float32)
        codes -= self.mean_code_
        self._fit_head(normalize(codes, copy=False), classes[rows % len(images)])
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score each image and class: near +1 for the right one and -1 for the others.

        With two classes the shape is (n_images,), and it holds the second's scores.
        """
        check_is_fitted(self)
        images = as_images(X)
        if images.shape[1:] != self.image_shape_:
            raise ValueError(
                f"The images' height, width and channels are {images.shape[1:]}, but the model "
                f"was fitted on {self.image_shape_}. Resize them to match."
            )
        self._unit.check(images)
        scores = np.empty((len(images), len(self.classes_)), np.float32)
        for part in gen_batches(len(images), N_EXAMPLES):
            codes = self._encode(rescaled(images[part], self.range_))
            codes = normalize(codes - self.mean_code_)
            if self.training_codes_ is None:
                scores[part] = codes @ self.weights_
            else:
                scores[part] = kernel_ridge.predict(codes, self.training_codes_, self.weights_)
        scores += self.intercept_
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each image's class, with shape (n_images,)."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _training_maps(
        self, images: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        chosen, copies = images[rows % len(images)].astype(float), rows >= len(images)
        noise = Noise(self.gaussian, self.impulse, self.uniform)
        low, high = np.array(self.range_)
        chosen[copies] = noise.corrupt(chosen[copies], (low, high), rng)
        return rescaled(chosen, self.range_)

    def _fit_head(self, codes: np.ndarray, classes: np.ndarray) -> None:
        targets = np.where(classes[:, None] == np.arange(len(self.classes_)), 1, -1)
        self.intercept_ = targets.mean(axis=0)
        targets = (targets - self.intercept_).astype(np.float32)
        if self.head == "kernel":
            self.training_codes_: np.ndarray | None = codes
            self.weights_ = kernel_ridge.fit_weights(codes, targets, self.alpha)
        else:
            ridge = Ridge(10 * self.alpha, fit_intercept=False, copy_X=False)
            self.training_codes_, self.weights_ = None, ridge.fit(codes, targets).coef_.T

    def _check_parameters(self) -> None:
        check_layers(self.layers, "atoms", most=4096)
        check_count("n_channels", self.n_channels)
        check_count("n_iterations", self.n_iterations, least=0)
        check_count("n_copies", self.n_copies, least=0)
        check_amount("gaussian", self.gaussian)
        check_amount("uniform", self.uniform)
        check_amount("impulse", self.impulse, most=1)
        check_choice("head", self.head, ("kernel", "linear"))
        check_amount("alpha", self.alpha, least=1e-3)
        check_amount("damping", self.damping, least=1e-3)
        if self.threshold is not None and not 0 <= self.threshold < 1:
            raise ValueError(f"threshold is {self.threshold}. Use None, or from 0 to below 1.")
        if self.n_copies and not (self.gaussian or self.impulse or self.uniform):
            raise ValueError("The copies have no noise: set gaussian, impulse or uniform.")


def as_images(X: ArrayLike, most: float = math.inf) -> np.ndarray:
    """X as (n, height, width, channels). Its size is checked before its values are read."""
    images = check_array(X, allow_nd=True, ensure_2d=False, ensure_all_finite=False)
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or images.shape[3] not in (1, 3):
        raise ValueError(
            f"X has shape {np.shape(X)}, but images are (n, height, width) or (n, height, width, "
            "3). Reshape flat rows, as in X.reshape(-1, 28, 28); put colours last, without alpha."
        )
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in images.shape[1:3]):
        raise ValueError(
            f"X of shape {np.shape(X)} holds images of {images.shape[1]} x {images.shape[2]} "
            f"pixels. Resize them to {MIN_SIDE} to {MAX_SIDE} a side; pass one image as X[None]."
        )
    if len(images) > most:
        raise ValueError(
            f"{len(images):,} images are too many: the limit is {MAX_IMAGES:,}, noisy copies "
            "included. Fit on a sample, or make fewer copies."
        )
    return check_array(images, allow_nd=True, input_name="X")


def rescaled(images: np.ndarray, extremes: tuple[float, float]) -> np.ndarray:
    """The images in single precision, with these two values taken to 0 and 1."""
    low, high = extremes
    return ((images.astype(float) - low) / (high - low or 1)).astype(np.float32)


class PixelUnit:
    """What training images say about their unit, so that images in another one can be refused.

    New images cannot simply be rescaled, because brightness may be what tells the classes apart.
    Nor do other extremes prove another unit: noise widens the range, and dull images narrow it.
    So a batch is refused if its range is far off, or if its range differs and so does its mean
    brightness or contrast, which noise leaves alone.
    """

    def __init__(self, maps: np.ndarray, groups: np.ndarray, extremes: tuple[float, float]) -> None:
        """Learn from examples `rescaled` by the training `extremes`, in groups such as classes."""
        self.extremes = extremes
        measures = _brightness_and_contrast(maps)
        means = np.array([measures[groups == each].mean(axis=0) for each in np.unique(groups)])
        self.usual = np.array([means.min(axis=0), means.max(axis=0)])
        # How far below and above the usual a single image may lie.
        seen = np.abs([measures.min(axis=0), measures.max(axis=0)] - self.usual)
        self.reach = np.maximum(1.25 * seen, 4 * measures.std(axis=0)) + 0.01
        # A few examples say little about how faint the next image may be.
        faintest = min(np.ptp(maps, axis=(1, 2, 3)).min(), 1)
        self.narrowest = float(0.75 * faintest * len(maps) / (len(maps) + 20))

    def check(self, images: np.ndarray) -> None:
        """Raise a ValueError if the images are evidently in another unit."""
        found = float(images.min()), float(images.max())
        low, high = self.extremes
        if found[0] == found[1] or low == high:  # blank images have no unit
            return
        width = (found[1] - found[0]) / (high - low)
        distance = abs(found[0] - low) / (high - low)
        plausible = self.narrowest <= width <= WIDEST and distance <= WIDEST
        if not plausible or not self._look_usual(images):
            raise ValueError(
                "These images seem to be in another unit than at fit: their values run from "
                f"{found[0]:.3g} to {found[1]:.3g}, and the training images' from {low:.3g} to "
                f"{high:.3g}. Scale them as the training images were, or fit on images like them."
            )

    def _look_usual(self, images: np.ndarray) -> bool:
        examined = rescaled(images[:: math.ceil(len(images) / N_EXAMINED)], self.extremes)
        # Noise that sets pixels to the extremes moves the brightness, but shows the unit.
        if np.allclose(np.quantile(examined, [0.001, 0.999]), [0, 1], atol=SAME_EXTREME):
            return True
        mean = _brightness_and_contrast(examined).mean(axis=0)
        # The mean of many images strays less than one image does, but may come from another source.
        below, above = self.reach * (0.25 + 0.75 / math.sqrt(len(examined)) + 1 / len(examined))
        return bool(np.all((self.usual[0] - below <= mean) & (mean <= self.usual[1] + above)))


def _brightness_and_contrast(maps: np.ndarray) -> np.ndarray:
    """Each image's mean, and the signed root of the covariance of neighbouring pixels."""
    brightness = maps.mean(axis=(1, 2, 3), keepdims=True)
    centred = maps - brightness
    neighbours = centred[:, 1:, :-1] + centred[:, :-1, 1:]
    covariance = (centred[:, :-1, :-1] * neighbours).mean(axis=(1, 2, 3)) / 2
    return np.column_stack([brightness.ravel(), np.sign(covariance) * np.sqrt(np.abs(covariance))])
