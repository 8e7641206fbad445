"""Seeded problems, and checks that share no code with the solver."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import softmargin as sm

MACHINES = [sm.SVC, sm.NuSVC, sm.SVR, sm.NuSVR, sm.OneClassSVM]


def overlapping(n=80, d=3, seed=0, n_classes=2, noise=0.7):
    """Rows on a grid of 1/32, so that an offset adds exactly; a quantity; classes cut from it."""
    rng = np.random.default_rng(seed)
    X = np.round(32 * rng.normal(size=(n, d))) / 32
    quantity = X[:, 0] + np.sin(2 * X[:, -1]) + noise * rng.normal(size=n)
    cuts = np.quantile(quantity, np.arange(1, n_classes) / n_classes)
    return X, quantity, np.digitize(quantity, cuts)


def target_for(kind, quantity, labels):
    return quantity if kind in (sm.SVR, sm.NuSVR) else labels


def rbf(A, B, gamma=0.5):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def coefficients(model):
    """One for each training row of a lone machine."""
    beta, stored = np.zeros(model.shape_fit_[0]), model.dual_coef_
    beta[model.support_] = (stored.toarray() if sp.issparse(stored) else stored)[0]
    return beta


def worst_violation(model, against_support, labels, C):
    """Of a hinge classifier's optimality conditions, given K(rows, support vectors)."""
    signs = 2 * labels - 1
    alpha = signs * coefficients(model)
    assert 0 <= alpha.min() <= alpha.max() <= C
    assert abs(alpha @ signs) <= 1e-10 * alpha.sum()
    wanted = signs - against_support @ coefficients(model)[model.support_]
    may_rise = np.where(signs > 0, alpha < C, alpha > 0)
    may_fall = np.where(signs > 0, alpha > 0, alpha < C)
    return wanted[may_rise].max() - wanted[may_fall].min()


def features_of(K):
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-13 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def primal_optimum(features, loss):
    """Clarabel's minimum of ½‖w‖² + loss(f), where `loss` returns a cost and constraints."""
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    cost, constraints = loss(features @ w, b)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost), constraints)
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    return problem.value


def margin_loss(labels, costs, power=1):
    def loss(f, b):
        shortfall = 1 - cp.multiply(2 * labels - 1, f + b)
        if np.isinf(costs).all():
            return 0, [shortfall <= 0]
        return cp.sum(cp.multiply(costs, cp.pos(shortfall) ** power)), []

    return loss


def tube_loss(y, costs, epsilon, power=1):
    return lambda f, b: (
        cp.sum(cp.multiply(costs, cp.pos(cp.abs(f + b - y) - epsilon) ** power)),
        [],
    )
