"""From a file to features and labels, for training and for a model."""

import numpy as np
import polars as pl
import pytest

from softmargin._runtime.errors import UnfittableError
from softmargin._tables.cells.labels import label_key
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.formats import text
from softmargin._tables.layout import records
from softmargin._tables.reading import Reading
from softmargin._workflow.data.dataset import read_for_model, read_training, stream_for_model
from softmargin._workflow.data.target import (
    CLASSIFICATION,
    REGRESSION,
    labeled_sample,
)


def column(*cells, separator=";"):
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "flags", "first"),
    [
        (["1,234", "0,5"], {}, "1.234"),
        (["1,234", "0.5"], {}, "1234"),
        (["1.234", "0,5"], {}, "1234"),
        (["1.234", "0.5", "Smith, J"], {}, "1.234"),
        (["1.234", "7,4", *["0.5"] * 20], {}, "1.234"),
        (["1,234", "7"], {"decimal": ","}, "1.234"),
        (["1,234", "7"], {"decimal": "."}, "1234"),
        (["01/02/2024", "25/12/2024"], {}, "2024-02-01"),
        (["01/02/2024", "12/25/2024"], {}, "2024-01-02"),
        (["01/02/2024"], {"dates": "dmy"}, "2024-02-01"),
    ],
)
def test_a_cell_with_two_readings_follows_its_training_file(saved, cells, flags, first):
    assert read_training(saved(column(*cells)), "y", Reading(**flags)).X["x"][0] == first


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1,234"], "line 3, column 'x': '1,234' can be read in two ways.*--decimal ,"),
        (["950", "1.200"], "line 3, column 'x': '1.200' can be read in two ways"),
        (["1.234", "0,5", "0.5"], "'0,5' on line 3 has a decimal comma, but '0.5' on line 4"),
        (["01/02/2024", "03/03/2024"], "line 2, column 'x'.*--dates dmy"),
        (["01/02/2024", "25/12/2024", "12/25/2024"], "--dates dmy"),
    ],
)
def test_true_ambiguity_is_refused_with_its_flag(saved, cells, message):
    with pytest.raises(ValueError, match=message):
        read_training(saved(column(*cells)), "y")


@pytest.mark.parametrize("cells", [("1.234", "2.345", "0,5"), ("1/2/24", "1/3/24", "25/1/24")])
def test_a_split_counts_only_if_its_own_rows_settle_the_reading(saved, cells):
    rows = labeled_sample(read_training(saved(column(*cells)), "y"), CLASSIFICATION)
    rows.check_reading(np.array([1, 2]))
    with pytest.raises(UnfittableError, match=r"Say it with --(decimal ,|dates dmy)"):
        rows.check_reading(np.array([0, 1]))


@pytest.mark.parametrize("training", [("1", "0.5"), ("1", "0,5"), ("1,234", "0.5"), ("25/1/24",)])
@pytest.mark.parametrize("cell", ["1.234", "1,234", "01/02/2024"])
@pytest.mark.parametrize(("own", "separator"), [";;", ";,", ",;"])
def test_other_rows_never_change_how_a_later_row_is_read(saved, training, cell, own, separator):
    layout = read_training(saved(column(*training, separator=own)), "y").layout

    def reading(*others):
        try:
            return read_for_model(saved(column(cell, *others, separator=separator)), layout).X[0, 0]
        except ValueError as error:
            return "refused" if "Give --" in str(error) else error

    found = {reading(other) for other in ("0.5", "0,5", "25/12/2024", "12/25/2024")}
    if (alone := reading()) == "refused":
        assert len(found - {"refused"}) == 2
    else:
        assert found == {alone, "refused"}


def test_a_late_batch_that_contradicts_an_early_one_is_refused(saved, monkeypatch):
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 512)
    monkeypatch.setattr(records, "_CELLS_AT_ONCE", 1)
    layout = read_training(saved(column("0.5")), "y").layout
    path = saved(column("1.234", *["7"] * 1000, "0,5"))
    batches = stream_for_model(path, layout, Reading(), ["x"], [])
    assert next(batches).X[0, 0] == "1.234"
    with pytest.raises(ValueError, match=r"line 2.*'0,5' on line 1003"):
        list(batches)


