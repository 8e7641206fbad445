"""A fitted model as a function that gives scores, and a rule that turns them into answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._predictors.columns import at_width
from softmargin._predictors.functions import Function, Linear
from softmargin._predictors.rules import Rule
from softmargin._runtime.arrays import Floats
from softmargin._runtime.threads import Workers

BATCH_VALUES = 1 << 22
_CONVERTED_VALUES = 1 << 20  # in a batch that must be copied to float64
_ONE_THREAD = Workers()


@dataclass(frozen=True)
class Predictor:
    """Its methods take checked rows: finite, in an array or a canonical CSR matrix.

    With `cut_to`, rows may have any width, as in LIBSVM: the function has that many features.
    """

    function: Function
    rule: Rule
    n_jobs: int | None = None
    cut_to: int | None = None
    batch_values: float = BATCH_VALUES

    def predict(self, X: Any) -> Any:
        return self.map_scores(X, self.rule.predict)

    def decision_function(self, X: Any) -> Floats:
        return self.map_scores(X, self.rule.decision_function)

    def predict_proba(self, X: Any) -> Floats:
        return self.map_scores(X, self.rule.predict_proba)

    def scores(self, X: Any) -> Floats:
        """A column for each machine."""
        return self.map_scores(X, lambda scores: scores)

    def map_scores(self, X: Any, finish: Callable[[Floats], Any]) -> Any:
        """`finish` of each batch's scores, joined together."""
        if isinstance(X, np.ndarray) and len(X) == 1:  # quicker than setting up threads
            return finish(self._scores(X, _ONE_THREAD, 0))
        if isinstance(self.function, Linear):  # one matrix product, so BLAS keeps its threads
            return self._in_batches(X, finish, _ONE_THREAD)
        with Workers(self.n_jobs) as workers:
            return self._in_batches(X, finish, workers)

    def _in_batches(self, X: Any, finish: Callable[[Floats], Any], workers: Workers) -> Any:
        results = [finish(self._scores(rows, workers, first)) for first, rows in self._batches(X)]
        return results[0] if len(results) == 1 else np.concatenate(results)

    def _batches(self, X: Any) -> Iterator[tuple[int, Any]]:
        """Each with the number of its first row. A kernel function may take a list or a frame."""
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        size = int(self.batch_values / self.function.width)
        if getattr(X, "dtype", object) not in (np.float64, object) and hasattr(X, "size"):
            size = min(size, _CONVERTED_VALUES * n_rows // max(1, X.size))
        if n_rows <= (size := max(size, 1)):
            yield 0, X
            return
        rows = X.tocsr() if hasattr(X, "tocsr") else getattr(X, "iloc", X)
        for first in range(0, n_rows, size):
            yield first, rows[first : first + size]

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, X: Any, workers: Workers, first_row: int) -> Floats:
        function = self.function
        if self.cut_to is None or X.shape[1] == self.cut_to:
            scores = function.sums(X, workers) + function.intercept
        else:
            X, factors = at_width(X, self.cut_to, getattr(function, "kernel", None))
            scores = factors * function.sums(X, workers) + function.intercept
        if np.count_nonzero(finite := np.isfinite(scores)) < scores.size:  # quicker than all()
            row = first_row + finite.all(axis=1).argmin()
            raise ValueError(f"The score of row {row} overflows float64.")
        return scores
