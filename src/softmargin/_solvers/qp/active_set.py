"""An active-set method for one block: Newton steps on the free variables, one change at a time.

Its progress does not depend on conditioning, so it finishes what SMO crawls on. After Scheinberg,
"An Efficient Implementation of an Active Set Method for SVMs".
"""

import math

import numpy as np
import scipy.linalg

from softmargin._gram.cache import add_rows
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.jit import compiled, subroutine

MAX_BASIS = 2560
# Added to the factored diagonal. Where the matrix is singular, the Newton step then runs far
# along the flat direction and ends at a limit, which is the right move and needs no special case.
_RIDGE = 2e-15
_INDEPENDENT, _NEGATIVE_CURVATURE = 1e-4, -1e-7  # shares of the diagonal


@subroutine
def expected_work(n_free: int) -> float:
    """Nanoseconds to finish from a rough solution, if about as many changes remain."""
    return n_free * (1e5 + n_free * n_free) if n_free <= MAX_BASIS else math.inf


class _NotConvex(Exception):
    pass


@compiled
def _forward(factor: Floats, values: Floats) -> None:
    for i in range(len(values)):
        row, total = factor[i], 0.0
        for j in range(i):
            total += row[j] * values[j]
        values[i] = (values[i] - total) / row[i]


@compiled
def _backward(factor: Floats, values: Floats) -> None:
    for i in range(len(values) - 1, -1, -1):
        row = factor[i]
        values[i] = value = values[i] / row[i]
        for j in range(i):
            values[j] -= value * row[j]


@compiled
def _delete(factor: Floats, size: int, gone: int, solved: Floats) -> None:
    """Drop a row of a Cholesky factor, and restore its shape by rotations that `solved` shares."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(gone, size - 1):
        source, target = factor[i + 1], factor[i]
        for j in range(gone):
            target[j] = source[j]
        carried = source[gone]
        for j in range(gone, i):
            target[j] = cosines[j] * carried + sines[j] * source[j + 1]
            carried = cosines[j] * source[j + 1] - sines[j] * carried
        target[i] = math.hypot(carried, source[i + 1])
        cosines[i], sines[i] = carried / target[i], source[i + 1] / target[i]
        for vector in solved:
            left, right = vector[i], vector[i + 1]
            vector[i] = cosines[i] * left + sines[i] * right
            vector[i + 1] = cosines[i] * right - sines[i] * left


class _Basis:
    """The variables that a Newton step may move, with a Cholesky factor L of their matrix.

    A constant is added within each group. That changes nothing where the sums are fixed, and makes
    the matrix definite whenever the problem is.
    """

    def __init__(self, matrix: Floats, group_of: Indices) -> None:
        self._matrix, self._group_of = matrix, group_of
        self.capacity = min(len(matrix), MAX_BASIS)
        self._factor = np.empty((self.capacity, self.capacity))
        self._solved_groups = np.empty((group_of[-1] + 1, self.capacity))  # L⁻¹ of each indicator
        self._constant = float(np.median(np.abs(matrix.diagonal()))) or 1.0
        self.members: Indices = np.empty(0, np.int64)

    def seed(self, candidates: Indices) -> None:
        """Begin with those of the candidates that are clearly independent, in one factorization."""
        groups = self._group_of[candidates]
        matrix = self._matrix[np.ix_(candidates, candidates)]
        matrix += self._constant * (groups[:, None] == groups)
        floor = _INDEPENDENT * np.abs(matrix.diagonal()).max()
        factor, order, size, _ = scipy.linalg.lapack.dpstrf(matrix.T, floor, overwrite_a=True)
        self.members = candidates[order[:size] - 1]
        self._factor[:size, :size] = factor[:size, :size].T
        for group, solved in enumerate(self._solved_groups):
            solved[:size] = self._group_of[self.members] == group
            _forward(self._factor, solved[:size])

    def add(self, new: int) -> None:
        size, group = len(self.members), self._group_of[new]
        row = self._factor[size, :size]
        row[:] = self._matrix[new, self.members]
        row += self._constant * (self._group_of[self.members] == group)
        _forward(self._factor, row)
        diagonal = self._matrix[new, new] + self._constant
        remainder = diagonal - row @ row
        if not (diagonal > 0 and remainder > _NEGATIVE_CURVATURE * diagonal):
            raise _NotConvex
        self._factor[size, size] = pivot = math.sqrt(abs(remainder) + _RIDGE * diagonal)
        solved = -(self._solved_groups[:, :size] @ row)
        solved[group] += 1
        self._solved_groups[:, size] = solved / pivot
        self.members = np.append(self.members, new)

    def remove(self, place: int) -> None:
        _delete(self._factor, len(self.members), place, self._solved_groups)
        self.members = np.concatenate((self.members[:place], self.members[place + 1 :]))

    def newton_step(self, residual: Floats) -> Floats:
        """The move of the members that levels their residuals and keeps each group's sum."""
        groups = self._group_of[self.members]
        counts = np.bincount(groups, minlength=len(self._solved_groups))
        sizes = np.maximum(counts, 1)
        step = residual - (np.bincount(groups, residual, len(counts)) / sizes)[groups]
        _forward(self._factor, step)
        done = None
        for indicator in self._solved_groups[counts > 0, : len(step)]:  # Gram-Schmidt
            if done is not None:
                indicator -= (indicator @ done) * done
            done = indicator / math.sqrt(indicator @ indicator)
            step -= (step @ done) * done
        _backward(self._factor, step)
        return step - (np.bincount(groups, step, len(counts)) / sizes)[groups]


