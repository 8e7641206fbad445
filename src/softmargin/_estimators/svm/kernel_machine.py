"""What all the kernel support vector machines share: their input and their fitted attributes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from softmargin import kernels
from softmargin._estimators import kernel_input, one_vs_one, validation
from softmargin._estimators.svm import imported
from softmargin._estimators.svm.fitted import FittedMachine
from softmargin._gram.binding import KernelRows, TrainingRows
from softmargin._gram.compiled_tiler import large_offset, shifted
from softmargin._gram.operator import Gram, Resources
from softmargin._problems.machines import Machine
from softmargin._problems.warm_starts import WarmStarts
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.sklearn_private import Interval, StrOptions, num_samples
from softmargin._runtime.threads import Workers
from softmargin._solvers.qp import Options, Solution
from softmargin._solvers.status import Status


@dataclass(frozen=True)
class Training:
    """One fit's rows, as given and as the solver sees them."""

    X: Any
    kernel: kernels.Kernel | None
    rows: TrainingRows
    center: Floats | None = None  # taken from the rows, for the linear kernel


@dataclass(frozen=True)
class Trained:
    """One machine a pair of classes, each with the rows that it was trained on."""

    fits: list[tuple[Indices, Machine]]
    status: Status


class KernelMachine(FittedMachine, BaseEstimator):
    """The base of the estimators that solve the quadratic program."""

    tol: float
    shrinking: bool
    verbose: bool | int
    max_iter: int
    max_time: float | None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions(kernel_input.KERNEL_NAMES), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), validation.NON_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [validation.POSITIVE],
        "shrinking": ["boolean"],
        "cache_size": [validation.POSITIVE],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "max_time": validation.MAX_TIME,
        "n_jobs": validation.N_JOBS,
    }
    # Where the coefficients sum to 0, moving the origin changes only the intercept.
    _origin_is_free = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = not self._is_precomputed
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in vars(self)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _cache_bytes(self) -> float:
        return self.cache_size * 2**20

    @property
    def _options(self) -> Options:
        max_iter = math.inf if self.max_iter < 0 else self.max_iter
        return Options(float(self.tol), max_iter, bool(self.shrinking))

    @property
    def _gamma(self) -> float | None:
        """Where skl2onnx and m2cgen look for `gamma_`."""
        return self.gamma_

    @property
    def coef_(self) -> Any:
        """The weight of each feature in each machine. Read-only, and for the linear kernel only."""
        if (weights := vars(self).get("_weights")) is None:
            raise AttributeError("coef_ is only available after a fit with the linear kernel.")
        weights = weights.copy()
        (weights.data if sp.issparse(weights) else weights).flags.writeable = False
        return weights

    def _checked_rows(self, X: Any, *, reset: bool) -> Any:
        if reset and kernel_input.is_plain_callable(self.kernel):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            return X
        if not reset and self._callable_rows is not None:
            return X
        if self._is_precomputed and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray().")
        if not reset and self._libsvm is not None and self._libsvm["any_width"]:
            return imported.rows_of_any_width(X, self.n_features_in_)
        return validation.checked_rows(self, X, reset=reset)

    def _checked_weights(self, sample_weight: Any, X: Any) -> Floats:
        if sample_weight is not None and not isinstance(sample_weight, Real):
            sample_weight = np.asarray(sample_weight, dtype=np.float64)
            if (sample_weight < 0).any() and (sample_weight > 0).any():
                message = "Rows of negative sample_weight are left out, as in scikit-learn."
                warnings.warn(message, stacklevel=2)
                sample_weight = np.maximum(sample_weight, 0)
        return validation.checked_weights(sample_weight, num_samples(X))

    def _training(self, X: Any, weights: Floats) -> Training:
        kernel = kernel_input.resolved_kernel(self, X)
        if self._is_precomputed:
            return Training(X, None, kernel_input.precomputed_rows(X))
        if kernel is None:
            return Training(X, None, kernel_input.callable_rows(self.kernel, X, self._cache_bytes))
        if type(kernel) is not kernels.Linear:
            return Training(X, kernel, KernelRows(kernel, X))
        center = np.zeros(X.shape[1])
        if self._origin_is_free:
            center = large_offset(X if weights.all() else X[weights > 0])
        centered = shifted(X, center).astype(np.float64, copy=False)
        return Training(X, kernel, KernelRows(kernel, centered), center)

    def _fit_one(
        self,
        X: Any,
        weights: Floats,
        deadline: Deadline,
        path: WarmStarts,
        train: Callable[[Gram, Indices, Solution | None], Machine],
    ) -> Trained:
        """Train and store a lone machine, on the rows that have weight."""
        rows: Indices = np.flatnonzero(weights)
        with Workers(self.n_jobs) as workers:
            training = self._training(X, weights)
            resources = Resources(self._cache_bytes, workers, deadline)
            gram = path.gram(training.rows, rows, resources, lone=True)
            machine = train(gram, rows, path.solutions.get(0))
        del gram  # its memory is wanted for the support vectors
        path.solutions[0], fits = machine.solution, [(rows, machine)]
        self.n_iter_: Any = machine.solution.n_iter
        return Trained(fits, self._store(training, np.zeros(len(weights), np.intp), fits))

    def _store(
        self,
        training: Training,
        labels: Indices,
        fits: list[tuple[Indices, Machine]],
        sign: int = 1,
    ) -> Status:
        """Keep one machine a pair of classes, each with the rows that it was trained on.

        `labels` is all 0 where there are no classes. `sign` multiplies the scores.
        """
        X, machines = training.X, [machine for _, machine in fits]
        coef = one_vs_one.packed(labels, [(rows, machine.coef) for rows, machine in fits])
        intercept = np.array([machine.intercept for machine in machines])
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise UnfittableError("The fit overflowed float64. Scale the features, or lower C.")
        support = np.flatnonzero(coef.any(axis=0))
        support = support[labels[support].argsort(kind="stable")]
        is_sparse = training.kernel is not None and sp.issparse(X)
        container = type(X) if is_sparse else np.ascontiguousarray

        for name in imported.MARKS:
            self.__dict__.pop(name, None)
        self.kernel_ = training.kernel
        self.gamma_: float | None = getattr(training.kernel, "gamma", None)
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (num_samples(X),)
        self.support_ = support.astype(np.int32)
        self.n_support_ = np.bincount(labels[support], minlength=labels.max() + 1).astype(np.int32)
        self.support_vectors_ = np.empty((0, 0))
        if training.kernel is not None:
            self.support_vectors_ = X[support].astype(np.float64, copy=False)
        self._callable_rows = X if kernel_input.is_plain_callable(self.kernel) else None
        self.dual_coef_ = container(sign * coef[:, support] + 0.0)
        self.intercept_ = sign * intercept + 0.0
        self._weights: Any = None
        if training.center is not None:
            assert isinstance(training.rows, KernelRows)
            weights = sign * one_vs_one.stacked(len(labels), fits) @ training.rows.X
            if any(machine.weights is not None for machine in machines):
                weights = weights.toarray() if sp.issparse(weights) else weights
                for line, machine in zip(weights, machines, strict=True):
                    line[:] = line if machine.weights is None else sign * machine.weights
            self._weights = container(weights)
            if is_sparse:
                self._weights.sort_indices()  # as a model file will, which decides the last digit
            self.intercept_ -= weights @ training.center

        self.slack_ = one_vs_one.packed(labels, [(rows, machine.slack) for rows, machine in fits])
        self.weight_norm_ = np.array([machine.weight_norm for machine in machines])
        self.objective_ = np.array([machine.objective for machine in machines])
        self.duality_gap_ = np.array([machine.duality_gap for machine in machines])
        if self.verbose:
            print(*map(_summary, machines), sep="\n")
        statuses = (machine.solution.status for machine in machines)
        status = next((each for each in statuses if each is not Status.CONVERGED), Status.CONVERGED)
        self.fit_status_ = int(status is not Status.CONVERGED)
        return status

    def _rows_to_score(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._checked_rows(X, reset=False)
        is_array = isinstance(X, np.ndarray)
        if not is_array and self.kernel_ is not None and not sp.issparse(self.support_vectors_):
            name = type(self).__name__
            raise ValueError(f"cannot use sparse input in {name!r} trained on dense data")
        return X


def _summary(machine: Machine) -> str:
    return (
        f"steps = {machine.solution.n_iter}, objective = {machine.objective:.6f}, "
        f"duality gap = {machine.duality_gap:.3g}, "
        f"support vectors = {np.count_nonzero(machine.coef)}"
    )
