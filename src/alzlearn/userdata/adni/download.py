"""Finding the tables of an ADNI download, and reading the columns that they share."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path

import pandas as pd

from alzlearn.compute.files import file_digest
from alzlearn.userdata.scan_folders import list_files
from alzlearn.userdata.tables.cells import Table, plain
from alzlearn.userdata.tables.reading import read_cells

PTID = re.compile(r"\d{3}_S_(\d{4,5})")
SCREENING = ("sc", "scmri", "f", "v01", "v02", "4_sc")
BASELINE = ("bl", "m0", "v03", "4_bl")
FIRST_VISITS = SCREENING + BASELINE
SEE = "(see docs/adni-download.md)"
_VISIT_COLUMNS = ("VISCODE", "VISCODE2", "EXAMDATE", "VISDATE", "DRAWDTE")

_TABLE_NAME = re.compile(
    r"(?:^|[_ ])(ADNIMERGE|DXSUM(?:_PDXCONV)?(?:_ADNIALL)?|UCSFFSX\d*(?:_ADNI1_3T)?|PTDEMOG"
    r"|UPENNBIOMK_(?:MASTER(?:_FINAL)?|ROCHE_ELECSYS)|MMSE|ADAS(?:SCORES|_ADNIGO23?)?)"
    r"(?=$|[-_ ]\(?\d|[-_ ]+copy)",
    re.IGNORECASE,
)
# By the start of a table's name: the columns of which it has at least one, beside RID or PTID.
TELLING_COLUMNS = {
    "ADNIMERGE": ("DX", "DX_bl", "ABETA"),
    "DXSUM": ("DIAGNOSIS", "DXCHANGE", "DXCURREN"),
    "UCSFFSX": ("ST10CV",),
    "PTDEMOG": ("PTDOB", "PTDOBYY", "PTGENDER"),
    "UPENNBIOMK": ("ABETA42", "ABETA"),
    "MMSE": ("MMSCORE", "MMSE"),
    "ADAS": ("TOTSCORE", "TOTAL11", "ADAS11"),
}
# These are known under any name. The others' columns do not tell the assay or the version.
_KNOWN_BY_COLUMNS = ("DXSUM", "PTDEMOG")
_NOT_OF_THE_CLINIC = re.compile(r"(?i)(?:^|_)RMT_|DICT")  # the remote study, and dictionaries
_DATE_STAMPS = {
    r"\d{1,2}[A-Za-z]{3}\d{4}": "%d%b%Y",
    r"(?<=_)\d\d?_\d\d?_\d{4}(?!\d)": "%m_%d_%Y",
    r"(?<=_)\d\d_\d\d_\d\d(?!\d)": "%m_%d_%y",
}
_SURE_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y")
_MONTH_OR_DAY_FIRST = (("%m/%d/%Y", "%m/%d/%y"), ("%d/%m/%Y", "%d/%m/%y"))
_SPELT_OUT = {r".*baseline.*": "bl", r".*screen.*": "sc", r"(?:.*month|m) ?0*(\d+)\D*": r"m\1"}


class Download:
    """The files under `folder`. Each table is read when first asked for, and only once."""

    def __init__(self, folder: Path) -> None:
        self.files = list_files(folder)
        self.read: dict[Path, Table] = {}
        self.notes: list[str] = []
        self._spreadsheets = [
            parent / name
            for parent, names in self.files.items()
            for name in names
            if name.lower().endswith((".csv", ".tsv", ".xlsx"))
        ]

    def tables(self, pattern: str) -> dict[str, Table]:
        """The newest copy of each table whose ADNI name, such as DXSUM, fits `pattern`."""
        names = sorted(name for name in self._copies if re.fullmatch(pattern, name))
        return {name: self._table(_newest(self._copies[name])) for name in names}

    @cached_property
    def _copies(self) -> dict[str, list[Path]]:
        copies, unnamed = defaultdict(list), []
        for path in self._spreadsheets:
            match = _TABLE_NAME.search(path.stem)
            if _NOT_OF_THE_CLINIC.search(path.stem):
                continue
            if match is None:
                unnamed.append(path)
            # Under its bare name a table must be right. With more in front, it may be another.
            elif match.start() == 0 or path.suffix == ".xlsx" or _has_columns(path, match[1]):
                copies[match[1].upper()].append(path)
            else:
                self.notes.append(f"{path.name} is not read: it lacks the columns of {match[1]}.")
        for name in _KNOWN_BY_COLUMNS:
            if not any(found.startswith((name, "ADNIMERGE")) for found in copies):
                for path in filter(partial(_has_columns, name=name), unnamed):
                    copies[name].append(path)
                    self.notes.append(f"{path.name} has the columns of {name}, and stands for it.")
        return dict(copies)

    @cached_property
    def collections(self) -> list[Table]:
        """The lists of images that ADNI offers beside a collection, under any name."""
        return [self._table(path) for path in self._spreadsheets if "imagedataid" in _header(path)]

    def _table(self, path: Path) -> Table:
        if path not in self.read:
            self.read[path] = read_cells(path)
        return self.read[path]


def _header(path: Path) -> set[str]:
    """The plain names at the start of a text file, which is quicker than reading the table."""
    with path.open("rb") as file:
        start = file.read(20_000).decode("ascii", errors="ignore")
    return {plain(cell) for line in start.splitlines()[:20] for cell in re.split("[,;\t]", line)}


def _has_columns(path: Path, name: str) -> bool:
    telling = next(v for start, v in TELLING_COLUMNS.items() if name.upper().startswith(start))
    wanted = (("RID", "PTID"), _VISIT_COLUMNS, telling)
    header = _header(path)
    return all(header.intersection(map(plain, columns)) for columns in wanted)


def _newest(copies: list[Path]) -> Path:
    first, *others = sorted(copies, key=_stamp, reverse=True)
    for other in others:
        in_doubt = _stamp(other) in (_stamp(first), datetime.min)
        if in_doubt and file_digest(other) != file_digest(first):
            raise ValueError(
                f"{first} and {other} are different copies of one table, and their names do not "
                "tell which is newer. Move one of them out of the folder."
            )
    return first


def _stamp(path: Path) -> datetime:
    """The date in a file's name: that of its download, or else that of the table's release."""
    for pattern, form in _DATE_STAMPS.items():
        for stamp in re.findall(pattern, path.stem):
            with suppress(ValueError):
                return datetime.strptime(stamp, form)
    return datetime.min


@lru_cache
def visit_code(cell: str) -> str:
    """A visit as a lower-case code, also where it is spelt out: "Month 18" is m18."""
    cell = unicodedata.normalize("NFKC", cell).lower().rstrip(".")
    for pattern, short in _SPELT_OUT.items():
        if match := re.fullmatch(pattern, cell):
            return match.expand(short)
    return cell


def read_dates(table: Table, cells: pd.Series, month_first: bool = False) -> pd.Series:
    """Read one column's cells as days. `month_first` settles 01/02/2006 if no cell does."""
    days = cells.str.replace(r"[T ]\d\d?:\d\d.*$", "", regex=True)
    readings = [_as_dates(days, _SURE_DATES + order) for order in _MONTH_OR_DAY_FIRST]
    unread = [(days != "") & reading.isna() for reading in readings]
    best = int(unread[1].sum() < unread[0].sum())
    remedy = "Write dates as 2006-01-31, or use the table as it was downloaded."
    table.refuse(cells, unread[best], f"is not a date. {remedy}")
    if not month_first and not unread[1 - best].any():
        differ = (days != "") & (readings[0] != readings[1])
        table.refuse(cells, differ, f"could have the day or the month first. {remedy}")
    return readings[best]


