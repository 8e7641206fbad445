"""What is known of a kernel for all inputs. Types must match exactly: a subclass may differ."""

from typing import Any

from softmargin import kernels
from softmargin._guarantees.margins.evidence.record import Choices

INDEFINITE = "The kernel is not positive semidefinite, so the model has no norm."
UNCHECKED = "The kernel is positive semidefinite, and was not learned from these rows."


def named(name: str, gamma: float, degree: float, coef0: float) -> kernels.Kernel | None:
    """One of scikit-learn's kernels, if it has a counterpart here."""
    if name in ("poly", "polynomial") and degree == int(degree):
        return kernels.Polynomial(int(degree), float(gamma), float(coef0))
    return {
        "linear": kernels.Linear(),
        "cosine": kernels.Linear().normalized(),
        "rbf": kernels.RBF(float(gamma)),
        "laplacian": kernels.Laplacian(float(gamma)),
        "sigmoid": kernels.Sigmoid(float(gamma), float(coef0)),
    }.get(name)


def max_diagonal(kernel: Any) -> float | None:
    """sup k(x, x), or None if it is infinite or unknown."""
    kind = type(kernel)
    if kind in (kernels.RBF, kernels.Laplacian, kernels.Normalized):
        return 1.0
    if kind is kernels.Constant:
        return float(kernel.value)
    if kind not in (kernels.Sum, kernels.Product):
        return None
    left, right = max_diagonal(kernel.left), max_diagonal(kernel.right)
    if left is None or right is None:
        return None
    return left + right if kind is kernels.Sum else left * right


def definiteness(kernel: Any) -> Choices:
    leaves = _leaves(kernel)
    own = [leaf for leaf in leaves if type(leaf).__module__ == kernels.__name__]
    own = [leaf for leaf in own if type(leaf) is not kernels.Function]
    if not all(leaf.is_positive_semidefinite for leaf in own):
        return Choices(voids=(INDEFINITE,))
    return Choices(conditions=(UNCHECKED,) if len(own) < len(leaves) else ())


def _leaves(kernel: Any) -> list[Any]:
    if type(kernel) is kernels.Normalized:
        return _leaves(kernel.kernel)
    if type(kernel) in (kernels.Sum, kernels.Product):
        return _leaves(kernel.left) + _leaves(kernel.right)
    return [kernel]
