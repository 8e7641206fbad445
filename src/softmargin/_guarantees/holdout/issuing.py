"""From the counts of one or more trials to a certificate."""

import math
from collections.abc import Callable, Sequence

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.holdout import cautions
from softmargin._guarantees.holdout.sources import total
from softmargin._guarantees.holdout.trial import Trial


def issue(
    best: Trial,
    trials: Sequence[Trial],
    *,
    baseline: float,
    method: str,
    predictor: str,
    unit: str,
    assumptions: tuple[str, ...],
    notes: Sequence[str],
    bound: Callable[[int, int], float] | None = None,
) -> Certificate:
    """Certify the model of `best`, which is one of `trials`.

    `bound(n_errors, n_rows)` replaces the binomial bound where the claim is for another model.
    """
    claim, n, tolerance = best.claim, best.n_rows, best.tolerance
    # The winner's own rate is biased low, so every trial counts.
    estimate = sum(each.n_wrong(tolerance) for each in trials) / sum(each.n_rows for each in trials)
    if claim.miss_rate is None:
        upper_bound = (bound or claim.bound)(best.n_errors, n)
    else:
        upper_bound = 1.0 if tolerance == math.inf else claim.miss_rate
    limits, found = {}, []
    if best.tally is not None:
        pooled = total([each.tally for each in trials])
        limits = claim.limits(best.tally, pooled)
        found += cautions.about_classes(
            claim, best.tally, pooled, unit, has_limits=bool(limits), advises=bound is None
        )
    if claim.miss_rate is not None and tolerance == math.inf:
        found.append(cautions.why_no_tolerance(claim, claim.miss_rate, n, unit))
    else:
        found += cautions.weaknesses(claim, n, unit, upper_bound, estimate, baseline, limits)
    if method == "holdout" and estimate > upper_bound:
        found.append(
            "The estimate exceeds the limit because it is the mean of all the splits' models, "
            "and this one did best."
        )
    return Certificate(
        upper_bound=upper_bound,
        estimate=estimate,
        baseline=baseline,
        confidence=claim.confidence,
        tolerance=tolerance,
        method=method,
        predictor=predictor,
        unit=unit,
        n_units=n,
        limits=limits,
        assumptions=assumptions,
        notes=(*found, *notes),
    )
