"""`fit`, `predict` and `certify` on files as people save them."""

import json

import polars as pl
import pytest

from softmargin._guarantees.holdout.splitting import row_splits
from softmargin._tables.formats import text
from softmargin._tables.layout import records

QUICK = "--model", "linear", "--set", "C=1", "--json"


@pytest.fixture
def in_small_parts(monkeypatch):
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 4096)
    monkeypatch.setattr(records, "_CELLS_AT_ONCE", 1)


def save(rows, path, form):
    if form == "german":
        content = rows.write_csv(separator=";", decimal_comma=True, null_value="n.d.")
        path.write_bytes(f"Garten;;;\n\n{content}".encode("utf-16"))
    elif form == "xlsx":
        rows.write_excel(path)
    elif form == "parquet":
        rows.write_parquet(path)
    else:
        rows.write_csv(path)
    return path


@pytest.mark.parametrize("form", ["german", "xlsx", "parquet"])
def test_a_saved_form_gives_the_clean_files_results(run, garden, tmp_path, form):
    rows = garden(100).drop("kind")
    clean, other = save(rows, tmp_path / "a.csv", "csv"), save(rows, tmp_path / "b.xlsx", form)
    fits = [run("fit", path, *QUICK, "-o", f"{path}.model") for path in (clean, other)]
    first, second = (json.loads(fit.stdout)["certificate"] for fit in fits)
    assert first == second
    pairs = [(model, data) for model in (clean, other) for data in (clean, other)]
    assert len({run("predict", f"{model}.model", data).stdout for model, data in pairs}) == 1


def test_predict_writes_a_line_for_each_row_however_odd(run, files, tmp_path):
    lines = [
        "5000,1,clay,3",
        "5000,inf,peat,?",
        "5000",
        "1,2,clay,3,4",
        ",,,",
        '"5,1,sand,3',
        "1,1,x,1",
    ]
    rows = "".join(f"{n},{line}\n" for n, line in enumerate(lines))
    (tmp_path / "new").write_text("n,Rain,SUN ,soil,age\n" + rows)
    result = run("predict", files / "kind.model", tmp_path / "new", "--keep", "n")
    written = [line.split(",") for line in result.stdout.splitlines()[1:]]
    assert [int(n) for n, _ in written] == list(range(len(lines)))
    assert {answer for _, answer in written} == {"short", "tall"}
    for place in "'inf', on line 3", "line 4 has 2 cells", "line 5 has 6 cells", "on line 7":
        assert place in result.stderr


def test_batches_give_the_answers_and_notes_of_the_whole(run, files, request):
    command = "predict", files / "kind.model", files / "kind-fresh.csv", "--keep", "id"
    whole = run(*command)
    request.getfixturevalue("in_small_parts")
    in_parts = run(*command)
    assert (in_parts.stdout, in_parts.stderr) == (whole.stdout, whole.stderr)


def test_a_late_failure_leaves_the_old_output(run, files, tmp_path, in_small_parts):
    rows = "5000;1.5;clay;3\n" * 2000 + "5000;1,234;clay;3\n" + "5000;0,5;clay;3\n" * 2000
    (tmp_path / "new").write_text("rain;sun;soil;age\n" + rows)
    (tmp_path / "out").write_text("precious")
    command = "predict", files / "kind.model", tmp_path / "new"
    assert run(*command, status=2).stdout.count("\n") > 1000  # it had begun to write
    assert "--decimal" in run(*command, "-o", tmp_path / "out", status=2).stderr
    assert (tmp_path / "out").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2
    assert run(*command, "--decimal", ",").stdout.count("\n") == 4002


@pytest.mark.parametrize("regression", [False, True], ids=["classes", "quantities"])
@pytest.mark.usefixtures("fixed_splits")
def test_held_out_rows_that_cannot_be_read_count_as_errors(run, tmp_path, regression):
    def write(name, offset, spoiled):
        lines = [f"{row % 2 + (row + offset) / 1e5},{row % 2}" for row in range(100)]
        for row in spoiled:
            lines[row] = "0.5,inf" if regression else lines[row] + ",stray"
        (tmp_path / name).write_text("\n".join(["x,y", *lines]))
        return tmp_path / name

    claim = ["--tolerance", 0.4] if regression else []
    two_of_each = [row for _, held_out in row_splits(100, 0) for row in held_out[:2]]
    fit = run("fit", write("train", 0, two_of_each), *QUICK, *claim, "-o", tmp_path / "model")
    certificate = json.loads(fit.stdout)["certificate"]
    assert (certificate["n_units"], certificate["estimate"]) == (30, pytest.approx(2 / 30))
    again = run("certify", tmp_path / "model", write("fresh", 200, [5, 6, 7]), "--json")
    certificate = json.loads(again.stdout)["certificate"]
    assert (certificate["n_units"], certificate["estimate"]) == (100, pytest.approx(0.03))


def test_fit_lists_all_that_it_cleaned(run, garden, tmp_path):
    rows = garden(60).drop("size").cast(pl.String).with_columns(day=pl.lit("25/12/2023"))
    rows[0, "kind"], rows[1, "soil"] = rows[0, "kind"].upper(), rows[1, "soil"].title()
    rows[2, "rain"], rows[4, "sun"], rows[5, "kind"] = "5,000.5", "lost", None
    rows[list(range(6, 30)), "day"] = "2024-01-05"
    content = "Garden survey\n" + rows.write_csv().replace("\n10,", "\n,,,,,,\n10,")
    (tmp_path / "data").write_text(content)
    account = json.loads(run("fit", tmp_path / "data", "--target", "kind", *QUICK).stdout)
    assert account["columns"]["dates"] == ["day"]
    assert account["columns"]["left_out"] == {"id": "an identifier"}
    notes = "\n".join(account["notes"])
    for part in (
        *("1 line above the table", "1 empty row (first on line 13)", "1 row with no label"),
        *("'5,000.5' as 5000.5", "'25/12/2023' as 2023-12-25", "'lost', on line 7"),
        *(repr(rows[0, "kind"]), "'age' has 2 missing values"),
    ):
        assert part in notes
