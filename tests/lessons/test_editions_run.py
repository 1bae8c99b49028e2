"""The instructor edition, which lacks the replication, runs whole and bears out its own "why"s."""

import re
from contextlib import chdir
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import yaml
from builders.lessons import NOTEBOOKS, tagged
from builders.project import ROOT
from IPython.display import display
from sklearn.metrics import recall_score

from alzlearn.lessons import checking
from alzlearn.lessons.course import write_editions
from alzlearn.plots import words
from alzlearn.report.executed import read_notebook
from alzlearn.workflow.project import write_project

SMOKE = yaml.safe_load((ROOT / "notebooks" / "profiles" / "smoke.yml").read_bytes())
FIRST_STEPS, FEATURES = list(NOTEBOOKS)[:2]


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    """Give a lesson's variables, once it and those before it have run."""
    write_project(folder := tmp_path_factory.mktemp("project"))
    notebooks, done = write_editions(folder) / "instructor" / "notebooks", {}

    def run(name):
        notebook = read_notebook(notebooks / f"{name}.ipynb")
        variables = {"__name__": "__main__", "display": display}  # as a kernel starts
        with chdir(notebooks), patch.object(checking, "say") as say:
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    exec(compile(cell.source, f"{name} {cell.id}", "exec"), variables)
                if cell in tagged(notebook, "parameters"):
                    # Lesson 0 is quick at its default size, at which its findings are tested.
                    variables |= {"jobs": 1} | ({} if name == FIRST_STEPS else SMOKE.get(name, {}))
        return SimpleNamespace(**variables, checks_said=[c.args[0] for c in say.call_args_list])

    def through(last):
        for name in NOTEBOOKS:
            if name <= last and name not in done:
                done[name] = run(name)
        return done[last]

    with patch.dict(words.VARIANT_NAMES):
        yield through


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_lesson_runs_without_its_replication_and_every_solution_is_right(lesson, name):
    said = [sentence.split()[0] for sentence in lesson(name).checks_said]
    assert said == ["Right."] * len(tagged(NOTEBOOKS[name], "exercise"))


def test_the_line_clears_the_healthy_and_misses_about_half_of_the_patients(lesson):
    ran = lesson(FIRST_STEPS)
    cleared, found = recall_score(ran.y, ran.line.predict(ran.two), average=None)
    assert cleared > 0.85 and 0.35 < found < 0.65


def test_the_nearest_neighbour_memorises_and_the_line_does_not(lesson):
    ran = lesson(FIRST_STEPS)
    known, unseen = ran.accuracy.loc["logistic regression"]
    assert abs(known - unseen) < 0.05 and ran.known == 1 and ran.unseen < unseen


def test_the_mean_of_the_folds_has_less_luck_than_one_of_them(lesson):
    one, five = lesson(FIRST_STEPS).tries.std()
    assert five < one / 3


def test_two_proteins_give_most_of_the_lead_over_age_and_sex(lesson):
    ran = lesson(FIRST_STEPS)
    auc = ran.auc.set_index("variant")["value"]
    lead = auc - auc["age_and_sex"]
    assert "is clearly ahead" in ran.signal
    assert lead["two_proteins"] > lead["default"] / 2 and ran.y.sum() < 100


def test_noise_scores_well_only_with_the_leak(lesson):
    ran = lesson(FIRST_STEPS)
    assert ran.before > 0.6 and abs(ran.inside - 0.5) < 0.05
    assert np.ptp(ran.shuffled["chosen inside each fold"]) > 0.2


def test_the_ratio_removes_most_of_the_spread(lesson):
    ran = lesson(FEATURES)
    assert ran.relative.std() / ran.relative.mean() < ran.raw.std() / ran.raw.mean() / 2


def test_quality_control_keeps_the_whole_head_and_leaves_out_the_cut_one(lesson):
    ran = lesson(FEATURES)
    assert ran.whole["passed"] and not ran.cut["passed"] and "covers only" in ran.cut["reason"]


def test_uptake_is_lowest_where_the_lesson_says(lesson):
    lowest = lesson(FEATURES).by_region.nsmallest(8).index
    assert lowest.str.contains("Cingulum_Post|Precuneus|Angular").sum() >= 4


def test_the_best_real_protein_has_an_effect_near_one(lesson):
    assert 0.9 < lesson(FEATURES).real.abs().max() < 1.2


def test_the_experiment_to_try_finds_false_gains_and_leaves_the_cohort_alone(lesson):
    ran = lesson(FEATURES)
    (note,) = [cell.source for cell in NOTEBOOKS[FEATURES].cells if "```python" in cell.source]
    side = {}
    exec(re.search("```python(.*)```", note, re.DOTALL)[1], vars(ran).copy(), side)
    assert not side.keys() & vars(ran).keys()
    assert (side["means"].loc["AD"] - side["means"].loc["HC"]).max() > 0.02
