"""Kernel expansions, accurate in float64 wherever the rows lie."""

from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._formats.onnx.graph import Tensor, dense, require_room, unsupported
from softmargin._runtime.arrays import Floats, Rows

# Centers are taken this many at a time, which bounds the memory for each row.
_PANEL = 512
# While gamma ‖center − mean‖² is under this, a product gives the RBF kernel to about 1e-13.
_NEAR = 500


def expansion(kernel: Any, x: Tensor, centers: Rows, coef: Floats) -> Tensor:
    """K(x, centers) @ coef."""
    require_room(8 * centers.shape[0] * centers.shape[1])
    total = None
    for start in range(0, centers.shape[0], _PANEL):
        panel = slice(start, start + _PANEL)
        part = _values(kernel, x, dense(centers[panel])) @ coef[panel]
        total = part if total is None else total + part
    return total or x.filled(np.zeros(coef.shape[1]))


def _values(kernel: Any, x: Tensor, centers: Floats) -> Tensor:
    if isinstance(kernel, kernels.Radial) and kernel.is_builtin:
        return (_distances(kernel, x, centers) * -kernel.gamma).op("Exp")
    match type(kernel):  # exactly, since a subclass may have changed the formula
        case kernels.Linear | kernels.Polynomial | kernels.Sigmoid:
            return _of_products(kernel, x @ centers.T)
        case kernels.Constant:
            return x.filled(np.full(len(centers), float(kernel.value)))
        case kernels.Sum:
            return _values(kernel.left, x, centers) + _values(kernel.right, x, centers)
        case kernels.Product:
            return _values(kernel.left, x, centers) * _values(kernel.right, x, centers)
        case kernels.OnColumns:
            places = np.arange(kernel.start, kernel.stop)
            return _values(kernel.kernel, x.take(places), centers[:, places])
        case kernels.Normalized:
            values, own = _values(kernel.kernel, x, centers), _diagonal(kernel.kernel, x)
            factors = own.equals(0).choose(0, 1 / own.op("Sqrt"))
            return factors * values * kernel.inverse_lengths(centers)
    raise unsupported(kernel, "the kernel is Python code")


def _of_products(kernel: Any, products: Tensor) -> Tensor:
    if type(kernel) is kernels.Linear:
        return products
    inner = products * kernel.gamma + kernel.coef0
    return inner.op("Tanh") if type(kernel) is kernels.Sigmoid else inner**kernel.degree


def _diagonal(kernel: Any, x: Tensor) -> Tensor:
    match type(kernel):
        case kernels.Linear | kernels.Polynomial | kernels.Sigmoid:
            return _of_products(kernel, (x * x).sum())
        case kernels.Sum:
            return _diagonal(kernel.left, x) + _diagonal(kernel.right, x)
        case kernels.Product:
            return _diagonal(kernel.left, x) * _diagonal(kernel.right, x)
        case kernels.OnColumns:
            return _diagonal(kernel.kernel, x.take(np.arange(kernel.start, kernel.stop)))
        case kernels.Normalized:
            return (_diagonal(kernel.kernel, x) > 0).choose(1, 0)
    return x.filled([float(getattr(kernel, "value", 1))])


def _distances(kernel: kernels.Radial, x: Tensor, centers: Floats) -> Tensor:
    """‖x − center‖ ** power, in the kernel's norm."""
    mean = centers.mean(axis=0)
    lengths = np.square(centers - mean).sum(axis=1)
    if not (kernel.power == 2 and kernel.gamma * lengths.max() < _NEAR):
        sums = _from_differences(x, centers, squared=kernel.norm == 2)
        return sums if kernel.power == kernel.norm else sums.op("Sqrt")
    x = x - mean
    return x @ (-2 * (centers - mean).T) + lengths + (x * x).sum()


def _from_differences(x: Tensor, centers: Floats, *, squared: bool) -> Tensor:
    """One feature at a time, which needs no more memory than the result."""
    by_feature = x.graph.constant(centers.T)

    def add(feature: Tensor, total: Tensor) -> list[Tensor]:
        gap = x.take(feature).expanded(1) - by_feature.take(feature, axis=0)
        return [total + (gap * gap if squared else abs(gap))]

    return x.graph.repeated(centers.shape[1], add, x.filled(np.zeros(len(centers))))[0]
