"""Kernels as immutable values that add, multiply and normalize.

>>> kernel = 2 * RBF(gamma=0.5) + Polynomial(degree=2, coef0=1).normalized()
>>> kernel([[0.0], [1.0]], [[0.0]]).shape
(2, 1)

Any of them can be an estimator's `kernel`. The formulas here are the plain definitions;
estimators evaluate the same values in compiled tiles.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from softmargin._runtime.arrays import Floats, Rows, summed_by

__all__ = [
    "RBF",
    "Constant",
    "Function",
    "Kernel",
    "Laplacian",
    "Linear",
    "Normalized",
    "Polynomial",
    "Product",
    "Sigmoid",
    "Sum",
]

_DIAGONAL_BLOCK = 64
_DENSE_BLOCK_VALUES = 1 << 22


class Kernel(ABC):
    """A symmetric similarity between rows. A subclass needs only `evaluate`."""

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The float64 matrix of k(x, y) for each row x of X and y of Y, which defaults to X."""
        X = _as_rows(X)
        Y = X if Y is None else _as_rows(Y)
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but Y has {Y.shape[1]}.")
        values = self.evaluate(X, Y)
        values = np.asarray(values.toarray() if sp.issparse(values) else values, dtype=np.float64)
        if values.shape != (wanted := (X.shape[0], Y.shape[0])):
            raise ValueError(f"The kernel returned shape {values.shape} where {wanted} was due.")
        return values

    @abstractmethod
    def evaluate(self, X: Rows, Y: Rows) -> Any:
        """The kernel matrix of two float64 arrays or CSR matrices with the same columns."""

    def diagonal(self, X: Any) -> Floats:
        """k(x, x) for each row, without forming the matrix."""
        X = _as_rows(X)
        starts = range(0, X.shape[0], _DIAGONAL_BLOCK)
        return np.concatenate([self(X[i : i + _DIAGONAL_BLOCK]).diagonal().copy() for i in starts])

    @property
    def is_positive_semidefinite(self) -> bool:
        """True only where that is known for all inputs."""
        return False

    def normalized(self) -> "Normalized":
        """This kernel with every row scaled to unit length in its feature space."""
        return Normalized(self)

    def __add__(self, other: "Kernel | float") -> "Sum":
        return Sum(self, _as_kernel(other))

    def __radd__(self, other: float) -> "Sum":
        return Sum(_as_kernel(other), self)

    def __mul__(self, other: "Kernel | float") -> "Product":
        return Product(self, _as_kernel(other))

    def __rmul__(self, other: float) -> "Product":
        return Product(_as_kernel(other), self)


@dataclass(frozen=True)
class Linear(Kernel):
    """k(x, y) = ⟨x, y⟩."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return _inner_products(X, Y)

    def diagonal(self, X: Any) -> Floats:
        return _squared_norms(X)

    @property
    def is_positive_semidefinite(self) -> bool:
        return True


@dataclass(frozen=True)
class Polynomial(Kernel):
    """k(x, y) = (gamma ⟨x, y⟩ + coef0) ** degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.degree, Integral) or self.degree < 0:
            raise ValueError(f"degree must be a whole number, at least 0, not {self.degree!r}.")
        _check_number("gamma", self.gamma, lowest=0)
        _check_number("coef0", self.coef0)

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return (self.gamma * _inner_products(X, Y) + self.coef0) ** self.degree

    def diagonal(self, X: Any) -> Floats:
        return (self.gamma * _squared_norms(X) + self.coef0) ** self.degree

    @property
    def is_positive_semidefinite(self) -> bool:
        return bool(self.coef0 >= 0)


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """k(x, y) = tanh(gamma ⟨x, y⟩ + coef0), which is not positive semidefinite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        _check_number("gamma", self.gamma, lowest=0)
        _check_number("coef0", self.coef0)

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return np.tanh(self.gamma * _inner_products(X, Y) + self.coef0)

    def diagonal(self, X: Any) -> Floats:
        return np.tanh(self.gamma * _squared_norms(X) + self.coef0)


@dataclass(frozen=True)
class _Decaying(Kernel):
    gamma: float = 1.0

    def __post_init__(self) -> None:
        _check_number("gamma", self.gamma, lowest=0)

    def diagonal(self, X: Any) -> Floats:
        return np.ones(np.shape(X)[0])

    @property
    def is_positive_semidefinite(self) -> bool:
        return True


@dataclass(frozen=True)
class RBF(_Decaying):
    """k(x, y) = exp(−gamma ‖x − y‖₂²)."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return np.exp(-self.gamma * _distances(X, Y, "sqeuclidean"))


