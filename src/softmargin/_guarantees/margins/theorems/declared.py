"""The theorems for any class, applied to one that the user declares.

Nothing is known of how its capacity grows, so each formula is evaluated at every trial margin.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from softmargin import bounds
from softmargin._guarantees.margins.evidence.record import DeclaredScore
from softmargin._guarantees.margins.theorems.charges import Charge, Theorem, rounded_up
from softmargin.bounds._best_margin import FRACTIONS, on_grid

_DELTA_TO_CHOOSE = 0.05  # the margin is free, so any value is valid


def declared_theorems(score: DeclaredScore, tolerance: float | None) -> dict[str, Theorem]:
    functions, profile = score.functions, score.profile()
    reach, m = tolerance or functions.output_range, profile.n_samples
    slacks = {float(at): profile.slack_sums(at) for at in reach * FRACTIONS[:48]}
    given: dict[str, Any] = {"n_samples": m, "function_class": functions}
    given |= {} if tolerance is None else {"tolerance": tolerance}

    def best(theorem: Callable[[float, float, float], Theorem]) -> Theorem:
        tried = (theorem(at, math.sqrt(squares), total) for at, (squares, total) in slacks.items())
        return min(tried, key=lambda each: each.at(_DELTA_TO_CHOOSE).raw or math.inf)

    def covering(margin: float, norm: float, total: float) -> Theorem:
        formula = bounds.covering_soft_margin if tolerance is None else bounds.covering_regression
        limit, charge = rounded_up("slack_sum", total, reach / 100)
        slack_class = bounds.FunctionClass.slacks(slack_sum=limit)
        return Theorem(partial(formula, **given, slack_class=slack_class, margin=margin), charge)

    def two_norm(margin: float, norm: float, total: float) -> Theorem:
        formula = bounds.soft_margin if tolerance is None else bounds.regression_soft_margin
        bound = partial(formula, **given, margin=margin, slack_norm=norm)
        return Theorem(bound, Charge(terms={"slack_norm": norm}))

    def one_norm(margin: float, norm: float, total: float) -> Theorem:
        bound = partial(bounds.soft_margin_one_norm, **given, margin=margin, slack_sum=total)
        return Theorem(bound, Charge(terms={"slack_sum": total}))

    has_fat, least = functions.fat_shattering is not None, min(float(profile.sorted[0]), reach)
    if tolerance is None:
        theorems = {
            "VII.7": Theorem(partial(bounds.covering_hard_margin, **given, margin=least)),
            "VII.10": best(covering),
        }
        if has_fat:
            theorems["III.5"] = Theorem(partial(bounds.hard_margin, **given, margin=least))
            theorems |= {"VII.11": best(two_norm), "VII.14": best(one_norm)}
    else:
        theorems = {"VIII.1": best(covering)}
        if has_fat:
            squares = partial(bounds.least_squares, **given, squared_error=slacks[reach][0])
            theorems |= {"VIII.2": best(two_norm), "VIII.4": Theorem(squares)}
    if functions.rademacher_constant is not None:
        rademacher = functions.rademacher_constant / math.sqrt(m)
        formula = partial(on_grid, profile, rademacher, reach * FRACTIONS, empirical=False)
        theorems["1.8a"] = Theorem(formula)
    return theorems
