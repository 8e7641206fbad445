"""Each kernel machine's dual as a `QuadraticProgram` in signed coefficients.

`costs` is C times each row's weight. A row of cost or weight 0 is held at β = 0.
"""

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp import QuadraticProgram

_LEAST_COST = 1e-150  # below it, the shift would overflow in the solver's products


def _one_sided(
    targets: Floats,
    sides: Floats,
    costs: Floats,
    *,
    squared: bool = False,
    sums: tuple[float, ...] = (0.0,),
    rows: Indices | None = None,
) -> QuadraticProgram:
    """Each β has the sign in `sides`. With two sums, the positive sides come first."""
    limit, shift = costs, np.zeros(len(costs))
    if squared:  # the limit goes, and Δ² = 1/(2C) joins the diagonal
        counts = costs > _LEAST_COST
        limit = np.where(counts, np.inf, 0.0)
        np.divide(0.5, costs, out=shift, where=counts)
    lower, upper = np.where(sides > 0, 0.0, -limit), np.where(sides > 0, limit, 0.0)
    splits = (int((sides > 0).sum()),) if len(sums) == 2 else ()
    return QuadraticProgram(targets, lower, upper, shift, sums, splits, rows)


def classification(signs: Floats, costs: Floats, squared: bool) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ cost·ξ (or cost·ξ²) with y f(x) ≥ 1 − ξ."""
    return _one_sided(signs, signs, costs, squared=squared)


def nu_classification(signs: Floats, weights: Floats, nu: float) -> QuadraticProgram:
    """Schölkopf, Smola, Williamson and Bartlett's ν form, scaled so that 0 ≤ α ≤ weight."""
    rows = np.argsort(-signs, kind="stable")
    each = min(nu * weights.sum() / 2, weights[signs > 0].sum(), weights[signs < 0].sum())
    return _one_sided(
        np.zeros(len(rows)), signs[rows], weights[rows], sums=(each, -each), rows=rows
    )


def _tube(
    y: Floats, costs: Floats, epsilon: float, squared: bool, sums: tuple[float, ...]
) -> QuadraticProgram:
    """Two variables a row: one pulls f up to y − ε, the other down to y + ε."""
    sides, rows = np.repeat([1.0, -1.0], len(y)), np.tile(np.arange(len(y)), 2)
    targets = y[rows] - epsilon * sides
    return _one_sided(targets, sides, costs[rows], squared=squared, sums=sums, rows=rows)


def regression(y: Floats, costs: Floats, epsilon: float, squared: bool) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ cost·ξ (or cost·ξ²) with |f(x) − y| ≤ ε + ξ."""
    return _tube(y, costs, epsilon, squared, (0.0,))


def nu_regression(y: Floats, costs: Floats, nu: float) -> QuadraticProgram:
    """As `regression`, with ε a variable that costs ν Σ cost."""
    each = nu * costs.sum() / 2
    return _tube(y, costs, 0.0, False, (each, -each))


def one_class(weights: Floats, nu: float) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ weight·(ξ − νρ) with ⟨w, φ(x)⟩ ≥ ρ − ξ."""
    n = len(weights)
    return _one_sided(np.zeros(n), np.ones(n), weights, sums=(nu * weights.sum(),))
