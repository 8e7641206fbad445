"""svm-train's work: LIBSVM's problem and defaults, on our solver."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._formats.libsvm.folds import folds, label_order
from softmargin._formats.libsvm.model import expansion_of, to_record, unfitted
from softmargin._formats.libsvm.prediction import noise_lines, predict, scores_of
from softmargin._formats.libsvm.probabilities import density_marks, laplace_scale
from softmargin._formats.libsvm.record import (
    CLASSIFIERS,
    KERNEL_SETTINGS,
    LARGEST_WHOLE,
    REGRESSORS,
    LibsvmModel,
)
from softmargin._formats.libsvm.rows import Examples
from softmargin._predictors.columns import narrowed, widened
from softmargin._predictors.pairs import reordered_pairs
from softmargin._runtime.arrays import Floats, Indices

_NOISE_FOLDS = 5


@dataclass(frozen=True)
class Recipe:
    """`settings` has the estimators' names. A gamma of 0 stands for 1 / the highest index."""

    svm_type: str
    kernel_type: str
    settings: dict[str, Any]
    class_weights: dict[int, float]
    with_probabilities: bool


def settled(recipe: Recipe, examples: Examples) -> Recipe:
    """The recipe for these rows, once they are seen to suit it."""
    rows, targets = examples.rows, examples.targets
    if recipe.kernel_type == "precomputed":
        serials = _serials(examples)
        examples.refuse(
            (serials < 1) | (serials >= rows.shape[1]) | (serials != np.floor(serials)),
            f"with -t 4 a row begins with 0:N, its number from 1 to {rows.shape[1] - 1:,}.",
        )
    weights = recipe.class_weights
    if recipe.svm_type in CLASSIFIERS:
        examples.refuse(
            (targets != np.floor(targets)) | (np.abs(targets) > LARGEST_WHOLE),
            "a class's label must be a whole number of 32 bits. For regression, use -s 3 or -s 4.",
        )
        if (targets == targets[0]).all():
            warnings.warn("All rows have one label, so the model always gives it.", stacklevel=1)
    if weights and recipe.svm_type != "c_svc":
        warnings.warn("-w has no effect, as it is for -s 0 only.", stacklevel=1)
    elif weights:
        for label in sorted(weights.keys() - set(targets.tolist())):
            warnings.warn(f"-w{label} has no effect, as no row has that label.", stacklevel=1)
    gamma = recipe.settings["gamma"] or 1 / max(rows.shape[1] - 1, 1)
    return replace(recipe, settings=recipe.settings | {"gamma": gamma})


def train(recipe: Recipe, examples: Examples) -> tuple[LibsvmModel, list[str]]:
    """The model, and the lines that svm-train prints for each machine."""
    model, estimator = _fitted(recipe, examples)
    if recipe.with_probabilities and recipe.svm_type in REGRESSORS:
        residuals = examples.targets - cross_validate(recipe, examples, _NOISE_FOLDS)
        model = replace(model, prob_a=np.array([laplace_scale(residuals)]))
    if recipe.with_probabilities and recipe.svm_type == "one_class":
        model = replace(model, density_marks=density_marks(scores_of(model, examples.rows)))
        if not model.has_probabilities:
            message = "The model has no probabilities: they need 5 rows inside and 5 outside."
            warnings.warn(message, stacklevel=1)
    lines = [] if estimator is None else _log_lines(recipe, model, estimator, examples.targets)
    if model.labels is not None:
        lines.append(f"Total nSV = {model.coef.shape[1]}")
    return model, lines + noise_lines(model)


