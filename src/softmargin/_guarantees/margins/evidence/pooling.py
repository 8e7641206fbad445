"""Evidence from rows on Dask: each partition gathers its own, and sends only counts and sums."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softmargin._guarantees.margins.evidence.histogram import Histogram
from softmargin._guarantees.margins.evidence.record import (
    Choices,
    Evidence,
    LinearScore,
    NetworkScore,
    Pooled,
    Score,
)
from softmargin._guarantees.margins.theorems.balls import cosines, linear_ball
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.collections import partitions


@dataclass(frozen=True)
class _Held:
    """One partition's evidence, with a size that Dask can see."""

    evidence: Evidence

    def __sizeof__(self) -> int:
        return sum(2 * score.margins.nbytes for score in self.evidence.scores)


def pooled_evidence(X: Any, y: Any, gather: Callable[[Any, Any], Evidence]) -> Evidence:
    """`gather(X, y)` gives the evidence of some rows in memory.

    There is no count of support vectors, which needs the duality gap on all the rows at once.
    """
    rows = partitions(X, y)
    held = rows.apply(_gather, gather).kept_if_small(rows.n_bytes)
    evidence = held.map(_pool).reduce(_merge)
    if evidence.classes is None or evidence.absent_classes:
        return evidence
    if not isinstance(evidence.scores[0], LinearScore):
        return evidence
    # The constant that stands for the intercept is chosen by the trace, so this is a second pass.
    balls = [(ball.norm, ball.offset) for ball in map(linear_ball, evidence.scores)]
    found = held.map(_cosines, balls).reduce(_merge_cosines)
    scores = [
        replace(score, pooled=replace(score.pooled, cosines=each))
        for score, each in zip(evidence.scores, found, strict=True)
    ]
    return replace(evidence, scores=scores)


def _gather(part: Part, gather: Callable[[Any, Any], Evidence]) -> _Held:
    return _Held(gather(part.X, part.y))


def _pool(held: _Held) -> Evidence:
    def pooled(score: Score) -> Score:
        # A regressor's grid is one of residuals, whose squares some theorems add up.
        histogram = Histogram.of(score.margins, origin=held.evidence.tolerance or 0.0)
        trace = score.trace if isinstance(score, LinearScore | NetworkScore) else 0.0
        return _with_rows(score, histogram, trace, [score])

    return replace(held.evidence, scores=list(map(pooled, held.evidence.scores)), count=None)


def _with_rows(score: Any, histogram: Histogram, trace: float, sources: list[Any]) -> Score:
    changes: dict[str, Any] = {"margins": histogram.values}
    if isinstance(score, LinearScore | NetworkScore):
        changes["diagonal"] = np.array([max(each.diagonal.max(initial=0) for each in sources)])
    if isinstance(score, LinearScore):  # equal but for rounding
        changes["weight_norm"] = max(each.weight_norm for each in sources)
        changes["coefficients"] = None  # no partition can tell that the centers are among the rows
    if isinstance(score, NetworkScore):
        changes["column_squares"] = sum(each.column_squares for each in sources)
    return replace(score, pooled=Pooled(histogram.counts, trace), **changes)


def _merge(shares: list[Evidence]) -> Evidence:
    def merged(*scores: Any) -> Score:
        histogram = Histogram.merged(Histogram(s.margins, s.pooled.counts) for s in scores)
        return _with_rows(scores[0], histogram, sum(s.pooled.trace for s in scores), list(scores))

    def reasons(kind: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(why for each in shares for why in getattr(each.choices, kind)))

    first = shares[0]
    return replace(
        first,
        n_samples=sum(each.n_samples for each in shares),
        absent_classes=[
            label
            for label in first.absent_classes
            if all(label in each.absent_classes for each in shares)
        ],
        scores=list(map(merged, *(each.scores for each in shares))),
        choices=Choices(
            max(each.choices.n_classes for each in shares),
            max(each.choices.n_settings for each in shares),
            *map(reasons, ("voids", "voids_count", "conditions")),
        ),
    )


def _cosines(held: _Held, balls: list[tuple[float, float]]) -> list[Histogram]:
    scores: list[Any] = held.evidence.scores
    return [Histogram.of(cosines(score, *ball)) for score, ball in zip(scores, balls, strict=True)]


def _merge_cosines(shares: list[list[Histogram]]) -> list[Histogram]:
    return list(map(Histogram.merged, zip(*shares, strict=True)))
