"""The rules by which a search in float32 is trusted, for small and large problems alike."""

import math
from typing import Any

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import compiled_in_place, subroutine

# The share of `tol` left to the search in float32. The rest is for its rounding error.
ROUGH_SHARE = 0.8
# The largest error in any residual is taken as this many times the largest in the audit.
SAFETY = 4.0
MAX_AUDIT = 64
MAX_SHIFT = 1e20
GOLDEN = 0.6180339887498949  # its multiples spread evenly, modulo 1


@compiled_in_place
def choose_audit(beta: Floats, lengths: Floats, chosen: Indices) -> int:
    """Fill `chosen` with the variables whose residuals to recompute, and return how many.

    Most are spread evenly. The rest are likely to be worst: those with the largest coefficient
    and the longest row in each of a few ranges.
    """
    n = len(beta)
    count, n_ranges = min(48, n // 8 + 8), min(8, n // 48 + 1)
    for k in range(count):
        chosen[k] = int(k * GOLDEN % 1.0 * n)
    for part in range(n_ranges):
        heaviest = longest = part * n // n_ranges
        for v in range(heaviest, (part + 1) * n // n_ranges):
            heaviest = v if abs(beta[v]) > abs(beta[heaviest]) else heaviest
            longest = v if lengths[v] > lengths[longest] else longest
        chosen[count], chosen[count + 1] = heaviest, longest
        count += 2
    return count


@subroutine
def is_doubtful(violation: Any, beta: Any, error: float, tol: float) -> Any:
    """Whether to recompute a residual in float64, if `error` leaves no room under `tol`.

    The objective and the slacks rest on the support's residuals, and should be good to `tol` too.
    """
    return (violation > -2 * error) | ((beta != 0) & (error > SAFETY * tol))


@subroutine
def noise(rounding: float, spread: float, scale: float) -> float:
    """The rounding error in a residual, if the errors of its terms are independent.

    `spread` is √(max k(x, x) · Σ k(x, x) β²), and `scale` is the largest target.
    """
    return rounding * spread + 4e-16 * scale


@subroutine
def has_run_away(noise: float, scale: float) -> bool:
    """Whether β has grown until rounding error swamps the targets."""
    return not noise < math.inf or noise > 0.01 * scale > 0
