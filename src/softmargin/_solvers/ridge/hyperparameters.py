"""Choosing a Gaussian process's prior by its marginal likelihood."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._solvers.ridge.kernel_derivatives import parameters, with_parameters
from softmargin._solvers.ridge.likelihood import Likelihood, NotPositiveDefinite, Prior
from softmargin._solvers.status import Status

_RANGE = math.log(1e6)  # how far a parameter may move from its start, either way
_LEAST_NOISE = 1e-10  # as a share of the signal's variance: below it, rounding decides log p
_RESTART_RANGE = math.log(1e3)
_FLAT = 1e-2  # a slope of log p, for each target value, that counts as level


class _Objective:
    """−log p of θ: the logs of the kernel's parameters, of amplitude and of noise/amplitude.

    A lower limit on that ratio keeps the covariance factorable. A noise of 0 stays out of θ.
    """

    def __init__(self, likelihood: Likelihood, start: Prior, deadline: Deadline) -> None:
        self._likelihood, self._start, self._deadline = likelihood, start, deadline
        self.best, self.best_value, self._worst_value = start, math.inf, 0.0
        self.best_slope = math.inf
        ratio = [start.noise / start.amplitude] if start.noise else []
        self.theta = np.log([*parameters(start.kernel), start.amplitude, *ratio])
        self.bounds = self.theta[:, None] + [-_RANGE, _RANGE]
        if start.noise:
            signal = start.kernel.diagonal(likelihood.X).mean() * likelihood.weights.mean() or 1.0
            lowest, highest = np.log([_LEAST_NOISE * signal, signal / _LEAST_NOISE])
            self.bounds[-1] = min(lowest, self.theta[-1]), max(highest, self.theta[-1])

    def _prior(self, theta: Floats) -> Prior:
        values = iter(np.exp(theta).tolist())
        kernel, amplitude = with_parameters(self._start.kernel, values), next(values)
        return Prior(kernel, amplitude, amplitude * next(values, 0.0))

    def __call__(self, theta: Floats, eval_gradient: bool = True) -> Any:
        self._deadline.check()
        prior = self._prior(theta)
        try:
            log_p, coef = self._likelihood.evaluate(prior)
        except NotPositiveDefinite:
            # A line search steps back from a large value, but gives up at an infinite one.
            penalty = 2 * self._worst_value + 1e3
            return (penalty, np.zeros(len(theta))) if eval_gradient else penalty
        self._worst_value = max(self._worst_value, abs(log_p))
        if is_best := -log_p < self.best_value:
            self.best, self.best_value = prior, -log_p
        if not eval_gradient:
            return -log_p
        gradient = -self._likelihood.gradient(prior, coef, self._deadline)
        gradient[-2] += gradient[-1]  # at a fixed ratio, the noise moves with the amplitude
        gradient = gradient[: len(theta)]
        if is_best:
            lowest, highest = self.bounds.T
            blocked = np.where(gradient > 0, theta <= lowest + 1e-3, theta >= highest - 1e-3)
            self.best_slope = float(np.abs(gradient * ~blocked).max()) / coef.size
        return -log_p, gradient


def _l_bfgs_b(objective: Callable[..., Any], theta: Floats, bounds: Floats) -> None:
    # With bounds, the first step is the whole gradient. One of length 1 stays in the start's basin.
    first = objective(theta)
    scale = max(1.0, float(np.linalg.norm(first[1])))

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = first if np.array_equal(point, theta) else objective(point)
        return value / scale, gradient / scale

    options = {"gtol": 1e-4 / scale, "ftol": 1e-9 / math.sqrt(scale), "maxls": 10}
    minimize(scaled, theta, method="L-BFGS-B", jac=True, bounds=bounds, options=options)


def best_width(likelihood: Likelihood, start: Prior, deadline: Deadline) -> Prior:
    """The start with its kernel's gamma at the best of a few decades.

    From too wide a kernel the search would end at the local optimum where everything is noise.
    """
    best, best_value, gamma = start, -math.inf, parameters(start.kernel)[0]
    for factor in (1, 10, 100, 1000):
        kernel = with_parameters(start.kernel, iter([factor * gamma]))
        prior = dataclasses.replace(start, kernel=kernel)
        with contextlib.suppress(NotPositiveDefinite):
            if not deadline.passed and (value := likelihood.evaluate(prior)[0]) > best_value:
                best, best_value = prior, value
    return best


def maximize(
    likelihood: Likelihood,
    start: Prior,
    optimizer: Callable[..., Any] | None,
    n_restarts: int,
    random: np.random.RandomState,
    deadline: Deadline,
) -> tuple[Prior, Status]:
    """The best prior that any run meets. `optimizer` is as in scikit-learn; None is L-BFGS-B."""
    objective = _Objective(likelihood, start, deadline)
    shifts = random.uniform(-_RESTART_RANGE, _RESTART_RANGE, (n_restarts, len(objective.theta)))
    try:
        for theta in (objective.theta, *np.clip(objective.theta + shifts, *objective.bounds.T)):
            if optimizer is None:
                _l_bfgs_b(objective, theta, objective.bounds)
            else:
                objective(optimizer(objective, theta.copy(), bounds=objective.bounds)[0], False)
    except OutOfTime:
        return objective.best, Status.MAX_TIME
    is_level = optimizer is not None or objective.best_slope <= _FLAT
    return objective.best, Status.CONVERGED if is_level else Status.STALLED
