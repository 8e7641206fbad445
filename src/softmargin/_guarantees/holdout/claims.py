"""The claims that a certificate will make, and the share of delta that each gets."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from softmargin._guarantees.holdout.class_limits import (
    Tally,
    class_limits,
    is_imbalanced,
)
from softmargin._guarantees.wording import Voice
from softmargin.bounds import binomial_holdout

DEFAULT_MISS_RATE = 0.1


@dataclass(frozen=True)
class Claim:
    """Everything that is fixed before any held-out row is looked at.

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
        wanted = self.per_class
        if wanted is None:
            wanted = self.positive is None and is_imbalanced(counts)
        return replace(self, classes=tuple(counts) if wanted else ())

    def bound(self, n_errors: int, n_rows: int) -> float:
        return binomial_holdout(n_errors=n_errors, n_samples=n_rows, delta=self.delta).upper_bound

    def limits(self, tally: Tally, pooled: Tally) -> dict[str, Any]:
        name = self.voice.label
        return class_limits(self.bound, self.classes, self.positive, tally, pooled, name)

    def allowed_misses(self, n: int) -> int:
        """The most misses in `n` rows that still certify the miss rate; -1 if 0 is too many."""
        assert self.miss_rate is not None
        return bisect.bisect_right(range(n + 1), self.miss_rate, key=lambda k: self.bound(k, n)) - 1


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
