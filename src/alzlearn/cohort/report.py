"""A study's report, section by section: one page for a co-author, and the files behind it."""

from dataclasses import replace
from html import escape
from pathlib import Path

import matplotlib as mpl
import pandas as pd

from alzlearn.cohort import clinic, figures, manuscript, tables
from alzlearn.cohort.learner import ADJUSTED, COMBINED, COVARIATES_ALONE
from alzlearn.cohort.names import may_be_regions, values_by_region
from alzlearn.cohort.outcomes import METRIC_WORDS
from alzlearn.cohort.page import PAGE, PLAN, Page, sparing
from alzlearn.cohort.predictions_page import MARKER
from alzlearn.cohort.saved import MODEL_FILE
from alzlearn.cohort.study import Study
from alzlearn.cohort.tables import estimate_cells, side_by_side
from alzlearn.compute.files import write_csv, write_text
from alzlearn.evaluation.results import ESTIMATE, select
from alzlearn.plots.style import use_style
from alzlearn.plots.words import counted, in_a_list
from alzlearn.report.executed import OWN_COHORT, TABLES

# Every file that a report may have, without its ending, by purpose.
PURPOSES = {
    "To repeat the study": ["plan", "columns", "features"],
    "To predict for new subjects": ["model"],
    "For the manuscript": ["methods", "results_paragraph", "tripod_ai"],
    "Who is in it": [
        "flow", "table_1", "site_by_group", "missing_values", "scan_quality", "scan_outlines",
    ],
    "The scores": [
        "added_value", "auc_by_method", "score_by_method", "scores", "paired_differences",
        "permutations", "leave_one_site_out",
    ],
    "The predictions": [
        "roc", "confusion", "operating_points", "decision_curve", "kaplan_meier", "risk_at_horizon",
        "calibration", "calibration_line", "subgroups",
    ],
    "The features": ["importance", "importance_on_brain"],
    "Subject by subject": ["held_out_predictions", "left_out", "in_some_tables"],
}  # fmt: skip
# The usual mark of a standardised difference that matters (Austin 2009).
IMBALANCE = 0.1
SENSITIVITIES, PREVALENCES = (0.8, 0.9, 0.95), (0.05, 0.2, 0.5)


def write_report(study: Study, folder: Path) -> Path:
    """Write index.html and its files, in place of an earlier report's, and return its path."""
    folder, stems = folder.expanduser(), [stem for each in PURPOSES.values() for stem in each]
    with sparing(folder, study.own.inputs, tuple(f"{stem}." for stem in stems)) as draft:
        write_text(draft / PAGE, write_files(study, draft))
        for name, rows in zip(TABLES, tables.result_rows(study), strict=True):
            rows.insert(0, "notebook", OWN_COHORT)
            write_csv(draft / name, rows)
    return folder / PAGE


def write_files(
    study: Study, folder: Path, way: str = "", dataset: str = "own", atlas: Path | None = None
) -> str:
    """Write a report's files into a draft, and return its page, which links them by that `way`."""
    words = dict(zip(study.groups, study.group_words, strict=True))
    page = Page(manuscript.title(study), study.simulated, folder, way, words)
    with mpl.rc_context({"text.parse_math": False}):
        use_style()
        # Text stays editable, and no random name makes two runs' files differ.
        mpl.rc("svg", fonttype="none", hashsalt="alzlearn")
        mpl.rc("pdf", fonttype=42)
        mpl.rc("legend", frameon=False)
        _answer(page, study)
        _subjects(page, study)
        _scores(page, study, dataset)
        _test(page, study)
        _sites(page, study)
        _predictions(page, study)
        _importance(page, study, atlas)
    _manuscript(page, study)
    _files(page, study)
    return page.render("Report of a study")


def summary_html(study: Study) -> str:
    """The answer, the features' added value and the columns' roles, as a notebook shows them."""
    page = Page("", study.simulated)
    _summary(page, study)
    page.show(tables.roles(study), "What each column was used for.")
    # This class keeps JupyterLab from reading a user's dollar signs as a formula.
    return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(page.html)}</div>'


