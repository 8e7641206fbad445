"""Shawe-Taylor and Cristianini, section VIII: how often |f(x) − y| reaches a tolerance.

The tolerance θ is fixed beforehand. A margin γ ≤ θ may depend on the rows, and leaves a tube of
half-width θ − γ, so the slacks are max(0, |f(xᵢ) − yᵢ| − (θ − γ)). Each bound has the term
`capacity`, even where it is trivial.
"""

import math

from softmargin.bounds._bound import Bound, trivial
from softmargin.bounds._function_class import FunctionClass, fat_below, output_range
from softmargin.bounds._general import (
    checked_step,
    from_cover,
    from_two_norm,
    joint_cover,
    two_norm_capacity,
)
from softmargin.bounds._numbers import count, non_negative, positive, probability, square
from softmargin.bounds._sources import paper

_NO_TUBE = "The margin exceeds the tolerance."


def covering_regression(
    *,
    n_samples: int,
    function_class: FunctionClass,
    slack_class: FunctionClass,
    tolerance: float,
    margin: float,
    delta: float,
) -> Bound:
    """Proposition VIII.1: (2/m) · (k + lg(8m/delta)), with k as in `covering_soft_margin`.

    It bounds P(|f(x) − y| ≥ tolerance), and needs margin ≤ tolerance. (Shawe-Taylor and
    Cristianini.)
    """
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    margin, source = positive("margin", margin), paper("Proposition VIII.1")
    cover = joint_cover(function_class, slack_class, m, margin)
    if margin > positive("tolerance", tolerance):
        return trivial(source, _NO_TUBE, capacity=cover, margin=margin)
    return from_cover(source, m, cover, margin, delta, spare_bits=2)


def regression_soft_margin(
    *,
    n_samples: int,
    function_class: FunctionClass,
    tolerance: float,
    margin: float,
    slack_norm: float,
    delta: float,
    step: float | None = None,
) -> Bound:
    """Theorem VIII.2: `soft_margin` with c = max(a, D + κ, γ) and ℓ = 1 + 2 max(a, θ) √m / κ.

    It bounds P(|f(x) − y| ≥ θ) for θ = `tolerance`, and needs γ = `margin` ≤ θ. D = `slack_norm` is
    the 2-norm of max(0, |f(xᵢ) − yᵢ| − (θ − γ)). κ = `step` is θ/100 by default. Targets may be
    unbounded. (Shawe-Taylor and Cristianini.)
    """
    fat = fat_below(function_class, positive("margin", margin) / 16)
    sizes = fat, output_range(function_class), tolerance, margin, slack_norm, step
    return _miss_rate(paper("Theorem VIII.2"), n_samples, delta, *sizes)


def linear_regression_soft_margin(
    *,
    n_samples: int,
    radius: float,
    weight_norm: float,
    tolerance: float,
    margin: float,
    slack_norm: float,
    delta: float,
    step: float | None = None,
) -> Bound:
    """Theorem VIII.3, for ridge and support vector regression.

    It is `regression_soft_margin` with a = BR and d = ⌈(16BR/γ)² + (16 (D + κ)/γ)²⌉, for
    ‖w‖ ≤ B = `weight_norm`, ‖x‖ ≤ R = `radius` and no intercept. **B is fixed beforehand**: pass a
    fitted norm through `round_up_size`. `terms["capacity"]` is d, which ranks models even where the
    bound is trivial. (Shawe-Taylor and Cristianini.)
    """
    a = non_negative("weight_norm", weight_norm) * positive("radius", radius)
    sizes = square(16 * a / positive("margin", margin)), a, tolerance, margin, slack_norm, step
    return _miss_rate(paper("Theorem VIII.3"), n_samples, delta, *sizes)


def least_squares(
    *,
    n_samples: int,
    function_class: FunctionClass,
    tolerance: float,
    squared_error: float,
    delta: float,
    step: float | None = None,
) -> Bound:
    """Corollary VIII.4: `regression_soft_margin` at margin = tolerance.

    `squared_error` is the sum Σ(f(xᵢ) − yᵢ)², not the mean. (Shawe-Taylor and Cristianini.)
    """
    fat = fat_below(function_class, positive("tolerance", tolerance) / 16)
    slack_norm = math.sqrt(non_negative("squared_error", squared_error))
    sizes = fat, output_range(function_class), tolerance, tolerance, slack_norm, step
    return _miss_rate(paper("Corollary VIII.4"), n_samples, delta, *sizes)


def tube_capacity(
    *, radius: float, weight_norm: float, slack_norm: float, tolerance: float, epsilon: float
) -> float:
    """(‖w‖²R² + D²) / (tolerance − epsilon)², to rank regressors fitted with tubes `epsilon`.

    It is the capacity of Theorem VIII.3 without its constants, and infinite unless
    epsilon < tolerance. Ranking by it is a heuristic, and guarantees nothing.
    """
    reach = non_negative("weight_norm", weight_norm) * positive("radius", radius)
    size = math.hypot(reach, non_negative("slack_norm", slack_norm))
    margin = positive("tolerance", tolerance) - non_negative("epsilon", epsilon)
    return square(size / margin) if margin > 0 else math.inf


def _miss_rate(
    source: str,
    n_samples: int,
    delta: float,
    fat: float,
    a: float,
    tolerance: float,
    margin: float,
    slack_norm: float,
    step: float | None,
) -> Bound:
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    tolerance, margin = positive("tolerance", tolerance), float(margin)
    step = checked_step(step, tolerance)
    slack_limit = non_negative("slack_norm", slack_norm) + step
    d = two_norm_capacity(fat, slack_limit, margin)
    if margin > tolerance:
        return trivial(source, _NO_TUBE, capacity=d, margin=margin)
    c = max(a, slack_limit, margin)
    return from_two_norm(source, m, d, c, max(a, tolerance) / step, margin, delta)
