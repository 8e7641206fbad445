"""The functions k(·, xⱼ) of every training row, searched exactly in bounded memory."""

from collections.abc import Iterator

import numpy as np

from softmargin._gram.evaluate import Centers
from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.threads import Workers
from softmargin._solvers.lp.master import Column
from softmargin.kernels import Kernel

_VALUES_BETWEEN_CHECKS = 2e8  # kernel values times columns
_MOST_ROWS_KEPT = 2048  # whose matrix takes 34 MB


class KernelColumns:
    """The hypothesis j is k(·, X[j]) / scale."""

    exact = True

    def __init__(
        self, kernel: Kernel, scale: float, X: Rows, workers: Workers, deadline: Deadline
    ) -> None:
        self._scale, self._X = scale, X
        self._workers, self._deadline = workers, deadline
        self._centers = Centers(kernel, X)
        self._matrix = None
        if X.shape[0] <= _MOST_ROWS_KEPT:
            self._matrix = np.vstack(
                [self._centers.matrix(part, workers) for part in self._parts()]
            )

    def _parts(self) -> Iterator[Rows]:
        n_rows = self._X.shape[0]
        step = max(32, int(_VALUES_BETWEEN_CHECKS / (10 * n_rows + self._X.size)))
        for start in range(0, n_rows, step):
            self._deadline.check()
            yield self._X[start : start + step]

    def search(self, signed_weights: Floats, count: int) -> list[Column]:
        best = np.argsort(-np.abs(self._edges(signed_weights)), kind="stable")[:count]
        if self._matrix is None:
            outputs = self._centers.matrix(self._X[best], self._workers)
        else:
            outputs = self._matrix[best]
        return [Column(int(j), row / self._scale) for j, row in zip(best, outputs, strict=True)]

    def _edges(self, signed_weights: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._matrix is None:
                coef = signed_weights[None]
                sums = [self._centers.sums(part, coef, self._workers) for part in self._parts()]
                edges = np.concatenate(sums, axis=None)
            else:
                edges = self._matrix @ signed_weights
        if not np.isfinite(edges).all():
            raise UnfittableError("The kernel gave NaN or infinity. Scale the features.")
        return edges
