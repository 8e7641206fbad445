"""Files as R, Stata, pandas, Weka, Orange, Qualtrics and GEO write them."""

import datetime as dt
import gzip
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import softmargin as sm
from softmargin._auto.models import CLASSIFICATION, REGRESSION
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.reading import Reading
from softmargin._workflow.data.cluster_paths import matching_files
from softmargin._workflow.data.dataset import read_for_model, read_training
from softmargin._workflow.data.target import labeled_sample, marked_if_classes

pytestmark = pytest.mark.filterwarnings("ignore:.*:UserWarning")

N = 60
U, V = np.random.default_rng(3).normal(size=(2, N)).round(3).tolist()
KIND = ["ill", "well"] * (N // 2)
PLAIN = pl.DataFrame({"u": U, "v": V, "kind": KIND})


def rows(pattern, **columns):
    """One line for each row. `i` is its number from 1, and short lists repeat."""
    columns = {"i": range(1, N + 1), "u": U, "v": V, "kind": KIND} | columns
    each = ({name: own[at % len(own)] for name, own in columns.items()} for at in range(N))
    return "".join(pattern.format(**cells) + "\n" for cells in each)


def classes(path, target=None, **flags):
    sample = labeled_sample(read_training(path, target, Reading(**flags)), CLASSIFICATION)
    return {sample.spellings[key]: n for key, n in sample.class_counts.items()}


def arff(declared, body):
    return f"@relation r\n@attribute u real\n@attribute y {declared}\n@data\n{body}"


BODY = rows("{u},{v},{kind}")
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in (1, 2, 3))
SAME_TABLE = {
    "questions": f"u,v,kind\nHow tall?,How old?,How are you?\n{IMPORT_IDS}\n{BODY}",
    "types and roles": "u\tv\tkind\ncontinuous\tc\td\n\t\tclass\n" + BODY.replace(",", "\t"),
    "a second level of names": "u,v,kind\nblood,urine,outcome\n" + BODY,
    "names after a hash": "# u v kind\n" + BODY.replace(",", " "),
    "row names": '"u" "v" "kind"\n' + rows('"{i}" {u} {v} "{kind}"'),
    "resampled row names": '"u" "v" "kind"\n' + rows('"7.{i}" {u} {v} "{kind}"'),
    "single quotes": "u,v,kind\n" + rows("{u},{v},'{kind}'"),
    "aligned, then a tab": "u v kind\n" + rows('{u:<8}{v:<9}\t"{kind}"'),
    "a unit after each number": "u,v,kind\n" + rows("{u} kg,{v}mm,{kind}"),
    "runs of commas in ARFF": "@relation r\n@attribute u real\n@attribute v real\n"
    "@attribute kind {ill well}\n@data\n" + rows("{u},,{v},{kind}"),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_each_way_of_saving_gives_the_same_table(saved, name):
    assert sm.read_table(saved(SAME_TABLE[name])).rows() == PLAIN.rows()


def test_row_names_above_an_empty_last_column(saved):
    text = '"u"\t"kind"\t"note"\n' + rows('"{i}"\t{u}\t"{kind}"\t')
    assert classes(saved(text), "kind") == Counter(KIND)


def test_a_lone_row_is_read_as_the_training_file_was(saved):
    layout = read_training(saved(SAME_TABLE["row names"]), None).layout
    found = read_for_model(saved('"u" "v"\n"1" 0.25 4\n'), layout).X
    assert found.select("u", "v").row(0) == ("0.25", "4")


def test_a_quotation_mark_after_a_backslash_stays_in_its_cell(saved):
    text = "u,note,kind\n" + rows('{u},"{note}",{kind}', note=["", "ok", r"said \"no\", twice"])
    assert sm.read_table(saved(text))["note"][2] == 'said "no", twice'
    assert classes(saved(text)) == Counter(KIND)


def test_names_that_are_numbers(saved):
    numbered = pd.DataFrame(np.c_[U, V, np.arange(N) % 2]).to_csv()
    assert sm.read_table(saved(numbered))["1"].to_list() == V
    years = read_training(saved("site,1999,2000\n" + rows("s{i},{u},{v}")), "2000")
    assert labeled_sample(years, REGRESSION).y.tolist() == V


@pytest.mark.parametrize(
    "labels",
    [["BB", "Bb", "bb"], ["x", "X", "y", "Y"], ["EU", "NA", "SA"], ["071", "0071", "8"]],
    ids=" ".join,
)
def test_no_real_class_is_merged_or_dropped(saved, labels):
    found = classes(saved("u,v,y\n" + rows("{u},{v},{y}", y=labels)))
    assert found == dict.fromkeys(labels, N // len(labels))


def test_a_rare_misspelling_is_mended_unless_labels_are_literal(saved):
    path = saved("u,y\n" + rows("{u},{kind}") + "1,Well\n")
    assert classes(path) == {"ill": 30, "well": 31}
    assert classes(path, literal=["y"]) == {"ill": 30, "well": 30, "Well": 1}


@pytest.mark.parametrize(("gap", "flags"), [(".", {}), (".b", {}), ("-9", {"missing": ["-9"]})])
def test_a_mark_among_numbers_is_a_gap(saved, gap, flags):
    path = saved("x,y\n" + rows("{x},{y}", x=[gap, 1.5, 2, 7], y=[1, 2, gap]))
    assert classes(path, **flags) == {"1": 20, "2": 20}
    assert sm.read_table(path, **flags)["x"].head(4).to_list() == [None, 1.5, 2, 7]


def test_ticked_boxes_are_no_decimals(saved):
    ticks = ["1", "2", "1,2", "2,4", "1,2,4"]
    table = sm.read_table(saved("u,pets,y\n" + rows('{u},"{pets}",{kind}', pets=ticks)))
    assert table["pets"].head(5).to_list() == ticks


@pytest.mark.parametrize("values", [["NA", "none", "some"], ["0.5", "1.5", "2.5"]], ids=" ".join)
def test_a_declared_list_is_classes(saved, values):
    path = saved(arff("{" + ",".join(values) + "}", rows("{u},{y}", y=values)))
    data = read_training(path, None)
    assert marked_if_classes(data.labels, data.layout).dtype == pl.Categorical
    assert classes(path) == dict.fromkeys(values, 20)


def test_a_sparse_row_omits_the_first_declared_value(saved):
    assert classes(saved(arff("{ill well}", rows("{{0 {u}{y}}}", y=["", ",1 well"])))) == Counter(
        KIND
    )


def test_the_declared_output_is_the_target(saved):
    top = "@relation r\n@attribute y {ill, well}\n@attribute u real [-4, 4]\n@outputs y\n@data\n"
    assert classes(saved(top + rows("{kind}, {u}"))) == Counter(KIND)


def test_parquet_text_is_text_and_a_saved_index_is_no_target(tmp_path):
    frame = pd.DataFrame({"zip": ["0420", "420"] * 30, "u": U, "kind": KIND})
    frame.set_index(pd.Index(np.arange(N) * 3, name="tube")).to_parquet(tmp_path / "f")
    assert classes(tmp_path / "f") == Counter(KIND)
    assert sm.read_table(tmp_path / "f").head(2).rows() == [
        ("0420", U[0], "ill"),
        ("420", U[1], "well"),
    ]


def test_rare_parquet_types(tmp_path):
    columns = {
        "seen": pa.array([0, 3_600_000], pa.timestamp("ms", tz="+05:30")),
        "until": pa.array([1, 2**31 - 1], pa.date32()),
        "sum": pa.array([Decimal("1.25"), Decimal("-3")], pa.decimal256(50, 2)),
    }
    pq.write_table(pa.table(columns), tmp_path / "f")
    assert sm.read_table(tmp_path / "f").rows() == [
        (dt.datetime(1970, 1, 1, 0), dt.date(1970, 1, 2), 1.25),
        (dt.datetime(1970, 1, 1, 1), None, -3),
    ]


def test_a_folder_gives_every_parquet_file_but_those_of_unfinished_jobs(tmp_path):
    wanted = ["a.parq", "b.pq", "year=1/c.parquet"]
    for name in [*wanted, "_temporary/0/d.parquet", ".e.parquet", "_SUCCESS"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert matching_files(tmp_path) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2019-07", dt.date(2019, 7, 1)),
        ("2019-Q3", dt.date(2019, 7, 1)),
        ("07MAR2019:10:30:00", dt.datetime(2019, 3, 7, 10, 30)),
        ("08:30", 30_600),
        ("1:30:15 PM", 48_615),
    ],
)
def test_further_spellings_of_time(saved, cell, value):
    assert sm.read_table(saved(f"when,u\n{cell},1\n{cell},2\n"))["when"][0] == value


def test_a_sheets_times_are_those_of_its_csv_file(saved, tmp_path):
    times = [dt.time(6 + at % 12, at) for at in range(N)]
    frame = PLAIN.with_columns(start=pl.Series(times))
    frame.write_excel(tmp_path / "book.xlsx")
    text = "u,v,kind,start\n" + rows("{u},{v},{kind},{start:%H:%M}", start=times)
    sheet, csv = (read_training(path, "kind").X for path in (tmp_path / "book.xlsx", saved(text)))
    encoded = TableEncoder().fit_transform(sheet)
    np.testing.assert_array_equal(encoded, TableEncoder().fit_transform(csv))
    assert np.corrcoef(encoded[:, 2], [60 * t.hour + t.minute for t in times])[0, 1] > 0.9999


def test_a_sheets_elapsed_times_can_be_the_target(tmp_path):
    hours = np.arange(N) * 0.75
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["u", "took"])
        sheet.write_column(1, 0, U)
        sheet.write_column(1, 1, hours / 24, book.add_format({"num_format": "[h]:mm:ss"}))
    found = labeled_sample(read_training(tmp_path / "book.xlsx", "took"), REGRESSION)
    np.testing.assert_allclose(found.y, 3600 * hours)


