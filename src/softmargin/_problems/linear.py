"""The losses of LinearSVC and LinearSVR, as input for the linear solvers."""

import math

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.linear.records import MulticlassLoss, ResidualLoss


def hinge(positive: int, labels: Indices, costs: Floats, *, squared: bool) -> ResidualLoss:
    """Class `positive` against the rest."""
    return ResidualLoss(np.where(labels == positive, 1.0, -1.0), costs, 0.0, squared, True)


def one_vs_rest_costs(
    positive: int, labels: Indices, costs: Floats, class_weights: Floats
) -> Floats:
    """As in LIBLINEAR, a class's weight counts only where that class is the positive one."""
    if class_weights[positive] == 1:
        return costs
    return np.where(labels == positive, class_weights[positive] * costs, costs)


def crammer_singer(labels: Indices, costs: Floats, n_classes: int) -> MulticlassLoss:
    return MulticlassLoss(labels.astype(np.int64), costs, n_classes)


def insensitive(y: Floats, costs: Floats, epsilon: float, *, squared: bool) -> ResidualLoss:
    """`tol` is relative to the targets' spread, or to a thousandth of their size if larger."""
    targets = np.where(costs > 0, y, 0.0)
    unit = float(np.abs(targets).max()) or 1.0
    scaled, shares = targets / unit, costs / costs.max()
    scaled -= np.average(scaled, weights=shares)
    spread = math.sqrt(np.average(np.square(scaled, out=scaled), weights=shares))
    return ResidualLoss(targets, costs, float(epsilon), squared, False, unit * max(spread, 1e-3))
