"""Rows of unusual width: very wide sparse ones, and those that differ from the model's."""

from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._runtime.arrays import Indices, Rows

_WIDE = 1 << 20


def narrowed(*matrices: Rows) -> tuple[Indices | None, list[Rows]]:
    """The columns that any of these very wide CSR matrices uses, and the matrices with only those.

    Hashed features have indices in the billions, and SciPy's products take time for each column.
    """
    if matrices[0].shape[1] <= _WIDE or any(isinstance(each, np.ndarray) for each in matrices):
        return None, list(matrices)
    used = np.unique(np.concatenate([[0], *(each.indices for each in matrices)]))
    return used, [_moved(each, used.searchsorted(each.indices), len(used)) for each in matrices]


def widened(matrix: Rows, used: Indices | None, width: int) -> Rows:
    """The reverse of `narrowed`."""
    return matrix if used is None else _moved(matrix, used[matrix.indices], width)


def _moved(matrix: Rows, columns: Indices, width: int) -> Rows:
    return type(matrix)((matrix.data, columns, matrix.indptr), shape=(matrix.shape[0], width))


def combined(coef: Rows, vectors: Rows) -> Rows:
    """coef @ vectors, for a sparse `coef`."""
    used, (narrow,) = narrowed(vectors)
    sums = coef @ narrow
    if not isinstance(sums, np.ndarray):
        sums.sort_indices()  # as a model file will, which decides the last digit of a score
    return widened(sums, used, vectors.shape[1])


def at_width(X: Rows, n_features: int, kernel: kernels.Kernel | None) -> tuple[Rows, Any]:
    """X cut or padded to `n_features`, and the factor that restores each row's kernel values."""
    if X.shape[1] < n_features:
        return _moved(X, X.indices, n_features), 1.0
    factors: Any = 1.0
    if isinstance(kernel, kernels.RBF) and kernel.gamma:
        factors = np.exp(-kernel.gamma * kernels.Linear().diagonal(X[:, n_features:]))[:, None]
    return X[:, :n_features], factors
