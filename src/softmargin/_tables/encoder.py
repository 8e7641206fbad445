"""From a table's cells to scaled numbers."""

import re
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from softmargin._runtime.arrays import Floats
from softmargin._runtime.memory import require_memory
from softmargin._tables.cells import (
    category_keys,
    counted,
    feature_text,
    find_columns,
    listed,
    numbers,
    shown,
)
from softmargin._tables.scaling import FARTHEST, center_and_scale

MAX_CATEGORIES = 100
_FEW_VALUES = 10
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|row([\W_]?(number|no|names?))?|unnamed: \d+|#)|.*[a-z]I[Dd]"
)

# What was learnt about one column, as plain data because a model file holds it. Besides "name":
#   {"kind": "number", "fill", "center", "scale", "flag_missing"}
#   {"kind": "category", "categories", "n_rare", "flag_missing"}
#   {"kind": "unused", "reason"}
Column = dict[str, Any]


class UnreadCellWarning(UserWarning):
    """A cell meant nothing to the model, which predicted its row from the other cells."""


@dataclass(frozen=True)
class Unread:
    """The cells of one column that mean nothing to the model."""

    column: str
    kind: str
    count: int
    first_row: int
    first_cell: str

    def describe(self, place: str) -> str:
        what = {
            "number": "with no readable number, taken as missing",
            "category": "with a category that the model does not know, taken as none of its own",
        }[self.kind]
        return (
            f"Column {shown(self.column)} has {counted(self.count, 'cell')} {what} "
            f"(first {shown(self.first_cell)}, {place})."
        )


