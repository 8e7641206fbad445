"""The job of `softmargin margins`."""

from typing import Any

import numpy as np

from softmargin._auto.models import REGRESSION
from softmargin._guarantees.margins.bound_table import MarginBounds
from softmargin._guarantees.margins.distribution import Margins, margins
from softmargin._guarantees.margins.margin_table import margin_bounds
from softmargin._tables.cells.values import shown
from softmargin._workflow.data.dataset import Dataset, about
from softmargin._workflow.data.review import without_cell_warnings
from softmargin._workflow.data.target import labeled_sample
from softmargin._workflow.table_model import TableModel


def margins_of_dataset(
    model: TableModel, data: Dataset, *, confidence: float, tolerance: float | None
) -> tuple[Margins, MarginBounds, dict[str, Any]]:
    """The margins and their bounds on the training rows, and an account of those as plain data."""
    if model.task != REGRESSION and tolerance is not None:
        raise ValueError("--tolerance is for regression, but this is a classifier.")
    has_default = tolerance is None and getattr(model.certificate, "method", "") == "margin"
    if model.task == REGRESSION and not (tolerance or has_default):
        raise ValueError("A regression model needs a --tolerance above 0, fixed beforehand.")
    with about(data.path), without_cell_warnings():
        notes, data = model.cell_notes(data), model.prepared(data)
        sample = labeled_sample(data, model.task)
        y = sample.y if model.task == REGRESSION else _as_classes(sample.y, model)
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


def _as_classes(labels: Any, model: TableModel) -> Any:
    """Labels in text as the model's own classes, which may be integers."""
    own = model.estimator.classes_
    classes = dict(zip(model.keys_of(own), own, strict=True))
    if unknown := sorted(set(labels) - classes.keys()):
        raise ValueError(f"the model has no class {shown(unknown[0])}, so that row has no margin.")
    return np.array([classes[label] for label in labels])
