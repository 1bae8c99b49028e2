"""`alzlearn predict`: a saved model applied to a new table or folder of scans."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alzlearn.cohort import prediction, predictions_page
from alzlearn.cohort.names import values_by_region
from alzlearn.cohort.page import PAGE
from alzlearn.cohort.prediction import Predictions, apply_model
from alzlearn.cohort.predictions_page import HTML, PICTURES, RECALIBRATED, with_link
from alzlearn.cohort.saved import MODEL_FILE, SavedModel, load_model
from alzlearn.compute.files import (
    is_unedited,
    read_ledger,
    replacing,
    write_bytes,
    write_csv,
    write_text,
)
from alzlearn.compute.parallel import parallel_map, use_workers
from alzlearn.datasets.cohort import RECIPE_COLUMN
from alzlearn.plots.style import as_png, use_style
from alzlearn.report.executed import OWN_COHORT
from alzlearn.userdata.tables.cells import listed
from alzlearn.workflow.folders import RunFolders, as_typed

if TYPE_CHECKING:  # a table is predicted without the libraries that read and draw scans
    from alzlearn.imaging.pipeline import ProcessedScans

OUTPUT = "predictions"
TABLE, Z_SCORES = f"{OUTPUT}.csv", f"{OUTPUT}/z_scores.csv"
# One colour scale for everyone, so that an ordinary brain looks pale.
Z_LIMIT = 6.0


def predict(folders: RunFolders, settings: Mapping[str, Any]) -> None:
    """Write predictions and their page to a new folder below a run's reports, and a copy above.

    `settings` has `features`, or `scans` with or without `labels`; and where needed `model`, in
    place of the run's own, `jobs` and the settings of a `ScanPipeline`.
    """
    names = ("model", "features", "scans", "labels", "atlas")
    paths = {name: Path(settings[name]) for name in names if settings.get(name)}
    model = load_model(paths.get("model") or _model_of(folders))
    if ("features" in paths) == ("scans" in paths):
        raise ValueError("Give the new subjects as either FEATURES or SCANS.")
    if "labels" in paths and "scans" not in paths:
        raise ValueError("LABELS goes with SCANS. FEATURES has its own groups: drop LABELS.")
    for name in paths.keys() - {"model"}:
        folders.check_input(name, paths[name])
    use_style()
    with folders.locked():
        if "scans" in paths:
            use_workers(settings.get("jobs", 1))
            found, scans = _predict_scans(folders, model, paths, settings)
        else:
            found, scans = apply_model(model, paths["features"]), None
        folders.create()
        with replacing(folders.reports, outdated=(Z_SCORES,)) as draft:
            place, table = _next_place(folders.reports, draft), found.table
            if scans:
                pictures = _write_pictures(draft, place, model, scans, paths.get("atlas"))
                table = table.join(pictures, on="subject")
            _write(folders, draft, place, found, table)
        _link_reports(folders.reports)
    print(predictions_page.summary(found), *predictions_page.new_places(found), sep="\n")
    print(*found.warnings, f"Open {as_typed(folders.reports / HTML)}", sep="\n")


def _model_of(folders: RunFolders) -> Path:
    if (path := folders.reports / OWN_COHORT / MODEL_FILE).is_file():
        return path
    models = folders.root.glob(f"reports/*/{OWN_COHORT}/{MODEL_FILE}")
    runs = listed(sorted(path.parents[1].name for path in models))
    raise FileNotFoundError(
        f"The run {folders.name!r} has no model. Make one with `alzlearn analyse table.csv --run "
        f"{folders.name}`, or give MODEL." + (f" These runs have one: {runs}." if runs else "")
    )


def _next_place(reports: Path, draft: Path) -> str:
    """The folder for new predictions. Any that have none yet get the one before it."""
    taken = [int(path.name) for path in reports.glob(f"{OUTPUT}/*") if path.name.isdecimal()]
    number = max(taken, default=0) + 1
    if not taken and (reports / TABLE).exists():
        for path in filter(Path.exists, (reports / n for n in (TABLE, HTML, Z_SCORES))):
            write_bytes(draft / OUTPUT / f"{number:03}" / path.name, path.read_bytes())
        number += 1
    return f"{OUTPUT}/{number:03}"


def _write(
    folders: RunFolders, draft: Path, place: str, found: Predictions, table: pd.DataFrame
) -> None:
    rounded = table.round(dict.fromkeys(["predicted", "probability", "covariates_alone"], 4))
    rounded["likelihood_ratio"] = table["likelihood_ratio"].map(lambda x: float(f"{x:.4g}"))
    write_csv(draft / place / TABLE, rounded)
    shutil.copyfile(draft / place / TABLE, draft / TABLE)
    if len(found.validation):
        write_csv(draft / place / "validation.csv", found.validation.round(4))
    if found.recalibrated:
        found.recalibrated.write(draft / place / RECALIBRATED, with_subjects=True)
    page = predictions_page.build(found, table, draft, f"reports/{folders.name}/{place}")
    write_text(draft / HTML, page)
    write_text(draft / place / HTML, page.replace(f'<a href="{place}/', '<a href="'))


def _link_reports(reports: Path) -> None:
    """Link the predictions from each report of the run's study that the user has not edited."""
    files = reports / OWN_COHORT  # which has a ledger of its own, if `Study.save` wrote it
    for home, name in ((reports, PAGE), (reports, f"{OWN_COHORT}/{PAGE}"), (files, PAGE)):
        if is_unedited(home, name, read_ledger(home)):
            up = "" if home / name == reports / PAGE else "../"
            with replacing(home, outdated=()) as draft:
                write_text(draft / name, with_link((home / name).read_text("utf-8"), reports, up))


