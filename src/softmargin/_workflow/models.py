"""The estimators behind --model, and the arguments that --set gives them."""

import ast
import math
from typing import Any

from softmargin._estimators.linear.svc import LinearSVC
from softmargin._estimators.linear.svr import LinearSVR
from softmargin._estimators.lpboost.classifier import LPBoostClassifier
from softmargin._estimators.mlp import MarginMLPClassifier, MarginMLPRegressor
from softmargin._estimators.nystrom.estimators import NystromRidge, NystromSVC
from softmargin._estimators.ridge.gaussian_process import GaussianProcessRegressor
from softmargin._estimators.ridge.kernel_ridge import KernelRidge
from softmargin._estimators.svm.svc import SVC, NuSVC
from softmargin._estimators.svm.svr import SVR, NuSVR
from softmargin._tables.cells.values import listed, shown
from softmargin._workflow.data.target import CLASSIFICATION, REGRESSION

ESTIMATORS: dict[str, dict[str, type]] = {
    "svc": {CLASSIFICATION: SVC},
    "nu-svc": {CLASSIFICATION: NuSVC},
    "svr": {REGRESSION: SVR},
    "nu-svr": {REGRESSION: NuSVR},
    "linear": {CLASSIFICATION: LinearSVC, REGRESSION: LinearSVR},
    "ridge": {REGRESSION: KernelRidge},
    "nystrom": {CLASSIFICATION: NystromSVC, REGRESSION: NystromRidge},
    "gp": {REGRESSION: GaussianProcessRegressor},
    "lpboost": {CLASSIFICATION: LPBoostClassifier},
    "mlp": {CLASSIFICATION: MarginMLPClassifier, REGRESSION: MarginMLPRegressor},
}
DEFAULT_MODELS = {CLASSIFICATION: "svc", REGRESSION: "svr"}

# Where the command's defaults differ from the estimator's.
_DEFAULTS: dict[type, dict[str, Any]] = {
    SVC: {"probability": True},
    NuSVC: {"probability": True},
    KernelRidge: {"kernel": "rbf"},
}
_NOT_SETTABLE = {
    "max_time": "use --max-time",
    "random_state": "use --seed",
    "verbose": "it would write among the results",
}
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """`NAME=VALUE` texts as arguments. A value is a Python literal, or else a word."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise ValueError(f"--set takes NAME=VALUE, such as C=10, not {shown(assignment)}.")
        if name in settings:
            raise ValueError(f"--set gives {shown(name)} twice.")
        try:
            settings[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            settings[name] = _WORDS.get(text.lower(), text)
    return settings


def make_estimator(model: str, task: str, settings: dict[str, Any], seed: int) -> Any:
    """The unfitted estimator, or a ValueError that says which setting it does not take."""
    kind = ESTIMATORS[model][task]
    estimator = kind(**_DEFAULTS.get(kind, {}))
    settable = sorted(estimator.get_params(deep=False).keys() - _NOT_SETTABLE.keys())
    for name, value in settings.items():
        if name in _NOT_SETTABLE:
            raise ValueError(f"--set cannot give {name}: {_NOT_SETTABLE[name]}.")
        if name not in settable:
            raise ValueError(
                f"--set: {kind.__name__} has no setting {shown(name)}. "
                f"It has {listed(settable, 40)}."
            )
        if value == "precomputed":
            raise ValueError("--set: the command reads features, not a precomputed kernel.")
    estimator.set_params(**settings)
    try:
        estimator._validate_params()
    except ValueError as error:
        raise ValueError(f"--set: {error}") from error
    return with_supported(estimator, random_state=seed)


def with_supported(estimator: Any, **arguments: Any) -> Any:
    """Set those of the arguments that the estimator has."""
    own = estimator.get_params(deep=False)
    return estimator.set_params(**{name: arguments[name] for name in arguments if name in own})
