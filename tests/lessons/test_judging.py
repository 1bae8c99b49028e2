import pytest
from builders.lessons import feedback
from builders.project import ROOT

from alzlearn.lessons.judging import diagnose
from alzlearn.workflow.record import read_record

RECORD = read_record(ROOT)


@pytest.mark.parametrize("paper", ["MLAR", "NDDL"])
def test_the_recorded_run_bears_out_all_five_lines_of_a_diagnosis(paper):
    lines = diagnose(paper, RECORD.results, RECORD.differences).splitlines()
    assert len(lines) == 5 and [line for line in lines if "These results do not" in line] == []


@pytest.mark.parametrize("paper", ["MLAR", "NDDL"])
def test_a_line_says_so_where_the_results_contradict_it_or_lack_it(paper):
    tables = (RECORD.results.assign(value=0.7), RECORD.differences.assign(value=0.1))
    assert diagnose(paper, *tables).count("do not bear that out") == 5
    assert diagnose(paper, *(table[:0] for table in tables)).count("do not measure") == 5


@pytest.mark.parametrize(
    ("right", "slip", "words"),
    [
        ("validation.argmax", "test.argmax", "not on the test scores"),
        ("take_along_axis(test", "take_along_axis(validation", "report its test score"),
        ("abs(fair) < abs(largest)", "fair > largest", "true gain is zero"),
    ],
)
def test_a_slip_in_comparing_the_rules_is_named(right, slip, words):
    assert words in feedback("compare_rules", right, slip)
