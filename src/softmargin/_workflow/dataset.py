"""A data file of either format, split into features and labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices
from softmargin._tables.cells import (
    counted,
    feature_text,
    find_columns,
    label_text,
    listed,
    mostly_words,
    shown,
)
from softmargin._tables.delimited import Table, parse_delimited
from softmargin._tables.libsvm import looks_like_libsvm, parse_libsvm
from softmargin._tables.number_marks import plain_numbers
from softmargin._tables.text import read_text

CSV, LIBSVM = "CSV", "LIBSVM text"


@dataclass(frozen=True)
class Layout:
    """How the training file was laid out, so that later files are read in the same way."""

    format: str
    target: str = "label"
    columns: list[str] | None = None
    has_header: bool = False
    first_index: int = 1


@dataclass(frozen=True)
class Dataset:
    """Nothing here is learnt from the rows: `X` is text cells, or LIBSVM's values as they stand.

    `labels` is null where a row has none, and None where the file has no target column.
    `written` has the file's columns (for LIBSVM text, the label) as the user wrote them.
    """

    path: Path
    X: Any
    labels: pl.Series | None
    written: pl.DataFrame
    lines: Indices
    layout: Layout
    notes: list[str]


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in a complaint about what it holds."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def read_training(path: Path, target: str | None) -> Dataset:
    """The target of a table is its last column unless one is named."""
    with about(path):
        text, notes = read_text(path)
        if _format(path, text) == LIBSVM:
            if target is not None:
                raise ValueError("LIBSVM text has its label first on each line; omit --target.")
            return _from_libsvm(path, text, None, notes)
        table = parse_delimited(text, [target] if target else [])
        names = table.cells.columns
        if len(names) < 2:
            raise ValueError(
                f"there is only one column, {shown(names[0])}. Separate the target and the "
                "features with commas, semicolons, tabs or |."
            )
        if target is None:
            target = names[-1]
            notes.append(f"The target is the last column, {shown(target)}; --target picks another.")
        layout = Layout(CSV, names[column_position(target, names)], names, table.has_header)
        return _from_table(path, table, layout, notes)


def read_for_model(path: Path, layout: Layout) -> Dataset:
    """Read new rows for a model whose training file had `layout`."""
    with about(path):
        text, notes = read_text(path)
        if layout.format == LIBSVM:
            if "," in text.partition("\n")[0].partition("#")[0] and _format(path, text) == CSV:
                raise ValueError(f"this is {CSV}, but the model was fitted on {LIBSVM}.")
            return _from_libsvm(path, text, layout.first_index, notes)
        if _format(path, text) == LIBSVM:
            raise ValueError(f"this is {LIBSVM}, but the model was fitted on {CSV}.")
        table = parse_delimited(text, layout.columns or [], layout.has_header)
        if not table.has_header:
            table.cells.columns = _names_by_position(table.cells.width, layout)
        return _from_table(path, table, layout, notes)


def column_position(name: str, names: list[str]) -> int:
    (position,) = find_columns([name], names)
    if position is None:
        raise ValueError(f"no column is named {shown(name)}. The columns are {listed(names, 40)}.")
    return position


def _format(path: Path, text: str) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return LIBSVM if suffix in (".svm", ".libsvm") or looks_like_libsvm(text) else CSV


def _from_libsvm(path: Path, text: str, first_index: int | None, notes: list[str]) -> Dataset:
    table = parse_libsvm(text, first_index)
    layout = Layout(LIBSVM, first_index=table.first_index)
    written = table.labels.to_frame(layout.target)
    return Dataset(
        path, table.rows, table.labels, written, table.lines, layout, notes + table.notes
    )


def _names_by_position(width: int, layout: Layout) -> list[str]:
    names = layout.columns or []
    if width == len(names) - 1:
        return [name for name in names if name != layout.target]
    if width != len(names):
        raise ValueError(
            f"the rows have {counted(width, 'cell')}, but the training file's had {len(names)}, "
            "the target included."
        )
    return names


def _from_table(path: Path, table: Table, layout: Layout, notes: list[str]) -> Dataset:
    names = layout.columns or []
    found = zip(names, find_columns(names, table.cells.columns), strict=True)
    known = {name: table.cells.to_series(at).alias("") for name, at in found if at is not None}
    columns = plain_numbers(known, table.lines)
    for name, cells in columns.items():
        _refuse_infinity(name, cells, table.lines)
    target = columns.pop(layout.target, None)
    labels = None if target is None else label_text(target)
    X = pl.DataFrame(columns)
    return Dataset(path, X, labels, table.cells, table.lines, layout, notes + table.notes)


def _refuse_infinity(name: str, cells: pl.Series, lines: Indices) -> None:
    infinite = np.isinf(cells.cast(pl.Float64, strict=False).to_numpy())
    # Among words, INF is a category.
    if infinite.any() and not mostly_words(feature_text(cells.filter(~infinite))):
        row = int(infinite.argmax())
        raise ValueError(
            f"line {lines[row]}, column {shown(name)}: {shown(cells[row])} is infinite. "
            "Put a number there, or empty the cell to mark it as missing."
        )
