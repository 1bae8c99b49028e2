"""A study's report: one page for a co-author, and the files behind it."""

from dataclasses import replace
from html import escape
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd

from alzlearn.cohort import findings, manuscript, names
from alzlearn.cohort.learner import COMBINED, COVARIATES_ALONE, HEADLINE
from alzlearn.cohort.outcomes import expected
from alzlearn.cohort.page import PAGE, PLAN, Page, sparing
from alzlearn.cohort.plan import ALL
from alzlearn.cohort.predictions_page import MARKER
from alzlearn.cohort.saved import MODEL_FILE
from alzlearn.cohort.study import Study
from alzlearn.cohort.validation import sees_unlabelled, site_folds
from alzlearn.compute.files import write_csv, write_text
from alzlearn.evaluation.results import (
    DIFFERENCE_COLUMNS,
    NAMES,
    SCORE_COLUMNS,
    mean_over_sets,
    mean_sizes,
    select,
)
from alzlearn.plots.style import use_style
from alzlearn.plots.words import in_a_list
from alzlearn.report.executed import OWN_COHORT, TABLES
from alzlearn.userdata.tables.cells import listed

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
DIFFERENCE = "standardised difference"
# Of the clinical scores that have no role, as many as this still describe the subjects.
MOST_DESCRIBED = 6


def write_report(study: Study, folder: Path) -> Path:
    """Write index.html and its files, in place of an earlier report's, and return its path."""
    folder, stems = folder.expanduser(), [stem for each in PURPOSES.values() for stem in each]
    with sparing(folder, study.own.inputs, tuple(f"{stem}." for stem in stems)) as draft:
        write_text(draft / PAGE, write_files(study, draft))
        write_results(study, draft)
    return folder / PAGE


def write_results(study: Study, folder: Path) -> None:
    """Write results.csv and differences.csv, as notebook 08 would."""
    for name, rows in zip(TABLES, result_rows(study), strict=True):
        rows.insert(0, "notebook", OWN_COHORT)
        write_csv(folder / name, rows)


def write_files(
    study: Study, folder: Path, way: str = "", dataset: str = "own", atlas: Path | None = None
) -> str:
    """Write a report's files into a draft, and return its page, which links them by that `way`."""
    words = dict(zip(study.groups, study.group_words, strict=True))
    page = Page(manuscript.title(study), study.simulated, folder, way, words)
    scores, gaps = result_rows(study, dataset)
    page.save("scores", scores[scores["protocol"] != findings.BY_SITE])
    page.save("paired_differences", gaps)
    page.save("held_out_predictions", _by_subject(study, held_out_rows(study, dataset)))
    with mpl.rc_context({"text.parse_math": False}):
        use_style()
        # Text stays editable, and no random name makes two runs' files differ.
        mpl.rc("svg", fonttype="none", hashsalt="alzlearn")
        mpl.rc("pdf", fonttype=42)
        mpl.rc("legend", frameon=False)
        _answer(page, study)
        _subjects(page, study)
        findings.add_scores(page, study)
        findings.add_test(page, study)
        findings.add_sites(page, study)
        findings.add_usefulness(page, study)
        findings.add_importance(page, study, atlas)
    _manuscript(page, study)
    _files(page, study)
    return page.render("Report of a study")


def summary_html(study: Study) -> str:
    """The answer, the features' added value and the columns' roles, as a notebook shows them."""
    page = Page("", study.simulated)
    _summary(page, study)
    page.show(roles(study), "What each column was used for.")
    # This class keeps JupyterLab from reading a user's dollar signs as a formula.
    return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(page.html)}</div>'


def roles(study: Study) -> pd.DataFrame:
    """Each `role`, and the `columns` that have it."""
    found = _column_roles(study).groupby(["use", "block"], sort=False)["column"]
    rows = [(f"{use}: {block}" if block else use, listed(each)) for (use, block), each in found]
    return pd.DataFrame(rows, columns=["role", "columns"])


def result_rows(study: Study, dataset: str = "own") -> tuple[pd.DataFrame, pd.DataFrame]:
    """The study's rows of results.csv and of differences.csv, without the column `notebook`."""
    about = _about(study, dataset)
    scores = study.scores.assign(**about, **mean_sizes(study.folds.splits))
    semi_supervised = [name for name, model in study.models.items() if sees_unlabelled(model)]
    n_unlabelled = len(study.intake.unlabelled.clusters)
    scores.loc[scores["method"].isin(semi_supervised), "n_unlabelled"] = n_unlabelled
    if len(study.by_site):
        splits = [each.splits[0] for each in site_folds(study.sample, 0).values()]
        means = mean_over_sets(study.by_site).reset_index().assign(**about, **mean_sizes(splits))
        scores = pd.concat([scores, means.assign(protocol=findings.BY_SITE, metric=study.metric)])
    gaps = study.differences.assign(**about)
    return scores[SCORE_COLUMNS].round(6), gaps[DIFFERENCE_COLUMNS].round(6)


