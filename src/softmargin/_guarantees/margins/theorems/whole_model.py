"""From each score's theorems to the model's: several classes, and the settings that were tried."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from softmargin import bounds
from softmargin._guarantees.margins.evidence.record import (
    Count,
    DeclaredScore,
    Evidence,
    Score,
    VoteScore,
)
from softmargin._guarantees.margins.theorems.charges import Charge, Theorem, inapplicable
from softmargin._guarantees.margins.theorems.classification import classification_theorems
from softmargin._guarantees.margins.theorems.declared import declared_theorems
from softmargin._guarantees.margins.theorems.regression import regression_theorems
from softmargin.bounds import Bound
from softmargin.bounds._support import SOURCE as COUNT_SOURCE

SUPPORT_COUNT = "support count"
# The most rows that any model's table has. One number for all keeps the shares of delta fixed
# even where a search may end in models of different kinds.
MOST_THEOREMS = 16


def model_theorems(evidence: Evidence) -> dict[str, Callable[[float], Bound]]:
    """Each theorem's bound on the model's error, as a function of delta."""
    if evidence.absent_classes:
        reason = f"Class {evidence.absent_classes[0]!r} has no rows here."
        return {"all": inapplicable("Any margin bound", reason).at}
    by_score = [score_theorems(score, evidence.tolerance) for score in evidence.scores]
    theorems: dict[str, Callable[[float], Bound]] = {
        name: partial(_combined, evidence, [each[name] for each in by_score])
        for name in sorted(by_score[0], key=_place)
    }
    if evidence.count is not None:
        theorems[SUPPORT_COUNT] = count_theorem(evidence, evidence.count).at
    assert len(theorems) <= MOST_THEOREMS
    return theorems


def score_theorems(score: Score, tolerance: float | None) -> dict[str, Theorem]:
    """`tolerance` is None for a classifier."""
    if isinstance(score, DeclaredScore):
        return declared_theorems(score, tolerance)
    if tolerance is None:
        return classification_theorems(score)
    assert not isinstance(score, VoteScore)
    return regression_theorems(score, tolerance)


def count_theorem(evidence: Evidence, count: Count) -> Theorem:
    if count.failure:
        return inapplicable(COUNT_SOURCE, count.failure)
    tolerance, tube = evidence.tolerance, count.tube
    if tube is not None and tolerance is not None and tolerance < tube:
        reason = f"It covers misses of more than {tube:.6g}: epsilon plus the solver's error."
        return inapplicable(COUNT_SOURCE, reason)
    formula = partial(
        bounds.support_vector_count,
        n_support=count.n_support,
        n_samples=evidence.n_samples,
        score_error=count.score_error if tube is None else 0.0,
    )
    terms = {"score_error": count.score_error}
    return Theorem(formula, Charge(1 / evidence.choices.n_settings, terms))


def _place(name: str) -> int:
    """The paper's results first, in its order."""
    return {"III": 0, "V": 1, "VI": 2, "VII": 3, "VIII": 4}.get(name.partition(".")[0], 5)


def _combined(evidence: Evidence, theorems: list[Theorem], delta: float) -> Bound:
    each = delta / (evidence.choices.n_classes * len(theorems))
    found = []
    for theorem in theorems:
        if (bound := theorem.at(each)).raw is None or len(theorems) == 1:
            return bound
        found.append(bound)
    rates = [bound.raw or 0.0 for bound in found]
    if evidence.by_pairs:
        matrix = np.zeros((len(evidence.classes),) * 2)
        matrix[np.triu_indices(len(matrix), 1)] = rates
        total = bounds.one_vs_one(error_rates=matrix + matrix.T)
    else:
        total = bounds.one_vs_rest(error_rates=rates)
    worst = found[int(np.argmax(rates))]
    terms = worst.terms | {"worst_machine": max(rates), "n_machines": float(len(found))}
    return replace(total, terms=terms, source=worst.source)
