"""Labeled rows on Dask. Importing this module imports Dask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from softmargin._guarantees.holdout.losses import checked_target
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS, Groups, generator
from softmargin._guarantees.holdout.training import balance, last_step
from softmargin._guarantees.margins.evidence import preprocessing
from softmargin._guarantees.wording import model_name
from softmargin._runtime.arrays import Mask
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.collections import partitions
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._runtime.cluster.selection import order_statistics

_HELD_OUT_SHARE = 0.3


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
class DaskRows(Source):
    partitions: Partitions
    groups: Groups | None = None
    n_unlabeled: int = 0

    @classmethod
    def of(cls, X: Any, y: Any, *, regression: bool, n_unlabeled: int = 0) -> Self:
        """X is a Dask collection, or `Partitions` that hold their own targets."""
        rows = partitions(X, y).transformed(_with_checked_target, regression)
        return cls(rows, n_unlabeled=n_unlabeled)

    @property
    def n_rows(self) -> int:
        return self.partitions.n_rows

    def apply(self, function: Callable[..., Any], *shared: Any) -> Pieces:
        return replace(self.partitions.apply(_on_rows, function, *shared), label=function.__name__)

    def order_statistics(self, values: Any, ranks: Sequence[int]) -> list[float]:
        return order_statistics(values, ranks)

    def sample(self, size: int | None = None) -> LocalRows:
        found = self.partitions.sample(size or self.partitions.sample_size, 0)
        return LocalRows(found.X, found.y)

    def splits(self, random_state: Any) -> list[tuple[Side, Side]]:
        seed = int.from_bytes(generator(random_state).bytes(16), "little")
        return [(Side(seed, j, False), Side(seed, j, True)) for j in range(N_HOLDOUTS)]

    def only(self, rows: Any) -> Self:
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
    return replace(part, y=checked_target(part.y, regression=regression))


def _on_rows(part: Part, function: Callable[..., Any], *shared: Any) -> Any:
    return function(LocalRows(part.X, part.y), *shared)
