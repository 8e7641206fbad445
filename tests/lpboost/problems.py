"""Samples, and LPBoost's whole linear program solved by an interior-point method."""

import cvxpy as cp
import numpy as np


def sample(seed=0, n_rows=80, n_classes=2, shift=1.5):
    """Overlapping classes on a grid, with ties, zeros and both signs in every column."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    X = random.normal(size=(n_rows, 3))
    X[np.arange(n_rows), y % 3] += shift
    return np.round(4 * X) / 4 * (random.random(X.shape) < 0.8), y


def all_stumps(X):
    return np.column_stack(
        [np.where(column > value, 1.0, -1.0) for column in X.T for value in np.unique(column)]
    )


def optimum(outputs, y, nu, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    outputs = np.column_stack([outputs, np.ones(len(y))])
    coef, rho = cp.Variable(outputs.shape[1]), cp.Variable()
    slacks = cp.pos(rho - cp.multiply(2 * y - 1, outputs @ coef))
    objective = cp.Maximize(rho - weights @ slacks / (nu * weights.sum()))
    return cp.Problem(objective, [cp.norm1(coef) <= 1]).solve(solver=cp.CLARABEL)


def attained(model, X, y, weights=None):
    """The objective of the model's own predictions, at the best of all values of rho."""
    weights = np.ones(len(y)) if weights is None else weights
    margins = (2 * y - 1) * model.decision_function(X)
    slacks = np.maximum(0, margins[:, None] - margins)
    return (margins - slacks @ weights / (model.nu * weights.sum())).max()
