"""A predictor's function in the form that the theorems read: dense, float64 and of three kinds.

Scores and norms are both taken from the form, so they belong to the very same function.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._predictors.functions import (
    CalledExpansion,
    Function,
    KernelExpansion,
    Linear,
    Network,
    Vote,
)
from softmargin._runtime.arrays import Floats, Indices, Rows, dense
from softmargin._runtime.threads import Workers

_VALUES_A_BATCH = 1 << 22

Form = Network | KernelExpansion | Vote  # a linear function is a network of one layer


def form_of(function: Function) -> Form:
    if isinstance(function, CalledExpansion):
        centers = canonical(function.training_rows)[function.precomputed.support]
        kernel = kernels.Function(function.kernel)
        function = replace(function.precomputed, kernel=kernel, centers=centers)
    if isinstance(function, KernelExpansion):
        coef, scale = dense(function.coef), function.scale
        coef = coef if scale is None else scale[:, None] * coef
        centers = None if function.kernel is None else canonical(function.centers)
        function = replace(function, centers=centers, coef=coef, scale=None)
        if type(function.kernel) is kernels.Linear:
            function = Linear(function.by_machine() @ centers, function.intercept)
    if isinstance(function, Linear):
        return Network([(dense(function.weights).T, np.zeros(function.width) + function.intercept)])
    if isinstance(function, Vote):
        # Scaled to lie within ±1. The intercept counts as a hypothesis, as a constant is a stump.
        totals = abs(function.by_machine()).sum(axis=1) + np.abs(function.intercept)
        totals[totals == 0] = 1
        return replace(function, intercept=function.intercept / totals, totals=totals)
    return function


def rescaled(form: Form, scale: float, shift: float = 0.0) -> Form:
    """scale · form + shift."""
    intercept = shift + scale * form.intercept
    if isinstance(form, Network):
        return replace(form, layers=[*form.layers[:-1], (scale * form.layers[-1][0], intercept)])
    if isinstance(form, Vote):
        return replace(form, weights=scale * form.weights, intercept=intercept)
    return replace(form, coef=scale * form.coef, intercept=intercept)


def differences(form: Network) -> Network:
    """An output for each pair of outputs: the second less the first."""
    weights, biases = form.layers[-1]
    first, second = np.triu_indices(len(biases), 1)
    last = weights[:, second] - weights[:, first], biases[second] - biases[first]
    return replace(form, layers=[*form.layers[:-1], last])


def own_expansions(form: Form, X: Rows, groups: Indices, table: Indices) -> Floats:
    """For each row, the scores of the machines `table[groups[row]]`, without their intercepts."""
    own = np.empty((X.shape[0], table.shape[1]))
    size = max(64, _VALUES_A_BATCH // max(1, form.width))
    with Workers(None) as workers, np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, X.shape[0], size):
            part = slice(start, start + size)
            scores = form.sums(X if size >= X.shape[0] else X[part], workers)
            own[part] = (
                scores
                if (table == np.arange(table.shape[1])).all()  # every machine judges every row
                else np.take_along_axis(scores, table[groups[part]], axis=1)
            )
    return own


def canonical(X: Rows) -> Rows:
    if not sp.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    X = sp.csr_array(X, dtype=np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
