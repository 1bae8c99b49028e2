"""Notebook 7: why each paper's results do not hold, and the checks of intervals and verdicts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from alzlearn.evaluation.intervals import Z, wilson
from alzlearn.evaluation.results import select
from alzlearn.lessons.checking import call, check, expect, expect_choice, split_conclusion, wrong
from alzlearn.plots.words import in_points
from alzlearn.studies.verdicts import REAL_COHORTS, judge_gain

BOTH_SIDES = np.array([-1, 1])


class Finding(NamedTuple):
    """A line of a diagnosis, with the run's figures for its `evidence` and a test of them.

    Each of `figures` is one system, or a difference of two, as in "MLAR tuned − SVM tuned",
    with the columns that pick its row. The metric is the accuracy unless they say otherwise.
    """

    words: str
    evidence: str
    figures: list[tuple[str, dict[str, str]]]
    holds: Callable[..., bool]


FEW_LABELS = {"dataset": "csf", "protocol": "fair_transductive"}
SMALL_TEST = {"dataset": "csf", "protocol": "paper_3_fold_transductive"}
COIL = {"dataset": "coil2", "protocol": "official_transductive"}
MNIST, CIFAR = ({"dataset": name, "protocol": "test_set"} for name in ("mnist", "cifar10"))
CSF_AUC = {"dataset": "csf", "metric": "auc"}
CONVERSION = {"dataset": "simulated_multimodal", "task": "MCI.C vs MCI.NC"}
DIAGNOSES = {
    "MLAR": [
        Finding(
            "**As printed it cannot work.** Eq. 6 has fᵀWf where fᵀLf belongs, which leaves the "
            "objective without a minimum.",
            "On spinal fluid it scores {}, where guessing gives 50%.",
            [("MLAR as_printed", FEW_LABELS)],
            lambda printed: printed < 0.56,
        ),
        Finding(
            "**Corrected, it trusts its graph too much.** The graph follows the largest "
            "differences between people, which need not be the disease.",
            "It scores {} there, and a plain SVM {}.",
            [("MLAR corrected", FEW_LABELS), ("SVM as_printed", FEW_LABELS)],
            lambda corrected, svm: corrected < svm - 0.1,
        ),
        Finding(
            "**Tuned, it is mostly an SVM,** for tuning turns the graph down.",
            "Over one it gains {} points on spinal fluid, {} on brain scans and {} on handwriting.",
            [("MLAR tuned − SVM tuned", FEW_LABELS | {"dataset": name}) for name in REAL_COHORTS],
            lambda *gains: abs(np.mean(gains)) < 0.03,
        ),
        Finding(
            "**Where a graph does help, the forest's is too coarse.**",
            "On pictures of objects, plain neighbours gain {} points and the forest {}.",
            [("LapSVM tuned − SVM tuned", COIL), ("MLAR tuned − SVM tuned", COIL)],
            lambda neighbours, forest: neighbours > 0.05 and forest < neighbours / 2,
        ),
        Finding(
            "**A gain of the claimed size needs no unlabelled scan,** only a weak baseline. "
            "The paper does not say how its SVM was set up.",
            "Scaling and tuning an SVM gains {} points on spinal fluid.",
            [("SVM tuned − SVM libsvm_defaults", SMALL_TEST)],
            lambda gain: gain > 0.2,
        ),
    ],
    "NDDL": [
        Finding(
            "**Its layers amount to PCA.**",
            "Over PCA with the same classifier it gains {} points on digits and {} on photographs.",
            [("NDDL best_reading − Control pca_with_the_same_copies", on) for on in (MNIST, CIFAR)],
            lambda *gains: max(gains) < 0.01,
        ),
        Finding(
            "**Noise teaches the atoms little,** as on average it turns none of them.",
            "The copies add {} points on digits and {} on photographs.",
            [("NDDL best_reading − DDL best_reading", on) for on in (MNIST, CIFAR)],
            lambda *gains: max(gains) < 0.01,
        ),
        Finding(
            "**It does not know which pixels are neighbours.**",
            "On photographs it scores {}, and a DBN, which is as blind, {}. A small CNN scores {}.",
            [(system, CIFAR) for system in ("NDDL best_reading", "DBN ours", "CNN ours")],
            lambda nddl, dbn, cnn: abs(nddl - dbn) < 0.1 and cnn > nddl + 0.2,
        ),
        Finding(
            "**On raw rows of length 1, λ erases the subjects,** even with no noise.",
            "On spinal fluid DDL's AUC is {}, and with λ = 0 it is {}.",
            [("DDL as_printed", CSF_AUC), ("DDL as_printed_but_lambda_0", CSF_AUC)],
            lambda priced, free: priced < 0.6 and free > priced + 0.15,
        ),
        Finding(
            "**Nothing points to a leak.** The paper describes the right order of steps, and what "
            "a leak gives depends on the scaling.",
            "Made on purpose on a simulated task, one scores {} on standardised columns, but {} as "
            "published, where always naming the larger group scores {}.",
            [
                ("NDDL leaky_copies_first", CONVERSION),
                ("NDDL as_printed_leaky_copies_first", CONVERSION),
                ("Reference majority_class", CONVERSION),
            ],
            lambda recognised, drowned, larger: recognised > 0.85 and drowned < larger + 0.03,
        ),
    ],
}


def diagnose(paper: str, results: pd.DataFrame, differences: pd.DataFrame) -> str:
    """A paper's diagnosis as a Markdown list. A line says so if the results do not bear it out."""
    rows = pd.concat([results, differences], ignore_index=True)
    rivals = " − " + rows["versus_method"] + " " + rows["versus_variant"]
    rows["system"] = rows["method"] + " " + rows["variant"] + rivals.fillna("")
    return "\n".join(f"1. {each.words} {_evidence(each, rows)}" for each in DIAGNOSES[paper])


