"""Kernels as immutable values that add, multiply and normalize.

>>> kernel = 2 * RBF(gamma=0.5) + Polynomial(degree=2, coef0=1).normalized()
>>> kernel([[0.0], [1.0]], [[0.0]]).shape
(2, 1)

Any of them can be an estimator's `kernel`. The formulas here are the plain definitions;
estimators evaluate the same values in compiled tiles.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from softmargin._runtime.arrays import Floats, Rows, summed_by

__all__ = [
    "RBF",
    "Constant",
    "Exponential",
    "Function",
    "Kernel",
    "Laplacian",
    "Linear",
    "Normalized",
    "OnColumns",
    "Polynomial",
    "Product",
    "Sigmoid",
    "Sum",
]

_DIAGONAL_BLOCK = 64
_DENSE_BLOCK_VALUES = 1 << 22


class Kernel(ABC):
    """A symmetric similarity between rows. A subclass needs only `evaluate`."""

    name: ClassVar[str]  # what an estimator's `kernel` argument calls it
    title: ClassVar[str]  # what a report calls it
    tunable: ClassVar[tuple[str, ...]] = ()  # the parameters that a Gaussian process optimizes

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The float64 matrix of k(x, y) for each row x of X and y of Y, which defaults to X."""
        X = _as_rows(X)
        Y = X if Y is None else _as_rows(Y)
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but Y has {Y.shape[1]}.")
        values = self.evaluate(X, Y)
        values = np.asarray(values.toarray() if _is_sparse(values) else values, dtype=np.float64)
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

    @property
    def is_builtin(self) -> bool:
        """Whether the formula is one of this module's. A user's subclass may have changed it."""
        return type(self).__module__ == __name__ and not isinstance(self, Function | Pairwise)

    @property
    def parts(self) -> dict[str, "Kernel"]:
        """The kernels that a sum, product or normalization is made of, by field name."""
        values = vars(self).items() if self.is_builtin else ()
        return {name: value for name, value in values if isinstance(value, Kernel)}

    @property
    def leaves(self) -> list["Kernel"]:
        """The simple kernels that it is made of, left to right."""
        return [leaf for part in self.parts.values() for leaf in part.leaves] or [self]

    @property
    def max_diagonal(self) -> float | None:
        """The largest k(x, x) over all inputs; None if that is infinite or unknown."""
        largest = self._largest() if self.is_builtin else math.inf
        return largest if largest < math.inf else None

    def _largest(self) -> float:
        return math.inf

    def gradient(self, evaluate: Callable[["Kernel"], Floats]) -> tuple[Floats, dict[str, Floats]]:
        """Its values, and their derivatives by the logarithm of each `tunable` parameter.

        `evaluate(kernel)` gives any simple kernel's values at the pairs of rows in question.
        """
        return evaluate(self), {}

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

    name = title = "linear"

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

    name, title, tunable = "poly", "polynomial", ("gamma", "coef0")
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

    def gradient(self, evaluate: Callable[[Kernel], Floats]) -> tuple[Floats, dict[str, Floats]]:
        product = self.gamma * evaluate(Linear())
        base = product + self.coef0
        slope = self.degree * base ** max(self.degree - 1, 0)
        return base**self.degree, {"gamma": slope * product, "coef0": slope * self.coef0}


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """k(x, y) = tanh(gamma ⟨x, y⟩ + coef0), which is not positive semidefinite."""

    name = title = "sigmoid"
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
class Radial(Kernel):
    """k(x, y) = exp(−gamma ‖x − y‖ ** power), in the 1-norm or the 2-norm."""

    norm: ClassVar[int]
    power: ClassVar[int]  # 1 or `norm`
    tunable = ("gamma",)
    gamma: float = 1.0

    def __post_init__(self) -> None:
        _check_number("gamma", self.gamma, lowest=0)

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        sums = _distances(X, Y, "sqeuclidean" if self.norm == 2 else "cityblock")
        return np.exp(-self.gamma * sums ** (self.power / self.norm))

    def diagonal(self, X: Any) -> Floats:
        return np.ones(np.shape(X)[0])

    @property
    def is_positive_semidefinite(self) -> bool:
        return True

    def _largest(self) -> float:
        return 1.0

    def gradient(self, evaluate: Callable[[Kernel], Floats]) -> tuple[Floats, dict[str, Floats]]:
        values = evaluate(self)
        return values, {"gamma": values * np.log(np.where(values > 0, values, 1))}

    @classmethod
    def typical_distance(cls, variances: Floats) -> float:
        """‖x − y‖ ** power for two rows that are one standard deviation apart in every column."""
        return float((variances ** (cls.norm / 2)).sum() ** (cls.power / cls.norm))


