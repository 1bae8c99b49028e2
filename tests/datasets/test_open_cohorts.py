import numpy as np
import pytest
from builders.cohorts import write_open_cohorts

from alzlearn.datasets.download import OPEN_COHORTS, downloaded_files, load_darwin, load_mci_fdg
from alzlearn.evaluation.tasks import cohort_task


def test_regional_uptake_is_freed_of_each_scans_own_scale(tmp_path):
    values = write_open_cohorts(tmp_path)
    task = cohort_task(load_mci_fdg(tmp_path), "MCI vs HC")
    assert task.columns == ("pet_a", "pet_b", "pet_c", "pet_d")
    np.testing.assert_allclose(task.X, values / values.mean(axis=1, keepdims=True))
    assert task.y.tolist() == [1] * 12 + [0] * 12


def test_handwriting_features_hold_neither_the_id_nor_the_class(tmp_path):
    values = write_open_cohorts(tmp_path)
    task = cohort_task(load_darwin(tmp_path), "AD vs HC")
    np.testing.assert_allclose(task.X, values)
    assert task.y.tolist() == [1] * 12 + [0] * 12


@pytest.mark.parametrize("name", OPEN_COHORTS)
def test_an_absent_cohort_gives_the_command_that_fetches_it(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=f"make data SETS={name}"):
        OPEN_COHORTS[name](tmp_path)


@pytest.mark.parametrize("name", OPEN_COHORTS)
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"\xff\xfe\x00"])
def test_a_damaged_file_is_refused_with_the_remedy(tmp_path, name, content):
    write_open_cohorts(tmp_path)
    for path in reversed(downloaded_files(name, tmp_path)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"not the published file.*SETS={name}"):
            OPEN_COHORTS[name](tmp_path)


def test_the_real_scans_have_their_published_groups_and_deficit(data_folder):
    cohort = load_mci_fdg(data_folder("mci_fdg").parent)
    assert cohort.subjects["group"].value_counts().to_dict() == {"MCI": 53, "HC": 32}
    assert cohort.features.shape == (85, 79)
    means = cohort.features.groupby(cohort.subjects["group"]).mean()
    assert "Hippocampus" in ((means.loc["MCI"] - means.loc["HC"]) / cohort.features.std()).idxmin()


def test_the_real_handwriting_has_its_published_groups(data_folder):
    cohort = load_darwin(data_folder("darwin").parent)
    assert cohort.subjects["group"].value_counts().to_dict() == {"AD": 89, "HC": 85}
    assert cohort.features.shape == (174, 450)
