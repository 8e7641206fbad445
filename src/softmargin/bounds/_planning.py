"""The inverse question: how many rows a claim needs."""

import math
from collections.abc import Callable

from scipy.special import betainccinv

from softmargin.bounds._bound import Bound
from softmargin.bounds._numbers import UPWARDS, probability, share

MOST_ROWS = 10**18


def samples_needed(*, bound: Callable[[int], Bound], max_error: float) -> int | None:
    """The number of rows at which `bound(n_samples)` first reaches `max_error`; None if never.

    A bound need not fall as the rows grow: at a constant rate of noise, those of Shawe-Taylor and
    Cristianini fall and then rise again. So sizes up to 10¹⁸ are tried in steps of 2%, and the
    first step that reaches the target is bisected.

    Examples
    --------
    >>> from softmargin.bounds import linear_soft_margin
    >>> def noisy(m):  # 5% of the rows have a margin of -0.3
    ...     slack_norm = 0.6 * (0.05 * m) ** 0.5
    ...     return linear_soft_margin(
    ...         n_samples=m, radius=1, margin=0.3, slack_norm=slack_norm, delta=0.05
    ...     )
    >>> print(samples_needed(bound=noisy, max_error=0.5))
    None
    """
    max_error = probability("max_error", max_error)
    return _first(lambda m: bound(m).upper_bound <= max_error)


def holdout_size(*, max_error: float, delta: float, observed_error: float = 0.0) -> int | None:
    """Held-out rows from which on `binomial_holdout` shows `max_error`; None if none suffice.

    That is provided the model is wrong on no more than `observed_error` of them. A model whose true
    error is `observed_error` does worse than that about half the time, so allow some room.

    >>> holdout_size(max_error=0.05, delta=0.05)
    59
    """
    max_error, delta = probability("max_error", max_error), probability("delta", delta)
    if (rate := share("observed_error", observed_error)) >= max_error:
        return None
    # With a fractional count of errors the bound falls steadily, where the true one is a sawtooth.
    return _first(lambda n: betainccinv(rate * n + 1, n - rate * n, delta) * UPWARDS <= max_error)


def _first(is_enough: Callable[[int], bool]) -> int | None:
    too_few, enough = 0, 1
    while not is_enough(enough):
        if enough >= MOST_ROWS:
            return None
        too_few, enough = enough, math.ceil(enough * 1.02)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
