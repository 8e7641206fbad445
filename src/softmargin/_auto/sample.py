"""The rows that the default model learns from: their folds, and the loss of scores on them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from softmargin._estimators.ridge.least_squares import one_against_rest
from softmargin._guarantees.holdout.splitting import Split, fold_numbers
from softmargin._predictors.rules import Softmax
from softmargin._runtime.arrays import Floats, Indices, Rows

_N_FOLDS = 4
_ENOUGH_SCORED = 130  # independent rows; with fewer in a fold, more folds are scored


@dataclass(frozen=True)
class Sample:
    """Rows in random order.

    Attributes
    ----------
    X : array or CSR matrix
    y : ndarray
        Each row's class, counting from 0, or its standardized target.
    weights : ndarray
        Positive, with the class weights included.
    groups : ndarray or None
        Rows of one group are never used to predict each other.
    n_classes : int
        0 for regression.
    has_class_weights : bool
    """

    X: Rows
    y: Any
    weights: Floats
    groups: Indices | None
    n_classes: int
    has_class_weights: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], groups=groups
        )

    @property
    def n_units(self) -> int:
        return len(self) if self.groups is None else len(np.unique(self.groups))

    @property
    def targets(self) -> Floats:
        """What the squared loss aims at, with a column for each machine."""
        return one_against_rest(self.y, self.n_classes) if self.n_classes else self.y[:, None]

    def fold_numbers(self, n_folds: int) -> Indices:
        units = np.arange(len(self)) if self.groups is None else self.groups
        return fold_numbers(units, n_folds, self.y if self.n_classes else None)

    def folds(self, most_fitted: int, most_scored: int) -> list[Split]:
        """Rows to fit on and rows to score. There are none if the rows are one group."""
        fold, n_folds = self.fold_numbers(_N_FOLDS), -(-_N_FOLDS * _ENOUGH_SCORED // self.n_units)
        splits = [
            (self._some(fold != k, most_fitted), self._some(fold == k, most_scored))
            for k in np.unique(fold)[:n_folds]
        ]
        return [(fitted, scored) for fitted, scored in splits if len(fitted)]

    def _some(self, chosen: Any, most: int) -> Indices:
        return np.flatnonzero(chosen)[:most]

    def losses(self, scores: Floats) -> Floats:
        """Each row's weighted squared error: of its prediction, or of its class probabilities.

        The second, the Brier score, is a steadier guide than the count of errors.
        """
        weights = self.weights / self.weights.mean()
        if not self.n_classes:
            return weights * (scores[:, 0] - self.y) ** 2
        misses = self.softmax(scores).probabilities(scores)
        misses[np.arange(len(self)), self.y] -= 1
        return weights * np.square(misses).sum(axis=1)

    def softmax(self, scores: Floats) -> Softmax:
        """The likeliest one. It has offsets only if the classes are weighted.

        The labels are softened, as Platt does, so that it is finite where no row is wrong.
        """
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        scores = scores - scores.mean(axis=1, keepdims=True)
        spread, shares = scores.std() or 1.0, self.weights / self.weights.sum()
        scores, doubt = scores / spread, 1 / (len(self) + 1)
        wanted = (1 - doubt) * (
            self.y[:, None] == np.arange(self.n_classes)
        ) + doubt / self.n_classes
        n_offsets = self.n_classes * self.has_class_weights

        def log_loss(theta: Floats) -> tuple[float, Floats]:
            logits, offsets = theta[0] * scores + (theta[1:] if n_offsets else 0), theta[1:]
            logits -= logits.max(axis=1, keepdims=True)
            logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
            slopes = shares[:, None] * (np.exp(logits) - wanted)
            gradient = np.r_[
                np.vdot(slopes, scores), slopes.sum(axis=0)[:n_offsets] + doubt * offsets
            ]
            return doubt * (offsets @ offsets) / 2 - shares @ (wanted * logits).sum(
                axis=1
            ), gradient

        start, limits = np.r_[1.0, np.zeros(n_offsets)], [(0.01, None)] + [(None, None)] * n_offsets
        theta = minimize(log_loss, start, jac=True, bounds=limits, tol=1e-6).x
        return Softmax(
            float(theta[0] / spread), theta[1:] if n_offsets else np.zeros(self.n_classes)
        )
