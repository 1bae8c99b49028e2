"""What a study found, as the sections of its report: each figure beside its numbers and words."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzlearn.cohort import clinic, manuscript
from alzlearn.cohort.learner import ADJUSTED, COMBINED, COVARIATES_ALONE, HEADLINE
from alzlearn.cohort.names import may_be_regions, values_by_region
from alzlearn.cohort.outcomes import CHANCE, METRIC_WORDS
from alzlearn.cohort.page import Page, titled
from alzlearn.cohort.predictions_page import CALIBRATION, MOST_DOTS, plot_calibration
from alzlearn.cohort.study import Study
from alzlearn.evaluation.results import ESTIMATE, select
from alzlearn.plots.style import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    ORANGE,
    RED,
    draw_intervals,
    draw_roc,
    legend_below,
    panels,
)
from alzlearn.plots.words import estimate_text, in_a_list

BY_SITE = "leave_one_site_out"
SENSITIVITIES, PREVALENCES = (0.8, 0.9, 0.95), (0.05, 0.2, 0.5)
N_WEIGHTS, LONGEST_NAME = 15, 40


def plot_models(study: Study) -> Figure:
    """Each model's score and interval."""
    rows = _named(study, select(study.scores, metric=study.metric))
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
    return titled(figure, manuscript.title(study))


def add_scores(page: Page, study: Study) -> None:
    page.section("What each model scores")
    if study.plan.covariates:
        page.text(
            "Unadjusted features may owe their score to the covariates. Adjusted ones have had the",
            "covariates removed, and with them the part of the outcome that goes with them. So an",
            "adjusted score is conservative, and may lie below that of the covariates alone.",
        )
    if study.models:
        page.text(
            "The further models ran on the same folds, and do not change the answer. The best of a",
            "table is flattered by luck, and a flexible model can find what is left of a confound.",
        )
    caption = "Each model's held-out score and 95% interval. The dotted line is chance."
    name = "auc_by_method" if study.kind == "groups" else "score_by_method"
    page.figure(name, plot_models(study), caption)
    rows = _named(study, select(study.scores, metric=study.metric))
    shown = pd.DataFrame({"model": rows.index, METRIC_WORDS[study.metric]: estimate_cells(rows)})
    if study.plan.covariates:
        pairs = _named(study, select(study.differences, variant=ADJUSTED))
        changes = pd.Series(estimate_cells(pairs, signed=True), pairs.index)
        shown["paired change by adjusting"] = shown["model"].map(changes)
    page.show(shown, unit_sentence(study), page.links(["scores"]))


def add_test(page: Page, study: Study) -> None:
    evidence = study.evidence
    page.section("Could it be chance?")
    if evidence.obstacle:
        page.warn("No test is possible.", evidence.obstacle)
        return
    page.text(
        "The test asks whether the features go with the part of the outcome that the covariates",
        "leave unexplained. It looks at all features together, and at the strongest one. Its",
        f"p-value of {study.p_value:.2g} allows for both looks.",
    )
    figure, axes = panels(2, (3.5, 2.7))
    labels = {"together": "all features together", "strongest": "the strongest feature (z²)"}
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        true, *resampled = evidence.statistics[name]
        counts, edges = np.histogram(resampled, 30)
        ax.stairs(counts, edges, fill=True, color=FAINT, label=evidence.resampling)
        ax.axvline(true, color=BLUE, linewidth=2, label="the true outcome")
        ax.set_xlabel(label)
    axes[0].set_ylabel(evidence.resampling)
    legend_below(figure)
    count = f"{len(evidence.statistics) - 1:,} {evidence.resampling}"
    caption = f"The true outcome beside {count}, which show what chance gives."
    page.figure("permutations", figure, caption, evidence.statistics.iloc[1:])
    page.find(manuscript.detectable(study))


def add_sites(page: Page, study: Study) -> None:
    page.section("Does it hold at another site?")
    if study.by_site.empty:
        why = "The covariates name no second site."
        if study.sample.site:
            why = "No site could be tested by a model of the others: they have too few outcomes."
        page.text(why, "So nothing here shows that the result holds elsewhere.")
        return
    rows = _named(study, study.by_site).rename_axis("model").reset_index()
    caption = f"Each site, tested by models that were fitted on the others. {unit_sentence(study)}"
    page.table(BY_SITE, study.by_site, caption, _side_by_side(rows, ["site", "subjects"], "model"))
    whole, alone = (select(rows, method=m, variant=v) for m, v in (COMBINED, COVARIATES_ALONE))
    page.find(
        f"At a site that the model had not seen, its {METRIC_WORDS[study.metric]} was "
        f"{whole['value'].mean():.1%} on average, and that of the covariates alone "
        f"{alone['value'].mean():.1%}."
    )


