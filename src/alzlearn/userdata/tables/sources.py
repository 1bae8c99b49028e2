"""Files, sheets and DataFrames as columns of floats or text, ready to be joined."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from alzlearn.userdata.tables.cells import Table, as_text, plain
from alzlearn.userdata.tables.identifiers import (
    SUMMARY_ROW,
    UNNAMED,
    is_summary,
    likely_identifiers,
    names_people,
    subject_columns,
)
from alzlearn.userdata.tables.reading import check_names, clean, read_all_cells, typed_columns

Source: TypeAlias = pd.DataFrame | str | Path
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(eq=False)
class Part:
    """One table of a study, and its place in the join."""

    name: str  # short, for the report
    table: Table
    identifier: str = field(init=False)  # the column that names the subjects
    subjects: pd.Series = field(init=False)  # those names, as the joined table spells them
    places: np.ndarray = field(init=False)  # where each joined row is in this table, or -1

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        return typed_columns(self.table)

    def read_subjects(self, column: str) -> None:
        """Take the subjects' names from a column. A row that is no subject's is refused."""
        names = self.table.text(column)
        self.table.refuse(names, names == "", "names no subject. Fill it in, or delete the row.")
        self.table.refuse(names, names == column, "starts a second header. Delete the row.")
        texts = [pd.isna(v) for c, v in self.columns.items() if v.dtype != float and c != column]
        only_numbers = pd.Series(np.all(texts, axis=0) if texts else False, names.index)
        self.table.refuse(names, is_summary(names, only_numbers), SUMMARY_ROW)
        self.identifier = column
        # pandas writes whole numbers as 7.0 once their column has had a blank.
        self.subjects = names.str[:-2] if names.str.fullmatch(r"\d+\.0").all() else names

    def joined(self, values: np.ndarray) -> np.ndarray:
        """One of this table's columns, laid out on the joined rows."""
        return np.where(self.places < 0, np.nan, values[self.places])

    def refuse(self, column: str, row: int, problem: str) -> None:
        """Stop at this table's cell in a joined row."""
        is_there = np.arange(len(self.subjects)) == self.places[row]
        self.table.refuse(self.table.text(column), is_there, problem)


def read_parts(sources: Sequence[Source], subject: str | None) -> tuple[list[Part], list[str]]:
    """Each table among the sources, and notes on the sheets that were passed over."""
    if not sources or not all(isinstance(source, Source) for source in sources):
        raise ValueError("Give a table as a DataFrame or as a file's path, or a list of those.")
    parts, notes = [], []
    for place, source in enumerate(sources, start=1):
        if isinstance(source, pd.DataFrame):
            where = f"Table {place}" if len(sources) > 1 else "The table"
            parts.append(Part(where.lower().removeprefix("the "), _from_frame(source, where)))
            continue
        path = Path(source)
        tables, others = read_all_cells(path)
        kept = [table for table in tables if _holds_subjects(table, tables, subject)] or tables[:1]
        parts += [Part(table.sheet if len(kept) > 1 else path.stem, table) for table in kept]
        others += [table.sheet for table in tables if table not in kept]
        notes += [f"Sheet '{t}' of {path.name} lists no subjects, and is not used." for t in others]
    counts = Counter(part.name for part in parts)
    for place, part in enumerate(parts, start=1):
        if counts[part.name] > 1:
            part.name = f"{part.name} {place}"
    return parts, notes


def _holds_subjects(sheet: Table, sheets: list[Table], subject: str | None) -> bool:
    """Whether a sheet is more than notes, a summary or a dictionary of the others' columns."""
    others = [other for other in sheets if other is not sheet]
    if not others:
        return True
    names = {plain(column) for other in others for column in other.columns}
    if any(sheet.text(c).map(plain).isin(names).mean() >= 0.5 for c in list(sheet.columns)[:2]):
        return False
    if subject_columns(sheet) or (subject and sheet.find(subject)):
        return True
    has_numbers = any(cells.dtype == float for cells in typed_columns(sheet).values())
    return has_numbers and 2 * len(sheet.rows) > max(len(other.rows) for other in others)


def _from_frame(frame: pd.DataFrame, where: str) -> Table:
    index = frame.index
    levels = [
        (level.name if level.name is not None else UNNAMED, pd.Series(level))
        for level in map(index.get_level_values, range(index.nlevels))
        if (level.inferred_type == "string" if level.name is None else level.name not in frame)
    ]
    given = [*levels, *frame.items()]
    names = [
        "_".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n, _ in given
    ]
    filled = frame.notna().to_numpy().any(axis=1) | bool(levels)
    if not filled.any():
        raise ValueError(f"{where} has no data. It needs at least one row and one column.")
    check_names(names, where)
    if not likely_identifiers(names):
        filled[:] = True  # so that row numbers stay those of the user's frame

    numbers, texts = {}, {}
    for name, (_, cells) in zip(names, given, strict=True):
        values = None if names_people(name) else _as_floats(cells)
        if values is None:
            texts[name] = clean("\n".join(as_text(cells.to_numpy(object)[filled])))
        else:
            texts[name], numbers[name] = "", values[filled]
    rows = index if index.inferred_type == "integer" and index.is_unique else range(len(index))
    table = Table(Path(where), pd.Index(rows)[filled], texts, floats=numbers)
    for name, values in numbers.items():
        if np.isinf(values).any():
            problem = "is not a measurement. Correct it, or make it NaN if the value is missing."
            table.refuse(table.text(name), np.isinf(values), problem)
    return table


def _as_floats(cells: pd.Series) -> np.ndarray | None:
    """A column of numbers as floats, unless they are too long for a float to keep."""
    if cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    if cells.dtype.kind == "f":
        return cells.to_numpy(float, na_value=np.nan)
    if cells.dtype.kind not in "iu":
        cells = cells.astype(object).where(cells.notna(), None)
        if pd.api.types.infer_dtype(cells) not in _NUMBERS:
            return None
    values = cells.to_numpy(float, na_value=np.nan)
    return None if (np.isfinite(values) & (abs(values) >= 1e15)).any() else values
