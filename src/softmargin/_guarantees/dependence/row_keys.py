"""Rows of any kind as numbers, and a hash of each that is the same on every machine."""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.sklearn_private import num_samples, safe_indexing
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.scaling import SparseScaler

Keys = NDArray[np.uint64]

_CELLS_AT_ONCE = 2_000_000
_MOST_CELLS_KEPT = 10_000_000
_PROBE, _SAMPLE = 20, 1000
_NOT_FINITE = 1e150


@dataclass(frozen=True)
class _ByName:
    """A model that picks its columns by name takes them in any order, and among others."""

    names: list[str]

    def transform(self, X: Any) -> Any:
        is_arrow = hasattr(X, "column_names")  # its `columns` are the values
        if not set(self.names) <= set(X.column_names if is_arrow else getattr(X, "columns", ())):
            return X
        return X.select(self.names) if is_arrow else X[self.names]


@dataclass(frozen=True)
class Comparable:
    """Rows as numbers, encoded as their model does it, so that formats do not matter."""

    X: Any
    encoder: Any = None

    @classmethod
    def for_model(cls, model: Any, X: Any) -> Self:
        first = model.steps[0][1] if hasattr(model, "steps") else None
        if isinstance(first, TableEncoder | SparseScaler):
            return cls(X, first)
        names = getattr(model, "feature_names_in_", None)
        return cls(X, None if names is None else _ByName(list(names)))

    def __len__(self) -> int:
        return num_samples(self.X)

    @cached_property
    def cells_per_row(self) -> float:
        """Of sparse rows, the entries that are stored."""
        probe = self._converted(self._spread_out(_PROBE))
        return max(probe.size / probe.shape[0], 1.0)

    @cached_property
    def whole(self) -> Rows | None:
        """All the rows, unless they are too many to keep a copy of."""
        is_small = len(self) * self.cells_per_row <= _MOST_CELLS_KEPT
        return self._converted(np.arange(len(self))) if is_small else None

    def sample(self, size: int = _SAMPLE) -> Rows:
        return self._converted(self._spread_out(min(size, self._block_size)))

    def blocks(self) -> Iterator[Rows]:
        if self.whole is not None:
            yield self.whole
            return
        for start in range(0, len(self), self._block_size):
            yield self._converted(np.arange(start, min(start + self._block_size, len(self))))

    @property
    def _block_size(self) -> int:
        return max(5 * _PROBE, int(_CELLS_AT_ONCE / self.cells_per_row))

    def _spread_out(self, size: int) -> Indices:
        return np.unique(np.linspace(0, len(self) - 1, size).astype(np.intp))

    def _converted(self, rows: Indices) -> Rows:
        part = safe_indexing(self.X, rows)
        if self.encoder is not None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # odd cells are reported where they are predicted
                part = self.encoder.transform(part)
        if not sp.issparse(part):
            return bounded(as_numbers(part, len(rows)))
        part = sp.csr_array(part, dtype=np.float64, copy=True)
        part.sum_duplicates()
        part.data = bounded(part.data)
        return part


def bounded(values: Floats) -> Floats:
    return np.where(np.abs(values) < _NOT_FINITE, values, _NOT_FINITE)


def as_numbers(part: Any, n_rows: int) -> Floats:
    try:
        cells = np.asarray(part, dtype=object if isinstance(part, list) else None)
    except ValueError:  # rows of different shapes
        cells = np.fromiter(part, dtype=object)
    cells = cells.reshape(n_rows, -1)
    if cells.dtype.kind in "biufmM":
        return cells.astype(np.float64, copy=False)
    numbers = np.empty(cells.shape)
    for column, values in enumerate(cells.T):
        try:
            numbers[:, column] = values.astype(object)
        except (TypeError, ValueError, OverflowError):
            numbers[:, column] = [_as_number(value) for value in values.tolist()]
    return numbers


def _as_number(value: Any) -> float:
    try:
        return np.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        return float(text_key(str(value)) >> 11)


def text_key(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def spreads(rows: Floats) -> Floats:
    """Each column's scale, by quantiles where they differ, so that a wild cell does not set it."""
    low, high = np.quantile(rows, [0.1, 0.9], axis=0)
    spread = np.where(high > low, high - low, np.ptp(rows, axis=0))
    return np.where(spread > 1 / _NOT_FINITE, spread, 1.0)


def row_keys(rows: Rows, steps: Floats | None = None) -> Keys:
    """Equal for rows that are equal, once each column is rounded to a multiple of its step."""
    is_sparse = sp.issparse(rows)
    values, columns = (rows.data, rows.indices) if is_sparse else (rows, np.arange(rows.shape[1]))
    if steps is not None:
        values = np.rint(values / (steps[columns] if len(steps) > 1 else steps))
    cells = (values + 0.0).view(np.uint64)  # -0 becomes 0, which adds nothing to the sum
    cells ^= cells >> np.uint64(32)
    cells *= _scrambled(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
    cells ^= cells >> np.uint64(29)
    if not is_sparse:
        return _scrambled(cells.sum(axis=1))
    running = np.concatenate([np.zeros(1, np.uint64), cells.cumsum()])
    return _scrambled(np.diff(running[rows.indptr]))


def _scrambled(keys: Keys) -> Keys:
    """The finalizer of SplitMix64 (Steele, Lea and Flood, 2014)."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
