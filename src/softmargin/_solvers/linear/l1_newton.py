"""Proximal Newton on a working set of columns, for ‖w‖₁ + a squared loss."""

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.linear import lasso
from softmargin._solvers.linear.design import Design, dense, stacked
from softmargin._solvers.linear.hessian import LARGEST_FACTOR, RowHessian, triangular_root
from softmargin._solvers.linear.newton import line_search
from softmargin._solvers.linear.records import (
    ROUNDING,
    Optimality,
    ResidualLoss,
    Solution,
    StallWatch,
)
from softmargin._solvers.linear.residual_loss import SmoothResidualLoss, row_optimality
from softmargin._solvers.status import Status

_FEWEST_NEW_COLUMNS = 50
_DAMPING = 1e-26  # relative to the Hessian's diagonal: enough for full rank, too little to matter


def minimize_l1(
    design: Design, loss: ResidualLoss, solution: Solution, tol: float, max_iter: int
) -> None:
    w, watch = solution.weights, StallWatch(solution)
    smooth = SmoothResidualLoss(design, loss, w)
    n_checks = 0
    while solution.n_iter < max_iter:
        solution.n_iter += 1
        gradient, hessian, _ = smooth.derivatives()
        violations = np.where(w == 0, np.abs(gradient) - 1, np.abs(gradient + np.sign(w)))
        columns = _working_set(design, w, violations)
        direction, length = np.zeros_like(w), 0.0
        if len(columns):
            goal = 0.1 * min(violations.max(), 1.0)
            direction[columns] = _step(
                design, hessian, columns, gradient[columns], w[columns], goal
            )
        # The chord of ‖w‖₁ lies above it, so whatever lowers loss + chord lowers the objective.
        signs = np.sign(w + direction)
        chord = float(signs @ direction + (signs - np.sign(w)) @ w)
        descent = -float(gradient @ direction) - chord
        if np.isfinite(descent) and direction.any():
            move = smooth.aim(direction)
            length = 1.0 if move <= ROUNDING else line_search(smooth.slope, chord, 0, descent, 1)
        if length > 0:
            smooth.advance(length)
            w += length * direction
            if move > max(tol, ROUNDING):
                continue

        solution.optimality = _optimality(design, loss, w, *smooth.multipliers_and_scores(w))
        if solution.optimality.error <= tol:
            solution.status = Status.CONVERGED
            return
        n_checks += 1
        if watch.stalled(near_rounding=length == 0 or move <= 100 * ROUNDING):
            return
        if n_checks % 3 == 0:  # fresh scores bring fresh rounding error, so not every time
            smooth.recenter(1.0)


def _working_set(design: Design, w: Floats, violations: Floats) -> Indices:
    """The non-zero weights, and as many again of the worst violators."""
    support = np.flatnonzero(w)
    outside = np.flatnonzero((w == 0) & (violations > ROUNDING))
    worst_first = outside[np.argsort(-violations[outside], kind="stable")]
    columns = np.concatenate([support, worst_first[: max(_FEWEST_NEW_COLUMNS, len(support))]])
    if not design.sparse:
        columns = columns[np.argsort(-violations[columns], kind="stable")[:LARGEST_FACTOR]]
    return np.sort(columns)


def _step(
    design: Design,
    hessian: RowHessian,
    columns: Indices,
    gradient: Floats,
    start: Floats,
    goal: float,
) -> Floats:
    if hessian.n_rows == 0:
        return -start
    size, deadline = len(columns), design.deadline
    if design.sparse:
        A = stacked([block[:, columns] for block in hessian.blocks()])
        # As many passes as the active set method would cost.
        passes = int(np.clip(size**3 / (A.nnz + 20_000), 20, 1000))
        x, solved = lasso.by_coordinates(A, gradient, start, goal, passes, deadline)
        if solved or size > LARGEST_FACTOR:
            return x - start
        gram = dense(A.T @ A)
    else:
        gram = np.zeros((size, size))
        for block in hessian.blocks():
            block = block.take(columns, axis=1)
            gram += block.T @ block
    diagonal = gram.diagonal()
    ridge = _DAMPING * np.where(diagonal > 0, diagonal, diagonal.max() or 1.0)
    root = triangular_root(gram, ridge, (block[:, columns] for block in hessian.blocks()))
    if not design.sparse:
        x, solved = lasso.by_coordinates(root, gradient, start, goal, 20 + size, deadline)
        if solved:
            return x - start
    return lasso.by_active_set(root, gradient, start, deadline)


def _optimality(
    design: Design, loss: ResidualLoss, w: Floats, beta: Floats, scores: Floats
) -> Optimality:
    """The dual asks for ‖Xᵀβ‖∞ ≤ 1, so β is scaled down until that holds."""
    implied = design.transpose_dot(beta)
    shrink = 1 / max(1.0, np.abs(implied).max())
    violation, gap, dual = row_optimality(loss, scores, shrink * beta)
    slacks = 1 - shrink * implied * np.sign(w)
    return Optimality(violation, gap, np.abs(w) @ np.where(slacks > ROUNDING, slacks, 0), dual)
