"""The theorems for one score of a classifier, each at about its best margin.

Margins are free or on a charged grid, so choosing them by a rough formula is still valid.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from softmargin import bounds
from softmargin._guarantees.margins.evidence.record import (
    LinearScore,
    NetworkScore,
    VoteScore,
)
from softmargin._guarantees.margins.theorems.balls import (
    Ball,
    coefficient_norm,
    cosines,
    linear_ball,
    network_balls,
)
from softmargin._guarantees.margins.theorems.charges import (
    Charge,
    Theorem,
    inapplicable,
    rounded_up,
)
from softmargin._runtime.arrays import Floats
from softmargin.bounds._best_margin import ANY_SCALE, FRACTIONS, on_grid
from softmargin.bounds._pac_bayes import counted_pac_bayes
from softmargin.bounds._slacks import MarginProfile

_TRIED = 2.0 ** (-np.arange(160) / 8)
_UNKNOWN_VOTERS = "The weak learners' capacity is known only for trees with a max_depth."
_UNKNOWN_CENTERS = "It needs all the rows that the model was fitted on, as those are its centers."
_UNKNOWN_RADIUS = "A center among the pilot rows may lie beyond the radius of the counted ones."
ONE_NORM_THEOREMS = ("VI", "voting")


def classification_theorems(score: LinearScore | NetworkScore | VoteScore) -> dict[str, Theorem]:
    if isinstance(score, LinearScore):
        return _hyperplane(score) | _linear(score, linear_ball(score)) | _one_norm(score)
    return _network(score) if isinstance(score, NetworkScore) else _vote(score)


class Targets:
    """Margins to try, up to `largest`, with the slacks' rough sizes at each."""

    def __init__(self, profile: MarginProfile, largest: float) -> None:
        self.profile, self.margins = profile, largest * _TRIED
        if self.margins[-1] < profile.sorted[0] < largest:
            self.margins = np.append(self.margins, profile.sorted[0])
        with np.errstate(over="ignore", invalid="ignore"):
            self.norms, self.sums = profile.rough_slack_sizes(self.margins)

    def best(self, costs: Floats) -> tuple[float, float, float]:
        """The cheapest margin, with the exact 2-norm and sum of its slacks."""
        margin = float(self.margins[costs.argmin()])
        squares, total = self.profile.slack_sums(margin)
        return margin, math.sqrt(squares), total


def _hyperplane(score: LinearScore) -> dict[str, Theorem]:
    if (n := score.n_features) is None:
        return {}
    m, errors = score.n_samples, score.n_errors
    consistent = partial(bounds.vc_zero_error, n_samples=m, vc_dimension=n + 1, n_errors=errors)
    any_error = partial(bounds.hyperplane_vc, n_samples=m, n_features=n, training_error=errors / m)
    return {"III.2": Theorem(consistent), "1.2": Theorem(any_error)}


def _linear(score: LinearScore, ball: Ball) -> dict[str, Theorem]:
    profile, m, R = score.profile(ball.norm), score.n_samples, ball.constant
    charge = ball.charge & ball.radius_charge
    targets = Targets(profile, R)
    tried, D = targets.margins, targets.norms
    margin, slack_norm, _ = targets.best(((R + D) ** 2 + R * D / 2) / tried**2)
    soft: dict[str, Any] = {"n_samples": m, "radius": R, "margin": margin, "slack_norm": slack_norm}
    shifts = bounds.shift_grid(n_samples=m, radius=R)
    shift = min(shifts, key=lambda s: math.hypot(R, s) * math.hypot(1, slack_norm / s))
    two_norm = charge & Charge(terms={"slack_norm": slack_norm})

    # Remark 9 has the margin 1, so its free parameter is the norm that the score is scaled to.
    hinge_margin = targets.best((targets.sums / m + 2 * R / math.sqrt(m)) / tried)[0]
    norm, norm_charge = rounded_up("weight_norm", 1 / hinge_margin, 1 / R)
    hinge = {"slack_sum": norm * profile.slack_sums(1 / norm)[1], "weight_norm": norm}

    if score.pooled is None:
        pac_bayes = partial(bounds.pac_bayes_margin, cosines=cosines(score, ball.norm, ball.offset))
    else:
        grid = score.pooled.cosines
        assert grid is not None
        pac_bayes = partial(counted_pac_bayes, grid.values, grid.counts)
    rademacher = R / math.sqrt(m)
    return {
        "V.1": Theorem(
            partial(bounds.linear_soft_margin_at_shift, **soft, shift=shift),
            two_norm & Charge(1 / len(shifts), {"shift": shift}),
        ),
        "V.2": Theorem(partial(bounds.linear_soft_margin, **soft), two_norm),
        **_from_fat_shattering(targets, bounds.FunctionClass.linear(radius=R), charge),
        "1.9b": Theorem(_any_margin(targets, ball.rademacher, R, empirical=True), charge),
        "Remark 5": Theorem(_any_margin(targets, rademacher, R, empirical=False), charge),
        "Remark 9": Theorem(
            partial(bounds.linear_hinge, n_samples=m, radius=R, **hinge), charge & norm_charge
        ),
        "1.10" if score.n_features else "2.2a": Theorem(
            partial(on_grid, profile, rademacher, R * FRACTIONS, empirical=False), charge
        ),
        "2.2b": _without_radius(profile, ball),
        "PAC-Bayes": Theorem(pac_bayes, ball.charge),
    }


