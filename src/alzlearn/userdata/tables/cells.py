"""A table's cells as text, and their reading as measurements without guessing.

A column here is one string with a line for each cell, so that one call checks all its cells.
"""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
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
_LIMIT = r"^(?:[<>]=?|[≤≥]) ?(?=[-+.,]?\d)|(?<=\d)\+$"  # great ages are written 89+
_WITH_UNIT = re.compile(r"[+-]?\d+(?:[.,]\d+ ?| |(?=%))[%a-zA-Zµμ][\w/%]*")
_CODES = np.array([
    *(sign * (10**n - less) for n in range(2, 8) for less in (1, 2, 3) for sign in (1, -1)),
    *(sign * code for code in (77, 88, 777, 888, 7777, 8888, 99.9, 999.9) for sign in (1, -1)),
    *range(-9, 0), -1000,
])  # fmt: skip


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


def as_text(values: np.ndarray) -> list[str]:
    """Values as cells, with 7 for 7.0 and a blank for what is missing."""

    def cell(value: Any) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return "" if pd.isna(value) is True else str(value).replace("\n", " ")

    return list(map(cell, values.tolist()))


def _to_floats(columns: dict[str, str], n_rows: int) -> dict[str, np.ndarray]:
    """Those of the columns, written with decimal points, that pandas reads as finite numbers."""
    floats: dict[str, np.ndarray] = {}
    names, step = list(columns), 1 + _BATCH // n_rows
    for start in range(0, len(names), step):
        batch = names[start : start + step]
        lines = io.BytesIO("\n".join(["values", *(columns[name] for name in batch), ""]).encode())
        # A cell such as 1-2 is slow to look for and seldom there, so its whole batch is left out.
        with suppress(ValueError):
            read = pd.read_csv(lines, dtype=float, skip_blank_lines=False, **_PANDAS_OPTIONS)
            if not np.isinf(values := read.to_numpy()).any():
                floats |= dict(zip(batch, values.reshape(-1, n_rows), strict=True))
    return floats


@dataclass(frozen=True, eq=False)
class Table:
    """The table at `path`, as it is written."""

    path: Path
    rows: pd.Index  # the number in the file of each row below the header
    columns: dict[str, str]  # a line for each row, which is blank if the cell is missing
    sheet: str = ""  # its title, if the workbook has several
    # A DataFrame's columns of numbers. Their entries in `columns` are empty, as text is slow.
    floats: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What messages call the table."""
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, whatever its case and punctuation."""
        found = (n if n in self.columns else self._by_plain_name.get(plain(n)) for n in names)
        return next(filter(None, found), None)

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        return by_plain_name(self.columns)

    def require(self, *names: str) -> str:
        """As `find`, but the column must be there."""
        if column := self.find(*names):
            return column
        raise ValueError(
            f"{self.name} has no column '{names[0]}'. Its header starts: "
            f"{', '.join(list(self.columns)[:8])}. Add the column, or rename it."
        )

    def text(self, *names: str) -> pd.Series:
        """The cells of the first of these columns; all blank if there is none."""
        column = self.find(*names) or names[0]
        if column in self.floats:
            return pd.Series(as_text(self.floats[column]), self.rows, name=column)
        cells = self.columns[column].split("\n") if column in self.columns else ""
        return pd.Series(cells, self.rows, name=column)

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
        return self.floats | _to_floats(columns, len(self.rows))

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


def mostly_numbers(cells: pd.Series) -> bool:
    """Whether a column of text is meant as measurements, whatever is wrong with some cells."""
    filled = cells.dropna().str.replace(_LIMIT, "", regex=True)
    if is_padded("\n".join(filled)) and filled.str.len().nunique() == 1:
        return False
    counts = Counter(filled.str.replace(r"^\((.*)\)$|(.*)-$", r"\1\2", regex=True))  # negatives
    numbers = list(filter(is_number, counts))
    if numbers and 2 * sum(counts[number] for number in numbers) >= len(filled):
        return True
    # So are many different values with a unit, or among one frequent word such as "ND".
    numbers += filter(_WITH_UNIT.fullmatch, counts)
    return len(numbers) > max(10, len(counts) / 2)


def with_limits(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's values, and which of them are censored: `<200` is read as 200."""
    if name in table.floats:
        return table.floats[name], np.zeros(len(table.rows), bool)
    cells = table.text(name)
    limits = cells.str.replace(_LIMIT, "", regex=True)
    return table.numbers(limits).to_numpy(), (limits != cells).to_numpy()


def missing_codes(values: np.ndarray, at_limit: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Which values are codes such as -4 or 9998. Each row of `values` is one column's."""
    found = np.zeros(values.shape, bool)
    ends = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    for j in np.flatnonzero(np.isin(ends, _CODES).any(axis=0)).tolist():
        distinct, counts = np.unique(values[j, ~np.isnan(values[j])], return_counts=True)
        suspect = np.isin(distinct, _CODES)
        if re.search(r"(?i)%|percent|pct", names[j]):
            suspect &= (distinct < 0) | (distinct > 100)
        others = np.repeat(distinct[~suspect], counts[~suspect])
        codes = distinct[suspect]
        far = _are_far(codes, counts[suspect], others) if len(others) else codes <= -77
        found[j] = (values[j] == codes[far, None]).any(axis=0) & ~at_limit[j]
    return found


def _are_far(codes: np.ndarray, counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of the sorted `codes` lie where none of the sorted measurements `others` could."""
    low, middle, high = others[0], others[len(others) // 2], others[-1]
    span = high - low if len(others) >= 10 else 10 * max(high - low, -low, high)
    # A skewed assay's next value may be as many times its highest as that is times its median.
    reach = np.clip(high / middle, 1.5, 5) if middle > 0 else 5
    above = (codes > high + span) & (codes > high * np.where(counts > 1, 1.25, reach))
    below = (codes < low - span) & (codes < low / 2)
    if low > 0 and len(others) >= 10:  # as 99 is, among volumes of 3,000 to 5,000
        below |= codes < low * min((low / high) ** 2, 0.1)
    negative = (codes < 0) & (low >= 0) & ((len(others) > 2) | (codes <= -77))
    far = (above & (codes > 0)) | below | negative
    if low > 1 or (others % 1).any():
        return far
    # Whole numbers that run down to zero may go on below it, as a change in a score does.
    small = codes[(codes > -10) & (codes < 0)]
    unbroken = small[small == np.arange(-len(small), 0)]
    scattered = small[small >= -high]
    if len(unbroken) > 1 or high <= 10:
        far &= ~np.isin(codes, unbroken)
    if len(scattered) > 2 and scattered[-1] >= -3:
        far &= ~np.isin(codes, scattered)
    return far


def in_other_units(values: np.ndarray) -> np.ndarray:
    """Which values are a few far above a narrow column. Skewed columns are let be."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    is_usual = values < highest / 100
    highest_usual = values.max(axis=0, where=is_usual, initial=0)
    is_far = values > 100 * highest_usual
    n, n_usual = (~np.isnan(values)).sum(axis=0), is_usual.sum(axis=0)
    narrow = (n > 10) & (n_usual >= 0.9 * n) & (highest_usual < 10 * lowest)
    return is_far & narrow & (n_usual + is_far.sum(axis=0) == n)
