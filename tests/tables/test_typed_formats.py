"""Excel, Parquet and ARFF, against what other programs write and read."""

import datetime as dt
import gzip
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import arff

from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.reading import Reading
from softmargin._workflow.data.dataset import read_training

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)

FRAME = pl.DataFrame(
    {
        "dose": [1.234, 1e-12, None, 123456789.125, 0.1 + 0.2],
        "count": [1, 20, 3000, -4, 5],
        "day": [dt.date(2024, 1, day) for day in (1, 2, 13, 4, 5)],
        "seen": [dt.datetime(2024, 2, 1, hour, 30) for hour in range(5)],
        "ill": [True, False, True, None, True],
        "town": ["Köln", "Bonn", "Köln", "Bonn", None],
        "label": [1, 0, 1, 0, 1],
    }
)
FRAME = FRAME.with_columns(pl.col("dose").round_sig_figs(15))  # all that a workbook keeps


def workbook(sheets, corner=(0, 0)):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(corner[0] + at, corner[1], row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def arff_text(sparse):
    kinds = "REAL", "integer", "date 'dd/MM/yyyy'", "date", "{true,false}", "string", "{0, 1}"
    lines = ["% doses", "@RELATION trial"]
    lines += [
        f"@attribute '{name}' {kind}" for name, kind in zip(FRAME.columns, kinds, strict=True)
    ]
    text = FRAME.with_columns(pl.col("day").dt.strftime("%d/%m/%Y")).cast(pl.String).fill_null("?")
    rows = [[f"'{cell}'" if " " in cell else cell for cell in row] for row in text.rows()]
    if sparse:
        listed = [
            [f"{at} {c}" for at, c in enumerate(row) if c not in ("0", "true")] for row in rows
        ]
        return "\n".join([*lines, "@data", *("{" + ", ".join(row) + "}" for row in listed)])
    return "\n".join([*lines, "@data", *map(",".join, rows), "% the end"])


ROWS = [FRAME.columns, *FRAME.rows()]
SAVED_AS = {
    "xlsx": lambda: workbook({"data": ROWS}),
    "xlsx with a title": lambda: workbook({"data": [["Trial"], [], *ROWS]}, corner=(2, 1)),
    "xlsx after notes": lambda: workbook({"empty": [], "about": [["By Ann"]], "data": ROWS}),
    "parquet": lambda: parquet(FRAME),
    "parquet in gzip": lambda: gzip.compress(parquet(FRAME)),
    "parquet of text": lambda: parquet(FRAME.cast(pl.String)),
    "arff": lambda: arff_text(sparse=False),
    "sparse arff": lambda: arff_text(sparse=True),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_format_gives_the_numbers_of_the_clean_file(saved, form):
    clean = read_training(saved(FRAME.write_csv()), "label")
    data = read_training(saved(SAVED_AS[form]()), "label")
    encoder = TableEncoder().fit(clean.X)
    assert [column["kind"] for column in encoder.columns_].count("date") == 2
    assert TableEncoder().fit(data.X).columns_ == encoder.columns_
    np.testing.assert_array_equal(encoder.transform(data.X), encoder.transform(clean.X))
    assert data.labels.cast(pl.Float64).to_list() == FRAME["label"].to_list()


def test_typed_frames_encode_as_their_text_does():
    expected = TableEncoder().fit_transform(FRAME.cast(pl.String))
    for frame in FRAME, pd.DataFrame(FRAME.to_dict(as_series=False)):
        np.testing.assert_array_equal(TableEncoder().fit_transform(frame), expected)


def test_a_stored_number_has_a_decimal_point_whatever_the_text_has(saved):
    rows = [["stored", "typed", "y"], [1.234, "7,5", "a"], [2.345, "1.234", "b"]]
    for content in workbook({"data": rows}), parquet(pl.DataFrame(rows[1:], rows[0], orient="row")):
        X = read_training(saved(content), "y").X
        assert X.select("stored", "typed").rows() == [("1.234", "7.5"), ("2.345", "1234")]


def test_a_sheet_is_chosen_by_name_or_number_and_never_guessed(saved):
    path = saved(workbook({"May": [["x", "y"], [1, 2]], "June": [["x", "y"], [3, 4]]}, (4, 0)))
    with pytest.raises(ValueError, match=r"'May', 'June'\. Choose with --sheet"):
        read_training(path, None)
    for sheet in "june", "2":
        data = read_training(path, None, Reading(sheet=sheet))
        assert (data.X.rows(), data.lines.tolist()) == ([("3",)], [6])
    with pytest.raises(ValueError, match="the sheets are 'May', 'June'"):
        read_training(path, None, Reading(sheet="July"))


def test_odd_parquet_columns_do_not_stop_the_others(read):
    odd = {"list": [[1]], "bytes": [b"\xff"], "span": [dt.timedelta(minutes=1)], "^x.*$": [2]}
    assert read(parquet(pl.DataFrame(odd))).cells.rows() == [("", "ff", "60.0", "2")]


@seeded
@given(st.lists(st.floats(-1e30, 1e30).map(lambda x: float(f"{x:.15g}")), min_size=1, max_size=9))
def test_a_workbook_keeps_every_digit(read, values):
    table = read(workbook({"data": [["x", "y"], *([value, "a"] for value in values)]}))
    assert table.cells["x"].cast(pl.Float64).to_list() == values


@seeded
@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9) | st.just("?"), st.sampled_from(["a", "b c", "d,e"])),
        min_size=1,
    )
)
def test_arff_rows_are_what_scipy_reads(read, rows):
    header = "@relation r\n@attribute x numeric\n@attribute y {a,'b c','d,e'}\n@data\n1,'b c'\n"
    content = header + "".join(f"{x},'{y}'\n" for x, y in rows)
    expected, cells = arff.loadarff(io.StringIO(content))[0], read(content).cells
    np.testing.assert_array_equal(cells["x"].cast(pl.Float64, strict=False), expected["x"])
    assert cells["y"].to_list() == [label.decode() for label in expected["y"]]


