"""The page of predictions for new subjects."""

import textwrap
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from alzlearn.cohort import clinic
from alzlearn.cohort.outcomes import CHANCE, METRIC_OF, METRIC_WORDS
from alzlearn.cohort.page import Page
from alzlearn.cohort.prediction import OTHERS, Predictions
from alzlearn.cohort.saved import SavedModel
from alzlearn.plots.display import Link
from alzlearn.plots.style import BLUE, FAINT, GREY, as_png, panels
from alzlearn.plots.words import counted, estimate_text, in_a_list

TITLE, HTML, RECALIBRATED = "Predictions for new subjects", "predictions.html", "recalibrated.json"
# Where a study's report gets its link to this page.
MARKER = "<!-- predictions -->"
PICTURES = {"quality_picture": "quality", "z_map": "z\N{NON-BREAKING HYPHEN}map"}
MOST_ROWS_SHOWN, MOST_SCANS_SHOWN, MOST_DOTS, FEWEST_FOR_A_FIGURE = 2000, 6, 1500, 30
CALIBRATION = (
    "Calibration in bins of equal size, with 95% intervals. Right predictions lie on the diagonal."
)


def build(found: Predictions, table: pd.DataFrame, root: Path, kept_in: str) -> str:
    """The page, for the folder `root`. `kept_in` names the folder of its files.

    `table` is that of `found`, and for scans has the PICTURES as paths within `root`.
    """
    page, model = Page(TITLE, found.simulated), found.model
    page.find(summary(found))
    page.warn("alzlearn is not a diagnostic device. Do not use this page to decide anyone's care.")
    if model.verdict != "yes":
        page.warn(f"Do not rely on these predictions. {model.answer}")
    if model.simulated or found.simulated:
        page.warn("The model's subjects or these are simulated, so this says nothing of people.")
    page.warn(*new_places(found))

    shown, flagged = _as_shown(model, table), table["flag"] != ""
    if flagged.any():
        page.section("Flagged subjects")
        reasons = shown[["subject", "label", *shown.columns.intersection(["quality"])]]
        _add_rows(page, reasons.assign(reason=table["flag"])[flagged], "These get no prediction.")
    if len(found.labelled) or found.warnings or table["in_training"].any():
        _add_validation(page, found, kept_in)
    _add_model(page, model)
    page.find(
        f"This page and its files are kept in `{kept_in}`, which no later prediction changes."
    )
    page.text(*found.notes)
    if not flagged.all():
        page.section("Each subject")
        _add_rows(page, shown[~flagged], "The same rows are in predictions.csv.")
    if "z_map" in table:
        _add_scans(page, table, root)
    return page.render(f"Model {model.name}")


def with_link(report: str, reports: Path, up: str) -> str:
    """A study's report, linked to any page of predictions in `reports`, which is that far `up`."""
    link = f'<p><a href="{up}{HTML}">{TITLE}</a></p>'
    return report.replace(MARKER, link) if (reports / HTML).exists() else report


def summary(found: Predictions) -> str:
    """How many subjects got which prediction, and how many were flagged."""
    model, table = found.model, found.table
    flagged, counts = (table["flag"] != "").sum(), table["predicted"].value_counts()
    if model.kind == "groups":
        parts = [f"{counts[name]} predicted {name}" for name in model.group_names if name in counts]
    else:
        parts = [f"{len(table) - flagged} with a predicted {_target(model)}"]
    if flagged:
        parts.append(f"{flagged} flagged, with no prediction")
    noun = "subject" if table["subject"].is_unique else "row"
    return f"{counted(len(table), noun)}: {', '.join(parts)}."


def new_places(found: Predictions) -> list[str]:
    """A warning if some predictions are for a site at which the model is not calibrated."""
    unmet = found.rows["place"][(found.table["note"] != "") & (found.rows["flag"] == "")]
    if unmet.empty:
        return []
    places = [*unmet.unique()[:5], *(["others"] if unmet.nunique() > 5 else [])]
    return [
        f"The model has not met {in_a_list(places)} ({counted(len(unmet), 'row')}), and predicts "
        "as for its average site. A site's own offset can move all its predictions far, though "
        "not their order. Recalibrate the model on labelled subjects from there."
    ]


