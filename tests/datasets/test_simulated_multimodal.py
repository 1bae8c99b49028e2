import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from alzlearn.datasets import simulate_multimodal

AD, MCI, HC = ["AD"], ["MCI.C", "MCI.NC"], ["HC"]


@pytest.fixture(scope="module")
def cohorts():
    return [simulate_multimodal(seed) for seed in range(20)]


def linear_svm_accuracy(cohort, positive, negative, prefix):
    groups = cohort.subjects["group"]
    rows = groups.isin(positive + negative)
    X = cohort.features[rows].filter(regex=f"^{prefix}").to_numpy()
    y = groups[rows].isin(positive).to_numpy()
    model = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return 100 * np.mean(cross_val_predict(model, X, y, cv=folds) == y)


@pytest.mark.parametrize(
    ("positive", "negative", "prefix", "target"),
    [
        # Zhang et al. 2011; the empty prefix is all three modalities concatenated.
        (AD, HC, "mri_", 86.2),
        (AD, HC, "pet_", 86.5),
        (AD, HC, "csf_", 82.1),
        (AD, HC, "", 91.5),
        (MCI, HC, "mri_", 72.0),
        (MCI, HC, "pet_", 71.6),
        (MCI, HC, "csf_", 71.4),
        (MCI, HC, "", 74.5),
        (["MCI.C"], ["MCI.NC"], "", 65.0),
    ],
)
def test_a_linear_svm_is_within_four_points_of_its_target(
    cohorts, positive, negative, prefix, target
):
    accuracy = np.mean([linear_svm_accuracy(c, positive, negative, prefix) for c in cohorts])
    print(f"{positive} against {negative}, {prefix or 'all'}: {accuracy:.1f}")
    assert accuracy == pytest.approx(target, abs=4)


def test_the_cohort_has_the_papers_groups_and_features(cohorts):
    cohort = cohorts[0]
    sizes = cohort.subjects["group"].value_counts().to_dict()
    assert sizes == {"AD": 51, "MCI.C": 43, "MCI.NC": 56, "HC": 52}
    assert cohort.features.columns.str[:4].value_counts().to_dict() == {
        "mri_": 93,
        "pet_": 93,
        "csf_": 3,
    }
    assert cohort.simulated
    assert list(cohort.subjects) == ["group", "age", "sex", "site", "mmse", "adas"]
    assert cohort.features.index.equals(cohort.subjects.index)
    assert (cohort.features > 0).all(axis=None)


def test_the_seed_decides_the_subjects(cohorts):
    pd.testing.assert_frame_equal(simulate_multimodal(0).features, cohorts[0].features)
    assert not cohorts[1].features.equals(cohorts[0].features)


def test_mmse_is_near_the_published_group_means(cohorts):
    subjects = pd.concat([cohort.subjects for cohort in cohorts])
    means = subjects.groupby(subjects["group"].str[:3])["mmse"].mean()
    assert means.to_dict() == pytest.approx({"HC": 29.0, "MCI": 27.1, "AD": 23.8}, abs=1)
