import os

import nbformat
import pytest
from builders.project import ROOT, copy_project, write_notebook

from alzlearn.workflow.folders import RunFolders
from alzlearn.workflow.plan import check_parameters, choose, declarations, default_run_name, plan
from alzlearn.workflow.settings import read_settings

CELL = declarations(
    """seed: int = 0
n: int = 3
lam: float = 0.2
flag: bool = True
folder: str = ""
xs: list[int] = [1]""",
    "here",
)


def test_given_values_replace_the_defaults():
    values = check_parameters(CELL, {"lam": 1, "xs": [2, 3]}, "here")
    assert values == {"seed": 0, "n": 3, "lam": 1, "flag": True, "folder": "", "xs": [2, 3]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("xs", "[1,2]"), ("flag", "false"), ("folder", 2), ("lam", "1e-3")],  # papermill's traps
        *[("n", True), ("n", 2.0), ("n", 0), ("seed", -1), ("lam", False), ("xs", [1, "2"])],
    ],
)
def test_an_ill_typed_value_is_named(name, value):
    with pytest.raises(ValueError, match=f"here: '{name}' is .* but must be"):
        check_parameters(CELL, {name: value}, "here")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match=r"no parameter 'sead'\. Did you mean 'seed'"):
        check_parameters(CELL, {"sead": 1}, "here")


@pytest.mark.parametrize("profile", ["smoke", "course", "paper"])
def test_each_profile_fits_the_notebooks(profile):
    steps = plan(RunFolders(ROOT, "unused"), profile, {"seed": 7})
    assert len(steps) >= 6 and all(step.overrides["seed"] == 7 for step in steps)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("05_nddl_adni:\n  n_fold: 3", "no parameter 'n_fold'"),
        ("05_nddl:\n  n_folds: 3", "'05_nddl' is not a notebook's name"),
        ("n_folds: 3", "'n_folds' is not a notebook's name"),
        ("- 1", "is not a notebook's name"),
        ("a: [", "not valid YAML"),
        ("01_data_and_features:\n  adni: x", "as a setting of make"),
    ],
)
def test_a_bad_profile_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(ValueError, match=f"mine.yml.*{message}"):
        plan(RunFolders(ROOT, "unused"), str(tmp_path / "mine.yml"), {})


@pytest.mark.parametrize("options", [{"seed": "one"}, {"jobs": "-1"}, {"in_mni": "maybe"}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options)).upper()}="):
        read_settings(options)


@pytest.mark.parametrize("name", ["recorded", "Recorded", "..", "a/b", "", "{x}"])
def test_a_run_cannot_be_named_so_as_to_leave_its_folder(name):
    with pytest.raises(ValueError, match="cannot be called"):
        RunFolders(ROOT, name)


def test_other_data_gets_another_run_folder():
    settings = [{}, {"features": "a/t.csv"}, {"features": "b/t.csv"}, {"adni": "a/t.csv"}]
    settings.append({"features": "a/t.csv", "compare": "FTD AD"})
    names = [default_run_name("course", each) for each in settings]
    assert names[0] == "course" and len(set(names)) == 5


def test_an_input_that_the_run_would_overwrite_is_refused(tmp_path):
    folders = RunFolders(copy_project(tmp_path), "mine")
    with pytest.raises(ValueError, match="inside the folder that this run writes to"):
        plan(folders, "course", {"features": str(folders.reports / "features.csv")})


def test_a_stamp_changes_with_what_its_notebook_depends_on(tmp_path):
    folders, table = RunFolders(copy_project(tmp_path), "mine"), tmp_path / "t.csv"
    table.write_text("one")

    def stamps(**settings):
        steps = plan(folders, "course", {"features": str(table), **settings})
        return {step.name[:2]: step.stamp for step in steps}

    def changed(**settings):
        return {number for number, stamp in stamps(**settings).items() if stamp != before[number]}

    before = stamps()
    assert changed(jobs=5) == set()
    assert changed(mci_unlabelled=True) == {"03", "07"}
    assert changed(seed=1) == before.keys()
    table.write_text("other")
    assert before.keys() - changed() == {"00", "04"} & before.keys()
    with pytest.raises(ValueError, match="no notebook '4'"):
        choose(plan(folders, "course", {}), ["4"])


def test_a_change_to_a_table_that_the_plan_names_outdates_the_run(tmp_path):
    folders = RunFolders(copy_project(tmp_path, notebooks=False), "mine")
    write_notebook(tmp_path, "01_first", setting="plan")
    (tmp_path / "bare.yml").touch()
    (study := tmp_path / "study").mkdir()
    (study / "plan.yml").write_text("tables: [a.csv, b.csv]")

    def stamp(content):
        (study / "b.csv").write_text(content)
        return plan(folders, str(tmp_path / "bare.yml"), {"plan": "study/plan.yml"})[0].stamp

    assert stamp("one") == stamp("one") != stamp("two")


@pytest.mark.parametrize(
    ("given", "edited"),
    [("in/t.csv", "in/t.csv"), ("in", "in/t.csv"), ("in", "in/scan.nii"), ("in", "mine.py")],
)
def test_an_edit_that_keeps_a_files_size_and_time_outdates_the_run(tmp_path, given, edited):
    folders = RunFolders(copy_project(tmp_path, notebooks=False), "mine")
    write_notebook(tmp_path, "01_first", "%time import numpy", "%config a\nimport mine")
    (tmp_path / "bare.yml").touch()
    (tmp_path / "in").mkdir()
    path = tmp_path / edited
    path.write_text("x = 1")
    written = path.stat()

    def stamp():
        return plan(folders, str(tmp_path / "bare.yml"), {"features": given})[0].stamp

    before = stamp()
    assert stamp() == before
    while path.stat().st_ctime_ns == written.st_ctime_ns:  # the file system's clock is coarse
        path.write_text("x = 2")
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert stamp() != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"parameters"', '"other"', "needs a cell tagged 'parameters'"),
        ("rate: float = 0.5", "rate: float = 1 / 2", "name: type = value"),
        ("rate: float", "rate: Path", "name: type = value"),
        ("rate: float =", "rate float =", "name: type = value"),
        ('"needs": []', '"needs": ["00_gone"]', "needs 00_gone"),
        ('"cells": [', "<<<<<<<", "is damaged"),
    ],
)
def test_a_notebook_that_cannot_be_run_is_named_with_the_remedy(tmp_path, old, new, message):
    write_notebook(copy_project(tmp_path, notebooks=False), "01_first")
    path = tmp_path / "notebooks" / "01_first.ipynb"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"notebooks/01_first.ipynb.*{message}"):
        plan(RunFolders(tmp_path, "mine"), "course", {})


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_explains_each_parameter(path):
    cells = nbformat.read(path, as_version=4).cells
    assert not any(cell.get("outputs") for cell in cells)
    (parameters,) = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
    assert all("# " in line for line in parameters.source.splitlines())
