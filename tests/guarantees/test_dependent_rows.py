"""Groups, copies, and rows that come back to be certified on."""

import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._guarantees.dependence import fingerprints
from softmargin._guarantees.dependence.row_keys import row_keys
from softmargin._guarantees.holdout.splitting import checked_groups, group_splits

pytestmark = pytest.mark.filterwarnings("ignore:The model:UserWarning")


class Constant(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(X.shape[0] if hasattr(X, "shape") else len(X), self.classes_[0])


def replicates(n_groups, seed=0, size=5, noise=0.05):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(2, size=n_groups), np.repeat(np.arange(n_groups), size)
    X = (rng.normal(size=(n_groups, 8)) + 0.3 * y[:, None])[groups]
    return X + noise * rng.normal(size=X.shape), y[groups], groups + 1000 * seed


def labels(X):
    return np.arange(X.shape[0] if hasattr(X, "shape") else len(X)) % 2


def fitted(X, **arguments):
    return sm.fit_certified(Constant(), X, labels(X), **arguments)


def test_groups_turn_a_false_99_percent_into_the_truth():
    X, y, groups = replicates(100)
    fresh = replicates(4000, seed=1, size=1)[:2]
    by_row = sm.fit_certified(sm.SVC(C=100), X, y, independent=True)
    by_group = sm.fit_certified(sm.SVC(C=100), X, y, groups=groups)
    assert by_row.certificate.upper_bound < 0.05 < 0.35 < 1 - by_row.model.score(*fresh)
    assert by_group.certificate.upper_bound > 1 - by_group.model.score(*fresh)
    assert (by_group.certificate.unit, by_group.certificate.n_units) == ("group", 30)
    assert "each group counts equally" in str(by_group.certificate)


def test_each_held_out_group_gives_one_row_and_any_as_likely():
    names = np.repeat(np.arange(10), np.arange(1, 11))
    groups, chosen = checked_groups(names, len(names)), []
    for seed in range(400):
        splits = group_splits(groups, np.random.default_rng(seed))
        for training, held_out in splits:
            assert len(set(names[held_out])) == len(held_out) == 3
            assert set(training) == set(np.flatnonzero(~np.isin(names, names[held_out])))
        assert len(set(np.concatenate([names[rows] for _, rows in splits]))) == 9
        chosen += [row for _, held_out in splits for row in held_out]
    shares = np.bincount(chosen) / (0.9 * 400)
    np.testing.assert_allclose(shares, 1 / (names + 1), atol=0.08)


class Watchful(Constant):
    """Its first column is the group."""

    overlaps: ClassVar[list[bool]] = []

    def __init__(self, dial=0):
        self.dial = dial

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        self.overlaps.append(np.isin(X[:, 0], self.seen_).any())
        return super().predict(X)


@pytest.mark.parametrize("cv", [None, 3, KFold(4), LeaveOneGroupOut()], ids=str)
def test_a_search_gets_its_folds_by_group(cv):
    X, y, groups = replicates(10, size=3)
    Watchful.overlaps.clear()
    search = make_pipeline(GridSearchCV(Watchful(), {"dial": [0]}, cv=cv))
    fit = sm.fit_certified(search, np.c_[groups, X], y, groups=groups)
    assert len(Watchful.overlaps) > 15
    assert not any(Watchful.overlaps)
    assert repr(fit.model[-1].cv) == repr(cv)


def test_leave_one_out_gives_way_to_folds_by_group():
    X, y, groups = replicates(60)
    fit = sm.fit_certified(sm.KernelRidgeCV(gammas=[0.1]), X, y, groups=groups, miss_rate=0.5)
    assert (fit.model.criterion, fit.model.criterion_) == ("loo", "cv")
    assert fit.model.best_score_ < 0.3  # by row, R² is over 0.9


def test_probabilities_are_calibrated_on_other_groups():
    X, y, groups = replicates(100)
    model, fresh = sm.SVC(C=100, probability=True, random_state=0), replicates(500, seed=1, size=1)
    fit = sm.fit_certified(model, X, y, groups=groups)
    sureness = fit.predict_proba(fresh[0]).max(axis=1).mean()
    assert sureness == pytest.approx(fit.model.score(*fresh[:2]), abs=0.08)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "margin"}, "takes no groups"),
        ({"method": "support"}, "takes no groups"),
        ({"X_unlabeled": np.ones((5, 8))}, "takes no groups"),
        ({"groups": [1, 2]}, "one entry for each"),
        ({"groups": ["a"] * 49 + [None]}, "missing at row 49"),
        ({"groups": np.arange(50) % 3}, "30% of 3 groups"),
    ],
    ids=["margin", "support", "unlabeled", "length", "missing", "few"],
)
def test_refusals(arguments, message):
    X, y, groups = replicates(10)
    with pytest.raises(ValueError, match=message):
        sm.fit_certified(sm.SVC(), X, y, **{"groups": groups} | arguments)


