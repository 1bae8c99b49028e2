"""What a notebook shows: figures, tables and sentences. Users' text always stays text.

IPython is imported where it is used, so that a page made outside a notebook does not wait for it.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from inspect import signature
from uuid import uuid4

import pandas as pd
from matplotlib.figure import Figure

from alzlearn.plots.style import as_png

# A slider dies with its kernel, and JupyterLab then writes "model not found" in its place.
HIDE_DEAD_SLIDERS = (
    "<style>.jp-OutputArea-output.jupyter-widgets:not(:has(*)){display:none}</style>"
)


@dataclass(frozen=True)
class Link:
    """A table's cell that leads somewhere. Its address is written as in a notebook's Markdown."""

    text: str
    address: str

    def __str__(self) -> str:
        return self.text


def show(figure: Figure, caption: str) -> None:
    """Show a figure. The caption is also its alternative text."""
    _show_picture(figure, caption)
    # A report makes its captions from that text, which JupyterLab does not show.
    if someone_is_there():
        say(caption)


def explore(draw: Callable[..., Figure], caption: str, **choices: Iterable[float]) -> None:
    """Show `draw()`, and at a keyboard a slider over the `choices` for each named argument.

    Each slider starts at its argument's default. The picture is an ordinary output, which the
    sliders replace, so a saved notebook keeps it.
    """
    if not someone_is_there():
        show(draw(), caption)
        return
    from IPython.display import display
    from ipywidgets import SelectionSlider, VBox

    def redraw(_: object) -> None:
        values = {name: slider.value for name, slider in sliders.items()}
        _show_picture(draw(**values), caption, display_id=place, update=True)

    place, sliders = uuid4().hex, {}
    for name, values in choices.items():
        sliders[name] = SelectionSlider(
            options=[(f"{value:g}", value) for value in values],
            value=signature(draw).parameters[name].default,
            description=name,
            continuous_update=False,
        )
        sliders[name].observe(redraw, "value")
    display(VBox(list(sliders.values())))
    _show_picture(draw(), caption, display_id=place)
    _show_html(finding_html(caption) + HIDE_DEAD_SLIDERS)


def someone_is_there() -> bool:
    from IPython import get_ipython

    # A front end with a keyboard says so in each request; papermill, nbconvert and nbgrader do not.
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and kernel.get_parent()["content"].get("allow_stdin", False)


def say(sentence: str) -> None:
    """Show a sentence that was computed from this run."""
    _show_html(finding_html(sentence))


def say_linked(markdown: str) -> None:
    """Show computed Markdown, such as a sentence with links. Never pass it a user's text."""
    from IPython.display import Markdown, display

    display(Markdown(markdown))


def finding_html(sentence: str) -> str:
    return f'<p class="finding">{_inline(sentence)}</p>'


def not_run(reason: str) -> None:
    """Say that a part of the notebook was left out, and why."""
    _show_html(f'<p class="not-run"><strong>Not run.</strong> {_inline(reason)}</p>')


def show_table(
    table: pd.DataFrame, caption: str, *, index: bool = True, folded: bool = False
) -> None:
    """Show a table, unless it is empty. A `folded` one shows its caption, and opens on a click."""
    if not table.empty:
        _show_html(table_html(table, caption, index=index, folded=folded))


def table_html(
    table: pd.DataFrame, caption: str, *, index: bool = True, folded: bool = False
) -> str:
    # pandas escapes every cell, so each link goes in as a token that no text can hold.
    token, links = uuid4().hex, []

    def stand_in(cell: object) -> object:
        if not isinstance(cell, Link):
            return cell
        links.append(f'<a href="{escape(cell.address)}">{escape(cell.text)}</a>')
        return f"{token}:{len(links) - 1}"

    if any(isinstance(cell, Link) for cell in table.to_numpy().flat):
        table = table.map(stand_in)
    with pd.option_context("display.max_colwidth", None):
        html = table.to_html(
            index=index, index_names=False, na_rep="", border=0, float_format="{:.4g}".format
        )
    html = re.sub(rf"{token}:(\d+)", lambda found: links[int(found[1])], html)
    if folded:
        return f'<details class="folded"><summary>{escape(caption)}</summary>{html}</details>'
    return html.replace("<thead>", f"<caption>{escape(caption)}</caption><thead>", 1)


def _show_html(html: str) -> None:
    from IPython.display import HTML, display

    display(HTML(html))


def _show_picture(figure: Figure, alt: str, **place: object) -> None:
    from IPython.display import Image, display

    display(Image(as_png(figure), alt=alt), **place)
    if figure.canvas.manager:
        # pyplot made it, and would show it again at the end of the cell.
        sys.modules["matplotlib.pyplot"].close(figure)


def _inline(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))
