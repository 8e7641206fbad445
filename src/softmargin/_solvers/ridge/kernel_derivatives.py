"""A kernel's positive parameters, and its derivatives with respect to their logarithms."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._gram.evaluate import kernel_matrix
from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.threads import Workers

Derivatives = tuple[Floats, list[Any]]


def _free(leaf: Any) -> list[str]:
    """Any kernel that is not built in is held fixed."""
    return [name for name in leaf.tunable if leaf.is_builtin and getattr(leaf, name) > 0]


def parameters(kernel: Any) -> list[float]:
    return [getattr(leaf, name) for leaf in kernel.leaves for name in _free(leaf)]


def with_parameters(kernel: Any, values: Iterator[float]) -> Any:
    changes = {name: float(next(values)) for name in _free(kernel)} | {
        name: with_parameters(part, values) for name, part in kernel.parts.items()
    }
    return dataclasses.replace(kernel, **changes) if changes else kernel


def derivatives(kernel: Any, X: Rows, Y: Rows, workers: Workers) -> Derivatives:
    """K(X, Y), and its derivative for each of `parameters(kernel)`."""

    def lengths(inner: Any) -> tuple[Derivatives, Derivatives]:
        (x, of_x), (y, of_y) = _of_diagonal(inner, X), _of_diagonal(inner, Y)
        return (x[:, None], [each[:, None] for each in of_x]), (y, of_y)

    return _differentiate(kernel, lambda leaf: kernel_matrix(leaf, X, Y, workers), lengths)


def _of_diagonal(kernel: Any, X: Rows) -> Derivatives:
    def lengths(inner: Any) -> tuple[Derivatives, Derivatives]:
        both = _of_diagonal(inner, X)
        return both, both

    return _differentiate(kernel, lambda leaf: leaf.diagonal(X), lengths)


def _differentiate(
    kernel: Any,
    evaluate: Callable[[Any], Floats],
    lengths: Callable[[Any], tuple[Derivatives, Derivatives]],
) -> Derivatives:
    """`evaluate` gives a simple kernel's values, and `lengths` k(x, x) and k(y, y) beside them."""
    kind = type(kernel)
    if kind in (kernels.Sum, kernels.Product):
        left, of_left = _differentiate(kernel.left, evaluate, lengths)
        right, of_right = _differentiate(kernel.right, evaluate, lengths)
        if kind is kernels.Sum:
            return left + right, of_left + of_right
        return left * right, [each * right for each in of_left] + [left * each for each in of_right]
    if kind is kernels.Normalized:
        inner, of_inner = _differentiate(kernel.kernel, evaluate, lengths)
        (x, of_x), (y, of_y) = lengths(kernel.kernel)
        x, y = (np.divide(1, each, out=np.zeros(each.shape), where=each > 0) for each in (x, y))
        scale, slopes = np.sqrt(x) * np.sqrt(y), zip(of_inner, of_x, of_y, strict=True)
        return scale * inner, [scale * (d - inner * (dx * x + dy * y) / 2) for d, dx, dy in slopes]
    if not kernel.is_builtin:
        return evaluate(kernel), []
    values, by_name = kernel.gradient(evaluate)
    return values, [by_name[name] for name in _free(kernel)]
