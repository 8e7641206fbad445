"""The kernel matrix through a few centers: K ≈ Z Zᵀ, where Z = K(rows, centers) · W.

Williams and Seeger, "Using the Nyström Method to Speed Up Kernel Machines".
"""

import threading
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack

from softmargin._gram.binding import suits_float32
from softmargin._gram.compiled_tiler import CompiledTiler, Survey
from softmargin._gram.evaluate import kernel_matrix, tiler_for
from softmargin._gram.tiler import Tiler
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.threads import Workers
from softmargin.kernels import Kernel

# A center adds nothing if this share of its squared length is all that the others leave of it.
_LEAST_PIVOT = 1e-11
_MOST_NEGATIVE = -1e-4


class Features(Protocol):
    """A map from rows to `width` numbers, which may be sent to another process."""

    width: int
    row_values: float  # how many of them are stored for a row, on average
    cost: float  # rough nanoseconds to compute one
    thread_safe: bool

    def tile(self, X: Rows) -> Rows:
        """The features of a few rows, as a float64 array or CSR matrix, until the next call."""

    def squared_lengths(self, X: Rows) -> Floats:
        """For each row, at least the squared length of its whitened features."""


class KernelFeatures:
    """A row's kernel values against the centers; if `is_rough`, in float32."""

    def __init__(self, kernel: Kernel, centers: Rows, is_rough: bool = False) -> None:
        self._kernel, self._centers, self._is_rough = kernel, centers, is_rough
        tiler: Tiler
        if is_rough:
            tiler = CompiledTiler(kernel, survey := Survey.of(kernel, centers), np.float32)
            self.rounding = float(np.finfo(np.float32).eps) * (2 + survey.cancellation)
        else:
            tiler = tiler_for(kernel, centers)
        self._tiler = tiler
        self.width: int = centers.shape[0]
        self._panel = tiler.panel(tiler.prepare(centers), np.arange(self.width))
        self._of_thread = threading.local()
        self.row_values = float(self.width)
        self.cost, self.thread_safe = tiler.cost, tiler.thread_safe

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelFeatures, (self._kernel, self._centers, self._is_rough)

    def rough(self) -> "KernelFeatures | None":
        """The same in float32, where that is quicker."""
        if not suits_float32(self._kernel, self._centers):
            return None
        rough = KernelFeatures(self._kernel, self._centers, is_rough=True)
        return rough if rough.cost < self.cost else None

    def tile(self, X: Rows) -> Floats:
        rows = self._tiler.prepare(X.astype(np.float64, copy=False))
        # Fresh memory for each tile would cost as much in page faults as the kernel does.
        if len(getattr(self._of_thread, "buffer", ())) < X.shape[0]:
            self._of_thread.buffer = np.empty((X.shape[0], self.width), self._tiler.dtype)
        out = self._of_thread.buffer[: X.shape[0]]
        self._tiler.fill(rows, np.arange(len(out)), self._panel, out)
        return out

    def squared_lengths(self, X: Rows) -> Floats:
        return self._kernel.diagonal(X)


@dataclass(frozen=True)
class Basis:
    """Independent centers, and the upper triangular W for which Wᵀ K(centers, centers) W = I."""

    kept: Indices
    whitening: Floats
    lost: float  # the largest squared distance from a center that was not kept to the span


def orthonormal_basis(kernel: Kernel, centers: Rows, workers: Workers) -> Basis:
    """By pivoted Cholesky, which leaves out copies and near copies."""
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = kernel_matrix(kernel, centers, centers, workers).T
    if not np.isfinite(matrix).all():
        raise UnfittableError(
            "The kernel gives NaN or overflows float64 on these rows. "
            "Scale the features, or lower gamma or degree."
        )
    squares = matrix.diagonal().copy()
    if not matrix.any():
        return Basis(np.zeros(1, np.intp), np.zeros((1, 1)), 0.0)
    scales = 1 / np.sqrt(np.where(squares > 0, squares, np.abs(matrix).max()))
    matrix *= scales
    matrix *= scales[:, None]
    remainders = np.sign(squares)
    factor, order, rank, _ = lapack.dpstrf(matrix, tol=_LEAST_PIVOT, overwrite_a=True)
    kept, others = order[:rank] - 1, order[rank:] - 1
    remainders = remainders[others] - np.square(factor[:rank, rank:]).sum(axis=0)
    if rank == 0 or remainders.min(initial=0) < _MOST_NEGATIVE:
        raise UnfittableError(
            "The kernel is not positive semidefinite on these rows, so the model would have no "
            "norm. Use another kernel, or an exact machine such as SVC or KernelRidge."
        )
    whitening = lapack.dtrtri(np.tril(factor[:rank, :rank].T).T, overwrite_c=True)[0]
    whitening *= scales[kept, None]
    lost = (np.abs(remainders) * squares[others]).max(initial=0)
    return Basis(kept.astype(np.intp), whitening, float(lost))
