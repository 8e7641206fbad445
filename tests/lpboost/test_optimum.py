from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from softmargin import LPBoostClassifier, kernels
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.lp import kernel_columns
from softmargin._solvers.lp.stumps import Stumps
from tests.lpboost.problems import all_stumps, attained, optimum, sample

each = pytest.mark.parametrize


@each("nu", [0.15, 0.3, 0.7, 1.0])
@each("seed", range(3))
def test_stumps_reach_the_optimum_of_the_whole_program(seed, nu):
    X, y = sample(seed, n_rows=120, shift=2.5)
    weights = np.random.default_rng(seed).exponential(size=len(y)) if seed else None
    model = LPBoostClassifier(nu=nu, tol=1e-9).fit(X, y, weights)
    best = optimum(all_stumps(X), y, nu, weights)
    assert_allclose([attained(model, X, y, weights), model.objective_[0]], best, atol=1e-7)
    assert np.abs(model.estimator_weights_).sum() + abs(model.intercept_[0]) <= 1 + 1e-12


@each("keep_matrix", [True, False])
@each(
    "kernel",
    [
        kernels.RBF(0.5),
        kernels.Linear(),
        kernels.Polynomial(2, coef0=1),
        kernels.Sigmoid(0.5, -1),
        kernels.Function(kernels.Laplacian(0.3)),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_kernel_columns_reach_the_optimum_of_the_whole_program(kernel, keep_matrix, monkeypatch):
    if not keep_matrix:
        monkeypatch.setattr(kernel_columns, "_MOST_ROWS_KEPT", 0)
        monkeypatch.setattr(kernel_columns, "_VALUES_BETWEEN_CHECKS", 50_000)
    X, y = sample(n_rows=100, shift=2.5)
    model = LPBoostClassifier(kernel=kernel, nu=0.5, tol=1e-9).fit(X, y)
    best = optimum(kernel(X) / np.abs(kernel.diagonal(X)).max(), y, 0.5)
    assert_allclose([attained(model, X, y), model.objective_[0]], best, atol=1e-7)
    assert model.gap_is_proven_
    assert model.n_estimators_[0] < len(y) / 4


@each("nu", [0.2, 0.35, 0.5, 0.9])
def test_nu_lies_between_the_shares_below_and_at_the_margin(nu):
    X, y = sample(n_rows=300, shift=2.5)
    X += np.random.default_rng(0).normal(scale=0.05, size=X.shape)
    model = LPBoostClassifier(nu=nu, tol=1e-9).fit(X, y)
    excess = (2 * y - 1) * model.decision_function(X) - model.rho_[0]
    assert model.rho_[0] > 0
    assert np.mean(excess < -1e-9) <= nu <= np.mean(excess <= 1e-9)


@each("max_iter", [1, 3, 6])
def test_the_gap_of_an_unfinished_fit_brackets_the_optimum(max_iter):
    X, y = sample(n_rows=200, shift=2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LPBoostClassifier(nu=0.3, tol=1e-9, max_iter=max_iter).fit(X, y)
    value, best = attained(model, X, y), optimum(all_stumps(X), y, 0.3)
    assert_allclose(model.objective_, value, atol=1e-12)
    assert value < best <= value + model.duality_gap_[0] + 1e-8
    assert model.score(X, y) > 0.7


def test_each_pair_of_classes_is_at_its_own_optimum():
    X, y = sample(n_rows=120, n_classes=3, shift=3)
    model = LPBoostClassifier(nu=0.3, tol=1e-9).fit(X, np.array(["c", "b", "a"])[2 - y])
    wins = np.zeros((len(y), 3))
    for pair, (first, second) in enumerate(combinations(range(3), 2)):
        rows = np.isin(y, [first, second])
        best = optimum(all_stumps(X[rows]), y[rows] == second, 0.3)
        assert_allclose(model.objective_[pair], best, atol=1e-7)
        scores = LPBoostClassifier(nu=0.3, tol=1e-9).fit(X[rows], y[rows]).decision_function(X)
        wins[np.arange(len(y)), np.where(scores > 0, second, first)] += 1
    assert_array_equal(model.decision_function(X).round(), wins)


@each("seed", range(20))
@each("container", [np.array, sp.csr_array])
def test_the_search_finds_the_best_of_all_stumps(seed, container):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, (7, 3)) + random.choice([0, 0, 0.5, 3, -3], 3)
    signed = random.normal(size=7)
    found = Stumps(container(X), Deadline()).search(signed, 100)
    for column in found:
        feature, threshold = column.hypothesis
        assert_array_equal(column.outputs, np.where(X[:, feature] > threshold, 1, -1))
    edges = [abs(signed.sum()), abs(signed @ found[0].outputs)]
    assert_allclose(max(edges), np.abs(signed @ all_stumps(X)).max())


@each("values", [(1.0, np.nextafter(1, 2)), (-5e-324, 0), (0, 5e-324), (1e308, 1.7e308)])
def test_a_threshold_separates_any_two_floats(values):
    X = np.array(values)[:, None]
    assert_array_equal(LPBoostClassifier().fit(X, [0, 1]).predict(X), [0, 1])


@each("nu", [1e-300, 1e-3, 1 / 40])
def test_nu_below_one_row_is_the_hard_margin(nu):
    X, y = sample(n_rows=40, shift=2)
    X += np.random.default_rng(0).normal(scale=0.05, size=X.shape)
    model = LPBoostClassifier(nu=nu, tol=1e-9).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert_allclose(margins.min(), optimum(all_stumps(X), y, 1 / 40), atol=1e-7)


def test_a_margin_smaller_than_tol_is_still_found():
    X, y = np.arange(60.0)[:, None], np.arange(60) % 2
    assert LPBoostClassifier(nu=0.01, tol=0.5).fit(X, y).score(X, y) == 1


@each("hypotheses", [{}, {"kernel": "rbf"}, {"estimator": DecisionTreeClassifier(max_depth=1)}])
def test_no_margin_is_reported_and_the_model_is_still_useful(hypotheses):
    X = np.repeat([-1.0, 1.0], 50)[:, None]
    y = (X[:, 0] > 0) ^ (np.arange(100) % 5 == 0)
    assert_allclose(optimum(all_stumps(X), y, 0.2), 0, atol=1e-7)
    with pytest.warns(UserWarning, match="nu=0.2.*no margin.*Raise nu"):
        model = LPBoostClassifier(nu=0.2, **hypotheses).fit(X, y)
    assert model.score(X, y) == 0.8
    assert_allclose(model.objective_, attained(model, X, y))
    assert_allclose(model.objective_ + model.duality_gap_, 0, atol=1e-5)


@each("seed", range(4))
def test_a_smooth_kernel_on_random_labels_ends_without_a_margin(seed):
    random = np.random.default_rng(seed)
    with pytest.warns(UserWarning, match="no margin"):
        LPBoostClassifier(kernel="rbf").fit(random.normal(size=(100, 1)), np.arange(100) % 2)


@each("hypotheses", [{}, {"kernel": "linear"}, {"estimator": DecisionTreeClassifier()}])
def test_a_constant_optimum_is_reported(hypotheses):
    X, y = np.ones((40, 2)), np.arange(40) < 3
    with pytest.warns(UserWarning, match="same class.*Lower nu"):
        model = LPBoostClassifier(nu=0.5, **hypotheses).fit(X, y)
    assert not model.predict(X).any()


def test_a_greedy_learner_claims_no_proof():
    X, y = sample(n_rows=120, shift=2.5)
    model = LPBoostClassifier(DecisionTreeClassifier(max_depth=1), nu=0.4, random_state=0).fit(X, y)
    best = optimum(all_stumps(X), y, 0.4)
    assert not model.gap_is_proven_
    assert_allclose(model.objective_, attained(model, X, y))
    assert best / 2 < model.objective_[0] <= best + 1e-8


class ForeignTree(DecisionTreeClassifier):
    """Not recognized as a tree, so it predicts for itself."""


@each("container", [np.array, sp.csr_array])
def test_trees_kept_as_arrays_predict_as_the_trees_do(container):
    X, y = sample(n_rows=90, n_classes=3)
    ours, theirs = (
        LPBoostClassifier(tree(max_depth=3), nu=0.3, random_state=0).fit(container(X), y)
        for tree in (DecisionTreeClassifier, ForeignTree)
    )
    assert "roots" in ours.hypotheses_
    assert "estimators" in theirs.hypotheses_
    near_thresholds = container(np.vstack([X, X + 0.125 + 1e-12]))
    found, expected = (model.decision_function(near_thresholds) for model in (ours, theirs))
    assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_the_vote_of_any_learner_is_the_best_among_its_own_hypotheses():
    X, y = sample(n_rows=120, shift=2)
    model = LPBoostClassifier(LogisticRegression(), nu=0.2, tol=1e-9).fit(X, y)
    outputs = np.column_stack([each.predict(X) for each in model.hypotheses_["estimators"]])
    assert outputs.shape[1] > 1
    assert_allclose(attained(model, X, y), optimum(outputs, y, 0.2), atol=1e-7)
