"""Ranking machines by a margin bound, as Shawe-Taylor and Cristianini propose.

These numbers only rank. They pay neither for the grid nor for a radius or norm taken from the rows,
so they are not guarantees.
"""

import math
from typing import NamedTuple

import numpy as np

from softmargin import bounds
from softmargin._problems.machines import Machine

_DELTA = 0.05


class Ranking(NamedTuple):
    bound: float  # at most 1
    capacity: float  # decides when every candidate's bound is 1


def _sizes(machine: Machine, largest_diagonal: float) -> tuple[float, float, float]:
    """Radius, ‖w‖ and ‖ξ‖₂, with the intercept as the weight of a constant feature of 1."""
    norm = max(math.hypot(machine.weight_norm, machine.intercept), 1e-100)
    return math.sqrt(largest_diagonal + 1), norm, float(np.linalg.norm(machine.slack))


def rank_classifier(machines: list[Machine], largest_diagonal: float, loss: str) -> Ranking:
    """By the theorem for this loss at each machine's own margin, summed over pairs of classes."""
    rank = _by_slack_sum if loss == "hinge" else _by_slack_norm
    found = [rank(machine, largest_diagonal, _DELTA / len(machines)) for machine in machines]
    return Ranking(
        min(1.0, sum(each.bound for each in found)), sum(each.capacity for each in found)
    )


def _by_slack_norm(machine: Machine, largest_diagonal: float, delta: float) -> Ranking:
    """Theorem V.2."""
    radius, norm, slack_norm = _sizes(machine, largest_diagonal)
    bound = bounds.linear_soft_margin(
        n_samples=len(machine.slack),
        radius=radius,
        margin=1 / norm,
        slack_norm=slack_norm / norm,
        delta=delta,
    )
    return Ranking(bound.upper_bound, bound.terms["capacity"])


def _by_slack_sum(machine: Machine, largest_diagonal: float, delta: float) -> Ranking:
    """Theorem VII.14. Its capacity is R²‖w‖² + Σξ: its two dimensions, without their factors."""
    radius, norm, _ = _sizes(machine, largest_diagonal)
    slack_sum = float(machine.slack.sum())
    bound = bounds.soft_margin_one_norm(
        n_samples=len(machine.slack),
        function_class=bounds.FunctionClass.linear(radius=radius),
        margin=1 / norm,
        slack_sum=slack_sum / norm,
        delta=delta,
    )
    return Ranking(bound.upper_bound, (radius * norm) ** 2 + slack_sum)


def rank_regressor(machine: Machine, largest_diagonal: float, tolerance: float) -> Ranking:
    """Theorem VIII.3, where the margin is what the tube leaves of the tolerance."""
    radius, norm, slack_norm = _sizes(machine, largest_diagonal)
    sizes = {
        "radius": radius,
        "weight_norm": norm,
        "slack_norm": slack_norm,
        "tolerance": tolerance,
    }
    bound = bounds.linear_regression_soft_margin(
        n_samples=len(machine.slack), margin=tolerance - machine.epsilon, delta=_DELTA, **sizes
    )
    return Ranking(bound.upper_bound, bounds.tube_capacity(epsilon=machine.epsilon, **sizes))
