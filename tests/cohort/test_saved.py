import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders.clinics import MARKERS, followed, memory_clinic
from scipy.special import expit, logit
from sklearn.metrics import r2_score, roc_auc_score

from alzlearn import analyse, load_model
from alzlearn.cohort.learner import COMBINED, COVARIATES_ALONE, fit_model
from alzlearn.cohort.prediction import apply_model

RELEASED = Path(__file__).parents[1] / "released" / "4db26a5"
TRAINING, NEW = memory_clinic(0), memory_clinic(1)
ROLES = {"covariates": ["age", "sex", "site"], "features": MARKERS, "cluster": False}


def model_of(table, **roles):
    return analyse(table, n_permutations=99, n_repeats=1, **ROLES | roles).model


@pytest.fixture(scope="module")
def model():
    return model_of(TRAINING)


@pytest.fixture
def file(model, tmp_path):
    model.write(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_the_file_predicts_as_the_fitted_model_does(file):
    study = analyse(TRAINING, **ROLES)
    lines = fit_model(study.sample, 0).at(study.sample.X, study.sample.codes)
    both, alone = lines[COMBINED], lines[COVARIATES_ALONE]
    found = load_model(file).predict(TRAINING)
    np.testing.assert_allclose(found["probability"], expit(both), atol=0.02)
    np.testing.assert_allclose(found["covariates_alone"], expit(alone), atol=0.02)
    odds = logit(found["probability"]) - logit(found["covariates_alone"])
    np.testing.assert_allclose(np.log(found["likelihood_ratio"]), odds, atol=1e-9)
    assert found["probability"].equals(study.predict(TRAINING)["probability"])


def test_probabilities_hold_within_each_site_and_age(model):
    many = memory_clinic(2, 3000)
    errors = model.predict(many)["probability"] - (many["diagnosis"] == "AD")
    for part in (many["site"], many["age"] > 70):
        assert errors.groupby(part).mean().abs().max() < 0.08


def test_each_row_gets_its_own_prediction_in_any_company(model, tmp_path):
    found = model.predict(NEW)
    assert list(found["subject"]) == list(NEW["subject"]) and found["probability"].notna().all()
    rows = [7, 3, 3]
    few = model.predict(NEW.loc[rows, NEW.columns[::-1]].drop(columns="diagnosis"))
    np.testing.assert_allclose(few["probability"], found["probability"][rows])
    NEW[["subject", *MARKERS]][::-1].to_csv(tmp_path / "markers.csv", index=False)
    joined = model.predict([NEW.drop(columns=MARKERS), tmp_path / "markers.csv"])
    np.testing.assert_allclose(joined["probability"], found["probability"])


def test_a_blank_row_of_a_table_with_no_names_keeps_its_place():
    model = model_of(TRAINING, features=["w_score"], covariates=[])
    found = model.predict(pd.DataFrame({"w_score": [-2.0, np.nan, 2.0]}))
    assert list(found["predicted"].fillna("")) == ["AD", "", "CN"]


def test_the_first_format_gives_the_probabilities_that_it_gave(tmp_path):
    wanted, first = pd.read_csv(RELEASED / "predictions.csv"), load_model(RELEASED / "model.json")
    first.write(tmp_path / "again.json")
    for model in (first, load_model(tmp_path / "again.json")):
        found = model.predict(RELEASED / "new.csv").round(4).replace("", np.nan)
        assert found[wanted.columns].to_csv() == wanted.to_csv()
    with pytest.raises(ValueError, match="Left-Thalamus"):
        first.predict(pd.read_csv(RELEASED / "new.csv").assign(**{"Left-Thalamus": 3000}))


def test_a_score_and_a_time_are_predicted_and_validated(tmp_path):
    training, new = followed(TRAINING), followed(memory_clinic(1, 1000), 1).query("45 < age < 95")
    model_of(training, outcome="mmse").write(tmp_path / "score.json")
    model = load_model(tmp_path / "score.json")
    found, scores = model.predict(new), model.validate(new).set_index("metric")["value"]
    assert scores["r2"] == pytest.approx(r2_score(new["mmse"], found["predicted"]))
    assert scores["r2"] > 0.5 and found["probability"].isna().all()

    model_of(training, outcome="dementia", time="years", horizon=1).write(tmp_path / "time.json")
    model = load_model(tmp_path / "time.json")
    found, scores = model.predict(new), model.validate(new).set_index("metric")["value"]
    assert found["probability"].mean() == pytest.approx((new["years"] < 1).mean(), abs=0.05)
    assert scores["concordance"] > 0.75 and scores["slope"] == pytest.approx(1, abs=0.3)
    assert "'years'" in apply_model(model, new.drop(columns="years")).warnings[0]


@pytest.mark.parametrize("categories", [["sex", "site"], ["site"]])
@pytest.mark.parametrize("rows", [slice(None), slice(3)])
def test_a_recoded_sex_gives_no_number(categories, rows):
    new = NEW.sort_values("sex").assign(sex=lambda table: table["sex"] - 1)[rows]
    with pytest.raises(ValueError, match=r"'sex' is coded 0.*knows it as 1, 2"):
        model_of(TRAINING, categories=categories).predict(new)


def test_a_category_in_other_words_is_matched_or_named():
    words = {"sex": {1: "M", 2: "F"}}
    model = model_of(TRAINING.replace(words))
    spelt = model.predict(NEW.replace({"sex": {1: "male", 2: "Female"}}))
    assert spelt["probability"].equals(model.predict(NEW.replace(words))["probability"])
    with pytest.raises(ValueError, match="'sex' is coded 1, 2"):
        model.predict(NEW)
    found = model.predict(NEW[:2].assign(sex=["F", "other"]))
    assert list(found["flag"]) == ["", "unseen sex other"]


@pytest.mark.parametrize("ill", [False, True, None])
@pytest.mark.parametrize(
    ("column", "factor"),
    [
        ("csf_abeta42", 1 / 4.5),
        ("csf_tau", 10),
        ("mri_hippocampus", 1e-3),
        ("mri_thalamus", 1.6),
        ("w_score", 0.1),
        ("age", 12),
    ],
)
def test_a_column_in_another_unit_gives_no_number(model, column, factor, ill):
    new = memory_clinic(3, 44, ill=ill)
    with pytest.raises(ValueError, match=f"{column} .* unit"):
        model.predict(new.assign(**{column: factor * new[column]}))


def test_one_new_sites_other_unit_is_seen_among_the_known_sites(model):
    new = memory_clinic(3, 120, sites=(1, 2, 3, 4))
    new.loc[new["site"] == 4, "csf_abeta42"] /= 4.5
    with pytest.raises(ValueError, match="csf_abeta42"):
        model.predict(new)


@pytest.mark.parametrize("n", [1, 10, 400])
@pytest.mark.parametrize(("ill", "severity"), [(False, 1), (True, 2), (True, 3), (None, 3)])
def test_advanced_disease_and_controls_alone_are_predicted(model, ill, severity, n):
    new = memory_clinic(4, n, ill=ill, severity=severity)
    found = model.predict(new)
    assert found["probability"].notna().mean() >= 0.99
    assert (found["predicted"] == new["diagnosis"]).mean() >= 0.7


def test_a_small_cohorts_many_features_flag_few_ordinary_subjects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(np.linspace(0, 10, 286), 1, (524, 286))).add_prefix("mri_")
    table["group"] = 262 * ["AD", "CN"]
    found = model_of(table[:24], covariates=[], features="mri_*").predict(table[24:])
    assert found["probability"].notna().mean() > 0.9


