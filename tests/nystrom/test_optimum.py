"""The optimum, by other solvers and by its conditions."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import kernel_ridge, svm
from sklearn.exceptions import ConvergenceWarning

import softmargin as sm
from softmargin import kernels
from softmargin._solvers.streaming import line_search, passes, preconditioner
from softmargin._solvers.streaming.working_sets import WorkingSets
from tests.nystrom.problems import MACHINES, scores, target_for, uneven_weights, waves

each = pytest.mark.parametrize
KERNELS = {
    "rbf": kernels.RBF(0.5),
    "laplacian": kernels.Laplacian(0.5),
    "poly": kernels.Polynomial(2, 0.3, 1.0),
    "linear": kernels.Linear(),
    "sum": kernels.RBF(2) + 0.1 * kernels.Linear(),
}


def features(model, X):
    """Coordinates in the span of the centers, by eigenvectors of the plain kernel matrix."""
    values, vectors = np.linalg.eigh(model.kernel_(model.centers_))
    return model.kernel_(X, model.centers_) @ vectors / np.sqrt(values)


def by_clarabel(Z, signs, costs):
    w, b = cp.Variable(Z.shape[1]), cp.Variable()
    slacks = cp.pos(1 - cp.multiply(signs, Z @ w + b))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + costs @ cp.square(slacks)))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return Z @ w.value + b.value, problem.value


def by_least_squares(Z, y, weights, alpha, fit_intercept=True):
    design = np.c_[Z, np.full(len(Z), float(fit_intercept))]
    penalty = np.sqrt(alpha) * np.eye(Z.shape[1], Z.shape[1] + 1)
    roots = np.sqrt(weights)[:, None]
    system, right = np.r_[roots * design, penalty], np.r_[roots * y, 0 * penalty[:, : y.shape[1]]]
    solution = np.linalg.lstsq(system, right)[0]
    return design @ solution, np.square(system @ solution - right).sum(axis=0)


@each("kernel", KERNELS.values(), ids=KERNELS)
@each("C", [0.01, 100])
def test_the_classifier_reaches_clarabels_optimum(kernel, C):
    X, quantity = waves()
    y, weights = quantity > 0.3, uneven_weights(len(X))
    model = sm.NystromSVC(C=C, kernel=kernel, n_centers=25, tol=1e-8, random_state=0)
    model.set_params(class_weight={True: 3}).fit(X, y, weights)
    expected, value = by_clarabel(features(model, X), 2.0 * y - 1, C * weights * (1 + 2 * y))
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    assert_allclose(model.objective_, value, rtol=1e-8)


@each("held_bytes", [1, 1 << 28], ids=["one by one", "together"])
def test_each_class_is_fitted_against_the_rest(held_bytes, monkeypatch):
    monkeypatch.setattr(preconditioner, "_HELD_BYTES", held_bytes)
    X, quantity = waves()
    y = np.digitize(quantity, [-1, 0, 0.5])
    model = sm.NystromSVC(n_centers=20, class_weight="balanced", tol=1e-8, random_state=0).fit(X, y)
    costs = len(y) / 4 / np.bincount(y)[y]
    expected = [by_clarabel(features(model, X), 2.0 * (y == k) - 1, costs)[0] for k in range(4)]
    assert_allclose(model.decision_function(X).T, expected, atol=1e-5)
    assert (model.predict(X) == np.argmax(expected, axis=0)).all()


@each("kernel", KERNELS.values(), ids=KERNELS)
@each("fit_intercept", [False, True])
def test_ridge_reaches_the_least_squares_solution(kernel, fit_intercept):
    X, quantity = waves()
    y, weights = np.c_[quantity + 5, 1e-6 * quantity**2], uneven_weights(len(X))
    model = sm.NystromRidge(0.1, kernel=kernel, n_centers=25, fit_intercept=fit_intercept)
    model.set_params(random_state=0).fit(X, y, weights)
    expected, values = by_least_squares(features(model, X), y, weights, 0.1, fit_intercept)
    assert_allclose(model.predict(X) / y.std(axis=0), expected / y.std(axis=0), atol=1e-7)
    assert_allclose(model.objective_, values, rtol=1e-8)


@each("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_with_every_row_a_center_they_are_the_exact_machines(kernel):
    (X, quantity), (fresh, _) = waves(), waves(seed=1)
    X[100:] = X[:50]
    settings, y = {"kernel": kernel, "gamma": 0.3, "coef0": 1}, quantity > 0
    exact = sm.SVC(C=3, loss="squared_hinge", tol=1e-9, **settings).fit(X, y)
    model = sm.NystromSVC(C=3, tol=1e-8, **settings).fit(X, y)
    assert_allclose(model.decision_function(fresh), exact.decision_function(fresh), atol=1e-5)
    assert len(model.centers_) <= {"linear": 3, "poly": 20}.get(kernel, 100)

    exact = kernel_ridge.KernelRidge(0.2, **settings).fit(X, quantity)
    model = sm.NystromRidge(0.2, fit_intercept=False, **settings).fit(X, quantity)
    assert_allclose(model.predict(X), exact.predict(X), atol=1e-6)
    # A center within 3e-6 of the others' span is dropped, which only new rows can show.
    assert_allclose(model.predict(fresh), exact.predict(fresh), atol=1e-5)


def test_centers_that_are_all_but_dependent_do_no_harm():
    X = np.linspace(-1, 1, 300)[:, None]
    y = np.sin(4 * X[:, 0]) + np.random.default_rng(0).normal(scale=0.1, size=300)
    model = sm.NystromRidge(1e-3, gamma=1.0).fit(X, y)
    exact = sm.KernelRidge(1e-3, kernel="rbf", gamma=1.0, fit_intercept=True).fit(X, y)
    assert len(model.centers_) < 20
    assert_allclose(model.predict(X), exact.predict(X), atol=1e-6)


def test_a_nearly_hard_margin_is_reached():
    X, _ = waves()
    y = X[:, 0] > 0.1
    model = sm.NystromSVC(C=1e7, gamma=0.5).fit(X, y)
    hard = svm.SVC(C=1e10, gamma=0.5, tol=1e-7).fit(X, y)
    assert_allclose(model.decision_function(X), hard.decision_function(X), atol=2e-3)


def unsuited(sets, machines, weights):
    """Leaves every machine to the passes over all the rows."""
    sets.is_suited[:] = False
    return machines[:0]


def test_working_sets_reach_the_optimum_of_the_passes(monkeypatch):
    X, quantity = waves(4000)
    y = target_for(sm.NystromSVC, quantity, 12)
    model = sm.NystromSVC(C=30, n_centers=60, gamma=0.3, tol=1e-7, random_state=0)
    by_sets = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(WorkingSets, "renew", unsuited)
    assert_allclose(by_sets, model.fit(X, y).decision_function(X), atol=1e-4)


@each("n_classes", [2, 3])
def test_rows_that_were_skipped_are_checked_before_the_end(n_classes, monkeypatch):
    monkeypatch.setattr(passes, "_NEAR_MARGIN", 1.01)  # so that some of them come back
    monkeypatch.setattr(WorkingSets, "renew", unsuited)
    X, _ = waves(3000)
    y = target_for(sm.NystromSVC, X[:, 2] + X[:, 0], n_classes)
    evaluate, needs = passes.evaluate, []

    def recorded(shard, workers, scope, *arguments):
        needs.append(scope.needed)
        return evaluate(shard, workers, scope, *arguments)

    monkeypatch.setattr(passes, "evaluate", recorded)
    model = sm.NystromSVC(C=300, n_centers=40, gamma=0.3, tol=1e-7, random_state=0).fit(X, y)
    assert passes.NEAR in needs[-5:]
    assert needs[-1] == passes.ANY
    signs = 2.0 * (y == n_classes - 1) - 1
    fitted = model.decision_function(X).reshape(len(X), -1)[:, -1]
    expected = by_least_squares(features(model, X), signs[:, None], signs * fitted < 1, 1 / 600)
    assert_allclose(fitted, expected[0][:, 0], atol=1e-4)


@each("kind", MACHINES)
def test_stages_samples_and_float32_steps_end_at_the_optimum(kind, capsys):
    X, quantity = waves(11_000, 5)
    order = quantity.argsort()
    X, y, weights = X[order], target_for(kind, quantity[order]), uneven_weights(len(X))
    model = kind(n_centers=410, gamma=0.5, random_state=0, verbose=True).fit(X, y, weights)
    lines = capsys.readouterr().err.splitlines()
    assert "100.00% of the rows" not in lines[0]
    assert int(lines[-1].split("pass ")[1].split(":")[0]) < 80

    # Least squares on the rows inside the margin leave an optimum where it is.
    fitted, alpha = scores(model, X), 1.0
    if kind is sm.NystromSVC:
        y, alpha = 2.0 * y - 1, 0.5
        weights = weights * (y * fitted < 1)
    expected = by_least_squares(features(model, X), y[:, None], weights, alpha)[0][:, 0]
    assert np.sqrt(np.mean((fitted - expected) ** 2)) < 2 * model.tol
    assert_allclose(fitted, expected, atol=3e-3)


def test_a_row_beyond_float32s_range_does_no_harm():
    X, y = waves(11_000, 5)
    model = sm.NystromRidge(n_centers=410, gamma=0.5, random_state=0)
    X[0] = 1e3
    expected = model.fit(X, y).predict(X)
    assert 0 not in model.center_indices_
    X[0] = 1e39
    assert_allclose(model.fit(X, y).predict(X), expected, atol=3e-3)


@each(("C", "max_iter"), [(1e-3, 0), (1, 0), (1, 1), (30, 1), (30, 2)])
def test_the_duality_gap_bounds_the_distance_to_the_optimum(max_iter, C):
    X, quantity = waves()
    y, model = quantity > 1, sm.NystromSVC(C=C, n_centers=25, tol=1e-30, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=max_iter).fit(X, y)
    best = by_clarabel(features(model, X), 2.0 * y - 1, np.full(len(y), C))[1]
    assert -1e-9 <= model.objective_[0] - best <= model.duality_gap_[0] + 1e-9
    assert (model.n_iter_, model.fit_status_) == (max_iter, 1)


@each("scale", [0.3, 3, 300])
def test_the_line_search_finds_the_least_value(scale):
    random = np.random.default_rng(0)
    errors, slopes = random.normal(size=(2, 200, 4))
    slopes = scale * (slopes - errors)
    table = line_search.table(errors, slopes, np.ones((200, 4)), errors < 0, errors + slopes < 0)
    lengths = line_search.best_lengths(table, np.full(4, -1.0), np.full(4, 2.0))
    grid = np.geomspace(1e-5, 1, 3000)[:, None]
    values = np.square(np.minimum(errors + grid[:, None] * slopes, 0)).sum(axis=1) / 2
    assert_allclose(lengths, grid[(values - grid + grid**2).argmin(axis=0), 0], rtol=0.02)
