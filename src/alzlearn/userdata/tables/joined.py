"""A study's tables, sheets or DataFrames as one table, joined on the subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alzlearn.userdata.tables import cells
from alzlearn.userdata.tables.cells import as_text, by_plain_name, listed, plain
from alzlearn.userdata.tables.identifiers import (
    UNNAMED,
    names_people,
    names_visits,
    subject_columns,
)
from alzlearn.userdata.tables.sources import Part, Source, read_parts

ROW_NUMBER = "row_number"
_SAME_COLUMN = {"estimatedtotalintracranialvol": "etiv"}  # FreeSurfer's two names for head size

Origins = dict[str, list[tuple[Part, str]]]  # the tables that hold a column, and its name in each


@dataclass(frozen=True)
class JoinedTable:
    """The user's data as one table, which remembers the file and row of every cell."""

    frame: pd.DataFrame  # floats where a column is beyond doubt numeric, and otherwise text or NaN
    subject: str  # the column that names each row's subject; a name may repeat
    numbered: bool  # whether that column was made up, because the table has no identifier
    name: str  # what messages call the table
    files: list[Path]
    source: dict[str, str]  # the short name of each column's table or sheet
    unmatched: pd.DataFrame  # each `subject` in only some tables, and those they are `missing_from`
    notes: list[str]  # sentences for the report
    _origins: Origins

    @cached_property
    def by_plain_name(self) -> dict[str, str]:
        return by_plain_name(self.frame)

    @property
    def simulated(self) -> bool:
        kinds = self.frame.get("data_kind", pd.Series()).dropna().unique()
        return any(plain(str(kind)) == "simulated" for kind in kinds)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, whatever its case and punctuation."""
        return next(filter(None, (self.by_plain_name.get(plain(name)) for name in names)), None)

    def is_numeric(self, column: str) -> bool:
        """Whether most cells are numbers, so that one typo loses no column. Codes are not."""
        values = self.frame[column]
        if values.dtype == float:
            return True
        return column != self.subject and not names_people(column) and cells.mostly_numbers(values)

    def numbers(self, columns: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
        """These columns as floats, and sentences on the limits and missing-value codes in them."""
        chosen = self.frame[list(columns)]
        is_float = np.array([dtype.kind == "f" for dtype in chosen.dtypes], bool)
        values = np.full(chosen.shape[::-1], np.nan)
        values[is_float] = chosen.loc[:, is_float].to_numpy().T
        at_limit = np.zeros(values.shape, bool)
        for j in np.flatnonzero(~is_float).tolist():
            for part, name in self._origins[columns[j]]:
                measured, censored = map(part.joined, cells.with_limits(part.table, name))
                blank = np.isnan(values[j])
                values[j, blank], at_limit[j, blank] = measured[blank], censored[blank] == 1
        is_code = cells.missing_codes(values, at_limit, columns)

        notes = []
        if at_limit.any():
            notes.append(
                "Censored values, written with <, > or +, are set to their limit: "
                f"{_counted(at_limit, columns)}."
            )
        if is_code.any():
            codes = listed([f"{code:.10g}" for code in np.unique(values[is_code])])
            notes.append(
                f"Codes that lie far from all measurements ({codes}) are read as missing: "
                f"{_counted(is_code, columns)}."
            )
        values[is_code] = np.nan
        return pd.DataFrame(values.T, columns=chosen.columns, copy=False), notes

    def floats(self, column: str) -> pd.Series:
        """One column of `numbers`, without its sentences."""
        return self.numbers([column])[0][column]

    def refuse_other_units(self, values: pd.DataFrame) -> None:
        """Refuse a few values far above a narrow column, in a result of `numbers`."""
        bad = cells.in_other_units(values.to_numpy())
        for j in np.flatnonzero(bad.any(axis=0)):
            self.refuse(
                values.columns[j],
                self.frame.index.isin(values.index[bad[:, j]]),
                "is over 100 times the column's other values. Check its unit and its decimal mark.",
            )

    def refuse(self, column: str, bad: np.ndarray, problem: str) -> None:
        """Stop at the first of the `bad` rows, if there is one, saying where its cell is."""
        if not np.any(bad):
            return
        row = int(np.argmax(bad))
        origins = [(part, name) for part, name in self._origins[column] if part.places[row] >= 0]
        if not origins:
            raise ValueError(
                f"'{self.frame[self.subject].iloc[row]}' has no row in {self.source[column]}, so "
                f"in column '{column}', '' {problem}"
            )
        filled = [(p, name) for p, name in origins if pd.notna(p.columns[name][p.places[row]])]
        part, name = (filled or origins)[0]
        part.refuse(name, row, problem)


def read_tables(sources: Source | Sequence[Source], subject: str | None = None) -> JoinedTable:
    """Read one table or several, and join them on the subject. Nobody is dropped.

    Every sheet of a workbook is a table, apart from notes and data dictionaries. `subject` is the
    column that names the subjects in at least one table. By default it is guessed.
    """
    given: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    parts, notes = read_parts(given, subject)
    files = list(dict.fromkeys(Path(s) for s in given if not isinstance(s, pd.DataFrame)))
    name = str(files[0]) if files else "The table"
    if len(given) > 1:
        name = ", ".join(dict.fromkeys(part.table.path.name for part in parts))
    subject = _as_spelt(subject, parts, name) if subject else None

    numbered = False
    if len(parts) > 1:
        for part, column in zip(parts, _identifiers(parts, subject), strict=True):
            part.read_subjects(column)
        _spell_alike(parts, notes)
        _line_up(parts, notes)
    else:
        (part,) = parts
        options = [subject] if subject else subject_columns(part.table)
        part.places = np.arange(len(part.table.rows))
        if numbered := not options:
            counter = {ROW_NUMBER: "\n".join(as_text(part.places + 1))}
            part.table = replace(part.table, columns=counter | part.table.columns)
            notes.append("No column names the subjects, so the rows are numbered from 1.")
        part.read_subjects(ROW_NUMBER if numbered else options[0])

    identifiers = [part.identifier for part in parts]
    subject = subject or next(filter(names_people, identifiers), identifiers[0])
    frame, origins = _join_columns(parts, subject, notes)
    source = {column: found[0][0].name for column, found in origins.items()}
    unmatched = _unmatched(parts, frame[subject].to_numpy())
    if len(parts) > 1:
        notes.insert(
            0,
            f"{listed([part.name for part in parts])} are joined on the subject. Of "
            f"{frame[subject].nunique()} subjects, {len(unmatched)} are in only some of them.",
        )
    return JoinedTable(frame, subject, numbered, name, files, source, unmatched, notes, origins)


def _as_spelt(subject: str, parts: list[Part], name: str) -> str | None:
    """The tables' spelling of the column that the user named."""
    found = next(filter(None, (part.table.find(subject) for part in parts)), None)
    if found is None and subject != ROW_NUMBER:  # which the plan of a numbered table names
        raise ValueError(
            f"{name} has no column '{subject}' to name the subjects. The columns are "
            f"{listed(column for part in parts for column in part.columns)}. Name one of them."
        )
    return found