def test_a_subject_unlike_all_in_training_gets_a_reason_and_no_number(model):
    new = NEW[:40].copy()
    new.loc[0, "csf_tau"] *= 1000
    new.loc[1, "mri_hippocampus"] /= 1000
    new.loc[2, "age"], new.loc[3, "age"], new.loc[4, MARKERS[:2]] = 25, np.nan, np.nan
    new.loc[5, MARKERS[0]] = np.nan
    found = model.predict(new)
    reasons = ["csf_tau outside", "mri_hippocampus outside", "age outside", "age unknown", "33% of"]
    assert all(map(str.startswith, found["flag"], reasons)) and (found["flag"][5:] == "").all()
    numbers = found[["predicted", "probability", "covariates_alone", "likelihood_ratio"]]
    assert numbers[:5].isna().all(axis=None) and numbers[5:].notna().all(axis=None)


@pytest.mark.parametrize("column", ["csf_tau", "age"])
def test_a_missing_column_is_named(model, column):
    with pytest.raises(ValueError, match=f"lacks 1 .*{column}"):
        model.predict(NEW.drop(columns=column))


@pytest.mark.parametrize("covariates", [[], ["age", "sex", "site"]])
@pytest.mark.parametrize("prefix", ["c0", "other"])
def test_strangers_with_one_rounded_marker_are_new_even_under_the_same_names(covariates, prefix):
    training, new = (
        table.assign(w_score=table["w_score"].round(2)).sort_values("diagnosis")
        for table in (TRAINING, memory_clinic(1, prefix=prefix))
    )
    model = model_of(training, features=["w_score"], covariates=covariates)
    found = apply_model(model, new)
    assert not found.rows["in_training"].any()
    assert ("Names of training subjects" in "".join(found.warnings)) == (prefix == "c0")
    auc = roc_auc_score(new["diagnosis"] == "AD", found.table["probability"])
    assert found.validation["value"][0] == pytest.approx(auc)


