"""Testing one model on held-out rows, and keeping only the counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from softmargin._guarantees.dependence.table import with_column_moved
from softmargin._guarantees.dependence.time_order import Clock
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.class_limits import Tally, summed_limits
from softmargin._guarantees.holdout.losses import RowwiseProbe, predictions, row_losses
from softmargin._guarantees.holdout.sources import LocalRows, Results, Source, n_beyond, total
from softmargin._runtime.arrays import Floats
from softmargin._runtime.sklearn_private import safe_indexing

_BYTES_PER_ROW, _N_PROBES = 24, 300


@dataclass(frozen=True)
class Answers:
    """What a model predicted for one part of the rows, and whether a running number had a say."""

    predicted: Any
    losses: Floats
    tally: Tally | None
    probe: RowwiseProbe
    uses_counter: bool


@dataclass(frozen=True)
class Trial:
    """How `model` did on `rows`. `tolerance` is the claim's, or the one that these rows certify."""

    model: Any
    claim: Claim
    rows: Source
    answers: Results
    n_errors: int
    tolerance: float | None = None
    tally: Tally | None = None

    @classmethod
    def of(cls, model: Any, claim: Claim, rows: Source, counters: Sequence[Clock] = ()) -> Self:
        """A row is also wrong if it would be with the `counters` that new rows will have."""
        n = rows.n_rows
        answers = rows.apply(_answers, model, claim, counters).kept_if_small(_BYTES_PER_ROW * n)
        if not claim.regression:
            tally = answers.map(getattr, "tally").reduce(total)
            n_right = tally.rows.total() - tally.misses.total()
            return cls(model, claim, rows, answers, n - n_right, tally=tally)
        losses, tolerance, allowed = answers.map(getattr, "losses"), claim.tolerance, n
        if tolerance is None:
            allowed, tolerance = claim.allowed_misses(n), math.inf
            if allowed >= 0:
                (tolerance,) = rows.order_statistics(losses, [n - 1 - allowed])
        n_errors = n_beyond(losses, tolerance)
        if n_errors > max(allowed, 0):  # Dask lost a partition, and it came back different
            raise ValueError("The model's predictions changed when they were computed again.")
        return cls(model, claim, rows, answers, n_errors, tolerance)

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    @property
    def uses_counter(self) -> bool:
        return bool(self.answers.map(getattr, "uses_counter").reduce(any))

    def n_wrong(self, tolerance: float | None) -> int:
        """The number of errors at another trial's tolerance."""
        if tolerance is None or tolerance == self.tolerance:
            return self.n_errors
        return n_beyond(self.answers.map(getattr, "losses"), tolerance)

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Lower is better. In regression the median loss breaks ties."""
        rate = self.n_errors / self.n_rows
        if self.tally is not None:
            limits = self.claim.limits(self.tally, self.tally) if self.claim.balanced else {}
            return -summed_limits(limits), rate
        losses = self.answers.map(getattr, "losses")
        (median,) = self.rows.order_statistics(losses, [(self.n_rows - 1) // 2])
        return rate if self.claim.miss_rate is None else self.tolerance or 0.0, median

    def require_rowwise(self) -> None:
        """Refuse a model whose prediction for a row depends on the other rows."""
        self.answers.map(_check_rowwise, self.model, self.claim.regression).reduce(list)


def _answers(part: LocalRows, model: Any, claim: Claim, counters: Sequence[Clock]) -> Answers:
    probe, later = RowwiseProbe(part.X, part.n_rows), _renumbered(part.X, part.n_rows, counters)
    predicted = counted = predictions(model.predict, part.X, part.n_rows)
    losses, readable = row_losses(claim, predicted, part.y), part.readable
    again = _other_predictions(model, later, predicted) if counters else None
    if again is not None:
        other_losses = row_losses(claim, again, part.y)
        counted = np.where(other_losses > losses, again, predicted)
        losses = np.maximum(losses, other_losses)
    if part.unreadable is not None:
        losses[part.unreadable] = np.inf if claim.regression else 1.0
    tally = None if claim.regression else Tally.of(part.y[readable], counted[readable])
    return Answers(predicted, losses, tally, probe, again is not None)


def _renumbered(X: Any, n_rows: int, counters: Sequence[Clock]) -> Any:
    for counter in counters:
        order = np.random.default_rng(0).permutation(n_rows)
        X = with_column_moved(X, counter.at, order, counter.span)
    return X


def _other_predictions(model: Any, X: Any, before: Any) -> Any:
    """None if a sample of them is as before, or the model only looks known numbers up."""
    some = np.arange(min(len(before), _N_PROBES))
    try:
        first = predictions(model.predict, safe_indexing(X, some), len(some))
    except (LookupError, ValueError):
        return None
    if first.dtype.kind == "f" and np.allclose(first, before[some], rtol=1e-6, atol=0):
        return None
    return None if (first == before[some]).all() else predictions(model.predict, X, len(before))


def _check_rowwise(answers: Answers, model: Any, regression: bool) -> None:
    answers.probe.check(model.predict, answers.predicted, regression=regression)