def plot_calibration(model: SavedModel, rows: pd.DataFrame, bins: pd.DataFrame) -> Figure:
    """What was observed by what was predicted, beside the diagonal on which they agree."""
    figure, (ax,) = panels(1, (4.4, 4.4))
    target = _target(model)
    if model.kind == "score":
        dots = rows.sample(min(len(rows), MOST_DOTS), random_state=0)
        ax.plot(dots["expected"], dots["y"], ".", color=FAINT, markersize=3, rasterized=True)
    else:
        bins, target = 100 * bins, f"{target} (%)"
        ax.set(xlim=(-5, 105), ylim=(-5, 105), aspect="equal")
    ax.axline([bins["predicted"].mean()] * 2, slope=1, color=GREY, linewidth=0.8)
    ax.vlines(bins["predicted"], bins["ci_low"], bins["ci_high"], color=BLUE, zorder=3)
    ax.scatter(bins["predicted"], bins["observed"], color=BLUE, zorder=3)
    ax.set_xlabel(textwrap.fill(f"predicted {target}", 45), parse_math=False)
    ax.set_ylabel(textwrap.fill(f"observed {target}", 45), parse_math=False)
    return figure


def _target(model: SavedModel) -> str:
    name = model.group_words[0]
    if model.kind == "score":
        return name
    if model.kind == "time":
        return f"risk of {name} by {model.roles['time']} = {model.horizon:g}"
    return f"probability of {name}"


def _as_shown(model: SavedModel, table: pd.DataFrame) -> pd.DataFrame:
    is_score = model.kind == "score"
    form = "{:.4g}".format if is_score else _percent
    shown = table[["subject", "label", *(["predicted"] if model.kind == "groups" else [])]].copy()
    columns = {
        f"predicted {_target(model)}": ("predicted" if is_score else "probability", form),
        "from the covariates alone": ("covariates_alone", form),
        "likelihood ratio": ("likelihood_ratio", _ratio),
        "not calibrated at": ("note", lambda note: note.partition(" is new to")[0] or None),
        "in training": ("in_training", {True: "yes"}.get),
        **{text: (name, partial(Link, text)) for name, text in PICTURES.items() if name in table},
    }
    for heading, (name, words) in columns.items():
        shown[heading] = table[name].map(words, na_action="ignore")
    return shown


def _add_rows(page: Page, rows: pd.DataFrame, caption: str) -> None:
    rows = rows.dropna(axis="columns", how="all")
    page.show(rows.astype(object).fillna(""), caption, most=MOST_ROWS_SHOWN)


def _add_validation(page: Page, found: Predictions, kept_in: str) -> None:
    model, rows, scores = found.model, found.labelled, found.validation
    page.section("External validation")
    if known := found.rows["subject"][found.rows["in_training"]].nunique():
        page.warn(f"The model was trained on {known} of these subjects. They are not scored.")
    for sentence in found.warnings:
        page.warn(sentence)
    if scores.empty:
        return
    who, n, metric, value, low, high = scores.iloc[0]
    if metric == METRIC_OF[model.kind]:
        reach = "above" if low > CHANCE[metric] else "not clearly above"
        page.find(
            f"In {counted(n, 'labelled subject')}{'' if who == 'all' else f' at {who}'}, the "
            f"{METRIC_WORDS[metric]} is {estimate_text(value, low, high, unit='%')}, "
            f"which is {reach} chance."
        )
    if model.training:
        page.text(
            "Training subjects were looked for by name. alzlearn cannot know of one who is here "
            "under another name and with changed values."
        )
    _add_scores(page, model, scores)
    if model.kind == "groups":
        page.show(clinic.confusion_table(rows, model.group_names), "Labels against predictions.")
    if len(rows) >= FEWEST_FOR_A_FIGURE and rows["y"].nunique() > 1:
        figure = plot_calibration(
            model, rows, clinic.calibration_bins(rows, model.kind, model.horizon)
        )
        figure.suptitle("simulated subjects" if found.simulated else "", size="medium")
        page.picture(as_png(figure), "png", CALIBRATION)
    if better := found.recalibrated:
        page.section("Recalibration")
        page.find(
            f"`{kept_in}/{RECALIBRATED}` is this model, set right by these subjects. Use it for "
            "further subjects who are recruited as these were, with `alzlearn predict --model`. "
            "It ranks each site's subjects as before, and only further subjects can test it."
        )
        _add_recalibrations(page, better.recalibrations)