def cross_validate(
    recipe: Recipe,
    examples: Examples,
    n_folds: int,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Floats:
    """Each row's prediction by the model of the other folds."""
    if len(examples.targets) < 2:
        raise ValueError("cross-validation needs at least two rows.")
    parts = folds(examples.targets, n_folds, by_class=recipe.svm_type in CLASSIFIERS)
    values, shuffled, end = np.empty(len(examples.targets)), np.concatenate(parts), 0
    for part in filter(len, parts):
        on_progress(end / len(values))
        start, end = end, end + len(part)
        if len(part) == len(values):
            raise ValueError("each row has a label of its own, so one fold has them all.")
        model, _ = _fitted(recipe, examples.only(np.delete(shuffled, slice(start, end))))
        answers = predict(model, examples.rows[part], with_probabilities=recipe.with_probabilities)
        values[part] = answers.values
    return values


def _serials(examples: Examples) -> Floats:
    return examples.rows[:, :1].toarray()[:, 0]


def _fitted(recipe: Recipe, examples: Examples) -> tuple[LibsvmModel, Any]:
    X, y, settings = examples.rows, examples.targets, dict(recipe.settings)
    labels = label_order(y) if recipe.svm_type in CLASSIFIERS else None
    if labels is not None:
        if len(labels) == 1:
            return _constant(recipe, labels), None
        y = y.astype(np.int64)
        settings |= {"probability": recipe.with_probabilities, "random_state": 0}
    if recipe.svm_type == "c_svc":
        weights = {label: recipe.class_weights.get(label, 1.0) for label in np.unique(y).tolist()}
        settings["class_weight"] = weights
    if recipe.svm_type == "nu_svc":
        _check_nu(settings["nu"], y)
    if recipe.kernel_type == "precomputed":
        X = X[:, _serials(examples).astype(np.intp)].toarray()
    used, (X,) = narrowed(X)
    if sp.issparse(X) and 2 * X.nnz > X.shape[0] * X.shape[1]:
        X = X.toarray()  # about as small, and quicker to cut into pairs of classes

    with warnings.catch_warnings():  # LIBSVM takes any number of classes without remark
        warnings.filterwarnings("ignore", "The number of unique classes")
        estimator = unfitted(recipe.svm_type, recipe.kernel_type, **settings).fit(X, y)
    model = to_record(estimator, first_index=0)
    model = replace(model, vectors=widened(model.vectors, used, examples.rows.shape[1]))
    if recipe.kernel_type == "precomputed":
        model = replace(model, vectors=sp.csr_matrix(_serials(examples)[estimator.support_, None]))
    if labels is not None:
        kept = labels[np.isin(labels, estimator.classes_)]  # a weight of 0 leaves a class out
        model = model.reordered(estimator.classes_.searchsorted(kept))
    return model, estimator


def _constant(recipe: Recipe, labels: Indices) -> LibsvmModel:
    settings = {name: recipe.settings[name] for name in KERNEL_SETTINGS[recipe.kernel_type]}
    sigmoids = np.zeros(0) if recipe.with_probabilities else None
    return LibsvmModel(
        recipe.svm_type,
        recipe.kernel_type,
        settings,
        vectors=sp.csr_matrix((0, 1)),
        coef=np.zeros((0, 0)),
        rho=np.zeros(0),
        n_support=np.zeros(1, np.int64),
        labels=labels,
        prob_a=sigmoids,
        prob_b=sigmoids,
    )


def _check_nu(nu: float, y: Any) -> None:
    labels, counts = np.unique(y, return_counts=True)
    if nu > (limit := 2 * counts.min() / (counts.min() + counts.max())) * (1 + 1e-12):
        raise ValueError(
            f"-n {nu:g} is infeasible: label {labels[counts.argmin()]} is so much rarer than "
            f"label {labels[counts.argmax()]} that it can be at most {limit:.6g}."
        )


def _log_lines(recipe: Recipe, model: LibsvmModel, estimator: Any, targets: Floats) -> list[str]:
    C, nu = recipe.settings["C"], recipe.settings["nu"]
    labels = np.zeros(1)
    machines: Indices = np.zeros(1, np.intp)
    if model.labels is not None:
        labels = estimator.classes_
        machines, _ = reordered_pairs(labels.searchsorted(model.labels))
    sizes = abs(expansion_of(estimator.to_predictor().function).by_machine())
    costs = C * getattr(estimator, "class_weight_", np.ones(1))
    counts = np.array([len(targets)])
    if model.labels is not None:
        counts = np.array([np.count_nonzero(targets == label) for label in labels])
    members = [list(pair) for pair in combinations(range(len(labels)), 2)] or [[0]]
    owners, lines = np.repeat(np.arange(len(labels)), estimator.n_support_), []
    for machine, rho in zip(machines.tolist(), model.rho, strict=True):
        alpha, pair = sizes[[machine]], members[machine]
        mean, limit = alpha.sum() / counts[pair].sum(), costs[owners[alpha.indices]]
        lines.append(f"optimization finished, #iter = {np.ravel(estimator.n_iter_)[machine]}")
        if recipe.svm_type == "nu_svc":
            limit = mean / nu
            lines.append(f"C = {limit:f}")
        elif recipe.svm_type == "one_class":
            limit = 1.0
        elif recipe.svm_type == "nu_svr":
            lines.append(f"epsilon = {estimator.epsilon_:f}")
        elif costs[pair[0]] == costs[pair[-1]]:
            lines.append(f"nu = {mean / costs[pair[0]]:f}")
        lines.append(f"obj = {estimator.objective_[machine]:f}, rho = {rho:f}")
        lines.append(f"nSV = {alpha.nnz}, nBSV = {(alpha.data >= limit * (1 - 1e-9)).sum()}")
    return lines
