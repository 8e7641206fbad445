"""Turning an estimator's `kernel` argument and X into a kernel and its training rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._gram.binding import NumberedRows, PrecomputedRows
from softmargin._predictors.functions import called
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.sklearn_private import num_samples, safe_indexing

KERNEL_NAMES = {*kernels.BY_NAME, "precomputed"}
_CHUNK_VALUES = 1 << 18


def is_plain_callable(kernel: Any) -> bool:
    return callable(kernel) and not isinstance(kernel, kernels.Kernel)


def resolved_kernel(estimator: Any, X: Rows) -> kernels.Kernel | None:
    """The kernel as an object; None if it is precomputed or a plain callable."""
    name = estimator.kernel
    if isinstance(name, kernels.Kernel):
        return name
    if callable(name) or name == "precomputed":
        return None
    gamma = 0.0 if name == "linear" else _resolved_gamma(estimator.gamma, X)
    return kernels.named(name, gamma, estimator.degree, estimator.coef0)


def _resolved_gamma(gamma: str | float, X: Rows) -> float:
    if gamma == "auto":
        return 1 / X.shape[1]
    if gamma != "scale":
        return float(gamma)
    values, n_entries = X.data if sp.issparse(X) else X.reshape(-1), X.shape[0] * X.shape[1]
    chunks = [values[i : i + _CHUNK_VALUES] for i in range(0, len(values), _CHUNK_VALUES)]
    if not chunks or (len(values) == n_entries and values.min() == values.max()):
        return 1.0
    with np.errstate(all="ignore"):
        mean = values.sum(dtype=np.float64) / n_entries
        squares = sum(np.square(chunk - mean).sum() for chunk in chunks)
        spread = (squares + (n_entries - len(values)) * mean**2) / X.shape[0]
        scaled = 1 / spread if spread or values.any() else 1.0
    if not 0 < scaled < np.inf:
        raise ValueError("The variance of X is out of float64's range. Scale the features.")
    return float(scaled)


def precomputed_rows(matrix: Floats) -> PrecomputedRows:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A precomputed kernel matrix must be square, but X has shape {matrix.shape}."
        )
    asymmetry, size = 0.0, max(matrix.max(), -matrix.min())
    for i in range(0, len(matrix), 256):
        asymmetry = max(
            asymmetry, np.abs(matrix[i : i + 256, i:] - matrix[i:, i : i + 256].T).max()
        )
    if asymmetry > 1e-5 * size:
        warnings.warn(
            f"The kernel matrix is not symmetric: K[i, j] and K[j, i] differ by up to "
            f"{asymmetry:.3g}. Training uses their mean.",
            stacklevel=2,
        )
        matrix = (matrix + matrix.T) / 2
    return PrecomputedRows(matrix)


def some_rows(X: Any, rows: Indices) -> Any:
    """Rows of anything that a plain callable may be given: a list, a frame, a matrix."""
    if len(rows) == num_samples(X) and (np.diff(rows) == 1).all():
        return X
    return safe_indexing(X.tocsr() if sp.issparse(X) else X, rows)


def callable_rows(
    kernel: Callable[[Any, Any], Any], X: Any, cache_bytes: float
) -> PrecomputedRows | NumberedRows:
    """One call on the whole of X, as scikit-learn makes, if the result fits in the cache."""
    if 8 * num_samples(X) ** 2 <= cache_bytes:
        return precomputed_rows(called(kernel, X, X))
    return NumberedRows(lambda a, b: called(kernel, some_rows(X, a), some_rows(X, b)))
