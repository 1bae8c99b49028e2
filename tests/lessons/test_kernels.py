"""Lesson 3: its methods, its exercises, its saved model, and each explanation that it gives."""

from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from builders.lessons import feedback
from builders.methods import defined, recorded
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from alzlearn import MLAR, ForestAffinity, LapSVM
from alzlearn.datasets import load_csf
from alzlearn.datasets.cohort import Cohort
from alzlearn.evaluation import Method, Task, cohort_task, evaluate, protocols, scores, select
from alzlearn.lessons import kernels
from alzlearn.manifold import neighbour_graph
from alzlearn.manifold.kernels import fit_space
from alzlearn.studies.verdicts import claimed_gains

CSF = cohort_task(load_csf(), "impaired vs HC")
PAPER = {"protocol": "paper_3_fold_transductive", "metric": "accuracy"}
FAIR = {"protocol": "fair_transductive", "metric": "accuracy", "dataset": "csf"}
KEEPS_DIAGONAL = "np.eye(60) - (S := affinity(leaves)) / np.sqrt(np.outer(S.sum(0), S.sum(0)))"
LISTS = defined("03", "methods", "weaker", "controls", n_trees=3)
(two_moons,) = defined("03", "two_moons")
METHODS = [method for methods in LISTS for method in methods]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.label)
def test_the_unlabelled_rows_reach_each_semi_supervised_method_and_no_other(method):
    task = Task("toy", True, "AD vs HC", *make_classification(60, 5, random_state=0))
    labelled, unlabelled, test = np.split(np.arange(60), [20, 50])
    experiments = [
        protocols.Experiment(task, "any", [protocols.Split(labelled, rows, test)])
        for rows in (unlabelled[:10], unlabelled)
    ]
    few, many = (each.predictions["score"] for each in evaluate(experiments, [method]))
    assert few.equals(many) == (method.name in ("SVM", "Logistic"))


def test_shuffled_labels_score_chance_through_the_protocols():
    experiments = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.normal(size=(145, 30)) + 2 * rng.integers(2, size=(145, 1))
        task = Task("toy", True, "AD vs HC", X, rng.permutation(145) % 2)
        experiments += [
            protocols.mlar_paper(task, 0, n_draws=2),
            protocols.label_draws(task, 0, n_labelled=20, n_draws=2),
            *protocols.unlabelled_curve(task, 0, n_labelled=20, shares=[1], n_draws=2),
        ]
    rows = select(scores(evaluate(experiments, LISTS[0])), metric="balanced_accuracy")
    means = rows.groupby(["protocol", "method", "variant"])["value"].mean()
    assert (means - 0.5).abs().max() < 0.1, means.to_string()


def test_the_tuned_methods_are_within_four_points_of_a_grid_searched_svm_on_csf():
    (tuned,) = defined("03", "tuned")
    grid = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.001, 0.003, 0.01]})
    draws = protocols.label_draws(CSF, 0, n_labelled=20, n_draws=10)
    scaled = replace(draws, task=replace(CSF, X=scale(CSF.X)))
    outcomes = evaluate([scaled], [Method("SVM", "grid", grid)]) + evaluate([draws], tuned)
    baseline, *ours = select(scores(outcomes), metric="accuracy")["value"]
    assert min(ours) >= baseline - 0.04


@pytest.mark.parametrize("name", ["digit1", "g241c"])
def test_the_tuned_methods_are_within_four_points_of_the_tuned_svm_on_benchmarks(name):
    outcomes = evaluate([protocols.benchmark_splits(name, 2)], *defined("03", "tuned"))
    accuracy = select(scores(outcomes), metric="accuracy").set_index("method")["value"]
    assert accuracy[["MLAR", "LapSVM"]].min() >= accuracy["SVM"] - 0.04


