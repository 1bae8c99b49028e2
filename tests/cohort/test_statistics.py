"""The parts of the test and the model, each against an independent calculation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import skew, zscore
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alzlearn import analyse
from alzlearn.cohort.learner import COMBINED, fit_model
from alzlearn.cohort.outcomes import Outcome, expected, measure
from alzlearn.cohort.residuals import Adjustment
from alzlearn.cohort.score_test import linked_shuffles
from benchmarks.cohorts import KINDS, markers

RNG = np.random.default_rng(0)
N = 120
DESIGN = RNG.normal(size=(N, 3))
DESIGN -= DESIGN.mean(axis=0)
LINE = DESIGN @ [1.0, -0.5, 0.0]
EVENT, LAST = RNG.exponential(np.exp(-LINE)), RNG.uniform(0, 3, N)
TIMES = Outcome("time", 1.0 * (EVENT < LAST), np.minimum(EVENT, LAST).round(1), horizon=1.0)


def test_logistic_regression_is_scikit_learns():
    y = 1.0 * (RNG.logistic(size=N) < LINE)
    weights, intercept = Outcome("groups", y, 0 * y).regress(DESIGN, np.full(3, 2.0))
    theirs = LogisticRegression(C=4, tol=1e-10).fit(DESIGN, y)
    np.testing.assert_allclose(
        [*weights, intercept], [*theirs.coef_[0], *theirs.intercept_], atol=1e-3
    )


def test_cox_regression_maximises_the_partial_likelihood():
    def loss(weights):
        line, time = DESIGN @ weights, TIMES.time
        terms = (
            np.log(np.exp(line[time >= time[i]]).sum()) - line[i] for i in range(N) if TIMES.y[i]
        )
        return sum(terms) + weights @ weights / 8

    weights, _ = TIMES.regress(DESIGN, np.full(3, 2.0))
    np.testing.assert_allclose(weights, minimize(loss, np.zeros(3)).x, atol=1e-3)
    residuals = TIMES.residuals(DESIGN @ weights)
    np.testing.assert_allclose(DESIGN.T @ residuals, weights / 4, atol=1e-3)


def test_the_risk_at_the_horizon_counts_short_follow_up_for_what_it_shows():
    rng = np.random.default_rng(1)
    event, last = rng.exponential(1, 4000), rng.uniform(0, 1.5, 4000)
    outcome = Outcome("time", 1.0 * (event < last), np.minimum(event, last), horizon=1.0)
    intercept = outcome.regress(np.empty((4000, 0)), np.empty(0))[1]
    assert expected("time", np.array(intercept)) == pytest.approx(1 - np.exp(-1), abs=0.03)


def test_concordance_is_the_share_of_comparable_pairs_in_the_right_order():
    line, (y, time) = LINE.round(1), (TIMES.y, TIMES.time)
    credits = [
        (1 + np.sign(line[i] - line[j])) / 2
        for i in range(N)
        for j in range(N)
        if y[i] and (time[j] > time[i] or (time[j] == time[i] and not y[j]))
    ]
    assert measure("concordance", TIMES, line, np.zeros(N, int))[0] == pytest.approx(
        np.mean(credits)
    )


def test_the_concordance_of_two_groups_is_their_auc_with_the_same_influences():
    groups = Outcome("time", TIMES.y, 1 - TIMES.y)
    ours, theirs = (measure(m, groups, LINE, np.zeros(N, int)) for m in ("concordance", "auc"))
    np.testing.assert_allclose(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-12)


def test_each_shuffle_is_as_likely_as_its_odds_make_it():
    log_odds, y = np.array([1.0, 0.3, -0.5, 0.0]), np.array([1, 1, 0, 0])
    drawn = linked_shuffles(y, log_odds, np.zeros(4), 20_000, np.random.default_rng(0))
    pairs = list(combinations(range(4), 2))
    odds = np.array([np.exp(log_odds[list(pair)].sum()) for pair in pairs])
    found = [np.mean(drawn[i] & drawn[j]) for i, j in pairs]
    np.testing.assert_allclose(found, odds / odds.sum(), atol=0.01)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(30, 500), st.floats(0, 0.5))
def test_residuals_are_unrelated_to_the_covariates_and_a_blank_is_zero(seed, n, blanks):
    rng = np.random.default_rng(seed)
    codes = np.c_[rng.normal(70, 8, n), rng.integers(3, size=n)]
    X = np.exp(rng.normal(size=(n, 4)) + codes[:, :1] / 10)
    X[rng.random(X.shape) < blanks] = np.nan
    adjustment, residuals = Adjustment.fit(X, codes, [False, True])
    assert not residuals[np.isnan(X)].any()
    np.testing.assert_allclose(np.c_[codes[:, 0], codes[:, 1] == 1].T @ residuals / n, 0, atol=1e-4)
    np.testing.assert_allclose(adjustment.residuals(X, codes), residuals, atol=1e-8)
    np.testing.assert_allclose(
        Adjustment.fit(3 * X + 7, codes, [False, True])[1], residuals, atol=1e-5
    )


def test_a_gaussian_feature_keeps_its_shape_and_a_skewed_one_loses_it():
    rng = np.random.default_rng(0)
    age, noise = rng.normal(size=(2, 60, 1))
    X = np.c_[age + noise, np.exp(2 * noise)]
    residuals = Adjustment.fit(X, age, [False])[1]
    plain = X[:, 0] - LinearRegression().fit(age, X[:, 0]).predict(age)
    assert np.corrcoef(plain, residuals[:, 0])[0, 1] > 0.995
    assert abs(skew(residuals[:, 1])) < 0.5 < 2 < skew(X[:, 1])


@pytest.mark.parametrize(
    "kind",
    [
        {"effect": False},
        {"effect": False, "p": 1000},
        {"effect": True},
        {"effect": True, "skewed": True},
    ],
)
def test_the_model_keeps_up_with_the_covariates_and_with_logistic_regression(kind):
    gaps = []
    for seed in range(4):
        sample = analyse(markers(seed, n=900, **kind)[0], n_permutations=39).sample
        train, test, y = np.arange(200), np.arange(200, 900), sample.outcome.y
        model = fit_model(sample.take(train), 0)
        ours = model.at(sample.X[test], sample.codes[test])[COMBINED]
        rivals = [
            make_pipeline(StandardScaler(), LogisticRegression())
            .fit(X[train], y[train])
            .decision_function(X[test])
            for X in (sample.codes, np.c_[sample.codes, sample.X])
        ]
        gaps.append(
            [roc_auc_score(y[test], ours) - roc_auc_score(y[test], each) for each in rivals]
        )
    assert np.mean(gaps, axis=0).min() > -0.015


def test_the_model_is_calibrated_within_each_site():
    sample = analyse(KINDS["large"](0, False)[0], n_permutations=39).sample
    train, test = np.arange(500), np.arange(500, 1000)
    model = fit_model(sample.take(train), 0)
    line = model.at(sample.X[test], sample.codes[test])[COMBINED]
    for site in range(3):
        here = sample.sites[test] == site
        share = sample.outcome.y[test][here].mean()
        assert expected("groups", line[here]).mean() == pytest.approx(share, abs=0.08)


def test_on_paquid_the_model_ranks_as_well_as_a_plain_cox_model(data_folder):
    visits = pd.read_csv(data_folder("paquid") / "paquid.csv")
    covariates, tests = ["age", "male", "CEP"], ["MMSE", "BVRT", "IST"]
    table = visits.groupby("ID").head(1).dropna(subset=tests).eval("years = agedem - age")
    study = analyse(
        table.query("years > 0"), outcome="dem", time="years", covariates=covariates, features=tests
    )
    outcome, X = study.sample.outcome, zscore(np.c_[study.sample.codes, study.sample.X])

    def loss(weights, rows):
        line, time = X[rows] @ weights, outcome.time[rows]
        return outcome.y[rows] @ (np.log((time >= time[:, None]) @ np.exp(line)) - line)

    plain = [
        X[test] @ minimize(loss, np.zeros(6), (train,)).x for train, _, test in study.folds.splits
    ]
    ours = study.added_value.loc["all"]
    assert study.answer == "yes" and ours["value"] > 0.02
    assert ours["with_features"] == pytest.approx(
        study.folds.score(np.hstack(plain)).value, abs=0.01
    )
