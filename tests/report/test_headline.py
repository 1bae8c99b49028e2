import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from builders.project import ROOT
from scipy import stats

from alzlearn.evaluation.results import DIFFERENCE_COLUMNS, ESTIMATE, SCORE_COLUMNS
from alzlearn.report import headline
from alzlearn.report.headline import Headline, image_notes, logistic_table, verdict_table
from alzlearn.studies.verdicts import judge_claims, pooled
from alzlearn.workflow.store import read_stored

IMAGES = ("real", "ten classes", "test_set")
FAIR, BEST, BALANCED = "fair_transductive", "best_chance", "balanced_accuracy"
COHORTS = [
    ("csf", "real", "impaired vs HC"),
    ("mci_fdg", "real", "MCI vs HC"),
    ("darwin", "real", "AD vs HC"),
]
MLAR, NDDL, LOGISTIC = ("MLAR", "tuned", ""), ("NDDL", "best_reading", ""), ("Logistic", "default")
RESULTS = pd.DataFrame(
    [
        (*names, 1, 0, 1, "accuracy", value, value - 0.002, value + 0.002)
        for *names, value in [
            ("mnist", *IMAGES, *NDDL, 0.986),
            ("mnist", *IMAGES, "NDDL", "as_printed", "", 0.97),
            ("cifar10", *IMAGES, *NDDL, 0.5),
            ("cifar10", *IMAGES, "DBN", "ours", "", 0.48),
            ("cifar10", *IMAGES, "CNN", "ours", "", 0.84),
        ]
    ],
    columns=SCORE_COLUMNS,
)
GAPS = pd.DataFrame(
    [
        ("mnist", *IMAGES, *NDDL, "DDL", "best_reading", "accuracy", 0.001, -0.001, 0.003),
        ("cifar10", *IMAGES, *NDDL, "DDL", "best_reading", "accuracy", -0.02, -0.03, -0.01),
        *(
            (*cohort, *system, BALANCED, gain, gain - 0.02, gain + 0.02)
            for system, gains in (
                ((FAIR, *MLAR, "SVM", "tuned"), (0.0, -0.03, 0.06)),
                ((BEST, *NDDL, "DDL", "best_reading"), (-0.06, 0.0, -0.03)),
            )
            for cohort, gain in zip(COHORTS, gains, strict=True)
        ),
        (*COHORTS[0], FAIR, *MLAR, *LOGISTIC, BALANCED, -0.05, -0.09, -0.01),
        (*COHORTS[0], FAIR, "SVM", "tuned", "", *LOGISTIC, "auc", -0.04, -0.09, -0.01),
    ],
    columns=DIFFERENCE_COLUMNS,
)
FOUND = Headline(RESULTS, GAPS)


def plain(markdown):
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("\N{NO-BREAK SPACE}", " ")


def test_each_paper_gets_its_mean_gain_over_all_cohorts_in_at_most_eight_numbers():
    _, mlar, nddl = paragraphs = [plain(each) for each in FOUND.paragraphs()]
    assert "24.4 percentage points" in mlar
    assert mlar.endswith(
        "three public dementia data sets it adds +1.0 ± 11.4, which rules out a gain of that size "
        "there."
    )
    assert "adds −3.0 ± 7.5, which does not rule out" in nddl
    assert "close to the claim on digits and scores 50% on photographs, where 84% is" in nddl
    assert nddl.endswith("the copies do not give the claimed gain.")
    assert len(re.findall(r"\d[\d.]*", " ".join(paragraphs))) <= 8


def test_the_table_shows_every_cohort_and_whether_the_claim_is_excluded():
    table = FOUND.gain_table().set_index("data")
    assert list(table.index[:4]) == ["spinal fluid", "brain scans", "handwriting", "their mean"]
    assert list(table.iloc[-1]) == ["yes", "no"]


