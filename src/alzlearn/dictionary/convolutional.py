"""Deep dictionaries that see patches: an image classifier with no back-propagation."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array, check_random_state, check_scalar, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from alzlearn.dictionary import kernel_ridge
from alzlearn.dictionary.noise import Noise
from alzlearn.dictionary.patches import Design, PatchLayer, gaussian_windows, learn_layer

MIN_SIDE, MAX_SIDE = 4, 128
MAX_IMAGES = 250_000  # noisy copies included
N_EXAMPLES = 2000  # images from which the layers are learnt
BATCH = 32
THUMBNAIL_SIDE, THUMBNAIL_WEIGHT = 8, 0.25


class ConvDictionaryClassifier(ClassifierMixin, BaseEstimator):
    """Layers of dictionaries learnt on patches, one after another, then a ridge classifier.

    Only the classifier sees the labels. Images are (n, height, width) or (n, height, width, 1 or
    3), of 4 to 128 pixels a side, in any unit.

    Parameters
    ----------
    layers : the number of atoms in each layer.
    n_channels : principal components kept of the last layer's codes, in each of its 4 x 4 windows.
    threshold : a code is what the match with an atom exceeds this share of the patch's length by.
        0 only parts the two signs; None leaves the layers linear.
    whiten : whether patches are whitened before they are matched.
    damping : in the first layer, whitening does not amplify what varies less than this share of
        the mean variance. More suits images whose finest detail means nothing.
    n_iterations : rounds of dictionary learning. With 0 the atoms are random patches.
    head : "kernel" or "linear".
    alpha : the kernel head's ridge penalty. The linear head, which needs more, gets ten times it.
    flips : average each image's codes with those of its mirror image. Right for photographs of
        objects; wrong for writing, or wherever left and right differ in meaning.
    n_copies : noisy copies of each training image, seen by the layers and the classifier.
    gaussian, impulse, uniform : the copies' noise, in the images' unit, as in `Noise`.

    Attributes
    ----------
    atoms_ : the first layer's atoms as patches, (atoms, height, width) and 3 if in colour.
    layers_ : each learnt `PatchLayer`.
    """

    def __init__(
        self,
        layers: Sequence[int] = (64, 512),
        *,
        n_channels: int = 256,
        threshold: float | None = 0.1,
        whiten: bool = True,
        damping: float = 0.01,
        n_iterations: int = 5,
        head: str = "kernel",
        alpha: float = 0.03,
        flips: bool = False,
        n_copies: int = 0,
        gaussian: float = 0.0,
        impulse: float = 0.0,
        uniform: float = 0.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.layers = layers
        self.n_channels = n_channels
        self.threshold = threshold
        self.whiten = whiten
        self.damping = damping
        self.n_iterations = n_iterations
        self.head = head
        self.alpha = alpha
        self.flips = flips
        self.n_copies = n_copies
        self.gaussian = gaussian
        self.impulse = impulse
        self.uniform = uniform
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the layers from the images X, then the classifier from their labels y."""
        self._check_parameters()
        images = _as_images(X, most=MAX_IMAGES // (1 + self.n_copies))
        labels = column_or_1d(y, warn=True)
        check_consistent_length(images, labels)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class: give images of two or more.")
        self.image_shape_ = images.shape[1:]
        self.range_ = float(images.min()), float(images.max())
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        # Row r stands for image r % n, and is a noisy copy of it from n on.
        rows = rng.permutation(len(images) * (1 + self.n_copies))
        examples = self._training_maps(images, rows[:N_EXAMPLES], rng)
        self._learn_layers(examples, rng)
        deep, thumbnails = self._through_layers(examples[:100]), _thumbnails(examples[:100])
        self.thumbnail_scale_ = THUMBNAIL_WEIGHT * _spread(deep) / _spread(thumbnails)
        codes = np.empty((len(rows), deep.shape[1] + thumbnails.shape[1]), np.float32)
        for part in gen_batches(len(rows), N_EXAMPLES):
            codes[part] = self._encode(self._training_maps(images, rows[part], rng))
        self.mean_code_ = codes.mean(axis=0, dtype=float).astype(np.float32)
        codes -= self.mean_code_
        self._fit_head(normalize(codes, copy=False), classes[rows % len(images)])
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each class, near +1 for the right one; for two classes, the second's."""
        check_is_fitted(self)
        images = _as_images(X)
        if images.shape[1:] != self.image_shape_:
            raise ValueError(
                f"The images' height, width and channels are {images.shape[1:]}, but the model "
                f"was fitted on {self.image_shape_}. Resize them to match."
            )
        scores = np.empty((len(images), len(self.classes_)), np.float32)
        for part in gen_batches(len(images), N_EXAMPLES):
            codes = normalize(self._encode(self._scaled(images[part])) - self.mean_code_)
            if self.training_codes_ is None:
                scores[part] = codes @ self.weights_
            else:
                scores[part] = kernel_ridge.predict(codes, self.training_codes_, self.weights_)
        scores += self.intercept_
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each image."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _scaled(self, images: np.ndarray) -> np.ndarray:
        low, high = self.range_
        return ((images.astype(float) - low) / (high - low or 1)).astype(np.float32)

    def _training_maps(
        self, images: np.ndarray, rows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        chosen, copies = images[rows % len(images)].astype(float), rows >= len(images)
        noise = Noise(self.gaussian, self.impulse, self.uniform)
        low, high = np.array(self.range_)
        chosen[copies] = noise.corrupt(chosen[copies], (low, high), rng)
        return self._scaled(chosen)

    def _learn_layers(self, maps: np.ndarray, rng: np.random.Generator) -> None:
        self.layers_: list[PatchLayer] = []
        for depth in range(len(self.layers)):
            if depth:
                parts = gen_batches(len(maps), BATCH)
                maps = np.concatenate([self.layers_[-1].encode(maps[part]) for part in parts])
            self.layers_.append(learn_layer(maps, self._design(depth, *maps.shape[1:3]), rng))
        atoms = self.layers_[0].atoms_as_patches()
        self.atoms_ = atoms[..., 0] if atoms.shape[-1] == 1 else atoms

    def _design(self, depth: int, height: int, width: int) -> Design:
        first, last = depth == 0, depth == len(self.layers) - 1
        grey = self.image_shape_[2] == 1
        side = (4 if grey else 3) if first and min(height, width) >= 12 else 2
        rows, columns = (
            min(positions, 4 if last else int(np.clip(math.ceil(0.4 * positions), 6, 16)))
            for positions in (height - side + 1, width - side + 1)
        )
        return Design(
            n_atoms=self.layers[depth],
            patch=(side, side),
            grid=(rows, columns),
            n_directions=96,
            floor=self.damping if first else 0.1,
            brightness=0.3 if first else 1,
            n_channels=self.n_channels if last else (32 if grey else 48),
            evening=0.2 if last else 0,
            threshold=self.threshold,
            whiten=self.whiten,
            n_iterations=self.n_iterations,
        )

    def _through_layers(self, maps: np.ndarray) -> np.ndarray:
        for layer in self.layers_:
            maps = layer.encode(maps)
        return maps.reshape(len(maps), -1)

    def _encode(self, images: np.ndarray) -> np.ndarray:
        def describe(maps: np.ndarray) -> np.ndarray:
            # Whitening all but hides an image's overall colour, so a faint thumbnail goes along.
            thumbnails = self.thumbnail_scale_ * _thumbnails(maps)
            return np.hstack([self._through_layers(maps), thumbnails])

        views = (images, images[:, :, ::-1]) if self.flips else (images,)
        parts = gen_batches(len(images), BATCH)
        return np.concatenate([sum(describe(view[part]) for view in views) for part in parts])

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
        if np.ndim(self.layers) != 1 or not len(self.layers):
            raise ValueError(f"layers is {self.layers!r}. Give each layer's atoms, as (64, 512).")
        for n_atoms in self.layers:
            check_scalar(n_atoms, "A layer's number of atoms", Integral, min_val=1, max_val=4096)
        for name, least in (("n_channels", 1), ("n_iterations", 0), ("n_copies", 0)):
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        for name, most in (("gaussian", None), ("uniform", None), ("impulse", 1)):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=most)
        for name in ("alpha", "damping"):
            check_scalar(getattr(self, name), name, Real, min_val=1e-3)
        if self.threshold is not None and not 0 <= self.threshold < 1:
            raise ValueError(f"threshold is {self.threshold}. Use None, or from 0 to below 1.")
        if self.head not in ("kernel", "linear"):
            raise ValueError(f"head is {self.head!r}. Use 'kernel' or 'linear'.")
        if self.n_copies and not (self.gaussian or self.impulse or self.uniform):
            raise ValueError("The copies have no noise: set gaussian, impulse or uniform.")


def _thumbnails(maps: np.ndarray) -> np.ndarray:
    rows, columns = (gaussian_windows(side, min(side, THUMBNAIL_SIDE)) for side in maps.shape[1:3])
    return (rows @ np.moveaxis(maps, 3, 1) @ columns.T).reshape(len(maps), -1)


def _spread(rows: np.ndarray) -> float:
    return math.sqrt(rows.var(axis=0).sum()) or 1.0


def _as_images(X: ArrayLike, most: float = math.inf) -> np.ndarray:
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
