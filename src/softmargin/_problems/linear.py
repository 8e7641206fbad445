"""The losses of LinearSVC and LinearSVR, as input for the linear solvers."""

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
    unit = _unit(y[costs > 0], squared)
    return ResidualLoss(np.where(costs > 0, y, 0.0), costs, float(epsilon), squared, False, unit)


def _unit(targets: Floats, squared: bool) -> float:
    """The targets' spread, or a thousandth of their size if that is larger.

    A few wild targets do not move a fit under the plain loss, so they must not loosen its `tol`.
    """
    median = float(np.median(targets))
    deviations = np.abs(targets - median)
    spread = np.quantile(deviations, 0.9, method="lower")
    if squared or spread == 0:
        spread = max(spread, deviations.mean())
    return float(max(spread, 1e-3 * abs(median))) or 1.0
