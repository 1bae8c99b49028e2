"""The figures of a study. Each has the study's title, so that it can stand alone."""

import textwrap

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzlearn.cohort.learner import ADJUSTED, COMBINED, COVARIATES_ALONE
from alzlearn.cohort.manuscript import title
from alzlearn.cohort.outcomes import CHANCE, METRIC_WORDS
from alzlearn.cohort.study import Study
from alzlearn.cohort.tables import named_systems
from alzlearn.evaluation.results import select
from alzlearn.plots.score_figures import draw_calibration, draw_intervals, draw_roc
from alzlearn.plots.style import BLUE, FAINT, GREEN, GREY, ORANGE, RED, panels

N_WEIGHTS, MOST_DOTS, LONGEST_NAME = 15, 1500, 40


def plot_models(study: Study) -> Figure:
    """Each model's score and interval."""
    rows = named_systems(study, select(study.scores, metric=study.metric))
    figure, (ax,) = panels(1, (6.4, 1.2 + 0.3 * len(rows)))
    kinds = [
        rows["method"] == COVARIATES_ALONE[0],
        rows["variant"].str.startswith(COMBINED[1]),
        rows["variant"] == ADJUSTED,
    ]
    colours = np.select(kinds, [GREY, BLUE, GREEN], ORANGE)
    draw_intervals(ax, rows.rename(index=_short), color=list(colours))
    ax.axvline(100 * CHANCE[study.metric], color="black", linewidth=0.8, linestyle=":")
    ax.set_xlabel(f"{METRIC_WORDS[study.metric]} (%)")
    return _titled(figure, study)


def plot_resamples(study: Study) -> Figure:
    """Each of the test's two statistics, for the true outcome and for its resamples."""
    figure, axes = panels(2, (3.5, 2.7))
    labels = {"together": "all features together", "strongest": "the strongest feature (z²)"}
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        true, *resampled = study.evidence.statistics[name]
        counts, edges = np.histogram(resampled, 30)
        ax.stairs(counts, edges, fill=True, color=FAINT, label=study.evidence.resampling)
        ax.axvline(true, color=BLUE, linewidth=2, label="the true outcome")
        ax.set_xlabel(label)
    axes[0].set_ylabel(study.evidence.resampling)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return _titled(figure, study)


def plot_roc(study: Study, curves: pd.DataFrame) -> Figure:
    """The curve of each `method`, of which the first has a band."""
    figure, (ax,) = panels(1, (4.4, 4.4))
    looks = [(BLUE, "-", []), (GREY, "--", ["ci_low"])]
    for (name, curve), (colour, line, no_band) in zip(
        curves.groupby("method", sort=False), looks, strict=False
    ):
        draw_roc(ax, curve.drop(columns=["method", *no_band]), str(name), colour, line)
    return _titled(figure, study)


def plot_calibration(study: Study, bins: pd.DataFrame) -> Figure:
    """What was observed by what was predicted, beside the diagonal on which they agree."""
    figure, (ax,) = panels(1, (4.4, 4.4))
    if study.kind == "score":
        rows = study.held_out.sample(min(len(study.held_out), MOST_DOTS), random_state=0)
        ax.plot(rows["expected"], rows["y"], ".", color=FAINT, markersize=3, rasterized=True)
        ax.axline([bins["predicted"].mean()] * 2, slope=1, color=GREY, linewidth=0.8)
        ax.vlines(bins["predicted"], bins["ci_low"], bins["ci_high"], color=BLUE, zorder=3)
        ax.scatter(bins["predicted"], bins["observed"], color=BLUE, zorder=3)
        ax.set(xlabel=f"predicted {study.plan.outcome}", ylabel=f"observed {study.plan.outcome}")
    else:
        draw_calibration(ax, bins, _short(study.group_words[0]))
    if study.kind == "time":
        ax.set(xlabel="predicted risk at the horizon (%)", ylabel="observed risk (%)")
    return _titled(figure, study)


