"""A study as tables: who is in it, what each column is, and its rows of results.csv."""

import numpy as np
import pandas as pd

from alzlearn.cohort import names
from alzlearn.cohort.learner import COMBINED, COVARIATES_ALONE, HEADLINE
from alzlearn.cohort.outcomes import METRIC_WORDS, expected
from alzlearn.cohort.plan import ALL
from alzlearn.cohort.study import Study
from alzlearn.cohort.validation import sees_unlabelled, site_folds
from alzlearn.evaluation.results import (
    DIFFERENCE_COLUMNS,
    ESTIMATE,
    SCORE_COLUMNS,
    mean_over_sets,
    select,
)
from alzlearn.plots.words import estimate_text
from alzlearn.userdata.tables.cells import listed

DIFFERENCE = "standardised difference"
BY_SITE = "leave_one_site_out"
# Of the clinical scores that have no role, as many as this still describe the subjects.
MOST_DESCRIBED = 6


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


def table_one(study: Study) -> pd.DataFrame:
    """Each group's size and characteristics, as mean (SD) or count (%), and how they differ."""
    sample, table, people = study.sample, study.own.table, _first_rows(study)
    described = sample.covariates.drop(columns=sample.site or [])
    if study.kind == "score":
        described[study.plan.outcome] = sample.outcome.y
    if study.kind == "time":
        described[study.plan.time] = sample.outcome.time
    unused = study.plan.unused or {}
    clinical = [name for name in unused if unused[name] == names.CLINICAL]
    for name in [name for name in clinical if table.frame[name].dtype == float][:MOST_DESCRIBED]:
        described[name] = table.floats(name)

    rows = [_row("subjects", [str(each.sum()) for each in people.values()])]
    members = _members(study).values()
    if study.subjects.duplicated().any():
        rows.append(_row("rows", [str(each.sum()) for each in members]))
    for name, column in described.items():
        parts = [column[each] for each in people.values()]
        if isinstance(column.dtype, pd.CategoricalDtype):
            rows += _shares(parts, f"{name} ")
        elif column.count():
            cells, unknown = list(map(_mean_and_sd, parts)), sum(p.isna().sum() for p in parts)
            rows.append(_row(f"{name}, mean (SD)", cells, _gap(parts), str(unknown)))
    blanks = np.isnan(sample.X).mean(axis=1)
    rows.append(_row("missing feature values", [f"{blanks[each].mean():.1%}" for each in members]))
    return _by_group(study, rows, "characteristic")


def sites_by_group(study: Study) -> pd.DataFrame:
    """How many of each group each site gave. Empty if no site is known."""
    site, rows = study.sample.site, []
    if site:
        rows = _shares([study.sample.covariates[site][p] for p in _first_rows(study).values()])
    return _by_group(study, rows, "site").iloc[:, :-1]


def missing_values(study: Study) -> pd.DataFrame:
    """For each feature that has blanks, their number in each group, the most first."""
    blank = np.isnan(study.sample.X)
    counts = {name: blank[rows].sum(axis=0) for name, rows in _members(study).items()}
    table = pd.DataFrame(counts, study.sample.features.columns.rename("feature"))
    total = table.sum(axis=1).sort_values(ascending=False, kind="stable")
    return table.loc[total.index[total > 0]].reset_index(allow_duplicates=True)


def reasons_left_out(study: Study) -> pd.Series:
    """How many rows were left out for each reason. A failed scan's own is in left_out.csv."""
    reasons = study.left_out["reason"]
    if study.own.scans:
        failed = reasons.isin(study.own.scans.left_out["reason"])
        reasons = reasons.mask(failed, "the scan was unreadable or failed quality control")
    return reasons.value_counts()


def subject_flow(study: Study) -> pd.DataFrame:
    """From every row that was found to those that are analysed. The others add up to the first."""
    left_out, members = reasons_left_out(study), _members(study)
    steps = [("found", len(study.subjects) + left_out.sum())]
    steps += [(f"not compared: {reason}", count) for reason, count in left_out.items()]
    kept = [f"analysed as {name}" for name in study.group_words] or ["analysed"]
    steps += [(step, rows.sum()) for step, rows in zip(kept, members.values(), strict=True)]
    return pd.DataFrame(steps, columns=["step", "subjects"])


def column_roles(study: Study) -> pd.DataFrame:
    """Each `column` and its `use`."""
    plan = study.plan
    uses = {plan[key]: key for key in ("subject", "outcome", "time") if plan.get(key)}
    if plan.cluster and plan.cluster != plan.subject:
        uses[plan.cluster] = "cluster"
    uses |= dict.fromkeys(plan.covariates or [], "covariate")
    blocks = dict.fromkeys(uses, "")
    for block, columns in plan.blocks.items():
        uses |= dict.fromkeys(columns, "feature")
        blocks |= dict.fromkeys(columns, block if len(plan.blocks) > 1 else "")
    uses |= {name: f"not used: {why}" for name, why in (plan.unused or {}).items()}
    table = pd.DataFrame(uses.items(), columns=["column", "use"])
    return table.assign(block=table["column"].map(blocks).fillna(""))


def result_rows(study: Study, dataset: str = "own") -> tuple[pd.DataFrame, pd.DataFrame]:
    """The study's rows of results.csv and of differences.csv, without the column `notebook`."""
    task = " vs ".join(study.groups) or study.plan.outcome
    about = {"dataset": dataset, "task": task, "setting": "", **_about(study)}
    scores = study.scores.assign(**about, **_sizes(study.folds.splits))
    semi_supervised = [name for name, model in study.models.items() if sees_unlabelled(model)]
    n_unlabelled = len(study.intake.unlabelled.clusters)
    scores.loc[scores["method"].isin(semi_supervised), "n_unlabelled"] = n_unlabelled
    if len(study.by_site):
        splits = [each.splits[0] for each in site_folds(study.sample, 0).values()]
        means = mean_over_sets(study.by_site).reset_index().assign(**about, **_sizes(splits))
        scores = pd.concat([scores, means.assign(protocol=BY_SITE, metric=study.metric)])
    gaps = study.differences.assign(**about)
    return scores[SCORE_COLUMNS].round(6), gaps[DIFFERENCE_COLUMNS].round(6)


