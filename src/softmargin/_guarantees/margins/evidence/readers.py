"""Reading a fitted estimator's attributes, ours or scikit-learn's, as a form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from softmargin import kernels
from softmargin._guarantees.margins.evidence import kernel_facts, votes
from softmargin._guarantees.margins.evidence.forms import (
    Expansion,
    Form,
    Layered,
    Vote,
    canonical,
    dense,
    pair_table,
)
from softmargin._guarantees.margins.evidence.record import Choices, Layer
from softmargin._runtime.arrays import Floats

_WIDTH_FROM_ROWS = (
    'gamma="scale" took the kernel\'s width from these rows. Give a number, or use '
    'fit_certified(method="margin").'
)
_KERNEL_FROM_ROWS = "The kernel was fitted to these rows. Give one, with optimizer=None."
_UNRECORDED_CHOICES = (
    "A LIBSVM file does not record how its kernel and scaling were chosen; they must not have come "
    "from these rows."
)
_WEIGHTS_FROM_ROWS = 'class_weight="balanced" took the costs from these rows.'


@dataclass(frozen=True)
class Reading:
    form: Form
    by_pairs: bool = False
    choices: Choices = field(default_factory=Choices)


def kind_of(estimator: Any) -> type | None:
    """The estimator's class or nearest base class that can be read."""
    known = (kind for kind in type(estimator).__mro__ if kind.__name__ in _READERS)
    return next((kind for kind in known if library_of(kind) in ("softmargin", "sklearn")), None)


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def read(estimator: Any) -> Reading:
    kind = kind_of(estimator)
    if kind is None or (kind.__name__, library_of(kind)) == ("GaussianProcessRegressor", "sklearn"):
        raise TypeError(
            f"No margin theorem is known here for {type(estimator).__name__}. They cover support "
            "vector machines, linear models, kernel ridge, boosting and networks, in pipelines and "
            "searches too. A hold-out certificate covers any model."
        )
    reading = _READERS[kind.__name__](estimator)
    if not isinstance(reading.form, Vote) and reading.form.intercept.any():
        # It may have been set by hand, whatever `fit_intercept` says.
        reading = replace(reading, form=replace(reading.form, has_intercept=True))
    if kind is type(estimator):
        return reading
    doubt = f"{type(estimator).__name__} is a subclass, which may not predict as its base does."
    return replace(reading, choices=reading.choices & Choices(voids=(doubt,)))


def width_is_learned(estimator: Any) -> bool:
    kernel, gamma = getattr(estimator, "kernel", None), getattr(estimator, "gamma", None)
    has_width = isinstance(kernel, str) and kernel not in ("linear", "precomputed")
    return has_width and isinstance(gamma, str) and gamma == "scale"


def kernel_is_learned(estimator: Any) -> bool:
    is_process = getattr(kind_of(estimator), "__name__", "") == "GaussianProcessRegressor"
    return is_process and (estimator.optimizer is not None or estimator.kernel is None)


def weights_are_learned(estimator: Any) -> bool:
    return isinstance(getattr(estimator, "class_weight", None), str)


def has_support_count(estimator: Any) -> bool:
    """Whether it minimizes ½‖w‖² + C Σ ξᵢ. The kernel must also be bounded."""
    if getattr(kind_of(estimator), "__name__", "") not in ("SVC", "SVR"):
        return False
    return "squared" not in getattr(estimator, "loss", "") and math.inf > estimator.C


def _kernel_choices(estimator: Any, kernel: kernels.Kernel | None) -> Choices:
    return kernel_facts.definiteness(kernel) & Choices(
        voids=(_WIDTH_FROM_ROWS,) * width_is_learned(estimator)
        + (_KERNEL_FROM_ROWS,) * kernel_is_learned(estimator),
        voids_count=(_WEIGHTS_FROM_ROWS,) * weights_are_learned(estimator),
    )


