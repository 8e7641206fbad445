"""A stack of problems, their feasible points and their solution."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import compiled_in_place
from softmargin._solvers.qp.precision import GOLDEN


@dataclass(frozen=True)
class RowSets:
    """The sorted training rows of each of several problems, end to end. No set is empty."""

    rows: Indices
    starts: Indices  # and the end of the last

    @classmethod
    def single(cls, rows: Indices) -> "RowSets":
        return cls(rows, np.array([0, len(rows)]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def part(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def reduce(self, values: NDArray[Any], by: np.ufunc = np.add) -> NDArray[Any]:
        """From one value a row to one a set."""
        return by.reduceat(values, self.starts[:-1])

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """From one value a set to one a row."""
        return values.repeat(self.sizes)


@dataclass(frozen=True)
class QuadraticProgram:
    """Minimize ½βᵀ(K + D)β − pᵀβ with lower ≤ β ≤ upper and a fixed sum of β in each group.

    The *residual* is p − (K + D)β. At the optimum each group has a *level*: the residual equals it
    for free variables, is at most it at a lower limit, and at least it at an upper limit.
    Independent problems may lie end to end, each with `n_groups` groups.
    """

    targets: Floats  # p
    lower: Floats
    upper: Floats
    shift: Floats  # the diagonal of D
    edges: Indices  # where each group begins, and the last ends
    sums: Floats
    n_groups: int = 1
    rows: Indices | None = None  # each variable's row of K, unless that is its own number

    @property
    def starts(self) -> Indices:
        return self.edges[:: self.n_groups]

    def part(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def totals(self, values: NDArray[Any]) -> Floats:
        """From one value a variable to one a problem."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def problem(self, number: int) -> "QuadraticProgram":
        part, first = self.part(number), number * self.n_groups
        return QuadraticProgram(
            *(self.targets[part], self.lower[part], self.upper[part], self.shift[part]),
            self.edges[first : first + self.n_groups + 1] - part.start,
            self.sums[first : first + self.n_groups],
            self.n_groups,
            None if self.rows is None else self.rows[part] - self.rows[part].min(),
        )

    @cached_property
    def group_of(self) -> Indices:
        return np.repeat(np.arange(len(self.sums)), np.diff(self.edges))

    @cached_property
    def has_open_limits(self) -> bool:
        return bool(np.isinf(self.upper - self.lower).any())

    @cached_property
    def may_be_unbounded(self) -> bool:
        """Even on a positive semidefinite kernel."""
        return bool((np.isinf(self.upper - self.lower) & (self.shift == 0)).any())

    def feasible_point(self, near: Floats | None = None) -> Floats:
        """`near` (or zero) within the limits, with few variables moved to meet the sums."""
        beta = np.zeros(len(self.targets)) if near is None else near.clip(self.lower, self.upper)
        if near is not None or self.sums.any():
            _mend_sums(beta, self.lower, self.upper, self.edges, self.sums)
        return beta

    def summary(self, beta: Floats, residual: Floats) -> Floats:
        """Four lines with an entry for each group: its level and its share of three totals.

        They are the objective, βᵀKβ and the duality gap. Levels pass over residuals that are NaN.
        """
        out = np.empty((4, len(self.sums)))
        _summarize(
            self.targets, self.lower, self.upper, self.shift, self.edges, beta, residual, out
        )
        return out


@compiled_in_place
def _mend_sums(beta: Floats, lower: Floats, upper: Floats, edges: Indices, sums: Floats) -> None:
    """Free variables move first and those at zero last, which keeps the support small.

    Otherwise the order is scattered, since neighboring rows tend to be alike.
    """
    for group in range(len(sums)):
        first, n = edges[group], edges[group + 1] - edges[group]
        missing, size = sums[group], 0.0
        for v in range(first, first + n):
            missing, size = missing - beta[v], size + abs(beta[v])
        stride, negligible = int(GOLDEN * n) + 1, 1e-14 * max(size, abs(missing))
        while math.gcd(stride, n) > 1:
            stride += 1
        for visit in range(3 * n):
            if abs(missing) <= (0.0 if visit < n else negligible):
                break
            v = first + visit * stride % n
            if visit // n < (not lower[v] < beta[v] < upper[v]) * (1 + (beta[v] == 0)):
                continue
            limit = upper[v] if missing > 0 else lower[v]
            if abs(limit - beta[v]) <= abs(missing) + negligible:
                missing, beta[v] = missing - (limit - beta[v]), limit
            else:
                missing, beta[v] = 0.0, beta[v] + missing


