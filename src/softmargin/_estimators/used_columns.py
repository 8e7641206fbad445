"""Work on sparse rows at the cost of their entries, where SciPy's would be that of their width.

Hashed features have indices in the billions.
"""

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Rows

_WIDE = 1 << 20


def narrowed(*matrices: Rows) -> tuple[Indices | None, list[Rows]]:
    """Very wide CSR matrices with only the columns that any uses, and which those are."""
    if matrices[0].shape[1] <= _WIDE or not all(map(sp.issparse, matrices)):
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
    if sp.issparse(sums):
        sums.sort_indices()  # as a model file will, which decides the last digit of a score
    return widened(sums, used, vectors.shape[1])


def products(X: Rows, weights: Rows) -> Floats:
    """X @ weights.T, as an array."""
    _, (X, weights) = narrowed(X, weights)
    scores = X @ weights.T
    return scores.toarray() if sp.issparse(scores) else scores
