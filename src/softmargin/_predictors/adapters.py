"""The predictor and the facts of any model: ours, or one of scikit-learn's that is known here.

scikit-learn's classes are recognized by name, so that none of its modules need be imported.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._predictors.coupling import Sigmoids
from softmargin._predictors.fitted import FitFacts, Fitted
from softmargin._predictors.functions import (
    CalledExpansion,
    Function,
    KernelExpansion,
    Linear,
    Network,
    Vote,
)
from softmargin._predictors.hypotheses import Learners
from softmargin._predictors.pairs import packed_layout
from softmargin._predictors.predictor import Predictor
from softmargin._predictors.rules import LargestScore, Outliers, PairVotes, Regression, Rule
from softmargin._runtime.arrays import dense

_SVM_TYPES = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "OneClassSVM": "one_class",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "LinearSVC": "c_svc",
    "LinearSVR": "epsilon_svr",
}


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def has_predictor(model: Any) -> bool:
    """Whether it has one once it is fitted."""
    return isinstance(model, Fitted) or _known_base(model) is not None


def is_subclass(model: Any) -> bool:
    """Whether it only inherits from a known estimator, and so may predict otherwise."""
    if isinstance(model, Fitted):
        return library_of(type(model)) != "softmargin"
    return _known_base(model) not in (None, type(model))


def predictor_of(model: Any) -> Predictor:
    """Of a fitted model for which `has_predictor` holds."""
    return model.to_predictor() if isinstance(model, Fitted) else _ADAPTERS[_name(model)](model)


def facts_of(model: Any) -> FitFacts:
    if isinstance(model, Fitted):
        return model.fit_facts()
    name = _name(model)
    if name == "AdaBoostClassifier":
        first = getattr(model, "estimators_", [None])[0]
        return FitFacts(max_depth=declared_depth(first), routes_missing=True)
    has_hinge = name.endswith("SVC") or "hinge" in str(getattr(model, "loss", ""))
    return FitFacts(
        has_intercept=getattr(model, "fit_intercept", name != "KernelRidge"),
        margin=1.0 if has_hinge else None,
        slack_cost=float(model.C) if name in ("SVC", "SVR") and math.inf > model.C else None,
        ignores_class_weight=name == "NuSVC",  # LIBSVM applies them to C, which ν-SVC lacks
        svm_type=_SVM_TYPES.get(name),
    )


def declared_depth(learner: Any) -> int | None:
    """`max_depth`, if it is one of scikit-learn's decision trees."""
    kind = type(learner)
    is_tree = kind.__name__ in ("DecisionTreeClassifier", "ExtraTreeClassifier")
    return learner.max_depth if is_tree and library_of(kind) == "sklearn" else None


def _known_base(model: Any) -> type | None:
    known = (kind for kind in type(model).__mro__ if kind.__name__ in _ADAPTERS)
    return next((kind for kind in known if library_of(kind) == "sklearn"), None)


def _name(model: Any) -> str:
    return getattr(_known_base(model), "__name__", "")


def _rule(model: Any, n_machines: int, *, is_joint: bool = False) -> Rule:
    if hasattr(model, "classes_"):
        return LargestScore(np.asarray(model.classes_), is_joint)
    return Regression(() if n_machines == 1 else (n_machines,))


def _linear_model(model: Any) -> Predictor:
    function = Linear.of(dense(model.coef_), dense(model.intercept_))
    is_joint = getattr(model, "multi_class", None) == "crammer_singer"
    is_joint |= _name(model) == "LogisticRegression"
    return Predictor(function, _rule(model, function.width, is_joint=is_joint))


