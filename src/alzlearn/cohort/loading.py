"""A user's own subjects, from tables, a folder of scans or an ADNI download."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alzlearn.cohort import names
from alzlearn.cohort.guess import column_of_kind, guess_columns
from alzlearn.cohort.labels import as_category, label_key, read_labels
from alzlearn.cohort.outcomes import Outcome
from alzlearn.cohort.plan import Plan, read_plan
from alzlearn.cohort.sample import Sample, is_score, read_covariates, read_features, with_clusters
from alzlearn.datasets.cohort import GROUP_OF, RECIPE_COLUMN, Cohort, left_out_table
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable, read_tables

if TYPE_CHECKING:  # a study of tables starts without the libraries that read scans
    from alzlearn.imaging.pipeline import ProcessedScans
    from alzlearn.userdata.scan_cohort import ScanPipeline

PLAN_SETTINGS = ("title", "outcome", "time", "compare", "covariates", "keep_columns",
                 "drop_columns")  # fmt: skip
_TEST_SCORES = {
    "mmse": ("mmse", "mmsebl", "mmscore", "mmsescore", "mmsetotal"),
    "adas": ("adas", "adascog", "adas11", "adascog11", "adasbl", "adas13", "adascog13"),
}


@dataclass(frozen=True, eq=False)
class OwnData:
    """A user's data as one table, with as much of its plan as they stated."""

    table: JoinedTable
    plan: Plan
    inputs: list[Path]  # every file of a table, scan or atlas that was read
    scans: "ProcessedScans | None" = None  # with their quality control
    # `pet` and `multimodal`, where they were measured from scans or come from ADNI.
    measured: tuple[Cohort | None, Cohort | None] | None = None
    missing: list[str] = field(default_factory=list)  # what is absent, and how to get it

    @property
    def pet(self) -> Cohort | None:
        """For MLAR: the features of everyone with a usable scan or row, whatever their group."""
        return self.measured[0] if self.measured else self._cohort

    @property
    def multimodal(self) -> Cohort | None:
        """For NDDL: an ADNI download's `mri_`, `pet_` and `csf_` features, and otherwise `pet`."""
        return self.measured[1] if self.measured else self._cohort

    @property
    def source(self) -> Cohort | None:
        """The cohort that the table was made from, unless the user gave a table."""
        return (self.pet or self.multimodal) if self.measured else None

    @property
    def is_adni(self) -> bool:
        return self.source is not None and self.source.name == "adni"

    @property
    def recipe(self) -> str:
        """How the features were measured from scans, if they were."""
        recipes = self.table.frame.get(RECIPE_COLUMN, pd.Series([""])).astype(object).fillna("")
        return str(recipes.iloc[0])

    @property
    def column_report(self) -> list[str]:
        """Sentences that say which labels and features the papers' notebooks use."""
        cohort = self.multimodal or self.pet
        assert cohort is not None
        counts = cohort.labels.astype(object).fillna("unlabelled").value_counts()
        features = cohort.features.columns
        sentences = [
            f"Labels: {listed((f'{label} ({n})' for label, n in counts.items()), len(counts))}.",
            f"Used as features ({len(features)}): {listed(features, 30)}.",
        ]
        for reason in dict.fromkeys(cohort.set_aside.values()):
            columns = [name for name, why in cohort.set_aside.items() if why == reason]
            sentences.append(f"Set aside ({reason}): {listed(columns, 30)}.")
        return sentences

    @cached_property
    def _cohort(self) -> Cohort:
        """One row of each cluster, since the papers' splits take all rows for strangers."""
        table, plan = self.table, guess_columns(self.table, self.plan)
        subjects = _subjects(table, plan)
        features, notes = read_features(table, plan)
        nothing = np.zeros(len(features))
        outcome = Outcome("groups", pd.factorize(subjects["label"])[0].astype(float), nothing)
        rows = Sample(features, features[[]], outcome, np.arange(len(features)))
        plan, rows = with_clusters(table, plan, rows)
        empty = features.isna().all(axis="columns").to_numpy()
        later = pd.Series(np.where(empty, -1, rows.clusters)).duplicated().to_numpy()
        kept = ~empty & ~later
        reasons = np.where(empty, "no feature has a value", "belongs with an earlier row")
        left_out = dict(zip(subjects.index[~kept], reasons[~kept], strict=True))
        roles = {plan.subject: "the subject's name", plan.outcome: "the label"}
        roles |= dict.fromkeys(plan.covariates or [], "a covariate")
        return Cohort(
            name="own",
            simulated=table.simulated,
            features=features.set_axis(subjects.index)[kept],
            subjects=subjects[kept],
            left_out=left_out_table(left_out, subjects[~subjects.index.duplicated()]),
            notes=(*table.notes, *notes),
            set_aside={name: why for name, why in roles.items() if name} | dict(plan.unused or {}),
            recipe=self.recipe,
        )