def held_out_predictions(study: Study) -> pd.DataFrame:
    """Every model's prediction for each row of each test fold."""
    folds, outcome, tables = study.folds, study.sample.outcome.take(study.folds.rows), []
    labels = np.array(study.groups[::-1], dtype=object)
    for (method, variant), lines in study.lines.items():
        table = {
            "subject": study.subjects.to_numpy()[folds.rows],
            **_about(study),
            "method": method,
            "variant": variant,
            "split": folds.numbers,
            "label": labels[outcome.y.astype(int)] if study.groups else outcome.y,
        }
        if study.kind == "time":
            table["time"] = outcome.time
        else:
            table["predicted"] = labels[1 * (lines > 0)] if study.groups else lines
        table["score"] = lines
        if study.groups and method in (HEADLINE, COVARIATES_ALONE[0]):
            table["probability"] = expected(study.kind, lines)
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def system_name(study: Study, method: str, variant: str) -> str:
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


def named_systems(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `method` and `variant`, indexed by name. With no covariates, some say nothing."""
    if not study.plan.covariates:
        ours = rows["method"].isin([HEADLINE, COVARIATES_ALONE[0]])
        rows = rows[~ours | rows["variant"].str.startswith(COMBINED[1])]
    systems = zip(rows["method"], rows["variant"], strict=True)
    return rows.set_axis([system_name(study, *each) for each in systems])


def roles(study: Study) -> pd.DataFrame:
    """Each `role`, and the `columns` that have it."""
    found = column_roles(study).groupby(["use", "block"], sort=False)["column"]
    rows = [(f"{use}: {block}" if block else use, listed(each)) for (use, block), each in found]
    return pd.DataFrame(rows, columns=["role", "columns"])


def added_value_table(study: Study) -> pd.DataFrame:
    scores = select(study.scores, metric=study.metric)
    combined = scores[scores["variant"].str.startswith(COMBINED[1])]
    alone, whole, *blocks = estimate_cells(pd.concat([scores.head(1), combined]))
    if study.below_chance:
        alone += ", counted as chance"
    sizes = {name: len(each) for name, each in study.plan.blocks.items()}
    sizes[ALL] = study.sample.X.shape[1]
    columns = {
        "features": [f"{name} ({sizes[name]:,})" for name in study.added_value.index],
        "covariates alone": alone,
        "with the features": [*blocks, whole],
        "paired gain": estimate_cells(study.added_value, signed=True),
    }
    return pd.DataFrame(columns)


def unit_sentence(study: Study) -> str:
    metric = METRIC_WORDS[study.metric]
    return f"{metric[0].upper()}{metric[1:]} in percent, with 95% intervals."


def estimate_cells(rows: pd.DataFrame, **form: bool | str) -> list[str]:
    return [
        estimate_text(*each, **form) if pd.notna(each).all() else "unknown"  # type: ignore[arg-type]
        for each in rows[ESTIMATE].to_numpy(float)
    ]


def side_by_side(rows: pd.DataFrame, index: list[str], columns: str) -> pd.DataFrame:
    cells = rows.assign(cell=estimate_cells(rows))
    wide = cells.pivot_table("cell", index, columns, aggfunc="first", sort=False)
    return wide.rename_axis(columns=None).reset_index()


def _members(study: Study) -> dict[str, np.ndarray]:
    y = study.sample.outcome.y
    members = {name: y == 1 - place for place, name in enumerate(study.groups)}
    return members or {"all": np.ones(len(y), dtype=bool)}


def _first_rows(study: Study) -> dict[str, np.ndarray]:
    """Each subject counts once in a group, however many visits they have."""
    return {
        name: rows & ~study.subjects.where(rows).duplicated().to_numpy()
        for name, rows in _members(study).items()
    }


def _row(name: str, cells: list[str], gap: float = np.nan, unknown: str = "") -> list:
    return [name, *cells, gap, unknown]


def _gap(parts: list[pd.Series]) -> float:
    return standardised_difference(*parts) if len(parts) == 2 else np.nan


def _mean_and_sd(values: pd.Series) -> str:
    if values.count() < 2:
        return ""
    decimals = max(0, 1 - int(np.floor(np.log10(values.std() or 1))))
    return f"{values.mean():.{decimals}f} ({values.std():.{decimals}f})"


def _shares(parts: list[pd.Series], prefix: str = "") -> list[list]:
    rows = []
    for level in parts[0].cat.categories:
        members = [part == level for part in parts]
        cells = [f"{each.sum()} ({each.mean():.0%})" for each in members]
        rows.append(_row(f"{prefix}{level}", cells, _gap(members), "0"))
    return rows


def _by_group(study: Study, rows: list[list], first: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[first, *_members(study), DIFFERENCE, "unknown"]).round(2)
    return table if study.groups else table.drop(columns=DIFFERENCE)


def _about(study: Study) -> dict[str, str]:
    protocol = f"{study.folds.n_repeats}x{study.folds.n_folds}_fold"
    return {"data_kind": "simulated" if study.simulated else "real", "protocol": protocol}


def _sizes(splits: list) -> dict[str, int]:
    labelled, _, test = np.mean([list(map(len, split)) for split in splits], axis=0)
    return {"n_labelled": round(labelled), "n_unlabelled": 0, "n_test": round(test)}
