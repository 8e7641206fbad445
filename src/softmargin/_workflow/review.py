"""Telling the user how the columns were read, and which cells meant nothing to the model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from softmargin._tables.cells import counted, feature_text, listed, shown, spelled_alike
from softmargin._tables.encoder import MAX_CATEGORIES, TableEncoder, UnreadCellWarning
from softmargin._workflow.dataset import Dataset


@contextmanager
def without_cell_warnings() -> Iterator[None]:
    """For work whose odd cells `odd_cells` reports, with their lines in the file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnreadCellWarning)
        yield


def column_summary(encoder: Any) -> dict[str, Any]:
    """The columns by how they are used, and each unused one's reason."""
    if not isinstance(encoder, TableEncoder):
        return {"sparse": len(encoder.columns_)}
    columns = encoder.columns_
    return {
        "numbers": [column["name"] for column in columns if column["kind"] == "number"],
        "categories": [column["name"] for column in columns if column["kind"] == "category"],
        "left_out": {column["name"]: column["reason"] for column in columns if "reason" in column},
    }


def odd_cells(encoder: Any, data: Dataset) -> list[str]:
    """Notes on missing and unknown values. Columns that are absent or wrong are an error."""
    if not isinstance(encoder, TableEncoder):
        return _unknown_features(encoder, data)
    used = [column for column in encoder.columns_ if column["kind"] != "unused"]
    present = set(data.X.columns)
    if absent := [column["name"] for column in used if column["name"] not in present]:
        raise ValueError(
            f"the model needs {counted(len(absent), 'column')} that the file lacks: "
            f"{listed(absent)}. The file has {listed(data.written.columns, 40)}."
        )
    notes = []
    for unread in encoder.unread(data.X):
        place = f"on line {data.lines[unread.first_row]}"
        if unread.kind == "number" and unread.count > max(1, len(data.lines) / 2):
            raise ValueError(
                f"the model needs numbers in column {shown(unread.column)}, but most of it is "
                f"text, such as {shown(unread.first_cell)} {place}."
            )
        notes.append(unread.describe(place))
    for column in used:
        name, cells = column["name"], data.X.get_column(column["name"])
        if (text := feature_text(cells)).has_nulls():
            rows = text.is_null().arg_true()
            treated = "filled with the median" if column["kind"] == "number" else "kept as missing"
            notes.append(
                f"Column {shown(name)} has {counted(len(rows), 'missing value')}, {treated} "
                f"(first {shown(cells[rows[0]])}, on line {data.lines[rows[0]]})."
            )
        if "categories" in column and (alike := spelled_alike(pl.Series(column["categories"]))):
            notes.append(f"Column {shown(name)} keeps apart the look-alikes {listed(alike)}.")
        if column.get("n_rare"):
            notes.append(f"Column {shown(name)} uses its {MAX_CATEGORIES} commonest categories.")
    return notes


def _unknown_features(scaler: Any, data: Dataset) -> list[str]:
    present = np.unique(data.X.indices[data.X.data != 0])
    unknown = np.setdiff1d(present, scaler.columns_) + data.layout.first_index
    if len(unknown) == len(present) > 0 and len(data.lines) > 1:
        raise ValueError("none of its feature indices occurs in the model's training rows.")
    if not len(unknown):
        return []
    return [
        f"Ignored {counted(len(unknown), 'feature')} that the model's training rows do not have "
        f"(first index {unknown[0]})."
    ]
