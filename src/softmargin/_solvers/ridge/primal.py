"""Ridge regression with the linear kernel, from the singular values of the rows themselves.

Forming XXᵀ squares the condition number, so columns with an offset or in large units would lose
twice the digits, and it takes n² memory however few the columns are.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack, svd

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.memory import require_memory
from softmargin._solvers.ridge.dual import EPSILON, Solution
from softmargin.kernels import Linear

_UNEVEN_UNITS = 1e5
_COPIES = 4  # of the rows, counting LAPACK's workspace


def suits(X: Rows, weights: Floats, alphas: Floats) -> bool:
    """When it is the faster way, or the kernel matrix would keep fewer than eight digits."""
    n_rows, n_columns = X.shape
    if sp.issparse(X) and n_columns > n_rows and n_rows * n_columns > 1e7:
        return False
    with np.errstate(over="ignore"):
        return 4 * n_columns <= n_rows or alphas.min() < 1e-8 * (weights @ Linear().diagonal(X))


def _decompose(design: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """U, s and Vᵀ, without the singular values that are rounding error."""
    units = np.maximum(design.max(axis=0), -design.min(axis=0))
    if not units.max() < 1e140:
        raise ValueError("The kernel is out of float64's range. Scale the features.")
    if units.max() <= _UNEVEN_UNITS * units.min(where=units > 0, initial=np.inf):
        left, values, basis = svd(design, full_matrices=False, overwrite_a=True, check_finite=False)
        noise = values[0]
    else:  # the Jacobi method is slower, but as accurate for a small column as for a large one
        is_tall = design.shape[0] >= design.shape[1]
        values, *vectors, scale, _, info = lapack.dgejsv(
            design if is_tall else design.T, joba=2, jobr=0, jobp=0
        )
        if info:
            raise np.linalg.LinAlgError("The singular values did not converge. Scale the features.")
        left, right = vectors if is_tall else vectors[::-1]
        values, basis = values * scale[0] / scale[1], right.T
        noise = np.abs(basis) @ np.linalg.norm(design, axis=0)
    kept = np.flatnonzero(values > 8 * EPSILON * noise)[:most]
    return left[:, kept], values[kept], basis[kept]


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
        'Use LinearSVR(loss="squared_epsilon_insensitive") or NystromRidge, which need no dense '
        "copy.",
    )
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
    design = np.array(X.toarray() if sp.issparse(X) else X, dtype=np.float64, order="F")
    mean_row, mean_target = np.zeros(n_columns), np.zeros(targets.shape[1])
    if fit_intercept:
        mean_target = shares @ targets
        design -= (first := design[0].copy())  # exactly 0 in a constant column
        design -= (shift := shares @ design)
        mean_row = first + shift
    design *= roots
    right = roots * (targets - mean_target)

    left, values, basis = _decompose(design, most=n_rows - fit_intercept)
    rank, values = len(values), values[:, None]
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
