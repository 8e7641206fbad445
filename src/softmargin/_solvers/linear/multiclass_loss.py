"""Crammer and Singer's multiclass hinge: its optimality test and smoothed form.

A class's augmented score is its score, plus 1 if it is a wrong class for the row. At the optimum,
only the classes with a row's highest augmented score have multipliers below their limits. Those
are called free.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Mask, Rows
from softmargin._solvers.linear.design import Design, dense
from softmargin._solvers.linear.records import ROUNDING, MulticlassLoss, Optimality
from softmargin._solvers.linear.row_loops import project_along


def _scores(design: Design, loss: MulticlassLoss, w: Floats) -> Floats:
    scores = np.column_stack([design.dot(row) for row in w.reshape(loss.n_classes, -1)])
    scores[loss.costs == 0] = 0  # they may have overflowed
    return scores


def _own(loss: MulticlassLoss) -> Mask:
    return loss.labels[:, None] == np.arange(loss.n_classes)


def _shortfalls(design: Design, loss: MulticlassLoss, w: Floats) -> Floats:
    """How far each augmented score is below its row's highest."""
    augmented = _scores(design, loss, w) + ~_own(loss)
    return augmented.max(axis=1, keepdims=True) - augmented


def _implied_weights(design: Design, beta: Floats) -> Floats:
    return np.concatenate([design.transpose_dot(column.copy()) for column in beta.T])


def multiclass_optimality(
    design: Design, loss: MulticlassLoss, w: Floats, beta: Floats, shortfalls: Floats | None = None
) -> Optimality:
    shortfalls = _shortfalls(design, loss, w) if shortfalls is None else shortfalls
    own = _own(loss)
    room = own * loss.costs[:, None] - beta
    implied = _implied_weights(design, beta)
    return Optimality(
        violation=shortfalls.max(where=room > 0, initial=0.0),
        row_gap=np.sum(room * shortfalls, where=shortfalls > ROUNDING),
        weight_gap=np.sum((w.reshape(-1) - implied) ** 2) / 2,
        dual=float(-np.sum(beta, where=~own) - implied @ implied / 2),
    )


class _TieHessian:
    """Σ P ⊗ xxᵀ over the rows with several free classes, where P centers those classes."""

    has_matrix = has_rows_at_hand = True

    def __init__(self, design: Design, free: Mask, stiffnesses: Floats) -> None:
        counts = free.sum(axis=1)
        tied = np.flatnonzero(counts > 1)
        self._rows = design.take(tied, np.sqrt(stiffnesses[tied]))
        self._free, self._counts = free[tied], counts[tied, None]
        self._deadline, self._shape = design.deadline, (free.shape[1], design.n_columns)
        self.n_rows = int(self._counts.sum()) - len(tied)
        self.n_columns = free.shape[1] * design.n_columns
        self.row_length = 2 * design.row_length

    def product(self, v: Floats) -> Floats:
        self._deadline.check()
        scores = self._free * (self._rows @ v.reshape(self._shape).T)
        scores -= self._free * (scores.sum(axis=1, keepdims=True) / self._counts)
        return (self._rows.T @ scores).T.reshape(-1)

    def diagonal(self) -> Floats:
        return ((self._rows**2).T @ (self._free * (1 - 1 / self._counts))).T.reshape(-1)

    def matrix(self) -> Floats:
        out = np.zeros(self._shape * 2)
        for a, b in itertools.combinations(range(self._shape[0]), 2):
            self._deadline.check()
            both = np.flatnonzero(self._free[:, a] & self._free[:, b])
            if len(both):
                rows = self._rows[both]
                gram = dense(rows.T @ (rows * (1 / self._counts[both])))
                out[a, :, b] = out[b, :, a] = -gram
                out[a, :, a] += gram
                out[b, :, b] += gram
        return out.reshape(self.n_columns, self.n_columns)

    def blocks(self) -> Iterator[Rows]:
        """Helmert's contrasts factor P: each free class against the free classes before it."""
        n_before = self._free.cumsum(axis=1) - self._free
        for last in range(1, self._shape[0]):
            chosen = np.flatnonzero(self._free[:, last] & (n_before[:, last] > 0))
            for first in range(0, len(chosen), 512):
                self._deadline.check()
                part = chosen[first : first + 512]
                count = n_before[part, last]
                contrasts = self._free[part] * (np.arange(self._shape[0]) < last) * 1.0
                contrasts[:, last] = -count
                contrasts /= np.sqrt(count * (count + 1.0))[:, None]
                pieces = [sp.diags_array(column) @ self._rows[part] for column in contrasts.T]
                yield sp.hstack(pieces, "csr") if sp.issparse(self._rows) else np.hstack(pieces)


class SmoothMulticlassLoss:
    """A `newton.SmoothLoss`. Row i's stiffness is `stiffness` · costs[i]."""

    def __init__(
        self, design: Design, loss: MulticlassLoss, w: Floats, center: Floats, stiffness: float
    ) -> None:
        self._design, self._loss, self._stiffness = design, loss, stiffness
        self._limits = _own(loss) * loss.costs[:, None]
        self._checked = center, _shortfalls(design, loss, w)
        self._shifts, self._spare = np.zeros((2, *center.shape))
        self.recenter(1.0)

    def _multipliers(self) -> Floats:
        self.slope(0.0)
        return self._spare.copy()

    def _per_stiffness(self, values: Floats) -> Floats:
        stiffnesses = self._stiffnesses[:, None]
        return np.divide(values, stiffnesses, out=np.zeros_like(values), where=stiffnesses > 0)

    def derivatives(self) -> tuple[Floats, _TieHessian, float]:
        beta = self._multipliers()
        hessian = _TieHessian(self._design, beta < self._limits, self._stiffnesses)
        proximal = np.vdot(beta - self._center, self._per_stiffness(beta - self._center))
        # The classes' gradients sum to 0. Rounding error in that sum would meet no curvature.
        gradient = -_implied_weights(self._design, beta).reshape(self._loss.n_classes, -1)
        return (gradient - gradient.mean(axis=0)).reshape(-1), hessian, float(proximal)

    def aim(self, direction: Floats) -> float:
        self._shifts = _scores(self._design, self._loss, direction)
        # A shift common to all classes changes nothing, but would swamp the projection's digits.
        self._shifts -= self._shifts[:, :1].copy()
        return float(np.abs(self._shifts).max())

    def slope(self, length: float) -> tuple[float, float]:
        self._design.deadline.check()
        step = length * self._stiffness
        first, second = project_along(self._loss, self._points, self._shifts, step, self._spare)
        return first, second * self._stiffness

    def advance(self, length: float) -> None:
        self._points -= length * self._stiffnesses[:, None] * self._shifts

    def optimality(self, w: Floats) -> tuple[Optimality, float]:
        beta, shortfalls = self._multipliers(), _shortfalls(self._design, self._loss, w)
        self._checked = beta, shortfalls
        drift = self._per_stiffness(self._points - self._center) - shortfalls
        noise = np.ptp(drift[self._loss.costs > 0], axis=1).max()
        return multiclass_optimality(self._design, self._loss, w, beta, shortfalls), float(noise)

    def recenter(self, growth: float) -> None:
        self._center, shortfalls = self._checked
        self._stiffness = min(self._stiffness * growth, 1 / ROUNDING)
        self._stiffnesses = self._stiffness * self._loss.costs
        self._points = self._center + self._stiffnesses[:, None] * shortfalls
