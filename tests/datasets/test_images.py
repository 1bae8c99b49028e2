import gzip
import re

import numpy as np
import pytest
from builders.images import write_cifar10, write_mnist, write_svhn
from scipy.io import savemat
from scipy.stats import zscore
from sklearn.neighbors import NearestCentroid

from alzlearn.datasets import images
from alzlearn.datasets.download import downloaded_files
from alzlearn.datasets.images import load_images

WRITERS = {"mnist": write_mnist, "cifar10": write_cifar10, "svhn": write_svhn}


def test_packaged_digits_are_balanced_shuffled_and_the_same_every_time(tmp_path):
    digits = load_images("mnist5k", tmp_path)
    assert (digits.X.shape, digits.X.dtype, digits.n_train) == ((5000, 784), np.float32, 4000)
    assert (digits.X.min(), digits.X.max()) == (0, 1)
    assert np.bincount(digits.y[:4000]).tolist() == [400] * 10
    assert np.bincount(digits.y[4000:]).tolist() == [100] * 10
    assert len(set(digits.y[:100])) == len(set(digits.y[-100:])) == 10
    assert len(np.unique(digits.X, axis=0)) == 5000
    np.testing.assert_array_equal(digits.X, load_images("mnist5k", tmp_path).X)


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_packaged_digits_keep_their_labels(tmp_path):
    digits = load_images("mnist5k", tmp_path)
    X, y = digits.X[:4000], digits.y[:4000]
    assert NearestCentroid().fit(X, y).score(X, y) > 0.7


def test_mnist_is_scaled_to_the_unit_interval_with_training_rows_first(tmp_path):
    pixels, labels = write_mnist(tmp_path / "my data")
    loaded = load_images("mnist", tmp_path / "my data")
    np.testing.assert_allclose(loaded.X * 255, pixels.reshape(17, -1), atol=1e-4)
    np.testing.assert_array_equal(loaded.y, labels)
    assert (loaded.n_train, loaded.shape) == (12, (28, 28))
    assert set(loaded.files) == set((tmp_path / "my data" / "mnist").iterdir())


@pytest.mark.parametrize(("name", "n_train"), [("cifar10", 15), ("svhn", 18)])
def test_colour_images_become_standardised_luma(tmp_path, monkeypatch, name, n_train):
    monkeypatch.setattr(images, "_CHUNK", 2)
    pixels, labels = WRITERS[name](tmp_path)
    red, green, blue = pixels.reshape(len(pixels), -1, 3).transpose(2, 0, 1)
    loaded = load_images(name, tmp_path)
    expected = zscore(0.299 * red + 0.587 * green + 0.114 * blue, axis=1)
    np.testing.assert_allclose(loaded.X, expected, atol=1e-5)
    np.testing.assert_array_equal(loaded.y, labels)
    assert (loaded.n_train, loaded.shape, loaded.X.dtype) == (n_train, (32, 32), np.float32)


@pytest.mark.parametrize("name", ["cifar10", "svhn"])
def test_colour_can_be_kept(tmp_path, name):
    pixels, labels = WRITERS[name](tmp_path)
    loaded = load_images(name, tmp_path, colour=True)
    assert (loaded.name, loaded.shape) == (f"{name}_colour", (32, 32, 3))
    assert (loaded.X.ndim, loaded.X.dtype) == (2, np.float32)
    np.testing.assert_allclose(loaded.X.reshape(-1, *loaded.shape) * 255, pixels, atol=1e-4)
    np.testing.assert_array_equal(loaded.y, labels)


@pytest.mark.parametrize("name", ["mnist", "mnist5k"])
def test_digits_are_refused_in_colour(tmp_path, name):
    with pytest.raises(ValueError, match="has no colour"):
        load_images(name, tmp_path, colour=True)


def test_a_blank_image_stays_blank(tmp_path):
    write_cifar10(tmp_path)
    downloaded_files("cifar10", tmp_path)[-1].write_bytes(bytes([7]) * 3073 * 3)
    np.testing.assert_allclose(load_images("cifar10", tmp_path).X[-3:], 0, atol=1e-6)


@pytest.mark.parametrize("name", WRITERS)
def test_an_absent_file_says_how_to_get_it(tmp_path, name):
    WRITERS[name](tmp_path)
    path = downloaded_files(name, tmp_path)[1]
    path.unlink()
    with pytest.raises(
        FileNotFoundError, match=f"(?s){path.name}.*make data.*{re.escape(str(path))}"
    ):
        load_images(name, tmp_path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 3], lambda b: b[:-9], lambda b: b"<html>" * 50],
    ids=["empty", "a third", "nearly whole", "error page"],
)
def test_each_damaged_file_is_named(tmp_path, name, damage):
    WRITERS[name](tmp_path)
    for path in downloaded_files(name, tmp_path):
        whole = path.read_bytes()
        path.write_bytes(damage(whole))
        with pytest.raises(ValueError, match=re.escape(f"{path} is damaged")):
            load_images(name, tmp_path)
        path.write_bytes(whole)


def test_digits_cut_off_inside_a_sound_wrapper_are_refused(tmp_path):
    write_mnist(tmp_path)
    path = downloaded_files("mnist", tmp_path)[0]
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-784]))
    with pytest.raises(ValueError, match=r"train-images.*header"):
        load_images("mnist", tmp_path)


@pytest.mark.parametrize("labels", [[1, 2, 3], [1, 11]], ids=["too many", "not a digit"])
def test_labels_that_do_not_fit_are_refused(tmp_path, labels):
    write_svhn(tmp_path)
    savemat(
        downloaded_files("svhn", tmp_path)[0],
        {"X": np.zeros((32, 32, 3, 2), np.uint8), "y": labels},
    )
    with pytest.raises(ValueError, match=r"train_32x32.*label"):
        load_images("svhn", tmp_path)


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match="mnist5k, mnist, cifar10, svhn"):
        load_images("cifar", tmp_path)


@pytest.mark.parametrize(
    ("name", "n_train", "first_labels"),
    [("mnist", 60_000, [5, 0, 4, 1, 9]), ("cifar10", 50_000, [6, 9, 9, 4, 1])],
)
def test_real_sets_have_their_official_size_and_order(data_folder, name, n_train, first_labels):
    loaded = load_images(name, data_folder(name).parent)
    assert (loaded.n_train, len(loaded.X)) == (n_train, n_train + 10_000)
    assert loaded.y[:5].tolist() == first_labels
