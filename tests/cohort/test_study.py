from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, recall_score, roc_auc_score

from alzlearn import MLAR, analyse
from alzlearn.cohort.doubts import Question
from alzlearn.cohort.residuals import Adjustment
from alzlearn.datasets import simulate_confounded
from benchmarks.cohorts import KINDS, markers, of_auc_70
from benchmarks.false_alarms import outcome

CASES = Path(__file__).parents[1] / "cases"
STUDIES = CASES / "studies"
TABLE = simulate_confounded(0, effect=1, n_features=20).to_table()
ILL = TABLE["group"] == "AD"


@pytest.mark.parametrize(
    ("name", "key", "role"),
    [
        ("twins", "cluster", "family_id"),
        ("visits", "cluster", "subject without its ending"),
        ("age_named", "covariates", ["Age_at_LP"]),
        ("prefixed_covariate", "covariates", ["mri_field_strength"]),
        ("numbered_hospital", "categories", ["hospital"]),
        ("head_size", "covariates", ["eTIV"]),
        ("follow_up", "features", [f"marker_{n}" for n in range(12)]),
        ("redcap", "features", [f"marker_{n}" for n in range(12)]),
        ("missing_panel", "compare", ["AD", "HC"]),
    ],
)
def test_a_case_with_no_effect_gets_no_yes(name, key, role):
    study = analyse(STUDIES / f"{name}.csv")
    assert study.answer != "yes" and study.plan[key] == role


@pytest.mark.parametrize("name", ["skewed", "plasma"])
def test_a_case_with_an_effect_gets_a_yes(name):
    assert analyse(STUDIES / f"{name}.csv").answer == "yes"


def test_freesurfers_tables_are_joined_and_adjusted_for_head_size():
    study = analyse(sorted((STUDIES / "freesurfer").iterdir()))
    assert (study.answer, study.groups) == ("yes", ["AD", "CTL"])
    assert set(study.plan["covariates"]) == {"EstimatedTotalIntraCranialVol", "age", "sex"}
    assert list(study.added_value.index) == ["aseg", "lh.aparc", "rh.aparc", "all"]
    assert "SurfaceHoles" in study.plan["unused"]


@pytest.mark.parametrize(("name", "right"), [("no_effect", "no"), ("with_effect", "yes")])
def test_the_confounded_cases_run_straight_through(name, right):
    study = analyse(CASES / "cohorts" / f"confounded_{name}.csv")
    aucs = study.scores.query("metric == 'auc'").set_index(["method", "variant"])
    assert study.answer == right
    assert (aucs.loc[("Ridge", "adjusted"), "ci_low"] > 0.5) == (right == "yes")
    assert aucs.loc[[("Ridge", "unadjusted"), ("Covariates", "unadjusted")], "value"].min() > 0.8


def test_an_unknown_name_for_age_is_a_question_that_either_answer_settles(tmp_path):
    path = STUDIES / "age_unknown.csv"
    with pytest.raises(Question, match="guess about 'Alter'") as asked:
        analyse(path)
    asked.value.plan.write(tmp_path / "plan.yml")
    assert analyse(tmp_path / "plan.yml").answer == "yes"  # the user confirms that it is a feature
    assert analyse(path, keep_columns="Alter").answer == "yes"
    assert analyse(path, covariates=["Alter"]).answer != "yes"


@pytest.mark.parametrize(
    "kind",
    [
        "unknown_quantity",
        "unknown_codes",
        "unknown_id",
        "unknown_prefixed",
        "unknown_leak",
        "two_unknown",
    ],
)
def test_a_guess_is_a_question_only_where_it_matters(kind):
    with pytest.raises(Question):
        analyse(KINDS[kind](0, False)[0])
    assert analyse(KINDS[kind](0, True)[0]).answer == "yes"


@pytest.mark.parametrize("name", ["memory_index", "lacunes", "Fazekas"])
def test_a_column_that_was_set_aside_and_hides_an_effect_is_a_question(name):
    table = markers(0, False, p=12)[0]
    table[name] = np.random.default_rng(0).poisson(1 + 3 * (table["group"] == "AD"))
    with pytest.raises(Question, match=f"'{name}'.*as a feature"):
        analyse(table)
    assert analyse(table, drop_columns=[name]).answer != "yes"
    assert analyse(table.rename(columns={name: "MMSE"})).answer != "yes"


def test_risk_factors_that_leave_the_features_alone_seldom_cost_a_question():
    found = [outcome(KINDS["many_columns"], True, seed) for seed in range(20)]
    assert found.count("question") <= 3 and found.count("yes") >= 9