def held_out_rows(study: Study, dataset: str) -> pd.DataFrame:
    """Every model's prediction for each row of each test fold, as every notebook keeps them."""
    folds, tables = study.folds, []
    y = study.sample.outcome.y[folds.rows]
    tested = {"split": folds.numbers, "row": folds.rows, "truth": y}
    for (method, variant), lines in study.lines.items():
        system = {**_about(study, dataset), "method": method, "variant": variant}
        predicted = 1.0 * (lines > 0) if study.groups else lines
        tables.append(pd.DataFrame({**system, **tested, "predicted": predicted, "score": lines}))
    return pd.concat(tables, ignore_index=True)[[*NAMES, *tested, "predicted", "score"]]


def table_one(study: Study) -> pd.DataFrame:
    """Each group's size and characteristics, as mean (SD) or count (%), and how they differ."""
    sample, table, members = study.sample, study.own.table, _members(study).values()
    described = sample.covariates.drop(columns=sample.site or [])
    if study.kind == "score":
        described[study.plan.outcome] = sample.outcome.y
    if study.kind == "time":
        described[study.plan.time] = sample.outcome.time
    unused = study.plan.unused or {}
    clinical = [name for name in unused if unused[name] == names.CLINICAL]
    for name in [name for name in clinical if table.frame[name].dtype == float][:MOST_DESCRIBED]:
        described[name] = table.floats(name)

    rows = [["subjects", *(str(study.subjects[each].nunique()) for each in members), np.nan, ""]]
    if study.subjects.duplicated().any():
        rows.append(["rows", *(str(each.sum()) for each in members), np.nan, ""])
    for name, column in described.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            rows += [_row(study, f"{name} {level}", column == level) for level in levels]
        elif column.count():
            rows.append(_row(study, f"{name}, mean (SD)", column))
    blanks = np.isnan(sample.X).mean(axis=1)
    shares = [f"{blanks[each].mean():.1%}" for each in members]
    rows.append(["missing feature values", *shares, np.nan, ""])
    return _by_group(study, "characteristic", rows)


def standardised_difference(first: pd.Series, second: pd.Series) -> float:
    """The difference of two means over the root of the mean of the two variances (Austin 2009).

    >>> standardised_difference(pd.Series([3.0, 5, 7]), pd.Series([0.0, 2, 4]))
    1.5
    """
    # A share p has the variance p(1 − p).
    ddof = 0 if pd.api.types.is_bool_dtype(first) else 1
    first, second = first.astype(float), second.astype(float)
    gap, spread = first.mean() - second.mean(), (first.var(ddof=ddof) + second.var(ddof=ddof)) / 2
    with np.errstate(divide="ignore"):
        return float(gap / np.sqrt(spread)) if gap else 0.0


def _summary(page: Page, study: Study) -> None:
    page.html.append(f'<p class="finding"><strong>{escape(manuscript.answer(study))}</strong></p>')
    page.text(*manuscript.grounds(study))
    if not study.plan.covariates:
        return
    scores = select(study.scores, metric=study.metric)
    combined = scores[scores["variant"].str.startswith(COMBINED[1])]
    alone, whole, *blocks = findings.estimate_cells(pd.concat([scores.head(1), combined]))
    if study.below_chance:
        alone += ", counted as chance"
    sizes = {name: len(each) for name, each in study.plan.blocks.items()}
    sizes[ALL] = study.sample.X.shape[1]
    columns = {
        "features": [f"{name} ({sizes[name]:,})" for name in study.added_value.index],
        "covariates alone": alone,
        "with the features": [*blocks, whole],
        "paired gain": findings.estimate_cells(study.added_value, signed=True),
    }
    caption = f"What the features add to {in_a_list(study.plan.covariates)}."
    page.show(pd.DataFrame(columns), f"{caption} {findings.unit_sentence(study)}")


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
    own, sample, members = study.own, study.sample, _members(study)
    page.section("Who is in it")
    left_out, repeated = manuscript.reasons_left_out(study), study.subjects.duplicated().any()
    steps = [("found", len(study.subjects) + left_out.sum())]
    steps += [(f"not compared: {reason}", count) for reason, count in left_out.items()]
    kept = [f"analysed as {name}" for name in study.group_words] or ["analysed"]
    steps += [(step, rows.sum()) for step, rows in zip(kept, members.values(), strict=True)]
    flow = pd.DataFrame(steps, columns=["step", "subjects"])
    shown = flow.rename(columns={"subjects": "rows"}) if repeated else flow
    page.table("flow", flow, "From all who were found to those who were analysed.", shown)
    page.save("left_out", study.left_out)

    table = table_one(study)
    caption = "The subjects, each at their first row." if repeated else "The subjects."
    page.table("table_1", table, caption)
    if sample.site:
        site = sample.covariates[sample.site]
        sites = _by_group(study, "site", [_row(study, n, site == n) for n in site.cat.categories])
        page.table("site_by_group", sites.iloc[:, :-1], "The subjects of each site.")
    if study.groups and (table[DIFFERENCE].abs() > IMBALANCE).any():
        page.text(
            f"A standardised difference beyond ±{IMBALANCE} marks something in which the groups",
            "differ, and which a model could learn in place of the outcome.",
        )
    page.table("in_some_tables", own.table.unmatched, "Subjects who are in only some tables.")
    page.table("columns", _column_roles(study), "Each column's role.", roles(study))

    blanks = pd.DataFrame({n: sample.features[rows].isna().sum() for n, rows in members.items()})
    total = blanks.sum(axis=1).sort_values(ascending=False, kind="stable")
    missing = blanks.loc[total.index[total > 0]].reset_index(names="feature", allow_duplicates=True)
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
        page.figure("scan_outlines", plot_outlines(outlines, quality, ""), caption)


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


