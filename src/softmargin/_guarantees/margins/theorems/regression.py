"""The theorems for a regressor. Its score cannot be rescaled, so its norm is charged."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from softmargin import bounds
from softmargin._guarantees.margins.evidence.record import LinearScore, NetworkScore
from softmargin._guarantees.margins.theorems.balls import Ball, linear_ball, network_balls
from softmargin._guarantees.margins.theorems.charges import Charge, Theorem, rounded_up
from softmargin._guarantees.margins.theorems.classification import Targets
from softmargin.bounds._best_margin import FRACTIONS, on_grid
from softmargin.bounds._slacks import MarginProfile


def regression_theorems(score: LinearScore | NetworkScore, tolerance: float) -> dict[str, Theorem]:
    balls = {"1.8b": linear_ball(score)} if isinstance(score, LinearScore) else network_balls(score)
    profile = score.profile()
    theorems = _from_fat_shattering(score, next(iter(balls.values())), profile, tolerance)
    for name, ball in balls.items():
        # tolerance − |f(x) − y| is 1-Lipschitz in f, so by Lemma 1.7 it is no more complex than f.
        norm, charge = _norm_limit(ball, tolerance)
        formula = partial(on_grid, profile, norm * ball.rademacher, tolerance * FRACTIONS)
        theorems[name] = Theorem(partial(formula, empirical=True), charge)
    return theorems


def _norm_limit(ball: Ball, tolerance: float) -> tuple[float, Charge]:
    norm, charge = rounded_up("weight_norm", ball.norm, tolerance / 64)
    return norm, ball.charge & charge


def _from_fat_shattering(
    score: LinearScore | NetworkScore, ball: Ball, profile: MarginProfile, tolerance: float
) -> dict[str, Theorem]:
    (norm, charge), m = _norm_limit(ball, tolerance), profile.n_samples
    charge &= ball.radius_charge
    if not getattr(score, "max_diagonal", None):  # shrinking a far row would alter its prediction
        charge = replace(charge, n_tail=m)
    a, targets = norm * ball.constant, Targets(profile, tolerance)
    functions = bounds.FunctionClass.from_rademacher(rademacher_constant=a, output_range=a)
    given = {"n_samples": m, "tolerance": tolerance}

    margin, slack_norm, total = targets.best(np.hypot(a, targets.norms) / targets.margins)
    limit, limit_charge = rounded_up("slack_sum", total, tolerance / 100)
    classes: dict[str, Any] = {
        "function_class": functions,
        "slack_class": bounds.FunctionClass.slacks(slack_sum=limit),
    }
    covering = partial(bounds.covering_regression, **given, **classes, margin=margin)
    name, formula = "VIII.2", partial(bounds.regression_soft_margin, function_class=functions)
    if isinstance(score, LinearScore):
        name = "VIII.3"
        formula = partial(
            bounds.linear_regression_soft_margin, radius=ball.constant, weight_norm=norm
        )
    squared_error = profile.slack_sums(tolerance)[0]
    squares = partial(bounds.least_squares, **given, function_class=functions)
    return {
        "VIII.1": Theorem(covering, charge & limit_charge),
        name: Theorem(
            partial(formula, **given, margin=margin, slack_norm=slack_norm),
            charge & Charge(terms={"slack_norm": slack_norm}),
        ),
        "VIII.4": Theorem(partial(squares, squared_error=squared_error), charge),
    }
