import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders.clinics import followed, memory_clinic

from alzlearn import analyse, load_model
from alzlearn.cohort.loading import load_own_data
from alzlearn.cohort.study import Study
from alzlearn.datasets.simulated_pet import simulate_pet
from alzlearn.workflow import predict as command
from alzlearn.workflow.folders import RunFolders

RELEASED = Path(__file__).parents[1] / "released" / "4db26a5"
TRAINING, NEW = memory_clinic(0), memory_clinic(1, 80)


@pytest.fixture(autouse=True)
def workers_as_they_are(monkeypatch):
    monkeypatch.setattr(command, "use_workers", lambda jobs: None)


@pytest.fixture(scope="module")
def model():
    return analyse(TRAINING).model


@pytest.fixture
def folders(model, tmp_path):
    folders = RunFolders(tmp_path, "mine")
    model.write(folders.reports / command.OWN_COHORT / "model.json", with_subjects=True)
    return folders


def predict(folders, table=None, **settings):
    if table is not None:
        table.to_csv(folders.root / "new.csv", index=False)
        settings["features"] = folders.root / "new.csv"
    command.predict(folders, settings)
    page = BeautifulSoup((folders.reports / "predictions.html").read_text("utf-8"), "html.parser")
    return pd.read_csv(folders.reports / "predictions.csv", dtype={"model": str}), page


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_released_model_gives_the_released_file_and_more_columns(folders):
    found, page = predict(folders, model=RELEASED / "model.json", features=RELEASED / "new.csv")
    wanted = pd.read_csv(RELEASED / "predictions.csv")
    pd.testing.assert_frame_equal(found.iloc[:, : wanted.shape[1]], wanted)
    assert "cannot know whether" in page.text


def test_flagged_subjects_come_first_and_no_table_is_closed(folders):
    table = NEW.copy()
    table.loc[70, ["subject", "age"]] = "<b>one</b>", 25
    _, page = predict(folders, pd.concat([table, TRAINING[:5]]))
    first, *_, last = page.select("main table")
    assert "<b>one</b>" in first.text and "age outside the training range" in first.text
    assert len(last.select("tbody tr")) == 84 and not page.select("main details")
    assert "trained on 5 of these" in page.text and "In 79 labelled subjects, the AUC" in page.text
    assert "not a diagnostic device" in page.text


def test_controls_alone_get_a_specificity_and_strangers_no_validation(folders):
    _, page = predict(folders, NEW.query("diagnosis == 'CN'"))
    assert "specificity" in page.text and "sensitivity" not in page.text
    _, page = predict(folders, NEW[:1].drop(columns="diagnosis"))
    assert "External validation" not in page.text


@pytest.mark.parametrize(
    ("roles", "words"),
    [({"outcome": "mmse"}, "the R² is"), ({"outcome": "dementia", "time": "years"}, "risk of")],
)
def test_a_score_and_a_time_get_their_pages(folders, roles, words):
    study = analyse(followed(TRAINING), features="csf_*", covariates="age site", **roles)
    study.model.write(folders.root / "other.json")
    found, page = predict(folders, followed(NEW), model=folders.root / "other.json")
    assert found["predicted"].notna().all() and words in page.text and "Recalibration" in page.text
    assert page.select_one("figure img")["alt"].startswith("Calibration")


def test_a_new_sites_recalibrated_model_can_be_used(folders):
    before, page = predict(folders, memory_clinic(2, sites=[4]))
    assert "has not met site 4" in page.text and "calibration slope" in page.text
    assert page.select("figure img") and "predictions/001/recalibrated.json" in page.text
    better = folders.reports / "predictions" / "001" / "recalibrated.json"
    after, page = predict(folders, memory_clinic(2, sites=[4]), model=better)
    assert after["probability"].mean() == pytest.approx((after["label"] == "AD").mean(), abs=1e-3)
    assert "has not met" not in page.text and after["model"][0] != before["model"][0]


def test_earlier_predictions_are_kept_and_name_their_model(model, folders):
    shutil.copy(RELEASED / "predictions.csv", folders.reports)
    path = folders.reports / command.OWN_COHORT / "model.json"
    backup, other = path.read_bytes(), analyse(memory_clinic(2)).model
    other.write(path)
    predict(folders, NEW[:3])
    path.write_bytes(backup)
    os.utime(path, (0, 0))
    newest, page = predict(folders, NEW[:5])
    kept = sorted(folders.reports.glob("predictions/*/predictions.csv"))
    released, second, third = (pd.read_csv(each, dtype={"model": str}) for each in kept)
    assert released.equals(pd.read_csv(RELEASED / "predictions.csv")) and third.equals(newest)
    assert list(second["model"]) == 3 * [other.name] and set(newest["model"]) == {model.name}
    assert load_model(path).name in page.text
    assert other.name in kept[1].with_suffix(".html").read_text("utf-8")


