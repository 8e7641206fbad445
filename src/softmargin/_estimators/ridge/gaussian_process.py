"""Kernel ridge regression read as a posterior: with error bars, and a prior chosen by the data."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches

from softmargin import kernels
from softmargin._estimators import validation
from softmargin._estimators.all_or_nothing import all_or_nothing
from softmargin._estimators.distinct_rows import distinct_rows
from softmargin._estimators.fitted import FittedProcess
from softmargin._estimators.ridge import gaussian_prior
from softmargin._gram.evaluate import Centers
from softmargin._predictors.fitted import FitFacts
from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.memory import require_memory
from softmargin._runtime.public import public
from softmargin._runtime.sklearn_private import Interval, StrOptions
from softmargin._runtime.threads import Workers
from softmargin._solvers.ridge import hyperparameters, symmetric
from softmargin._solvers.ridge.likelihood import Likelihood, Prior, factor_covariance
from softmargin._solvers.status import Status

_VALUES_A_BATCH = 1 << 22


@public
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, FittedProcess, BaseEstimator):
    """Gaussian process regression, with the prior fitted by marginal likelihood.

    The targets are normal with covariance amplitude · K + diag((noise + alpha) / sample_weight)
    (Rasmussen and Williams, "Gaussian Processes for Machine Learning"). In scikit-learn's terms the
    kernel is ``ConstantKernel(amplitude) * kernel + WhiteKernel(noise)``.

    Parameters
    ----------
    kernel : softmargin.kernels.Kernel, default=None
        Its positive gamma, coef0 and constants are where the search starts. None is an RBF kernel
        that starts from the spread of the rows.
    amplitude : float, default=None
        The start of the factor on the kernel. None gives the prior the targets' mean square.
    noise : float, default=None
        The start of the noise variance, which error bars include. None is a tenth of the targets'
        mean square, and 0 stays 0.
    alpha : float or array-like of shape (n_samples,), default=1e-10
        A known variance of the training targets. It is not fitted, and error bars leave it out.
    optimizer : "fmin_l_bfgs_b", callable or None, default="fmin_l_bfgs_b"
        None keeps the starting values. A callable is used as scikit-learn uses one.
    n_restarts_optimizer : int, default=0
        Further searches, from random starts within a factor of 1,000 of the first.
    normalize_y : bool, default=True
        Whether to give each target mean 0 and variance 1 while fitting. `amplitude`, `noise`,
        `alpha` and the likelihood then refer to those units, and predictions to the original ones.
    max_time : float, default=None
        Seconds after which the best prior so far is used.
    random_state : int or RandomState, default=None
        For the restarts.

    Attributes
    ----------
    kernel_ : Kernel
    amplitude_, noise_ : float
    log_marginal_likelihood_value_ : float
        At those values, summed over the targets.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [callable, None],
        "amplitude": [validation.POSITIVE, None],
        "noise": [validation.NON_NEGATIVE, None],
        "alpha": [validation.NON_NEGATIVE, "array-like"],
        "optimizer": [StrOptions({"fmin_l_bfgs_b"}), callable, None],
        "n_restarts_optimizer": [Interval(Integral, 0, None, closed="left")],
        "normalize_y": ["boolean"],
        "max_time": validation.MAX_TIME,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        kernel: kernels.Kernel | None = None,
        *,
        amplitude: float | None = None,
        noise: float | None = None,
        alpha: Any = 1e-10,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = True,
        max_time: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.amplitude = amplitude
        self.noise = noise
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.max_time = max_time
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one or several targets, which share the prior. A weight divides its row's noise.

        Rows equal in both X and y are merged into one of their total weight. That changes no
        posterior, but the search no longer takes a copied row as proof that there is no noise.
        """
        self._validate_params()
        gaussian_prior.check_kernel(self.kernel)
        deadline = Deadline(self.max_time)
        with all_or_nothing(self):
            X = validation.checked_rows(self, X, reset=True)
            y = validation.checked_targets(self, X, y, several=True).reshape(X.shape[0], -1)
            given_weights = validation.checked_weights(sample_weight, len(y))
            alpha = gaussian_prior.checked_alpha(self.alpha, len(y))
            symmetric.require_room(len(present := np.flatnonzero(given_weights)))
            rows, weights = distinct_rows(X, np.c_[y, alpha], given_weights)
            self._center, self._scale = np.zeros(y.shape[1]), np.ones(y.shape[1])
            if self.normalize_y:
                self._center, self._scale = gaussian_prior.target_units(y[rows], weights)
            targets = (y[rows] - self._center) / self._scale
            likelihood = Likelihood(X[rows], targets, weights, alpha[rows])
            with symmetric.blas_threads_for(likelihood.X):
                prior, status = self._choose_prior(likelihood, deadline)
                log_p, self._coef = likelihood.evaluate(prior)

            self.kernel_, self.amplitude_, self.noise_ = prior.kernel, prior.amplitude, prior.noise
            self._rows, self._row_noise = likelihood.X, likelihood.row_noise(prior)
            self._cached_factor = likelihood.matrix
            if len(rows) < len(present):
                unmerged = (prior.noise + alpha[present]) / given_weights[present]
                log_p += y.shape[1] * (_log_peak(unmerged) - _log_peak(self._row_noise))
            self.log_marginal_likelihood_value_ = log_p
        if status is Status.STALLED:
            warnings.warn(
                "GaussianProcessRegressor: the search stopped while the likelihood was still "
                "rising, because the covariance is nearly singular. Raise noise or alpha.",
                ConvergenceWarning,
                stacklevel=2,
            )
        else:
            validation.warn_unless_converged(self, status)
        return self

    def _choose_prior(self, likelihood: Likelihood, deadline: Deadline) -> tuple[Prior, Status]:
        start = gaussian_prior.starting_prior(likelihood, self.kernel, self.amplitude, self.noise)
        if self.optimizer is None:
            return start, Status.CONVERGED
        if self.kernel is None:
            start = hyperparameters.best_width(likelihood, start, deadline)
        optimizer = self.optimizer if callable(self.optimizer) else None
        random = check_random_state(self.random_state)
        return hyperparameters.maximize(
            likelihood, start, optimizer, self.n_restarts_optimizer, random, deadline
        )

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean, and perhaps the spread of a new observation of weight 1.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
        std : ndarray shaped like the mean
            With `return_std`. It includes `noise_`, and is right only if the prior is.
        cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_targets)
            With `return_cov`.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std and return_cov can be requested.")
        X = validation.rows_to_score(self, X)
        mean = self.to_predictor().predict(X)
        if return_std:
            return mean, _squeezed(np.sqrt(self._variances(X))[:, None] * self._scale)
        if return_cov:
            return mean, _squeezed(self._covariance(X)[:, :, None] * self._scale**2)
        return mean

    def fit_facts(self) -> FitFacts:
        return FitFacts(learns_kernel=self.optimizer is not None or self.kernel is None)

    def _whitened(self, centers: Centers, X: Rows) -> Floats:
        """L⁻¹ times the covariance between the training rows and these."""
        if not hasattr(self, "_cached_factor"):  # a model file does not hold it
            factor = symmetric.empty_matrix(self._rows.shape[0])
            factor_covariance(factor, self.kernel_, self.amplitude_, self._rows, self._row_noise)
            self._cached_factor = factor
        with Workers(None) as workers:
            between = centers.matrix(X, workers).T
        between *= self.amplitude_
        return solve_triangular(
            self._cached_factor, between, lower=True, overwrite_b=True, check_finite=False
        )

    def _variances(self, X: Rows) -> Floats:
        variances = self.amplitude_ * self.kernel_.diagonal(X)
        centers = Centers(self.kernel_, self._rows)
        for batch in gen_batches(X.shape[0], max(1, _VALUES_A_BATCH // self._rows.shape[0])):
            whitened = self._whitened(centers, X[batch])
            variances[batch] -= np.einsum("ij,ij->j", whitened, whitened)
        return np.maximum(variances, 0) + self.noise_

    def _covariance(self, X: Rows) -> Floats:
        size = X.shape[0]
        require_memory(
            8 * size * (size * (2 + len(self._scale)) + self._rows.shape[0]),
            f"The covariance of {size:,} predictions",
            "Use return_std, or fewer rows at a time.",
        )
        whitened = self._whitened(Centers(self.kernel_, self._rows), X)
        covariance = np.empty((size, size), order="F")
        with Workers(None) as workers:
            symmetric.fill_lower(covariance, self.amplitude_ * self.kernel_, X, workers)
        symmetric.mirror_lower(covariance)
        covariance -= whitened.T @ whitened
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0) + self.noise_)
        return covariance

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: item for key, item in super().__getstate__().items() if key != "_cached_factor"
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _log_peak(variances: Floats) -> float:
    """The log density of independent normal errors at zero. An exact row adds nothing."""
    return float(-np.log(2 * np.pi * variances[variances > 0]).sum() / 2)


def _squeezed(by_target: Floats) -> Floats:
    return by_target[..., 0] if by_target.shape[-1] == 1 else by_target
