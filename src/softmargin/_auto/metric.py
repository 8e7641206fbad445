"""The learned metric as a step of a pipeline."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from softmargin._predictors.metric import FittedMetric


class LearnedMetric(FittedMetric, BaseEstimator):
    """The step between the encoder and the machine. `FittedMetric` lists its attributes."""

    @classmethod
    def of(cls, **attributes: Any) -> Self:
        step = cls()
        step.__dict__.update(attributes)
        return step

    def fit(self, X: Any, y: Any = None) -> Self:
        raise TypeError(
            "A metric is learned together with its machine. Fit AutoSVC or AutoSVR instead."
        )
