"""The one path from labeled rows to a certified model: split, fit, count, and issue the claim."""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags

from softmargin._guarantees import wording
from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit, kernel_against
from softmargin._guarantees.column_checks import with_column_checks
from softmargin._guarantees.columns import called
from softmargin._guarantees.dependence.findings import Findings
from softmargin._guarantees.dependence.fingerprints import fingerprints
from softmargin._guarantees.dependence.seeding import seed_from
from softmargin._guarantees.dependence.time_check import followed_clock, past_and_latest
from softmargin._guarantees.dependence.time_order import Clock
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.input_checks import check_fit, unknown_classes
from softmargin._guarantees.holdout.issuing import issue, weaker, with_findings, withhold
from softmargin._guarantees.holdout.leaks import unfitted_copy
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS, generator
from softmargin._guarantees.holdout.training import Learner, balance, deployed, is_refusal
from softmargin._guarantees.holdout.transfer import UNLABELED_SOURCE, Transfer, checked_unlabeled
from softmargin._guarantees.holdout.trial import Trial
from softmargin._guarantees.margins.all_rows import fit_on_all_rows
from softmargin._guarantees.margins.evidence.history import holdout_history
from softmargin._guarantees.notes import Kind, Note, Withheld, warning
from softmargin._guarantees.wording import (
    FIXED_BEFOREHAND,
    NO_REFIT,
    model_name,
    source_of,
)
from softmargin._runtime.arrays import Mask
from softmargin.bounds._display import percent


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
    findings: Findings,
    claim: Claim,
    *,
    method: str = "holdout",
    X_unlabeled: Any = None,
    random_state: Any = 0,
    name: str | None = None,
) -> Outcome:
    """`fit_certified` on examined rows. The certificate calls the model `name`."""
    rows, is_plain = findings.rows, method == "holdout" and X_unlabeled is None
    check_fit(estimator, rows.grouped(findings.given), claim, method, X_unlabeled is not None)
    if X_unlabeled is not None:
        X_unlabeled = checked_unlabeled(X_unlabeled, rows.sample().X, method, claim.regression)
    if (rows.groups is not None or findings.twin_sets is not None) and not is_plain:
        findings = findings.withholding(wording.needs_plain_holdout(claim.voice))
    seed = seed_from(rows, random_state, findings.unused)
    if method == "holdout":
        candidates, notes = _candidates(estimator, findings, claim, findings.splits(seed))
        outcome = _hold_out(estimator, findings, candidates, notes, X_unlabeled, name)
    else:
        every_row = rows.sample().grouped(None)
        fit, tuner = fit_on_all_rows(estimator, every_row, method, claim, generator(seed), name)
        outcome, notes = Outcome(fit, tuner), []
        candidates = _to_check(estimator, findings, claim, fit.certificate, seed)
        if any(each.trial.uses_counter for each in candidates):
            findings = findings.withholding(wording.uses_counter(_titles(findings.counters)))
    certificate = _checked(outcome.fit.certificate, estimator, findings, candidates, notes)
    record = fingerprints(outcome.fit.model, rows, findings.given, findings.subjects)
    fit = replace(outcome.fit, certificate=certificate, _fingerprints=record)
    return replace(outcome, fit=with_column_checks(fit, rows, claim))


def _to_check(
    estimator: Any, findings: Findings, claim: Claim, certificate: Certificate, seed: int
) -> list[Candidate]:
    """A method without hold-outs fits one all the same, if the findings call for its errors."""
    if not (findings.withheld or findings.clocks or findings.counters):
        return []
    claim = replace(claim, tolerance=certificate.tolerance, miss_rate=None, per_class=False)
    return _candidates(estimator, findings, claim, findings.splits(seed), first_only=True)[0]


def _checked(
    certificate: Certificate,
    estimator: Any,
    findings: Findings,
    candidates: list[Candidate],
    notes: list[str],
) -> Certificate:
    """The certificate, withheld if the findings or the order of the errors call for that."""
    trials, reason = [each.trial for each in candidates], findings.withheld
    if not reason and (clock := followed_clock(findings.clocks, trials, trained_on_these=True)):
        reason, trials = _measured_forward(estimator, findings.rows, clock, trials)
    if reason:
        certificate = withhold(certificate, reason, trials, notes)
    elif any(each.uses_counter for each in trials):
        note = warning(
            f"The model uses {_titles(findings.counters)}, which only numbers the rows. So a row "
            "also counts as wrong if it would be under a new row's number. Leave that column out."
        )
        certificate = replace(certificate, notes=(note, *certificate.notes))
    return with_findings(certificate, findings)


def _measured_forward(
    estimator: Any, rows: Source, clock: Clock, trials: list[Trial]
) -> tuple[Withheld, list[Trial]]:
    claim = trials[0].claim
    reason, split = (
        wording.follows_time(called(clock.name), claim.voice),
        past_and_latest(clock, rows),
    )
    try:
        forward = _fit_and_test(unfitted_copy(estimator), rows, claim, *split)
    except ValueError as error:
        if not is_refusal(error):
            raise
        return reason.flattered(), trials
    estimated = (
        f"from fitting on the earliest {forward.n_training:,} rows and testing on the latest "
        f"{forward.trial.n_rows:,}"
    )
    return replace(reason, estimated=estimated), [forward.trial]


