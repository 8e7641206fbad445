"""A predictor as plain mathematics, so that scores and norms belong to the very same function.

A form has one output a machine. With pairs of classes, positive means the second of the pair.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._guarantees.margins.evidence.record import Layer
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.threads import Workers

_VALUES_A_BATCH = 1 << 22


@dataclass(frozen=True)
class Layered:
    """A network, or with one layer a linear model."""

    layers: list[Layer]
    is_relu: bool = True
    has_intercept: bool = True

    @property
    def intercept(self) -> Floats:
        return self.layers[-1][1]

    @property
    def width(self) -> int:
        return max(len(biases) for _, biases in self.layers)

    def expansion(self, X: Rows, workers: Workers) -> Floats:
        """The scores without the intercept."""
        for weights, biases in self.layers[:-1]:
            X = X @ weights + biases
            X = np.maximum(X, 0, out=X) if self.is_relu else np.tanh(X, out=X)
        return X @ self.layers[-1][0]


@dataclass(frozen=True)
class Expansion:
    """Σⱼ coefⱼ k(x, centerⱼ) + b.

    `edges` cuts the centers into segments. Line l of `coef` in segment s belongs to the machine
    `machines[s, l]`. With no `kernel`, a row holds its kernel values against the training rows.
    """

    kernel: kernels.Kernel | None
    centers: Rows
    coef: Floats
    intercept: Floats
    edges: list[int]
    machines: Indices
    support: Indices | None  # where the centers were among the training rows
    has_intercept: bool = True

    @property
    def width(self) -> int:
        return self.machines.size + (self.edges[-1] if self.kernel is None else 0)

    @cached_property
    def _laid_out(self) -> Any:
        from softmargin._gram import evaluate  # compiled code, which only kernels need

        assert self.kernel is not None
        return evaluate.Expansion(self.kernel, self.centers, self.coef, self.edges)

    def expansion(self, X: Rows, workers: Workers) -> Floats:
        if self.kernel is None:
            assert self.support is not None
            parts = [slice(*ends) for ends in pairwise(self.edges)]
            sums = [X[:, self.support[part]] @ self.coef[:, part].T for part in parts]
        else:
            if sp.issparse(X) != sp.issparse(self.centers):
                X = X.toarray() if sp.issparse(X) else sp.csr_array(X)
            sums = self._laid_out.sums(X, workers)
        scores = np.zeros((len(self.intercept), X.shape[0]))
        for machines, part in zip(self.machines, sums, strict=True):
            scores[machines] += part.T
        return scores.T


@dataclass(frozen=True)
class Vote:
    """A weighted average of ±1 classifiers."""

    tally: Callable[[Rows], Floats]
    intercept: Floats
    width: int
    depth: int | None
    splits_a_feature: int = 1  # 2 where a missing value may be sent either way

    def expansion(self, X: Rows, workers: Workers) -> Floats:
        return self.tally(X)


Form = Layered | Expansion | Vote


def pair_table(n_classes: int) -> Indices:
    """table[c, l] is the pair in which class c meets the l-th of the other classes."""
    numbers = np.zeros((n_classes, n_classes), dtype=np.intp)
    numbers[np.triu_indices(n_classes, 1)] = np.arange(n_classes * (n_classes - 1) // 2)
    return (numbers + numbers.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


def own_expansions(form: Form, X: Rows, groups: Indices, table: Indices) -> Floats:
    """For each row, the scores of the machines `table[groups[row]]`, without their intercepts."""
    own = np.empty((X.shape[0], table.shape[1]))
    size = max(64, _VALUES_A_BATCH // max(1, form.width))
    with Workers(None) as workers, np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, X.shape[0], size):
            part = slice(start, start + size)
            scores = form.expansion(X if size >= X.shape[0] else X[part], workers)
            own[part] = (
                scores
                if (table == np.arange(table.shape[1])).all()  # every machine judges every row
                else np.take_along_axis(scores, table[groups[part]], axis=1)
            )
    return own


def dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if sp.issparse(values) else values, dtype=np.float64)


def canonical(X: Rows) -> Rows:
    if not sp.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    X = sp.csr_array(X, dtype=np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
