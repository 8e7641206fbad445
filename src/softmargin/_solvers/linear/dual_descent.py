"""Dual coordinate descent with shrinking (Hsieh and others, 2008), while it makes progress."""

import math
from collections.abc import Callable

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._solvers.linear import row_loops
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.multiclass_loss import multiclass_optimality
from softmargin._solvers.linear.records import MulticlassLoss, Optimality, ResidualLoss, Solution
from softmargin._solvers.linear.residual_loss import residual_optimality
from softmargin._solvers.status import Status

_SMALLEST_SHARE = 0.05  # of a full pass, charged for a sweep however few rows are left
_METHODS: dict[type, tuple[Callable[..., float], Callable[..., Optimality]]] = {
    ResidualLoss: (row_loops.sweep_residual_dual, residual_optimality),
    MulticlassLoss: (row_loops.sweep_multiclass_dual, multiclass_optimality),
}


def descend(
    design: Design,
    loss: ResidualLoss | MulticlassLoss,
    solution: Solution,
    *,
    tol: float,
    max_iter: int,
    patient: bool,
    seed: int,
) -> Floats:
    """Start from zero and return the multipliers. An iteration is a full pass's worth of rows.

    Each round begins with all rows and ends with a check of optimality. One that fails to
    cut the duality gap enough shows bad conditioning, and ends the descent. Be `patient` where
    the alternative, a Newton step, is expensive.
    """
    round_length, needed_progress = (15, 1.5) if patient else (4, 5.0)
    sweep, check = _METHODS[type(loss)]
    w, unit, random = solution.weights, loss.unit, np.random.default_rng(seed)
    beta = np.zeros((design.n_rows, *w.shape[:-1]))
    norms, _ = design.squares(loss.costs)
    passes, goal, last_gap = 0.0, tol / 4, 1.0

    while solution.n_iter < max_iter:
        order, active = np.flatnonzero(loss.costs), np.zeros(beta.shape, dtype=bool)
        active[order] = True
        n_present, worst = np.count_nonzero(active), solution.optimality.violation * unit
        round_end = min(passes + round_length, max_iter)
        while passes < round_end:
            passes += max(np.count_nonzero(active) / n_present, _SMALLEST_SHARE)
            solution.n_iter = min(math.ceil(passes), max_iter)
            random.shuffle(order)
            shrink_beyond, worst = worst, 0.0
            for first, last in design.spans(len(order), passes=w.size / design.n_columns):
                met = sweep(
                    design.storage, order[first:last], loss, norms, beta, w, active, shrink_beyond
                )
                worst = max(worst, met)
            order = order[active[order].reshape(len(order), -1).any(axis=1)]
            if worst <= goal * unit or not len(order):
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
