"""Sparse coding and dictionary learning beside their peers, and deep dictionaries at scale."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from alzlearn import DDL, NDDL, ConvDictionaryClassifier, sparse_code
from alzlearn.datasets.images import load_images
from alzlearn.dictionary import sparse
from alzlearn.dictionary.convolutional.patches import BATCH, PatchLayer
from alzlearn.dictionary.dense import gram_matrix, principal_atoms
from benchmarks.harness import (
    Figure,
    Timing,
    cost,
    growth,
    only_on,
    race,
    speedup,
    thread_gain,
    threads,
)

WIDTH, N_ATOMS, ALPHA = 196, 98, 0.2
# Both peers minimise ½‖x − zD‖² + λ‖z‖₁.
PEER_ALPHA = ALPHA / 2
SCIKIT_LEARN_CODES, SCIKIT_LEARN_STEPS = 300, 30
PATCH_STEPS = {40: 105, 200: 400}  # SPAMS' iterations of 512 patches, and our steps of 256
N_IMAGES, SIDE = 512, 2048
SVHN_SHAPE = (604_388, 1024)


def sparse_coding(data: Path) -> Iterator[Figure]:
    """Six problems, from sparse to dense codes, in both precisions. None needs a download."""
    import spams

    rng = np.random.default_rng(0)
    digits, patches = load_images("mnist5k", data).X, _patches(5000)
    random = rng.normal(size=(2200, 100))
    problems = {
        "MNIST pixels, 500 atoms, alpha 1": (digits[500:3500], digits[:500], 1.0),
        "8 x 8 patches, 256 atoms, alpha 0.3": (patches[1000:], patches[:256], 0.3),
        "8 x 8 patches, 1,000 atoms, alpha 0.3": (patches[1000:3000], patches[:1000], 0.3),
        "random, 100 columns, 200 atoms, alpha 0.3": (random[200:700], random[:200], 0.3),
        "random, 100 columns, 50 atoms, alpha 0.02": (random[200:], random[:50], 0.02),
        "half-dense: MNIST in 196 components, 98 atoms, alpha 0.2": (*_half_dense(data), 0.2),
    }
    for dtype in ("float64", "float32"):
        figures = []
        for name, (rows, first, alpha) in problems.items():
            X, atoms = rows.astype(dtype), normalize(first).astype(dtype)
            ours, peer = race(
                partial(sparse_code, X, atoms, alpha),
                partial(spams.lasso, X.T, D=atoms.T, lambda1=alpha / 2, numThreads=threads()),
                rounds=2,
            )
            both = ours.output, peer.output.T.toarray()
            objectives = (_objective(X, codes, atoms, alpha) for codes in both)
            figures.append(_compared(f"SPAMS, {name}, {dtype}", ours, peer, 4, *objectives))
        yield from figures
        mean = np.exp(np.log([each.values for each in figures]).mean(axis=0))
        equal = all(each.equal_quality for each in figures)
        yield Figure(f"their geometric mean in {dtype}", mean, at_least=6, equal_quality=equal)


def density(data: Path) -> Iterator[Figure]:
    """The half-dense problem at each density: the choice of solver, beside each solver alone."""
    X, atoms = _half_dense(data)
    largest = np.median(np.abs(X @ atoms.T).max(axis=1))

    def with_choice(choose: Callable, alpha: float) -> np.ndarray:
        with patch.object(sparse, "_dense_rows", choose):
            return sparse_code(X[:1000], atoms, alpha)

    def admm_at(rho: float) -> Callable:
        return lambda correlations, *_: [(np.arange(len(correlations)), np.full(len(atoms), rho))]

    # ADMM alone gets the best of several penalties. The active set finishes what it leaves.
    choices = [sparse._dense_rows, lambda *_: [], *map(admm_at, (0.03, 0.08, 0.2, 0.5))]
    with_choice(choices[-1], 1.0)
    for share in (1.5, 0.3, 0.1, 0.06, 0.04, 0.02, 0.006, 0.002, 0.0001):
        works = (partial(with_choice, choose, share * largest) for choose in choices)
        ours, active_set, *by_admm = race(*works, warm_up=False)
        admm = min(by_admm, key=lambda timing: np.median(timing.seconds))
        times = [1000 * np.median(timing.seconds) for timing in (ours, active_set, admm)]
        yield Figure(
            f"{np.mean(ours.output != 0):.0%} dense, time over the quicker solver's",
            ours.seconds / np.minimum(active_set.seconds, admm.seconds),
            at_most=1.25,
            note="{:.1f} ms; the active set {:.1f}, ADMM {:.1f}".format(*times),
        )


@only_on("all")
def deep_threads(data: Path) -> Iterator[Figure]:
    """DDL and NDDL fit and encode 16,384 digits: the 5,000 that need no download, repeated."""
    X = np.resize(load_images("mnist5k", data).X, (16_384, 28**2))
    for kind in (DDL, NDDL):
        model = kind((392, WIDTH, N_ATOMS), random_state=0)
        model.fit_transform(X[:500])
        yield thread_gain(kind.__name__, partial(model.fit_transform, X))


def patch_learning(data: Path) -> Iterator[Figure]:
    """256 atoms for 8 x 8 patches, to the held-out objective of a short and a long SPAMS run."""
    import spams

    (test, train), alpha = np.split(_patches(45_000), [5000]), 0.3
    for n_iterations, n_steps in PATCH_STEPS.items():
        model = DDL([256], alpha=alpha, unit=1.0, start="rows", n_steps=n_steps, random_state=0)
        settings = {"K": 256, "lambda1": alpha / 2, "iter": n_iterations, "numThreads": threads()}
        ours, peer = race(
            partial(model.fit, train),
            partial(spams.trainDL, train.T, verbose=False, **settings),
            rounds=2,
            warm_up=n_iterations == min(PATCH_STEPS),
        )
        mine, theirs = (
            _objective(test, sparse_code(test, atoms, alpha), atoms, alpha)
            for atoms in (model.dictionaries_[0], peer.output.T)
        )
        yield _compared(f"{n_iterations} iterations of SPAMS", ours, peer, 3, mine, theirs)


def coding(data: Path) -> Iterator[Figure]:
    """10,000 MNIST codes, 196 to 98 atoms, at the default tolerance."""
    import spams

    train, test = _dense_codes(data)
    atoms = _learn(train).astype(np.float32)
    gram, few = atoms @ atoms.T, test[:SCIKIT_LEARN_CODES]

    def by_scikit_learn(solver: str) -> Callable[[], np.ndarray]:
        return lambda: sparse_encode(few, atoms, gram=gram, algorithm=solver, alpha=PEER_ALPHA)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ours, by_spams, descent, lars = race(
            lambda: sparse_code(test, atoms, ALPHA),
            lambda: spams.lasso(
                test.T, D=atoms.T, lambda1=PEER_ALPHA, numThreads=threads()
            ).T.toarray(),
            by_scikit_learn("lasso_cd"),
            by_scikit_learn("lasso_lars"),
        )
    solver, faster = min(
        ("lasso_cd", descent), ("lasso_lars", lars), key=lambda peer: np.median(peer[1].seconds)
    )
    for name, peer, target in (("SPAMS", by_spams, 15), (f"scikit-learn's {solver}", faster, 50)):
        n = len(peer.output)
        mine, theirs = (_objective(test[:n], side.output[:n], atoms) for side in (ours, peer))
        yield _compared(name, ours, peer, target, mine, theirs, peer_share=n / len(test))


def learning(data: Path) -> Iterator[Figure]:
    """That layer, learnt to the held-out objective of 200 iterations of SPAMS."""
    import spams

    train, test = _dense_codes(data)

    def by_spams(n_steps: int = 200) -> np.ndarray:
        return spams.trainDL(
            train.T,
            K=N_ATOMS,
            lambda1=PEER_ALPHA,
            iter=n_steps,
            numThreads=threads(),
            verbose=False,
        ).T

    def by_scikit_learn(n_steps: int = SCIKIT_LEARN_STEPS) -> np.ndarray:
        # Its quicker solver, and the start that suits ours.
        first = train[:N_ATOMS] / np.linalg.norm(train[:N_ATOMS], axis=1, keepdims=True)
        model = MiniBatchDictionaryLearning(
            N_ATOMS, alpha=PEER_ALPHA, fit_algorithm="cd", dict_init=first, random_state=0
        )
        for part in gen_batches(256 * n_steps, 256):
            model.partial_fit(train[N_ATOMS:][part])
        return model.components_

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _learn(train), by_spams(1), by_scikit_learn(1)
        timings = race(lambda: _learn(train), by_spams, by_scikit_learn, rounds=2, warm_up=False)
    mine, goal, last = (
        _objective(test, sparse_code(test, side.output, ALPHA), side.output) for side in timings
    )
    yield _compared("SPAMS", timings[0], timings[1], 3, mine, goal)
    name = f"{SCIKIT_LEARN_STEPS} steps of MiniBatchDictionaryLearning"
    if last > goal:
        name += " (a lower bound, as it is not there yet)"
    yield _compared(name, timings[0], timings[2], 10, mine, last)


def patch_encoding(data: Path) -> Iterator[Figure]:
    """Generated 32 x 32 colour images through the default layers, beside a float32 product."""
    rng = np.random.default_rng(0)
    # The work does not depend on what the images show.
    images = rng.random((N_IMAGES, 32, 32, 3), dtype=np.float32)
    model = ConvDictionaryClassifier(n_iterations=0, random_state=0)
    layers = model.fit(images[:64], np.arange(64) % 2).layers_
    square = rng.random((SIDE, SIDE), dtype=np.float32)

    def encode() -> None:
        for part in gen_batches(N_IMAGES, BATCH):
            maps = images[part]
            for layer in layers:
                maps = layer.encode(maps)

    ours, product = race(encode, lambda: square @ square, rounds=5)
    rate = N_IMAGES * sum(map(_flops, layers)) / ours.seconds / 1e9
    peak = 2 * SIDE**3 / product.seconds / 1e9
    note = (
        f"{np.median(rate):.0f} against {np.median(peak):.0f} GFLOP/s, "
        f"{N_IMAGES / np.median(ours.seconds):.0f} images a second; "
        "thresholds and pooling count as time but not as operations"
    )
    yield Figure("share of the matrix-product rate", 100 * rate / peak, "%", at_least=50, note=note)


def more_images(data: Path) -> Iterator[Figure]:
    """NDDL with five copies, fitted on MNIST digits and encoding them."""
    with tempfile.TemporaryDirectory() as folder:
        # So that the smaller run does not pay for loading every digit.
        load_images("mnist", data).X.tofile(path := Path(folder) / "digits.float32")
        yield from growth("images", _nddl_on_digits, 6000, path)


def svhn_size(data: Path) -> Iterator[Figure]:
    """NDDL with five copies on 604,388 x 1,024 generated values, memory-mapped from 2.5 GB."""
    rng = np.random.default_rng(0)
    # As in photographs, most of the variance lies in a few directions.
    spreads = 8 / np.arange(1, SVHN_SHAPE[1] + 1, dtype=np.float32) ** 0.6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "images.float32"
        with path.open("wb") as file:
            for part in gen_batches(SVHN_SHAPE[0], 10_000):
                shape = (part.stop - part.start, SVHN_SHAPE[1])
                (spreads * rng.standard_normal(shape, dtype=np.float32)).tofile(file)
        spent = cost(_nddl_on_disk, path)
    note = f"{spent.seconds:.0f} s; counts the mapped file's pages, which the system may drop"
    yield Figure("peak memory", spent.gigabytes, " GB", at_most=4, note=note)


def _flops(layer: PatchLayer) -> int:
    """The multiplications and additions in the matrix products of `encode`, for one image."""
    (rows, height), (columns, width) = layer.row_windows.shape, layer.column_windows.shape
    matching = height * width * (layer.whitener.size + layer.atoms.size)
    return 2 * (matching + rows * columns * layer.mixer.size)


def _nddl_on_digits(n_images: int, path: Path) -> Callable[[], object]:
    return _nddl(np.fromfile(path, np.float32, n_images * 28**2).reshape(n_images, -1))


def _nddl_on_disk(path: Path) -> Callable[[], object]:
    return _nddl(np.memmap(path, np.float32, "r", shape=SVHN_SHAPE))


def _nddl(X: np.ndarray) -> Callable[[], object]:
    model = NDDL([X.shape[1] // 2**level for level in (1, 2, 3)], extremes="global", random_state=0)
    model.fit_transform(X[:300])
    return lambda: model.fit_transform(X).shape


@cache
def _dense_codes(data: Path) -> list[np.ndarray]:
    """The training and test digits, as the sparse layer of a 392-196-98 dictionary sees them."""
    digits = load_images("mnist", data)
    atoms = principal_atoms(gram_matrix(digits.X[: digits.n_train]), WIDTH)
    return np.split(digits.X @ atoms.T.astype(np.float32), [digits.n_train])


def _half_dense(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """2,000 digits in their leading principal components, and others of them as atoms."""
    digits = load_images("mnist5k", data).X
    rows = np.random.default_rng(0).permutation(digits)
    rows = rows @ principal_atoms(gram_matrix(rows), WIDTH).T
    return rows[N_ATOMS:][:2000], normalize(rows[:N_ATOMS])


def _patches(n_patches: int) -> np.ndarray:
    """Grey 8 x 8 patches of scikit-learn's two photographs, centred and of unit length."""
    rng = np.random.RandomState(0)
    pictures = (picture.mean(axis=2) for picture in load_sample_images().images)
    cut = [extract_patches_2d(p, (8, 8), max_patches=n_patches, random_state=rng) for p in pictures]
    patches = rng.permutation(np.concatenate(cut).reshape(-1, 64))
    patches -= patches.mean(axis=1, keepdims=True)
    return normalize(patches[patches.std(axis=1) > 1][:n_patches])


