"""The jobs of `softmargin predict`, `certify` and `margins`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin

from softmargin._guarantees.bound_table import MarginBounds
from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.holdout import certify
from softmargin._guarantees.margin_distribution import Margins, margins
from softmargin._guarantees.margin_table import margin_bounds
from softmargin._tables.cells import shown
from softmargin._workflow.dataset import Dataset, about, column_position
from softmargin._workflow.review import odd_cells, without_cell_warnings
from softmargin._workflow.table_model import TableModel, file_digest
from softmargin._workflow.target import REGRESSION, labeled_sample

_ROWS_AT_ONCE = 20_000


def predict_dataset(
    model: TableModel,
    data: Dataset,
    *,
    proba: bool,
    keep: list[str],
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
) -> tuple[pl.DataFrame, list[str]]:
    """A row of answers for each row of the data, and notes."""
    if proba and not hasattr(model.fit.model, "predict_proba"):
        raise ValueError(
            "This model gives no probabilities. --proba needs one fitted with --model svc or "
            "nu-svc, and without --set probability=false."
        )
    with about(data.path):
        notes = odd_cells(model.fit.model[0], data)
        positions = dict.fromkeys(column_position(name, data.written.columns) for name in keep)
    parts, n_rows = [], len(data.lines)
    with without_cell_warnings():
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            on_progress("Predicting", start / n_rows)
            parts.append(_answers(model, data.X[start : start + _ROWS_AT_ONCE], proba))
    answers = pl.concat(parts)
    kept = [data.written.to_series(position) for position in positions]
    if clash := [cells.name for cells in kept if cells.name in answers.columns]:
        raise ValueError(f"--keep {shown(clash[0])}: the output has its own column of that name.")
    return pl.DataFrame([*kept, *answers]), [*data.notes, *notes]


def _answers(model: TableModel, X: Any, proba: bool) -> pl.DataFrame:
    predicted = model.fit.predict(X)
    if model.task == REGRESSION:
        columns = {"prediction": predicted}
        if model.fit.certificate.tolerance != np.inf:
            columns["lower"], columns["upper"] = model.fit.predict_interval(X).T
        return pl.DataFrame(columns)
    columns = {"prediction": [model.spellings[key] for key in predicted.astype(str)]}
    if proba:
        pipeline = model.fit.model
        names = [f"probability_{model.spellings[key]}" for key in pipeline.classes_.astype(str)]
        columns |= zip(names, pipeline.predict_proba(X).T, strict=True)
    return pl.DataFrame(columns)


class _AnsweringInText(ClassifierMixin, BaseEstimator):
    """A fresh file may have a label that is no integer, and that row must count as an error."""

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self.classes_ = pipeline.classes_.astype(str)

    def predict(self, X: Any) -> Any:
        return self.pipeline.predict(X).astype(str)


def certify_dataset(
    model: TableModel,
    data: Dataset,
    *,
    confidence: float,
    tolerance: float | None,
    miss_rate: float | None,
) -> tuple[Certificate, dict[str, Any]]:
    """A certificate from fresh rows, and an account of them as plain data."""
    if model.task != REGRESSION and (tolerance, miss_rate) != (None, None):
        raise ValueError(
            "--tolerance and --miss-rate are for regression, but this is a classifier."
        )
    with about(data.path), without_cell_warnings():
        notes = odd_cells(model.fit.model[0], data)
        if model.training_digest is not None and model.training_digest == file_digest(data.path):
            raise ValueError(
                "the model was fitted on this very file, so a certificate from it would be false. "
                "Give rows that played no part in the fit."
            )
        sample = labeled_sample(data, model.task)
        certificate = certify(
            model.fit if model.task == REGRESSION else _AnsweringInText(model.fit.model),
            sample.X,
            sample.y,
            confidence=confidence,
            tolerance=tolerance,
            miss_rate=miss_rate,
        )
    certificate = dataclasses.replace(certificate, predictor=model.fit.certificate.predictor)
    return sample.qualified(certificate), {
        "task": model.task,
        "rows": len(sample.y),
        "unlabeled_rows": sample.n_unlabeled,
        "target": data.layout.target,
        "notes": [*data.notes, *sample.notes, *notes],
    }


def margins_of_dataset(
    model: TableModel, data: Dataset, *, confidence: float, tolerance: float | None
) -> tuple[Margins, MarginBounds, dict[str, Any]]:
    """The margins and their bounds on the training rows, and an account of those as plain data."""
    if model.task != REGRESSION and tolerance is not None:
        raise ValueError("--tolerance is for regression, but this is a classifier.")
    has_default = tolerance is None and model.fit.certificate.method == "margin"
    if model.task == REGRESSION and not (tolerance or has_default):
        raise ValueError("A regression model needs a --tolerance above 0, fixed beforehand.")
    with about(data.path), without_cell_warnings():
        notes = odd_cells(model.fit.model[0], data)
        sample = labeled_sample(data, model.task)
        y = sample.y if model.task == REGRESSION else _as_classes(sample.y, model.fit.model)
        found = margins(model.fit, sample.X, y, tolerance=tolerance)
        table = margin_bounds(model.fit, sample.X, y, confidence=confidence, tolerance=tolerance)
    account = {
        "task": model.task,
        "rows": len(y),
        "unlabeled_rows": sample.n_unlabeled,
        "target": data.layout.target,
        "notes": [*data.notes, *sample.notes, *notes],
    }
    return found, table, account


def _as_classes(labels: Any, pipeline: Any) -> Any:
    """Labels in text as the model's own classes, which may be integers."""
    classes = dict(zip(pipeline.classes_.astype(str).tolist(), pipeline.classes_, strict=True))
    if unknown := sorted(set(labels) - classes.keys()):
        raise ValueError(f"the model has no class {shown(unknown[0])}, so that row has no margin.")
    return np.array([classes[label] for label in labels])
