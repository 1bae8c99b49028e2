import csv
import re
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from alzlearn import read_table
from alzlearn.userdata.adni.download import read_dates
from alzlearn.userdata.tables import reading as tables
from alzlearn.userdata.tables.cells import Table

NUMERALS = [
    "",
    "7",
    "-1e3",
    "1.234",
    "1,234",
    "0.5",
    "0,5",
    "1.234.567",
    "1-2",
    "e",
    "1e999",
    "+.5",
]
CLEAN = "subject,group,volume,uptake\n007,AD,3120.5,1.125\n012,HC,4210,\n"
EXPECTED = pd.DataFrame(
    {
        "subject": ["007", "012"],
        "group": ["AD", "HC"],
        "volume": [3120.5, 4210],
        "uptake": [1.125, np.nan],
    }
)


def saved(folder, content, name="my table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A3"].number_format = "000"
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "subject;group;volume;uptake\n007;AD;3.120,5;1,125\n012;HC;4.210;\n",
    "thousands commas": CLEAN.replace("3120.5", '"3,120.5"').replace("4210", '"4,210"'),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Study export,,,\n# 3 May, 2024\n\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "empty rows and columns": CLEAN.replace("\n", ",\n\n") + ",,,,\n",
    "a word for missing": CLEAN.replace("4210,", "4210,N/A"),
    "full-width digits": CLEAN.replace("4210", "４２１０"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled quotes": '""subject"",""group"",""volume"",""uptake""\n' + CLEAN.partition("\n")[2],
    "a footnote and a rule": CLEAN + "---,---,---,---\nSource: the memory clinic's records\n",
    "spaces alone": CLEAN.replace("4210,", "4210,NA").replace(",", " "),
    "aligned with spaces": CLEAN.replace("4210,", "4210,NA").replace(",", "    "),
    "every row in quotes": re.sub("(.+)", r'"\1"', CLEAN),
    "quoted rows in quotes": re.sub("(.+)", r'"\1";;', re.sub(r"([^,\n]+)", r'""\1""', CLEAN)),
    "one row in quotes": CLEAN.replace("012,HC,4210,", '"012,""HC"",4210,"'),
    "no final newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    pd.testing.assert_frame_equal(read_table(saved(tmp_path, SAVED_FORMS[form])), EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        '"site" "x"\n"ann" "York" 1.5\n"bob" "Hull" NA\n',
        '"site" "x"\n"ann" "York" 1,5\n"bob" "Hull" NA\n',
        '"site","x"\n"ann","York",1.5\n"bob","Hull",NA\n',
        "site x\nann York 1.5\nbob Hull NA\n",
        "site\tx\nann\tYork\t1.5\nbob\tHull\tNA\n",
    ],
)
def test_rs_header_that_is_one_cell_short_is_read(tmp_path, text):
    expected = {"row_name": ["ann", "bob"], "site": ["York", "Hull"], "x": [1.5, np.nan]}
    pd.testing.assert_frame_equal(read_table(saved(tmp_path, text)), pd.DataFrame(expected))


def test_rs_quoted_text_may_hold_separators_and_quotation_marks(tmp_path):
    path = saved(tmp_path, '"id" "note"\n"a" "left, \\"old\\"; 2"\n"b" "none, yet"\n')
    assert read_table(path)["note"].tolist() == ['left, "old"; 2', "none, yet"]


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [["Study export"], list(EXPECTED), [7, "AD", 3120.5, 1.125], ["012", "HC", "4210"]]
    path = workbook(tmp_path, notes=[["Read me"], ["Exported in May"]], data=rows)
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_a_table_split_over_sheets_is_refused(tmp_path):
    header = ["subject", "group"]
    path = workbook(tmp_path, AD=[header, ["a", "AD"]], HC=[header, ["b", "HC"]])
    with pytest.raises(ValueError, match="several sheets"):
        read_table(path)


def test_a_label_that_is_merged_over_rows_belongs_to_each(tmp_path):
    path = workbook(tmp_path, data=[["subject", "group"], ["a", "AD"], ["b"], ["c"]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert read_table(path)["group"].fillna("").tolist() == ["AD", "AD", ""]


@pytest.mark.parametrize(
    ("stored", "expected"), [("><f>1+1</f><v>2</v>", 2), (' t="str"><f>""</f><v></v>', np.nan)]
)
def test_a_formula_is_read_as_its_stored_value(tmp_path, stored, expected):
    path = workbook(tmp_path, data=[["subject", "x"], ["a", "=1+1"], ["b", 1]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(r"><f>.*?(?=</c>)", stored, old.read(name).decode()))
    np.testing.assert_array_equal(read_table(tmp_path / "saved.xlsx")["x"], [expected, 1])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("aöéñßµ€°±", min_size=1, max_size=6), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_text_comes_back_from_each_of_excels_encodings(tmp_path_factory, word, encoding):
    path = saved(tmp_path_factory.mktemp("text"), f"id,site\n1,x{word}x\n".encode(encoding))
    assume(encoding != "cp1252" or "\ufffd" in path.read_text("utf-8", errors="replace"))
    assert read_table(path)["site"].tolist() == [f"x{word}x"]


def test_utf_8_with_one_odd_character_is_not_taken_for_another_encoding(tmp_path):
    assert read_table(saved(tmp_path, "RID,PTEDUCAT\n1,\u22124\n"))["PTEDUCAT"].tolist() == [-4]


def test_thousands_are_read_where_the_column_or_the_table_shows_them(tmp_path):
    path = saved(tmp_path, 'id,lesion,ratio\na,40,0.5\nb,310,1.5\nc,"1,234",1\nd,"12,400",2\n')
    assert read_table(path)["lesion"].tolist() == [40, 310, 1234, 12400]


def test_text_among_numbers_and_line_breaks_in_cells_spoil_no_other_column(tmp_path):
    path = saved(tmp_path, 'id,range,"left\nside"\n"a\nb",1,0.5\nc,1-2,1.5\n')
    expected = {"id": ["a b", "c"], "range": ["1", "1-2"], "left side": [0.5, 1.5]}
    assert read_table(path).to_dict("list") == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(NUMERALS), min_size=3, max_size=3), min_size=1, max_size=4)
)
def test_the_quick_way_gives_what_the_careful_way_does(columns):
    table = Table(
        Path("t.csv"), pd.RangeIndex(3), {f"c{n}": "\n".join(c) for n, c in enumerate(columns)}
    )
    for name, values in table.plain_numbers.items():
        np.testing.assert_array_equal(values, table.numbers(table.text(name)))


