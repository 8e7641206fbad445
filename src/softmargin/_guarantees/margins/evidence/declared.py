"""Evidence for a model whose function class the user declares."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout.losses import checked_target
from softmargin._guarantees.margins.evidence.history import dependence_of
from softmargin._guarantees.margins.evidence.record import (
    Choices,
    DeclaredScore,
    Evidence,
    LinearScore,
    Score,
)
from softmargin._runtime.arrays import Floats
from softmargin.bounds import FunctionClass
from softmargin.bounds._function_class import ball_of, output_range, permits_clipping

IN_CLASS = (
    "Whatever the rows, the model's score, with its preprocessing and intercept, lies in "
    "function_class, and its prediction follows from that score."
)
_OUT_OF_RANGE = "A score lies outside output_range, so the model is not in function_class."
_OUT_OF_BALL = (
    "The weights, with any intercept, or the rows are longer than function_class allows, so the "
    "model is not in it."
)
_SLACK = 1 + 1e-9  # for rounding


def from_outputs(
    model: Any, X: Any, y: Any, functions: FunctionClass, tolerance: float | None
) -> Evidence:
    """For any model. Each class's score is judged against the rest."""
    fit = model if isinstance(model, CertifiedFit) else None
    estimator, rows = (model, X) if fit is None else (fit.model, fit._for_model(X))
    y = np.asarray(checked_target(y, regression=is_regressor(estimator)))
    predicted = np.asarray(estimator.predict(rows))
    if not len(y) or predicted.size != len(y):
        raise ValueError(f"The model gives {predicted.size} predictions for {len(y)} targets.")
    classes, absent = None, []
    if tolerance is None:
        classes, outputs = np.asarray(estimator.classes_), _class_scores(estimator, rows)
        margins = _class_margins(outputs, classes, y, predicted.ravel())
        absent = classes[~np.isin(classes, y)].tolist()
    else:
        outputs = predicted.reshape(-1, 1).astype(np.float64)
        margins = tolerance - np.abs(outputs - y[:, None])
    if not np.isfinite(outputs).all():
        raise ValueError("The model gives NaN or infinity as a score.")
    is_outside = np.abs(outputs).max() > output_range(functions) * _SLACK
    is_excused = tolerance is None and permits_clipping(functions)
    voids = (_OUT_OF_RANGE,) * bool(is_outside and not is_excused)
    voids += () if fit is None else dependence_of(fit)
    scores: list[Score] = [DeclaredScore(column, functions) for column in margins.T]
    choices = Choices(voids=voids, conditions=(IN_CLASS,))
    return Evidence(len(y), classes, absent, tolerance, False, scores, None, choices)


def _class_scores(estimator: Any, X: Any) -> Floats:
    """A column for each class, or one for the second of two."""
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), np.float64)
    elif hasattr(estimator, "predict_proba"):
        scores = 2 * np.asarray(estimator.predict_proba(X), np.float64) - 1
    else:
        raise TypeError(f"{type(estimator).__name__} has no decision_function or predict_proba.")
    scores = scores.reshape(len(scores), -1)
    return scores[:, -1:] if len(estimator.classes_) == 2 else scores


def _class_margins(scores: Floats, classes: Any, y: Any, predicted: Any) -> Floats:
    if unknown := y[~np.isin(y, classes)].tolist():
        raise ValueError(f"y holds {unknown[0]!r}, which is not one of the model's classes.")
    judged = classes[1:] if len(classes) == 2 else classes
    if scores.shape[1] == len(judged):
        margins = np.where(y[:, None] == judged, scores, -scores)
        if not ((margins.min(axis=1) > 0) & (predicted != y)).any():
            return margins
    raise ValueError(
        "function_class needs a model that predicts by the sign of its score, or by the largest of "
        "one score for each class. This one does not."
    )


def within_ball(evidence: Evidence, functions: FunctionClass) -> Evidence:
    """For linear and kernel scores and a class of that kind, where membership can be checked."""
    ball = ball_of(functions)
    assert ball is not None
    is_inside = all(_is_inside(score, *ball) for score in evidence.scores)
    choices = Choices(voids=() if is_inside else (_OUT_OF_BALL,), conditions=(IN_CLASS,))
    scores: list[Score] = [DeclaredScore(score.margins, functions) for score in evidence.scores]
    return replace(evidence, scores=scores, count=None, choices=evidence.choices & choices)


def _is_inside(score: Score, radius: float, weight_norm: float) -> bool:
    """An intercept is the weight of a constant feature, as large as the radius leaves room for."""
    assert isinstance(score, LinearScore)
    room = radius**2 * _SLACK - (score.max_diagonal or score.diagonal.max(initial=0))
    if room <= 0:
        return False
    norm = math.hypot(score.weight_norm, (score.intercept or 0.0) / math.sqrt(room))
    return norm <= weight_norm * _SLACK
