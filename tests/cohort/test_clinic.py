import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, ndtr, ndtri
from sklearn import metrics

from alzlearn.cohort import clinic
from alzlearn.cohort.outcomes import expected


def groups(rng, n_ill=120, n_well=180, gap=1.5, spread=1.0):
    """With a spread of 1 the line is the true log-odds."""
    x = np.r_[rng.normal(gap, spread, n_ill), rng.normal(0, 1, n_well)]
    line = gap * x - gap**2 / 2 + np.log(n_ill / n_well)
    y = np.repeat([1.0, 0.0], [n_ill, n_well])
    return pd.DataFrame({"y": y, "line": line, "expected": expit(line)})


def times(rng, n=300):
    """The line is the true log cumulative hazard at the time 1."""
    line = rng.normal(-1, 1, n)
    event, end = rng.exponential(np.exp(-line)), rng.uniform(0, 4, n)
    columns = {"y": 1.0 * (event < end), "time": np.minimum(event, end), "line": line}
    return pd.DataFrame(columns).assign(expected=expected("time", line))


def scores(rng, n=200):
    line = rng.normal(25, 2, n)
    return pd.DataFrame({"y": rng.normal(line, 2), "line": line, "expected": line})


def covered(intervals, truth):
    _, low, high = np.array(intervals, dtype=float).T
    return np.mean((low <= truth) & (truth <= high))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_roc_table_is_scikit_learns(rng):
    rows = groups(rng).round(2)
    table = clinic.roc_table(rows)
    wanted = metrics.roc_curve(rows["y"], rows["expected"], drop_intermediate=False)
    np.testing.assert_allclose(table[["false_positive_rate", "sensitivity", "threshold"]].T, wanted)
    auc = clinic.discrimination(rows, "groups").value
    assert auc == pytest.approx(metrics.roc_auc_score(rows["y"], rows["line"]))


@pytest.mark.parametrize(("n_ill", "n_well"), [(4, 60), (60, 8), (150, 150)])
def test_the_roc_band_covers_the_true_curve_and_is_not_needlessly_wide(rng, n_ill, n_well):
    bands, truth = [], ndtr(1.5 + ndtri(0.25))
    for _ in range(150):
        table = clinic.roc_table(groups(rng, n_ill, n_well))
        point = table[table["false_positive_rate"] <= 0.25].iloc[-1]
        bands.append(point[["sensitivity", "ci_low", "ci_high"]])
    assert covered(bands, truth) >= 0.93
    found, low, high = np.array(bands).T
    assert np.mean(high - low) < 1.4 * 2 * 1.96 * found.std() or min(n_ill, n_well) < 10


@pytest.mark.parametrize("n_ill", [3, 5, 10])
@pytest.mark.parametrize(("gap", "spread"), [(1.0, 1.0), (2.5, 1.0), (3.0, 2.0)])
def test_the_auc_of_a_few_patients_is_covered(rng, n_ill, gap, spread):
    samples = (groups(rng, n_ill, 80, gap, spread) for _ in range(200))
    intervals = [clinic.discrimination(rows, "groups") for rows in samples]
    assert covered(intervals, ndtr(gap / np.hypot(1, spread))) >= 0.94


def test_a_large_cohorts_auc_has_about_the_bootstraps_interval(rng):
    rows = groups(rng, 300, 300)
    ill, well = rows["line"][:300], rows["line"][300:]
    draws = [stats.mannwhitneyu(rng.choice(ill, 300), rng.choice(well, 300))[0] for _ in range(400)]
    wanted = np.quantile(draws, [0.025, 0.975]) / 300**2
    np.testing.assert_allclose(clinic.discrimination(rows, "groups")[1:], wanted, atol=0.008)


def test_counts_and_shares_agree_and_have_exact_intervals(rng):
    rows = groups(rng, 7, 9)
    counts = clinic.confusion_table(rows, ["AD", "CN"]).set_index("label").to_numpy()
    assert (counts == metrics.confusion_matrix(rows["y"], rows["line"] > 0, labels=[1, 0])).all()
    _, *rates = clinic.performance(rows, "groups").values()
    for place, found in enumerate(rates):
        test = stats.binomtest(counts[place, place], counts[place].sum())
        np.testing.assert_allclose(found, [test.statistic, *test.proportion_ci()])


def test_predictive_values_are_those_of_a_population_with_that_prevalence(rng):
    rows = groups(rng, 100, 100)
    threshold, table = clinic.at_sensitivity(rows, 0.9, prevalence=0.2)
    y, called = rows["y"], rows["expected"] >= threshold
    assert called[y == 1].sum() == 90
    weights = np.where(y == 1, 0.2, 0.8)
    (npv, ppv), (specificity, _), *_ = metrics.precision_recall_fscore_support(
        y, called, sample_weight=weights
    )
    np.testing.assert_allclose(table["value"], [0.9, specificity, ppv, npv])
    with pytest.raises(ValueError, match="fractions"):
        clinic.at_sensitivity(rows, 90)


@pytest.mark.parametrize("n_ill", [4, 10, 100])
def test_the_figures_at_a_chosen_sensitivity_are_covered(rng, n_ill):
    tables = np.array([clinic.at_sensitivity(groups(rng, n_ill), 0.9, 0.2)[1] for _ in range(120)])
    spared = ndtr(1.5 - ndtri(0.9))
    truths = [0.9, spared, 0.18 / (0.18 + 0.8 * (1 - spared)), spared / (spared + 0.025)]
    assert min(covered(tables[:, n], truth) for n, truth in enumerate(truths)) >= 0.93


