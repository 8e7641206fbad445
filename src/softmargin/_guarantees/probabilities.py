"""Probabilities whose largest is the class that the certified model predicts.

An SVM predicts by the sign of its score or by votes, while its probabilities come from sigmoids
that are fitted afterwards. The certificate covers `predict`, so it is the probabilities that yield.
"""

from copy import deepcopy
from typing import Any

import numpy as np

from softmargin._predictors.adapters import facts_of
from softmargin._runtime.arrays import Floats, Indices

LEAD = 1e-6


def agreeing_probabilities(model: Any, X: Any) -> Floats:
    # A step may work in place, and the rows are needed twice.
    probabilities = np.asarray(model.predict_proba(deepcopy(X)), dtype=np.float64)
    if (weights := ignored_weights(model)) is not None:
        probabilities = probabilities * weights
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    classes = np.asarray(model.classes_)
    order = classes.argsort()
    predicted = order[classes.searchsorted(np.ravel(model.predict(X)), sorter=order)]
    return with_largest_at(probabilities, predicted)


def probability_notes(model: Any) -> list[str]:
    if ignored_weights(model) is None:
        return []
    return [
        "The model was fitted with class weights, and its probabilities are weighted in the same "
        "way: they overstate a class that was given more weight."
    ]


def ignored_weights(model: Any) -> Floats | None:
    """Class weights move an SVM's boundary, and Platt's sigmoids would move it back."""
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_
    is_frozen = type(model).__name__ == "FrozenEstimator"
    weights = facts_of(model.estimator if is_frozen else model).class_weights
    return weights if weights is not None and np.ptp(weights) else None


def with_largest_at(probabilities: Floats, chosen: Indices) -> Floats:
    """The nearest probabilities in which each row's `chosen` column is the largest.

    A row that already agrees is unchanged. In any other, the chosen class and those above it share
    their total equally. The chosen one then gets a slight lead, which keeps such rows in order.
    """
    is_chosen = np.arange(probabilities.shape[1]) == chosen[:, None]
    own, others = probabilities[is_chosen], np.where(is_chosen, -np.inf, probabilities)
    rows = np.flatnonzero(others.max(axis=1) >= own)
    own, others = own[rows, None], others[rows]
    descending = -np.sort(-others, axis=1)[:, :-1]
    means = (own + descending.cumsum(axis=1)) / np.arange(2, probabilities.shape[1] + 1)
    level = means.max(axis=1, keepdims=True, initial=0)
    pooled = np.where(is_chosen[rows], level, np.minimum(others, level))
    lead = LEAD * (1 + own)
    agreeing = probabilities.copy()
    agreeing[rows] = (1 - lead) * pooled + lead * is_chosen[rows]
    return agreeing
