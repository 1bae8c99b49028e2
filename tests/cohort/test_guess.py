from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders.tables import read_cohort
from hypothesis import given, settings
from hypothesis import strategies as st

from alzlearn import analyse
from alzlearn.compute.files import write_csv
from alzlearn.datasets import simulate_multimodal
from alzlearn.imaging.atlas import aal

N = 40
RNG = np.random.default_rng(0)
IS_AD = np.arange(N) < N // 2
SORTED = pd.DataFrame(
    {
        "subject": [f"s{n}" for n in range(N)],
        "group": np.where(IS_AD, "AD", "HC"),
        "precuneus": RNG.normal(1, 0.1, N).round(3),
    }
)


@pytest.fixture
def read(tmp_path):
    """Read text, or a table that is sorted by group with some further columns."""

    def run(content, **options):
        path = tmp_path / "my features.csv"
        if isinstance(content, dict):
            content = SORTED.assign(**content).to_csv(index=False)
        path.write_text(content, encoding="utf-8")
        return read_cohort(path, **options)

    return run


def test_the_features_that_a_run_writes_are_read_back_exactly(tmp_path):
    cohort = simulate_multimodal(0)
    names = {"sim-001": "007", "sim-002": "=SUM(A1)", "sim-003": "-x, y"}
    subjects = cohort.subjects.rename(names).assign(label=lambda table: table["group"])
    subjects.loc["007", ["group", "label"]] = np.nan
    subjects.loc["=SUM(A1)", ["group", "label"]] = np.nan, "FTD"
    regional = pd.DataFrame(RNG.normal(size=(202, 286)), subjects.index, aal().feature_names)
    for features in (cohort.features.rename(names), regional):
        features.iloc[3, 5] = np.nan
        written = replace(cohort, subjects=subjects, features=features, recipe="route: in_mni")
        write_csv(tmp_path / "features.csv", written.to_table())
        again = read_cohort(tmp_path / "features.csv")
        pd.testing.assert_frame_equal(again.features, features, check_exact=True)
        pd.testing.assert_frame_equal(again.subjects[subjects.columns], subjects, check_dtype=False)
        assert (again.simulated, again.notes, again.recipe) == (True, (), "route: in_mni")


def test_features_that_were_measured_in_two_ways_are_never_mixed(read):
    with pytest.raises(ValueError, match=r"row 22.*'route: in_mni' differs"):
        read({"scan_recipe": np.where(IS_AD, "route: registered", "route: in_mni")})


LEAKS = {
    "a counter": np.arange(N) + 5000,
    "a counter with gaps": 1000 + RNG.integers(1, 40, N).cumsum(),
    "a counter that runs down": 9000 - RNG.integers(1, 40, N).cumsum(),
    "a counter for each group": np.r_[1001:1021, 501:521],
    "shuffled enrolment numbers": np.r_[RNG.permutation(20) + 1001, RNG.permutation(20) + 2001],
    "a padded code": [f"{n:06d}" for n in RNG.integers(1000, 99999, N)],
    "a day as a number": 20190101 + 10000 * IS_AD + RNG.integers(0, 28, N),
    "a year": 2010 + 5 * IS_AD + RNG.integers(0, 5, N),
    "a score": 28 - 9 * IS_AD + RNG.integers(-2, 3, N),
    "a score with half points": 4 * IS_AD + RNG.integers(0, 5, N) / 2,
    "a score with a code": np.r_[-999, 90 + RNG.integers(0, 200, N - 1)],
    "a score with a mean filled in": np.r_[24.37, RNG.integers(15, 30, N - 1)],
    "the label": 0.25 + 0.1 * IS_AD,
    "a date": [f"2020-01-{day:02d}" for day in RNG.integers(1, 28, N)],
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_leaks_is_set_aside_whatever_its_name(read, kind):
    cohort = read({"zq": LEAKS[kind]})
    assert list(cohort.features) == ["precuneus"] and cohort.set_aside["zq"]


def test_names_tell_scores_and_covariates_from_measurements(read):
    aside = ["RID", "ImageUID", "PTEDUCAT", "ADAS13", "CDRSB", "FAQ total", "Years_bl", "ADNI_MEM",
             "memory_z_score", "MoCA", "DX_prob", "AgeAtOnset", "TrailMakingB"]  # fmt: skip
    used = ["fluid_z_score", "hippocampusWScore", "amygdala_dx", "SUVR_target", "SUVR_composite",
            "disp_index1", "average", "CSF", "TRAIL_R3", "Clusterin_Apo_J"]  # fmt: skip
    cohort = read({name: RNG.normal(20, 2, N) for name in aside + used})
    assert list(cohort.features) == ["precuneus", *used]


def test_whole_numbers_that_are_measurements_are_kept(read):
    columns = {"hippocampus": RNG.integers(2500, 4500, N), "pTau181": RNG.integers(8, 120, N)}
    assert list(read(columns).features) == ["precuneus", "hippocampus", "pTau181"]
    battery = {}
    for task in range(12):
        battery |= {f"time{task}": RNG.normal(size=N), f"lifts{task}": RNG.integers(1, 30, N)}
    answers = {f"q{task}": RNG.integers(0, 5, N) for task in range(12)}
    assert list(
        read(
            {"first": 1.5 * RNG.normal(size=N)} | dict(reversed(battery.items())) | answers
        ).features
    ) == ["precuneus", "first", *reversed(battery)]
    alleles = {name: RNG.integers(0, 3, N) for name in ("precuneus", "rs7412", "rs429358")}
    assert list(read(alleles).features) == list(alleles)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(12, 80), st.integers(0, 4), st.booleans())
