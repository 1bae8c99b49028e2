"""The rows that a study analyses: their values, which belong together, and who was left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alzlearn.cohort.guess import DROPPED, UNNAMED, guess_columns
from alzlearn.cohort.labels import MAX_LABELS, as_category, compared_labels, read_labels
from alzlearn.cohort.names import DIAGNOSIS, covariate_kind, reason_in_name
from alzlearn.cohort.outcomes import Outcome
from alzlearn.cohort.plan import ALL, STEMS, Names, Plan
from alzlearn.cohort.residuals import Adjustment
from alzlearn.plots.words import counted, in_a_list
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.identifiers import names_people
from alzlearn.userdata.tables.joined import JoinedTable

# In each group, or with the event, so that every fold has one.
FEWEST = 6
# A guessed covariate is given up if it is known for fewer than this, and under half, of a group.
ENOUGH_KNOWN = 20
MOST_VALUES, LONGEST_SHORT_SIDE, MOST_LEVELS = 10**8, 10_000, 500
_RELATIVES = re.compile(r"(?i)fam|\bfid\b|twin|pair|sib|household|pedigree")
# With larger groups than this on average, a column is a category, such as a scanner's name.
LARGEST_MEAN_SIZE = 15
# The z-score beyond which rows that share a value are alike in their features.
CLEARLY_ALIKE = 4.0
_COPY_BY_CHANCE = 0.01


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

    table: JoinedTable
    stated: Plan
    plan: Plan  # every role, as it is used
    sample: Sample
    groups: list[str]  # the positive group's name and the other's; none for a score
    labels: pd.Series  # of each of the table's rows
    reasons: pd.Series  # why each row that is not in the sample was left out
    unlabelled: Sample  # the rows that lack only an outcome, for a semi-supervised model
    notes: list[str]


def take_in(table: JoinedTable, stated: Plan) -> Intake:
    """Guess what a plan leaves out, and pick the rows and columns that it then asks for.

    A row that lacks a covariate is left out. A guessed age would not remove the true age from its
    features, and so would let the confound back in.
    """
    plan = guess_columns(table, stated)
    features, notes = read_features(table, plan)
    covariates, more_notes = read_covariates(table, plan.covariates or [], plan.categories or [])
    notes += more_notes
    outcome, labels, groups = _read_outcome(table, plan)
    has_outcome = ~np.isnan(outcome.y + outcome.time)
    members = {name: has_outcome & (outcome.y == 1 - n) for n, name in enumerate(groups)}
    members = members or {str(plan.outcome): has_outcome}
    has_features, unused = features.notna().to_numpy().any(axis=1), dict(plan.unused or {})
    for name in list(covariates) if stated.covariates is None else []:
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
    sample = everyone if used.all() else everyone.take(np.flatnonzero(used))
    plan, sample = with_clusters(table, _as_used(plan, groups, outcome.horizon, unused), sample)
    if sample.n_clusters < 2 * FEWEST:
        raise ValueError(
            f"{table.name}: '{plan.cluster}' makes {sample.n_clusters} clusters, and "
            f"cross-validation needs {2 * FEWEST}. A site belongs in `covariates`."
        )
    others = everyone.take(np.flatnonzero(unlabelled))
    return Intake(table, stated, plan, sample, list(groups), labels, reasons[~used], others, notes)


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


def _as_used(plan: Plan, groups: dict[str, list[str]], horizon: float, unused: dict) -> Plan:
    def used(columns: Names | None) -> list[str]:
        return [name for name in columns or [] if name not in unused]

    blocks = {block: left for block, columns in plan.blocks.items() if (left := used(columns))}
    return replace(
        plan,
        compare=[each if len(each) > 1 else each[0] for each in groups.values()] or None,
        horizon=horizon or None,
        covariates=used(plan.covariates),
        categories=used(plan.categories),
        features=blocks if isinstance(plan.features, dict) else blocks[ALL],
        unused=unused,
    )


def with_clusters(table: JoinedTable, plan: Plan, sample: Sample) -> tuple[Plan, Sample]:
    """Join each subject's rows, and those that share the plan's `cluster`, which may be guessed.

    If they fell on both sides of a split, a model could score well by recognising the person.
    """
    rows, cluster, unused = sample.features.index, plan.cluster, dict(plan.unused or {})
    subjects = table.frame[table.subject][rows].str.casefold()

    def values_of(name: str) -> pd.Series:
        if name in STEMS:
            return subjects.str.replace(STEMS[name], "", regex=True)
        return table.frame[name][rows]

    sample = replace(sample, clusters=pd.factorize(subjects)[0])
    if cluster is None:
        aside = [name for name, why in unused.items() if why not in (DROPPED, UNNAMED)]
        candidates = {name: values_of(name) for name in (*aside, *STEMS)}
        cluster = _guess_cluster(candidates, subjects, sample)
    if cluster and cluster != table.subject:
        sample = replace(sample, clusters=_joined(sample.clusters, values_of(cluster)))
        unused.pop(cluster, None)
    elif sample.is_clustered:
        cluster = table.subject
    _refuse_copied_rows(table, sample)
    return replace(plan, cluster=cluster, unused=unused), sample


def _guess_cluster(candidates: dict[str, pd.Series], subjects: pd.Series, sample: Sample) -> str:
    """Of the columns that are named like people or whose rows are alike, the widest."""
    found, residuals = {}, cache(partial(_beyond_the_outcome, sample))
    for name, values in candidates.items():
        joined = _joined(sample.clusters, values)
        n_joined, largest = joined.max() + 1, np.bincount(joined).max()
        small = LARGEST_MEAN_SIZE * n_joined >= sample.n_clusters and 4 * largest <= len(joined)
        if n_joined == sample.n_clusters or not (small or (names_people(name) and n_joined > 4)):
            continue
        if name in STEMS:  # a few endings that recur, after names that are numbered
            endings = {
                whole.replace(stem, "") for whole, stem in zip(subjects, values, strict=True)
            }
            named = name.endswith("ending") and len(endings) < n_joined
            named &= values.str.contains(r"\d").all()
        else:
            named = names_people(name) or _RELATIVES.search(name) is not None
        if named or _likeness(residuals(), sample.clusters, joined) > CLEARLY_ALIKE:
            found[name] = n_joined
    return min(found, key=found.__getitem__, default="")


def _joined(clusters: np.ndarray, values: pd.Series) -> np.ndarray:
    """Merge the clusters that share a value. A blank, or a code for one, joins nobody."""
    text = values.astype(object).map(lambda cell: str(cell).casefold(), na_action="ignore")
    codes = pd.factorize(text.mask(text.isin(["-1", "-4", "-1.0", "-4.0"])))[0]
    known, n = codes >= 0, len(codes)
    links = coo_array((np.ones(known.sum()), (clusters[known], n + codes[known])), (2 * n, 2 * n))
    return pd.factorize(connected_components(links, directed=False)[1][clusters])[0]


def _beyond_the_outcome(sample: Sample) -> np.ndarray:
    """Some features without the covariates and the outcome, which make strangers alike too."""
    some = sample.X[:, :: -(-sample.X.shape[1] // 200)]
    known = np.c_[sample.codes, sample.outcome.y]
    return Adjustment.fit(some, known, [*sample.categorical, sample.outcome.kind != "score"])[1]


def _likeness(residuals: np.ndarray, clusters: np.ndarray, joined: np.ndarray) -> float:
    """The z-score of the products between different clusters' rows that `joined` puts together."""
    table = pd.DataFrame(residuals)
    whole, parts = ((table.groupby(by).sum() ** 2).sum(axis=1) for by in (joined, clusters))
    products = whole - parts.groupby(pd.Series(joined).groupby(clusters).first()).sum()
    return float(products.sum() / np.sqrt((products**2).sum() + 1e-300))


