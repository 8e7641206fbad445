"""Minimize ½‖w‖² + Σ cost · error² by Newton steps, on a growing sample of the rows.

The steps are those of Keerthi and DeCoste, "A Modified Finite Newton Method for Fast Solution of
Large Scale Linear SVMs". Each sample gives the next its starting point, and the leverages by which
its Hessian is sampled, so that few passes are over all the rows. With many classes, `working_sets`
first solves those that have few rows inside their margins.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from softmargin._gram.low_rank import Features, KernelFeatures
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._runtime.shards import Shards
from softmargin._runtime.threads import Workers
from softmargin._solvers.conjugate_gradients import conjugate_gradients
from softmargin._solvers.status import Status
from softmargin._solvers.streaming.draws import Subsample
from softmargin._solvers.streaming.losses import Loss
from softmargin._solvers.streaming.objective import Objective, Point
from softmargin._solvers.streaming.preconditioner import Preconditioner
from softmargin._solvers.streaming.working_sets import WorkingSets

_GROWTH = 4
_EASY = 100  # a row's curvature times its squared length
_FEW_ACTIVE = 10  # rows for each effective dimension
_MOST_IDLE_STEPS = 4
_MOST_ROUNDS = 30  # of working sets, after which passes finish a machine
_RECHECK = 1e-3  # the fall in the Newton decrement after which skipped rows are looked at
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
    whitening: Floats,
    fit_intercept: bool,
    tol: float,
    max_iter: float,
    seed: int,
    workers: Workers,
    deadline: Deadline,
    rough: KernelFeatures | None = None,
    report: Callable[[str], object] | None = None,
) -> Solution:
    """The penalty is on w, where coef = whitening @ w, and never on the intercept.

    A machine has converged when its relative duality gap is at most `tol`, and another step would
    move the active rows' scores by at most `tol` in root mean square, in units of the margin or of
    the target's spread. `rough` are the features in float32, which may speed up the steps.
    """
    objective = Objective(
        shards, features, loss, whitening, fit_intercept, Subsample(seed), deadline
    )
    objective.rough = rough
    search = _Search(objective, tol, max_iter, report)
    has_classes = loss.n_machines > 1 and fit_intercept and not loss.is_quadratic
    sets = WorkingSets(objective, workers) if has_classes else None
    try:
        for share, discount in search.stages(shards.n_rows):
            objective.subsample, objective.discount = Subsample(seed, share), discount
            left = search.by_working_sets(sets) if sets else np.arange(loss.n_machines)
            n_groups = -(-len(left) // search.preconditioner.group_size)
            for group in np.array_split(left, n_groups) if n_groups else ():
                search.descend(group)
    except OutOfTime:
        search.status = Status.MAX_TIME
    coef = objective.coef(search.weights)
    return Solution(
        coef[:-1],
        coef[-1],
        search.values,
        search.gaps,
        objective.total_mass,
        int(search.n_steps.max()),
        objective.n_passes,
        search.status,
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
        self.preconditioner = Preconditioner(objective)
        n_machines = objective.loss.n_machines
        self.weights = np.zeros((objective.features.width + 1, n_machines))
        self.weights[-1] = objective.best_constant
        self.values, self.gaps = np.full((2, n_machines), np.inf)
        self.n_steps, self._idle = np.zeros((2, n_machines), np.intp)
        self.status, self._n_near = Status.CONVERGED, 0
        self._slack, self._n_active = np.zeros((2, n_machines))
        self._least = np.zeros((2, n_machines))  # value and shortfall

    @property
    def _is_final(self) -> bool:
        return self._objective.subsample.share == self._objective.discount == 1

    def stages(self, n_rows: int) -> Iterator[tuple[float, float]]:
        """Shares of the rows and discounts on the costs, which both rise to 1.

        Near the hard margin, steps from afar take in only a few rows each. So the costs start low,
        and where few rows hold a machine in place they wait until all the rows are in.
        """
        objective, share, discount = self._objective, 1.0, 1.0
        while share * n_rows >= _GROWTH * self.preconditioner.first_rows:
            share /= _GROWTH
        hardness = objective.total_mass.max() / n_rows * objective.radius**2
        while not objective.loss.is_quadratic and hardness * discount > _EASY:
            discount /= _GROWTH
        yield share, discount
        while min(share, discount) < 1:
            is_hard = (self._n_active < _FEW_ACTIVE * self.preconditioner.dimensions).any()
            if share < 1 and (is_hard or discount == 1):
                share *= _GROWTH
            else:
                discount *= _GROWTH
            yield share, discount

    def by_working_sets(self, sets: WorkingSets) -> Indices:
        """Solve the machines with few active rows at the present stage. Returns the others."""
        objective = self._objective
        machines: Indices = np.flatnonzero(sets.is_suited)
        # One rough round a stage. At the last, exact rounds follow until no set lacks a violator.
        for n_rounds in range(_MOST_ROUNDS if self._is_final else 1):
            machines = machines[
                sets.is_suited[machines] & (self.n_steps[machines] < self._max_iter)
            ]
            if not len(machines):
                break
            violated = sets.renew(machines, self.weights)
            machines = machines if n_rounds < 2 else violated
            machines = machines[sets.is_suited[machines]]
            sets.solve(machines, self.weights, self._tol if n_rounds else None)
            self.n_steps[machines] += 1
            self._n_active[machines] = n_support = sets.n_support(machines)
            self._tell(machines, f"{n_support.sum():,} active in {len(machines)} working sets")
        if not self._is_final:
            sets.give_up_on_growing(machines)
        elif len(machines := np.flatnonzero(sets.is_suited)):
            point = self._kept(objective.at(machines, self.weights[:, machines]))
            shortfall = self._shortfall(point, point.gradient, objective.decrement_bound(point))
            sets.is_suited[machines] = shortfall <= 1
        return np.flatnonzero(~sets.is_suited)

    def descend(self, machines: Indices) -> None:
        """Solve these machines at the present stage; roughly, unless that is the last."""
        point = self._kept(self._objective.at(machines, self.weights[:, machines]))
        self.preconditioner.begin(point)
        self._slack[machines], self._idle[machines] = _SLACK_AFTER_CUT, 0
        self._least[:, machines] = np.inf
        while (goes_on := self._is_unfinished(point)).any():
            machines = point.machines[goes_on]
            point = self._steps(point.only(goes_on))
            if not point.is_whole and not self._is_final:
                return
            if not point.is_whole:
                point = self._kept(self._objective.at(machines, self.weights[:, machines], point))

    def _steps(self, point: Point) -> Point:
        """One step; or, once rows are being left out, enough to make a look at them worthwhile."""
        goal = self._decrement(point) * (_RECHECK if self._is_final else 0)
        while True:
            machines = point.machines
            point, lengths = self._objective.along(point, self._newton_step(point))
            self._slack[machines] = np.where(lengths < 1, _SLACK_AFTER_CUT, _SLACK_AFTER_WHOLE)
            self.n_steps[machines] += 1
            if self._kept(point).is_whole:
                return point
            goes_on = self._is_unfinished(point) & (self._decrement(point) > goal)
            if not goes_on.any():
                return point
            point, goal = point.only(goes_on), goal[goes_on]

    def _is_unfinished(self, point: Point) -> Mask:
        """For each machine. Call it once for a point, since it counts steps that gain nothing."""
        machines = point.machines
        shortfall = self._shortfall(point, point.gradient, self._decrement(point))
        progress = np.array([point.value, shortfall])
        if point.n_near != self._n_near:  # the value is now that of more rows
            self._least[:, machines], self._n_near = np.inf, point.n_near
        gains = (progress < self._least[:, machines] * [[1 - 1e-13], [0.5]]).any(axis=0)
        self._idle[machines] = np.where(gains, 0, self._idle[machines] + 1)
        self._least[:, machines] = np.minimum(self._least[:, machines], progress)
        if (self._idle[machines] > 1).any():
            self._objective.rough = None

        goes_on = ~(shortfall <= 1) | (self.n_steps[machines] == 0)
        for is_over, cause in (
            (self.n_steps[machines] >= self._max_iter, Status.MAX_ITER),
            (self._idle[machines] >= _MOST_IDLE_STEPS, Status.STALLED),
        ):
            if self._is_final and point.is_whole and (goes_on & is_over).any():
                self.status = cause
            goes_on &= ~is_over
        return goes_on

    def _decrement(self, point: Point) -> Floats:
        return (point.gradient * self.preconditioner.solve(point.machines, point.gradient)).sum(0)

    def _shortfall(self, point: Point, gradient: Floats, decrement: Floats) -> Floats:
        if self._is_final:
            return self._objective.shortfall(point, gradient, decrement, self._tol)
        # A sample's optimum is itself off by about this share, so there is no use in going nearer.
        noise = self.preconditioner.dimensions[point.machines] / np.maximum(point.n_active, 1)
        with np.errstate(over="ignore"):
            return decrement / (np.minimum(0.2 * noise, 0.02) * point.value + 1e-300)

    def _newton_step(self, point: Point) -> Floats:
        objective, preconditioner, machines = self._objective, self.preconditioner, point.machines
        if preconditioner.is_stale:
            preconditioner.renew(point)
        # The more rows there are to a dimension, the less a step changes the Hessian.
        crowding = point.n_active / preconditioner.dimensions[machines]
        slack = self._slack[machines] / np.maximum(crowding / 10, 1) ** 1.5
        enough = (1e-24 if objective.loss.is_quadratic else slack) * self._decrement(point)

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

    def _kept(self, point: Point) -> Point:
        objective, machines = self._objective, point.machines
        self.weights[:, machines], self._n_active[machines] = point.weights, point.n_active
        gaps = objective.duality_gap(point, point.gradient)
        is_true = self._is_final and point.is_whole
        self.values[machines], self.gaps[machines] = np.where(is_true, [point.value, gaps], np.inf)
        self._tell(
            machines,
            f"{point.n_rows:,} active, objective {point.value.sum():.8g}, "
            f"duality gap {gaps.sum():.2g}",
        )
        return point

    def _tell(self, machines: Indices, details: str) -> None:
        if self._report is not None and len(machines):
            self._report(
                f"step {self.n_steps[machines].max()}, pass {self._objective.n_passes}: "
                f"{self._objective.subsample.share:.2%} of the rows, {details}"
            )
