"""Near twins: rows with a few others much nearer than the next, as replicates have.

Among independent rows, k·log(d[k+1] / d[k]) is exponential with the same mean for every k, where
d[k] is the distance to the k-th neighbor. A gap far above that mean ends a set of twins.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np
from scipy.special import betainc

from softmargin._guarantees.dependence.neighbors import Neighborhoods
from softmargin._guarantees.dependence.subjects import components
from softmargin._runtime.arrays import Indices, Mask

# A gap stands out at 4.5 + 2·log(k) times the mean, which some 4% of independent rows reach.
_OUTSTANDING, _BY_CHANCE, _UNLIKELY, _MANY = 4.5, 0.08, 1e-3, 0.2
_MOST, _MOST_OF_A_CLASS = 0.5, 0.7
# A gap of half that size is faint. A fifth of independent rows have one, and far more of texts.
_FAINT, _MOST_FAINTLY = _OUTSTANDING / 2, 0.6
# On a grid, distances tie and then jump, by √2 at first.
_LEAST_RATIO, _LEAST_RATIO_ON_A_GRID = 1.1, 1.9
# A few large clusters are more likely kinds of row than subjects.
_FEWEST_SETS = 8
_MOST_SHARING = 4


class Twins(IntEnum):
    """How many rows have twins. Real tables and texts often have some."""

    FEW = 0
    SOME = 1
    MOST = 2


def how_many_twins(classes: Sequence[Neighborhoods], *, is_sparse: bool) -> Twins:
    """In all, or in one class."""
    marks = []
    for near in classes:
        # In many dimensions, one row near the center can be the nearest of all the others.
        _, nearest, n_sharing = np.unique(
            near.neighbors[:, 0], return_inverse=True, return_counts=True
        )
        marks.append((_n_twins(near, _OUTSTANDING) > 0) & (n_sharing[nearest] <= _MOST_SHARING))
    everyone = np.concatenate(marks)
    if not any(map(_are_many, [*marks, everyone])):
        return Twins.FEW
    are_most = everyone.mean() >= _MOST or max(map(np.mean, marks)) >= _MOST_OF_A_CLASS
    faint = np.concatenate([_n_twins(near, _FAINT) > 0 for near in classes])
    are_most |= not is_sparse and faint.mean() >= _MOST_FAINTLY
    return Twins.MOST if are_most else Twins.SOME


def _are_many(marks: Mask) -> bool:
    """Twins mark each other, so the rows count as half as many trials."""
    hits, n = marks.sum() / 2, len(marks) / 2
    return bool(hits >= _MANY * n and betainc(hits, n - hits + 1, _BY_CHANCE) < _UNLIKELY)


def _n_twins(near: Neighborhoods, outstanding: float) -> Indices:
    ratios = near.distances[:, 1:] / near.distances[:, :-1]
    k = np.arange(1, ratios.shape[1] + 1)
    gaps = k * np.log(ratios)
    usual = np.maximum((gaps.sum(axis=1, keepdims=True) - gaps) / (len(k) - 1), 1e-9)
    is_on_grid = (ratios < 1 + 1e-9).mean(axis=1, keepdims=True) > 0.2
    is_wide = ratios > np.where(is_on_grid, _LEAST_RATIO_ON_A_GRID, _LEAST_RATIO)
    # Rows of one age in whole years are also apart from those of the next.
    is_wide &= near.distances[:, 1:] > _LEAST_RATIO_ON_A_GRID * near.grain
    scores = gaps / usual / (outstanding + 2 * np.log(k))
    scores *= is_wide & (k * _FEWEST_SETS <= near.n_in_class)
    return np.where(scores.max(axis=1) > 1, scores.argmax(axis=1) + 1, 0)


def twin_groups(everyone: Iterable[Neighborhoods], n_rows: int) -> Indices:
    """A number for each row, equal for twins. As twins are known to exist, a faint gap will do."""
    firsts, seconds = [], []
    for near in everyone:
        is_twin = np.arange(near.neighbors.shape[1]) < _n_twins(near, _FAINT)[:, None]
        firsts.append(near.rows[is_twin.nonzero()[0]])
        seconds.append(near.neighbors[is_twin])
    first, second = np.concatenate(firsts), np.concatenate(seconds)
    is_mutual = np.isin(first * n_rows + second, second * n_rows + first)
    return components(first[is_mutual], second[is_mutual], n_rows)
