"""Rows of any kind as a matrix of numbers, with each column's name and kind."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.utils import gen_batches

from softmargin._guarantees.columns import Name
from softmargin._guarantees.dependence.row_keys import Keys, as_numbers, bounded, row_keys
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.dates import days
from softmargin._tables.cells.values import by_distinct, feature_text, find_columns
from softmargin._tables.features.reading import read_numbers
from softmargin._tables.features.terms import words_of

_SAMPLE, _CELLS_AT_ONCE = 1000, 200_000
_MOSTLY = 0.8
_EXACT_WHOLE = 2.0**53
_PROSE_LENGTH, _PROSE_WORDS, _FEWEST_PHRASES = 30, 3, 50
_WIDEST_MADE_DENSE, _MOST_CELLS_MADE_DENSE = 1000, 10_000_000


class Kind(Enum):
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()
    PROSE = auto()  # so long or so varied that two cells are not equal by chance


@dataclass(frozen=True)
class Table:
    """`values` has numbers as they are, dates in days, text as a hash, and NaN for a gap.

    It may be the caller's own array, and is sparse only if it is large. `names` is empty where
    the columns have none. `is_input` is False for columns that the model is known not to get.
    """

    values: Any
    names: list[str]
    kinds: Any
    is_input: Mask

    @classmethod
    def of(cls, X: Any, n_rows: int, unused: Collection[Name] = (), kinds: Any = None) -> Self:
        """Give `kinds` to read another part of the same rows in the same way."""
        names, n_inputs = column_names(X), None
        if sp.issparse(X):
            values = sp.csr_array(X)
            width = values.shape[1]
            if width <= _WIDEST_MADE_DENSE and n_rows * width <= _MOST_CELLS_MADE_DENSE:
                values = values.toarray()
            elif not values.has_canonical_format:
                values = values.copy()
                values.sum_duplicates()
        elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            values = np.asarray(X).reshape(n_rows, -1)
        else:
            columns = list(_columns(X, n_rows))
            kinds = np.array([_kind(cells) for cells in columns]) if kinds is None else kinds
            values = np.empty((n_rows, len(columns)), order="F")
            for at, cells in enumerate(columns):
                values[:, at] = column_values(cells, kinds[at])
            n_inputs = X.shape[1] if _is_pandas_frame(X) else None
        is_input = np.zeros(values.shape[1], dtype=bool)
        is_input[:n_inputs] = True
        is_input[places_of(unused, names, len(is_input))] = False
        kinds = np.full(len(is_input), Kind.NUMBER) if kinds is None else kinds
        return cls(values, names, kinds, is_input)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return bool(sp.issparse(self.values))

    @property
    def is_text(self) -> Mask:
        return np.asarray((self.kinds == Kind.TEXT) | (self.kinds == Kind.PROSE))

    def cells(self, rows: Any, columns: Any) -> Any:
        """A copy in float64."""
        return self.values[rows][:, columns].astype(np.float64, copy=False)

    def column(self, at: int) -> Floats:
        return np.asarray(self.values[:, at], dtype=np.float64)

    def words(self, at: int) -> list[str]:
        """The column's name in lower case, cut at punctuation, digits and humps."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.names[at]) if self.names else ""
        return re.findall(r"[^\W\d_]+|#", name.lower())

    def name(self, at: int) -> Name:
        return self.names[at] if self.names else at

    def places(self, columns: Collection[Name]) -> list[int]:
        return places_of(columns, self.names, len(self.kinds))

    @cached_property
    def sample(self) -> Floats:
        """Evenly spaced rows of a dense table."""
        return self.cells(evenly_spaced(len(self), _SAMPLE), slice(None))

    @cached_property
    def _sorted_sample(self) -> Floats:
        return np.sort(self.sample, axis=0)

    @cached_property
    def n_levels(self) -> Indices:
        """How many values each column has in the sample."""
        ordered = self._sorted_sample
        return 1 + np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)

    @cached_property
    def is_whole(self) -> Mask:
        """Marks the columns whose sample has whole numbers only."""
        return (self.kinds == Kind.NUMBER) & ~(np.floor(self.sample) < self.sample).any(axis=0)

    def keys(self, columns: Mask) -> Keys:
        """Equal for rows that are equal in these columns."""
        per_row = max(1, self.values.size // len(self))
        batches = gen_batches(len(self), max(1, _CELLS_AT_ONCE // per_row))
        if self.is_sparse:
            return np.concatenate([row_keys(self.values[b].astype(np.float64)) for b in batches])
        chosen = slice(None) if columns.all() else columns
        return np.concatenate([row_keys(bounded(self.cells(b, chosen))) for b in batches])


def places_of(columns: Collection[Name], names: list[str], width: int) -> list[int]:
    """The positions of those of the columns that exist."""
    named = find_columns([each for each in columns if isinstance(each, str)], names)
    found = [*named, *(each for each in columns if not isinstance(each, str))]
    return [at for at in found if at is not None and at < width]


def evenly_spaced(n: int, size: int) -> Indices:
    return np.linspace(0, n - 1, min(n, size)).astype(np.intp)


def column_names(X: Any) -> list[str]:
    if _is_pandas_frame(X):
        return [*map(str, X.columns), *(str(level.name or "index") for level in _index_levels(X))]
    if isinstance(X, pl.DataFrame):
        return X.columns
    return list(getattr(X, "column_names", ()))


def column_cells(X: Any, n_rows: int, at: int) -> pl.Series:
    if sp.issparse(X):
        return pl.Series(sp.csr_array(X)[:, [at]].toarray().ravel())
    return next(_columns(X, n_rows, [at]))


def column_values(cells: pl.Series, kind: Kind) -> Floats:
    """One column of `Table.values`."""
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("us") / 86_400e6
    elif kind is Kind.DATE:
        cells = by_distinct(days, cells.cast(pl.String))
    elif kind is not Kind.NUMBER:
        text = feature_text(cells)
        text = words_of(text).list.join(" ") if kind is Kind.PROSE else text
        cells = (text.hash() // 2**11).set(text.is_null(), None)
    elif cells.dtype == pl.String:
        return read_numbers(cells).values
    return cells.cast(pl.Float64, strict=False).to_numpy()


def with_column_moved(X: Any, at: int, order: Indices, shift: int = 0) -> Any:
    """A copy of X in which one column is in another `order`, and its numbers `shift` higher."""
    cells: Any
    if sp.issparse(X):
        cells = column_cells(X, len(order), at).cast(pl.Float64).to_numpy()
        change = cells[order] + shift - cells, (np.arange(len(order)), np.full(len(order), at))
        return X + type(X.tocsr())(change, shape=X.shape)
    if hasattr(X, "column_names"):
        cells = with_column_moved(pl.DataFrame(X.select([at])), 0, order, shift)
        return X.set_column(at, X.column_names[at], cells.to_arrow().column(0))
    if isinstance(X, pl.DataFrame):
        cells = X.to_series(at).gather(order)
        return X.clone().replace_column(at, _shifted(cells, shift) if shift else cells)
    moved = _shifted(column_cells(X, len(order), at).gather(order), shift) if shift else None
    if _is_pandas_frame(X):
        X = X.copy()
        X.isetitem(at, X.iloc[order, at].array if moved is None else moved.to_numpy())
        return X
    cells = np.array(X, dtype=object if isinstance(X, list | tuple) else None)
    flat = cells.reshape(len(order), -1)
    flat[:, at] = flat[order, at] if moved is None else moved.to_numpy()
    return (
        flat.reshape(cells.shape).tolist()
        if isinstance(X, list | tuple)
        else flat.reshape(cells.shape)
    )


def _shifted(cells: pl.Series, shift: int) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False) + shift
    return numbers if cells.dtype.is_float() else numbers.cast(pl.Int64, strict=False)


def _is_pandas_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def _index_levels(X: Any) -> list[Any]:
    """A pandas index may hold the subjects or the time, though no model sees it."""
    levels = map(X.index.get_level_values, range(X.index.nlevels))
    return [level for level in levels if level.name is not None or level.dtype.kind == "M"]


def _columns(X: Any, n_rows: int, wanted: Sequence[int] | None = None) -> Iterator[pl.Series]:
    """Each as numbers, dates or text."""
    columns: Any
    if isinstance(X, pl.DataFrame):
        columns = X.get_columns()
    elif _is_pandas_frame(X):
        columns = [*(cells for _, cells in X.items()), *_index_levels(X)]
    elif hasattr(X, "column_names"):
        columns = pl.DataFrame(X).get_columns()
    else:
        try:
            columns = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
            columns = columns.reshape(n_rows, -1).T
        except ValueError:  # rows of different shapes
            columns = as_numbers(X, n_rows).T
    return (_series(columns[at]) for at in (range(len(columns)) if wanted is None else wanted))


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        cells = cells.alias("")  # Polars would take a name like ^...$ for a pattern
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
            return cells
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            return cells.cast(pl.String)
        cells = np.fromiter(cells.to_list(), dtype=object, count=len(cells))
    if cells.dtype.kind == "M":
        return pl.Series(np.asarray(cells, dtype="datetime64[us]"))
    values = np.asarray(cells)
    if values.dtype.kind in "biuf":
        return pl.Series(values.astype(np.float64) if values.dtype.kind == "f" else values)
    return pl.Series(list(map(str, values.tolist())), dtype=pl.String)


def _kind(cells: pl.Series) -> Kind:
    if cells.dtype in (pl.Date, pl.Datetime):
        return Kind.DATE
    if cells.dtype.is_float() or cells.dtype == pl.Boolean:
        return Kind.NUMBER
    some = cells.gather_every(1 + len(cells) // _SAMPLE)
    numbers = some.cast(pl.Float64, strict=False).to_numpy()
    is_number = np.isfinite(numbers)
    if is_number.any() and np.abs(numbers[is_number]).min() >= _EXACT_WHOLE:
        return Kind.TEXT  # long identifiers, which float64 would merge
    if is_number.all() or cells.dtype.is_numeric():
        return Kind.NUMBER
    text = feature_text(some).drop_nulls()
    if np.isfinite(column_values(text, Kind.NUMBER)).sum() >= _MOSTLY * len(text):
        return Kind.NUMBER
    if days(text.head(50)).count() >= _MOSTLY * min(len(text), 50):
        return Kind.DATE
    is_long = text.str.len_chars().to_numpy().mean() >= _PROSE_LENGTH
    is_varied = text.n_unique() > len(text) / 5
    n_words = 1 + text.str.count_matches(r"\S\s+\p{L}").to_numpy().mean()
    has_phrases = n_words >= _PROSE_WORDS and text.n_unique() >= max(
        _FEWEST_PHRASES, len(text) / 10
    )
    return Kind.PROSE if (is_long and is_varied) or has_phrases else Kind.TEXT
