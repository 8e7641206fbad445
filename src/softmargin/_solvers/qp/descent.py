"""The outer loop: choose a block, solve it, update the residuals, set settled variables aside."""

import math
import os
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from softmargin._gram.shifted import ShiftedGram
from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp.active_set import MAX_BASIS, ActiveSet
from softmargin._solvers.qp.iterate import Iterate
from softmargin._solvers.qp.selection import Violations, next_block, violations
from softmargin._solvers.qp.smo import RUNAWAY, solve_block

_Q = int(os.environ.get("Q", 512))
_INNER = float(os.environ.get("INNER", 0.1))
_KEEP = float(os.environ.get("KEEP", 0.5))
_RECHECK = float(os.environ.get("RECHECK", 10))
_SHRINK = float(os.environ.get("SHRINK", 0.85))
_ROUND_OVERHEAD = 1e5  # nanoseconds, like all work


class Outcome(Enum):
    REACHED = auto()  # the tolerance, or the level of rounding error if that is higher
    CRAWLING = auto()
    OUT_OF_STEPS = auto()
    RUNAWAY = auto()  # β has grown until rounding error swamps the targets


@dataclass(frozen=True)
class Options:
    """`tol` limits the largest violation of optimality between two variables, as in LIBSVM."""

    tol: float = 1e-3
    max_iter: float = math.inf
    shrinking: bool = True


