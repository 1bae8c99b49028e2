from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from alzlearn.evaluation import protocols
from alzlearn.evaluation.intervals import (
    METRICS,
    measure_splits,
    score_interval,
)
from alzlearn.evaluation.procedure import Method, Outcome
from alzlearn.evaluation.results import mean_over_sets
from alzlearn.evaluation.tasks import Task


def measure(metric, truth, predicted, score):
    (value,), influence = measure_splits(metric, np.zeros(len(truth), int), truth, predicted, score)
    return value, influence


def task_of(n):
    return Task("toy", True, "A vs B", np.zeros((n, 1)), np.arange(n) % 2)


def outcome(experiment, right):
    """An outcome whose test rows, taken in order, are right where `right` says."""
    truth = experiment.task.y[np.concatenate([split.test for split in experiment.splits])]
    predicted = np.where(right, truth, 1 - truth)
    return Outcome(experiment, Method("M", "v", None), "", predicted, predicted)


@given(seed=st.integers(0, 999), n=st.integers(4, 60))
def test_metrics_equal_scikit_learns(seed, n):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n) < rng.integers(1, n)
    truth, predicted, score = 1 * truth, rng.integers(2, size=n), rng.integers(5, size=n)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "sensitivity": metrics.recall_score(truth, predicted),
        "specificity": metrics.recall_score(truth, predicted, pos_label=0),
        "auc": metrics.roc_auc_score(truth, score),
    }
    for name, value in expected.items():
        assert measure(name, truth, predicted, score)[0] == pytest.approx(value)


def test_the_influences_give_the_sampling_variance_of_the_auc():
    rng, truth = np.random.default_rng(0), 1 * (np.arange(120) < 40)
    found = [measure("auc", truth, truth, truth + rng.normal(size=120)) for _ in range(1500)]
    claimed = np.mean([np.sum(influence**2) for _, influence in found])
    assert claimed == pytest.approx(np.var([auc for auc, _ in found]), rel=0.1)


@given(n_right=st.integers(0, 80))
def test_a_fixed_test_set_gets_wilsons_interval(n_right):
    found = outcome(protocols.hold_out(task_of(100), "test", 20), np.arange(80) < n_right)
    low, high = stats.binomtest(n_right, 80).proportion_ci(method="wilson")
    assert score_interval(found, "accuracy") == pytest.approx((n_right / 80, low, high), abs=1e-9)


@pytest.mark.parametrize("hard_subjects", [False, True])
def test_repeated_folds_get_nadeau_and_bengios_interval_with_a_floor(hard_subjects):
    experiment = protocols.repeated_folds(task_of(100), 0, n_folds=5, n_repeats=4)
    rows = np.concatenate([split.test for split in experiment.splits])
    rng = np.random.default_rng(0)
    if hard_subjects:  # the same subjects are missed in every repeat
        right = (rng.random(100) < 0.7)[rows]
    else:  # it is whole folds that differ
        right = rng.random(400) < rng.uniform(0.4, 1, 20).repeat(20)
    by_fold = right.reshape(20, 20)
    gaps = by_fold.mean(axis=1) - 1
    pulls = np.bincount(rows, (by_fold - by_fold.mean(axis=1, keepdims=True)).ravel()) / 400
    first_term = np.sum(pulls**2) if hard_subjects else gaps.var(ddof=1) / 20
    spread = np.sqrt(first_term + gaps.var(ddof=1) * 20 / 80)
    found = score_interval(outcome(experiment, right), "accuracy", outcome(experiment, True))
    assert found[1:] == pytest.approx(stats.t.interval(0.95, 19, gaps.mean(), spread))


@pytest.mark.parametrize(
    "plan",
    [
        lambda task: protocols.repeated_folds(task, 0, n_folds=10, n_repeats=10),
        lambda task: protocols.mlar_paper(task, 0),
        lambda task: protocols.label_draws(task, 0, n_labelled=20, n_draws=30),
    ],
    ids=["10 x 10 folds", "the MLAR paper's", "draws of labels"],
)
def test_a_classifier_fitted_to_pure_noise_gets_intervals_that_cover_chance(plan):
    """Nadeau and Bengio's interval alone covers the AUC of 10 x 10 folds in under 90% of these."""
    experiment = plan(task_of(140))
    X, y = np.random.default_rng(0).normal(size=(400, 140, 30)), experiment.task.y
    leans = []
    for labelled, _, test in experiment.splits:
        low, high = (X[:, labelled[y[labelled] == c]].mean(axis=1, keepdims=True) for c in (0, 1))
        leans.append(np.sum((X[:, test] - (low + high) / 2) * (high - low), axis=2))
    outcomes = [Outcome(experiment, None, "", 1 * (lean > 0), lean) for lean in np.hstack(leans)]
    for metric in ("auc", "balanced_accuracy"):
        found = [score_interval(each, metric) for each in outcomes]
        assert np.mean([low < 0.5 < high for _, low, high in found]) > 0.92


