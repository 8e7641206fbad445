"""Training one machine for each pair of classes, in the layout of `_predictors/pairs.py`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from softmargin._gram.operator import Resources
from softmargin._problems.machines import Machine
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.threads import Workers

Result = TypeVar("Result")


def pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def map_pairs(
    train: Callable[[int, Resources], Result], sizes: list[int], resources: Resources
) -> list[Result]:
    """Train pairs side by side where they can fill the threads; otherwise each on all threads."""
    workers = resources.workers
    if 2 * workers.count * max(sizes) > sum(sizes):
        return [train(pair, resources) for pair in range(len(sizes))]
    share = replace(resources, cache_bytes=resources.cache_bytes / workers.count, workers=Workers())
    order = np.argsort(sizes, kind="stable")[::-1]
    results = workers.map(lambda pair: train(pair, share), order, resources.deadline.cancel)
    return [results[place] for place in order.argsort()]


def packed(labels: Indices, values: list[tuple[Indices, Floats]]) -> Floats:
    """From each pair's rows and their values."""
    n_classes = int(labels.max()) + 1
    out = np.zeros((max(n_classes - 1, 1), len(labels)))
    for (first, second), (rows, value) in zip(pairs(max(n_classes, 2)), values, strict=True):
        out[np.where(labels[rows] == first, second - 1, first), rows] = value
    return out


def stacked(n_rows: int, fits: list[tuple[Indices, Machine]]) -> Rows:
    """The coefficients as a sparse matrix of one line a pair."""
    data = np.concatenate([machine.coef for _, machine in fits])
    indices = np.concatenate([rows for rows, _ in fits])
    indptr = np.cumsum([0, *(len(rows) for rows, _ in fits)])
    matrix = sp.csr_array((data, indices, indptr), shape=(len(fits), n_rows))
    matrix.eliminate_zeros()
    return matrix
