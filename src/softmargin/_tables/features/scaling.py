"""Scaling of sparse rows and of regression targets."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.errors import UnfittableError

# Scaled values are held within this, so that a wild cell cannot overflow a kernel.
FARTHEST = 1e12


def center_and_scale(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation (1 for a constant), without overflow or underflow."""
    if values.min() == values.max():
        return float(values[0]), 1.0
    peak = np.abs(values).max()
    return float((values / peak).mean() * peak), float((values / peak).std() * peak)


class SparseScaler(TransformerMixin, BaseEstimator):
    """Keep the columns that the training rows use, and scale them without losing sparsity.

    A column filled in over half of the rows is standardized, which at most doubles its entries.
    Any other is divided by the root mean square of its entries, so indicators stay 0 and 1.
    Rows that already have unit length, such as tf-idf, are left as they are.
    `transform` takes any width: a column that no training row used is ignored.

    Attributes
    ----------
    columns_ : ndarray of int
        The columns kept, in ascending order.
    center_, scale_ : ndarray
        What is subtracted from each, and what it is then divided by.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = _entries(X)
        if not X.nnz:
            raise UnfittableError(
                "No row has a feature other than zero, so there is nothing to learn."
            )
        columns, place, filled = np.unique(X.col, return_inverse=True, return_counts=True)
        center, scale = (
            (np.zeros(len(columns)), np.ones(len(columns)))
            if _has_unit_rows(X)
            else _column_scaling(X.data, place, filled, X.shape[0])
        )
        self.columns_, self.center_, self.scale_ = columns.astype(np.int64), center, scale
        return self

    def transform(self, X: Any) -> Rows:
        check_is_fitted(self)
        X = _entries(X)
        n_rows = X.shape[0]
        place = np.searchsorted(self.columns_, X.col).clip(max=len(self.columns_) - 1)
        known = self.columns_[place] == X.col
        centered = np.flatnonzero(self.center_)
        data = np.concatenate([X.data[known], np.tile(-self.center_[centered], n_rows)])
        row = np.concatenate([X.row[known], np.repeat(np.arange(n_rows), len(centered))])
        column = np.concatenate([place[known], np.tile(centered, n_rows)])
        rows = sp.csr_matrix((data, (row, column)), shape=(n_rows, len(self.columns_)))
        with np.errstate(over="ignore"):
            rows.data = np.clip(rows.data / self.scale_[rows.indices], -FARTHEST, FARTHEST)
        return rows


def _entries(X: Any) -> Any:
    X = sp.csr_matrix(check_array(X, accept_sparse="csr", dtype=np.float64), copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X.tocoo()


def _has_unit_rows(X: Any) -> bool:
    squares = np.bincount(X.row, np.minimum(np.abs(X.data), 2.0) ** 2)
    return bool(np.abs(squares[squares > 0] - 1).max(initial=0) < 0.01 and squares.any())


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


class ScaledTarget(RegressorMixin, BaseEstimator):
    """A regressor fitted to the standardized target, which predicts in the target's own units.

    Attributes
    ----------
    regressor_ : estimator
        Fitted to ``(y - center_) / scale_``.
    center_, scale_ : float
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Rows, y: Any) -> Self:
        y = np.asarray(y, dtype=np.float64)
        center, scale = center_and_scale(y)
        regressor = clone(self.regressor).fit(X, (y - center) / scale)
        self.regressor_, self.center_, self.scale_ = regressor, center, scale
        return self

    def predict(self, X: Rows) -> Floats:
        check_is_fitted(self)
        return self.center_ + self.scale_ * self.regressor_.predict(X)
