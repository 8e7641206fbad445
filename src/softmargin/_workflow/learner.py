"""All that `softmargin fit` learns from rows, as one estimator that `fit_certified` can clone."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import polars as pl
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from softmargin._guarantees.holdout.training import balance
from softmargin._runtime.arrays import Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.scaling import ScaledTarget, SparseScaler, center_and_scale
from softmargin._workflow.data.target import (
    CLASSIFICATION,
    REGRESSION,
    likely_task,
    readable_rows,
    typed_labels,
    wrong_where_unreadable,
)
from softmargin._workflow.time_limit import fit_in_time
from softmargin._workflow.tuning import Stage, tune

# The one setting that is measured in the target's units.
_IN_TARGET_UNITS = "epsilon"
_TUNING_SHARE = 0.4


class _Learner(BaseEstimator):
    """Encode, tune and fit, seeing nothing but the rows given to `fit`.

    Parameters
    ----------
    estimator : estimator
    fixed : tuple of str
        The settings that the user gave, which are not tuned.
    guessed_task : bool
        The task was read off all the labels, held-out ones too. A fit then goes ahead only if its
        own rows suggest the same task, so that no certified model owes its task to a hold-out.
    seed : int
    seconds : float or None
        The time for one fit. It is fixed beforehand: time left over from another split would
        depend on this one's hold-out.
    on_progress : function
        Given what is being done, and the share of this fit that is done.
    class_weight : "balanced" or None
        Weighs the classes equally, in the fit and in the tuning.

    Attributes
    ----------
    pipeline_ : Pipeline
        The model, which predicts as this object does.
    settings_ : dict
        The fixed and the tuned settings, in the user's units.
    stages_ : list of Stage
        The tuning's trials, in the user's units.
    n_fitted_ : int
        How many rows the time allowed.
    notes_ : list of str
    """

    _task: str

    def __init__(
        self,
        estimator: Any,
        fixed: tuple[str, ...] = (),
        guessed_task: bool = False,
        seed: int = 0,
        seconds: float | None = None,
        on_progress: Callable[[str, float], None] = lambda stage, share: None,
        class_weight: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.fixed = fixed
        self.guessed_task = guessed_task
        self.seed = seed
        self.seconds = seconds
        self.on_progress = on_progress
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, groups: Indices | None = None) -> Self:
        deadline = Deadline(self.seconds)
        if groups is not None:
            groups = readable_rows(X, groups)[1]
        X, y = readable_rows(X, y)
        self._how: dict[str, Any] = {"balanced": self.class_weight is not None, "groups": groups}
        self.on_progress("encoding", 0.0)
        if self.guessed_task and likely_task(pl.Series(y)) != self._task:
            raise UnfittableError(
                "Some rows suggest classification and others regression. Choose with --model svc "
                "or --model svr."
            )
        encoder = SparseScaler() if sp.issparse(X) else TableEncoder()
        rows = encoder.fit(X).transform(X)
        self.notes_: list[str] = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model = self._fit_encoded(rows, y, deadline)
        self.notes_ += dict.fromkeys(str(warning.message) for warning in caught)
        self.pipeline_ = Pipeline([("encode", encoder), ("model", model)])
        self.on_progress("testing", 1.0)
        return self

    def _fit_encoded(self, rows: Rows, y: Any, deadline: Deadline) -> Any:
        raise NotImplementedError

    def _tuned(self, estimator: Any, rows: Rows, y: Any, deadline: Deadline) -> Any:
        """`estimator` with its settings chosen."""
        tuning_deadline = Deadline(_TUNING_SHARE * deadline.remaining)
        chosen, self.stages_ = tune(
            estimator,
            rows,
            y,
            fixed=self.fixed,
            seed=self.seed,
            deadline=tuning_deadline,
            on_progress=lambda share: self.on_progress("tuning", _TUNING_SHARE * share),
            **self._how,
        )
        if chosen and tuning_deadline.passed:
            self.notes_.append("--max-time cut the tuning short; the certificate still holds.")
        self.settings_ = {name: getattr(self.estimator, name) for name in self.fixed} | chosen
        self.on_progress("fitting", _TUNING_SHARE)
        return estimator.set_params(**chosen)

    def _fitted(
        self, estimator: Any, rows: Rows, y: Any, deadline: Deadline, wrap: Any = lambda same: same
    ) -> Any:
        model, size = fit_in_time(estimator, wrap, rows, y, deadline, self.seed, **self._how)
        self.n_fitted_ = size
        if size < len(y):
            self.notes_.append(f"--max-time allowed a fit on {size:,} of the {len(y):,} rows.")
        return model


class ClassLearner(ClassifierMixin, _Learner):
    """Takes and predicts labels as text, while its pipeline has integers where they are such."""

    _task = CLASSIFICATION

    def _fit_encoded(self, rows: Rows, y: Any, deadline: Deadline) -> Any:
        labels, estimator = typed_labels(y), clone(self.estimator)
        if self.class_weight is not None:
            balance(estimator)
        estimator = self._tuned(estimator, rows, labels, deadline)
        model = self._fitted(estimator, rows, labels, deadline)
        self.classes_ = model.classes_.astype(str)
        return model

    def predict(self, X: Any) -> Any:
        return wrong_where_unreadable(self.pipeline_.predict(X).astype(str), X)


class QuantityLearner(RegressorMixin, _Learner):
    """Tunes and fits on the standardized target."""

    _task = REGRESSION

    def _fit_encoded(self, rows: Rows, y: Any, deadline: Deadline) -> Any:
        center, scale = center_and_scale(y)
        estimator = clone(self.estimator)
        if _IN_TARGET_UNITS in self.fixed:
            estimator.epsilon /= scale
        estimator = self._tuned(estimator, rows, (y - center) / scale, deadline)
        if _IN_TARGET_UNITS in self.settings_.keys() - self.fixed:
            self.settings_[_IN_TARGET_UNITS] *= scale
        self.stages_ = [_in_target_units(stage, scale) for stage in self.stages_]
        return self._fitted(estimator, rows, y, deadline, wrap=ScaledTarget)

    def predict(self, X: Any) -> Any:
        return wrong_where_unreadable(self.pipeline_.predict(X), X)


def _in_target_units(stage: Stage, scale: float) -> Stage:
    settings = [
        {name: value * scale if name == _IN_TARGET_UNITS else value for name, value in each.items()}
        for each in stage.settings
    ]
    return replace(stage, settings=settings, losses=[loss * scale for loss in stage.losses])


class PilotLearner(BaseEstimator):
    """A learner in the guise of a search, whose steps and settings are kept for a fit on all rows.

    `on_fit` is given the fitted learner.
    """

    def __init__(self, learner: Any, on_fit: Callable[[Any], None]) -> None:
        self.learner = learner
        self.on_fit = on_fit

    def fit(self, X: Any, y: Any) -> Self:
        learner = clone(self.learner)
        learner.fit(X, y.astype(str) if isinstance(learner, ClassLearner) else y)
        self.best_estimator_ = learner.pipeline_
        self.on_fit(learner)
        return self

    def predict(self, X: Any) -> Any:
        return self.best_estimator_.predict(X)

    def __sklearn_tags__(self) -> Any:
        return self.learner.__sklearn_tags__()
