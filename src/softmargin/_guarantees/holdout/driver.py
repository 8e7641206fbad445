"""The one path from labeled rows to a certified model: split, fit, count, and issue the claim."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags

from softmargin._guarantees.certified_fit import CertifiedFit, kernel_against
from softmargin._guarantees.column_checks import with_column_checks
from softmargin._guarantees.dependence.fingerprints import fingerprints
from softmargin._guarantees.dependence.repeats import repeat_notes
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.input_checks import check_fit, unknown_classes
from softmargin._guarantees.holdout.issuing import issue
from softmargin._guarantees.holdout.leaks import unfitted_copy
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS, generator
from softmargin._guarantees.holdout.training import Learner, balance, deployed, is_refusal
from softmargin._guarantees.holdout.transfer import UNLABELED_SOURCE, Transfer, checked_unlabeled
from softmargin._guarantees.holdout.trial import Trial
from softmargin._guarantees.margins.all_rows import fit_on_all_rows
from softmargin._guarantees.margins.evidence.history import holdout_history
from softmargin._guarantees.notes import Kind, Note
from softmargin._guarantees.wording import (
    FIXED_BEFOREHAND,
    NO_REFIT,
    ONLY_LABELED,
    model_name,
    source_of,
)
from softmargin._runtime.arrays import Mask


@dataclass(frozen=True)
class Candidate:
    """One split's model. For rows in memory, `training` and `held_out` are their positions."""

    trial: Trial
    training: Any
    held_out: Any
    n_training: int
    kernel_columns: Mask | None

    @property
    def predicted(self) -> Any:
        return self.trial.answers.map(getattr, "predicted").reduce(np.concatenate)


@dataclass(frozen=True)
class Outcome:
    """The certified model, and how it was reached.

    `learner` is the fitted clone of the estimator: the winner, the fit on all rows, or the fit on
    the pilot share. There is a `winner` unless the method is "margin" or "support".
    """

    fit: CertifiedFit
    learner: Any
    winner: Candidate | None = None
    transfer: Transfer | None = None

    @property
    def pilot(self) -> Mask | None:
        """Marks the pilot share, if the method needed one."""
        return (self.fit._history or {}).get("pilot")

    @property
    def n_claims(self) -> int:
        return self.winner.trial.claim.n_claims if self.winner else 1


def fit_and_certify(
    estimator: Any,
    rows: Source,
    claim: Claim,
    *,
    method: str = "holdout",
    X_unlabeled: Any = None,
    random_state: Any = 0,
    name: str | None = None,
    notes: Sequence[str] = (),
) -> Outcome:
    """`fit_certified` on checked rows. The certificate calls the model `name`, and has `notes`."""
    check_fit(estimator, rows, claim, method, X_unlabeled is not None)
    if X_unlabeled is not None:
        X_unlabeled = checked_unlabeled(X_unlabeled, rows.sample().X, method, claim.regression)
    if method == "holdout":
        outcome = _hold_out(estimator, rows, claim, X_unlabeled, random_state, name)
    else:
        random = generator(random_state)
        outcome = Outcome(*fit_on_all_rows(estimator, rows.sample(), method, claim, random, name))
    model, certificate = outcome.fit.model, outcome.fit.certificate
    notes = [*repeat_notes(model, rows, claim), *notes, *certificate.notes]
    certificate = replace(certificate, notes=(*notes, *[ONLY_LABELED] * bool(rows.n_unlabeled)))
    fit = replace(outcome.fit, certificate=certificate, _fingerprints=fingerprints(model, rows))
    return replace(outcome, fit=with_column_checks(fit, rows, claim))


def _hold_out(
    estimator: Any,
    rows: Source,
    claim: Claim,
    X_unlabeled: Any,
    random_state: Any,
    name: str | None,
) -> Outcome:
    candidates, notes = _candidates(estimator, rows, claim, random_state)
    winner = min(candidates, key=lambda each: each.trial.rank)
    best, columns, transfer = winner.trial, winner.kernel_columns, None
    best.require_rowwise()

    model, assumptions = best.model, [source_of(rows.unit)]
    share = f"{winner.n_training:,} of {rows.n_rows:,} rows"
    if rows.groups is not None:
        share += f" ({rows.n_units - best.n_rows:,} of {rows.n_units:,} groups)"
    if X_unlabeled is not None:
        model = unfitted_copy(estimator)
        rows.only(np.arange(rows.n_rows)).fit(model)
        transfer = Transfer.between(best.model, columns, model, X_unlabeled, claim)
        share, columns, notes = f"all {rows.n_rows:,} rows", None, [transfer.describe(), *notes]
        assumptions.append(UNLABELED_SOURCE)
    elif not claim.regression:
        notes = [*unknown_classes(model, rows.class_counts), *notes]
    certificate = issue(
        best,
        [each.trial for each in candidates],
        baseline=rows.baseline(best.tolerance),
        method="holdout" if transfer is None else "disagreement",
        predictor=f"{name or model_name(model)} fitted on {share}",
        unit=rows.unit,
        assumptions=(*assumptions, FIXED_BEFOREHAND, NO_REFIT),
        notes=notes,
        bound=None if transfer is None else transfer.bound,
    )
    history = None if isinstance(model, Learner) else holdout_history(model)
    fit = CertifiedFit(deployed(model), certificate, columns, history)
    return Outcome(fit, model, winner, transfer)


def _candidates(
    estimator: Any, rows: Source, claim: Claim, random_state: Any
) -> tuple[list[Candidate], list[str]]:
    """A model for each split that can be fitted, and a note on any that cannot.

    A split may lack a class or a category. It then forfeits its share of delta.
    """
    splits = rows.splits(random_state)
    if claim.balanced:
        balance(unfitted_copy(estimator))  # refuse a model without weights before any fit
    candidates, failures = [], []
    for training, held_out in splits:
        model = unfitted_copy(estimator)
        try:
            candidates.append(_fit_and_test(model, rows, claim, training, held_out))
        except ValueError as error:
            if not is_refusal(error):
                error.add_note("A row number in this message counts within a split, not within X.")
                raise
            failures.append(error)
    if not candidates:
        failures[0].add_note(
            f"All {N_HOLDOUTS} splits of fit_certified failed. A row number in this message "
            "counts within a split, not within X."
        )
        raise failures[0]
    if not failures:
        return candidates, []
    message = (
        f"{len(failures)} of the {N_HOLDOUTS} splits failed, which leaves the bound valid but "
        f"may flatter the estimate: {str(failures[0]).strip().partition(chr(10))[0]}"
    )
    warnings.warn(message, FitFailedWarning, stacklevel=5)
    return candidates, [Note(message, kind=Kind.FAILED_SPLITS)]


def _fit_and_test(
    model: Any, rows: Source, claim: Claim, training: Any, held_out: Any
) -> Candidate:
    columns = None
    if isinstance(rows, LocalRows) and get_tags(model).input_tags.pairwise:
        columns = np.isin(np.arange(rows.n_rows), training)
        rows, training = replace(rows, X=kernel_against(rows.X, columns)), np.flatnonzero(columns)
    seen = rows.only(training)
    if not claim.regression:
        claim = claim.for_classes(seen.class_counts)
    seen.fit(model, balanced=claim.balanced)
    trial = Trial.of(model, claim, rows.only(held_out))
    return Candidate(trial, training, held_out, seen.n_rows, columns)