def add_usefulness(page: Page, study: Study) -> None:
    rows = study.held_out
    page.section("Would it help in a clinic?")
    page.text(
        f"This section is about one model, “{_name(study, *COMBINED)}”, which is also",
        "the one that is saved. Each row has one held-out prediction, averaged over any repeats.",
    )
    if study.answer != "yes":
        page.warn("The answer is not yes, so the features have not been shown to help with this.")
    if study.kind == "groups":
        _thresholds(page, study, rows)
        _decisions(page, study, rows)
    if study.kind == "time":
        _risks(page, study, rows)

    horizon = study.sample.outcome.horizon
    bins = clinic.calibration_bins(rows, study.kind, horizon)
    line = clinic.calibration(rows, study.kind, horizon)
    page.save("calibration_line", line.reset_index(names="term"))
    page.figure("calibration", plot_calibration(study.model, rows, bins), CALIBRATION, bins)
    intercept, slope = estimate_cells(line, percent=False)
    page.find(
        f"The calibration slope was {slope} and the intercept {intercept}, where 1 and 0 are ideal."
    )
    groups = clinic.by_subgroup(rows, study.kind, study.sample.covariates)
    if len(groups):
        shown = _side_by_side(groups.replace({"metric": METRIC_WORDS}), ["subgroup", "n"], "metric")
        page.table("subgroups", groups, "The model's scores in subgroups, in percent.", shown)


def add_importance(page: Page, study: Study, atlas: Path | None) -> None:
    weights = study.importance["weight"]
    page.section("Which features matter?")
    page.text(
        "A weight says how the model uses a feature, not that the outcome changes that feature: it",
        "may only cancel the noise in another. Folds share most of their subjects, so they agree",
        "more than new cohorts would.",
    )
    if study.answer != "yes":
        page.warn("The answer is not yes, so these weights may be noise.")

    top = study.importance.head(N_WEIGHTS).rename(index=_short)
    figure = Figure(figsize=(7.2, 1.3 + 0.24 * len(top)), layout="constrained")
    if len(weights) > 10:
        ax, often = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
        often.barh(range(len(top)), 100 * top["in_top_ten"], 0.6, color=GREY)
        often.set(xlabel="in the top ten\n(% of folds)", xlim=(0, 100))
    else:
        ax = figure.subplots()
    rows = top.rename(columns={"weight": "value", "lowest": "ci_low", "highest": "ci_high"})
    draw_intervals(ax, rows, color=list(np.where(top["weight"] > 0, RED, BLUE)), percent=False)
    ax.axvline(0, color="black", linewidth=0.8)
    scale = {"groups": "log-odds of", "time": "log-hazard of", "score": "change in"}[study.kind]
    ax.set_xlabel(f"{scale} {_short(study.model.group_words[0])} for one SD more")
    caption = "The largest weights: their mean and range over the folds."
    page.figure("importance", figure, caption, study.importance.reset_index())

    if not (atlas or may_be_regions(weights.index)):
        return
    from alzlearn.imaging.atlas import load_atlas  # these two take seconds to load

    by_region, approximate = values_by_region(weights, load_atlas(atlas).names)
    if len(by_region):
        from alzlearn.report.brains import plot_regions

        caption = "Mean weights. Grey regions have no feature, and other features are not drawn."
        if approximate:
            caption += (
                " FreeSurfer's regions are drawn on the nearest ones of AAL, so only roughly."
            )
        figure = plot_regions(by_region, "", "weight", atlas=atlas)
        page.figure("importance_on_brain", figure, caption)


def unit_sentence(study: Study) -> str:
    metric = METRIC_WORDS[study.metric]
    return f"{metric[0].upper()}{metric[1:]} in percent, with 95% intervals."


def estimate_cells(rows: pd.DataFrame, **form: bool | str) -> list[str]:
    return [
        estimate_text(*each, **form) if pd.notna(each).all() else "unknown"  # type: ignore[arg-type]
        for each in rows[ESTIMATE].to_numpy(float)
    ]


def _thresholds(page: Page, study: Study, rows: pd.DataFrame) -> None:
    figure, (ax,) = panels(1, (4.4, 4.4))
    model, alone = _name(study, *COMBINED), _name(study, *COVARIATES_ALONE)
    curves = {model: clinic.roc_table(rows)}
    draw_roc(ax, curves[model], model)
    if study.plan.covariates:
        curves[alone] = clinic.roc_table(rows.assign(expected=rows["covariates_alone"]))
        draw_roc(ax, curves[alone].drop(columns="ci_low"), alone, GREY, "--")
    caption = "ROC curves of all folds pooled, with the model's 95% band."
    page.figure("roc", figure, caption, pd.concat(curves, names=["method", None]).reset_index(0))
    confusion = clinic.confusion_table(rows, study.groups)
    page.table("confusion", confusion, "Each row is given the more probable group.")
    scores = select(study.scores, method=COMBINED[0], variant=COMBINED[1]).set_index("metric")
    found, spared = estimate_cells(scores.loc[["sensitivity", "specificity"]], unit="%")
    page.find(f"At a probability of 50%, the sensitivity was {found} and the specificity {spared}.")
    parts = []
    for wanted in SENSITIVITIES:
        for prevalence in sorted({rows["y"].mean(), *PREVALENCES}):
            threshold, worth = clinic.at_sensitivity(rows, wanted, prevalence)
            about = {"least_sensitivity": wanted, "prevalence": prevalence, "threshold": threshold}
            parts.append(pd.DataFrame({**about, "metric": worth.index, **worth}))
    points = pd.concat(parts)
    index = ["least_sensitivity", "threshold", "prevalence"]
    shown = _side_by_side(points[points["metric"] != "sensitivity"], index, "metric")
    shown[index] = (100 * shown[index]).round(1)
    words = {"least_sensitivity": "sensitivity at least", "ppv": "PPV", "npv": "NPV"}
    caption = (
        "Thresholds of probability for a chosen sensitivity, with the positive and negative "
        "predictive values at this cohort's prevalence and at others. All in percent."
    )
    page.table("operating_points", points, caption, shown.rename(columns=words))


