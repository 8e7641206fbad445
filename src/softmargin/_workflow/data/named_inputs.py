"""A file's cells as the typed columns that a scikit-learn pipeline takes."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from softmargin._tables.cells.values import feature_text, numbers, shown
from softmargin._workflow.data.dataset import Dataset
from softmargin._workflow.data.review import require_columns


def text_columns(model: Any, names: Any = None) -> list[str]:
    """Of the model's columns, or of these `names`, those that a step takes as text."""
    names = np.asarray(getattr(model, "feature_names_in_", []) if names is None else names, object)
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "transformers_"):
        found = []
        for _, step, chosen in model.transformers_:
            chosen = np.atleast_1d(names[chosen] if isinstance(chosen, slice) else chosen)
            if len(chosen):
                found += text_columns(step, chosen if chosen.dtype.kind in "OU" else names[chosen])
        return found
    if hasattr(model, "steps"):  # only steps that keep the columns as they are come before those
        return [name for _, step in model.steps for name in text_columns(step, names)]
    if hasattr(model, "vocabulary_"):
        return list(map(str, names))
    pairs = zip(names, getattr(model, "categories_", []), strict=False)
    return [str(name) for name, levels in pairs if isinstance(levels[0], str)]


def typed_columns(data: Dataset, names: list[str], texts: Collection[str]) -> pl.DataFrame:
    """The `texts` as they are written, and the other `names` as numbers, with null for a gap."""
    require_columns(data, names)
    columns = {}
    for name in names:
        cells = data.X.to_series(data.X.columns.index(name)).alias("").cast(pl.String)
        columns[name] = cells.replace("", None) if name in texts else numbers(cells)
        if (unread := columns[name].is_null() & feature_text(cells).is_not_null()).any():
            row = unread.arg_true()[0]
            raise ValueError(
                f"line {data.lines[row]}, column {shown(name)}: the model needs a number, "
                f"not {shown(cells[row])}."
            )
    return pl.DataFrame(columns)
