"""The default model's parts, each against an independent computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import softmargin as sm
from softmargin._estimators.ridge.least_squares import LeastSquaresSVC, LeastSquaresSVR
from softmargin._estimators.softmax import SoftmaxClassifier
from softmargin._solvers.ridge import clustered
from softmargin.kernels import RBF, Exponential, Laplacian, OnColumns

KERNEL = 0.5 * OnColumns(Laplacian(0.3), 0, 2) + OnColumns(Exponential(0.5) + RBF(0.2), 1, 5)


def test_a_kernel_on_columns_reads_only_those():
    X = np.random.default_rng(0).normal(size=(7, 5))
    expected = 0.5 * Laplacian(0.3)(X[:, :2]) + Exponential(0.5)(X[:, 1:]) + RBF(0.2)(X[:, 1:])
    assert_allclose(KERNEL(X), expected)
    assert KERNEL.max_diagonal == 2.5
    with pytest.raises(ValueError, match="reads 5 columns"):
        KERNEL(X[:, :4])


@pytest.mark.parametrize(("most_direct", "tolerance"), [(2500, 1e-8), (0, 0.01)])
def test_least_squares_is_kernel_ridge_with_an_intercept(most_direct, tolerance, monkeypatch):
    monkeypatch.setattr(clustered, "_MOST_ROWS_DIRECT", most_direct)
    monkeypatch.setattr(clustered, "_CLUSTER_ROWS", 150)
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(700, 5)), random.integers(0, 4, 700)
    X[:30] = X[30:60]
    y = 3 + np.sin(X[:, 0] * X[:, 1]) + 0.1 * random.normal(size=700)
    bordered = np.ones((1 + np.count_nonzero(weights),) * 2)
    used = weights > 0
    bordered[0, 0], bordered[1:, 1:] = 0, KERNEL(X[used]) + np.diag(0.02 / weights[used])
    solution = np.linalg.solve(bordered, np.r_[0, y[used]])
    found = LeastSquaresSVR(KERNEL, 0.02).fit(X, y, sample_weight=weights).predict(X)
    assert_allclose(found, solution[0] + KERNEL(X, X[used]) @ solution[1:], atol=tolerance)


def test_shifts_move_the_boundary_and_offsets_only_the_probabilities(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 5))
    y, machine = np.where(X[:, 0] > 0, "b", "a"), LeastSquaresSVC(KERNEL, 0.1)
    model = SoftmaxClassifier(machine, 2.0, [["b", 0.5]], [["a", 1.0]]).fit(X, y)
    sm.save(model, tmp_path / "model")
    model, scores = sm.load(tmp_path / "model"), machine.fit(X, y).decision_function(X) + 0.5
    assert_allclose(model.decision_function(X), scores)
    assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(1 - 2 * scores)))