@dataclass(frozen=True)
class RBF(Radial):
    """k(x, y) = exp(−gamma ‖x − y‖₂²)."""

    name, title, norm, power = "rbf", "Gaussian (RBF)", 2, 2


@dataclass(frozen=True)
class Laplacian(Radial):
    """k(x, y) = exp(−gamma ‖x − y‖₁)."""

    name, title, norm, power = "laplacian", "Laplacian", 1, 1


@dataclass(frozen=True)
class Exponential(Radial):
    """k(x, y) = exp(−gamma ‖x − y‖₂), also known as the Matérn kernel with ν = ½."""

    name, title, norm, power = "exponential", "Euclidean exponential", 2, 1


@dataclass(frozen=True)
class Constant(Kernel):
    """k(x, y) = value. A number added to a kernel, or multiplying it, becomes one of these."""

    tunable = ("value",)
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

    def _largest(self) -> float:
        return float(self.value)

    def gradient(self, evaluate: Callable[[Kernel], Floats]) -> tuple[Floats, dict[str, Floats]]:
        return (values := evaluate(self)), {"value": values}


@dataclass(frozen=True)
class Function(Kernel):
    """Your own `function(X, Y)`, which is given blocks of rows and returns their kernel matrix."""

    function: Callable[[Rows, Rows], Any]

    def evaluate(self, X: Rows, Y: Rows) -> Any:
        return self.function(X, Y)


@dataclass(frozen=True)
class Pairwise(Kernel):
    """A name, or a function of two rows, that scikit-learn's `pairwise_kernels` evaluates."""

    metric: Any
    parameters: dict[str, Any]

    def evaluate(self, X: Rows, Y: Rows) -> Any:
        from sklearn.metrics.pairwise import pairwise_kernels

        # Y=None halves the calls of a function, and is when a WhiteKernel adds its noise.
        other = None if Y is X else self._usable(Y)
        with np.errstate(over="ignore", invalid="ignore"):
            return pairwise_kernels(self._usable(X), other, metric=self.metric, **self.parameters)

    def _usable(self, X: Rows) -> Rows:
        is_chi2 = self.metric in ("chi2", "additive_chi2")
        return np.require(_dense(X), requirements="W") if is_chi2 else X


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

    def _largest(self) -> float:
        left, right = self.left.max_diagonal, self.right.max_diagonal
        return math.inf if left is None or right is None else left + right


@dataclass(frozen=True)
class Product(_Pair):
    """k(x, y) = left(x, y) · right(x, y), written `left * right`."""

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self.left(X, Y) * self.right(X, Y)

    def diagonal(self, X: Any) -> Floats:
        return self.left.diagonal(X) * self.right.diagonal(X)

    def _largest(self) -> float:
        left, right = self.left.max_diagonal, self.right.max_diagonal
        return math.inf if left is None or right is None else left * right


@dataclass(frozen=True)
class Normalized(Kernel):
    """k(x, y) / √(k(x, x) k(y, y)). A row of length 0 stays at 0."""

    kernel: Kernel

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self.inverse_lengths(X)[:, None] * self.kernel(X, Y) * self.inverse_lengths(Y)

    def diagonal(self, X: Any) -> Floats:
        return (self.inverse_lengths(X) > 0).astype(np.float64)

    @property
    def is_positive_semidefinite(self) -> bool:
        return self.kernel.is_positive_semidefinite

    def _largest(self) -> float:
        return 1.0

    def inverse_lengths(self, X: Rows) -> Floats:
        squared = self.kernel.diagonal(X)
        if not ((squared >= 0) & (squared < np.inf)).all():
            raise ValueError(f"Cannot normalize {self.kernel}: a k(x, x) is negative or infinite.")
        return np.divide(1, np.sqrt(squared), out=np.zeros_like(squared), where=squared > 0)


