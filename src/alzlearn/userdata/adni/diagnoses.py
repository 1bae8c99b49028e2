"""Each ADNI subject's group: the diagnosis at baseline and, for MCI, the next 18 months."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from alzlearn.datasets.cohort import GROUP_OF
from alzlearn.userdata.adni.download import (
    BASELINE,
    FIRST_VISITS,
    PTID,
    SCREENING,
    SEE,
    Download,
    read_dates,
    read_keys,
    visit_code,
    without_codes,
)
from alzlearn.userdata.tables.cells import Table, listed, plain

CONVERSION_MONTHS = 18
DAYS_A_MONTH = 365.25 / 12
_STATE = {"1": "HC", "2": "MCI", "3": "AD"}
# DXCHANGE codes the step from the last visit to this one: 4 is normal to MCI, and so on.
_CHANGE = _STATE | {"4": "MCI", "5": "AD", "6": "AD", "7": "HC", "8": "MCI", "9": "HC"}
_CODES = {"DIAGNOSIS": _STATE, "DXCHANGE": _CHANGE, "DXCURREN": _STATE, "DX": {}}


def adni_cohort(folder: str | Path) -> pd.DataFrame:
    """Give each subject of an ADNI download a group.

    Parameters
    ----------
    folder : str or Path
        Holds, at any depth, DXSUM of any phase or ADNIMERGE. Where both record a visit, DXSUM is
        believed. A visit with an unknown code has no diagnosis.

    Returns
    -------
    DataFrame
        One row for each subject with a baseline diagnosis, indexed by `RID`, with `ptid`,
        `baseline_date` and `group`. `HC` (SMC included) and `AD` are the state at baseline. MCI
        (early MCI included) is `MCI.C` with dementia by month 18 that lasts, `MCI.NC` if still
        free of dementia at month 18 or later, and `MCI` where the visits cannot tell.

        With MCI at baseline there are also `converted`, which is 1 if dementia was ever diagnosed
        and otherwise 0, and `months_followed`, up to that diagnosis or else to the last one.

    Raises
    ------
    FileNotFoundError, ValueError
        If there is no table of diagnoses, or nobody in it has a diagnosis at baseline.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> rows = ["RID,VISCODE,DIAGNOSIS", "1,bl,1", "2,bl,2", "2,m12,3"]
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "DXSUM.csv").write_text("\\n".join(rows))
    ...     adni_cohort(folder)["group"].to_dict()
    {1: 'HC', 2: 'MCI.C'}
    """
    visits = read_visits(Download(Path(folder)))
    if visits is None:
        raise FileNotFoundError(
            f"{folder} has no DXSUM or ADNIMERGE table. Download one from ADNI's Study Files "
            f"into that folder, under its own name {SEE}."
        )
    return assign_groups(visits, Path(folder))


def read_visits(download: Download) -> pd.DataFrame | None:
    """Every visit's keys and `state` (HC, MCI, AD or missing); None without a diagnosis table."""
    # ADNI revises past diagnoses, so the current table comes first.
    tables = [*download.tables("DXSUM.*").values(), *download.tables("ADNIMERGE").values()]
    visits = None
    for table in tables:
        rows = read_keys(table)
        rows["state"], unknown = _states(table, rows["visit"])
        if len(unknown):
            download.notes.append(
                f"In {table.path.name}, the diagnosis counts as unknown at {len(unknown)} of "
                f"{len(rows)} visits, whose code is not one that is known "
                f"({listed(sorted(set(unknown)))})."
            )
        if visits is not None:
            known = visits.dropna(subset="state")
            repeated = _shares(rows, known, "visit") | _shares(rows, known, "date")
            rows = pd.concat([visits, rows.assign(state=rows["state"].mask(repeated))])
        visits = rows.reset_index(drop=True)
    return visits


def _shares(rows: pd.DataFrame, known: pd.DataFrame, key: str) -> pd.Series:
    pairs, known_pairs = (pd.MultiIndex.from_frame(table[["rid", key]]) for table in (rows, known))
    return rows[key].notna() & (rows[key] != "") & pairs.isin(known_pairs)


