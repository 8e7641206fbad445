"""Choosing among the linear solvers, and handing a problem from one to the next."""

import numpy as np

from softmargin._runtime.deadline import OutOfTime
from softmargin._solvers.linear import newton
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.dual_descent import descend
from softmargin._solvers.linear.l1_newton import minimize_l1
from softmargin._solvers.linear.multiclass_loss import SmoothMulticlassLoss
from softmargin._solvers.linear.records import MulticlassLoss, ResidualLoss, Solution
from softmargin._solvers.linear.residual_loss import SmoothResidualLoss
from softmargin._solvers.status import Status

_NARROW = 1000  # weights; up to here a Newton step is cheap
_PLAIN_NEWTON_STEPS = 30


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
    solution = Solution(np.zeros((*classes, design.n_columns)))
    try:
        with np.errstate(all="ignore"):  # a number that overflows cannot pass as converged
            spread = _checked_spread(design, loss)
            if l1:
                assert isinstance(loss, ResidualLoss)
                minimize_l1(design, loss, solution, tol, max_iter)
            else:
                _minimize_l2(design, loss, solution, dual, spread, tol, max_iter, seed)
    except OutOfTime:
        solution.status = Status.MAX_TIME
    return solution


def _checked_spread(design: Design, loss: ResidualLoss | MulticlassLoss) -> float:
    """The mean of cost · ‖x‖²: how far a row can move its own score."""
    spread = design.squares(loss.costs)[1].sum() / np.count_nonzero(loss.costs)
    unit = loss.unit if isinstance(loss, ResidualLoss) else 1.0
    if not (spread < 1e100 and loss.costs.max() < 1e100 and unit < 1e100):
        raise ValueError(
            "X, y, C or the weights are so large that the objective would overflow float64. "
            "Scale the data or lower C."
        )
    return float(spread)


def _minimize_l2(
    design: Design,
    loss: ResidualLoss | MulticlassLoss,
    solution: Solution,
    dual: bool | None,
    spread: float,
    tol: float,
    max_iter: int,
    seed: int,
) -> None:
    squared = isinstance(loss, ResidualLoss) and loss.squared
    narrow = solution.weights.size <= _NARROW
    if dual is None:
        dual = not narrow or np.count_nonzero(loss.costs) < design.n_columns - 1
    beta = None
    if dual or not squared:
        beta = descend(
            design,
            loss,
            solution,
            tol=tol,
            max_iter=(max_iter + 1) // 2,
            needed_progress=5.0 if narrow else 1.5,
            seed=seed,
        )
    if solution.status is Status.CONVERGED:
        return
    if isinstance(loss, ResidualLoss) and squared:
        limit = min(max_iter, solution.n_iter + _PLAIN_NEWTON_STEPS)
        newton.minimize(SmoothResidualLoss(design, loss, solution.weights), solution, tol, limit)
        if solution.status is not Status.MAX_ITER or solution.n_iter == max_iter:
            return

    w = solution.weights
    center = np.zeros(design.n_rows) if beta is None else beta
    stiffness = min(1.0, 10 / max(spread, 1e-300))
    smooth: newton.SmoothLoss
    if isinstance(loss, ResidualLoss):
        stiffness = min(1.0, 10 * loss.unit / max(spread, 1e-300))
        smooth = SmoothResidualLoss(design, loss, w, center, stiffness)
    else:
        smooth = SmoothMulticlassLoss(design, loss, w, center, stiffness)
    newton.minimize(smooth, solution, tol, max_iter)
