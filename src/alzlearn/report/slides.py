"""A lesson for a class: its quiz, and slides of its prose, figures, findings and exercises."""

import re
from base64 import b64decode
from collections.abc import Iterator
from io import BytesIO
from math import ceil, inf
from typing import NamedTuple
from zlib import crc32

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from PIL import Image

from alzlearn.report.executed import declared, has_tag
from alzlearn.report.markup import FOLDED, SOLUTION

REPLICATION = "replication"  # the tag of a cell that only the reports hold
# What a slide holds beneath its title, what a formula takes, and what is too little, in lines.
LINES, FORMULA_LINES, STRAY, LETTERS_A_LINE = 19, 3.5, 4, 90
# On a screen of 1280 x 720 (see slides.css), this scale leaves a figure's labels 11 pixels high.
WIDTH_PX, LINE_PX, SMALLEST_SCALE = 1160, 30.7, 0.8
HEADING = re.compile(r"(#{1,4}) (.+)")


class Piece(NamedTuple):
    """A paragraph or an output. One that `follows` belongs with the piece before it."""

    cell: NotebookNode
    lines: float
    follows: bool = False
    figure_lines: float = 0


def with_quiz(notebook: NotebookNode) -> list[NotebookNode]:
    """The notebook's cells, and before its references one for each question of its quiz.

    A question's `answers` are in its cell's metadata, in a fixed order that gives nothing away.
    """
    cells, quiz = notebook.cells, []
    for each in declared(notebook, "quiz"):
        answers = sorted(each["answers"], key=lambda one: crc32(one["answer"].encode()))
        quiz.append(new_markdown_cell(each["question"], metadata={"answers": answers}))
    if not quiz:
        return cells
    references = (n for n, cell in enumerate(cells) if cell.source.startswith("## References"))
    at = next(references, len(cells))
    return [*cells[:at], new_markdown_cell("## Quiz"), *quiz, *cells[at:]]


def slides(notebook: NotebookNode) -> Iterator[tuple[list[NotebookNode], float]]:
    """Each slide's cells, and all the lines that its text leaves for a figure.

    Each heading of the lesson starts a slide, and a full one runs over.
    """
    level = "#"
    for title, pieces in _sections(with_quiz(notebook)):
        for slide in _shared_out(pieces):
            room = max(piece.figure_lines for piece in slide) + max(LINES - _lines(slide), 0)
            yield [new_markdown_cell(f"{level} {title}"), *(piece.cell for piece in slide)], room
            level = "##"


def _sections(cells: list[NotebookNode]) -> list[tuple[str, list[Piece]]]:
    sections: list[tuple[str, list[Piece]]] = [("", [])]
    topic = ""
    for cell in cells:
        for piece in _pieces(cell):
            pieces = sections[-1][1]
            heading = HEADING.fullmatch(piece.cell.source)
            # An exercise shares a slide with the formula that it asks for, if there is room.
            if not heading or heading[2].startswith("Exercise"):
                pieces.append(piece)
            else:
                # A sentence is too little for a slide, so it opens the subsection that follows.
                opens = len(heading[1]) > 2 and _lines(pieces) < STRAY
                sections.append((heading[2], sections.pop()[1] if opens else []))
                topic = heading[2] if len(heading[1]) <= 2 else topic
        if has_tag(cell, "exercise"):
            sections.append((topic, []))  # what comes next is no part of the exercise
    return sections


def _shared_out(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces on few slides, evenly filled, with no sentence alone or parted from its figure."""

    def cost(slide: list[Piece]) -> float:
        lines = _lines(slide)
        overfull = len(slide) > 1 and lines > LINES
        if overfull or sum(piece.figure_lines > 0 for piece in slide) > 1:
            return inf
        stray = lines < STRAY or slide[-1].cell.source.startswith("#")
        return 1 + (lines / LINES) ** 2 + 1.5 * slide[0].follows + 3 * stray

    best: list[list[list[Piece]]] = [[]]  # for each number of pieces
    for end in range(1, len(pieces) + 1):
        ways = ([*best[start], pieces[start:end]] for start in range(end))
        best.append(min(ways, key=lambda slides: sum(map(cost, slides))))
    return best[-1]


def _lines(pieces: list[Piece]) -> float:
    return sum(piece.lines for piece in pieces)


def _pieces(cell: NotebookNode) -> Iterator[Piece]:
    if has_tag(cell, REPLICATION, "code-note", "check"):
        return
    if "answers" in cell.metadata:
        yield Piece(cell, LINES)
    elif cell.cell_type == "markdown":
        yield from _paragraphs(cell.source)
    elif has_tag(cell, "exercise"):
        blank = SOLUTION.sub(r"\1...\3", cell.source)
        yield Piece(
            new_markdown_cell(f"```python\n{blank}\n```"), 0.8 * blank.count("\n") + 2, True
        )
    else:
        for output in cell.get("outputs", []):
            yield from _shown(output)


def _shown(output: NotebookNode) -> Iterator[Piece]:
    data, cell = output.get("data", {}), new_code_cell(outputs=[output])
    if "image/png" in data:
        caption = output.metadata.get("image/png", {}).get("alt", "")
        width, height = Image.open(BytesIO(b64decode(data["image/png"]))).size
        lines = height * min(SMALLEST_SCALE, WIDTH_PX / width) / LINE_PX
        yield Piece(cell, lines + 0.8 * _text_lines(caption), figure_lines=lines)
    elif "text/markdown" in data:
        yield from _paragraphs(data["text/markdown"])
    elif (html := data.get("text/html")) and not FOLDED.fullmatch(html):
        tables = html.count("<tr") + 1.5 * html.count("<table")
        prose = [re.sub("<.*?>", "", each) for each in re.findall(r"<p\b.*?</p>", html, re.DOTALL)]
        yield Piece(cell, tables + sum(_text_lines(each) + 0.5 for each in prose), not tables)


def _paragraphs(markdown: str) -> Iterator[Piece]:
    text = ""
    for part in re.split(r"\n\s*\n", markdown.strip()):
        text = f"{text}\n\n{part}" if text else part
        if text.count("```") % 2 or text.count("$$") % 2:
            continue  # the blank line lay inside code or a formula
        if text and not re.search("</?details", text):
            lines = FORMULA_LINES if text.startswith("$$") else _text_lines(text)
            continues = bool(re.match(r"\$\$|- |\||1\. |[a-z]|\*\*Why", text))
            yield Piece(new_markdown_cell(text), lines, continues)
        text = ""


def _text_lines(markdown: str) -> float:
    seen = re.sub(r"\]\(.*?\)", "", markdown)
    return sum(ceil(len(line) / LETTERS_A_LINE) for line in seen.splitlines()) + 0.6
