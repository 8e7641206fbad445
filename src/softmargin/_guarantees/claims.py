"""From the losses on one or more hold-outs to a certificate: the statistics, and its wording."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from softmargin._guarantees.certificate import Certificate
from softmargin._runtime.arrays import Floats
from softmargin.bounds import binomial_holdout
from softmargin.bounds._display import percent_exact, percent_up

DEFAULT_MISS_RATE = 0.1
# A bound this far above the estimate says more about the sample's size than about the model.
_LOOSE = 0.1


@dataclass(frozen=True)
class Claim:
    """All that is fixed before a row is looked at.

    A classifier has neither `tolerance` nor `miss_rate`, and a regressor has one of them.
    `n_candidates` models compete, so each is charged that share of 1 − `confidence`.
    """

    confidence: float
    tolerance: float | None
    miss_rate: float | None
    n_candidates: int

    @property
    def regression(self) -> bool:
        return self.tolerance is not None or self.miss_rate is not None

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.n_candidates

    def bound(self, n_errors: int, n_rows: int) -> float:
        return binomial_holdout(n_errors=n_errors, n_samples=n_rows, delta=self.delta).upper_bound

    def rank(self, losses: Floats) -> tuple[float, float]:
        """Lower is better. The median settles ties, as when no candidate has a tolerance."""
        if self.miss_rate is None:
            score = float(np.count_nonzero(losses > (self.tolerance or 0)))
        else:
            score = self.certified_tolerance(losses, self.miss_rate)
        return score, float(np.quantile(losses, 0.5, method="lower"))

    def certified_tolerance(self, losses: Floats, miss_rate: float) -> float:
        """The (k+1)-th largest loss, where k is the most misses that `miss_rate` allows."""
        n = len(losses)
        allowed = bisect.bisect_right(range(n + 1), miss_rate, key=lambda k: self.bound(k, n)) - 1
        return math.inf if allowed < 0 else float(np.sort(losses)[n - 1 - allowed])


def checked_claim(
    regression: bool, confidence: Any, tolerance: Any, miss_rate: Any, n_candidates: int
) -> Claim:
    confidence = _checked_share("confidence", confidence, example=0.95)
    if not regression:
        if tolerance is not None or miss_rate is not None:
            raise ValueError(
                "tolerance and miss_rate are for regression, but this is a classifier."
            )
    elif tolerance is None:
        miss_rate = DEFAULT_MISS_RATE if miss_rate is None else miss_rate
        miss_rate = _checked_share("miss_rate", miss_rate, example=DEFAULT_MISS_RATE)
    elif miss_rate is not None:
        raise ValueError("Give tolerance or miss_rate, not both: one is certified from the other.")
    elif _is_number(tolerance) and 0 <= tolerance < math.inf:
        tolerance = float(tolerance)
    else:
        raise ValueError(f"tolerance must be a finite number of at least 0, not {tolerance!r}.")
    return Claim(confidence, tolerance, miss_rate, n_candidates)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _checked_share(name: str, value: Any, example: float) -> float:
    if not (_is_number(value) and 0 < 1 - value < 1):
        raise ValueError(
            f"{name} must lie strictly between 0 and 1, such as {example}, not {value!r}."
        )
    return float(value)


def issue(
    claim: Claim,
    losses: Floats,
    all_losses: Sequence[Floats],
    y: Any,
    *,
    method: str,
    predictor: str,
    assumptions: tuple[str, ...],
    notes: Sequence[str],
    bound: Callable[[int, int], float] | None = None,
) -> Certificate:
    """Certify the model that had `losses`, the best of the candidates that had `all_losses`.

    `bound` takes the place of `claim.bound`, where the claim is for another model.
    """
    n = len(losses)
    if claim.miss_rate is None:
        tolerance = claim.tolerance
        upper_bound = (bound or claim.bound)(int(np.count_nonzero(losses > (tolerance or 0))), n)
    else:
        tolerance = claim.certified_tolerance(losses, claim.miss_rate)
        upper_bound = claim.miss_rate if tolerance < math.inf else 1.0
    # The winner's own rate is biased low, so every candidate counts.
    estimate = float(np.mean(np.concatenate(all_losses) > (tolerance or 0)))
    baseline = baseline_error(y, tolerance)

    if claim.miss_rate is not None and tolerance == math.inf:
        verdict = [_why_no_tolerance(claim, claim.miss_rate, n)]
    else:
        verdict = _weaknesses(claim, n, upper_bound, estimate, baseline)
    return Certificate(
        upper_bound=upper_bound,
        estimate=estimate,
        baseline=baseline,
        confidence=claim.confidence,
        tolerance=tolerance,
        method=method,
        predictor=predictor,
        n_units=n,
        assumptions=assumptions,
        notes=(*verdict, *notes),
    )


def baseline_error(y: Any, tolerance: float | None) -> float:
    """The error rate of always answering the most common class, or the median."""
    if tolerance is None:
        return float(len(y) - np.unique(y, return_counts=True)[1].max()) / len(y)
    return float(np.mean(np.abs(y - np.median(y)) > tolerance))


def _why_no_tolerance(claim: Claim, miss_rate: float, n: int) -> str:
    if claim.bound(0, n) <= miss_rate:
        return "Too many of its predictions are NaN or infinite."
    needed = math.ceil(math.log(claim.delta) / math.log1p(-miss_rate))
    return (
        f"The data is too small: a miss rate of {percent_exact(miss_rate)} needs at least "
        f"{max(needed, n + 1):,} held-out rows, and there are {n:,}."
    )


def _weaknesses(
    claim: Claim, n: int, upper_bound: float, estimate: float, baseline: float
) -> list[str]:
    best_possible = claim.bound(0, n)
    if claim.miss_rate is None and 0 < baseline <= best_possible:
        return [
            f"The data is too small to support a claim: with {n:,} held out, even a model that "
            f"made no mistake would get {percent_up(best_possible)}, which does not beat the "
            "baseline."
        ]
    weaknesses = []
    if upper_bound >= baseline:
        weaknesses.append(
            "The bound does not beat the baseline, so it does not show that the model has "
            "learned anything."
        )
    if upper_bound - estimate > _LOOSE:
        weaknesses.append(
            f"The data is too small for a tight claim: with only {n:,} rows held out, the bound "
            "is far above the estimate."
        )
    return weaknesses