def _layer(coef: Any, intercept: Any) -> Layer:
    weights = np.atleast_2d(dense(coef)).T
    return weights, np.zeros(weights.shape[1]) + dense(intercept).ravel()


def _as_duels(layers: list[Layer]) -> list[Layer]:
    """Where only the largest score counts, only a difference's sign means anything."""
    weights, biases = layers[-1]
    first, second = np.triu_indices(len(biases), 1)
    return [*layers[:-1], (weights[:, second] - weights[:, first], biases[second] - biases[first])]


def _linear_model(model: Any) -> Reading:
    layers = [_layer(model.coef_, model.intercept_)]
    is_joint = getattr(model, "multi_class", None) == "crammer_singer"
    is_joint |= type(model).__name__ == "LogisticRegression"
    by_pairs = is_joint and len(layers[0][1]) > 2
    if is_joint and len(layers[0][1]) == 2:
        layers = _as_duels(layers)
    form = Layered(_as_duels(layers) if by_pairs else layers, has_intercept=model.fit_intercept)
    return Reading(form, by_pairs)


def _support_vector_machine(model: Any) -> Reading:
    n_classes = len(getattr(model, "classes_", ()))
    by_pairs = n_classes > 2
    sign = -1 if by_pairs else 1  # LIBSVM's pairs favor their first class
    intercept, support = sign * dense(model.intercept_), getattr(model, "support_", None)
    support = None if support is None else np.asarray(support)
    is_from_file = getattr(model, "_libsvm", None) is not None
    origin = Choices(conditions=(_UNRECORDED_CHOICES,) * is_from_file)
    kernel, centers = getattr(model, "kernel_", None), model.support_vectors_
    if kernel is None and callable(model.kernel):
        kernel = kernels.Function(model.kernel)
        rows = vars(model).get("_callable_rows", vars(model).get("_BaseLibSVM__Xfit"))
        centers = canonical(rows)[support]
    elif kernel is None and model.kernel != "precomputed":
        kernel = kernels.named(model.kernel, model._gamma, model.degree, model.coef0)
    if type(kernel) is kernels.Linear:
        return Reading(Layered([_layer(sign * dense(model.coef_), intercept)]), by_pairs, origin)
    coef = sign * dense(model.dual_coef_)
    edges = [0, *np.cumsum(model.n_support_).tolist()] if by_pairs else [0, coef.shape[1]]
    machines = pair_table(n_classes) if by_pairs else np.zeros((1, 1), np.intp)
    form = Expansion(kernel, canonical(centers), coef, intercept, edges, machines, support)
    return Reading(form, by_pairs, _kernel_choices(model, kernel) & origin)


def _nystrom_machine(model: Any) -> Reading:
    """The centers came from the rows, which costs nothing: a bound holds for every w of a norm."""
    coef, intercept = dense(model.dual_coef_), dense(model.intercept_).ravel()
    kernel, centers = model.kernel_, canonical(model.centers_)
    if not hasattr(model, "classes_"):
        return _least_squares(model, kernel, centers, coef, intercept, model.fit_intercept)
    if type(kernel) is kernels.Linear:
        return Reading(Layered([_layer(coef @ centers, intercept)]))
    edges, machines = [0, coef.shape[1]], np.arange(len(coef))[None]
    form = Expansion(kernel, centers, coef, intercept, edges, machines, None)
    return Reading(form, choices=_kernel_choices(model, kernel))


def _least_squares(
    model: Any, kernel: Any, centers: Any, coef: Floats, intercept: Any, has_intercept: bool
) -> Reading:
    coef = dense(coef).reshape(len(coef), -1).T
    if len(coef) > 1:
        raise ValueError("Margins are for one target, but the model predicts several.")
    if type(kernel) is kernels.Linear:
        weights = getattr(model, "_primal_coef", None)
        weights = coef @ centers if weights is None else weights.ravel()
        return Reading(Layered([_layer(weights, intercept)], has_intercept=has_intercept))
    n, only = coef.shape[1], np.zeros((1, 1), np.intp)
    centers, intercept = None if kernel is None else canonical(centers), dense(intercept).ravel()
    form = Expansion(kernel, centers, coef, intercept, [0, n], only, np.arange(n), has_intercept)
    return Reading(form, choices=_kernel_choices(model, kernel))


