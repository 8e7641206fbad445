"""Counting the support vectors of the exact optimum, from a model that only comes close to it.

The duality gap is recomputed on the given rows. So however the model was trained, with weights or
cut short, the count holds for the problem that its settings state.
"""

import math

import numpy as np

from softmargin._guarantees.margins.evidence.observation import (
    EPSILON,
    Observation,
    centers_are_rows,
)
from softmargin._guarantees.margins.evidence.record import Count
from softmargin._predictors.functions import KernelExpansion
from softmargin._runtime.arrays import Floats
from softmargin.bounds import solver_score_error

_OTHER_ROWS = "It needs exactly the rows that the model was trained on, in the same order."


def support_count(seen: Observation, squared_norms: Floats, max_diagonal: float) -> Count:
    form, final = seen.reading.form, seen.parts.final
    assert isinstance(form, KernelExpansion)
    if not centers_are_rows(seen):
        return Count(failure=_OTHER_ROWS)
    coef = np.zeros_like(seen.expansions)
    coef[form.support] = form.coef.T
    signs, epsilon = seen.signs[seen.labels], None
    if seen.is_regression:
        unit = 1.0 if seen.parts.target is None else seen.parts.target.scale_
        targets, epsilon = seen.y[:, None], unit * final.epsilon
        costs = np.full(len(seen.y), unit * float(final.C))
    else:
        targets, costs = signs, float(final.C) * final.class_weight_[seen.labels]
    if (coef * signs < 0).any():
        return Count(failure=_OTHER_ROWS)
    if not (costs > 0).all():
        return Count(failure="It needs every class to have a weight above 0.")

    counted, worst = np.zeros(len(seen.y), dtype=bool), 0.0
    for machine, (rows, lines) in enumerate(seen.machine_entries()):
        wanted, intercept = targets[rows, lines], float(form.intercept[machine])
        kinks = wanted - seen.expansions[rows, lines]
        excess = (
            (kinks - intercept) * wanted if epsilon is None else abs(kinks - intercept) - epsilon
        )
        sizes = float(squared_norms[machine]), max_diagonal, intercept, epsilon
        error = _score_error(wanted, kinks, excess, coef[rows, lines], costs[rows], *sizes)
        if not error < math.inf:
            return Count(failure="The duality gap overflows float64.")
        counted[rows] |= excess >= -error
        worst = max(worst, error)
    tube = None if epsilon is None else float(epsilon + worst + 2 * seen.drift)
    return Count(int(counted.sum()), worst, tube)


def _score_error(
    targets: Floats,
    kinks: Floats,
    excess: Floats,
    coef: Floats,
    costs: Floats,
    squared_norm: float,
    max_diagonal: float,
    intercept: float,
    epsilon: float | None,
) -> float:
    size, tube = float(np.abs(coef).sum()), epsilon or 0.0
    rounding = 4 * EPSILON * (max_diagonal * size + abs(intercept) + np.abs(targets).max())
    primal = max(squared_norm, 0) / 2 + costs @ np.maximum(excess + rounding, 0)
    # Shrinking the coefficients into their box gives a feasible dual point. That they do not sum
    # to exactly 0 costs at most the distance to the best intercept times their sum.
    shrink = 1 / max(1.0, float((np.abs(coef) / costs).max()))
    reach = np.abs(targets - intercept).max() + tube + math.sqrt(2 * primal * max_diagonal)
    linear = coef @ (targets - intercept) - tube * size - reach * abs(math.fsum(coef[coef != 0]))
    gap = max(0.0, primal - shrink * linear + shrink**2 * squared_norm / 2) + 64 * EPSILON * primal
    if not gap < math.inf:
        return math.inf
    if epsilon is None:
        falling = costs[targets > 0].sum()
    else:
        kinks, falling = np.concatenate([kinks - epsilon, kinks + epsilon]), costs.sum()
        costs = np.tile(costs, 2)
    return float(rounding) + solver_score_error(
        duality_gap=gap,
        max_diagonal=max_diagonal,
        intercept=intercept,
        kinks=kinks,
        costs=costs,
        falling_cost=falling,
    )