def _learn(train: np.ndarray) -> np.ndarray:
    model = DDL([N_ATOMS], alpha=ALPHA, unit=1.0, start="rows", n_steps=50, random_state=0)
    return model.fit(train).dictionaries_[0]


def _objective(X: np.ndarray, codes: np.ndarray, atoms: np.ndarray, alpha: float = ALPHA) -> float:
    error = X - codes.astype(float) @ atoms
    return (np.sum(error**2) + alpha * np.abs(codes).sum(dtype=float)) / len(X)


def _compared(
    name: str,
    ours: Timing,
    peer: Timing,
    target: float,
    mine: float,
    theirs: float,
    peer_share: float = 1.0,
) -> Figure:
    return speedup(
        name,
        ours,
        peer,
        at_least=target,
        equal_quality=mine <= 1.001 * theirs,
        quality=f"objective {mine:.4f} against {theirs:.4f}",
        peer_share=peer_share,
    )


ROWS = {
    "sparse_coding": sparse_coding,
    "density": density,
    "deep_threads": deep_threads,
    "patch_learning": patch_learning,
}
HEAVY_ROWS = {
    "coding": coding,
    "learning": learning,
    "patch_encoding": patch_encoding,
    "more_images": more_images,
    "svhn_size": svhn_size,
}
