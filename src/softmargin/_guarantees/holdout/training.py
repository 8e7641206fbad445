"""Fitting any estimator on a split: with balanced classes, and with inner folds by group."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from softmargin._guarantees.holdout.splitting import Split, fold_numbers
from softmargin._guarantees.wording import model_name
from softmargin._predictors.adapters import facts_of
from softmargin._runtime.arrays import Indices
from softmargin._runtime.errors import UnfittableError

_DEFAULT_FOLDS = 5
_BY_SINGLE_ROWS = ("loo", "span")


class Learner(BaseEstimator):
    """An estimator that builds the model to certify, and leaves it in `pipeline_`."""

    pipeline_: Pipeline


def deployed(model: Any) -> Any:
    """The part of a fitted estimator that the certificate covers."""
    return model.pipeline_ if isinstance(model, Learner) else model


def is_refusal(error: ValueError) -> bool:
    """Whether a failed fit or prediction means only that these rows do not suit the estimator.

    Our estimators say so with `UnfittableError`. Other libraries have no such type, so any
    ValueError from one of their estimators counts, unless it passed through one of ours.
    """
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    last_own = [name for name in modules if name.startswith("softmargin.")][-1]
    is_foreign = last_own.startswith("softmargin._guarantees.") and last_own != modules[-1]
    return isinstance(error, UnfittableError) or is_foreign


def balance(model: Any) -> str | None:
    """Make an unfitted classifier, and any search around it, treat its classes alike.

    Returns the name under which its `fit` needs the rows' weights, if it has no `class_weight`.
    """
    path, part = "", model
    while True:
        path, part = last_step(path, part)
        settings = part.get_params(deep=False)
        if settings.get("scoring", "") is None and settings.get("criterion", "cv") == "cv":
            part.set_params(scoring="balanced_accuracy")
        if isinstance(settings.get("class_weight"), dict):
            raise ValueError("balanced=True sets the class weights, so give no class_weight.")
        if "class_weight" in settings and not facts_of(part).ignores_class_weight:
            part.set_params(class_weight=settings["class_weight"] or "balanced")
            return None
        if has_fit_parameter(part, "sample_weight"):
            return f"{path}sample_weight"
        if settings.get("estimator") is None:
            raise ValueError(
                "balanced=True needs a classifier with class_weight or sample_weight, and "
                f"{model_name(part)} has neither. per_class=True gives the limits without weights."
            )
        part = settings["estimator"]
        grid = settings.get("param_grid", settings.get("param_distributions"))
        if rivals := _classifiers_in(grid):
            return _balance_rivals([part, *rivals], path)


def _classifiers_in(grid: Any) -> list[Any]:
    """Those that a search puts in the place of its own."""
    grids = [grid] if isinstance(grid, dict) else grid or []
    lists = [
        values for each in grids for values in each.values() if isinstance(values, list | tuple)
    ]
    estimators = [each for values in lists for each in values if isinstance(each, BaseEstimator)]
    return [each for each in estimators if is_classifier(each)]


def _balance_rivals(models: list[Any], path: str) -> str | None:
    names = [balance(model) for model in models]
    if all(names):
        return f"{path}{names[0]}"
    if any(names):  # the rows' weights would reach the others too, on top of their own
        raise ValueError(
            "balanced=True needs the classifiers of a search to be weighted in one way, but only "
            "some of them have class_weight. per_class=True gives the limits without weights."
        )
    return None


def train(model: Any, X: Any, y: Any, *, balanced: bool, groups: Indices | None) -> Any:
    """Fit `model` in place. Weights and folds come from these rows alone."""
    arguments = {}
    if balanced and (name := balance(model)) is not None:
        arguments[name] = compute_sample_weight("balanced", y)
    with ExitStack() as stack:
        if groups is not None:
            path, part = last_step("", model)
            if (folds := _group_folds(part, y, groups)) is not None:
                stack.enter_context(_temporarily(part, "cv", folds))
                if getattr(part, "criterion", None) in _BY_SINGLE_ROWS:
                    stack.enter_context(_temporarily(part, "criterion", "cv"))
            elif not hasattr(part, "cv") and has_fit_parameter(part, "groups"):
                arguments[f"{path}groups"] = groups
        model.fit(X, y, **arguments)
    return model


def last_step(path: str, part: Any) -> tuple[str, Any]:
    """The estimator that ends any pipelines, and the prefix that reaches its `fit`."""
    while isinstance(part, Pipeline):
        name, part = part.steps[-1]
        path += f"{name}__"
    return path, part


def _group_folds(search: Any, y: Any, groups: Indices) -> list[Split] | None:
    """A search's folds, by group. Folds by row would favor settings that memorize groups."""
    if not hasattr(search, "cv") or getattr(search, "criterion", None) == "bound":
        return None
    cv: Any = _DEFAULT_FOLDS if search.cv is None else search.cv
    if isinstance(cv, KFold | StratifiedKFold):
        cv = cv.n_splits
    if not isinstance(cv, Integral):
        return list(cv.split(np.zeros(len(y)), y, groups)) if hasattr(cv, "get_n_splits") else None
    fold = fold_numbers(groups, int(cv), y if is_classifier(search) else None)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


@contextmanager
def _temporarily(part: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute for one fit. Row positions must not stay in the model or its file."""
    had_own, before = name in vars(part), getattr(part, name)
    setattr(part, name, value)
    try:
        yield
    finally:
        if had_own:
            setattr(part, name, before)
        else:
            delattr(part, name)