class ActiveSet:
    """One block's problem. `solve` improves `beta` in place."""

    def __init__(
        self,
        matrix: Floats,
        beta: Floats,
        residual: Floats,
        lower: Floats,
        upper: Floats,
        group_of: Indices,
    ) -> None:
        self._matrix, self._beta, self._residual = matrix, beta, residual
        self._lower, self._upper, self._group_of = lower, upper, group_of
        self._basis = _Basis(matrix, group_of)
        self.n_steps = 0
        self.work = 0.0  # estimated nanoseconds
        self.is_stuck = False  # on negative curvature, or on more free variables than it can hold

    def solve(self, tol: float, max_steps: float, max_work: float, deadline: Deadline) -> None:
        fruitless = 0
        free = np.flatnonzero((self._beta > self._lower) & (self._beta < self._upper))
        if len(free) > 1:
            self._basis.seed(free[: self._basis.capacity])
            self.work += len(free) * len(self._basis.members) ** 2 / 100
        while self.n_steps < max_steps and self.work < max_work and not deadline.passed:
            entering = self._price(tol)
            if entering is None:
                return
            if len(self._basis.members) + len(entering) > self._basis.capacity:
                self.is_stuck = True
                return
            try:
                for new in entering:
                    self._basis.add(new)
            except _NotConvex:
                self.is_stuck = True
                return
            before = self._beta.copy()
            self._descend(max_steps, deadline)
            moved = np.flatnonzero(self._beta != before)
            add_rows(self._matrix, moved, (before - self._beta)[moved], 0, self._residual)
            self.work += 1e5 + 0.5 * len(moved) * (len(before) + len(entering) * len(moved))
            # With nothing to add, a step only refines the last; rounding limits how far that goes.
            fruitless = 0 if len(entering) and len(moved) else fruitless + 1
            if fruitless > 5 or self._lost_in_rounding(tol):
                return

    def _lost_in_rounding(self, tol: float) -> bool:
        diagonal = np.abs(self._matrix.diagonal())
        return not 1e-16 * math.sqrt(diagonal.max() * (diagonal @ self._beta**2)) < 100 * tol

    def _price(self, tol: float) -> Indices | None:
        """The worst violators outside the basis, or None at the optimum."""
        members = self._basis.members
        rising = np.where(self._beta < self._upper, self._residual, -np.inf)
        falling = np.where(self._beta > self._lower, self._residual, np.inf)
        violation, worst = np.zeros(len(rising)), 0.0
        for number in range(self._group_of[0], self._group_of[-1] + 1):
            first, end = self._group_of.searchsorted((number, number + 1))
            high, low = first + rising[first:end].argmax(), first + falling[first:end].argmin()
            if (gap := rising[high] - falling[low]) <= tol:
                continue
            worst = max(worst, gap)
            if len(own := members[self._group_of[members] == number]) == 0:
                return np.array([high, low])
            level = self._residual[own].mean()
            violation[first:end] = np.maximum(rising - level, level - falling)[first:end]
        if worst == 0:
            return None
        violation[members] = 0
        n_entering = min(1 + len(members) // 16, len(violation))
        entering = violation.argpartition(-n_entering)[-n_entering:]
        return entering[violation[entering] > tol / 4]

    def _descend(self, max_steps: float, deadline: Deadline) -> None:
        """Newton steps, dropping each member that meets a limit, until one step is whole."""
        basis, beta = self._basis, self._beta
        residual = self._residual[basis.members]
        while len(members := basis.members) and self.n_steps < max_steps and not deadline.passed:
            self.n_steps += 1
            self.work += 6e4 + len(members) ** 2
            step = basis.newton_step(residual)
            limit = np.where(step > 0, self._upper[members], self._lower[members])
            reach = np.full(len(step), np.inf)
            np.divide(limit - beta[members], step, out=reach, where=step != 0)
            blocker = int(reach.argmin())
            length = min(1.0, reach[blocker])
            if not np.isfinite(step).all():
                return
            moved = beta[members] + length * step
            beta[members] = np.clip(moved, self._lower[members], self._upper[members])
            if reach[blocker] > 1:
                return
            beta[members[blocker]] = limit[blocker]
            residual = (1 - length) * np.concatenate((residual[:blocker], residual[blocker + 1 :]))
            basis.remove(blocker)