def _summary(page: Page, study: Study) -> None:
    page.html.append(f'<p class="finding"><strong>{escape(manuscript.answer(study))}</strong></p>')
    page.text(*manuscript.grounds(study))
    if study.plan.covariates:
        covariates = in_a_list(study.plan.covariates)
        caption = f"What the features add to {covariates}. {tables.unit_sentence(study)}"
        page.show(tables.added_value_table(study), caption)


def _answer(page: Page, study: Study) -> None:
    page.section("The answer")
    _summary(page, study)
    page.save("added_value", study.added_value.reset_index())
    page.text(
        "All scores are of subjects whom the model had not seen, and brackets hold 95% intervals.",
        "The answer holds for this cohort and for the covariates that were recorded, until another",
        "cohort confirms it.",
    )
    page.html.append(MARKER)


def _subjects(page: Page, study: Study) -> None:
    own = study.own
    page.section("Who is in it")
    flow, repeated = tables.subject_flow(study), study.subjects.duplicated().any()
    shown = flow.rename(columns={"subjects": "rows"}) if repeated else flow
    page.table("flow", flow, "From all who were found to those who were analysed.", shown)
    page.save("left_out", study.left_out)
    if study.sample.is_clustered:
        page.text(
            f"The rows form {counted(study.sample.n_clusters, 'cluster')} by",
            f"{study.plan.cluster or own.table.subject}. A cluster stays whole in the folds and in",
            "the test, and counts as one subject in the intervals.",
        )
    table, sites = tables.table_one(study), tables.sites_by_group(study)
    caption = "The subjects, each at their first row." if repeated else "The subjects."
    page.table("table_1", table, caption)
    page.table("site_by_group", sites, "The subjects of each site.")
    if study.groups and (table[tables.DIFFERENCE].abs() > IMBALANCE).any():
        page.text(
            f"A standardised difference beyond ±{IMBALANCE} marks something in which the groups",
            "differ, and which a model could learn in place of the outcome.",
        )
    page.table("in_some_tables", own.table.unmatched, "Subjects who are in only some tables.")
    page.table("columns", tables.column_roles(study), "Each column's role.", tables.roles(study))
    missing = tables.missing_values(study)
    caption = "The number of blanks, in the features that have most."
    page.table("missing_values", missing, caption, missing.head(5))
    page.text(*study.notes)
    page.warn(*own.missing)
    if own.scans:
        from alzlearn.report.brains import plot_outlines  # which a study of tables can do without

        quality = own.scans.quality.rename_axis("subject").sort_values(["passed", "fit"])
        caption = f"{quality['passed'].sum()} of {len(quality)} scans passed. These are the worst."
        worst = quality.head(max(4, (~quality["passed"]).sum()))
        page.table("scan_quality", quality.reset_index(), caption, worst.round(2).reset_index())
        outlines = {n: own.scans.outlines[n] for n in quality["fit"].dropna().nsmallest(4).index}
        caption = "The scans that fit least. The outline should follow the edge of each brain."
        figure = plot_outlines(outlines, quality, page.title)
        page.figure("scan_outlines", figure, caption)


def _scores(page: Page, study: Study, dataset: str) -> None:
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
    scores, gaps = tables.result_rows(study, dataset)
    caption = "Each model's held-out score and 95% interval. The dotted line is chance."
    name = "auc_by_method" if study.kind == "groups" else "score_by_method"
    page.figure(name, figures.plot_models(study), caption)
    rows = tables.named_systems(study, select(study.scores, metric=study.metric))
    shown = pd.DataFrame({"model": rows.index, METRIC_WORDS[study.metric]: estimate_cells(rows)})
    if study.plan.covariates:
        pairs = tables.named_systems(study, select(study.differences, variant=ADJUSTED))
        changes = pd.Series(estimate_cells(pairs, signed=True), pairs.index)
        shown["paired change by adjusting"] = shown["model"].map(changes)
    page.save("paired_differences", gaps)
    page.table(
        "scores", scores[scores["protocol"] != tables.BY_SITE], tables.unit_sentence(study), shown
    )


