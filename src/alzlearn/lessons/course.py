"""The student and instructor editions, made from the notebooks and their solutions."""

import re
from copy import deepcopy
from pathlib import Path

import mistune
import nbformat
from nbformat import NotebookNode

from alzlearn.report.executed import has_tag, notebook_paths, read_notebook
from alzlearn.report.markup import SOLUTION
from alzlearn.report.site import Site
from alzlearn.report.slides import REPLICATION, with_quiz
from alzlearn.workflow.folders import RECORDED
from alzlearn.workflow.project import project_files, write_unless_edited
from alzlearn.workflow.store import read_provenance

BLANK = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()\3"
ORIGINS = {RECORDED: "the recorded full-size run", "course": "the default run"}
NO_FIGURES = "No figures yet: run “make reproduce”, and then “make course” again."


def write_editions(root: Path) -> Path:
    """Write `course/student` and `course/instructor` under `root`, and return `course`.

    Each edition is a project of its own, with slides and the manual, so its runs stay inside it.
    A file that has changed since it was written here is someone's work, and is kept.
    """
    sources = {name: read_notebook(path) for name, path in notebook_paths(root).items()}
    decks = {name: _illustrated(root, name, source) for name, source in sources.items()}
    # The profiles mark a folder as a project, the verdict reads the record, and lessons link docs.
    files = project_files(root) | Site(root, "The course", decks=decks).files
    shared = {name: content for name, content in files.items() if not name.endswith(".ipynb")}
    contents = {".gitignore": b"*\n"}
    for edition, make in {"student": student_edition, "instructor": instructor_edition}.items():
        contents |= {f"{edition}/{name}": content for name, content in shared.items()}
        for name, source in sources.items():
            try:
                text = nbformat.writes(make(_lesson(source))) + "\n"
            except ValueError as error:
                raise ValueError(f"notebooks/{name}.ipynb: {error}") from error
            contents[f"{edition}/notebooks/{name}.ipynb"] = text.encode()
    write_unless_edited(root / "course", contents)
    return root / "course"


def student_edition(source: NotebookNode) -> NotebookNode:
    """The notebook with a blank in place of each solution."""
    notebook = _edition(source, "student")
    for cell in notebook.cells:
        cell.source, n_solutions = SOLUTION.subn(BLANK, cell.source)
        if re.search("(BEGIN|END) SOLUTION", cell.source) or (
            has_tag(cell, "exercise") and not n_solutions
        ):
            raise ValueError(
                "Put each solution between the lines ### BEGIN SOLUTION and ### END SOLUTION, "
                f"or students will get it. See the cell:\n{cell.source}"
            )
        if has_tag(cell, "check"):
            cell.source = _forgiving(cell.source)
        if has_tag(cell, "exercise", "check"):
            # Even after a syntax error here, "Run All Cells" goes on.
            cell.metadata.tags.append("raises-exception")
    return notebook


def instructor_edition(source: NotebookNode) -> NotebookNode:
    """The notebook with its solutions, and with the hidden tests by which nbgrader marks."""
    notebook = _edition(source, "instructor")
    for cell in notebook.cells:
        if has_tag(cell, "check"):
            strict = cell.source.splitlines()[-1].removesuffix(")") + ", strict=True)"
            cell.source = _forgiving(cell.source)
            cell.source += f"\n### BEGIN HIDDEN TESTS\n{strict}\n### END HIDDEN TESTS"
        elif cell.cell_type == "code" and not has_tag(cell, "exercise", "setup"):
            # Marking can skip these, and so need not repeat the experiments for each student.
            cell.metadata.setdefault("tags", []).append("lesson")
    return notebook


def with_outputs(source: NotebookNode, executed: NotebookNode) -> NotebookNode:
    """The source notebook, with the outputs of each code cell that is the same in `executed`."""
    outputs = {cell.source: cell.outputs for cell in executed.cells if cell.cell_type == "code"}
    notebook = deepcopy(source)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = outputs.get(cell.source, [])
    return notebook


def _lesson(source: NotebookNode) -> NotebookNode:
    """The notebook with its quiz, and without the rest of the replication."""
    cells = [cell for cell in with_quiz(source) if not has_tag(cell, REPLICATION)]
    for cell in cells:
        if "answers" in cell.metadata:
            cell.source = _question(cell.source, cell.metadata.pop("answers"))
    # New cells get random ids, which would make each writing of the course differ.
    cells = [NotebookNode(cell, id=f"cell-{number}") for number, cell in enumerate(cells)]
    return NotebookNode(source, cells=cells)


def _question(question: str, answers: list[dict]) -> str:
    """A question whose answers open on a click, which needs no kernel and no style sheet."""

    def phrase(markdown: str) -> str:
        return re.sub("</?p>", "", str(mistune.html(markdown))).strip()

    lines = [f"**{question}**\n"]
    for each in answers:
        verdict = "Right." if each["correct"] else "Not quite."
        lines.append(
            f"<details><summary>{phrase(each['answer'])}</summary>"
            f"<blockquote><b>{verdict}</b> {phrase(each['feedback'])}</blockquote></details>"
        )
    return "\n".join(lines)


def _illustrated(root: Path, name: str, source: NotebookNode) -> tuple[NotebookNode, str]:
    """The lesson with outputs from the run that has most of its cells, and which run that is."""
    versions = [(source, NO_FIGURES)]
    for run, words in ORIGINS.items():
        folder = root / "reports" / run
        entries = read_provenance(folder)
        # Slides are handed out, so they never show a user's subjects.
        if name in entries and not any(entry["own_data"] for entry in entries.values()):
            path = folder / f"{name}.ipynb"
            if path.is_file():
                versions.append((with_outputs(source, read_notebook(path)), f"From {words}."))
    return max(versions, key=lambda each: sum(bool(c.get("outputs")) for c in each[0].cells))


def _forgiving(check: str) -> str:
    """The check, made to say "Not answered yet" where the answer's name was never defined."""
    return re.sub(r"\((\w+)\)\s*\Z", r'(globals().get("\1"))', check)


def _edition(source: NotebookNode, name: str) -> NotebookNode:
    notebook = deepcopy(source)
    notebook.metadata.setdefault("alzlearn", {})
    notebook.metadata["alzlearn"]["edition"] = name
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    return notebook
