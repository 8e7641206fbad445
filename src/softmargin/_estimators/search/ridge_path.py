"""Kernel ridge regression at every penalty, from one eigendecomposition."""

import numpy as np
import scipy.linalg

from softmargin._runtime.arrays import Floats


class RidgePath:
    """Minimizes Σ weight·(y − f(x))² + alpha‖w‖². It overwrites `matrix`. y is 2-D."""

    def __init__(self, matrix: Floats, y: Floats, weights: Floats, fit_intercept: bool) -> None:
        self._roots, self._fit_intercept = np.sqrt(weights), fit_intercept
        matrix *= self._roots
        matrix *= self._roots[:, None]
        self._values, self._vectors = scipy.linalg.eigh(
            matrix.T, overwrite_a=True, check_finite=False, driver="evd"
        )
        self._center = np.average(y, axis=0, weights=weights) * fit_intercept
        self._targets = self._vectors.T @ (self._roots[:, None] * (y - self._center))
        self._constant = self._vectors.T @ self._roots

    def resolves(self, alpha: float) -> bool:
        """False where rounding in the eigenvalues would show in the result."""
        return bool(np.abs(self._values + alpha).min() > 1e-13 * np.abs(self._values).max())

    def _solve(self, alpha: float) -> tuple[Floats, Floats, Floats]:
        """Scaled coefficients, the intercept, and (K + alpha)⁻¹ of the constant, made a unit."""
        inverse = 1 / (self._values + alpha)
        solved = inverse * self._constant * self._fit_intercept
        length = self._constant @ solved if self._fit_intercept else 1.0
        intercept = solved @ self._targets / length
        coef = self._vectors @ (inverse[:, None] * self._targets - np.outer(solved, intercept))
        return coef, intercept + self._center, (self._vectors @ solved) ** 2 / length

    def predictions(self, alpha: float, against_training: Floats) -> Floats:
        coef, intercept, _ = self._solve(alpha)
        return against_training @ (self._roots[:, None] * coef) + intercept

    def left_out_residuals(self, alpha: float) -> Floats:
        """y less the prediction of the fit without that row, exactly."""
        coef, _, intercept_part = self._solve(alpha)
        inverse = 1 / (self._values + alpha)
        diagonal = np.einsum("ij,j,ij->i", self._vectors, inverse, self._vectors) - intercept_part
        return coef / (diagonal * self._roots)[:, None]
