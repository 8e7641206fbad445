"""½‖w‖² + the loss, as a function of whitened weights, with each call one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softmargin._gram.low_rank import Features, KernelFeatures
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.shards import Shards
from softmargin._solvers.streaming import line_search, passes, survey
from softmargin._solvers.streaming.draws import Subsample
from softmargin._solvers.streaming.losses import Loss

_MOST_CUTS = 6
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Point:
    """Some machines and what a pass found there. The last axis of each array goes by machine."""

    machines: Indices
    weights: Floats  # whitened, with the intercept last
    coef: Floats  # the same, as multiples of the features
    gradient: Floats
    value: Floats
    loss: Floats
    mass: Floats  # the total curvature of the active rows
    force: Floats  # the total size of their dual variables
    n_active: Floats
    n_rows: int  # that are active for any machine
    n_near: int  # rows that are or have been near the margin
    is_whole: bool  # or else only those were looked at
    number: int

    def only(self, kept: Any) -> "Point":
        arrays = {name: each for name, each in vars(self).items() if not isinstance(each, int)}
        return replace(self, **{name: each[..., kept] for name, each in arrays.items()})


class Objective:
    def __init__(
        self,
        shards: Shards,
        features: Features,
        loss: Loss,
        whitening: Floats,
        fit_intercept: bool,
        subsample: Subsample,
        deadline: Deadline,
    ) -> None:
        self.features, self.loss, self.whitening = features, loss, whitening
        self.fit_intercept, self.subsample, self.deadline = fit_intercept, subsample, deadline
        self.shards, self.n_passes, self._n_sampled = shards, 0, 0
        # Steps may be found with float32 features, while points are always judged in float64.
        self.rough: KernelFeatures | None = None
        self.allows_rough = False
        self.discount = 1.0  # a factor on the costs, for the sake of an easier problem
        self.total_mass, self.best_constant, spread = survey.target_moments(
            shards, loss, fit_intercept
        )
        self._unit = spread if loss.is_quadratic else np.ones(loss.n_machines)
        self._resolution = 4 * _EPSILON * (np.abs(self.best_constant) + self._unit)
        self.radius = survey.largest_length(shards, features)

    def coef(self, weights: Floats) -> Floats:
        return np.vstack([self.whitening @ weights[:-1], weights[-1]])

    def _with_penalty(self, of_loss: Floats, weights: Floats) -> Floats:
        """A derivative of the loss by the coefficients, as one of the objective by the weights."""
        of_weights = self.whitening.T @ of_loss[:-1]
        return np.vstack([of_weights + weights[:-1], of_loss[-1] * self.fit_intercept])

    def _run(
        self, task: Any, machines: Indices, after: Point | None, needed: int, *arguments: Any
    ) -> tuple[Any, ...]:
        self.deadline.check()
        self.n_passes += 1
        loss, number = self.loss.only(machines, self.discount), after.number if after else None
        rough = self.rough if self.allows_rough and needed == passes.AT_POINT else None
        scope = passes.Scope(rough or self.features, loss, self.subsample, number, needed)
        return self.shards.sum(task, scope, *arguments)

    def on_active_rows(self, task: Callable[..., Any], point: Point, *arguments: Any) -> Any:
        return self._run(task, point.machines, point, passes.AT_POINT, point.coef, *arguments)

    def on_all_rows(self, task: Callable[..., Any], machines: Indices, *arguments: Any) -> Any:
        return self._run(task, machines, None, passes.ANY, *arguments)

    def _evaluate(
        self,
        machines: Indices,
        weights: Floats,
        step: Floats | None,
        after: Point | None,
        needed: int,
    ) -> tuple[Point, Floats]:
        coef, number = self.coef(weights), self.n_passes
        gradient, (loss, mass, force, n_active), counts, line = self._run(
            passes.evaluate, machines, after, needed, number, coef, step
        )
        if not (np.isfinite(gradient).all() and np.isfinite(loss).all()):
            raise UnfittableError("The fit overflowed float64. Scale the features and the target.")
        n_visited, n_near, n_rows = counts.tolist()
        if needed == passes.ANY:
            self._n_sampled = n_visited
        is_whole = n_visited == self._n_sampled
        if needed == passes.ON_STEP:  # the rows that were skipped this time add nothing
            is_whole = after is not None and after.is_whole
        value = loss + np.square(weights[:-1]).sum(axis=0) / 2
        arrays = self._with_penalty(gradient, weights), value, loss, mass, force, n_active
        return Point(machines, weights, coef, *arrays, n_rows, n_near, is_whole, number), line

    def at(self, machines: Indices, weights: Floats, after: Point | None = None) -> Point:
        """On the whole sample. Rows that were near the margin for `after` stay marked so."""
        return self._evaluate(machines, weights, None, after, passes.ANY)[0]

    def along(self, start: Point, step: Floats) -> tuple[Point, Floats]:
        """A point at or near the least on each machine's step, and the lengths that reach it.

        If few rows are near the margin, the others may be left out.
        """
        end, lengths, change = start, np.ones(len(start.machines)), self.coef(step)
        needed = passes.NEAR if 3 * start.n_near < self._n_sampled else passes.ANY
        for _ in range(_MOST_CUTS):
            taken = lengths * step
            weights = start.weights + taken
            end, line = self._evaluate(start.machines, weights, lengths * change, end, needed)
            penalty = (start.weights * taken)[:-1].sum(axis=0), np.square(taken[:-1]).sum(axis=0)
            cuts = line_search.best_lengths(line, *penalty)
            cuts[(cuts > 0.7) & (end.value <= start.value * (1 + 1e-12))] = 1
            if (cuts == 1).all():
                break
            lengths, needed = lengths * cuts, passes.ON_STEP
        return end, lengths

    def hessian_product(self, point: Point, vectors: Floats) -> Floats:
        (product,) = self.on_active_rows(passes.hessian_product, point, self.coef(vectors))
        if self.rough is not None and not np.isfinite(product).all():  # a row beyond its range
            self.rough = None
            return self.hessian_product(point, vectors)
        return self._with_penalty(product, vectors)

    def duality_gap(self, point: Point, gradient: Floats) -> Floats:
        """A limit on how far the value is above the optimum.

        The rows' forces are a dual point, at which the gap is ½‖gradient‖². An intercept requires
        them to sum to 0, so those of the heavier sign shrink. That moves the dual's w by at most
        radius · excess, and adds shrinkage² · loss.
        """
        excess = np.abs(gradient[-1])
        heavier = (point.force + excess) / 2
        shrinkage = np.divide(excess, heavier, out=np.zeros(len(excess)), where=heavier > 0)
        distance = np.linalg.norm(gradient[:-1], axis=0) + self.radius * excess
        return distance**2 / 2 + shrinkage**2 * point.loss

    def decrement_bound(self, point: Point) -> Floats:
        """At least gradientᵀ H⁻¹ gradient, found without the Hessian.

        H is at least the penalty's I plus what the active rows would add if all lay at their mean.
        """
        excess = np.abs(point.gradient[-1])
        distance = np.linalg.norm(point.gradient[:-1], axis=0) + self.radius * excess
        return distance**2 + np.divide(excess**2, point.mass, out=0 * excess, where=point.mass > 0)

    def shortfall(self, point: Point, gradient: Floats, decrement: Floats, tol: float) -> Floats:
        """At most 1 for a machine that has converged. `decrement` is gradientᵀ H⁻¹ gradient.

        That is about the mass times the mean square by which a Newton step would move the scores.
        """
        rounding = point.mass * self._resolution[point.machines] ** 2 + np.finfo(np.float64).tiny
        movement = point.mass * (tol * self._unit[point.machines]) ** 2
        with np.errstate(over="ignore"):
            return np.maximum(
                self.duality_gap(point, gradient) / (tol * point.value + rounding),
                decrement / (movement + rounding),
            )
