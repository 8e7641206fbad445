"""Paying for what was learned from the rows, so that a theorem applies to a fitted model.

One rule covers all of it: apply the theorem to every member of a list that is fixed beforehand,
with shares of delta that sum to delta, and then pick any member.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from softmargin.bounds._bound import Bound, capped
from softmargin.bounds._numbers import (
    count,
    finite,
    finite_values,
    non_negative,
    positive,
    probability,
)


def round_up_size(*, size: float, base: float, ratio: float, delta: float) -> tuple[float, float]:
    """Make a fitted norm or radius valid: (the size to use, the delta to use with it).

    Takes the least j ≥ 1 with base · ratio^(j−1) ≥ size, and charges delta / (j (j + 1)). `base`
    and `ratio` are fixed beforehand. For several sizes, pass the delta on from one to the next.

    >>> round_up_size(size=7, base=1, ratio=2, delta=0.05)
    (8.0, 0.0025)
    """
    size, base = non_negative("size", size), positive("base", base)
    if (ratio := finite("ratio", ratio)) <= 1:
        raise ValueError(f"ratio must be more than 1, not {ratio!r}.")
    steps = 0
    if size > base:
        steps = max(0, math.floor((math.log(size) - math.log(base)) / math.log(ratio)) - 1)
    try:
        while base * ratio**steps < size:
            steps += 1
    except OverflowError:
        raise ValueError(f"size={size:g} is too far above base={base:g} for float64.") from None
    return base * ratio**steps, probability("delta", delta) / ((steps + 1) * (steps + 2))


def absorb_intercept(
    *, radius: float, weight_norm: float, intercept: float, intercept_scaling: float = 1.0
) -> tuple[float, float]:
    """(radius, weight_norm) with a constant s appended to every row: √(R² + s²), √(‖w‖² + b²/s²).

    The theorems have no intercept, and are false for an unbounded one. s = `intercept_scaling` is
    fixed beforehand, and need not be the one that the model was fitted with. A trace grows by m s².
    """
    s = positive("intercept_scaling", intercept_scaling)
    norm = math.hypot(non_negative("weight_norm", weight_norm), finite("intercept", intercept) / s)
    return math.hypot(non_negative("radius", radius), s), norm


def mass_beyond_maximum(*, n_samples: int, delta: float) -> Bound:
    """1 − delta^(1/m): the share of new rows whose norm exceeds the largest in the sample.

    Add it to a regression bound whose radius came from the sample, each at half of delta.
    """
    exponent = math.log(probability("delta", delta)) / count("n_samples", n_samples)
    return capped("Mass beyond the sample maximum", -math.expm1(exponent))


def one_vs_rest(*, error_rates: Sequence[float]) -> Bound:
    """The sum of Q bounds, one for each class's score on all rows, each at delta / Q.

    If all Q signs are right, so is the largest score. The classes are known beforehand.
    """
    rates = finite_values("error_rates", error_rates).tolist()
    return capped("One against the rest", sum(non_negative("error_rates", rate) for rate in rates))


def one_vs_one(*, error_rates: Any) -> Bound:
    """The largest row sum of a symmetric matrix of bounds, one for each pair of Q classes.

    Each pair is bounded on its own rows at 2 delta / (Q (Q − 1)); the diagonal is ignored. A class
    that wins all its duels wins the vote. An average of the pairs' bounds is not valid.
    """
    rates = np.asarray(error_rates)
    finite_values("error_rates", rates.ravel())
    if rates.ndim != 2 or not np.array_equal(rates, rates.T) or (rates < 0).any():
        raise ValueError("error_rates must be a symmetric matrix with no negative entry.")
    with np.errstate(over="ignore"):
        totals = np.where(np.eye(len(rates), dtype=bool), 0.0, rates).sum(axis=1)
    return capped("One against one", float(totals.max()))
