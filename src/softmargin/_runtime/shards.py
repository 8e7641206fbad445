"""Rows in pieces, so that one solver serves an array, a memory map and a cluster.

A solver reads its rows only by running a task on every shard. Tasks do not depend on earlier
passes, so a lost shard can be recomputed. Their results have the size of the model, not the data.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers

T = TypeVar("T")

SHARD_ROWS = 1 << 18


@dataclass(frozen=True)
class Shard:
    """One or more validated rows. `weight` is None if they are unweighted.

    `memo` is a cache between passes, which may be emptied at any time. A task may store a few
    bytes a row in it, plus `cache_bytes`.
    """

    X: Rows
    y: Any
    weight: Floats | None
    start: int = 0  # the first row's position among all the rows
    memo: dict[str, Any] = field(default_factory=dict)
    cache_bytes: float = 0.0
    deadline: Deadline = field(default_factory=Deadline)


class Shards(Protocol):
    """Tasks are module-level functions, called as `task(shard, workers, *arguments)`."""

    n_rows: int
    n_features: int

    def map(self, task: Callable[..., T], *arguments: Any) -> list[T]:
        """Each shard's result, in the order of the rows."""

    def sum(self, task: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        """The shards' tuples of numbers or arrays, added item by item in a fixed order."""

    def take(self, rows: Indices) -> Shard:
        """A few rows by their increasing positions, gathered here."""


def added(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Tuples added item by item, from first to last. None of them is changed."""
    total: tuple[Any, ...] = ()
    for result in results:
        total = tuple(a + b for a, b in zip(total, result, strict=True)) if total else result
    return total


class LocalShards:
    """Rows on this machine. Dense shards are views, so a memory map is never read as a whole."""

    def __init__(
        self,
        X: Rows,
        y: Any,
        weight: Floats | None,
        workers: Workers,
        deadline: Deadline | None = None,
        cache_bytes: float = 0.0,
        shard_rows: int = SHARD_ROWS,
    ) -> None:
        self.n_rows, self.n_features = X.shape
        self._X, self._y, self._weight = X, y, weight
        self._workers, self._deadline = workers, deadline or Deadline()
        self._cache_bytes, self._shard_rows = cache_bytes, shard_rows
        self._memos: dict[int, dict[str, Any]] = {}

    def _columns(self, rows: slice | Indices) -> tuple[Any, Floats | None]:
        return self._y[rows], None if self._weight is None else self._weight[rows]

    def _shards(self) -> Iterator[Shard]:
        for start in range(0, self.n_rows, self._shard_rows):
            rows = slice(start, start + self._shard_rows)
            X = self._X if self._shard_rows >= self.n_rows else self._X[rows]
            cache_bytes = self._cache_bytes * X.shape[0] / self.n_rows
            memo = self._memos.setdefault(start, {})
            yield Shard(X, *self._columns(rows), start, memo, cache_bytes, self._deadline)

    def map(self, task: Callable[..., T], *arguments: Any) -> list[T]:
        return [task(shard, self._workers, *arguments) for shard in self._shards()]

    def sum(self, task: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        return added(task(shard, self._workers, *arguments) for shard in self._shards())

    def take(self, rows: Indices) -> Shard:
        return Shard(self._X[np.asarray(rows)], *self._columns(rows))