def _as_dates(days: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    dates = pd.Series(pd.NaT, days.index, dtype="datetime64[s]")
    for form in formats:
        dates = dates.fillna(pd.to_datetime(days, format=form, errors="coerce").dt.as_unit("s"))
    return dates


def read_keys(table: Table) -> pd.DataFrame:
    """The `rid`, `ptid`, `visit` code and `date` of each row."""
    column = table.require("RID", "PTID")
    rids = table.text(column)
    if plain(column) == "ptid":
        rids = rids.str.extract(PTID, expand=False).fillna(rids)
    numbers = table.numbers(rids)
    table.refuse(rids, ~(numbers > 0) | (numbers % 1 != 0), "is not a subject's RID. Correct it.")
    table.require(*_VISIT_COLUMNS)
    ptids = table.text("PTID").where(lambda cells: cells.str.fullmatch(PTID))
    translated = without_codes(table.text("VISCODE2"))
    visits = translated.mask(translated == "", table.text("VISCODE")).map(visit_code)
    dates = read_dates(table, without_codes(table.text("EXAMDATE", "DRAWDTE", "VISDATE")))
    return pd.DataFrame({"rid": numbers.astype(int), "ptid": ptids, "visit": visits, "date": dates})


def without_codes(cells: pd.Series) -> pd.Series:
    """Blank out -1 and -4, ADNI's codes for a missing value."""
    return cells.mask(cells.str.fullmatch(r"-[14]([.,]0+)?"), "")
