"""Rows for the forest, for tuning, and for the semi-supervised methods on many rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import alzlearn
from alzlearn.baselines.classical import TunedSVM
from alzlearn.datasets.images import load_images
from alzlearn.datasets.packaged import load_benchmark, load_csf
from alzlearn.manifold.classifiers import RATIOS
from alzlearn.manifold.reference import grow_tree
from alzlearn.manifold.tuning import COSTS, WIDTHS
from benchmarks.harness import (
    MAX_GROWTH,
    Figure,
    cost,
    only_on,
    race,
    speedup,
    thread_gain,
    threads,
)

ESTIMATORS = ("MLAR", "LapSVM", "ManifoldEnsemble")
# Tuning may switch the graph off, and anchors then make no difference at all.
# At the paper's constants MLAR is near chance on ten classes, so it gets a weaker penalty.
WITH_GRAPH: dict[str, dict] = {
    "MLAR": {"variant": "corrected", "scaling": "global", "gamma_i": 3e-8},
    "LapSVM": {"variant": "as_printed", "scaling": "global"},
    "ManifoldEnsemble": {},
}


def forest(data: Path) -> Iterator[Figure]:
    """100 trees on USPS, 1,500 x 241."""
    X, n_plain = load_benchmark("usps").X, 3
    alzlearn.ForestAffinity(1).fit(X)

    def plain() -> list:
        rng = np.random.default_rng(np.random.RandomState(0).randint(2**31))
        return [grow_tree(X, each) for each in rng.spawn(n_plain)]

    ours, peer = race(lambda: alzlearn.ForestAffinity(random_state=0).fit(X), plain, warm_up=False)
    same = all(map(np.allclose, peer.output, ours.output.trees_))
    quality = "the same trees" if same else "other trees"
    yield speedup(
        "plain NumPy", ours, peer, at_least=10, equal_quality=same, quality=quality, peer_share=0.03
    )
    if threads() > 1:
        model = alzlearn.ForestAffinity(random_state=0)
        yield thread_gain("ForestAffinity", lambda: np.array(model.fit(X).trees_))


@only_on("one")
def tuning(data: Path) -> Iterator[Figure]:
    """Tuned MLAR on the CSF cohort with 20 labels a class, another draw in each round."""
    cohort = load_csf()
    X, truth = scale(cohort.features), 1 * (cohort.subjects["group"] != "HC").to_numpy()
    costs = [1 / (2 * C) for C in COSTS]
    grid = [
        {"scaling": ["columns", "global"], "gamma_a": [a], "gamma_i": [a * r for r in (0, *RATIOS)]}
        for a in costs
    ]
    alzlearn.MLAR(n_trees=1).fit(X, truth)

    def draw(seed: int) -> np.ndarray:
        rng, y = np.random.default_rng(seed), np.full(len(X), -1)
        for label in (0, 1):
            y[rng.choice(np.flatnonzero(truth == label), 20, replace=False)] = label
        return y

    def search(y: np.ndarray) -> GridSearchCV:
        known, rest = np.flatnonzero(y >= 0), np.flatnonzero(y < 0)
        folds = StratifiedKFold(3).split(known, y[known])
        splits = [(np.r_[known[train], rest], known[test]) for train, test in folds]
        return GridSearchCV(alzlearn.MLAR("corrected", random_state=0), grid, cv=splits).fit(X, y)

    def rounds(fit: Callable) -> Callable[[], list[float]]:
        errors: list[float] = []

        def work() -> list[float]:
            y = draw(len(errors))
            errors.append(1 - fit(y).score(X[y < 0], truth[y < 0]))
            return errors

        return work

    tuned = rounds(lambda y: alzlearn.MLAR(random_state=0).fit(X, y))
    ours, peer = race(tuned, rounds(search), rounds=6, warm_up=False)
    mine, theirs = np.mean(ours.output), np.mean(peer.output)
    yield speedup(
        "GridSearchCV (3 folds and one width, where ours has 10 and three)",
        ours,
        peer,
        at_least=20,
        equal_quality=mine <= theirs + 0.02,
        quality=f"error {mine:.1%} against {theirs:.1%}",
    )


def estimators(data: Path) -> Iterator[Figure]:
    """Each estimator on 150 and on 1,500 rows of 100 columns, beside a usual choice."""
    for n_rows in (150, 1500):
        yield from _table(n_rows)


def _table(n_rows: int) -> Iterator[Figure]:
    """Half of the rows have labels. The peers do other work, so these figures have no target."""
    X, truth = make_classification(
        n_rows, 100, n_informative=10, n_redundant=40, flip_y=0.1, random_state=n_rows
    )
    X, half = scale(X), n_rows // 2
    y = np.where(np.arange(n_rows) < half, truth, -1)
    grid = {"C": COSTS, "gamma": [1 / (200 * width) for width in WIDTHS]}

    def error(model: BaseEstimator, n_seen: int) -> Callable[[], float]:
        return lambda: 1 - model.fit(X[:n_seen], y[:n_seen]).score(X[half:], truth[half:])

    def random_affinity() -> np.ndarray:
        leaves = RandomTreesEmbedding(random_state=0).fit_transform(X)
        return (leaves @ leaves.T).toarray()

    alzlearn.MLAR(n_trees=1).fit(X[:40], truth[:40])  # compiles
    _ = alzlearn.ForestAffinity(1).fit(X[:40]).affinity_
    ours, peer = race(
        lambda: alzlearn.ForestAffinity().fit(X).affinity_, random_affinity, rounds=1, warm_up=False
    )
    note = f"{ours.seconds[0]:.2f} s; the peer's splits are random, where ours is the best of 50"
    what = f"ForestAffinity, {n_rows:,} rows, time over RandomTreesEmbedding's"
    yield Figure(what, ours.seconds / peer.seconds, note=note)

    works = {name: error(getattr(alzlearn, name)(random_state=0), n_rows) for name in ESTIMATORS}
    works["TunedSVM"] = error(TunedSVM(0), half)
    search = error(GridSearchCV(SVC(), grid), half)
    peer, *timings = race(search, *works.values(), rounds=1, warm_up=False)
    for name, ours in zip(works, timings, strict=True):
        note = f"{ours.seconds[0]:.2f} s; error {ours.output:.1%} against {peer.output:.1%}"
        what = f"{name}, {n_rows:,} rows, time over a grid search of SVC"
        yield Figure(what, ours.seconds / peer.seconds, note=note)


def _digits(n_rows: int, data: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """MNIST digits at half size, their classes, and those with all but 100 hidden."""
    images = load_images("mnist", data)
    X = images.X[: n_rows + 100].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196)
    truth = images.y[: len(X)]
    return X, truth, np.where(np.arange(len(X)) < 100, truth, -1)


def _fit(n_rows: int, name: str, data: Path, settings: dict) -> Callable[[], float]:
    X, truth, y = _digits(n_rows, data)
    model = getattr(alzlearn, name)(random_state=0, **settings)
    model.fit(X[:120], y[:120])
    return lambda: model.fit(X, y).score(X[100:], truth[100:])


def unlabelled(data: Path) -> Iterator[Figure]:
    """From 5,000 to 50,000 unlabelled MNIST digits of 14 x 14, with 100 labels."""
    for name in ESTIMATORS:
        small, large = (cost(_fit, n, name, data, {}) for n in (5_000, 50_000))
        times = f"{small.seconds:.0f} s, then {large.seconds:.0f} s"
        note = f"{times}; accuracy {small.output:.1%}, then {large.output:.1%}"
        growth = large.seconds / small.seconds
        yield Figure(f"{name}, time", growth, at_most=MAX_GROWTH, note=note)
        yield Figure(f"{name}, memory", large.gigabytes / small.gigabytes, at_most=MAX_GROWTH)
        yield Figure(f"{name}, memory at 50,000", large.gigabytes, " GB", at_most=4)


@only_on("all")
def anchors(data: Path) -> Iterator[Figure]:
    """2,000 and 500 anchors against the exact solution, on 4,000 unlabelled digits."""
    for name in ESTIMATORS:
        sizes = [WITH_GRAPH[name] | {"n_anchors": n} for n in (500, 2000, 4000)]
        coarse, ours, exact = (_fit(4000, name, data, settings)() for settings in sizes)
        note = f"accuracy {ours:.2%} against {exact:.2%}, and {coarse:.2%} with 500 anchors"
        yield Figure(f"{name}, gap", 100 * abs(ours - exact), " points", at_most=1, note=note)


ROWS = {"forest": forest, "tuning": tuning}
HEAVY_ROWS = {"estimators": estimators, "unlabelled": unlabelled, "anchors": anchors}
