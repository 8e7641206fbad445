"""The outer loop: choose a block, solve it, update the residuals, set settled variables aside."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from softmargin._gram.shifted import ShiftedGram
from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp.active_set import MAX_BASIS, ActiveSet, expected_work
from softmargin._solvers.qp.iterate import Iterate
from softmargin._solvers.qp.precision import has_run_away
from softmargin._solvers.qp.selection import BlockChooser, Violations, violations
from softmargin._solvers.qp.smo import RUNAWAY, block_tol, patience, solve_block

_SMALLEST_BLOCK, _LARGEST_PARTIAL_BLOCK, _LARGEST_BLOCK = 512, 2048, 4096
_CHEAP_BLOCK = 2.3e6  # nanoseconds for the kernel values
# Solving a block closely is wasted while the variables outside it are far from right.
_BLOCK_PROGRESS = 0.2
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

    Work is counted in estimated nanoseconds, not read from a clock, so that a fit repeats exactly.
    """

    def __init__(self, iterate: Iterate, hessian: ShiftedGram, options: Options) -> None:
        self._iterate, self._hessian, self._options = iterate, hessian, options
        self._program, self._gram = iterate.program, hessian.gram
        self._n_variables, self._spare = len(iterate.active), iterate.n_stale_sets
        self._chooser = BlockChooser(iterate)
        self._scale = float(np.abs(self._program.targets).max())
        self._n_rounds, self._noise, self._last_catch_up = 0, 0.0, 0.0
        self._is_stuck = False
        self._held: tuple[Indices, Floats] | None = None
        self._effort = 0  # steps, with a round that takes few charged for its block
        self.work = 0.0
        self.violation = math.inf

    def by_smo(self, tol: float) -> Outcome:
        """Run until done or crawling.

        Crawling is when doubling the work has barely reduced the violation, or when the active-set
        method would have finished by now.
        """
        iterate, start = self._iterate, self.work
        allowed = self._effort + patience(self._n_variables)
        checkpoint, earlier, best = 2 * self.work, self.violation, self.violation
        while not isinstance(found := self._survey(tol), Outcome):
            best = min(best, found.worst)
            if self.work >= checkpoint:
                if self._effort > allowed:
                    rival = expected_work(len(iterate.free(iterate.active)))
                    if best > earlier / 3 or self.work - start > rival > 0:
                        return Outcome.CRAWLING
                checkpoint, earlier = 2 * self.work, best
            self._smo_round(found, tol)
        return found

    def by_active_set(self, tol: float, max_work: float) -> Outcome:
        """Solve each block exactly, until done or `max_work` more has been spent."""
        end = self.work + max_work
        self._chooser.last = self._iterate.active
        while not isinstance(found := self._survey(tol), Outcome):
            if self.work >= end or self._is_stuck:
                return Outcome.CRAWLING
            self._active_set_round(found, tol, end - self.work)
        return found

    def _survey(self, tol: float) -> Violations | Outcome:
        """The violations among the active variables, after shrinking; or the reason to stop."""
        iterate = self._iterate
        self._gram.resources.deadline.check()
        if self._n_rounds % 8 == 0 or self._program.has_open_limits:
            self._noise = iterate.noise(self._hessian)
        self._n_rounds += 1
        if self._has_run_away():
            return Outcome.RUNAWAY
        goal, found = max(tol, self._noise), self._violations()
        if iterate.n_stale_sets > self._spare and (found.worst <= goal or self._is_check_due()):
            iterate.catch_up(self._hessian, self._spare)
            found, self._last_catch_up = self._violations(), self.work
        if not np.isfinite(iterate.residual[iterate.active]).all():
            return Outcome.RUNAWAY
        if found.worst <= goal:
            return Outcome.REACHED
        if iterate.n_steps >= self._options.max_iter:
            return Outcome.OUT_OF_STEPS
        if self._options.shrinking and len(iterate.active) > 256:
            unsettled = found.unsettled
            if np.count_nonzero(unsettled) < 0.85 * len(unsettled):
                iterate.set_aside(unsettled)
                found = self._violations()
        return found

    def _is_check_due(self) -> bool:
        """A set that was shrunk wrongly must not be polished for long while a check is cheap."""
        n_active = len(self._iterate.active)
        cost = _ROUND_OVERHEAD + self._gram.product_cost * (self._n_variables - n_active) * n_active
        return self.work - self._last_catch_up > 10 * cost + self._last_catch_up / 2

    def _has_run_away(self) -> bool:
        if self._program.has_open_limits and not np.abs(self._iterate.beta).max() < RUNAWAY:
            return True
        return has_run_away(self._noise, self._scale)

    def _violations(self) -> Violations:
        found = violations(self._iterate)
        self.violation = found.worst
        return found

    def _smo_block_size(self) -> int:
        """Large enough for the free variables, which move together; all, if little more."""
        n_active = len(self._iterate.active)
        room = math.sqrt(self._gram.resources.cache_bytes / self._gram.dtype.itemsize)
        if n_active <= min(math.sqrt(_CHEAP_BLOCK / max(self._gram.cost, 1)), room):
            return n_active
        wanted = min(2 * len(self._iterate.free(self._iterate.active)), room)
        if n_active <= min(wanted, _LARGEST_BLOCK):
            return n_active
        # Where values are dear, a block's unused entries cost more than the rounds that it saves.
        if self._gram.cost > 6:
            return _SMALLEST_BLOCK if n_active > 3000 else _SMALLEST_BLOCK // 2
        return int(max(_SMALLEST_BLOCK, min(wanted, _LARGEST_PARTIAL_BLOCK)))

    def _smo_round(self, found: Violations, tol: float) -> None:
        iterate, size = self._iterate, self._smo_block_size()
        block = self._chooser.next(found, size, max_kept=size // 2)
        matrix, beta, residual, lower, upper = self._block_problem(block, found)
        goal = max(block_tol(tol, len(iterate.beta)), 0.99 * self._noise)
        if len(block) < len(iterate.active):
            goal = max(goal, _BLOCK_PROGRESS * found.worst)
        max_steps = int(min(6 * len(block) + 5000, self._options.max_iter - iterate.n_steps))
        edges = block.searchsorted(self._program.edges)
        n_steps = solve_block(matrix, beta, residual, lower, upper, edges, goal, max_steps)
        self._commit(block, matrix, beta, n_steps, n_steps * (100 + matrix[0].nbytes / 8))

    def _active_set_round(self, found: Violations, tol: float, max_work: float) -> None:
        iterate = self._iterate
        n_kept = min(len(iterate.free(self._chooser.last)), MAX_BASIS)
        block = self._chooser.next(found, n_kept + _SMALLEST_BLOCK, n_kept)
        matrix, beta, residual, lower, upper = self._block_problem(block, found)
        solver = ActiveSet(matrix, beta, residual, lower, upper, self._program.group_of[block])
        max_steps = self._options.max_iter - iterate.n_steps
        solver.solve(max(tol, self._noise) / 2, max_steps, max_work, self._gram.resources.deadline)
        self._is_stuck = solver.is_stuck
        self._commit(block, matrix, beta, solver.n_steps, solver.work)

    def _block_problem(
        self, block: Indices, found: Violations
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        iterate, program, matrix = self._iterate, self._program, self._matrix_of(block)
        # Residuals are measured from their level, which keeps small differences visible.
        residual = iterate.residual[block] - found.levels[program.group_of[block]]
        limits = program.lower[block], program.upper[block]
        return matrix, iterate.beta[block], residual.astype(matrix.dtype), *limits

    def _matrix_of(self, block: Indices) -> Floats:
        """While all the active variables are one block, round after round, it is computed once."""
        if self._held is None or self._held[0] is not block:
            self._held = None  # frees the old matrix first
            self._held = block, self._hessian.block(block)
        return self._held[1]

    def _commit(
        self, block: Indices, matrix: Floats, values: Floats, n_steps: int, work: float
    ) -> None:
        iterate, gram = self._iterate, self._gram
        moved = values != iterate.beta[block]
        with np.errstate(over="ignore", invalid="ignore"):
            if len(block) == len(iterate.active):
                iterate.move_all_active(matrix, values)
            else:
                iterate.move(self._hessian, block[moved], values[moved])
        iterate.n_steps += max(n_steps, 1)
        self._effort += max(n_steps, len(block) // 4)
        products = gram.product_cost * len(iterate.active) * np.count_nonzero(moved)
        self.work += _ROUND_OVERHEAD + work + gram.cost * len(block) ** 2 + products
