"""Rows of any kind as columns of numbers, for the checks that look at one column at a time."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.dates import days
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import (
    by_distinct,
    category_keys,
    feature_text,
    find_columns,
    folded,
    numbers,
    shown,
)

# How a column becomes numbers: its values, a hash of each category, or the length of each text.
# A text is also listed with a hash of one of its letters, which tells scripts and languages apart.
NUMBER, CATEGORY, TEXT, LETTER = "number", "category", "text", "letter"
N_HASHES = 31

_MOST_COLUMNS, _MOST_SPARSE_COLUMNS = 2000, 200
MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 1000, 2_000_000
_PROBE, _MOSTLY, _LONG_TEXT = 500, 0.8, 30

Name = str | int  # a position, where the rows have no column names


@dataclass(frozen=True)
class Columns:
    """Some columns of some rows. `values` has NaN for gaps, and `rows` the ascending positions."""

    names: list[Name]
    kinds: list[str]
    values: Floats
    rows: Indices

    @classmethod
    def sampled(cls, X: Any, only: Collection[Name] | None = None) -> Self:
        """As much of `X` as is quick to check. Dates and distinct short texts are left out."""
        table = _as_table(X)
        names = [name for name in _names(table) if only is None or name in only]
        if len(names) > _MOST_COLUMNS:  # identifiers tend to come first, and outcomes last
            names = names[: _MOST_COLUMNS // 2] + names[-_MOST_COLUMNS // 2 :]
        n_rows = table.shape[0]
        size = min(n_rows, MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(len(names), 1)))
        rows = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        table = table.iloc[rows] if hasattr(table, "iloc") else table[rows]
        found = dict.fromkeys(names, NUMBER)
        if not _is_matrix(table):
            kinds = zip(names, map(_kind, _cells(table, names)), strict=True)
            found = {name: kind for name, kind in kinds if kind}
        texts = [name for name, kind in found.items() if kind == TEXT]
        names, kept = [*texts, *found], [LETTER] * len(texts) + list(found.values())
        return cls(names, kept, read_columns(table, names, kept), rows)

    def where(self, chosen: Mask) -> Self:
        places = np.flatnonzero(chosen)
        names, kinds = [self.names[at] for at in places], [self.kinds[at] for at in places]
        return type(self)(names, kinds, self.values[:, places], self.rows)


def read_columns(X: Any, names: Sequence[Name], kinds: Sequence[str]) -> Floats:
    """The named columns of `X`, of shape (n_rows, len(names))."""
    table = _as_table(X)
    if _is_matrix(table):
        places = np.array(names)
        if places.dtype.kind == "U":
            raise ValueError("The model was fitted on named columns, so give a data frame.")
        places, values = places.astype(np.intp), np.zeros((table.shape[0], len(names)), order="F")
        present = places < table.shape[1]  # LIBSVM text may end before the model's last column
        part = table[:, places[present]]
        values[:, present] = part.toarray() if hasattr(part, "toarray") else part
    else:
        values = np.empty((len(table), len(names)), order="F")
        for at, (cells, kind) in enumerate(zip(_cells(table, names), kinds, strict=True)):
            values[:, at] = _values(cells, kind)
    values[np.isinf(values)] = np.nan
    return values


def named_cells(X: Any, names: Sequence[str]) -> list[pl.Series] | None:
    """These columns as they are, or None unless `X` is a data frame with all of them."""
    table = _as_table(X)
    if _is_matrix(table) or None in find_columns(list(names), list(map(str, table.columns))):
        return None
    return _cells(table, names)


def called(name: Name) -> str:
    """A column, for a message."""
    return shown(name) if isinstance(name, str) else f"X[:, {name}]"


def _as_table(X: Any) -> Any:
    """A data frame, or a dense or CSR matrix. Rows that have no columns give an empty one."""
    if isinstance(X, pl.DataFrame) or (hasattr(X, "iloc") and X.ndim == 2):
        return X
    if hasattr(X, "column_names"):  # Arrow
        return pl.DataFrame(X)
    if hasattr(X, "tocsr"):
        return X.tocsr()
    try:
        cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        cells = cells.reshape(len(cells), -1)
    except ValueError:  # rows of different shapes
        return np.empty((len(X), 0))
    if cells.dtype.kind in "biuf":
        return cells
    if cells.dtype.kind in "cmM" or not all(np.isscalar(c) or c is None for c in cells[:1].flat):
        return np.empty((len(cells), 0))
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return _Unnamed(cells)


@dataclass(frozen=True)
class _Unnamed:
    """An array that holds text, with as much of a data frame's interface as is used here."""

    cells: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), len(self.columns)

    @property
    def columns(self) -> range:
        return range(self.cells.shape[1])

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Indices) -> Any:
        return _Unnamed(self.cells[rows])


