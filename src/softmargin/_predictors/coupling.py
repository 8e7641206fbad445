"""Class probabilities from the scores of pairs of classes.

Each pair has a sigmoid (Platt, "Probabilistic Outputs for Support Vector Machines"). The pairs are
coupled by the second method of Wu, Lin and Weng, "Probability Estimates for Multi-class
Classification by Pairwise Coupling": minimize Σ (beats[j, i]·pᵢ − beats[i, j]·pⱼ)² with Σp = 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softmargin._runtime.arrays import Floats, Indices

SMALLEST_WIN = 1e-7
TOLERANCE = 0.005  # of the iteration, divided by the number of classes
MOST_SWEEPS = 100  # or one for each class


@dataclass(frozen=True)
class Sigmoids:
    """P(a pair's first class wins) = 1 / (1 + exp(slope · score + offset)).

    A model from scikit-learn or LIBSVM is `iterated`, so that it gives its author's figures. Their
    iteration stops early enough to differ from the optimum in the third decimal.
    """

    slopes: Floats
    offsets: Floats
    iterated: bool = False

    def reordered(self, machines: Indices, signs: Floats) -> Self:
        """For the result of `pairs.reordered_pairs`."""
        return replace(self, slopes=self.slopes[machines], offsets=signs * self.offsets[machines])

    def probabilities(self, scores: Floats, n_classes: int) -> Floats:
        """`scores` has a column a pair, and is positive for the first class."""
        with np.errstate(over="ignore"):
            wins = 1 / (1 + np.exp(self.slopes * scores + self.offsets))
        wins = wins.clip(SMALLEST_WIN, 1 - SMALLEST_WIN)
        if n_classes == 2 and not self.iterated:
            return np.hstack((wins, 1 - wins))
        first, second = np.triu_indices(n_classes, 1)
        beats = np.zeros((len(scores), n_classes, n_classes))
        beats[:, first, second], beats[:, second, first] = wins, 1 - wins
        matrix = -beats * beats.transpose(0, 2, 1)
        matrix[:, range(n_classes), range(n_classes)] = (beats**2).sum(axis=1)
        return _iterated(matrix) if self.iterated else _solved(matrix)


def _solved(matrix: Floats) -> Floats:
    # Adding 1 to every entry changes nothing on the plane Σp = 1, and makes the matrix definite.
    solved = np.linalg.solve(matrix + 1, np.ones((*matrix.shape[:2], 1)))[:, :, 0]
    solved = np.maximum(solved, 1e-16 * solved.max(axis=1, keepdims=True))
    return solved / solved.sum(axis=1, keepdims=True)


def _iterated(matrix: Floats) -> Floats:
    n_rows, n_classes, _ = matrix.shape
    found = np.full((n_rows, n_classes), 1 / n_classes)
    rows, shares = np.arange(n_rows), found.copy()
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
