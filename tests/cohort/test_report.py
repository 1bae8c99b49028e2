import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders.browser import page_faults
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from alzlearn import analyse
from alzlearn.cohort import manuscript
from alzlearn.cohort.loading import OwnData
from alzlearn.cohort.report import DIFFERENCE, PURPOSES, table_one
from alzlearn.datasets import simulate_confounded
from alzlearn.evaluation.results import select

QUICK = {"n_folds": 3, "n_repeats": 1, "n_permutations": 99}
# What the last release wrote, and the columns of each table.
RELEASED = {
    "table_1": "characteristic,AD,HC,standardised difference,unknown",
    "site_by_group": "site,AD,HC,standardised difference",
    "flow": "step,subjects",
    "left_out": "subject,reason",
    "missing_values": "feature,AD,HC",
    "columns": "column,use",
    "scores": "dataset,data_kind,task,protocol,method,variant,setting,n_labelled,n_unlabelled,"
    "n_test,metric,value,ci_low,ci_high",
    "paired_differences": "method,variant,versus_method,versus_variant,metric,value,ci_low,ci_high",
    "leave_one_site_out": "site,subjects,method,variant,value,ci_low,ci_high",
    "roc": "method,false_positive_rate,sensitivity,ci_low,ci_high",
    "calibration": "predicted,observed,n,ci_low,ci_high",
    "confusion": "label,predicted AD,predicted HC",
    "importance": "feature,weight,lowest,highest,same_sign,in_top_ten",
    "held_out_predictions": "subject,data_kind,protocol,method,variant,split,label,predicted,score,"
    "probability",
}


def small_table(n=60, seed=0):
    rng = np.random.default_rng(seed)
    ill = np.arange(n) % 2
    columns = {"subject": [f"s{k}" for k in range(n)], "group": np.where(ill, "AD", "HC")}
    columns |= {"age": rng.normal(70, 5, n), "tau": rng.normal(2 * ill), "nfl": rng.normal(size=n)}
    return pd.DataFrame(columns)


def page_of(folder):
    return BeautifulSoup((folder / "index.html").read_text("utf-8"), "html.parser")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table = simulate_confounded(0, effect=1, n_features=20).to_table()
    table.loc[:2, "age"], table["note"] = np.nan, "seen twice"
    blocks = {"first": "mri_volume_0*", "rest": "mri_*"}
    study = analyse(table, features=blocks, title="Volumes", models=[LogisticRegression()])
    return study, study.save(tmp_path_factory.mktemp("reports") / "a" / "study").parent


def test_the_released_files_and_columns_are_still_written(saved):
    _, folder = saved
    for name, columns in RELEASED.items():
        assert set(columns.split(",")) <= set(pd.read_csv(folder / f"{name}.csv")), name
    for name in ("auc_by_method", "permutations", "roc", "calibration", "importance"):
        assert (folder / f"{name}.svg").exists() and (folder / f"{name}.pdf").exists()


def test_the_page_leads_with_the_answer_and_each_blocks_gain(saved):
    study, folder = saved
    page = page_of(folder)
    assert page.h1.text == "Volumes (simulated data)"
    assert page.select_one(".finding").text.startswith("Yes. The features tell AD and HC apart")
    rows = [[cell.text for cell in row("td")] for row in page.table.tbody("tr")]
    assert [row[0] for row in rows] == ["first (9)", "rest (11)", "all (20)"]
    shown = [[float(cell.split()[0].replace("−", "-")) for cell in row[1:]] for row in rows]
    wanted = 100 * study.added_value[["covariates_alone", "with_features", "value"]]
    np.testing.assert_allclose(shown, wanted, atol=0.051)


def test_the_page_stands_alone_and_links_every_file(saved):
    _, folder = saved
    page = page_of(folder)
    assert not page.main("details") and not re.search("(?i)your cohort|not run|lesson", page.text)
    beside = {"index.html", "results.csv", "differences.csv"}
    files = {path.name for path in folder.glob("[!.]*")} - beside
    assert {link["href"] for link in page.main("a")} == files
    assert page_faults(folder) == []


def test_simulated_data_is_called_so_in_every_table_and_figure(saved):
    _, folder = saved
    assert all(set(pd.read_csv(p)["data_kind"]) == {"simulated"} for p in folder.glob("*.csv"))
    assert all("simulated" in path.read_text("utf-8") for path in folder.glob("*.svg"))
    assert all("simulated" in path.read_text("utf-8") for path in folder.glob("*.txt"))
    captions = [each.figcaption.text for each in page_of(folder)("figure") if each.table]
    assert all("Simulated" in caption for caption in captions)


def test_the_files_agree_with_each_other(saved):
    _, folder = saved
    ours = {"method": "Ridge", "variant": "with_covariates", "protocol": "2x5_fold"}
    scores = select(pd.read_csv(folder / "results.csv"), **ours).set_index("metric")["value"]
    splits = select(pd.read_csv(folder / "held_out_predictions.csv"), **ours).groupby("split")
    aucs = [roc_auc_score(each["label"] == "AD", each["probability"]) for _, each in splits]
    assert scores["auc"] == pytest.approx(np.mean(aucs), abs=1e-3)
    found, missed = pd.read_csv(folder / "confusion.csv").iloc[0, 1:3]
    assert scores["sensitivity"] == pytest.approx(found / (found + missed), abs=1e-6)
    assert f"sensitivity was {scores['sensitivity']:.1%}" in page_of(folder).text
    found, *steps = pd.read_csv(folder / "flow.csv")["subjects"]
    assert found == sum(steps) == 210 and steps[0] == 3


