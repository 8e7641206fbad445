"""The hinge and insensitive losses, plain or squared: their optimality test and smoothed form."""

import math

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._runtime.jit import compiled
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.hessian import RowHessian
from softmargin._solvers.linear.records import ROUNDING, Optimality, ResidualLoss


@compiled
def _limits(target: float, cost: float, squared: bool, one_sided: bool) -> tuple[float, float]:
    cap = np.inf if squared else cost
    return 0.0 if one_sided and target > 0 else -cap, 0.0 if one_sided and target < 0 else cap


@compiled
def _response(
    residual: float, epsilon: float, curvature: float, low: float, high: float
) -> tuple[float, float]:
    """A row's multiplier, and its derivative by the residual."""
    beta = curvature * (residual - min(max(residual, -epsilon), epsilon))
    curved = (abs(residual) >= epsilon) & (low < beta) & (beta < high)
    return min(max(beta, low), high), curvature if curved else 0.0


@compiled
def _respond(
    loss: ResidualLoss, gain: float, residuals: Floats, beta: Floats, curvatures: Floats
) -> None:
    targets, costs, epsilon, squared, one_sided, _ = loss
    for i in range(len(targets)):
        low, high = _limits(targets[i], costs[i], squared, one_sided)
        beta[i], curvatures[i] = _response(residuals[i], epsilon, gain * costs[i], low, high)


@compiled
def _slope(
    loss: ResidualLoss, gain: float, residuals: Floats, shifts: Floats, length: float
) -> tuple[float, float]:
    targets, costs, epsilon, squared, one_sided, _ = loss
    first = second = 0.0
    for i in range(len(targets)):
        low, high = _limits(targets[i], costs[i], squared, one_sided)
        residual = residuals[i] - length * shifts[i]
        beta, curvature = _response(residual, epsilon, gain * costs[i], low, high)
        first -= beta * shifts[i]
        second += curvature * shifts[i] * shifts[i]
    return first, second


@compiled
def row_optimality(loss: ResidualLoss, scores: Floats, beta: Floats) -> tuple[float, float, float]:
    """The worst violation, and the rows' shares of the duality gap and of the dual objective."""
    targets, costs, epsilon, squared, one_sided, unit = loss
    worst = gap = dual = 0.0
    for i in range(len(targets)):
        if costs[i] == 0:
            continue
        low, high = _limits(targets[i], costs[i], squared, one_sided)
        ridge = 0.5 / costs[i] if squared else 0.0
        residual = targets[i] - scores[i]
        pull = residual - ridge * beta[i]
        up = pull - (epsilon if beta[i] >= 0 else -epsilon) if beta[i] < high else 0.0
        down = -pull - (epsilon if beta[i] <= 0 else -epsilon) if beta[i] > low else 0.0
        violation = max(up, down) / unit if np.isfinite(pull) else np.inf
        worst = max(worst, violation)
        price = epsilon * abs(beta[i]) + 0.5 * ridge * beta[i] * beta[i]
        dual += beta[i] * targets[i] - price
        if violation > ROUNDING:
            slack = max(0.0, targets[i] * residual if one_sided else abs(residual) - epsilon)
            value = costs[i] * slack * (slack if squared else 1.0)
            gap += max(0.0, value + price - beta[i] * residual)
    return worst, gap, dual


def residual_optimality(
    design: Design, loss: ResidualLoss, w: Floats, beta: Floats, scores: Floats | None = None
) -> Optimality:
    """Under the penalty ½‖w‖²."""
    violation, gap, dual = row_optimality(loss, design.dot(w) if scores is None else scores, beta)
    return Optimality.of(violation, gap, dual, w, design.transpose_dot(beta))


class SmoothResidualLoss:
    """A `newton.SmoothLoss`. Row i's stiffness is `stiffness` · costs[i] / unit.

    A squared loss is smooth already, and may have infinite stiffness and no center.
    """

    def __init__(
        self,
        design: Design,
        loss: ResidualLoss,
        w: Floats,
        center: Floats | None = None,
        stiffness: float = math.inf,
    ) -> None:
        self._design, self._loss = design, loss
        self._center, self._stiffness = center, stiffness
        self._absent = np.flatnonzero(loss.costs == 0)
        # Three vectors serve all purposes, since with few columns they rival the data in size.
        self._residuals, self._scores, self._spare = np.empty((3, design.n_rows))
        self._score(w)
        self._adopt_scores()

    @property
    def _gain(self) -> float:
        """The curvature of a row of cost 1."""
        return 1 / (self._loss.unit / self._stiffness + (0.5 if self._loss.squared else 0.0))

    def _score(self, w: Floats) -> None:
        self._design.dot(w, out=self._scores)
        self._scores[self._absent] = 0  # they may have overflowed

    def _per_stiffness(self, values: Floats) -> Floats:
        costs = self._loss.costs
        out = np.divide(values, costs, out=np.zeros(len(costs)), where=costs > 0)
        out *= self._loss.unit / self._stiffness
        return out

    def _adopt_scores(self) -> None:
        np.subtract(self._loss.targets, self._scores, out=self._residuals)
        if self._center is not None:
            self._residuals += self._per_stiffness(self._center)

    def hessian(self) -> RowHessian:
        """Leaves the multipliers in place of the scores."""
        _respond(self._loss, self._gain, self._residuals, self._scores, self._spare)
        return RowHessian(self._design, self._spare)

    def derivatives(self) -> tuple[Floats, RowHessian, float]:
        hessian, beta = self.hessian(), self._scores
        gradient, proximal = -self._design.transpose_dot(beta), 0.0
        if self._center is not None:
            beta -= self._center
            proximal = float(beta @ self._per_stiffness(beta))
        return gradient, hessian, proximal

    def aim(self, direction: Floats) -> float:
        self._score(direction)
        return float(max(self._scores.max(), -self._scores.min())) / self._loss.unit

    def slope(self, length: float) -> tuple[float, float]:
        self._design.deadline.check()
        return _slope(self._loss, self._gain, self._residuals, self._scores, length)

    def advance(self, length: float) -> None:
        # Updated residuals keep the digits that a fresh X w would lose to large columns.
        self._scores *= length
        self._residuals -= self._scores

    def multipliers_and_scores(self, w: Floats) -> tuple[Floats, Floats]:
        """Both are overwritten by the next step."""
        _respond(self._loss, self._gain, self._residuals, self._spare, self._scores)
        self._score(w)
        return self._spare, self._scores

    def optimality(self, w: Floats) -> tuple[Optimality, float]:
        beta, scores = self.multipliers_and_scores(w)
        found = residual_optimality(self._design, self._loss, w, beta, scores)
        if self._center is None:  # β fits the updated residuals exactly, so this is rounding
            return found, found.violation
        drift = self._per_stiffness(self._center)
        drift += self._loss.targets
        drift -= scores
        drift -= self._residuals
        if not self._loss.squared:  # far from its target, a row's error does not matter
            drift[np.abs(beta) == self._loss.costs] = 0
        return found, float(np.abs(drift, out=drift).max()) / self._loss.unit

    def recenter(self, growth: float) -> None:
        if self._center is not None:
            self._center[:] = self._spare
            self._stiffness = min(self._stiffness * growth, 1 / ROUNDING)
        self._adopt_scores()
