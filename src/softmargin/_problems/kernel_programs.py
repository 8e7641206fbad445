"""Each kernel machine's dual as a `QuadraticProgram` in signed coefficients.

`costs` is C times each row's weight. A row of cost or weight 0 is held at β = 0. A classifier's
program has one problem for each of its `sets` of rows.
"""

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp import QuadraticProgram, RowSets

_LEAST_COST = 1e-150  # below it, the shift would overflow in the solver's products


def _one_sided(
    sides: Floats, costs: Floats, squared: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The lower limits, upper limits and shift, where each β has the sign in `sides`."""
    limit, shift, is_positive = costs, np.zeros(len(costs)), sides > 0
    if squared:  # the limit goes, and Δ² = 1/(2C) joins the diagonal
        counts = costs > _LEAST_COST
        limit = np.where(counts, np.inf, 0.0)
        np.divide(0.5, costs, out=shift, where=counts)
    return np.where(is_positive, 0.0, -limit), np.where(is_positive, limit, 0.0), shift


def classification(sets: RowSets, signs: Floats, costs: Floats, squared: bool) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ cost·ξ (or cost·ξ²) with y f(x) ≥ 1 − ξ."""
    limits = _one_sided(signs, costs, squared)
    return QuadraticProgram(signs, *limits, sets.starts, np.zeros(len(sets)))


def nu_classification(sets: RowSets, signs: Floats, weights: Floats, nu: float) -> QuadraticProgram:
    """Schölkopf, Smola, Williamson and Bartlett's ν form, scaled so that 0 ≤ α ≤ weight."""
    group_of = sets.spread(2 * np.arange(len(sets))) + (signs < 0)
    rows, totals = group_of.argsort(kind="stable"), np.bincount(group_of, weights).reshape(-1, 2)
    each = np.minimum(nu * totals.sum(axis=1) / 2, totals.min(axis=1))
    edges, sums = np.append(0, np.bincount(group_of).cumsum()), np.outer(each, [1, -1]).ravel()
    limits = _one_sided(signs[rows], weights[rows])
    return QuadraticProgram(np.zeros(len(rows)), *limits, edges, sums, 2, rows)


def _tube(
    y: Floats, costs: Floats, epsilon: float, squared: bool, sums: list[float]
) -> QuadraticProgram:
    """Two variables a row: one pulls f up to y − ε, the other down to y + ε."""
    sides = np.array([1.0, -1.0]).repeat(len(y))
    rows: Indices = np.arange(2 * len(y)) % len(y)
    edges = np.arange(0, len(rows) + 1, len(rows) // len(sums))
    limits = _one_sided(sides, costs[rows], squared)
    return QuadraticProgram(
        y[rows] - epsilon * sides, *limits, edges, np.array(sums), len(sums), rows
    )


def regression(y: Floats, costs: Floats, epsilon: float, squared: bool) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ cost·ξ (or cost·ξ²) with |f(x) − y| ≤ ε + ξ."""
    return _tube(y, costs, epsilon, squared, [0.0])


def nu_regression(y: Floats, costs: Floats, nu: float) -> QuadraticProgram:
    """As `regression`, with ε a variable that costs ν Σ cost."""
    each = nu * costs.sum() / 2
    return _tube(y, costs, 0.0, False, [each, -each])


def one_class(weights: Floats, nu: float) -> QuadraticProgram:
    """The dual of ½‖w‖² + Σ weight·(ξ − νρ) with ⟨w, φ(x)⟩ ≥ ρ − ξ."""
    n, sums = len(weights), np.array([nu * weights.sum()])
    return QuadraticProgram(np.zeros(n), *_one_sided(np.ones(n), weights), np.array([0, n]), sums)
