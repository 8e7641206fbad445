"""What must not matter, how a fit ends, and what is refused."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import softmargin as sm
from softmargin import kernels
from softmargin._gram.low_rank import KernelFeatures
from softmargin._runtime.deadline import Deadline
from tests.nystrom.problems import MACHINES, cut_rows, scores, target_for, uneven_weights, waves

each = pytest.mark.parametrize
each_kind = each("kind", MACHINES)


def fitted_scores(kind, X, quantity, weights=None, **settings):
    model = kind(**{"n_centers": 30, "random_state": 0} | settings)
    return scores(model.fit(X, target_for(kind, quantity, 3), weights), X)


@parametrize_with_checks([kind() for kind in MACHINES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_kind
@each("forgetful", [False, True])
def test_shards_change_nothing_but_rounding(kind, forgetful, monkeypatch):
    X, quantity = waves(3000)
    quantity, weights = np.sort(quantity), uneven_weights(len(X))
    weights[:800] = 0
    whole = fitted_scores(kind, X, quantity + (weights == 0), weights, n_centers=120)
    cut_rows(monkeypatch, 749, forgetful=forgetful)
    cut = fitted_scores(kind, X, quantity + (weights == 0), weights, n_centers=120)
    assert_allclose(cut, whole, atol=1e-5)


@each_kind
def test_threads_change_nothing_and_the_seed_draws_the_centers(kind):
    X, quantity = waves(6000)
    one, two = (fitted_scores(kind, X, quantity, n_centers=100, n_jobs=n) for n in (1, 2))
    assert_array_equal(one, two)
    assert (
        np.abs(fitted_scores(kind, X, quantity, n_centers=100, random_state=1) - one).max() > 0.01
    )


@each_kind
def test_the_cache_saves_kernel_values_and_changes_nothing(kind):
    X, quantity = waves(600)
    counts, results = [], []

    def kernel(A, B):
        counts[-1] += len(A) * len(B)
        return kernels.RBF(0.5)(A, B)

    for cache_size in (0, 0.08, 1):
        counts.append(0)
        results.append(fitted_scores(kind, X, quantity, kernel=kernel, cache_size=cache_size))
    assert_allclose(results[1:], [results[0]] * 2, atol=1e-9)
    assert counts[0] > counts[1] > counts[2]


@each_kind
def test_the_container_changes_nothing(kind):
    X, quantity = waves()
    X = np.c_[np.round(8 * X), np.zeros((len(X), 20))]
    expected = fitted_scores(kind, X, quantity)
    arrays = np.asfortranarray(X), X.repeat(2, 1)[:, ::2], X.astype("f2"), X.astype("i1")
    others = sp.csc_array(X), sp.csr_matrix(X, dtype="f4"), pd.DataFrame(X), X.tolist()
    for A in (*arrays, *others):
        assert_allclose(fitted_scores(kind, A, quantity), expected, atol=1e-9)
    for first, second in ((X, sp.csr_array(X)), (sp.csr_array(X), X)):
        model = kind(n_centers=30, random_state=0).fit(first, target_for(kind, quantity, 3))
        assert_allclose(scores(pickle.loads(pickle.dumps(model)), second), expected, atol=1e-9)


@each_kind
def test_an_offset_in_the_rows_costs_no_precision(kind):
    X, quantity = waves()
    far = fitted_scores(kind, X + 1.7e9, quantity)
    assert_allclose(far, fitted_scores(kind, X, quantity), atol=1e-9)


@each(("offset", "unit"), [(1e9, 1), (0, 1e-50), (0, 1e50)])
def test_the_targets_origin_and_unit_do_not_matter(offset, unit):
    X, y = waves()
    moved = fitted_scores(sm.NystromRidge, X, offset + unit * y)
    assert_allclose((moved - offset) / unit, fitted_scores(sm.NystromRidge, X, y), atol=1e-6)


@each("container", [np.array, sp.csr_array])
def test_gamma_scale_counts_a_row_by_its_weight(container):
    X, y = waves()
    weights = np.arange(len(X)) % 3
    model = sm.NystromRidge(n_centers=5).fit(container(X), y, weights)
    assert model.gamma_ == pytest.approx(1 / (3 * X.repeat(weights, axis=0).var()))


@each(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("u1", "C")])
def test_a_memory_map_is_not_copied(dtype, order, tmp_path):
    X = np.random.default_rng(0).integers(0, 9, (30_000, 400), np.uint8)
    np.save(tmp_path / "X.npy", X.astype(dtype, order))
    mapped, y = np.load(tmp_path / "X.npy", mmap_mode="r"), X[:, 0] / 9
    model = sm.NystromRidge(n_centers=3, cache_size=0, n_jobs=1).fit(mapped[:50], y[:50])
    tracemalloc.start()
    try:
        model.fit(mapped, y).predict(mapped)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * X.size / 4
    assert_array_equal(model.centers_, X[model.center_indices_])


def test_a_rare_class_has_centers_and_is_found():
    X, quantity = waves(8000)
    y = np.where(quantity > 0, "high", "low")
    X[-3:], y[-3:] = 30 + X[-3:] / 10, "odd"
    model = sm.NystromSVC(C=10, n_centers=120, gamma=0.3, random_state=0).fit(X, y)
    assert {7997, 7998, 7999} <= set(model.center_indices_)
    assert_array_equal(model.predict(X) == "odd", y == "odd")


def test_rows_and_classes_of_no_weight_are_absent():
    X, quantity = waves()
    y, weights = target_for(sm.NystromSVC, quantity, 4), uneven_weights(len(X))
    weights[y == 0] = 0
    kept = (weights > 0) & (y != 3)
    model = sm.NystromSVC(gamma=1, class_weight={3: 0}).fit(X, y, weights)
    expected = sm.NystromSVC(gamma=1).fit(X[kept], y[kept], weights[kept])
    assert model.classes_.tolist() == [1, 2]
    assert kept[model.center_indices_].all()
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-8)


@each("kernel", ["rbf", "linear"])
def test_rows_or_targets_that_are_all_alike(kernel):
    X, y = waves()
    assert_allclose(sm.NystromRidge(kernel=kernel).fit(0 * X, y).predict(X * 0), y.mean())
    assert_allclose(sm.NystromRidge(kernel=kernel).fit(X, 0 * y + 0.1).predict(X), 0.1)
    model = sm.NystromSVC(kernel=kernel).fit(0 * X, y > 1)
    assert_allclose(model.decision_function(0 * X), 2 * np.mean(y > 1) - 1)


@each_kind
@each("n_looks", [0, 4, 12])
def test_time_may_run_out_at_any_point(kind, n_looks, monkeypatch):
    looks = iter(range(10**9))
    monkeypatch.setattr(Deadline, "passed", property(lambda _: next(looks) >= n_looks))
    X, quantity = waves(3000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(n_centers=200, max_time=100).fit(X, target_for(kind, quantity))
    assert np.isfinite(scores(model, X)).all()
    assert model.fit_status_ == 1
    assert model.duality_gap_ > model.tol


@each_kind
def test_ctrl_c_ends_a_fit_and_leaves_the_last_one(kind, monkeypatch):
    X, quantity = waves(20_000)
    y, calls, tile = target_for(kind, quantity), [], KernelFeatures.tile
    model = kind(n_centers=100, n_jobs=2).fit(X[:200], y[:200])
    expected = scores(model, X[:10])

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return tile(*arguments)

    monkeypatch.setattr(KernelFeatures, "tile", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(calls) < 8
    assert_array_equal(scores(model, X[:10]), expected)


def test_what_rounding_prevents_is_not_called_converged():
    X, y = waves()
    with pytest.warns(ConvergenceWarning, match="rounding error.*lower C"):
        sm.NystromSVC(tol=1e-40, C=1e4).fit(X, y > 0)
    X[:, 0] = 1e8 * X[:, 1] + X[:, 0]  # the kernel's values cannot show what the target follows
    with pytest.warns(ConvergenceWarning, match="Scale the features, raise alpha"):
        sm.NystromRidge(kernel="linear").fit(X, y)


@each(
    ("settings", "message"),
    [
        ({"kernel": kernels.Sigmoid(1, 1)}, "not positive semidefinite"),
        ({"kernel": lambda A, B: -A @ B.T}, "not positive semidefinite"),
        ({"kernel": "poly", "degree": 900, "gamma": 9}, "overflows float64"),
        ({"kernel": "precomputed"}, "'kernel' parameter"),
        ({"C": 1e300}, "C times the total weight"),
        ({"class_weight": {0: 0}}, r"only the classes \[1\]"),
        ({"class_weight": {0: -1}}, "not negative"),
    ],
    ids=range(7),
)
def test_refusals(settings, message):
    X, quantity = waves()
    model = sm.NystromSVC(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X, (quantity > 0) * 1)
    assert not hasattr(model, "classes_")


def test_bad_values_and_sizes_are_named():
    X, y = waves()
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        sm.NystromRidge().fit(np.asfortranarray(X), y)
    X = np.arange(1e6)[:, None]
    with pytest.raises(MemoryError, match=r"1,000,000 centers.*Lower n_centers"):
        sm.NystromRidge(n_centers=10**6).fit(X, X[:, 0])