@seeded
@given(st.lists(st.text("a ,'\"\\%{}\n", max_size=6).map(str.strip), min_size=2, max_size=2))
def test_quoted_arff_text_is_read_back(read, row):
    a, b = (cell.replace("\\", r"\\").replace("'", r"\'").replace("\n", r"\n") for cell in row)
    header = "@relation r\n@attribute a string\n@attribute b string\n@data\n"
    content = f"{header}'{a}' , '{b}' % dense\n{{1 '{b}', 0 '{a}'}}, {{1}}\n"
    assert read(content).cells.rows() == [tuple(row)] * 2


@seeded
@given(st.text("01 ,'{}%?a\n", min_size=1, max_size=20))
def test_junk_in_arff_spoils_no_other_row_or_is_refused_by_line(read, junk):
    content = f"@relation r\n@attribute a real\n@attribute b {{a,b}}\n@data\n5,a\n{junk}\n7,b\n"
    try:
        rows = read(content).cells.rows()
    except ValueError as error:
        line = int(re.match(r"line (\d+)", str(error))[1])
        assert "{" in content.split("\n")[line - 1]  # only sparse rows and weights are refused
    else:
        assert (rows[0], rows[-1]) == (("5", "a"), ("7", "b"))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("", "no @data line"),
        ("@data\n", "no rows"),
        ("@attribute bag relational\n@data\n1,2\n", "line 3: .*'relational'"),
        ("@attribute a real\n@data\n1,2\n", "'a' to columns 1 and 2"),
        ("@attribute b real\n@data\n1,2,{5}\n", "line 5 has a weight"),
        ("@data\n{1 5}\n", "line 4: '1 5' is not a new index from 0 to 0"),
        ("@data\n{0 5, 0 6}\n", "'0 6' is not a new index"),
        ("@data\n{0 5\n", "does not end with }"),
    ],
)
def test_faults_in_arff_are_named(read, rest, message):
    with pytest.raises(ValueError, match=message):
        read("@relation r\n@attribute a real\n" + rest)