def test_seeds_on_one_test_set_add_their_own_variance_to_that_of_its_rows():
    once = protocols.hold_out(task_of(1100), "test", 100)
    thrice = replace(once, splits=once.splits * 3)
    right = np.arange(1000) < np.array([[700], [720], [740]])
    seeds = stats.t.ppf(0.975, 2) * 0.02 / np.sqrt(3)
    rows = stats.norm.ppf(0.975) * right.mean(axis=0).std() / np.sqrt(1000)
    found = score_interval(outcome(thrice, right.ravel()), "accuracy")
    assert found.ci_high - 0.72 == pytest.approx(np.hypot(seeds, rows))


@given(seed=st.integers(0, 999))
def test_many_test_sets_at_once_score_as_each_does_alone(seed):
    rng = np.random.default_rng(seed)
    split, truth = np.arange(60) // 20, np.arange(60) % 3 // 2
    columns = (truth, rng.integers(2, size=60), rng.integers(5, size=60))
    for metric in METRICS:
        values, influence = measure_splits(metric, split, *columns)
        alone = [measure(metric, *(column[split == k] for column in columns)) for k in range(3)]
        np.testing.assert_allclose(values, [value for value, _ in alone])
        np.testing.assert_allclose(influence, np.concatenate([pulls for _, pulls in alone]))


def test_folds_that_all_agree_still_get_an_interval():
    experiment = protocols.repeated_folds(task_of(40), 0, n_folds=5, n_repeats=10)
    low = stats.binomtest(40, 40).proportion_ci(method="wilson").low
    assert score_interval(outcome(experiment, True), "accuracy") == pytest.approx((1, low, 1))


def test_methods_that_agree_on_a_few_rows_are_not_proved_equal():
    same = outcome(protocols.repeated_folds(task_of(12), 0, n_folds=3, n_repeats=10), True)
    bound = stats.binomtest(0, 12).proportion_ci(method="wilson").high
    assert score_interval(same, "accuracy", same) == pytest.approx((0, -bound, bound))


def test_draws_from_one_pool_cover_the_truth_though_their_test_rows_overlap():
    rng, covered = np.random.default_rng(0), []
    experiment = protocols.label_draws(task_of(200), 0, n_labelled=10, n_draws=12)
    rows = np.concatenate([split.test for split in experiment.splits])
    for _ in range(300):
        # Some subjects are hard in every draw, and some draws are poor for every subject.
        chance = rng.choice([0.1, 0.9], 200, p=[0.25, 0.75])[rows]
        right = rng.random(len(rows)) < chance + rng.normal(0, 0.03, 12).repeat(180)
        perfect = outcome(experiment, True)
        _, low, high = score_interval(outcome(experiment, right), "accuracy", perfect)
        covered.append(low < 0.7 - 1 < high)
    assert 0.93 <= np.mean(covered) < 0.995


def test_methods_tested_on_other_rows_cannot_be_paired():
    folds = (protocols.repeated_folds(task_of(40), seed, n_folds=4, n_repeats=1) for seed in (0, 1))
    first, second = (outcome(each, True) for each in folds)
    with pytest.raises(ValueError, match="same rows"):
        score_interval(first, "accuracy", second)


def test_the_margin_of_a_mean_over_four_like_sets_is_half_of_theirs():
    values = np.array([0.1, 0.2, 0.3, 0.4])
    rows = pd.DataFrame({"value": values, "ci_low": values - 0.02, "ci_high": values + 0.04})
    (found,) = mean_over_sets(rows.assign(method="SVM", variant="tuned")).to_numpy()
    np.testing.assert_allclose(found, [0.25, 0.24, 0.27])
