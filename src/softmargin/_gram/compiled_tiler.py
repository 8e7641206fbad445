"""Tiles of the named kernels: choosing a compiled loop, and laying the rows out for it.

The choice depends on the rows' values and never on their container, so that sparse and dense
copies of one data set take the same path.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._gram import loops
from softmargin._gram.kernel_rows import PRODUCTS, RowSource, read_only
from softmargin._gram.tiler import Tiler
from softmargin._runtime.arrays import Floats, Indices, Rows, dense, summed_by
from softmargin._runtime.jit import compiled

STANDARD_KERNELS = tuple(kernels.BY_NAME.values())
_OF_PRODUCTS: dict[type, int] = {
    kernels.Linear: loops.POWER,
    kernels.Polynomial: loops.POWER,
    kernels.Sigmoid: loops.TANH,
}

# Shares of non-zero entries below which the sparse loops win, for products and for differences.
_SPARSE_DOTS, _SPARSE_GAPS = 0.2, 0.02
_MAX_FEATURE_PANEL_COLUMNS = 2048
# ‖x − y‖² from inner products loses about this factor of precision: gamma · max ‖x − center‖².
_MAX_CANCELLATION = {np.dtype(np.float32): 200.0, np.dtype(np.float64): 1e4}
_CHUNK_VALUES = 1 << 18
_MAX_DENSIFIED_VALUES = 1 << 23


@dataclass(frozen=True)
class Survey:
    """The statistics of the rows that decide which loop is used."""

    n_features: int
    per_row: float  # non-zero entries
    center: Floats | None = None
    cancellation: float = 0.0
    squared_lengths: Floats | None = None  # from the center
    used_columns: Indices | None = None  # set if there are far more columns than entries

    @classmethod
    def of(cls, kernel: Any, X: Rows) -> "Survey":
        if sp.issparse(X) and X.shape[1] > max(X.nnz + 1, _MAX_FEATURE_PANEL_COLUMNS):
            used = np.unique(X.indices[: X.nnz])
            return replace(cls.of(kernel, compacted(X, used, kernel)), used_columns=used)
        filled, mean = _column_summary(X)
        per_row = filled.sum() / X.shape[0]
        if not isinstance(kernel, kernels.Radial):
            return cls(X.shape[1], per_row)
        center = _offset(filled, mean, X.shape[0])
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = _squared_distances(X, center)
            return cls(X.shape[1], per_row, center, kernel.gamma * lengths.max(), lengths)


class CompiledTiler(Tiler):
    def __init__(self, kernel: Any, survey: Survey, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        self._kernel, self._used_columns = kernel, survey.used_columns
        self._n_features, self._center, per_row = survey.n_features, survey.center, survey.per_row
        self._sparse = per_row < _SPARSE_DOTS * self._n_features
        self._squared = getattr(kernel, "norm", 0) == 2
        cancels = not survey.cancellation <= _MAX_CANCELLATION[self.dtype]
        self._by_gaps = cancels or getattr(kernel, "power", 0) == 1
        # A row's bias is `_constant + _norm_weight · ‖row‖²`.
        self._constant, self._norm_weight = float(getattr(kernel, "coef0", 0.0)), 0.0
        if self._by_gaps:
            self._sparse = per_row < _SPARSE_GAPS * self._n_features
            if self.dtype == np.float64 or self._sparse:
                self._center = None  # differences of the rows as given are exact
            kind = loops.EXPONENTIAL if kernel.power == kernel.norm else loops.ROOT_EXPONENTIAL
            self.formula = loops.Formula(kind, -float(kernel.gamma) / math.log(2))
        elif self._squared:
            self._norm_weight = -float(kernel.gamma) / math.log(2)
            self.formula = loops.Formula(loops.EXPONENTIAL, -2 * self._norm_weight)
        else:
            gamma, degree = getattr(kernel, "gamma", 1.0), getattr(kernel, "degree", 1)
            self.formula = loops.Formula(_OF_PRODUCTS[type(kernel)], float(gamma), int(degree))
        self.cost = self._estimate_cost(per_row)
        self._survey = survey

    def row_source(self, X: Rows, diagonal: Floats) -> RowSource | None:
        """For rows made one at a time, unless X is too sparse to be held densely."""
        survey, (n_rows, n_features) = self._survey, X.shape
        is_large = (
            n_features > _MAX_FEATURE_PANEL_COLUMNS or n_rows * n_features > _MAX_DENSIFIED_VALUES
        )
        if is_large and survey.per_row < _SPARSE_DOTS * n_features:
            return None
        lengths = np.abs(diagonal) if survey.squared_lengths is None else survey.squared_lengths
        n_used = n_features if self._by_gaps else survey.per_row
        return RowSource(
            diagonal,
            lengths,
            self._constant + self._norm_weight * lengths,
            np.zeros(n_features) if survey.center is None else survey.center,
            X=read_only(dense(X)),
            formula=self.formula,
            norm=self._kernel.norm if self._by_gaps else PRODUCTS,
            cost=float(0.6 + 0.07 * n_used),
        )

    def _estimate_cost(self, per_row: float) -> float:
        width = self.dtype.itemsize / 4
        if not self._sparse:
            return width * (0.5 + self._n_features * (0.08 if self._by_gaps else 0.025))
        if self._by_gaps:
            return 2 + 4 * per_row
        narrow = self._n_features <= _MAX_FEATURE_PANEL_COLUMNS
        return width * (0.5 + 0.06 * per_row) if narrow else 2 + 0.15 * per_row

    def prepare(self, X: Rows) -> Any:
        if self._used_columns is not None:
            X = compacted(X, self._used_columns, self._kernel)
        if self._sparse:
            with np.errstate(over="ignore", invalid="ignore"):
                matrix = self._as_sparse(X)
                return _sparse_rows(matrix, self._bias(matrix))
        rows = loops.DenseRows(np.empty(X.shape, self.dtype), np.empty(X.shape[0], self.dtype))
        center = np.zeros(X.shape[1]) if self._center is None else self._center
        weights = self._constant, self._norm_weight
        if isinstance(X, np.ndarray) and len(X) == 1:  # slicing would be a good part of its time
            _center_rows(read_only(X), center, *weights, *rows)
            return rows
        for part, chunk in _chunks(X):
            chunk = chunk if isinstance(chunk, np.ndarray) else chunk.toarray()
            _center_rows(read_only(chunk), center, *weights, rows.values[part], rows.bias[part])
        return rows

    def _as_sparse(self, X: Rows) -> Rows:
        matrix = sp.csr_array(X) if sp.issparse(X) else _compress(X)
        if self._center is not None:
            matrix = shifted(matrix, self._center)
        return matrix.astype(self.dtype, copy=False)

    def _bias(self, X: Rows) -> Floats:
        if self._norm_weight:
            return (self._norm_weight * kernels.Linear().diagonal(X)).astype(self.dtype)
        return np.full(X.shape[0], self._constant, self.dtype)

    def panel(self, rows: Any, picked: Indices) -> Any:
        bias = rows.bias[picked]
        if not self._sparse:
            values = rows.values.take(picked, axis=0)
            if self._by_gaps:
                return loops.GapPanel(values.T.copy(), bias, self._squared)
            return loops.DotPanel(values, bias)
        starts = rows.indptr[picked]
        lengths = rows.indptr[picked + 1] - starts
        indptr = np.concatenate(([0], lengths.cumsum()))
        entries = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)
        data, features = rows.data[entries], rows.indices[entries]
        if self._by_gaps:
            others = loops.SparseRows(data, features, indptr, bias)
            return loops.SparseGapPanel(others, bias, self._squared)
        if self._n_features <= _MAX_FEATURE_PANEL_COLUMNS:
            by_feature = np.zeros((self._n_features, len(picked)), self.dtype)
            by_feature[features, np.repeat(np.arange(len(picked)), lengths)] = data
            return loops.FeaturePanel(by_feature, bias)
        matrix = sp.csr_array((data, features, indptr), shape=(len(picked), self._n_features))
        return loops.PostingsPanel(*_sparse_rows(matrix.tocsc(), bias))

    def values(self, rows: Any, picked: Indices, panel: Any) -> Floats:
        out = np.empty((len(picked), len(panel.bias)), self.dtype)
        self.fill(rows, picked, panel, out)
        return out

    def fill(self, rows: Any, picked: Indices, panel: Any, out: Floats) -> None:
        loops.fill(rows, picked, panel, self.formula, out)

    def accumulate(
        self, rows: Any, picked: Indices, panel: Any, weights: Floats, out: Floats
    ) -> None:
        loops.accumulate(rows, picked, panel, self.formula, weights, out)


@compiled
def _center_rows(
    X: Floats, center: Floats, constant: float, norm_weight: float, values: Floats, bias: Floats
) -> None:
    for i in range(len(X)):
        source, target, squared_norm = X[i], values[i], 0.0
        for j in range(len(source)):
            target[j] = source[j] - center[j]
            squared_norm += np.float64(target[j]) * target[j]
        bias[i] = constant + (norm_weight * squared_norm if norm_weight else 0.0)


def _sparse_rows(matrix: Rows, bias: Floats) -> loops.SparseRows:
    """One set of array types, whatever came in: each other set would compile anew."""
    index = np.int32 if max(matrix.shape) < 2**31 else np.int64
    return loops.SparseRows(
        np.require(matrix.data, requirements=["C", "W", "E"]),
        np.require(matrix.indices, index, ["C", "W", "E"]),
        np.require(matrix.indptr, np.int64, ["C", "W", "E"]),
        bias,
    )


def compacted(X: Rows, used: Indices, kernel: Any) -> Rows:
    """X's `used` columns, and one more that stands for all the rest.

    Against a row that is zero in the rest, only their length counts.
    """
    X = sp.coo_array(X)
    places = used.searchsorted(X.col)
    is_used = np.append(used, -1)[places] == X.col
    power = getattr(kernel, "norm", 2)
    sizes = np.abs(X.data[~is_used], dtype=np.float64) ** power
    rest = summed_by(X.row[~is_used], sizes, X.shape[0]) ** (1 / power)
    with_rest = np.flatnonzero(rest)
    data = np.concatenate((X.data[is_used], rest[with_rest]))
    rows = np.concatenate((X.row[is_used], with_rest))
    columns = np.concatenate((places[is_used], np.full(len(with_rest), len(used))))
    return sp.csr_array((data, (rows, columns)), shape=(X.shape[0], len(used) + 1))


def _chunks(X: Rows) -> Iterator[tuple[slice, Rows]]:
    step = max(1, _CHUNK_VALUES // X.shape[1])
    for start in range(0, X.shape[0], step):
        part = slice(start, start + step)
        yield part, X if step >= X.shape[0] else X[part]


def _compress(X: Floats) -> Rows:
    filled = X != 0
    entries = np.flatnonzero(filled)
    indptr = np.concatenate(([0], filled.sum(axis=1).cumsum()))
    return sp.csr_array((X.reshape(-1)[entries], entries % X.shape[1], indptr), shape=X.shape)


def _column_summary(X: Rows) -> tuple[Indices, Floats]:
    """Each column's count of non-zero entries, and its mean."""
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            filled = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
            return filled, np.bincount(X.indices, X.data, X.shape[1]) / X.shape[0]
        counts = [(chunk != 0).sum(axis=0, dtype=np.int32) for _, chunk in _chunks(X)]
        # Adding row by row, as bincount does, gives both containers the same rounding.
        return np.sum(counts, axis=0, dtype=np.int64), X.sum(axis=0, dtype=np.float64) / X.shape[0]


