import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.identifiers import is_running_number
from softmargin._tables.features.outliers import TargetScale
from softmargin._tables.features.scaling import ScaledTarget, SparseScaler
from softmargin._workflow.data.dataset import read_training
from softmargin._workflow.data.review import far_target_notes, odd_cells

N = 1000
CLEAN = {
    "normal": lambda random: random.normal(40, 12, N),
    "long tail": lambda random: random.lognormal(0, 1.5, N),
    "counts": lambda random: random.poisson(4, N),
    "percent up to 99": lambda random: random.integers(0, 100, N),
    "mostly zero": lambda random: random.exponential(1, N) * (random.random(N) < 0.05),
    "rare flag": lambda random: 99 * (random.random(N) < 0.01),
    "two clusters": lambda random: random.normal(0, 1, N) + 1000 * (random.random(N) < 0.4),
}


def column(kind, seed=0):
    return CLEAN[kind](np.random.default_rng(seed)).astype(float)


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_columns_are_standardized_exactly(kind):
    X = np.column_stack([column(kind, seed) for seed in range(10)])
    expected = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(TableEncoder().fit_transform(X), expected, atol=1e-12)
    assert all(TargetScale.of(y).usable(y).all() for y in X.T)


@pytest.mark.parametrize("kind", ["normal", "counts", "mostly zero"])
@pytest.mark.parametrize("codes", [[99999], [-999], [998, 999], [-99, 9999.99], [1e30]])
@pytest.mark.parametrize("count", [4, 400])
def test_sentinels_are_encoded_as_gaps_are(kind, codes, count):
    coded, empty = column(kind), column(kind)
    coded[:count], empty[:count] = np.resize(codes, count), np.nan
    expected = TableEncoder().fit_transform(empty[:, None])
    np.testing.assert_array_equal(TableEncoder().fit_transform(coded[:, None]), expected)


@pytest.mark.parametrize("kind", ["normal", "counts"])
@pytest.mark.parametrize("count", [1, 10, 50])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("scaler", [TableEncoder, SparseScaler])
def test_far_outliers_leave_the_other_values_their_spread(kind, count, sign, scaler):
    x = column(kind)
    x[:count] = sign * np.random.default_rng(1).uniform(1e4, 1e7, count)
    rows = sp.csr_matrix(scaler().fit_transform(x[:, None])).toarray()[:, 0]
    assert 0.55 < rows[count:].std() <= 1
    assert np.abs(rows).max() < 7
    assert (sign * rows[:count]).min() > (sign * rows[count:]).max()


def test_a_date_that_stands_for_never_does_not_flatten_the_others():
    dates = [f"2024-03-{1 + row % 28:02}" for row in range(99)] + ["9999-12-31"]
    assert TableEncoder().fit_transform(pl.DataFrame({"end": dates}))[:-1].std() > 0.9


@pytest.mark.parametrize("wild", [99999, -9999, 3.7e6])
def test_wild_targets_are_not_learned_from(wild):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X @ [1, 2]
    expected = ScaledTarget(Ridge()).fit(X[5:], y[5:]).predict(X)
    y[:5] = wild
    np.testing.assert_allclose(ScaledTarget(Ridge()).fit(X, y).predict(X), expected)


def test_a_large_far_group_of_targets_is_real():
    y = column("normal") + 1e5 * (np.arange(N) < 100)
    assert TargetScale.of(y).usable(y).all()


def test_notes_give_column_and_line(tmp_path):
    values = np.random.default_rng(0).normal(size=(100, 4)).round(3)
    values[[3, 7], 0], values[10, 1], values[20, 3] = 99999, 4321, -999
    pl.DataFrame(values, schema=list("abcy")).write_csv(path := tmp_path / "data.csv")
    data = read_training(path, "y")
    encoder = TableEncoder().fit(data.X)
    sentinel, clipped = odd_cells(encoder, data)
    assert sentinel.startswith("Column 'a' has 2 likely sentinels")
    assert sentinel.endswith("(first '99999.0', on line 5).")
    assert clipped.startswith("Column 'b' has 1 far outlier, clipped")
    assert clipped.endswith("on line 12).")
    assert "'y' has 1 likely sentinel (first '-999.0', on line 22)" in far_target_notes(data)[0]

    values[30, 2] = 99999
    pl.DataFrame(values, schema=list("abcy")).write_csv(path)
    assert "Column 'c' has 1 far outlier" in odd_cells(encoder, read_training(path, "y"))[-1]


@pytest.mark.parametrize(
    ("counter", "n_sampled"),
    [
        (np.arange(1, 21), 16),
        (np.arange(1, 215), 64),
        (np.arange(1000, 9000, 10), 500),
        (np.r_[1:200, 50_001:50_200], 300),
        (np.arange(10**6), 20_000),
        (np.r_[0:300, 0:6], 306),
    ],
)
def test_a_sample_of_a_counter_is_a_running_number(counter, n_sampled):
    sample = np.random.default_rng(0).permutation(counter)[:n_sampled]
    frame = pl.DataFrame({"weight": sample, "x": np.arange(n_sampled) % 3})
    assert TableEncoder().fit(frame).columns_[0]["reason"] == "a running number"


def test_measurements_are_seldom_taken_for_running_numbers():
    random = np.random.default_rng(0)
    sizes = [(n, spread) for n in (12, 30, 100, 1000) for spread in (3, 10, 30, 300, 1e4, 1e6)]
    found = [is_running_number(random.normal(0, s, n).round()) for n, s in sizes * 50]
    assert np.mean(found) < 0.005
