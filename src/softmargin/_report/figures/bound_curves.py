"""Each theorem of a table of bounds, at target margins other than its best.

The charges are the table's own. A theorem's margin is free, or lies on a grid or a ladder whose
every point has its share of delta, so one curve holds at all of its points at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from softmargin import bounds
from softmargin._guarantees.margins import bound_table
from softmargin._guarantees.margins.evidence.record import (
    Evidence,
    LinearScore,
    NetworkScore,
    Score,
)
from softmargin._guarantees.margins.theorems.balls import (
    coefficient_norm,
    linear_ball,
    network_balls,
)
from softmargin._guarantees.margins.theorems.charges import Charge, Theorem, rounded_up
from softmargin._guarantees.margins.theorems.whole_model import score_theorems
from softmargin._runtime.arrays import Floats
from softmargin.bounds._best_margin import on_grid
from softmargin.bounds._slacks import MarginProfile

# In the order in which they are stacked. They add up to a formula's value.
TERMS = ("deviation", "beyond_radius", "loss", "complexity")
MOST_MACHINES = 1300
_OCTAVES = 9
# In octaves, by the most machines. With several, whole steps of their grids keep a curve smooth.
_STEPS = {1: 1 / 8, 50: 1 / 4, 150: 1 / 2, 400: 1, MOST_MACHINES: 9 / 4}
# These take the least margin of any row, so they have no target margin.
_HARD_MARGIN = ("III.5", "VII.7")
# A theorem with a fitted size on a ladder, and one that has the same charges except for that.
_WITHOUT_LADDER = {"Remark 9": "Remark 5", "VII.10": "VII.14", "VIII.1": "VIII.4"}


@dataclass(frozen=True)
class Curve:
    """`values` are not capped at 1. They and the `terms` are NaN where a side condition fails.

    `capacities` are the largest machine's, for a theorem that has one, even there.
    """

    margins: Floats
    values: Floats
    terms: dict[str, Floats]
    status: str
    capacities: Floats | None = None


class TooManyMachinesError(ValueError):
    """The curves would take too long to work out."""


def require_few_machines(n_machines: int) -> None:
    if n_machines > MOST_MACHINES:
        raise TooManyMachinesError(
            f"This model has {n_machines:,} machines, and the bounds are drawn for at most "
            f"{MOST_MACHINES:,}. `softmargin margins` and margin_bounds give the table for any "
            "number, in a few milliseconds a machine."
        )


def bound_curves(evidence: Evidence, confidence: float) -> dict[str, Curve]:
    """By the table's names. Margins are in the units of the model's scores."""
    if evidence.absent_classes:
        return {}
    require_few_machines(len(evidence.scores))
    machines = [_Machine(score, evidence.tolerance) for score in evidence.scores]
    delta = (1 - confidence) / (evidence.choices.n_classes * len(machines))
    targets, curves = _targets(evidence), {}
    for name in filter(machines[0].has_target, machines[0].theorems):
        margins = machines[0].own_margins(name, targets) if len(machines) == 1 else targets
        points = [_point(evidence, machines, name, margin, delta) for margin in margins]
        columns = np.reshape([terms for terms, _ in points], (len(margins), len(TERMS))).T
        capacities = np.array([capacity for _, capacity in points])
        terms = {term: row for term, row in zip(TERMS, columns, strict=True) if (row > 0).any()}
        values = columns.sum(axis=0)
        status = _status(evidence, values)
        curves[name] = Curve(
            margins, values, terms, status, capacities if capacities.any() else None
        )
    return curves


def _targets(evidence: Evidence) -> Floats:
    if (largest := evidence.tolerance) is None:
        largest = 4 * float(np.median([_reach(score) for score in evidence.scores])) or 1.0
    step = next(step for most, step in _STEPS.items() if len(evidence.scores) <= most)
    return largest * 2.0 ** np.arange(-_OCTAVES, step / 2, step)


def _reach(score: Score) -> float:
    """The size that nearly all of its margins are within."""
    counts = None if score.pooled is None else score.pooled.counts
    return float(np.quantile(np.abs(score.margins), 0.99, method="inverted_cdf", weights=counts))


def _status(evidence: Evidence, values: Floats) -> str:
    if evidence.choices.voids:
        return bound_table.DIAGNOSTIC
    if not (values < 1).any():
        return bound_table.VACUOUS
    return bound_table.CONDITIONAL if evidence.choices.conditions else bound_table.GUARANTEE


def _point(
    evidence: Evidence, machines: list["_Machine"], name: str, margin: float, delta: float
) -> tuple[Floats, float]:
    """The terms, summed over all machines or the worst class's pairs, and the largest capacity."""
    terms, capacity = np.full((len(machines), len(TERMS)), np.nan), 0.0
    for row, machine in zip(terms, machines, strict=True):
        if (theorem := machine.at_margin(name, margin)) is None:
            break
        bound = theorem.at(delta)
        capacity = max(capacity, bound.terms.get("capacity", 0.0))
        if bound.raw is not None:
            row[:] = [bound.terms.get(term, 0.0) for term in TERMS]
    if not evidence.by_pairs or np.isnan(terms).any():
        return terms.sum(axis=0), capacity
    by_class = np.zeros((len(evidence.classes), len(TERMS)))
    for side in np.triu_indices(len(by_class), 1):
        np.add.at(by_class, side, terms)
    return by_class[by_class.sum(axis=1).argmax()], capacity


