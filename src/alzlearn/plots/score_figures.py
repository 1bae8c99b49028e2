"""Estimates, ROC curves and calibration, drawn from a small table on the caller's axes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from alzlearn.plots.style import BLUE, FAINT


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
        _unit_square(ax, "100 − specificity (%)", "sensitivity (%)")
    curve = 100 * curve
    rates = curve["false_positive_rate"]
    ax.plot([0, *rates], [0, *curve["sensitivity"]], line, color=color, label=label)
    if "ci_low" in curve:
        ax.fill_between(rates, curve["ci_low"], curve["ci_high"], color=color, alpha=0.18, lw=0)
    legend = ax.legend(loc="lower right", fontsize="small", framealpha=0.85, edgecolor="none")
    for text in legend.get_texts():
        text.set_parse_math(False)


def draw_calibration(ax: Axes, bins: pd.DataFrame, positive: str = "positive") -> None:
    """Each bin's `observed` share, from `ci_low` to `ci_high`, by its `predicted` probability."""
    _unit_square(ax, f"predicted probability of {positive} (%)", f"share labelled {positive} (%)")
    x, y, low, high = 100 * bins[["predicted", "observed", "ci_low", "ci_high"]].to_numpy().T
    ax.vlines(x, low, high, color=BLUE, alpha=0.5)
    ax.scatter(x, y, color=BLUE)


def _unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 100], [0, 100], color=FAINT, zorder=0)
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.set_aspect("equal")