def _kernel_ridge(model: Any) -> Reading:
    kernel = getattr(model, "_kernel", None)
    if isinstance(stored := kernel, dict):
        kernel = kernels.Function(
            lambda X, Y: pairwise_kernels(X, Y, metric=stored["metric"], **stored["parameters"])
        )
    elif kernel is None and model.kernel != "precomputed":
        gamma = 1 / model.X_fit_.shape[1] if model.gamma is None else model.gamma
        if isinstance(model.kernel, str) and model.kernel != "chi2":
            kernel = kernels.named(model.kernel, gamma, model.degree, model.coef0)
        kernel = kernel or kernels.Function(model._get_kernel)
    intercept = getattr(model, "intercept_", 0.0), getattr(model, "fit_intercept", False)
    return _least_squares(model, kernel, model.X_fit_, model.dual_coef_, *intercept)


def _gaussian_process(model: Any) -> Reading:
    coef = model.amplitude_ * model._scale * model._coef
    return _least_squares(model, model.kernel_, model._rows, coef, model._center, True)


def _network(model: Any) -> Reading:
    if getattr(model, "out_activation_", None) == "exp":
        raise TypeError("No margin theorem is known here for a network with the Poisson loss.")
    layers = [(dense(W), dense(b)) for W, b in zip(model.coefs_, model.intercepts_, strict=True)]
    if model.activation == "logistic":  # which is ½ + ½ tanh(z / 2)
        for i in range(len(layers) - 1):
            (W, b), (next_W, next_b) = layers[i : i + 2]
            layers[i : i + 2] = (W / 2, b / 2), (next_W / 2, next_b + next_W.sum(axis=0) / 2)
    while model.activation == "identity" and len(layers) > 1:
        (W, b), (next_W, next_b) = layers[:2]
        layers[:2] = [(W @ next_W, b @ next_W + next_b)]
    by_pairs = getattr(model, "out_activation_", None) == "softmax"
    form = Layered(_as_duels(layers) if by_pairs else layers, model.activation == "relu")
    return Reading(form, by_pairs)


def _linear_program_booster(model: Any) -> Reading:
    by_pairs, stored = len(model.classes_) > 2, model.hypotheses_
    if "kernel" not in stored:
        return Reading(votes.linear_program_vote(model), by_pairs)
    edges = [0, *np.cumsum(model.n_estimators_).tolist()]
    coef, machines = model.estimator_weights_[None], np.arange(len(edges) - 1)[:, None]
    kernel, centers = stored["kernel"], canonical(stored["centers"])
    form = Expansion(kernel, centers, coef, model.intercept_, edges, machines, None)
    return Reading(form, by_pairs, _kernel_choices(model, kernel))


_READERS: dict[str, Callable[[Any], Reading]] = {
    **dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR"], _support_vector_machine),
    **dict.fromkeys(["LinearSVC", "LinearSVR", "Ridge", "RidgeClassifier"], _linear_model),
    **dict.fromkeys(["LinearRegression", "LogisticRegression", "SGDClassifier"], _linear_model),
    **dict.fromkeys(["MLPClassifier", "MLPRegressor"], _network),
    **dict.fromkeys(["MarginMLPClassifier", "MarginMLPRegressor"], _network),
    **dict.fromkeys(["NystromSVC", "NystromRidge"], _nystrom_machine),
    "KernelRidge": _kernel_ridge,
    "GaussianProcessRegressor": _gaussian_process,
    "LPBoostClassifier": _linear_program_booster,
    "AdaBoostClassifier": lambda model: Reading(votes.adaboost_vote(model)),
}
