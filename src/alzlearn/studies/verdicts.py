"""The papers' claims, from claims.csv, and a verdict on each by rules that were fixed first."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alzlearn.evaluation.results import ESTIMATE, select
from alzlearn.evaluation.tasks import NDDL_TASKS
from alzlearn.plots.words import DATA_NAMES, estimate_text

# Paper, its words in short, and the two systems whose accuracies it compares.
GAINS = [
    ("MLAR", "Unlabelled images help MLAR", "MLAR", "SVM"),
    ("MLAR", "Unlabelled images help LapSVM", "LapSVM", "SVM"),
    ("MLAR", "MLAR beats LapSVM", "MLAR", "LapSVM"),
    ("NDDL", "Noise helps", "NDDL", "DDL"),
    ("NDDL", "NDDL beats a CNN", "NDDL", "CNN"),
]
COHORT_MARGIN, IMAGE_MARGIN = 0.05, 0.01
BORROWED_BASELINES = ("DBN", "SDAE", "CNN", "RobustDeep")
# The protocol in which NDDL and DDL choose their reading inside each training fold.
BEST_CHANCE = "best_chance"
# By paper: the protocols and the variants that a claim is held against.
PROTOCOLS = {"MLAR": ["paper_3_fold_transductive"], "NDDL": ["test_set", BEST_CHANCE]}
VARIANTS = {"MLAR": ["tuned"], "NDDL": ["best_reading", "ours", "after_li"]}
# By paper: its largest test on other cohorts, and the same method without the paper's idea.
IDEAS = {"MLAR": ("fair_transductive", "SVM"), "NDDL": (BEST_CHANCE, "DDL")}
REAL_COHORTS, MEAN = ["csf", "mci_fdg", "darwin"], "mean"
# Where a claim's own data is absent: what to say, and the real data sets that come nearest.
ABSENT = {
    "adni": ("needs ADNI", ["own", *REAL_COHORTS]),
    "svhn": ("needs SVHN", []),
    "mnist": ("not run", ["mnist5k"]),
    "cifar10": ("not run", []),
}
CLAIM = ["paper", "claim", "is_gain", "dataset", "task", "claimed"]
COLUMNS = [*CLAIM, *ESTIMATE, "tested_on", "verdict", "claim_excluded", "evidence"]


def claimed_scores() -> pd.DataFrame:
    """Each cell of the papers' tables, as the fraction `claimed`. An error becomes an accuracy."""
    with files("alzlearn.studies").joinpath("claims.csv").open(encoding="utf-8") as file:
        cells = pd.read_csv(file)
    share, is_error = cells.pop("percent") / 100, cells["metric"] == "error"
    return cells.assign(
        metric=cells["metric"].mask(is_error, "accuracy"), claimed=share.mask(is_error, 1 - share)
    )


def claimed_gains() -> pd.DataFrame:
    """Each gain in accuracy that a paper claims, for each data set and task."""
    cells = claimed_scores().query("metric == 'accuracy' and task != 'average'")
    rivals = cells.drop(columns=["table", "metric"]).rename(columns={"method": "versus_method"})
    pairs = cells.merge(rivals, on=["paper", "dataset", "task"], suffixes=("", "_versus"))
    pairs["claimed"] -= pairs.pop("claimed_versus")
    wording = pd.DataFrame(GAINS, columns=["paper", "claim", "method", "versus_method"])
    return wording.merge(pairs).query("claimed > 0").reset_index(drop=True)


def judge_score(claimed: float, low: float, high: float, margin: float) -> str:
    """The verdict on a claimed score, where ours has the interval from `low` to `high`."""
    if low > claimed - margin:
        return "replicates"
    return "does not replicate" if high < claimed - margin else "inconclusive"


def judge_gain(claimed: float, low: float, high: float) -> str:
    """The verdict on a claimed gain, where ours has the interval from `low` to `high`."""
    if low > 0:
        return "smaller than claimed" if high < claimed / 2 else "replicates"
    return "does not replicate" if high < claimed / 2 else "inconclusive"