def _is_matrix(table: Any) -> bool:
    return not hasattr(table, "columns")


def _names(table: Any) -> list[Name]:
    if hasattr(table, "tocsr"):
        columns, n_filled = np.unique(table.indices, return_counts=True)
        return sorted(columns[np.argsort(-n_filled, stable=True)[:_MOST_SPARSE_COLUMNS]].tolist())
    has_names = not _is_matrix(table) and all(isinstance(name, str) for name in table.columns)
    return list(map(str, table.columns) if has_names else range(table.shape[1]))


def _cells(table: Any, names: Sequence[Name]) -> list[pl.Series]:
    wanted = list(dict.fromkeys(map(str, names)))
    places = dict(zip(wanted, find_columns(wanted, list(map(str, table.columns))), strict=True))
    found = []
    for name in names:
        place = name if isinstance(name, int) else places[name]
        if place is None or place >= table.shape[1]:
            raise ValueError(f"The rows lack the column {called(name)}.")
        found.append(_series(table, place).alias(""))
    return found


def _series(table: Any, place: int) -> pl.Series:
    if isinstance(table, pl.DataFrame):
        return table.to_series(place)
    if isinstance(table, _Unnamed):
        cells = table.cells[:, place]
    elif (cells := table.iloc[:, place].to_numpy()).dtype.kind in "biuf":
        return pl.Series(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _kind(cells: pl.Series) -> str | None:
    if cells.dtype.is_numeric():
        return NUMBER
    if (
        cells.dtype.is_temporal()
        or cells.dtype.is_nested()
        or cells.dtype in (pl.Binary, pl.Object)
    ):
        return None
    cells = cells.gather_every(max(1, len(cells) // _PROBE))
    text = feature_text(cells).drop_nulls()
    if np.isfinite(_values(text, NUMBER)).sum() >= _MOSTLY * len(text) > 0:
        return NUMBER
    if 2 * days(text.head(20)).count() > len(text.head(20)):
        return None
    if text.n_unique() <= max(N_HASHES, len(text) / 2):
        return CATEGORY
    return TEXT if text.str.len_chars().sum() >= _LONG_TEXT * len(text) else None


def _values(cells: pl.Series, kind: str) -> Floats:
    if kind == NUMBER and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return cells.cast(pl.Float64).to_numpy()
    text = feature_text(cells)
    if kind == TEXT:
        return text.str.len_chars().cast(pl.Float64).to_numpy()
    if kind == LETTER:
        text = text.str.extract(r"^(?s:.{0,12})(\p{L})").fill_null(" ").set(text.is_null(), None)
    if kind in (CATEGORY, LETTER):
        return by_distinct(_hashes, text).to_numpy()
    values = numbers(text)
    return (values if values.count() == text.count() else numbers(plain_numbers(text))).to_numpy()


def _hashes(text: pl.Series) -> pl.Series:
    """So few values that no category can be told from them."""
    keys = folded(category_keys(plain_numbers(text)))
    hashes = [None if key is None else zlib.crc32(key.encode()) % N_HASHES for key in keys]
    return pl.Series(hashes, dtype=pl.Float64)