def _evidence(finding: Finding, rows: pd.DataFrame) -> str:
    values, texts = [], []
    for system, where in finding.figures:
        found = select(rows, system=system, setting="", **{"metric": "accuracy"} | where)
        if found.empty:
            return "*These results do not measure that.*"
        values.append(value := found["value"].iloc[0])
        texts.append(in_points(value) if "−" in system else f"{value:.0%}")
    doubt = "" if finding.holds(*values) else "*These results do not bear that out.* "
    return doubt + finding.evidence.format(*texts)


@check
def check_wilson_interval(wilson_interval: Callable) -> str:
    for share, n in [(0.65, 20), (1.0, 20), (0.9, 20)]:
        right, divisor = np.array(wilson(share, n)), 1 + Z**2 / n
        half = (right[1] - right[0]) / 2
        mistakes = {
            "This is the usual interval, which has no width when every answer is right.": (
                share + BOTH_SIDES * Z * np.sqrt(share * (1 - share) / n)
            ),
            "The centre is not p: it moves towards one half.": share + BOTH_SIDES * half,
            "The denominator is missing.": right * divisor,
            "The denominator divides the centre too.": right.mean() * divisor + BOTH_SIDES * half,
            "Return the lower end first.": right[::-1],
        }
        expect(call(wilson_interval, share, n, Z), right, mistakes, "The interval")
    return "18 right of 20 is 90%, but leaves anything from {:.0%} to {:.0%} open.".format(*right)


@check
def check_paired_interval(paired_interval: Callable) -> str:
    # Of 200 rows, both are right on 150, the first alone on 12, and the second alone on 2.
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [150, 12, 2, 36], axis=1)
    gap, paired = (first - second).mean(), stats.sem(first - second)
    unpaired = np.hypot(stats.sem(first), stats.sem(second))
    right = gap + BOTH_SIDES * Z * paired
    mistakes = {
        "This treats the two scores as independent. Subtract row by row first.": (
            gap + BOTH_SIDES * Z * unpaired
        ),
        "The division by √n is missing.": gap + BOTH_SIDES * Z * paired * np.sqrt(200),
        "Your SD divides by n. Pass `ddof=1`.": gap + BOTH_SIDES * Z * paired * np.sqrt(0.995),
        "Subtract the second from the first.": -right[::-1],
    }
    expect(call(paired_interval, first, second, Z), right, mistakes, "The interval")
    return (
        f"On a made-up test of 200 rows the gain is {100 * gap:.0f} ± {100 * Z * paired:.1f} "
        f"points. Without pairing it would be ± {100 * Z * unpaired:.1f}, and hide the gain."
    )


@check
def check_gain_verdict(gain_verdict: Callable) -> str:
    cases = {
        (0.04, 0.09): "It lies above zero, and reaches the claim.",
        (-0.01, 0.02): "It includes zero, but rules out even half the claim.",
        (0.005, 0.02): "Two of the rules hold at once.",
        (-0.01, 0.07): "It allows both no gain and the whole claim.",
        (0.01, 0.04): "The bar is half the claim, not all of it.",
        (-0.01, 0.04): "The bar is half the claim, and the whole interval must be below it.",
        (-0.05, -0.01): "A clear loss is no gain, however far it is from zero.",
        (0.0, 0.07): "An interval that touches zero is not above it.",
    }
    for (low, high), hint in cases.items():
        found = call(gain_verdict, 0.06, low, high)
        if not isinstance(found, str):
            raise wrong("Return one of the four verdicts, as text.")
        if found != judge_gain(0.06, low, high):
            raise wrong(f"For a claim of 0.06 and [{low}, {high}] you say “{found}”. {hint}")
    return "“Inconclusive” is not “does not replicate”: it asks for more data."


@check
def check_compare_rules(compare_rules: Callable) -> str:
    # In 500 studies, 8 readings of two methods all guess on 40 validation and 40 test subjects.
    validation, test = np.random.default_rng(0).binomial(40, 0.5, size=(2, 500, 2, 8)) / 40
    validation += np.linspace(0, 1e-6, 8)  # so that no two readings tie

    def gain(chosen_by: np.ndarray, scored_on: np.ndarray) -> float:
        best = np.take_along_axis(scored_on, chosen_by.argmax(axis=2, keepdims=True), axis=2)
        return float(np.mean(best[:, 0] - best[:, 1]))

    numbers, word = split_conclusion(call(compare_rules, validation, test), 2)
    fair, largest = gain(validation, test), (test[:, 0] - test[:, 1]).max(axis=1).mean()
    mistakes = {
        "The first rule chooses on the validation scores, not on the test scores.": (
            gain(test, test),
            largest,
        ),
        "Once a reading is chosen, report its test score.": (gain(validation, validation), largest),
        "Return the gain under the rule “own score” first.": (largest, fair),
    }
    expect(numbers, (fair, largest), mistakes, "The pair of gains")
    reason = "Every reading guesses, so the true gain is zero. Which rule comes near that?"
    expect_choice(word, "own score", {"largest gain": reason})
    return (
        f"Where there is no gain, choosing by each method's own score reports {100 * fair:+.1f} "
        f"points, and choosing the largest gain reports {100 * largest:+.1f}."
    )
