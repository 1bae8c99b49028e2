import pytest

from alzlearn.studies import references


@pytest.mark.parametrize(
    ("paper", "table", "column", "percent", "data"),
    [
        ("MLAR", "II", "error", "10.56", "ADNI"),
        ("NDDL", "I", "CIFAR-10", "84.22", "full data sets"),
        ("NDDL", "II", "MCI vs HC", "85.7", "ADNI"),
        ("MLAR", "II", "specificity", "90.00", "ADNI"),
    ],
)
def test_a_papers_table_is_shown_as_printed(paper, table, column, percent, data, monkeypatch):
    shown = []
    monkeypatch.setattr(references, "show_table", lambda *given: shown.extend(given))
    references.show_printed_table(paper, table)
    assert shown[0].loc[paper, column] == percent and data in shown[1]
