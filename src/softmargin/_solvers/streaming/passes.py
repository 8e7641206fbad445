"""The loss's gradient and Hessian products, each from one visit to a tile.

Coefficients have a line for each feature, a last line for the intercept, and a column for each
machine.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.shards import Shard
from softmargin._runtime.threads import Workers
from softmargin._solvers.streaming import line_search
from softmargin._solvers.streaming.draws import Sample
from softmargin._solvers.streaming.losses import Loss
from softmargin._solvers.streaming.tiles import sweep

# Where a row was active in the last evaluation, for some machine.
NOWHERE, ON_STEP, AT_POINT = range(3)


@dataclass(frozen=True)
class Scope:
    """What a pass is over. It may skip the rows that evaluation number `after` found inactive."""

    features: Features
    loss: Loss
    sample: Sample
    after: int | None = None

    def rows(self, shard: Shard, needed: int) -> Indices:
        number, activity = shard.memo.get("activity", (-1, None))
        if number == self.after:
            return np.flatnonzero(activity >= needed)
        return self.sample.rows(shard)

    def curvatures(self, shard: Shard, tile: Rows, rows: Indices, point: Floats) -> Floats:
        """Each row's share of the Hessian at `point`, which is 0 where it is not active."""
        targets, curvatures = self.loss.terms(shard, rows)
        if self.loss.is_quadratic:
            return curvatures
        return curvatures * self.loss.is_active(scores(tile, point) - targets, targets)


def scores(tile: Rows, coef: Floats) -> Floats:
    return tile @ coef[:-1] + coef[-1]


def _pulled_back(tile: Rows, forces: Floats) -> Floats:
    """The transpose of `scores`."""
    return np.vstack([(forces.T @ tile).T, forces.sum(axis=0)])


def evaluate(
    shard: Shard, workers: Workers, scope: Scope, number: int, point: Floats, step: Floats | None
) -> tuple[Any, ...]:
    """At `point`: the gradient, four totals for each machine, and the count of active rows.

    The last item describes the loss along the `step` that led there, if one is given.
    """
    loss, activity = scope.loss, np.zeros(len(shard.y), np.uint8)
    no_line = np.zeros(()) if step is None else line_search.empty_table(loss.n_machines)

    def visit(tile: Rows, rows: Indices) -> tuple[Any, ...]:
        targets, curvatures = loss.terms(shard, rows)
        errors = tile @ point[:-1] + (point[-1] - targets)
        is_active, line = loss.is_active(errors, targets), no_line
        if step is not None:
            slopes = scores(tile, step)
            was_active = loss.is_active(before := errors - slopes, targets)
            line = line_search.table(before, slopes, curvatures, was_active, is_active)
            activity[rows[was_active.any(axis=1)]] = ON_STEP
        activity[at_point := rows[is_active.any(axis=1)]] = AT_POINT
        curvatures = curvatures * is_active
        forces = curvatures * errors
        totals = np.sum([forces * errors / 2, curvatures, np.abs(forces), is_active], axis=1)
        return _pulled_back(tile, forces), totals, len(at_point), line

    found = sweep(shard, workers, scope.features, scope.rows(shard, ON_STEP), visit)
    shard.memo["activity"] = number, activity
    return found or (np.zeros(point.shape), np.zeros((4, loss.n_machines)), 0, no_line)


def hessian_product(
    shard: Shard, workers: Workers, scope: Scope, point: Floats, vectors: Floats
) -> tuple[Floats, ...]:
    def visit(tile: Rows, rows: Indices) -> tuple[Floats]:
        curvatures = scope.curvatures(shard, tile, rows, point)
        return (_pulled_back(tile, curvatures * scores(tile, vectors)),)

    found = sweep(shard, workers, scope.features, scope.rows(shard, AT_POINT), visit)
    return found or (np.zeros(vectors.shape),)
