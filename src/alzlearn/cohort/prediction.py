"""A saved model applied to a new table: who gets a prediction, and how good those are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alzlearn.cohort import clinic, names, ranges
from alzlearn.cohort.guess import column_of_kind
from alzlearn.cohort.labels import GROUP_COLUMNS, label_key, loose_keys, read_labels
from alzlearn.cohort.outcomes import METRIC_OF, expected
from alzlearn.datasets.cohort import GROUP_OF, RECIPE_COLUMN
from alzlearn.plots.words import counted
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable, read_tables

if TYPE_CHECKING:
    from alzlearn.cohort.saved import SavedModel

# Those who are not from a new site.
OTHERS = "no new site"
# Of each group. A score needs twice as many subjects.
FEWEST_TO_RECALIBRATE = 5
_RAW = {"combined": "raw_line", "covariates_alone": "raw_alone"}


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's results for a table.

    `rows` are as `clinic.py` takes them, with `subject`, `label`, `flag`, `in_training`, the line
    of the covariates `alone`, and the `place`, which names a site that the model has not met.
    """

    model: "SavedModel"
    rows: pd.DataFrame
    simulated: bool
    warnings: list[str]  # what limits a validation
    notes: list[str]  # how the table was read

    @property
    def table(self) -> pd.DataFrame:
        """The columns of predictions.csv."""
        model, rows = self.model, self.rows
        predicted, chance, ratio = rows["expected"], np.nan, np.nan
        if model.kind != "score":
            chance, ratio = rows["expected"], np.exp(rows["line"] - rows["alone"])
            predicted = (chance > 0.5).map(dict(zip((True, False), model.group_names, strict=True)))
        if model.kind == "time":  # where a line is the logarithm of a hazard, not of the odds
            odds = np.expm1(np.exp(rows[["line", "alone"]].clip(None, 6)))
            ratio = odds["line"] / odds["alone"]
        unmet = (rows["place"] != "") & ~rows["place"].isin(list(model.recalibrations))
        columns = {
            "subject": rows["subject"],
            "predicted": predicted.where(rows["flag"] == ""),
            "probability": chance,
            "probability_of": model.group_names[0],
            **rows[["flag", "label", "in_training"]],
            "data_kind": "simulated" if self.simulated else "real",
            "model_works": model.verdict,
            "covariates_alone": expected(model.kind, rows["alone"]),
            "likelihood_ratio": ratio,
            **({"horizon": model.horizon} if model.kind == "time" else {}),
            "note": (rows["place"] + " is new to the model: not calibrated there").where(unmet, ""),
            "model": model.name,
        }
        return pd.DataFrame(columns)

    @cached_property
    def labelled(self) -> pd.DataFrame:
        """The rows that can test the model."""
        rows = self.rows[~self.rows["in_training"]]
        return rows.dropna(subset=rows.columns.intersection(["y", "line", "time"]))

    @cached_property
    def validation(self) -> pd.DataFrame:
        """`who`, their number of `subjects`, each `metric`, and its `value` with an interval."""
        kind, metric, found = self.model.kind, METRIC_OF[self.model.kind], []
        parts = {place or OTHERS: rows for place, rows in self.labelled.groupby("place")}
        if len(parts) > 1:
            parts = {"all": self.labelled} | parts
        elif OTHERS in parts:
            parts = {"all": self.labelled}
        for who, rows in parts.items():
            scores = clinic.performance(rows, kind)
            if self.model.covariates and rows["alone"].notna().all():
                alone = clinic.discrimination(rows.assign(line=rows["alone"]), kind)
                scores = {metric: scores[metric], "covariates_alone": alone} | scores
            if np.isfinite(scores[metric].value):
                scores |= dict(clinic.calibration(rows, kind, self.model.horizon).iterrows())
            found += [(who, rows["subject"].nunique(), k, *each) for k, each in scores.items()]
        table = pd.DataFrame(found, columns=["who", "subjects", "metric", *clinic.ESTIMATE])
        return table.dropna(subset="value").reset_index(drop=True)

    @cached_property
    def recalibrated(self) -> "SavedModel | None":
        """The model, set right at each place that has enough labelled subjects, if one has."""
        model = self.model
        found: dict[str, dict[str, list[float]]] = {}
        for place, rows in self.labelled.groupby("place"):
            sides = [rows] if model.kind == "score" else [rows[rows["y"] == y] for y in (0, 1)]
            needed = 2 * FEWEST_TO_RECALIBRATE if model.kind == "score" else FEWEST_TO_RECALIBRATE
            if any(side["subject"].nunique() < needed for side in sides):
                continue
            lines = {key: rows.assign(line=rows[_RAW[key]]) for key in model.lines}
            fits = {key: _recalibration(each, model) for key, each in lines.items()}
            if np.isfinite(list(fits.values())).all():
                found[place] = fits
        if not found:
            return None
        used = self.labelled[self.labelled["place"].isin(list(found))]
        seen = model.training and replace(
            model.training,
            subjects=[*model.training.subjects, *used["subject"]],
            lines=model.training.lines + used[list(_RAW.values())].to_numpy().tolist(),
        )
        return replace(model, recalibrations=model.recalibrations | found, training=seen)


