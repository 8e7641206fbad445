"""Rows and cells that look like something else: data like totals, codes like numbers."""

import io

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from softmargin._cli import app
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.formats import text
from softmargin._tables.formats.writing import csv_text
from softmargin._tables.layout import records
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading
from softmargin._workflow.data.dataset import read_for_model, read_training, stream_for_model
from softmargin._workflow.data.review import known_categories, odd_cells

TRAINING = "grade,a,b,y\ngood,1,2,u\naverage,3,4,v\nvery good,5,6,u\naverage,7,8,v\n"


@pytest.fixture(scope="module")
def lines_to_predict(saved):
    data = read_training(saved(TRAINING), "y")
    known = known_categories(TableEncoder().fit(data.X))

    def lines(content):
        batches = stream_for_model(saved(content), data.layout, Reading(), ["a"], [], known)
        return [line for batch in batches for line in batch.lines.tolist()]

    return lines


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        pytest.param("grade,a,b\ngood,1,2\ngood,1,2\nAverage,1,2\n", [2, 3, 4], id="like a mean"),
        pytest.param("grade,a,b\ngood,1,2\n\nvery good,,\n", [2, 4], id="like a footnote"),
        pytest.param("good,,\ngood,1,2\n", [1, 2], id="like a title"),
        pytest.param("id,a,b\nP1,-,-\nP2,1,2\nP3,1,2\nP4,1,2\n", [2, 3, 4, 5], id="like units"),
        pytest.param('grade,a,b\ngood,1,2\n",1,2\nx,3,4\n",5,6\n', [2, 3, 4, 5], id="ditto"),
        pytest.param('a,b,grade\n1,2,good\n1,2,"\n3,4,"\n', [2, 3, 4], id="ditto last"),
        pytest.param('a,b,grade\n1,2,"x, y\nz, w, v"\n', [2], id="a real line break"),
        pytest.param("grade,a,b\ngood,1,2\ngood,1,2\nTotal,2,4\n", [2, 3, 4], id="like a total"),
    ],
)
def test_each_row_of_data_is_predicted(lines_to_predict, content, lines):
    assert lines_to_predict(content) == lines


def test_long_rows_are_judged_alike_wherever_the_batches_end(lines_to_predict, monkeypatch):
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 512)
    monkeypatch.setattr(records, "_CELLS_AT_ONCE", 1)
    content = "grade,a,b\n" + "good,1,2\n" * 1000 + "good,1,2,remark\n" * 50
    assert lines_to_predict(content) == list(range(2, 1052))


@pytest.mark.parametrize(
    ("ending", "n_rows"),
    [("Mean,4,5,\nSD,2.6,2.6,\nn,4,4,\n", 4), ("SD,2,2,\n", 5), ("mean,9,9,u\n", 5)],
    ids=["statistics", "a state", "a labeled row"],
)
def test_only_summaries_are_cut_from_the_end(saved, ending, n_rows):
    data = read_training(saved(TRAINING + ending), "y")
    assert len(data.X) == len(read_for_model(saved(TRAINING + ending), data.layout).X) == n_rows


def test_a_name_too_few_never_shifts_the_columns_in_silence(saved):
    data = read_training(saved('"x","y"\n"1",5,"u"\n"2",6,"v"\n'), "y")
    assert data.X["x"].to_list() == ["5", "6"]
    assert "row names" in data.notes[0]
    with pytest.raises(ValueError, match="line 2 has 3 cells, not 2"):
        read_training(saved("x,y\n1.5,u,checked\n2.5,v,checked\n3.5,u,redo\n"), "y")


def test_a_separator_too_many_is_noted_although_the_last_cell_is_empty(saved):
    data = read_training(saved("y,x,remark\nu,1,\nv,2,5,\nu,3,\n"), "y")
    assert "an empty extra cell in 1 row (first on line 3)" in data.notes[0]


def test_predict_says_where_its_lines_stop_following_the_file(saved, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, list(map(str, words)))

    model, training = tmp_path / "model", saved("x,y\n" + "1,u\n2,v\n" * 10)
    run("fit", training, "-o", model, "--model", "linear", "--set", "C=1")
    result = run("predict", model, saved("x,z\n1,0\n\n2,0\n"))
    assert result.stdout.split() == ["prediction", "u", "v"]
    assert "Line 3 begins no row" in result.stderr
    assert "begins no row" not in run("predict", model, saved("\nx,z\n1,0\n2,0\n\n")).stderr


def test_nominal_codes_in_arff_are_categories(saved):
    head = "@relation r\n@attribute site {1,2,3}\n@attribute n numeric\n@attribute y {1,2,3}\n"
    data = read_training(saved(head + "@data\n1,1,1\n2,2,2\n3,3,3\n"), None)
    encoder = TableEncoder().fit(data.X, categorical=data.categorical)
    assert [column["kind"] for column in encoder.columns_] == ["category", "number"]
    assert encoder.transform(pl.DataFrame({"site": [3], "n": [2]})).tolist() == [[0, 0, 1, 0]]


def test_parquet_as_pandas_saves_it(saved):
    months = pd.period_range("1970-02", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "bin": pd.interval_range(0, 3), "y": list("uvu")})
    frame.set_axis([7, 2, 5]).to_parquet(file := io.BytesIO())
    data = read_training(saved(file.getvalue()), None)
    assert data.labels.to_list() == ["u", "v", "u"]
    assert data.X["month"].to_list() == ["1", "2", "3"]


def test_the_index_that_dask_saves_is_not_the_target(saved):
    frame = pl.DataFrame({"x": [1.5, 2.5, 0.5], "y": list("uvu"), "__null_dask_index__": [0, 1, 2]})
    frame.write_parquet(file := io.BytesIO())
    assert read_training(saved(file.getvalue()), None).labels.to_list() == ["u", "v", "u"]


def test_month_first_is_never_ignored(saved):
    with pytest.raises(ValueError, match=r"line 2: --dates mdy does not apply to '01\.02\.2024'"):
        read_training(saved("x,y\n01.02.2024,u\n"), "y", Reading(dates="mdy"))


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["45%", "50", "55%"], "'45%' is divided by 100, but '50' on line 3 is not"),
        (["45%", "0.5", "55%"], None),
        (["+", "-", ""], "If it is a value"),
        (["none", "mild", "NA"], "If it is a value"),
        (["none", "mild", "none"], None),
    ],
)
def test_a_doubtful_reading_is_pointed_out(saved, cells, warning):
    data = read_training(saved("x,y\n" + "".join(f"{cell},u\n" for cell in cells)), "y")
    notes = " ".join(data.notes + odd_cells(TableEncoder().fit(data.X), data))
    assert warning in notes if warning else "mixes" not in notes and "If it" not in notes


def test_no_formula_begins_where_another_locale_would_split_a_cell():
    cells = ["a;=1+1", "a\t@SUM(1)", "a;-cmd|x", "\uff1d1+1", "a;-5", "a; b"]
    written = csv_text(pl.DataFrame({"x": cells}), Notes(), with_header=False).splitlines()
    assert written == ["a;'=1+1", "a\t'@SUM(1)", "a;'-cmd|x", "'\uff1d1+1", "a;-5", "a; b"]
