import bz2
import csv
import gzip
import io
import lzma

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin._tables.formats import text
from softmargin._tables.formats.writing import csv_text
from softmargin._tables.layout import records
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading
from softmargin._workflow.data.dataset import read_for_model, read_training

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)

CLEAN = "size,café,label\n1.5,crème brûlée,a\n2,thé,b\n,,a\n3,thé,b\n"
ROWS = [("1.5", "crème brûlée", "a"), ("2", "thé", "b"), ("", "", "a"), ("3", "thé", "b")]

SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "padded with NUL": CLEAN.replace("label", "label\0"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": 'size  café  label\n 1.5  "crème brûlée" a\n 2 thé b\n "" "" a\n 3 thé b\n',
    "declared separator": "sep=^\n" + CLEAN.replace(",", "^"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("thé", ' "thé" '),
    "blank lines": CLEAN.replace("\n", "\n \n\n"),
    "comments": "# by hand, in May\n" + CLEAN + "# the end, at last\n",
    "title": "Desserts,,\n,,\n" + CLEAN,
    "facts above": "Desserts\nCook,Ann\nYear,2024\n\n" + CLEAN,
    "units": CLEAN.replace("label\n", "label\ncm,,\n"),
    "ruled": CLEAN.replace("label\n", "label\n---,---,---\n"),
    "total": CLEAN + "Total,,\n",
    "footnote": CLEAN + ",,\nSource: the kitchen,,\n",
    "separator after the rows": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "empty rows below": CLEAN + ",,\n,,\n",
    "header twice": CLEAN.replace("\n2", "\nsize,café,label\n2"),
}


@pytest.fixture
def in_small_parts(monkeypatch):
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 64)
    monkeypatch.setattr(records, "_CELLS_AT_ONCE", 1)


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_way_of_saving_gives_the_same_cells(read, form):
    table = read(SAVED_AS[form])
    assert table.cells.columns == ["size", "café", "label"]
    assert table.cells.rows() == ROWS
    assert not table.surplus.any()


@pytest.mark.parametrize(
    ("content", "flags", "rows"),
    [
        ("a^b\n1^2\n", {"separator": "^"}, [("1", "2")]),
        ("a,b\nŘíha,1\n".encode("cp1250"), {"encoding": "cp1250"}, [("Říha", "1")]),
        ("p,q\nr,s\na,b\nx,y\n", {"header": 3}, [("x", "y")]),
        ("1,2\n3,4\n", {"header": 1}, [("3", "4")]),
        ("a,b\n3,4\n", {"header": 0}, [("a", "b"), ("3", "4")]),
    ],
)
def test_flags_overrule_detection(read, content, flags, rows):
    assert read(content, **flags).cells.rows() == rows


def test_a_windows_code_page_is_found_after_much_plain_text(read, in_small_parts):
    content = ("n,name\n" + "1,plain\n" * 300 + "2,crème brûlée\n").encode("cp1252")
    assert read(content).cells.row(-1) == ("2", "crème brûlée")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("cell", ["Größe", "é", "5 €", "°C", "µg/L", "£5", "l’été", "São Paulo"])
def test_one_western_word_among_numbers_is_read_right(read, cell, encoding):
    content = "n,name\r\n" + "1,2.5\r\n" * 300 + f"2,{cell}\r\n"
    assert read(content.encode(encoding)).cells.row(-1) == ("2", cell)


