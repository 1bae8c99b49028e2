import pandas as pd

from alzlearn.plots.comparisons import comparison_sentence


def rows(*values, half=0.02):
    table = pd.DataFrame({"dataset": ["csf", "usps", "bci", "g241c", "coil2"][: len(values)]})
    return table.assign(
        data_kind=["simulated" if name == "g241c" else "real" for name in table["dataset"]],
        task="two classes",
        method="MLAR",
        variant="tuned",
        versus_method="SVM",
        versus_variant="tuned",
        metric="accuracy",
        value=values,
        ci_low=[value - half for value in values],
        ci_high=[value + half for value in values],
    )


def test_only_an_interval_that_excludes_zero_is_called_clear():
    words = comparison_sentence(rows(0.019, -0.01, -0.05, 0.1, 0.0), "MLAR tuned", "SVM tuned")
    assert "clearly ahead on g241c (simulated) (+10.0 points)" in words
    assert "clearly behind on BCI (−5.0 points)" in words
    assert "not clearly different on real CSF (+1.9 points), USPS (−1.0 points) and COIL2" in words


def test_an_interval_that_touches_zero_is_not_clear():
    assert "clearly ahead" not in comparison_sentence(rows(0.02), "MLAR tuned", "SVM tuned")


def test_a_side_that_nothing_is_on_is_not_mentioned():
    words = comparison_sentence(rows(0.01), "MLAR tuned", "SVM tuned")
    assert words.endswith("“MLAR tuned” is not clearly different on real CSF (+1.0 points).")
