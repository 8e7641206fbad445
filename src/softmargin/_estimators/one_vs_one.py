"""Training one machine for each pair of classes, in the layout of `_predictors/pairs.py`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from softmargin._gram.operator import Resources
from softmargin._problems.machines import Machines
from softmargin._runtime.arrays import Floats, Indices, Rows, summed_by
from softmargin._runtime.threads import Workers
from softmargin._solvers.qp import RowSets

Result = TypeVar("Result")

# A batch's arrays stay in the processor's cache, and its work repays its Python.
_MOST_BATCH_ROWS, _LEAST_BATCH_WORK, _BATCHES_A_THREAD = 1 << 16, 1e6, 2


def pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


class Pairs:
    """All pairs of classes, on the rows that have weight."""

    def __init__(self, labels: Indices, weights: Floats) -> None:
        self._labels, self.weights, self.rows = labels, weights, np.flatnonzero(weights)
        counts = np.bincount(labels[self.rows])
        numbers = np.arange(len(counts))
        self._first, self._second = np.less.outer(numbers, numbers).nonzero()
        self._counts, self.sizes = counts, counts[self._first] + counts[self._second]

    @cached_property
    def _by_class(self) -> Indices:
        return self.rows[self._labels[self.rows].argsort(kind="stable")]

    def sample(self, work: float, cost: float) -> "Pairs":
        """So few rows of each class that all pairs take about `work`, at `cost` a kernel value.

        Each class keeps its total weight.
        """
        most = int(np.clip(np.sqrt(work / len(self.sizes) / (4 * cost + 40)), 2, 500))
        labels, kept = self._labels, np.minimum(self._counts, most)
        ends, weights = self._counts.cumsum(), np.zeros(len(labels))
        for end, count, n_kept in zip(ends, self._counts, kept, strict=True):
            rows = self._by_class[end - count + np.arange(n_kept) * count // n_kept]
            weights[rows] = self.weights[rows]
        growth = summed_by(labels, self.weights) / summed_by(labels, weights)
        return Pairs(labels, weights * growth[labels])

    def _batches(self, largest_small_set: int, n_threads: int) -> list[slice]:
        """Runs of pairs to train in one call each. A large pair is alone."""
        if len(self.sizes) == 1:
            return [slice(0, 1)]
        work = self.sizes * (200 + self.sizes / 4)  # nanoseconds, roughly
        share = max(work.sum() / (_BATCHES_A_THREAD * n_threads), _LEAST_BATCH_WORK)
        load = np.maximum(work / share, self.sizes / _MOST_BATCH_ROWS)
        load[self.sizes > largest_small_set] = 2
        begins = np.flatnonzero(np.diff(np.floor(load.cumsum() - load / 2), prepend=-1))
        return [slice(*ends) for ends in pairwise([*begins.tolist(), len(load)])]

    def sets(self, batch: slice) -> tuple[RowSets, Floats]:
        """Each pair's rows, and their signs: positive for its first class."""
        if len(self.sizes) == 1:
            return RowSets.single(self.rows), 1.0 - 2 * self._labels[self.rows]
        classes = np.column_stack((self._first[batch], self._second[batch])).ravel()
        counts, n_rows = self._counts[classes], len(self._labels)
        ends = counts.cumsum()
        places = np.arange(ends[-1]) + (self._counts.cumsum()[classes] - ends).repeat(counts)
        offsets = (np.arange(len(classes) // 2) * n_rows).repeat(self.sizes[batch])
        rows = np.sort(self._by_class[places] + offsets) - offsets
        sets = RowSets(rows, np.append(0, ends[1::2]))
        return sets, 2.0 * (self._labels[rows] == sets.spread(self._first[batch])) - 1

    def map(
        self,
        train: Callable[[slice, Resources], Result],
        largest_small_set: int,
        resources: Resources,
        batches: list[slice] | None = None,
    ) -> list[Result]:
        """Batches run side by side, unless a large pair would leave threads idle at the end."""
        workers, largest = resources.workers, self.sizes.max()
        batches = batches or self._batches(largest_small_set, workers.count)
        is_lopsided = largest > largest_small_set and 2 * workers.count * largest > self.sizes.sum()
        if len(batches) == 1 or is_lopsided:
            return [train(batch, resources) for batch in batches]
        cache_bytes = resources.cache_bytes / min(workers.count, len(batches))
        share = replace(resources, cache_bytes=cache_bytes, workers=Workers())
        order = np.argsort([-self.sizes[batch].max() for batch in batches], kind="stable")
        cancel = resources.deadline.cancel
        results = workers.map(lambda place: train(batches[place], share), order, cancel)
        return [results[place] for place in order.argsort()]


def packed(labels: Indices, batches: list[Machines]) -> Floats:
    """The coefficients and the slacks, each with one line fewer than there are classes."""
    n_lines = max(int(labels.max()), 1)
    out = np.zeros((2, n_lines * len(labels)))
    for machines in batches:
        sets, places = machines.sets, machines.sets.rows
        if n_lines > 1:
            own = labels[places]
            other = sets.spread(sets.reduce(own, np.minimum) + sets.reduce(own, np.maximum)) - own
            places = places + len(labels) * (other - (other > own))
        out[0][places], out[1][places] = machines.coef, machines.slack
    return out.reshape(2, n_lines, -1)


def stacked(n_rows: int, batches: list[Machines]) -> Rows:
    """The coefficients as a sparse matrix of one line a pair."""
    data = np.concatenate([machines.coef for machines in batches])
    indices = np.concatenate([machines.sets.rows for machines in batches])
    indptr = np.concatenate([[0], *(machines.sets.sizes for machines in batches)]).cumsum()
    matrix = sp.csr_array((data, indices, indptr), shape=(len(indptr) - 1, n_rows))
    matrix.eliminate_zeros()
    return matrix
