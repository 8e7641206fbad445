"""Functions that ONNX lacks, or that onnxruntime has in float32 only."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from softmargin._formats.onnx.graph import FLOAT, INDEX, Tensor
from softmargin._runtime.arrays import Floats

_FARTHEST_SCORE = 8.5  # beyond it, the normal distribution's tail is under float64's precision


def log1p(x: Tensor) -> Tensor:
    """After Goldberg, "What Every Computer Scientist Should Know About Floating-Point Arithmetic".

    The quotient undoes the rounding of 1 + x.
    """
    rounded = x + 1
    return rounded.equals(1).choose(x, rounded.op("Log") * (x / (rounded - 1)))


def expm1(x: Tensor) -> Tensor:
    power = x.op("Exp")
    corrected = power.equals(1).choose(x, (power - 1) * (x / power.op("Log")))
    return (abs(x) < 1).choose(corrected, power - 1)


def expit(x: Tensor) -> Tensor:
    return 1 / (1 + (-x).op("Exp"))


def normal_cdf(x: Tensor) -> Tensor:
    reach = _FARTHEST_SCORE
    return _chebyshev(special.ndtr, -reach, reach, 100, x.clip(-reach, reach)).clip(0, 1)


def normal_quantile(p: Tensor, smallest: float) -> Tensor:
    """With p held between `smallest` and 1 − `smallest`. It is smooth in √(−2 log p)."""
    p = p.clip(smallest, 1 - smallest)
    tail = (p < 0.5).choose(p, 1 - p)
    ends = [math.sqrt(-2 * math.log(end)) for end in (0.5, smallest)]
    depth = (-2 * tail.op("Log")).op("Sqrt")
    lower = _chebyshev(lambda t: special.ndtri(np.exp(-t * t / 2)), ends[0], ends[1], 48, depth)
    return p.equals(0.5).choose(0, (p < 0.5).choose(lower, -lower))


def _chebyshev(
    function: Callable[[Any], Any], low: float, high: float, degree: int, x: Tensor
) -> Tensor:
    """Clenshaw's recurrence on the function's interpolant."""
    first, *others = Chebyshev.interpolate(function, degree, (low, high)).coef
    terms, t = x.graph.constant(others[::-1]), (2 * x - (low + high)) / (high - low)

    def step(turn: Tensor, newer: Tensor, older: Tensor) -> list[Tensor]:
        return [terms.take(turn, axis=0) + 2 * t * newer - older, newer]

    newer, older = x.graph.repeated(degree, step, t * 0, t * 0)
    return first + t * newer - older


def count_at_most(x: Tensor, edges: list[Floats]) -> Tensor:
    """For each value, how many of its column's ascending `edges` it reaches, by bisection."""
    depth = max(1, max(map(len, edges)).bit_length())
    padded = np.full((len(edges), 2**depth), np.inf)
    for line, own in zip(padded, edges, strict=True):
        line[: len(own)] = own
    table, starts = x.graph.constant(padded.ravel()), np.arange(len(edges)) * 2**depth
    count = x.filled(np.zeros(len(edges), INDEX))
    for stride in 2 ** np.arange(depth)[::-1]:
        reached = x >= table.take(count + (starts + stride - 1), axis=0)
        count = count + reached.astype(INDEX) * stride
    limits = np.array([len(own) for own in edges])
    return (count > limits).choose(limits, count)


def interpolated(x: Tensor, knots: Floats, values: Floats) -> Tensor:
    """`numpy.interp` on each column, whose knots and values are the same column of those."""
    n_knots, width = knots.shape
    steps = np.diff(knots, axis=0)
    slopes = np.zeros(knots.shape)
    np.divide(np.diff(values, axis=0), steps, out=slopes[:-1], where=steps > 0)
    inside = x.clip(knots[0], knots[-1])
    places = count_at_most(inside, list(knots[1:].T)) + np.arange(width) * n_knots
    knot, value, slope = (
        x.graph.constant(each.T.ravel(), FLOAT).take(places, axis=0)
        for each in (knots, values, slopes)
    )
    return (x < knots[0]).choose(values[0], slope * (inside - knot) + value)