def test_labels_that_differ_in_case_or_spaces_are_one_class(saved):
    labels = ["not ill", "Not ill", "NOT  ILL", "Not ill", "notill.", "ill", "1.0", "+1"]
    data = read_training(saved("x,y\n" + "".join(f"1,{label}\n" for label in labels)), "y")
    sample = labeled_sample(data, CLASSIFICATION)
    assert sample.y.tolist() == ["Not ill"] * 5 + ["ill", "1", "1"]
    assert "'Not ill', 'not ill', 'NOT  ILL', 'notill.'" in sample.notes[0]
    later = read_for_model(saved("X,Y\n1,ILL\n1,not Ill\n1,other\n"), data.layout)
    assert later.labels.to_list() == ["ill", "Not ill", "other"]
    assert label_key(" NOT ill") == label_key("Not ill") != label_key("ill")


def test_a_group_column_is_set_aside(saved):
    path = saved("x,y,Patient\n1,a,P1\n2,,p2\n3,b,p 1\n4,b,7.0\n5,a,7\n")
    data = read_training(path, None, group="patient")
    assert (data.X.columns, data.layout.target) == (["x"], "y")
    assert labeled_sample(data, CLASSIFICATION).groups.tolist() == ["p1", "p1", "7", "7"]
    assert read_for_model(path, data.layout).groups.to_list() == data.groups.to_list()
    assert read_for_model(saved("x,y\n1,a\n"), data.layout).groups is None
    with pytest.raises(ValueError, match="line 3 has no value in column 'Patient'"):
        labeled_sample(read_for_model(saved("x,y,patient\n1,a,p\n2,b,\n"), data.layout), "")
    with pytest.raises(ValueError, match="is the target"):
        read_training(path, "y", group="Y")


@pytest.mark.parametrize("line", ["7,8", "7,8,9,10", "7,8,inf", "7,8,lost"])
def test_a_row_whose_label_cannot_be_read_is_counted_wrong_or_refused(saved, line):
    data = read_training(saved("a,b,y\n" + "1,2,3\n" * 5 + line + "\n1,2,\n"), "y")
    with pytest.raises(ValueError, match="line 7"):
        labeled_sample(data, REGRESSION)
    sample = labeled_sample(data, REGRESSION, count_unreadable=True)
    assert (len(sample.y), sample.n_unlabeled) == (6, 1)
    assert sample.unreadable.tolist() == [False] * 5 + [True]


def test_a_short_row_that_reaches_its_label_is_an_ordinary_row(saved):
    data = read_training(saved("y,a,b\nu,1,2\nv,3\nu,4,5\n"), "y")
    assert labeled_sample(data, CLASSIFICATION).X.rows() == [("1", "2"), ("3", ""), ("4", "5")]


@pytest.mark.parametrize(
    "later",
    [
        "1,red,a\n2,blue,b\n",
        "1,red\n2,blue\n",
        "Title,,\n,,\n1,red,a\n2,blue,b\n",
        "1,red,a,\n2,blue,b,\n",
    ],
)
def test_a_later_file_without_names_goes_by_position(saved, later):
    layout = read_training(saved("n,color,y\n1,red,a\n"), "y").layout
    expected = pl.DataFrame({"n": ["1", "2"], "color": ["red", "blue"]})
    assert read_for_model(saved(later), layout).X.equals(expected)


def test_names_that_are_numbers_are_recognized_in_a_later_file(saved):
    layout = read_training(saved("400,410,y\n1,2,3\n"), "y").layout
    assert read_for_model(saved("410,400\n6,5\n"), layout).X.rows() == [("5", "6")]


@pytest.mark.parametrize("name", ["*", "^a.*$", "literal"])
def test_a_name_is_never_a_pattern(saved, name):
    for target in name, "y":
        data = read_training(saved(f"{name};y\n1,5;25/1/24\n2,5;26/1/24\n;\n3;\n"), target)
        sample = labeled_sample(data, CLASSIFICATION)
        assert TableEncoder().fit_transform(sample.X)[:2, 0].argmax() == 1


def test_either_index_base_gives_the_same_rows(saved):
    from_zero, from_one = saved("1 0:5 2:7\n-1\n"), saved("1 1:5 3:7\n-1\n")
    for own, other, first_index in (from_zero, from_one, 1), (from_one, from_zero, 0):
        training = read_training(own, None)
        with pytest.raises(ValueError, match=f"--first-index {first_index}"):
            read_for_model(other, training.layout)
        later = read_for_model(other, training.layout, Reading(first_index=first_index))
        assert later.X.toarray().tolist() == training.X.toarray().tolist() == [[5, 0, 7], [0, 0, 0]]
