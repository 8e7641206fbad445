"""The problem, its feasible points and its solution."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.status import Status


@dataclass(frozen=True)
class QuadraticProgram:
    """Minimize ½βᵀ(K + D)β − pᵀβ with lower ≤ β ≤ upper and a fixed sum of β in each group.

    The *residual* is p − (K + D)β. At the optimum each group has a *level*: the residual equals it
    for free variables, is at most it at a lower limit, and at least it at an upper limit.
    """

    targets: Floats  # p
    lower: Floats
    upper: Floats
    shift: Floats  # the diagonal of D
    sums: tuple[float, ...] = (0.0,)
    splits: tuple[int, ...] = ()  # groups are consecutive; where each after the first begins
    rows: Indices | None = None  # each variable's row of K, unless that is its own number

    @cached_property
    def edges(self) -> Indices:
        return np.array([0, *self.splits, len(self.targets)])

    @cached_property
    def groups(self) -> list[slice]:
        return [slice(first, end) for first, end in pairwise(self.edges)]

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
        beta = np.clip(
            np.zeros(len(self.targets)) if near is None else near, self.lower, self.upper
        )
        for group, wanted in zip(self.groups, self.sums, strict=True):
            _mend_sum(beta[group], self.lower[group], self.upper[group], wanted)
        return beta

    def levels(self, beta: Floats, residual: Floats) -> Floats:
        """Each group's level: the mean over its free variables, or the middle of what is optimal.

        Variables whose residual is NaN (not known) are passed over.
        """
        known = ~np.isnan(residual)
        can_rise, can_fall = known & (beta < self.upper), known & (beta > self.lower)
        levels = np.zeros(len(self.sums))
        for number, group in enumerate(self.groups):
            values, rising, falling = residual[group], can_rise[group], can_fall[group]
            if (free := rising & falling).any():
                levels[number] = values[free].mean()
                continue
            ends = [values[rising].max()] if rising.any() else []
            ends += [values[falling].min()] if falling.any() else []
            levels[number] = sum(ends) / max(len(ends), 1)
        return levels

    def duality_gap(self, beta: Floats, residual: Floats, levels: Floats) -> float:
        """The primal objective at (w, levels) less the dual's: at least the way left to go.

        It is infinite if that point breaks a constraint that has no slack.
        """
        slope = residual - levels[self.group_of]
        with np.errstate(divide="ignore", invalid="ignore"):
            free_move = np.where(slope == 0, 0.0, slope / self.shift)
            move = np.clip(free_move, self.lower - beta, self.upper - beta)
            curvature = np.where(self.shift > 0, 0.5 * self.shift * move, 0.0)
            return float((move * (slope - curvature)).sum())


def _mend_sum(beta: Floats, lower: Floats, upper: Floats, wanted: float) -> None:
    missing = wanted - beta.sum()
    if missing == 0:
        return
    limit = upper if missing > 0 else lower
    # Free variables go first and those at zero last, which keeps the support small. Otherwise the
    # order is scattered, since neighboring rows tend to be alike.
    is_free = (beta > lower) & (beta < upper)
    order = np.argsort(scattered(len(beta)) + ~is_free + (beta == 0))
    if not is_free.any() and abs(missing) <= 1e-14 * np.abs(beta).sum():
        return
    room = np.abs(limit - beta)[order]
    filled = room.cumsum()
    n_full = int(np.searchsorted(filled, abs(missing) * (1 + 1e-14), side="right"))
    beta[order[:n_full]] = limit[order[:n_full]]
    rest = abs(missing) - (filled[n_full - 1] if n_full else 0.0)
    if n_full < len(beta) and rest > 1e-14 * abs(missing):
        beta[order[n_full]] += np.copysign(rest, missing)


def scattered(n: int) -> Floats:
    """Evenly spread numbers in [0, 1), to break ties without a random state."""
    return np.arange(n) * 0.6180339887498949 % 1.0


@dataclass(frozen=True)
class Solution:
    """A feasible point and how the search for it ended. It can start another solve.

    After `Status.MAX_TIME`, residuals that there was no time to compute are NaN.
    """

    program: QuadraticProgram
    beta: Floats
    residual: Floats
    status: Status
    n_iter: int
    weights: Floats | None = None  # w itself, where float64 cannot recover it from β

    @cached_property
    def levels(self) -> Floats:
        return self.program.levels(self.beta, self.residual)

    @cached_property
    def scores(self) -> Floats:
        """Kβ, for each variable."""
        return self.program.targets - self.residual - self.program.shift * self.beta

    @property
    def objective(self) -> float:
        return float(-0.5 * self.beta @ (self.program.targets + self.residual))

    @property
    def squared_norm(self) -> float:
        """‖w‖² = βᵀKβ."""
        return float(self.beta @ self.scores)

    @property
    def duality_gap(self) -> float:
        return self.program.duality_gap(self.beta, self.residual, self.levels)
