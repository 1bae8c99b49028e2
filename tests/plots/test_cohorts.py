import pandas as pd
import pytest
from builders.cohorts import write_open_cohorts

from alzlearn.datasets.cohort import Cohort
from alzlearn.plots import cohorts


@pytest.fixture
def shown(monkeypatch):
    found = []
    monkeypatch.setattr(cohorts, "not_run", found.append)
    return found


def test_the_real_cohorts_at_hand_are_used_and_the_others_are_not_run(tmp_path, shown):
    write_open_cohorts(tmp_path)
    (tmp_path / "darwin/DARWIN.csv").unlink()
    read = []
    (task,) = cohorts.real_tasks(tmp_path, read.extend)
    assert (task.dataset, task.name) == ("mci_fdg", "MCI vs HC")
    assert len(read) == 3 and len(shown) == 1 and "`make data SETS=darwin`" in shown[0]


def test_a_pet_cohort_that_is_absent_or_too_small_is_not_run(shown):
    def pet(n_ad):
        subjects = pd.DataFrame({"group": ["AD"] * n_ad + ["HC"] * 6})
        return Cohort("own", False, subjects[[]].assign(x=0.0), subjects)

    assert [len(cohorts.pet_tasks(each)) for each in (None, pet(5), pet(6))] == [0, 0, 1]
    assert len(shown) == 2 and "no usable PET" in shown[0] and "AD has 5" in shown[1]
