"""The rows that a study analyses: their outcome, covariates and features, and who was left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from alzlearn.cohort.labels import MAX_LABELS, compared_labels, read_labels
from alzlearn.cohort.names import DIAGNOSIS, covariate_kind, reason_in_name
from alzlearn.cohort.outcomes import Outcome
from alzlearn.cohort.plan import Plan
from alzlearn.datasets.cohort import SEX_OF
from alzlearn.plots.words import counted, in_a_list
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable

# In each group, or with the event, so that every fold has one.
FEWEST = 6
# A guessed covariate is given up if it is known for fewer than this, and under half, of a group.
ENOUGH_KNOWN = 20
MOST_VALUES, LONGEST_SHORT_SIDE, MOST_LEVELS = 10**8, 10_000, 500


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that are ready to be analysed. A subject with several visits has several."""

    features: pd.DataFrame  # floats, with NaN for a blank, by each row's place in the table
    covariates: pd.DataFrame  # floats and categoricals, with no blank
    outcome: Outcome
    clusters: np.ndarray  # numbers from 0, of which rows that belong together share one

    @cached_property
    def X(self) -> np.ndarray:
        return np.ascontiguousarray(self.features.to_numpy(dtype=float))

    @cached_property
    def codes(self) -> np.ndarray:
        """The covariates as numbers, where a category is its place among its levels."""
        columns = [getattr(each.array, "codes", each) for _, each in self.covariates.items()]
        return np.column_stack([np.empty((len(self.clusters), 0)), *columns])

    @cached_property
    def categorical(self) -> list[bool]:
        return [isinstance(dtype, pd.CategoricalDtype) for dtype in self.covariates.dtypes]

    @property
    def site(self) -> str | None:
        """The covariate that holds the site, if one does."""
        categories = self.covariates.columns[self.categorical]
        return next((name for name in categories if covariate_kind(name) == "site"), None)

    @property
    def sites(self) -> np.ndarray:
        if self.site is None:
            return np.zeros(len(self.clusters), dtype=int)
        return self.covariates[self.site].cat.codes.to_numpy()

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def is_clustered(self) -> bool:
        return self.n_clusters < len(self.clusters)

    def adjusted_for(self, names: list[str]) -> Self:
        """The same rows with only these covariates."""
        return replace(self, covariates=self.covariates[names])

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places."""
        features = pd.DataFrame(
            self.X[rows], self.features.index[rows], self.features.columns, copy=False
        )
        clusters = pd.factorize(self.clusters[rows])[0]
        return type(self)(features, self.covariates.iloc[rows], self.outcome.take(rows), clusters)


class Intake(NamedTuple):
    """A sample, and how it came from the table."""

    sample: Sample  # in which each row is still a cluster of its own
    plan: Plan  # with the labels that are compared, and without what could not be used
    groups: list[str]  # the positive group's name and the other's; none for a score
    labels: pd.Series  # of each of the table's rows
    reasons: pd.Series  # why each row that is not in the sample was left out
    unlabelled: Sample  # the rows that lack only an outcome, for a semi-supervised model
    notes: list[str]


def take_in(table: JoinedTable, plan: Plan, guessed_covariates: bool) -> Intake:
    """Pick the rows and columns that a whole plan asks for.

    A row that lacks a covariate is left out. A guessed age would not remove the true age from its
    features, and so would let the confound back in.
    """
    features, notes = read_features(table, plan)
    covariates, more_notes = read_covariates(table, plan.covariates or [], plan.categories or [])
    notes += more_notes
    outcome, labels, groups = _read_outcome(table, plan)
    has_outcome = ~np.isnan(outcome.y + outcome.time)
    members = {name: has_outcome & (outcome.y == 1 - n) for n, name in enumerate(groups)}
    members = members or {str(plan.outcome): has_outcome}
    has_features, unused = features.notna().to_numpy().any(axis=1), dict(plan.unused or {})
    for name in list(covariates) if guessed_covariates else []:
        if rare := _rarely_known(covariates[name], members):
            unused[name] = f"known for only {rare}"
            notes.append(f"Nothing is adjusted for {name}, which is {unused[name]}.")
            del covariates[name]

    reasons = pd.Series("", table.frame.index)
    for name in reversed(covariates.columns):
        reasons[covariates[name].isna()] = f"{name} unknown"
    reasons[~has_features] = "no feature has a value"
    complete = (reasons == "").to_numpy()
    reasons[np.isnan(outcome.time)] = f"{plan.time} unknown"
    why_not = ("labelled " + labels).fillna("no label" if groups else f"{plan.outcome} unknown")
    reasons = reasons.mask(np.isnan(outcome.y), why_not)
    used = complete & has_outcome
    for name, member in members.items():
        _require_enough(table, name, member & used, reasons[member], outcome.kind)

    values = features.to_numpy()[used]
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    if not varies.any():
        raise ValueError(
            f"{table.name}: no feature varies among the analysed subjects. Check them."
        )
    constant = [*features.columns[~varies], *covariates.columns[covariates[used].nunique() < 2]]
    unused |= dict.fromkeys(constant, "the same for everyone who is analysed")
    features = features if varies.all() else features.loc[:, varies]
    covariates = covariates.drop(columns=constant, errors="ignore")
    for name in covariates.select_dtypes("category"):
        covariates[name] = covariates[name].cat.set_categories(sorted(set(covariates[name][used])))
    if outcome.kind == "time":
        outcome = replace(outcome, horizon=_horizon(outcome.time[used], plan.horizon))
    everyone = Sample(features, covariates, outcome, np.arange(len(used)))
    unlabelled = labels.isna() & ~has_outcome & has_features & covariates.notna().all(axis=1)
    return Intake(
        everyone if used.all() else everyone.take(np.flatnonzero(used)),
        _as_used(plan, groups, outcome, unused, set(features) | set(covariates)),
        list(groups),
        labels,
        reasons[~used],
        everyone.take(np.flatnonzero(unlabelled)),
        notes,
    )


def read_features(table: JoinedTable, plan: Plan) -> tuple[pd.DataFrame, list[str]]:
    """The plan's features in every row, and sentences on the cells that were not plain numbers."""
    columns = [name for block in plan.blocks.values() for name in block]
    n, p = len(table.frame), len(columns)
    if n * p > MOST_VALUES or min(n, p) > LONGEST_SHORT_SIDE:
        raise ValueError(
            f"{table.name} has {n:,} rows of {p:,} features. The limits are {MOST_VALUES:,} "
            f"values, and {LONGEST_SHORT_SIDE:,} on the shorter side. Name fewer features."
        )
    try:
        features, notes = table.numbers(columns)
    except ValueError as error:
        raise ValueError(f"{error} To leave the column out, name it in DROP_COLUMNS.") from None
    table.refuse_other_units(features)
    return features, notes


