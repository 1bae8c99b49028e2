import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from alzlearn.evaluation import protocols
from alzlearn.evaluation.intervals import difference_interval, score_interval
from alzlearn.evaluation.metrics import measure
from alzlearn.evaluation.procedure import Method, Outcome, prediction_table
from alzlearn.evaluation.tasks import Task


def task_of(n):
    return Task("toy", True, "A vs B", np.zeros((n, 1)), np.arange(n) % 2)


def outcome(experiment, right):
    """An outcome whose test rows, taken in order, are right where `right` says."""
    truth = experiment.task.y[np.concatenate([split.test for split in experiment.splits])]
    predicted = np.where(right, truth, 1 - truth)
    return Outcome(
        experiment, Method("M", "v", None), "", prediction_table(experiment, predicted, predicted)
    )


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


def test_repeated_folds_get_nadeau_and_bengios_paired_interval():
    experiment = protocols.repeated_folds(task_of(100), 0, n_folds=5, n_repeats=4)
    first, second = np.random.default_rng(0).random((2, 400)) < 0.7
    gaps = first.reshape(20, 20).mean(axis=1) - second.reshape(20, 20).mean(axis=1)
    spread = np.sqrt(gaps.var(ddof=1) * (1 / 20 + 20 / 80))
    found = difference_interval(outcome(experiment, first), outcome(experiment, second), "accuracy")
    assert found[1:] == pytest.approx(stats.t.interval(0.95, 19, gaps.mean(), spread))


def test_folds_that_all_agree_still_get_an_interval():
    experiment = protocols.repeated_folds(task_of(40), 0, n_folds=5, n_repeats=10)
    low = stats.binomtest(40, 40).proportion_ci(method="wilson").low
    assert score_interval(outcome(experiment, True), "accuracy") == pytest.approx((1, low, 1))


def test_methods_that_agree_on_a_few_rows_are_not_proved_equal():
    same = outcome(protocols.repeated_folds(task_of(12), 0, n_folds=3, n_repeats=10), True)
    bound = stats.binomtest(0, 12).proportion_ci(method="wilson").high
    assert difference_interval(same, same, "accuracy") == pytest.approx((0, -bound, bound))


def test_draws_from_one_pool_cover_the_truth_though_their_test_rows_overlap():
    rng, covered = np.random.default_rng(0), []
    experiment = protocols.label_draws(task_of(200), 0, n_labelled=10, n_draws=12)
    rows = np.concatenate([split.test for split in experiment.splits])
    for _ in range(300):
        # Some subjects are hard in every draw, and some draws are poor for every subject.
        chance = rng.choice([0.1, 0.9], 200, p=[0.25, 0.75])[rows]
        right = rng.random(len(rows)) < chance + rng.normal(0, 0.03, 12).repeat(180)
        perfect = outcome(experiment, True)
        _, low, high = difference_interval(outcome(experiment, right), perfect, "accuracy")
        covered.append(low < 0.7 - 1 < high)
    assert 0.93 <= np.mean(covered) < 0.995


def test_methods_tested_on_other_rows_cannot_be_paired():
    folds = (protocols.repeated_folds(task_of(40), seed, n_folds=4, n_repeats=1) for seed in (0, 1))
    with pytest.raises(ValueError, match="same rows"):
        difference_interval(*(outcome(each, True) for each in folds), "accuracy")
