import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler, normalize

from softmargin._tables.features.column_types import MOST_CATEGORIES
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.encoding import UnreadCellWarning
from softmargin._tables.features.scaling import ScaledTarget, SparseScaler


def test_numbers_are_standardized_and_categories_one_hot():
    cells = pl.DataFrame({"x": ["1", " 3 ", "NA", "8"], "c": ["b", "a", "b", ""]})
    rows = TableEncoder().fit_transform(cells)
    standardized = StandardScaler().fit_transform([[1], [3], [3], [8]])[:, 0]
    np.testing.assert_allclose(rows[:, 0], standardized)
    # x is missing, c is b, c is a, c is missing
    assert rows[:, 1:].tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1]]


def test_text_pandas_and_polars_encode_alike(read):
    text = "x,flag,code,^odd.*$\n1.5,True,1,u\n,False,2,None\n0.1,TRUE,x,v\n7,False,,u\n"
    cells = read(text).cells
    encoder = TableEncoder().fit(cells)
    expected = encoder.transform(cells)
    for frame in pd.read_csv(io.StringIO(text)), pl.read_csv(io.StringIO(text)):
        np.testing.assert_array_equal(encoder.transform(frame), expected)
    # Without its one word, pandas reads `code` as floats.
    without_word = pd.read_csv(io.StringIO(text), skiprows=[3]).iloc[:, ::-1]
    np.testing.assert_array_equal(encoder.transform(without_word), expected[[0, 1, 3]])


def test_useless_columns_are_left_out():
    n = 2000
    cells = {
        "PassengerId": range(n),
        "acid": np.arange(n) % 700,
        "remark": [f"note {row}" for row in range(n)],
        "town": [f"t{row % 500}" for row in range(n)],
        "same": ["x"] * n,
        "blank": [""] * n,
    }
    encoder = TableEncoder().fit(pl.DataFrame(cells))
    used = [column["name"] for column in encoder.columns_ if column["kind"] != "unused"]
    assert used == ["acid", "town"]
    assert encoder.transform(pl.DataFrame(cells)[used]).shape == (n, 1 + 500)


def test_odd_cells_are_encoded_with_a_warning():
    encoder = TableEncoder().fit(pl.DataFrame({"x": [0, 1, 2], "c": ["a", "b", "a"]}))
    odd = pl.DataFrame({"X ": ["lost", "inf", "1e308"], "c": ["a", "new", "b"]})
    with pytest.warns(UnreadCellWarning) as caught:
        rows = encoder.transform(odd)
    assert rows.tolist() == [[0, 1, 0], [0, 0, 0], [1e12, 0, 1]]
    assert "2 cells with no readable number" in str(caught[0].message)
    assert "'new', at row 1" in str(caught[1].message)


def learned(cells, name="x"):
    frame = pl.DataFrame({name: list(map(str, cells)), "other": np.arange(len(cells)) % 2})
    return TableEncoder().fit(frame).columns_[0]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1, 2, 3, "n.d."], "number"),
        ([1, 2, 3, "lost"], "number"),
        ([*np.arange(30) / 4, *["<0.5"] * 20], "number"),
        (["$1,200.50", "$3", "$40"], "number"),
        ([1, 2, "3+"] * 9, "category"),
        (["2024-01-31", "1 Feb 2024", "3.2.2024", "2024/02/04", "soon"], "date"),
    ],
)
def test_a_few_words_do_not_decide_a_columns_type(cells, kind):
    assert learned(cells)["kind"] == kind


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("patient_id", [*range(20)] * 3),
        ("ID", [f"p{n % 20}" for n in range(60)]),
        ("No.", range(20)),
        ("PASSENGERID", range(20)),
    ],
)
def test_identifiers_are_left_out_even_if_they_repeat(name, cells):
    assert learned(cells, name)["reason"] == "an identifier"


def test_case_and_spaces_do_not_split_a_category_unless_it_is_a_code():
    cells = ["Male", "Male", "male", "Not said", "AA", "Aa", "aa"]
    encoder = TableEncoder().fit(pl.DataFrame({"x": cells}))
    assert encoder.columns_[0]["categories"] == ["Male", "AA", "Aa", "Not said", "aa"]
    rows = encoder.transform(pl.DataFrame({"x": ["MALE", "not  said", "aa", "Aa"]}))
    assert rows.argmax(axis=1).tolist() == [0, 3, 4, 2]


def test_thousands_of_levels_that_repeat_are_sparse_features_after_the_dense_ones():
    towns = np.random.default_rng(0).integers(3000, size=9000)
    frame = pl.DataFrame({"town": [f"t{town}" for town in towns], "x": towns % 7})
    encoder = TableEncoder()
    rows, names = encoder.fit_transform(frame), encoder.get_feature_names_out()
    repeats = np.bincount(towns)[towns] > 1
    assert sp.issparse(rows)
    assert (encoder.n_dense_, list(encoder.sources_[:2])) == (1, ["x", "town"])
    assert list(names[1:][rows[:, 1:].indices]) == [f"town=t{town}" for town in towns[repeats]]


def test_only_the_commonest_of_very_many_categories_are_used():
    column = learned([f"t{town}" for town in range(MOST_CATEGORIES + 5)] * 2)
    assert (len(column["categories"]), column["n_rare"]) == (MOST_CATEGORIES, 5)


