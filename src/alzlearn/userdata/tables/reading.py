"""Reading CSV, TSV and xlsx tables as people save them."""

import csv
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from alzlearn.userdata.tables.cells import Table, first_cell, is_number, is_padded
from alzlearn.userdata.tables.identifiers import (
    UNNAMED,
    likely_identifiers,
    names_people,
    refuse_stray_rows,
)

MAX_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 200_000_000
# A table has too few words to guess a code page from, so the first of Excel's that fits is taken.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MISSING = re.compile(r"\n(?!-?\d)(?i:na|n/a|n\.a\.|#n/a|nan|null|<na>|-|\.)(?=\n)")
# The typographic minus, and the full-width forms of East Asian keyboards.
_LOOK_ALIKES = {0x2212: ord("-")} | {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_INVISIBLE = dict.fromkeys([0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_RESAVE = "Open it in a spreadsheet and save it as 'CSV UTF-8' or as xlsx."
_WRAPPED = re.compile(r'"((?:[^"]++|"")*+)";*\s*')  # a whole row as one cell
_DOUBLED = re.compile(r'""(?:""[,;\t]|[^",;\s])')  # every quotation mark twice
_ESCAPED = r'\\"(?![\t\n])'  # R's quotation mark within a cell
_SAMPLE = 50  # rows that show how a table is laid out
_BLOCK = 32  # rows that are turned into columns at a time; few enough to stay in the CPU's cache

Rows = Iterator[tuple[int, list[str]]]  # each with its number in the file


class _Sheet(NamedTuple):
    title: str
    rows: list[tuple[int, list[str]]]
    uncalculated: str  # the place of its first formula that was never calculated


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx table.

    Parameters
    ----------
    path : str or Path
        Text separated by commas, semicolons, tabs or spaces, in UTF-8 or as Excel saves it, or
        a workbook, of which the first sheet with a table is read. Titles above the header and
        empty rows are skipped. The limit is 500 MB, or 200 MB for a workbook once unpacked.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        A column of numbers, with decimal points or commas, is numeric. Any other column is text,
        as are subject IDs and numbers with leading zeros. Blanks and `n/a` are missing.

    Raises
    ------
    FileNotFoundError, ValueError
        If the file is absent, or could be read in two ways. The message names the cell.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "example.csv")
    ...     _ = path.write_text("subject;age\\n007;71,5\\n012;68\\n")
    ...     read_table(path).to_dict("list")
    {'subject': ['007', '012'], 'age': [71.5, 68.0]}
    """
    table = read_cells(Path(path))
    columns: dict[str, np.ndarray | list] = {}
    for name, values in typed_columns(table).items():
        cells = table.columns[name]
        if values.dtype == float:
            whole = not any(mark in cells for mark in "., eE") and not np.isnan(values).any()
            columns[name] = values.astype(int) if whole else values
            continue
        columns[name] = values.tolist()
        if not _is_code(table, name) and all(map(is_number, filter(None, cells.split("\n")))):
            table.numbers(table.text(name))  # says why these numbers are in doubt
    return pd.DataFrame(columns)


def typed_columns(table: Table) -> dict[str, np.ndarray]:
    """Each column as floats if it is beyond doubt numeric, or else as text. A blank is NaN."""
    columns = {}
    for name, cells in table.columns.items():
        values = None
        if not _is_code(table, name):
            values = table.plain_numbers.get(name)
            if values is None and is_number(first_cell(cells) or "0"):
                with suppress(ValueError):
                    values = table.numbers(table.text(name)).to_numpy()
        if values is None:
            values = np.array([cell or np.nan for cell in cells.split("\n")], dtype=object)
        columns[name] = values
    return columns


def _is_code(table: Table, name: str) -> bool:
    return names_people(name) or is_padded(table.columns[name])


def read_cells(path: Path) -> Table:
    """Read a table as `read_table` does, but leave every cell as text."""
    if not _is_workbook(path):
        return _as_table(_read_text(path), path)
    sheets = _read_workbook(path)
    first, *others = [sheet for sheet in sheets if _header(sheet)] or sheets[:1]
    if _header(first) in map(_header, others):
        raise ValueError(f"{path} has several sheets with one header. Put the table on one sheet.")
    return _as_table(iter(first.rows), path, uncalculated=first.uncalculated)


def read_all_cells(path: Path) -> tuple[list[Table], list[str]]:
    """Every table in a file, and the titles of the sheets that hold something else."""
    if not _is_workbook(path):
        return [read_cells(path)], []
    sheets = _read_workbook(path)
    fullest = max(sheets, key=lambda s: (bool(_header(s)), sum(_filled(row) for _, row in s.rows)))
    tables, others = [], []
    for sheet in sheets:
        title = sheet.title if len(sheets) > 1 else ""
        try:
            tables.append(_as_table(iter(sheet.rows), path, title, sheet.uncalculated))
        except ValueError:
            if sheet is fullest or likely_identifiers(_header(sheet)):
                raise
            if sheet.rows:
                others.append(title)
    return tables, others


def _is_workbook(path: Path) -> bool:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file. Give the path of a CSV, TSV or xlsx table.")
    _check_size(path, path.stat().st_size)
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _as_table(rows: Rows, path: Path, sheet: str = "", uncalculated: str = "") -> Table:
    where = f"{path}, sheet '{sheet}'" if sheet else str(path)
    if uncalculated:
        raise ValueError(
            f"{where}, cell {uncalculated}: the formula has no stored value. Open the workbook in "
            "a spreadsheet and save it, or save it as 'CSV UTF-8'."
        )
    rows = _without_titles(rows)
    header_row, header = next(rows, (0, []))
    numbers, columns = _as_columns((pair for pair in rows if _holds_data(pair[1], header)), path)
    if not numbers:
        raise ValueError(f"{where} has no data. It needs a header row and at least one row below.")

    named: list[tuple[str, str]] = []
    names = _tidy("\n".join(header)).split("\n")
    # REDCap's export with labels has one such column for each form.
    names = [f"{n} ({j})" if n == "Complete?" else n for j, n in enumerate(names, start=1)]
    for place, (name, column) in enumerate(zip_longest(names, columns, fillvalue=""), start=1):
        column = clean(column) or "\n" * (len(numbers) - 1)
        if name or (not named and first_cell(column)):
            named.append((name or UNNAMED, column))
        elif first_cell(column):
            row = numbers[len(column) - len(column.lstrip("\n"))]
            raise ValueError(
                f"{where}, row {row}: column {place} has a value but no name in row {header_row}. "
                "Keep one header row that names every column, and put quotation marks round any "
                "cell that holds the separator."
            )
    if all(is_number(name) for name, _ in named):
        raise ValueError(f"{where} starts with numbers. Add a header row that names the columns.")
    check_names([name for name, _ in named], where)
    table = Table(path, pd.Index(numbers), dict(named), sheet)
    refuse_stray_rows(table)
    return table


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{path} holds more than {MAX_BYTES // 10**6} MB, the limit for a table. "
            "Keep only the rows and columns that you need."
        )


def _encoding(path: Path) -> str:
    possible = charset_normalizer.from_path(
        path, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False
    )
    return next((e for e in _ENCODINGS for m in possible if e in m.could_be_from_charset), "")


def _lines(path: Path) -> Iterator[str]:
    """The lines of a text file, without the extra quotation marks that some exports add."""
    not_text = f"{path} is not text in an encoding that can be recognised. {_RESAVE}"
    encoding = _encoding(path)
    if not encoding:
        raise ValueError(not_text)
    with path.open(encoding=encoding) as file:
        first = list(islice(file, _SAMPLE)) or [""]
        # Excel's hint is blanked, so that rows keep their number.
        first[0] = re.sub(r"^\ufeff*(?:sep=.)?", "", first[0])
        n_wrapped = sum(bool(_WRAPPED.fullmatch(line)) for line in first)
        all_wrapped = 2 * n_wrapped > len(first) - first.count("\n")
        for line in chain(first, file):
            if "\0" in line:
                raise ValueError(not_text)
            if (wrapped := _WRAPPED.fullmatch(line)) and (all_wrapped or '""' in line):
                yield wrapped[1].replace('""', '"') + "\n"
            else:
                yield line.replace('""', '"') if _DOUBLED.match(line) else line


def _read_text(path: Path) -> Rows:
    lines = _lines(path)
    first = list(islice(lines, _SAMPLE))
    separator = _separator(first)
    rows = _numbered(_split(chain(first, lines), separator, path))
    top = list(islice(rows, _SAMPLE))
    if len(top) > 1 and _has_row_names([row for _, row in top], separator, first):
        top[0][1].insert(0, "")
    return chain(top, rows)


def _separator(lines: list[str]) -> str:
    """The separator that splits most of the first lines. A space is the last resort."""
    starts = [re.sub(r'"[^"]*"', "x", line)[:2000].strip(" \n") for line in lines]
    starts = [start for start in starts if start and not start.startswith("#")]
    spaced = 2 * sum(" " in start for start in starts) > len(starts)
    if spaced and not any(re.search(r"[;\t]|,\D|\D,", start) for start in starts):
        return " "

    def regularity(separator: str) -> tuple[int, int]:
        counts = [start.count(separator) for start in starts]
        return sum(map(bool, counts)), max(counts, default=0)

    return max(",;\t|", key=regularity)


def _split(lines: Iterator[str], separator: str, path: Path) -> Iterator[list[str]]:
    if separator in " \t":
        lines = (re.sub(_ESCAPED, '""', line) if "\\" in line else line for line in lines)
    width = 0
    for number, line in enumerate(lines, start=1):
        if '"' not in line and " " not in line:
            row = line.rstrip("\n").split(separator)  # twice as quick as the reader below
        else:
            # The reader takes further lines only if a quoted cell goes on over them.
            ended = (part.rstrip(" \n") + "\n" for part in chain([line], lines))
            reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                row = next(reader)
            except csv.Error as error:
                raise ValueError(
                    f"{path}, row {number}: {error}. Check the quotation marks from there on."
                ) from None
            if "\n" in "".join(row):
                row = [cell.replace("\n", " ") for cell in row]
        if 1 < len(row) < width and not line.endswith("\n"):
            raise ValueError(f"{path} ends in the middle of row {number}. Save or fetch it again.")
        width = len(row)
        yield row


def _has_row_names(rows: list[list[str]], separator: str, lines: list[str]) -> bool:
    """Whether the header is one cell short as R writes it, and not by a slip."""
    header, *body = rows
    if any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    if all(line.startswith('"') for line in lines if line.strip()):
        return True
    counted = all(row[0] == str(number) for number, row in enumerate(body, start=1))
    return separator in " \t" and (counted or not likely_identifiers(header[:1]))


def _read_workbook(path: Path) -> list[_Sheet]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) <= MAX_WORKBOOK_BYTES:
                xml = b"".join(archive.read(n) for n in archive.namelist() if "sheets/" in n)
                return list(_visible_sheets(path, xml)) or [_Sheet("", [], "")]
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError):
        raise ValueError(f"{path} is not a readable xlsx workbook. {_RESAVE}") from None
    raise ValueError(
        f"{path} holds more than {MAX_WORKBOOK_BYTES // 10**6} MB once unpacked, the limit for a "
        "workbook. Save its sheets as 'CSV UTF-8'."
    )


def _visible_sheets(path: Path, xml: bytes) -> Iterator[_Sheet]:
    from openpyxl import load_workbook  # here, since a table of text need not wait for it

    def read(data_only: bool) -> dict[str, list[Any]]:
        with path.open("rb") as file:
            workbook = load_workbook(file, read_only=True, data_only=data_only)
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            for sheet in visible:
                sheet.reset_dimensions()  # some programs write the wrong size
            return {sheet.title: list(sheet.rows) for sheet in visible}

    # Each further reading takes as long as the first, so it is made only when it is needed.
    typed = read(data_only=False) if re.search(rb"[<:]f[ >]", xml) else {}
    whole = load_workbook(path) if b"mergeCell" in xml else None
    for title, cells in read(data_only=True).items():
        rows = [list(map(_shown, row)) for row in cells]
        for merged in whole[title].merged_cells.ranges if whole else ():
            _fill_down(rows[merged.min_row - 1 : merged.max_row], merged.min_col - 1)
        yield _Sheet(title, list(_numbered(rows)), _uncalculated(cells, typed.get(title, [])))


def _shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # 7 shown as 007
    text = str(cell.value)
    if isinstance(cell.value, float) and text[-4:-3] == ".":
        return f"{text}0"  # a stored 1.234 is never a thousand
    return text.replace("\n", " ")


def _fill_down(rows: list[list[str]], column: int) -> None:
    """A cell that is merged over several rows, such as a group's name, belongs to each of them."""
    for row in rows[1:]:
        if any(row) and column < len(rows[0]):
            row += [""] * (column + 1 - len(row))
            row[column] = rows[0][column]


def _uncalculated(stored: list[Any], typed: list[Any]) -> str:
    results = {
        cell.coordinate: stored[i][j]
        for i, row in enumerate(typed)
        for j, cell in enumerate(row)
        if cell.data_type == "f"
    }
    # Programs that cannot calculate store nothing, or 0 throughout. An empty text is a result.
    all_zero = all(cell.value == 0 for cell in results.values())
    for place, cell in results.items():
        if all_zero or (cell.value is None and cell.data_type == "n"):
            return place
    return ""


def _header(sheet: _Sheet) -> list[str]:
    """A sheet's header. A sheet of notes has one cell a row, and so has none."""
    is_table = any(_filled(row) > 1 for _, row in sheet.rows)
    return next(_without_titles(iter(sheet.rows)))[1] if is_table else []


def _numbered(rows: Iterable[list[str]]) -> Rows:
    return ((number, row) for number, row in enumerate(rows, start=1) if any(map(str.strip, row)))


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _without_titles(rows: Rows) -> Rows:
    """Start at the header: the first row that is more than half as full as the fullest."""
    first = list(islice(rows, _SAMPLE))
    width = max((_filled(row) for _, row in first), default=0)
    for place, (_, row) in enumerate(first):
        lacks_only_first = _filled(row) == width - 1 and not row[0] and len(row) == width
        if 2 * _filled(row) > width or lacks_only_first:
            return chain(first[place:], rows)
    return rows


def _holds_data(row: list[str], header: list[str]) -> bool:
    """Whether a row is more than dashes, or than a footnote in its first cell."""
    if len(header) < 3:
        return True
    is_remark = row[0].startswith(("#", "*", "`")) or row[0].count(" ") >= 3
    return any(cell.strip(" -=") for cell in islice(row, is_remark, None))


def _as_columns(rows: Rows, path: Path) -> tuple[list[int], list[str]]:
    """The rows' numbers, and each column as one string with a line for each row."""
    numbers: list[int] = []
    blocks, width = [], 0
    while block := dict(islice(rows, _BLOCK)):
        numbers += block
        width = max(width, *map(len, block.values()))
        _check_size(path, width * len(numbers))
        parts = list(map("\n".join, zip_longest(*block.values(), fillvalue="")))
        blocks.append((parts, "\n" * (len(block) - 1)))
    padded = [parts + [blank] * (width - len(parts)) for parts, blank in blocks]
    return numbers, list(map("\n".join, zip(*padded, strict=True)))


def _tidy(column: str) -> str:
    if not column.isascii():
        column = unicodedata.normalize("NFC", column).translate(_LOOK_ALIKES | _INVISIBLE)
    if not column.isascii() or " " in column or "\t" in column or "\r" in column:
        column = "\n".join([" ".join(cell.split()) for cell in column.split("\n")])
    if "'" in column:
        column = re.sub(r"(?m)^'(?=[=+\-@])", "", column)  # the guard that write_csv adds
    if '"' in column:
        column = re.sub(r'(?m)^"([^"\n]*)"$', r"\1", column)  # quoted twice
    return column


def clean(column: str) -> str:
    """A column without idle spaces and quotation marks, and with blanks for words such as n/a."""
    column = _tidy(column)
    lines = f"\n{column}\n"
    # These searches settle most columns of numbers several times faster than the pattern.
    if "N" in lines:
        lines = re.sub(r"NA(?<=\nNA)(?=\n)", "", lines)
    codes = np.frombuffer(lines.encode(), np.uint8)
    last_letters = codes[:-1][codes[1:] == ord("\n")].tobytes()
    if last_letters.translate(None, b"0123456789\n"):
        lines = _MISSING.sub("\n", lines)
    return lines[1:-1]


def check_names(names: list[str], where: str) -> None:
    name, count = Counter(name.casefold() for name in names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{where} has {count} columns called '{name}'. Rename or delete the extra."
        )
