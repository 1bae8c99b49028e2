"""A table's cells as text, and their reading as numbers or dates without guessing.

A column here is one string with a line for each cell, so that one call checks all its cells.
"""

import io
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} ]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_STYLES = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # by decimal mark
_ANY_STYLE = re.compile("|".join(_STYLES.values()), re.ASCII)
_MISFIT = {mark: re.compile(rf"(?am)^(?!(?:{style})?$)") for mark, style in _STYLES.items()}
_BATCH = 100_000  # cells that are converted at a time, so that no copy of the whole text is made
_PANDAS_OPTIONS: dict[str, Any] = {"low_memory": False}
# Before version 3.1, pandas gets the last digit right only when asked to.
if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
    _PANDAS_OPTIONS["float_precision"] = "round_trip"
_SURE_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y")
_TIME_OF_DAY = r"[T ]\d\d?:\d\d.*$"


def plain(name: str) -> str:
    """Lower-case letters and digits only, so that `DX.bl`, `DX_bl` and `Dx Bl` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def by_plain_name(columns: Iterable[str]) -> dict[str, str]:
    """Each column under its `plain` name. Of two that share one, the first counts."""
    return {plain(column): column for column in reversed(list(columns))}


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a sentence: all of a few, or the first of many."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def is_number(cell: str) -> bool:
    return _ANY_STYLE.fullmatch(cell) is not None


def fits(column: str, mark: str) -> bool:
    """Whether every cell is blank, or a number if `mark` is taken as the decimal mark."""
    return _MISFIT[mark].search(column) is None


def _has_only_digits_and(column: str, marks: str) -> bool:
    """Whether the cells hold nothing but digits, signs, exponents and these `marks`."""
    return not column.encode().translate(None, f"0123456789eE+-\n{marks}".encode())


def is_padded(column: str) -> bool:
    """Whether the cells are codes that a number would not keep, such as 007 or 16 digits."""
    if "." in column or "," in column:
        return False
    return re.search(r"\n(?:0\d|[-+]?\d{16})", f"\n{column}") is not None


def first_cell(column: str) -> str:
    """The first cell that is not blank."""
    match = re.search(".+", column)
    return match[0] if match else ""


def _to_floats(columns: dict[str, str], n_rows: int) -> dict[str, np.ndarray]:
    """Those of the columns, written with decimal points, that pandas reads as finite numbers."""
    floats, names, step = {}, list(columns), 1 + _BATCH // n_rows
    for start in range(0, len(names), step):
        batch = names[start : start + step]
        lines = io.BytesIO("\n".join(["values", *(columns[name] for name in batch), ""]).encode())
        # A cell such as 1-2 is slow to look for and seldom there, so its whole batch is left out.
        with suppress(ValueError):
            read = pd.read_csv(lines, dtype=float, skip_blank_lines=False, **_PANDAS_OPTIONS)
            if not np.isinf(values := read.to_numpy()).any():
                floats |= dict(zip(batch, values.reshape(-1, n_rows), strict=True))
    return floats


@dataclass(frozen=True)
class Table:
    """The text of the table at `path`.

    Attributes
    ----------
    rows : Index
        The number in the file of each row below the header.
    columns : dict of str to str
        Each column's cells as one string, with a line for each row. A missing cell is blank.
    sheet : str
        Its title, if the workbook has several tables.
    """

    path: Path
    rows: pd.Index
    columns: dict[str, str]
    sheet: str = ""

    @property
    def name(self) -> str:
        """What messages call the table."""
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, whatever its case and punctuation."""
        return next(filter(None, (self._by_plain_name.get(plain(name)) for name in names)), None)

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        return by_plain_name(self.columns)

    def require(self, *names: str) -> str:
        """As `find`, but the column must be there."""
        column = self.find(*names)
        if column is None:
            raise ValueError(
                f"{self.name} has no column '{names[0]}'. Its header starts: "
                f"{', '.join(list(self.columns)[:8])}. Add the column, or rename it."
            )
        return column

    def text(self, *names: str) -> pd.Series:
        """The cells of the first of these columns; all blank if there is none."""
        column = names[0] if names[0] in self.columns else self.find(*names)
        cells = self.columns[column].split("\n") if column else ""
        return pd.Series(cells, self.rows, name=column or names[0])

    def refuse(self, cells: pd.Series, bad: pd.Series | np.ndarray, problem: str) -> None:
        """Stop at the first of the `bad` cells, if there is one, saying where it is."""
        if bad.any():
            row, cell = cells.index[bad.argmax()], cells.iloc[bad.argmax()]
            raise ValueError(f"{self.name}, row {row}, column '{cells.name}': '{cell}' {problem}")

    @cached_property
    def plain_numbers(self) -> dict[str, np.ndarray]:
        """The values of the columns that are beyond doubt, converted all at once for speed.

        They are what `numbers` would give. Every other column is left for it to examine.
        """
        columns = {}
        for name, column in self.columns.items():
            if not is_number(first_cell(column)):
                continue
            if "," not in column and _has_only_digits_and(column, "."):
                if "." not in column or not self._has_decimal_commas or not fits(column, ","):
                    columns[name] = column
            elif _has_only_digits_and(column, ",") and (
                not fits(column, ".") or self._decimal_marks == {","}
            ):
                columns[name] = column.replace(",", ".")
        return _to_floats(columns, len(self.rows))

    def numbers(self, cells: pd.Series) -> pd.Series:
        """Read one column's cells as floats, with NaN for a blank."""
        column = "\n".join(cells.tolist())
        mark = self._decimal_mark(cells, column)
        grouping = "," if mark == "." else "."
        points = column.replace(grouping, "").replace(" ", "").replace(",", ".")
        floats = [float(cell or "nan") for cell in points.split("\n")]
        values = pd.Series(floats, cells.index, name=cells.name)
        self.refuse(cells, np.isinf(values), "is too large to be a measurement. Correct it.")
        if grouping in column:
            self.refuse(
                cells,
                _mistyped_marks(cells, values, mark, grouping),
                f"has '{grouping}' where the others have '{mark}' as their decimal mark, so it "
                f"would be read as a thousand times too large. Correct it, or remove the mark.",
            )
        return values

    def _decimal_mark(self, cells: pd.Series, column: str) -> str:
        marks = {mark for mark in ".," if fits(column, mark)}
        if not marks:
            remedy = "Correct it, or leave the cell empty if the value is missing."
            self.refuse(cells, (cells != "") & ~cells.map(is_number), f"is not a number. {remedy}")
            commas = cells.str.contains(",")
            if 2 * commas.sum() > (cells != "").sum():
                problem = "has a point where others have a comma. Use one decimal mark."
                self.refuse(cells, cells.str.contains(".", regex=False), problem)
            self.refuse(cells, commas, "has a comma where others have a point. Use one of them.")
        if len(marks) == 2 and ("," in column or ("." in column and self._has_decimal_commas)):
            marks = self._decimal_marks or marks
            if len(marks) == 2:
                self.refuse(
                    cells,
                    cells.str.contains(","),
                    "could have a decimal comma or a thousands comma. Save the table with "
                    "decimal points and no thousands separators.",
                )
        return "." if "." in marks else ","

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks of the columns that can be read in only one way."""
        commas = {","} if self._has_decimal_commas else set()
        return commas | ({"."} if self._shows_mark(".", ",") else set())

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return self._shows_mark(",", ".")

    def _shows_mark(self, mark: str, other: str) -> bool:
        return any(
            (mark in column or (other in column and not _has_only_digits_and(column, other)))
            and not fits(column, other)
            and fits(column, mark)
            for column in self.columns.values()
        )

    def dates(self, cells: pd.Series, month_first: bool = False) -> pd.Series:
        """Read one column's cells as days. `month_first` settles 01/02/2006 if no cell does."""
        days = cells.str.replace(_TIME_OF_DAY, "", regex=True)
        readings = [_as_dates(days, _SURE_DATES + order) for order in (_MONTH_FIRST, _DAY_FIRST)]
        unread = [(days != "") & reading.isna() for reading in readings]
        best = int(unread[1].sum() < unread[0].sum())
        remedy = "Write dates as 2006-01-31, or use the table as it was downloaded."
        self.refuse(cells, unread[best], f"is not a date. {remedy}")
        if not month_first and not unread[1 - best].any():
            differ = (days != "") & (readings[0] != readings[1])
            self.refuse(cells, differ, f"could have the day or the month first. {remedy}")
        return readings[best]


def _mistyped_marks(cells: pd.Series, values: pd.Series, mark: str, grouping: str) -> pd.Series:
    """The cells such as 1,234 whose neighbours say that 1.234 was meant."""
    doubtful = cells.str.fullmatch(rf"[+-]?\d+[{grouping}]\d+")
    others = ~doubtful & (cells != "")
    if not others.any() or cells[others].str.contains(grouping, regex=False).any():
        return doubtful & False  # nothing to compare with, or thousands are grouped beyond doubt
    have_decimals = cells[others].str.contains(mark, regex=False).mean() >= 0.5
    largest, smallest_doubtful = values[others].abs().max(), values[doubtful].abs().min()
    nearer_as_decimal = 0 < largest < smallest_doubtful / np.sqrt(1000)
    return doubtful & (have_decimals or nearer_as_decimal)


def _as_dates(days: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    dates = pd.Series(pd.NaT, days.index, dtype="datetime64[s]")
    for form in formats:
        dates = dates.fillna(pd.to_datetime(days, format=form, errors="coerce").dt.as_unit("s"))
    return dates
