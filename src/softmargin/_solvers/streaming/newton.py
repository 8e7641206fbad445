"""Minimize ½‖w‖² + Σ cost · error² by Newton steps, on a growing sample of the rows.

The steps are those of Keerthi and DeCoste, "A Modified Finite Newton Method for Fast Solution of
Large Scale Linear SVMs". Each sample gives the next its starting point, and the leverages by which
its Hessian is sampled, so that few passes are over all the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._runtime.shards import Shards
from softmargin._solvers.conjugate_gradients import conjugate_gradients
from softmargin._solvers.status import Status
from softmargin._solvers.streaming.draws import Sample
from softmargin._solvers.streaming.losses import Loss
from softmargin._solvers.streaming.objective import Objective, Point
from softmargin._solvers.streaming.preconditioner import preconditioner_for

_GROWTH = 4
_MOST_IDLE_STEPS = 4
# The share of the squared residual that a Newton system may keep, after a cut or a whole step.
_SLACK_AFTER_CUT, _SLACK_AFTER_WHOLE = 0.1, 0.01


@dataclass(frozen=True)
class Solution:
    """The last axis goes by machine. Values never measured on all the rows are infinite."""

    coef: Floats
    intercept: Floats
    objective: Floats
    duality_gap: Floats
    mass: Floats  # twice the rows' total cost
    n_iter: int
    n_passes: int
    status: Status


def solve(
    shards: Shards,
    features: Features,
    loss: Loss,
    *,
    whitening: Floats | None,
    fit_intercept: bool,
    tol: float,
    max_iter: float,
    seed: int,
    deadline: Deadline,
    report: Callable[[str], object] | None = None,
) -> Solution:
    """The penalty is on w, where coef = whitening @ w, and never on the intercept.

    A machine has converged when its relative duality gap is at most `tol`, and another step would
    move the active rows' scores by at most `tol` in root mean square, in units of the margin or of
    the target's spread.
    """
    objective = Objective(shards, features, loss, whitening, fit_intercept, Sample(seed), deadline)
    search = _Search(objective, tol, max_iter, report)
    preconditioner, shares = search.preconditioner, [1.0]
    while shares[-1] * shards.n_rows >= _GROWTH * preconditioner.first_rows:
        shares.append(shares[-1] / _GROWTH)
    n_groups = -(-loss.n_machines // preconditioner.group_size)
    groups = np.array_split(np.arange(loss.n_machines), n_groups)
    try:
        for share in reversed(shares):
            objective.sample = Sample(seed, share)
            endings = [search.descend(group) for group in groups]
    except OutOfTime:
        endings = [Status.MAX_TIME]
    coef = objective.coef(search.weights)
    return Solution(
        coef[:-1],
        coef[-1],
        search.values,
        search.gaps,
        objective.total_mass,
        int(search.n_steps.max()),
        objective.n_passes,
        next((each for each in endings if each is not Status.CONVERGED), Status.CONVERGED),
    )


class _Search:
    """Holds the best weights so far, since time may run out in the middle of any pass."""

    def __init__(
        self,
        objective: Objective,
        tol: float,
        max_iter: float,
        report: Callable[[str], object] | None,
    ) -> None:
        self._objective, self._tol, self._max_iter, self._report = objective, tol, max_iter, report
        self.preconditioner = preconditioner_for(objective)
        n_machines = objective.loss.n_machines
        self.weights = np.zeros((objective.features.width + 1, n_machines))
        self.weights[-1] = objective.best_constant
        self.values, self.gaps = np.full((2, n_machines), np.inf)
        self.n_steps = np.zeros(n_machines, np.intp)

    @property
    def _is_final(self) -> bool:
        return self._objective.sample.share == 1

    def descend(self, machines: Indices) -> Status:
        """Solve these machines on the present sample; roughly, unless that is all the rows."""
        objective, preconditioner, status = self._objective, self.preconditioner, Status.CONVERGED
        point = objective.at(machines, self.weights[:, machines])
        self._keep(point)
        preconditioner.renew(point)
        slack = np.full(len(self.values), _SLACK_AFTER_CUT)
        idle, (least_value, least_shortfall) = 0 * self.n_steps, np.full((2, len(slack)), np.inf)
        while True:
            machines = point.machines
            decrement = (point.gradient * preconditioner.solve(machines, point.gradient)).sum(0)
            shortfall = self._shortfall(point, point.gradient, decrement)
            gains = point.value < least_value[machines] * (1 - 1e-13)
            gains |= shortfall < least_shortfall[machines] / 2
            idle[machines] = np.where(gains, 0, idle[machines] + 1)
            least_value[machines] = np.minimum(least_value[machines], point.value)
            least_shortfall[machines] = np.minimum(least_shortfall[machines], shortfall)

            goes_on = ~(shortfall <= 1) | (self.n_steps[machines] == 0)
            for is_over, cause in (
                (self.n_steps[machines] >= self._max_iter, Status.MAX_ITER),
                (idle[machines] >= _MOST_IDLE_STEPS, Status.STALLED),
            ):
                status = cause if (goes_on & is_over).any() else status
                goes_on &= ~is_over
            if not goes_on.any():
                return status
            point = point.only(goes_on)
            step = self._newton_step(point, slack[point.machines])
            point, lengths = objective.along(point, step)
            slack[point.machines] = np.where(lengths < 1, _SLACK_AFTER_CUT, _SLACK_AFTER_WHOLE)
            self.n_steps[point.machines] += 1
            self._keep(point)

    def _shortfall(self, point: Point, gradient: Floats, decrement: Floats) -> Floats:
        if self._is_final:
            return self._objective.shortfall(point, gradient, decrement, self._tol)
        # A sample's optimum is itself off by about this share, so there is no use in going nearer.
        noise = self.preconditioner.dimensions[point.machines] / np.maximum(point.n_active, 1)
        with np.errstate(over="ignore"):
            return decrement / (0.2 * np.minimum(noise, 1) * point.value + 1e-300)

    def _newton_step(self, point: Point, slack: Floats) -> Floats:
        objective, preconditioner, machines = self._objective, self.preconditioner, point.machines
        if preconditioner.is_stale:
            preconditioner.renew(point)
        decrement = (point.gradient * preconditioner.solve(machines, point.gradient)).sum(axis=0)
        enough = decrement * (1e-24 if objective.loss.is_quadratic else slack)

        def is_solved(live: Indices, residuals: Floats, sizes: Floats) -> Mask:
            shortfall = self._shortfall(point.only(live), residuals, sizes)
            return (sizes <= enough[live]) | (shortfall <= 0.5)

        step, n_products = conjugate_gradients(
            lambda live, vectors: objective.hessian_product(point.only(live), vectors),
            lambda live, vectors: preconditioner.solve(machines[live], vectors),
            is_solved,
            -point.gradient,
            preconditioner.patience,
        )
        preconditioner.record(point, n_products)
        return step

    def _keep(self, point: Point) -> None:
        objective, machines = self._objective, point.machines
        self.weights[:, machines] = point.weights
        gaps = objective.duality_gap(point, point.gradient)
        if self._is_final:
            self.values[machines], self.gaps[machines] = point.value, gaps
        if self._report is not None:
            self._report(
                f"step {self.n_steps[machines].max()}, pass {objective.n_passes}: "
                f"{objective.sample.share:.2%} of the rows, {point.n_rows:,} active, "
                f"objective {point.value.sum():.8g}, duality gap {gaps.sum():.2g}"
            )
