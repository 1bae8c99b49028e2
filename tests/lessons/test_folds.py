from dataclasses import replace

import numpy as np
import pytest
from builders.lessons import EXERCISES, NOTEBOOKS, feedback
from builders.methods import defined
from builders.project import ROOT
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import Normalizer, StandardScaler

from alzlearn import DDL, NDDL
from alzlearn.baselines.classical import MatrixSVC
from alzlearn.datasets import load_csf
from alzlearn.dictionary import DictionaryClassifier
from alzlearn.evaluation import Method, cohort_task, evaluate, repeated_folds, scores, select
from alzlearn.workflow.record import read_record

CSF, FOLDS = cohort_task(load_csf(), "impaired vs HC"), {"n_folds": 3, "n_repeats": 1}


def auc(experiment, model):
    found = scores(evaluate([experiment], [Method("NDDL", "tested", model)]))
    return select(found, metric="auc")["value"].item()


@pytest.mark.parametrize(
    ("right", "slip", "words"),
    [
        ("rng.permutation(y)", "y", "shuffled labels"),
        ("> 0.6", "> 0.4", "room for luck"),
        ("> 0.6", "> 1", "You pass a procedure"),
    ],
)
def test_a_slip_in_the_shuffle_test_is_named(right, slip, words):
    assert words in feedback("shuffle_test", right, slip)


def test_the_shuffle_test_catches_the_lessons_own_leak_and_passes_its_honest_twin():
    (exercise,) = [each for each in EXERCISES if each.name == "shuffle_test"]
    exec(NOTEBOOKS[exercise.notebook].cells[exercise.position].source, solved := {"np": np})
    (copies_before_split,) = defined("05", "copies_before_split", n_folds=3)

    def leaky(y):
        folds = copies_before_split(replace(CSF, y=y), StandardScaler())
        return auc(folds, DictionaryClassifier(DDL(unit=1.0), MatrixSVC()))

    def honest(y):
        settings = {"normalisation": "standardised", "sees_copies": True}
        model = DictionaryClassifier(NDDL(unit=1.0), MatrixSVC(), **settings)
        return auc(repeated_folds(replace(CSF, y=y), 0, **FOLDS), model)

    assert [solved["shuffle_test"](each, CSF.y) for each in (leaky, honest)] == ["leaks", "passes"]


def test_choosing_a_reading_inside_the_folds_scores_chance_on_shuffled_labels():
    model = DictionaryClassifier(NDDL((20, 10), unit=1.0), MatrixSVC())
    grid = {"normalisation": ["unit_columns", "standardised"], "sees_copies": [False, True]}
    few = CSF.take(np.arange(120))
    tasks = [replace(few, y=np.random.default_rng(seed).permutation(few.y)) for seed in range(4)]
    found = [auc(repeated_folds(t, 0, **FOLDS), GridSearchCV(model, grid, cv=2)) for t in tasks]
    assert abs(np.mean(found) - 0.5) < 0.08


def test_on_raw_rows_of_length_one_the_price_leaves_a_few_weights():
    X = np.nan_to_num(CSF.X)
    versions = {"raw": Normalizer().transform(X), "scaled": StandardScaler().fit_transform(X)}
    ddl = DDL(unit=1.0, random_state=0)
    (effects,) = defined("05", "effects", versions=versions, tasks=[CSF], ddl=ddl)
    raw, scaled = (float(text.split()[0]) for text in effects["weights in use"])
    assert raw < 4 and scaled > 20


def test_the_record_bears_out_why_the_published_reading_fails_and_noise_gives_little():
    record = read_record(ROOT)
    shown = {"dataset": ["csf", "simulated_multimodal"], "task": ["AD vs HC", "impaired vs HC"]}
    rows = select(record.results, method="DDL", metric="auc", **shown)
    found = rows.pivot_table("value", "dataset", "variant")
    for remedy in ("as_printed_but_lambda_0", "standardised_unit_rows"):
        assert (found[remedy] > found["as_printed"] + 0.15).all()
    gains = select(record.differences, method="NDDL", versus_method="DDL", metric="auc", **shown)
    assert len(gains) and (gains["ci_low"] <= 0).all()
