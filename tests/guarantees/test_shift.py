"""`CertifiedFit.check_rows`: no false alarms, and the right columns when rows differ."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.stats import fisher_exact
from sklearn.dummy import DummyClassifier

import softmargin as sm
from benchmarks.different_rows import SOURCES, n_alarms
from softmargin._guarantees.shift import _log_p

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def patients(n, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "visit": (np.datetime64(f"{2020 + seed}-01-01") + np.arange(n)).astype(str),
            "row": np.arange(n) + 10_000 * seed,
            "code": [f"P{seed}-{each}" for each in range(n)],
            "glucose": random.normal(120, 15, n),
            "dose": random.choice([0.1, 0.2, 0.3], n),
            "ward": random.choice(["north", "south"], n),
        }
    )


def fitted(X, **options):
    y = np.random.default_rng(0).integers(0, 2, X.shape[0])
    return sm.fit_certified(DummyClassifier(), X, y, **options)


@pytest.fixture(scope="module")
def fit():
    return fitted(patients(400, 0))


@pytest.mark.parametrize("source", SOURCES)
def test_rows_from_the_same_source_are_seldom_called_different(source):
    alarms = n_alarms(source, n_training=300, sizes=(1, 30, 600), n_fits=5, n_files=4)
    assert sum(alarms.values()) <= 3  # of 60; four or more would be 3% likely at a rate of 2%


def test_later_dates_new_identifiers_and_other_types_are_no_difference(fit):
    new = patients(300, 1)
    for rows in new, new.cast(pl.String), new.cast({"dose": pl.Float32}), new.to_pandas()[::-1]:
        check = fit.check_rows(rows)
        assert (check.differs, check.n_rows) == (False, 300)


@pytest.mark.parametrize("n", [1, 10, 1000])
@pytest.mark.parametrize(
    "change",
    [pl.col("glucose") / 18, pl.col("ward").str.head(1), pl.lit(None, pl.Float64).alias("dose")],
    ids=["unit", "codes", "empty"],
)
def test_the_changed_column_is_named(fit, n, change):
    check = fit.check_rows(patients(n, 1).with_columns(change))
    assert list(check.columns) == [name := change.meta.output_name()]
    assert "does not apply" in str(check)
    assert repr(name) in str(check)


def test_a_shift_within_the_range_is_found_with_its_direction(fit):
    check = fit.check_rows(patients(300, 1).with_columns(pl.col("glucose") + 10))
    assert check.columns == {"glucose": "more higher values"}


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sp.csr_array])
def test_columns_without_names_go_by_position(form):
    X, new = np.random.default_rng(0).normal(size=(2, 200, 4))
    fit = fitted(form(X) if form is sp.csr_array else X)
    assert not fit.check_rows(form(new)).differs
    assert list(fit.check_rows(form(new * [1, 1, 10, 1])).columns) == [2]


def test_many_rows_of_one_new_group_count_as_one():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    fit = fitted(
        random.normal(size=(60, 3))[groups] + random.normal(0, 0.1, (300, 3)), groups=groups
    )
    new = 1 + random.normal(0, 0.1, (500, 3))
    assert not fit.check_rows(new, groups=np.zeros(500)).differs
    assert fit.check_rows(new, groups=np.arange(500)).differs


def test_the_summary_is_saved_and_holds_no_cell(fit, tmp_path):
    sm.save(
        fit.__class__(sm.SVC().fit([[0], [1]], [0, 1]), fit.certificate, _summary=fit._summary),
        tmp_path / "m",
    )
    rows, saved = patients(400, 0), (tmp_path / "m").read_bytes()
    assert not any(cell.tobytes() in saved for cell in rows["glucose"].to_numpy())
    assert b"north" not in saved
    assert b"P0-" not in saved
    assert sm.load(tmp_path / "m").check_rows(rows.with_columns(glucose=5.0)).differs


def test_the_p_value_is_a_close_upper_limit_on_fishers():
    for k, m, j, n in [(0, 99, 1, 1), (30, 300, 20, 50), (200, 300, 10, 40), (5, 20, 900, 1000)]:
        side = "greater" if j / n > k / m else "less"
        exact = fisher_exact([[j, n - j], [k, m - k]], side).pvalue
        ours = np.exp(_log_p(np.array([k / m]), m, np.array([j / n]), n))[0]
        assert exact * (1 - 1e-9) <= ours <= 1.05 * exact


def test_rows_that_cannot_be_compared_are_refused(fit):
    with pytest.raises(ValueError, match="lack the column 'glucose'"):
        fit.check_rows(patients(5, 1).drop("glucose"))
    with pytest.raises(ValueError, match="give a data frame"):
        fit.check_rows(np.zeros((5, 6)))
    with pytest.raises(ValueError, match="groups has 2 entries"):
        fit.check_rows(patients(5, 1), groups=[1, 2])
