"""Refusing an estimator or a sample that no certificate could cover."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import indexable
from sklearn.utils.multiclass import check_classification_targets

from softmargin._guarantees.holdout.losses import checked_target
from softmargin._guarantees.wording import listed, model_name


def is_regression(estimator: Any) -> bool:
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, {estimator.__name__}(), and not its class.")
    known = hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "predict")
    if not (known and (is_classifier(estimator) or is_regressor(estimator))):
        raise TypeError(
            "A certificate needs a scikit-learn classifier or regressor that can predict, and "
            f"{model_name(estimator)} is not one."
        )
    return bool(is_regressor(estimator))


def checked_sample(X: Any, y: Any, regression: bool) -> tuple[Any, Any]:
    y = checked_target(y, regression=regression)
    if X is None or isinstance(X, str | dict):
        raise TypeError(f"X must be an array, a list or a data frame, not {type(X).__name__}.")
    X, y = indexable(X, y)
    if len(y) == 0:
        raise ValueError("X and y have no rows.")
    return X, y


def require_classes(y: Any) -> None:
    check_classification_targets(y)
    if (y == y[0]).all():
        raise ValueError(
            f"y has only one class, {y[:1].tolist()[0]!r}; a classifier needs at least two."
        )


def require_positive(positive: Any, labels: Collection[Any]) -> None:
    if positive is not None and positive not in labels:
        raise ValueError(
            f"positive={positive!r} is not one of the classes ({listed(list(labels))}). "
            "Check its spelling, and whether the labels are text or numbers."
        )


def known_classes(model: Any) -> list[Any] | None:
    if not hasattr(model, "classes_"):
        return None
    if isinstance(model.classes_, list) and np.ndim(model.classes_[0]):
        raise ValueError("A certificate covers one target, but the model predicts several.")
    return np.asarray(model.classes_).tolist()


def unknown_classes(model: Any, y: Any) -> list[str]:
    """A note on labels that the model cannot answer; an error if that is all of them."""
    if (known := known_classes(model)) is None:
        return []
    labels = np.unique(y).tolist()
    unknown = sorted(set(labels) - set(known))
    if len(unknown) == len(labels):
        raise ValueError(
            f"No label in y ({listed(labels)}) is one of the model's classes ({listed(known)}). "
            "Check their spelling, and whether they are text or numbers."
        )
    if not unknown:
        return []
    return [f"The model was not trained on {listed(unknown)}; such rows count as errors."]
