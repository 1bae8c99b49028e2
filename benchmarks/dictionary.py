"""Sparse coding and dictionary learning on MNIST, and deep dictionaries at scale."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from alzlearn import DDL, NDDL, sparse_code
from alzlearn.datasets.images import load_images
from alzlearn.dictionary.dense import gram_matrix, principal_atoms
from benchmarks.harness import Figure, Timing, cost, growth, race, speedup

WIDTH, N_ATOMS, ALPHA = 196, 98, 0.2
# Both peers minimise ½‖x − zD‖² + λ‖z‖₁.
PEER_ALPHA = ALPHA / 2
SCIKIT_LEARN_CODES, SCIKIT_LEARN_STEPS = 300, 30
SVHN_SHAPE = (604_388, 1024)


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
            lambda: spams.lasso(test.T, D=atoms.T, lambda1=PEER_ALPHA, numThreads=1).T.toarray(),
            by_scikit_learn("lasso_cd"),
            by_scikit_learn("lasso_lars"),
        )
    solver, faster = min(
        ("lasso_cd", descent), ("lasso_lars", lars), key=lambda peer: np.median(peer[1].seconds)
    )
    for name, peer, target in (("SPAMS", by_spams, 8), (f"scikit-learn's {solver}", faster, 50)):
        n = len(peer.output)
        mine, theirs = (_objective(test[:n], side.output[:n], atoms) for side in (ours, peer))
        yield _compared(name, ours, peer, target, mine, theirs, peer_share=n / len(test))


def learning(data: Path) -> Iterator[Figure]:
    """That layer, learnt to the held-out objective of 200 iterations of SPAMS."""
    import spams

    train, test = _dense_codes(data)

    def by_spams(n_steps: int = 200) -> np.ndarray:
        return spams.trainDL(
            train.T, K=N_ATOMS, lambda1=PEER_ALPHA, iter=n_steps, numThreads=1, verbose=False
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
    atoms = principal_atoms(gram_matrix([digits.X[: digits.n_train]]), WIDTH)
    return np.split(digits.X @ atoms.T.astype(np.float32), [digits.n_train])


def _learn(train: np.ndarray) -> np.ndarray:
    model = DDL([N_ATOMS], alpha=ALPHA, start="rows", n_steps=50, random_state=0)
    return model.fit(train).dictionaries_[0]


def _objective(X: np.ndarray, codes: np.ndarray, atoms: np.ndarray) -> float:
    error = X - codes.astype(float) @ atoms
    return (np.sum(error**2) + ALPHA * np.abs(codes).sum(dtype=float)) / len(X)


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


ROWS = {"coding": coding, "learning": learning}
HEAVY_ROWS = {"more_images": more_images, "svhn_size": svhn_size}
