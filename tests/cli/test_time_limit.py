"""The choice of rows under a time limit, on a clock that only the model advances."""

import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator

from softmargin._auto.time_limit import fit_in_time
from softmargin._runtime.deadline import Deadline

N_ROWS = 50_000


def fitted_within(seconds, monkeypatch):
    """All the rows take 2,500 s to fit, and the hold-out that goes with them 107 s to test."""
    clock = [0.0]

    class Quadratic(BaseEstimator):
        def fit(self, X, y):
            self.rows_ = X[:, 0]
            clock[0] += 1e-6 * len(y) ** 2
            return self

        def predict(self, X):
            clock[0] += 1e-7 * len(self.rows_) * len(X)

    X, y = np.arange(N_ROWS)[:, None], np.arange(N_ROWS) % 2
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock[0])
        model, size = fit_in_time(Quadratic(), X, y, Deadline(seconds), seed=0)
    assert size == len(model.rows_)
    model.predict(X[: 3 * N_ROWS // 7])
    return model.rows_, clock[0]


@pytest.mark.parametrize("seconds", [10, 100, 1000])
def test_the_limit_is_kept_and_not_wasted(seconds, monkeypatch):
    rows, elapsed = fitted_within(seconds, monkeypatch)
    assert seconds / 2 < elapsed <= seconds
    assert len(set(rows)) == len(rows) < N_ROWS


@pytest.mark.parametrize("seconds", [None, 3000])
def test_with_time_enough_the_rows_are_those_given(seconds, monkeypatch):
    np.testing.assert_array_equal(fitted_within(seconds, monkeypatch)[0], np.arange(N_ROWS))
