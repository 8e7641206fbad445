"""The job of `softmargin fit`."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout.api import run_method, with_rows_reviewed
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.class_limits import class_counts
from softmargin._guarantees.holdout.driver import Outcome
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS, Groups, checked_groups
from softmargin._runtime.arrays import Indices
from softmargin._runtime.deadline import Deadline
from softmargin._tables.features.marks import unmarked
from softmargin._tables.reading import Reading
from softmargin._workflow import choices
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import Dataset, about, read_for_model
from softmargin._workflow.data.likely_groups import likely_group_notes
from softmargin._workflow.data.review import column_summary, odd_cells, without_cell_warnings
from softmargin._workflow.data.target import (
    CLASSIFICATION,
    REGRESSION,
    Sample,
    check_learnable,
    given_labels,
    labeled_sample,
    readable_rows,
    typed_labels,
)
from softmargin._workflow.learner import ClassLearner, PilotLearner, QuantityLearner
from softmargin._workflow.models import make_estimator
from softmargin._workflow.record import FitRecord, fit_account
from softmargin._workflow.table_model import TableModel, file_digest

# Under --max-time, the rest is kept for checking the winner and saving it.
_FITTING_SHARE = 0.9


def fit_dataset(
    data: Dataset,
    options: Options,
    deadline: Deadline,
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
    unlabeled: Path | None = None,
    *,
    reading: Reading | None = None,
    max_time: float | None = None,
) -> tuple[TableModel, dict[str, Any], FitRecord]:
    """The model, an account of it as plain data, and the record that a report draws on."""
    choices.check_options(options, unlabeled is not None)
    target, holds_out = data.layout.target, options.method == "holdout"
    with about(data.path):
        task, guessed = choices.chosen_task(given_labels(data).drop_nulls(), target, options)
        sample = labeled_sample(data, task, count_unreadable=holds_out)
        doubts = check_learnable(sample, task, target)
        claim = choices.chosen_claim(options, task, sample.spellings)
    if unlabeled is not None:
        claim = dataclasses.replace(claim, per_class=False)
    groups = checked_groups(sample.groups, len(sample.y))
    n_units = len(sample.y if groups is None else groups.names)
    model, model_notes = choices.chosen_model(options, task, len(sample.y), n_units)
    settings = choices.chosen_settings(options, model, task, unlabeled is not None, n_units)
    estimator = make_estimator(model, task, settings, options.seed)
    fresh = None
    if unlabeled is not None:
        fresh = read_for_model(unlabeled, data.layout, reading or Reading())
    n_fits = N_HOLDOUTS + (fresh is not None)
    seconds = _FITTING_SHARE * deadline.remaining / n_fits
    learner = (QuantityLearner if task == REGRESSION else ClassLearner)(
        estimator,
        fixed=tuple(settings),
        guessed_task=guessed,
        seed=options.seed,
        seconds=seconds if seconds < math.inf else None,
        on_progress=_over_all_fits(on_progress, n_fits, options.method),
    )
    with about(data.path), without_cell_warnings():
        warnings.simplefilter("ignore", FitFailedWarning)  # the certificate has it as a note
        outcome, learned = _certified(learner, sample, claim, groups, options, fresh)
        fit = _for_user(outcome.fit, type(estimator).__name__, sample, claim, groups)
        cells = odd_cells(fit.model[0], data)
    if fresh is not None:
        with about(fresh.path), without_cell_warnings():
            cells += [f"{fresh.path}: {note}" for note in odd_cells(fit.model[0], fresh)]
    account = fit_account(
        task=task,
        rows=len(sample.y),
        unlabeled_rows=sample.n_unlabeled,
        target=target,
        model=model,
        settings=learned.settings_,
        columns=column_summary(fit.model[0]),
        notes=[*model_notes, *data.notes, *sample.notes, *doubts, *cells, *learned.notes_],
        options=options,
        group=data.layout.group,
        n_groups=len(groups.names) if groups else None,
        n_claims=outcome.winner.claim.n_claims if outcome.winner else 1,
        **(_about_classes(fit, sample) if task == CLASSIFICATION else {}),
    )
    given = {"path": data.path, "options": options, "max_time": max_time}
    fitted = TableModel(fit, data.layout, sample.spellings, file_digest(data.path))
    return fitted, account, _record(outcome, learned, sample, groups, **given)


def _certified(
    learner: Any,
    sample: Sample,
    claim: Claim,
    groups: Groups | None,
    options: Options,
    fresh: Dataset | None,
) -> tuple[Outcome, Any]:
    """The certified pipeline, and the fitted learner that chose its settings."""
    how = options.method, groups, fresh and fresh.X, options.seed
    if options.method == "holdout":
        y, claim = choices.scored_target(sample, claim)
        outcome = run_method(learner, sample.X, y, claim, *how)
        fit = CertifiedFit(outcome.fit.model.pipeline_, outcome.fit.certificate)
        return dataclasses.replace(outcome, fit=fit), outcome.fit.model
    learned: list[Any] = []
    y = typed_labels(sample.y) if isinstance(learner, ClassLearner) else sample.y
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        pilot_learner = PilotLearner(learner, lambda each: learned.append(each))
        outcome = run_method(pilot_learner, sample.X, y, claim, *how)
    # The notes of the pilot's own model are of no interest, as it is thrown away.
    learned[0].notes_ = list(dict.fromkeys(str(warning.message) for warning in caught))
    return outcome, learned[0]


def _for_user(
    fit: CertifiedFit, name: str, sample: Sample, claim: Claim, groups: Groups | None
) -> CertifiedFit:
    """The fit under its estimator's name, with any doubts about the file's rows."""
    X, certificate = unmarked(sample.X), fit.certificate
    rows_used = certificate.predictor.rpartition(" fitted on ")[2]
    doubts = likely_group_notes(X, sample.y, not claim.regression, groups)
    certificate = dataclasses.replace(
        certificate,
        predictor=f"{name} with its preprocessing fitted on {rows_used}",
        notes=(*doubts, *certificate.notes),
    )
    fit = dataclasses.replace(fit, certificate=sample.qualified(certificate))
    return with_rows_reviewed(fit, X, sample.y, groups, claim)


def _about_classes(fit: CertifiedFit, sample: Sample) -> dict[str, Any]:
    spellings, counts = sample.spellings, class_counts(readable_rows(sample.X, sample.y)[1])
    return {
        "classes": [spellings[key] for key in fit.model.classes_.astype(str)],
        "class_counts": {spellings[key]: counts[key] for key in counts if key in spellings},
        "positive": fit.certificate.limits.get("positive"),
    }


def _record(
    outcome: Outcome, learned: Any, sample: Sample, groups: Groups | None, **given: Any
) -> FitRecord:
    winner, transfer = outcome.winner, outcome.transfer
    pilot = (outcome.fit._history or {}).get("pilot")
    training: Indices = np.arange(len(sample.y))
    if winner is not None and transfer is None:
        training = winner.training
    elif pilot is not None and outcome.fit.certificate.method == "support":
        training = training[~pilot]
    return FitRecord(
        **given,
        X=sample.X,
        y=sample.y,
        training=training,
        n_fitted=learned.n_fitted_ if winner else len(training),
        held_out=winner.scored if winner else None,
        predicted=winner.predicted if winner else None,
        pilot=pilot,
        groups=groups.codes if groups else None,
        n_unlabeled=transfer.n_unlabeled if transfer else None,
        n_disagreements=transfer.n_disagreements if transfer else None,
        tuning=learned.stages_,
    )


def _over_all_fits(
    on_progress: Callable[[str, float], None], n_fits: int, method: str
) -> Callable[[str, float], None]:
    """Turn the progress of each fit, which starts at 0, into that of the whole job."""
    begun = 0

    def report(stage: str, share: float) -> None:
        nonlocal begun
        begun += share == 0
        if method != "holdout":
            stage = f"Pilot rows: {stage}" if share < 1 else "Fitting"
        else:
            which = f"Split {begun} of {N_HOLDOUTS}" if begun <= N_HOLDOUTS else "All rows"
            stage = f"{which}: {stage}"
        on_progress(stage, (begun - 1 + share) / n_fits)

    return report
