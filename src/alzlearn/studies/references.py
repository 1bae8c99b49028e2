"""What several notebooks set their methods beside: yardsticks, and the papers' own figures."""

from math import isqrt

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alzlearn.datasets.simulated_tables import GROUP_SIZES
from alzlearn.dictionary.noise import Noise
from alzlearn.evaluation.procedure import Method
from alzlearn.evaluation.results import select
from alzlearn.evaluation.tasks import Task
from alzlearn.plots.display import show_table
from alzlearn.plots.words import DATA_NAMES
from alzlearn.studies.verdicts import claimed_scores

# The NDDL paper's subjects in each of ADNI's groups, which the simulated cohort has too.
PAPER_GROUPS = GROUP_SIZES
# The noise that the NDDL paper adds to each set of images.
PAPER_NOISE = {
    "mnist5k": Noise(gaussian=0.25, impulse=0.15),
    "mnist": Noise(gaussian=0.25, impulse=0.15),
    "cifar10": Noise(gaussian=0.25, impulse=0.2),
    "svhn": Noise(gaussian=0.1, impulse=0.15),
}
# scikit-learn's logistic regression at its defaults, on standardised columns: nothing is tuned.
LOGISTIC = Method(
    "Logistic", "default", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
)
# Passes over the training images, chosen on validation images and by cost.
CNN_EPOCHS = {"mnist5k": 6, "mnist": 2, "cifar10": 7, "svhn": 2}


def reference_methods() -> list[Method]:
    """What can be scored without looking at any feature."""
    demographic = make_pipeline(StandardScaler(), LogisticRegression())
    return [
        Method("Reference", "majority_class", DummyClassifier()),
        Method("Reference", "age_and_sex", demographic, age_and_sex_only=True),
    ]


def cnn_method(task: Task) -> Method:
    """Our CNN. Like the patch dictionaries, it mirrors CIFAR-10's photographs. It needs PyTorch."""
    from alzlearn.baselines.cnn import CNN

    side, flip = isqrt(task.X.shape[1]), task.dataset == "cifar10"
    epochs = CNN_EPOCHS[task.dataset]
    network = CNN((side, side), flip=flip, max_epochs=epochs, validation_fraction=0.0)
    return Method("CNN", "ours", network)


def show_printed_table(paper: str, table: str) -> None:
    """One of a paper's own tables of scores, with a row for each method."""
    cells = select(claimed_scores(), paper=paper, table=table)
    across = max(("metric", "dataset", "task"), key=lambda column: cells[column].nunique())
    printed = 100 * cells.pivot_table("claimed", "method", across, sort=False)
    if across == "metric":
        printed.insert(0, "error", 100 - printed.pop("accuracy"))
    printed = printed.rename(columns=DATA_NAMES).rename_axis(index=None, columns=None)
    data = "ADNI" if set(cells["dataset"]) == {"adni"} else "the full data sets"
    decimals = 1 if np.allclose(printed, printed.round(1), equal_nan=True) else 2
    printed = printed.map(lambda value: f"{value:.{decimals}f}", na_action="ignore")
    show_table(printed, f"The paper's Table {table}, on {data}, in percent.")
