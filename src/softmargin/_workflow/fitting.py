"""The job of `softmargin fit`."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout import N_HOLDOUTS, fit_certified
from softmargin._runtime.deadline import Deadline
from softmargin._tables.cells import shown
from softmargin._workflow.dataset import Dataset, about, read_for_model
from softmargin._workflow.learner import ClassLearner, PilotLearner, QuantityLearner
from softmargin._workflow.models import DEFAULT_MODELS, ESTIMATORS, make_estimator
from softmargin._workflow.review import column_summary, odd_cells, without_cell_warnings
from softmargin._workflow.table_model import TableModel, file_digest
from softmargin._workflow.target import (
    CLASSIFICATION,
    REGRESSION,
    Sample,
    check_learnable,
    could_be_either,
    given_labels,
    labeled_sample,
    likely_task,
    typed_labels,
)

# Under --max-time, the rest is kept for checking the winner and saving it.
_FITTING_SHARE = 0.9
# The count covers misses beyond the tube, and the solver's error needs room.
_TUBE_SHARE = 0.95


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user fixed before any row was seen."""

    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    method: str = "holdout"
    confidence: float = 0.95
    tolerance: float | None = None
    miss_rate: float | None = None
    seed: int = 0


def fit_dataset(
    data: Dataset,
    options: Options,
    deadline: Deadline,
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
    unlabeled: Path | None = None,
) -> tuple[TableModel, dict[str, Any]]:
    """The model, and an account of it as plain data."""
    with about(data.path):
        task, guessed = _task(given_labels(data).drop_nulls(), data.layout.target, options)
        sample = labeled_sample(data, task)
        doubts = check_learnable(sample, task, data.layout.target)
    model = options.model or DEFAULT_MODELS[task]
    settings = _settings_for_method(options, model, task, unlabeled is not None)
    estimator = make_estimator(model, task, settings, options.seed)
    fresh = None if unlabeled is None else read_for_model(unlabeled, data.layout)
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
        fit, learned = _certified(learner, sample, options, fresh)
        pipeline = fit.model
        cells = odd_cells(pipeline[0], data)
    if fresh is not None:
        with about(fresh.path), without_cell_warnings():
            cells += [f"{fresh.path}: {note}" for note in odd_cells(pipeline[0], fresh)]
    rows_used = fit.certificate.predictor.rpartition(" fitted on ")[2]
    predictor = f"{type(estimator).__name__} with its preprocessing fitted on {rows_used}"
    certificate = sample.qualified(dataclasses.replace(fit.certificate, predictor=predictor))
    account = {
        "task": task,
        "rows": len(sample.y),
        "unlabeled_rows": sample.n_unlabeled,
        "target": data.layout.target,
        "model": model,
        "settings": learned.settings_,
        "columns": column_summary(pipeline[0]),
        "notes": [*data.notes, *sample.notes, *doubts, *cells, *learned.notes_],
    }
    if task == CLASSIFICATION:
        account["classes"] = [sample.spellings[key] for key in pipeline.classes_.astype(str)]
    fit = dataclasses.replace(fit, certificate=certificate)
    return TableModel(fit, data.layout, sample.spellings, file_digest(data.path)), account


def _settings_for_method(
    options: Options, model: str, task: str, has_unlabeled: bool
) -> dict[str, Any]:
    """The fixed settings, or a refusal in the flags' own words."""
    flag = f"--certificate {options.method}"
    if has_unlabeled and (options.method != "holdout" or task == REGRESSION):
        raise ValueError("--unlabeled is for classification, with --certificate holdout.")
    if options.method != "holdout" and options.miss_rate is not None:
        raise ValueError(f"--miss-rate needs a hold-out. With {flag}, give --tolerance.")
    if options.method == "margin" and task == REGRESSION and not options.tolerance:
        raise ValueError(f"For regression, {flag} needs a --tolerance above 0.")
    if options.method == "support" and model not in ("svc", "svr"):
        raise ValueError(f"{flag} is for --model svc or svr, not {model}.")
    if options.method == "support" and options.tolerance:
        return {"epsilon": _TUBE_SHARE * options.tolerance} | options.settings
    return options.settings


def _certified(
    learner: Any, sample: Sample, options: Options, fresh: Dataset | None
) -> tuple[CertifiedFit, Any]:
    """The certified pipeline, and the fitted learner that chose its settings."""
    claim: dict[str, Any] = {
        "confidence": options.confidence,
        "tolerance": options.tolerance,
        "miss_rate": options.miss_rate,
        "method": options.method,
        "random_state": options.seed,
    }
    if options.method == "holdout":
        fit = fit_certified(learner, sample.X, sample.y, X_unlabeled=fresh and fresh.X, **claim)
        return CertifiedFit(fit.model.pipeline_, fit.certificate), fit.model
    learned: list[Any] = []
    y = typed_labels(sample.y) if isinstance(learner, ClassLearner) else sample.y
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        fit = fit_certified(
            PilotLearner(learner, lambda each: learned.append(each)), sample.X, y, **claim
        )
    # The notes of the pilot's own model are of no interest, as it is thrown away.
    learned[0].notes_ = list(dict.fromkeys(str(warning.message) for warning in caught))
    return fit, learned[0]


def _task(labels: pl.Series, target: str, options: Options) -> tuple[str, bool]:
    """The task, and whether it had to be guessed from the labels."""
    possible = list(ESTIMATORS[options.model]) if options.model else list(DEFAULT_MODELS)
    if options.tolerance is not None or options.miss_rate is not None:
        if REGRESSION not in possible:
            raise ValueError(
                f"--tolerance and --miss-rate are for regression, but --model {options.model} "
                "is a classifier."
            )
        return REGRESSION, False
    if len(possible) == 1:
        return possible[0], False
    if options.model is None and could_be_either(labels):
        raise ValueError(
            f"the target, {shown(target)}, holds {labels.n_unique()} different whole numbers. "
            "Pass --model svc if they are classes, or --model svr if they are quantities."
        )
    return likely_task(labels), True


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
