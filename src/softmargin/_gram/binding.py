"""Building the Gram operator that suits a kernel and its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._gram.compiled_tiler import STANDARD_KERNELS, CompiledTiler, Survey
from softmargin._gram.evaluate import tiler_for
from softmargin._gram.operator import Gram, LinearGram, Resources
from softmargin._gram.tiler import CallingTiler, LazyTiler, MatrixTiler, Tiler
from softmargin._runtime.arrays import Floats, Indices, Rows

# Nanoseconds for the whole matrix in float64, below which float32 cannot repay its checks.
_WORTH_FLOAT32 = 1e7
_FLOAT32_RANGE = 1e12
_MAX_PREPARED_VALUES = 1 << 22


@dataclass(frozen=True)
class KernelRows:
    """A kernel object and the rows to train on."""

    kernel: kernels.Kernel
    X: Rows

    @property
    def is_thread_safe(self) -> bool:
        return _is_ours(self.kernel)

    def gram(self, rows: Indices, resources: Resources) -> Gram:
        """The operator on these sorted, distinct rows."""
        kernel, X = self.kernel, self.X if len(rows) == self.X.shape[0] else self.X[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = _finite(kernel.diagonal(X))
        if type(kernel) not in STANDARD_KERNELS:
            return Gram(_sparing(tiler_for(kernel, X), X), X, diagonal, resources)
        survey = Survey.of(kernel, X)
        tiler = _sparing(CompiledTiler(kernel, survey, np.float64), X)
        if type(kernel) is kernels.Linear:
            return LinearGram(tiler, X, diagonal, resources)
        rough = None
        if len(rows) ** 2 * tiler.cost > _WORTH_FLOAT32 and _fits_float32(X, diagonal):
            rough = Gram(CompiledTiler(kernel, survey, np.float32), X, diagonal, resources)
        return Gram(tiler, X, diagonal, resources, rough)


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


def _is_ours(kernel: Any) -> bool:
    if type(kernel) in (kernels.Sum, kernels.Product, kernels.Normalized):
        return all(map(_is_ours, vars(kernel).values()))
    return type(kernel) in (*STANDARD_KERNELS, kernels.Constant)


def _finite(diagonal: Floats) -> Floats:
    if not np.isfinite(diagonal).all():
        raise ValueError(
            "The kernel gives NaN or overflows float64 on these rows. "
            "Scale the features, or lower gamma or degree."
        )
    return diagonal.astype(np.float64, copy=False)


def _sparing(tiler: Tiler, X: Rows) -> Tiler:
    return LazyTiler(tiler) if X.size > _MAX_PREPARED_VALUES and not sp.issparse(X) else tiler


def _fits_float32(X: Any, diagonal: Floats) -> bool:
    largest = max(X.max(), -X.min())
    in_range = 1 / _FLOAT32_RANGE < np.abs(diagonal).max() < _FLOAT32_RANGE
    return bool(in_range and 1 / _FLOAT32_RANGE < largest < _FLOAT32_RANGE)
