"""Kernel rows kept for reuse, within a fixed number of bytes."""

from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import compiled

_ABSENT = -1


class RowCache:
    """The most recently used rows of K, each over the same `columns`.

    Columns start as all rows of the data. Once the solver has set most of them aside, `focus`
    narrows the columns so that more rows fit.
    """

    def __init__(self, n_rows: int, n_bytes: float, dtype: np.dtype[Any]) -> None:
        self._store = np.empty(int(min(n_bytes / dtype.itemsize, n_rows * n_rows)), dtype)
        self.slot_of = np.full(n_rows, _ABSENT)
        self.place_of = np.full(n_rows, _ABSENT)
        self._clock = 0
        self._lay_out(np.arange(n_rows))

    def _lay_out(self, columns: Indices) -> None:
        self.columns = columns
        self.capacity = min(len(self._store) // len(columns), len(self.slot_of))
        self.rows = self._store[: self.capacity * len(columns)].reshape(-1, len(columns))
        self.place_of[:] = _ABSENT
        self.place_of[columns] = np.arange(len(columns))
        self._last_used = np.full(self.capacity, _ABSENT)
        self._owner = np.full(self.capacity, _ABSENT)
        held = np.flatnonzero(self.slot_of != _ABSENT)
        self._owner[self.slot_of[held]] = held
        self._last_used[self.slot_of[held]] = 0

    def covers(self, columns: Indices) -> bool:
        return bool((self.place_of[columns] != _ABSENT).all())

    def focus(self, columns: Indices, n_wanted: int) -> None:
        """Get ready to serve `n_wanted` rows over these sorted columns."""
        if not self.covers(columns):
            self.slot_of[:] = _ABSENT
            self._lay_out(columns)
            return
        n_held = int((self._owner != _ABSENT).sum())
        crowded = n_held + n_wanted > self.capacity < len(self.slot_of)
        if crowded and len(columns) < 0.7 * len(self.columns):
            old_rows, places = self.rows, self.place_of[columns]
            self._lay_out(columns)
            for slot in np.flatnonzero(self._owner != _ABSENT):  # ascending, so in place is safe
                self.rows[slot] = old_rows[slot].take(places)

    def make_room(self, rows: Indices) -> tuple[Indices, Indices]:
        """Those of `rows` that are absent, and the slots to fill before calling `admit`."""
        self._clock += 1
        slots = self.slot_of[rows]
        self._last_used[slots[slots != _ABSENT]] = self._clock
        absent = rows[slots == _ABSENT]
        free = np.argsort(self._last_used, kind="stable")[: len(absent)]
        evicted = self._owner[free]
        self.slot_of[evicted[evicted != _ABSENT]] = _ABSENT
        self._owner[free] = _ABSENT
        return absent, free

    def admit(self, rows: Indices, slots: Indices) -> None:
        self.slot_of[rows], self._owner[slots], self._last_used[slots] = slots, rows, self._clock


@compiled
def store_columns(rows: Floats, slots: Indices, first: int, tile: Floats) -> None:
    """rows[slots[j], first + i] = tile[i, j]."""
    for start in range(0, len(tile), 32):  # a strip that stays in the first-level cache
        stop = min(start + 32, len(tile))
        for j in range(len(slots)):
            target = rows[slots[j], first + start : first + stop]
            for i in range(stop - start):
                target[i] = tile[start + i, j]


@compiled
def add_rows(rows: Floats, slots: Indices, weights: Floats, first: int, out: Floats) -> None:
    """out[i] += Σⱼ weights[j] · rows[slots[j], first + i]."""
    for j in range(len(slots)):
        row, weight = rows[slots[j], first : first + len(out)], weights[j]
        for i in range(len(out)):
            out[i] += weight * row[i]


@compiled
def copy_block(rows: Floats, slots: Indices, places: Indices, out: Floats) -> None:
    """Fill the row and the column of `out` for each of its members that has a slot."""
    absent = np.flatnonzero(slots == _ABSENT)
    for i in range(len(slots)):
        if slots[i] != _ABSENT:
            for j in range(len(places)):
                out[i, j] = rows[slots[i], places[j]]
            for other in absent:
                out[other, i] = out[i, other]
