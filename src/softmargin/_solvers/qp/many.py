"""Solving a stack of problems: in compiled rounds where they are small, and otherwise in blocks."""

from dataclasses import replace

import numpy as np

from softmargin._gram.binding import FitRows
from softmargin._gram.operator import Gram, Resources
from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp import rounds
from softmargin._solvers.qp.precision import MAX_SHIFT
from softmargin._solvers.qp.program import QuadraticProgram, RowSets, Solution
from softmargin._solvers.qp.solve import Options, solve
from softmargin._solvers.status import Status

_ENDINGS = np.array([Status.MAX_TIME, Status.CONVERGED, Status.MAX_ITER, None, None])


class Solver:
    """Solves programs that have one problem for each of these sets of rows.

    With a single set, its kernel values are kept from one program to the next.
    """

    def __init__(self, rows: FitRows, sets: RowSets, resources: Resources) -> None:
        self.sets, self.resources, self._rows = sets, resources, rows
        self._is_small = sets.sizes <= rows.largest_small_set
        self._space: rounds.Workspace | None = None
        self._gram: tuple[int, Gram] | None = None

    @property
    def diagonal(self) -> Floats:
        """k(x, x) for each row of each set."""
        return self._rows.diagonal(self.sets.rows)

    def block(self, rows: Indices) -> Floats:
        """The kernel matrix of a few sorted rows."""
        return self._rows.training.gram(rows, self.resources).block(np.arange(len(rows)))

    def _gram_of(self, problem: int) -> Gram:
        if self._gram is None or self._gram[0] != problem:
            self._gram = self._space = None  # frees their memory first
            rows = self.sets.rows[self.sets.part(problem)]
            self._gram = problem, self._rows.training.gram(rows, self.resources)
        return self._gram[1]

    def solve(
        self, program: QuadraticProgram, options: Options, start: Solution | None = None
    ) -> Solution:
        """Minimize `program`, perhaps from the solution of another on the same variables.

        `Status.CONVERGED` means that no pair of variables violates optimality by more than
        `options.tol` on the float64 kernel.
        """
        tols = np.full(len(self.sets), options.tol)
        return self._solve(program, options, start, tols, np.zeros(len(tols), np.int64))

    def refine(self, solution: Solution, options: Options, tols: Floats) -> Solution:
        """Go on to these tolerances. A problem whose tolerance is 0 stays as it is."""
        finer = self._solve(solution.program, options, solution, tols, solution.n_iter.copy())
        finer.status[tols == 0] = solution.status[tols == 0]
        finer.weights.update({p: w for p, w in solution.weights.items() if tols[p] == 0})
        return finer

    def _solve(
        self,
        program: QuadraticProgram,
        options: Options,
        start: Solution | None,
        tols: Floats,
        n_steps: Indices,
    ) -> Solution:
        values = _first_values(program, start)
        is_small = self._is_small & (program.shift.max() < MAX_SHIFT)
        if start is not None and start.weights:  # their scores do not come from their β
            is_small[list(start.weights)] = False
        state = np.where(is_small, rounds.WAITING, rounds.UNFINISHED)
        state[tols == 0] = rounds.CONVERGED
        if is_small.any():
            self._run_rounds(program, options, values, tols, n_steps, state)
        beta, residual = values[rounds.BETA], values[rounds.RESIDUAL]
        solution = Solution(program, beta, residual, _ENDINGS[state], n_steps, {})
        for p in np.flatnonzero(state >= rounds.UNFINISHED).tolist():
            if self.resources.deadline.passed:
                solution.status[p] = Status.MAX_TIME
                continue
            own, part = program.problem(p), program.part(p)
            begin = None if start is None else start.problem(p)
            if is_small[p] and state[p] == rounds.UNFINISHED and n_steps[p]:
                # Only β goes on: the block solver may trust residuals as if they were float64.
                begin = replace(solution.problem(p), residual=np.full(len(own.targets), np.nan))
            elif is_small[p]:
                begin = None
            left = replace(options, tol=tols[p], max_iter=options.max_iter - n_steps[p])
            found = solve(own, self._gram_of(p), left, begin)
            beta[part], residual[part] = found.beta, found.residual
            values[rounds.KNOWN, part], solution.status[p] = found.beta, found.status[0]
            n_steps[p] += found.n_iter[0]
            if found.weights:
                (solution.weights[p],) = found.weights.values()
            self._is_small[p] = False  # a similar program would need the block solver too
        if (solution.status == Status.MAX_TIME).any():
            is_behind = program.totals(beta != values[rounds.KNOWN]) > 0
            residual[is_behind.repeat(np.diff(program.starts))] = np.nan
        return solution

    def _run_rounds(
        self,
        program: QuadraticProgram,
        options: Options,
        values: Floats,
        tols: Floats,
        n_steps: Indices,
        state: Indices,
    ) -> None:
        source, sets = self._rows.source, self.sets
        assert source is not None
        if self._space is None:
            n_rows = int(sets.sizes[self._is_small].max())
            shape = n_rows, n_rows * len(program.targets) // len(sets.rows), program.n_groups
            self._space = rounds.Workspace.of(source, *shape, self.resources.cache_bytes)
        self._space.begin_anew()
        places = np.arange(len(sets.rows)) if program.rows is None else program.rows
        rows = self._rows.in_source(sets.rows)
        batch = rounds.Batch(
            values,
            places,
            rows,
            sets.starts,
            program.edges,
            tols,
            n_steps,
            state,
            self._rows.is_few,
        )
        max_steps = int(min(options.max_iter, 2**62))
        while not self.resources.deadline.passed:
            if rounds.advance(batch, source, self._space, max_steps, options.shrinking):
                return


def _first_values(program: QuadraticProgram, start: Solution | None) -> Floats:
    """The `values` of a batch that has not begun."""
    values = np.empty((7, len(program.targets)))
    values[rounds.TARGETS] = values[rounds.RESIDUAL] = program.targets
    values[rounds.LOWER], values[rounds.UPPER] = program.lower, program.upper
    values[rounds.SHIFT], values[rounds.KNOWN] = program.shift, 0
    if start is not None and start.program is program:
        values[rounds.BETA] = values[rounds.KNOWN] = start.beta
        values[rounds.RESIDUAL] = start.residual
        return values
    values[rounds.BETA] = program.feasible_point(None if start is None else start.beta)
    if start is not None and not np.isnan(start.residual).any():
        values[rounds.KNOWN] = start.beta
        values[rounds.RESIDUAL] -= start.scores + program.shift * start.beta
    return values
