"""The hold-out method: one model for each split, and a certificate for the best."""

import functools
import operator
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags

from softmargin._guarantees.certified_fit import CertifiedFit, kernel_against
from softmargin._guarantees.holdout.claims import Claim, issue
from softmargin._guarantees.holdout.class_limits import Tally, class_counts
from softmargin._guarantees.holdout.leaks import unfitted_copy
from softmargin._guarantees.holdout.losses import RowwiseProbe, predictions, row_losses
from softmargin._guarantees.holdout.sample_checks import unknown_classes
from softmargin._guarantees.holdout.splitting import (
    N_HOLDOUTS,
    Groups,
    Split,
    group_splits,
    row_splits,
)
from softmargin._guarantees.holdout.training import balance, train
from softmargin._guarantees.holdout.transfer import UNLABELED_SOURCE, Transfer
from softmargin._guarantees.margins.evidence.history import holdout_history
from softmargin._guarantees.wording import FIXED_BEFOREHAND, NO_REFIT, model_name, source_of
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.sklearn_private import safe_indexing


@dataclass(frozen=True)
class Candidate:
    """One split's model, its claims, and how it did on the rows that were `scored`."""

    model: Any
    claim: Claim
    training: Indices
    scored: Indices
    kernel_columns: Mask | None
    predicted: Any
    losses: Floats
    tally: Tally | None
    probe: RowwiseProbe

    @functools.cached_property
    def rank(self) -> tuple[float, float]:
        return self.claim.rank(self.losses, self.tally)


@dataclass(frozen=True)
class Outcome:
    fit: CertifiedFit
    winner: Candidate | None = None
    transfer: Transfer | None = None


def hold_out(
    estimator: Any,
    X: Any,
    y: Any,
    claim: Claim,
    groups: Groups | None,
    X_unlabeled: Any,
    random_state: Any,
) -> Outcome:
    """`fit_certified` for the method "holdout", once its input is checked."""
    if groups is None:
        unit, splits = "row", row_splits(len(y), random_state)
    else:
        unit, splits = "group", group_splits(groups, random_state)
    if claim.balanced:
        balance(unfitted_copy(estimator))  # a refusal is not the failure of a split
    best, all_losses, tallies, notes = _compete(estimator, X, y, claim, groups, splits)

    model, columns, transfer = best.model, best.kernel_columns, None
    rows, assumptions = f"{len(best.training):,} of {len(y):,} rows", [source_of(unit)]
    if groups is not None:
        rows += f" ({len(groups.names) - len(best.scored):,} of {len(groups.names):,} groups)"
    if X_unlabeled is not None:
        model = unfitted_copy(estimator).fit(safe_indexing(X, np.arange(len(y))), y)
        transfer = Transfer.between(best.model, columns, model, X_unlabeled, claim)
        rows, columns, notes = f"all {len(y):,} rows", None, [transfer.describe(), *notes]
        assumptions.append(UNLABELED_SOURCE)
    elif not claim.regression:
        notes = [*unknown_classes(model, y[claim.in_a_class(y)]), *notes]
    certificate = issue(
        best.claim,
        best.losses,
        all_losses,
        y,
        weights=None if groups is None else groups.row_weights(),
        method="holdout" if transfer is None else "disagreement",
        predictor=f"{model_name(model)} fitted on {rows}",
        assumptions=(*assumptions, FIXED_BEFOREHAND, NO_REFIT),
        notes=notes,
        tally=best.tally,
        pooled=functools.reduce(operator.add, tallies) if tallies else None,
        unit=unit,
        bound=transfer and transfer.bound,
    )
    return Outcome(
        CertifiedFit(model, certificate, columns, holdout_history(model)), best, transfer
    )


def _compete(
    estimator: Any, X: Any, y: Any, claim: Claim, groups: Groups | None, splits: list[Split]
) -> tuple[Candidate, list[Floats], list[Tally], list[str]]:
    """The winner, every candidate's losses and tally, and a note on any that failed."""
    best: Candidate | None = None
    all_losses, tallies, failures = [], [], []
    for split in splits:
        model = unfitted_copy(estimator)
        try:
            candidate = _fit_and_test(model, claim, X, y, groups, split)
        except ValueError as error:
            # A split may lack a class or a category. It forfeits its share of delta.
            failures.append(error)
            continue
        all_losses.append(candidate.losses)
        if candidate.tally is not None:
            tallies.append(candidate.tally)
        if best is None or candidate.rank < best.rank:
            best = candidate
    notes = failure_notes(failures, stacklevel=5)
    assert best is not None
    best.probe.check(best.model.predict, best.predicted, regression=claim.regression)
    return best, all_losses, tallies, notes


def failure_notes(failures: list[ValueError], stacklevel: int) -> list[str]:
    """Warn of the splits that failed, or raise the first one's error if all did."""
    if not failures:
        return []
    if len(failures) == N_HOLDOUTS:
        failures[0].add_note(
            f"All {N_HOLDOUTS} splits of fit_certified failed. A row number in this message "
            "counts within a split, not within X."
        )
        raise failures[0]
    note = (
        f"{len(failures)} of the {N_HOLDOUTS} splits failed, which leaves the bound valid but "
        f"may flatter the estimate: {str(failures[0]).strip().partition(chr(10))[0]}"
    )
    warnings.warn(note, FitFailedWarning, stacklevel=stacklevel + 1)
    return [note]


def _fit_and_test(
    model: Any, claim: Claim, X: Any, y: Any, groups: Groups | None, split: Split
) -> Candidate:
    (training, scored), columns = split, None
    if get_tags(model).input_tags.pairwise:
        columns = np.isin(np.arange(len(y)), training)
        X, training = kernel_against(X, columns), np.flatnonzero(columns)
    if not claim.regression:
        claim = claim.for_classes(class_counts(y[training]))
    codes = None if groups is None else groups.codes[training]
    train(model, safe_indexing(X, training), y[training], balanced=claim.balanced, groups=codes)
    X_test = safe_indexing(X, scored)
    probe = RowwiseProbe(X_test, len(scored))
    predicted = predictions(model.predict, X_test, len(scored))
    losses = row_losses(claim, predicted, y[scored])
    tally = claim.tally(y[scored], predicted)
    return Candidate(model, claim, training, scored, columns, predicted, losses, tally, probe)