@dataclass(frozen=True)
class Laplacian(_Decaying):
    """k(x, y) = exp(−gamma ‖x − y‖₁)."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return np.exp(-self.gamma * _distances(X, Y, "cityblock"))


@dataclass(frozen=True)
class Constant(Kernel):
    """k(x, y) = value. A number added to a kernel, or multiplying it, becomes one of these."""

    value: float = 1.0

    def __post_init__(self) -> None:
        _check_number("A constant kernel's value", self.value, lowest=0)

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return np.full((X.shape[0], Y.shape[0]), float(self.value))

    def diagonal(self, X: Any) -> Floats:
        return np.full(np.shape(X)[0], float(self.value))

    @property
    def is_positive_semidefinite(self) -> bool:
        return True


@dataclass(frozen=True)
class Function(Kernel):
    """Your own `function(X, Y)`, which is given blocks of rows and returns their kernel matrix."""

    function: Callable[[Rows, Rows], Any]

    def evaluate(self, X: Rows, Y: Rows) -> Any:
        return self.function(X, Y)


@dataclass(frozen=True)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    @property
    def is_positive_semidefinite(self) -> bool:
        return self.left.is_positive_semidefinite and self.right.is_positive_semidefinite


@dataclass(frozen=True)
class Sum(_Pair):
    """k(x, y) = left(x, y) + right(x, y), written `left + right`."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self.left(X, Y) + self.right(X, Y)

    def diagonal(self, X: Any) -> Floats:
        return self.left.diagonal(X) + self.right.diagonal(X)


@dataclass(frozen=True)
class Product(_Pair):
    """k(x, y) = left(x, y) · right(x, y), written `left * right`."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self.left(X, Y) * self.right(X, Y)

    def diagonal(self, X: Any) -> Floats:
        return self.left.diagonal(X) * self.right.diagonal(X)


@dataclass(frozen=True)
class Normalized(Kernel):
    """k(x, y) / √(k(x, x) k(y, y)). A row of length 0 stays at 0."""

    kernel: Kernel

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self._inverse_lengths(X)[:, None] * self.kernel(X, Y) * self._inverse_lengths(Y)

    def diagonal(self, X: Any) -> Floats:
        return (self._inverse_lengths(X) > 0).astype(np.float64)

    @property
    def is_positive_semidefinite(self) -> bool:
        return self.kernel.is_positive_semidefinite

    def _inverse_lengths(self, X: Rows) -> Floats:
        squared = self.kernel.diagonal(X)
        if not ((squared >= 0) & (squared < np.inf)).all():
            raise ValueError(f"Cannot normalize {self.kernel}: a k(x, x) is negative or infinite.")
        return np.divide(1, np.sqrt(squared), out=np.zeros_like(squared), where=squared > 0)


def _check_number(name: str, value: Any, lowest: float = -math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or value < lowest:
        limit = "" if lowest == -math.inf else f", at least {lowest}"
        raise ValueError(f"{name} must be a finite number{limit}, not {value!r}.")


def _as_kernel(value: Any) -> Kernel:
    if isinstance(value, Kernel):
        return value
    if isinstance(value, Real):
        return Constant(float(value))
    raise TypeError(f"A kernel combines with kernels and numbers; wrap {value!r} in Function.")


def _as_rows(X: Any) -> Rows:
    if np.ndim(X) != 2:
        raise ValueError(f"A kernel takes two-dimensional rows, not shape {np.shape(X)}.")
    if sp.issparse(X):
        return X.tocsr().astype(np.float64, copy=False)
    return np.asarray(X, dtype=np.float64)


def _dense(X: Rows) -> Floats:
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def _inner_products(X: Rows, Y: Rows) -> Floats:
    return _dense(X @ Y.T)


def _squared_norms(X: Any) -> Floats:
    if sp.issparse(X):
        X = _as_rows(X)
        if X.has_canonical_format:
            row_of = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
            return summed_by(row_of, np.square(X.data[: len(row_of)]), X.shape[0])
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    X = X if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f" else _as_rows(X)
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


def _distances(X: Rows, Y: Rows, metric: str) -> Floats:
    """From differences, so that an offset costs nothing. Both metrics add over columns."""
    if not (sp.issparse(X) or sp.issparse(Y)):
        return cdist(X, Y, metric)
    X, Y = sp.csr_array(X), sp.csr_array(Y)
    used = np.union1d(X.indices, Y.indices)
    total = np.zeros((X.shape[0], Y.shape[0]))
    step = max(1, _DENSE_BLOCK_VALUES // max(1, X.shape[0] + Y.shape[0]))
    for start in range(0, len(used), step):
        columns = used[start : start + step]
        total += cdist(_dense(X[:, columns]), _dense(Y[:, columns]), metric)
    return total
