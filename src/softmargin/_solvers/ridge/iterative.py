"""The system of `dual`, (SKS + αI)z = Sy, by conjugate gradients, without the matrix.

The preconditioner is ZᵀZ + αI for a Nyström factor Z whose centers are drawn where the earlier
ones leave most unexplained (Díaz, Epperly, Frangella, Tropp and Webber, "Robust, Randomized
Preconditioning for Kernel Ridge Regression").
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from softmargin._gram.evaluate import Centers, kernel_matrix, tiler_for
from softmargin._runtime.arrays import Floats, Indices, Mask, Rows
from softmargin._runtime.memory import total_memory
from softmargin._runtime.threads import Workers
from softmargin._solvers.conjugate_gradients import conjugate_gradients
from softmargin._solvers.ridge.dual import EPSILON, Solution
from softmargin.kernels import Kernel

MOST_PRODUCTS = 1000
_TOLERANCE = 1e-8  # on the residual, as a share of the targets
_MOST_RANK, _PIVOTS_AT_ONCE = 3000, 128
_MOST_ROWS_DIRECT = 20_000
_FEWEST_PRODUCTS = 40  # that a solution is likely to take


def fits_directly(n_rows: int) -> bool:
    return 8 * n_rows**2 <= 0.7 * total_memory()


def allowance(kernel: Kernel, X: Rows, weights: Floats, alphas: Floats) -> int:
    """How many products this method may take: 0 where it cannot serve, or factoring is better."""
    n_rows = X.shape[0]
    is_small = n_rows <= _MOST_ROWS_DIRECT and fits_directly(n_rows)
    if is_small or not kernel.is_positive_semidefinite:
        return 0
    with np.errstate(over="ignore", invalid="ignore"):
        if not alphas.min() > 1e3 * EPSILON * (weights @ kernel.diagonal(X)):
            return 0
    if not fits_directly(n_rows):
        return MOST_PRODUCTS
    as_dear_as_factoring = int(n_rows / 100 / tiler_for(kernel, X).cost)
    return as_dear_as_factoring if as_dear_as_factoring >= _FEWEST_PRODUCTS else 0


def solve(
    kernel: Kernel,
    X: Rows,
    targets: Floats,
    weights: Floats,
    alphas: Floats,
    *,
    fit_intercept: bool,
    max_products: int,
) -> tuple[Solution, bool]:
    """The solution, and whether its residual, computed anew, is within the tolerance."""
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
    mean_target = shares @ targets if fit_intercept else np.zeros(targets.shape[1])
    right = roots * (targets - mean_target)
    limits = _TOLERANCE * np.linalg.norm(right, axis=0)
    direction = roots / np.linalg.norm(roots) * fit_intercept  # to which z stays orthogonal
    trace, centers = weights @ kernel.diagonal(X), Centers(kernel, X)
    preconditioner = _Preconditioner(kernel, X, roots[:, 0], alphas, direction)

    def image(columns: Indices, z: Floats) -> Floats:
        sums = centers.sums(X, (roots * z).T, workers)[0]
        return roots * sums + alphas[columns] * z

    def projected(vectors: Floats) -> Floats:
        return vectors - direction * (direction.T @ vectors)

    def is_solved(columns: Indices, residuals: Floats, _: Floats) -> Mask:
        return np.linalg.norm(residuals, axis=0) <= limits[columns] / 2

    z: Floats = np.zeros(right.shape)
    residuals, converged = right, False
    with Workers(None) as workers:
        while max_products > 0 and not converged:
            step, n_products = conjugate_gradients(
                lambda columns, vectors: projected(image(columns, vectors)),
                preconditioner.solve,
                is_solved,
                projected(residuals),
                max_products,
            )
            z = projected(z + step)
            residuals = right - image(np.arange(len(alphas)), z)
            max_products -= n_products + 1
            rounding = 4 * EPSILON * trace * np.linalg.norm(z, axis=0)
            converged = (np.linalg.norm(projected(residuals), axis=0) <= limits + rounding).all()
    intercept = mean_target + (direction.T @ residuals)[0] / np.linalg.norm(roots)
    return Solution(roots * z, intercept, None, False), bool(converged)


class _Preconditioner:
    """(ZᵀZ + αI)⁻¹ by Woodbury's identity, among the vectors orthogonal to `direction`."""

    def __init__(
        self, kernel: Kernel, X: Rows, roots: Floats, alphas: Floats, direction: Floats
    ) -> None:
        self._Z, inner = _nystrom_factor(kernel, X, roots, alphas.min())
        self._alphas, self._direction = alphas, direction
        self._factors = {
            alpha: cho_factor(inner + alpha * np.eye(len(inner)), lower=True, check_finite=False)
            for alpha in set(alphas.tolist())
        }
        self._images = self._inverse(np.arange(len(alphas)), direction.repeat(len(alphas), axis=1))

    def _inverse(self, columns: Indices, vectors: Floats) -> Floats:
        reduced, alphas = self._Z @ vectors, self._alphas[columns]
        for column, alpha in enumerate(alphas):
            reduced[:, column] = cho_solve(self._factors[alpha], reduced[:, column])
        return (vectors - self._Z.T @ reduced) / alphas

    def solve(self, columns: Indices, vectors: Floats) -> Floats:
        out, images = self._inverse(columns, vectors), self._images[:, columns]
        if self._direction.any():
            out -= images * (self._direction.T @ out) / (self._direction.T @ images)
        return out


def _nystrom_factor(kernel: Kernel, X: Rows, roots: Floats, enough: float) -> tuple[Floats, Floats]:
    """Z, for which ZᵀZ is near SKS, and the lower triangle of ZZᵀ.

    It stops early if the trace of what is left falls to `enough`.
    """
    n_rows, random = X.shape[0], np.random.default_rng(0)
    limit = max(1, int(min(_MOST_RANK, math.ceil(n_rows / 8), total_memory() / 32 / n_rows)))
    Z, inner, rank = np.empty((limit, n_rows)), np.zeros((limit, limit)), 0
    remainder = roots**2 * kernel.diagonal(X)
    noise = 1e-12 * remainder.max()
    while rank < limit and remainder.sum() > enough:
        count = min(_PIVOTS_AT_ONCE, limit - rank)
        pivots = np.unique(random.choice(n_rows, count, p=remainder / remainder.sum()))
        with Workers(None) as workers:
            lines = kernel_matrix(kernel, X, X[pivots], workers).T * roots * roots[pivots, None]
        lines -= Z[:rank, pivots].T @ Z[:rank]
        floor = max(noise, 1e-6 * remainder[pivots].max())
        factor, order, n_new, _ = lapack.dpstrf(lines[:, pivots], tol=floor, lower=True)
        if n_new == 0:
            break
        new = slice(rank, rank + n_new)
        inverse = lapack.dtrtri(np.tril(factor[:n_new, :n_new]), lower=True)[0]
        Z[new] = inverse @ lines[order[:n_new] - 1]
        inner[new, : new.stop] = Z[new] @ Z[: new.stop].T
        remainder = np.maximum(remainder - np.einsum("ij,ij->j", Z[new], Z[new]), 0)
        rank = new.stop
    return Z[:rank], inner[:rank, :rank]
