import re

import pandas as pd
import pytest

from alzlearn.evaluation.results import DIFFERENCE_COLUMNS, SCORE_COLUMNS, select
from alzlearn.evaluation.tasks import NDDL_TASKS
from alzlearn.studies.verdicts import (
    claimed_gains,
    claimed_scores,
    judge_claims,
    judge_gain,
    judge_score,
)

MNIST = {"dataset": "mnist", "task": "ten classes", "protocol": "test_set"}
PET = {"dataset": "adni", "task": "AD vs HC", "protocol": "paper_3_fold_transductive"}
NDDL = {"method": "NDDL", "variant": "best_reading"}
MLAR = {"method": "MLAR", "variant": "tuned"}


def row(low, high, **names):
    estimate = {"value": (low + high) / 2, "ci_low": low, "ci_high": high}
    return {"data_kind": "real", "setting": "", "metric": "accuracy"} | estimate | names


def verdict_on(claim, dataset, results=(), gaps=(), task=None):
    found = judge_claims(
        pd.DataFrame(list(results), columns=SCORE_COLUMNS),
        pd.DataFrame(list(gaps), columns=DIFFERENCE_COLUMNS),
    )
    return select(found, claim=claim, dataset=dataset, task=task or found["task"]).iloc[0]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.86, 0.87, "replicates"), (0.80, 0.84, "does not replicate"), (0.84, 0.95, "inconclusive")],
)
def test_a_score_is_judged_against_the_claim_less_the_margin(low, high, expected):
    assert judge_score(0.9, low, high, 0.05) == expected


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.01, 0.06, "replicates"),
        (0.01, 0.04, "smaller than claimed"),
        (0.0, 0.04, "does not replicate"),
        (-0.01, 0.06, "inconclusive"),
    ],
)
def test_a_gain_is_judged_against_zero_and_half_the_claim(low, high, expected):
    assert judge_gain(0.1, low, high) == expected


def test_the_claims_agree_with_the_papers_own_arithmetic():
    gains, cells = claimed_gains(), claimed_scores()
    # The MLAR paper's text gives this gap, and the NDDL paper concedes SVHN to the CNN.
    assert select(gains, claim="MLAR beats LapSVM")["claimed"].item() == pytest.approx(0.1356)
    assert list(select(gains, claim="NDDL beats a CNN")["dataset"]) == ["mnist", "cifar10"]
    table = select(cells, paper="NDDL", table="II").pivot(
        index="method", columns="task", values="claimed"
    )
    assert (table[list(NDDL_TASKS)].mean(axis=1) - table["average"]).abs().max() < 0.0005
    assert len(cells) == 3 * 3 + 3 * 5 + 4 * 3


def test_images_have_a_margin_of_one_point_and_cohorts_of_five():
    found = [row(0.96, 0.98, **MNIST, **NDDL), row(0.86, 0.88, **PET, **MLAR)]
    assert verdict_on("NDDL accuracy", "mnist", found)["verdict"] == "does not replicate"
    assert verdict_on("MLAR accuracy", "adni", found)["verdict"] == "replicates"


def test_a_simulated_score_is_neither_verdict_nor_evidence():
    found = verdict_on("MLAR accuracy", "adni", [row(0.9, 1, **PET, **MLAR, data_kind="simulated")])
    assert found["verdict"] == "needs ADNI" and pd.isna(found["value"]) and not found["evidence"]


def test_other_real_data_is_evidence_and_no_verdict():
    csf = PET | {"dataset": "csf", "task": "impaired vs HC"}
    found = verdict_on("MLAR accuracy", "adni", [row(0.9, 1, **csf, **MLAR)])
    assert found["verdict"] == "needs ADNI" and found[["value", "tested_on"]].isna().all()
    assert found["evidence"].split() == ["real", "CSF:", "95.0", "[90.0,", "100.0]"]


def test_evidence_comes_from_each_cohort_whose_task_is_alike():
    tasks = {"csf": "impaired vs HC", "mci_fdg": "MCI vs HC", "darwin": "AD vs HC"}
    rows = [
        row(0.7, 0.8, dataset=d, task=t, protocol="best_chance", **NDDL) for d, t in tasks.items()
    ]
    found = (verdict_on("NDDL accuracy", "adni", rows, task=t)["evidence"] for t in NDDL_TASKS)
    names = [re.findall("real (.*?):", evidence) for evidence in found]
    assert names == [["CSF", "handwriting"], ["CSF", "FDG-PET"], []]


@pytest.mark.parametrize(("high", "excluded"), [(0.985, True), (0.995, False)])
def test_an_inconclusive_verdict_knows_whether_the_claim_is_excluded(high, excluded):
    found = verdict_on("NDDL accuracy", "mnist", [row(0.98, high, **MNIST, **NDDL)])
    assert list(found[["verdict", "claim_excluded"]]) == ["inconclusive", excluded]


def test_a_validation_score_or_a_borrowed_baseline_gets_no_verdict():
    validation = row(0.99, 1, **MNIST | {"protocol": "validation"}, **NDDL)
    assert verdict_on("NDDL accuracy", "mnist", [validation])["verdict"] == "not run"
    cnn = verdict_on("CNN accuracy", "mnist", [row(0.99, 1, **MNIST, method="CNN", variant="ours")])
    assert list(cnn[["verdict", "ci_low"]]) == ["no verdict", 0.99]


def test_a_gain_is_read_from_the_paired_difference():
    gap = row(-0.01, 0.001, **MNIST, **NDDL, versus_method="DDL", versus_variant="best_reading")
    assert verdict_on("Noise helps", "mnist", gaps=[gap])["verdict"] == "does not replicate"
    assert verdict_on("NDDL beats a CNN", "mnist", gaps=[gap])["verdict"] == "not run"


def test_the_average_needs_all_three_tasks():
    rows = [
        row(low, low + 0.1, dataset="adni", task=task, protocol="best_chance", **NDDL)
        for task, low in zip(NDDL_TASKS, (0.9, 0.8, 0.7), strict=True)
    ]
    found = verdict_on("NDDL accuracy", "adni", rows, task="average")
    assert (found["verdict"], found["ci_low"]) == ("replicates", pytest.approx(0.8))
    assert verdict_on("NDDL accuracy", "adni", rows[:2], task="average")["verdict"] == "needs ADNI"
