"""The steps that change each number by itself, and their inverses for a regressor's target.

Each follows the order of scikit-learn's own arithmetic, so that a large offset rounds alike.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from softmargin._formats.onnx import functions
from softmargin._formats.onnx.graph import FLOAT, Tensor, unsupported

Formula = Callable[[Any, Tensor], Tensor]

_QUANTILE_EDGE = 1e-7  # scikit-learn's
_EPSILON = float(np.finfo(np.float64).eps)
_FUNCTIONS: dict[Any, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    np.absolute: abs,
    np.exp: lambda x: x.op("Exp"),
    np.expm1: functions.expm1,
    np.log: lambda x: x.op("Log"),
    np.log10: lambda x: x.op("Log") / math.log(10),
    np.log1p: functions.log1p,
    np.log2: lambda x: x.op("Log") / math.log(2),
    np.sqrt: lambda x: x.op("Sqrt"),
    np.square: lambda x: x * x,
    np.tanh: lambda x: x.op("Tanh"),
}


def _center_and_scale(step: Any) -> tuple[Any, Any]:
    center = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return 0.0 if center is None else center, 1.0 if step.scale_ is None else step.scale_


def _scaled(step: Any, x: Tensor) -> Tensor:
    center, scale = _center_and_scale(step)
    scaled = (x - center) / scale
    return scaled.clip(-1, 1) if getattr(step, "clip", False) else scaled


def _unscaled(step: Any, x: Tensor) -> Tensor:
    center, scale = _center_and_scale(step)
    return x * scale + center


def _into_range(step: Any, x: Tensor) -> Tensor:
    scaled = x * step.scale_ + step.min_
    return scaled.clip(*step.feature_range) if step.clip else scaled


def _function(step: Any, function: Any, arguments: Any, x: Tensor) -> Tensor:
    if arguments or not any(function is known for known in _FUNCTIONS):
        names = ", ".join(known.__name__ for known in _FUNCTIONS if known)
        name = getattr(function, "__name__", type(function).__name__)
        raise unsupported(step, f"it calls {name}, and only NumPy's plain {names} are known")
    return _FUNCTIONS[function](x)


def _box_cox(logarithm: Tensor, powers: Any, *, inverse: bool = False) -> Tensor:
    """(exp(power · logarithm) − 1) / power, and its limit at a power of 0."""
    is_zero = np.abs(powers) < _EPSILON
    powers = np.where(is_zero, 1.0, powers)
    bent = (functions.log1p if inverse else functions.expm1)(logarithm * powers) / powers
    return logarithm.graph.constant(is_zero).choose(logarithm, bent)


def _powered(step: Any, x: Tensor) -> Tensor:
    powers = step.lambdas_.astype(FLOAT)
    if step.method == "box-cox":
        x = _box_cox(x.unless(x <= 0, "Box-Cox needs values above 0").op("Log"), powers)
    else:
        logarithm = functions.log1p(abs(x))
        x = (x >= 0).choose(_box_cox(logarithm, powers), -_box_cox(logarithm, 2 - powers))
    return _scaled(step._scaler, x) if step.standardize else x


def _unpowered(step: Any, x: Tensor) -> Tensor:
    powers = step.lambdas_.astype(FLOAT)
    x = _unscaled(step._scaler, x) if step.standardize else x
    if step.method == "box-cox":
        return _box_cox(x, powers, inverse=True).op("Exp")
    above, below = (
        functions.expm1(_box_cox(abs(x), each, inverse=True)) for each in (powers, 2 - powers)
    )
    return (x >= 0).choose(above, -below)


def _quantile_table(step: Any) -> tuple[Any, Any]:
    quantiles = step.quantiles_.astype(FLOAT)
    return quantiles, np.broadcast_to(step.references_[:, None], quantiles.shape)


def _ranked(step: Any, x: Tensor) -> Tensor:
    quantiles, shares = _quantile_table(step)
    # From both sides, so that a repeated value gets the middle of its ranks.
    upward = functions.interpolated(x, quantiles, shares)
    ranks = 0.5 * (upward - functions.interpolated(-x, -quantiles[::-1], -shares[::-1]))
    if step.output_distribution == "uniform":
        return x.equals(quantiles[0]).choose(0, x.equals(quantiles[-1]).choose(1, ranks))
    ranks = (x + _QUANTILE_EDGE > quantiles[-1]).choose(1, ranks)
    ranks = (x - _QUANTILE_EDGE < quantiles[0]).choose(0, ranks)
    return functions.normal_quantile(ranks, _QUANTILE_EDGE - _EPSILON)


def _unranked(step: Any, x: Tensor) -> Tensor:
    quantiles, shares = _quantile_table(step)
    if step.output_distribution == "uniform":
        return functions.interpolated(x, shares, quantiles)
    x = functions.normal_cdf(x)
    inside = functions.interpolated(x, shares, quantiles)
    inside = (x + _QUANTILE_EDGE > 1).choose(quantiles[-1], inside)
    return (x - _QUANTILE_EDGE < 0).choose(quantiles[0], inside)


_AFFINE = ["sklearn.StandardScaler", "sklearn.MaxAbsScaler", "sklearn.RobustScaler"]
FORMULAS: dict[str | None, Formula] = {
    **dict.fromkeys(_AFFINE, _scaled),
    "sklearn.MinMaxScaler": _into_range,
    "sklearn.PowerTransformer": _powered,
    "sklearn.QuantileTransformer": _ranked,
    "sklearn.FunctionTransformer": lambda step, x: _function(step, step.func, step.kw_args, x),
}
INVERSES: dict[str | None, Formula] = {
    **dict.fromkeys(_AFFINE, _unscaled),
    "sklearn.MinMaxScaler": lambda step, x: (x - step.min_) / step.scale_,
    "sklearn.PowerTransformer": _unpowered,
    "sklearn.QuantileTransformer": _unranked,
    "sklearn.FunctionTransformer": lambda step, x: _function(
        step, step.inverse_func, step.inv_kw_args, x
    ),
}
