"""The kernels of scikit-learn's `pairwise_kernels`, by name or as a function of two rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from softmargin import kernels
from softmargin._runtime.arrays import Rows

NAMES = set(kernel_metrics())


@dataclass(frozen=True)
class Pairwise(kernels.Kernel):
    """A kernel with no counterpart in `softmargin.kernels`, which scikit-learn evaluates."""

    metric: Any
    parameters: dict[str, Any]

    def evaluate(self, X: Rows, Y: Rows) -> Any:
        # Y=None halves the calls of a function, and is when a WhiteKernel adds its noise.
        other = None if Y is X else self._usable(Y)
        with np.errstate(over="ignore", invalid="ignore"):
            return pairwise_kernels(self._usable(X), other, metric=self.metric, **self.parameters)

    def _usable(self, X: Rows) -> Rows:
        if self.metric not in ("chi2", "additive_chi2"):
            return X
        return X.toarray() if sp.issparse(X) else np.require(X, requirements="W")


def named_kernel(name: str, gamma: float, degree: float, coef0: float) -> kernels.Kernel:
    gamma, coef0 = float(gamma), float(coef0)
    match name:
        case "linear":
            return kernels.Linear()
        case "cosine":
            return kernels.Linear().normalized()
        case "rbf":
            return kernels.RBF(gamma)
        case "laplacian":
            return kernels.Laplacian(gamma)
        case "sigmoid":
            return kernels.Sigmoid(gamma, coef0)
        case "poly" | "polynomial" if degree == int(degree):
            return kernels.Polynomial(int(degree), gamma, coef0)
        case "poly" | "polynomial":
            return Pairwise("poly", {"degree": float(degree), "gamma": gamma, "coef0": coef0})
    return Pairwise(name, {"gamma": gamma} if name == "chi2" else {})
