"""Labeled rows as the hold-out sees them, whether they are in memory or on Dask.

The hold-out sends a function to each part of the rows and combines the small results. Rows in
memory are one part.
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from sklearn.utils import get_tags

from softmargin._guarantees.holdout.class_limits import class_counts
from softmargin._guarantees.holdout.splitting import Groups, Split, group_splits, row_splits
from softmargin._guarantees.holdout.training import train
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.sklearn_private import safe_indexing


class Results(Protocol):
    """One value for each part of the rows, which stays where that part is."""

    def map(self, function: Callable[..., Any], *shared: Any) -> "Results": ...

    def reduce(self, combine: Callable[..., Any]) -> Any: ...

    def kept_if_small(self, n_bytes: float) -> "Results": ...


@dataclass(frozen=True)
class LocalResult:
    value: Any

    def map(self, function: Callable[..., Any], *shared: Any) -> "LocalResult":
        return LocalResult(function(self.value, *shared))

    def reduce(self, combine: Callable[..., Any]) -> Any:
        return combine([self.value])

    def kept_if_small(self, n_bytes: float) -> Self:
        return self


def total(values: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, values)


class Source(ABC):
    """`n_unlabeled` counts the rows that were left out beforehand because they have no label."""

    groups: Groups | None
    n_unlabeled: int

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def apply(self, function: Callable[..., Any], *shared: Any) -> Results:
        """`function(part, *shared)` for each part, which is a `LocalRows`."""

    @abstractmethod
    def order_statistics(self, values: Results, ranks: Sequence[int]) -> list[float]:
        """`np.sort(values)[ranks]`, where each part has an array of values."""

    @abstractmethod
    def sample(self, size: int | None = None) -> "LocalRows":
        """All rows if they are in memory. Otherwise `size` of them, or as many as fit."""

    @abstractmethod
    def sample_with_neighbors(self) -> "LocalRows":
        """As `sample`, but many of the rows come in runs, since related rows often lie together."""

    @abstractmethod
    def take(self, rows: Indices) -> "LocalRows":
        """These rows in memory. The positions ascend."""

    @abstractmethod
    def grouped(self, groups: Groups | None) -> Self: ...

    @abstractmethod
    def splits(self, random_state: Any) -> Sequence[tuple[Any, Any]]:
        """The training rows and the held-out rows of each split, as `only` takes them."""

    @abstractmethod
    def only(self, rows: Any) -> Self: ...

    @abstractmethod
    def require_fittable(self, model: Any) -> None: ...

    @abstractmethod
    def fit(self, model: Any, *, balanced: bool = False) -> None: ...

    @property
    def unit(self) -> str:
        return "row" if self.groups is None else self.groups.unit

    @property
    def n_units(self) -> int:
        return self.n_rows if self.groups is None else len(self.groups.names)

    @functools.cached_property
    def class_counts(self) -> dict[Any, int]:
        """In the order of the classes."""
        counts = self.apply(_class_counts).reduce(total)
        if len({isinstance(label, str) for label in counts}) > 1:
            raise ValueError("y mixes text with other values. Convert it to one type.")
        return dict(sorted(counts.items()))

    def baseline(self, tolerance: float | None) -> float:
        """The error rate of always answering the most common class, or the median."""
        n = self.n_rows
        if self.groups is not None:
            y = self.apply(getattr, "y").reduce(np.concatenate)
            return _weighted_baseline(y, self.groups.row_weights(), tolerance)
        if tolerance is None:
            return (n - max(self.class_counts.values())) / n
        targets = self.apply(getattr, "y").kept_if_small(8 * n)
        low, high = self.order_statistics(targets, [(n - 1) // 2, n // 2])
        return n_beyond(targets, tolerance, low / 2 + high / 2) / n


@dataclass(frozen=True, eq=False)
class LocalRows(Source):
    """Rows in memory.

    A row marked `unreadable` has a stand-in for a label. It is never trained on, belongs to no
    class, and counts as an error. `check_training` gets the positions of the rows that are about
    to be fitted, and may raise `UnfittableError`. In a selection made by `only`, `positions` says
    where its rows came from.
    """

    X: Any
    y: Any
    groups: Groups | None = None
    unreadable: Mask | None = None
    check_training: Callable[[Indices], None] | None = None
    n_unlabeled: int = 0
    positions: Indices | None = field(default=None, kw_only=True)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def source_rows(self) -> Indices | slice:
        """Picks these rows out of those that they were taken from."""
        return slice(None) if self.positions is None else self.positions

    @property
    def readable(self) -> Mask | slice:
        return slice(None) if self.unreadable is None else ~self.unreadable

    def only(self, rows: Indices) -> Self:
        """A copy of these rows, which a model may overwrite."""
        return replace(
            self,
            X=safe_indexing(self.X, rows),
            y=self.y[rows],
            groups=self.groups and replace(self.groups, codes=self.groups.codes[rows]),
            unreadable=None if self.unreadable is None else self.unreadable[rows],
            positions=rows if self.positions is None else self.positions[rows],
        )

    def apply(self, function: Callable[..., Any], *shared: Any) -> LocalResult:
        return LocalResult(function(self, *shared))

    def order_statistics(self, values: Results, ranks: Sequence[int]) -> list[float]:
        return list(np.sort(values.reduce(np.concatenate))[list(ranks)].tolist())

    def sample(self, size: int | None = None) -> Self:
        return self

    def sample_with_neighbors(self) -> Self:
        return self

    def take(self, rows: Indices) -> Self:
        return self.only(rows)

    def grouped(self, groups: Groups | None) -> Self:
        return replace(self, groups=groups)

    def splits(self, random_state: Any) -> list[Split]:
        if self.groups is None:
            return row_splits(self.n_rows, random_state)
        return group_splits(self.groups, random_state)

    def require_fittable(self, model: Any) -> None:
        if get_tags(model).input_tags.pairwise and np.shape(self.X) != (self.n_rows,) * 2:
            raise ValueError(
                f"A precomputed kernel must be square, but X has shape {np.shape(self.X)}."
            )

    def fit(self, model: Any, *, balanced: bool = False) -> None:
        """Call it on a selection, since a model may overwrite its input."""
        rows = self if self.unreadable is None else self.only(np.flatnonzero(~self.unreadable))
        if self.check_training is not None and rows.positions is not None:
            self.check_training(rows.positions)
        codes = None if rows.groups is None else rows.groups.codes
        train(model, rows.X, rows.y, balanced=balanced, groups=codes)


def n_beyond(values: Results, tolerance: float, center: float = 0.0) -> int:
    """How many of the values are further than `tolerance` from `center`."""
    return int(values.map(_n_beyond, tolerance, center).reduce(sum))


def _n_beyond(values: Floats, tolerance: float, center: float) -> int:
    return int(np.count_nonzero(np.abs(values - center) > tolerance))


def _class_counts(part: LocalRows) -> Counter[Any]:
    y = part.y[part.readable]
    return Counter(y.tolist() if y.dtype == object else class_counts(y))  # text sorts slowly


def _weighted_baseline(y: Any, weights: Floats, tolerance: float | None) -> float:
    if tolerance is None:
        codes = np.unique(y, return_inverse=True)[1]
        wrong = codes != np.bincount(codes, weights).argmax()
    else:
        order = y.argsort()
        median = y[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]]
        wrong = np.abs(y - median) > tolerance
    return float(np.average(wrong, weights=weights))
