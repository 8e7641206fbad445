"""What `SVC` and `NuSVC` share: classes and their weights, pairs, votes and probabilities."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from softmargin._estimators import one_vs_one, validation
from softmargin._estimators.all_or_nothing import all_or_nothing
from softmargin._estimators.fitted import kept_predictor
from softmargin._estimators.svm.fitted import FittedClassifier
from softmargin._estimators.svm.kernel_machine import KernelMachine, Trained
from softmargin._gram.operator import Gram, Resources
from softmargin._problems.calibration import Sigmoid, calibrate
from softmargin._problems.machines import Machine, untrained_classifier
from softmargin._problems.warm_starts import WarmStarts
from softmargin._runtime.arrays import Floats, Indices, summed_by
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.sklearn_private import StrOptions
from softmargin._runtime.threads import Workers
from softmargin._solvers.qp import Solution
from softmargin._solvers.status import Status


def has_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class KernelClassifier(ClassifierMixin, FittedClassifier, KernelMachine, ABC):
    probability: bool
    class_weight: Any
    random_state: Any

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    @abstractmethod
    def _train(
        self, gram: Gram, signs: Floats, weights: Floats, start: Solution | None = None
    ) -> Machine:
        """One pair's machine."""

    def _check_totals(self, totals: Floats) -> None:
        """A chance to refuse the classes' total weights before any kernel work."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train one machine for each pair of classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Of shape (n_samples, n_samples) for `kernel="precomputed"`.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice, and 0 leaves it out.
        groups : array-like of shape (n_samples,), optional
            With `probability`, the rows of a group stay in one fold when the sigmoids are fitted.
        """
        self._validate_params()
        deadline = Deadline(self.max_time)
        with all_or_nothing(self):
            X = self._checked_rows(X, reset=True)
            classes, labels = validation.checked_labels(self, X, y)
            sample_weight = self._checked_weights(sample_weight, X)
            if groups is not None:
                check_consistent_length(labels, groups := column_or_1d(groups))
            trained = self._fit_labels(
                X, classes, labels, sample_weight, deadline, WarmStarts(), groups
            )
        validation.warn_unless_converged(self, trained.status)
        self._warn_of_constant_machines([machine for _, machine in trained.fits])
        return self

    def _fit(
        self, X: Any, y: Any, weights: Floats, deadline: Deadline, path: WarmStarts
    ) -> Trained:
        """For the tuners, whose input is already checked."""
        classes, labels = np.unique(y, return_inverse=True)
        return self._fit_labels(X, classes, labels, weights, deadline, path)

    def _fit_labels(
        self,
        X: Any,
        classes: Any,
        labels: Indices,
        sample_weight: Floats,
        deadline: Deadline,
        path: WarmStarts,
        groups: Any = None,
    ) -> Trained:
        labels, weights = self._weigh_classes(classes, labels, sample_weight)
        self._check_totals(summed_by(labels, weights))
        training = self._training(X, weights)
        members = [np.flatnonzero((labels == k) & (weights > 0)) for k in range(len(self.classes_))]
        pairs = one_vs_one.pairs(len(members))
        seed = check_random_state(self.random_state).randint(2**31) if self.probability else 0

        def train(pair: int, resources: Resources) -> tuple[Indices, Machine, Sigmoid | None]:
            first, second = pairs[pair]
            rows = np.sort(np.concatenate((members[first], members[second])), kind="stable")
            signs = np.where(labels[rows] == first, 1.0, -1.0)
            if deadline.passed:
                sigmoid = Sigmoid(0.0, 0.0, Status.MAX_TIME) if self.probability else None
                return rows, untrained_classifier(signs, weights[rows]), sigmoid
            gram = path.gram(training.rows, rows, resources, lone=len(pairs) == 1)
            machine = self._train(gram, signs, weights[rows], path.solutions.get(pair))
            path.solutions[pair] = machine.solution
            if not self.probability:
                return rows, machine, None

            def refit(included: Floats, start: Solution) -> Machine:
                return self._train(gram, signs, weights[rows] * included, start)

            own = None if groups is None else groups[rows]
            sigmoid = calibrate(refit, machine, signs, sample_weight[rows], seed, own)
            return rows, machine, sigmoid

        with Workers(self.n_jobs if training.rows.is_thread_safe else 1) as workers:
            sizes = [len(members[first]) + len(members[second]) for first, second in pairs]
            resources = Resources(self._cache_bytes, workers, deadline)
            results = one_vs_one.map_pairs(train, sizes, resources)
        fits = [(rows, machine) for rows, machine, _ in results]
        # scikit-learn flips the sign of a lone machine, so that positive means `classes_[1]`.
        status = self._store(training, labels, fits, sign=-1 if len(pairs) == 1 else 1)
        self.n_iter_ = np.array([machine.solution.n_iter for _, machine in fits])
        sigmoids = [sigmoid for *_, sigmoid in results if sigmoid is not None]
        self.probA_ = np.array([sigmoid.slope for sigmoid in sigmoids])
        self.probB_ = np.array([sigmoid.offset for sigmoid in sigmoids])
        for sigmoid in sigmoids:
            status = sigmoid.status if status is Status.CONVERGED else status
        return Trained(fits, status)

    def _weigh_classes(
        self, classes: Any, labels: Indices, sample_weight: Floats
    ) -> tuple[Indices, Floats]:
        """Labels and weights over the classes that have any weight; the rest count as absent."""
        counts = np.bincount(labels[sample_weight > 0], minlength=len(classes))
        if isinstance(self.class_weight, str):
            by_class = counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)
        elif self.class_weight is None:
            by_class = np.ones(len(classes))
        else:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError(f"class_weight must be finite and at least 0: {self.class_weight}.")
        present = (counts > 0) & (by_class > 0)
        if present.sum() < 2:
            raise UnfittableError(
                "The weights leave only one class or none; a classifier needs at least two."
            )
        self.classes_, self.class_weight_ = classes[present], by_class[present]
        return np.maximum(present.cumsum() - 1, 0)[labels], sample_weight * by_class[labels]

    def _warn_of_constant_machines(self, machines: list[Machine]) -> None:
        solutions = [machine.solution for machine in machines]
        n_untrained = sum(each.status is Status.MAX_TIME and each.n_iter == 0 for each in solutions)
        if n_untrained:
            message = (
                f"max_time left {n_untrained} of the {len(machines)} pairs of classes untrained."
            )
            warnings.warn(f"{message} They vote blindly.", ConvergenceWarning, stacklevel=3)
        for pair, machine in zip(one_vs_one.pairs(len(self.classes_)), machines, strict=True):
            if not machine.has_margin and machine.solution.status is Status.CONVERGED:
                first, second = self.classes_[list(pair)].tolist()
                warnings.warn(
                    f"This nu leaves no margin between classes {first!r} and {second!r}, so their "
                    "machine always answers the larger class. nu must exceed the share of rows "
                    "that overlap: raise it, or use a more flexible kernel.",
                    stacklevel=3,
                )
                return

    def decision_function(self, X: Any) -> Floats:
        """Scores: (n_samples,) for two classes, where positive means `classes_[1]`.

        Otherwise one column a class or, with `decision_function_shape="ovo"`, a pair.
        """
        X = self._rows_to_score(X)
        return kept_predictor(self).decision_function(X)

    def predict(self, X: Any) -> Any:
        """The class with the most votes."""
        X = self._rows_to_score(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return kept_predictor(self).predict(X)

    @available_if(has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability. Near the boundary the likeliest may differ from `predict`."""
        X = self._rows_to_score(X)
        if len(self.probA_) == 0:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return kept_predictor(self).predict_proba(X)

    @available_if(has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))
