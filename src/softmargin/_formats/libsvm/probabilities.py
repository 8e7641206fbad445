"""The probabilities that LIBSVM's files stand for, to the digits that its programs print."""

import numpy as np

from softmargin._formats.libsvm.record import N_DENSITY_MARKS
from softmargin._runtime.arrays import Floats

_SMALLEST_NORMAL = 1e-3


def density_marks(scores: Floats) -> Floats | None:
    """Cuts between ten bins of a one-class machine's training scores, five either side of 0.

    None if a side has too few rows.
    """
    half, scores = N_DENSITY_MARKS // 2, np.sort(scores)
    outside, inside = scores[scores < 0], scores[scores >= 0]
    if min(len(outside), len(inside)) < half:
        return None
    steps = np.arange(half)
    points = outside[steps * len(outside) // half], inside[(steps + 1) * len(inside) // half - 1]
    points_with_zero = np.insert(np.concatenate(points), half, 0)
    return (points_with_zero[:-1] + points_with_zero[1:]) / 2


def normal_or_outlier(scores: Floats, marks: Floats) -> Floats:
    normal = marks.searchsorted(scores, side="right") / N_DENSITY_MARKS
    normal = normal.clip(_SMALLEST_NORMAL, 1 - _SMALLEST_NORMAL)
    return np.stack((normal, 1 - normal), axis=1)


def laplace_scale(residuals: Floats) -> float:
    """The mean size of the residuals that lie within five standard deviations."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())
