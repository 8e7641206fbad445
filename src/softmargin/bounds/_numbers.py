"""Checking the numbers that a formula is given, and rounding them so that errors go upwards."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats

UPWARDS = 1 + 1e-12

lg = math.log2


def count(name: str, value: Any, least: int = 1) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not least <= int(value) < 1e100:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def part_count(name: str, value: Any, whole_name: str, whole: int) -> int:
    if (part := count(name, value, least=0)) > whole:
        raise ValueError(f"{name}={part} is more than {whole_name}={whole}.")
    return part


def finite(name: str, value: Any) -> float:
    is_number = isinstance(value, float) or (isinstance(value, Real) and type(value) is not bool)
    if not (is_number and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if (number := finite(name, value)) < 0:
        raise ValueError(f"{name} must be at least 0, not {value!r}.")
    return number


def positive(name: str, value: Any) -> float:
    if (number := finite(name, value)) <= 0:
        raise ValueError(f"{name} must be more than 0, not {value!r}.")
    return number


def share(name: str, value: Any) -> float:
    if not 0 <= (number := finite(name, value)) <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")
    return number


def probability(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return float(value)


def finite_values(name: str, values: Any) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.ndim != 1 or not len(array):
        raise ValueError(f"{name} must be a flat sequence of at least one number.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is NaN or infinite at {np.isfinite(array).argmin()}.")
    return array.astype(np.float64, copy=False)


def square(value: float) -> float:
    """Overflows to infinity, where `value ** 2` raises."""
    return value * value


def floor_up(value: float) -> float:
    value *= UPWARDS
    return float(math.floor(value)) if value < math.inf else math.inf


def ceil_up(value: float) -> float:
    value *= UPWARDS
    return float(math.ceil(value)) if value < math.inf else math.inf


def hoeffding(n_samples: int, n_events: float, delta: float) -> float:
    """√(ln(n_events / delta) / 2m): how far the mean of m values in [0, 1] may fall short."""
    return math.sqrt((math.log(n_events) - math.log(delta)) / (2 * n_samples))
