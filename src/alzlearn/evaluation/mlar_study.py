"""The systems compared in the study of MLAR."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from alzlearn.baselines.svm import TunedSVM
from alzlearn.datasets.cohort import Cohort
from alzlearn.evaluation.procedure import Method, Outcome, prediction_table
from alzlearn.evaluation.protocols import NOBODY, Experiment, Split
from alzlearn.evaluation.tasks import Task
from alzlearn.manifold.classifiers import MLAR, LapSVM
from alzlearn.manifold.labels import UNLABELLED


def reference_methods() -> list[Method]:
    """What can be scored without looking at any feature."""
    demographic = make_pipeline(StandardScaler(), LogisticRegression())
    return [
        Method("Reference", "majority_class", DummyClassifier()),
        Method("Reference", "age_and_sex", demographic, age_and_sex_only=True),
    ]


def paper_methods(n_trees: int, scaling: str = "columns") -> list[Method]:
    """The paper's three systems at its constants, under both scalings of γI."""

    def mlar(variant: str, divide_by_n2: bool = False) -> MLAR:
        return MLAR(variant, divide_by_n2=divide_by_n2, n_trees=n_trees, scaling=scaling)

    def lapsvm(divide_by_n2: bool = False, gamma_i: float | None = None) -> LapSVM:
        return LapSVM("as_printed", divide_by_n2=divide_by_n2, gamma_i=gamma_i, scaling=scaling)

    return [
        Method("MLAR", "as_printed", mlar("as_printed"), sees_unlabelled=True),
        Method("MLAR", "corrected", mlar("corrected"), sees_unlabelled=True),
        Method("MLAR", "divided_by_n2", mlar("corrected", True), sees_unlabelled=True),
        Method("LapSVM", "as_printed", lapsvm(), sees_unlabelled=True),
        Method("LapSVM", "divided_by_n2", lapsvm(True), sees_unlabelled=True),
        Method("SVM", "as_printed", lapsvm(gamma_i=0)),
    ]


def tuned_methods(n_trees: int) -> list[Method]:
    return [
        Method("MLAR", "tuned", MLAR(n_trees=n_trees), sees_unlabelled=True),
        Method("LapSVM", "tuned", LapSVM(), sees_unlabelled=True),
        Method("SVM", "tuned", TunedSVM()),
    ]


def random_splits_control(n_trees: int) -> Method:
    """Tuned MLAR on a forest that never consults the gain."""
    estimator = MLAR(n_trees=n_trees, n_candidates=1)
    return Method("MLAR", "random_splits", estimator, sees_unlabelled=True)


def affinity_vote(
    tasks: Sequence[Task], recipes: Mapping[tuple[str, ...], Callable[[np.ndarray], np.ndarray]]
) -> list[Outcome]:
    """Score graphs: give each subject the class to whose other members it has more affinity.

    A recipe builds a graph from the rows, and its key is a method, a variant and perhaps a setting.
    It sees no label, so one graph serves for leaving out every subject in turn.
    """
    outcomes = []
    for task in tasks:
        rows, others = np.arange(len(task.y)), ~np.eye(len(task.y), dtype=bool)
        experiment = Experiment(task, "leave_one_out_transductive", [Split(rows, NOBODY, rows)])
        for (name, variant, *setting), recipe in recipes.items():
            graph = recipe(task.X)
            negative, positive = (graph.mean(1, where=others & (task.y == c)) for c in (0, 1))
            lean = (positive - negative).round(12)
            table = prediction_table(experiment, 1 * (lean > 0), lean)
            outcomes.append(
                Outcome(experiment, Method(name, variant, None), "".join(setting), table)
            )
    return outcomes


def fit_final_model(task: Task, n_trees: int, seed: int) -> Pipeline:
    """Tuned MLAR on every row of an "AD vs HC" task, for DataFrames and with named classes."""
    groups = np.array([*reversed(task.name.split(" vs ")), UNLABELLED], dtype=object)[task.y]
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    model = make_pipeline(imputer, MLAR(n_trees=n_trees, random_state=seed))
    return model.fit(pd.DataFrame(task.X, columns=task.columns), groups)


def predict_unlabelled(model: Pipeline, cohort: Cohort) -> pd.DataFrame:
    """A class and a score for each subject of neither class. A positive score leans to AD."""
    rest = ~cohort.subjects["group"].isin(model.classes_)
    towards_ad = 1 if model.classes_[1] == "AD" else -1
    table = cohort.subjects[["group"]].assign(
        data_kind="simulated" if cohort.simulated else "real",
        predicted=model.predict(cohort.features),
        score=towards_ad * model.decision_function(cohort.features),
    )
    return table[rest].rename_axis("subject").reset_index()