def _support_vector_machine(model: Any) -> Predictor:
    rule: Rule = Outliers() if _name(model) == "OneClassSVM" else Regression()
    n_support = np.array([len(model.support_)])  # a lone machine's own count may be missing
    if hasattr(model, "classes_"):
        slopes, offsets = (vars(model).get(name, ()) for name in ("_probA", "_probB"))
        sigmoids = Sigmoids(slopes, offsets, iterated=True) if len(slopes) else None
        shows_pairs, n_support = model.decision_function_shape == "ovo", model.n_support_
        rule = PairVotes(model.classes_, model.break_ties, shows_pairs, sigmoids=sigmoids)
    kernel = None
    if isinstance(model.kernel, str) and model.kernel != "precomputed":
        kernel = kernels.named(model.kernel, model._gamma, model.degree, model.coef0)
    parts = model.support_vectors_, model.dual_coef_, dense(model.intercept_)
    expansion = KernelExpansion(kernel, *parts, *packed_layout(n_support), model.support_)
    function: Function = expansion
    if callable(model.kernel):
        function = CalledExpansion(model.kernel, model._BaseLibSVM__Xfit, expansion)
    elif model.kernel == "linear":
        function = Linear(model.coef_, expansion.intercept, expansion)
    return Predictor(function, rule)


def _kernel_ridge(model: Any) -> Predictor:
    kernel: kernels.Kernel | None = None
    if callable(model.kernel):
        kernel = kernels.Function(model._get_kernel)
    elif model.kernel != "precomputed":
        default = 1.0 if model.kernel == "chi2" else 1 / model.X_fit_.shape[1]
        gamma = default if model.gamma is None else model.gamma
        kernel = kernels.named(model.kernel, gamma, model.degree, model.coef0)
    coef = dense(model.dual_coef_).reshape(len(model.dual_coef_), -1).T
    parts = model.X_fit_, coef, np.zeros(len(coef))
    function = KernelExpansion.shared(kernel, *parts, support=np.arange(coef.shape[1]))
    return Predictor(function, Regression(model.dual_coef_.shape[1:]))


def _network(model: Any) -> Predictor:
    if model.out_activation_ == "exp":
        raise TypeError("No margin theorem is known here for a network with the Poisson loss.")
    layers = [(dense(W), dense(b)) for W, b in zip(model.coefs_, model.intercepts_, strict=True)]
    if model.activation == "logistic":  # which is ½ + ½ tanh(z / 2)
        for i in range(len(layers) - 1):
            (W, b), (next_W, next_b) = layers[i : i + 2]
            layers[i : i + 2] = (W / 2, b / 2), (next_W / 2, next_b + next_W.sum(axis=0) / 2)
    while model.activation == "identity" and len(layers) > 1:
        (W, b), (next_W, next_b) = layers[:2]
        layers[:2] = [(W @ next_W, b @ next_W + next_b)]
    function = Network(layers, model.activation == "relu")
    is_joint = model.out_activation_ == "softmax"
    return Predictor(function, _rule(model, function.width, is_joint=is_joint))


def _adaboost(model: Any) -> Predictor:
    """With several classes, a machine weighs the votes for its class against all the others."""
    weights = model.estimator_weights_[: len(model.estimators_)]
    labels = model.classes_[1:] if len(model.classes_) == 2 else model.classes_
    edges = [len(weights) * machine for machine in range(len(labels) + 1)]
    learners = Learners(model.estimators_, labels)
    function = Vote(learners, np.tile(weights, len(labels)), np.zeros(len(labels)), edges)
    return Predictor(function, LargestScore(model.classes_))


_ADAPTERS: dict[str, Callable[[Any], Predictor]] = {
    **dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], _support_vector_machine),
    **dict.fromkeys(["LinearSVC", "LinearSVR", "Ridge", "RidgeClassifier"], _linear_model),
    **dict.fromkeys(["LinearRegression", "LogisticRegression", "SGDClassifier"], _linear_model),
    **dict.fromkeys(["MLPClassifier", "MLPRegressor"], _network),
    "KernelRidge": _kernel_ridge,
    "AdaBoostClassifier": _adaboost,
}