def test_libsvm_text_may_have_blanks_after_its_colons(saved):
    data = read_training(saved(rows("{y} 1:{u:7.3f} 2:{v:7.3f}", y=[1, -1])), None)
    np.testing.assert_array_equal(data.X.toarray(), np.c_[U, V])


@pytest.mark.parametrize("text", [rows("3, 8 1:{u} 2:{v}"), "60 2 2\n" + rows("1 1:{u} 2:{v}")])
def test_other_sparse_text_is_refused_by_line(saved, text):
    with pytest.raises(ValueError, match="line 1"):
        read_training(saved(text), None)


def test_a_clock_time_is_no_index(saved):
    assert classes(
        saved(rows("2021-03-04 11:{i:02}\t{u}\t{kind}").replace(":60", ":00"))
    ) == Counter(KIND)


GENES = np.random.default_rng(0).normal(8, 1, (40, 12)).round(2)
SAMPLES = [f"GSM{at}" for at in range(12)]


def line(*cells):
    return "\t".join(map(str, cells)) + "\n"


MEASURED = "".join(line(f"{at}_at", *values) for at, values in enumerate(GENES))
GENE_TABLES = {
    "plain": line("gene", *SAMPLES) + line("state", *KIND[:12]) + MEASURED,
    "series matrix": '!Series_title\t"Study"\n\n'
    + line("!Sample_characteristics_ch1", *(f'"state: {kind}"' for kind in KIND[:12]))
    + "!series_matrix_table_begin\n"
    + line("ID_REF", *SAMPLES)
    + MEASURED
    + "!series_matrix_table_end\n",
}


