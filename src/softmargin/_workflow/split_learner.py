"""The estimator that `softmargin fit` has the hold-out fit on each split."""

import warnings
from typing import Any, Self

import polars as pl
from sklearn.base import clone

from softmargin._auto.learner import AutoSVC, AutoSVR
from softmargin._auto.models import CLASSIFICATION
from softmargin._guarantees.columns import Name
from softmargin._guarantees.holdout.training import Learner
from softmargin._runtime.arrays import Indices
from softmargin._runtime.errors import UnfittableError
from softmargin._workflow.data.feature_choice import without
from softmargin._workflow.data.review import without_cell_warnings
from softmargin._workflow.data.target import likely_task, typed_labels


class SplitLearner(Learner):
    """Fits `estimator` to a file's labels, and lets no held-out label decide what they mean.

    Classes come and go as text. The model gets integers if all of its own labels are integers.
    If the task was guessed from all the labels, the split's own must suggest the same task.
    The model never sees the columns in `left_out`.
    """

    accepts_dask = True

    def __init__(
        self, estimator: AutoSVC | AutoSVR, guessed_task: bool, left_out: tuple[Name, ...] = ()
    ) -> None:
        self.estimator = estimator
        self.guessed_task = guessed_task
        self.left_out = left_out

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()

    def fit(self, X: Any, y: Any = None, groups: Indices | None = None) -> Self:
        task, seed = self.estimator.task, self.estimator.random_state
        if self.guessed_task:
            labels = X.sample(X.sample_size, seed).y if y is None else y
            if likely_task(pl.Series(labels).cast(pl.String)) != task:
                raise UnfittableError(
                    "Some rows suggest classification and others regression. Choose with --task."
                )
        self.takes_text_ = task == CLASSIFICATION and y is not None and y.dtype.kind in "OU"
        y = typed_labels(y) if self.takes_text_ else y
        with warnings.catch_warnings(action="ignore"):  # they become notes, from `warnings_`
            self.estimator_ = clone(self.estimator).fit(without(X, self.left_out), y, groups)
        self.pipeline_ = self.estimator_.pipeline_
        if task == CLASSIFICATION:
            self.classes_ = self._as_given(self.pipeline_.classes_)
        return self

    def predict(self, X: Any) -> Any:
        with without_cell_warnings():
            return self._as_given(self.pipeline_.predict(X))

    def _as_given(self, answers: Any) -> Any:
        return answers.astype(str) if self.takes_text_ else answers
