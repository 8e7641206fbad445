"""Exact order statistics of values that stay where they are, by counting one digit at a time."""

from collections.abc import Sequence

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.cluster.pieces import Pieces

_DIGIT_BITS = (12, 13, 13, 13, 13)
_SIGN = 1 << 63


def order_statistics(values: Pieces, ranks: Sequence[int]) -> list[float]:
    """`np.sort(values)[ranks]`, for pieces that are float64 arrays without NaN."""
    prefixes, left, shift = [0] * len(ranks), list(ranks), 64
    for bits in _DIGIT_BITS:
        shift -= bits
        counts = values.map(_digit_counts, prefixes, shift, bits).reduce(sum)
        for i, own in enumerate(counts):
            digit = int(own.cumsum()[:-1].searchsorted(left[i], side="right"))
            left[i] -= int(own[:digit].sum())
            prefixes[i] = prefixes[i] << bits | digit
    patterns = [key ^ _SIGN if key & _SIGN else key ^ (2 * _SIGN - 1) for key in prefixes]
    return list(np.array(patterns, np.uint64).view(np.float64).tolist())


def _digit_counts(values: Floats, prefixes: list[int], shift: int, bits: int) -> Indices:
    patterns = np.ascontiguousarray(values, np.float64).view(np.uint64)
    # As unsigned integers, these are in the order of the values.
    keys = np.where(patterns >= _SIGN, ~patterns, patterns | np.uint64(_SIGN)) >> np.uint64(shift)
    heads, digits = keys >> np.uint64(bits), (keys & np.uint64(2**bits - 1)).astype(np.intp)
    return np.array([np.bincount(digits[heads == each], minlength=2**bits) for each in prefixes])
