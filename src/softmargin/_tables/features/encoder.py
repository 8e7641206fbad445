"""From a table's cells to scaled numbers."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from softmargin._runtime.arrays import Floats
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.memory import require_memory
from softmargin._tables.cells.values import counted, find_columns, listed, shown
from softmargin._tables.features.column_types import Cells, Column, learn_column, read_cells, width
from softmargin._tables.features.scaling import FARTHEST
from softmargin._tables.formats.parquet import typed_text

_UNREAD = {
    "number": "with no readable number, taken as missing",
    "date": "with no readable date, taken as missing",
    "category": "with a category that the model does not know, taken as none of its own",
}


class UnreadCellWarning(UserWarning):
    """A cell meant nothing to the model, which predicted its row from the other cells."""


def describe_unread(column: Column, count: int, first: str) -> str:
    return (
        f"Column {shown(column['name'])} has {counted(count, 'cell')} {_UNREAD[column['kind']]} "
        f"(first {first})."
    )


class TableEncoder(TransformerMixin, BaseEstimator):
    """Learn each column's type, then standardize numbers and dates and one-hot encode categories.

    Takes a Polars or pandas data frame of text or of typed values. `transform` finds columns by
    name, ignores others, and gives every row a result from its own cells, however odd they are.

    Attributes
    ----------
    columns_ : list of dict
        For each column, how it is encoded or why it is left out.
    """

    def fit(self, X: Any, y: Any = None, categorical: Collection[str] = ()) -> Self:
        """The numbers in the `categorical` columns are codes."""
        columns = [
            {"name": name} | learn_column(name, _cells(X, position), is_nominal=name in categorical)
            for position, name in enumerate(_names(X))
        ]
        if not any(map(width, columns)):
            reasons = ", ".join(f"{shown(c['name'])} ({c['reason']})" for c in columns[:5])
            raise UnfittableError(f"No column is of use for prediction: {reasons}.")
        self.columns_ = columns
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        n_features = sum(map(width, self.columns_))
        what = f"Encoding {len(X):,} rows as {n_features:,} numbers each"
        require_memory(8 * len(X) * n_features, what, "Use fewer rows or columns.")
        rows, start = np.zeros((len(X), n_features)), 0
        for column, cells, read in self.read(X):
            _encode(column, read, rows[:, start : start + width(column)])
            start += width(column)
            # A column with rare categories is known to have more than the model encodes.
            if (unread := read.unread).any() and not column.get("n_rare"):
                row = int(unread.argmax())
                first = f"{shown(cells[row])}, at row {row}, counting from 0"
                message = describe_unread(column, int(unread.sum()), first)
                warnings.warn(message, UnreadCellWarning, stacklevel=2)
        return rows

    def read(self, X: Any) -> Iterator[tuple[Column, pl.Series, Cells]]:
        """Each column that the model uses, with its cells and what they mean."""
        columns, names = [column for column in self.columns_ if width(column)], _names(X)
        positions = find_columns([column["name"] for column in columns], names)
        found = list(zip(columns, positions, strict=True))
        if absent := [column["name"] for column, position in found if position is None]:
            raise ValueError(
                f"The data lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent)}. Its columns are {listed(names)}."
            )
        for column, position in found:
            cells = _cells(X, position or 0)
            yield column, cells, read_cells(column, cells)


def _names(X: Any) -> list[str]:
    if not isinstance(X, pl.DataFrame) and not hasattr(X, "iloc"):
        raise TypeError(
            f"This model finds its columns by name, so it takes a pandas or Polars data frame, "
            f"not {type(X).__name__}."
        )
    return [str(name) for name in X.columns]


def _cells(X: Any, position: int) -> pl.Series:
    """One column, as whole numbers, float64 or text."""
    if isinstance(X, pl.DataFrame):
        cells = X.to_series(position)
    else:  # Polars' own conversion from pandas needs PyArrow
        column = X.iloc[:, position]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
            cells = pl.Series(column.to_numpy())
        else:
            pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
            cells = pl.Series([None if gap else str(cell) for cell, gap in pairs], dtype=pl.String)
    cells = cells.alias("")  # Polars would take a name like ^...$ for a pattern
    if cells.dtype in (pl.String, pl.Float64) or cells.dtype.is_integer():
        return cells
    return typed_text(cells)


def _encode(column: Column, read: Cells, out: Floats) -> None:
    """Fill `out`, which holds zeros."""
    unknown = np.isnan(read.values)
    if column["kind"] == "category":
        out[~unknown, read.values[~unknown].astype(np.int64)] = 1.0
    else:
        values = np.where(unknown, column["fill"], read.values)
        if column["kind"] == "date":  # a kernel has nothing to say about times that it never saw
            values = values.clip(column["earliest"], column["latest"])
        with np.errstate(over="ignore"):
            out[:, 0] = ((values - column["center"]) / column["scale"]).clip(-FARTHEST, FARTHEST)
    if column["flag_missing"]:
        out[:, -1] = read.missing if column["kind"] == "category" else unknown