def test_the_methods_hold_no_result_and_cite_what_they_list(saved):
    study, folder = saved
    text = (folder / "methods.txt").read_text("utf-8")
    assert not re.search(r"p = |\[\d|Yes|ADNI", text)
    for words in ("note (", "were blank", "test assumes", "age unknown (3)", "LogisticRegression"):
        assert words in text
    cited = set(re.findall(r"(\w+)(?: et al\.| and \w+) \d{4}\)", text))
    assert cited == {entry.split()[0] for entry in manuscript.methods(study)[1]}
    assert f"p = {study.p_value:.2g}" in (folder / "results_paragraph.txt").read_text("utf-8")


def test_adni_is_acknowledged(saved, monkeypatch):
    monkeypatch.setattr(OwnData, "is_adni", True)
    assert "adni.loni.usc.edu" in " ".join(manuscript.methods(saved[0])[0])


def test_the_checklist_has_all_27_items_and_points_to_what_exists(saved):
    _, folder = saved
    checklist = pd.read_csv(folder / "tripod_ai.csv")
    numbers = [int(each) for item in checklist["item"] for each in item.split("–")]
    assert numbers == list(range(1, 28))
    there = {each.text for each in page_of(folder)("h2")} | {p.name for p in folder.iterdir()}
    assert set(checklist["in this report"].dropna()) <= there


def test_the_manual_lists_every_file():
    manual = (Path(__file__).parents[2] / "docs" / "your-cohort.md").read_text("utf-8")
    assert all(re.search(rf"`{stem}[.`]", manual) for each in PURPOSES.values() for stem in each)


def test_table_one_counts_a_subject_once_however_many_visits():
    table = small_table()
    visits = pd.concat([table, table.head(10).assign(age=99.0, tau=table["tau"] + 0.1)])
    found = table_one(analyse(visits, **QUICK)).set_index("characteristic")
    ages = table.groupby("group")["age"]
    assert found.loc[["subjects", "rows"], "AD"].tolist() == ["30", "35"]
    assert found.loc["age, mean (SD)", "AD"] == f"{ages.mean()['AD']:.1f} ({ages.std()['AD']:.1f})"
    gap = (ages.mean()["AD"] - ages.mean()["HC"]) / np.sqrt(ages.var().mean())
    assert found.loc["age, mean (SD)", DIFFERENCE] == pytest.approx(gap, abs=0.005)


def test_a_time_to_an_event_gets_its_curves_and_risks(tmp_path):
    table = small_table(120)
    months = np.random.default_rng(1).exponential(40 * np.exp(-table["tau"]))
    table = table.drop(columns="group").assign(ill=1 * (months < 30), months=months.clip(max=30))
    analyse(table, outcome="ill", time="months", horizon=12, **QUICK).save(tmp_path)
    risks = pd.read_csv(tmp_path / "risk_at_horizon.csv")["value"]
    # Nobody is censored before the horizon, and the thirds are of equal size.
    assert risks.is_monotonic_increasing
    assert risks.mean() == pytest.approx(np.mean(months <= 12), abs=1e-5)
    assert page_of(tmp_path).h1.text == "Time to ill" and (tmp_path / "kaplan_meier.pdf").exists()
    assert "Harrell" in (tmp_path / "methods.txt").read_text("utf-8")


def test_a_score_with_one_feature_and_no_covariates_and_text_that_stays_text(tmp_path):
    table = small_table().rename(columns={"tau": "=<b>$a_$"})
    table["<i>$y^$"] = table["=<b>$a_$"] + table["nfl"]
    roles = {"outcome": "<i>$y^$", "features": ["=<b>$a_$"], "covariates": [], "title": "<u>$_$"}
    study = analyse(table, models={"<s>$_$": LinearRegression()}, **roles, **QUICK)
    page = page_of(study.save(tmp_path).parent)
    assert not page(["b", "i", "u", "s"]) and not re.search("<[bius]>", study._repr_html_())
    assert "no confound has been ruled out" in page.text and "Covariates" not in page.text
    assert "\n'=<b>" in (tmp_path / "importance.csv").read_text("utf-8")
    assert set(pd.read_csv(tmp_path / "results.csv")["metric"]) == {"r2"}


def test_a_new_report_replaces_the_old_but_no_file_of_the_users(tmp_path):
    table = small_table()
    analyse(table, **QUICK).save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "methods.txt").write_text("edited")
    table["site"] = table["group"].map({"AD": "York", "HC": "Lund"})
    page = page_of(analyse(table, **QUICK).save(tmp_path).parent)
    assert page.select_one(".finding").text.startswith("The data cannot answer. The group cannot")
    assert not list(tmp_path.glob("permutations.*")) and " nan" not in page.text
    assert {"mine", "edited"} <= {path.read_text("utf-8") for path in tmp_path.glob("*.txt")}


def test_a_report_is_never_written_over_its_table(tmp_path):
    small_table().to_csv(tmp_path / "scores.csv", index=False)
    before = (tmp_path / "scores.csv").read_bytes()
    with pytest.raises(ValueError, match=r"scores\.csv is an input"):
        analyse(tmp_path / "scores.csv", **QUICK).save(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
