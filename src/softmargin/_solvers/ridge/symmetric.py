"""One dense symmetric matrix: built, changed and factored in place.

LAPACK works in the lower triangle of a Fortran-ordered array. The upper triangle is left alone and
the diagonal is saved, so the matrix survives its own factorization at no cost in memory.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from softmargin._gram.evaluate import kernel_matrix, tiler_for
from softmargin._gram.tiler import PANEL_WIDTH
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.memory import require_memory
from softmargin._runtime.threads import Workers, serial_blas
from softmargin.kernels import Kernel

_FEWEST_ROWS_THREADED = 1500
_ASYMMETRY = 1e-5  # above float32's rounding, as a share of the largest entry


def blas_threads_for(X: Rows) -> AbstractContextManager[None]:
    """One thread for small problems, where waking the others costs more than they save."""
    return serial_blas if X.shape[0] < _FEWEST_ROWS_THREADED else nullcontext()


def blocks(size: int, width: int = 256) -> Iterator[slice]:
    return (slice(start, min(start + width, size)) for start in range(0, size, width))


def require_room(size: int) -> None:
    require_memory(
        8 * size**2,
        f"The {size:,} x {size:,} kernel matrix",
        "Use NystromRidge, or fewer rows. KernelRidge needs no such matrix if it has a positive "
        "semidefinite kernel, an alpha well above 0 and leave_one_out=False.",
    )


def empty_matrix(size: int) -> Floats:
    require_room(size)
    return np.empty((size, size), order="F")


def fill_lower(matrix: Floats, kernel: Kernel, X: Rows, workers: Workers) -> None:
    """Put K(X, X) in the lower triangle, and perhaps a little above it."""
    tiler = tiler_for(kernel, X)
    if not tiler.thread_safe:  # the user's code, which may treat a block against itself specially
        for part in blocks(len(matrix)):
            matrix[part, part] = _finite(kernel(X[part]))
            if part.stop < len(matrix):
                below = kernel_matrix(kernel, X[part.stop :], X[part], workers)
                matrix[part.stop :, part] = _finite(below)
        return
    rows = tiler.prepare(X)

    def fill_columns(columns: slice) -> None:
        picked = np.arange(columns.start, columns.stop)
        for part, panel in panels:
            if part.stop > columns.start:
                with np.errstate(over="ignore", invalid="ignore"):
                    matrix[part, columns] = _finite(tiler.values(rows, picked, panel)).T

    # Columns are contiguous, so the threads also share the cost of touching new memory.
    parts = blocks(len(matrix), PANEL_WIDTH)
    panels = [(part, tiler.panel(rows, np.arange(part.start, part.stop))) for part in parts]
    workers.map(fill_columns, blocks(len(matrix)))


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise UnfittableError(
            "The kernel gave NaN or infinity. Scale the features, or check its domain."
        )
    return values


def copy_precomputed(matrix: Floats, given: Rows, rows: Indices) -> float:
    """Put the symmetric part of those rows and columns of `given` in the lower triangle.

    Returns the largest |K[i, j] − K[j, i]| if that is more than rounding explains, or else 0.
    """
    for part in blocks(len(rows)):
        block = given[rows[part]]
        matrix[:, part] = (block.toarray() if sp.issparse(block) else block)[:, rows].T
    size, asymmetry = max(matrix.max(), -matrix.min()), 0.0
    for part in blocks(len(rows)):
        differences = matrix[part, part.start :].T - matrix[part.start :, part]
        asymmetry = max(asymmetry, np.abs(differences).max())
        matrix[part.start :, part] += differences / 2
    return asymmetry if asymmetry > _ASYMMETRY * size else 0.0


def mirror_lower(matrix: Floats) -> None:
    """Copy the lower triangle over the upper; given the transpose, the reverse."""
    parts = list(blocks(len(matrix)))
    for place, part in enumerate(parts):
        corner = np.tril(matrix[part, part])
        matrix[part, part] = corner + np.tril(corner, -1).T
        for below in parts[place + 1 :]:
            matrix[part, below] = matrix[below, part].T


def cholesky(matrix: Floats) -> bool:
    """Replace the lower triangle by its factor L. False if it is not positive definite."""
    return bool(lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)[1] == 0)


def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(factor, right, lower=True)[0]


def inverse_diagonal(factor: Floats) -> Floats:
    """The diagonal of (LLᵀ)⁻¹, which is the squared length of each column of L⁻¹. Destroys L."""
    lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return np.array([factor[j:, j] @ factor[j:, j] for j in range(len(factor))])
