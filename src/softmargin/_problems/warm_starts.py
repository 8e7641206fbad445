"""Warm starts and kernel matrices, shared by a series of fits on the same rows and kernel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._gram.binding import KernelRows, TrainingRows, suits_float32
from softmargin._gram.compiled_tiler import CompiledTiler, Survey
from softmargin._gram.operator import Gram, Resources
from softmargin._gram.stored import Distances, MatrixTiler, float32_matrix
from softmargin._problems.machines import Machine
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._solvers.qp import Solution

# Nanoseconds a kernel value, above which an exponential of a stored distance is much quicker.
_WORTH_SHARING_DISTANCES = 6.0
_MAX_GAMMA_RATIO = 1e5


class WarmStarts:
    """Keeps each machine's last solution as its next start, and a lone machine's Gram operator.

    `stored` is the float32 kernel matrix of all rows, which any number of series may read.
    """

    def __init__(self, stored: Floats | None = None, *, keeps_gram: bool = False) -> None:
        self._stored, self._keeps_gram = stored, keeps_gram
        self._gram: Gram | None = None
        self.solutions: dict[int, Solution] = {}

    def gram(self, source: TrainingRows, rows: Indices, resources: Resources, lone: bool) -> Gram:
        if self._gram is not None:
            return self._gram
        if isinstance(source, KernelRows):
            source = replace(source, stored=self._stored)
        gram = source.gram(rows, resources)
        self._gram = gram if lone and self._keeps_gram else None
        return gram

    def scores(self, fits: list[tuple[Indices, Machine]], targets: Indices) -> Floats | None:
        """Each machine's scores at the target rows, if the stored matrix gives them to 1e-4."""
        if self._stored is None:
            return None
        tiler, size = MatrixTiler(self._stored), np.abs(self._stored.diagonal()).max()
        out = np.zeros((len(fits), len(targets), 1))
        for (rows, machine), column in zip(fits, out, strict=True):
            used = machine.coef != 0
            rounding = np.finfo(np.float32).eps * size * np.linalg.norm(machine.coef)
            if not rounding <= 1e-4 * min(1.0, float(np.ptp(machine.values))):
                return None
            tiler.accumulate(
                targets, np.arange(len(targets)), rows[used], machine.coef[None, used], column
            )
            column += machine.intercept
        return out[:, :, 0].T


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