@pytest.mark.parametrize(
    ("name", "right", "slip", "words"),
    [
        ("nested_accuracy", "s, train & ~held, held", "s, train, ~train", "its own setting"),
        ("nested_accuracy", "s, train & ~held, held", "s, train, train", "were fitted"),
        ("nested_accuracy", "train & ~held", "~held", "train on the test fold"),
        ("nested_accuracy", "append(accuracy(", "append(max(merits) or accuracy(", "inner score"),
        ("mlar", "laplacian(affinity(leaves) - np.eye(len(X)))", KEEPS_DIAGONAL, "diagonal"),
        ("mlar", "laplacian(affinity(leaves) - np.eye(len(X)))", "affinity(leaves)", "paper does"),
        ("mlar", "gamma_i / gamma_a", "gamma_a / gamma_i", "other way round"),
        ("mlar", ", C=1 / (2 * gamma_a)", "", "needs C"),
        ("mlar", "decision_function", "predict", "These are classes"),
    ],
)
def test_a_slip_in_tuning_or_in_assembling_mlar_is_named(name, right, slip, words):
    assert words in feedback(name, right, slip)


def test_nested_tuning_by_hand_equals_scikit_learns():
    (nested_accuracy,) = defined("03", "nested_accuracy")
    X, y = make_classification(83, 6, flip_y=0.3, random_state=0)
    fold, costs, expected = np.arange(83) % 4, [0.03, 1, 30], []
    for train, test in LeaveOneGroupOut().split(X, y, fold):
        search = GridSearchCV(SVC(), {"C": costs}, cv=LeaveOneGroupOut())
        expected.append(search.fit(X[train], y[train], groups=fold[train]).score(X[test], y[test]))

    def accuracy(C, train, test):
        return SVC(C=C).fit(X[train], y[train]).score(X[test], y[test])

    assert nested_accuracy(accuracy, costs, fold) == pytest.approx(np.mean(expected))


def test_the_answers_of_lessons_2_and_3_together_are_the_packages_mlar():
    *_, mlar = defined("03", "kernel", "modified_kernel", "mlar")
    forest = ("gain", "grow_tree", "affinity", "laplacian")
    mlar.__globals__.update(zip(forest, defined("02", *forest), strict=True))
    kernels.check_mlar(mlar, strict=True)
    X, y = make_classification(70, 4, random_state=0)
    X, X_new, y = scale(X[:60]), X[60:], np.where(np.arange(60) < 12, y[:60], -1)
    # Where every feature is a candidate, both forests hold the same tree.
    tree = {"n_trees": 1, "max_depth": 1, "n_candidates": 99, "covariance": "full"}
    package = MLAR("corrected", gamma_a=0.05, gamma_i=0.2, random_state=0, **tree).fit(X, y)
    found = mlar(X, y, X_new, np.arange(4).reshape(1, 1, 4), 0.05, 0.2)
    np.testing.assert_allclose(found, package.decision_function(X_new), atol=0.005)


def test_the_scores_of_the_unlabelled_are_the_saved_models_own(tmp_path):
    subjects = pd.DataFrame({"group": [None, *["HC"] * 8, *["AD"] * 8, "MCI"]}).rename("s{}".format)
    cohort = Cohort("own", False, subjects[[]].assign(x=np.arange(18.0)), subjects)
    task = cohort_task(cohort, "AD vs HC", [])
    kernels.save_model(MLAR(n_trees=3, random_state=0), task, cohort, tmp_path)
    found, model = pd.read_csv(tmp_path / "unlabelled.csv"), joblib.load(tmp_path / "model.joblib")
    assert found["predicted"].tolist() == ["HC", "AD"]
    assert np.sign(found["score"]).tolist() == [1, -1]
    expected = model.decision_function(cohort.features.loc[found["subject"]])
    np.testing.assert_allclose(found["score"], expected, rtol=1e-4)


def test_the_graph_helps_separate_moons_less_those_that_overlap_and_harms_other_classes():
    def gain(noise, left_and_right=False):
        X, moon, y = two_moons(noise)
        truth = 1 * (X[:, 0] > 0.5) if left_and_right else moon
        models = [LapSVM("as_printed", gamma_i=each, scaling="global") for each in (0.01, 0)]
        return np.subtract(*(model.fit(X, y).score(X, truth) for model in models))

    assert gain(0.05) > 0.3 and abs(gain(0.3)) < 0.1 and gain(0.05, left_and_right=True) < -0.2


def test_why_the_published_objective_has_no_minimum():
    moons, moon, _ = two_moons(0.05)
    W = ForestAffinity(variant="as_printed", random_state=0).fit(moons).affinity_
    assert (2 * moon - 1) @ W @ (2 * moon - 1) < 0
    X = scale(CSF.X)
    W = ForestAffinity(variant="as_printed", random_state=0).fit(X).affinity_
    K = fit_space(X, "columns").kernel(X, 1.0)
    assert np.linalg.eigvalsh(1e-6 * K + 1e-2 * K @ W @ K).min() < -1e-3
    assert (
        recorded("results", "03", method="MLAR", variant="as_printed", **PAPER).ci_low < 0.5
    ).all()


