"""One machine for each pair of classes, in LIBSVM's layout.

Pairs run (0, 1), (0, 2), …, (1, 2), …, and a positive score favors the first class. A packed array
has n_classes − 1 lines: pair (i, j) uses line j − 1 for the rows of class i and line i for those of
class j. With no classes there is one machine and one line.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from softmargin._gram.operator import Resources
from softmargin._problems.machines import Machine
from softmargin._runtime.arrays import Floats, Indices, Mask, Rows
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


def pair_sums(by_class: Floats) -> Floats:
    """Each pair's sum, from by_class[c, row, line]: the sum over class c's support vectors."""
    if len(by_class) == 1:
        return by_class[0]
    first, second = np.triu_indices(len(by_class), 1)
    return (by_class[first, :, second - 1] + by_class[second, :, first]).T


def _totals(for_first: Floats | Mask, for_second: Floats | Mask, n_classes: int) -> Floats:
    totals, start = np.zeros((len(for_first), n_classes)), 0
    for first in range(n_classes - 1):
        part = slice(start, start + n_classes - 1 - first)
        totals[:, first] += for_first[:, part].sum(axis=1)
        totals[:, first + 1 :] += for_second[:, part]
        start = part.stop
    return totals


def votes(scores: Floats, n_classes: int) -> Floats:
    return _totals(scores > 0, scores <= 0, n_classes)


def one_vs_rest(scores: Floats, n_classes: int) -> Floats:
    """Votes, plus summed scores squeezed into (−⅓, ⅓) so that they only break ties."""
    summed = _totals(scores, -scores, n_classes)
    # At a score of exactly 0, scikit-learn's scores favor the first class and its votes the second.
    return _totals(scores >= 0, scores < 0, n_classes) + summed / (3 * (np.abs(summed) + 1))
