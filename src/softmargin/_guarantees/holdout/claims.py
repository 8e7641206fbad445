"""From the errors on one or more hold-outs to a certificate: the claims, and what each costs."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.holdout import cautions
from softmargin._guarantees.holdout.class_limits import (
    Tally,
    class_limits,
    is_imbalanced,
    summed_limits,
)
from softmargin._guarantees.wording import Voice
from softmargin._runtime.arrays import Floats
from softmargin.bounds import binomial_holdout

DEFAULT_MISS_RATE = 0.1


@dataclass(frozen=True)
class Claim:
    """All that is fixed before a held-out row is looked at.

    A classifier has neither `tolerance` nor `miss_rate`, and a regressor has one of them.
    `n_candidates` models compete, so each is charged that share of 1 − `confidence`, and divides
    it equally among its `n_claims`. `per_class` is None for "where the classes are imbalanced".
    """

    confidence: float
    tolerance: float | None
    miss_rate: float | None
    n_candidates: int
    per_class: bool | None = False
    positive: Any = None
    balanced: bool = False
    classes: tuple[Any, ...] = ()  # those whose recall is paid for
    no_label: Any = None  # stands for a label that could not be read: an error, but in no class
    voice: Voice = field(default_factory=Voice)

    @property
    def regression(self) -> bool:
        return self.tolerance is not None or self.miss_rate is not None

    @property
    def n_claims(self) -> int:
        """The error, each recall, and the specificity. The sensitivity is one of the recalls."""
        if self.positive is None:
            return 1 + len(self.classes)
        return 2 + len({*self.classes, self.positive})

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / (self.n_candidates * self.n_claims)

    def for_classes(self, counts: Mapping[Any, int]) -> Self:
        """One candidate's claims, from the rows of each class in its own training split.

        The held-out labels must have no say: the number of claims would then depend on the very
        rows that test them.
        """
        counts = {label: count for label, count in counts.items() if label != self.no_label}
        wanted = self.per_class
        if wanted is None:
            wanted = self.positive is None and is_imbalanced(counts)
        return replace(self, classes=tuple(counts) if wanted else ())

    def in_a_class(self, y: Any) -> Any:
        """An index for the rows whose label could be read."""
        return slice(None) if self.no_label is None else y != self.no_label

    def tally(self, y: Any, predicted: Any) -> Tally | None:
        rows = self.in_a_class(y)
        return None if self.regression else Tally.of(y[rows], predicted[rows])

    def bound(self, n_errors: int, n_rows: int) -> float:
        return binomial_holdout(n_errors=n_errors, n_samples=n_rows, delta=self.delta).upper_bound

    def limits(self, tally: Tally, pooled: Tally) -> dict[str, Any]:
        name = self.voice.label
        return class_limits(self.bound, self.classes, self.positive, tally, pooled, name)

    def rank(self, losses: Floats, tally: Tally | None = None) -> tuple[float, float]:
        """Lower is better. The median settles ties, as when no candidate has a tolerance."""
        if self.miss_rate is None:
            score = float(np.count_nonzero(losses > (self.tolerance or 0)))
        else:
            score = self.certified_tolerance(losses, self.miss_rate)
        if self.balanced and tally is not None:
            return -summed_limits(self.limits(tally, tally)), score
        return score, float(np.quantile(losses, 0.5, method="lower"))

    def allowed_misses(self, n: int, miss_rate: float | None = None) -> int:
        """The most misses in `n` rows that still certify the miss rate; -1 if 0 is too many."""
        rate = self.miss_rate if miss_rate is None else miss_rate
        assert rate is not None
        return bisect.bisect_right(range(n + 1), rate, key=lambda k: self.bound(k, n)) - 1

    def certified_tolerance(self, losses: Floats, miss_rate: float) -> float:
        """The (k+1)-th largest loss, where k is the most misses that `miss_rate` allows."""
        allowed = self.allowed_misses(len(losses), miss_rate)
        return math.inf if allowed < 0 else float(np.sort(losses)[len(losses) - 1 - allowed])


def checked_claim(
    regression: bool,
    confidence: Any,
    tolerance: Any,
    miss_rate: Any,
    n_candidates: int,
    *,
    per_class: Any = False,
    positive: Any = None,
    balanced: Any = False,
) -> Claim:
    confidence = _checked_share("confidence", confidence, example=0.95)
    for name, value in ("per_class", per_class), ("balanced", balanced):
        if not isinstance(value, bool | np.bool_ | None):
            raise ValueError(f"{name} must be True or False, not {value!r}.")
    if np.ndim(positive):
        raise ValueError(f"positive must be one label, not {positive!r}.")
    if not regression:
        if tolerance is not None or miss_rate is not None:
            raise ValueError(
                "tolerance and miss_rate are for regression, but this is a classifier."
            )
        if balanced and positive is None:
            per_class = True  # the winner is picked by its limits
        positive = positive.item() if isinstance(positive, np.generic) else positive
        return Claim(confidence, None, None, n_candidates, per_class, positive, bool(balanced))
    if per_class or balanced or positive is not None:
        raise ValueError(
            "per_class, positive and balanced are for classification, but this is a regressor."
        )
    if tolerance is None:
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
    weights: Floats | None = None,
    **others: Any,
) -> Certificate:
    """Certify the model that had `losses`, the best of the candidates that had `all_losses`.

    `y` and any `weights` of its rows give the baseline. `others` go to `issue_from_counts`.
    """
    tolerance = claim.tolerance
    if claim.miss_rate is not None:
        tolerance = claim.certified_tolerance(losses, claim.miss_rate)
    return issue_from_counts(
        claim,
        n=len(losses),
        n_errors=int(np.count_nonzero(losses > (tolerance or 0))),
        tolerance=tolerance,
        # The winner's own rate is biased low, so every candidate counts.
        estimate=float(np.mean(np.concatenate(all_losses) > (tolerance or 0))),
        baseline=baseline_error(y, tolerance, weights),
        **others,
    )


def issue_from_counts(
    claim: Claim,
    *,
    n: int,
    n_errors: int,
    tolerance: float | None,
    estimate: float,
    baseline: float,
    method: str,
    predictor: str,
    assumptions: tuple[str, ...],
    notes: Sequence[str],
    tally: Tally | None = None,
    pooled: Tally | None = None,
    unit: str = "row",
    bound: Callable[[int, int], float] | None = None,
) -> Certificate:
    """`tally` is the winner's on its `n` units, and `pooled` that of all the candidates.

    `bound` takes the place of `claim.bound`, where the claim is for another model.
    """
    if claim.miss_rate is None:
        upper_bound = (bound or claim.bound)(n_errors, n)
    else:
        upper_bound = 1.0 if tolerance == math.inf else claim.miss_rate
    limits, doubts = {}, []
    if tally is not None:
        limits = claim.limits(tally, pooled or tally)
        doubts = cautions.class_doubts(
            claim, tally, pooled or tally, unit, has_limits=bool(limits), advises=bound is None
        )
    if claim.miss_rate is not None and tolerance == math.inf:
        verdict = [cautions.why_no_tolerance(claim, claim.miss_rate, n, unit)]
    else:
        verdict = cautions.weaknesses(claim, n, unit, upper_bound, estimate, baseline, limits)
    if method == "holdout" and estimate > upper_bound:
        verdict.append(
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
        notes=(*doubts, *verdict, *notes),
    )


def baseline_error(y: Any, tolerance: float | None, weights: Floats | None = None) -> float:
    """The error rate of always answering the most common class, or the median."""
    if weights is not None:
        if tolerance is None:
            codes = np.unique(y, return_inverse=True)[1]
            wrong = codes != np.bincount(codes, weights).argmax()
        else:
            order = y.argsort()
            median = y[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]]
            wrong = np.abs(y - median) > tolerance
        return float(np.average(wrong, weights=weights))
    if tolerance is None:
        return float(len(y) - np.unique(y, return_counts=True)[1].max()) / len(y)
    return float(np.mean(np.abs(y - np.median(y)) > tolerance))
