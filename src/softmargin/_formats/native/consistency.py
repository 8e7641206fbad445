"""Checks that an object's parts fit together, since compiled loops trust their shapes.

The checksum stops accidents. These stop a file from a faulty writer, whose checksum is right.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.shift import is_summary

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


def kernel_on_columns(kernel: Any, sizes: Sizes) -> bool:
    return isinstance(kernel.kernel, kernels.Kernel)


def metric(step: Any, sizes: Sizes) -> bool:
    return (
        sizes["inputs"] - sizes["scores"] + sizes["sparse"] == sizes["features"]
        and step.picked_.dtype.kind == "i"
        and bool(((step.picked_ >= 0) & (step.picked_ < 2 * sizes["inputs"])).all())
        and bool((np.diff(step.knots_) > 0).all())
    )


def certificate(claim: Any, sizes: Sizes) -> bool:
    shares = (
        claim.upper_bound,
        claim.estimate,
        claim.baseline,
        claim.confidence,
        claim.labeled_share,
    )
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
        and (fit._history is None or _is_history(fit._history))
        and (fit._summary is None or is_summary(fit._summary))
    )


def _is_history(record: dict[str, Any]) -> bool:
    counts = record["n_classes"], record["n_settings"]
    return all(isinstance(count, int) and count >= 1 for count in counts) and (
        "pilot" not in record
        or (record["pilot"].dtype == bool and record["pilot"].ndim == 1 and record["mark"] >= 0)
    )


def _are_below(indices: Any, end: int) -> bool:
    return bool(indices.dtype.kind in "iu" and ((indices >= 0) & (indices < end)).all())


def _add_up(counts: Any, total: int) -> bool:
    return _are_below(counts, total + 1) and counts.sum() == total


def _n_outputs(sizes: Sizes) -> int:
    return 1 if sizes.get("classes", 2) == 2 else sizes["classes"]


def kernel_machine(model: Any, sizes: Sizes) -> bool:
    groups = sizes.get("classes", 1)
    shape = (0, 0) if model.kernel_ is None else (sizes["vectors"], sizes["features"])
    n_rows = sizes.get("rows", sizes["features"] if model.kernel_ is None else 2**63 - 1)
    has_support = hasattr(model, "support_")
    order = vars(model).get("_tie_order")
    return (
        (sizes["groups"], sizes["lines"]) == (groups, max(groups - 1, 1))
        and sizes["machines"] == max(math.comb(groups, 2), 1)
        and sizes.get("sigmoids", 0) in (0, sizes["machines"])
        and model.support_vectors_.shape == shape
        and _add_up(model.n_support_, sizes["vectors"])
        and (_are_below(model.support_, n_rows) if has_support else model.kernel_ is not None)
        and (order is None or (_are_below(order, groups) and len(set(order)) == groups))
    )


def linear_machine(model: Any, sizes: Sizes) -> bool:
    outputs = (_n_outputs(sizes),) if "classes" in sizes else ()
    return model.coef_.shape == (*outputs, sizes["features"])


def kernel_ridge(model: Any, sizes: Sizes) -> bool:
    rows, *targets = model.dual_coef_.shape
    primal = model._primal_coef
    return (
        rows == sizes["rows"]
        and len(targets) <= 1
        and (primal is None or primal.shape == (sizes["features"], *targets))
    )


def nystrom(model: Any, sizes: Sizes) -> bool:
    shape, targets = model.dual_coef_.shape, np.shape(model.intercept_)
    if "classes" in sizes:
        fits = targets == (_n_outputs(sizes),) and shape == (*targets, sizes["centers"])
    else:
        fits = len(targets) <= 1 and shape == (sizes["centers"], *targets)
    return fits and isinstance(model.kernel_, kernels.Kernel)


def booster(model: Any, sizes: Sizes) -> bool:
    return (
        sizes["machines"] == math.comb(sizes["classes"], 2)
        and _add_up(model.n_estimators_, sizes["hypotheses"])
        and _hypotheses(model.hypotheses_, sizes["hypotheses"], sizes["features"])
    )


def _hypotheses(stored: dict[str, Any], count: int, n_features: int) -> bool:
    """Kernel columns, weak learners, stumps or trees."""
    if stored.keys() == {"kernel", "centers"}:
        return stored["centers"].shape == (count, n_features)
    if stored.keys() == {"estimators"}:
        return len(stored["estimators"]) == count
    n_nodes = len(stored["features"])
    if not (_are_below(stored["features"], n_features) and len(stored["thresholds"]) == n_nodes):
        return False
    if stored.keys() == {"features", "thresholds"}:
        return n_nodes == count
    return (
        stored.keys() == {"features", "thresholds", "roots", "children", "leaves"}
        and (stored["roots"].shape, stored["leaves"].shape) == ((count,), (n_nodes,))
        and stored["children"].shape == (n_nodes, 2)
        and _are_below(stored["roots"], n_nodes)
        and _are_below(stored["children"], n_nodes)
    )


def network(model: Any, sizes: Sizes) -> bool:
    widths = [sizes["features"], *(len(biases) for biases in model.intercepts_)]
    return (
        [weights.shape for weights in model.coefs_] == list(pairwise(widths))
        and all(biases.ndim == 1 for biases in model.intercepts_)
        and widths[-1] == _n_outputs(sizes)
    )
