"""What the linear solvers are given, and what they give back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.status import Status

# A row whose condition holds this closely, in units of the targets, adds nothing to the gap.
# Otherwise a huge C would multiply the rounding error of a score into a gap that nothing closes.
ROUNDING = 1e-12


class ResidualLoss(NamedTuple):
    """Σ costs · slack, or Σ costs · slack², where slack = max(0, |target − score| − epsilon).

    With `one_sided`, targets are ±1 and a score beyond its target has no slack: the hinge.
    A row of cost 0 is absent. `unit` is the size of a score to which `tol` is relative.
    """

    targets: Floats
    costs: Floats
    epsilon: float
    squared: bool
    one_sided: bool
    unit: float = 1.0


class MulticlassLoss(NamedTuple):
    """Σ costs · max(0, 1 + best wrong class's score − own class's score)."""

    labels: Indices
    costs: Floats
    n_classes: int
    unit: float = 1.0


@dataclass(frozen=True)
class Optimality:
    """How far weights w and multipliers β are from the optimum: KKT violation and duality gap."""

    violation: float = math.inf  # the worst row's optimality condition, in the loss's `unit`
    row_gap: float = math.inf  # the rows' share of the duality gap
    weight_gap: float = math.inf  # the penalty's share: ½‖w − Xᵀβ‖² for the 2-norm
    dual: float = 0.0  # a lower bound on the optimal objective

    @classmethod
    def of(
        cls, violation: float, row_gap: float, row_dual: float, w: Floats, implied: Floats
    ) -> "Optimality":
        """Under the penalty ½‖w‖², from the rows' shares and `implied` = Xᵀβ."""
        dual = row_dual - float(implied @ implied) / 2
        return cls(violation, row_gap, np.sum((w - implied) ** 2) / 2, dual)

    @property
    def relative_gap(self) -> float:
        gap = self.row_gap + self.weight_gap
        if gap <= 0:
            return 0.0
        return gap / self.dual if self.dual > 0 and math.isfinite(gap) else math.inf

    @property
    def error(self) -> float:
        """A solver has converged when this is at most `tol`."""
        return math.inf if math.isnan(self.violation) else max(self.violation, self.relative_gap)


@dataclass
class Solution:
    """Updated in place, so that it stays usable when time runs out in the middle of a step."""

    weights: Floats
    status: Status = Status.MAX_ITER  # until a solver finds a better reason to stop
    n_iter: int = 0
    optimality: Optimality = Optimality()


class StallWatch:
    """Notices when only rounding error is left, and returns a solution to its best point."""

    _PATIENCE = 6

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._best = solution.optimality, solution.weights.copy()
        self._failures = 0

    def stalled(self, *, near_rounding: bool) -> bool:
        """Call after each check of optimality that fails."""
        solution, best_error = self._solution, self._best[0].error
        if solution.optimality.error < 0.7 * best_error:
            self._failures = 0
        elif near_rounding:
            self._failures += 1
        if solution.optimality.error <= best_error and np.isfinite(solution.weights).all():
            self._best = solution.optimality, solution.weights.copy()
        if self._failures < self._PATIENCE:
            return False
        solution.optimality, solution.weights = self._best
        solution.status = Status.STALLED
        return True