class TableEncoder(TransformerMixin, BaseEstimator):
    """Learn each column's type, then standardize numbers and one-hot encode categories.

    Takes a Polars or pandas data frame of text or of typed values. `transform` finds columns by
    name, ignores others, and gives every row a result, however odd its cells.

    Attributes
    ----------
    columns_ : list of dict
        For each column, how it is encoded or why it is left out.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = [
            {"name": name} | _learn(name, feature_text(_cells(X, position)))
            for position, name in enumerate(_names(X))
        ]
        if not any(map(_width, columns)):
            reasons = ", ".join(f"{shown(c['name'])} ({c['reason']})" for c in columns[:5])
            raise ValueError(f"No column is of use for prediction: {reasons}.")
        self.columns_ = columns
        return self

    def transform(self, X: Any) -> Floats:
        used = self._used(X)
        width = sum(_width(column) for column, _ in used)
        what = f"Encoding {len(X):,} rows as {width:,} numbers each"
        require_memory(8 * len(X) * width, what, "Use fewer rows or columns.")
        rows, center, scale = np.zeros((len(X), width)), np.zeros(width), np.ones(width)
        start = 0
        for column, cells in used:
            if unread := _encode(column, cells, rows[:, start : start + _width(column)]):
                place = f"at row {unread.first_row}, counting from 0"
                warnings.warn(unread.describe(place), UnreadCellWarning, stacklevel=2)
            center[start], scale[start] = column.get("center", 0), column.get("scale", 1)
            start += _width(column)
        with np.errstate(over="ignore"):
            rows -= center
            rows /= scale
        return np.clip(rows, -FARTHEST, FARTHEST, out=rows)

    def unread(self, X: Any) -> list[Unread]:
        """What `transform` would warn of."""
        found = (
            _encode(column, cells, np.zeros((len(X), _width(column))))
            for column, cells in self._used(X)
        )
        return [unread for unread in found if unread]

    def _used(self, X: Any) -> list[tuple[Column, pl.Series]]:
        check_is_fitted(self)
        columns, names = [column for column in self.columns_ if _width(column)], _names(X)
        positions = find_columns([column["name"] for column in columns], names)
        found = list(zip(columns, positions, strict=True))
        if absent := [column["name"] for column, position in found if position is None]:
            raise ValueError(
                f"The data lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent)}. Its columns are {listed(names)}."
            )
        return [(column, _cells(X, at)) for column, at in found if at is not None]


def _names(X: Any) -> list[str]:
    if not isinstance(X, pl.DataFrame) and not hasattr(X, "iloc"):
        raise TypeError(
            f"This model finds its columns by name, so it takes a pandas or Polars data frame, "
            f"not {type(X).__name__}."
        )
    return [str(name) for name in X.columns]


def _cells(X: Any, position: int) -> pl.Series:
    """One column as text."""
    if isinstance(X, pl.DataFrame):
        cells = X.to_series(position)
        return cells if cells.dtype == pl.String else cells.cast(pl.String)
    # Polars' own conversion from pandas needs PyArrow.
    column = X.iloc[:, position]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(column.to_numpy()).cast(pl.String)
    text = [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)]
    return pl.Series(text, dtype=pl.String)


def _learn(name: str, text: pl.Series) -> Column:
    filled = len(text) - text.null_count()
    if not filled:
        return {"kind": "unused", "reason": "empty"}
    values = numbers(text).to_numpy()
    known = values[~np.isnan(values)]
    n_distinct = len(np.unique(known))
    if len(known) < (0.8 if n_distinct > _FEW_VALUES else 0.95) * filled:
        return _learn_categories(category_keys(text))
    if n_distinct == 1 and len(known) == len(values):
        return {"kind": "unused", "reason": "one value only"}
    if n_distinct == filled > _FEW_VALUES and _IDENTIFIER.fullmatch(name) and not any(known % 1):
        return {"kind": "unused", "reason": "an identifier"}
    fill = float(np.sort(known)[(len(known) - 1) // 2])
    center, scale = center_and_scale(np.where(np.isnan(values), fill, values))
    scaling = {"fill": fill, "center": center, "scale": scale}
    return {"kind": "number", **scaling, "flag_missing": len(known) < len(values)}


def _learn_categories(keys: pl.Series) -> Column:
    if keys.n_unique() == 1:
        return {"kind": "unused", "reason": "one value only"}
    counts = keys.drop_nulls().alias("key").value_counts(name="n")
    if len(counts) > max(_FEW_VALUES, keys.count() / 2):
        reason = "mostly distinct text, like identifiers, dates or free text"
        return {"kind": "unused", "reason": reason}
    common = counts.sort(["n", "key"], descending=[True, False])["key"][:MAX_CATEGORIES]
    return {
        "kind": "category",
        "categories": common.to_list(),
        "n_rare": len(counts) - len(common),
        "flag_missing": keys.has_nulls(),
    }


def _width(column: Column) -> int:
    if column["kind"] == "unused":
        return 0
    n_values = 1 if column["kind"] == "number" else len(column["categories"])
    return n_values + int(column["flag_missing"])


def _encode(column: Column, cells: pl.Series, out: Floats) -> Unread | None:
    """Fill `out`, which holds zeros, with the column's unscaled numbers."""
    if column["kind"] == "number":
        out[:, 0] = cells.cast(pl.Float64, strict=False).to_numpy()
        if np.isfinite(out[:, 0]).all():
            return None
        text = feature_text(cells)
        values = numbers(text)
        out[:, 0], missing = values.fill_null(column["fill"]).to_numpy(), values.is_null()
    else:
        text = feature_text(cells)
        values = category_keys(text).cast(pl.Enum(column["categories"]), strict=False).to_physical()
        out[values.is_not_null().to_numpy(), values.drop_nulls().to_numpy()] = 1.0
        missing = text.is_null()
    if column["flag_missing"]:
        out[:, -1] = missing.to_numpy()
    rows = (text.is_not_null() & values.is_null()).arg_true()
    if rows.is_empty() or column.get("n_rare"):  # such a column is known to have more categories
        return None
    return Unread(column["name"], column["kind"], len(rows), rows[0], text[rows[0]])
