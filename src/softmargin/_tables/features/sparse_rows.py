"""Scaling the columns of sparse rows without losing their sparsity. It needs no scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Mask, Rows
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.features.outliers import FARTHEST, find_limits

# A wild value in a rarer column spoils that column for few rows.
_CHECKED_SHARE = 0.1


@dataclass(frozen=True)
class SparseScaling:
    """Feature j is (x[columns[j]], clipped to low[j] and high[j], − center[j]) / scale[j].

    `low` and `high` are None if no column has far outliers. A zero is never clipped.
    """

    columns: Indices
    center: Floats
    scale: Floats
    low: Floats | None = None
    high: Floats | None = None

    @classmethod
    def learned_from(cls, X: Any) -> Self:
        X = _entries(X)
        if not X.nnz:
            raise UnfittableError(
                "No row has a feature other than zero, so there is nothing to learn."
            )
        columns, place, filled = np.unique(X.col, return_inverse=True, return_counts=True)
        columns = columns.astype(np.int64)
        if _has_unit_rows(X):
            return cls(columns, np.zeros(len(columns)), np.ones(len(columns)))
        low, high = _column_limits(X.data, place, filled, X.shape[0])
        if np.isinf(low).all() and np.isinf(high).all():
            return cls(columns, *_column_scaling(X.data, place, filled, X.shape[0]))
        data = X.data.clip(low[place], high[place])
        return cls(columns, *_column_scaling(data, place, filled, X.shape[0]), low, high)

    def transform(self, X: Any) -> Rows:
        """`X` may have any width: a column that no training row used is ignored."""
        X = _entries(X)
        n_rows = X.shape[0]
        place, known = self._places(X)
        values, place = X.data[known], place[known]
        if self.low is not None and self.high is not None:
            values = values.clip(self.low[place], self.high[place])
        centered = np.flatnonzero(self.center)
        data = np.concatenate([values, np.tile(-self.center[centered], n_rows)])
        row = np.concatenate([X.row[known], np.repeat(np.arange(n_rows), len(centered))])
        column = np.concatenate([place, np.tile(centered, n_rows)])
        rows = sp.csr_matrix((data, (row, column)), shape=(n_rows, len(self.columns)))
        with np.errstate(over="ignore"):
            rows.data = np.clip(rows.data / self.scale[rows.indices], -FARTHEST, FARTHEST)
        return rows

    def clipped(self, X: Any) -> tuple[Any, Any, Any]:
        """The row, column and value of each entry that `transform` clips."""
        if self.low is None or self.high is None:
            return (), (), ()
        X = _entries(X)
        place, known = self._places(X)
        far = known & ((X.data < self.low[place]) | (X.data > self.high[place]))
        return X.row[far], X.col[far], X.data[far]

    def _places(self, X: Any) -> tuple[Indices, Mask]:
        """Each entry's place among the kept columns, and whether it has one."""
        place = np.searchsorted(self.columns, X.col).clip(max=len(self.columns) - 1)
        return place, self.columns[place] == X.col


def _entries(X: Any) -> Any:
    X = sp.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X.tocoo()


def _has_unit_rows(X: Any) -> bool:
    squares = np.bincount(X.row, np.minimum(np.abs(X.data), 2.0) ** 2)
    return bool(np.abs(squares[squares > 0] - 1).max(initial=0) < 0.01 and squares.any())


def _column_limits(
    data: Floats, place: Indices, filled: Indices, n_rows: int
) -> tuple[Floats, Floats]:
    low, high = np.full(len(filled), -np.inf), np.full(len(filled), np.inf)
    is_checked = filled >= _CHECKED_SHARE * n_rows
    chosen = is_checked[place]
    by_column = data[chosen][np.argsort(place[chosen], kind="stable")]
    parts = np.split(by_column, np.cumsum(filled[is_checked]))
    for at, values in zip(np.flatnonzero(is_checked), parts, strict=False):
        least, most = find_limits(np.sort(np.append(values, np.zeros(n_rows - len(values)))))
        low[at], high[at] = min(least, 0.0), max(most, 0.0)
    return low, high


def _column_scaling(
    data: Floats, place: Indices, filled: Indices, n_rows: int
) -> tuple[Floats, Floats]:
    peak = np.zeros(len(filled))
    np.maximum.at(peak, place, np.abs(data))
    data = data / peak[place]
    full = 2 * filled > n_rows
    center = np.where(full, np.bincount(place, data) / n_rows, 0.0)
    squares = np.bincount(place, (data - center[place]) ** 2) + (n_rows - filled) * center**2
    scale = np.sqrt(squares / np.where(full, n_rows, filled))
    return center * peak, np.where(scale > 0, scale, 1.0) * peak
