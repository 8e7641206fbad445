"""The Gram operator: blocks of a kernel matrix and its products, without the matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softmargin._gram.cache import RowCache, add_rows, copy_block, store_columns
from softmargin._gram.evaluate import run_tasks
from softmargin._gram.tiler import PANEL_WIDTH, Tiler, padded
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers

# Below this cost a value, in nanoseconds, recomputing is as quick as storing and reading.
_WORTH_CACHING = 3.0
_PANELS_AT_ONCE = 8
_MAX_KERNEL_RANK = 500
WHOLE_MATRIX_ROWS = 400


@dataclass(frozen=True)
class Resources:
    """What one Gram operator may use."""

    cache_bytes: float = 200 * 2**20
    workers: Workers = field(default_factory=Workers)
    deadline: Deadline = field(default_factory=Deadline)


class Gram:
    """K[i, j] = k(row i, row j), at the precision of `tiler`.

    `rough` is the same operator in float32, where that is worth having. It then owns the cache.
    Products raise `OutOfTime` once the deadline has passed.
    """

    def __init__(
        self,
        tiler: Tiler,
        X: Rows,
        diagonal: Floats,
        resources: Resources,
        rough: "Gram | None" = None,
        lengths: Floats | None = None,
    ) -> None:
        self.diagonal, self.resources, self.rough = diagonal, resources, rough
        self.cost = self.product_cost = tiler.cost
        self.dtype = tiler.dtype
        self.rounding = float(np.finfo(tiler.dtype).eps)
        self._tiler, self._rows = tiler, tiler.prepare(X)
        # The longest rows' kernel values carry the most rounding error.
        self.lengths = np.abs(diagonal) if lengths is None else lengths
        self._cache: RowCache | None = None
        self._whole: Floats | None = None
        if len(diagonal) <= WHOLE_MATRIX_ROWS:
            self._whole = self._compute_block(np.arange(len(diagonal)))
        elif rough is None:
            self.drop_rough()

    @property
    def is_cached(self) -> bool:
        return self._cache is not None

    def drop_rough(self) -> None:
        self.rough = None
        if self._cache is None and self.cost >= _WORTH_CACHING * self._tiler.dtype.itemsize / 4:
            n_bytes = self.resources.cache_bytes
            self._cache = RowCache(len(self.diagonal), n_bytes, self._tiler.dtype)

    def block(self, rows: Indices) -> Floats:
        """A new array K[rows][:, rows]."""
        if self._whole is not None:
            return self._whole.take(rows, axis=0).take(rows, axis=1)
        if self._cache is None or not self._cache.covers(rows):
            return self._compute_block(rows)
        out = np.empty((len(rows), len(rows)), self.dtype)
        slots = self._cache.slot_of[rows]
        copy_block(self._cache.rows, slots, self._cache.place_of[rows], out)
        if len(absent := np.flatnonzero(slots < 0)):
            out[np.ix_(absent, absent)] = self._compute_block(rows[absent])
        return out

    def _compute_block(self, rows: Indices) -> Floats:
        out = np.empty((len(rows), len(rows)), self.dtype)
        panel = self._tiler.panel(self._rows, rows)

        def task(part: slice) -> None:
            self._tiler.fill(self._rows, rows[part], panel, out[part])

        parts = self._tiler.tasks(len(rows), len(rows))
        run_tasks(self._tiler, self.resources.workers, task, parts)
        return out

    def product(
        self, targets: Indices, sources: Indices, weights: Floats, *, recurring: bool = False
    ) -> Floats:
        """K[targets][:, sources] @ weights, for sorted targets and distinct sources.

        `recurring` says that these targets will be asked for again, so their values may be kept.
        """
        if self._whole is not None:
            return (weights @ self._whole[sources])[targets]
        cache = self._cache
        if cache is not None and recurring:
            cache.focus(targets, len(sources))
            if len(sources) <= cache.capacity:
                self._load(cache, sources)
        if cache is None or not cache.covers(targets):
            return self._compute_product(targets, sources, weights)
        held = cache.slot_of[sources] >= 0
        out = self._read_product(cache, cache.slot_of[sources[held]], weights[held])
        computed = self._compute_product(targets, sources[~held], weights[~held])
        return out[cache.place_of[targets]] + computed

    def _compute_product(self, targets: Indices, sources: Indices, weights: Floats) -> Floats:
        out = np.zeros((len(targets), 1))
        for start in range(0, len(sources), _PANELS_AT_ONCE * PANEL_WIDTH):
            batch = slice(start, start + _PANELS_AT_ONCE * PANEL_WIDTH)
            self._accumulate(targets, sources[batch], weights[batch], out)
        return out[:, 0]

    def _accumulate(self, targets: Indices, sources: Indices, weights: Floats, out: Floats) -> None:
        tiler, rows = self._tiler, self._rows
        sources, weights = padded(sources, weights[None, :])
        parts = [slice(i, i + PANEL_WIDTH) for i in range(0, len(sources), PANEL_WIDTH)]
        panels = [(tiler.panel(rows, sources[part]), weights[:, part].copy()) for part in parts]

        def task(part: slice) -> None:
            for panel, panel_weights in panels:
                tiler.accumulate(rows, targets[part], panel, panel_weights, out[part])

        self._run(task, tiler.tasks(len(targets), len(sources)))

    def _load(self, cache: RowCache, sources: Indices) -> None:
        absent, slots = cache.make_room(sources)
        if len(absent) == 0:
            return
        panel = self._tiler.panel(self._rows, absent)

        def task(part: slice) -> None:
            tile = self._tiler.values(self._rows, cache.columns[part], panel)
            store_columns(cache.rows, slots, part.start, tile)

        self._run(task, self._tiler.tasks(len(cache.columns), len(absent), longest=1024))
        cache.admit(absent, slots)

    def _read_product(self, cache: RowCache, slots: Indices, weights: Floats) -> Floats:
        out = np.zeros(len(cache.columns))
        if len(slots):
            parts = [slice(i, i + 4096) for i in range(0, len(out), 4096)]
            self.resources.workers.map(
                lambda part: add_rows(cache.rows, slots, weights, part.start, out[part]), parts
            )
        return out

    def _run(self, task: Any, parts: list[slice]) -> None:
        def in_time(part: slice) -> None:
            self.resources.deadline.check()
            task(part)

        run_tasks(self._tiler, self.resources.workers, in_time, parts)

    def factor(self) -> Rows | None:
        """Z with K all but equal to Z Zᵀ, by pivoted Cholesky; None if K's rank is too high."""
        n_rows = len(self.diagonal)
        max_rank = min(_MAX_KERNEL_RANK, int(max(self.resources.cache_bytes, 1e8) / 16 / n_rows))
        columns, everything = np.empty((max_rank, n_rows)), np.arange(n_rows)
        remainder, floor = self.diagonal.copy(), 1e-13 * np.abs(self.diagonal).max()
        for rank in range(max_rank):
            pivot = remainder.argmax()
            if remainder[pivot] <= floor:
                columns = columns[:rank]
                break
            column = self._compute_product(everything, np.array([pivot]), np.ones(1))
            column -= columns[:rank, pivot] @ columns[:rank]
            columns[rank] = column / np.sqrt(remainder[pivot])
            remainder -= columns[rank] ** 2
        return columns.T if len(columns) and np.abs(remainder).max() < 1e5 * floor else None


class LinearGram(Gram):
    """K = X Xᵀ. A product goes through w = Xᵀ weights, so it costs one pass over its rows."""

    def __init__(
        self, tiler: Tiler, X: Rows, diagonal: Floats, resources: Resources, has_all_columns: bool
    ) -> None:
        super().__init__(tiler, X, diagonal, resources)
        self.has_all_columns = has_all_columns
        self.features = X
        self.product_cost = tiler.cost / 30

    def drop_rough(self) -> None:
        """There is neither a rough form nor any use for a cache."""

    def _compute_product(self, targets: Indices, sources: Indices, weights: Floats) -> Floats:
        self.resources.deadline.check()
        X = self.features
        if 4 * len(sources) < X.shape[0]:
            w = X[sources].T @ weights
        else:
            w = X.T @ np.bincount(sources, weights, X.shape[0])
        return X[targets] @ w if 4 * len(targets) < X.shape[0] else (X @ w)[targets]

    def factor(self) -> Rows | None:
        n_rows, n_features = self.features.shape
        is_cheap = n_features <= 1000 or (n_features <= 4000 and self.features.size <= 200 * n_rows)
        return self.features if is_cheap else None