def test_training_subjects_are_known_when_rounded_or_renamed(model, file):
    rounded = TRAINING[:40].round(dict.fromkeys(MARKERS, -1) | {"age": 0, "w_score": 1})
    renamed = TRAINING[40:80].assign(subject=lambda table: "x" + table["subject"])
    table = pd.concat([rounded, renamed, NEW[:50]])
    assert list(model.predict(table)["in_training"]) == 80 * [True] + 50 * [False]
    assert set(model.validate(table)["subjects"]) == {50}

    assert "cannot know" in apply_model(load_model(file), table).warnings[0]
    model.write(file, with_subjects=True)
    assert load_model(file).predict(table)["in_training"].sum() == 80
    model_of(NEW).write(file)
    assert "cannot know" in apply_model(load_model(file), table).warnings[0]


def test_a_new_site_is_validated_and_recalibrated(model, file):
    first, later = memory_clinic(5, 500, sites=[4]), memory_clinic(6, 2000, sites=[4])
    assert model.predict(first)["note"].str.contains("site 4 is new").all()
    scores = model.validate(first).set_index("metric")
    assert set(scores["who"]) == {"site 4"} and scores["ci_low"]["auc"] > 0.8
    assert scores["ci_high"]["intercept"] < -1

    model.recalibrate(first).write(file, with_subjects=True)
    better = load_model(file)
    found, share = better.predict(later), (later["diagnosis"] == "AD").mean()
    for column in ("probability", "covariates_alone"):
        assert found[column].mean() == pytest.approx(share, abs=0.035)
    assert model.predict(later)["probability"].mean() > share + 0.1
    assert (found["note"] == "").all() and better.name != model.name
    assert better.predict(NEW)["probability"].equals(model.predict(NEW)["probability"])
    assert better.predict(first)["in_training"].all()
    with pytest.raises(ValueError, match="Too few"):
        model.recalibrate(first[:12])


@pytest.mark.parametrize("spelling", [float, "{}.0".format, "0{}".format])
def test_a_site_is_known_however_its_number_is_written(model, spelling):
    assert model.predict(NEW.assign(site=NEW["site"].map(spelling))).equals(model.predict(NEW))


def test_labels_that_are_spelt_otherwise_are_matched_or_named(model):
    spelt = NEW.replace({"diagnosis": {"AD": "Alzheimer's", "CN": "control"}})
    assert model.validate(spelt.rename(columns={"diagnosis": "DX"})).equals(model.validate(NEW))
    found = apply_model(model, NEW.replace({"diagnosis": {"AD": "krank", "CN": "gesund"}}))
    assert found.validation.empty and re.search("AD against CN.*krank", found.warnings[0])

    coded = model_of(TRAINING.replace({"diagnosis": {"AD": "2", "CN": "1"}}), compare=[2, 1])
    found = apply_model(coded, NEW.replace({"diagnosis": {"AD": "1", "CN": "0"}}))
    assert found.validation.empty and "2 against 1" in found.warnings[0]


