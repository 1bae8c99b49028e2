"""A whole plan from a partial one: the roles that it leaves out, guessed from names and values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alzlearn.cohort import names
from alzlearn.cohort.labels import GROUP_COLUMNS
from alzlearn.cohort.plan import ALL, STEMS, Names, Plan, as_list, named_columns
from alzlearn.datasets.cohort import RECIPE_COLUMN
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable

TEXT, CODES, COUNTER = "text or dates", "a few codes", "a counter"
SMALL = "small whole numbers, like a score"
CONSTANT, DROPPED, UNNAMED = "empty or constant", "named in drop_columns", "not in the plan"
OURS = ("data_kind", RECIPE_COLUMN)  # written by `Cohort.to_table`
FEW_CODES = 5
MOST_BLOCKS = 6
_HIGHEST_SCORE = 300  # of the usual clinical tests
_ENOUGH = 10  # with fewer values, a pattern in them may be chance


def guess_columns(table: JoinedTable, stated: Plan) -> Plan:
    """The plan with each column's role, in the table's own spelling.

    `compare` and `cluster` stay as they were stated, for those are guessed from the rows.
    """
    columns = [name for name in table.frame if name not in OURS]

    def find(key: str, wanted: Names | None) -> list[str]:
        return named_columns(columns, key, wanted or [], table.name)

    outcome = find("outcome", [stated.outcome])[0] if stated.outcome else _outcome(table)
    time = find("time", [stated.time])[0] if stated.time else None
    cluster = stated.cluster
    if cluster and cluster not in STEMS:
        cluster = find("cluster", [cluster])[0]
    roles = {cluster: "cluster", table.subject: "subject", time: "time", outcome: "outcome"}
    drop = find("drop_columns", stated.drop_columns)
    keep = find("keep_columns", stated.keep_columns)
    blocks = {block: find("features", each) for block, each in stated.blocks.items()}
    # A pattern gives way to a column's other role. A feature's own name does not.
    spelt = [
        as_list(each, columns) for each in (*stated.blocks.values(), stated.keep_columns or [])
    ]
    outright = find("features", [name for each in spelt for name in each if "*" not in name])

    if stated.covariates is None:
        taken = {*roles, *drop, *outright}
        covariates = usual_covariates(table, [name for name in columns if name not in taken])
    else:
        wanted = [_by_kind(table, name) for name in as_list(stated.covariates, columns)]
        covariates = find("covariates", wanted)
        _refuse_two_roles(table, covariates, "covariates", roles)
    categories = find("categories", stated.categories)
    covariates += [name for name in categories if name not in covariates and name not in roles]
    roles |= dict.fromkeys(covariates, "covariates")
    _refuse_two_roles(table, outright, "features", roles)

    unused = {name: DROPPED for name in drop if name not in roles}
    free = [name for name in columns if name not in roles and name not in unused]
    if stated.features is None:
        reasons = _reasons(table, free)
        unused |= {name: reasons[name] for name in reasons.keys() - keep}
        features = _in_blocks(table, [name for name in free if name not in unused])
    else:
        features = _once_each(blocks | ({"kept": keep} if keep else {}), set(free))
        chosen = {name for each in features.values() for name in each}
        rest = [name for name in free if name not in chosen]
        reasons = _reasons(table, rest) | dict(stated.unused or {})
        unused |= {name: reasons.get(name, UNNAMED) for name in rest}
    if not features:
        why = listed(f"{name} ({reason})" for name, reason in unused.items())
        raise ValueError(
            f"{table.name} has no features. Its other columns are {why or 'none'}. Add columns of "
            "measurements, or name those to use in KEEP_COLUMNS."
        )
    return replace(
        stated,
        tables=[str(path.resolve()) for path in table.files] or None,
        subject=None if table.numbered else table.subject,
        outcome=outcome,
        time=time,
        cluster=cluster,
        covariates=covariates,
        categories=[
            name
            for name in covariates
            if name in categories
            or not table.is_numeric(name)
            or (stated.categories is None and is_category(name, table.frame[name]))
        ],
        features=features[ALL] if list(features) == [ALL] else features,
        keep_columns=None,
        drop_columns=None,
        unused={name: unused[name] for name in columns if name in unused},
    )


def usual_covariates(table: JoinedTable, columns: Sequence[str]) -> list[str]:
    """Those columns that hold the age, sex, site, scanner or batch, and head size."""
    found = []
    for name in columns:
        if kind := names.covariate_kind(name):
            values = table.frame[name]
            most = {"sex": 4, "site": len(values) / 2, "scanner": len(values) / 2}.get(kind)
            fits = values.nunique() <= max(most, 3) if most else table.is_numeric(name)
            if fits and values.count():
                found.append((kind, name))
    # Of several ages, the one with the plainest name.
    plainest = dict(sorted(found, key=lambda pair: len(pair[1]))[::-1])
    return [name for kind, name in found if kind in ("site", "scanner") or plainest[kind] == name]


def column_of_kind(table: JoinedTable, kind: str) -> str | None:
    """The column that holds the "age", "sex", "site" or "head size", if one does."""
    found = usual_covariates(table, list(table.frame))
    return next((name for name in found if names.covariate_kind(name) == kind), None)


def is_category(name: str, values: pd.Series) -> bool:
    """Whether a covariate that is written in numbers names categories."""
    if kind := names.covariate_kind(name):
        return kind in ("sex", "site", "scanner")
    return values.nunique() <= min(FEW_CODES, values.count() / 3)


def _outcome(table: JoinedTable) -> str:
    if usual := table.find(*GROUP_COLUMNS):
        return usual
    found = names.diagnoses(table.frame)
    if len(found) != 1:
        raise ValueError(
            f"{table.name} has no column 'group', and its outcome cannot be guessed from: "
            f"{listed(found or table.frame)}. Rename the column, or state `outcome` in a plan."
        )
    return found[0]


def _by_kind(table: JoinedTable, name: str) -> str:
    """The setting "age sex" also finds `Age_at_scan` and `Gender`."""
    if name.lower() in ("age", "sex", "site") and not table.find(name):
        return column_of_kind(table, name.lower()) or name
    return name


def _refuse_two_roles(table: JoinedTable, columns: list[str], key: str, roles: dict) -> None:
    for name in columns:
        if name in roles:
            raise ValueError(
                f"{table.name}: '{name}' is named both in `{key}` and as `{roles[name]}`. "
                "A column has one role, so remove it from one."
            )


def _once_each(blocks: dict[str, list[str]], free: set[str]) -> dict[str, list[str]]:
    if ALL in blocks and len(blocks) > 1:
        blocks = {ALL: [name for each in blocks.values() for name in each]}
    found = {}
    for block, columns in blocks.items():
        if chosen := [name for name in dict.fromkeys(columns) if name in free]:
            found[block] = chosen
            free = free - set(chosen)
    return found


def _in_blocks(table: JoinedTable, features: list[str]) -> dict[str, list[str]]:
    """A block for each table, or else for each prefix, if that makes a few."""
    for block_of in (table.source.get, names.prefix):
        blocks: dict[str, list[str]] = {}
        for name in features:
            blocks.setdefault(block_of(name) or "", []).append(name)
        real = (len(each) > 1 or block in names.MODALITIES for block, each in blocks.items())
        if 1 < len(blocks) <= MOST_BLOCKS and all(real) and not blocks.keys() & {"", ALL}:
            return blocks
    return {ALL: features} if features else {}


def _reasons(table: JoinedTable, columns: list[str]) -> dict[str, str]:
    """Why each of these columns is no feature. Those that are not in the result are features."""
    reasons: dict[str, str] = {}
    plain_looking: dict[str, str] = {}
    for name in columns:
        column = table.frame[name]
        if reason := names.reason_in_name(name):
            reasons[name] = reason
        elif not table.is_numeric(name):
            reasons[name] = TEXT if column.count() else CONSTANT
        elif column.dtype != object:
            values = column.to_numpy()
            look = _look(values[~np.isnan(values)])
            if look == CONSTANT or (look and not _is_vouched_for(name, look)):
                (plain_looking if look in (CODES, SMALL) else reasons)[name] = look
    measured = {name for name in columns if name not in reasons and name not in plain_looking}
    if measured:  # or else all the features are such numbers, as counts of alleles are
        for before, name, after in zip(["", *columns], columns, [*columns[1:], ""], strict=False):
            # An instrument writes its counts among its other measurements.
            if name in plain_looking and not measured >= {before, after}:
                reasons[name] = plain_looking[name]
    return reasons


def _is_vouched_for(name: str, look: str) -> bool:
    """p-tau is measured even in whole numbers, but its yes or no is not."""
    return names.prefix(name) in names.MODALITIES or (look != CODES and names.is_measurement(name))


def _look(values: np.ndarray) -> str:
    """What a column's known values look like, if not like a measurement."""
    if not len(values) or (len(values) > 1 and values.min() == values.max()):
        return CONSTANT
    if len(values) < _ENOUGH:
        return COUNTER if len(values) > 4 and (np.diff(values) == 1).all() else ""
    if len(set(values[:_ENOUGH])) <= FEW_CODES and len(pd.unique(values)) <= FEW_CODES:
        return CODES
    # Some scores have half points, and a few may have been filled in with the mean.
    if np.mean(values % 0.5 == 0) < 0.9:
        return ""
    steps, sorted_steps = np.diff(values), np.diff(np.sort(values))
    up, down = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    in_order = max(up, down) >= 0.9 * max(up + down, _ENOUGH) or np.mean(steps == 1) >= 0.7
    if in_order or (sorted_steps.min() > 0 and np.mean(sorted_steps == 1) >= 0.5):
        return COUNTER
    years = values // 10_000 if values.min() > 10**7 else values
    if years.min() >= 1900 and years.max() <= 2100:
        return names.IDENTIFIER
    return SMALL if np.quantile(np.abs(values), 0.9) <= _HIGHEST_SCORE else ""
