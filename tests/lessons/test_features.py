import numpy as np
import pandas as pd
import pytest
from scipy import stats

from alzlearn.datasets.cohort import Cohort
from alzlearn.datasets.packaged import load_csf
from alzlearn.evaluation.tasks import cohort_task
from alzlearn.lessons import features
from alzlearn.plots.style import as_png


@pytest.fixture
def shown(monkeypatch):
    found = []
    for name in ("say", "show_table"):
        monkeypatch.setattr(features, name, lambda first, *_, **__: found.append(first))
    return found


def own_cohort(**more):
    subjects = pd.DataFrame({"group": ["AD", "AD", "AD", None, None]})
    subjects["label"] = ["AD", "AD", "AD", "$a_$", None]
    return Cohort("own", False, pd.DataFrame({"x": range(5)}, dtype=float), subjects, **more)


def test_a_cohort_shows_its_users_labels_and_no_empty_statement(shown):
    features.show_cohort(own_cohort(), "Table")
    assert "left out" not in shown[0]
    assert shown[1].to_numpy().tolist() == [["AD", 3], ["$a_$", 1], ["unlabelled", 1]]
    assert as_png(features.plot_features(own_cohort(), {"x": "$x_$"}, "mL"))


def test_the_share_left_out_is_given_for_each_group_even_one_that_is_wholly_lost(shown):
    left_out = pd.DataFrame({"subject": ["a", "b"], "reason": "blurred", "group": ["AD", "HC"]})
    features.show_cohort(own_cohort(left_out=left_out), "Scans")
    shares = shown[1].set_index("group")["share left out"].to_dict()
    assert shares == {"AD": "25%", "$a_$": "0%", "unlabelled": "0%", "HC": "100%"}


def test_an_effect_size_is_students_t_without_the_sizes_of_the_groups():
    task = cohort_task(load_csf(), "impaired vs HC")
    t = stats.ttest_ind(task.X[task.y == 1], task.X[task.y == 0]).statistic
    d = t * np.sqrt(np.sum(1 / np.bincount(task.y)))
    np.testing.assert_allclose(features.effect_sizes(task), d)