def _identifiers(parts: list[Part], subject: str | None) -> list[str]:
    """Each table's column of subjects: the likeliest whose names the fullest table has too."""
    options = [_possible_identifiers(part, subject) for part in parts]
    # A name that every table uses comes first, unless it is "id", which may only count rows.
    shared = set.intersection(*(set(map(plain, names)) for names in options)) - {"id"}
    options = [sorted(names, key=lambda name: plain(name) not in shared) for names in options]
    people = [
        {name: set(_loosely(part.table.text(name))) - {""} for name in names}
        for part, names in zip(parts, options, strict=True)
    ]
    main = max(range(len(parts)), key=lambda n: len(people[n][options[n][0]]))
    attempts = [
        [next((name for name in table if table[name] & wanted), "") for table in people]
        for wanted in people[main].values()
    ]
    chosen = min(attempts, key=lambda attempt: attempt.count(""))
    if "" in chosen:
        first, second = (
            f"{parts[n].table.name} (column '{options[n][0]}': "
            f"{listed(parts[n].table.text(options[n][0]).unique(), 3)})"
            for n in (chosen.index(""), main)
        )
        raise ValueError(
            f"No subject of {first} is in {second}. Write each subject's name alike in all "
            "tables. If they hold different people, put their rows in one table."
        )
    return chosen


