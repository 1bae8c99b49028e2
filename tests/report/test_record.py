import re
from dataclasses import replace

import pandas as pd
import pytest
from builders.project import ROOT
from PIL import Image

from alzlearn.evaluation.results import select
from alzlearn.evaluation.verdicts import verdicts
from alzlearn.report.folders import RunFolders
from alzlearn.report.plan import plan
from alzlearn.report.record import HEADLINE, compare_with_record, headline, read_record, record
from alzlearn.report.store import Stored, read_stored
from alzlearn.report.verdict_views import verdict_table

MLAR, IMAGES = "03_mlar_vs_lapsvm_vs_svm", "04_nddl_benchmarks"


@pytest.fixture(scope="module")
def recorded():
    return read_record(ROOT)


def test_the_readmes_table_and_figure_are_those_of_the_record(recorded):
    found = verdicts(recorded.results, recorded.differences)
    assert HEADLINE.search((ROOT / "README.md").read_text("utf-8"))[0] == headline(found)
    with Image.open(ROOT / "reports" / "recorded" / "verdicts.png") as figure:
        assert figure.info["Description"] == verdict_table(found).to_json()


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
