"""The machines of the default model: the squared loss, solved only as far as predictions need."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight

from softmargin import kernels
from softmargin._estimators import validation
from softmargin._estimators.fitted import FittedNystrom, kept_predictor
from softmargin._estimators.nystrom.estimators import NystromRidge
from softmargin._predictors.fitted import FitFacts
from softmargin._runtime.arrays import Floats, Indices, Rows, dense
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers.ridge import clustered

# Beyond this many rows the kernel matrix takes too much memory, and only some rows are centers.
MOST_EXACT_ROWS, N_CENTERS = 25_000, 2000


def one_against_rest(labels: Indices, n_classes: int) -> Floats:
    """A column of ±1 for each class, or one column for two classes."""
    return np.where(labels[:, None] == np.arange(n_classes == 2, n_classes), 1.0, -1.0)


class _LeastSquares(FittedNystrom, BaseEstimator):
    """Minimizes Σᵢ wᵢ(yᵢ − f(xᵢ))² + alpha ‖f − b‖². Every row is a center, up to a limit.

    Parameters
    ----------
    kernel : Kernel
        It must be positive semidefinite.
    alpha : float, default=1.0
    max_time : float or None, default=None
    n_jobs : int or None, default=None

    Attributes
    ----------
    kernel_, centers_, dual_coef_, intercept_
        As in `NystromSVC` and `NystromRidge`.
    """

    def __init__(
        self,
        kernel: kernels.Kernel,
        alpha: float = 1.0,
        *,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _solve(self, X: Rows, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the intercepts."""
        deadline, present = Deadline(self.max_time), weights > 0
        centers, targets, weights = dense(X[present]), targets[present], weights[present]
        if len(centers) > MOST_EXACT_ROWS:
            return self._solve_on_some(centers, targets, weights)
        mean = np.average(targets, axis=0, weights=weights)
        right = np.column_stack([targets - mean, np.ones(len(targets))])
        with Workers(self.n_jobs) as workers:
            found, status = clustered.solve(
                self.kernel, centers, self.alpha / weights, right, workers, deadline
            )
        validation.warn_unless_converged(self, status, cure="raise alpha")
        self.kernel_, self.centers_ = self.kernel, centers
        # The intercept at which the coefficients add up to 0.
        shift = found[:, :-1].sum(axis=0) / found[:, -1].sum()
        return found[:, :-1] - found[:, -1:] * shift, mean + shift

    def _solve_on_some(self, X: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
        shared = "kernel", "alpha", "max_time", "n_jobs"
        ridge = NystromRidge(n_centers=N_CENTERS, fit_intercept=True, random_state=0)
        ridge.set_params(**{name: getattr(self, name) for name in shared}).fit(X, targets, weights)
        self.kernel_, self.centers_ = self.kernel, ridge.centers_
        return ridge.dual_coef_, ridge.intercept_

    def predict(self, X: Any) -> Any:
        return kept_predictor(self).predict(validation.rows_to_score(self, X))


class LeastSquaresSVC(ClassifierMixin, _LeastSquares):
    """Kernel ridge regression on labels of ±1, one class against the rest.

    See Suykens and Vandewalle, "Least Squares Support Vector Machine Classifiers". The parameters
    are those of `_LeastSquares`, and `class_weight` as in `SVC`.
    """

    def __init__(
        self,
        kernel: kernels.Kernel,
        alpha: float = 1.0,
        *,
        class_weight: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(kernel, alpha, max_time=max_time, n_jobs=n_jobs)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validation.checked_rows(self, X, reset=True)
        classes, labels = validation.checked_labels(self, X, y)
        weights = validation.checked_weights(sample_weight, len(labels))
        if isinstance(self.class_weight, dict):
            weights *= np.array([self.class_weight.get(c, 1.0) for c in classes.tolist()])[labels]
        else:
            weights *= compute_sample_weight(self.class_weight, labels)
        coef, self.intercept_ = self._solve(X, one_against_rest(labels, len(classes)), weights)
        self.classes_, self.dual_coef_ = classes, coef.T.copy()
        return self

    def decision_function(self, X: Any) -> Floats:
        return kept_predictor(self).decision_function(validation.rows_to_score(self, X))

    def fit_facts(self) -> FitFacts:
        return FitFacts(margin=1.0)


class LeastSquaresSVR(RegressorMixin, _LeastSquares):
    """Kernel ridge regression with an intercept. The parameters are those of `_LeastSquares`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validation.checked_rows(self, X, reset=True)
        y = validation.checked_targets(self, X, y)
        coef, intercept = self._solve(
            X, y[:, None], validation.checked_weights(sample_weight, len(y))
        )
        self.dual_coef_, self.intercept_ = coef[:, 0].copy(), float(intercept[0])
        return self
