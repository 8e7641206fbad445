"""Building the Gram operator that suits a kernel and its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._gram.compiled_tiler import STANDARD_KERNELS, CompiledTiler, Survey, compacted
from softmargin._gram.evaluate import tiler_for
from softmargin._gram.operator import WHOLE_MATRIX_ROWS, Gram, LinearGram, Resources
from softmargin._gram.stored import MatrixTiler
from softmargin._gram.tiler import CallingTiler, LazyTiler, Tiler
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.errors import UnfittableError

_FLOAT32_RANGE = 1e12
_MAX_PREPARED_VALUES = 1 << 22


@dataclass(frozen=True)
class KernelRows:
    """A kernel object and the rows to train on, perhaps with their float32 matrix `stored`."""

    kernel: kernels.Kernel
    X: Rows
    stored: Floats | None = None

    @property
    def is_thread_safe(self) -> bool:
        return all(leaf.is_builtin for leaf in self.kernel.leaves)

    def gram(self, rows: Indices, resources: Resources) -> Gram:
        """The operator on these sorted, distinct rows."""
        kernel, X = self.kernel, self.X if len(rows) == self.X.shape[0] else self.X[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = _finite(kernel.diagonal(X))
        if type(kernel) not in STANDARD_KERNELS:
            return Gram(_lazy_if_large(tiler_for(kernel, X), X), X, diagonal, resources)
        survey = Survey.of(kernel, X)
        if survey.used_columns is not None:  # drop the empty columns once, not per tile
            X, survey = (
                compacted(X, survey.used_columns, kernel),
                replace(survey, used_columns=None),
            )
        tiler = _lazy_if_large(CompiledTiler(kernel, survey, np.float64), X)
        if type(kernel) is kernels.Linear:
            return LinearGram(tiler, X, diagonal, resources, X.shape[1] == self.X.shape[1])
        rough = None
        if len(rows) > WHOLE_MATRIX_ROWS and self.stored is not None:
            rough = Gram(MatrixTiler(self.stored, np.float32), rows, diagonal, resources)
        elif suits_float32(kernel, X):
            rough = Gram(CompiledTiler(kernel, survey, np.float32), X, diagonal, resources)
        return Gram(tiler, X, diagonal, resources, rough, survey.squared_lengths)


@dataclass(frozen=True)
class PrecomputedRows:
    """A whole, symmetric kernel matrix."""

    matrix: Floats
    is_thread_safe = True

    def gram(self, rows: Indices, resources: Resources) -> Gram:
        return Gram(MatrixTiler(self.matrix), rows, self.matrix.diagonal()[rows] * 1.0, resources)


@dataclass(frozen=True)
class NumberedRows:
    """A kernel known only as a function from two lists of row numbers to their block."""

    block: Callable[[Indices, Indices], Floats]
    is_thread_safe = False

    def gram(self, rows: Indices, resources: Resources) -> Gram:
        parts = np.array_split(rows, -(-len(rows) // 64))
        diagonal = np.concatenate([self.block(part, part).diagonal().copy() for part in parts])
        return Gram(CallingTiler(self.block), rows, _finite(diagonal), resources)


TrainingRows = KernelRows | PrecomputedRows | NumberedRows


def _finite(diagonal: Floats) -> Floats:
    if not np.isfinite(diagonal).all():
        raise UnfittableError(
            "The kernel gives NaN or overflows float64 on these rows. "
            "Scale the features, or lower gamma or degree."
        )
    return diagonal.astype(np.float64, copy=False)


def _lazy_if_large(tiler: Tiler, X: Rows) -> Tiler:
    return LazyTiler(tiler) if X.size > _MAX_PREPARED_VALUES and not sp.issparse(X) else tiler


def suits_float32(kernel: Any, X: Rows) -> bool:
    """Whether float32 is quicker, and rows and kernel values are well within its range."""
    if type(kernel) not in STANDARD_KERNELS or type(kernel) is kernels.Linear:
        return False
    if X.shape[0] <= WHOLE_MATRIX_ROWS:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = max(X.max(), -X.min()), np.abs(kernel.diagonal(X)).max()
    return all(1 / _FLOAT32_RANGE < size < _FLOAT32_RANGE for size in sizes)
