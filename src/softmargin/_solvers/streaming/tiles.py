"""Going through a shard's features one tile at a time, with a cache for costly ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.shards import Shard, added
from softmargin._runtime.threads import Workers

_TILE_VALUES = 1 << 19
_FEWEST_ROWS = 64  # in a tile, as BLAS repacks the centers for each
_FEWEST_SPARSE_ROWS = 384  # as SciPy takes long over each matrix
_TASK_NANOSECONDS = 1e7
# Below this cost a value, in nanoseconds, recomputing is as quick as storing and reading.
_WORTH_CACHING = 3.0


class _Cache:
    """Features of as many of a shard's rows as its `cache_bytes` allow."""

    def __init__(self, shard: Shard, features: Features) -> None:
        self.features = features
        line = features.tile(shard.X[:1])
        capacity = min(len(shard.y), int(shard.cache_bytes / line.nbytes))
        self._values = np.empty((capacity, features.width), line.dtype)
        self._is_filled = np.zeros(capacity, np.bool_)
        self._owners = np.full(capacity, -1)
        self._slots = np.full(len(shard.y), -1, np.int32)

    def make_room(self, rows: Indices) -> None:
        """Give slots to as many of these rows as possible, taking empty ones first."""
        slots = self._slots[rows]
        is_spare = np.ones(len(self._owners), np.bool_)
        is_spare[slots[slots >= 0]] = False
        spare = np.flatnonzero(is_spare)
        newcomers = rows[slots < 0][: len(spare)]
        spare = spare[(self._owners[spare] >= 0).argsort(kind="stable")][: len(newcomers)]
        evicted = self._owners[spare]
        self._slots[evicted[evicted >= 0]] = -1
        self._slots[newcomers], self._owners[spare], self._is_filled[spare] = spare, newcomers, 0

    def tile(self, X: Rows, rows: Indices) -> Floats:
        slots = self._slots[rows]
        is_absent = (slots < 0) | ~self._is_filled[slots]
        if not is_absent.any():
            return self._values[slots]
        tile = fresh = self.features.tile(X[rows[is_absent]])
        if not is_absent.all():
            tile = self._values[slots]
            tile[is_absent] = fresh
        slots = slots[is_absent]
        self._values[slots[slots >= 0]] = fresh[slots >= 0]
        self._is_filled[slots[slots >= 0]] = True
        return tile


def _cache_of(shard: Shard, features: Features, recurring: bool) -> _Cache | None:
    if features.cost < _WORTH_CACHING or shard.cache_bytes < 8 * features.width:
        return None
    if "tiles" not in shard.memo or (recurring and shard.memo["tiles"].features is not features):
        shard.memo["tiles"] = _Cache(shard, features)
    return shard.memo["tiles"] if shard.memo["tiles"].features is features else None


def sweep(
    shard: Shard,
    workers: Workers,
    features: Features,
    rows: Indices,
    visit: Callable[[Rows, Indices], tuple[Any, ...]],
    recurring: bool = False,
) -> tuple[Any, ...]:
    """The sum of `visit(tile, its rows)` over these rows, in an order that no thread affects.

    It is () if there are no rows. A `recurring` sweep takes the cache from other features.
    """
    if (cache := _cache_of(shard, features, recurring)) is not None:
        cache.make_room(rows)
    row_values = max(features.row_values, shard.X.size / len(shard.y), 16)
    fewest = _FEWEST_SPARSE_ROWS if sp.issparse(shard.X) else _FEWEST_ROWS
    height = max(fewest, int(_TILE_VALUES / row_values))
    nanoseconds = height * features.row_values * (features.cost + 1)
    n_tiles = max(1, min(int(_TASK_NANOSECONDS / max(nanoseconds, 1)), len(rows) // (8 * height)))

    def visit_tile(some: Indices) -> tuple[Any, ...]:
        shard.deadline.check()
        tile = features.tile(shard.X[some]) if cache is None else cache.tile(shard.X, some)
        return visit(tile, some)

    def task(many: Indices) -> tuple[Any, ...]:
        with np.errstate(over="ignore", invalid="ignore"):  # the solver checks the sums
            return added(map(visit_tile, _pieces(many, height)))

    threads = workers if features.thread_safe else Workers()
    rounds = _pieces(rows, 256 * n_tiles * height)  # which bounds the results that are held
    return added(added(threads.map(task, _pieces(some, n_tiles * height))) for some in rounds)


def _pieces(rows: Indices, length: int) -> list[Indices]:
    return [rows[start : start + length] for start in range(0, len(rows), length)]
