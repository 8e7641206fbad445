"""Rows on which an estimator's answers vary.

Random rows would test nothing: far from its centers a kernel model gives its intercept, and a
linear model one class.
"""

from typing import Any

import numpy as np

from softmargin._formats.onnx.graph import dense
from softmargin._runtime.arrays import Floats, Rows


def probes_for(model: Any, count: int, random: np.random.Generator) -> Floats:
    state, shape = vars(model), (count, model.n_features_in_)
    stored = state.get("hypotheses_", {})
    if len(stored.get("thresholds", ())):
        return _at_thresholds(stored["features"], stored["thresholds"], shape, random)
    for name in ("support_vectors_", "X_fit_", "centers_", "_rows"):
        if name in state and state[name].shape[0]:
            return _among(state[name], count, random)
    if "centers" in stored and stored["centers"].shape[0]:
        return _among(stored["centers"], count, random)
    if "coefs_" in state:
        return _near_planes(model.coefs_[0].T, model.intercepts_[0], count, random)
    if "coef_" in state:
        return _near_planes(np.atleast_2d(dense(model.coef_)), model.intercept_, count, random)
    return random.normal(size=shape)


def _among(centers: Rows, count: int, random: np.random.Generator) -> Floats:
    """On the way from one center to another, at every scale of distance from the first."""
    first, second = (dense(centers[random.choice(centers.shape[0], count)]) for _ in range(2))
    return first + random.uniform(size=(count, 1)) ** 3 * (second - first)


def _near_planes(weights: Floats, biases: Any, count: int, random: np.random.Generator) -> Floats:
    """Each row gives one of the units a score of about ±1."""
    units = random.choice(len(weights), count)
    normals, biases = weights[units], np.broadcast_to(biases, len(weights))[units]
    squares = np.square(normals).sum(axis=1)
    squares[squares == 0] = 1
    rows = random.normal(size=normals.shape) / np.sqrt(squares)[:, None]
    return rows - normals * (biases / squares)[:, None]


def _at_thresholds(
    features: Any, thresholds: Floats, shape: tuple[int, int], random: np.random.Generator
) -> Floats:
    """On a threshold, or just to one side of it."""
    rows = np.zeros(shape)
    for feature in np.unique(features):
        rows[:, feature] = random.choice(thresholds[features == feature], len(rows))
    return rows + random.integers(-1, 2, shape) * 1e-6 * (np.abs(rows) + 1e-30)