def _one_norm(score: LinearScore) -> dict[str, Theorem]:
    """Section VI's machine with the 1-norm of its coefficients as the regularizer.

    Theorem VII.14 is proved on a double sample, and so holds for the kernels centered on it.
    """
    if score.coefficients is None:
        return {}
    if (n_rows := score.coefficients.n_rows) is None:
        return dict.fromkeys(ONE_NORM_THEOREMS, inapplicable("Section VI", _UNKNOWN_CENTERS))
    if n_rows > score.n_samples and not score.max_diagonal:
        return dict.fromkeys(ONE_NORM_THEOREMS, inapplicable("Section VI", _UNKNOWN_RADIUS))
    norm, charge = coefficient_norm(score)
    profile, m = score.profile(norm), score.n_samples
    functions = bounds.FunctionClass.voting(n_hypotheses=4 * n_rows + 2)
    assert functions.rademacher_constant is not None
    losses = profile.losses(FRACTIONS)
    best = np.argmin(losses + 2 * functions.rademacher_constant / math.sqrt(m) / FRACTIONS)

    def voting(delta: float) -> bounds.Bound:
        at = {"loss": float(losses[best]), "margin": float(FRACTIONS[best])}
        return bounds.kernel_voting_margin(n_samples=m, n_rows=n_rows, delta=delta, **at)

    return {
        "VI": _from_fat_shattering(Targets(profile, 1.0), functions, charge)["VII.14"],
        "voting": Theorem(voting, charge & Charge(1 / len(FRACTIONS))),
    }


def _without_radius(profile: MarginProfile, ball: Ball) -> Theorem:
    return Theorem(
        partial(on_grid, profile, ball.rademacher, ANY_SCALE, empirical=True), ball.charge
    )


def _any_margin(
    targets: Targets, rademacher: float, largest: float, *, empirical: bool
) -> partial[bounds.Bound]:
    losses = targets.profile.losses(targets.margins)
    best = np.argmin(losses + 4 * rademacher / targets.margins)
    return partial(
        bounds.rademacher_any_margin,
        n_samples=targets.profile.n_samples,
        loss=float(losses[best]),
        rademacher=rademacher,
        margin=float(targets.margins[best]),
        max_margin=largest,
        empirical=empirical,
    )


def _from_fat_shattering(
    targets: Targets, functions: bounds.FunctionClass, charge: Charge
) -> dict[str, Theorem]:
    assert functions.fat_shattering is not None
    m, a, tried = targets.profile.n_samples, functions.output_range, targets.margins
    given = {"n_samples": m, "function_class": functions}
    least = min(float(targets.profile.sorted[0]), a)
    fat = functions.fat_shattering(a / 16) * (a / tried) ** 2
    margin, slack_norm, _ = targets.best(fat + (16 * (targets.norms + a / 100) / tried) ** 2)
    two_norm = partial(bounds.soft_margin, **given, margin=margin, slack_norm=slack_norm)
    bits = np.log2(512 * m * (a / tried) ** 2) * np.log2(32 * math.e * m * a / tried)
    margin, _, total = targets.best(fat * bits + 2 * math.log2(6 * m) * targets.sums / tried)
    one_norm = partial(bounds.soft_margin_one_norm, **given, margin=margin, slack_sum=total)
    limit, limit_charge = rounded_up("slack_sum", total, a / 100)
    slacks = bounds.FunctionClass.slacks(slack_sum=limit)
    covering = partial(bounds.covering_soft_margin, **given, slack_class=slacks, margin=margin)
    return {
        "III.5": Theorem(partial(bounds.hard_margin, **given, margin=least), charge),
        "VII.7": Theorem(partial(bounds.covering_hard_margin, **given, margin=least), charge),
        "VII.10": Theorem(covering, charge & limit_charge),
        "VII.11": Theorem(two_norm, charge & Charge(terms={"slack_norm": slack_norm})),
        "VII.14": Theorem(one_norm, charge & Charge(terms={"slack_sum": total})),
    }


def _network(score: NetworkScore) -> dict[str, Theorem]:
    balls = network_balls(score)
    profiles = [score.profile(ball.norm) for ball in balls.values()]
    ball = next(iter(balls.values()))
    charge = ball.charge & ball.radius_charge
    if not ball.is_homogeneous:
        charge = replace(charge, n_tail=score.n_samples)
    functions = bounds.FunctionClass.from_rademacher(
        rademacher_constant=ball.constant, output_range=ball.constant
    )
    theorems = _from_fat_shattering(Targets(profiles[0], ball.constant), functions, charge)
    return theorems | dict(zip(balls, map(_without_radius, profiles, balls.values()), strict=True))


def _vote(score: VoteScore) -> dict[str, Theorem]:
    if score.depth is None:
        return {"voting": inapplicable("Voting", _UNKNOWN_VOTERS)}
    n_splits = 2.0 ** min(score.depth, 200) - 1

    def log_labelings(k: float) -> float:
        """Of k points. Each split cuts them in at most n k ways, and each leaf has two labels."""
        leaves = 1 if n_splits == 1 else n_splits + 1
        return n_splits * math.log(score.n_features * max(k, 1)) + leaves * math.log(2)

    def fat_shattering(scale: float) -> float:
        """k shattered points need scale² k ≤ 2 log_labelings(k). Each pass stays above that k."""
        k = 1e300
        for _ in range(6):
            k = min(k, 2 * log_labelings(k) / scale / scale)
        return k if k < 1e300 else math.inf

    profile = score.profile()
    targets, m = Targets(profile, 1.0), profile.n_samples
    rademacher = math.sqrt(2 * log_labelings(m) / m)
    functions = bounds.FunctionClass(output_range=1.0, fat_shattering=fat_shattering)
    return _from_fat_shattering(targets, functions, Charge()) | {
        "1.9a": Theorem(_any_margin(targets, rademacher, 1.0, empirical=False)),
        "voting": Theorem(partial(on_grid, profile, rademacher, FRACTIONS, empirical=False)),
    }
