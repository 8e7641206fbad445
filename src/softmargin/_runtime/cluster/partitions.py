"""The `Shards` of a Dask collection."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from softmargin._runtime.arrays import Indices, Mask
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._runtime.dask_input import Partitioned
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.shards import Shard, added
from softmargin._runtime.threads import Workers

T = TypeVar("T")
# choice(start, count) says which of the rows start, ..., start + count - 1 to keep.
Choice = Callable[[int, int], Mask]
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS = 100_000, 20_000_000


@dataclass
class Partitions(Partitioned):
    """Rows whose order is fixed, in `Part`s of which none is empty.

    `n_bytes` is the size of the source data. It is also our estimate for any transformed copy.
    """

    pieces: Pieces
    sizes: Indices
    n_rows: int
    n_features: int
    n_bytes: int
    deadline: Deadline = field(default_factory=Deadline)

    @classmethod
    def of(cls, pieces: Pieces, sizes: Any, n_features: int, n_bytes: int) -> "Partitions":
        sizes = np.asarray(sizes, np.int64)
        if not sizes.any():
            raise UnfittableError("X and y have no rows.")
        filled = np.flatnonzero(sizes)
        return cls(pieces.only(filled), sizes[filled], int(sizes.sum()), n_features, n_bytes)

    @property
    def starts(self) -> list[int]:
        return list((self.sizes.cumsum() - self.sizes).tolist())

    @property
    def sample_size(self) -> int:
        """Enough rows to learn a scaling from, and few enough for one machine."""
        return min(_MOST_SAMPLED_ROWS, max(1000, _MOST_SAMPLED_CELLS // self.n_features))

    def map(self, task: Callable[..., T], *arguments: Any) -> list[T]:
        return self._passed(task, arguments).compute()

    def sum(self, task: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        return tuple(self._passed(task, arguments).reduce(added))

    def _passed(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Pieces:
        pieces = self.pieces.map(_as_shard, self.deadline, task, *arguments, each=self.starts)
        return replace(pieces, label=task.__name__)  # Dask learns a task's duration by its name

    def take(self, rows: Indices) -> Shard:
        starts = self.starts
        by_part = np.split(np.asarray(rows), np.searchsorted(rows, starts[1:]))
        places = [place for place, own in enumerate(by_part) if len(own)] or [0]
        within = [by_part[place] - starts[place] for place in places]
        found = Part.joined(self.pieces.only(places).map(Part.only, each=within).compute())
        return Shard(found.X, found.y, found.weight)

    def sample(self, n_rows: int, seed: Any) -> Shard:
        """At most `n_rows` rows, drawn by position."""
        size = min(n_rows, self.n_rows)
        return self.take(np.sort(np.random.default_rng(seed).choice(self.n_rows, size, False)))

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Pieces:
        """`function(part, *arguments)`. An error about a row also says where its part begins."""
        pieces = self.pieces.map(_located, function, *arguments, each=self.starts)
        return replace(pieces, label=function.__name__)

    def transformed(self, function: Callable[..., Part], *arguments: Any) -> "Partitions":
        """`function` gives each part's rows in a new form, and in their order."""
        return replace(self, pieces=self.apply(function, *arguments))

    def where(self, choice: Choice) -> "Partitions":
        spans = list(zip(self.starts, self.sizes.tolist(), strict=True))
        counting = replace(Pieces.of_values(spans), get=self.pieces.get)
        sizes = counting.map(_count, choice).compute()
        chosen = self.pieces.map(_chosen, choice, each=spans)
        return Partitions.of(chosen, sizes, self.n_features, self.n_bytes)

    def kept(self) -> "Partitions":
        return replace(self, pieces=self.pieces.kept_if_small(self.n_bytes))


def _as_shard(
    part: Part, start: int, deadline: Deadline, task: Callable[..., T], *arguments: Any
) -> T:
    with Workers(1) as workers:  # Dask runs as many tasks as there are cores
        shard = Shard(part.X, part.y, part.weight, start, deadline=deadline)
        return task(shard, workers, *arguments)


def _located(part: Part, start: int, function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(part, *arguments)
    except ValueError as error:
        if not start or " row " not in str(error):
            raise
        error.args = (f"In the partition that begins at row {start:,}: {error}",)
        raise


def _count(span: tuple[int, int], choice: Choice) -> int:
    return int(np.count_nonzero(choice(*span)))


def _chosen(part: Part, span: tuple[int, int], choice: Choice) -> Part:
    return part.only(np.flatnonzero(choice(*span)))
