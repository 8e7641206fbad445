"""Parsing and checking the arguments that --set gives a model."""

import ast
import math
from typing import Any

from softmargin._auto.models import Model
from softmargin._runtime.sklearn_private import check_parameters
from softmargin._tables.cells.values import listed, shown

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


def settings_problem(model: Model, settings: dict[str, Any]) -> str | None:
    """Why the model does not take these settings, or None if it does."""
    estimator = model.make()
    settable = sorted(estimator.get_params(deep=False).keys() - _NOT_SETTABLE.keys())
    for name, value in settings.items():
        if name in _NOT_SETTABLE:
            return f"--set cannot give {name}: {_NOT_SETTABLE[name]}."
        if name not in settable:
            has = listed(settable, 40)
            return f"--set: {model.class_name} has no setting {shown(name)}. It has {has}."
        if value == "precomputed":
            return "--set: the command reads features, not a precomputed kernel."
    try:
        check_parameters(estimator.set_params(**settings))
    except ValueError as error:
        return f"--set: {error}"
    return None