def test_the_mean_gain_has_students_interval_unless_the_cohorts_own_are_wider():
    values = np.array([0.0, -0.03, 0.06])
    gains = pd.DataFrame(np.c_[values, values - 0.01, values + 0.01], columns=ESTIMATE)
    assert pooled(gains)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    agreeing = pd.DataFrame([(0.02, -0.04, 0.08)] * 3, columns=ESTIMATE)
    assert pooled(agreeing)[2] == pytest.approx(0.02 + 0.06 / np.sqrt(3))


@pytest.mark.parametrize("spread", [0, 0.02, 0.1])
def test_the_mean_gains_interval_covers_the_truth_however_the_cohorts_differ(spread):
    rng, errors = np.random.default_rng(0), np.array([0.01, 0.08, 0.02])
    covered = []
    for values in rng.normal(0, np.hypot(spread, errors), (400, 3)):
        gains = np.c_[values, values - 1.96 * errors, values + 1.96 * errors]
        _, low, high = pooled(pd.DataFrame(gains, columns=ESTIMATE))
        covered.append(low <= 0 <= high)
    assert np.mean(covered) >= 0.93


def test_a_verdict_says_so_if_the_claimed_value_is_excluded():
    assert "replicates within one point; the claimed value is excluded" in set(
        verdict_table(FOUND.claims)["verdict"]
    )
    lower = judge_claims(RESULTS.eval("ci_low = ci_low - 0.01"), GAPS)
    assert "inconclusive; the claimed value is excluded" in set(verdict_table(lower)["verdict"])


def test_cifar_is_no_evidence_about_svhn_and_an_untested_claim_is_not_drawn():
    assert not FOUND.claims.query("dataset == 'svhn'")["evidence"].any()
    drawn = FOUND.figure().axes[-1].get_yticklabels()
    assert [label.get_text() for label in drawn] == ["digits", "photographs"]


def test_a_method_stands_beside_its_plain_twin():
    table = logistic_table(GAPS)
    assert table[["method", "measure"]].to_numpy().tolist() == [
        ["MLAR", "balanced accuracy"],
        ["SVM", "AUC"],
    ]


def test_the_notes_give_the_nearest_neighbour_and_tell_the_networks_apart():
    neighbour, networks = map(plain, image_notes(RESULTS))
    assert "97.0% on MNIST" in neighbour
    assert "far short for the DBN (48.0% against 78.9%), but come close for the CNN" in networks


def test_a_run_with_no_result_still_gets_its_pages():
    nothing = Headline(RESULTS[:0], GAPS[:0])
    assert "did not test" in nothing.answers()[0].data
    assert "None of the" in nothing.verdicts()[0].data
    assert len(nothing.on_cohorts()) == 1


@pytest.mark.parametrize("folder", ["tests/released/a877e06", "reports/recorded"])
def test_stored_results_fill_every_block_of_the_readme(folder):
    stored = read_stored([ROOT / folder])
    names = re.findall("<!-- end of (.*) -->", (ROOT / "README.md").read_text("utf-8"))
    blank = "".join(f"<!-- {name} -->\nstale\n<!-- end of {name} -->\n" for name in names)
    found = Headline(stored.results, stored.differences)
    filled = found.fill(blank)
    assert names and "stale" not in filled and ".ipynb" not in filled
    assert found.fill(filled) == filled


@pytest.mark.parametrize(
    "address",
    [
        headline.ON_IMAGES,
        *headline.ON_ADNI.values(),
        headline.ON_COHORTS,
        headline.ON_VERDICTS,
    ],
)
def test_each_link_to_evidence_names_a_heading_of_its_notebook(address):
    name, anchor = address.split("#")
    cells = nbformat.read(ROOT / "notebooks" / name, as_version=4).cells
    headings = re.findall("^#+ (.*)", "\n".join(cell.source for cell in cells), re.MULTILINE)
    assert anchor in [heading.replace(" ", "-") for heading in headings]