def test_a_failed_prediction_changes_nothing(folders, monkeypatch):
    predict(folders, NEW)
    before = files(folders.reports)
    with pytest.raises(ValueError, match="sex"):
        predict(folders, NEW.assign(sex=NEW["sex"] - 1))

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(command, "write_text", full)
    with pytest.raises(OSError, match="No space"):
        predict(folders, NEW[:9])
    assert files(folders.reports) == before


def test_a_report_that_python_saved_in_the_run_links_its_predictions_unless_edited(tmp_path):
    folders = RunFolders(tmp_path, "mine")
    study = analyse(TRAINING, n_folds=3, n_repeats=1, n_permutations=99)
    report = study.save(folders.reports / command.OWN_COHORT)
    unlinked = report.read_text("utf-8")
    predict(folders, NEW[:1])
    link = BeautifulSoup(report.read_text("utf-8"), "html.parser").main.a["href"]
    assert (report.parent / link).samefile(folders.reports / "predictions.html")

    report.write_text(edited := unlinked + "<p>My remark</p>", "utf-8")
    predict(folders, NEW[:1])
    assert report.read_text("utf-8") == edited and not list(folders.reports.rglob("kept-*"))


def test_a_run_without_a_model_names_those_that_have_one(folders):
    with pytest.raises(FileNotFoundError, match="These runs have one: mine"):
        predict(RunFolders(folders.root, "other"), NEW)


def test_a_received_model_needs_no_project_and_no_greek_console(tmp_path):
    labels = {"diagnosis": {"AD": "Aβ+", "CN": "Aβ-"}}
    analyse(TRAINING.replace(labels)).model.write(tmp_path / "received.json")
    NEW.replace(labels).to_csv(tmp_path / "new.csv", index=False)
    words = [
        "-X",
        "importtime",
        "-m",
        "alzlearn",
        "predict",
        "--model",
        "received.json",
        "--features",
        "new.csv",
    ]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, check=True
    )
    found = pd.read_csv(tmp_path / "reports" / "predictions" / "predictions.csv")
    assert set(found["predicted"]) == {"Aβ+", "Aβ-"}
    imported = {line.split()[-1].split(".")[0] for line in done.stderr.decode().splitlines()}
    assert not imported & {"sklearn", "statsmodels", "nibabel", "numba", "IPython", "nbformat"}


def test_a_time_model_is_validated_without_scikit_learn(tmp_path):
    study = analyse(followed(TRAINING), outcome="dementia", time="years", n_permutations=99)
    study.model.write(tmp_path / "model.json")
    followed(NEW).to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys, alzlearn; scores = alzlearn.load_model('model.json').validate('new.csv');"
        "print(*scores['metric'], *sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "concordance" in words and "sklearn" not in words


def test_scans_take_the_models_route_and_keep_their_pictures(tmp_path):
    study = simulate_pet(tmp_path / "scans", 0, n_ad=7, n_hc=7)
    (tmp_path / "new").mkdir()
    held_out = study["path"].iloc[0]
    held_out.rename(tmp_path / "new" / held_out.name)
    (tmp_path / "new" / "broken.nii").write_bytes(b"not a scan")
    study[1:][["group"]].to_csv(tmp_path / "labels.csv")
    settings = {"scans": "scans", "labels": "labels.csv", "in_mni": True}
    folders = RunFolders(tmp_path, "mine")
    model = Study(load_own_data(settings, tmp_path, folders.cache)).model
    model.write(folders.reports / command.OWN_COHORT / "model.json")

    found, page = predict(folders, scans=tmp_path / "new")
    good, broken = found.iloc[0], found.iloc[1]
    pictures = [good["quality_picture"], good["z_map"]]
    assert 0 < good["probability"] < 1 and pd.isna(broken["probability"])
    assert "read" in broken["flag"] and len(page.select("figure img")) == 2
    assert [link["href"] for link in page.select("td a")] == pictures
    assert len(pd.read_csv(folders.reports / "predictions" / "z_scores.csv")) == 1

    study[:1][["group"]].to_csv(tmp_path / "labels.csv")
    found, _ = predict(folders, scans=tmp_path / "new", labels=tmp_path / "labels.csv")
    assert found["label"][0] == study["group"].iloc[0] and found["z_map"][0] != good["z_map"]
    assert all((folders.reports / each).is_file() for each in pictures)

    table = model.columns["control_mean"].to_frame().T.assign(scan_recipe="another atlas")
    with pytest.raises(ValueError, match="measured in another way"):
        predict(folders, table)