def test_a_validation_on_three_patients_covers_what_many_would_show(model):
    many = apply_model(model, memory_clinic(7, 4000))
    truth, rows = many.validation.set_index("metric")["value"], many.rows
    ill, well = (rows[rows["y"] == y] for y in (1, 0))
    hits = []
    for n in range(60):
        few = pd.concat([ill[3 * n : 3 * n + 3], well[30 * n : 30 * n + 30]])
        scores = type(many)(model, few, False, [], []).validation.set_index("metric")
        hits.append((scores["ci_low"] <= truth) & (truth <= scores["ci_high"]))
    assert pd.DataFrame(hits)[["auc", "sensitivity", "specificity"]].mean().min() >= 0.93


def numbers_in(content):
    if isinstance(content, dict | list):
        parts = content.values() if isinstance(content, dict) else content
        return [number for part in parts for number in numbers_in(part)]
    return [content] if isinstance(content, float) else []


@pytest.mark.parametrize("n", [24, 300])
def test_the_file_holds_no_subjects_value(n, tmp_path):
    table = memory_clinic(8, n, sites=[2], ill=0.5).round(dict.fromkeys(MARKERS[:5], 0))
    table.loc[0, "csf_tau"] *= 9
    model_of(table).write(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "c8-" not in text
    content = json.loads(text)
    for each in [*content["features"], content["covariates"][0]]:
        own = table[each["name"]].drop_duplicates(keep=False).to_numpy()
        assert not np.isclose(np.c_[numbers_in(each)], own, rtol=1e-7, atol=0).any()
        sums = np.convolve(np.sort(table[each["name"]]), np.ones(3) / 3, "valid")
        assert not np.isclose(np.c_[each["knots"]], sums[[0, -1]], rtol=1e-7, atol=0).any()


def test_nothing_in_the_file_describes_one_subject():
    table = TRAINING.assign(site=TRAINING["site"].astype(str), mri_lesion=0.0)
    table.loc[0, "site"], table.loc[1, "mri_lesion"], table.loc[2:5, "site"] = "Tromsø", 77.7, "5"
    table.loc[3:5, "csf_tau"] = np.nan
    model = model_of(table, features=[*MARKERS, "mri_lesion"])
    assert model.covariates[2]["levels"] == ["1", "2", "3", "5"]
    table.loc[1, "mri_lesion"], table.loc[2, "csf_tau"] = 55.5, 2 * table.loc[2, "csf_tau"]
    assert model_of(table, features=[*MARKERS, "mri_lesion"]).features == model.features


DAMAGES = {
    "a NaN": lambda content: content["features"][0].update(weight=np.nan),
    "a null": lambda content: content["features"][0].update(weight=None),
    "an endless range": lambda content: content["features"][0].update(high=np.inf),
    "a repeated feature": lambda content: content["features"].append(content["features"][0]),
    "a deleted covariate": lambda content: content["covariates"].pop(),
    "a deleted group": lambda content: content["groups"].pop(),
    "text": lambda content: content.update(features="none"),
    "no version": lambda content: content.pop("format_version"),
}
EDITS = {
    "a deleted feature": lambda content: content["features"].pop(),
    "another weight": lambda content: content["features"][0].update(weight=1.0),
    "swapped groups": lambda content: content["groups"].reverse(),
}


@pytest.mark.parametrize(
    ("first_format", "damage"), [(True, d) for d in DAMAGES] + [(False, d) for d in DAMAGES | EDITS]
)
def test_a_damaged_file_is_refused(file, first_format, damage):
    content = json.loads((RELEASED / "model.json" if first_format else file).read_text())
    (DAMAGES | EDITS)[damage](content)
    file.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"model\.json is damaged"):
        load_model(file)


def test_a_cut_newer_or_absent_file_is_named_and_a_resaved_one_opens(model, file):
    content = json.loads(file.read_text())
    file.write_text(json.dumps(content, sort_keys=True, ensure_ascii=False), "utf-8-sig")
    assert load_model(file).name == model.name
    for text, words in (("{", "damaged"), (json.dumps({"format_version": 3}), "Upgrade")):
        file.write_text(text)
        with pytest.raises(ValueError, match=words):
            load_model(file)
    with pytest.raises(FileNotFoundError, match="no model file"):
        load_model(file.parent)
