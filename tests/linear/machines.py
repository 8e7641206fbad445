"""Every loss and penalty, some data for them, and their objectives written out independently."""

import cvxpy as cp
import numpy as np
import scipy.linalg
import scipy.sparse as sp

import softmargin as sm

SQUARED_SVR = {"loss": "squared_epsilon_insensitive", "epsilon": 0.2}
MACHINES = {
    "hinge": (sm.LinearSVC, {"loss": "hinge"}),
    "squared hinge, primal": (sm.LinearSVC, {"dual": False}),
    "squared hinge, dual": (sm.LinearSVC, {"dual": True}),
    "l1": (sm.LinearSVC, {"penalty": "l1"}),
    "crammer singer": (sm.LinearSVC, {"multi_class": "crammer_singer"}),
    "absolute": (sm.LinearSVR, {}),
    "insensitive": (sm.LinearSVR, {"epsilon": 0.2}),
    "squared insensitive, primal": (sm.LinearSVR, SQUARED_SVR | {"dual": False}),
    "squared insensitive, dual": (sm.LinearSVR, SQUARED_SVR | {"dual": True}),
}
CLASSIFIERS = [name for name, (kind, _) in MACHINES.items() if kind is sm.LinearSVC]


def machine(name, **changes):
    kind, params = MACHINES[name]
    return kind(**{"tol": 1e-9, "random_state": 0, **params, **changes})


def sample(name, n=60, d=4, *, seed=0, separation=1.5, n_classes=None):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    labels = np.arange(n) % (n_classes or (3 if name == "crammer singer" else 2))
    X[np.arange(n), labels % d] += separation
    return X, labels if name in CLASSIFIERS else X[:, 0] + np.sin(3 * X[:, 1])


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def _with_constant(model, X):
    X = X.toarray() if sp.issparse(X) else X
    return np.c_[X, np.full(len(X), model.intercept_scaling)] if model.fit_intercept else X


def _objective(model, W, Z, y, weights):
    """For weights W and scores Z, with a column for each class of a joint problem."""
    if isinstance(model, sm.LinearSVR):
        slacks = cp.pos(cp.abs(Z[:, 0] - y) - model.epsilon)
    elif model.multi_class == "crammer_singer":
        own = np.eye(y.max() + 1)[y]
        slacks = cp.max(Z + 1 - own, axis=1) - cp.sum(cp.multiply(own, Z), axis=1)
    else:
        slacks = cp.pos(1 - cp.multiply(2 * y - 1, Z[:, 0]))
    joint = getattr(model, "multi_class", "") == "crammer_singer"
    losses = cp.square(slacks) if model.loss.startswith("squared") and not joint else slacks
    l1 = getattr(model, "penalty", "") == "l1"
    penalty = cp.sum(cp.abs(W)) if l1 else cp.sum_squares(W) / 2
    return penalty + model.C * (np.ones(len(y)) if weights is None else weights) @ losses


def objective(model, X, y, weights=None):
    W = np.atleast_2d(model.coef_).T
    if model.fit_intercept:
        W = np.vstack([W, model.intercept_ / model.intercept_scaling])
    return _objective(model, W, _with_constant(model, X) @ W, y, weights).value


def clarabel_optimum(model, X, y, weights=None, size=1.0):
    """Solved in whitened variables and divided by its rough `size`, so that Clarabel copes."""
    A = _with_constant(model, X)
    Q, R = np.linalg.qr(np.vstack([A, np.eye(A.shape[1])]))
    if getattr(model, "penalty", "") == "l1" and len(A) < A.shape[1]:  # there it does harm
        Q, R = A, np.eye(A.shape[1])
    U = cp.Variable((A.shape[1], len(np.atleast_2d(model.coef_))))
    W = scipy.linalg.solve_triangular(R, np.eye(len(R))) @ U
    problem = cp.Problem(cp.Minimize(_objective(model, W, Q[: len(A)] @ U, y, weights) / size))
    problem.solve(cp.CLARABEL)
    assert problem.status == cp.OPTIMAL
    return problem.solution.opt_val * size


def excess(model, X, y, weights=None):
    """How far the fitted model's objective is above Clarabel's, relatively."""
    ours = objective(model, X, y, weights)
    return ours / clarabel_optimum(model, X, y, weights, ours) - 1
