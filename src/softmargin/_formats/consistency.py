"""Checks that an object's parts fit together, since compiled loops trust their shapes.

The checksum stops accidents. These stop a file from a faulty writer, whose checksum is right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._guarantees.certificate import Certificate

Sizes = dict[str, int]
Rule = Callable[[Any, Sizes], bool]


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


@dataclass(frozen=True)
class Attribute:
    """One stored attribute. Within an object, axes of the same name have the same length.

    `axes` names an array's axes, and `counts` the axis whose length an integer gives.
    """

    axes: tuple[str, ...] | None = None
    counts: str | None = None
    optional: bool = False
    nullable: bool = False


def check_attributes(name: str, value: Any, attributes: dict[str, Attribute], rule: Rule) -> None:
    state, sizes = vars(value), Sizes()
    required = [key for key, attribute in attributes.items() if not attribute.optional]
    if required and not any(key in state for key in required):
        return  # not fitted, like an estimator that is another's parameter
    for key, attribute in attributes.items():
        if key not in state:
            require(attribute.optional, f"{name} lacks {key}")
        elif not (attribute.nullable and state[key] is None):
            require(_fits(state[key], attribute, sizes), f"{name}.{key} has the wrong shape")
    require(rule(value, sizes), f"the parts of {name} do not fit together")


def _fits(item: Any, attribute: Attribute, sizes: Sizes) -> bool:
    if attribute.counts is not None:
        return isinstance(item, Integral) and sizes.setdefault(attribute.counts, int(item)) == item
    if attribute.axes is None:
        return True
    if not (isinstance(item, np.ndarray) or sp.issparse(item)) or item.ndim != len(attribute.axes):
        return False
    lengths = zip(attribute.axes, item.shape, strict=True)
    return all(sizes.setdefault(axis, length) == length for axis, length in lengths)


def no_rule(value: Any, sizes: Sizes) -> bool:
    return True


def kernel_parts(kernel: Any, sizes: Sizes) -> bool:
    return all(isinstance(part, kernels.Kernel) for part in vars(kernel).values())


def certificate(claim: Any, sizes: Sizes) -> bool:
    shares = (claim.upper_bound, claim.estimate, claim.baseline, claim.confidence)
    return (
        all(0 <= share <= 1 for share in shares)
        and (claim.tolerance is None or claim.tolerance >= 0)
        and all(isinstance(text, str) for text in (*claim.assumptions, *claim.notes))
    )


def certified_fit(fit: Any, sizes: Sizes) -> bool:
    return (
        isinstance(fit.certificate, Certificate)
        and hasattr(fit.model, "predict")
        and (fit.kernel_columns is None or fit.kernel_columns.dtype == bool)
    )


def network(model: Any, sizes: Sizes) -> bool:
    widths = [sizes["features"], *(len(biases) for biases in model.intercepts_)]
    n_classes = sizes.get("classes", 2)
    return (
        [weights.shape for weights in model.coefs_] == list(pairwise(widths))
        and all(biases.ndim == 1 for biases in model.intercepts_)
        and widths[-1] == (1 if n_classes == 2 else n_classes)
    )
