"""What a notebook says of itself, and making an executed one fit to publish."""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

TABLES = ("results.csv", "differences.csv")
OWN_COHORT = "08_your_cohort"
WIDGET = "application/vnd.jupyter.widget-view+json"
# nbformat's nodes, or the same as plain dictionaries.
Notebook: TypeAlias = Any


def notebook_paths(root: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))}


def read_notebook(path: Path) -> Notebook:
    import nbformat  # it takes a second, which a study's report and a notebook's start are spared

    return nbformat.read(path, as_version=4)


def declared(notebook: Notebook, key: str) -> Any:
    """The notebook's `needs`, `reads_record` or `quiz`, which is empty if it gives none."""
    return notebook["metadata"].get("alzlearn", {}).get(key, [])


def has_tag(cell: Mapping, *tags: str) -> bool:
    return any(tag in tags for tag in cell["metadata"].get("tags", []))


def tagged(notebook: Notebook, tag: str) -> list:
    return [cell for cell in notebook["cells"] if has_tag(cell, tag)]


def tidy(
    notebook: Notebook, values: Mapping[str, Any], paths: Mapping[str, str], root: Path
) -> None:
    """Take out noise, clocks and local paths, so that equal results give equal files.

    The run's parameters are `values`, which are shown, and `paths`, which are hidden.
    """
    for key in ("papermill", "widgets"):
        notebook.metadata.pop(key, None)
    shown = [f"{key} = {value!r}" for key, value in values.items()]
    for cell in tagged(notebook, "injected-parameters"):
        cell.update(id="injected", source="\n".join(["# The values of this run", *shown]))
    for cell in notebook.cells:
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        if cell.cell_type == "code":
            cell.outputs = _content(cell.outputs)

    aliases = _aliases(paths, root)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        # A stream has its text at the top; other outputs have one entry a media type.
        entries = output.get("data", output)
        entries.pop(WIDGET, None)
        if "image/png" in entries:
            entries["image/png"] = _with_a_palette(entries["image/png"])
        for kind in [kind for kind in entries if kind.startswith("text")]:
            for path, alias in aliases:
                entries[kind] = path.sub(alias, entries[kind])


def _with_a_palette(png: str) -> str:
    """A figure in 256 colours, which look the same in under half the bytes. Both are in base64."""
    picture = Image.open(BytesIO(b64decode(png)))
    if picture.mode != "RGBA" or picture.getchannel("A").getextrema() != (255, 255):
        return png
    # This method keeps the largest error small, so a legend's rare colour survives.
    small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    palette = np.reshape(small.getpalette() or [], (-1, 3))
    palette[palette.min(axis=1) >= 250] = 255  # a background must stay as white as the page
    small.putpalette(palette.ravel().tolist())
    small.save(found := BytesIO(), "png")
    return b64encode(found.getvalue()).decode()


def _content(outputs: list) -> list:
    kept: list = []
    for output in outputs:
        kinds = output.get("data", {})
        # Warnings and progress bars go to stderr, and a widget is dead without its kernel.
        if output.get("name") == "stderr" or (WIDGET in kinds and "image/png" not in kinds):
            continue
        if kept and kept[-1].output_type == output.output_type == "stream":
            kept[-1].text += output.text  # it arrives in pieces that depend on the clock
        else:
            kept.append(output)
    return kept


def _aliases(paths: Mapping[str, str], root: Path) -> list[tuple[re.Pattern[str], str]]:
    """What to write for each local path: its setting's name, or "." or "~". Longest first."""
    names = {Path.home(): "~", root: "."}
    names |= {root / Path(path).expanduser(): key.upper() for key, path in paths.items()}
    spellings = {
        text: name
        for path, name in names.items()
        for form in map(str, (path.absolute(), path.resolve()))
        for text in (form, escape(form))
        if path.name
    }
    return [
        (re.compile(rf"(?<![\w./]){re.escape(text)}(?![\w-])"), spellings[text])
        for text in sorted(spellings, key=len, reverse=True)
    ]