def _column_roles(study: Study) -> pd.DataFrame:
    plan = study.plan
    uses = {plan[key]: key for key in ("subject", "outcome", "time") if plan.get(key)}
    if plan.cluster and plan.cluster != plan.subject:
        uses[plan.cluster] = "cluster"
    blocks = {name: block for block, columns in plan.blocks.items() for name in columns}
    uses |= dict.fromkeys(plan.covariates or [], "covariate") | dict.fromkeys(blocks, "feature")
    uses |= {name: f"not used: {why}" for name, why in (plan.unused or {}).items()}
    shown = blocks if len(plan.blocks) > 1 else {}
    rows = [(name, use, shown.get(name, "")) for name, use in uses.items()]
    return pd.DataFrame(rows, columns=["column", "use", "block"])


def _by_subject(study: Study, held_out: pd.DataFrame) -> pd.DataFrame:
    """`held_out_rows` for a reader, with the names of subjects and groups."""
    rows, table = held_out["row"], held_out.rename(columns={"truth": "label"})
    table = table.drop(columns=["dataset", "task", "setting", "row"])
    table.insert(0, "subject", study.subjects.to_numpy()[rows])
    if study.groups:
        for column in ("label", "predicted"):
            table[column] = np.where(table[column], *study.groups)
        ours = table["method"].isin([HEADLINE, COVARIATES_ALONE[0]])
        table["probability"] = expected(study.kind, table["score"][ours])
    if study.kind == "time":
        table = table.assign(predicted=study.sample.outcome.time[rows])
        return table.rename(columns={"predicted": "time"})
    return table


def _members(study: Study) -> dict[str, np.ndarray]:
    y = study.sample.outcome.y
    members = {name: y == 1 - place for place, name in enumerate(study.groups)}
    return members or {"all": np.ones(len(y), dtype=bool)}


def _row(study: Study, name: str, values: pd.Series) -> list:
    """A row of Table 1. Each subject counts once in a group, however many visits they have."""
    parts = [values[rows][~study.subjects[rows].duplicated()] for rows in _members(study).values()]
    gap = standardised_difference(*parts) if study.groups else np.nan
    return [name, *map(_cell, parts), gap, str(sum(part.isna().sum() for part in parts))]


def _cell(values: pd.Series) -> str:
    if values.dtype == bool:
        return f"{values.sum()} ({values.mean():.0%})"
    if values.count() < 2:
        return ""
    decimals = max(0, 1 - int(np.floor(np.log10(values.std() or 1))))
    return f"{values.mean():.{decimals}f} ({values.std():.{decimals}f})"


def _by_group(study: Study, first: str, rows: list[list]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[first, *_members(study), DIFFERENCE, "unknown"]).round(2)
    return table if study.groups else table.drop(columns=DIFFERENCE)


def _about(study: Study, dataset: str) -> dict[str, str]:
    return {
        "dataset": dataset,
        "data_kind": "simulated" if study.simulated else "real",
        "task": " vs ".join(study.groups) or str(study.plan.outcome),
        "protocol": f"{study.folds.n_repeats}x{study.folds.n_folds}_fold",
        "setting": "",
    }
