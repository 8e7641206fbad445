"""Estimators on Dask input, against the same estimators on the same rows in memory."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask.sizeof import sizeof
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import softmargin as sm
from softmargin._runtime.cluster import pieces
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._runtime.cluster.selection import order_statistics
from tests.cluster.rows import classes, lazy, never_twice, of_unknown_sizes, quantities

TIGHT = sm.LinearSVC(tol=1e-10)


def assert_same_weights(first, second, atol=1e-7):
    assert_array_equal(first.classes_, second.classes_)
    assert_allclose(first.coef_, second.coef_, atol=atol)
    assert_allclose(first.intercept_, second.intercept_, atol=atol)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 100, "fit_intercept": False},
        {"class_weight": "balanced", "intercept_scaling": 5},
        {"class_weight": {1: 4.0}},
    ],
    ids=str,
)
def test_linear_svc_has_the_local_optimum(n_classes, settings):
    X, y = classes(n_classes=n_classes)
    weights = np.random.default_rng(1).integers(0, 3, len(y)) * (np.arange(len(y)) >= 60.0)
    model = clone(TIGHT).set_params(**settings)
    found = clone(model).fit(lazy(X), lazy(y), lazy(weights))
    assert_same_weights(found, model.fit(X, y, weights))


def test_a_fit_takes_a_few_passes_a_step(monkeypatch):
    passes, plain = [], Pieces._run
    monkeypatch.setattr(Pieces, "_run", lambda *given: passes.append(1) or plain(*given))
    X, y = classes()
    assert sm.LinearSVC().fit(lazy(X), y).n_iter_ == sm.LinearSVC().fit(X, y).n_iter_ == 4
    assert len(passes) <= 20


def test_a_class_without_weight_is_dropped():
    X, y = classes(n_classes=4)
    model = clone(TIGHT).set_params(class_weight={0: 0.0})
    for weights in np.ones(len(y)), 1.0 * (y != 2):
        assert_same_weights(clone(model).fit(lazy(X), y, weights), model.fit(X, y, weights))


def test_wide_sparse_rows_are_solved_by_products():
    rng = np.random.default_rng(0)
    X = sp.random_array((400, 600), density=0.01, format="csr", random_state=rng)
    y = X @ rng.normal(size=600) > 0
    model = sm.LinearSVC(C=0.1, tol=1e-8)
    found = clone(model).fit(lazy(sp.csr_matrix(X), (0.5, 1)), y)
    assert_same_weights(found, model.fit(X, y), atol=1e-5)


def test_a_large_offset_is_solved_without_squaring_the_condition_number():
    X, y = classes()
    X += 1e6
    found, local = sm.LinearSVC().fit(lazy(X), y), sm.LinearSVC().fit(X, y)
    assert_allclose(found.decision_function(X), local.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [sm.NystromSVC(n_centers=40), sm.NystromRidge(n_centers=40)],
    ids=["NystromSVC", "NystromRidge"],
)
def test_low_rank_machines_have_the_local_optimum(model):
    is_classifier = isinstance(model, sm.NystromSVC)
    X, y = classes(n_classes=3) if is_classifier else quantities()
    model = clone(model).set_params(random_state=0, tol=1e-9)
    found, local = clone(model).fit(of_unknown_sizes(X), lazy(y, (0.4, 1))), model.fit(X, y)
    assert set(found.center_indices_) == set(local.center_indices_)
    method = "decision_function" if is_classifier else "predict"
    assert_allclose(getattr(found, method)(lazy(X)).compute(), getattr(local, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    "as_dask",
    [
        lambda X, y: (of_unknown_sizes(X), of_unknown_sizes(y)),
        lambda X, y: (of_unknown_sizes(X), lazy(y, np.linspace(0.1, 1, 8))),
        lambda X, y: (da.from_array(X, chunks=(500, 3)), da.from_array(y[:, None], chunks=70)),
        lambda X, y: (lazy(X), y.tolist()),
        lambda X, y: (lazy(X), dd.from_pandas(pd.Series(y), npartitions=3)),
    ],
    ids=["unknown sizes", "as many partitions", "cut columns", "list", "series"],
)
def test_rows_are_paired_by_position(as_dask):
    X, y = classes()
    assert_same_weights(clone(TIGHT).fit(*as_dask(X, y)), clone(TIGHT).fit(X, y))


@pytest.fixture
def frame():
    X, y = classes()
    return pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["no", "yes"])[y])


def test_a_filtered_frame_keeps_its_names_and_words(frame):
    rows = dd.from_pandas(frame, npartitions=6)
    rows, frame = rows.map_partitions(lambda part: part[part.index >= 300]), frame[300:]
    found = clone(TIGHT).fit(rows[list("abcd")], rows["kind"])
    local = clone(TIGHT).fit(frame[list("abcd")], frame["kind"])
    assert_same_weights(found, local)
    assert found.feature_names_in_.tolist() == list("abcd")
    predicted = found.predict(rows[list("abcd")])
    assert_array_equal(predicted.compute(), local.predict(frame[list("abcd")]))
    with pytest.raises(ValueError, match="feature names should match"):
        found.predict(rows[list("bacd")]).compute()


def test_features_and_labels_share_one_shuffle(frame):
    rows = dd.from_pandas(frame, npartitions=4).shuffle("a", shuffle_method="tasks")
    local = clone(TIGHT).fit(frame[list("abcd")], frame["kind"])
    assert_same_weights(clone(TIGHT).fit(rows[list("abcd")], rows["kind"]), local)


def test_labels_that_may_have_parted_from_their_rows_are_refused(frame):
    rows = dd.from_pandas(frame, npartitions=4)
    turned = rows["kind"].map_partitions(lambda labels: labels[::-1])
    with pytest.raises(ValueError, match="index of its targets or weights in another order"):
        sm.LinearSVC().fit(rows[list("abcd")], turned)
    rows = rows.shuffle("a", shuffle_method="disk")
    with pytest.raises(ValueError, match="X and y come from separate shuffles"):
        sm.LinearSVC().fit(rows[list("abcd")].values, (rows["kind"] == "no").astype(bool).values)


def test_a_source_that_does_not_repeat_itself_is_refused():
    X, y = classes()
    with pytest.raises(ValueError, match="same rows in another order"):
        sm.LinearSVC().fit(never_twice(X), y)


def test_rows_beyond_memory_are_read_again_in_each_pass(monkeypatch):
    X, y = classes()
    reads = []
    source = lazy(X, (1,)).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    kept = clone(TIGHT).fit(source, y)
    n_reads = len(reads)
    monkeypatch.setattr(pieces, "total_memory", lambda: X.nbytes)
    streamed = clone(TIGHT).fit(source, y)
    assert len(reads) - n_reads > n_reads + streamed.n_iter_
    assert_same_weights(streamed, kept, atol=0)


def test_predictions_are_lazy_and_outlive_a_refit():
    X, y = classes(n_classes=3)
    model = sm.LinearSVC().fit(X, y)
    expected = model.decision_function(X), model.predict(X)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("It computed something.")):
        found = model.decision_function(lazy(X)), model.predict(lazy(X))
    assert found[0].chunks == (lazy(X).chunks[0], (3,))
    model.fit(X, 2 - y)
    assert_allclose(found[0].compute(), expected[0])
    assert_array_equal(found[1].compute(), expected[1])
    with pytest.raises(NotFittedError):
        sm.LinearSVC().predict(lazy(X))


@pytest.mark.parametrize("model", [sm.LinearSVC(), sm.NystromRidge(n_centers=10)], ids=str)
def test_scores_are_scikit_learns(model):
    X, y = classes()
    y = y if isinstance(model, sm.LinearSVC) else np.c_[y + 1e6, X[:, 0]]
    model, weights = clone(model).fit(X, y), np.arange(len(y)) // 100
    found = model.score(of_unknown_sizes(X), of_unknown_sizes(y), weights)
    assert found == pytest.approx(model.score(X, y, weights), rel=1e-9)


def spoiled(values, row, value):
    values = values.astype(float)
    values[row] = value
    return lazy(values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda X, y: (spoiled(X, 70, np.nan), y), "begins at row 60: X contains NaN at row 10"),
        (lambda X, y: (lazy(X), spoiled(y, 70, np.nan)), "begins at row 60: y contains NaN"),
        (lambda X, y: (lazy(X), spoiled(y, 70, 0.5)), "Unknown label type"),
        (lambda X, y: (lazy(X), y, spoiled(y, 70, -1)), "Negative values in sample_weight"),
        (lambda X, y: (lazy(X), y, 0), "at least one non-zero"),
        (lambda X, y: (lazy(X), lazy(y[1:])), "y has 1,199 rows, but X has 1,200"),
        (lambda X, y: (lazy(X), 0 * y), "only one class"),
        (lambda X, y: (lazy(X[:0]), y[:0]), "no rows"),
        (lambda X, y: (lazy(X[:, 0]), y), "but is 1-dimensional"),
        (lambda X, y: (lazy(X), None), "y is needed"),
        (lambda X, y: (dask.delayed(X), y), "or data frame, not Delayed"),
        (lambda X, y: (X, lazy(y)), "X must be a Dask array"),
        (lambda X, y: (lazy(X * 1e80), y), "would overflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_changes_nothing(arguments, message):
    model = sm.LinearSVC()
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*arguments(*classes()))
    assert vars(model) == vars(sm.LinearSVC())


@pytest.mark.parametrize(
    "setting", [{"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}], ids=str
)
def test_other_linear_problems_are_refused_by_name(setting):
    X, y = classes()
    with pytest.raises(ValueError, match=f"On Dask input LinearSVC needs {min(setting)}="):
        sm.LinearSVC(**setting).fit(lazy(X), y)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_a_fit_that_is_cut_short_says_so(limit):
    X, y = classes()
    with pytest.warns(ConvergenceWarning, match=min(limit)):
        sm.LinearSVC(**limit).fit(lazy(X), y)


def test_only_dasks_own_collections_count_as_dask_input():
    class Container(np.ndarray):
        def __dask_graph__(self):
            return None

    X, y = classes()
    assert_same_weights(sm.LinearSVC().fit(X.view(Container), y), sm.LinearSVC().fit(X, y))


def test_dask_sees_the_size_of_what_it_must_spill():
    X, y = classes()
    assert X.nbytes + y.nbytes <= sizeof(Part(X, y)) < 1.1 * (X.nbytes + y.nbytes)


def test_order_statistics_are_exact():
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    close = 1 + np.arange(50) * np.finfo(float).eps
    values = rng.permutation([*values, *close, *values[:20], 0.0, 5e-324, np.inf, -np.inf])
    ranks = [0, len(values) - 1, *range(3, len(values), 11)]
    found = order_statistics(Pieces.of_values(np.split(values, [0, 7, 300])), ranks)
    assert found == np.sort(values)[ranks].tolist()


def test_nothing_imports_dask_without_dask_input():
    script = (
        "import sys, numpy as np, softmargin as sm;"
        "X = np.random.default_rng(0).normal(size=(60, 2)); y = X[:, 0] > 0;"
        "fit = sm.fit_certified(sm.LinearSVC(), X, y); sm.margin_bounds(fit, X, y);"
        "sm.KernelRidgeCV(alphas=[1], gammas=[1]).fit(X, X[:, 0]); sm.NystromSVC;"
        "sys.exit(any(name in sys.modules for name in ('dask', 'distributed')))"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=600).returncode == 0
