"""Executed notebooks as HTML pages that need no network and no script."""

from functools import partial
from pathlib import Path

import mistune
import nbformat
from jinja2 import Environment, FileSystemLoader
from latex2mathml.converter import convert
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from alzlearn.files import write_text
from alzlearn.report.parameters import PATHS
from alzlearn.report.plan import Step

TEMPLATES = Path(__file__).parent / "templates"


def write_page(folder: Path, notebook: NotebookNode, step: Step, steps: list[Step]) -> None:
    """Write an executed notebook and its page, without progress bars or this machine's paths."""
    shown = {name: value for name, value in step.overrides.items() if name not in (*PATHS, "jobs")}
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    write_text(folder / f"{step.name}.ipynb", nbformat.writes(notebook))

    for cell in _tagged(notebook, "injected-parameters"):
        lines = (f"{name} = {value!r}" for name, value in shown.items())
        cell.source = "\n".join(["# The values of this run", *lines])
    body = _render_cells(notebook.cells, show_code=True)
    files = [f"{step.name}.ipynb"]
    files += [f"{step.name}/{path.name}" for path in sorted((folder / step.name).glob("*.*"))]
    _write(folder / f"{step.name}.html", title=step.title, body=body, steps=steps, files=files)


def write_index(folder: Path, steps: list[Step], done: list[str]) -> None:
    """Write the front page: the cells that are tagged "front-page", then the notebooks."""
    notebooks = (nbformat.read(folder / f"{name}.ipynb", as_version=4) for name in done)
    cells = [cell for notebook in notebooks for cell in _tagged(notebook, "front-page")]
    body = _render_cells(cells, show_code=False)
    _write(
        folder / "index.html", title="Do the two papers hold up?", body=body, steps=steps, done=done
    )


def _tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def _render_cells(cells: list[NotebookNode], *, show_code: bool) -> Markup:
    markdown = mistune.create_markdown(escape=True, plugins=["math", "table"])
    assert markdown.renderer is not None
    markdown.renderer.register("inline_math", lambda _, tex: convert(tex))
    block = partial(convert, display="block")
    markdown.renderer.register("block_math", lambda _, tex: f'<div class="wide">{block(tex)}</div>')
    exporter = HTMLExporter(
        template_file="cells.html.j2",
        extra_template_paths=[str(TEMPLATES)],
        filters={"prose": markdown},
        exclude_input=not show_code,
    )
    return Markup(exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0])


def _write(path: Path, **content: object) -> None:
    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True)
    highlighting = Markup(HtmlFormatter(style="default").get_style_defs(".highlight"))
    page = environment.get_template("page.html.j2")
    write_text(path, page.render(here=path.stem, highlighting=highlighting, **content))
