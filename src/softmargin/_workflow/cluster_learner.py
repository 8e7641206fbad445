"""All that `softmargin fit` learns from one split's rows on a cluster."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.scaling import ScaledTarget, center_and_scale
from softmargin._workflow.data.review import without_cell_warnings
from softmargin._workflow.data.target import CLASSIFICATION, likely_task
from softmargin._workflow.tuning import tune

_TUNING_SHARE = 0.3
_MOST_TUNING_CELLS = 50_000_000


class ClusterLearner(BaseEstimator):
    """Encodes and tunes on a sample of the rows given to `fit`, then fits on all of them.

    Its parameters and attributes are those of the learners for rows in memory.
    """

    accepts_dask = True

    def __init__(
        self,
        estimator: Any,
        fixed: tuple[str, ...],
        guessed_task: bool,
        seed: int,
        on_progress: Callable[[str, float], None],
        class_weight: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.fixed = fixed
        self.guessed_task = guessed_task
        self.seed = seed
        self.on_progress = on_progress
        self.class_weight = class_weight

    def __getstate__(self) -> dict[str, Any]:
        """The workers get a copy to predict with, and cannot reach the progress bar."""
        return vars(self) | {"on_progress": None}

    def fit(self, rows: Partitions, y: None = None) -> Self:
        self.on_progress("encoding", 0.0)
        estimator, has_classes = clone(self.estimator), is_classifier(self.estimator)
        if self.class_weight is not None:
            estimator.set_params(class_weight=self.class_weight)
        sample = rows.sample(rows.sample_size, self.seed)
        suggested = likely_task(pl.Series(sample.y).cast(pl.String))
        if self.guessed_task and (suggested == CLASSIFICATION) != has_classes:
            raise UnfittableError(
                "Some rows suggest classification and others regression. Choose with --model svc "
                "or --model svr."
            )
        encoder = TableEncoder().fit(sample.X)
        scaling = None if has_classes else center_and_scale(sample.y)
        width = _encoded(Part(sample.X[:1], sample.y[:1]), encoder, scaling).X.shape[1]
        if width * len(sample.y) > _MOST_TUNING_CELLS:
            sample = rows.sample(max(1000, _MOST_TUNING_CELLS // width), self.seed)
        trial = _encoded(Part(sample.X, sample.y), encoder, scaling)
        chosen, _ = tune(
            *(estimator, trial.X, trial.y),
            fixed=self.fixed,
            seed=self.seed,
            deadline=Deadline(),
            on_progress=lambda share: self.on_progress("tuning", _TUNING_SHARE * share),
            balanced=self.class_weight is not None,
        )
        self.settings_ = {name: getattr(estimator, name) for name in self.fixed} | chosen

        self.on_progress("fitting", _TUNING_SHARE)
        model = clone(estimator.set_params(**chosen))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(rows.transformed(_encoded, encoder, scaling), None)
        self.notes_ = list(dict.fromkeys(str(warning.message) for warning in caught))
        if scaling is not None:
            wrapper = ScaledTarget(estimator)
            wrapper.regressor_, (wrapper.center_, wrapper.scale_) = model, scaling
            model = wrapper
        else:
            self.classes_ = model.classes_
        self.pipeline_ = Pipeline([("encode", encoder), ("model", model)])
        self.on_progress("testing", 1.0)
        return self

    def predict(self, X: Any) -> Any:
        with without_cell_warnings():
            return self.pipeline_.predict(X)


def _encoded(part: Part, encoder: TableEncoder, scaling: tuple[float, float] | None) -> Part:
    y = part.y if scaling is None else (part.y - scaling[0]) / scaling[1]
    with without_cell_warnings():
        return replace(part, X=encoder.transform(part.X), y=y)