def load_own_data(settings: Mapping[str, Any], root: Path, cache: Path) -> OwnData | None:
    """The data that a run's settings name, if any. Tables are checked before a scan is opened.

    They are `features` (a path or several), `scans` with `labels`, `adni`, or a `plan` that names
    its tables. Relative paths start from `root`, and `cache` keeps the processed scans.
    """
    given = [name for name in ("adni", "scans", "labels", "plan") if settings.get(name)]
    paths = {name: root / Path(settings[name]).expanduser() for name in given}
    sources = [name.upper() for name in ("adni", "scans", "features") if settings.get(name)]
    if len(sources) > 1:
        raise ValueError(f"Give one of ADNI, SCANS and FEATURES, not {' and '.join(sources)}.")
    if "labels" in paths and sources != ["SCANS"]:
        raise ValueError("LABELS goes with SCANS. Give SCANS too, or drop LABELS.")
    if not sources and "plan" not in paths:
        return None
    plan = read_plan(paths["plan"]) if "plan" in paths else Plan()
    plan = plan.stating(**{name: settings.get(name) or None for name in PLAN_SETTINGS})
    if sources in ([], ["FEATURES"]):
        tables = np.ravel(settings.get("features") or [])
        own = own_tables([root / Path(each).expanduser() for each in tables] or None, plan)
    else:
        from alzlearn.userdata.scan_cohort import ScanPipeline

        how = ScanPipeline(settings, root, cache)
        if "scans" in paths:
            own = _from_scans(paths["scans"], paths.get("labels"), plan, how)
        else:
            own = _from_adni(paths["adni"], bool(settings.get("pool_freesurfer")), plan, how)
    if "plan" in paths:
        own.inputs.append(paths["plan"])
    return own


def own_tables(sources: Any, plan: Plan) -> OwnData:
    """Read tables as `read_tables` does: `sources`, or else those that the plan names."""
    if sources is None and not plan.tables:
        raise ValueError("There is no table. Give one, or name it under `tables` in the plan.")
    table = read_tables(plan.tables if sources is None else sources, plan.subject)
    own = OwnData(table, plan, list(table.files))
    if RECIPE_COLUMN in table.frame:
        table.refuse(
            RECIPE_COLUMN,
            table.frame[RECIPE_COLUMN].astype(object).fillna("") != own.recipe,
            f"differs from the first row's '{own.recipe}'. Features that were measured in "
            "different ways differ by several percent: process all scans in one run.",
        )
    return own


def by_subject(labels: JoinedTable) -> pd.DataFrame:
    """A table that goes with scans, indexed by its subjects, who each have one row."""
    names = labels.frame[labels.subject]
    if labels.numbered:
        raise ValueError(
            f"{labels.name} has no column 'subject', to match its rows with the scans."
        )
    repeated = names.str.casefold().duplicated()
    labels.refuse(labels.subject, repeated, "is a repeated subject. Keep one row for each.")
    index = pd.Index(names.tolist(), name="subject")
    return labels.frame.set_axis(index).drop(columns=labels.subject)