def _possible_identifiers(part: Part, subject: str | None) -> list[str]:
    if subject and (stated := part.table.find(subject)):
        return [stated]
    names = subject_columns(part.table)
    # R and pandas number the rows that have no names, and rows are never matched by their order.
    rows = part.columns.get(UNNAMED)
    if rows is not None and rows[0] in (0, 1) and (np.diff(rows) == 1).all():
        names = [name for name in names if name != UNNAMED]
    if not names:
        raise ValueError(
            f"{part.table.name} cannot be joined, as no column names its subjects. Call that "
            f"column 'subject'. The header starts: {listed(part.columns)}."
        )
    return names


def _loosely(names: pd.Series | list[str]) -> pd.Series:
    """Names without what spreadsheets and BIDS add or drop: `sub-007`, `007` and `7.0` are 7."""
    bare = pd.Series(names, dtype=str).str.casefold().str.replace(r"^sub-|/$", "", regex=True)
    return bare.str.replace(r"^0*(\d+?)(?:\.0+)?$", r"\1", regex=True)


def _spell_alike(parts: list[Part], notes: list[str]) -> None:
    """Give each subject their first spelling. `007` is `7`, unless some table has both."""
    own = [part.subjects.drop_duplicates() for part in parts]
    doubtful = {key for keys in map(_loosely, own) for key in keys[keys.duplicated()]}
    names = pd.concat(own, ignore_index=True).drop_duplicates()
    keys = _loosely(names)
    several = keys[keys.duplicated(keep=False)].sort_values(kind="stable")
    for is_doubtful, alike in several.groupby(several.isin(doubtful)):
        example = "'{}' and '{}'".format(*names.loc[alike.index[:2]])
        notes.append(
            f"Names such as {example} are different subjects, since one table has both."
            if is_doubtful
            else f"Names such as {example} are taken for one subject."
        )
    first = names.groupby(keys).transform("first").mask(keys.isin(doubtful), names)
    for part in parts:
        part.subjects = part.subjects.map(first.set_axis(names))


def _line_up(parts: list[Part], notes: list[str]) -> None:
    """Find each table's `places`. There is a joined row for each subject, or each visit of one."""
    keys = {part: part.subjects.to_frame("subject") for part in parts}
    rows = pd.concat(keys.values()).drop_duplicates()
    if long := {part: own for part, own in keys.items() if not part.subjects.is_unique}:
        visits = _with_visits(long, notes)
        rows = rows.merge(pd.concat(visits).drop_duplicates(), how="left")
        keys.update(zip(long, visits, strict=True))
    for part, own in keys.items():
        found = rows.merge(own.assign(place=range(len(own))), how="left")
        part.places = found["place"].fillna(-1).to_numpy(int)


def _with_visits(keys: dict[Part, pd.DataFrame], notes: list[str]) -> list[pd.DataFrame]:
    """Each row's subject and visit, by the shared column of visits that pairs the most rows."""
    first, *others = keys
    if not others:
        return [keys[first].assign(visit=first.table.rows)]
    pairings = {}
    for column in filter(names_visits, first.columns):
        found = [own.assign(visit=_loosely(part.table.text(column))) for part, own in keys.items()]
        if not any(visits.duplicated().any() for visits in found):
            paired = [len(visits.merge(found[0])) for visits in found[1:]]
            if all(paired):
                pairings[column] = sum(paired), found
    if not pairings:
        raise ValueError(
            f"{' and '.join(part.table.name for part in keys)} each have several rows for a "
            f"subject (see row {first.subjects.duplicated().idxmax()} of the first), and no column "
            "that they share says which rows belong together. Give each a column 'visit' that "
            "tells a subject's rows apart, written alike in all, or keep one row a subject."
        )
    column = max(pairings, key=lambda name: pairings[name][0])
    found = pairings[column][1]
    counts = pd.concat(found).value_counts()
    notes.append(
        f"A subject's rows are paired by '{column}'. Of {len(counts)} visits, "
        f"{(counts < len(keys)).sum()} are in only some tables."
    )
    return found


