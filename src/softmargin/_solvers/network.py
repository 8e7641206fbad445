"""Training a network by L-BFGS on all rows at once."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._runtime.memory import require_memory
from softmargin._runtime.threads import Workers
from softmargin._solvers.backpropagation import Layer, NetworkProblem, objective_and_gradient
from softmargin._solvers.moments import column_moments
from softmargin._solvers.status import Status

_WINDOW = 10  # iterations over which progress is judged
_WARM_UP_TOL = 0.05
_VECTORS_HELD = 45  # L-BFGS's history and work space, and the blocks' gradients
_OVERFLOW = "X, the weights or a setting is so large that the loss overflows. Scale it down."


@dataclass(frozen=True)
class NetworkSolution:
    layers: list[Layer]
    objective: float
    n_iter: int
    status: Status


class Coordinates:
    """The weights as one vector, in units where the inputs are standardized.

    This is a change of variables, and leaves the objective as it is. It keeps offsets and large
    units from saturating the first layer or slowing the search.
    """

    def __init__(self, problem: NetworkProblem) -> None:
        self._shapes = problem.shapes
        self._input_center, variances = column_moments(problem.X, problem.weights)
        if not np.isfinite(variances).all():
            raise ValueError(_OVERFLOW)
        # Small columns are left alone: stretching them would only stiffen the weight decay.
        self._input_scale = np.sqrt(np.maximum(variances, 1))[:, None]

    def start(self, random_state: np.random.RandomState) -> Floats:
        """Glorot and Bengio's uniform weights, and hidden biases in the same range."""
        blocks = []
        for depth, (n_in, n_out) in enumerate(self._shapes, start=1):
            limit = math.sqrt(6 / (n_in + n_out))
            block = random_state.uniform(-limit, limit, (n_in + 1, n_out))
            if depth == len(self._shapes):
                block[-1] = 0
            elif depth > 1:
                # After a ReLU layer, a negative bias often starts a unit dead on every row.
                block[-1] = np.abs(block[-1])
            blocks.append(block.ravel())
        return np.concatenate(blocks)

    def layers(self, point: Floats) -> list[Layer]:
        layers, start = [], 0
        for n_in, n_out in self._shapes:
            block = point[start : start + (n_in + 1) * n_out].reshape(n_in + 1, n_out)
            layers.append((block[:-1].copy(), block[-1].copy()))
            start += block.size
        W, b = layers[0]
        W /= self._input_scale
        b -= self._input_center @ W
        return layers

    def gradient(self, by_layer: list[Layer]) -> Floats:
        """The chain rule through `layers`."""
        (by_W, by_b), *later = by_layer
        first = (by_W - np.outer(self._input_center, by_b)) / self._input_scale, by_b
        return np.concatenate([part.ravel() for layer in (first, *later) for part in layer])


def train_network(
    problem: NetworkProblem,
    *,
    tol: float,
    max_iter: int,
    random_state: np.random.RandomState,
    workers: Workers,
    deadline: Deadline,
) -> NetworkSolution:
    """Descend until ten iterations lower the objective by less than `tol` of its value."""
    n_weights = sum(n_in * n_out for n_in, n_out in problem.shapes)
    what = f"Training a network of {n_weights:,} weights"
    require_memory(8 * _VECTORS_HELD * n_weights, what, "Use smaller hidden layers.")
    # A trial step may overflow. The line search then backs away from it.
    with np.errstate(over="ignore", invalid="ignore"):
        coordinates = Coordinates(problem)
        descent = _Descent(coordinates, coordinates.start(random_state), workers, deadline)
        # A squashed output that saturates on the wrong side has no slope to come back by, and a
        # rare class is then never predicted. So begin without squashing.
        if problem.loss.squashed:
            gentle = replace(problem.loss, squared=True, squashed=False)
            descent.run(replace(problem, loss=gentle), _WARM_UP_TOL, max_iter // 4)
        status = descent.run(problem, tol, max_iter)
        return NetworkSolution(
            coordinates.layers(descent.point), descent.objective, descent.n_iter, status
        )


class _Descent:
    """The point reached so far, which survives running out of time."""

    def __init__(
        self, coordinates: Coordinates, start: Floats, workers: Workers, deadline: Deadline
    ) -> None:
        self._coordinates, self._workers, self._deadline = coordinates, workers, deadline
        self.point, self.objective, self.n_iter = start, math.nan, 0

    def _evaluate(self, problem: NetworkProblem, point: Floats) -> tuple[float, Floats]:
        layers = self._coordinates.layers(point)
        objective, gradient = objective_and_gradient(problem, layers, self._workers, self._deadline)
        return objective, self._coordinates.gradient(gradient)

    def run(self, problem: NetworkProblem, tol: float, max_iter: int) -> Status:
        self.objective = math.nan  # unknown, if time runs out before one pass over the rows
        try:
            self.objective, gradient = self._evaluate(problem, self.point)
            if not (math.isfinite(self.objective) and np.isfinite(gradient).all()):
                raise ValueError(_OVERFLOW)
            return self._descend(problem, tol, max_iter)
        except OutOfTime:
            return Status.MAX_TIME

    def _descend(self, problem: NetworkProblem, tol: float, max_iter: int) -> Status:
        history, unit = [self.objective], self.objective or 1.0

        def in_units(point: Floats) -> tuple[float, Floats]:
            objective, gradient = self._evaluate(problem, point)
            return objective / unit, gradient / unit

        def leveled_off() -> bool:
            # The floor ends a fit without decay, whose objective falls toward 0 for ever.
            level = max(history[-1], 1e-6 * unit)
            return len(history) > _WINDOW and history[-1 - _WINDOW] - history[-1] <= tol * level

        def record(intermediate_result: OptimizeResult) -> None:
            self.point = intermediate_result.x.copy()
            self.objective = float(intermediate_result.fun * unit)
            self.n_iter += 1
            history.append(self.objective)
            if leveled_off() or self.n_iter >= max_iter:
                raise StopIteration

        # A kink can defeat the line search, so start afresh until not even the gradient leads down.
        options = {"maxiter": max_iter, "maxfun": 2**31 - 1, "maxls": 40, "ftol": 0, "gtol": 0}
        while self.n_iter < max_iter:
            before = self.objective
            minimize(
                in_units, self.point, jac=True, method="L-BFGS-B", callback=record, options=options
            )
            if leveled_off() or not self.objective < before:
                return Status.CONVERGED
        return Status.MAX_ITER
