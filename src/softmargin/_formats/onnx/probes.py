"""Rows on which an estimator's answers vary.

Random rows would test nothing: far from its centers a kernel model gives its intercept, and a
linear model one class.
"""

from typing import Any

import numpy as np

from softmargin._formats.onnx.graph import dense
from softmargin._predictors.functions import Function, KernelExpansion, Linear, Network, Vote
from softmargin._predictors.hypotheses import Learners
from softmargin._runtime.arrays import Floats, Rows


def probes_for(function: Function, shape: tuple[int, int], random: np.random.Generator) -> Floats:
    count, expansion = shape[0], function.dual if isinstance(function, Linear) else function
    if isinstance(expansion, KernelExpansion) and expansion.centers.shape[0]:
        return _among(expansion.centers, count, random)
    if isinstance(function, Linear):
        return _near_planes(dense(function.weights), function.intercept, count, random)
    if isinstance(function, Network):
        return _near_planes(function.layers[0][0].T, function.layers[0][1], count, random)
    if isinstance(function, Vote) and not isinstance(splits := function.hypotheses, Learners):
        return _at_thresholds(splits.features, splits.thresholds, shape, random)
    return random.normal(size=shape)


def _among(centers: Rows, count: int, random: np.random.Generator) -> Floats:
    """Points on segments between two centers, most of them near the first."""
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
