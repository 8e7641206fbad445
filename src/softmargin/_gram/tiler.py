"""What the Gram operator asks of a kernel, and the tilers that need no compiled code."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._runtime.arrays import Floats, Indices, Rows

PANEL_WIDTH = 512
_TASK_NANOSECONDS = 2e7


def padded(picked: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """With repeats of weight 0 up to a whole number of vector lanes: a loop's remainder is slow."""
    width = -(-len(picked) // 16) * 16 if len(picked) > 2 else len(picked)
    wide = np.zeros((len(weights), width))
    wide[:, : len(picked)] = weights
    return picked[np.arange(width) % len(picked)], wide


class Tiler(ABC):
    """Evaluates a kernel between prepared rows and a panel drawn from prepared rows."""

    dtype: np.dtype[Any] = np.dtype(np.float64)
    cost: float  # rough nanoseconds a value, to size tasks and to decide whether to cache
    thread_safe = True

    @abstractmethod
    def prepare(self, X: Rows) -> Any: ...

    @abstractmethod
    def panel(self, rows: Any, picked: Indices) -> Any: ...

    @abstractmethod
    def values(self, rows: Any, picked: Indices, panel: Any) -> Floats:
        """A new array of the picked rows against the panel."""

    def fill(self, rows: Any, picked: Indices, panel: Any, out: Floats) -> None:
        out[:] = self.values(rows, picked, panel)

    def accumulate(
        self, rows: Any, picked: Indices, panel: Any, weights: Floats, out: Floats
    ) -> None:
        """Add `values @ weights.T` to `out`."""
        for start in range(0, len(picked), PANEL_WIDTH):
            part = slice(start, start + PANEL_WIDTH)
            out[part] += self.values(rows, picked[part], panel) @ weights.T

    def tasks(self, n_rows: int, n_columns: int, longest: int = 1 << 14) -> list[slice]:
        """Ranges of rows, long enough to repay a thread and short enough to keep Ctrl-C prompt.

        They do not depend on the number of threads, so neither does any rounding.
        """
        per_row = self.cost * max(n_columns, 1)
        length = (
            min(max(n_rows * per_row / 8, _TASK_NANOSECONDS / 100), _TASK_NANOSECONDS) / per_row
        )
        n_tasks = max(1, round(n_rows / min(max(length, 96), longest)))
        step = max(1, -(-n_rows // n_tasks))
        return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


class CallingTiler(Tiler):
    """Calls the user's code, on the calling thread only since it may not expect others."""

    cost = 100.0
    thread_safe = False

    def __init__(self, kernel: Callable[[Any, Any], Floats]) -> None:
        self._kernel = kernel

    def prepare(self, X: Rows) -> Rows:
        return X

    def panel(self, rows: Rows, picked: Indices) -> Rows:
        return rows[picked]

    def values(self, rows: Rows, picked: Indices, panel: Rows) -> Floats:
        return np.array(self._kernel(rows[picked], panel), order="C")


class ConstantTiler(Tiler):
    cost = 0.5

    def __init__(self, value: float) -> None:
        self._value = value

    def prepare(self, X: Rows) -> Indices:
        return np.arange(X.shape[0])

    def panel(self, rows: Indices, picked: Indices) -> Indices:
        return picked

    def values(self, rows: Indices, picked: Indices, panel: Indices) -> Floats:
        return np.full((len(picked), len(panel)), self._value, np.float64)


class PairTiler(Tiler):
    """The sum or product of two kernels."""

    def __init__(self, combine: np.ufunc, left: Tiler, right: Tiler) -> None:
        self._combine, self._left, self._right = combine, left, right
        self.cost = left.cost + right.cost + 2
        self.thread_safe = left.thread_safe and right.thread_safe

    def prepare(self, X: Rows) -> Any:
        return self._left.prepare(X), self._right.prepare(X)

    def panel(self, rows: Any, picked: Indices) -> Any:
        return self._left.panel(rows[0], picked), self._right.panel(rows[1], picked)

    def values(self, rows: Any, picked: Indices, panel: Any) -> Floats:
        left = self._left.values(rows[0], picked, panel[0])
        return self._combine(left, self._right.values(rows[1], picked, panel[1]), out=left)


class NormalizedTiler(Tiler):
    def __init__(self, kernel: kernels.Normalized, inner: Tiler) -> None:
        self._kernel, self._inner = kernel, inner
        self.cost = inner.cost + 2
        self.thread_safe = inner.thread_safe

    def prepare(self, X: Rows) -> Any:
        return self._inner.prepare(X), self._kernel.inverse_lengths(X)

    def panel(self, rows: Any, picked: Indices) -> Any:
        return self._inner.panel(rows[0], picked), rows[1][picked]

    def values(self, rows: Any, picked: Indices, panel: Any) -> Floats:
        values = self._inner.values(rows[0], picked, panel[0])
        values *= rows[1][picked, None]
        values *= panel[1]
        return values


class ColumnsTiler(Tiler):
    """A kernel on some of the columns."""

    def __init__(self, kernel: kernels.OnColumns, inner: Tiler) -> None:
        self._kernel, self._inner = kernel, inner
        self.cost, self.thread_safe = inner.cost, inner.thread_safe

    def prepare(self, X: Rows) -> Any:
        return self._inner.prepare(self._kernel.select(X))

    def panel(self, rows: Any, picked: Indices) -> Any:
        return self._inner.panel(rows, picked)

    def values(self, rows: Any, picked: Indices, panel: Any) -> Floats:
        return self._inner.values(rows, picked, panel)


class LazyTiler(Tiler):
    """Prepares rows as they are needed, so that large data is not held a second time."""

    def __init__(self, inner: Tiler) -> None:
        self._inner = inner
        self.dtype, self.cost, self.thread_safe = inner.dtype, inner.cost, inner.thread_safe

    def prepare(self, X: Rows) -> Rows:
        return X

    def _prepared(self, rows: Rows, picked: Indices) -> tuple[Any, Indices]:
        return self._inner.prepare(rows[picked]), np.arange(len(picked))

    def panel(self, rows: Rows, picked: Indices) -> Any:
        return self._inner.panel(*self._prepared(rows, picked))

    def values(self, rows: Rows, picked: Indices, panel: Any) -> Floats:
        return self._inner.values(*self._prepared(rows, picked), panel)

    def accumulate(
        self, rows: Rows, picked: Indices, panel: Any, weights: Floats, out: Floats
    ) -> None:
        for start in range(0, len(picked), 2 * PANEL_WIDTH):
            part = slice(start, start + 2 * PANEL_WIDTH)
            self._inner.accumulate(*self._prepared(rows, picked[part]), panel, weights, out[part])