def _join_columns(
    parts: list[Part], subject: str, notes: list[str]
) -> tuple[pd.DataFrame, Origins]:
    """The joined columns. One that tables repeat is kept once, or renamed if it differs."""
    columns: dict[str, np.ndarray] = {}
    origins: Origins = {}
    namesakes: dict[str, list[str]] = {}
    renamed = []
    for part in parts:
        for column, own in (part.columns | {part.identifier: part.subjects.to_numpy()}).items():
            if column == UNNAMED and own.dtype == float:
                continue  # R's and pandas' row numbers, which are not data
            values = part.joined(own) if len(parts) > 1 else own
            alike = namesakes.setdefault(_SAME_COLUMN.get(column.lower(), column.casefold()), [])
            earlier = {c: origins[c][0][0] for c in alike if origins[c][0][0] is not part}
            equal = (c for c in earlier if _agree(columns[c], earlier[c], values, part, column))
            name = subject if column == part.identifier else next(equal, "")
            if not name:
                name = column
                if earlier or column in columns or column.casefold() == subject.casefold():
                    name = f"{column} ({part.name})"
                    renamed.append(name)
                alike.append(name)
            columns[name] = _filled_in(columns[name], values) if name in columns else values
            origins.setdefault(name, []).append((part, column))
    if renamed:
        notes.append(
            "Where tables have different values under one name, both are kept, the later as "
            f"{listed(renamed)}."
        )
    # Without a dtype, pandas would choose its own type for text.
    typed = {c: v if v.dtype == float else pd.Series(v, dtype=object) for c, v in columns.items()}
    return pd.DataFrame(typed), origins


def _agree(old: np.ndarray, first: Part, new: np.ndarray, second: Part, column: str) -> bool:
    """Whether two columns of one name are the same. If they nearly are, one of them is wrong."""
    both = np.flatnonzero(pd.notna(old) & pd.notna(new))
    if old.dtype == new.dtype == float:
        same = np.isclose(old[both], new[both], rtol=1e-5, atol=0)
    else:
        same = (_loosely(as_text(old[both])) == _loosely(as_text(new[both]))).to_numpy()
    if same.all():
        return True
    # A table of visits may rightly differ from a table that holds each subject's first visit.
    repeated = [np.bincount(part.places + 1)[1:].max() > 1 for part in (first, second)]
    if repeated[0] == repeated[1] and 2 * same.sum() > len(same):
        row = both[same.argmin()]
        remedy = "Correct one of them or, if the two columns hold different things, rename one."
        problem = f"contradicts '{as_text(old)[row]}' in {first.table.name}. {remedy}"
        second.refuse(column, row, problem)
    return False


def _filled_in(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    if old.dtype != new.dtype:
        old, new = (np.where(pd.isna(v), np.nan, np.array(as_text(v), object)) for v in (old, new))
    return np.where(pd.isna(old), new, old)


def _unmatched(parts: list[Part], subjects: np.ndarray) -> pd.DataFrame:
    present = pd.DataFrame({part.name: part.places >= 0 for part in parts})
    absent = ~present.groupby(subjects, sort=False).any()
    absent = absent[absent.any(axis="columns")]
    tables = [", ".join(absent.columns[row]) for row in absent.to_numpy()]
    return pd.DataFrame({"subject": absent.index, "missing_from": tables})


def _counted(marked: np.ndarray, columns: Sequence[str]) -> str:
    counts = [f"{n} in {name}" for name, n in zip(columns, marked.sum(axis=1), strict=True) if n]
    return f"{marked.sum()} in all ({listed(counts)})"
