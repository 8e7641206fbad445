"""Minimize Σ wᵢ(yᵢ − f(xᵢ))² + α‖f − b‖² through the kernel matrix.

With S = diag(√w), the coefficients are S·z, where (SKS + αI)z = Sy. An intercept projects the
direction of √w out of both sides. The residual of row i when it is left out is zᵢ/(√wᵢ·Gᵢᵢ), for G
the inverse of that matrix (Rifkin and Lippert, "Notes on Regularized Least Squares").
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, eigh, lapack

from softmargin._runtime.arrays import Floats
from softmargin._runtime.memory import require_memory
from softmargin._solvers.ridge import symmetric

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Solution:
    """Each array has one column a target."""

    dual_coef: Floats
    intercept: Floats
    loo_residuals: Floats | None
    singular: bool  # then the solution is the least-squares one of least norm
    primal_coef: Floats | None = None


def solve(
    matrix: Floats,
    targets: Floats,
    weights: Floats,
    alphas: Floats,
    *,
    fit_intercept: bool,
    leave_one_out: bool,
    semidefinite: bool,
) -> Solution:
    """`matrix` has K in its lower triangle, and is overwritten. There is one α for each target."""
    roots, shares = np.sqrt(weights), weights / weights.sum()
    mean_target = shares @ targets if fit_intercept else np.zeros(targets.shape[1])
    mean_column = blas.dsymv(1.0, matrix, shares, lower=True) if fit_intercept else None
    system = _System(matrix, roots, fit_intercept, semidefinite)
    right = roots[:, None] * (targets - mean_target)

    z, diagonals, singular = np.empty_like(right), np.ones_like(right), False
    for alpha in np.unique(alphas):
        chosen = alphas == alpha
        z[:, chosen], diagonal, truncated = system.solve(alpha, right[:, chosen], leave_one_out)
        singular |= truncated
        if diagonal is not None:
            diagonals[:, chosen] = diagonal[:, None]
    coef = roots[:, None] * z
    if mean_column is not None:
        coef -= shares[:, None] * coef.sum(axis=0)  # rounding, which a large K would magnify
    intercept = mean_target if mean_column is None else mean_target - mean_column @ coef
    has_loo = leave_one_out and not singular and np.all(diagonals != 0)
    residuals = z / (roots[:, None] * diagonals) if has_loo else None
    return Solution(coef, intercept, residuals, singular)


class _System:
    """SKS, projected if there is an intercept, to be solved with one penalty after another."""

    def __init__(self, matrix: Floats, roots: Floats, project: bool, semidefinite: bool) -> None:
        self._matrix, self._semidefinite = matrix, semidefinite
        if (roots != 1).any():
            for part in symmetric.blocks(len(matrix)):
                corner = np.tril(matrix[part, part])
                matrix[part, part] = roots[part, None] * corner * roots[part]
                matrix[part.stop :, part] *= roots[part.stop :, None] * roots[part]
        self._trace = float(np.abs(matrix.diagonal()).sum())
        self._direction, self._filler = np.zeros(len(matrix)), 0.0
        if project:
            # The direction keeps an eigenvalue of ordinary size, or α = 0 would be singular.
            direction = self._direction = roots / np.linalg.norm(roots)
            self._filler = self._trace / len(matrix) or 1.0
            image = blas.dsymv(1.0, matrix, direction, lower=True)
            image -= (direction @ image + self._filler) / 2 * direction
            blas.dsyr2(-1.0, direction, image, lower=True, a=matrix, overwrite_a=True)
        self._diagonal = matrix.diagonal().copy()
        symmetric.mirror_lower(matrix)
        self._intact = True

    def _shifted(self, alpha: float) -> Floats:
        if not self._intact:
            symmetric.mirror_lower(self._matrix.T)
        self._intact = False
        np.fill_diagonal(self._matrix, self._diagonal + alpha)
        return self._matrix

    def solve(
        self, alpha: float, right: Floats, with_diagonal: bool
    ) -> tuple[Floats, Floats | None, bool]:
        """z, the diagonal of G if asked, and whether the system was singular."""
        matrix = self._shifted(alpha)
        surely_regular = self._semidefinite and alpha > 1e3 * EPSILON * self._trace
        # Rounding errors in K are in proportion to its size before the projection.
        norm = 0.0 if surely_regular else max(lapack.dlange("1", matrix), self._trace)
        z, diagonal, singular = None, None, False
        if symmetric.cholesky(matrix):
            if surely_regular or lapack.dpocon(matrix, norm, uplo="L")[0] > EPSILON:
                z = symmetric.cholesky_solve(matrix, right)
                diagonal = symmetric.inverse_diagonal(matrix) if with_diagonal else None
        elif not with_diagonal:
            z = self._solve_indefinite(alpha, right, norm)
        if z is None:
            z, diagonal, singular = self._solve_spectrally(alpha, right)
        if diagonal is not None and self._filler:
            diagonal -= self._direction**2 / (self._filler + alpha)
        return z, diagonal, singular

    def _solve_indefinite(self, alpha: float, right: Floats, norm: float) -> Floats | None:
        work = int(lapack.dsysv_lwork(len(right), lower=True)[0])
        factor, pivots, z, info = lapack.dsysv(
            self._shifted(alpha), right, lwork=work, lower=True, overwrite_a=True
        )
        regular = info == 0 and lapack.dsycon(factor, pivots, norm, lower=True)[0] > EPSILON
        return z if regular else None

    def _solve_spectrally(self, alpha: float, right: Floats) -> tuple[Floats, Floats, bool]:
        size = len(right)
        require_memory(
            16 * size**2,
            f"The {size:,} x {size:,} system is not positive definite, and its decomposition",
            "Raise alpha.",
        )
        values, vectors = eigh(self._shifted(alpha), overwrite_a=True, check_finite=False)
        noise = 8 * EPSILON * max(np.abs(values).max(), self._trace)
        kept = np.abs(values) > noise
        inverses = np.divide(1, values, out=np.zeros(size), where=kept)
        z = vectors @ (inverses[:, None] * (vectors.T @ right))
        return z, np.square(vectors, out=vectors) @ inverses, not kept.all()
