"""Rows of results.csv and differences.csv, as a lesson's tables, sentences and figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzlearn.evaluation.results import ESTIMATE, pick_metrics, select
from alzlearn.plots.display import show_table
from alzlearn.plots.style import colour, draw_intervals, panels
from alzlearn.plots.words import (
    METRIC_NAMES,
    PROTOCOL_NAMES,
    data_label,
    estimate_text,
    in_a_list,
    in_points,
    system_label,
    variant_label,
    with_labels,
)

AHEAD, BEHIND, UNCLEAR = "clearly ahead", "clearly behind", "not clearly different"


def show_scores(
    table: pd.DataFrame,
    caption: str,
    metrics: Sequence[str] = ("accuracy", "auc"),
    across: str = "metric",
    *,
    folded: bool = False,
) -> None:
    """Tabulate scores or differences. Columns go `across` metric, data, system or setting."""
    rows = with_labels(pick_metrics(table, metrics))
    if rows.empty:
        return
    signed = "versus_method" in rows
    rows["cell"] = [estimate_text(*each, signed=signed) for each in rows[ESTIMATE].to_numpy()]
    rows["metric"] = rows["metric"].replace(METRIC_NAMES)
    rows["setting"] = rows["setting"].replace("", "clean").map(variant_label)
    rows["protocol"] = rows["protocol"].replace(PROTOCOL_NAMES).str.replace("_", " ")
    varying = [name for name in ("protocol", "setting", "metric") if rows[name].nunique() > 1]
    down = [name for name in ("data", "system", *varying) if name != across]
    cells = rows.pivot_table("cell", down, across, aggfunc="first", sort=False)
    unit = "Percentage points" if signed else "Percent"
    caption = f"{caption} {unit}, with 95% intervals."
    show_table(cells.rename_axis(columns=None), caption, folded=folded)


def comparison_sentence(
    differences: pd.DataFrame, first: str, second: str, metric: str = "accuracy"
) -> str:
    """Say where the system labelled `first` is clearly ahead of `second`, or behind."""
    (method, variant), (rival, rival_variant) = first.split(" ", 1), second.split(" ", 1)
    rows = select(differences, method=method, variant=variant, metric=metric)
    rows = select(rows, versus_method=rival, versus_variant=rival_variant)
    n_tasks = rows.groupby("dataset")["task"].nunique()
    places: dict[str, list[str]] = {AHEAD: [], BEHIND: [], UNCLEAR: []}
    for row in rows.itertuples():
        place = data_label(row.dataset, row.data_kind == "simulated")
        if n_tasks[row.dataset] > 1:
            place = f"{row.task} in {place}"
        side = AHEAD if row.ci_low > 0 else BEHIND if row.ci_high < 0 else UNCLEAR
        places[side].append(f"{place} ({in_points(row.value)} points)")
    sides = (f"{side} on {in_a_list(each)}" for side, each in places.items() if each)
    return (
        f"Compared with “{system_label(rival, rival_variant)}” in "
        f"{METRIC_NAMES.get(metric, metric)}, “{system_label(method, variant)}” is "
        f"{', and '.join(sides)}."
    )


def plot_scores(table: pd.DataFrame, metric: str = "accuracy", line: float | None = None) -> Figure:
    """Each system's score, or its paired lead over one rival, in a panel for each data and task.

    With a `line` at some value, which for leads is at zero, the panels share one scale.
    """
    measure, rival = METRIC_NAMES.get(metric, metric), None
    if "versus_method" in table:
        (rival,) = set(map(system_label, table["versus_method"], table["versus_variant"]))
        table, line = table.drop(columns="versus_method"), 0
    rows = with_labels(pick_metrics(table, [metric]))
    systems, groups = list(rows["system"].unique()), rows.groupby("data", sort=False)
    per_row = 2 if len(groups) in (2, 4, 8) else 3
    size = (6.0 if len(groups) == 1 else 9.0 / per_row, 1.0 + 0.2 * len(systems))
    figure, axes = panels(len(groups), size, per_row, sharey=True, sharex=line is not None)
    for ax, (data, group) in zip(axes, groups, strict=True):
        colours = list(group["method"].map(colour))
        draw_intervals(ax, group.set_index("system"), systems, color=colours)
        ax.set_title(str(data).replace(", ", "\n", 1), parse_math=False)
        ax.set_xlabel("" if rival else f"{measure} (%)")
        ax.tick_params(labelbottom=True)
        if line is not None:
            ax.axvline(100 * line, color="k", linewidth=0.8)
    if rival:
        figure.supxlabel(f"lead over “{rival}”, in points of {measure}", fontsize="medium")
    return figure


def plot_curves(
    table: pd.DataFrame,
    xlabel: str,
    metric: str = "error",
    *,
    log: bool = False,
    intervals: bool = True,
) -> Figure:
    """Each system's score against the number in `setting`, by default in its 95% interval."""
    groups = with_labels(pick_metrics(table, [metric])).groupby("data", sort=False)
    figure, axes = panels(len(groups), (4.5, 3.0), 2)
    for ax, (data, group) in zip(axes, groups, strict=True):
        for (system, method), rows in group.groupby(["system", "method"], sort=False):
            x, (value, low, high) = rows["setting"].astype(int), 100 * rows[ESTIMATE].to_numpy().T
            ax.plot(x, value, marker="o", color=colour(method), label=system)
            if intervals:
                ax.fill_between(x, low, high, color=colour(method), alpha=0.15, linewidth=0)
            else:  # so that a change of a point does not fill the panel
                ax.update_datalim(np.c_[np.r_[x, x], np.r_[value - 3, value + 3]])
        ax.set(title=data, xlabel=xlabel, ylabel=f"{METRIC_NAMES.get(metric, metric)} (%)")
        ax.set_xscale("log" if log else "linear")
        ax.set_xticks(x, x)
    if table["method"].nunique() > 1:
        axes[0].legend(frameon=False)
    return figure
