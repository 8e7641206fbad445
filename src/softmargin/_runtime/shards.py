"""Rows in pieces, so that one solver serves an array, a memory map and a cluster.

A solver sees its rows only through passes. A task keeps nothing between passes, so a piece that
is lost can be computed again, and it returns values of the model's size, never of the rows'.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from softmargin._runtime.arrays import Floats, Indices, Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    """Some rows, at least one. `weight` is None where all count once."""

    X: Rows
    y: Any
    weight: Floats | None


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
