"""Estimators to and from LIBSVM's model files."""

import math
import os
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

import softmargin
from softmargin import kernels
from softmargin._estimators.kernel_input import resolved_kernel
from softmargin._estimators.svm.imported import adopt, by_machine
from softmargin._estimators.used_columns import narrowed
from softmargin._formats.atomic import write_atomically
from softmargin._formats.libsvm.record import (
    CLASSIFIERS,
    ESTIMATORS,
    KERNEL_SETTINGS,
    KERNELS,
    LARGEST_WHOLE,
    LibsvmModel,
)
from softmargin._formats.libsvm.rows import naming
from softmargin._formats.libsvm.text import model_text, read_model
from softmargin._runtime.arrays import Floats, Indices, Rows

_SVM_TYPES = {name: svm_type for svm_type, name in ESTIMATORS.items()}
_KERNEL_TYPES: dict[type, str] = {
    kernels.Linear: "linear",
    kernels.Polynomial: "polynomial",
    kernels.RBF: "rbf",
    kernels.Sigmoid: "sigmoid",
}
_LARGEST_SCORE_ERROR = 1e-7


def save_libsvm(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model file from which LIBSVM predicts what `model` does.

    Column j of X is LIBSVM's index j + 1; a model from `load_libsvm` keeps its file's indices.
    The file is replaced in one step.

    Parameters
    ----------
    model : fitted estimator
        `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM`, softmargin's or scikit-learn's, with the
        linear, polynomial, RBF, sigmoid or precomputed kernel; `LinearSVR`, or `LinearSVC` of two
        classes; or an `SVCCV`, `SVRCV` or `CertifiedFit` that holds one.
    path : str or path

    Raises
    ------
    TypeError
        For any other model, such as a pipeline.
    ValueError
        For what the format cannot hold: another kernel, `break_ties`, or labels that are not whole
        numbers.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save_libsvm takes the model first and the path second.")
    write_atomically(Path(path), model_text(to_record(model)).encode())


def load_libsvm(path: str | os.PathLike[str], *, n_features: int | None = None) -> Any:
    """Read a LIBSVM model file as an estimator that predicts what LIBSVM does.

    LIBSVM's index j + 1 is column j of X, unless the file uses index 0: then index j is.

    Parameters
    ----------
    path : str or path
    n_features : int, optional
        The number of columns of X, which the file does not record. With a precomputed kernel it
        is the number of training rows. If it is not given, X may be wider than the support
        vectors, as in LIBSVM, and a sparse X may be narrower.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        With sparse `support_vectors_` and `dual_coef_`; it takes dense rows too. The file says
        nothing of training, so `C`, `nu` and `epsilon` are NaN, and attributes such as `support_`
        and `slack_` are absent.

    Raises
    ------
    ValueError
        If the file is damaged or of another kind. The message names the line.
    """
    if n_features is not None and not (isinstance(n_features, Integral) and n_features > 0):
        raise ValueError(f"n_features must be a whole number above 0, not {n_features!r}.")
    record = read_model(Path(path))
    with naming(Path(path)):
        if record.labels is not None and len(record.labels) < 2:
            raise ValueError(
                f"the model has only one class, and always answers {record.labels[0]}."
            )
        first_index = 0 if (record.vectors.indices == 0).any() else 1
        return from_record(record, first_index, n_features)


def unfitted(svm_type: str, kernel_type: str, **settings: Any) -> Any:
    """The estimator of this type, with those of the settings that it has."""
    estimator = getattr(softmargin, ESTIMATORS[svm_type])(kernel=KERNELS[kernel_type])
    names = estimator.get_params().keys() & settings.keys()
    return estimator.set_params(**{name: settings[name] for name in names})


def from_record(record: LibsvmModel, first_index: int, n_features: int | None = None) -> Any:
    """An estimator whose column 0 is the index `first_index`."""
    known: dict[str, Any] = {
        "_libsvm": {"any_width": n_features is None, "first_index": first_index}
    }
    sign = 1
    if record.labels is not None:
        order = record.labels.argsort()
        if (order != np.arange(len(order))).any():
            known["_tie_order"], record = order.argsort(), record.reordered(order)
        sign = -1 if len(order) == 2 else 1
        known["classes"] = record.labels
        if record.has_probabilities:
            known |= {"prob_a": record.prob_a, "prob_b": record.prob_b}
    else:  # no estimator has a use for these, but they go back into a file
        known["_libsvm"] |= {"noise_scale": record.prob_a, "density_marks": record.density_marks}

    vectors = record.vectors
    if record.kernel_type == "precomputed":
        columns = known["support_"] = vectors.data.astype(np.int32) - 1
    else:
        columns = vectors.indices - first_index
    n_used = int(columns.max(initial=0)) + 1
    if (n_features := n_features or n_used) < n_used:
        raise ValueError(f"n_features is {n_features}, but the model uses {n_used}.")
    vectors = sp.csr_matrix(
        (vectors.data, columns, vectors.indptr), shape=(vectors.shape[0], n_features)
    )
    estimator = unfitted(
        record.svm_type,
        record.kernel_type,
        probability=record.has_probabilities,
        **record.kernel_settings,
        **dict.fromkeys(("C", "nu", "epsilon"), math.nan),
    )
    return adopt(
        estimator,
        kernel=resolved_kernel(estimator, vectors),
        vectors=vectors,
        dual_coef=sign * record.coef + 0.0,
        intercept=-sign * record.rho + 0.0,
        n_support=record.n_support,
        n_features=n_features,
        **known,
    )


def to_record(model: Any, labels: Any = None, first_index: int = 1) -> LibsvmModel:
    """`labels` are whole numbers to stand for `classes_`. Column 0 gets the index `first_index`."""
    model = _machine_in(model)
    if hasattr(model, "classes_"):
        labels = _whole_labels(model.classes_ if labels is None else labels)
    if type(model).__name__ in ("LinearSVC", "LinearSVR"):
        return _from_linear_model(model, labels, first_index)
    if getattr(model, "break_ties", False) and len(labels) > 2:
        raise ValueError("LIBSVM cannot break ties by score. Set break_ties=False.")
    kernel_type, settings = _kernel_of(model)
    kept = getattr(model, "_libsvm", None) or {}
    sign = -1 if labels is not None and len(labels) == 2 else 1
    coef, n_support = sign * _dense(model.dual_coef_) + 0.0, np.asarray(model.n_support_)
    if kernel_type == "precomputed":
        vectors = sp.csr_matrix(model.support_[:, None] + 1.0)
    else:
        vectors = sp.csr_matrix(model.support_vectors_)
        if kernel_type == "linear":
            weights = sign * sp.csr_matrix(model.coef_)
            if not _expand_to(weights, vectors, coef, n_support):
                vectors, coef, n_support = _as_vectors(weights, len(n_support))
        vectors = _indexed(vectors, kept.get("first_index", first_index))
    record = LibsvmModel(
        _SVM_TYPES[type(model).__name__],
        kernel_type,
        settings,
        vectors,
        coef,
        -sign * np.asarray(model.intercept_) + 0.0,
        n_support,
        labels,
        prob_a=kept.get("noise_scale"),
        density_marks=kept.get("density_marks"),
    )
    # scikit-learn keeps them under private names, and warns of the public ones.
    slopes, offsets = (vars(model).get(f"prob{x}_", vars(model).get(f"_prob{x}", ())) for x in "AB")
    if record.svm_type in CLASSIFIERS and len(slopes):
        record = replace(record, prob_a=slopes, prob_b=offsets)
    order = getattr(model, "_tie_order", None)
    return record if order is None else record.reordered(order)


def _machine_in(model: Any) -> Any:
    name, library = type(model).__name__, type(model).__module__.partition(".")[0]
    if (name, library) == ("CertifiedFit", "softmargin"):
        if model.kernel_columns is not None:
            raise ValueError(
                "This CertifiedFit picks its own columns from a precomputed kernel. Pass its "
                ".model, whose rows are numbered among those that it was trained on."
            )
        return _machine_in(model.model)
    if library == "softmargin" and name in ("SVCCV", "SVRCV"):
        check_is_fitted(model)
        return model.best_estimator_
    # By exact type, since a subclass may predict in its own way.
    if library in ("softmargin", "sklearn") and name in (*_SVM_TYPES, "LinearSVC", "LinearSVR"):
        check_is_fitted(model)
        return model
    advice = ""
    if hasattr(model, "steps"):
        advice = " The file has no place for preprocessing: pass the last step, and scale the rows."
    elif hasattr(model, "best_estimator_"):
        advice = " Pass the search's best_estimator_."
    raise TypeError(f"A LIBSVM model file holds a support vector machine, not a {name}.{advice}")


def _whole_labels(classes: Any) -> Indices:
    for label in np.asarray(classes).tolist():
        is_number = isinstance(label, int | float) and -LARGEST_WHOLE - 1 <= label <= LARGEST_WHOLE
        if not (is_number and label == int(label)):
            raise ValueError(
                f"LIBSVM's labels are whole numbers of 32 bits, and {label!r} is not one. Fit on "
                "numbered classes, such as sklearn.preprocessing.LabelEncoder gives."
            )
    return np.asarray(classes).astype(np.int64)


def _kernel_of(model: Any) -> tuple[str, dict[str, Any]]:
    kernel = getattr(model, "kernel_", None)
    if kernel is None and isinstance(model.kernel, str):  # precomputed, or scikit-learn's
        kernel_type = {ours: theirs for theirs, ours in KERNELS.items()}[model.kernel]
        values = {"degree": model.degree, "gamma": model._gamma, "coef0": model.coef0}
    elif type(kernel) in _KERNEL_TYPES:
        kernel_type, values = _KERNEL_TYPES[type(kernel)], vars(kernel)
    else:
        raise ValueError(
            f"LIBSVM has no kernel like {kernel or model.kernel!r}, only {', '.join(KERNELS)}."
        )
    names = KERNEL_SETTINGS[kernel_type]
    return kernel_type, {name: (int if name == "degree" else float)(values[name]) for name in names}


def _expand_to(weights: Rows, vectors: Rows, coef: Floats, n_support: Indices) -> bool:
    """Whether LIBSVM's sum over the vectors gives the scores of w, which far from 0 it cannot."""
    if not vectors.nnz:
        return not weights.count_nonzero()
    _, (weights, vectors) = narrowed(weights, vectors)
    lines, reach = by_machine(coef, n_support), kernels.Linear().diagonal(vectors).max()
    rounding = np.finfo(np.float64).eps * reach * abs(lines).sum(axis=1).max()
    shortfall = math.sqrt(reach * kernels.Linear().diagonal(lines @ vectors - weights).max())
    return bool(rounding + shortfall <= _LARGEST_SCORE_ERROR)


def _as_vectors(weights: Rows, n_classes: int) -> tuple[Rows, Floats, Indices]:
    """Each machine's w as its only support vector, filed under the first class of its pair."""
    first, second = np.triu_indices(max(n_classes, 2), 1)
    coef = np.zeros((max(n_classes - 1, 1), len(first)))
    coef[second - 1, np.arange(len(first))] = 1
    return weights, coef, np.bincount(first, minlength=n_classes)


def _from_linear_model(model: Any, labels: Indices | None, first_index: int) -> LibsvmModel:
    if labels is not None and len(labels) > 2:
        raise ValueError(
            "LIBSVM votes between pairs of classes, and LinearSVC does not. For more than two "
            'classes, use SVC(kernel="linear").'
        )
    weights = sp.csr_matrix(_dense(model.coef_).reshape(1, -1))
    vectors, coef, n_support = _as_vectors(weights, 1 if labels is None else 2)
    return LibsvmModel(
        "epsilon_svr" if labels is None else "c_svc",
        "linear",
        {},
        _indexed(vectors, first_index),
        coef,
        0.0 - np.ravel(model.intercept_),
        n_support,
        None if labels is None else labels[::-1],
    )


def _indexed(vectors: Rows, first_index: int) -> Rows:
    n_rows, n_columns = vectors.shape
    parts = vectors.data, vectors.indices + first_index, vectors.indptr
    indexed = sp.csr_matrix(parts, (n_rows, n_columns + first_index), np.float64, copy=True)
    indexed.sum_duplicates()  # which also sorts, as LIBSVM needs
    indexed.eliminate_zeros()
    return indexed


def _dense(values: Rows) -> Floats:
    return np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)