def test_certify_wants_new_groups():
    X, y, groups = replicates(40)
    fit, (X, y, new) = sm.fit_certified(sm.SVC(), X, y, groups=groups), replicates(50, seed=1)
    assert sm.certify(fit, X, y, groups=new).n_units == 50
    with pytest.raises(ValueError, match=r"here again \(7\.0\)"):
        sm.certify(fit, X, y, groups=np.where(new == 1003, 7.0, new))
    with pytest.warns(UserWarning, match="fitted on groups|near twins") as caught:
        sm.certify(fit, X, y)
    assert sum("group" in str(each.message) for each in caught) == 2


def source(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    if kind == "continuous":
        return rng.normal(size=(n_rows, 6))
    if kind == "sparse":
        return sp.csr_array(rng.normal(size=(n_rows, 40)) * (rng.random((n_rows, 40)) < 0.2))
    if kind == "long tail":
        return rng.zipf(1.3, (n_rows, 1)).astype(float)
    return rng.integers(int(kind.split()[0]), size=(n_rows, 2)).astype(float)


@pytest.mark.parametrize("kind", ["continuous", "sparse", "long tail", "5 levels", "40 levels"])
def test_the_fits_own_rows_are_refused_in_any_order(kind, tmp_path):
    X = source(kind, 400, seed=0)
    with warnings.catch_warnings(action="ignore"):
        sm.save(sm.fit_certified(sm.LinearSVC(), X, labels(X)), tmp_path / "model")
    again = X[np.random.default_rng(1).permutation(400)]
    with pytest.raises(ValueError, match="fitted or chosen on"):
        sm.certify(sm.load(tmp_path / "model"), again, labels(again))


def test_they_are_known_after_rounding_and_among_fresh_rows():
    X, fresh = source("continuous", 300, seed=0), source("continuous", 300, seed=1)
    fit = fitted(X)
    forms = X.astype(np.float32), X.round(3), X[:20], sp.csr_array(X), np.r_[X[:200], fresh]
    for again in (*forms, X.tolist(), pd.DataFrame(X), pl.DataFrame(X)):
        with pytest.raises(ValueError, match="fitted or chosen on"):
            sm.certify(fit, again, labels(again))
    with pytest.warns(UserWarning, match="About 14% of these rows seem"):
        sm.certify(fit, np.r_[X[:50], fresh], np.arange(350) % 2)


def test_text_is_known_too():
    texts = [f"message {number}" for number in range(200)]
    fit = fitted(texts[:100])
    assert sm.certify(fit, texts[100:], labels(texts[100:])).n_units == 100
    with pytest.raises(ValueError, match="fitted or chosen on"):
        sm.certify(fit, texts[99::-1], labels(texts[:100]))


ODD_ROWS = {
    "ragged": lambda X: [list(row[: 2 + (row[0] > 0)]) for row in X],
    "records": lambda X: [{"a": row[0], "b": "text"} for row in X],
    "images": lambda X: X.reshape(-1, 2, 3),
    "gaps": lambda X: np.where(X > 1, [np.nan, np.inf, -np.inf, 1e308, 1e-320, 0], X),
    "pandas": lambda X: pd.DataFrame(
        {
            "number": X[:, 0],
            "whole": pd.array([None if x > 1 else int(9 * x) for x in X[:, 1]], dtype="Int64"),
            "day": pd.to_datetime(X[:, 2] * 1e3, unit="D"),
            "kind": pd.Categorical(np.where(X[:, 3] > 0, "a", None)),
        }
    ),
    "polars": lambda X: pl.DataFrame({"x": X[:, 0], "list": X.tolist(), "word": ["a"] * len(X)}),
}


@pytest.mark.parametrize("form", ODD_ROWS)
def test_rows_of_any_kind_are_known(form):
    X, convert = source("continuous", 200, seed=0), ODD_ROWS[form]
    fit = fitted(convert(X[:100]))
    assert "too good" not in str(sm.certify(fit, convert(X[100:]), labels(X[100:])))
    with pytest.raises(ValueError, match="fitted or chosen on"):
        sm.certify(fit, convert(X[70:20:-1]), labels(X[:50]))


def test_a_sample_of_the_keys_will_do(monkeypatch):
    monkeypatch.setattr(fingerprints, "_MOST_KEYS", 100)
    monkeypatch.setattr("softmargin._guarantees.dependence.row_keys._MOST_CELLS_KEPT", 1000)
    monkeypatch.setattr("softmargin._guarantees.dependence.row_keys._CELLS_AT_ONCE", 1000)
    X = source("continuous", 3000, seed=0)
    fit = fitted(X[:2000])
    assert len(fit._fingerprints["keys"]) == 100
    assert sm.certify(fit, X[2000:], labels(X[2000:])).n_units == 1000
    with pytest.raises(ValueError, match="fitted or chosen on"):
        sm.certify(fit, X[1500:2000], labels(X[:500]))


@pytest.mark.parametrize("kind", ["2 levels", "5 levels", "15 levels", "40 levels", "long tail"])
def test_fresh_rows_that_repeat_by_chance_pass_without_a_word(kind):
    for n_rows in 40, 400:
        fit = fitted(source(kind, n_rows, seed=0))
        for seed in range(1, 16):
            fresh = source(kind, (n_rows // 8, n_rows, 3 * n_rows)[seed % 3], seed)
            assert "fitted or chosen" not in str(sm.certify(fit, fresh, labels(fresh)))


def test_copies_are_grouped_and_chance_is_not_blamed():
    X = source("continuous", 200, seed=0)
    copied = fitted(np.r_[X, X[:100]]).certificate
    assert (copied.unit, copied.n_units) == ("distinct row", 60)
    assert "of new distinct rows" in str(copied)
    assert fitted(np.r_[X, X[:100]], groups=np.arange(300)).certificate.n_units == 60
    quiet = [fitted(source(kind, 400, seed=0)) for kind in ("continuous", "5 levels", "sparse")]
    assert {fit.certificate.unit for fit in [*quiet, fitted(X[:, :1])]} == {"row"}


def test_keys_never_change_since_model_files_hold_them():
    rows = np.array([[1.0, 0.0, -2.5], [0.0, 1.0, -2.5], [-0.0, 0.0, 0.0]])
    assert (
        row_keys(rows).tolist()
        == row_keys(sp.csr_array(rows)).tolist()
        == [9741223232076495544, 5382686612268355967, 0]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_baseline_counts_groups_alike_whatever_rows_are_drawn(seed):
    groups = np.r_[np.repeat(np.arange(10), 2), np.repeat([10, 11], 50)]
    y = np.r_[np.zeros(12), np.tile([0, 1], 4), np.ones(100)]
    X = source("continuous", len(y), seed)
    for estimator, claim in (Constant(), {}), (sm.SVR(), {"tolerance": 0.5}):
        fit = sm.fit_certified(estimator, X, y, groups=groups, random_state=seed, **claim)
        assert fit.certificate.baseline == pytest.approx((4 * 0.5 + 2) / 12)


def test_a_few_old_rows_are_noticed_in_a_small_sample():
    X, fresh = source("continuous", 100, seed=0), source("continuous", 60, seed=1)
    fit = fitted(X)
    with pytest.warns(UserWarning, match="About 10% of these rows seem"):
        sm.certify(fit, np.r_[X[:7], fresh, -fresh[:3]], np.arange(70) % 2)
    with pytest.raises(ValueError, match="about 40% of these rows"):
        sm.certify(fit, np.r_[X[:8], fresh[:12]], np.arange(20) % 2)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_columns_that_go_by_name_are_known_in_any_order(library):
    frame = getattr(pytest.importorskip(library), "table" if library == "pyarrow" else "DataFrame")
    a, b, c = source("continuous", 100, seed=0).T[:3]
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), Constant())
    fit = sm.fit_certified(model, frame({"a": a, "b": b, "c": c}), labels(a))
    for again in {"c": c, "b": b, "a": a}, {"new": -a, "a": a, "b": b, "c": c}:
        with pytest.raises(ValueError, match="fitted or chosen on"):
            sm.certify(fit, frame(again), labels(a))
    assert "could not be checked" in str(sm.certify(fit, frame({"a": a, "b": b}), labels(a)))


def test_certify_says_when_it_cannot_know_the_groups():
    (X, y, groups), fit = replicates(20, seed=1), fitted(source("continuous", 50, seed=0))
    certificate = sm.certify(fit, X[:, :6], y, groups=groups)
    assert "cannot tell whether they are new" in str(certificate)
    assert "No row of these groups" in repr(certificate)


def test_copies_of_a_rare_class_are_noticed():
    X, y = source("continuous", 300, seed=0), np.where(np.arange(300) < 15, "ill", "well")
    rows = np.r_[np.arange(300), np.arange(15)]
    copied = sm.fit_certified(Constant(), X[rows], y[rows]).certificate
    assert (copied.unit, copied.n_units) == ("distinct row", 90)
    assert (
        sm.fit_certified(Constant(), source("15 levels", 300, seed=0), y).certificate.unit == "row"
    )
