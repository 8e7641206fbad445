import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin._tables.delimited import parse_delimited
from softmargin._tables.number_marks import plain_numbers
from softmargin._tables.text import read_text
from softmargin._tables.writing import csv_text

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

CLEAN = "size,café,label\n1.5,crème brûlée,a\n2,thé,b\n,,a\n3,thé,b\n"
ROWS = [("1.5", "crème brûlée", "a"), ("2", "thé", "b"), ("", "", "a"), ("3", "thé", "b")]

SAVED_AS = {
    "clean": CLEAN.encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "bars": CLEAN.replace(",", "|").encode(),
    "declared separator": ("sep=^\n" + CLEAN.replace(",", "^")).encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "spaces around quotes": CLEAN.replace("thé", ' "thé" ').encode(),
    "blank lines": CLEAN.replace("\n", "\n \n\n").encode(),
    "comments": ("# by hand, in May\n" + CLEAN + "# the end\n").encode(),
    "title": ("Desserts,,\n,,\n" + CLEAN).encode(),
    "separator at line ends": CLEAN.replace("\n", ",\n").encode(),
    "empty rows below": (CLEAN + ",,\n,,\n").encode(),
    "header twice": CLEAN.replace("\n2", "\nsize,café,label\n2").encode(),
}


def read(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    return parse_delimited(read_text(tmp_path / "data")[0])


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_way_of_saving_gives_the_same_cells(tmp_path, form):
    cells = read(tmp_path, SAVED_AS[form]).cells
    assert cells.columns == ["size", "café", "label"]
    assert cells.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b",,\n,,\n", "no values"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3\n4,5\n", "line 3 has 1 cell, but line 1 has 2"),
        (b'a,b\n"x\ny",2\n3,4,5\n', "line 4 has 3 cells"),
        (b"a,b,a\n1,2,3\n", "'a' to columns 1 and 3"),
        (b'a,b\n1,"open\n2,x\n', "line 2 has a quotation mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04" + bytes(40), "Excel"),
        (bytes(range(256)) * 4, "not text"),
        (b"% credit\n@relation credit\n@attribute a real\n", "ARFF"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "has_header"),
    [
        ("1,2,0\n3,4,1\n", False),
        ("1,red,no\n2,blue,yes\n3,red,no\n", False),
        ("red,no\nblue,yes\nred,no\n", False),
        ("color,answer\nblue,yes\nred,no\n", True),
        ("2019,2020,total\n1,2,3\n4,5,6\n", True),
        ("400,410,kind\n" + "1,2,a\n4,5,b\n" * 4, True),
        ("0,1,2\n5,3,1\n", True),
    ],
)
def test_a_header_is_told_from_data(text, has_header):
    table = parse_delimited(text)
    assert table.has_header == has_header
    assert len(table.cells) == text.count("\n") - has_header


def test_lines_count_through_quoted_breaks_and_blank_lines():
    assert parse_delimited('a,b\n"x\ny",1\n\nz,2\n').lines.tolist() == [2, 5]


@seeded
@given(
    rows=st.lists(
        st.tuples(*[st.text(" ,;\t|\"'\n#=aé1.\\", max_size=6).map(str.strip)] * 2),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([("n", "left", "right"), *rows])
    assert parse_delimited(file.getvalue()).cells.rows() == rows


@seeded
@given(st.text(' ,;\t"\n#a1.', min_size=1, max_size=30))
def test_any_text_is_a_table_or_a_refusal(text):
    try:
        table = parse_delimited(text)
    except ValueError:
        return
    assert len(table.lines) == len(table.cells) > 0
    assert table.cells.width > 0


def plain(*columns):
    series = {f"c{position}": pl.Series(cells) for position, cells in enumerate(columns)}
    return [cells.to_list() for cells in plain_numbers(series, range(2, 100)).values()]


@seeded
@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "_,", "_."]),
)
def test_numbers_keep_their_value_in_any_locale(values, marks):
    written = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    (cells,) = plain([cell.replace("_", "") for cell in written])
    assert [float(cell) for cell in cells] == [value / 100 for value in values]


def test_a_mark_with_two_readings_follows_the_rest_of_the_file():
    assert plain(["1,234"], ["0,5"]) == [["1.234"], ["0.5"]]
    assert plain(["1,234"], ["0.5"]) == [["1234"], ["0.5"]]
    assert plain(["1.234"], ["0,5"]) == [["1234"], ["0.5"]]
    assert plain(["1.234"], ["Smith, J"]) == [["1.234"], ["Smith, J"]]
    with pytest.raises(ValueError, match="line 3, column 'c0': the mark in '1,234'"):
        plain(["7", "1,234"])


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-1", "+1", "-", "-0,5", "<=50K", "a,b"]
    text, notes = csv_text(pl.DataFrame({"=name": cells, "x": [-1.5] * len(cells)}))
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["'=name", "x"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert {row[1] for row in rows} == {"-1.5"}
    assert "5 cells" in notes[0]