def plot_decisions(study: Study, curve: pd.DataFrame) -> Figure:
    """The net benefit of acting on the model, on everyone and on nobody."""
    figure, (ax,) = panels(1, (5.6, 3.5))
    curve = 100 * curve
    at, most = curve["threshold"], 100 * study.sample.outcome.y.mean()
    ax.fill_between(at, curve["ci_low"], curve["ci_high"], color=BLUE, alpha=0.18, linewidth=0)
    ax.plot(at, curve["net_benefit"], color=BLUE, label="the model")
    if "covariates_alone" in curve:
        ax.plot(at, curve["covariates_alone"], "--", color=GREY, label="covariates alone")
    ax.plot(at, curve["everyone"], ":", color=ORANGE, label="everyone")
    ax.axhline(0, color="black", linewidth=0.8, label="nobody")
    ax.set(xlabel="probability from which to act (%)", ylabel="net benefit for 100 subjects")
    ax.set(xlim=(0, 100), ylim=(-0.15 * most, 1.15 * most))
    figure.legend(loc="outside lower center", ncols=4)
    return _titled(figure, study)


def plot_survival(study: Study, curves: pd.DataFrame) -> Figure:
    """Kaplan-Meier curves of each `risk_group`, with the numbers at risk under them."""
    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    ax, counts = figure.subplots(2, sharex=True, height_ratios=(5, 1))
    end = curves["time"].max()
    ticks = [tick for tick in mpl.ticker.MaxNLocator(6).tick_values(0, end) if tick <= end]
    groups = curves.groupby("risk_group", sort=False)
    for row, ((name, curve), colour) in enumerate(zip(groups, (BLUE, ORANGE, RED), strict=False)):
        drawn = curve.iloc[:: 1 + len(curve) // MOST_DOTS]
        share, low, high = 100 * drawn[["survival", "ci_low", "ci_high"]].to_numpy().T
        ax.step(drawn["time"], share, where="post", color=colour, label=name)
        ax.fill_between(drawn["time"], low, high, step="post", color=colour, alpha=0.15, lw=0)
        at_risk = np.r_[curve["at_risk"], 0][np.searchsorted(curve["time"], ticks)]
        for tick, number in zip(ticks, at_risk, strict=True):
            counts.text(tick, row, f"{number:,}", ha="center", va="center", size=9, color=colour)
    ax.axvline(study.sample.outcome.horizon, color=GREY, linestyle=":", label="horizon")
    ax.set(ylabel=f"free of {_short(study.group_words[0])} (%)", ylim=(0, 102))
    ax.legend(loc="lower left")
    counts.set_yticks(range(len(groups)), curves["risk_group"].unique())
    counts.set(xticks=ticks, xlabel=study.plan.time, ylim=(len(groups) - 0.4, -0.6))
    counts.set_title("still at risk", loc="left", size=9)
    return _titled(figure, study)


def plot_importance(study: Study) -> Figure:
    """The largest weights, each with its range and how often it is among the ten largest."""
    top = study.importance.head(N_WEIGHTS).rename(index=_short)
    figure = Figure(figsize=(7.2, 1.3 + 0.24 * len(top)), layout="constrained")
    if len(study.importance) > 10:
        weights, often = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
        often.barh(range(len(top)), 100 * top["in_top_ten"], 0.6, color=GREY)
        often.set(xlabel="in the top ten\n(% of folds)", xlim=(0, 100))
    else:
        weights = figure.subplots()
    rows = top.rename(columns={"weight": "value", "lowest": "ci_low", "highest": "ci_high"})
    draw_intervals(weights, rows, color=list(np.where(top["weight"] > 0, RED, BLUE)), percent=False)
    weights.axvline(0, color="black", linewidth=0.8)
    weights.set_xlabel(_weight_unit(study))
    return _titled(figure, study)


def _weight_unit(study: Study) -> str:
    if study.kind == "score":
        return f"change in {_short(str(study.plan.outcome))} for one SD more"
    scale = "log-odds" if study.kind == "groups" else "log-hazard"
    return f"{scale} of {_short(study.group_words[0])} for one SD more"


def _short(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _titled(figure: Figure, study: Study) -> Figure:
    lines = textwrap.fill(title(study), round(11 * figure.get_figwidth()))
    figure.suptitle(lines, size="medium", parse_math=False)
    return figure
