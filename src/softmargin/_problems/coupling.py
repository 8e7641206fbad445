"""Class probabilities as scikit-learn computes them, for the models that come from it.

The problem is that of `calibration.class_probabilities`. This is the iteration of Wu, Lin and Weng,
"Probability Estimates for Multi-class Classification by Pairwise Coupling", which stops early
enough to differ from the optimum in the third decimal.
"""

import numpy as np
from scipy.special import expit

from softmargin._runtime.arrays import Floats

SMALLEST_WIN = 1e-7
TOLERANCE = 0.005  # divided by the number of classes
MOST_SWEEPS = 100  # or one for each class


def iterated_probabilities(
    scores: Floats, slopes: Floats, offsets: Floats, n_classes: int
) -> Floats:
    """`scores` has a column a pair, in the order (0, 1), (0, 2), …, positive for the first."""
    wins = expit(-(slopes * scores + offsets)).clip(SMALLEST_WIN, 1 - SMALLEST_WIN)
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(scores), n_classes, n_classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    matrix = -beats * beats.transpose(0, 2, 1)
    matrix[:, range(n_classes), range(n_classes)] = (beats**2).sum(axis=1)

    found = np.full((len(scores), n_classes), 1 / n_classes)
    rows, shares = np.arange(len(scores)), found.copy()
    for _ in range(max(MOST_SWEEPS, n_classes)):
        slope = np.einsum("nij,nj->ni", matrix, shares)
        value = np.einsum("ni,ni->n", shares, slope)
        going = np.abs(slope - value[:, None]).max(axis=1) >= TOLERANCE / n_classes
        if not going.any():
            break
        rows, matrix, shares, slope, value = (
            each[going] for each in (rows, matrix, shares, slope, value)
        )
        for k in range(n_classes):
            step = (value - slope[:, k]) / matrix[:, k, k]
            value = (value + step * (step * matrix[:, k, k] + 2 * slope[:, k])) / (1 + step) ** 2
            slope = (slope + step[:, None] * matrix[:, k]) / (1 + step[:, None])
            shares[:, k] += step
            shares /= 1 + step[:, None]
        found[rows] = shares
    return found
