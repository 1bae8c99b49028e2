"""One look for every figure, and the parts that several of them draw."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, SKY, PINK = "#D55E00", "#56B4E9", "#CC79A7"
GREY, FAINT, PURPLE = "#6b7480", "#c3c9d1", "#5B3C88"
METHOD_COLOURS = {
    "MLAR": BLUE,
    "LapSVM": ORANGE,
    "SVM": GREEN,
    "NDDL": RED,
    "DDL": SKY,
    "CNN": PINK,
    "Logistic": PURPLE,
    "Ensemble": "#000000",
    "ConvDictionary": "#000000",
}
# By class number, so that -1, an unlabelled row, is the last.
CLASS_COLOURS = np.array([BLUE, RED, "#b4bbc4"])


def use_style() -> None:
    mpl.rc("font", size=10)
    mpl.rc("axes", titlesize="medium", axisbelow=True, edgecolor=".15")
    mpl.rc("axes", prop_cycle=cycler(color=[BLUE, ORANGE, GREEN, RED, SKY, PINK, PURPLE]))
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("xtick", labelsize=9)
    mpl.rc("ytick", labelsize=9)
    mpl.rc("legend", fontsize=9)
    mpl.rc("lines", linewidth=1.2, markersize=4.8)
    mpl.rc("patch", edgecolor="white", force_edgecolor=True, linewidth=0.8)


def colour(method: str) -> str:
    return METHOD_COLOURS.get(method, GREY)


def panels(
    n: int, size: tuple[float, float], per_row: int = 3, title: str = "", **shared: bool
) -> tuple[Figure, list]:
    """A figure of n axes, each of about that size in inches."""
    columns = min(n, per_row)
    rows = -(-n // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[n:]:
        spare.remove()
    if title:
        figure.suptitle(title, parse_math=False)
    return figure, axes[:n]


def legend_below(figure: Figure) -> None:
    """One legend for all the panels, in a row under them, of what the first one has labelled."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def draw_grid(ax: Axes, words: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """A table as a diagram: each word in a box of its colour, or on white if it has none."""
    for (row, column), word in np.ndenumerate(words):
        ax.bar(column, 0.9, 0.96, bottom=row - 0.45, color=colours.get(word, "white"))
        ax.text(column, row, word, ha="center", va="center")
    ax.set_xticks(range(words.shape[1]), words.columns)
    ax.set_yticks(range(len(words)), words.index)
    ax.set(xlim=(-0.5, words.shape[1] - 0.5), ylim=(len(words) - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)


def as_png(figure: Figure, **metadata: str) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110, bbox_inches="tight", metadata=metadata)
    return buffer.getvalue()


def draw_intervals(
    ax: Axes,
    rows: pd.DataFrame,
    names: Sequence[str] | None = None,
    *,
    color: str | Sequence[str] = BLUE,
    percent: bool = True,
) -> None:
    """A dot at each row's `value`, and a line from `ci_low` to `ci_high`, named by the index.

    Panels that share an axis are each given all the `names`. `color` is one colour or one a row.
    """
    if names is None:
        names, at = list(rows.index), np.arange(len(rows))
    else:
        at = pd.Index(names).get_indexer(rows.index)
    scale = 100 if percent else 1
    value, low, high = scale * rows[["value", "ci_low", "ci_high"]].to_numpy(float).T
    ax.hlines(at, low, high, colors=color)
    ax.scatter(value, at, s=22, color=color, zorder=3)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(True, color="#e8ebee")


def draw_roc(ax: Axes, curve: pd.DataFrame, label: str, color: str = BLUE, line: str = "-") -> None:
    """Add a curve of `sensitivity` by `false_positive_rate`. `ci_low` and `ci_high` give a band."""
    if not ax.lines:
        ax.plot([0, 100], [0, 100], color=FAINT, zorder=0)
        ax.set(xlabel="100 − specificity (%)", ylabel="sensitivity (%)", aspect="equal")
    curve = 100 * curve
    rates = curve["false_positive_rate"]
    ax.plot([0, *rates], [0, *curve["sensitivity"]], line, color=color, label=label)
    if "ci_low" in curve:
        ax.fill_between(rates, curve["ci_low"], curve["ci_high"], color=color, alpha=0.18, lw=0)
    legend = ax.legend(loc="lower right", fontsize="small", framealpha=0.85, edgecolor="none")
    for text in legend.get_texts():
        text.set_parse_math(False)