def test_relatives_are_found_by_their_likeness_under_any_name():
    table = KINDS["unknown_twins"](0, False)[0]
    assert analyse(table).plan["cluster"] == "gezin"
    shuffled = np.random.default_rng(0).permutation(table["gezin"])
    assert not analyse(table.assign(gezin=shuffled)).plan["cluster"]
    assert not analyse(table, cluster=False).sample.is_clustered


def test_visits_that_are_named_by_their_dates_are_found():
    table = KINDS["visits"](0, False)[0]
    days = pd.date_range("2020-01-01", periods=len(table), freq="9D").strftime("%Y-%m-%d")
    study = analyse(table.assign(subject=table["subject"].str[:-1] + days))
    assert study.sample.n_clusters == len(table) / 4


def test_no_cluster_falls_on_both_sides_of_a_split():
    study = analyse(KINDS["visits"](0, True)[0])
    people = study.subjects.str[:-2].to_numpy()
    for train, _, test in study.folds.splits:
        assert not set(people[train]) & set(people[test])
    assert np.bincount(study.folds.rows).tolist() == [2] * len(people)


@pytest.mark.parametrize(
    "kind", ["uneven_sites", "twins", "missing_panel_few_ill", "score_over_visits", "time"]
)
def test_false_alarms_are_rare_and_an_effect_is_found(kind):
    def p_value(seed, effect):
        table, plan = KINDS[kind](seed, effect)
        return analyse(table, plan, n_permutations=99).p_value

    nulls = np.array([p_value(seed, False) for seed in range(30)])
    assert (nulls <= 0.1).sum() <= 7 and 0.35 < nulls.mean() < 0.7
    assert np.median([p_value(seed, True) for seed in range(5)]) <= 0.025


def test_one_marker_among_thousands_is_found():
    assert analyse(markers(0, True, p=3000, changed=1, gap=2.0)[0]).answer == "yes"


def test_a_small_cohort_with_a_useful_difference_seldom_gets_a_no():
    answers = [analyse(of_auc_70(60, 12, 12, seed)[0]).answer for seed in range(20)]
    assert answers.count("no") <= 2
    large = [analyse(markers(seed, False, n=600, p=12)[0]).answer for seed in range(10)]
    assert large.count("no") >= 5


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("site", np.where(ILL, "clinic", "campus")),
        ("site", np.where(ILL ^ (np.arange(len(ILL)) % 70 == 0), "clinic", "campus")),
        ("age", np.where(ILL, 70, 40) + np.linspace(0, 15, len(ILL))),
    ],
    ids=["a site each", "nearly a site each", "no age in common"],
)
def test_the_data_cannot_answer_where_a_covariate_gives_the_group_away(name, values):
    study = analyse(TABLE.assign(**{name: values}))
    assert study.answer == "cannot answer" and np.isnan(study.p_value)
    assert f"cannot be told apart from {name}," in study.evidence.obstacle


def test_a_tiny_cohort_gets_no_no_and_a_tinier_one_is_refused():
    tiny = simulate_confounded(0, n_patients=6, n_controls=7, n_features=20).to_table()
    for study in (analyse(tiny), analyse(of_auc_70(14, 20, 1, 0, effect=False)[0], covariates=[])):
        assert study.answer == "cannot answer" and study.scores["value"].notna().all()
    with pytest.raises(ValueError, match=r"AD has 5 subjects.*1 with age unknown"):
        lacking = tiny["age"].mask(tiny.index == (tiny["group"] == "AD").idxmax())
        analyse(tiny.assign(age=lacking))


def test_a_subject_who_lacks_a_covariate_is_left_out_unless_hardly_anyone_has_it():
    study = analyse(TABLE.assign(age=TABLE["age"].mask(TABLE.index < 5)))
    assert study.left_out["reason"].tolist() == ["age unknown"] * 5
    study = analyse(TABLE.assign(age=TABLE["age"].where(ILL)))
    assert study.plan["covariates"] == ["sex", "site"] and "age" in study.notes[-1]


@pytest.mark.parametrize("kind", ["visits", "time", "score", "usual"])
def test_the_written_plan_gives_the_same_study(kind, tmp_path):
    table, plan = KINDS[kind](0, True)
    table.to_csv(tmp_path / "table.csv", index=False)
    first = analyse(tmp_path / "table.csv", **plan)
    first.plan.write(tmp_path / "out" / "plan.yml")
    for again in (analyse(tmp_path / "out" / "plan.yml"), analyse(**first.plan)):
        assert dict(again.plan) == dict(first.plan) and again.p_value == first.p_value
    assert yaml.safe_load((tmp_path / "out" / "plan.yml").read_text()) == dict(first.plan)


