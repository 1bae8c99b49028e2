import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits, load_sample_images

from alzlearn.dictionary.convolutional.classifier import PixelUnit, rescaled
from alzlearn.dictionary.noise import Noise


def digits():
    return load_digits().images[..., None] / 16, load_digits().target


def photographs():
    rng, crops = np.random.default_rng(0), []
    for picture in load_sample_images().images:
        windows = np.moveaxis(sliding_window_view(picture[::6, ::6], (32, 32), (0, 1)), 2, 4)
        crops.append(windows[tuple(rng.integers(side, size=300) for side in windows.shape[:2])])
    return np.stack(crops, axis=1).reshape(-1, 32, 32, 3) / 255, np.arange(600) % 2


@pytest.fixture(scope="module", params=[digits, photographs])
def case(request):
    images, classes = request.param()
    extremes = images[:300].min(), images[:300].max()
    unit = PixelUnit(rescaled(images[:300], extremes), classes[:300], extremes)
    return unit, images[300:600], classes[300:600]


def test_single_images_one_class_noise_and_blanks_are_accepted(case):
    unit, images, classes = case
    rng = np.random.default_rng(0)
    noises = [Noise(gaussian=0.3), Noise(impulse=0.2), Noise(0.25, 0.15, 0.05)]
    noisy = [noise.corrupt(images, (0.0, 1.0), rng) for noise in noises]
    by_class = [images[classes == each] for each in np.unique(classes)]
    for batch in [*images[:, None], *by_class, *noisy, 0 * images]:
        assert unit.check(batch) is None


@pytest.mark.parametrize(
    ("gain", "offset", "n_images"),
    [
        (255, 0, 1),
        (1 / 255, 0, 1),
        (1 / 16, 0, 1),
        (1, 1000, 1),
        (2, -1, 300),
        (3, 0, 30),
        (4, -2, 30),
    ],
)
def test_the_usual_changes_of_unit_are_refused(case, gain, offset, n_images):
    unit, images, _ = case
    for batch in np.split(gain * images + offset, len(images) // n_images):
        with pytest.raises(ValueError, match="another unit than at fit"):
            unit.check(batch)
