"""What a sample's margins yᵢ f(xᵢ) lack of a target margin."""

from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin.bounds._numbers import finite_values, positive


def slacks(*, margins: Any, margin: float) -> Floats:
    """Definition IV.3: ξᵢ = max(0, margin − marginsᵢ). (Shawe-Taylor and Cristianini.)

    For a classifier `margins` are yᵢ f(xᵢ), and for a regressor tolerance − |f(xᵢ) − yᵢ|.
    """
    return np.maximum(0.0, positive("margin", margin) - finite_values("margins", margins))


def margin_loss(*, margins: Any, margin: float) -> float:
    """Definitions 1.5 and 1.6 of the notes: the mean of min(1, max(0, 1 − marginsᵢ / margin))."""
    margin = positive("margin", margin)
    return float(np.mean(1 - np.clip(finite_values("margins", margins), 0, margin) / margin))


class MarginProfile:
    """Margins sorted once, so that the losses at any number of targets cost a search each."""

    def __init__(self, margins: Any, counts: Any = None) -> None:
        margins = finite_values("margins", margins)
        if counts is None:
            self.sorted, self._counts = np.sort(margins), None
            self._n_below = np.arange(len(margins) + 1.0)
        else:
            counts, order = finite_values("counts", counts), margins.argsort()
            if counts.shape != margins.shape or (counts < 0).any() or counts.sum() < 0.5:
                raise ValueError("counts must say how many rows have each of the margins.")
            self.sorted, self._counts = margins[order], counts[order]
            self._n_below = self._running(np.ones(len(margins)))
        self.n_samples = round(self._n_below[-1])
        self._positive_part = self._running(np.maximum(self.sorted, 0))

    def _running(self, values: Floats) -> Floats:
        totals = np.zeros(len(values) + 1)
        with np.errstate(over="ignore"):
            np.cumsum(self._counted(values), out=totals[1:])
        return totals

    def _counted(self, values: Floats) -> Floats:
        """Values for the least margins, each times its number of rows."""
        return values if self._counts is None else values * self._counts[: len(values)]

    def losses(self, targets: Floats) -> Floats:
        """`margin_loss` at each target."""
        short = self.sorted.searchsorted(targets)
        losses = (self._n_below[short] - self._positive_part[short] / targets) / self._n_below[-1]
        return np.where(np.isfinite(losses), losses, 1.0).clip(0, 1)

    def rough_slack_sizes(self, targets: Floats) -> tuple[Floats, Floats]:
        """The slacks' 2-norm and sum at each target. These may cancel: use them only to choose."""
        short = self.sorted.searchsorted(targets)
        ends = np.array(sorted({0, *short.tolist()}))
        used, sums = self.sorted[: ends[-1]], np.zeros((2, len(ends)))
        counted, n = self._counted(used), self._n_below[short]
        sums[:, 1:] = [np.add.reduceat(values, ends[:-1]) for values in (counted, counted * used)]
        total, squares = sums.cumsum(axis=1)[:, ends.searchsorted(short)]
        norms = np.sqrt(np.maximum(n * targets**2 - 2 * targets * total + squares, 0))
        return norms, np.maximum(n * targets - total, 0)

    def slack_sums(self, target: float) -> tuple[float, float]:
        """The exact sum of the slacks' squares, and of the slacks."""
        slacks = self.slacks(target)
        counted = self._counted(slacks)
        return float((counted * slacks).sum()), float(counted.sum())

    def slacks(self, target: float) -> Floats:
        """Those that are not zero, each once whatever its count."""
        return target - self.sorted[: self.sorted.searchsorted(target)]