@dataclass(frozen=True)
class OnColumns(Kernel):
    """k(x[start:stop], y[start:stop]), so that each kernel of a sum can have its own columns."""

    kernel: Kernel
    start: int
    stop: int

    def __post_init__(self) -> None:
        are_whole = isinstance(self.start, Integral) and isinstance(self.stop, Integral)
        if not (are_whole and 0 <= self.start < self.stop):
            raise ValueError(
                f"start and stop must be whole numbers with 0 <= start < stop, not {self.start!r} "
                f"and {self.stop!r}."
            )

    def evaluate(self, X: Rows, Y: Rows) -> Floats:
        return self.kernel(self.select(X), self.select(Y))

    def diagonal(self, X: Any) -> Floats:
        return self.kernel.diagonal(self.select(_as_rows(X)))

    @property
    def is_positive_semidefinite(self) -> bool:
        return self.kernel.is_positive_semidefinite

    def _largest(self) -> float:
        return math.inf if (largest := self.kernel.max_diagonal) is None else largest

    def select(self, X: Rows) -> Rows:
        """The kernel's columns of X."""
        if X.shape[1] < self.stop:
            raise ValueError(f"The kernel reads {self.stop} columns, but X has {X.shape[1]}.")
        own = X[:, self.start : self.stop]
        return own if _is_sparse(own) else np.ascontiguousarray(own)


_NAMED: list[type[Kernel]] = [Linear, Polynomial, Sigmoid, *Radial.__subclasses__()]
BY_NAME = {kind.name: kind for kind in _NAMED}
RADIAL_NAMES = tuple(kind.name for kind in Radial.__subclasses__())
SKLEARN_ONLY_NAMES = {"polynomial", "cosine", "chi2", "additive_chi2"}


def named(name: str, gamma: float, degree: float, coef0: float) -> Kernel:
    """The kernel that an estimator's arguments describe. It ignores those that it does not have."""
    if name == "cosine":
        return Linear().normalized()
    if name in ("chi2", "additive_chi2"):
        return Pairwise(name, {"gamma": float(gamma)} if name == "chi2" else {})
    kind: Any = BY_NAME.get("poly" if name == "polynomial" else name)
    if kind is None:
        raise ValueError(f"No kernel is called {name!r}. The names are {', '.join(BY_NAME)}.")
    given = {"degree": degree, "gamma": gamma, "coef0": coef0}
    values = {field.name: float(given[field.name]) for field in fields(kind)}
    if kind is not Polynomial:
        return kind(**values)
    if degree != int(degree):
        return Pairwise("poly", values)
    return Polynomial(int(degree), values["gamma"], values["coef0"])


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


def _is_sparse(X: Any) -> bool:
    """Without importing SciPy, which a saved model may never need."""
    return (sparse := sys.modules.get("scipy.sparse")) is not None and sparse.issparse(X)


def _as_rows(X: Any) -> Rows:
    if np.ndim(X) != 2:
        raise ValueError(f"A kernel takes two-dimensional rows, not shape {np.shape(X)}.")
    if _is_sparse(X):
        return X.tocsr().astype(np.float64, copy=False)
    return np.asarray(X, dtype=np.float64)


def _dense(X: Rows) -> Floats:
    return X.toarray() if _is_sparse(X) else np.asarray(X)


def _inner_products(X: Rows, Y: Rows) -> Floats:
    return _dense(X @ Y.T)


def _squared_norms(X: Any) -> Floats:
    if _is_sparse(X):
        X = _as_rows(X)
        if X.has_canonical_format:
            row_of = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
            return summed_by(row_of, np.square(X.data[: len(row_of)]), X.shape[0])
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    X = X if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f" else _as_rows(X)
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


def _distances(X: Rows, Y: Rows, metric: str) -> Floats:
    """From differences, so that an offset loses no precision. Both metrics add over columns."""
    from scipy.sparse import csr_array
    from scipy.spatial.distance import cdist

    if not (_is_sparse(X) or _is_sparse(Y)):
        return cdist(X, Y, metric)
    X, Y = csr_array(X), csr_array(Y)
    used = np.union1d(X.indices, Y.indices)
    total = np.zeros((X.shape[0], Y.shape[0]))
    step = max(1, _DENSE_BLOCK_VALUES // max(1, X.shape[0] + Y.shape[0]))
    for start in range(0, len(used), step):
        columns = used[start : start + step]
        total += cdist(_dense(X[:, columns]), _dense(Y[:, columns]), metric)
    return total