def _subjects(table: JoinedTable, plan: Plan) -> pd.DataFrame:
    """A table's rows as a Cohort's `subjects`, with the plan's other covariates after the usual."""
    if is_score(table, plan):
        raise ValueError(
            f"The papers' notebooks compare groups, but '{plan.outcome}' of {table.name} is a "
            "score. Use `alzlearn analyse`, or NOTEBOOKS=08."
        )
    labels = read_labels(table, str(plan.outcome))
    usual = {kind: column_of_kind(table, kind) for kind in ("age", "sex", "site")}
    usual |= {score: table.find(*spellings) for score, spellings in _TEST_SCORES.items()}
    groups = {label: GROUP_OF.get(label_key(label)) for label in labels.dropna().unique()}
    subjects = pd.DataFrame({"group": labels.map(groups), "label": labels})
    for kind, column in usual.items():
        if column is None:
            subjects[kind] = np.nan
        elif kind in ("sex", "site"):
            subjects[kind] = as_category(table.frame[column]).tolist()
        else:
            subjects[kind] = table.floats(column)
    others = [name for name in plan.covariates or [] if name not in usual.values()]
    if usual["sex"] and not subjects["sex"].dropna().isin(["F", "M"]).all():
        # Which code is which is not known, and an adjustment does not need to know.
        subjects["sex_code"], subjects["sex"] = subjects["sex"], np.nan
    more = read_covariates(table, others, [n for n in others if n in (plan.categories or [])])[0]
    subjects = subjects.join(more.drop(columns=subjects.columns, errors="ignore"))
    return subjects.set_axis(pd.Index(table.frame[table.subject].tolist(), name="subject"))


def _from_scans(folder: Path, path: Path | None, plan: Plan, how: "ScanPipeline") -> OwnData:
    path = path or folder / "participants.tsv"
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no {path}. Give LABELS, a table with the columns subject and group."
        )
    labels = read_tables(path, plan.subject)
    known, measures = by_subject(labels), how.feature_names()
    if plan.features is None:
        plan = replace(plan, features=measures)

    def joined_with(features: pd.DataFrame, recipe: str) -> JoinedTable:
        frame = known.reindex(features.index).join(features.assign(**{RECIPE_COLUMN: recipe}))
        table = read_tables(frame.rename_axis(labels.subject).reset_index(), labels.subject)
        return replace(table, name=labels.name)

    # The plan is tried on the labels first, with blanks where the scans' features will be.
    blank = pd.DataFrame(np.nan, known.index, measures)
    whole = guess_columns(joined_with(blank, ""), plan)
    subjects = pd.DataFrame(np.nan, known.index, ["group", "label"])
    if not is_score(labels, whole):
        subjects = _subjects(labels, whole)
        if subjects["label"].isna().all():
            raise ValueError(f"No subject has a group in {path}. Fill in '{whole.outcome}'.")
    cohort, processed, scans = how.measure_folder(folder, path, subjects)
    table = joined_with(cohort.features, cohort.recipe)
    return OwnData(table, plan, [path, *scans], processed, (cohort, cohort))


def _from_adni(folder: Path, pool_freesurfer: bool, plan: Plan, how: "ScanPipeline") -> OwnData:
    from alzlearn.userdata.adni.contents import multimodal_cohort, read_contents
    from alzlearn.userdata.scan_cohort import all_failed

    if how.in_mni:
        raise ValueError("ADNI's scans are not in MNI space and must be registered: drop IN_MNI.")
    contents = read_contents(folder, pool_freesurfer)
    pet, processed, missing, inputs = None, None, list(contents.missing), list(contents.tables)
    if contents.scans:
        pet, processed, files = how.measure(
            "adni", contents.scans, contents.subjects, contents.no_scan, contents.notes
        )
        inputs += files
        if pet.features.empty:
            pet = None
            missing.append(all_failed(processed))
    multimodal, dropped = multimodal_cohort(contents, pet, how.atlas.name if how.atlas else "AAL")
    missing += dropped
    if (cohort := pet or multimodal) is None:
        raise ValueError(f"{folder} has nothing to analyse. {' '.join(missing)}")
    blocks: dict[str, list[str]] = {}
    for name in cohort.features:
        blocks.setdefault("pet" if pet else names.prefix(name), []).append(name)
    # What follows from the outcome is known here, so there is nothing to doubt.
    aside = [name for name in ("converted", "months_followed") if name in cohort.subjects]
    ours = Plan(outcome="converted" if plan.time else "group", cluster="", features=blocks)
    plan = replace(ours, drop_columns=aside).stating(**plan)
    table = replace(read_tables(cohort.to_table()), name=str(folder))
    return OwnData(table, plan, inputs, processed, (pet, multimodal), missing)
