"""Whether a bound may assume that a model's kernel is positive semidefinite."""

from softmargin import kernels
from softmargin._guarantees.margins.evidence.record import Choices

INDEFINITE = "The kernel is not positive semidefinite, so the model has no norm."
UNCHECKED = "The kernel is positive semidefinite, and was not learned from these rows."


def definiteness(kernel: kernels.Kernel | None) -> Choices:
    own = [leaf for leaf in kernel.leaves if leaf.is_builtin] if kernel else []
    if not all(leaf.is_positive_semidefinite for leaf in own):
        return Choices(voids=(INDEFINITE,))
    return Choices(conditions=() if kernel and own == kernel.leaves else (UNCHECKED,))
