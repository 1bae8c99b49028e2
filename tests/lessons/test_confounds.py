"""Lesson 8's own cells still bear out each of its explanations."""

import numpy as np
import pytest
from builders.lessons import NOTEBOOKS, feedback, tagged

from alzlearn.cohort import Effort
from alzlearn.evaluation.results import select


@pytest.fixture(scope="module")
def lesson():
    """The variables of the lesson, up to where it saves its report. Nothing is shown."""
    notebook = NOTEBOOKS["08_your_cohort"]
    names = dict.fromkeys(("show", "show_table", "display"), lambda *_, **__: None)
    names |= {"Effort": Effort, "own": None, "models": {}}
    for cell in tagged(notebook, "parameters") + tagged(notebook, "teaching"):
        if "keep_report" in cell.source:
            return names
        if cell.cell_type == "code" and "check" not in cell.metadata.tags:
            exec(cell.source, names)


def aucs(study):
    """Of the covariates alone, the unadjusted features and the adjusted ones."""
    rows = select(study.scores, metric="auc", variant=["unadjusted", "adjusted"])
    return rows["value"].tolist()


def test_useless_volumes_score_well_until_they_are_adjusted(lesson):
    alone, unadjusted, adjusted = aucs(lesson["trap"])
    assert min(alone, unadjusted) > 0.75 and abs(adjusted - 0.5) < 0.1
    assert abs(lesson["trap"].added_value.loc["all", "value"]) < 0.02
    assert lesson["trap"].answer != "yes"


def test_the_exercise_finds_more_than_the_confound_where_there_is_an_effect(lesson):
    assert lesson["what_remains"](lesson["auc"])[2] == "more"


def test_a_penalty_worsens_the_fit_and_improves_the_predictions(lesson):
    found = lesson["aucs"] / 100
    fit, new = found.to_numpy().T
    assert fit[0] > 0.999 and fit[-1] < 0.95 and new[0] < new.max() - 0.15
    assert np.interp(127, found.index, new) > new.max() - 0.02


def test_only_the_free_shuffle_takes_the_confound_for_a_discovery(lesson):
    (true, *_), free, linked = lesson["gaps"].to_numpy().T
    assert lesson["p_value"](true, free) < 0.025 < lesson["p_value"](true, linked)
    assert abs(free.mean()) < 0.1 * true


def test_the_real_proteins_survive_adjustment_and_add_to_age_and_sex(lesson):
    alone, unadjusted, adjusted = aucs(lesson["csf"])
    assert alone < 0.7 and abs(unadjusted - adjusted) < 0.05
    assert lesson["csf"].answer == "yes" and lesson["csf"].added_value.loc["all", "ci_low"] > 0


ON_ALL = "np.polyfit(np.r_[train_age, test_age], np.r_[train_volume, test_volume], 1)"


@pytest.mark.parametrize(
    ("exercise", "right", "slip", "words"),
    [
        ("residuals", "np.polyfit(train_age, train_volume, 1)", ON_ALL, "leak"),
        (
            "residuals",
            "np.polyval(line, test_age)",
            "np.polyval(np.polyfit(test_age, test_volume, 1), test_age)",
            "of their own",
        ),
        ("p_value", ">=", ">", "ties"),
        ("p_value", " + 1", "", "one more shuffle"),
        ("what_remains", '"age", "sex", "site"', '"age"', "all three"),
        ("what_remains", "after >= 0.6", "before >= 0.6", "near chance"),
    ],
)
def test_a_usual_slip_is_named(exercise, right, slip, words):
    assert words in feedback(exercise, right, slip)
