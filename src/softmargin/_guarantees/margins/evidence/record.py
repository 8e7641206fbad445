"""All that the theorems may know of a fitted model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softmargin._guarantees.margins.evidence.histogram import Histogram
from softmargin._predictors.functions import Layer
from softmargin._runtime.arrays import Floats
from softmargin.bounds import FunctionClass
from softmargin.bounds._slacks import MarginProfile


@dataclass(frozen=True)
class Pooled:
    """What stands in for rows that are too many to hold."""

    counts: Floats  # of the rows at each of the score's margins
    trace: float
    cosines: Histogram | None = None  # of a linear classifier, at its ball's offset


@dataclass(frozen=True)
class _Judged:
    """A score on the rows that it is judged on.

    `margins` are yᵢ f(xᵢ), or tolerance − |f(xᵢ) − yᵢ| for a regressor. Where the rows are
    `pooled`, these are the points of a grid, and any `diagonal` holds only its largest entry.
    """

    margins: Floats
    pooled: Pooled | None = field(default=None, kw_only=True)

    @property
    def n_samples(self) -> int:
        return len(self.margins) if self.pooled is None else round(self.pooled.counts.sum())

    @property
    def n_errors(self) -> int:
        wrong = self.margins <= 0
        return int(np.sum(wrong if self.pooled is None else self.pooled.counts[wrong]))

    def profile(self, norm: float = 1.0) -> MarginProfile:
        """Of the margins divided by `norm`, unless that is 0."""
        return MarginProfile(self.margins / (norm or 1.0), self.pooled and self.pooled.counts)


@dataclass(frozen=True)
class _JudgedInSpace(_Judged):
    diagonal: Floats  # ‖φ(xᵢ)‖², or ‖xᵢ‖² for a network

    @property
    def trace(self) -> float:
        return float(self.diagonal.sum()) if self.pooled is None else self.pooled.trace


@dataclass(frozen=True)
class Coefficients:
    """Those of a kernel expansion, Σⱼ aⱼ k(·, xⱼ)."""

    total: float  # Σ|aⱼ|
    n_rows: int | None  # that hold the counted rows and every center; None if they lack a center


@dataclass(frozen=True)
class LinearScore(_JudgedInSpace):
    """⟨w, φ(x)⟩ + b."""

    weight_norm: float
    intercept: float | None  # None if the model cannot have one, and not if it happens to be 0
    max_diagonal: float | None  # over all inputs, if that is known
    n_features: int | None  # None for a kernel
    coefficients: Coefficients | None = None  # if training limits their 1-norm


@dataclass(frozen=True)
class NetworkScore(_JudgedInSpace):
    column_squares: Floats  # the sum over the rows, for each feature
    layers: list[Layer]  # the last has one output
    is_relu: bool  # or else tanh


@dataclass(frozen=True)
class VoteScore(_Judged):
    """Its margins lie between −1 and 1."""

    n_features: int
    depth: int | None  # None unless the hypotheses are trees of a limited depth


@dataclass(frozen=True)
class DeclaredScore(_Judged):
    """The user says that it is one of `functions`."""

    functions: FunctionClass


Score = LinearScore | NetworkScore | VoteScore | DeclaredScore


@dataclass(frozen=True)
class Count:
    """The rows that may be support vectors of the exact optimum, or why that is not known."""

    n_support: int = 0
    score_error: float = 0.0
    tube: float | None = None  # a regressor's bound is for misses of more than this
    failure: str | None = None


@dataclass(frozen=True)
class Choices:
    """What was, or may have been, chosen by looking at the rows.

    `n_classes` counts the settings tried that change the function class. The support vector count
    also depends on those that only steer training, so it has fields of its own.
    """

    n_classes: int = 1
    n_settings: int = 1
    voids: tuple[str, ...] = ()
    voids_count: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()  # beyond having been fixed in advance

    def __and__(self, other: "Choices") -> "Choices":
        return Choices(
            self.n_classes * other.n_classes,
            self.n_settings * other.n_settings,
            self.voids + other.voids,
            self.voids_count + other.voids_count,
            self.conditions + other.conditions,
        )


@dataclass(frozen=True)
class Evidence:
    """`scores` has one entry, one a class, or with `by_pairs` one a pair: (0, 1), (0, 2), ..."""

    n_samples: int
    classes: Any  # None for a regressor
    absent_classes: list[Any]
    tolerance: float | None
    by_pairs: bool
    scores: list[Score]
    count: Count | None
    choices: Choices