@pytest.mark.parametrize("later", ["cp1251", "utf-8", "utf-16"])
def test_a_model_remembers_its_code_page(saved, later):
    content = "город,ответ\nМосква,да\nОмск,нет\n"
    training = read_training(saved(content.encode("cp1251")), None, Reading(encoding="cp1251"))
    data = read_for_model(saved(content.encode(later)), training.layout)
    assert data.labels.to_list() == ["да", "нет"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b",,\n,,\n", "no values"),
        (b"a,b\n", "no rows"),
        (b"a,b,a\n1,2,3\n", "'a' to columns 1 and 3"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04" + bytes(40), "no workbook"),
        (b"PAR1\x15" + bytes(40), "Parquet file is damaged"),
        (b"svm_type c_svc\nkernel_type rbf\n", "a LIBSVM model"),
        (b'[{"a": 1, "b": 2}]', "JSON"),
        (b"\x93NUMPY\x01", "NumPy"),
        (bytes(range(256)) * 4, "not text"),
        (b"1," * 100_000 + b"1\n", "100,001 columns, and the limit is 100,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "has_header"),
    [
        ("1,2,0\n3,4,1\n", False),
        ("1,red,no\n2,blue,yes\n3,red,no\n", False),
        ("red,no\nblue,yes\nred,no\n", False),
        ("lost,red,7\n2,red,1\n3,blue,1\n4,red,2\n", False),
        ("color,answer\nblue,yes\nred,no\n", True),
        ("2019,2020,total\n1,2,3\n4,5,6\n", True),
        ("400,410,kind\n" + "1,2,a\n4,5,b\n" * 4, True),
        ("0,1,2\n5,3,1\n", True),
    ],
)
def test_a_header_is_told_from_data(read, content, has_header):
    table = read(content)
    assert table.has_header == has_header
    assert len(table.cells) == content.count("\n") - has_header


@pytest.mark.parametrize("first", ["lost,lost", "n/a,N/A", "?,"])
def test_a_faulty_first_row_is_not_taken_for_units(read, first):
    assert len(read(f"a,b\n{first}\n1,2\n3,4\n5,6\n").cells) == 4


def test_r_leaves_the_row_names_out_of_its_header(read):
    table = read('"x" "y"\n"1" 0.5 "a"\n"2" 1.5 "b"\n"3" 2.5 "b"\n')
    assert table.cells.select("x", "y").rows() == [("0.5", "a"), ("1.5", "b"), ("2.5", "b")]


def test_a_known_name_keeps_a_single_column_whole(read):
    assert read("size\n1,5\n2,5\n", names=["Size"]).cells.rows() == [("1,5",), ("2,5",)]


def test_lines_count_through_quoted_breaks_and_blank_lines(read):
    assert read('a,b\n"x\ny",1\n\nz,2\n').lines.tolist() == [2, 5]


def test_faulty_rows_stay_and_spoil_no_others(read):
    table = read('a,b,c\n1,"open,3\n4,"x, y",6\n7,8\n1,2,3,4\n"a "b" c",2,3\n5,"z,7\n')
    assert table.lines.tolist() == [2, 3, 4, 5, 6, 7]
    assert table.surplus.tolist() == [0, 0, -1, 1, 0, 0]
    assert table.cells["b"].to_list() == ["open", "x, y", "8", "2", "2", "z"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_do_not_depend_on_where_the_parts_end(read, in_small_parts, encoding):
    rows = [(str(n), f"é{n}\nand, on" if n % 7 == 0 else f"é{n}", "") for n in range(1000)]
    file = io.StringIO()
    csv.writer(file).writerows([("n", "text", "gap"), *rows, ("", "", ""), ("Total", "", "")])
    table = read(file.getvalue().encode(encoding))
    assert table.cells.rows() == rows
    assert table.lines[-1] == 1001 + 143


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
def test_what_the_csv_module_writes_is_read_back(read, rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([("n", "left", "right"), *rows])
    assert read(file.getvalue()).cells.rows() == rows


@seeded
@given(st.text(' ,;\t"\n#a1.', min_size=1, max_size=30).map(str.encode) | st.binary(max_size=9))
def test_junk_below_a_table_spoils_none_of_its_rows(read, junk):
    rows = [(str(n), f"{n}.5", "uv"[n % 2]) for n in range(200)]
    content = "n,x,y\n" + "".join(",".join(row) + "\n" for row in rows)
    table = read(content.encode() + junk)
    assert table.cells.columns == ["n", "x", "y"]
    assert table.cells.rows()[:200] == rows


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-1", "+1", "-", "-0,5", "<=50K", "a,b"]
    notes = Notes()
    written = csv_text(pl.DataFrame({"=name": cells, "x": [-1.5] * len(cells)}), notes)
    header, *rows = csv.reader(io.StringIO(written))
    assert header == ["'=name", "x"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert {row[1] for row in rows} == {"-1.5"}
    assert "5 cells" in notes.lines()[0]


def test_a_row_is_written_on_one_line():
    assert csv_text(pl.DataFrame({"a": ["x\ny"]}), Notes(), with_header=False) == "x y\n"