@compiled_in_place
def _summarize(
    targets: Floats,
    lower: Floats,
    upper: Floats,
    shift: Floats,
    edges: Indices,
    beta: Floats,
    residual: Floats,
    out: Floats,
) -> None:
    for group in range(len(edges) - 1):
        variables = range(edges[group], edges[group + 1])
        top, bottom, total, n_free = -np.inf, np.inf, 0.0, 0
        for v in variables:
            if residual[v] == residual[v]:
                can_rise, can_fall = beta[v] < upper[v], beta[v] > lower[v]
                top = max(top, residual[v] if can_rise else -np.inf)
                bottom = min(bottom, residual[v] if can_fall else np.inf)
                total += residual[v] if can_rise & can_fall else 0.0
                n_free += can_rise & can_fall
        # The mean over the free variables, or else the middle of what is optimal.
        if n_free == 0:
            n_free = (top > -np.inf) + (bottom < np.inf)
            total = (top if top > -np.inf else 0.0) + (bottom if bottom < np.inf else 0.0)
        level, objective, squared_norm, gap = total / max(n_free, 1), 0.0, 0.0, 0.0
        for v in variables:
            objective -= 0.5 * beta[v] * (targets[v] + residual[v])
            squared_norm += beta[v] * (targets[v] - residual[v] - shift[v] * beta[v])
            slope = residual[v] - level
            move = upper[v] - beta[v] if slope > 0 else lower[v] - beta[v]
            if shift[v] > 0:
                move = slope / shift[v] if abs(slope / shift[v]) < abs(move) else move
                gap += move * (slope - 0.5 * shift[v] * move)
            elif slope != 0:
                gap += move * slope
        out[0, group], out[1, group], out[2, group] = level, objective, squared_norm
        out[3, group] = gap


def scattered(n: int) -> Floats:
    """Evenly spread numbers in [0, 1), to break ties without a random state."""
    return np.arange(n) * GOLDEN % 1.0


@dataclass(frozen=True)
class Solution:
    """A feasible point, and how each problem's search ended. It can start another solve.

    After `Status.MAX_TIME`, residuals that there was no time to compute are NaN.
    """

    program: QuadraticProgram
    beta: Floats
    residual: Floats
    status: NDArray[np.object_]  # a `Status` for each problem
    n_iter: Indices
    weights: dict[int, Floats]  # w itself, for the problems where float64 cannot recover it from β

    def problem(self, number: int) -> "Solution":
        part, own = self.program.part(number), slice(number, number + 1)
        weights = {0: self.weights[number]} if number in self.weights else {}
        found = self.beta[part], self.residual[part], self.status[own], self.n_iter[own]
        return Solution(self.program.problem(number), *found, weights)

    @cached_property
    def scores(self) -> Floats:
        """Kβ, for each variable."""
        return self.program.targets - self.residual - self.program.shift * self.beta

    @cached_property
    def _summary(self) -> Floats:
        return self.program.summary(self.beta, self.residual).reshape(4, len(self.status), -1)

    @property
    def levels(self) -> Floats:
        """A line for each problem, and a column for each of its groups."""
        return self._summary[0]

    @cached_property
    def totals(self) -> Floats:
        """Three lines: each problem's objective, its ‖w‖² = βᵀKβ and its duality gap.

        The gap is the primal objective at (w, levels) less the dual's, so it is at least the way
        left to go. It is infinite if that point breaks a constraint that has no slack.
        """
        return self._summary[1:].sum(axis=2)
