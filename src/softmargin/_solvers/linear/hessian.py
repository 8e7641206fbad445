"""The Hessian of a loss, AᵀA, and Newton's equations (I + AᵀA) d = b.

A has a row for each direction in which the loss curves; near the optimum these are often few.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, lapack, qr

from softmargin._runtime.arrays import Floats, Rows
from softmargin._solvers.conjugate_gradients import conjugate_gradients
from softmargin._solvers.linear.design import Design, dense, stacked

LARGEST_FACTOR = 4096  # rows of a triangular factor: 134 MB
_LARGEST_COPY = 2 * LARGEST_FACTOR**2  # entries of A
_SMALLEST_PIVOT = 1e-10  # relative to its diagonal entry; below this Cholesky has lost its digits
_BLAS_SPEEDUP = 12  # of a multiplication inside a matrix product over one in a row loop
_FEW_PRODUCTS = 15
_MOST_PRODUCTS = 2000


class Hessian(Protocol):
    """AᵀA. `blocks` yields the rows of A, which is costly, so it is only used for factoring."""

    n_rows: int
    n_columns: int
    row_length: float  # stored entries in an average row of A
    has_matrix: bool  # whether `matrix` may be called
    has_rows_at_hand: bool  # or else `blocks` gives other rows with the same AᵀA

    def product(self, v: Floats) -> Floats: ...
    def diagonal(self) -> Floats: ...
    def matrix(self) -> Floats: ...
    def blocks(self) -> Iterator[Rows]: ...


class RowHessian:
    """Xᵀ diag(curvatures) X."""

    has_matrix = has_rows_at_hand = True

    def __init__(self, design: Design, curvatures: Floats) -> None:
        self._design, self._curvatures = design, curvatures
        self.n_rows = int(np.count_nonzero(curvatures))
        self.n_columns, self.row_length = design.n_columns, design.row_length

    def product(self, v: Floats) -> Floats:
        return self._design.gram_product(self._curvatures, v)

    def diagonal(self) -> Floats:
        return self._design.squares(self._curvatures)[1]

    def matrix(self) -> Floats:
        return self._design.gram(self._curvatures)

    def blocks(self) -> Iterator[Rows]:
        return self._design.blocks(self._curvatures)


class NewtonEquations:
    """Uses conjugate gradients, and switches to factoring once that has proved cheaper."""

    def __init__(self) -> None:
        self._products_needed = _FEW_PRODUCTS

    def solve(self, hessian: Hessian, b: Floats, accuracy: float) -> Floats:
        if hessian.n_rows == 0:
            return b.copy()
        price, factored = _cheaper_factor(hessian)
        if price <= self._products_needed and (d := factored(hessian, b)) is not None:
            return d
        limit = _MOST_PRODUCTS if price <= self._products_needed else min(price, _MOST_PRODUCTS)
        d, solved = _solve_iteratively(hessian, b, accuracy, math.ceil(limit))
        if not solved and self._products_needed < price < math.inf:
            self._products_needed = math.ceil(4 * price)
            return self.solve(hessian, b, accuracy)
        return d


def _cheaper_factor(hessian: Hessian) -> tuple[float, Callable[[Hessian, Floats], Floats | None]]:
    """The cheaper of the two factorizations, and its cost counted in Hessian products."""
    n, d, length = hessian.n_rows, hessian.n_columns, hessian.row_length
    by_columns = n * min(length**2, d * d / _BLAS_SPEEDUP) / 2 + d**3 / 6 / _BLAS_SPEEDUP
    by_rows = n * n * min(length, d / _BLAS_SPEEDUP) + n**3 / 6 / _BLAS_SPEEDUP + 1e6
    by_columns = by_columns if hessian.has_matrix and d <= LARGEST_FACTOR else math.inf
    if not (hessian.has_rows_at_hand and n <= LARGEST_FACTOR and n * length <= _LARGEST_COPY):
        by_rows = math.inf
    product = 2 * n * length + 5 * d + 50_000  # the last term is Python's own time
    if by_columns <= by_rows:
        return by_columns / product, _solve_by_columns
    return by_rows / product, _solve_by_rows


def _solve_iteratively(
    hessian: Hessian, b: Floats, accuracy: float, limit: int
) -> tuple[Floats, bool]:
    # Hsia, Chiang and Lin (2018): on sparse data the full diagonal often does worse than none.
    scales = 1 + 0.01 * hessian.diagonal()
    scaled_goal, plain_goal = accuracy**2 * (b @ (b / scales)), accuracy**2 * (b @ b)
    d, n_products = conjugate_gradients(
        lambda _, v: v + hessian.product(v[:, 0])[:, None],
        lambda _, r: r / scales[:, None],
        lambda _, r, sizes: (sizes <= scaled_goal) & (r[:, 0] @ r[:, 0] <= plain_goal),
        b[:, None],
        limit,
    )
    return d[:, 0], n_products < limit


def triangular_root(gram: Floats, ridge: Floats, blocks: Iterable[Rows]) -> Floats:
    """Upper triangular R with RᵀR = gram + diag(ridge), where gram = AᵀA is overwritten.

    Forming AᵀA squares the condition number. Where that ruins Cholesky's method, as columns
    with a large common offset do, R comes from a QR factorization of A's `blocks` instead.
    """
    gram[np.diag_indices_from(gram)] += ridge
    diagonal = gram.diagonal().copy()
    root, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if not failed and (root.diagonal() ** 2 >= _SMALLEST_PIVOT * diagonal).all():
        return root
    root[:] = 0
    root[np.diag_indices_from(root)] = np.sqrt(ridge)
    return absorbed(root, blocks)


def absorbed(root: Floats, blocks: Iterable[Rows]) -> Floats:
    """R in the QR factorization of triangular `root` stacked on `blocks`. Overwrites `root`."""
    for block in blocks:
        for first in range(0, block.shape[0], 1024):
            rows = dense(block[first : first + 1024])
            root = lapack.dtpqrt(0, min(32, len(root)), root, rows, overwrite_a=True)[0]
    return root


def _root_solve(gram: Floats, blocks: Iterable[Rows], b: Floats) -> Floats:
    root = triangular_root(gram, np.ones(len(b)), blocks)
    return cho_solve((root, False), b, check_finite=False)


def _solve_by_columns(hessian: Hessian, b: Floats) -> Floats:
    return _root_solve(hessian.matrix(), hessian.blocks(), b)


def _solve_by_rows(hessian: Hessian, b: Floats) -> Floats | None:
    """For few rows of many columns. None if no accurate factor fits in memory."""
    A = stacked(list(hessian.blocks()))
    gram = dense(A @ A.T)
    if gram.trace() < 1 / _SMALLEST_PIVOT:  # Woodbury's identity cancels about this much
        return b - A.T @ _root_solve(gram, [A.T], A @ b)
    used = np.unique(A.indices) if sp.issparse(A) else np.arange(len(b))
    if A.shape[0] * len(used) > _LARGEST_COPY:
        return None
    # Outside the span of the rows the equations read d = b.
    basis, triangle = qr(dense(A[:, used]).T, mode="economic", check_finite=False)
    inside = basis.T @ b[used]
    outside = b[used] - basis @ inside
    outside -= basis @ (basis.T @ outside)  # the first projection leaves its rounding error
    d = b.copy()
    d[used] = outside + basis @ _root_solve(triangle @ triangle.T, [triangle.T], inside)
    return d