def test_net_benefit_is_vickers_and_elkins_and_is_covered(rng):
    rows = groups(rng)
    point = clinic.decision_curve(rows).set_index("threshold").loc[0.2]
    (_, false), (_, true) = metrics.confusion_matrix(rows["y"], rows["expected"] >= 0.2)
    assert point["net_benefit"] == pytest.approx((true - false / 4) / 300)
    assert point["everyone"] == pytest.approx(0.4 - 0.6 / 4)

    chances = rng.uniform(size=(150, 16))
    samples = [pd.DataFrame({"expected": p, "y": rng.binomial(1, p)}) for p in chances]
    assert covered([clinic.decision_curve(each).iloc[49, 1:4] for each in samples], 0.25) >= 0.94


def test_slope_and_intercept_are_those_of_statsmodels(rng):
    rows = groups(rng).eval("line = 2 * line + 1")
    shifted = sm.GLM(rows["y"], np.ones(300), sm.families.Binomial(), offset=rows["line"]).fit()
    sloped = sm.Logit(rows["y"], sm.add_constant(rows["line"])).fit(disp=False)
    wanted = [[fit.params.iloc[-1], *fit.conf_int().iloc[-1]] for fit in (shifted, sloped)]
    np.testing.assert_allclose(clinic.calibration(rows, "groups"), wanted, atol=1e-3)

    rows = scores(rng)
    fit = sm.OLS(rows["y"], sm.add_constant(rows["line"])).fit()
    wanted = [fit.params["line"], *fit.conf_int().loc["line"]]
    np.testing.assert_allclose(clinic.calibration(rows, "score").loc["slope"], wanted, atol=1e-3)

    rows = times(rng)
    fit = sm.PHReg(rows["time"], rows[["line"]], rows["y"]).fit()
    found = clinic.calibration(rows, "time", 1).loc["slope"]
    np.testing.assert_allclose(found, [*fit.params, *fit.conf_int()[0]], atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("groups", lambda rng: groups(rng, 4, 40)),
        ("score", lambda rng: scores(rng, 6)),
        ("time", lambda rng: times(rng, 16)),
    ],
)
def test_a_true_models_calibration_is_covered_in_a_small_cohort(rng, kind, draw):
    tables = np.array([clinic.calibration(draw(rng), kind, 1) for _ in range(120)])
    assert covered(tables[:, 0], 0) >= 0.91 and covered(tables[:, 1], 1) >= 0.91


def test_r_squared_and_concordance_are_covered_in_a_small_cohort(rng):
    rows = scores(rng)
    found = clinic.discrimination(rows, "score").value
    assert found == pytest.approx(metrics.r2_score(rows["y"], rows["line"]))
    intervals = [clinic.discrimination(scores(rng, 7), "score") for _ in range(200)]
    assert covered(intervals, 0.5) >= 0.92
    truth = clinic.discrimination(times(rng, 3000), "time").value
    intervals = [clinic.discrimination(times(rng, 14), "time") for _ in range(200)]
    assert covered(intervals, truth) >= 0.93


def test_survival_is_scipys_in_each_third_of_risk(rng):
    rows = times(rng).round({"time": 1})
    curves = clinic.survival_curves(rows)
    thirds = pd.qcut(rows["line"], 3, labels=clinic.RISK_GROUPS)
    for name, curve in curves.groupby("risk_group"):
        part = rows[thirds == name]
        data = stats.CensoredData.right_censored(part["time"], part["y"] == 0)
        np.testing.assert_allclose(curve["survival"], stats.ecdf(data).sf.evaluate(curve["time"]))
        assert list(curve["at_risk"]) == [(part["time"] >= time).sum() for time in curve["time"]]


def test_the_observed_risk_at_the_horizon_allows_for_censoring(rng):
    bins = clinic.calibration_bins(times(rng, 6000), "time", 1)
    np.testing.assert_allclose(bins["observed"], bins["predicted"], atol=0.07)
    small = pd.concat([clinic.calibration_bins(times(rng, 16), "time", 1) for _ in range(80)])
    assert small["predicted"].between(small["ci_low"], small["ci_high"]).mean() >= 0.94


def test_copies_of_a_row_narrow_no_interval(rng):
    rows = groups(rng, 20, 30).assign(cluster=range(50))
    visits = pd.concat(3 * [rows])
    for measure in (
        clinic.roc_table,
        clinic.decision_curve,
        lambda rows: list(clinic.performance(rows, "groups").values()),
        lambda rows: clinic.calibration(rows, "groups"),
        lambda rows: clinic.at_sensitivity(rows)[1],
    ):
        np.testing.assert_allclose(measure(visits), measure(rows), atol=1e-3)


def test_scores_by_sex_and_age_are_those_of_their_rows(rng):
    rows = groups(rng)
    sex = np.where(rows["y"] == 1, "F", rng.choice(["F", "M"], 300))
    about = pd.DataFrame({"Sex": sex, "site": "a", "age": rng.permutation(300) / 10 + 60})
    table = clinic.by_subgroup(rows, "groups", about).set_index(["subgroup", "metric"])["value"]
    young = rows[about["age"] < 70]
    assert table["age 60 to 70", "auc"] == pytest.approx(metrics.roc_auc_score(young.y, young.line))
    assert table["Sex M", "specificity"] == (rows["line"][sex == "M"] < 0).mean()
    assert np.isnan(table["Sex M", "auc"]) and len(table) == 15
