"""Which column names a table's subjects, and which rows are no subject's."""

import re
from collections.abc import Sequence

import pandas as pd

from alzlearn.userdata.tables.cells import Table, first_cell, fits, is_number, is_padded, plain

UNNAMED = "row_name"  # for the nameless first column that R and pandas write
SUBJECT_COLUMNS = ("subject", "subject_id", "participant_id", "participant", "ptid", "patient_id",
                   "patient", "rid", "id")  # fmt: skip
_WHO = "subject|subj|sub|participant|patient|pat|pt|person|individual|volunteer|donor|proband|case"
_PERSON = re.compile(
    rf"(?:{_WHO})(?:id|identifier|no|nr|num|number|code|name|key)"
    rf"|subject|subj|participant|patient|person|proband|(?:r|e|i|s|p|gu|nacc|record)?id|mrn|name"
)
_FREESURFER = re.compile(r"Measure:\w+|[lr]h\.[\w.-]+\.[a-z]+")  # heads its column of subjects
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\deE])[\w.-]+$")  # has digits, and is no number
_VISIT = re.compile(
    r"(?:redcap|study|exam|scan)?(?:vis(?:it)?|ses(?:sion)?|time(?:point)?|tp|wave|event|month|year"
    r"|followup|date)s?(?:id|no|nr|num|number|code|name|label|date|month)?\d?"
)
_SUMMARY = (
    r"(?:grand|sub)?totals?|sum|means?|averages?|avg|median|overall|std|stdev|stddev|variance"
    r"|deviation|minimum|maximum|iqr|mittelwert|summe|gesamt|moyenne|promedio|gemiddelde"
)
_SURE_SUMMARY = re.compile(rf"(?i)(?:[^\W\d]+\W+)?(?:{_SUMMARY})(?:[\W_]\D*)?")
# These could also be a person's initials or name.
_SHORT_SUMMARY = re.compile(r"(?i)s\.?[de]\.?|sem|var|cv|min|max|range|n|count|all|q[13]|\d+ ?%")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|%|[cmµμ]?[ml]\^?[23²³]?|cc|suvr?|years?|yrs?|ratio|points|a\.?u\.?|\D+/\D+"
)
SUMMARY_ROW = "starts a summary row, which is not a subject. Delete the row, and any like it."


def name_words(name: str) -> list[str]:
    """A column's name in lower-case words, split also where the case changes."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_people(name: str) -> bool:
    """Whether a column's name says that it identifies a person."""
    return _PERSON.fullmatch(plain(name)) is not None


def names_visits(name: str) -> bool:
    return _VISIT.fullmatch(plain(name)) is not None


def likely_identifiers(header: Sequence[str]) -> list[str]:
    """The columns whose names say that they hold the subjects, the likeliest first."""
    rank = {plain(name): place for place, name in enumerate(SUBJECT_COLUMNS)}
    named = [name for name in header if names_people(name) or plain(name) == "studyid"]
    named.sort(key=lambda name: rank.get(plain(name), len(rank)))
    return [*filter(_FREESURFER.fullmatch, header[:1]), *named]


def subject_columns(table: Table) -> list[str]:
    """The columns that could name the subjects, by their names or else by their cells."""

    def could_be_people(column: str) -> bool:
        """Rule out an empty column, `patient` as a label, and `study_id` as a study's name."""
        n_names, n_rows = len(set(table.text(column)) - {""}), len(table.rows)
        if plain(column) in ("patient", "studyid"):
            return n_names >= min(n_rows, max(3, n_rows / 10))
        return n_names > 0

    def holds_different_codes(column: str) -> bool:
        cells = table.text(column)
        is_code = "id" in name_words(column) or is_padded("\n".join(cells))
        return column == UNNAMED or (cells.is_unique and (is_code or all(map(_CODE.match, cells))))

    header = list(table.columns)
    named = list(filter(could_be_people, likely_identifiers(header)))
    unnamed = [name for name in header if name == header[0] or "id" in name_words(name)]
    return named or list(filter(holds_different_codes, unnamed))


def refuse_stray_rows(table: Table) -> None:
    """Refuse a row of units at the top of a table, and summary rows at its foot."""
    starts = table.text(next(iter(table.columns)))
    foot = starts.tail(20)
    in_last_run = is_summary(foot, unlabelled=True)[::-1].cummin()[::-1]
    table.refuse(foot, in_last_run & foot.map(plain).str.fullmatch(_SUMMARY), SUMMARY_ROW)

    tops = {name: column[: column.find("\n")] for name, column in table.columns.items()}
    if len(table.rows) < 2 or any(map(is_number, tops.values())):
        return
    for name, top in tops.items():
        below = table.columns[name][len(top) + 1 :]
        over_numbers = top and first_cell(below) and (fits(below, ".") or fits(below, ","))
        if over_numbers and (
            plain(starts.iloc[0]) in ("", "unit", "units") or _UNIT.fullmatch(top)
        ):
            raise ValueError(
                f"{table.name}, row {table.rows[0]} is a row of units or a second header "
                f"('{top}' under '{name}'). Delete the row; a unit may go in the column's name."
            )


def is_summary(names: pd.Series, unlabelled: pd.Series | bool) -> pd.Series:
    """Which rows' names are a statistic's, as "Mean" is. "SD" counts only if `unlabelled`."""
    sure = names.map(_SURE_SUMMARY.fullmatch).notna()
    return sure | (names.map(_SHORT_SUMMARY.fullmatch).notna() & unlabelled)
