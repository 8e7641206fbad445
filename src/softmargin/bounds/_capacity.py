"""Fat-shattering dimensions and covering numbers. These are sizes, so they return plain numbers.

Roman numbers refer to Shawe-Taylor and Cristianini, "On the Generalisation of Soft Margin
Algorithms". Logarithms of covering numbers are to base 2.
"""

import math

from softmargin.bounds._numbers import count, floor_up, lg, non_negative, positive, square


def linear_fat_shattering(*, radius: float, weight_norm: float, scale: float) -> float:
    """Theorem III.6: ⌊(weight_norm · radius / scale)²⌋, for linear functions without intercept.

    It also bounds the limit from the left in `scale`. (Shawe-Taylor and Cristianini.)
    """
    reach = non_negative("weight_norm", weight_norm) * positive("radius", radius)
    return floor_up(square(reach / positive("scale", scale)))


def margin_shattering(*, radius: float, weight_norm: float) -> float:
    """Theorem 1.3 of the notes: ⌊(radius · weight_norm)²⌋ points can be shattered with margin 1.

    This is not a VC dimension. Never pass it to `vc_zero_error` or `voting_margin`.
    """
    return linear_fat_shattering(radius=radius, weight_norm=weight_norm, scale=1.0)


def fat_shattering_from_rademacher(*, rademacher_constant: float, scale: float) -> float:
    """⌊(A / scale)²⌋, for a class whose Rademacher complexity on any k points is at most A / √k.

    A set that is shattered at `scale` has a complexity of at least `scale`.
    """
    constant = non_negative("rademacher_constant", rademacher_constant)
    return floor_up(square(constant / positive("scale", scale)))


def log_covering_from_fat_shattering(
    *, n_points: int, fat_shattering: float, output_width: float, scale: float
) -> float:
    """Corollary VII.2: 1 + d · lg(2enh / ds) · lg(4nh² / s²). (Shawe-Taylor and Cristianini.)

    The functions take values in an interval of width h = `output_width`, and are covered to within
    s = `scale` on n points. d is `fat_shattering` at s / 4, or n if that is less. For s > h / 2 one
    constant function is a cover, and the result is 0.
    """
    n = count("n_points", n_points)
    d = min(non_negative("fat_shattering", fat_shattering), n)
    steps = non_negative("output_width", output_width) / positive("scale", scale)
    if steps < 2:
        return 0.0
    if d == 0:
        return 1.0
    return 1 + d * (lg(2 * math.e * n * steps) - lg(d)) * lg(4 * n * square(steps))


def log_covering_of_sum(*, first: float, second: float) -> float:
    """Lemma VII.8: the log-covers of F at s and of G at t add up to one of F + G at s + t.

    (Shawe-Taylor and Cristianini.)
    """
    return non_negative("first", first) + non_negative("second", second)


def log_covering_of_slacks(*, n_points: int, slack_sum: float, scale: float) -> float:
    """Lemma VII.13: d · lg(e(n + d − 1) / d), with d = ⌊slack_sum / (2 · scale)⌋.

    It covers the non-negative vectors whose sum is at most `slack_sum`, and not the signed ℓ₁ ball.
    (Shawe-Taylor and Cristianini.)
    """
    n = count("n_points", n_points)
    d = floor_up(non_negative("slack_sum", slack_sum) / positive("scale", scale) / 2)
    return d * lg(math.e * (1 + (n - 1) / d)) if d else 0.0
