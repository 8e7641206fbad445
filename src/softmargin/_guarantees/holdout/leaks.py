"""Finding what `clone` carries over from an earlier fit, which may have seen the held-out rows."""

import dis
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator


def unfitted_copy(estimator: Any) -> Any:
    """A clone in which nothing has been fitted, or a ValueError that names what has."""
    copy = clone(estimator)
    # Keeps each part alive, so that its id is not used again.
    seen: dict[int, Any] = {}
    pending = [(type(copy).__name__, copy)]
    while pending:
        path, part = pending.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        if _is_fitted(part) or (part is estimator and _is_estimator(part)):
            raise ValueError(
                f"{path} is a {type(part).__name__} that keeps its fit when it is cloned, so it "
                "may have seen the held-out rows, and the certificate could be false. Pass it "
                "unfitted. If it was fitted on other rows, apply it to X beforehand, or fit the "
                "model yourself and call certify on fresh rows."
            )
        pending.extend((path + step, child) for step, child in _parts(part))
    return copy


def _is_estimator(part: Any) -> bool:
    return not isinstance(part, type) and hasattr(part, "get_params") and hasattr(part, "fit")


def _is_fitted(part: Any) -> bool:
    if isinstance(part, FrozenEstimator):
        return True
    # Not check_is_fitted: that also passes steps which have nothing to learn.
    return _is_estimator(part) and any(
        name.endswith("_") and not name.startswith("_") for name in getattr(part, "__dict__", ())
    )


def _parts(part: Any) -> Iterator[tuple[str, Any]]:
    if _is_estimator(part):
        yield from ((f".{name}", value) for name, value in part.get_params(deep=False).items())
    elif isinstance(part, dict):
        yield from ((f"[{key!r}]", value) for key, value in part.items())
    elif isinstance(part, list | tuple):
        yield from ((f"[{position}]", value) for position, value in enumerate(part))
    elif isinstance(part, functools.partial):
        yield from ((".func", part.func), (".args", part.args), (".keywords", part.keywords))
    elif inspect.ismethod(part):
        yield ".__self__", part.__self__
    elif inspect.isfunction(part):
        yield from ((f" -> {name}", value) for name, value in _estimators_used_by(part))


def _estimators_used_by(function: Any) -> Iterator[tuple[str, Any]]:
    """Catches `lambda X: scaler.transform(X)`. What the function calls in turn is not followed."""
    code = function.__code__
    used = {
        step.argval: function.__globals__.get(step.argval)
        for step in dis.get_instructions(code)
        if step.opname == "LOAD_GLOBAL"
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            used[name] = cell.cell_contents
        except ValueError:  # not yet assigned
            continue
    used |= {f"default {i}": value for i, value in enumerate(function.__defaults__ or ())}
    used |= function.__kwdefaults__ or {}
    return ((name, value) for name, value in used.items() if _is_fitted(value))