class _Machine:
    """One score's theorems. They see its margins divided by a norm."""

    def __init__(self, score: Score, tolerance: float | None) -> None:
        self.norms: dict[str, float] = {"": 1.0}
        self.theorems = score_theorems(score, tolerance)
        if tolerance is None and isinstance(score, LinearScore):
            self.norms = {"": linear_ball(score).norm}
            if score.coefficients is not None:
                self.norms["VI"] = coefficient_norm(score)[0]
        elif tolerance is None and isinstance(score, NetworkScore):
            self.norms = {name: ball.norm for name, ball in network_balls(score).items()}
        self._sizes: Callable[[float], tuple[float, float, float]] = cache(
            partial(_sizes, score.profile())
        )

    def _norm(self, name: str) -> float:
        return self.norms.get(name, next(iter(self.norms.values()))) or 1.0

    def _formula(self, name: str) -> Any:
        return self.theorems[name].formula

    def has_target(self, name: str) -> bool:
        formula = self._formula(name)
        if not isinstance(formula, partial) or name in _HARD_MARGIN:
            return False
        return formula.func in (on_grid, bounds.linear_hinge) or "margin" in formula.keywords

    def own_margins(self, name: str, targets: Floats) -> Floats:
        """The margins at which the theorem is paid for, with the table's own, in this range."""
        formula, norm = self._formula(name), self._norm(name)
        if formula.func is on_grid:
            margins = norm * formula.args[2]
        elif formula.func is bounds.linear_hinge:
            margins = norm / np.array([self._hinge_norm(name, each / norm)[0] for each in targets])
        else:
            margins = np.append(targets, norm * formula.keywords["margin"])
        return np.unique(margins[(targets[0] <= margins) & (margins <= targets[-1])])

    def _hinge_norm(self, name: str, margin: float) -> tuple[float, Charge]:
        """A margin that was read off the ladder must not be rounded up to the next rung."""
        base = 1 / self._formula(name).keywords["radius"]
        return rounded_up("weight_norm", (1 - 1e-12) / margin, base)

    def at_margin(self, name: str, target: float) -> Theorem | None:
        """At the nearest margin that is paid for. None if there is none nearby."""
        theorem, formula, norm = self.theorems[name], self._formula(name), self._norm(name)
        margin, given = target / norm, formula.keywords
        if formula.func is on_grid:
            profile, rademacher, grid = formula.args
            if (distances := np.abs(np.log2(grid / margin))).min() > 0.25:
                return None
            nearest = partial(on_grid, profile, rademacher, grid[[distances.argmin()]], **given)
            return Theorem(nearest, theorem.charge & Charge(1 / len(grid)))
        if formula.func is bounds.linear_hinge:
            size, charge = self._hinge_norm(name, margin)
            total = size * self._sizes(norm / size)[2] / norm
            return self._on_ladder(name, charge, weight_norm=size, slack_sum=total)
        loss, slack_norm, total = self._sizes(target)
        if "slack_class" in given:
            reach = given.get("tolerance") or given["function_class"].output_range
            size, charge = rounded_up("slack_sum", total / norm, reach / 100)
            slacks = bounds.FunctionClass.slacks(slack_sum=size)
            return self._on_ladder(name, charge, margin=margin, slack_class=slacks)
        sizes = {"loss": loss, "slack_norm": slack_norm / norm, "slack_sum": total / norm}
        changed = {size: value for size, value in sizes.items() if size in given}
        return replace(theorem, formula=partial(formula, margin=margin, **changed))

    def _on_ladder(self, name: str, rung: Charge, **changed: Any) -> Theorem:
        other = self.theorems.get(_WITHOUT_LADDER[name])  # a declared class may lack it
        charge = rung if other is None else other.charge & rung
        return Theorem(partial(self._formula(name), **changed), charge)


def _sizes(profile: MarginProfile, margin: float) -> tuple[float, float, float]:
    """The margin loss, and the 2-norm and the sum of the slacks."""
    squares, total = profile.slack_sums(margin)
    return float(profile.losses(np.array([margin]))[0]), math.sqrt(squares), total