def test_ordinary_measurements_are_read_whole(tmp_path_factory, seed, n, decimals, skewed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(8, 1.5 if skewed else 0.1, (n, 3)) / 10**decimals
    features = pd.DataFrame(values.round(decimals), columns=["a", "b", "c"])
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    features.assign(group=rng.choice(["AD", "HC"], n)).to_csv(path)
    np.testing.assert_array_equal(read_cohort(path).features, features)


def test_settings_overrule_the_choice_of_columns(read):
    columns = {name: RNG.integers(0, 30, N) for name in ("lifts 1", "lifts 2", "MMSE")}
    columns |= {name: RNG.normal(size=N) for name in ("head size", "motion")}
    cohort = read(
        columns, keep_columns="lifts*, mmse", drop_columns="lifts 2 motion", covariates="head size"
    )
    assert list(cohort.features) == ["precuneus", "lifts 1", "MMSE"]
    assert cohort.set_aside["motion"] == "named in drop_columns"
    np.testing.assert_array_equal(cohort.subjects["head size"], columns["head size"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"drop_columns": "precunues"},
            "'precunues', which `drop_columns` names. Did you mean precuneus",
        ),
        ({"covariates": "age"}, "no column 'age', which `covariates` names"),
        ({"covariates": "group"}, "and as `outcome`"),
        ({"keep_columns": "group"}, "and as `outcome`"),
        ({"keep_columns": "precuneus", "covariates": "precuneus"}, "named both in"),
        ({"drop_columns": "precuneus"}, "has no features"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(read, options, message):
    with pytest.raises(ValueError, match=message):
        read({}, **options)


def test_a_subject_with_no_values_is_left_out(read):
    cohort = read("subject,group,x,z\na,AD,1,\nb,HC,,\nc,HC,2,3\n")
    assert list(cohort.features.index) == list(cohort.subjects.index) == ["a", "c"]
    assert cohort.left_out[["subject", "group"]].to_numpy().tolist() == [["b", "HC"]]


def test_what_people_share_by_nature_or_by_chance_is_no_repeat(read):
    shared = {name: [f"A{n // 2}" for n in range(N)] for name in ("site_id", "scanner")}
    shared |= {"patient": 1 * IS_AD, "study_id": "ADNI3", "precuneus": RNG.integers(1, 9, N) / 10}
    assert len(read(shared).subjects) == N
    at_limits = {name: np.where(IS_AD, "<8", RNG.uniform(9, 99, N).astype(str)) for name in "abc"}
    assert len(read(at_limits, drop_columns="precuneus").subjects) == N


@pytest.mark.parametrize(
    ("last_rows", "message"),
    [
        (",HC,4", "row 5.*names no subject"),
        ("subject,group,x", "row 5.*second header"),
        ("d,HC,#DIV/0!", "row 5, column 'x': '#DIV/0!' is not a number.*DROP_COLUMNS"),
        ("d,HC,inf", "'inf' is not a number"),
        ("Mean (AD),AD,4\nd,HC,4", r"row 5.*'Mean \(AD\)' starts a summary row"),
        ("SD,,4", "'SD' starts a summary row"),
    ],
)
def test_a_bad_row_is_refused_by_name(read, last_rows, message):
    with pytest.raises(ValueError, match=f"my features.csv.*{message}"):
        read(f"subject,group,x\na,AD,1.1\nb,HC,2\nc,HC,3\n{last_rows}\n")


def test_a_table_without_labels_is_refused(read):
    with pytest.raises(ValueError, match="no column 'group'"):
        read("subject,kind,x\na,AD,1\n")


def test_a_prefix_keeps_a_measurement_but_not_a_covariate_and_shuts_nothing_out(read):
    columns = {"MRI_ID": np.arange(N), "mri_date": "2020-01-01", "pet_rating": np.arange(N) % 4}
    columns |= {"MRI_age": RNG.normal(70, 5, N), "plasma_ptau217": RNG.random(N)}
    assert list(read(columns).features) == ["precuneus", "pet_rating", "plasma_ptau217"]


def test_the_usual_covariates_are_found_under_their_usual_names():
    columns = {
        "Age_at_LP": RNG.normal(70, 5, N),
        "Gender": RNG.choice(["female", "M", "W"], N),
        "hospital": RNG.integers(1, 4, N),
        "mri_field_strength": RNG.choice([1.5, 3], N),
        "ICV": RNG.normal(1500, 100, N),
    }
    others = ["brain_age_gap", "hippocampus_ICV", "center_of_mass", "sex_hormone_binding_globulin"]
    study = analyse(SORTED.assign(**columns, **{name: RNG.normal(size=N) for name in others}))
    assert study.plan["covariates"] == list(columns)
    assert study.plan["categories"] == ["Gender", "hospital", "mri_field_strength"]
    assert set(study.sample.covariates["Gender"]) == {"F", "M"}
    assert study.plan["features"] == ["precuneus", *others[1:]]


def test_age_and_sex_reach_the_papers_notebooks_and_coded_sex_is_not_guessed(read):
    text = "subject,group,centre,Gender,age,x\na,AD,York,F,89+,1.5\nb,HC,YORK,male,70,2.5\n"
    subjects = read(text).subjects[["site", "sex", "age"]]
    assert subjects.to_numpy().tolist() == [["York", "F", 89], ["York", "M", 70]]
    coded = read("subject,group,sex,x\na,AD,1,1.5\nb,HC,2,2.5\n").subjects
    assert coded["sex"].isna().all() and coded["sex_code"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    "columns",
    [
        {"subject": [f"p{n // 2}" for n in range(N)]},
        {"subject": [f"p{n // 2}_m{n % 2}2" for n in range(N)]},
        {"subject": [f"P{n // 2:03}{'ab'[n % 2]}" for n in range(N)]},
        {"RID": np.arange(N) // 2},
        {"Patient No.": np.arange(N) // 2},
        {"family_id": [f"F{n // 2}" for n in range(N)]},
    ],
)
def test_rows_that_belong_together_are_clusters_and_the_papers_keep_the_first(read, columns):
    assert analyse(SORTED.assign(**columns)).sample.clusters.tolist() == list(np.arange(N) // 2)
    np.testing.assert_array_equal(read(columns).features["precuneus"], SORTED["precuneus"][::2])


def test_a_copied_row_is_refused(read):
    copied = {
        name: np.resize(RNG.normal(size=N - 1).round(2), N) for name in ("precuneus", "a", "b")
    }
    with pytest.raises(ValueError, match=r"row 41.*'s39' has the same measurements as 's0'"):
        read(copied)
