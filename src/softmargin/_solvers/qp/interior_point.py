"""An interior-point method for K = Z Zᵀ with few columns in Z, in time linear in the rows.

The steps are Mehrotra's predictor and corrector, solved through a system of Z's width as in Ferris
and Munson, "Interior-Point Methods for Massive Support Vector Machines". The result is a starting
point: the main solver verifies it on the true kernel and removes what error is left.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Rows, summed_by
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.qp.program import QuadraticProgram

_MAX_STEPS = 150
_RELATIVE_GAP = 1e-11
_TO_BOUNDARY = 0.995


class _Constraints:
    """A = [Z, group indicators], with one row for each variable that can move."""

    def __init__(self, program: QuadraticProgram, factor: Rows, deadline: Deadline) -> None:
        self.variables = np.flatnonzero(program.lower < program.upper)
        self._rows = self.variables if program.rows is None else program.rows[self.variables]
        self.group_of = program.group_of[self.variables]
        self._factor, self._deadline = factor, deadline
        self.rank, self._n_groups = factor.shape[1], len(program.sums)

    def times(self, vector: Floats) -> Floats:
        scores = self._factor @ vector[: self.rank]
        return scores[self._rows] + vector[self.rank :][self.group_of]

    def transposed_times(self, values: Floats) -> Floats:
        by_group = summed_by(self.group_of, values, self._n_groups)
        return np.concatenate((self._factor.T @ self._by_row(values), by_group))

    def _by_row(self, values: Floats) -> Floats:
        return summed_by(self._rows, values, self._factor.shape[0])

    def normal_solver(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Solves with Aᵀ diag(weights) A, plus the identity on Z's columns."""
        rank, roots = self.rank, np.sqrt(self._by_row(weights))[:, None]
        normal = np.zeros((rank + self._n_groups,) * 2)
        step = 1 << 16 if sp.issparse(self._factor) else max(256, (1 << 18) // rank)
        for start in range(0, len(roots), step):
            self._deadline.check()
            chunk, scale = self._factor[start : start + step], roots[start : start + step]
            chunk = chunk.multiply(scale).tocsr() if sp.issparse(chunk) else chunk * scale
            square = chunk.T @ chunk
            normal[:rank, :rank] += square.toarray() if sp.issparse(square) else square
        for group in range(self._n_groups):
            border = self.transposed_times(weights * (self.group_of == group))
            normal[rank + group] = normal[:, rank + group] = border
        normal.flat[:: len(normal) + 1] *= 1 + 1e-15
        normal[range(rank), range(rank)] += 1
        cholesky = scipy.linalg.cho_factor(normal, check_finite=False)
        return lambda right: scipy.linalg.cho_solve(cholesky, right, check_finite=False)


class _Iterate:
    """β, (w, levels), and for each finite limit the distance to it and its multiplier."""

    def __init__(self, program: QuadraticProgram, constraints: _Constraints) -> None:
        self._A, variables = constraints, constraints.variables
        self._targets, self._shift = program.targets[variables], program.shift[variables]
        self._sums = np.array(program.sums)
        lower, upper = program.lower[variables], program.upper[variables]
        has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
        self.owner = np.concatenate((np.flatnonzero(has_lower), np.flatnonzero(has_upper)))
        self.limit = np.concatenate((lower[has_lower], upper[has_upper]))
        self._side = np.repeat([1.0, -1.0], [has_lower.sum(), has_upper.sum()])

        scale = np.abs(self._targets).mean() or 1.0
        with np.errstate(divide="ignore", invalid="ignore"):
            depth = np.where(has_lower & has_upper, (upper - lower) / 2, scale / self._shift)
            self.beta = np.where(has_lower, lower + depth, upper - depth)
        self._primal = np.zeros(constraints.rank + len(self._sums))
        self.distance: Floats = depth[self.owner]
        self.multiplier: Floats = np.full(len(self.owner), scale)

    def _by_variable(self, values: Floats) -> Floats:
        return summed_by(self.owner, values, len(self.beta))

    def advance(self) -> tuple[Floats, float]:
        """Take a step. Returns the share by which each distance is heading to 0, and the length."""
        A, rank, side = self._A, self._A.rank, self._side
        distance, multiplier = self.distance, self.multiplier
        weights = 1 / (self._shift + self._by_variable(multiplier / distance))
        solve_normal = A.normal_solver(weights)
        residual = self._targets - self._shift * self.beta - A.times(self._primal)
        mismatch = A.transposed_times(self.beta) - np.concatenate((self._primal[:rank], self._sums))

        def direction(products: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            right = residual + self._by_variable(side * products / distance)
            d_primal = solve_normal(A.transposed_times(weights * right) + mismatch)
            d_beta = weights * (right - A.times(d_primal))
            d_distance = side * d_beta[self.owner]
            d_multiplier = (products - multiplier * d_distance) / distance - multiplier
            return d_primal, d_beta, d_distance, d_multiplier

        def longest(d_distance: Floats, d_multiplier: Floats) -> float:
            return 1 / max(1.0, -(d_distance / distance).min(), -(d_multiplier / multiplier).min())

        _, _, d_distance, d_multiplier = direction(np.zeros(len(distance)))
        closing, length = -d_distance / distance, longest(d_distance, d_multiplier)
        gap = distance @ multiplier
        reachable = (distance + length * d_distance) @ (multiplier + length * d_multiplier)
        centered = max((reachable / gap) ** 3, 1e-4) * gap / len(distance)
        d_primal, d_beta, d_distance, d_multiplier = direction(centered - d_distance * d_multiplier)
        length = _TO_BOUNDARY * longest(d_distance, d_multiplier)
        if not np.isfinite(d_beta.sum()):
            raise np.linalg.LinAlgError
        self._primal += length * d_primal
        self.beta += length * d_beta
        self.distance = distance + length * d_distance
        self.multiplier = multiplier + length * d_multiplier
        return closing, length

    @property
    def weights(self) -> Floats:
        return self._primal[: self._A.rank]

    @property
    def relative_gap(self) -> float:
        w = self.weights
        return float(self.distance @ self.multiplier / (w @ w + abs(self._targets @ self.beta)))


def interior_point(
    program: QuadraticProgram, factor: Rows, deadline: Deadline
) -> tuple[Floats, Floats] | None:
    """A feasible β near the optimum, with limits met exactly, and w; None if the method fails."""
    if program.may_be_unbounded:
        return None
    constraints = _Constraints(program, factor, deadline)
    iterate = _Iterate(program, constraints)
    closing: Floats = np.zeros(0)
    infeasibility = 1.0
    with np.errstate(all="ignore"):
        for _ in range(_MAX_STEPS):
            try:
                closing, length = iterate.advance()
            except np.linalg.LinAlgError:  # the weights have outgrown float64
                break
            infeasibility *= 1 - length
            if iterate.relative_gap < _RELATIVE_GAP and infeasibility < _RELATIVE_GAP:
                break
        if not (infeasibility < 1e-4 and iterate.relative_gap < 1e-4):
            return None
    reached = closing > 0.5
    iterate.beta[iterate.owner[reached]] = iterate.limit[reached]
    beta = np.zeros(len(program.targets))
    beta[constraints.variables] = iterate.beta
    return program.feasible_point(beta), iterate.weights