def _decisions(page: Page, study: Study, rows: pd.DataFrame) -> None:
    figure, (ax,) = panels(1, (5.6, 3.5))
    curve, most = clinic.decision_curve(rows), 100 * rows["y"].mean()
    drawn, at = 100 * curve, 100 * curve["threshold"]
    ax.fill_between(at, drawn["ci_low"], drawn["ci_high"], color=BLUE, alpha=0.18, linewidth=0)
    ax.plot(at, drawn["net_benefit"], color=BLUE, label="the model")
    if study.plan.covariates:
        alone = clinic.decision_curve(rows.assign(expected=rows["covariates_alone"]))
        curve["covariates_alone"] = alone["net_benefit"]
        ax.plot(at, 100 * alone["net_benefit"], "--", color=GREY, label="covariates alone")
    ax.plot(at, drawn["everyone"], ":", color=ORANGE, label="everyone")
    ax.axhline(0, color="black", linewidth=0.8, label="nobody")
    ax.set(xlabel="probability from which to act (%)", ylabel="net benefit for 100 subjects")
    ax.set(xlim=(0, 100), ylim=(-0.15 * most, 1.15 * most))
    legend_below(figure)
    caption = (
        "The decision curve, at this cohort's prevalence: patients found, less false alarms "
        "weighted by the threshold's odds. The model helps where it lies above the other lines."
    )
    page.figure("decision_curve", figure, caption, curve)


def _risks(page: Page, study: Study, rows: pd.DataFrame) -> None:
    curves, horizon = clinic.survival_curves(rows), study.sample.outcome.horizon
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
    ax.axvline(horizon, color=GREY, linestyle=":", label="horizon")
    ax.set(ylabel=f"free of {_short(study.group_words[0])} (%)", ylim=(0, 102))
    ax.legend(loc="lower left")
    counts.set_yticks(range(len(groups)), curves["risk_group"].unique())
    counts.set(xticks=ticks, xlabel=study.plan.time, ylim=(len(groups) - 0.4, -0.6))
    counts.set_title("still at risk", loc="left", size=9)
    caption = "Kaplan-Meier curves for thirds of the held-out risk, with 95% bands."
    page.figure("kaplan_meier", figure, caption, curves)

    last = curves[curves["time"] <= horizon].groupby("risk_group", sort=False).last()
    risks = (1 - last[["survival", "ci_high", "ci_low"]]).set_axis(ESTIMATE, axis="columns")
    page.save("risk_at_horizon", risks.reset_index().assign(horizon=horizon))
    thirds = zip(estimate_cells(risks, unit="%"), risks.index.str.replace(" ", "-"), strict=True)
    each = (f"{risk} in the {group} third" for risk, group in thirds)
    page.find(
        f"By the horizon of {horizon:g} ({study.plan.time}), the observed risk of "
        f"{study.group_words[0]} was {in_a_list(each)}."
    )
    page.text(
        "Any other end of the follow-up counts as censoring. So the risks are overstated if many",
        "met a competing event first, as those do who die before they could develop dementia.",
    )


def _name(study: Study, method: str, variant: str) -> str:
    """A model's name in a report's figures and tables."""
    if (method, variant) == COVARIATES_ALONE:
        return "Covariates alone"
    if method == HEADLINE and variant.startswith(COMBINED[1]):
        block = variant.removeprefix(COMBINED[1])[1:]
        if study.plan.covariates:
            return f"Covariates + {block or 'all features'}"
        return block or "All features"
    name = "Features" if method == HEADLINE else method
    return f"{name}, {variant}" if study.plan.covariates else name


def _named(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `method` and `variant`, indexed by name. With no covariates, some say nothing."""
    if not study.plan.covariates:
        ours = rows["method"].isin([HEADLINE, COVARIATES_ALONE[0]])
        rows = rows[~ours | rows["variant"].str.startswith(COMBINED[1])]
    systems = zip(rows["method"], rows["variant"], strict=True)
    return rows.set_axis([_name(study, *each) for each in systems])


def _side_by_side(rows: pd.DataFrame, index: list[str], columns: str) -> pd.DataFrame:
    cells = rows.assign(cell=estimate_cells(rows))
    wide = cells.pivot_table("cell", index, columns, aggfunc="first", sort=False)
    return wide.rename_axis(columns=None).reset_index()


def _short(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