def _states(table: Table, visit: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each row's state, and the codes of the rows whose code is unknown."""
    table.require("VISCODE", "VISCODE2")
    table.require(*_CODES)
    states = written = pd.Series(None, visit.index, dtype=object)
    for column, codes in _CODES.items():  # old tables fill one column a phase
        cells = without_codes(table.text(column))
        states = states.fillna(_decode(cells, codes))
        written = written.fillna(cells.mask(cells == ""))
    # ADNIMERGE repeats the screening diagnosis on every row; it stands in for a blank baseline.
    at_screening = _decode(table.text("DX_bl"), {}).where(visit.isin(BASELINE) & written.isna())
    return states.fillna(at_screening), written[states.isna()].dropna()


def _decode(cells: pd.Series, codes: dict[str, str]) -> pd.Series:
    def state(cell: str) -> str | None:
        # In "MCI to Dementia" the last word is the present state.
        word = re.sub(r"(?i)^.* to |[.,]0+$", "", cell)
        found = codes.get(word) or GROUP_OF.get(plain(word))
        return found if found in _STATE.values() else None

    return cells.map({cell: state(cell) for cell in cells.unique()})


def assign_groups(visits: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """The table of `adni_cohort`, from the visits of `read_visits`."""
    diagnosed = visits.dropna(subset="state")
    first = diagnosed[diagnosed["visit"].isin(FIRST_VISITS)]
    if first.empty:
        raise ValueError(
            f"No table in {folder} has a known diagnosis at screening (sc) or baseline (bl). Its "
            f"visits are called: {listed(sorted(set(visits['visit'])))}. Add DXSUM or ADNIMERGE "
            f"with all their rows, as they were downloaded {SEE}."
        )
    first = first.assign(screening=first["visit"].isin(SCREENING))
    # Two diagnoses for one visit on one day leave the subject without a baseline.
    states = first.groupby(["rid", "visit", "date"], dropna=False)["state"].transform("nunique")
    first = first.assign(clear=states == 1).sort_values(["screening", "date"])
    baseline = first.drop_duplicates("rid").query("clear").set_index("rid").sort_index()

    later = diagnosed.drop(first.index)
    days = (later["date"] - baseline["date"].reindex(later["rid"]).to_numpy()).dt.days
    # Visits are never on the day, so the code's month is preferred and dates go to a quarter.
    coded = later["visit"].str.extract(r"^m(\d+)$", expand=False).astype(float)
    later = later.assign(month=coded.fillna(3 * (days / DAYS_A_MONTH / 3).round()))
    # A time to an event is exact by date, unless that is missing or plainly mistyped.
    dated = (days / DAYS_A_MONTH).round(1)
    later = later.assign(elapsed=dated.where(dated >= 0, coded))[later["month"] >= 0]
    courses = _courses(later, baseline.index)
    groups = np.where(baseline["state"] == "MCI", courses, baseline["state"]).tolist()
    ptids = visits.groupby("rid")["ptid"].first().reindex(baseline.index)
    cohort = pd.DataFrame({"group": groups, "ptid": ptids, "baseline_date": baseline["date"]})
    onset = later[later["state"] == "AD"].groupby("rid")["elapsed"].min().reindex(baseline.index)
    last_seen = later.groupby("rid")["elapsed"].max().reindex(baseline.index)
    cohort["converted"] = onset.notna().astype(float).where(baseline["state"] == "MCI")
    cohort["months_followed"] = onset.fillna(last_seen).fillna(0).where(baseline["state"] == "MCI")
    return cohort.rename_axis("RID")


def _courses(follow_up: pd.DataFrame, rids: pd.Index) -> np.ndarray:
    """What became of each subject, supposing that they had MCI at baseline."""
    demented = follow_up["state"] == "AD"
    onset = follow_up[demented].groupby("rid")["month"].min().reindex(rids)
    last_free = follow_up[~demented].groupby("rid")["month"].max().reindex(rids)
    early = onset <= CONVERSION_MONTHS
    withdrawn = last_free >= onset  # a diagnosis that is withdrawn settles nothing
    converted, stable = early & ~withdrawn, ~early & (last_free >= CONVERSION_MONTHS)
    return np.select([converted, stable], ["MCI.C", "MCI.NC"], "MCI")


def entry_groups(collections: list[Table]) -> pd.DataFrame:
    """The table of `adni_cohort` from lists of images, which know nothing of follow-up."""
    lists = []
    for table in collections:
        ptids = table.text(table.require("Subject"))
        visit = table.text("Visit").map(visit_code)
        rows = pd.DataFrame(
            {
                "RID": ptids.str.extract(PTID, expand=False).astype(float),
                "group": table.text(table.require("Group")).map(plain).map(GROUP_OF),
                "ptid": ptids,
                "baseline_date": read_dates(table, table.text("Acq Date"), month_first=True),
            }
        )
        # A bare number does not say which visit it is, so the earliest image is taken.
        lists.append(rows[visit.isin(FIRST_VISITS) | visit.str.fullmatch(r"\d*")])
    rows = pd.concat(lists).dropna(subset=["RID", "group"]).astype({"RID": int})
    return rows.sort_values("baseline_date").drop_duplicates("RID").set_index("RID").sort_index()