def _test(page: Page, study: Study) -> None:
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
    page.save("permutations", evidence.statistics.iloc[1:])
    count = f"{len(evidence.statistics) - 1:,} {evidence.resampling}"
    caption = f"The true outcome beside {count}, which show what chance gives."
    page.figure("permutations", figures.plot_resamples(study), caption)
    page.find(manuscript.detectable(study))


def _sites(page: Page, study: Study) -> None:
    page.section("Does it hold at another site?")
    if study.by_site.empty:
        why = "The covariates name no second site."
        if study.sample.site:
            why = "No site could be tested by a model of the others: they have too few outcomes."
        page.text(why, "So nothing here shows that the result holds elsewhere.")
        return
    rows = tables.named_systems(study, study.by_site).rename_axis("model").reset_index()
    caption = (
        f"Each site, tested by models that were fitted on the others. {tables.unit_sentence(study)}"
    )
    page.table(
        tables.BY_SITE, study.by_site, caption, side_by_side(rows, ["site", "subjects"], "model")
    )
    whole, alone = (select(rows, method=m, variant=v) for m, v in (COMBINED, COVARIATES_ALONE))
    page.find(
        f"At a site that the model had not seen, its {METRIC_WORDS[study.metric]} was "
        f"{whole['value'].mean():.1%} on average, and that of the covariates alone "
        f"{alone['value'].mean():.1%}."
    )


def _predictions(page: Page, study: Study) -> None:
    rows = study.held_out
    page.section("Would it help in a clinic?")
    page.text(
        f"This section is about one model, “{tables.system_name(study, *COMBINED)}”, which is also",
        "the one that is saved. Each row has one held-out prediction, averaged over any repeats.",
    )
    if study.answer != "yes":
        page.warn("The answer is not yes, so the features have not been shown to help with this.")
    page.save("held_out_predictions", tables.held_out_predictions(study))
    if study.kind == "groups":
        _thresholds(page, study, rows)
        _decisions(page, study, rows)
    if study.kind == "time":
        _risks(page, study, rows)

    horizon = study.sample.outcome.horizon
    bins = clinic.calibration_bins(rows, study.kind, horizon)
    line = clinic.calibration(rows, study.kind, horizon)
    page.save("calibration", bins)
    page.save("calibration_line", line.reset_index(names="term"))
    caption = "Calibration, in bins of equal size. Right predictions lie on the diagonal."
    page.figure("calibration", figures.plot_calibration(study, bins), caption)
    intercept, slope = estimate_cells(line, percent=False)
    page.find(
        f"The calibration slope was {slope} and the intercept {intercept}, where 1 and 0 are ideal."
    )
    groups = clinic.by_subgroup(rows, study.kind, study.sample.covariates)
    if len(groups):
        shown = side_by_side(groups.replace({"metric": METRIC_WORDS}), ["subgroup", "n"], "metric")
        page.table("subgroups", groups, "The model's scores in subgroups, in percent.", shown)


def _thresholds(page: Page, study: Study, rows: pd.DataFrame) -> None:
    curves = {COMBINED: clinic.roc_table(rows)}
    if study.plan.covariates:
        curves[COVARIATES_ALONE] = clinic.roc_table(rows.assign(expected=rows["covariates_alone"]))
    named = {tables.system_name(study, *system): curve for system, curve in curves.items()}
    roc = pd.concat(named, names=["method", None]).reset_index(0)
    page.save("roc", roc)
    caption = "ROC curves of all folds pooled, with the model's 95% band."
    page.figure("roc", figures.plot_roc(study, roc), caption)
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
    shown = side_by_side(points[points["metric"] != "sensitivity"], index, "metric")
    shown[index] = (100 * shown[index]).round(1)
    words = {"least_sensitivity": "sensitivity at least", "ppv": "PPV", "npv": "NPV"}
    caption = (
        "Thresholds of probability for a chosen sensitivity, with the positive and negative "
        "predictive values at this cohort's prevalence and at others. All in percent."
    )
    page.table("operating_points", points, caption, shown.rename(columns=words))


