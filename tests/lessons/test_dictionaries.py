from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from builders.lessons import EXERCISES, NOTEBOOKS, feedback
from builders.methods import defined
from builders.project import ROOT
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from alzlearn import DDL, NDDL
from alzlearn.baselines.perceptron import Perceptron
from alzlearn.datasets.images import ImageSet
from alzlearn.dictionary import DictionaryClassifier
from alzlearn.evaluation import (
    Method,
    evaluate,
    final_experiment,
    hold_out,
    scores,
    select,
    training_subset,
)
from alzlearn.evaluation.results import differences
from alzlearn.lessons import dictionaries as lesson
from alzlearn.workflow.record import read_record

DIGITS = load_digits()
IMAGES = ImageSet("mnist5k", DIGITS.data[:500] / 16, DIGITS.target[:500], 400, (8, 8), ())
FINAL = final_experiment(IMAGES, 400)
DICTIONARIES = {("DDL", "plain"): DDL((16, 8)), ("NDDL", "plain"): NDDL((16, 8), gaussian=1)}
NEIGHBOUR, NETWORK = KNeighborsClassifier(1), Perceptron(16, n_views=3000)
CLASSIFIERS = {"near": (NEIGHBOUR, False), "net": (NETWORK, False), "net_copies": (NETWORK, True)}


def try_readings(only=None):
    run = SimpleNamespace(parameters={"seed": 0}, cache=None, keep=list)
    return lesson.try_readings(run, FINAL, DICTIONARIES, CLASSIFIERS, only)


@pytest.mark.parametrize(
    ("name", "right", "slip", "words"),
    [
        ("sparse_codes", "step * alpha", "alpha", "not by `alpha`"),
        ("sparse_codes", "step * alpha", "0", "least squares"),
        ("sparse_codes", "range(100)", "range(1)", "one turn"),
        ("sparse_codes", "return Z", "return descend(Z, X, D, step)", "Shrink last"),
        ("learn_sparse", "axis=1, keepdims=True", "axis=0", "length 1"),
        ("learn_sparse", "range(10)", "range(1)", "one round"),
        ("learn_sparse", "pinv(sparse_codes(X, D, alpha))", "pinv(X @ np.linalg.pinv(D))", "least"),
        ("stack", "undo(X @", "(X @", "through `undo`"),
        ("stack", "range(10)", "range(1)", "one round"),
        ("stack", "[*learnt, learn", "[learn", "one dictionary for each"),
        ("nddl", "stack(rows", "stack(X", "That is DDL"),
        ("nddl", "[X, *", "[*", "clean rows"),
        ("nddl", "[X, *", "[X, X_new, *", "a leak"),
        ("nddl", "(add_noise(X) for _ in range(5))", "[add_noise(X)] * 5", "alike"),
        ("nddl", "undo(X_new @", "(X_new @", "through `undo`"),
        ("nddl", "    for D in", "    X_new = add_noise(X_new)\n    for D in", "no noise"),
    ],
)
def test_a_slip_in_building_nddl_is_named(name, right, slip, words):
    assert words in feedback(name, right, slip)


def test_the_exercises_add_up_to_an_nddl_as_good_as_the_packages():
    solved = {"np": np}
    for exercise in EXERCISES:
        if exercise.notebook.startswith("04"):
            exec(NOTEBOOKS[exercise.notebook].cells[exercise.position].source, solved)
    students, alternating, svd = lesson.on_digits(solved["nddl"])
    assert students > 0.8 and abs(students - alternating) < 0.05 and svd > students


def test_sharing_a_dictionary_changes_no_score():
    tried = try_readings()
    assert len(tried) == 5 and tried["value"].nunique() > 3  # DDL has no copies to train on
    for *key, name, value in tried[["method", "variant", "setting", "value"]].to_numpy():
        classifier, sees_copies = CLASSIFIERS[name]
        alone = DictionaryClassifier(DICTIONARIES[*key], classifier, sees_copies=sees_copies)
        assert scores(evaluate([FINAL], [Method(*key, alone)]))["value"].item() == value
    finalist = select(tried, method="NDDL", setting="net").reset_index(drop=True)
    pd.testing.assert_frame_equal(try_readings([("NDDL", "plain", "net")]), finalist)


def test_each_method_is_chosen_by_its_own_score_with_ties_to_the_first_and_never_a_control():
    values = {
        ("Control", "pca", "net"): 1.0,
        ("DDL", "a", "net"): 0.8,
        ("DDL", "b", "net"): 0.1,
        ("NDDL", "a", "net"): 0.7,
        ("NDDL", "b", "net"): 0.6,
        ("NDDL", "b", "near"): 0.7,
    }
    tried = (
        pd.DataFrame({"value": values}).rename_axis(["method", "variant", "setting"]).reset_index()
    )
    (leaders,) = defined("04", "leaders")
    winners = [("DDL", "a", "net"), ("NDDL", "a", "net")]
    assert leaders(tried, ["method"]) == winners
    assert leaders(tried, ["method", "setting"]) == [*winners, ("NDDL", "b", "near")]


def test_the_finalists_are_judged_on_training_images_that_the_first_round_did_not_use():
    first_round, pool = (training_subset(IMAGES, n) for n in (100, 300))
    ((train, _, validation),) = hold_out(pool, "validation_of_finalists", 270).splits
    assert set(map(bytes, pool.X[validation])) <= set(map(bytes, IMAGES.X[: IMAGES.n_train]))
    assert set(map(bytes, first_round.X)) <= set(map(bytes, pool.X[train]))


def test_each_seed_is_another_fit_and_a_single_fit_pairs_with_them_all():
    ddl, nddl = (
        Method(*key, DictionaryClassifier(d, NEIGHBOUR)) for key, d in DICTIONARIES.items()
    )
    seeded = replace(FINAL, splits=FINAL.splits * 3)
    (several,), (single,) = evaluate([seeded], [nddl]), evaluate([FINAL], [ddl])
    assert several.predictions.groupby("split")["predicted"].agg(tuple).nunique() > 1
    paired = [several, lesson.beside_each_seed(single, [seeded])]
    gap = differences(paired, [(nddl.label, ddl.label)])["value"].item()
    assert gap == pytest.approx(-np.diff(scores([several, single])["value"]).item(), abs=1e-5)


def test_the_record_bears_out_why_codes_score_like_pca_and_some_readings_worse():
    rows = select(read_record(ROOT).results, notebook="04_nddl_benchmarks", setting="")
    rows = rows[rows["protocol"] != "validation_of_finalists"]  # which repeats a few, at full size
    found = rows.pivot_table("value", "dataset", ["method", "variant"])
    assert (abs(found["NDDL", "as_printed"] - found["Control", "pca"]) < 0.03).all()
    for distorted in ("alternating_least_squares", "bent_tanh", "sparse_codes"):
        near, network = (
            found["DDL", f"no_activation_and_{name}"] - found["DDL", f"{distorted}_and_{name}"]
            for name in ("nearest_neighbour", "network")
        )
        assert (near > 0.01).all() and near.mean() > network.mean()
