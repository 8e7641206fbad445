"""Learning a column's type from training cells, and reading later cells as that type."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Mask
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.cells.dates import days, iso_dates
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import (
    by_distinct,
    category_keys,
    feature_text,
    folded,
    numbers,
    shown,
)
from softmargin._tables.features.scaling import center_and_scale

MAX_CATEGORIES = 10_000
MOST_ENCODED = 1000
_ALWAYS_ENCODED, _ROWS_FOR_A_FEATURE = 100, 5
_FEW_VALUES, _FEW_WORDS = 10, 3
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(uu|gu)?id|id[\W_].*)|.*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"index|idx|key|serial|unnamed: \d+|#|(no|nr|number)\.?|(row|sample|subject|patient|"
    r"participant|specimen|record|case|obs|observation|serial|customer)"
    r"([\W_]*(id|number|num|no|nr|code|names?))?\W*",
    re.IGNORECASE,
)
# In short codes and in genotypes such as AaBb, case is meant.
_CASE_MATTERS = re.compile(r".|(?:([a-z])\1)+", re.IGNORECASE)

# What was learnt about one column, as plain data because a model file holds it. Besides "name":
#   {"kind": "number", "fill", "center", "scale", "flag_missing"}
#   {"kind": "date", the same in days since 1970, "earliest", "latest"}
#   {"kind": "category", "categories", "n_rare", "flag_missing", and perhaps "spellings"}
#   {"kind": "unused", "reason"}
Column = dict[str, Any]


@dataclass(frozen=True)
class Cells:
    """A column's numbers, or its categories' positions. NaN where it has neither."""

    values: Floats
    missing: Mask

    @property
    def unread(self) -> Mask:
        return np.isnan(self.values) & ~self.missing


def width(column: Column) -> int:
    """How many features the column becomes."""
    if column["kind"] == "unused":
        return 0
    n_values = len(column["categories"]) if column["kind"] == "category" else 1
    return n_values + int(column["flag_missing"])


def read_cells(column: Column, cells: pl.Series) -> Cells:
    if column["kind"] == "number":
        return _numbers(cells)
    text = feature_text(cells)
    if column["kind"] == "date":
        values = by_distinct(days, text)
    else:
        values = by_distinct(lambda some: _positions(column, some), text)
    return Cells(values.cast(pl.Float64).to_numpy(), text.is_null().to_numpy())


def learn_column(name: str, cells: pl.Series, *, is_nominal: bool = False) -> Column:
    read = _numbers(cells)
    n_filled = int((~read.missing).sum())
    if not n_filled:
        return _unused("empty")
    if is_nominal:
        return _categories(name, by_distinct(_keys, feature_text(cells)))
    known = read.values[~np.isnan(read.values)]
    n_distinct = len(np.unique(known))
    if _are_numbers(n_distinct, len(known), cells.filter(read.unread)):
        if n_distinct > _FEW_VALUES and _identifies(name, known, n_distinct):
            return _unused("an identifier")
        return _quantity("number", read.values)
    text = feature_text(cells)
    if days(text.drop_nulls().head(200)).count():
        dates = by_distinct(days, text)
        if dates.count() >= 0.8 * n_filled:
            return _quantity("date", dates.to_numpy())
    return _categories(name, by_distinct(_keys, text))


def _unused(reason: str) -> Column:
    return {"kind": "unused", "reason": reason}


def _numbers(cells: pl.Series) -> Cells:
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    missing = ~np.isfinite(values)
    if missing.any():
        rows, values = np.flatnonzero(missing), values.copy()
        text = feature_text(cells.gather(rows))
        missing[rows] = text.is_null().to_numpy()
        values[rows] = np.nan
        if text.count():
            values[rows] = by_distinct(lambda some: numbers(plain_numbers(some)), text).to_numpy()
    return Cells(values, missing)


def _are_numbers(n_distinct: int, n_numbers: int, words: pl.Series) -> bool:
    """A few words, such as "<0.5" or "lost", do not turn numbers into categories."""
    if n_distinct > _FEW_VALUES:
        return 4 * len(words) <= n_numbers or words.n_unique() <= _FEW_WORDS
    return 19 * len(words) <= n_numbers or len(words) == 1 < n_distinct


def _identifies(name: str, values: Floats, n_distinct: int) -> bool:
    """The vaguer the name, the more the values must look like serial numbers."""
    is_named = bool(_IDENTIFIER.fullmatch(name))
    if not is_named and n_distinct == len(values):
        is_dense = values.max() / 10 - values.min() / 10 < n_distinct
        is_named = bool(_COUNTER.fullmatch(name) or (is_dense and re.search("(?i)....id$", name)))
    return is_named and not (values % 1).any()


def _quantity(kind: str, values: Floats) -> Column:
    known = np.sort(values[~np.isnan(values)])
    if known[0] == known[-1] and len(known) == len(values):
        return _unused("one value only")
    fill = float(known[(len(known) - 1) // 2])
    center, scale = center_and_scale(np.where(np.isnan(values), fill, values))
    column = {"kind": kind, "fill": fill, "center": center, "scale": scale}
    if kind == "date":
        column |= {"earliest": float(known[0]), "latest": float(known[-1])}
    return column | {"flag_missing": len(known) < len(values)}


def _keys(text: pl.Series) -> pl.Series:
    return category_keys(iso_dates(plain_numbers(text)))


def _categories(name: str, keys: pl.Series) -> Column:
    counts = keys.drop_nulls().alias("key").value_counts(name="n")
    n_spelled, n_filled = len(counts), keys.count()
    if n_spelled > _FEW_VALUES and _IDENTIFIER.fullmatch(name):
        return _unused("an identifier")
    is_free_text = n_spelled > max(MOST_ENCODED, n_filled / 10) and (
        2 * counts["n"].top_k(MOST_ENCODED).sum() < n_filled or n_spelled > MAX_CATEGORIES
    )
    if is_free_text or n_spelled > max(_FEW_VALUES, n_filled / 2):
        return _unused("mostly distinct text, like identifiers or free text")
    if n_spelled > MAX_CATEGORIES:
        raise UnfittableError(
            f"Column {shown(name)} has {n_spelled:,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Merge its rare ones, or remove it."
        )
    totals, spellings = _merged(counts.sort(["n", "key"], descending=[True, False]))
    if len(totals) == 1 and not keys.has_nulls():
        return _unused("one value only")
    common = [
        key
        for rank, key in enumerate(sorted(totals, key=lambda key: (-totals[key], key)))
        if rank < (MOST_ENCODED if totals[key] >= _ROWS_FOR_A_FEATURE else _ALWAYS_ENCODED)
    ]
    column = {"kind": "category", "categories": common, "n_rare": len(totals) - len(common)}
    encoded = set(common)
    if spellings := {other: key for other, key in spellings.items() if key in encoded}:
        column["spellings"] = spellings
    return column | {"flag_missing": keys.has_nulls()}


def _merged(counts: pl.DataFrame) -> tuple[dict[str, int], dict[str, str]]:
    """Rows by category, each under its commonest spelling, and the category of each other one."""
    usual: dict[str, str] = {}
    totals: dict[str, int] = {}
    spellings = {}
    for (key, n_rows), fold in zip(counts.iter_rows(), folded(counts["key"]), strict=True):
        category = key if _CASE_MATTERS.fullmatch(key) else usual.setdefault(fold, key)
        totals[category] = totals.get(category, 0) + n_rows
        if category != key:
            spellings[key] = category
    return totals, spellings


def _positions(column: Column, text: pl.Series) -> pl.Series:
    """By the exact spelling, or else by the only category that is alike but for case or spaces."""
    categories = pl.Series(column["categories"], dtype=pl.String)
    places = pl.Series(np.arange(len(categories)))
    found = text.replace_strict(categories, places, default=None, return_dtype=pl.Int64)
    if found.count() == text.count():
        return found
    keys, folds = _keys(text), folded(categories)
    only = folds.is_unique()
    exact = keys.replace_strict(categories, places, default=None, return_dtype=pl.Int64)
    alike = folded(keys).replace_strict(
        folds.filter(only), places.filter(only), default=None, return_dtype=pl.Int64
    )
    return found.fill_null(exact).fill_null(alike)
