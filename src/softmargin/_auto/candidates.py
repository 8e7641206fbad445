"""Comparing the learned kernel with simpler ones, on rows that its metric has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.linalg import lapack

from softmargin._auto.blend import decayed, squared_distances
from softmargin._auto.descent import Descent
from softmargin._auto.sample import Sample
from softmargin._estimators.ridge.kernel_ridge import KernelRidge
from softmargin._guarantees.holdout.splitting import Split
from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline

_MOST_FITTED = 1200
_HOPELESS = 1.15  # times a rival's loss
_LEAST_GAIN = 0.998
_MOST_POWER = 6


class Kind(StrEnum):
    LEARNED = "learned"
    MIXED = "mixed"  # the learned kernel plus the plain RBF kernel
    RBF = "rbf"
    LINEAR = "linear"


@dataclass(frozen=True)
class Trial:
    """Validation scores, each row's loss, and the settings that gave them."""

    scores: Floats
    losses: Floats
    settings: tuple[float, ...] = ()

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def clearly_beats(self, other: "Trial", n_units: int) -> bool:
        """By three standard errors, on the same rows, of which `n_units` are independent."""
        gains = other.losses - self.losses
        return bool(gains.mean() > 3 * gains.std() / math.sqrt(n_units))


def best_nearby(
    attempt: Callable[..., Trial],
    start: tuple[float, ...],
    deadline: Deadline,
    rival: float = math.inf,
) -> Trial:
    """Multiply or divide one setting at a time by 4, for as long as that lowers the loss.

    The search ends early if it stays well above the `rival` loss.
    """
    point = (0,) * len(start)
    tried = {point: attempt(*start)}
    while True:
        before = point
        for axis in range(len(start)):
            for step in (1, -1):
                while not deadline.passed:
                    moved = (*point[:axis], point[axis] + step, *point[axis + 1 :])
                    if moved in tried or abs(moved[axis]) > _MOST_POWER:
                        break
                    tried[moved] = attempt(*(x * 4.0**k for x, k in zip(start, moved, strict=True)))
                    if not tried[moved].loss < _LEAST_GAIN * tried[point].loss:
                        break
                    point = moved
            if axis and tried[point].loss > _HOPELESS * rival:
                return tried[point]
        if point == before:
            return tried[point]


class Comparison:
    """Kernel ridge regression with each kind of kernel, on the same folds.

    The settings of LEARNED are a factor on its penalty, those of RBF its gamma and its penalty, and
    that of LINEAR its penalty.
    """

    def __init__(self, sample: Sample, folds: list[Split]) -> None:
        self._sample, self._targets = sample, sample.targets
        self._weights = sample.weights / sample.weights.mean()
        self._folds = [(fitted[:_MOST_FITTED], scored) for fitted, scored in folds]
        self.scored = sample[np.concatenate([scored for _, scored in folds])]
        self.n_fitted, self.n_folds = len(self._folds[0][0]), len(folds)

    def trials(self, descents: list[Descent], deadline: Deadline) -> dict[Kind, Trial]:
        """`descents` has one for each fold."""
        learned, squares = [], []
        for descent, (fitted, scored) in zip(descents, self._folds, strict=True):
            rows = np.concatenate([fitted, scored])
            learned.append(
                descent.blend.matrix(descent.bent(rows), len(fitted)) / np.float32(descent.noise)
            )
            X = (self._sample.X[rows] - self._sample.X[fitted].mean(axis=0)).astype(np.float32)
            squares.append(squared_distances(X, X[: len(fitted)]))
            np.fill_diagonal(squares[-1], 0)

        def gaussians(gamma: float) -> list[Floats]:
            return [decayed(np.float32(gamma) * each) for each in squares]

        variance = float(self._sample.X.var(axis=0).sum()) or 1.0
        first = best_nearby(lambda factor: self._trial(learned, factor, factor), (1.0,), deadline)
        plain = best_nearby(
            lambda gamma, penalty: self._trial(gaussians(gamma), penalty, gamma, penalty),
            (0.5 / variance, 0.2),
            deadline,
            first.loss,
        )
        trials = {Kind.LINEAR: best_nearby(self._linear, (variance,), deadline)}
        trials |= {Kind.RBF: plain, Kind.LEARNED: first}
        if plain.loss <= _HOPELESS * first.loss:
            (factor,), (gamma, penalty) = first.settings, plain.settings
            pairs = zip(learned, gaussians(gamma), strict=True)
            trials[Kind.MIXED] = self._trial([a / factor + b / penalty for a, b in pairs], 2.0)
        return trials

    def winner(self, trials: dict[Kind, Trial]) -> Kind:
        """The lowest loss wins. With more inputs than rows, a kernel must beat linear clearly."""
        best = min(trials, key=lambda kind: trials[kind].loss)
        is_clear = trials[best].clearly_beats(trials[Kind.LINEAR], self.scored.n_units)
        is_wide = self._sample.X.shape[1] > self._sample.n_units
        return Kind.LINEAR if is_wide and not is_clear else best

    def _trial(self, matrices: list[Floats], penalty: float, *settings: float) -> Trial:
        """Each matrix has the fold's fitted rows and then its scored ones, against the fitted."""
        parts = []
        for matrix, (fitted, _) in zip(matrices, self._folds, strict=True):
            weights, targets, size = self._weights[fitted], self._targets[fitted], matrix[0, 0]
            system = matrix[: len(fitted)] + size  # for the intercept
            system.flat[:: len(fitted) + 1] += penalty / weights
            factor, failed = lapack.spotrf(system.T, lower=True, overwrite_a=True, clean=False)
            if failed:  # the penalty is too small for float32
                scores = np.zeros_like(self.scored.targets)
                return Trial(scores, np.full(len(scores), 1e100), settings)
            mean = np.average(targets, axis=0, weights=weights)
            coef = lapack.spotrs(factor, targets - mean, lower=True)[0]
            parts.append(matrix[len(fitted) :] @ coef + size * coef.sum(axis=0) + mean)
        return self._judged(parts, settings)

    def _linear(self, penalty: float) -> Trial:
        X, ridge = self._sample.X, KernelRidge(penalty, fit_intercept=True)
        parts = [
            ridge.fit(X[fitted], self._targets[fitted], self._weights[fitted]).predict(X[scored])
            for fitted, scored in self._folds
        ]
        return self._judged(parts, (penalty,))

    def _judged(self, parts: list[Floats], settings: tuple[float, ...]) -> Trial:
        scores = np.concatenate(parts)
        return Trial(scores, self.scored.losses(scores), settings)
