"""Choosing among the linear solvers, and handing a problem from one to the next."""

import numpy as np

from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.memory import require_memory
from softmargin._runtime.shards import Shards
from softmargin._solvers.linear import newton
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.dual_descent import descend
from softmargin._solvers.linear.l1_newton import minimize_l1
from softmargin._solvers.linear.multiclass_loss import SmoothMulticlassLoss
from softmargin._solvers.linear.records import MulticlassLoss, ResidualLoss, Solution
from softmargin._solvers.linear.residual_loss import SmoothResidualLoss
from softmargin._solvers.linear.sharded_loss import ShardedLoss, ShardedProblem
from softmargin._solvers.status import Status

_NARROW = 1000  # weights; up to here a Newton step is cheap
_PLAIN_NEWTON_STEPS = 30
_COPIES = 10  # arrays with a number for each class and each row, or each class and each column


def solve(
    design: Design,
    loss: ResidualLoss | MulticlassLoss,
    *,
    l1: bool = False,
    dual: bool | None = None,
    tol: float,
    max_iter: int,
    seed: int,
) -> Solution:
    """Minimize loss + ½‖w‖², or with `l1` a squared loss + ‖w‖₁.

    `dual` says whether a squared loss starts with coordinate descent; None decides by shape.
    """
    classes = (loss.n_classes,) if isinstance(loss, MulticlassLoss) else ()
    if classes:
        require_memory(
            8 * _COPIES * classes[0] * (design.n_rows + design.n_columns),
            f"Crammer and Singer's method on {design.n_rows:,} rows of {classes[0]:,} classes",
            "Use multi_class='ovr'.",
        )
    solution = Solution(np.zeros((*classes, design.n_columns)))
    try:
        with np.errstate(all="ignore"):  # a number that overflows cannot pass as converged
            reach = _checked_reach(design, loss)
            if l1:
                assert isinstance(loss, ResidualLoss)
                minimize_l1(design, loss, solution, tol, max_iter)
            else:
                _minimize_l2(design, loss, solution, dual, reach, tol, max_iter, seed)
    except OutOfTime:
        solution.status = Status.MAX_TIME
    return solution


def solve_on_shards(
    shards: Shards, problem: ShardedProblem, deadline: Deadline, *, tol: float, max_iter: int
) -> Solution:
    """Minimize a squared loss + ½‖w‖² by Newton's method alone."""
    solution, loss = (
        Solution(np.zeros(shards.n_features + 1)),
        ShardedLoss(shards, problem, deadline),
    )
    try:
        with np.errstate(all="ignore"):
            _refuse_overflow(*loss.reach())
            newton.minimize(loss, solution, tol, max_iter)
    except OutOfTime:
        solution.status = Status.MAX_TIME
    return solution


def _checked_reach(design: Design, loss: ResidualLoss | MulticlassLoss) -> float:
    """The mean of cost · ‖x‖²: how far a row can move its own score, in the loss's unit."""
    reach = design.squares(loss.costs)[1].sum() / np.count_nonzero(loss.costs)
    _refuse_overflow(reach, loss.costs.max(), loss.unit)
    return float(reach / loss.unit)


def _refuse_overflow(*sizes: float) -> None:
    if not max(sizes) < 1e100:
        raise UnfittableError(
            "X, y, C or the weights are so large that the objective would overflow float64. "
            "Scale the data or lower C."
        )


def _minimize_l2(
    design: Design,
    loss: ResidualLoss | MulticlassLoss,
    solution: Solution,
    dual: bool | None,
    reach: float,
    tol: float,
    max_iter: int,
    seed: int,
) -> None:
    """Coordinate descent, plain Newton, the augmented Lagrangian: each only if still needed."""
    squared = isinstance(loss, ResidualLoss) and loss.squared
    narrow = solution.weights.size <= _NARROW
    if dual is None:
        dual = not narrow or bool(np.count_nonzero(loss.costs) < design.n_columns - 1)
    beta = None
    if dual or not squared:
        beta = descend(
            design,
            loss,
            solution,
            tol=tol,
            max_iter=(max_iter + 1) // 2,
            patient=not narrow,
            seed=seed,
        )
    if isinstance(loss, ResidualLoss) and squared and solution.status is Status.MAX_ITER:
        # With a huge C on separable rows, each step finds only a few of the support vectors.
        limit = min(max_iter, solution.n_iter + _PLAIN_NEWTON_STEPS)
        newton.minimize(SmoothResidualLoss(design, loss, solution.weights), solution, tol, limit)
    if solution.status is not Status.MAX_ITER or solution.n_iter == max_iter:
        return

    center = np.zeros(design.n_rows) if beta is None else beta
    stiffness = 10 / min(max(reach, 10), 1e7)  # soft enough that the first steps are long
    smooth = (
        SmoothResidualLoss(design, loss, solution.weights, center, stiffness)
        if isinstance(loss, ResidualLoss)
        else SmoothMulticlassLoss(design, loss, solution.weights, center, stiffness)
    )
    newton.minimize(smooth, solution, tol, max_iter)