def read_covariates(
    table: JoinedTable, columns: Sequence[str], categories: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """These columns in every row, as floats or categoricals, and sentences as `read_features`'."""
    covariates, notes = table.numbers([name for name in columns if name not in categories])
    for name in categories:
        covariates[name] = as_category(table.frame[name])
        if covariates[name].nunique() > MOST_LEVELS:
            raise ValueError(
                f"{table.name}: the covariate '{name}' has over {MOST_LEVELS} categories. If it "
                "says which rows belong together, state it as `cluster`."
            )
    return covariates[list(columns)], notes


def as_category(column: pd.Series) -> pd.Series:
    """Cells as categories. `York` and `YORK` are one, as are `1.0` and `1`, or `female` and `F`.

    >>> as_category(pd.Series(["York", "YORK", "1.0", "1"], name="site")).tolist()
    ['York', 'York', '1', '1']
    """
    spellings: dict[str, str] = {}
    levels = {}
    for cell in column.dropna().unique():
        text = str(cell).strip().removesuffix(".0")
        if covariate_kind(str(column.name)) == "sex":
            text = SEX_OF.get(text.casefold(), text)
        levels[cell] = spellings.setdefault(text.casefold().rstrip("."), text)
    return column.map(levels).astype("category")


def deal_folds(sample: Sample, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Clusters stay whole, and are dealt out in the order of their outcomes."""
    clusters = sample.clusters
    means = np.bincount(clusters, sample.outcome.y) / np.bincount(clusters)
    order = np.lexsort([rng.random(len(means)), means])
    rounds = np.tile(np.arange(n_folds), (-(-len(order) // n_folds), 1))
    if sample.outcome.kind == "score":  # which has no ties to break, so each repeat would be alike
        rounds = rng.permuted(rounds, axis=1)
    return rounds.ravel()[np.argsort(order)][clusters]


def _read_outcome(
    table: JoinedTable, plan: Plan
) -> tuple[Outcome, pd.Series, dict[str, list[str]]]:
    name, no_time = str(plan.outcome), np.zeros(len(table.frame))
    if is_score(table, plan):
        scores = table.floats(name).to_numpy()
        return Outcome("score", scores, no_time), pd.Series(np.nan, table.frame.index, object), {}
    labels = read_labels(table, name)
    try:
        groups = compared_labels(labels, plan.compare, FEWEST)
    except ValueError as error:
        raise ValueError(f"{table.name}, column '{name}': {error}") from None
    y = np.select([labels.isin(each) for each in groups.values()], [1.0, 0.0], np.nan)
    if not plan.time:
        return Outcome("groups", y, no_time), labels, groups
    time = table.floats(plan.time).to_numpy()
    table.refuse(
        plan.time, time < 0, "is a negative time. Count from the baseline, or leave it empty."
    )
    return Outcome("time", y, time), labels, groups


def is_score(table: JoinedTable, plan: Plan) -> bool:
    """Whether the outcome is a quantity. A few numbers under a diagnosis' name are labels."""
    name = str(plan.outcome)
    if plan.compare or plan.time or not table.is_numeric(name):
        return False
    return table.frame[name].nunique() > (MAX_LABELS if reason_in_name(name) == DIAGNOSIS else 2)


def _rarely_known(covariate: pd.Series, members: dict[str, np.ndarray]) -> str:
    return in_a_list(
        f"{covariate[rows].count()} of the {rows.sum()} subjects of {group}"
        for group, rows in members.items()
        if covariate[rows].count() < min(ENOUGH_KNOWN, rows.sum() / 2)
    )


def _require_enough(
    table: JoinedTable, name: str, rows: np.ndarray, reasons: pd.Series, kind: str
) -> None:
    found = table.frame[table.subject][rows].nunique()
    needed = 2 * FEWEST if kind == "score" else FEWEST
    if found < needed:
        lost = listed(f"{n} with {why}" for why, n in reasons[reasons != ""].value_counts().items())
        who = name if kind == "score" else f"the group {name}"
        problem = f"{who} has {counted(found, 'subject')}, and cross-validation needs {needed}."
        if lost:
            problem += f" Left out were {lost}."
        raise ValueError(
            f"{table.name}: {problem} Add subjects, or name other groups with COMPARE."
        )


def _horizon(times: np.ndarray, stated: float | None) -> float:
    if times.min() == times.max():
        raise ValueError(f"Everyone's `time` is {times[0]:g}. Drop `time`, to compare two groups.")
    if stated and stated > times.max():
        raise ValueError(
            f"`horizon` is {stated:g}, but nobody was followed beyond {times.max():g}. "
            "Give an earlier one, in the unit of `time`."
        )
    return stated or float(f"{np.median(times[times > 0]):.2g}")


def _as_used(
    plan: Plan, groups: dict[str, list[str]], outcome: Outcome, unused: dict, used: set[str]
) -> Plan:
    blocks = {block: [n for n in names if n in used] for block, names in plan.blocks.items()}
    blocks = {block: names for block, names in blocks.items() if names}
    return replace(
        plan,
        compare=[each if len(each) > 1 else each[0] for each in groups.values()] or None,
        horizon=outcome.horizon or None,
        covariates=[name for name in plan.covariates or [] if name in used],
        categories=[name for name in plan.categories or [] if name in used],
        features=blocks if isinstance(plan.features, dict) else next(iter(blocks.values())),
        unused=unused,
    )