def _add_scores(page: Page, model: SavedModel, scores: pd.DataFrame) -> None:
    word = METRIC_WORDS[METRIC_OF[model.kind]]
    words = METRIC_WORDS | {"covariates_alone": f"{word} of the covariates alone"}
    cells: dict[str, dict[str, str]] = {}
    for who, n, metric, *estimate in scores.itertuples(index=False):
        is_share = metric not in ("intercept", "slope")
        heading = f"{words.get(metric, metric)} (%)" if is_share else f"calibration {metric}"
        cells.setdefault(f"{who} ({n})", {})[heading] = estimate_text(*estimate, percent=is_share)
    table = pd.DataFrame(cells).fillna("")
    caption = (
        "Scores with 95% intervals. An intercept above 0 means that the predictions are too low, "
        "and a slope below 1 that they are too extreme."
    )
    _add_rows(page, (table if len(cells) <= 4 else table.T).reset_index(names=""), caption)


def _add_recalibrations(page: Page, fits: Mapping[str, Mapping[str, list[float]]]) -> None:
    rows = {place or OTHERS: each["combined"] for place, each in fits.items()}
    table = pd.DataFrame(rows, ["intercept", "slope"]).T.round(2).reset_index(names="site")
    _add_rows(page, table, "The recalibration. A slope stays 1 unless it clearly differs.")


def _add_model(page: Page, model: SavedModel) -> None:
    page.section("The model")
    named = zip(model.groups, model.group_words, strict=True)
    sizes = [f"{group['subjects']} with {name}" for group, name in named]
    covariates = [each["name"] for each in model.covariates]
    uses = in_a_list([*covariates, counted(len(model.features), "feature")])
    page.find(
        f"The model `{model.name}` uses {uses}. Its training subjects were {in_a_list(sizes)}. "
        f"{model.answer}"
    )
    if model.kind == "groups":
        page.text(
            "Its probabilities hold for people who are recruited as those were, and it gives one "
            "of the two names even to a person who has some other condition."
        )
    if model.format_version == 1:
        page.warn(
            "This model has the first format, whose probabilities leave out what the covariates "
            "say. Run the study again for one that is calibrated within site and age."
        )
    elif model.kind != "score":
        page.text(
            "The likelihood ratio is what the features alone say: the factor by which they "
            "multiply the odds that the covariates give."
        )
    if model.recalibrations:
        _add_recalibrations(page, model.recalibrations)


def _add_scans(page: Page, table: pd.DataFrame, root: Path) -> None:
    page.section("The scans")
    table = table.dropna(subset="quality_picture")
    if len(table) > MOST_SCANS_SHOWN:
        page.text(f"These are the first {MOST_SCANS_SHOWN}. The tables link to every scan's.")
    captions = {
        "quality_picture": "the template's outline should follow the edge of the brain.",
        "z_map": "each region's distance from the training controls' mean, in SDs. Blue is lower.",
    }
    for _, row in table.head(MOST_SCANS_SHOWN).iterrows():
        for column, path in row[list(PICTURES)].dropna().items():
            page.picture((root / path).read_bytes(), "png", f"{row['subject']}: {captions[column]}")


def _percent(probability: float) -> str:
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.5 else "under 1%"


def _ratio(ratio: float) -> str:
    if 0.01 <= ratio <= 100:
        return f"{float(f'{ratio:.2g}'):g}"
    return "over 100" if ratio > 1 else "under 0.01"
