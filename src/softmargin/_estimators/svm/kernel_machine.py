"""What all the kernel support vector machines share: input, stored expansion and scoring."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from numbers import Integral, Real
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from softmargin import kernels
from softmargin._estimators import kernel_input, one_vs_one, used_columns, validation
from softmargin._estimators.svm import imported
from softmargin._gram.binding import KernelRows, TrainingRows
from softmargin._gram.compiled_tiler import large_offset, shifted
from softmargin._gram.evaluate import Expansion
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

_BATCH_VALUES = 1 << 22
# Support vectors laid out for scoring. Kept outside the estimator so that it is never pickled.
_LAID_OUT: WeakKeyDictionary[Any, tuple[Any, Any, Expansion]] = WeakKeyDictionary()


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


class KernelMachine(BaseEstimator):
    """The base of the estimators that solve the quadratic program."""

    kernel: Any
    tol: float
    shrinking: bool
    cache_size: float
    verbose: bool | int
    max_iter: int
    max_time: float | None
    n_jobs: int | None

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
    # From a LIBSVM file: what has no attribute of its own, and the classes in the file's order.
    _libsvm: dict[str, Any] | None = None
    _tie_order: Indices | None = None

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
        """Where programs written for scikit-learn look for `gamma_`."""
        return self.gamma_

    @property
    def coef_(self) -> Any:
        """The weight of each feature in each machine. Read-only, and for the linear kernel only."""
        if vars(self).get("_weights") is None:
            raise AttributeError("coef_ is only available after a fit with the linear kernel.")
        weights = self._weights.copy()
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
        self.dual_coef_: Any = container(sign * coef[:, support] + 0.0)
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

    def _map_scores(self, X: Any, finish: Callable[[Floats], Any]) -> Any:
        """`finish` of each batch's scores, which have one column a machine, joined together."""
        self._require_fit()
        X = self._checked_rows(X, reset=False)
        is_array = isinstance(X, np.ndarray)
        if not is_array and self.kernel_ is not None and not sp.issparse(self.support_vectors_):
            name = type(self).__name__
            raise ValueError(f"cannot use sparse input in {name!r} trained on dense data")
        if is_array and len(X) == 1:  # quicker than setting up threads
            return finish(self._scores(X, Workers(), 0))
        results, n_done = [], 0
        with Workers(self.n_jobs) as workers:
            for batch in self._batches(X):
                results.append(finish(self._scores(batch, workers, n_done)))
                n_done += len(results[-1])
        return np.concatenate(results)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, X: Any, workers: Workers, first_row: int) -> Floats:
        scores = self._expansion(X, workers) + self.intercept_
        if np.count_nonzero(finite := np.isfinite(scores)) < scores.size:  # quicker than all()
            row = first_row + finite.all(axis=1).argmin()
            raise UnfittableError(f"The score of row {row} overflows float64.")
        return scores

    def _batches(self, X: Any) -> Iterator[Any]:
        n_rows, per_row = num_samples(X), len(self.n_support_) ** 2
        size = _BATCH_VALUES // per_row
        if self.kernel_ is None:  # the batch's kernel matrix is held
            width = X.shape[1] if self._callable_rows is None else num_samples(self._callable_rows)
            size = int(max(self._cache_bytes / 8, _BATCH_VALUES) / (per_row + width))
        if n_rows <= size:
            yield X
            return
        for start in range(0, n_rows, size := max(size, 1)):
            if self._callable_rows is None:
                yield X[start : start + size]
            else:
                yield kernel_input.some_rows(X, np.arange(start, min(start + size, n_rows)))

    def _expansion(self, X: Any, workers: Workers) -> Floats:
        if self._libsvm is not None and X.shape[1] != self.n_features_in_:
            X, factors = imported.at_width(X, self.n_features_in_, self.kernel_)
            return factors * self._expansion(X, workers)
        if self._weights is not None:
            if isinstance(X, np.ndarray):
                return X @ self._weights.T
            return used_columns.products(X, self._weights)
        if self.kernel_ is not None:
            return one_vs_one.pair_sums(self._laid_out(self.kernel_).sums(X, workers))
        if self._callable_rows is not None:
            X = kernel_input.called(self.kernel, X, self._callable_rows)
        parts = [slice(first, end) for first, end in pairwise(self._edges())]
        sums = [X[:, self.support_[part]] @ self.dual_coef_[:, part].T for part in parts]
        return one_vs_one.pair_sums(np.stack(sums))

    def _edges(self) -> list[int]:
        """Where each class's support vectors begin and end. A lone machine need not know."""
        edges = [0, *accumulate(self.n_support_.tolist())]
        vectors = self.support_ if self.kernel_ is None else self.support_vectors_
        if not edges[-1] == vectors.shape[0] == self.dual_coef_.shape[1]:
            raise ValueError(f"The internal representation of {type(self).__name__} was altered.")
        return edges if len(edges) > 3 else [0, edges[-1]]

    def _laid_out(self, kernel: kernels.Kernel) -> Expansion:
        vectors, coef, expansion = _LAID_OUT.get(self, (None, None, None))
        if expansion is None or vectors is not self.support_vectors_ or coef is not self.dual_coef_:
            vectors, coef = self.support_vectors_, self.dual_coef_
            dense_coef = coef.toarray() if sp.issparse(coef) else coef
            expansion = Expansion(kernel, vectors, dense_coef, self._edges())
            _LAID_OUT[self] = vectors, coef, expansion
        return expansion


def _summary(machine: Machine) -> str:
    return (
        f"steps = {machine.solution.n_iter}, objective = {machine.objective:.6f}, "
        f"duality gap = {machine.duality_gap:.3g}, "
        f"support vectors = {np.count_nonzero(machine.coef)}"
    )