def _predict_scans(
    folders: RunFolders, model: SavedModel, paths: Mapping[str, Path], settings: Mapping[str, Any]
) -> tuple[Predictions, "ProcessedScans"]:
    """The settings and the table of covariates are checked before any scan is opened."""
    from alzlearn.cohort.loading import by_subject
    from alzlearn.userdata.scan_cohort import ScanPipeline

    how = ScanPipeline(settings, folders.root, folders.cache, model.scan_recipe)
    prediction.require_recipe(model, how.process({}).recipe)
    measures, covariates = _measures(model), [each["name"] for each in model.covariates]
    if missing := measures.index[~measures.isin(how.feature_names())].tolist():
        raise ValueError(
            f"The model needs columns that these scans cannot give: {listed(missing)}. Give a "
            "table with FEATURES, or the ATLAS that the model was fitted with."
        )
    labels, known = paths.get("labels", paths["scans"] / "participants.tsv"), pd.DataFrame()
    if has_labels := "labels" in paths or labels.is_file():
        table = prediction.read_new_table(model, labels)
        prediction.find_columns(table, covariates, "covariates")
        known = by_subject(table)
    elif covariates:
        raise ValueError(
            f"The model uses {listed(covariates)}. Give LABELS, a table with these columns and "
            "the column subject."
        )
    folders.create()
    subjects = pd.DataFrame({"group": np.nan, "label": "scans"}, known.index)
    cohort, scans, _ = how.measure_folder(paths["scans"], labels if has_labels else None, subjects)
    reasons = cohort.left_out.set_index("subject")["reason"]
    features = cohort.features[measures].set_axis(measures.index, axis=1)
    features = features.reindex([*features.index, *reasons.index])
    known = known.drop(columns=[*features, RECIPE_COLUMN], errors="ignore")
    frame = features.join(known).rename_axis(model.roles.get("subject", "subject"))
    found = apply_model(model, frame.reset_index())
    found.rows["flag"] = found.rows["subject"].map(reasons).fillna(found.rows["flag"])
    found.notes.extend(scans.notes)
    return found, scans


def _measures(model: SavedModel) -> pd.Series:
    """Each feature's name among a scan's. In ADNI's table, a region's mean is `pet_<region>`."""
    return model.columns.index.to_series().str.replace("^pet_", "mean_", regex=True)


def _write_pictures(
    root: Path, place: str, model: SavedModel, scans: "ProcessedScans", atlas: Path | None
) -> pd.DataFrame:
    """Save each scan's quality picture and z-map, and return their paths within `root`."""
    from alzlearn.report.brains import write_outlines

    columns, folder = model.columns, root / place
    values = scans.features[_measures(model)].set_axis(columns.index, axis=1)
    z_scores = (values - columns["control_mean"]) / columns["control_sd"].replace(0, np.nan)
    for path in (root / Z_SCORES, folder / "z_scores.csv"):
        write_csv(path, z_scores.round(3).rename_axis("subject").reset_index())
    outlines = write_outlines(folder / "quality", scans.outlines, scans.quality)
    maps = {subject: folder / "z_maps" / outlines[subject].name for subject in z_scores.index}
    controls = "the training subjects" if model.kind == "score" else model.group_names[1]
    title = f"against {controls}" + (" (simulated)" if model.simulated else "")
    jobs = [(path, z_scores.loc[subject]) for subject, path in maps.items()]
    parallel_map(partial(_write_z_map, title=title, atlas=atlas), jobs, "Drawing z-maps")
    paths = pd.DataFrame(dict(zip(PICTURES, (outlines, maps), strict=True)))
    return paths.map(lambda path: path.relative_to(root).as_posix(), na_action="ignore")


def _write_z_map(job: tuple[Path, pd.Series], title: str, atlas: Path | None) -> None:
    from alzlearn.imaging.atlas import load_atlas
    from alzlearn.report.brains import plot_regions

    path, z_scores = job
    by_region = values_by_region(z_scores, load_atlas(atlas).names)[0]
    heading = f"{str(z_scores.name)[:40]} {title}"
    figure = plot_regions(by_region, heading, "z-score", atlas=atlas, limit=Z_LIMIT)
    write_bytes(path, as_png(figure))