class Descent:
    """Rounds of block optimization on the variables that are active when it is made.

    Effort is counted in estimated nanoseconds, not read from a clock, so that a fit repeats exactly.
    """

    def __init__(self, iterate: Iterate, hessian: ShiftedGram, options: Options) -> None:
        self._iterate, self._hessian, self._options = iterate, hessian, options
        self._program = iterate.program
        self._spare = iterate.n_stale_sets
        self._block: Indices = np.arange(0)
        self._age = np.zeros(len(iterate.beta), np.int64)
        self._scale = float(np.abs(self._program.targets).max())
        self._rechecked = False
        self._n_rounds = 0
        self._noise = 0.0
        self.work = 0.0
        self.violation = math.inf
        self.is_convex = True

    def by_smo(self, tol: float) -> Outcome:
        """Run until done, or until doubling the work has barely reduced the violation."""
        iterate = self._iterate
        patience = iterate.n_steps + 10 * len(iterate.active) + 5000
        checkpoint, earlier, best = 2 * self.work, self.violation, self.violation
        while not isinstance(found := self._survey(tol), Outcome):
            best = min(best, found.worst)
            if self.work >= checkpoint:
                if iterate.n_steps > patience and best > earlier / 3:
                    return Outcome.CRAWLING
                checkpoint, earlier = 2 * self.work, best
            self._smo_round(found, tol)
        return found

    def by_active_set(self, tol: float, max_work: float) -> Outcome:
        """Solve each block exactly, until done or `max_work` more has been spent."""
        end, iterate = self.work + max_work, self._iterate
        self._block = iterate.active
        while not isinstance(found := self._survey(tol), Outcome):
            if self.work >= end or not self.is_convex:
                return Outcome.CRAWLING
            self._active_set_round(found, tol, end - self.work)
        return found

    def _survey(self, tol: float) -> Violations | Outcome:
        """The violations among the active variables, after shrinking; or the reason to stop."""
        iterate = self._iterate
        self._hessian.gram.resources.deadline.check()
        if self._n_rounds % 8 == 0 or self._program.may_be_unbounded:
            self._noise = iterate.noise(self._hessian)
        self._n_rounds += 1
        if self._has_run_away():
            return Outcome.RUNAWAY
        goal = max(tol, self._noise)
        found = self._violations()
        nearly_there = found.worst <= _RECHECK * goal and not self._rechecked
        if found.worst <= goal or nearly_there:
            # Once on the way too, so as not to polish a set that was shrunk wrongly.
            self._rechecked = True
            if iterate.n_stale_sets > self._spare:
                iterate.catch_up(self._hessian, self._spare)
                found = self._violations()
            if found.worst <= goal:
                return Outcome.REACHED
        if iterate.n_steps >= self._options.max_iter:
            return Outcome.OUT_OF_STEPS
        if self._options.shrinking and len(iterate.active) > 256:
            unsettled = found.unsettled
            if np.count_nonzero(unsettled) < _SHRINK * len(unsettled):
                iterate.set_aside(unsettled)
                found = self._violations()
        return found

    def _has_run_away(self) -> bool:
        if self._program.may_be_unbounded and not np.abs(self._iterate.beta).max() < RUNAWAY:
            return True
        return not self._noise < math.inf or self._noise > 0.01 * self._scale > 0

    def _violations(self) -> Violations:
        iterate = self._iterate
        found = violations(self._program, iterate.active, iterate.beta, iterate.residual)
        self.violation = found.worst
        return found

    def _choose(self, found: Violations, size: int, max_kept: int) -> Indices:
        """The newest free variables of the last block stay, which damps oscillation."""
        active, last = self._iterate.active, self._block
        if len(active) <= 1.25 * size:
            return active
        values = self._iterate.beta[last]
        kept = last[(values > self._program.lower[last]) & (values < self._program.upper[last])]
        if len(kept) > max_kept:
            kept = kept[self._age[kept].argpartition(max_kept)[:max_kept]]
        block, ages = next_block(active, found, kept, size), self._age[kept] + 1
        self._age[block] = 0
        self._age[kept] = ages
        return block

    def _block_problem(self, found: Violations) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        block, iterate, program = self._block, self._iterate, self._program
        # Residuals are measured from their level, which keeps small differences visible.
        residual = iterate.residual[block] - found.levels[program.group_of[block]]
        matrix = self._hessian.block(block)
        return matrix, iterate.beta[block], residual, program.lower[block], program.upper[block]

    def _block_tol(self, found: Violations, tol: float) -> float:
        """Solving a block closely is wasted while the variables outside it are far from right."""
        is_everything = len(self._block) == len(self._iterate.active)
        # On a small problem one more digit costs less than the call does.
        is_small = len(self._iterate.beta) <= 200
        goal = 0.99 * max(tol / 10 if is_small else tol, self._noise)
        return goal if is_everything else max(goal, _INNER * found.worst)

    def _smo_round(self, found: Violations, tol: float) -> None:
        iterate = self._iterate
        size = _Q
        self._block = block = self._choose(found, size, int(size * _KEEP))
        matrix, beta, residual, lower, upper = self._block_problem(found)
        edges = block.searchsorted(self._program.edges)
        max_steps = int(min(20 * len(block) + 2000, self._options.max_iter - iterate.n_steps))
        block_tol = self._block_tol(found, tol)
        n_steps = solve_block(matrix, beta, residual, lower, upper, edges, block_tol, max_steps)
        self._commit(beta, n_steps, work=n_steps * (50 + len(block)))

    def _active_set_round(self, found: Violations, tol: float, max_work: float) -> None:
        iterate, program, last = self._iterate, self._program, self._block
        values = iterate.beta[last]
        n_free = np.count_nonzero((values > program.lower[last]) & (values < program.upper[last]))
        n_kept = min(int(n_free), MAX_BASIS)
        self._block = block = self._choose(found, n_kept + 512, n_kept)
        matrix, beta, residual, lower, upper = self._block_problem(found)
        solver = ActiveSet(matrix, beta, residual, lower, upper, program.group_of[block])
        solver.solve(
            0.5 * max(tol, self._noise),
            self._options.max_iter - iterate.n_steps,
            max_work,
            self._hessian.gram.resources.deadline,
        )
        self.is_convex = solver.is_convex
        self._commit(beta, solver.n_steps, solver.work)

    def _commit(self, values: Floats, n_steps: int, work: float) -> None:
        iterate, block, gram = self._iterate, self._block, self._hessian.gram
        moved = values != iterate.beta[block]
        with np.errstate(over="ignore", invalid="ignore"):
            iterate.move(self._hessian, block[moved], values[moved])
        iterate.n_steps += max(n_steps, 1)
        products = gram.product_cost * len(iterate.active) * np.count_nonzero(moved)
        self.work += _ROUND_OVERHEAD + work + gram.cost * len(block) ** 2 + products
