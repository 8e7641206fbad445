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
from softmargin._solvers.streaming.draws import Subsample
from softmargin._solvers.streaming.losses import Loss
from softmargin._solvers.streaming.tiles import sweep

# What the last evaluation found of a row, for some machine: that it is or lately was near the
# margin, active somewhere on the step, or active at its end.
ANY, NEAR, ON_STEP, AT_POINT = range(4)
_NEAR_MARGIN = 1.5


@dataclass(frozen=True)
class Scope:
    """What a pass is over. It may skip rows that evaluation number `after` put below `needed`."""

    features: Features
    loss: Loss
    subsample: Subsample
    after: int | None
    needed: int

    def activity(self, shard: Shard) -> Indices | None:
        number, activity = shard.memo.get("activity", (-1, None))
        return activity if number == self.after else None

    def rows(self, shard: Shard) -> Indices:
        if self.needed == ANY or (activity := self.activity(shard)) is None:
            return self.subsample.rows(shard)
        return np.flatnonzero(activity >= self.needed)

    def curvatures(self, shard: Shard, tile: Rows, rows: Indices, point: Floats) -> Floats:
        """Each row's share of the Hessian at `point`, which is 0 where it is not active."""
        targets, curvatures = self.loss.terms(shard, rows)
        if self.loss.is_quadratic:
            return curvatures
        return curvatures * self.loss.is_active(scores(tile, point) - targets, targets)


def scores(tile: Rows, coef: Floats) -> Floats:
    return _times(tile, coef[:-1]) + coef[-1]


def _times(matrix: Rows, vectors: Floats) -> Floats:
    """In the matrix's precision, with the vectors brought into its range."""
    if matrix.dtype == np.float64:
        return matrix @ vectors
    sizes = np.abs(vectors).max(axis=0) + np.finfo(np.float64).tiny
    return (matrix @ (vectors / sizes).astype(matrix.dtype)) * sizes


def _pulled_back(tile: Rows, forces: Floats) -> Floats:
    """The transpose of `scores`."""
    return np.vstack([_times(tile.T, forces), forces.sum(axis=0)])


def evaluate(
    shard: Shard, workers: Workers, scope: Scope, number: int, point: Floats, step: Floats | None
) -> tuple[Any, ...]:
    """At `point`: the gradient, four totals for each machine, and three counts of rows.

    Those are the rows visited, near the margin and active. The last item describes the loss along
    the `step` that led there, if one is given.
    """
    loss, earlier = scope.loss, scope.activity(shard)
    activity = np.zeros(len(shard.y), np.uint8) if earlier is None else np.minimum(earlier, NEAR)
    no_line = np.zeros(()) if step is None else line_search.empty_table(loss.n_machines)

    def visit(tile: Rows, rows: Indices) -> tuple[Any, ...]:
        targets, curvatures = loss.terms(shard, rows)
        errors = tile @ point[:-1] + (point[-1] - targets)
        is_active, line = loss.is_active(errors, targets), no_line
        is_near = loss.is_active(errors - (_NEAR_MARGIN - 1) * targets, targets)
        activity[rows[is_near.any(axis=1)]] = NEAR
        if step is not None:
            slopes = scores(tile, step)
            was_active = loss.is_active(before := errors - slopes, targets)
            line = line_search.table(before, slopes, curvatures, was_active, is_active)
            activity[rows[was_active.any(axis=1)]] = ON_STEP
        activity[rows[is_active.any(axis=1)]] = AT_POINT
        curvatures = curvatures * is_active
        forces = curvatures * errors
        totals = np.sum([forces * errors / 2, curvatures, np.abs(forces), is_active], axis=1)
        return _pulled_back(tile, forces), totals, line

    found = sweep(shard, workers, scope.features, rows := scope.rows(shard), visit)
    shard.memo["activity"] = number, activity
    gradient, totals, line = found or (0 * point, np.zeros((4, loss.n_machines)), no_line)
    counts = [len(rows), np.count_nonzero(activity), np.count_nonzero(activity == AT_POINT)]
    return gradient, totals, np.array(counts), line


def hessian_product(
    shard: Shard, workers: Workers, scope: Scope, point: Floats, vectors: Floats
) -> tuple[Floats, ...]:
    def visit(tile: Rows, rows: Indices) -> tuple[Floats]:
        curvatures = scope.curvatures(shard, tile, rows, point)
        return (_pulled_back(tile, curvatures * scores(tile, vectors)),)

    found = sweep(shard, workers, scope.features, scope.rows(shard), visit, recurring=True)
    return found or (np.zeros(vectors.shape),)
