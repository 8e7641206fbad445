"""What a LIBSVM model file holds, in its own order and signs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from softmargin._predictors.pairs import reordered_pairs
from softmargin._runtime.arrays import Floats, Indices, Rows

# In the order of svm-train's -s and -t, with our names for them.
ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
KERNEL_SETTINGS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
CLASSIFIERS, REGRESSORS = ("c_svc", "nu_svc"), ("epsilon_svr", "nu_svr")
N_DENSITY_MARKS = 10
LARGEST_WHOLE = 2**31 - 1  # labels and counts are C's ints


@dataclass(frozen=True)
class LibsvmModel:
    """Each machine is Σ coef · k(vector, x) − rho, and positive for the first label of its pair.

    A column of `vectors` is the file's index. With a precomputed kernel, column 0 numbers the
    training rows from 1 and there is no other.
    """

    svm_type: str
    kernel_type: str
    kernel_settings: dict[str, Any]
    vectors: Rows
    coef: Floats
    rho: Floats
    n_support: Indices  # for each label, or of length 1 without labels
    labels: Indices | None = None
    prob_a: Floats | None = None  # the sigmoids' slopes, or the scale of a regressor's noise
    prob_b: Floats | None = None
    density_marks: Floats | None = None

    @property
    def has_probabilities(self) -> bool:
        return self.prob_a is not None or self.density_marks is not None

    def reordered(self, order: Indices) -> Self:
        """The same machines with the labels `labels[order]`. Only ties can come out otherwise."""
        assert self.labels is not None
        machines, signs = reordered_pairs(order)
        groups = np.split(np.arange(self.coef.shape[1]), self.n_support.cumsum()[:-1])
        blocks = []
        for place, own in enumerate(order):
            others = np.delete(order, place)
            was_first, is_first = own < others, place <= np.arange(len(others))
            block = self.coef[:, groups[own]][others - was_first]
            blocks.append(np.where(was_first == is_first, 1, -1)[:, None] * block + 0.0)
        return replace(
            self,
            vectors=self.vectors[np.concatenate([groups[own] for own in order])],
            coef=np.hstack(blocks),
            rho=signs * self.rho[machines] + 0.0,
            n_support=self.n_support[order],
            labels=self.labels[order],
            prob_a=None if self.prob_a is None else self.prob_a[machines],
            prob_b=None if self.prob_b is None else signs * self.prob_b[machines] + 0.0,
        )
