"""Small files of random pixels, in the layouts of the image benchmarks."""

import gzip
import struct

import numpy as np
from scipy.io import savemat


def write_mnist(data):
    """Write 12 training and 5 test digits; return their pixels and labels."""
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(17, 28, 28), dtype=np.uint8), np.arange(17) % 10
    folder = data / "mnist"
    folder.mkdir(parents=True)
    for part, rows in {"train": slice(12), "t10k": slice(12, None)}.items():
        count = len(labels[rows])
        pixels = struct.pack(">4I", 2051, count, 28, 28) + images[rows].tobytes()
        digits = struct.pack(">2I", 2049, count) + bytes(labels[rows].tolist())
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(pixels))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(digits))
    return images, labels


def write_cifar10(data):
    """Write six batches of 3 images; return the (n, 32, 32, 3) pixels and the labels."""
    rng = np.random.default_rng(1)
    images, labels = rng.integers(256, size=(18, 32, 32, 3), dtype=np.uint8), np.arange(18) % 10
    records = [
        bytes([label]) + b"".join(image[..., colour].tobytes() for colour in range(3))
        for image, label in zip(images, labels, strict=True)
    ]
    folder = data / "cifar10" / "cifar-10-batches-bin"
    folder.mkdir(parents=True)
    for number, name in enumerate([*(f"data_batch_{k}" for k in "12345"), "test_batch"]):
        (folder / f"{name}.bin").write_bytes(b"".join(records[3 * number : 3 * number + 3]))
    return images, labels


def write_svhn(data):
    """Write 7 training, 11 extra and 4 test images; return the pixels and the digits."""
    rng = np.random.default_rng(2)
    images, digits = rng.integers(256, size=(22, 32, 32, 3), dtype=np.uint8), np.arange(22) % 10
    labels = np.array([[digit or 10] for digit in digits], dtype=np.uint8)
    folder = data / "svhn"
    folder.mkdir(parents=True)
    for part, rows in {"train": slice(7), "extra": slice(7, 18), "test": slice(18, 22)}.items():
        content = {"X": np.stack(list(images[rows]), axis=-1), "y": labels[rows]}
        savemat(folder / f"{part}_32x32.mat", content, do_compression=True)
    return images, digits
