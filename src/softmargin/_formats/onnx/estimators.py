"""Each of our estimators, as a function from rows of numbers to its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector

from softmargin._estimators.svm.imported import by_machine, reordered_pairs
from softmargin._formats.onnx import pairs as duels
from softmargin._formats.onnx.graph import FLOAT, INDEX, Tensor, dense, unsupported
from softmargin._formats.onnx.kernel_sums import expansion

_OVERFLOW = "The score of a row overflows"
_LARGEST_OUTPUT = np.nextafter(1.0, 0.0)


@dataclass(frozen=True)
class Answers:
    """`prediction` holds positions in `classes`, if there are any."""

    prediction: Tensor
    classes: Any = None
    scores: Tensor | None = None
    probabilities: Tensor | None = None
    # Where one of these is within rounding of 0, the class may go either way.
    close_calls: Tensor | None = None


def _checked(scores: Tensor) -> Tensor:
    return scores.unless(~scores.is_finite(), _OVERFLOW)


def _one_for_each(model: Any, scores: Tensor, shown: Tensor | None = None) -> Answers:
    """From one score a target or a class, or a lone one that favors the second class."""
    checked = _checked(scores)
    if not is_classifier(model):
        return Answers(checked)
    if len(model.classes_) == 2:
        return Answers((checked > 0).cast(INDEX), model.classes_, shown or checked, None, checked)
    return Answers(checked.argmax(), model.classes_, shown or checked)


def _kernel_machine(model: Any, x: Tensor) -> Answers:
    scores = _checked(_pair_sums(model, x) + model.intercept_)
    if is_outlier_detector(model):
        return Answers((scores > 0).cast(INDEX), np.array([-1, 1]), scores, None, scores)
    if not is_classifier(model):
        return Answers(scores)
    n_classes = len(model.classes_)
    for_first = -scores if n_classes == 2 else scores
    chances = _probabilities(model, for_first) if model.probability and len(model.probA_) else None
    is_plain = n_classes == 2 or model.decision_function_shape == "ovo"
    shown = scores if is_plain else duels.one_vs_rest(scores, n_classes)
    if model.break_ties and n_classes > 2:
        winner = shown.argmax()
    elif (order := model._tie_order) is not None and not model.break_ties:
        machines, signs = reordered_pairs(order)
        places = duels.votes(for_first.take(machines) * signs, n_classes).argmax()
        winner = x.graph.constant(order, INDEX).take(places, axis=0)
    else:
        winner = duels.votes(for_first, n_classes).argmax()
    return Answers(winner, model.classes_, shown, chances, scores)


def _probabilities(model: Any, scores: Tensor) -> Tensor:
    """An imported model iterates as its author does, which LIBSVM does in its own class order."""
    n_classes, order = len(model.classes_), model._tie_order
    iterated = "_is_from_sklearn" in vars(model) or (model._libsvm is not None and n_classes > 2)
    if order is None:
        return duels.probabilities(scores, model.probA_, model.probB_, n_classes, iterated=iterated)
    machines, signs = reordered_pairs(order)
    turned = scores.take(machines) * signs, model.probA_[machines], model.probB_[machines] * signs
    return duels.probabilities(*turned, n_classes, iterated=iterated).take(order.argsort())


def _pair_sums(model: Any, x: Tensor) -> Tensor:
    if model._weights is not None:
        return x @ dense(model._weights).T
    coef = dense(model.dual_coef_)
    if model._callable_rows is not None:
        raise unsupported(model, "its kernel is Python code")
    if not coef.size:
        return x.filled(np.zeros(len(model.intercept_)))
    if model.kernel_ is None:
        return x.take(model.support_) @ dense(by_machine(coef, model.n_support_)).T
    if (n_classes := len(model.n_support_)) <= 2:
        return expansion(model.kernel_, x, model.support_vectors_, coef.T)
    parts = [slice(*ends) for ends in pairwise([0, *accumulate(model.n_support_.tolist())])]
    sums = x.graph.joined(
        [expansion(model.kernel_, x, model.support_vectors_[own], coef.T[own]) for own in parts]
    )
    first, second = np.triu_indices(n_classes, 1)
    lines = n_classes - 1
    return sums.take(first * lines + second - 1) + sums.take(second * lines + first)


def _columns(coef: Any) -> Any:
    return coef.reshape(len(coef), -1)


def _linear(model: Any, x: Tensor) -> Answers:
    return _one_for_each(model, x @ np.atleast_2d(dense(model.coef_)).T + model.intercept_)


def _kernel_ridge(model: Any, x: Tensor) -> Answers:
    kernel, coef = model._kernel, _columns(model.dual_coef_)
    if isinstance(kernel, dict):
        name = getattr(kernel["metric"], "__name__", kernel["metric"])
        raise unsupported(model, f"no conversion is known for its kernel, {name}")
    if kernel is None or model._primal_coef is not None:
        sums = x @ (coef if kernel is None else _columns(model._primal_coef))
    else:
        used = coef.any(axis=1)
        sums = expansion(kernel, x, model.X_fit_[used], coef[used])
    return _one_for_each(model, sums + model.intercept_)


def _nystrom(model: Any, x: Tensor) -> Answers:
    coef = model.dual_coef_.T if is_classifier(model) else _columns(model.dual_coef_)
    sums = expansion(model.kernel_, x, model.centers_, coef)
    return _one_for_each(model, sums + model.intercept_)


def _gaussian_process(model: Any, x: Tensor) -> Answers:
    sums = expansion(model.kernel_, x, model._rows, model._coef)
    return _one_for_each(model, model.amplitude_ * model._scale * sums + model._center)


def _network(model: Any, x: Tensor) -> Answers:
    *hidden, (last_weights, last_biases) = zip(model.coefs_, model.intercepts_, strict=True)
    for weights, biases in hidden:
        x = (x @ weights + biases).op("Relu" if model.activation == "relu" else "Tanh")
    scores, shown = x @ last_weights + last_biases, None
    if getattr(model, "squash", False):
        shown = scores.op("Tanh").clip(-_LARGEST_OUTPUT, _LARGEST_OUTPUT)
    return _one_for_each(model, scores, shown)


def _booster(model: Any, x: Tensor) -> Answers:
    stored, weights, sums = model.hypotheses_, model.estimator_weights_, []
    if stored.get("estimators"):
        reason = "LPBoost's weak learners must be stumps, kernels or decision trees"
        raise unsupported(stored["estimators"][0], reason)
    for start, end in pairwise([0, *accumulate(model.n_estimators_.tolist())]):
        own = slice(start, end)
        if start == end:
            sums.append(x.filled([0.0]))
        elif "kernel" in stored:
            sums.append(expansion(stored["kernel"], x, stored["centers"][own], weights[own, None]))
        else:  # added in Python's order, so that a tied vote falls the same way
            running = (_verdicts(stored, own, x) * weights[own]).op("CumSum", np.array(1, INDEX))
            sums.append(running.take([end - start - 1]))
    scores = x.graph.joined(sums) + model.intercept_
    if (n_classes := len(model.classes_)) == 2:
        return _one_for_each(model, scores)
    wins = duels.one_vs_rest(-_checked(scores), n_classes)
    return Answers(wins.argmax(), model.classes_, wins, None, scores)


def _verdicts(stored: dict[str, Any], own: slice, x: Tensor) -> Tensor:
    """±1 from each stump or tree."""
    if "roots" not in stored:
        return (x.take(stored["features"][own]) > stored["thresholds"][own]).choose(1, -1)
    x = x.cast(np.float32).cast(FLOAT)  # as scikit-learn's trees compare them
    features, children = (x.graph.constant(stored[key], INDEX) for key in ("features", "children"))
    children = children.op("Reshape", np.array([-1], INDEX))
    thresholds, leaves = (x.graph.constant(stored[key], FLOAT) for key in ("thresholds", "leaves"))

    def descend(_: Tensor, nodes: Tensor) -> list[Tensor]:
        values = x.op("GatherElements", features.take(nodes, axis=0), axis=1)
        above = values > thresholds.take(nodes, axis=0)
        lower = children.take(2 * nodes + above.cast(INDEX), axis=0)
        return [lower, (lower > nodes).count() > 0]

    roots = x.filled(stored["roots"][own].astype(INDEX))
    return leaves.take(x.graph.repeated(len(stored["leaves"]), descend, roots)[0], axis=0)


ESTIMATORS: dict[str | None, Callable[[Any, Tensor], Answers]] = {
    **dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], _kernel_machine),
    **dict.fromkeys(["LinearSVC", "LinearSVR"], _linear),
    **dict.fromkeys(["NystromSVC", "NystromRidge"], _nystrom),
    **dict.fromkeys(["MarginMLPClassifier", "MarginMLPRegressor"], _network),
    "KernelRidge": _kernel_ridge,
    "GaussianProcessRegressor": _gaussian_process,
    "LPBoostClassifier": _booster,
}
