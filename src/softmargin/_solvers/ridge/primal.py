"""Ridge regression with the linear kernel, from the singular values of the rows themselves.

Forming XXᵀ squares the condition number, so columns with an offset or in large units would lose
twice the digits, and it takes n² memory however few the columns are.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import svd

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.memory import require_memory
from softmargin._solvers.ridge.dual import EPSILON, Solution
from softmargin.kernels import Linear

_COPIES = 4  # of the rows, counting LAPACK's workspace


def suits(X: Rows, weights: Floats, alphas: Floats) -> bool:
    """When it is the faster way, or the kernel matrix would keep fewer than eight digits."""
    n_rows, n_columns = X.shape
    if sp.issparse(X) and n_columns > n_rows and n_rows * n_columns > 1e7:
        return False
    with np.errstate(over="ignore"):
        return 4 * n_columns <= n_rows or alphas.min() < 1e-8 * (weights @ Linear().diagonal(X))


def solve(
    X: Rows,
    targets: Floats,
    weights: Floats,
    alphas: Floats,
    *,
    fit_intercept: bool,
    leave_one_out: bool,
) -> Solution:
    n_rows, n_columns = X.shape
    require_memory(
        8 * _COPIES * n_rows * n_columns,
        f"Decomposing {n_rows:,} rows of {n_columns:,} columns",
        'Use LinearSVR(loss="squared_epsilon_insensitive"), which needs no dense copy.',
    )
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
    design = np.array(X.toarray() if sp.issparse(X) else X, dtype=np.float64, order="F")
    mean_row, mean_target = np.zeros(n_columns), np.zeros(targets.shape[1])
    if fit_intercept:
        mean_target = shares @ targets
        for _ in range(2):  # the second pass removes the first one's rounding error
            design -= (shift := shares @ design)
            mean_row += shift
    design *= roots
    right = roots * (targets - mean_target)

    left, values, basis = svd(design, full_matrices=False, overwrite_a=True, check_finite=False)
    rank = min(int((values > 8 * EPSILON * values[0]).sum()), n_rows - fit_intercept)
    left, values, basis = left[:, :rank], values[:rank, None], basis[:rank]
    projected = left.T @ right
    inverses = 1 / (values**2 + alphas)
    coef = basis.T @ (values * inverses * projected)
    z = left @ (inverses * projected)
    diagonals = left**2 @ inverses

    # Where the columns do not span the rows, the rest of the targets is left as residual.
    has_rest = rank < n_rows - fit_intercept
    if has_rest:
        rest = right - left @ projected
        unexplained = 1 - fit_intercept * shares - np.einsum("ij,ij->i", left, left)
        unexplained[unexplained < 64 * EPSILON] = 0
        numerators, diagonals = alphas * z + rest, alphas * diagonals + unexplained[:, None]
        z = z + rest * np.divide(1, alphas, out=np.zeros(len(alphas)), where=alphas > 0)
    else:
        numerators = z
    residuals = numerators / (roots * diagonals) if leave_one_out and diagonals.all() else None
    return Solution(roots * z, mean_target - mean_row @ coef, residuals, False, primal_coef=coef)
