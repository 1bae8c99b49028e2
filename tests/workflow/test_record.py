import re
import subprocess
from dataclasses import replace
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders.browser import page_faults
from builders.executed import code, executed, picture, shown, write_page
from builders.project import ROOT
from PIL import Image

from alzlearn.compute.files import write_text
from alzlearn.evaluation.results import select
from alzlearn.report.executed import notebook_paths
from alzlearn.report.headline import Headline, verdict_table
from alzlearn.workflow.folders import RunFolders
from alzlearn.workflow.plan import Step, plan, write_stamp
from alzlearn.workflow.record import OUTDATED, compare_with_record, read_record, record
from alzlearn.workflow.store import Stored, read_stored

MLAR, IMAGES = "03_mlar_vs_lapsvm_vs_svm", "04_nddl_benchmarks"
VERDICT = "07_verdict"
STEPS = {name: Step(name, {}, [], "stamp") for name in (MLAR, IMAGES, VERDICT)}


@pytest.fixture(scope="module")
def recorded():
    return read_record(ROOT)


def test_the_readmes_table_and_figure_are_those_of_the_record(recorded):
    found = Headline(recorded.results, recorded.differences)
    readme = (ROOT / "README.md").read_text("utf-8")
    assert found.fill(readme) == readme
    for name in ("answers", "headline", "cohorts", "logistic", "ours"):
        empty = f"<!-- {name} -->\n<!-- end of {name} -->"
        assert found.fill(empty) in readme
    with Image.open(ROOT / "reports" / "recorded" / "verdicts.png") as figure:
        tables = (verdict_table(found.claims), found.gain_table())
        assert figure.info["Description"] == "".join(table.to_json() for table in tables)


def test_the_record_is_of_committed_code_at_the_paper_profile_and_of_nobodys_subjects(recorded):
    assert not {"adni", "own"} & set(recorded.results["dataset"])
    for step in plan(RunFolders(ROOT, "unused"), "paper", {}):
        entry = recorded.provenance[step.name]
        assert re.fullmatch("[0-9a-f]{40}", entry["commit"])
        assert entry["parameters"] | step.overrides == entry["parameters"] | {"run_name": "unused"}


def test_a_rerun_is_compared_within_the_tolerance_of_its_kind_of_data(recorded):
    shifted = replace(recorded, results=recorded.results.eval("value = value + 0.02"))
    agrees = compare_with_record(shifted, recorded).groupby("notebook")["agrees"].mean()
    assert (agrees[MLAR], agrees[IMAGES]) == (1, 0)


def test_a_run_with_another_seed_is_not_compared(recorded):
    other = {name: entry | {"seed": 99} for name, entry in recorded.provenance.items()}
    assert compare_with_record(replace(recorded, provenance=other), recorded).empty


def test_recording_one_notebook_replaces_only_its_rows(recorded, tmp_path):
    rerun = select(recorded.results, notebook=IMAGES).head(2)
    Stored(rerun, recorded.differences.head(0), {IMAGES: {"seed": 5}}).write(tmp_path)
    merged = read_stored([ROOT / "reports" / "recorded", tmp_path])
    assert len(select(merged.results, notebook=IMAGES)) == 2
    assert select(merged.differences, notebook=IMAGES).empty
    pd.testing.assert_frame_equal(
        *(select(each.results, notebook=MLAR) for each in (merged, recorded))
    )
    assert merged.provenance == recorded.provenance | {IMAGES: {"seed": 5}}


@pytest.mark.parametrize(("profile", "message"), [("smoke", "full-size"), ("paper", "out of date")])
def test_a_small_or_unfinished_run_is_not_recorded(profile, message):
    folders = RunFolders(ROOT, "never-run")
    with pytest.raises(ValueError, match=message):
        record(folders, profile, plan(folders, profile, {}))


def page(root, name):
    html = (root / "reports" / "recorded" / f"{name}.html").read_text(encoding="utf-8")
    return BeautifulSoup(html, "html.parser")


def test_the_record_has_a_page_and_an_executed_copy_of_every_notebook_in_under_15_mb():
    folder = ROOT / "reports" / "recorded"
    assert sorted(path.stem for path in folder.glob("*.ipynb")) == list(notebook_paths(ROOT))
    assert sorted(path.stem for path in folder.glob("*.html")) == [*notebook_paths(ROOT), "index"]
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 15e6


