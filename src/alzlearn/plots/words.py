"""One name for every data set and method, and one wording for every estimate."""

import re
from collections.abc import Iterable

import pandas as pd

METRIC_NAMES = {"auc": "AUC", "balanced_accuracy": "balanced accuracy"}
DATA_NAMES = {
    "adni": "ADNI", "own": "your cohort", "csf": "real CSF",
    "simulated_pet": "simulated PET", "simulated_multimodal": "simulated MRI+PET+CSF",
    "mnist": "MNIST", "mnist5k": "5,000 MNIST digits", "cifar10": "CIFAR-10", "svhn": "SVHN",
    "digit1": "Digit1", "usps": "USPS", "coil2": "COIL2", "bci": "BCI",
    "cifar10_colour": "CIFAR-10 in colour", "parkinsons_speech": "Parkinson's speech",
    "breast_cancer": "real breast cancer", "mci_fdg": "real FDG-PET", "darwin": "real handwriting",
    "simulated_confounded": "simulated confounded cohort",
}  # fmt: skip
# What a reader sees for the names in results.csv. Any other has spaces for its underscores.
METHOD_NAMES = {
    "Logistic": "Logistic regression", "LabelSpreading": "Label spreading",
    "SelfTraining": "Self-training", "RandomTrees": "Random trees", "MKSVM": "Multi-kernel SVM",
    "ExtraTrees": "Extra trees",
    "RobustDeep": "Robust deep network", "ConvDictionary": "Convolutional dictionary",
}  # fmt: skip
# A notebook adds those that it alone shows: VARIANT_NAMES |= {"six": "(the six nearest)"}.
VARIANT_NAMES = {
    "ours": "", "default": "", "libsvm_defaults": "untuned and unscaled",
    "majority_class": "(always the larger group)", "age_and_sex": "(age and sex alone)",
    "best_reading": "at its best", "divided_by_n2": "with γI divided by n²",
    "random_splits": "with random splits",
    "standardised_unit_rows": "standardised, then rows of length 1",
    "unit_columns": "with columns of length 1",
}  # fmt: skip
PROTOCOL_NAMES = {
    "10x10_fold": "10 folds, 10 times", "2x10_fold": "10 folds, twice", "1x5_fold": "5 folds",
    "paper_10_fold_transductive": "the paper's 10 folds",
    "paper_3_fold_transductive": "the paper's 3 folds",
    "paper_rerun_transductive": "the paper's test, repeated", "fair_transductive": "the fair test",
    "official_transductive": "the official splits",
    "held_out_transductive": "held-out data sets", "affinity_vote_transductive": "affinity vote",
    "ten_a_class_transductive": "ten labels a class",
    "leave_sites_out": "sites left out", "leaky_copies_before_split": "copies before the split",
}  # fmt: skip
SPELLINGS = {
    "as printed": "as published", "sees copies": "with copies for the classifier too",
    "li": "Li", "zhang": "Zhang", "gaussian": "Gaussian", "pca": "PCA", "rbf": "RBF", "svm": "SVM",
    "lambda": "λ =",
}  # fmt: skip


def data_label(dataset: str, simulated: bool, task: str = "") -> str:
    """A data set's name in titles and tables. It always says so if the data is simulated."""
    name = DATA_NAMES.get(dataset, dataset)
    if simulated and "simulated" not in name:
        name += " (simulated)"
    return f"{name}, {task}" if " vs " in task else name


def variant_label(variant: str) -> str:
    """A variant in a reader's words, such as "as published" for "as_printed"."""
    words = VARIANT_NAMES.get(variant, variant.replace("_", " "))
    for plain, spelt in SPELLINGS.items():
        words = re.sub(rf"\b{plain}\b", spelt, words)
    return words


def system_label(method: str, variant: str = "") -> str:
    return f"{METHOD_NAMES.get(method, method)} {variant_label(variant)}".strip()


def with_labels(scores: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `data` and `system`, as figures and tables show them."""
    simulated = scores["data_kind"] == "simulated"
    data = list(map(data_label, scores["dataset"], simulated, scores["task"]))
    system = list(map(system_label, scores["method"], scores["variant"]))
    if "versus_method" in scores:
        versus = map(system_label, scores["versus_method"], scores["versus_variant"])
        system = [f"{first} − {second}" for first, second in zip(system, versus, strict=True)]
    return scores.assign(data=data, system=system)


def estimate_text(
    value: float,
    low: float,
    high: float,
    *,
    signed: bool = False,
    unit: str = "",
    percent: bool = True,
) -> str:
    """An estimate and its interval, kept on one line. Fractions are shown in percent.

    >>> estimate_text(0.84, 0.79, 0.88, unit="%").split()
    ['84.0%', '[79.0,', '88.0]']
    >>> estimate_text(0.5, -0.25, 1.25, signed=True, percent=False).split()
    ['+0.50', '[−0.25,', '+1.25]']
    """
    if percent:
        value, low, high = 100 * value, 100 * low, 100 * high
    sign = "+" if signed else ""
    # Scores of 10,000 images deserve a second decimal.
    form = f"{sign}z.{2 if high - low < 1 or not percent else 1}f"
    text = f"{value:{form}}{unit} [{low:{form}}, {high:{form}}]"
    return text.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "−")


def in_points(gap: float) -> str:
    """A difference of two shares in percentage points, as in "+1.2" or "−0.4"."""
    return f"{100 * gap:+z.1f}".replace("-", "−")


def counted(n: int, noun: str) -> str:
    """A number of things, as in "1 subject" or "1,200 subjects"."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def in_a_list(words: Iterable[str]) -> str:
    """The words as a sentence lists them: "a, b and c"."""
    items = list(words)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
