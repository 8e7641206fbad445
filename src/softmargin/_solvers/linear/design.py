"""The rows as an operator: products with X and its transpose, in float64, without a copy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.linear import row_loops

_ENTRIES_A_CALL = 10_000_000  # between two checks of the deadline
_ENTRIES_A_BLOCK = 250_000


def _read_only(array: Any) -> Any:
    """A read-only view, so that numba does not compile a second version for writable arrays."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view


class Design:
    """The matrix [X, bias], for C-ordered or canonical CSR rows in float32 or float64.

    The last column is there even when `bias` is 0, and its weight then stays 0.
    Every product raises OutOfTime once `deadline` has passed.
    """

    def __init__(self, X: Rows, bias: float, deadline: Deadline) -> None:
        self._X, self._bias, self.deadline = X, float(bias), deadline
        self.n_rows, self.n_columns = int(X.shape[0]), int(X.shape[1]) + 1
        self.sparse = bool(sp.issparse(X))
        self.storage: row_loops.Storage
        if self.sparse:
            columns = _read_only(X.indices).view(f"u{X.indices.itemsize}")
            self.storage = _read_only(X.data), columns, X.indptr.astype(np.uint64), self._bias
            self.row_length = 1.0 + X.nnz / max(1, self.n_rows)
        else:
            self.storage = _read_only(X), None, None, self._bias
            self.row_length = float(self.n_columns)

    def spans(self, count: int, passes: float = 1.0) -> Iterator[tuple[int, int]]:
        """Split `count` rows, each read `passes` times, into ranges between deadline checks."""
        size = max(1, int(_ENTRIES_A_CALL / (passes * (self.row_length + 10))))
        for first in range(0, count, size):
            self.deadline.check()
            yield first, min(first + size, count)

    def _run(self, loop: Callable[..., None], *arrays: Floats, passes: float = 1.0) -> None:
        for first, last in self.spans(self.n_rows, passes):
            loop(self.storage, first, last, *arrays)

    def dot(self, w: Floats, out: Floats | None = None) -> Floats:
        """X w."""
        out = np.empty(self.n_rows) if out is None else out
        self._run(row_loops.dot, w, out)
        return out

    def transpose_dot(self, factors: Floats) -> Floats:
        """Xᵀ factors. Rows with factor 0 are not read, here and below."""
        out = np.zeros(self.n_columns)
        self._run(row_loops.add_rows, factors, out)
        return out

    def gram_product(self, weights: Floats, v: Floats) -> Floats:
        """Xᵀ diag(weights) X v, in one pass."""
        out = np.zeros(self.n_columns)
        self._run(row_loops.add_gram_product, weights, v, out)
        return out

    def squares(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's squared norm, and the diagonal of Xᵀ diag(weights) X."""
        by_row, by_column = np.zeros(self.n_rows), np.zeros(self.n_columns)
        self._run(row_loops.add_squares, weights, by_row, by_column)
        return by_row, by_column

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ diag(weights) X."""
        out = np.zeros((self.n_columns, self.n_columns))
        if self.sparse and self.row_length < self.n_columns / 4:
            self._run(row_loops.add_lower_gram, weights, out, passes=self.row_length)
            return out + np.tril(out, -1).T
        for block in self.blocks(weights):
            block = dense(block)
            out += block.T @ block
        return out

    def blocks(self, weights: Floats) -> Iterator[Rows]:
        """The rows of diag(√weights) X that have weight, a few at a time."""
        size = max(256, int(_ENTRIES_A_BLOCK / self.row_length))
        for first, last in self.spans(self.n_rows):
            chosen = first + np.flatnonzero(weights[first:last])
            for start in range(0, len(chosen), size):
                self.deadline.check()
                rows = chosen[start : start + size]
                yield self.take(rows, np.sqrt(weights[rows]))

    def take(self, rows: Indices, factors: Floats) -> Rows:
        """A float64 copy of some rows, each times its factor."""
        constant = (self._bias * factors)[:, None]
        if not self.sparse:
            block = np.empty((len(rows), self.n_columns))
            np.multiply(self._X[rows], factors[:, None], out=block[:, :-1])
            block[:, -1:] = constant
            return block
        chosen = sp.csr_array(self._X[rows])
        chosen.data = chosen.data * np.repeat(factors, np.diff(chosen.indptr))
        return sp.hstack([chosen, sp.csr_array(constant)], format="csr")


def dense(matrix: Rows) -> Floats:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def stacked(blocks: list[Rows]) -> Rows:
    return sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.vstack(blocks)