@pytest.mark.parametrize("name", ["index", VERDICT])
def test_the_recorded_pages_show_the_records_own_verdicts(recorded, name):
    found, text = Headline(recorded.results, recorded.differences), page(ROOT, name).get_text()
    assert found.count() in text and OUTDATED not in text
    assert all(estimate in text for estimate in verdict_table(found.claims)["ours"])


def commit(root):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "--allow-empty", "-m", "test"]):
        subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)


def finish(run, recorded, name, finding="First finding"):
    """Leave what a finished notebook does, with the real one's sections and recorded results."""
    real = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    prose = "\n".join(cell.source for cell in real.cells if cell.cell_type == "markdown")
    sections = re.findall("^###? .*", prose, re.MULTILINE)
    cell = code("work()", shown(f"<p>{finding}</p>"), picture("A figure."))
    notebook = executed(name, *sections, cell, reads_record=name == VERDICT)
    write_page(run.reports, name, notebook)
    results = select(recorded.results, notebook=name)
    entry = {name: {"commit": None, "own_data": False}}
    Stored(results, select(recorded.differences, notebook=name), entry).write(run.derived / name)
    write_stamp(run, STEPS[name])


@pytest.fixture
def run(tmp_path, recorded):
    """A finished run of three notebooks, in a committed project that has no record yet."""
    run = RunFolders(tmp_path / "my project", "paper")
    run.create()
    write_text(run.root / "README.md", "<!-- headline -->\n<!-- end of headline -->")
    for name in STEPS:
        write_text(run.root / "notebooks" / f"{name}.ipynb", nbformat.writes(executed(name)))
        finish(run, recorded, name)
    commit(run.root)
    return run


def publish(run, *names):
    record(run, "paper", [STEPS[name] for name in names])


def contents(run):
    """Every file that recording could touch or leave behind."""
    paths = [run.root / "README.md", *(run.root / "reports").rglob("*")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_recording_one_notebook_keeps_the_others_pages_and_joins_their_navigation(run, recorded):
    publish(run, MLAR, VERDICT)
    assert page(run.root, MLAR).select_one("[rel=next]")["href"] == f"{VERDICT}.html"
    assert "not complete" in page(run.root, "index").get_text()

    for name in (MLAR, IMAGES):
        finish(run, recorded, name, "Second finding")
    publish(run, IMAGES)
    assert "First finding" in page(run.root, MLAR).get_text()
    assert "Second finding" in page(run.root, IMAGES).get_text()
    assert page(run.root, MLAR).select_one("[rel=next]")["href"] == f"{IMAGES}.html"
    front = page(run.root, "index")
    assert "not complete" not in front.get_text()
    assert front.find("td", string="CIFAR-10").parent.a.get_text() == "does not replicate"
    assert page_faults(run.root / "reports" / "recorded") == []


def test_a_page_that_read_an_earlier_record_says_so_until_it_is_recorded_again(run, capsys):
    publish(run, *STEPS)
    assert OUTDATED in page(run.root, VERDICT).get_text()
    assert f"{VERDICT} shows the earlier record" in capsys.readouterr().out
    publish(run, VERDICT)
    assert OUTDATED not in page(run.root, VERDICT).get_text()


def test_recording_the_same_run_again_changes_nothing_even_after_a_commit(run):
    publish(run, MLAR, IMAGES)
    before = contents(run)
    commit(run.root)
    publish(run, MLAR, IMAGES)
    assert contents(run) == before


def test_a_record_that_is_too_large_or_is_interrupted_leaves_the_earlier_one(
    run, recorded, monkeypatch
):
    publish(run, MLAR)
    finish(run, recorded, IMAGES)
    before, rename = contents(run), Path.rename

    def interrupted(path, target):
        if path.name.startswith(".partial"):
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        publish(run, IMAGES)
    assert contents(run) == before

    (run.root / "reports" / "recorded" / "large").write_bytes(bytes(14_900_000))
    before = contents(run)
    with pytest.raises(ValueError, match="must stay under 15 MB"):
        publish(run, IMAGES)
    assert contents(run) == before