@pytest.mark.parametrize("name", GENE_TABLES)
def test_samples_in_columns_are_turned_or_refused(saved, name):
    path = saved(GENE_TABLES[name])
    for target in None, "state":
        with pytest.raises(ValueError, match="--transpose"):
            read_training(path, target)
    table = sm.read_table(path, transpose=True)
    assert table["state"].to_list() == KIND[:12]
    np.testing.assert_array_equal(table.drop("state").to_numpy(), GENES.T)


def test_a_small_file_that_expands_without_end_is_refused(saved, monkeypatch):
    monkeypatch.setattr("softmargin._tables.formats.text.MOST_EXPANDED", 10**5)
    with pytest.raises(ValueError, match="give it uncompressed"):
        sm.read_table(saved(gzip.compress(b"a,b\n" + b"1,2\n" * 10**6)))


def test_an_endless_line_is_refused(saved, monkeypatch):
    monkeypatch.setattr("softmargin._tables.formats.text.LONGEST_LINE", 1000)
    with pytest.raises(ValueError, match="line 2 is longer"):
        sm.read_table(saved("a,b\n" + "x" * 5000))


def test_a_stray_cell_in_a_sheets_far_corner_is_left_out(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([PLAIN.columns, *PLAIN.rows()]):
            sheet.write_row(at, 0, row)
        sheet.write("XFD1048576", "x")
    assert sm.read_table(tmp_path / "book.xlsx").rows() == PLAIN.rows()
