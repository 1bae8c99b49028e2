import numpy as np
import pandas as pd
import pytest

from alzlearn.datasets.packaged import BENCHMARKS, load_benchmark, load_csf


def test_the_csf_cohort_has_its_published_groups_and_only_proteins_as_features():
    csf = load_csf()
    assert csf.subjects["group"].value_counts().to_dict() == {"HC": 242, "impaired": 91}
    assert csf.features.shape == (333, 127)
    assert not csf.features.columns.str.fullmatch("csf_(age|male|Genotype|rownames)").any()


def test_the_packaged_csf_table_equals_its_source(data_folder):
    source = pd.read_csv(data_folder("ad_csf") / "ad_data.csv").add_prefix("csf_")
    features = load_csf().features
    np.testing.assert_allclose(features, source[features.columns])


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_has_twelve_splits_of_a_hundred_labels(name):
    found = load_benchmark(name)
    assert found.X.shape == ((400, 117) if name == "bci" else (1500, 241))
    assert [len(set(rows)) for rows in found.labelled] == [100] * 12
    assert 0 <= found.labelled.min() < found.labelled.max() < len(found.y)
    assert found.y.mean() == pytest.approx(0.2 if name == "usps" else 0.5, abs=0.02)