def apply_model(model: "SavedModel", sources: Any) -> Predictions:
    """Predict for each row of a table that is enough like the model's subjects.

    Raises
    ------
    ValueError
        If a column is absent, or is coded or measured otherwise than it was in training.
    """
    table = read_new_table(model, sources)
    frame, columns = table.frame, model.columns
    for recipe in frame.get(RECIPE_COLUMN, pd.Series()).dropna().unique():
        require_recipe(model, recipe)
    features, notes = table.numbers(find_columns(table, list(columns.index), "features"))
    features = features.set_axis(columns.index, axis=1)
    covariates, places, flags = _read_covariates(model, table, notes)
    flags += [ranges.flag_outside(table, columns, features), ranges.flag_missing(features)]
    n_trained = min(group["subjects"] for group in model.groups)
    for _, part in features.groupby(places):
        ranges.refuse_other_units(table, columns, part, n_trained)
    rows = pd.DataFrame({"subject": frame[table.subject], "place": places})
    rows["flag"] = ["; ".join(filter(None, reasons)) for reasons in zip(*flags, strict=True)]

    raw = model.lines_at(features.to_numpy(), model.encode(covariates))
    for (key, line), column in zip(raw.items(), ("line", "alone"), strict=True):
        fits = {place: each[key] for place, each in model.recalibrations.items() if key in each}
        intercept, slope = np.array([fits.get(place, [0, 1]) for place in places]).T
        rows[_RAW[key]] = np.where(rows["flag"] == "", line, np.nan)
        rows[column] = intercept + slope * rows[_RAW[key]]
    rows["expected"], rows["in_training"] = expected(model.kind, rows["line"]), False
    outcome, warnings = _read_outcome(model, table)
    if model.training:
        lines = np.column_stack(list(raw.values()))
        rows["in_training"], namesakes = model.training.recognise(rows["subject"], lines)
        if namesakes.any():
            warnings.append(
                f"Names of training subjects recur in {counted(namesakes.sum(), 'row')}, with "
                "other values, so these count as new people. If they are the same, remove them."
            )
    elif outcome["y"].notna().any():
        warnings.append(
            "alzlearn cannot know whether the model was trained on some of these subjects, since "
            "it does not have their names. If it was, the scores are too high."
        )
    return Predictions(model, rows.join(outcome), table.simulated, warnings, [*table.notes, *notes])


def read_new_table(model: "SavedModel", sources: Any) -> JoinedTable:
    if isinstance(sources, pd.DataFrame) and sources.isna().all(axis=1).any():
        sources = sources.assign(is_a_row=1.0)  # or else a blank row would get no answer
    try:
        return read_tables(sources, model.roles.get("subject"))
    except ValueError:  # the subjects' column may have another name here
        return read_tables(sources)


def find_columns(table: JoinedTable, wanted: Sequence[str], what: str) -> list[str]:
    """The table's spelling of each of the model's columns."""
    found = {name: name if name in table.frame else table.find(name) for name in wanted}
    for name in (name for name in wanted if not found[name]):
        if name in ("age", "sex", "sex_code", "site"):
            found[name] = column_of_kind(table, name.removesuffix("_code"))
        elif name in ("mmse", "adas"):  # the first format's names for any spelling of these
            alike = [each for key, each in table.by_plain_name.items() if key.startswith(name)]
            found[name] = alike[0] if len(alike) == 1 else None
    if missing := [name for name in wanted if not found[name]]:
        raise ValueError(
            f"{table.name} lacks {len(missing)} of the model's {len(wanted)} {what}: "
            f"{listed(missing, 30)}. Add them, under the names that the model was fitted with."
        )
    return [str(found[name]) for name in wanted]


def require_recipe(model: "SavedModel", recipe: str) -> None:
    if model.scan_recipe and recipe != model.scan_recipe:
        raise ValueError(
            f"The new subjects are measured in another way ({recipe}) than the model's "
            f"({model.scan_recipe}), which shifts the features by several percent. Use the same "
            "IN_MNI, ATLAS and DATA."
        )


