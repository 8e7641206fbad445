"""Semismooth Newton for ½‖w‖² + loss(Xw), inside an augmented Lagrangian where the loss has kinks.

The method never sees a row. It exchanges only numbers and vectors of the model's size with a
`SmoothLoss`, which holds the rows and whatever it needs to remember about each.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._solvers.linear.hessian import Hessian, NewtonEquations
from softmargin._solvers.linear.records import ROUNDING, Optimality, Solution, StallWatch
from softmargin._solvers.status import Status

_POLISHING_STEPS = 3


class SmoothLoss(Protocol):
    """A convex, piecewise quadratic function of the scores, at a current point.

    Its slopes are the multipliers −β. A loss with kinks is smoothed by subtracting
    ‖β − center‖² / (2 stiffness) in the dual; moving the center to β again and again removes
    the smoothing's effect (the proximal point method).
    """

    def derivatives(self) -> tuple[Floats, Hessian, float]:
        """The gradient in w, the Hessian, and twice the proximal term."""

    def aim(self, direction: Floats) -> float:
        """Fix a direction, and return the most that it changes a score, in the loss's unit."""

    def slope(self, length: float) -> tuple[float, float]:
        """The first and second derivative, that far along the direction."""

    def advance(self, length: float) -> None: ...

    def optimality(self, w: Floats) -> tuple[Optimality, float]:
        """For the true loss, from fresh scores; and the rounding error seen in those scores."""

    def recenter(self, growth: float) -> None:
        """Adopt the scores and multipliers last checked, and stiffen by `growth`."""


def line_search(
    slope: Callable[[float], tuple[float, float]],
    linear: float,
    quadratic: float,
    descent: float,
    longest: float = math.inf,
) -> float:
    """Minimize loss(t) + linear · t + quadratic · t² / 2, whose slope at 0 is −descent.

    Only slopes are used, since they keep their digits where differences of values do not.
    """
    low, high, length = 0.0, longest, 1.0
    for attempt in range(60):
        first, curvature = slope(length)
        first, second = first + linear + quadratic * length, curvature + quadratic
        if -0.01 * descent <= first <= 1e-6 * descent:
            return length
        # If no row changes piece then Newton's step is exact, and any slope is rounding error.
        if attempt == 0 and _same_piece(slope(0.0), (first - linear - quadratic, curvature)):
            return 1.0
        if not descent > 0:
            break
        low, high = (length, high) if first < 0 else (low, length)
        if low >= (1 - 1e-9) * high:
            break
        length = length - first / second if second > 0 else math.inf
        if not low < length < high:
            length = math.sqrt(max(low, high / 100) * high) if high < math.inf else 2 * low
    return low


def _same_piece(start: tuple[float, float], end: tuple[float, float]) -> bool:
    return math.isclose(start[1], end[1]) and math.isclose(end[0] - start[0], end[1], rel_tol=1e-4)


def minimize(loss: SmoothLoss, solution: Solution, tol: float, max_iter: int) -> None:
    """Continue from `solution`, whose weights are `loss`'s current point."""
    equations, watch = NewtonEquations(), StallWatch(solution)
    w = solution.weights.reshape(-1)
    n_steps = n_polishing = 0
    last_full_move = math.inf
    while solution.n_iter < max_iter:
        solution.n_iter += 1
        n_steps += 1
        gradient, hessian, proximal = loss.derivatives()
        gradient += w
        direction = equations.solve(hessian, -gradient, 0.01 if n_polishing else 0.1)
        descent, move, length = -float(gradient @ direction), 0.0, 0.0
        if math.isfinite(descent):
            move = loss.aim(direction)
            linear, quadratic = float(w @ direction), float(direction @ direction)
            length = line_search(loss.slope, linear, quadratic, descent)
        if length > 0:
            loss.advance(length)
            w += length * direction
            # Full steps converge fast, so one that is no shorter than the last is rounding error.
            gaining = length != 1 or move < last_full_move
            last_full_move = move if length == 1 else math.inf
            if gaining and move > max(tol, ROUNDING) and descent > 0.01 * proximal:
                continue

        found, noise = loss.optimality(w)
        solution.optimality = found
        if found.error <= tol:
            solution.status = Status.CONVERGED
            return
        rows_are_done = found.violation <= tol and found.row_gap <= found.weight_gap
        if rows_are_done and n_polishing < _POLISHING_STEPS:
            n_polishing += 1
            continue
        near_rounding = not found.violation > 100 * max(noise, ROUNDING) or length == 0
        if watch.stalled(near_rounding=near_rounding):
            return
        loss.recenter(1.0 if near_rounding else _growth(n_steps))
        n_steps, n_polishing, last_full_move = 0, 0, math.inf


def _growth(n_steps: int) -> float:
    """A stiffer loss needs fewer centers, but more Newton steps at each."""
    return float(np.interp(n_steps, [2, 5, 20], [10, 4, 1.5]))
