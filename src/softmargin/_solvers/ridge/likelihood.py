"""The marginal likelihood of a Gaussian process, and its gradient.

The targets are normal with covariance C = amplitude·K + diag((noise + alpha)/w), so that
log p = −½ yᵀC⁻¹y − ½ log det C − (n/2) log 2π, whose derivative is ½ tr((ccᵀ − C⁻¹) dC) for
c = C⁻¹y (Rasmussen and Williams, "Gaussian Processes for Machine Learning", chapters 2 and 5).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers.ridge import symmetric
from softmargin._solvers.ridge.kernel_derivatives import derivatives, parameters
from softmargin.kernels import Kernel


@dataclass(frozen=True)
class Prior:
    kernel: Kernel
    amplitude: float
    noise: float


class NotPositiveDefinite(np.linalg.LinAlgError):
    def __init__(self) -> None:
        super().__init__(
            "The covariance matrix is not positive definite to float64's precision. Raise noise "
            "or alpha, scale the features, and check that the kernel is positive semidefinite."
        )


def factor_covariance(
    matrix: Floats, kernel: Kernel, amplitude: float, X: Rows, row_noise: Floats
) -> None:
    """Put the Cholesky factor of C in the lower triangle."""
    with Workers(None) as workers:
        symmetric.fill_lower(matrix, amplitude * kernel, X, workers)
    np.fill_diagonal(matrix, matrix.diagonal() + row_noise)
    if not symmetric.cholesky(matrix):
        raise NotPositiveDefinite


class Likelihood:
    """Of fixed rows and targets (one column each), in one matrix that every evaluation reuses."""

    def __init__(self, X: Rows, targets: Floats, weights: Floats, alpha: Floats) -> None:
        self.X, self.targets, self.weights, self._alpha = X, targets, weights, alpha
        self.matrix = symmetric.empty_matrix(X.shape[0])

    def row_noise(self, prior: Prior) -> Floats:
        return (prior.noise + self._alpha) / self.weights

    def evaluate(self, prior: Prior) -> tuple[float, Floats]:
        """log p and c. Leaves the factor of C in `matrix`."""
        factor_covariance(self.matrix, prior.kernel, prior.amplitude, self.X, self.row_noise(prior))
        coef = symmetric.cholesky_solve(self.matrix, self.targets)
        half_log_det = np.log(math.sqrt(2 * math.pi) * self.matrix.diagonal()).sum()
        return float(-(coef * self.targets).sum() / 2 - coef.shape[1] * half_log_det), coef

    def gradient(self, prior: Prior, coef: Floats, deadline: Deadline) -> Floats:
        """After `evaluate`: by the logs of the kernel's parameters, amplitude and noise."""
        inverse = lapack.dpotri(self.matrix, lower=True, overwrite_c=True)[0]
        n_targets, sums = coef.shape[1], np.zeros(len(parameters(prior.kernel)) + 1)
        with Workers(None) as workers:
            for part in symmetric.blocks(len(coef), width=128):
                deadline.check()
                # Each entry below the diagonal stands for two, which cancels the ½.
                rest, width = slice(part.start, None), part.stop - part.start
                inverse[part, part] = np.tril(inverse[part, part])
                share = coef[rest] @ coef[part].T - n_targets * inverse[rest, part]
                share[:width] *= np.tri(width) - np.eye(width) / 2
                values, slopes = derivatives(prior.kernel, self.X[rest], self.X[part], workers)
                sums += [np.vdot(share, each) for each in (*slopes, values)]
        diagonal = (coef**2).sum(axis=1) - n_targets * inverse.diagonal()
        return np.r_[prior.amplitude * sums, prior.noise * (diagonal / self.weights).sum() / 2]
