"""The job of `softmargin fit`."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sklearn.exceptions import FitFailedWarning

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout import N_HOLDOUTS, fit_certified
from softmargin._runtime.deadline import Deadline
from softmargin._tables.cells import shown
from softmargin._workflow.dataset import Dataset, about
from softmargin._workflow.learner import ClassLearner, QuantityLearner
from softmargin._workflow.models import DEFAULT_MODELS, ESTIMATORS, make_estimator
from softmargin._workflow.review import column_summary, odd_cells, without_cell_warnings
from softmargin._workflow.table_model import TableModel
from softmargin._workflow.target import (
    CLASSIFICATION,
    REGRESSION,
    check_learnable,
    could_be_either,
    given_labels,
    labeled_sample,
    likely_task,
)

# Under --max-time, the rest is kept for checking the winner and saving it.
_FITTING_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user fixed before any row was seen."""

    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    confidence: float = 0.95
    tolerance: float | None = None
    miss_rate: float | None = None
    seed: int = 0


def fit_dataset(
    data: Dataset,
    options: Options,
    deadline: Deadline,
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
) -> tuple[TableModel, dict[str, Any]]:
    """The model, and an account of it as plain data."""
    with about(data.path):
        task, guessed = _task(given_labels(data).drop_nulls(), data.layout.target, options)
        sample = labeled_sample(data, task)
        doubts = check_learnable(sample, task, data.layout.target)
    model = options.model or DEFAULT_MODELS[task]
    estimator = make_estimator(model, task, options.settings, options.seed)
    seconds = _FITTING_SHARE * deadline.remaining / N_HOLDOUTS
    learner = (QuantityLearner if task == REGRESSION else ClassLearner)(
        estimator,
        fixed=tuple(options.settings),
        guessed_task=guessed,
        seed=options.seed,
        seconds=seconds if seconds < math.inf else None,
        on_progress=_over_all_splits(on_progress),
    )
    with about(data.path), without_cell_warnings():
        warnings.simplefilter("ignore", FitFailedWarning)  # the certificate has it as a note
        winner = fit_certified(
            learner,
            sample.X,
            sample.y,
            confidence=options.confidence,
            tolerance=options.tolerance,
            miss_rate=options.miss_rate,
            random_state=options.seed,
        )
        pipeline = winner.model.pipeline_
        cells = odd_cells(pipeline[0], data)
    predictor = winner.certificate.predictor.replace(
        type(learner).__name__, f"{type(estimator).__name__} with its preprocessing"
    )
    certificate = sample.qualified(dataclasses.replace(winner.certificate, predictor=predictor))
    account = {
        "task": task,
        "rows": len(sample.y),
        "unlabeled_rows": sample.n_unlabeled,
        "target": data.layout.target,
        "model": model,
        "settings": winner.model.settings_,
        "columns": column_summary(pipeline[0]),
        "notes": [*data.notes, *sample.notes, *doubts, *cells, *winner.model.notes_],
    }
    if task == CLASSIFICATION:
        account["classes"] = [sample.spellings[key] for key in winner.model.classes_]
    return TableModel(CertifiedFit(pipeline, certificate), data.layout, sample.spellings), account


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


def _over_all_splits(on_progress: Callable[[str, float], None]) -> Callable[[str, float], None]:
    """Turn the progress of each fit, which starts at 0, into that of the whole job."""
    begun = 0

    def report(stage: str, share: float) -> None:
        nonlocal begun
        begun += share == 0
        on_progress(f"Split {begun} of {N_HOLDOUTS}: {stage}", (begun - 1 + share) / N_HOLDOUTS)

    return report
