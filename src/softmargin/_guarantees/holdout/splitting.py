"""Drawing hold-outs and tuning folds, by row or by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from softmargin._guarantees.holdout.losses import missing_values
from softmargin._guarantees.wording import GROUP
from softmargin._runtime.arrays import Floats, Indices

N_HOLDOUTS = 3
FEWEST_UNITS = 4  # of which 30% is one

Split = tuple[Indices, Indices]


@dataclass(frozen=True)
class Groups:
    """`codes` gives each row's position in `names`, which are in the order of first appearance."""

    codes: Indices
    names: Sequence[Any]
    unit: str = GROUP

    @classmethod
    def numbered(cls, codes: Indices, unit: str = GROUP) -> Self:
        return cls(codes, range(int(codes.max()) + 1), unit)

    def one_row_each(self, order: Indices) -> Indices:
        """Each group's first row in `order`: a random one of its rows if the order is random."""
        return order[np.unique(self.codes[order], return_index=True)[1]]

    def row_weights(self) -> Floats:
        """Each row's chance of being the one that is drawn from its group."""
        return 1 / np.bincount(self.codes)[self.codes]


def checked_groups(groups: Any, n_samples: int) -> Groups | None:
    if groups is None:
        return None
    if isinstance(groups, str):
        raise TypeError(f"groups must hold each row's group, not a column's name: X[{groups!r}].")
    values = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    if values.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(
            f"groups needs one entry for each of the {n_samples:,} rows, but has shape "
            f"{values.shape}."
        )
    values = values.reshape(-1)
    if (gaps := missing_values(values)).any():
        raise ValueError(
            f"groups is missing at row {gaps.argmax()}, counting from 0. Every row needs a group."
        )
    places: dict[Any, int] = {}
    codes = [places.setdefault(name, len(places)) for name in values.tolist()]
    return Groups(np.array(codes), list(places))


def generator(random_state: Any) -> Any:
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def holdout_size(n_units: int, unit: str = "row") -> int:
    if (size := 3 * n_units // 10) == 0:
        raise ValueError(f"The data is too small: 30% of {n_units} {unit}s leaves none to test on.")
    return size


def row_splits(n_samples: int, random_state: Any, unit: str = "row") -> list[Split]:
    """Training and held-out rows, drawn without a look at y: the bound does not cover strata."""
    size = holdout_size(n_samples, unit)
    order = generator(random_state).permutation(n_samples)
    parts = [slice(j * size, (j + 1) * size) for j in range(N_HOLDOUTS)]
    return [(np.delete(order, part), order[part]) for part in parts]


def group_splits(groups: Groups, random_state: Any) -> list[Split]:
    """All rows of the training groups against one row of each held-out group.

    Rows of one group are not independent trials, so the others of a held-out group go unused.
    """
    random = generator(random_state)
    by_group = row_splits(len(groups.names), random, groups.unit)
    order = random.permutation(len(groups.codes))
    scored = groups.one_row_each(order)
    return [
        (order[np.isin(groups.codes[order], training)], scored[held_out])
        for training, held_out in by_group
    ]


def fold_numbers(groups: Indices, n_folds: int, labels: Any = None) -> Indices:
    """Deal whole groups to the folds in their order of appearance, one class after another."""
    _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
    order = first_rows.argsort()
    if labels is not None:
        order = order[labels[first_rows[order]].argsort(kind="stable")]
    return order.argsort()[codes] % n_folds
