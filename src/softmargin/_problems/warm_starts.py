"""Warm starts and kernel matrices, shared by a series of fits on the same rows and kernel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._gram.binding import FitRows, KernelRows, TrainingRows, suits_float32
from softmargin._gram.compiled_tiler import CompiledTiler, Survey
from softmargin._gram.operator import Resources
from softmargin._gram.stored import Distances, add_scores, float32_matrix
from softmargin._problems.machines import Machines
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._solvers.qp import RowSets, Solution, Solver

# Nanoseconds a kernel value, above which an exponential of a stored distance is much quicker.
_WORTH_SHARING_DISTANCES = 6.0
_MAX_GAMMA_RATIO = 1e5


class WarmStarts:
    """Keeps each batch's last solution as its next start, and a lone machine's kernel values.

    `stored` is the float32 kernel matrix of all rows, which any number of series may read.
    Unless this `is_series`, there is only one fit, and no kernel values are kept.
    """

    def __init__(self, stored: Floats | None = None, *, is_series: bool = False) -> None:
        self._stored, self.is_series = stored, is_series
        self._rows: FitRows | None = None
        self._solver: Solver | None = None
        self.solutions: dict[int, Solution] = {}  # by the batch's first machine

    def rows(
        self, training: TrainingRows, rows: Indices, sizes: Indices, resources: Resources
    ) -> FitRows:
        if isinstance(training, KernelRows) and self._stored is not None:
            training = replace(training, stored=self._stored)
        found = self._rows or FitRows(training, rows, sizes, resources)
        self._rows = found if self.is_series else None
        return found

    def solver(self, rows: FitRows, sets: RowSets, resources: Resources, lone: bool) -> Solver:
        solver = self._solver or Solver(rows, sets, resources)
        self._solver = solver if lone and self.is_series else None
        return solver

    def scores(self, batches: list[Machines], coef: Rows, targets: Indices) -> Floats | None:
        """Each machine's scores at the target rows, if the stored matrix gives them to 1e-4.

        `coef` is sparse, with a line for each machine.
        """
        if self._stored is None:
            return None
        rounding = np.finfo(np.float32).eps * np.abs(self._stored.diagonal()).max()
        for machines in batches:
            reduce, values = machines.sets.reduce, machines.values
            span = np.minimum(1.0, reduce(values, np.maximum) - reduce(values, np.minimum))
            if not (rounding * np.sqrt(reduce(machines.coef**2)) <= 1e-4 * span).all():
                return None
        intercept = np.concatenate([machines.intercept for machines in batches])
        out, coef = intercept[:, None].repeat(len(targets), axis=1), coef.tocsc()
        starts, lines = coef.indptr.astype(np.int64), coef.indices.astype(np.int64)
        add_scores(self._stored, targets.astype(np.int64), starts, lines, coef.data, out)
        return out.T


def stored_matrices(
    kernel_list: Sequence[Any], X: Rows, resources: Resources
) -> Iterator[dict[int, Floats | None]]:
    """Batches of kernels, by their place in the list, with their matrices if the cache holds one.

    A batch is emptied before the next is made.
    """
    room = int(resources.cache_bytes // (4 * X.shape[0] ** 2))
    if room == 0 or not all(suits_float32(kernel, X) for kernel in kernel_list):
        yield dict.fromkeys(range(len(kernel_list)))
        return
    build: Callable[[Any], Floats] = lambda kernel: float32_matrix(kernel, X, resources)  # noqa: E731
    if room > 1 and (distances := _distances(kernel_list, X, resources)) is not None:
        room, build = room - 1, lambda kernel: distances.kernel_matrix(kernel.gamma)
    for start in range(0, len(kernel_list), room):
        places = range(start, min(start + room, len(kernel_list)))
        batch: dict[int, Floats | None] = {place: build(kernel_list[place]) for place in places}
        yield batch
        batch.clear()


def _distances(kernel_list: Sequence[Any], X: Rows, resources: Resources) -> Distances | None:
    widest = min(kernel_list, key=lambda kernel: kernel.gamma)
    if len(kernel_list) < 4 or not isinstance(widest, kernels.Radial):
        return None
    if max(kernel.gamma for kernel in kernel_list) >= _MAX_GAMMA_RATIO * widest.gamma:
        return None
    cost = CompiledTiler(widest, Survey.of(widest, X), np.float32).cost
    return Distances(widest, X, resources) if cost > _WORTH_SHARING_DISTANCES else None
