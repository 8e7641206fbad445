"""Labeled rows on Dask. Importing this module imports Dask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from softmargin._guarantees.holdout.losses import checked_target
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import (
    N_HOLDOUTS,
    Groups,
    checked_groups,
    generator,
    group_splits,
)
from softmargin._guarantees.holdout.training import balance, last_step
from softmargin._guarantees.margins.evidence import preprocessing
from softmargin._guarantees.wording import model_name
from softmargin._runtime.arrays import Indices, Mask
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.collections import partitions
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._runtime.cluster.selection import order_statistics
from softmargin._runtime.dask_input import is_dask

_HELD_OUT_SHARE = 0.3
_N_RUNS = 50


@dataclass(frozen=True)
class Side:
    """Selects the rows of one hold-out, or all the others.

    Each position has its own random number, which depends on the seed alone: not on how the rows
    are cut into partitions, or on when and where a partition is computed.
    """

    seed: int
    number: int
    is_held_out: bool

    def __call__(self, start: int, n_rows: int) -> Mask:
        draws = np.random.Generator(np.random.PCG64(self.seed).advance(start)).random(n_rows)
        return (np.floor(draws / _HELD_OUT_SHARE) == self.number) == self.is_held_out


@dataclass(frozen=True, eq=False)
class Marked:
    """Selects the rows whose bit is set."""

    bits: Any

    def __call__(self, start: int, n_rows: int) -> Mask:
        own = np.unpackbits(self.bits[start // 8 : (start + n_rows) // 8 + 1]).astype(bool)
        return own[start % 8 :][:n_rows]


@dataclass(frozen=True, eq=False)
class DaskRows(Source):
    partitions: Partitions
    groups: Groups | None = None
    n_unlabeled: int = 0

    @classmethod
    def of(
        cls, X: Any, y: Any, groups: Any = None, *, regression: bool, n_unlabeled: int = 0
    ) -> Self:
        """X is a Dask collection, or `Partitions` that hold their own targets."""
        if not is_dask(groups):
            rows = partitions(X, y)
        else:  # they travel as weights do, so that each stays with its row
            rows = partitions(X, y, groups, weight_name="groups")
            groups = rows.apply(getattr, "weight").reduce(np.concatenate)
        rows = rows.transformed(_with_checked_target, regression)
        return cls(rows, checked_groups(groups, rows.n_rows), n_unlabeled)

    @property
    def n_rows(self) -> int:
        return self.partitions.n_rows

    def apply(self, function: Callable[..., Any], *shared: Any) -> Pieces:
        return replace(self.partitions.apply(_on_rows, function, *shared), label=function.__name__)

    def order_statistics(self, values: Any, ranks: Sequence[int]) -> list[float]:
        return order_statistics(values, ranks)

    def sample(self, size: int | None = None) -> LocalRows:
        size = min(size or self.partitions.sample_size, self.n_rows)
        return self.take(np.sort(np.random.default_rng(0).choice(self.n_rows, size, False)))

    def sample_with_neighbors(self) -> LocalRows:
        n, size, random = self.n_rows, self.partitions.sample_size, np.random.default_rng(0)
        if n <= size:
            return self.take(np.arange(n))
        runs = random.integers(n, size=(_N_RUNS, 1)) + np.arange(size // (2 * _N_RUNS))
        return self.take(np.union1d(runs % n, random.choice(n, size // 2, replace=False)))

    def take(self, rows: Indices) -> LocalRows:
        found = self.partitions.take(rows)
        return LocalRows(found.X, found.y, positions=rows)

    def grouped(self, groups: Groups | None) -> Self:
        return replace(self, groups=groups)

    def splits(self, random_state: Any) -> Sequence[tuple[Any, Any]]:
        if self.groups is not None:
            return group_splits(self.groups, random_state)
        seed = int.from_bytes(generator(random_state).bytes(16), "little")
        return [(Side(seed, j, False), Side(seed, j, True)) for j in range(N_HOLDOUTS)]

    def only(self, rows: Any) -> Self:
        """`rows` is a `Side`, or positions. The rows keep their order, and lose their groups."""
        if not isinstance(rows, Side):
            is_chosen = np.zeros(self.n_rows, dtype=bool)
            is_chosen[rows] = True
            rows = Marked(np.packbits(is_chosen))
        return type(self)(self.partitions.where(rows))

    def require_fittable(self, model: Any) -> None:
        if not getattr(final := last_step("", model)[1], "accepts_dask", False):
            raise TypeError(
                f"{model_name(final)} cannot be fitted on Dask input without collecting the rows. "
                "Use NystromSVC, NystromRidge or LinearSVC, alone or at the end of a pipeline. Or "
                "fit it on other rows, and give these to certify."
            )

    def fit(self, model: Any, *, balanced: bool = False) -> None:
        if balanced:
            balance(model)
        _fit(model, self.partitions)


def _fit(model: Any, rows: Partitions) -> None:
    """A pipeline's steps learn from a sample of the rows, and its last from all of them."""
    if not isinstance(model, Pipeline):
        model.fit(rows, None)
        return
    *steps, (name, final) = model.steps
    if steps:
        sample = rows.sample(rows.sample_size, 0)
        chain = Pipeline([*steps, (name, "passthrough")]).fit(sample.X, sample.y)
        model.steps = [*chain.steps[:-1], (name, final)]
        fitted = [step for _, step in chain.steps if hasattr(step, "transform")]
        rows = rows.transformed(_through, fitted)
    _fit(final, rows)


def _through(part: Part, steps: list[Any]) -> Part:
    return replace(part, X=preprocessing.transformed(steps, part.X))


def _with_checked_target(part: Part, regression: bool) -> Part:
    return Part(part.X, checked_target(part.y, regression=regression))


def _on_rows(part: Part, function: Callable[..., Any], *shared: Any) -> Any:
    return function(LocalRows(part.X, part.y), *shared)
