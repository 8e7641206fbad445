"""Section VI's bounds for kernel LPBoost, and the theorems for a class that the user declares."""

import math

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import softmargin as sm
from softmargin.bounds import FunctionClass


def two_clusters(n_rows, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice([-1, 1], n_rows)
    return np.c_[0.6 * y, np.zeros(n_rows)] + random.uniform(-0.2, 0.2, (n_rows, 2)), y


def test_kernel_lpboost_is_bounded_by_its_one_norm():
    X, y = two_clusters(1500)
    model = sm.LPBoostClassifier(kernel="rbf", gamma=1, nu=0.2).fit(X, y)
    table = sm.margin_bounds(model, X, y, fixed_in_advance=True)
    terms = table["voting"].terms
    norm = np.abs(model.estimator_weights_).sum() + abs(model.intercept_[0])
    margins = y * model.decision_function(X) / norm
    loss = np.clip(1 - margins / terms["margin"], 0, 1).mean()
    by_hand = loss + 2 * math.sqrt(2 * math.log(4 * 1500 + 2) / 1500) / terms["margin"]
    by_hand += math.sqrt(2 * math.log(64 / 0.05) / 1500)
    assert table["voting"].status == "guarantee"
    assert table["voting"].upper_bound == pytest.approx(by_hand, rel=1e-6)
    assert "VII.14" in table["VI"].source

    others = sm.margin_bounds(model, *two_clusters(1500, seed=1), fixed_in_advance=True)
    assert others["voting"].upper_bound == 1
    assert "voting" not in sm.margin_bounds(sm.SVC().fit(X, y), X, y)


def test_a_declared_class_bounds_a_model_that_has_no_theorem_of_its_own():
    X, y = two_clusters(4000)
    tree = DecisionTreeClassifier(max_depth=1).fit(X, y)
    functions = FunctionClass.from_rademacher(rademacher_constant=3, output_range=1)
    table = sm.margin_bounds(tree, X, y, function_class=functions, fixed_in_advance=True)
    assert table["1.8a"].status == "conditional"
    assert any("function_class" in condition for condition in table.conditions)
    least = 2 * 3 / math.sqrt(4000) + math.sqrt(math.log(20) / 8000)  # at a margin of 1, unpaid
    assert least < table["1.8a"].upper_bound < 1.2 * least
    direct = sm.bounds.hard_margin(n_samples=4000, function_class=functions, margin=1, delta=0.05)
    assert table["III.5"].raw == direct.raw


@pytest.mark.parametrize(("weight_norm", "status"), [(5, "conditional"), (0.5, "diagnostic")])
def test_a_model_outside_its_declared_ball_gets_no_guarantee(weight_norm, status):
    X, y = two_clusters(20_000)
    model = sm.LinearSVC(fit_intercept=False).fit(X, y)
    functions = FunctionClass.linear(radius=1, weight_norm=weight_norm)
    table = sm.margin_bounds(model, X, y, function_class=functions, fixed_in_advance=True)
    assert table["1.8a"].status == status


def test_a_regressor_that_leaves_the_declared_range_gets_no_guarantee():
    X, y = two_clusters(3000)
    model, statuses = Ridge().fit(X, y), []
    for reach in 2, 0.5:
        functions = FunctionClass.from_rademacher(rademacher_constant=2, output_range=reach)
        table = sm.margin_bounds(model, X, y, function_class=functions, tolerance=1)
        statuses.append(table["1.8a"].status)
    assert statuses == ["conditional", "diagnostic"]
