"""What a certificate needs to know of rows on Dask, as counts from each partition."""

import functools
import math
import operator
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.class_limits import Tally, class_counts, summed_limits
from softmargin._guarantees.holdout.losses import (
    RowwiseProbe,
    checked_target,
    predictions,
    row_losses,
)
from softmargin._runtime.arrays import Floats
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.checksums import ChangedRows
from softmargin._runtime.cluster.collections import partitions
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._runtime.cluster.selection import order_statistics


def total(values: list[Any]) -> Any:
    return functools.reduce(operator.add, values)


def labels_in(rows: Partitions) -> dict[Any, int]:
    """The rows of each class, in the classes' order."""
    counts = rows.apply(_class_counts).reduce(total)
    if len({isinstance(label, str) for label in counts}) > 1:
        raise ValueError("y mixes text with other values. Convert it to one type.")
    return dict(sorted(counts.items()))


@dataclass(frozen=True)
class Sample:
    """Rows with checked targets, and either their classes' counts or their median."""

    rows: Partitions
    classes: dict[Any, int]
    median: float = math.nan

    @classmethod
    def of(cls, X: Any, y: Any, *, regression: bool) -> "Sample":
        rows = partitions(X, y).transformed(_with_checked_target, regression)
        if not regression:
            return cls(rows, labels_in(rows))
        middle = (rows.n_rows - 1) // 2, rows.n_rows // 2
        low, high = order_statistics(rows.apply(_target).kept_if_small(8 * rows.n_rows), middle)
        return cls(rows, {}, low / 2 + high / 2)

    def baseline(self, tolerance: float | None) -> float:
        """The error rate of always answering the most common class, or the median."""
        n = self.rows.n_rows
        if tolerance is None:
            return (n - max(self.classes.values())) / n
        return self.rows.apply(_target).map(_n_beyond, tolerance, self.median).reduce(sum) / n


@dataclass(frozen=True)
class Trial:
    """How a model did on `n` rows. A regressor's `losses` stay on the workers."""

    claim: Claim
    n: int
    n_errors: int
    tolerance: float | None = None
    tally: Tally | None = None
    losses: Pieces | None = None

    @classmethod
    def of(cls, model: Any, claim: Claim, rows: Partitions) -> "Trial":
        n = rows.n_rows
        if not claim.regression:
            tally = rows.apply(_tally, model, claim).reduce(total)
            return cls(claim, n, tally.misses.total(), tally=tally)
        losses = rows.apply(_losses, model, claim).kept_if_small(8 * n)
        tolerance, allowed = claim.tolerance, n
        if tolerance is None:
            allowed, tolerance = claim.allowed_misses(n), math.inf
            if allowed >= 0:
                (tolerance,) = order_statistics(losses, [n - 1 - allowed])
        trial = cls(claim, n, 0, tolerance, losses=losses)
        # The claim rests on this one count, even if a lost partition came back rounded otherwise.
        if (n_errors := trial.n_wrong(tolerance)) > max(allowed, 0):
            raise ChangedRows("The model's predictions changed when they were computed again.")
        return replace(trial, n_errors=n_errors)

    def n_wrong(self, tolerance: float | None) -> int:
        if self.losses is None:
            return self.n_errors
        return int(self.losses.map(_n_beyond, tolerance, 0.0).reduce(sum))

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is better. Hold-outs differ a little in size, so their counts do not compare."""
        bound = self.claim.bound(self.n_errors, self.n)
        if self.claim.balanced and self.tally is not None:
            return -summed_limits(self.claim.limits(self.tally, self.tally)), bound
        return self.tolerance or 0.0, bound


def _with_checked_target(part: Part, regression: bool) -> Part:
    return replace(part, y=checked_target(part.y, regression=regression))


def _class_counts(part: Part) -> Counter[Any]:
    is_text = part.y.dtype == object  # which sorts slowly
    return Counter(part.y.tolist() if is_text else class_counts(part.y))


def _target(part: Part) -> Floats:
    return part.y


def _n_beyond(values: Floats, tolerance: float, center: float) -> int:
    return int(np.count_nonzero(np.abs(values - center) > tolerance))


def _predicted(part: Part, model: Any, claim: Claim) -> Any:
    probe = RowwiseProbe(part.X, len(part.y))
    predicted = predictions(model.predict, part.X, len(part.y))
    probe.check(model.predict, predicted, regression=claim.regression)
    return predicted


def _tally(part: Part, model: Any, claim: Claim) -> Tally:
    return Tally.of(part.y, _predicted(part, model, claim))


def _losses(part: Part, model: Any, claim: Claim) -> Floats:
    return row_losses(claim, _predicted(part, model, claim), part.y)
