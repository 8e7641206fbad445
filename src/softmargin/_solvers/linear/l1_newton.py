"""Proximal Newton on a working set of columns, for ‖w‖₁ + a squared loss."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Rows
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

_PATH_RATIO = 8
_STEPS_A_STAGE = 15
_FEWEST_NEW_COLUMNS = 50
_DAMPING = 1e-26  # relative to the Hessian's diagonal: enough for full rank, too little to matter


def minimize_l1(
    design: Design, loss: ResidualLoss, solution: Solution, tol: float, max_iter: int
) -> None:
    _follow_path(design, loss, solution, max_iter // 2)
    w, watch = solution.weights, StallWatch(solution)
    smooth = SmoothResidualLoss(design, loss, w)
    n_checks, last_move = 0, np.inf
    while solution.n_iter < max_iter:
        solution.n_iter += 1
        length, move, _ = _newton_step(design, smooth, w)
        gaining, last_move = 0 < length < 1 or move < last_move, move
        if gaining and move > max(tol, ROUNDING):
            continue
        solution.optimality = _optimality(design, loss, w, *smooth.multipliers_and_scores(w))
        if solution.optimality.error <= tol:
            solution.status = Status.CONVERGED
            return
        n_checks += 1
        noise = max(solution.optimality.violation, ROUNDING)
        if watch.stalled(near_rounding=length == 0 or move <= 100 * noise):
            return
        if n_checks % 3 == 0:  # fresh scores bring fresh rounding error, so not every time
            smooth.recenter(1.0)


def _follow_path(design: Design, loss: ResidualLoss, solution: Solution, max_iter: int) -> None:
    """Roughly solve for smaller, rising costs, which keeps the working set near its final size."""
    w = solution.weights
    steepest = np.abs(SmoothResidualLoss(design, loss, w).derivatives()[0]).max()
    share = _PATH_RATIO / steepest
    while share < 0.5 and solution.n_iter < max_iter:
        smooth = SmoothResidualLoss(design, loss._replace(costs=share * loss.costs), w)
        for _ in range(min(_STEPS_A_STAGE, max_iter - solution.n_iter)):
            solution.n_iter += 1
            if _newton_step(design, smooth, w)[2] <= 0.05 * np.abs(w).sum():
                break
        share *= _PATH_RATIO
        del smooth  # before the next one takes its memory


def _newton_step(
    design: Design, smooth: SmoothResidualLoss, w: Floats
) -> tuple[float, float, float]:
    """Move w. Returns the step's length, and a full step's move in scores and first-order gain."""
    gradient, hessian, _ = smooth.derivatives()
    violations = lasso.violations(gradient, w)
    columns = _working_set(design, w, violations, hessian.n_rows)
    direction = np.zeros_like(w)
    if len(columns):
        goal = 0.1 * min(violations.max(), 1.0)
        direction[columns] = _direction(
            design, hessian, columns, gradient[columns], w[columns], goal
        )
    # The chord of ‖w‖₁ lies above it, so whatever lowers loss + chord lowers the objective.
    signs = np.sign(w + direction)
    chord = float(signs @ direction + (signs - np.sign(w)) @ w)
    descent = -float(gradient @ direction) - chord
    if not (np.isfinite(descent) and direction.any()):
        return 0.0, 0.0, 0.0
    move = smooth.aim(direction)
    length = 1.0 if move <= ROUNDING else line_search(smooth.slope, chord, 0, descent, 1)
    smooth.advance(length)
    w += length * direction
    return length, move, descent


def _working_set(design: Design, w: Floats, violations: Floats, rank: int) -> Indices:
    """The non-zero weights and as many of the worst violators, though few beyond `rank`."""
    support = np.flatnonzero(w)
    outside = np.flatnonzero((w == 0) & (violations > ROUNDING))
    worst_first = outside[np.argsort(-violations[outside], kind="stable")]
    n_new = max(_FEWEST_NEW_COLUMNS, min(len(support), rank - len(support)))
    columns = np.concatenate([support, worst_first[:n_new]])
    if not design.sparse:
        columns = columns[np.argsort(-violations[columns], kind="stable")[:LARGEST_FACTOR]]
    return np.sort(columns)


def _direction(
    design: Design,
    hessian: RowHessian,
    columns: Indices,
    gradient: Floats,
    start: Floats,
    goal: float,
) -> Floats:
    """Minimize the quadratic model: by coordinates where that works, else by the active set."""
    if hessian.n_rows == 0:
        return -start
    size, deadline = len(columns), design.deadline

    def blocks() -> Iterator[Rows]:
        return (block[:, columns] for block in hessian.blocks())

    def root() -> Floats:
        gram = np.zeros((size, size))
        for block in blocks():
            gram += dense(block.T @ block)
        diagonal = gram.diagonal()
        ridge = _DAMPING * np.where(diagonal > 0, diagonal, diagonal.max() or 1.0)
        return triangular_root(gram, ridge, blocks())

    # Any M with MᵀM = AᵀA will do: sparse A itself, unless its triangular root is the smaller.
    M = stacked(list(blocks())) if design.sparse else None
    if M is None or (M.nnz > size**2 and size <= LARGEST_FACTOR):
        M = root()
    x, solved = lasso.by_coordinates(M, gradient, start, goal, 20 + min(size, 2000), deadline)
    if solved or size > LARGEST_FACTOR:
        return x - start
    return lasso.by_active_set(root() if sp.issparse(M) else M, gradient, start, goal, deadline)


def _optimality(
    design: Design, loss: ResidualLoss, w: Floats, beta: Floats, scores: Floats
) -> Optimality:
    """The dual asks for ‖Xᵀβ‖∞ ≤ 1, so β is scaled down until that holds."""
    implied = design.transpose_dot(beta)
    shrink = 1 / max(1.0, np.abs(implied).max())
    violation, _, _ = row_optimality(loss, scores, beta)
    _, gap, dual = row_optimality(loss, scores, shrink * beta)
    slacks = 1 - shrink * implied * np.sign(w)
    return Optimality(violation, gap, np.sum(np.abs(w) * slacks, where=slacks > ROUNDING), dual)