def judge_claims(results: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """One row for each claim of both papers, judged by a run's results.csv and differences.csv.

    `value`, `ci_low`, `ci_high` and `tested_on` are filled only from the claim's own data set, and
    `claim_excluded` says whether the claimed value lies outside that interval. Without that data
    set, `evidence` says what other real data gave, which decides nothing.
    """
    scores, results = claimed_scores(), _with_averages(results)
    scores["claim"] = scores["method"] + " " + scores["metric"]
    rows = [_judge(claim, results) for claim in scores.to_dict("records")]
    rows += [_judge(claim, differences) for claim in claimed_gains().to_dict("records")]
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    return table.sort_values("paper", kind="stable", ignore_index=True)


def _judge(claim: dict, measured: pd.DataFrame) -> dict:
    paper, dataset, claimed = claim["paper"], claim["dataset"], claim["claimed"]
    is_gain = "versus_method" in claim
    names = {key: claim[key] for key in ("method", "versus_method", "metric") if key in claim}
    ours = _best_readings(measured, paper, protocol=PROTOCOLS[paper], **names)
    found = select(ours, dataset=dataset, task=claim["task"])
    if found.empty:
        verdict, stand_ins = ABSENT[dataset]
        claim["evidence"] = _evidence(claim, ours, stand_ins)
    else:
        value, low, high = found[ESTIMATE].iloc[0]
        if is_gain:
            verdict = judge_gain(claimed, low, high)
        else:
            margin = COHORT_MARGIN if dataset == "adni" else IMAGE_MARGIN
            verdict = judge_score(claimed, low, high, margin)
        claim |= {"value": value, "ci_low": low, "ci_high": high, "tested_on": dataset}
        claim |= {"claim_excluded": not low <= claimed <= high, "evidence": ""}
    if claim["method"] in BORROWED_BASELINES:
        verdict = "no verdict"
    return claim | {"is_gain": is_gain, "verdict": verdict}


def _best_readings(rows: pd.DataFrame, paper: str, **wanted: str | Sequence[str]) -> pd.DataFrame:
    """The rows from clean, real data in which each method is read in its paper's favour."""
    variants = {name: VARIANTS[paper] for name in ("variant", "versus_variant") if name in rows}
    return select(rows, data_kind="real", setting="", **variants, **wanted)


def _evidence(claim: dict, ours: pd.DataFrame, stand_ins: list[str]) -> str:
    alike = [claim["task"]]
    # The CSF cohort's impaired subjects are like AD and MCI, but say nothing of conversion.
    if "vs HC" in claim["task"]:
        alike.append("impaired vs HC")
    # MLAR is about FDG-PET, and the only open cohort of that kind is one of MCI.
    if claim["paper"] == "MLAR":
        alike.append("MCI vs HC")
    return "; ".join(
        f"{DATA_NAMES[name]}: {estimate_text(*estimate, signed='versus_method' in claim)}"
        for name in stand_ins
        for estimate in select(ours, dataset=name, task=alike)[ESTIMATE].to_numpy()[:1]
    )


def cohort_gains(differences: pd.DataFrame, paper: str) -> pd.DataFrame:
    """What a paper's idea adds in balanced accuracy on each real cohort, and last their `MEAN`."""
    protocol, rival = IDEAS[paper]
    rows = _best_readings(differences, paper, protocol=protocol, method=paper, versus_method=rival)
    rows = select(rows, dataset=REAL_COHORTS, metric="balanced_accuracy")
    gains = rows.drop_duplicates("dataset").set_index("dataset")[ESTIMATE]
    if len(gains) > 1:
        gains.loc[MEAN] = pooled(gains)
    return gains


def pooled(gains: pd.DataFrame) -> tuple[float, float, float]:
    """The mean of a few cohorts' gains, with Student's 95% interval over the cohorts.

    Each counts once, as the question is about cohorts and not subjects. Gains that happen to agree
    must not claim more than each can tell, so their own margins are a floor.
    """
    n, mean = len(gains), gains["value"].mean()
    between = stdtrit(n - 1, 0.975) * gains["value"].sem()
    within = np.linalg.norm(gains["ci_high"] - gains["ci_low"]) / (2 * n)
    return mean, mean - max(between, within), mean + max(between, within)


def _with_averages(results: pd.DataFrame) -> pd.DataFrame:
    """Add the mean of the three ADNI tasks. Averaging their bounds holds however they correlate."""
    tasks = select(results, dataset="adni", protocol=BEST_CHANCE, task=NDDL_TASKS)
    keys = ["dataset", "data_kind", "protocol", "method", "variant", "setting", "metric"]
    complete = tasks[tasks.groupby(keys)["task"].transform("size") == len(NDDL_TASKS)]
    averages = complete.groupby(keys, as_index=False)[ESTIMATE].mean().assign(task="average")
    return pd.concat([results, averages])