def _refuse_copied_rows(table: JoinedTable, sample: Sample) -> None:
    """Refuse two strangers whose features are equal in more digits than chance explains."""
    values = sample.X
    hashes = pd.Series([hash(row.tobytes()) for row in values[:, :500] + 0.0])
    repeated = hashes.duplicated().to_numpy()
    strangers = (
        repeated & ~pd.DataFrame({"a": hashes, "b": sample.clusters}).duplicated().to_numpy()
    )
    if not strangers.any():
        return
    distinct = pd.DataFrame(values[~repeated, :500])
    # Two draws agree about as often as the last written digit is to the column's spread.
    digits = sum((distinct.round(n) != distinct)[distinct.notna()].any() for n in range(12))
    by_spread = (10.0**-digits / distinct.std()).fillna(1).to_numpy()
    n_pairs = len(values) * (len(values) - 1) / 2
    for row in np.flatnonzero(strangers)[:1000]:
        copy = values[row, :500]
        by_count = ((distinct == copy).sum().to_numpy() - 1) / len(distinct)
        # Many share a zero, or a laboratory's limit.
        telling = (copy > distinct.min()) & (copy < distinct.max()) & (copy != 0)
        chances = np.maximum(by_spread, by_count).clip(max=1)[telling]
        if n_pairs * chances.prod() < _COPY_BY_CHANCE:
            first, second = sample.features.index[[(hashes == hashes[row]).argmax(), row]]
            table.refuse(
                table.subject,
                table.frame.index == second,
                f"has the same measurements as '{table.frame[table.subject][first]}', so one is a "
                "copy of the other. Delete the copy.",
            )