def test_a_date_is_a_number_of_days_within_the_training_range():
    encoder = TableEncoder().fit(pl.DataFrame({"x": ["2024-01-01", "2024-01-05"]}))
    later = pl.DataFrame({"x": ["2 Jan 2024", "2024-01-04 12:00", "2030-01-01"]})
    assert encoder.transform(later)[:, 0] == pytest.approx([-0.5, 0.75, 1])


def test_absent_columns_and_arrays_are_refused():
    encoder = TableEncoder().fit(pl.DataFrame({"x": [0, 1], "y": [1, 0]}))
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'y'"):
        encoder.transform(pl.DataFrame({"x": [0]}))
    with pytest.raises(TypeError, match="by name"):
        encoder.transform(np.zeros((1, 2)))


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_scaling_does_not_depend_on_units(unit):
    X = np.random.default_rng(0).normal(5, 2, size=(20, 2))
    expected = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(TableEncoder().fit_transform(pl.DataFrame(X * unit)), expected)
    np.testing.assert_allclose(SparseScaler().fit_transform(X * unit).toarray(), expected)


def test_sparse_rows_stay_sparse_whatever_their_width():
    X = sp.csr_matrix(([3.0, 3.0, 5.0], ([0, 1, 2], [4, 4, 10**9])), shape=(6, 10**9 + 1))
    scaler = SparseScaler().fit(X)
    assert scaler.transform(X).toarray()[:4].tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]
    assert scaler.transform([[9, 0, 0, 0, 6]]).toarray().tolist() == [[2, 0]]


def test_rows_of_unit_length_are_left_alone():
    X = normalize(sp.random(30, 8, density=0.6, random_state=0, format="csr"))
    np.testing.assert_array_equal(SparseScaler().fit_transform(X).toarray(), X.toarray())


def test_a_scaled_target_follows_its_units():
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = X @ [1, 2]
    model = ScaledTarget(Ridge(fit_intercept=False))
    plain = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, 1e6 + 50 * y).predict(X), 1e6 + 50 * plain)


ODD_CELLS = {
    "number": [1.5, 2, "3", " 4.25 ", "$1,200.50", "5%", "1e3", "inf", None, "N/A", "lost", -0.0],
    "date": [
        *("2024-01-03", "2024-01-04 12:30:15.5", "2 Jan 2024", "2024-02-30", "", "soon", 7),
        *(date(2024, 1, 2), datetime(2024, 1, 2, 6), "2024-01-04T01:00:00+02:00", None, np.nan),
    ],
    "category": ["a", " A", "Not  said", "new", True, "TRUE", 1, 1.0, "+1", "none", None, "-"],
}


@pytest.mark.filterwarnings("ignore::softmargin._tables.features.encoding.UnreadCellWarning")
def test_a_dict_is_encoded_as_its_row_is_in_a_large_frame():
    train = {
        "number": [0, 1, 2, None],
        "date": ["2024-01-01", "2024-01-05", "2024-03-05", None],
        "category": ["a", "not said", "true", "1"],
    }
    encoder = TableEncoder().fit(train)
    frame = pd.DataFrame({name: cells * 10 for name, cells in ODD_CELLS.items()})
    expected, rows = encoder.transform(frame), frame.to_dict("records")
    np.testing.assert_array_equal(encoder.transform(rows), expected)
    for at in range(12):
        np.testing.assert_array_equal(encoder.transform(rows[at]), expected[[at]])
        np.testing.assert_array_equal(encoder.transform(frame[at : at + 1]), expected[[at]])
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'date'"):
        encoder.transform({"number": 1, "dait": "2024-01-01", "category": "a"})


def test_arrays_go_by_position():
    X = np.array([[0.5, "a"], [np.nan, "b"], [2.5, "a"]], dtype=object)
    encoder = TableEncoder().fit(X)
    assert list(encoder.get_feature_names_out()) == ["x0", "x0 is missing", "x1=a", "x1=b"]
    assert list(encoder.sources_) == ["x0", "x0", "x1", "x1"]
    frame = pl.DataFrame({"size": [0.5, None, 2.5], "kind": ["a", "b", "a"]})
    np.testing.assert_array_equal(encoder.transform(X), TableEncoder().fit_transform(frame))
    np.testing.assert_array_equal(encoder.transform(X), encoder.transform(frame))
    with pytest.raises(ValueError, match="X has 1 features"):
        encoder.transform(X[:, :1])


@pytest.mark.parametrize("n_copies", [1, 20])
def test_declared_categories_are_taken_literally(n_copies):
    cells = ["NA", "none", "0310", "310", "Ab", "ab", None] * n_copies
    frames = [
        pl.DataFrame({"x": pl.Series(cells, dtype=pl.Categorical)}),
        pd.DataFrame({"x": pd.Categorical(cells)}),
    ]
    encoders = [TableEncoder().fit(frame) for frame in frames]
    for encoder in *encoders, TableEncoder().fit({"x": cells}, categorical=["x"]):
        names = encoder.get_feature_names_out()[encoder.transform({"x": cells}).argmax(axis=1)]
        assert list(names) == [f"x={cell}" if cell else "x is missing" for cell in cells]


def test_dropped_columns_are_not_needed():
    encoder = TableEncoder(drop=["Leak"]).fit({"x": [0, 1], "leak": [1, 0]})
    assert encoder.transform({"x": 1}).tolist() == [[1]]
    with pytest.raises(ValueError, match="Cannot drop 'lake'"):
        TableEncoder(drop=["lake"]).fit({"x": [0, 1], "leak": [1, 0]})
