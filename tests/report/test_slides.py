from base64 import b64encode
from io import BytesIO

import pytest
from builders.executed import QUIZ, code, executed, picture, shown
from nbformat.v4 import new_markdown_cell
from PIL import Image

from alzlearn.lessons.course import with_outputs
from alzlearn.report.slides import LINE_PX
from alzlearn.report.slides import slides as laid_out

LONG = "Many words. " * 55


def figure_of(height):
    figure, png = picture("A figure."), BytesIO()
    Image.new("RGB", (600, height)).save(png, "png")
    figure.data["image/png"] = b64encode(png.getvalue()).decode()
    return figure


def slides(notebook):
    """For each slide, the text of its Markdown cells and the output of its others."""
    return [[cell.source or cell.outputs[0] for cell in cells] for cells, _ in laid_out(notebook)]


def test_each_heading_starts_a_slide_and_a_full_slide_runs_over_under_its_title():
    found = slides(executed("1. A", f"## B\n\n{LONG}\n\n{LONG}\n\n{LONG}\n\n### C\n\nShort."))
    assert [each[0] for each in found] == ["# 1. A", "## B", "## B", "## C"]
    assert sorted(len(each) - 1 for each in found) == [1, 1, 1, 2]


def test_a_finding_stays_with_its_figure_and_a_formula_with_its_sentence():
    figure, finding, formula = figure_of(400), shown("<p>Found.</p>"), "$$\nx\n\n+ y\n$$"
    prose = f"## C\n\n{LONG}\n\n{LONG}\n\n{formula}"
    found = slides(executed("1. A", f"## B\n\n{LONG}", code("draw()", figure, finding), prose))
    assert found[2] == ["## B", figure, finding] and found[-1] == ["## C", LONG, formula]


def test_code_solutions_checks_and_folded_tables_stay_off_the_slides():
    exercise = "def f():\n    ### BEGIN SOLUTION\n    secret()\n    ### END SOLUTION"
    cells = [
        code(exercise, tags=["exercise"]),
        code("check(f)", shown("<p>Right, a secret.</p>"), tags=["check"]),
        code("secret()", shown('<details class="folded"><summary>A secret</summary></details>')),
    ]
    found = slides(executed("1. A", *cells, quiz=QUIZ * 2))
    assert "def f():" in str(found) and "secret" not in str(found)
    assert found[1:] == [["## Quiz", "What is two and two?"]] * 2


def test_an_edited_lesson_keeps_its_new_words_and_drops_the_figure_of_changed_code():
    old = executed("1. A", "Old.", code("same()", picture("1")), code("draw(1)", picture("2")))
    cells = with_outputs(executed("1. A", "New.", code("same()"), code("draw(2)")), old).cells
    assert cells[1].source == "New." and [len(cell.outputs) for cell in cells[2:]] == [1, 0]


def test_an_exercise_shares_a_slide_with_its_formula_and_what_follows_does_not():
    exercise = code("def f(): ...", tags=["exercise"])
    found = slides(executed("1. A", "## B\n\n$$x$$\n\n### Exercise 1", exercise, "More."))[1:]
    assert found[0][:3] == ["## B", "$$x$$", "### Exercise 1"] and found[1] == ["## B", "More."]


@pytest.mark.parametrize("height", [300, 600, 1200])
def test_no_figure_is_shrunk_past_reading(height):
    notebook = executed("1. A", f"## B\n\n{LONG}", code("draw()", figure_of(height)))
    *_, (cells, room) = laid_out(notebook)
    assert cells[-2].cell_type == "markdown" and cells[-1].outputs
    assert room * LINE_PX > 0.79 * height


def test_no_sentence_is_left_alone_on_a_slide():
    prose = f"## B\n\n{LONG}\n\n{LONG}\n\n{'Then this. ' * 10}\n\n## C\n\nShort.\n\n### D\n\n{LONG}"
    found = slides(executed("1. A", prose))[1:]
    assert [(each[0], len(each) - 1) for each in found] == [("## B", 1), ("## B", 2), ("## D", 2)]


def test_a_note_on_the_code_leaves_with_the_code():
    note = new_markdown_cell("Run the cell below.", metadata={"tags": ["code-note"]})
    assert "cell below" not in str(slides(executed("1. A", note)))
