"""Dual coordinate descent with shrinking (Hsieh and others, 2008), for as long as it pays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._solvers.linear import row_loops
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.multiclass_loss import multiclass_optimality
from softmargin._solvers.linear.records import MulticlassLoss, Optimality, ResidualLoss, Solution
from softmargin._solvers.linear.residual_loss import residual_optimality
from softmargin._solvers.status import Status

_PASSES_A_ROUND = 15
_SMALLEST_SHARE = 0.05  # of a full pass, charged for a sweep however few rows are left


def descend(
    design: Design,
    loss: ResidualLoss | MulticlassLoss,
    solution: Solution,
    *,
    tol: float,
    max_iter: int,
    needed_progress: float,
    seed: int,
) -> Floats:
    """Start from zero and return the multipliers. An iteration is a full pass's worth of rows.

    Each round begins with all rows and ends with a check of optimality. One that fails to
    divide the duality gap by `needed_progress` shows bad conditioning, and ends the descent.
    """
    sweep: Callable[..., float]
    check: Callable[[Design, Any, Floats, Floats], Optimality]
    if isinstance(loss, ResidualLoss):
        sweep, check, unit = row_loops.sweep_residual_dual, residual_optimality, loss.unit
    else:
        sweep, check, unit = row_loops.sweep_multiclass_dual, multiclass_optimality, 1.0
    w, random = solution.weights, np.random.default_rng(seed)
    beta = np.zeros((design.n_rows, *w.shape[:-1]))
    norms, _ = design.squares(loss.costs)
    passes, goal, last_gap = 0.0, tol / 4, 1.0

    while solution.n_iter < max_iter:
        order = np.flatnonzero(loss.costs)
        n_present, worst = len(order), solution.optimality.violation * unit
        round_end = min(passes + _PASSES_A_ROUND, max_iter)
        while passes < round_end:
            passes += max(len(order) / n_present, _SMALLEST_SHARE)
            solution.n_iter = min(math.ceil(passes), max_iter)
            random.shuffle(order)
            shrink_beyond, worst = worst, 0.0
            for first, last in design.spans(len(order), passes=w.size / design.n_columns):
                part = order[first:last]
                worst = max(worst, sweep(design.storage, part, loss, norms, beta, w, shrink_beyond))
            order = order[order >= 0]
            if worst <= goal * unit:
                break

        found = solution.optimality = check(design, loss, w, beta)
        if found.error <= tol:
            solution.status = Status.CONVERGED
            break
        if not found.relative_gap < last_gap / needed_progress:
            break
        last_gap = found.relative_gap
        if found.violation <= tol:
            goal *= min(0.5, tol / found.error)
    return beta
