"""The settings that the command tunes for each estimator, and the values that each may take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Rows


@dataclass(frozen=True)
class Dial:
    """The values that one setting may take, and the positions among them to try first."""

    name: str
    values: tuple[float, ...]
    coarse: tuple[int, ...]

    @property
    def window(self) -> range:
        """The positions that a tuning estimator tries at once."""
        return range(min(self.coarse), min(max(self.coarse) + 2, len(self.values)))

    def may_improve_beyond(self, at: int) -> bool:
        return at in (self.window[0], self.window[-1]) and 0 < at < len(self.values) - 1


def _ladder(name: str, unit: float, low: int, high: int, coarse: tuple[int, ...]) -> Dial:
    """`unit` times the powers of 4 from `low` to `high`."""
    values = tuple(float(f"{unit * 4.0**power:.3g}") for power in range(low, high + 1))
    return Dial(name, values, tuple(power - low for power in coarse))


def dials_of(estimator: Any, X: Rows) -> list[Dial]:
    C = _ladder("C", 1.0, -2, 4, coarse=(0, 2))
    nu = Dial("nu", (0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7), coarse=(6, 4, 2, 0))
    epsilon = Dial("epsilon", (0.01, 0.03, 0.1, 0.3), coarse=(2,))
    gamma = []
    if getattr(estimator, "kernel", None) not in (None, "linear", "cosine"):
        highest = 1 if hasattr(estimator, "n_centers") else 3  # few centers cannot carry spikes
        gamma = [_ladder("gamma", 1 / _spread(X), -4, highest, coarse=(0, -2))]
    linear_C = _ladder("C", 1.0, -5, 2, coarse=(-1, -3))
    decay = Dial("alpha", (0.1, 0.3, 1.0, 3.0, 10.0, 30.0), coarse=(3,))
    ridge = _ladder("alpha", 1.0, -7, 2, coarse=(0, -2))
    return {
        "SVC": [C, *gamma],
        "NuSVC": [nu, *gamma],
        "SVR": [C, *gamma, epsilon],
        "NuSVR": [C, *gamma],
        "LinearSVC": [linear_C],
        "LinearSVR": [linear_C],
        "KernelRidge": [ridge, *gamma],
        "NystromSVC": [C, *gamma],
        "NystromRidge": [ridge, *gamma],
        "LPBoostClassifier": [replace(nu, coarse=(5, 3, 1)), *gamma],
        "MarginMLPClassifier": [decay],
        "MarginMLPRegressor": [decay],
    }[type(estimator).__name__]


def _spread(X: Rows) -> float:
    """The sum of the columns' variances, which is half the mean squared distance between rows."""
    if sp.issparse(X):
        total = (X.data @ X.data) / X.shape[0] - np.square(X.mean(axis=0)).sum()
    else:
        total = X.var(axis=0).sum()
    return float(total) if total > 1e-12 else 1.0