def test_why_the_papers_constants_do_harm():
    accuracy = recorded("results", "03", **PAPER, dataset="csf").set_index(["method", "variant"])
    assert accuracy.value["MLAR", "corrected"] < accuracy.value["SVM", "as_printed"] - 0.1


def test_why_tuned_mlar_scores_like_the_svm():
    weights = []
    for labelled, unlabelled, _ in protocols.mlar_paper(CSF, 0).splits:
        y = np.r_[CSF.y[labelled], np.full(len(unlabelled), -1)]
        weights.append(MLAR(random_state=0).fit(CSF.X[np.r_[labelled, unlabelled]], y).gamma_i_)
    assert np.mean(np.equal(weights, 0)) > 0.5
    gap = recorded("differences", "03", method="MLAR", versus_method="SVM", **FAIR)
    assert gap.eval("-0.03 < ci_low < 0 < ci_high < 0.03").all()


def test_why_a_weak_baseline_makes_a_gain():
    variances = np.sort(CSF.X.var(axis=0))
    assert variances[-2:].sum() > 0.9 * variances.sum()
    assert np.quantile(rbf_kernel(CSF.X), 0.95) < 0.01
    untuned = recorded("results", "03", variant="libsvm_defaults", dataset="csf", **PAPER)
    assert untuned["value"].item() == pytest.approx(0.5, abs=0.05)
    gains = recorded("differences", "03", method="SVM", versus_variant="libsvm_defaults", **PAPER)
    claim = select(claimed_gains(), method="MLAR", versus_method="SVM")["claimed"].item()
    assert select(gains, dataset="csf")["value"].item() > claim


def test_why_the_three_tuned_methods_move_together():
    leads = recorded("differences", "03", variant="tuned", versus_method="Logistic", **FAIR)
    assert len(leads) == 3 and (leads["ci_high"] < 0).all() and np.ptp(leads["value"]) < 0.01
    svm = recorded("results", "03", method="SVM", **FAIR).set_index("variant")["value"]
    assert svm["as_printed"] > svm["tuned"]


def test_the_gain_on_handwriting_is_neither_the_forests_nor_a_lead_over_logistic_regression():
    gaps = recorded("differences", "03", variant="tuned", **FAIR | {"dataset": "darwin"})
    clear = gaps[gaps["ci_low"] > 0]
    assert set(clear["method"] + " over " + clear["versus_method"]) == {
        "MLAR over SVM",
        "LapSVM over SVM",
    }


def test_the_record_shows_the_spread_of_reruns_and_no_help_from_unlabelled_subjects():
    mlar = {"method": "MLAR", "variant": "tuned", "dataset": "csf", "metric": "accuracy"}
    reruns = recorded("results", "03", protocol="paper_rerun_transductive", **mlar)
    assert len(reruns) >= 10 and 0.07 < np.ptp(reruns["value"]) < 0.14
    by_labels = recorded("differences", "03", protocol="labelled_curve_transductive", **mlar)
    assert (by_labels["ci_low"] < 0).all()
    by_unlabelled = recorded("results", "03", protocol="unlabelled_curve_inductive", **mlar)
    assert np.ptp(by_unlabelled["value"]) < 0.03


@pytest.mark.parametrize("name", ["digit1", "coil2"])
def test_why_the_neighbours_win_on_the_benchmarks(name):
    official = {"protocol": "official_transductive", "metric": "accuracy", "versus_method": "SVM"}
    gaps = recorded("differences", "03", **official)
    assert select(gaps, method="LapSVM", dataset=name)["ci_low"].item() > 0
    assert (select(gaps, method="MLAR")["ci_low"] <= 0).all()
    task = protocols.benchmark_splits(name, 1).task
    forest = ForestAffinity(30, random_state=0).fit(task.X).affinity_ - np.eye(len(task.y))
    across = task.y[:, None] != task.y
    assert np.average(across, weights=forest) > 0.31
    assert np.average(across, weights=neighbour_graph(task.X, 6)) < 0.05
