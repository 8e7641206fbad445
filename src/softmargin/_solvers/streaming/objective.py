"""½‖w‖² + the loss, as a function of whitened weights, with each call one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.shards import Shards
from softmargin._solvers.streaming import line_search, passes, survey
from softmargin._solvers.streaming.draws import Sample
from softmargin._solvers.streaming.losses import Loss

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
    number: int

    def only(self, kept: Any) -> "Point":
        values = (getattr(self, field.name) for field in fields(self))
        return Point(*(each if isinstance(each, int) else each[..., kept] for each in values))


class Objective:
    def __init__(
        self,
        shards: Shards,
        features: Features,
        loss: Loss,
        whitening: Floats | None,
        fit_intercept: bool,
        sample: Sample,
        deadline: Deadline,
    ) -> None:
        self.features, self.loss, self.whitening = features, loss, whitening
        self.fit_intercept, self.sample, self.deadline = fit_intercept, sample, deadline
        self._shards, self.n_passes = shards, 0
        self.total_mass, self.best_constant, spread = survey.target_moments(
            shards, loss, fit_intercept
        )
        self._unit = spread if loss.is_quadratic else np.ones(loss.n_machines)
        self._resolution = 4 * _EPSILON * (np.abs(self.best_constant) + self._unit)
        has_ball = fit_intercept or whitening is not None
        self.radius = survey.largest_length(shards, features) if has_ball else 0.0

    def coef(self, weights: Floats) -> Floats:
        if self.whitening is None:
            return weights
        return np.vstack([self.whitening @ weights[:-1], weights[-1]])

    def _with_penalty(self, of_loss: Floats, weights: Floats) -> Floats:
        """A derivative of the loss by the coefficients, as one of the objective by the weights."""
        of_weights = of_loss[:-1] if self.whitening is None else self.whitening.T @ of_loss[:-1]
        return np.vstack([of_weights + weights[:-1], of_loss[-1] * self.fit_intercept])

    def run(
        self, task: Callable[..., Any], machines: Indices, after: Point | None, *arguments: Any
    ) -> tuple[Any, ...]:
        self.deadline.check()
        self.n_passes += 1
        number = None if after is None else after.number
        scope = passes.Scope(self.features, self.loss.only(machines), self.sample, number)
        return self._shards.sum(task, scope, *arguments)

    def _evaluate(
        self, machines: Indices, weights: Floats, step: Floats | None, after: Point | None
    ) -> tuple[Point, Floats]:
        coef, number = self.coef(weights), self.n_passes
        gradient, (loss, *totals), n_rows, line = self.run(
            passes.evaluate, machines, after, number, coef, step
        )
        if not (np.isfinite(gradient).all() and np.isfinite(loss).all()):
            raise ValueError("The fit overflowed float64. Scale the features and the target.")
        value = loss + np.square(weights[:-1]).sum(axis=0) / 2
        gradient = self._with_penalty(gradient, weights)
        mass, force, n_active = totals
        found = gradient, value, loss, mass, force, n_active, int(n_rows), number
        return Point(machines, weights, coef, *found), line

    def at(self, machines: Indices, weights: Floats) -> Point:
        return self._evaluate(machines, weights, None, None)[0]

    def along(self, start: Point, step: Floats) -> tuple[Point, Floats]:
        """A point at or near the least on each machine's step, and the lengths that reach it."""
        end, line = self._evaluate(start.machines, start.weights + step, self.coef(step), None)
        penalty = (start.weights * step)[:-1].sum(axis=0), np.square(step[:-1]).sum(axis=0)
        lengths = line_search.best_lengths(line, *penalty)
        lengths[(lengths > 0.7) & (end.value <= start.value * (1 + 1e-12))] = 1
        if (lengths < 1).any():
            end = self._evaluate(start.machines, start.weights + lengths * step, None, end)[0]
        return end, lengths

    def hessian_product(self, point: Point, vectors: Floats) -> Floats:
        task, coef = passes.hessian_product, self.coef(vectors)
        return self._with_penalty(
            self.run(task, point.machines, point, point.coef, coef)[0], vectors
        )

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