def _titles(columns: Sequence[Clock]) -> str:
    return wording.joined([called(each.name) for each in columns])


def _hold_out(
    estimator: Any,
    findings: Findings,
    candidates: list[Candidate],
    notes: list[str],
    X_unlabeled: Any,
    name: str | None,
) -> Outcome:
    rows, winner = findings.rows, min(candidates, key=lambda each: each.trial.rank)
    best, columns, transfer = winner.trial, winner.kernel_columns, None
    best.require_rowwise()

    model, claim, assumptions = best.model, best.claim, [source_of(rows.unit)]
    share = f"{winner.n_training:,} of {rows.n_rows:,} rows"
    if rows.groups is not None:
        share += f" ({rows.n_units - best.n_rows:,} of {rows.n_units:,} {rows.unit}s)"
    if X_unlabeled is not None:
        model = unfitted_copy(estimator)
        rows.only(np.arange(rows.n_rows)).fit(model)
        transfer = Transfer.between(best.model, columns, model, X_unlabeled, claim)
        share, columns, notes = f"all {rows.n_rows:,} rows", None, [transfer.describe(), *notes]
        assumptions.append(UNLABELED_SOURCE)
    elif not claim.regression:
        notes = [*unknown_classes(model, rows.class_counts), *notes]
    issued = functools.partial(
        issue,
        method="holdout" if transfer is None else "disagreement",
        predictor=f"{name or model_name(model)} fitted on {share}",
        unit=rows.unit,
        assumptions=(*assumptions, FIXED_BEFOREHAND, NO_REFIT),
        notes=notes,
        bound=None if transfer is None else transfer.bound,
    )
    trials = [each.trial for each in candidates]
    certificate = issued(best, trials, baseline=rows.baseline(best.tolerance))
    if findings.twin_sets is not None:
        apart = {id(each): _without_twins(each, findings) for each in candidates}
        own = apart[id(winner)]
        others = issued(own, list(apart.values()), baseline=rows.baseline(own.tolerance))
        certificate = _despite_twins(certificate, others)
    history = None if isinstance(model, Learner) else holdout_history(model)
    fit = CertifiedFit(deployed(model), certificate, columns, history)
    return Outcome(fit, model, winner, transfer)


def _despite_twins(every_row: Certificate, others: Certificate) -> Certificate:
    """The weaker limit, and both estimates: independent rows have twins by chance too."""
    worse = weaker(every_row, others)
    if every_row.tolerance != others.tolerance:
        return worse
    note = Note(f"On rows with no twin in training, the estimate is {percent(others.estimate)}.")
    return replace(worse, estimate=every_row.estimate, notes=(*worse.notes, note))


def _without_twins(candidate: Candidate, findings: Findings) -> Trial:
    """At least one row is tested, which at worst gives a limit near 1."""
    kept, trial = findings.without_twins(candidate.held_out, candidate.training), candidate.trial
    rows = findings.rows.only(kept if len(kept) else candidate.held_out[:1])
    return Trial.of(trial.model, trial.claim, rows, findings.counters)


def _candidates(
    estimator: Any,
    findings: Findings,
    claim: Claim,
    splits: Sequence[tuple[Any, Any]],
    *,
    first_only: bool = False,
) -> tuple[list[Candidate], list[str]]:
    """A model for each split that can be fitted, and a note on any that cannot.

    A split may lack a class or a category. It then forfeits its share of delta.
    """
    rows, counters = findings.rows, findings.counters
    if claim.balanced:
        balance(unfitted_copy(estimator))  # refuse a model without weights before any fit
    candidates, failures = [], []
    for training, held_out in splits:
        model = unfitted_copy(estimator)
        try:
            candidates.append(_fit_and_test(model, rows, claim, training, held_out, counters))
            if first_only:
                return candidates, []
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
    warnings.warn(message, FitFailedWarning, stacklevel=4)
    return candidates, [Note(message, kind=Kind.FAILED_SPLITS)]


def _fit_and_test(
    model: Any,
    rows: Source,
    claim: Claim,
    training: Any,
    held_out: Any,
    counters: Sequence[Clock] = (),
) -> Candidate:
    columns = None
    if isinstance(rows, LocalRows) and get_tags(model).input_tags.pairwise:
        columns = np.isin(np.arange(rows.n_rows), training)
        rows, training = replace(rows, X=kernel_against(rows.X, columns)), np.flatnonzero(columns)
    seen = rows.only(training)
    if not claim.regression:
        claim = claim.for_classes(seen.class_counts)
    seen.fit(model, balanced=claim.balanced)
    trial = Trial.of(model, claim, rows.only(held_out), counters)
    return Candidate(trial, training, held_out, seen.n_rows, columns)
