"""The solver's current point, and the residuals that it lets go stale to save work."""

import math
from typing import NamedTuple

import numpy as np

from softmargin._gram.cache import add_rows
from softmargin._gram.shifted import ShiftedGram
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._solvers.qp.precision import noise
from softmargin._solvers.qp.program import QuadraticProgram


class _Stale(NamedTuple):
    """Variables whose residuals are right for an earlier β."""

    variables: Indices
    support: Indices
    values: Floats

    @classmethod
    def at(cls, variables: Indices, beta: Floats) -> "_Stale":
        support = np.flatnonzero(beta)
        return cls(variables, support, beta[support])


class Iterate:
    """A feasible β, with residuals that are current for the `active` variables.

    Variables set aside (shrinking) remember the β at that time, and later catch up from only the
    coefficients that have changed since. If a product runs out of time, the state stays true.
    """

    def __init__(self, program: QuadraticProgram, beta: Floats) -> None:
        self.program = program
        self.n_steps = 0
        self.jump(beta)

    @property
    def n_stale_sets(self) -> int:
        return len(self._stale)

    @property
    def is_cold(self) -> bool:
        return len(self.active) == 0 and not self.beta.any()

    def free(self, variables: Indices) -> Indices:
        values, program = self.beta[variables], self.program
        return variables[(values > program.lower[variables]) & (values < program.upper[variables])]

    def jump(self, beta: Floats) -> None:
        """Go to `beta` and forget every residual."""
        self.beta = beta
        self.resume(np.zeros(len(beta)), np.zeros(len(beta)))

    def resume(self, beta: Floats, scores: Floats) -> None:
        """Work from a known Kβ for another β, rather than from zero."""
        self.residual: Floats = self.program.targets - scores - self.program.shift * beta
        self.active: Indices = np.arange(0)
        self._stale = [_Stale.at(np.arange(len(beta)), beta)]

    def move(self, hessian: ShiftedGram, variables: Indices, values: Floats) -> None:
        change = values - self.beta[variables]
        product = hessian.product(self.active, variables, change, recurring=True)
        self.residual[self.active] -= product
        self.beta[variables] = values

    def move_all_active(self, matrix: Floats, values: Floats) -> None:
        """The same, where the active variables' own block is at hand."""
        change, product = values - self.beta[self.active], np.zeros(len(values))
        moved = np.flatnonzero(change)
        add_rows(matrix, moved, change[moved], 0, product)
        self.residual[self.active] -= product
        self.beta[self.active] = values

    def set_aside(self, keep: Mask) -> None:
        self._stale.append(_Stale.at(self.active[~keep], self.beta))
        self.active = self.active[keep]

    def catch_up(self, hessian: ShiftedGram, spare: int = 0) -> None:
        """Make active again all that was set aside, but for the first `spare` sets."""
        while len(self._stale) > spare:
            self._activate(hessian, self._stale[-1])
            self._stale.pop()

    def admit(self, hessian: ShiftedGram, wanted: Mask) -> None:
        """Make active those of the first stale set that are `wanted`."""
        first = self._stale[0]
        chosen = wanted[first.variables]
        self._activate(hessian, first._replace(variables=first.variables[chosen]))
        self._stale[0] = first._replace(variables=first.variables[~chosen])

    def _activate(self, hessian: ShiftedGram, stale: _Stale) -> None:
        change = self.beta.copy()
        change[stale.support] -= stale.values
        moved = np.flatnonzero(change)
        self.residual[stale.variables] -= hessian.product(stale.variables, moved, change[moved])
        self.active = np.sort(np.concatenate((self.active, stale.variables)), kind="stable")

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
        return noise(hessian.gram.rounding, spread, np.abs(self.program.targets).max())
