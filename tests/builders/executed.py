"""Executed notebooks, written by hand so that no kernel need start."""

from base64 import b64encode
from io import BytesIO
from random import Random

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from alzlearn.compute.files import replacing, write_text

QUIZ = [
    {
        "question": "What is two and two?",
        "answers": [
            {"answer": "Four", "correct": True, "feedback": "Count them."},
            {"answer": "Five", "correct": False, "feedback": "That is one too many."},
        ],
    }
]


def executed(title, *cells, **settings):
    """A notebook with a title and a question. A cell given as text is Markdown."""
    cells = [f"# {title}\n\n**What is in {title}?**", *cells]
    cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return new_notebook(cells=cells, metadata={"alzlearn": settings})


def code(source, *outputs, tags=()):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": list(tags)})


def printed(text, stream="stdout"):
    return new_output("stream", name=stream, text=text)


def shown(html):
    return new_output("display_data", {"text/html": html})


def picture(caption):
    png = BytesIO()
    Image.frombytes("RGB", (900, 4), Random(0).randbytes(900 * 4 * 3)).save(png, "png")
    data = {"image/png": b64encode(png.getvalue()).decode()}
    return new_output("display_data", data, metadata={"image/png": {"alt": caption}})


def write_page(folder, name, notebook):
    """Leave the notebook and a stand-in for its page in a run's reports."""
    with replacing(folder, outdated=()) as draft:
        write_text(draft / f"{name}.ipynb", nbformat.writes(notebook))
        write_text(draft / f"{name}.html", "")