def _decisions(page: Page, study: Study, rows: pd.DataFrame) -> None:
    curve = clinic.decision_curve(rows)
    if study.plan.covariates:
        alone = clinic.decision_curve(rows.assign(expected=rows["covariates_alone"]))
        curve["covariates_alone"] = alone["net_benefit"]
    page.save("decision_curve", curve)
    caption = (
        "The decision curve, at this cohort's prevalence: patients found, less false alarms "
        "weighted by the threshold's odds. The model helps where it lies above the other lines."
    )
    page.figure("decision_curve", figures.plot_decisions(study, curve), caption)


def _risks(page: Page, study: Study, rows: pd.DataFrame) -> None:
    curves, horizon = clinic.survival_curves(rows), study.sample.outcome.horizon
    page.save("kaplan_meier", curves)
    caption = "Kaplan-Meier curves for thirds of the held-out risk, with 95% bands."
    page.figure("kaplan_meier", figures.plot_survival(study, curves), caption)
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


def _importance(page: Page, study: Study, atlas: Path | None) -> None:
    weights = study.importance["weight"]
    page.section("Which features matter?")
    page.text(
        "A weight says how the model uses a feature, not that the outcome changes that feature: it",
        "may only cancel the noise in another. Folds share most of their subjects, so they agree",
        "more than new cohorts would.",
    )
    if study.answer != "yes":
        page.warn("The answer is not yes, so these weights may be noise.")
    page.save("importance", study.importance.reset_index())
    caption = "The largest weights: their mean and range over the folds."
    page.figure("importance", figures.plot_importance(study), caption)
    if not (atlas or may_be_regions(weights.index)):
        return
    from alzlearn.imaging.atlas import load_atlas  # these two take seconds to load

    by_region, approximate = values_by_region(weights, load_atlas(atlas).names)
    if len(by_region):
        from alzlearn.plots.brains import plot_regions

        caption = "Mean weights. Grey regions have no feature, and other features are not drawn."
        if approximate:
            caption += (
                " FreeSurfer's regions are drawn on the nearest ones of AAL, so only roughly."
            )
        figure = plot_regions(by_region, page.title, "weight", atlas=atlas)
        page.figure("importance_on_brain", figure, caption)


def _manuscript(page: Page, study: Study) -> None:
    paragraphs, references = manuscript.methods(study)
    results = manuscript.results(study, page.findings)
    write_text(page.folder / "methods.txt", "\n\n".join([*paragraphs, *references]) + "\n")
    write_text(page.folder / "results_paragraph.txt", results + "\n")
    page.section("Methods")
    for paragraph in paragraphs:
        page.text(paragraph)
    items = "".join(f"<li>{escape(entry)}</li>" for entry in references)
    page.html.append(f'<ul class="references">{items}</ul>')
    page.section("Results in a paragraph")
    page.text(results)


def _files(page: Page, study: Study) -> None:
    folder, plan = page.folder, study.plan
    if study.own.source:  # the plan needs a table, so that it can be passed back on its own
        write_csv(folder / "features.csv", study.own.table.frame)
        plan = replace(plan, tables=["features.csv"])
    plan.write(folder / PLAN)
    study.model.write(folder / MODEL_FILE, with_subjects=True)

    page.section("What a paper still needs")
    checklist = pd.read_csv(Path(__file__).with_name("tripod.csv"), keep_default_na=False)
    places = checklist["in this report"]
    checklist.loc[[("." in p and not (folder / p).exists()) for p in places], places.name] = ""
    caption = (
        "The items of TRIPOD+AI, in short and in our words (Collins et al. 2024, BMJ 385, "
        "e078378). A journal will ask for the full checklist."
    )
    page.table("tripod_ai", checklist, caption)
    page.section("Files")
    page.text(
        "The links work where this page lies beside its files. Some files name subjects, and so",
        "may this page, so check them before you share them. model.json holds nothing of any one",
        "subject, but model.subjects.json does: keep that to yourself.",
    )
    links = {purpose: page.links(stems) for purpose, stems in PURPOSES.items()}
    items = "".join(f"<li><strong>{key}:</strong> {each}</li>" for key, each in links.items())
    page.html.append(f"<ul>{items}</ul>")
