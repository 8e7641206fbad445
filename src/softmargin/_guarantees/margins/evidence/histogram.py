"""Margins counted on a fixed grid, so that any number of rows fits in a small message.

Each is rounded down, and every theorem grows as margins shrink, so a bound stays true.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from softmargin._runtime.arrays import Floats, summed_by

# Grid points between two powers of 2, and so the inverse of the most that rounding takes off.
_STEPS = 256


@dataclass(frozen=True)
class Histogram:
    """Increasing grid points, and how many values lay between each and the next."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats, origin: float = 0.0) -> "Histogram":
        """The grid is finest around `origin`."""
        fractions, exponents = np.frexp(values - origin)
        points = origin + np.ldexp(np.floor(2 * _STEPS * fractions) / (2 * _STEPS), exponents)
        points, counts = np.unique(points, return_counts=True)
        return cls(points, counts.astype(np.float64))

    @classmethod
    def merged(cls, histograms: Iterable["Histogram"]) -> "Histogram":
        values, counts = np.hstack([(each.values, each.counts) for each in histograms])
        points, places = np.unique(values, return_inverse=True)
        return cls(points, summed_by(places, counts))
