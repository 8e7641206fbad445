"""The solver's current point, and the residuals that it lets go stale to save work."""

import math

import numpy as np

from softmargin._gram.shifted import ShiftedGram
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._solvers.qp.program import QuadraticProgram


class Iterate:
    """A feasible β, with residuals that are current for the `active` variables.

    Variables set aside (shrinking) remember the β at that time, and later catch up from only the
    coefficients that have changed since. If a product runs out of time, the state stays true.
    """

    def __init__(self, program: QuadraticProgram, beta: Floats) -> None:
        self.program, self.beta = program, beta
        self.residual = program.targets.copy()
        self.active: Indices = np.arange(0)
        self.n_steps = 0
        everything = np.arange(len(beta))
        # Each entry: stale variables, those that may have moved since, and their values then.
        self._stale: list[tuple[Indices, Indices, Floats]] = [
            (everything, everything, np.zeros(len(beta)))
        ]

    @property
    def n_stale_sets(self) -> int:
        return len(self._stale)

    def resume(self, beta: Floats, scores: Floats) -> None:
        """Work from a known Kβ for another β, rather than from zero."""
        everything = np.arange(len(beta))
        self.residual = self.program.targets - scores - self.program.shift * beta
        self.active, self._stale = everything[:0], [(everything, everything, beta)]

    def jump(self, beta: Floats) -> None:
        """Go to `beta` and forget every residual."""
        self.beta = beta
        self.resume(np.zeros(len(beta)), np.zeros(len(beta)))

    def move(self, hessian: ShiftedGram, variables: Indices, values: Floats) -> None:
        change = values - self.beta[variables]
        product = hessian.product(self.active, variables, change, recurring=True)
        self.residual[self.active] -= product
        self.beta[variables] = values

    def set_aside(self, keep: Mask) -> None:
        remaining = self.active[keep]
        self._stale.append((self.active[~keep], remaining, self.beta[remaining]))
        self.active = remaining

    def catch_up(self, hessian: ShiftedGram, spare: int = 0) -> None:
        """Make active again all that was set aside, but for the first `spare` sets."""
        while len(self._stale) > spare:
            stale, movable, then = self._stale[-1]
            change = self.beta[movable] - then
            moved = np.flatnonzero(change)
            self.residual[stale] -= hessian.product(stale, movable[moved], change[moved])
            self.active = np.sort(np.concatenate((self.active, stale)), kind="stable")
            self._stale.pop()

    def fresh_residual(self, hessian: ShiftedGram, variables: Indices) -> Floats:
        """Computed from β alone, free of the rounding that updates have gathered."""
        support = np.flatnonzero(self.beta)
        product = hessian.product(variables, support, self.beta[support])
        return self.program.targets[variables] - product

    def known_residual(self) -> Floats:
        residual = np.full(len(self.beta), np.nan)
        residual[self.active] = self.residual[self.active]
        return residual

    def noise(self, hessian: ShiftedGram) -> float:
        """The size of rounding error in a residual, if the errors of its terms are independent."""
        magnitude = np.abs(hessian.kernel_diagonal)
        with np.errstate(over="ignore", invalid="ignore"):
            spread = math.sqrt(magnitude.max() * (magnitude @ self.beta**2))
        return hessian.gram.rounding * spread + 4e-16 * np.abs(self.program.targets).max()
