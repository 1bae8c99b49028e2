"""What every lesson has: its frame, its quiz, and links to the glossary that lead somewhere."""

import re

import pytest
from builders.lessons import NOTEBOOKS, tagged
from builders.project import ROOT

from alzlearn.report.slides import REPLICATION, with_quiz

each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS.values(), ids=NOTEBOOKS)
GLOSSARY = (ROOT / "docs" / "glossary.md").read_text("utf-8")
TERMS = re.findall(r"^### (.+)", GLOSSARY, re.MULTILINE)


def questions(notebook):
    return [cell.metadata for cell in with_quiz(notebook) if "answers" in cell.metadata]


@each_notebook
def test_a_lesson_ends_with_its_findings_and_references(notebook):
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert re.search("## What we found.*## References", prose, re.DOTALL)


@each_notebook
def test_each_question_has_one_right_answer_and_explains_every_wrong_one(notebook):
    assert len(questions(notebook)) >= 3
    for question in questions(notebook):
        assert sum(answer["correct"] for answer in question["answers"]) == 1
        assert all(answer["feedback"] for answer in question["answers"] if not answer["correct"])


def test_the_right_answer_is_not_always_in_one_place():
    asked = [each for notebook in NOTEBOOKS.values() for each in questions(notebook)]
    assert (
        len({[answer["correct"] for answer in each["answers"]].index(True) for each in asked}) > 2
    )


def test_a_lessons_link_to_the_glossary_spells_its_term_as_jupyterlab_does():
    anchors = {term.replace(" ", "-") for term in TERMS}
    text = "".join(path.read_text("utf-8") for path in ROOT.glob("notebooks/*.ipynb"))
    linked = re.findall(r"glossary\.md#([\w-]+)", text) + re.findall(r"\(#([\w-]+)", GLOSSARY)
    assert linked and set(linked) - anchors == set()


@each_notebook
def test_students_lose_no_exercise_with_the_replication(notebook):
    for cell in tagged(notebook, REPLICATION):
        assert not {"exercise", "check", "setup", "parameters"} & set(cell.metadata.tags)


def test_the_glossary_is_in_alphabetical_order():
    assert sorted(set(TERMS), key=str.lower) == TERMS
