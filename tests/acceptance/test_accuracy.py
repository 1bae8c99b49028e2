"""What the defaults must reach on real data."""

import pytest
from builders.project import ROOT
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from alzlearn.datasets.images import load_images
from alzlearn.datasets.packaged import BENCHMARKS, load_csf
from alzlearn.evaluation import nddl_images, protocols
from alzlearn.evaluation.mlar_study import tuned_methods
from alzlearn.evaluation.procedure import Method, evaluate
from alzlearn.evaluation.results import scores, select
from alzlearn.evaluation.tasks import IMPAIRED_VS_HC, cohort_task
from alzlearn.report.record import read_record


def test_nddl_with_one_neighbour_reaches_97_percent_on_mnist(data_folder):
    final = nddl_images.final_experiment(load_images("mnist", data_folder("mnist").parent), 60_000)
    nddl, _ = nddl_images.printed_methods(final.task)
    assert scores(evaluate([final], [nddl]))["value"].item() >= 0.97


def test_the_defaults_are_within_four_points_of_a_grid_searched_svm_on_csf():
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [0.001, 0.003, 0.01]}
    search = Method("SVM", "grid", GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid))
    task = cohort_task(load_csf(), IMPAIRED_VS_HC)
    draws = protocols.label_draws(task, 0, n_labelled=20, n_draws=10)
    found = scores(evaluate([draws], [search, *tuned_methods(100)]))
    baseline, *ours = select(found, metric="accuracy")["value"]
    assert min(ours) >= baseline - 0.04


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_record_has_the_defaults_within_four_points_of_the_tuned_svm(name):
    gaps = select(
        read_record(ROOT).differences, dataset=name, metric="accuracy", versus_method="SVM"
    )
    assert set(gaps["method"]) == {"MLAR", "LapSVM"} and gaps["value"].min() >= -0.04
