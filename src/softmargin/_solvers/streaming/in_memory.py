"""One squared-hinge machine on whitened rows that are in memory.

Dual coordinate descent is quick while the costs are low, and always gives a fair start. Where it
is too slow to finish, exact Newton steps do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_solve

from softmargin._runtime.arrays import Floats, Mask
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.newton import line_search
from softmargin._solvers.linear.records import ResidualLoss
from softmargin._solvers.linear.row_loops import sweep_residual_dual
from softmargin._solvers.streaming.curvature import add_products

_ROUGH_EPOCHS, _ROUGH_VIOLATION = 30, 0.05
_BIAS = 0.2  # the intercept's feature, as a share of the longest row
_ROWS_AN_EPOCH = 10  # Newton's method on n rows costs about as much as n / 10 epochs
_MOST_STEPS = 100

# Given the active rows, the weights that would be optimal if they stayed the active ones.
Ridge = Callable[[Mask], Floats]


@dataclass(frozen=True)
class Problem:
    """Minimize ½‖w‖² + ½ Σ curvatures · max(0, 1 − signs · (Z w + b))².

    The methods update `weights` = (w, b) and the multipliers `beta` in place, and keep w = Zᵀβ.
    No row of Z is longer than `radius`.
    """

    Z: Floats
    signs: Floats
    curvatures: Floats
    radius: float
    deadline: Deadline

    def improve(self, weights: Floats, beta: Floats) -> None:
        """Come near enough to the optimum to tell which rows matter."""
        self._descend(weights, beta, _ROUGH_VIOLATION, _ROUGH_EPOCHS)

    def solve(self, weights: Floats, beta: Floats, tol: float) -> bool:
        """Reach the optimum. Returns False if the problem is too ill-conditioned."""
        condition = 1 + self.curvatures.mean() * self.radius**2
        goal = 0.3 * tol / math.sqrt(condition)
        n_epochs = min(int(np.count_nonzero(beta)), 2 * len(weights)) / _ROWS_AN_EPOCH
        if condition * -math.log(goal) < n_epochs:
            if self._descend(weights, beta, goal, n_epochs):
                return True
        else:
            self.improve(weights, beta)
        is_solved = self._newton(weights)
        slacks = np.maximum(0, 1 - self.signs * self._scores(weights))
        beta[:] = self.curvatures * self.signs * slacks
        return is_solved

    def _scores(self, weights: Floats) -> Floats:
        return self.Z @ weights[:-1] + weights[-1]

    def _descend(self, weights: Floats, beta: Floats, goal: float, n_epochs: float) -> bool:
        """Coordinate descent. Returns whether no optimality condition is violated by over `goal`.

        It can only fit a penalized intercept. So after each epoch the penalty is centered on the
        present one, which drives Σβ to 0 (the method of multipliers).
        """
        design = Design(self.Z, bias := _BIAS * (self.radius or 1), self.deadline)
        loss = ResidualLoss(self.signs, self.curvatures / 2, 0.0, squared=True, one_sided=True)
        norms = np.einsum("ij,ij->i", self.Z, self.Z) + bias**2
        order, active = np.arange(len(beta)), np.ones(len(beta), np.bool_)
        random, budget, worst = np.random.default_rng(0), n_epochs * len(beta), math.inf
        w = np.r_[weights[:-1], weights[-1] / bias]
        while budget > 0 and not (worst <= goal and active.all()):
            if worst <= goal:  # look again at the rows that were set aside
                order, active[:] = np.arange(len(beta)), True
            self.deadline.check()
            random.shuffle(order)
            shrink_beyond = worst if worst > goal else math.inf
            worst = sweep_residual_dual(
                design.storage, order, loss, norms, beta, w, active, shrink_beyond
            )
            w[-1] += bias * beta.sum()
            worst = max(worst, abs(bias**2 * beta.sum()))
            budget -= len(order) + 50  # the last term is Python's own time
            order = order[active[order]]
        weights[:] = np.r_[w[:-1], w[-1] * bias]
        return bool(worst <= goal and active.all())

    def _newton(self, weights: Floats) -> bool:
        """Each step is ridge regression on the active rows, followed by a line search."""
        width = self.Z.shape[1]
        by_rows, by_features = self._ridge_by_rows(), self._ridge_by_features()
        errors = self._scores(weights) - self.signs
        for _ in range(_MOST_STEPS):
            self.deadline.check()
            is_active = errors * self.signs < 0
            ridge = by_rows if is_active.sum() <= width else by_features
            constant = np.r_[np.zeros(width), weights[-1]]
            try:
                target = ridge(is_active) if is_active.any() else constant
            except np.linalg.LinAlgError:
                return False
            shifts = self._scores(step := target - weights)
            if not np.isfinite(shifts).all():
                return False
            slacks = -self.signs * (errors + shifts)
            if np.where(is_active, slacks > -1e-9, slacks < 1e-9).all():
                weights[:] = target
                return True
            slope = partial(self._slope, errors, shifts)
            linear, quadratic = float(weights[:-1] @ step[:-1]), float(step[:-1] @ step[:-1])
            length = line_search(slope, linear, quadratic, descent=-slope(0.0)[0] - linear)
            weights += length * step
            errors += length * shifts
        return False

    def _slope(self, errors: Floats, shifts: Floats, length: float) -> tuple[float, float]:
        """The loss's first and second derivatives along a step."""
        moved = errors + length * shifts
        pulls = self.curvatures * shifts * (moved * self.signs < 0)
        return float(pulls @ moved), float(pulls @ shifts)

    def _ridge_by_rows(self) -> Ridge:
        """Solves (ZZᵀ + diag(1 / curvatures)) β + b = signs, with Σβ = 0."""
        known, gram = np.empty(0, np.intp), np.empty((0, 0))

        def ridge(is_active: Mask) -> Floats:
            nonlocal known, gram
            # The matrix of the last step is cut down to the rows that stay, and then extended.
            stays = is_active[known]
            n_kept, new = stays.sum(), np.setdiff1d(np.flatnonzero(is_active), known, True)
            kept, known = gram[stays].compress(stays, axis=1), np.r_[known[stays], new]
            gram, Z = np.diag(1 / self.curvatures[known]), self.Z[known]
            gram[:n_kept, :n_kept], gram[n_kept:, :n_kept] = kept, Z[n_kept:] @ Z[:n_kept].T
            add_products(Z[n_kept:].T, gram[n_kept:, n_kept:], Workers(), self.deadline)
            of_signs, of_ones = _solve(gram, np.c_[self.signs[known], np.ones(len(Z))]).T
            intercept = of_signs.sum() / of_ones.sum()
            return np.r_[(of_signs - intercept * of_ones) @ Z, intercept]

        return ridge

    def _ridge_by_features(self) -> Ridge:
        """Solves the normal equations. Their matrix is updated as rows enter and leave."""
        hessian = np.diag(np.r_[np.ones(self.Z.shape[1]), 0.0])
        was_active = np.zeros(len(self.Z), np.bool_)

        def ridge(is_active: Mask) -> Floats:
            for sign, rows in (1, is_active & ~was_active), (-1, was_active & ~is_active):
                scaled = np.c_[self.Z[rows], np.ones(rows.sum())]
                scaled *= np.sqrt(self.curvatures[rows, None])
                add_products(scaled, hessian, Workers(), self.deadline, sign)
            was_active[:] = is_active
            forces = self.curvatures * self.signs * is_active
            return _solve(hessian, np.r_[forces @ self.Z, forces.sum()])

        return ridge


def _solve(lower: Floats, right: Floats) -> Floats:
    """Solve with a positive definite matrix, of which only the lower triangle is read."""
    # NumPy's Cholesky releases the interpreter lock, and SciPy's does not.
    return cho_solve((np.linalg.cholesky(lower).T, False), right, check_finite=False)
