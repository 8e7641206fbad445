"""A rising curve for each input, whose slopes are learned.

A curve starts near the input's ranks, which tames heavy tails. Learning then makes it steep where
the target changes, as a tree puts its splits there.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softmargin._runtime.arrays import Floats, Indices

# Closer together in the tails, so that a straight piece does not span orders of magnitude.
_QUANTILES = np.array([0, 0.02, 0.08, 0.17, 0.28, 0.39, 0.5, 0.61, 0.72, 0.83, 0.92, 0.98, 1])
N_PIECES = len(_QUANTILES) - 1
_RANK_SHARE = 2 / 3  # the rest of a curve is the clipped standard score
_FLAG_RISE = 1.5  # for an input with two values, however rare one is


@dataclass(frozen=True)
class Places:
    """For each cell, its piece among those of all the curves, and how far along it lies."""

    pieces: Indices
    shares: Floats

    def __getitem__(self, rows: Indices | slice) -> "Places":
        return Places(self.pieces[rows], self.shares[rows])

    def bent(self, rises: Floats) -> Floats:
        """The cells on the curves that rise by this much in each piece, in float32."""
        starts = levels(rises)[:, :-1].astype(np.float32)
        return starts.take(self.pieces) + self.shares * rises.astype(np.float32).take(self.pieces)

    def rise_gradient(self, by_cell: Floats) -> Floats:
        """A gradient by the bent cells, whose columns add up to 0, as one by the rises."""
        pieces, size = self.pieces.ravel(), N_PIECES * by_cell.shape[1]
        within, along = (
            np.bincount(pieces, each.ravel(), size).reshape(-1, N_PIECES)
            for each in (by_cell, by_cell * self.shares)
        )
        return along - within.cumsum(axis=1)


@dataclass(frozen=True)
class Curves:
    """Each input's knots, and the rise between them before any learning."""

    knots: Floats
    rises: Floats

    @classmethod
    def of(cls, X: Floats) -> Self:
        knots, rises = np.empty((X.shape[1], N_PIECES + 1)), np.zeros((X.shape[1], N_PIECES))
        for at, column in enumerate(X.T):
            own, rise = _curve(np.sort(column))
            unused = own[-1] + (1 + abs(own[-1])) * np.arange(1, N_PIECES + 2 - len(own))
            knots[at], rises[at, : len(rise)] = np.concatenate([own, unused]), rise
        return cls(knots, rises)

    def places(self, X: Floats) -> Places:
        counts = np.arange(N_PIECES + 1.0)
        positions = np.column_stack(
            [np.interp(x, knots, counts) for x, knots in zip(X.T, self.knots, strict=True)]
        )
        pieces = np.minimum(positions.astype(np.intp), N_PIECES - 1)
        shares = (positions - pieces).astype(np.float32)
        return Places(pieces + N_PIECES * np.arange(X.shape[1]), shares)


def levels(rises: Floats) -> Floats:
    """The curves' values at their knots."""
    totals = np.hstack([np.zeros((len(rises), 1)), rises.cumsum(axis=1)])
    return totals - totals[:, -1:] / 2


def _curve(ordered: Floats) -> tuple[Floats, Floats]:
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, len(ordered))
    knots, counts = ordered[ends - 1], np.diff(ends, prepend=0)
    if len(knots) <= 2:
        return knots, np.full(len(knots) - 1, _FLAG_RISE)
    ranks = (ends - counts / 2) * (np.sqrt(12) / len(ordered))
    scores = ((knots - ordered.mean()) / (ordered.std() or 1.0)).clip(-4, 4)
    heights = _RANK_SHARE * ranks + (1 - _RANK_SHARE) * scores
    heights /= np.repeat(heights, counts).std()
    if len(knots) > N_PIECES + 1:
        # A common value, as zero often is, must not use up the knots.
        totals = np.minimum(counts, max(1, len(ordered) // (2 * N_PIECES))).cumsum()
        kept = np.unique(totals.searchsorted(_QUANTILES * totals[-1]))
        knots, heights = knots[kept], heights[kept]
    return knots, np.diff(heights)
