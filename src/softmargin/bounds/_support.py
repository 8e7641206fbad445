"""The bound from counting support vectors, and what an inexact solver costs it."""

import math
from typing import Any

import numpy as np
from scipy.special import betainc, betaln

from softmargin.bounds._bound import Bound, capped, trivial
from softmargin.bounds._numbers import (
    UPWARDS,
    count,
    finite,
    finite_values,
    non_negative,
    part_count,
    positive,
    probability,
)

SOURCE = "Support vector count (Campi and Garatti 2023)"


def support_vector_count(
    *, n_support: int, n_samples: int, delta: float, score_error: float = 0.0
) -> Bound:
    """The t > s/m with delta · P(Binomial(m, t) > s) = m t · P(Binomial(m, t) = s); 1 if s = m.

    It is for the hinge C-SVC and the insensitive SVR, with the kernel, C, epsilon, class weights
    and scaling all fixed beforehand. A grid of G settings costs delta / G.

    Parameters
    ----------
    n_support : int
        s, the number of rows with yᵢ f(xᵢ) ≤ 1 + η, repeats included. Count by the margin, not by
        the coefficients. For regression count |f(xᵢ) − yᵢ| ≥ epsilon − η; the bound is then on
        P(|f(x) − y| > epsilon + η).
    n_samples : int
    delta : float
    score_error : float, default=0.0
        η of a classifier, from `solver_score_error`. It must be below 1. The default is right only
        for the exact optimum.

    References
    ----------
    M. Campi and S. Garatti, "Compression, Generalization and Learning", Journal of Machine
    Learning Research 24 (2023), Theorems 4, 22 and 24.

    Examples
    --------
    >>> print(support_vector_count(n_support=50, n_samples=1000, delta=0.05))
    The error rate is at most 7.33%.
    """
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    s = part_count("n_support", n_support, "n_samples", m)
    terms = {"n_support": s, "score_error": non_negative("score_error", score_error)}
    if score_error >= 1:
        reason = "The solver stopped too far from the optimum. Lower tol."
        return trivial(SOURCE, reason, **terms)
    return capped(SOURCE, _root(s, m, delta), **terms)


def _root(s: int, m: int, delta: float) -> float:
    """Bisection that keeps the upper end."""
    log_ways = -math.log(m + 1) - float(betaln(s + 1.0, m - s + 1.0))
    low, high = s / m, 1.0
    while high - low > 1e-13 * high:
        t = (low + high) / 2
        log_mass = log_ways + s * math.log(t) + (m - s) * math.log1p(-t)
        tail = float(betainc(s + 1.0, float(m - s), t))
        is_above = tail > 0 and math.log(delta) + math.log(tail) > math.log(m * t) + log_mass
        low, high = (low, t) if is_above else (t, high)
    return min(1.0, high * UPWARDS)


def solver_score_error(
    *,
    duality_gap: float,
    max_diagonal: float,
    intercept: float,
    kinks: Any,
    costs: Any,
    falling_cost: float,
) -> float:
    """η, a bound over all inputs on how far a support vector machine's score is from the optimum's.

        η = 2 √(2 · duality_gap · max_diagonal) + the farthest that a best intercept is from b.

    The objective ½‖w‖² + Σ Cᵢξᵢ is strongly convex in w, and for given w the best intercepts are a
    weighted quantile of the points where a slack starts.

    Parameters
    ----------
    duality_gap : float
        Of that objective.
    max_diagonal : float
        sup k(x, x) over all inputs.
    intercept : float
    kinks : array-like
        yᵢ − ⟨w, φ(xᵢ)⟩ for a classifier. For a regressor, both yᵢ − ⟨w, φ(xᵢ)⟩ ± epsilon.
    costs : array-like
        Each kink's Cᵢ.
    falling_cost : float
        The total cost of the slacks that fall as b rises: the positive rows', or for a regressor
        half of all.
    """
    kinks, costs = finite_values("kinks", kinks), finite_values("costs", costs)
    if kinks.shape != costs.shape or (costs <= 0).any():
        raise ValueError("costs must hold one positive number for each of the kinks.")
    gap, diagonal = non_negative("duality_gap", duality_gap), positive("max_diagonal", max_diagonal)
    order = kinks.argsort()
    passed = np.cumsum(costs[order])
    if positive("falling_cost", falling_cost) >= passed[-1]:
        raise ValueError("falling_cost must be less than the sum of the costs.")
    # Where rounding leaves it open whether the slope is exactly zero, take the wider interval.
    doubt = 4 * np.finfo(np.float64).eps * len(costs) * passed[-1]
    ends = passed.searchsorted([falling_cost - doubt, falling_cost + doubt]).clip(
        max=len(costs) - 1
    )
    farthest = float(np.abs(kinks[order[ends]] - finite("intercept", intercept)).max())
    return 2 * math.sqrt(2 * gap * diagonal) + farthest