def test_a_typed_plan_is_taken_as_it_stands(tmp_path):
    table = TABLE.assign(group=np.where(ILL, "yes", "no"), MMSE=np.arange(len(ILL)) % 9)
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "plan.yml").write_text(
        "tables: [t.csv]\noutcome: Group\ncompare: [no, yes]\ncovariates: []\n"
        'features:\n  a: ["*volume_0*"]\n  b: [MMSE, age]\n'
    )
    study = analyse(tmp_path / "plan.yml")
    assert study.groups == ["no", "yes"] and study.plan["covariates"] == []
    assert study.plan["features"]["b"] == ["MMSE", "age"] and study.sample.X.shape[1] == 11


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"covarites": ["age"]}, "no key 'covarites'. Did you mean 'covariates'"),
        ({"outcome": ["a", "b"]}, "Give one name"),
        ({"cluster": "famly"}, "no column 'famly', which `cluster` names"),
        ({"covariates": ["age"], "features": ["age"]}, "A column has one role"),
        ({"compare": ["AD", "HX"]}, r"cannot compare AD with HX: the labels are HC \(120\)"),
        ({"time": "age", "horizon": 500}, "nobody was followed beyond"),
        ({"cluster": "site"}, "makes 3 clusters"),
        ({"n_permutations": 10}, "at least 39"),
        ({"models": [LinearRegression()]}, "must be a scikit-learn classifier"),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(roles, message):
    with pytest.raises(ValueError, match=message):
        analyse(TABLE, **roles)


def test_added_value_is_the_paired_gain_of_each_block():
    table = markers(1, True, n=300, p=24, changed=6, gap=0.8)[0]
    blocks = {"signal": [f"mri_v{n}" for n in range(12)], "noise": ["mri_*"]}
    study = analyse(table, features=blocks)
    gains, y, folds = study.added_value, study.sample.outcome.y, study.folds

    def auc(lines):
        tests = [folds.numbers == number for number in range(10)]
        return np.mean([roc_auc_score(y[folds.rows[t]], lines[t]) for t in tests])

    alone, both = study.lines["Covariates", "unadjusted"], study.lines["Ridge", "with_covariates"]
    assert gains.loc["all", "value"] == pytest.approx(auc(both) - auc(alone))
    assert gains.loc["signal", "ci_low"] > 0 > gains.loc["noise", "ci_low"]
    assert gains.loc["noise", "value"] > -0.02
    shown = study.scores.set_index(["variant", "metric"])["value"]
    held = study.held_out
    sensitivity = recall_score(held["y"], held["expected"] > 0.5)
    assert shown["with_covariates", "sensitivity"] == pytest.approx(sensitivity)


def test_beating_covariates_that_score_below_chance_adds_nothing():
    study = analyse(sorted((STUDIES / "freesurfer").iterdir()))
    assert study.folds.score(study.lines["Covariates", "unadjusted"]).value < 0.5
    assert set(study.added_value["covariates_alone"]) == {0.5}
    assert study.added_value["ci_high"].max() <= 0.5
    assert study.added_value.loc["lh.aparc", "ci_low"] < 0 < study.added_value.loc["aseg", "ci_low"]


def test_a_score_is_judged_by_r_squared():
    study = analyse(KINDS["score"](0, True)[0], outcome="MMSE", n_repeats=1)
    held = study.held_out
    assert study.kind == "score" and "compare" not in study.plan
    with_features = study.added_value.loc["all", "with_features"]
    assert with_features == pytest.approx(r2_score(held["y"], held["expected"]))


def test_a_users_models_get_the_same_folds_and_adjusted_features():
    table = pd.concat([TABLE, TABLE.head(9).assign(group=None, subject=list("abcdefghi"))])
    models = [LogisticRegression(), RandomForestClassifier(5), MLAR()]
    study = analyse(table, models=models, n_repeats=1)
    sample, (train, _, test) = study.sample, study.folds.splits[0]
    adjustment, X = Adjustment.fit(sample.X[train], sample.codes[train], sample.categorical)
    fitted = LogisticRegression().fit(X, sample.outcome.y[train])
    wanted = fitted.decision_function(adjustment.residuals(sample.X[test], sample.codes[test]))
    np.testing.assert_allclose(study.lines["LogisticRegression", "adjusted"][: len(test)], wanted)
    assert {"RandomForestClassifier", "MLAR"} < set(study.scores["method"])
    assert study.p_value == analyse(table).p_value


def test_each_site_with_both_groups_is_tested_by_the_others():
    site = TABLE["site"].mask(ILL & (TABLE.index < 30), "patients only")
    found = analyse(TABLE.assign(site=site)).by_site.groupby("site")["subjects"].first()
    assert found.to_dict() == site.value_counts().drop("patients only").to_dict()
    assert analyse(TABLE.assign(site="one")).by_site.empty


def test_the_users_table_is_left_as_it_was():
    table = TABLE.copy()
    assert len(analyse(table).added_value) == 1
    pd.testing.assert_frame_equal(table, TABLE)
