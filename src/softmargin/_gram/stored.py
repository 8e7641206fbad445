"""Kernel values read from a whole matrix: the user's, or one that several fits share."""

from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._gram.compiled_tiler import CompiledTiler, Survey
from softmargin._gram.evaluate import Centers, run_tasks
from softmargin._gram.kernel_rows import gather
from softmargin._gram.operator import Resources
from softmargin._gram.tiler import PANEL_WIDTH, Tiler
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.jit import compiled
from softmargin._runtime.threads import Workers


@compiled
def _gather(matrix: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
    for i in range(len(rows)):
        line = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = line[np.uint64(columns[j])]  # unsigned spares the test for a negative index


@compiled
def _combine(matrix: Floats, rows: Indices, weights: Floats, columns: Indices, out: Floats) -> None:
    """out[j] += Σᵢ weights[i] · matrix[rows[i], columns[j]]."""
    first, end = columns.min(), columns.max() + 1
    if 3 * len(columns) < end - first:
        for i in range(len(rows)):
            line, weight = matrix[rows[i]], weights[i]
            for j in range(len(columns)):
                out[j] += weight * line[np.uint64(columns[j])]
        return
    sums = np.zeros(end - first)  # reading straight through is quicker than picking
    for i in range(len(rows)):
        line, weight = matrix[rows[i], first:end], weights[i]
        for j in range(len(sums)):
            sums[j] += weight * line[j]
    for j in range(len(columns)):
        out[j] += sums[columns[j] - first]


@compiled
def add_scores(
    matrix: Floats, targets: Indices, indptr: Indices, lines: Indices, coef: Floats, out: Floats
) -> None:
    """out += C @ matrix[:, targets], for a C with these arrays in CSC form."""
    values = np.empty(len(targets), matrix.dtype)
    for row in range(len(matrix)):
        if indptr[row] < indptr[row + 1]:
            gather(matrix[row], targets, values)
        for at in range(indptr[row], indptr[row + 1]):
            scores, weight = out[lines[at]], coef[at]
            for j in range(len(targets)):
                scores[j] += weight * values[j]


class MatrixTiler(Tiler):
    """Reads a symmetric, C-ordered matrix in place. Its "rows" are row numbers."""

    cost = 0.7

    def __init__(self, matrix: Floats, dtype: Any = np.float64) -> None:
        self.dtype = np.dtype(dtype)
        self._matrix = np.asarray(matrix).view()
        self._matrix.flags.writeable = False  # so that both kinds of input share compiled code

    def prepare(self, X: Indices) -> Indices:
        return X

    def panel(self, rows: Indices, picked: Indices) -> Indices:
        return rows[picked]

    def values(self, rows: Indices, picked: Indices, panel: Indices) -> Floats:
        out = np.empty((len(picked), len(panel)), self.dtype)
        self.fill(rows, picked, panel, out)
        return out

    def fill(self, rows: Indices, picked: Indices, panel: Indices, out: Floats) -> None:
        _gather(self._matrix, rows[picked], panel, out)

    def accumulate(
        self, rows: Indices, picked: Indices, panel: Indices, weights: Floats, out: Floats
    ) -> None:
        sums = np.zeros(len(picked))
        for output, line in enumerate(weights):
            sums[:] = 0
            _combine(self._matrix, panel, line, rows[picked], sums)
            out[:, output] += sums


def whole_matrix(tiler: Tiler, X: Rows, resources: Resources) -> Floats:
    """K(X, X), of which half is computed and half is its mirror image."""
    n_rows, rows = X.shape[0], tiler.prepare(X)
    out, everything = np.empty((n_rows, n_rows), tiler.dtype), np.arange(n_rows)
    width = min(PANEL_WIDTH, max(64, n_rows // 128 * 16))

    def strip(start: int) -> None:
        columns = slice(start, start + width)
        panel = tiler.panel(rows, everything[columns])
        for first in range(start, n_rows, 192):
            resources.deadline.check()
            part = slice(first, first + 192)
            out[part, columns] = tile = tiler.values(rows, everything[part], panel)
            out[columns, part] = tile.T

    run_tasks(tiler, resources.workers, strip, range(0, n_rows, width))
    return out


def float32_matrix(kernel: kernels.Kernel, X: Rows, resources: Resources) -> Floats:
    """K(X, X) for one of the standard kernels."""
    return whole_matrix(CompiledTiler(kernel, Survey.of(kernel, X), np.float32), X, resources)


class Distances:
    """The distances behind a radial kernel, computed once for all its gammas."""

    def __init__(self, widest: kernels.Radial, X: Rows, resources: Resources) -> None:
        # Take the logarithm of a far wider kernel, which reuses the tilers for any rows.
        probe = type(widest)(widest.gamma / 1000)
        centers, self._workers = Centers(probe, X), resources.workers
        self._matrix = np.empty((X.shape[0], X.shape[0]), np.float32)
        self._widest = widest.gamma
        self._parts = [slice(i, i + 96) for i in range(0, X.shape[0], 96)]

        def task(part: slice) -> None:
            resources.deadline.check()
            with np.errstate(divide="ignore"):
                self._matrix[part] = 1000 * np.log(centers.matrix(X[part], Workers()))

        self._workers.map(task, self._parts)

    def kernel_matrix(self, gamma: float) -> Floats:
        out, scale = np.empty_like(self._matrix), np.float32(gamma / self._widest)
        self._workers.map(lambda part: np.exp(scale * self._matrix[part], out[part]), self._parts)
        return out