def _read_covariates(
    model: "SavedModel", table: JoinedTable, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series, list[pd.Series]]:
    """The covariates in the model's spelling, each row's new site if any, and flags."""
    wanted = [each["name"] for each in model.covariates]
    covariates, flags = pd.DataFrame(index=table.frame.index), []
    places = pd.Series("", table.frame.index, object)
    found = find_columns(table, wanted, "covariates")
    for each, name, column in zip(model.covariates, wanted, found, strict=True):
        if "levels" in each:
            cells = table.frame[column]
            covariates[name], unseen = _as_levels(table, column, name, each["levels"])
            if names.is_place(name):
                places = (places + ", " + unseen).str.strip(", ")
            else:
                flags.append(unseen.where(unseen == "", "unseen " + unseen))
        else:
            (numbers, more), known = table.numbers([column]), pd.DataFrame([each], [name])
            covariates[name] = cells = numbers[column]
            flags.append(ranges.flag_outside(table, known, covariates[[name]]))
            notes += more
        flags.append(cells.isna().map({True: f"{name} unknown", False: ""}))
    spelt = {label_key(place): place for place in model.recalibrations}
    return covariates, places.map(lambda place: spelt.get(label_key(place), place)), flags


def _as_levels(
    table: JoinedTable, column: str, name: str, levels: list[str]
) -> tuple[pd.Series, pd.Series]:
    """A category's cells as the model's levels, and words such as "site 9" for any other cell."""
    cells = table.frame[column]
    keys = loose_keys(cells, name)
    known = dict(zip(loose_keys(pd.Series(levels, dtype=object), name), levels, strict=True))
    if not names.is_place(name):
        ranges.refuse_other_codes(table, column, keys.dropna(), set(known) - {""})
    matched = cells.astype(object).where(cells.isin(levels), keys.map(known))
    shown = cells.astype(object).map(str).str.removesuffix(".0").astype(object)
    unseen = f"{name} " + shown.groupby(keys).transform("first").astype(object)
    return matched, unseen.where(cells.notna() & matched.isna(), "")


def _read_outcome(model: "SavedModel", table: JoinedTable) -> tuple[pd.DataFrame, list[str]]:
    """Each row's `label`, `y`, `cluster` and `time`, and why some labels cannot be used."""
    roles = model.roles
    own = {role: table.find(name) for role, name in roles.items()}
    people = table.frame[table.subject].str.casefold()
    clusters = table.frame[own.get("cluster") or table.subject].groupby(people).transform("first")
    outcome = pd.DataFrame({"label": np.nan, "y": np.nan, "cluster": clusters})
    outcome["cluster"] = outcome["cluster"].astype(object).fillna(people)
    usual = table.find(*GROUP_COLUMNS) if model.kind == "groups" else None
    if not (column := own.get("outcome") or usual):
        others = names.diagnoses(table.frame)
        remedy = f"To validate against {listed(others)}, call it {roles.get('outcome', 'group')}."
        return outcome, [remedy] if others and model.kind == "groups" else []
    if model.kind == "score":
        scores = table.floats(column)
        return outcome.assign(label=scores, y=scores), []
    labels, warnings = read_labels(table, column), []
    outcome["label"], outcome["y"] = labels, _memberships(model, labels)
    if len(strangers := labels[outcome["y"].isna()].dropna().value_counts()):
        if outcome["y"].nunique() < 2 and all(label.isdigit() for label in strangers.index):
            outcome["y"] = np.nan  # the codes that do match may have shifted
        ours = " against ".join(listed(group["labels"]) for group in model.groups)
        warnings.append(
            f"The model knows the labels {ours}, so in '{column}' it cannot be validated on "
            f"{listed(f'{label} ({n})' for label, n in strangers.items())}. If these mean the "
            "same, rename them."
        )
    if model.kind == "time":
        time = own["time"]
        outcome["time"] = table.floats(time).where(lambda t: t >= 0) if time else np.nan
        if not time:
            warnings.append(f"A validation also needs the column '{roles['time']}'.")
    return outcome, warnings


def _memberships(model: "SavedModel", labels: pd.Series) -> pd.Series:
    """1 or 0 for a label of either group. "control" means "CN", but "LMCI" is not "EMCI"."""
    keys, found = loose_keys(labels), pd.Series(np.nan, labels.index)
    own = [set(loose_keys(pd.Series(group["labels"], dtype=object))) for group in model.groups]
    meant = [{GROUP_OF.get(key) for key in each} - {None} for each in own]
    for y, side in ((1.0, 0), (0.0, 1)):
        same = meant[side] - meant[1 - side]
        if model.group_names[side] != "MCI":
            same.discard("MCI")
        found[keys.isin(own[side]) | keys.map(GROUP_OF).isin(same)] = y
    return found


def _recalibration(rows: pd.DataFrame, model: "SavedModel") -> list[float]:
    """A new intercept, and a new slope only where it is clearly not 1 and clearly positive."""
    value, low, high = clinic.calibration(rows, model.kind, model.horizon).loc["slope"]
    slope = value if low > 0 and not low <= 1 <= high else 1.0
    steeper = rows.assign(line=slope * rows["line"])
    return [clinic.calibration(steeper, model.kind, model.horizon)["value"]["intercept"], slope]
