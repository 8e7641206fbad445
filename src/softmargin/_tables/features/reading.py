"""Reading cells as the type that was learned for their column."""

import math
import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Mask
from softmargin._tables.cells.dates import days, iso_dates
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.quantities import quantities
from softmargin._tables.cells.values import (
    NO_FEATURE,
    by_distinct,
    category_keys,
    feature_text,
    folded,
)
from softmargin._tables.features.inputs import as_text

# What was learned about one column, as plain data because a model file holds it. Besides "name",
# and "unnamed" if it came from an array:
#   {"kind": "number", "fill", "center", "scale", "flag_missing"; perhaps "sentinels", "limits"}
#   {"kind": "date", the first four in days since 1970, "earliest", "latest"}
#   {"kind": "category", "categories", "n_rare", "flag_missing"; perhaps "spellings", "sparse"}
#   {"kind": "text", "vocabularies"}
#   {"kind": "sequence", "vocabularies"} or {"kind": "sequence", "alphabet", "length", "sparse"}
#   {"kind": "unused", "reason"}
Column = dict[str, Any]

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_PLAIN_DATE = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[T ]([01][0-9]|2[0-3]):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?))?"
)
_FIRST_DAY = date(1970, 1, 1).toordinal()
_GAPS = frozenset(NO_FEATURE)


@dataclass(frozen=True)
class Cells:
    """A column's numbers, or its categories' positions. NaN where it has neither."""

    values: Floats
    missing: Mask

    @property
    def unread(self) -> Mask:
        return np.isnan(self.values) & ~self.missing


def read_cells(column: Column, cells: pl.Series) -> Cells:
    """Text and sequences have the value 0 wherever they are not missing."""
    if column["kind"] == "number":
        return read_numbers(cells)
    text = feature_text(cells)
    missing = text.is_null().to_numpy()
    if column["kind"] == "date":
        return Cells(by_distinct(days, text).cast(pl.Float64).to_numpy(), missing)
    if column["kind"] != "category":
        return Cells(np.where(missing, np.nan, 0.0), missing)
    categories = pl.Series(column["categories"], dtype=pl.String)
    found = by_distinct(lambda some: _positions(categories, some), text)
    if cells.dtype == pl.String and missing.any():  # a declared category may look like a gap
        found = by_distinct(lambda some: _places(trimmed(some), categories), cells).fill_null(found)
    return Cells(found.cast(pl.Float64).to_numpy(), missing & found.is_null().to_numpy())


def read_numbers(cells: pl.Series) -> Cells:
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    missing = ~np.isfinite(values)
    if missing.any():
        rows, values = np.flatnonzero(missing), values.copy()
        text = feature_text(cells.gather(rows))
        missing[rows] = text.is_null().to_numpy()
        values[rows] = np.nan
        if text.count():
            values[rows] = by_distinct(quantities, text).to_numpy()
    return Cells(values, missing)


def trimmed(text: pl.Series) -> pl.Series:
    """As `feature_text`, but no word is taken for a gap."""
    return text.str.strip_chars().str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def keys_of(text: pl.Series) -> pl.Series:
    """One spelling for each number, date and truth value among categories."""
    return category_keys(iso_dates(plain_numbers(text)))


def _places(text: pl.Series, categories: pl.Series) -> pl.Series:
    places = pl.Series(np.arange(len(categories)))
    return text.replace_strict(categories, places, default=None, return_dtype=pl.Int64)


def _positions(categories: pl.Series, text: pl.Series) -> pl.Series:
    """By the exact spelling, or else by the only category that is alike but for case or spaces."""
    found = _places(text, categories)
    if found.count() == text.count():
        return found
    keys, folds = keys_of(text), folded(categories)
    only = folds.is_unique()
    alike = folded(keys).replace_strict(
        folds.filter(only), only.arg_true(), default=None, return_dtype=pl.Int64
    )
    return found.fill_null(_places(keys, categories)).fill_null(alike)


def is_gap(text: str | None) -> bool:
    return text is None or text.strip().lower() in _GAPS


class CellReader:
    """`read_cells` for one Python value, without the fixed cost of a call to Polars.

    It knows plain numbers, ISO dates and exact categories. Any other cell goes to `read_cells`,
    and the answer is remembered.
    """

    def __init__(self, column: Column) -> None:
        self._column, self._kind = column, column["kind"]
        self._places = {name: float(at) for at, name in enumerate(column.get("categories", ()))}
        self._read_slowly = lru_cache(1000)(self._read_by_polars)

    def read(self, cell: Any) -> tuple[float, bool]:
        """The cell's value or NaN, and whether it is missing."""
        if self._kind == "number" and type(cell) is float and math.isfinite(cell):
            return cell, False
        text = as_text(cell)
        if text in self._places:
            return self._places[text], False
        if text is None or (is_gap(text) and text.strip() not in self._places):
            return math.nan, True
        if self._kind == "number" and _PLAIN_NUMBER.fullmatch(text):
            return float(text), False
        if self._kind == "date" and (parts := _PLAIN_DATE.fullmatch(text)):
            hour, minute, second = (float(part or 0) for part in parts.groups()[1:])
            try:
                day = date.fromisoformat(parts[1]).toordinal() - _FIRST_DAY
            except ValueError:
                return self._read_slowly(text)
            return day + (60 * (60 * hour + minute) + second) / 86_400, False
        return self._read_slowly(text)

    def _read_by_polars(self, text: str) -> tuple[float, bool]:
        read = read_cells(self._column, pl.Series([text], dtype=pl.String))
        return float(read.values[0]), bool(read.missing[0])
