"""Stand-ins that give a scorer answers which the search has already computed."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from softmargin._predictors import pairs
from softmargin._runtime.arrays import Floats


class ScoredRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, values: Floats) -> None:
        self.values = values

    def predict(self, X: Any) -> Floats:
        return self.values


class ScoredClassifier(ClassifierMixin, BaseEstimator):
    """`scores` has a column for each pair of classes, and is positive for the first of the two."""

    def __init__(self, classes: Any, scores: Floats) -> None:
        self.classes_, self.scores = classes, scores

    def predict(self, X: Any) -> Any:
        return self.classes_[np.argmax(pairs.votes(self.scores, len(self.classes_)), axis=1)]

    def decision_function(self, X: Any) -> Floats:
        if len(self.classes_) == 2:
            return -self.scores[:, 0]
        return pairs.one_vs_rest(self.scores, len(self.classes_))
