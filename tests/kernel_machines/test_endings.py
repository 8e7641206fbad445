"""Refusals, limits and interruptions."""

import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import softmargin as sm
from softmargin._runtime import jit
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.qp import rounds as qp_rounds
from softmargin._solvers.qp.descent import Descent
from tests.kernel_machines.problems import (
    MACHINES,
    coefficients,
    overlapping,
    rbf,
    scores,
    target_for,
)


def test_nan_is_named_by_row_and_column():
    X, _, y = overlapping()
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 7, column 2 \('c'\)"):
        sm.SVC().fit(pd.DataFrame(X, columns=list("abc")), y)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"y": np.zeros(80)}, "only one class"),
        ({"y": np.r_[np.arange(79) % 2, np.nan]}, "y contains NaN or infinity at row 79"),
        ({"sample_weight": np.zeros(80)}, "non-zero"),
        ({"sample_weight": np.r_[np.nan, np.ones(79)]}, "sample_weight contains NaN"),
        ({"sample_weight": np.arange(80) == 0}, "only one class"),
    ],
)
def test_a_refused_fit_leaves_the_last_model(changes, complaint):
    X, _, y = overlapping()
    model = sm.SVC().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=complaint):
        model.fit(**{"X": X[:, :2], "y": y} | changes)
    assert_array_equal(model.decision_function(X), before)


def test_an_asymmetric_matrix_is_averaged_with_a_warning():
    X, _, y = overlapping()
    K, skew = rbf(X, X), np.subtract.outer(X[:, 0], X[:, 0])
    with pytest.warns(UserWarning, match="not symmetric"):
        model = sm.SVC(kernel="precomputed").fit(K + skew, y)
    assert_allclose(coefficients(model), coefficients(sm.SVC(gamma=0.5).fit(X, y)), atol=1e-2)


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("n", [80, 3200])
@pytest.mark.usefixtures("each_method")
def test_max_iter(kind, n):
    X, quantity, labels = overlapping(n=n)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = kind(max_iter=5).fit(X, target_for(kind, quantity, labels))
    assert (np.sum(model.n_iter_), model.fit_status_) == (5, 1)


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("n_looks", [0, 3, 12])
def test_time_may_run_out_at_any_point(kind, n_looks, monkeypatch):
    monkeypatch.setattr("softmargin._gram.binding._LARGEST_SMALL_SET", 0)
    looks = iter(range(10**9))
    monkeypatch.setattr(Deadline, "passed", property(lambda _: next(looks) >= n_looks))
    X, quantity, labels = overlapping(n=3200)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(max_time=100).fit(X, target_for(kind, quantity, labels))
    monkeypatch.undo()
    assert np.isfinite(scores(model, X)).all()
    assert model.fit_status_ == 1


@pytest.mark.parametrize(
    ("n", "n_classes", "owner", "name"),
    [(20_000, 2, Descent, "_smo_round"), (3000, 12, qp_rounds, "advance")],
)
def test_ctrl_c_ends_a_fit_on_all_threads(n, n_classes, owner, name, monkeypatch):
    X, _, y = overlapping(n=n, n_classes=n_classes)
    model, rounds = sm.SVC(n_jobs=2).fit(X[:100], y[:100]), []
    one_round = getattr(owner, name)

    def interrupted(*arguments):
        rounds.append(1)
        if len(rounds) == 2:
            raise KeyboardInterrupt
        return one_round(*arguments)

    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(rounds) < 6
    assert model.shape_fit_ == (100, 3)


def test_ctrl_c_during_compilation_is_kept_until_after_it():
    reached = []

    def compiling():
        with jit._interrupts_deferred():
            signal.raise_signal(signal.SIGINT)
            reached.append(True)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiling()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert reached


@pytest.mark.parametrize("model", [sm.SVC(probability=True), sm.NuSVC(nu=0.2)])
def test_pairs_that_there_was_no_time_for_are_trained_on_a_sample(model):
    rng, y = np.random.default_rng(0), np.arange(12_000) % 30
    X = 3 * rng.normal(size=(30, 10))[y] + rng.normal(size=(len(y), 10))
    with pytest.warns(ConvergenceWarning) as caught:
        model.set_params(max_time=1e-9).fit(X, y)
    assert "435 of the 435 pairs" in str(caught[0].message)
    assert (model.fit_status_, model.n_support_.max() < 200) == (1, True)
    assert model.score(X[:600], y[:600]) > 0.97
