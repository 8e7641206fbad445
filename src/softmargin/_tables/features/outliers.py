"""Centers and scales that sentinels and far outliers cannot ruin.

A column is standardized as usual unless it has one of these:

- A sentinel: a code such as -999 or 99999 that lies well apart from the other values.
- Far outliers: values that a wide, thinly filled stretch separates from the rest, and that
  multiply the standard deviation. A long tail that thins out gradually is not one.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from softmargin._runtime.arrays import Floats, Mask

# Scaled values are held within this, so that a wild cell cannot overflow a kernel.
FARTHEST = 1e12

# Nines, the survey codes beside them, powers of ten, and the ends of the integer types.
_CODE = re.compile(
    r"-9|-?9{2,}(\.9+)?|-?9+[678]|-?(7{3,}|8{3,})|-1000|-?10{4,}|-?[0-9.]+e\+[2-9][0-9]+"
    r"|-?3276[78]|65535|-?214748364[78]|4294967295"
)
_FEWEST_VALUES = 8  # other than the commonest, for a column's spread to be known
_NEAREST_FENCE = 8  # in interquartile ranges from the median
_RUINOUS = 4  # times the standard deviation of the other values
_MOST_FAR_TARGETS = 0.05


def center_and_scale(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation (1 for a constant), without overflow or underflow."""
    if values.min() == values.max():
        return float(values[0]), 1.0
    peak = np.abs(values).max()
    return float((values / peak).mean() * peak), float((values / peak).std() * peak)


def find_sentinels(ordered: Floats) -> list[float]:
    """The codes for "no value" at either end of these ascending values."""
    codes: list[float] = []
    rest = ordered
    for end in 0, -1:
        while len(rest) and _CODE.fullmatch(repr(float(rest[end])).removesuffix(".0")):
            codes.append(float(rest[end]))
            rest = rest[rest != codes[-1]]
    if not codes or not len(rest) or len(rest) - _commonest(rest)[1] < _FEWEST_VALUES:
        return []
    low, high = float(rest[0]), float(rest[-1])

    def is_apart(code: float) -> bool:
        gap = max(low - code, code - high)
        if np.count_nonzero(ordered == code) == 1:
            return gap > 10 * (high - low)
        return gap > high - low or (code <= -99 and low >= 0)

    return sorted(filter(is_apart, codes))


def find_limits(ordered: Floats) -> tuple[float, float]:
    """Where to clip these ascending values. A side without far outliers has an infinite limit.

    A limit is one standard deviation beyond the last ordinary value, so that a clipped value
    can still be told from the others.
    """
    peak = max(-float(ordered[0]), float(ordered[-1])) or 1.0
    values = ordered / peak
    middle, spread = _middle_and_spread(values)
    if not spread or max(middle - values[0], values[-1] - middle) <= _NEAREST_FENCE * spread:
        return -np.inf, np.inf
    n_low, n_high = _n_far(middle - values[::-1], spread), _n_far(values - middle, spread)
    rest = ordered[n_low : len(ordered) - n_high]
    scale = center_and_scale(rest)[1]
    if rest[0] == rest[-1] or center_and_scale(ordered)[1] <= _RUINOUS * scale:
        return -np.inf, np.inf
    return (
        float(rest[0]) - scale if n_low else -np.inf,
        float(rest[-1]) + scale if n_high else np.inf,
    )


def _commonest(ordered: Floats) -> tuple[float, int]:
    """The commonest of these ascending values, and its count."""
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    counts = starts[1:] - starts[:-1]
    return float(ordered[starts[counts.argmax()]]), int(counts.max())


def _middle_and_spread(ordered: Floats) -> tuple[float, float]:
    """The median and the interquartile range, or a spread of 0 if there are too few values.

    Where one value fills a quarter of the column, as zero often does, the range is that of the
    other values, widened to include it.
    """
    usual, count = _commonest(ordered)
    others = ordered[ordered != usual] if 4 * count > len(ordered) else ordered
    if len(others) < _FEWEST_VALUES:
        return usual, 0.0
    low, middle, high = (float(others[(len(others) - 1) * k // 4]) for k in (1, 2, 3))
    if len(others) < len(ordered):
        low, high = min(low, usual), max(high, usual)
    return middle, high - low


def _n_far(distances: Floats, spread: float) -> int:
    """How many ascending distances lie beyond the first fence that has few values just inside.

    In a natural tail, the stretch from a third of the fence up to the fence holds more values
    than all that lies beyond it.
    """
    fence = _NEAREST_FENCE * spread
    while fence < distances[-1]:
        inner, outer = np.searchsorted(distances, [fence / 3, fence], side="right")
        if len(distances) - outer > 2 * (outer - inner):
            return len(distances) - int(outer)
        fence *= 1.5
    return 0


@dataclass(frozen=True)
class TargetScale:
    """How a regression target is standardized, and which of its values are not learned from.

    Attributes
    ----------
    center, scale : float
        The mean and the standard deviation of the usable values.
    sentinels : tuple of float
    low, high : float
        Values outside are far outliers. If over 5% of the values are that far, they are taken
        for a real part of the target, and there are no limits.
    """

    center: float
    scale: float
    sentinels: tuple[float, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, y: Any) -> Self:
        y = np.asarray(y, dtype=np.float64).ravel()
        sentinels = find_sentinels(np.sort(y))
        y = y[~np.isin(y, sentinels)]
        low, high = find_limits(np.sort(y))
        inside = (low <= y) & (y <= high)
        if inside.mean() < 1 - _MOST_FAR_TARGETS:
            return cls(*center_and_scale(y), tuple(sentinels))
        return cls(*center_and_scale(y[inside]), tuple(sentinels), low, high)

    def usable(self, y: Any) -> Mask:
        """False at sentinels and far outliers."""
        y = np.asarray(y, dtype=np.float64)
        return ~(np.isin(y, self.sentinels) | (y < self.low) | (y > self.high))