def test_identifiers_stay_text_and_counts_are_integers(tmp_path):
    table = read_table(saved(tmp_path, "Subject ID,site,visits\n1,002,3\n1e3,128,4\n"))
    assert table.to_dict("list") == {
        "Subject ID": ["1", "1e3"],
        "site": ["002", "128"],
        "visits": [3, 4],
    }
    assert table["visits"].dtype == int


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_pandas_writes_comes_back_exactly(tmp_path_factory, values, separator, quoting):
    table = pd.DataFrame({"note": 'a, b; "c"', "value": values})
    path = tmp_path_factory.mktemp("tables") / "table.txt"
    table.to_csv(path, sep=separator, quoting=quoting, index=False)
    assert read_table(path).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16-le"), "not text.*CSV UTF-8"),
        ("", "has no data"),
        ("subject,group\n", "has no data"),
        ("1,2\n3,4\n", "Add a header row"),
        ("subject,x,X\na,1,2\n", "2 columns called 'x'"),
        ("subject,x\na,1\nb,1,5\n", "row 3: column 3 has a value but no name"),
        ("subject,x\na,1,5\nb,2,5\n", "row 2: column 3 has a value but no name"),
        ("subject\tx\na\t1\t5\nb\t2\t5\n", "row 2: column 3 has a value but no name"),
        ('subject,x\n"a,1\nb,2\n', "row 2.*quotation marks"),
        ("subject,x,y\na,1,2\nb,1", "ends in the middle of row 3"),
        (CLEAN + "Total,,7330.5,\n", "row 4.*summary row"),
        ("subject;x\na;1,234\nb;2,345\n", "row 2, column 'x': '1,234' could have a decimal comma"),
        ("subject;x\na;1.5\nb;2,5\n", "row 3, column 'x': '2,5' has a comma"),
        ('subject,x\na,1\nb,2\nc,"1,234"\nd,0.5', "row 4, column 'x': '1,234' has ','"),
        ("subject;x\na;1,5\nb;2,5\nc;1.5\n", "row 4, column 'x': '1.5' has a point"),
        ("subject,x\na,1\nb,1e999\n", "row 3.*too large"),
        ("subject,x\nID,mm3\na,1\n", "row 2 is a row of units"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"my table.csv.*{message}"):
        read_table(saved(tmp_path, content))


def test_numbers_that_pandas_turns_down_are_read_or_refused_by_name(tmp_path, monkeypatch):
    # Version 2.3 fails at 1e999, where later ones give infinity.
    monkeypatch.setattr(pd, "read_csv", Mock(side_effect=ValueError("cannot safely convert")))
    pd.testing.assert_frame_equal(read_table(saved(tmp_path, CLEAN)), EXPECTED)
    with pytest.raises(ValueError, match=r"my table.csv, row 3, column 'x': '1e999' is too large"):
        read_table(saved(tmp_path, "subject,x\na,1\nb,1e999\n"))


def test_a_missing_a_damaged_and_an_oversized_file_are_refused(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="not a readable xlsx"):
        read_table(saved(tmp_path, CLEAN, "book.xlsx"))
    path = workbook(tmp_path, data=[["subject", "x"]] + [["a", 1]] * 500)
    monkeypatch.setattr(tables, "MAX_WORKBOOK_BYTES", path.stat().st_size + 1)
    with pytest.raises(ValueError, match="the limit for a workbook"):
        read_table(path)
    monkeypatch.setattr(tables, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="the limit for a table"):
        read_table(path)


@pytest.mark.parametrize(
    "days",
    [
        ("2006-01-02", "2006-01-31T10:00:00"),
        ("1/2/2006", "1/31/2006"),
        ("02/01/06", "31/01/06"),
        ("02.01.2006", "31 Jan 2006"),
    ],
)
def test_dates_are_read_in_the_order_that_the_column_shows(tmp_path, days):
    table = tables.read_cells(saved(tmp_path, "id,day\na,{}\nb,{}\n".format(*days)))
    assert list(read_dates(table, table.text("day"))) == list(
        pd.to_datetime(["2006-01-02", "2006-01-31"])
    )


@pytest.mark.parametrize(("day", "message"), [("1/2/2006", "month first"), ("38719", "not a date")])
def test_a_doubtful_date_is_refused(tmp_path, day, message):
    table = tables.read_cells(saved(tmp_path, f"id,day\na,{day}\n"))
    with pytest.raises(ValueError, match=f"row 2, column 'day'.*{message}"):
        read_dates(table, table.text("day"))
