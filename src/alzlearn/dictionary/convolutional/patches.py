"""From an image to one row of codes: layers of patch dictionaries, and a faint thumbnail.

A layer whitens patches, matches atoms, thresholds on both sides, pools and compresses. That is the
recipe of Coates, Lee and Ng (2011) and Coates and Ng (2011, 2012). It turns maps, which are float32
arrays of (images, rows, columns, channels), into smaller ones.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array
from sklearn.utils import gen_batches

PATCHES_PER_ATOM = 40
N_DIRECTIONS = 96  # a patch keeps at most this many principal components
BRIGHTNESS = 0.3  # the weight of the first of them after whitening, in the first layer
BLOCK = 400_000  # matches computed at a time, so that they are pooled while still in the cache
BLUR = 0.55  # the SD of a pooling window, in steps between windows
BATCH = 32
FEWEST_CODES = 1024  # of more, half are dropped: they hold little, and slow the classifier
N_MEASURED = 300  # images on which the codes' variances are measured
THUMBNAIL_SIDE, THUMBNAIL_WEIGHT = 8, 0.25


@dataclass(frozen=True)
class PatchLayer:
    """A learnt layer. With z = (patch − mean_patch)·whitener, an atom d gives two codes:

    max(z·d − threshold·‖z‖, 0) and max(−z·d − threshold·‖z‖, 0).

    They are averaged in Gaussian windows, and their roots are centred and multiplied by `mixer`.
    With no threshold the layer is linear: its codes are z·d and −z·d, and no root is taken.
    """

    patch: tuple[int, int]
    mean_patch: np.ndarray
    whitener: np.ndarray
    atoms: np.ndarray
    threshold: float | None
    row_windows: np.ndarray
    column_windows: np.ndarray
    mean_code: np.ndarray
    mixer: np.ndarray

    def encode(self, maps: np.ndarray) -> np.ndarray:
        """The next layer's maps."""
        return self.compress(self.pooled_codes(maps))

    def compress(self, codes: np.ndarray) -> np.ndarray:
        """The leading principal components of pooled codes, which are overwritten."""
        codes -= self.mean_code
        return (codes.reshape(-1, len(self.mixer)) @ self.mixer).reshape(*codes.shape[:3], -1)

    def pooled_codes(self, maps: np.ndarray) -> np.ndarray:
        """Maps with two channels for each atom: all the positive sides, then the negative."""
        patches = _patches(maps, self.patch)
        n, height, width = patches.shape[:3]
        grid = len(self.row_windows), len(self.column_windows)
        pooled = np.zeros((n, *grid, 2 * len(self.atoms)), np.float32)
        offset = self.mean_patch @ self.whitener
        for part in gen_batches(n, max(1, BLOCK // (height * width * len(self.atoms)))):
            z = patches[part].reshape(-1, len(self.whitener)) @ self.whitener
            z -= offset
            norms = np.sqrt(np.einsum("ij,ij->i", z, z)).reshape(-1, height, width)
            matches = (z @ self.atoms.T).reshape(*norms.shape, -1)
            cuts = norms * np.float32(self.threshold or 0)
            lowest = np.finfo(np.float32).min if self.threshold is None else np.float32(0)
            _pool(matches, cuts, lowest, self.row_windows, self.column_windows, pooled[part])
        return pooled if self.threshold is None else np.sqrt(pooled, out=pooled)

    def atoms_as_patches(self) -> np.ndarray:
        """The patch that each atom stands for, less the mean: (atoms, rows, columns, channels)."""
        flat = self.atoms @ np.linalg.pinv(self.whitener)
        return flat.reshape(len(flat), *self.patch, -1)


@dataclass(eq=False, repr=False)
class PatchEncoder:
    """The part of `ConvDictionaryClassifier` that sees no labels. That class has the help."""

    layers: Sequence[int] = (64, 512)
    _: KW_ONLY
    n_channels: int = 256
    threshold: float | None = 0.1
    whiten: bool = True
    damping: float = 0.01
    n_iterations: int = 5
    flips: bool = False

    def _learn_codes(self, images: np.ndarray, rng: np.random.Generator) -> None:
        """Learn one layer after another, and then what turns the last one's maps into a row."""
        self.layers_: list[PatchLayer] = []
        maps, grey = images, images.shape[3] == 1
        for depth in range(len(self.layers)):
            maps = _in_batches(self.layers_[-1].encode, maps) if depth else maps
            self.layers_.append(self._learn_layer(maps, depth, grey, rng))

        # The last layer's windows overlap, so their codes are correlated. Rotated to principal
        # axes, many of them barely vary, and those that vary most are kept.
        measured = images[:N_MEASURED]
        windows = _in_batches(self._last_windows, measured)
        windows -= windows.mean(axis=0)
        covariance = np.tensordot(windows, windows, axes=((0, 2), (0, 2)))
        self._rotation = np.linalg.eigh(covariance)[1].T.copy()
        variances = (self._rotation @ windows).var(axis=0).ravel()
        self._kept = np.sort(np.argsort(variances)[-max(len(variances) // 2, FEWEST_CODES) :])
        ratio = (variances.sum() or 1) / (self._thumbnails(measured).var(axis=0).sum() or 1)
        self._thumbnail_scale = THUMBNAIL_WEIGHT * math.sqrt(ratio)

    def _learn_layer(
        self, maps: np.ndarray, depth: int, grey: bool, rng: np.random.Generator
    ) -> PatchLayer:
        """Learn a layer from patches drawn at random from `maps`."""
        n_atoms, first, last = self.layers[depth], depth == 0, depth == len(self.layers) - 1
        side = (4 if grey else 3) if first and min(maps.shape[1:3]) >= 12 else 2
        shape = (side, side)
        patches = _patches(maps, shape)
        n_patches = max(20_000, PATCHES_PER_ATOM * n_atoms)
        drawn = patches[tuple(rng.integers(size, size=n_patches) for size in patches.shape[:3])]
        drawn = drawn.reshape(n_patches, -1)
        floor = self.damping if first else 0.1
        mean_patch, whitener = _components(drawn, N_DIRECTIONS, 0.5 * self.whiten, floor)
        if first and self.whiten:
            whitener[:, 0] *= BRIGHTNESS
        atoms = learn_atoms((drawn - mean_patch) @ whitener, n_atoms, self.n_iterations, rng)

        rows, columns = (
            gaussian_windows(length, 4 if last else int(np.clip(math.ceil(0.4 * length), 6, 16)))
            for length in patches.shape[1:3]
        )
        unknown = np.empty(0, np.float32)
        layer = PatchLayer(
            shape, mean_patch, whitener, atoms, self.threshold, rows, columns, unknown, unknown
        )
        codes = layer.pooled_codes(maps[: n_patches // (len(rows) * len(columns))])
        n_channels = self.n_channels if last else (32 if grey else 48)
        mean_code, mixer = _components(
            codes.reshape(-1, 2 * n_atoms), n_channels, power=0.2 if last else 0, floor=0.01
        )
        return replace(layer, mean_code=mean_code, mixer=mixer)

    def _encode(self, images: np.ndarray) -> np.ndarray:
        """A row for each of the float32 images, which are (n, height, width, channels)."""

        def encode(batch: np.ndarray) -> np.ndarray:
            rotated = (self._rotation @ self._last_windows(batch)).reshape(len(batch), -1)
            thumbnails = self._thumbnail_scale * self._thumbnails(batch)
            return np.hstack([rotated.take(self._kept, axis=1), thumbnails])

        return _in_batches(encode, images)

    def _last_windows(self, images: np.ndarray) -> np.ndarray:
        """The last layer's output, as (images, windows, channels)."""

        def pooled(maps: np.ndarray) -> np.ndarray:
            for layer in self.layers_[:-1]:
                maps = layer.encode(maps)
            return self.layers_[-1].pooled_codes(maps)

        codes = pooled(images)
        if self.flips:  # compressing is linear, so it is done once for both views
            codes += pooled(images[:, :, ::-1])
            codes /= 2
        maps = self.layers_[-1].compress(codes)
        return maps.reshape(len(maps), -1, maps.shape[-1])

    def _thumbnails(self, images: np.ndarray) -> np.ndarray:
        """Whitening all but hides an image's overall colour, so these go along with its codes."""
        maps = (images + images[:, :, ::-1]) / 2 if self.flips else images
        rows, columns = (gaussian_windows(side, THUMBNAIL_SIDE) for side in maps.shape[1:3])
        return (rows @ np.moveaxis(maps, 3, 1) @ columns.T).reshape(len(maps), -1)


def learn_atoms(
    z: np.ndarray, n_atoms: int, n_iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """Unit atoms such that each row of z is near a multiple, of either sign, of one of them.

    This is dictionary learning with one atom to a code (spherical k-means), from random rows.
    """
    # Strong patches count for more than faint ones, but only up to a point.
    norms = np.linalg.norm(z, axis=1, keepdims=True)
    z = z / (norms + 0.3 * norms.mean() + 1e-20)
    # The jitter parts atoms that start from equal rows, such as those of a blank background.
    atoms = z[rng.choice(len(z), n_atoms, replace=False)]
    atoms = _unit(atoms + 0.02 * _unit(rng.standard_normal(atoms.shape, dtype=np.float32)))
    for _ in range(n_iterations):
        best = np.concatenate(
            [np.abs(z[part] @ atoms.T).argmax(axis=1) for part in gen_batches(len(z), 512)]
        )
        codes = np.einsum("ij,ij->i", z, atoms[best])
        # Adding to the old atom keeps one that no patch chose.
        atoms = _unit(atoms + csr_array((codes, (best, np.arange(len(z)))), (n_atoms, len(z))) @ z)
    return atoms


def gaussian_windows(length: int, most: int) -> np.ndarray:
    """Overlapping weights, one evenly spaced window a row. Each sums to 1."""
    n_windows = min(length, most)
    steps = (np.arange(length) + 0.5) * n_windows / length - (np.arange(n_windows)[:, None] + 0.5)
    weights = np.exp(-0.5 * (steps / BLUR) ** 2) * (np.abs(steps) < 2.5 * BLUR)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _patches(maps: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A view of every patch: (images, rows, columns, patch rows, patch columns, channels)."""
    return np.moveaxis(sliding_window_view(maps, shape, axis=(1, 2)), 3, 5)


def _components(
    rows: np.ndarray, count: int, power: float, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the leading principal axes as columns, each over its variance to a power.

    A power of 0.5 whitens, but does not amplify variances below `floor` times the mean variance.
    """
    mean = rows.mean(axis=0, dtype=float).astype(np.float32)
    centred = rows - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(rows))
    variances, axes = variances[::-1][:count].clip(0), axes[:, ::-1][:, :count]
    # The sign of an axis is arbitrary, and would otherwise depend on rounding.
    axes = axes * np.where(np.cos(np.arange(len(axes))) @ axes < 0, -1, 1)
    scales = (variances + floor * variances.mean() + 1e-12) ** -power
    return mean, np.ascontiguousarray(axes * scales, np.float32)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@njit(cache=True, fastmath=True, nogil=True)
def _pool(
    matches: np.ndarray,
    cuts: np.ndarray,
    lowest: np.float32,
    row_windows: np.ndarray,
    column_windows: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Threshold both signs and add them to `pooled`, without ever storing the codes."""
    n, height, width, n_atoms = matches.shape
    strip = np.empty(2 * n_atoms, np.float32)
    positive, negative = strip[:n_atoms], strip[n_atoms:]
    for i in range(n):
        for y in range(height):
            for column in range(len(column_windows)):
                strip[:] = 0
                for x in range(width):
                    weight, cut = column_windows[column, x], cuts[i, y, x]
                    if weight > 0:
                        for k in range(n_atoms):
                            match = matches[i, y, x, k]
                            positive[k] += weight * max(match - cut, lowest)
                            negative[k] += weight * max(-match - cut, lowest)
                for row in range(len(row_windows)):
                    weight = row_windows[row, y]
                    if weight > 0:
                        for k in range(2 * n_atoms):
                            pooled[i, row, column, k] += weight * strip[k]


def _in_batches(function: Callable[[np.ndarray], np.ndarray], maps: np.ndarray) -> np.ndarray:
    return np.concatenate([function(maps[part]) for part in gen_batches(len(maps), BATCH)])
