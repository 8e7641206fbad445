"""Placing a fitted score in a class that does not depend on the rows.

Dividing a classifier's score by its norm changes no prediction, and leaves it in a unit ball.
Whatever cannot be divided out is rounded up along a fixed ladder, and charged.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from softmargin import bounds
from softmargin._guarantees.margins.evidence.record import LinearScore, NetworkScore
from softmargin._guarantees.margins.theorems.charges import Charge, rounded_up
from softmargin._runtime.arrays import Floats

_INTERCEPT_SCALINGS = 2.0 ** np.arange(-16, 16)
_LEAST_SIZE = 1 / 16


@dataclass(frozen=True)
class Ball:
    """The score is `norm` times a member of a class that is closed under negation."""

    norm: float
    rademacher: float  # on these rows
    charge: Charge
    # On rows within the radius, the complexity on any k of them is at most `constant` / √k. That
    # also bounds the outputs. The radius has its own charge.
    constant: float
    radius_charge: Charge
    is_homogeneous: bool = True  # shrinking a row onto the radius then keeps the score's sign
    offset: float = 0.0  # the constant appended to each row


def radius_of(score: LinearScore | NetworkScore) -> tuple[float, Charge]:
    if known := getattr(score, "max_diagonal", None):
        return math.sqrt(known), Charge()
    return rounded_up("radius", math.sqrt(score.diagonal.max()), _LEAST_SIZE)


def linear_ball(score: LinearScore) -> Ball:
    m, trace, norm = score.n_samples, score.trace, score.weight_norm
    (radius, radius_charge), s, charge = radius_of(score), 0.0, Charge()
    if score.intercept is not None:
        options = _INTERCEPT_SCALINGS
        products = np.hypot(math.sqrt(trace / m), options) * np.hypot(
            norm, score.intercept / options
        )
        s = float(options[products.argmin()])
        charge = Charge(1 / len(options), {"intercept_scaling": s})
        radius, norm = bounds.absorb_intercept(
            radius=radius, weight_norm=norm, intercept=score.intercept, intercept_scaling=s
        )
    rademacher = bounds.kernel_rademacher(n_samples=m, trace=trace + m * s * s)
    radius_charge &= Charge(terms={"radius": radius})
    return Ball(norm, rademacher, charge, radius, radius_charge, offset=s)


def coefficient_norm(score: LinearScore) -> tuple[float, Charge]:
    """|b| + R² Σ|aⱼ|, which divides the score into an average of ±1 and of ±k(·, xⱼ) / R²."""
    assert score.coefficients is not None
    radius, charge = radius_of(score)
    norm = abs(score.intercept or 0.0) + radius**2 * score.coefficients.total
    return norm, charge & Charge(terms={"coefficient_norm": norm})


def cosines(score: LinearScore, norm: float, offset: float) -> Floats:
    """Between each row and the weights, for the `norm` and `offset` of the score's ball."""
    margins, lengths = score.margins / (norm or 1.0), np.sqrt(score.diagonal + offset**2)
    return np.divide(margins, lengths, out=np.zeros(len(margins)), where=lengths > 0).clip(-1, 1)


def network_balls(score: NetworkScore) -> dict[str, Ball]:
    """The first has the smallest constant, as a rule. Each row has a 1 appended for the biases."""
    balls = {}
    if len(score.layers) == 2:
        balls["one hidden layer"] = _shallow(score)
    if score.is_relu:
        balls["ReLU network"] = _frobenius(score)
    return balls | {"deep network": _row_sums(score)}


def _ball(
    score: NetworkScore, norm: float, complexity: Callable[..., float], charge: Charge
) -> Ball:
    m, (radius, radius_charge) = score.n_samples, radius_of(score)
    rademacher = complexity(n_samples=m, trace=score.trace + m)
    constant = complexity(n_samples=1, trace=radius**2 + 1)
    return Ball(float(norm), rademacher, charge, constant, radius_charge, score.is_relu, 1.0)


def _shallow(score: NetworkScore) -> Ball:
    (weights, biases), (outputs, intercept) = score.layers
    units, sizes = np.hypot(np.linalg.norm(weights, axis=0), biases), np.abs(outputs[:, 0])
    complexity = partial(bounds.shallow_network_rademacher, output_norm=1.0)
    if score.is_relu:  # the intercept is one more unit, on the appended 1
        norm = sizes @ units + abs(intercept[0])
        return _ball(score, norm, partial(complexity, unit_norm=1.0), Charge())
    limit, charge = rounded_up("unit_norm", float(units.max()), _LEAST_SIZE)
    complexity = partial(complexity, unit_norm=limit, max_intercept=1.0)
    return _ball(score, max(sizes.sum(), abs(intercept[0])), complexity, charge)


def _frobenius(score: NetworkScore) -> Ball:
    squares = np.array([np.vdot(W, W) + np.vdot(b, b) for W, b in score.layers])
    squares[:-1] += 1  # the unit that carries the 1 upwards
    complexity = partial(bounds.relu_network_rademacher, layer_norms=[1.0] * len(squares))
    return _ball(score, math.prod(np.sqrt(squares).tolist()), complexity, Charge())


def _row_sums(score: NetworkScore) -> Ball:
    carried, norm, limits, charge = 1.0, 1.0, [], Charge()
    for depth, (weights, biases) in enumerate(score.layers, start=1):
        size = float((np.abs(weights).sum(axis=0) + np.abs(biases) / carried).max())
        is_hidden = depth < len(score.layers)
        if is_hidden and not score.is_relu:
            limit, paid = rounded_up(f"row_norm_{depth}", size, 1.0)
            carried, charge = math.tanh(carried), charge & paid
        else:
            limit, norm = 1.0, norm * (max(size, 1.0) if is_hidden else size)
        limits.append(limit)
    m, n_features = score.n_samples, len(score.layers[0][0]) + 1
    complexity = partial(bounds.deep_network_rademacher, n_features=n_features, row_norms=limits)
    radius, radius_charge = radius_of(score)
    rademacher = complexity(n_samples=m, column_trace=max(float(score.column_squares.max()), m))
    constant = complexity(n_samples=1, column_trace=max(radius**2, 1))
    return Ball(norm, rademacher, charge, constant, radius_charge, score.is_relu, 1.0)
