"""Σ cost · (score − target)² over the rows that are active, for several machines at once."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.shards import Shard


@dataclass(frozen=True)
class SquaredHinge:
    """A row is active while it is inside the margin. Both tables go by class, then machine."""

    signs: Floats
    costs: Floats
    is_quadratic: ClassVar[bool] = False

    @property
    def n_machines(self) -> int:
        return self.signs.shape[1]

    def only(self, machines: Indices, discount: float) -> "SquaredHinge":
        return SquaredHinge(self.signs[:, machines], discount * self.costs[:, machines])

    def terms(self, shard: Shard, rows: Any) -> tuple[Floats, Floats]:
        """The rows' targets and curvatures, which are twice their costs."""
        labels = shard.y[rows]
        return self.signs[labels], _weighted(2 * self.costs[labels], shard, rows)

    def is_active(self, errors: Floats, targets: Floats) -> Mask:
        return errors * targets < 0


@dataclass(frozen=True)
class SquaredError:
    """Every row is active, so all machines have one Hessian. They fit these `columns` of y."""

    cost: float
    columns: Indices
    is_quadratic: ClassVar[bool] = True

    @property
    def n_machines(self) -> int:
        return len(self.columns)

    def only(self, machines: Indices, discount: float) -> "SquaredError":
        return SquaredError(discount * self.cost, self.columns[machines])

    def terms(self, shard: Shard, rows: Any) -> tuple[Floats, Floats]:
        targets = shard.y.reshape(len(shard.y), -1)[rows][:, self.columns]
        return targets, _weighted(np.full(targets.shape, 2 * self.cost), shard, rows)

    def is_active(self, errors: Floats, targets: Floats) -> Mask:
        return np.ones(errors.shape, np.bool_)


Loss = SquaredHinge | SquaredError


def _weighted(curvatures: Floats, shard: Shard, rows: Any) -> Floats:
    return curvatures if shard.weight is None else curvatures * shard.weight[rows, None]
