"""The job of `softmargin fit --scheduler`. Importing this needs no Dask."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn.exceptions import FitFailedWarning

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS
from softmargin._runtime.dask_input import require_dask
from softmargin._tables.cells.values import counted, numbers
from softmargin._tables.reading import DETECT, Reading
from softmargin._workflow import choices, fitting
from softmargin._workflow.choices import Options
from softmargin._workflow.data.cluster_paths import matching_files
from softmargin._workflow.data.likely_groups import likely_group_notes
from softmargin._workflow.data.review import column_summary, odd_cells, without_cell_warnings
from softmargin._workflow.data.target import CLASSIFICATION, REGRESSION, Sample
from softmargin._workflow.models import make_estimator
from softmargin._workflow.record import fit_account
from softmargin._workflow.table_model import TableModel

if TYPE_CHECKING:
    from softmargin._workflow.data.cluster_files import Classes, Source

_LABELS_FOR_THE_TASK = 100_000
_REVIEWED_ROWS = 10_000
_MODELS = (None, "nystrom", "linear", "svc", "svr", "ridge")
OnProgress = Callable[[str, float], None]


def fit_on_cluster(
    pattern: Path,
    target: str | None,
    scheduler: str,
    options: Options,
    on_progress: OnProgress = lambda stage, share: None,
    *,
    refused: dict[str, Any] | None = None,
    reading: Reading = DETECT,
) -> tuple[TableModel, dict[str, Any]]:
    """As `fit_dataset`, for Parquet files. `refused` has the values of flags that have no place."""
    _check_flags(options, reading, refused or {})
    require_dask("--scheduler")
    from softmargin._runtime.cluster.connection import connected
    from softmargin._workflow.data.cluster_files import Source

    matching_files(pattern)  # a mistyped name is worth no cluster
    on_progress("Connecting", 0.0)
    with connected(scheduler), without_cell_warnings():
        warnings.simplefilter("ignore", FitFailedWarning)  # the certificate has it as a note
        on_progress("Reading", 0.0)
        return _fit(Source.of(pattern, target, reading), options, on_progress)


def _check_flags(options: Options, reading: Reading, refused: dict[str, Any]) -> None:
    choices.check_options(options, has_unlabeled=False)
    for_text = {
        f"--{name.replace('_', '-')}": value
        for name, value in asdict(reading).items()
        if name not in ("decimal", "dates")
    }
    own = {
        "--group": options.group,
        "--exact": options.exact or None,
        f"--certificate {options.method}": options.method != "holdout" or None,
    }
    for flag, value in (refused | for_text | own).items():
        if value is not None:
            raise ValueError(f"{flag} cannot be used with --scheduler.")
    if options.model not in _MODELS:
        raise ValueError(f"--scheduler fits --model nystrom or linear, not {options.model}.")


def _fit(
    source: "Source", options: Options, on_progress: OnProgress
) -> tuple[TableModel, dict[str, Any]]:
    from softmargin._guarantees.holdout.cluster_holdout import fit_certified_on_cluster
    from softmargin._workflow.cluster_learner import ClusterLearner
    from softmargin._workflow.data.cluster_files import with_classes, with_quantities

    digests = source.digests()
    rows, target, classes = source.labeled_rows(), source.layout.target, None
    labels = rows.transformed(_labels_alone).sample(_LABELS_FOR_THE_TASK, options.seed).y
    task, guessed = choices.chosen_task(labels.to_series(), target, options)
    if task == CLASSIFICATION:
        rows, classes = with_classes(rows, target)
    else:
        rows = with_quantities(rows, target)
    model, notes = _model(options, task)
    settings = choices.chosen_settings(options, model, task, False, rows.n_rows)
    estimator = make_estimator(model, task, settings, options.seed)
    progress = fitting._over_all_fits(on_progress, N_HOLDOUTS, options.method)
    claim = _claim(options, task, classes)
    fit = fit_certified_on_cluster(
        ClusterLearner(estimator, tuple(settings), guessed, options.seed, progress),
        *(rows, None, claim),
        method=options.method,
        random_state=options.seed,
        balanced=options.balanced,
    )

    pipeline, n_unlabeled = fit.model.pipeline_, source.n_rows - rows.n_rows
    rows_used = fit.certificate.predictor.rpartition(" fitted on ")[2]
    predictor = f"{type(estimator).__name__} with its preprocessing fitted on {rows_used}"
    certificate = Sample(None, None, n_unlabeled, {}, []).qualified(fit.certificate)
    first = rows.take(np.arange(min(rows.n_rows, rows.sample_size)))  # a group's rows lie together
    doubts = likely_group_notes(first.X, first.y, task == CLASSIFICATION, None)
    doubts = [f"{doubt} That needs a fit without --scheduler." for doubt in doubts]
    certificate = replace(certificate, predictor=predictor, notes=(*doubts, *certificate.notes))
    if n_unlabeled:
        notes.append(f"Left out {counted(n_unlabeled, 'row')} with no label.")
    spellings, layout = {}, source.layout
    by_class: dict[str, Any] = {}
    if classes is not None:
        spellings = classes.spellings
        by_class = {
            "classes": [spellings[key] for key in pipeline.classes_.astype(str)],
            "class_counts": {spellings[key]: n for key, n in sorted(classes.counts.items())},
        }
        texts = pl.Series(list(spellings.values()))
        layout = replace(layout, labels=texts.filter(numbers(texts).is_null()).to_list())
    paid = tuple(pipeline.classes_.tolist()) if "recall" in certificate.limits else ()
    account = fit_account(
        task=task,
        rows=rows.n_rows,
        unlabeled_rows=n_unlabeled,
        target=target,
        model=model,
        settings=fit.model.settings_,
        columns=column_summary(pipeline[0]),
        notes=[*source.notes, *notes, *_first_cells(source, pipeline[0]), *fit.model.notes_],
        options=options,
        positive=certificate.limits.get("positive"),
        n_claims=replace(claim, classes=paid).n_claims,
        **by_class,
    )
    saved = CertifiedFit(pipeline, certificate, _fingerprints=fit._fingerprints)
    return TableModel(saved, layout, spellings, digests), account


def _labels_alone(part: Any) -> Any:
    return replace(part, X=None)


def _model(options: Options, task: str) -> tuple[str, list[str]]:
    if options.model == "linear" and task == REGRESSION:
        raise ValueError(
            "With --scheduler, --model linear is for classes. For a linear regression, give "
            "--model nystrom --set kernel=linear."
        )
    if options.model in ("linear", "nystrom"):
        return options.model, []
    kind = "NystromRidge" if task == REGRESSION else "NystromSVC"
    return "nystrom", [f"On a cluster the model is {kind}, a low-rank kernel machine."]


def _claim(options: Options, task: str, classes: "Classes | None") -> Claim:
    """In the model's own labels, which may be integers."""
    if classes is None:
        return choices.chosen_claim(options, task, {})
    claim, labels = choices.chosen_claim(options, task, classes.spellings), classes.labels
    spellings = {labels[key]: spelling for key, spelling in classes.spellings.items()}
    voice = replace(claim.voice, spellings=spellings)
    return replace(claim, positive=labels.get(claim.positive), voice=voice)


def _first_cells(source: "Source", encoder: Any) -> list[str]:
    path, first, n_rows = source.spans[0]
    data = source.read((path, first, n_rows := min(n_rows, _REVIEWED_ROWS)))
    try:
        notes = [*data.notes, *odd_cells(encoder, data)]
    except ValueError as error:  # these rows may be unlike the rest, which is no reason to fail
        notes = [str(error)]
    return [f"In the first {n_rows:,} rows of {path.name}: {note}" for note in notes]