def _offset(filled: Indices, mean: Floats, n_rows: int) -> Floats:
    """The columns' means, but 0 for a column that is mostly zeros, so that it stays sparse."""
    return np.where(2 * filled > n_rows, mean, 0.0)


def large_offset(X: Rows) -> Floats:
    """The rows' center if it makes up most of their length; otherwise 0, which saves a copy."""
    center = _offset(*_column_summary(X), X.shape[0])
    with np.errstate(over="ignore", invalid="ignore"):
        return center * (center @ center > 0.9 * kernels.Linear().diagonal(X).mean())


def shifted(X: Rows, center: Floats) -> Rows:
    """X − center, in X's container."""
    if not center.any():
        return X
    if not sp.issparse(X):
        return X - center
    n_rows, columns = X.shape[0], np.flatnonzero(center)
    parts = (
        np.tile(center[columns], n_rows),
        np.tile(columns, n_rows),
        np.arange(n_rows + 1) * len(columns),
    )
    return X - sp.csr_array(parts, shape=X.shape)


def _squared_distances(X: Rows, center: Floats) -> Floats:
    chunks = [X] if sp.issparse(X) else (chunk for _, chunk in _chunks(X))
    return np.concatenate([kernels.Linear().diagonal(shifted(chunk, center)) for chunk in chunks])
