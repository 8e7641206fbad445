"""Every loss and penalty reaches Clarabel's optimum. A ConvergenceWarning fails the test."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import softmargin as sm
from softmargin._solvers.linear import hessian, l1_newton
from tests.linear.machines import MACHINES, excess, machine, sample

each_machine = pytest.mark.parametrize("name", MACHINES)

TROUBLES = {
    "mixed units": lambda X: (X * np.logspace(-3, 5, X.shape[1]), 1),
    "common offset": lambda X: (X + 1e6, 1),
    "unix time": lambda X: (np.c_[1.7e9 + 1e7 * X[:, 0], X[:, 1:]], 1),
    "repeated columns": lambda X: (100 * np.c_[X, X], 10),
    "huge C": lambda X: (X, 1e9),
}


@each_machine
@pytest.mark.parametrize("shape", [(80, 5), (20, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "params", [{"C": 0.3, "intercept_scaling": 5}, {"C": 4, "fit_intercept": False}]
)
def test_weighted_problems(name, shape, params):
    X, y = sample(name, *shape)
    weights = np.random.default_rng(1).exponential(size=len(y))
    assert abs(excess(machine(name, **params).fit(X, y, weights), X, y, weights)) < 1e-7


@each_machine
@pytest.mark.parametrize("trouble", TROUBLES)
def test_badly_conditioned_problems_at_default_settings(name, trouble):
    X, y = sample(name, 100, 5)
    X, C = TROUBLES[trouble](X)
    assert abs(excess(machine(name, C=C, tol=1e-4).fit(X, y), X, y)) < 1e-4


@each_machine
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_badly_conditioned_wide_problems(name, layout):
    X, y = sample(name, 20, 40)
    X = X * np.logspace(-1, 2, 40) + 1000
    assert abs(excess(machine(name, tol=1e-4).fit(layout(X), y), X, y)) < 1e-4


@pytest.mark.parametrize("name", ["hinge", "squared hinge, primal", "squared hinge, dual", "l1"])
@pytest.mark.parametrize("C", [1e9, 1e15])
def test_huge_C_on_separable_rows_gives_the_hard_margin(name, C):
    X = np.random.default_rng(0).uniform(-1, 1, size=(200, 6))
    y = X[:, 0] > 0
    X[:, 0] += np.where(y, 0.3, -0.3)
    X[:2] = [[0.25, 0, 0, 0, 0, 0], [-0.25, 0, 0, 0, 0, 0]]  # the only support vectors
    y[:2] = True, False
    model = machine(name, C=C, tol=1e-4).fit(X, y)
    assert_allclose(np.r_[model.coef_[0], model.intercept_], [4, 0, 0, 0, 0, 0, 0], atol=2e-3)


@each_machine
def test_problems_too_large_to_factor(name, monkeypatch):
    monkeypatch.setattr(hessian, "LARGEST_FACTOR", 0)
    monkeypatch.setattr(l1_newton, "LARGEST_FACTOR", 8)
    X, y = sample(name, 100, 12)
    X = X * np.logspace(0, 2, 12)
    for rows in (X, sp.csr_array(X)):
        assert abs(excess(machine(name, tol=1e-7).fit(rows, y), X, y)) < 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_l1_on_a_column_nearly_parallel_to_the_intercept(seed):
    x = np.random.default_rng(seed).normal(size=52)
    X, y = 25 + 0.01 * x[:, None], (x > 0).astype(int)
    weights = 10 ** np.random.default_rng(seed).uniform(-3, 3, 52)
    assert abs(excess(machine("l1", C=10, tol=1e-4).fit(X, y, weights), X, y, weights)) < 1e-4


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_tol_follows_the_units_of_the_target(loss, scale):
    X, y = sample("absolute")
    C = scale if loss == "epsilon_insensitive" else 1
    scaled = sm.LinearSVR(loss=loss, C=C, epsilon=0.1 * scale, random_state=0).fit(X, scale * y)
    plain = sm.LinearSVR(loss=loss, epsilon=0.1, tol=1e-9).fit(X, y)
    assert_allclose(scaled.coef_ / scale, plain.coef_, atol=1e-3)


def test_a_wild_target_does_not_loosen_tol():
    X, y = sample("absolute")
    fits = [machine("absolute", tol=1e-6).fit(X, np.r_[far, y[1:]]) for far in (100, 1e15)]
    assert_allclose(fits[1].coef_, fits[0].coef_, atol=1e-5)


@each_machine
def test_rows_of_zeros(name):
    X, y = sample(name)
    X[::3] = 0
    for rows in (sp.csr_array(X), 0 * X):
        assert abs(excess(machine(name, fit_intercept=False).fit(rows, y), rows, y)) < 1e-7


@pytest.mark.parametrize("level", [0.0, 0.1])
def test_targets_inside_the_tube_give_the_zero_model(level):
    model = machine("insensitive").fit(sample("insensitive")[0], np.full(60, level))
    assert not model.coef_.any()
    assert model.intercept_ == 0
