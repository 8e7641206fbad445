"""Kernel machines that another program trained.

What that program did not record stays absent. In particular nothing here has slacks, a duality
gap or an objective.
"""

import math
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_outlier_detector

from softmargin import kernels
from softmargin._estimators import validation
from softmargin._predictors.columns import combined
from softmargin._predictors.functions import KernelExpansion
from softmargin._predictors.pairs import packed_layout
from softmargin._runtime.arrays import Rows
from softmargin._runtime.sklearn_private import num_samples

Estimator = TypeVar("Estimator", bound=BaseEstimator)
# What marks an imported machine, until it is fitted again.
MARKS = ("_is_from_sklearn", "_libsvm", "_tie_order")


def with_solution(
    estimator: Estimator,
    *,
    kernel: kernels.Kernel | None,
    vectors: Rows,
    dual_coef: Rows,
    intercept: Any,
    n_support: Any,
    n_features: int | None,
    classes: Any = None,
    prob_a: Any = (),
    prob_b: Any = (),
    **known: Any,
) -> Estimator:
    """Make an unfitted machine predict from arrays in scikit-learn's public layout and signs.

    `known` is further fitted attributes. `kernel` is None if it is precomputed, which needs
    `support_`, or a plain callable, which also needs `_callable_rows`.
    """
    vectors = np.empty((0, 0)) if kernel is None else _copied(vectors)
    coef = _copied(dual_coef.toarray() if sp.issparse(dual_coef) else dual_coef)
    container = type(vectors) if sp.issparse(vectors) else np.ascontiguousarray
    intercept, n_support = _copied(intercept), np.array(n_support, np.int32)
    n_groups, n_vectors = 1 if classes is None else len(classes), int(n_support.sum())
    n_machines = max(math.comb(n_groups, 2), 1)
    if kernel is None:
        support = np.asarray(known["support_"])
        n_rows = num_samples(known["_callable_rows"]) if "_callable_rows" in known else n_features
        has_vectors = len(support) == n_vectors and ((support >= 0) & (support < n_rows)).all()
    else:
        has_vectors = vectors.shape == (n_vectors, n_features)
    if not (
        has_vectors
        and n_support.shape == (n_groups,)
        and n_support.min() >= 0
        and coef.shape == (max(n_groups - 1, 1), n_vectors)
        and intercept.shape == (n_machines,)
        and len(prob_a) == len(prob_b) in (0, n_machines)
    ):
        raise ValueError("The support vectors, coefficients and intercepts do not fit together.")

    weights = None
    if type(kernel) is kernels.Linear:
        expansion = KernelExpansion(kernel, vectors, coef, intercept, *packed_layout(n_support))
        weights = container(combined(expansion.by_machine(), vectors))
    fitted = {
        "kernel_": kernel,
        "gamma_": getattr(kernel, "gamma", None),
        "n_support_": n_support,
        "support_vectors_": vectors,
        "dual_coef_": container(coef),
        "intercept_": intercept,
        "_weights": weights,
        "_callable_rows": None,
    }
    if n_features is not None:
        fitted["n_features_in_"] = int(n_features)
    if classes is not None:
        fitted["classes_"] = np.array(classes)
        fitted["probA_"], fitted["probB_"] = _copied(prob_a), _copied(prob_b)
    if is_outlier_detector(estimator):
        fitted["offset_"] = -intercept
    vars(estimator).update(fitted | known)
    return estimator


def _copied(values: Any) -> Rows:
    if sp.issparse(values):
        copy = values.tocsr().astype(np.float64)
        copy.check_format()  # compiled loops index without checks
        copy.sum_duplicates()
    else:
        copy = np.array(values, np.float64, order="C")
    if not np.isfinite(copy.data if sp.issparse(copy) else copy).all():
        raise ValueError("The model holds NaN or infinity.")
    return copy


def rows_of_any_width(X: Any, n_features: int) -> Rows:
    """For a model that knows only the last feature that its support vectors use."""
    X = validation.checked_rows(BaseEstimator(), X, reset=True)
    if X.shape[1] < n_features and not sp.issparse(X):
        raise ValueError(
            f"X has {X.shape[1]} features, but the model uses {n_features}. If the others are all "
            "0, add them, or pass X as a sparse matrix."
        )
    return X
