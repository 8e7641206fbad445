"""Rows that lie on the straight line between two others of their class, as SMOTE makes them.

Chawla, Bowyer, Hall and Kegelmeyer, "SMOTE: Synthetic Minority Over-sampling Technique" (2002).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from softmargin._guarantees.dependence.neighbors import Neighborhoods, Space
from softmargin._guarantees.dependence.subjects import components
from softmargin._runtime.arrays import Floats, Indices, Mask

# How far from straight, in radians. The wider angles allow for values that were rounded.
_ANGLES = (0.06, 0.02, 3e-3, 3e-4, 1e-5)
# By chance, angles up to this many times wider are at least twice as common.
_WIDER = 3
_FEWEST, _MANY = 6, 0.08
# In place of an angle: off the line by no more than rounding to whole numbers explains.
_ROUNDED, _MANY_ROUNDED = np.inf, 0.25
# Points of a grid often line up. Steps of this many grid units, in several columns, do not.
_LONG_STEP, _SEVERAL = 8, 4
# So do rows that nearly share a value, such as a fare. A column must have this share of a step.
_OFF_AXIS = 0.05


def straight_angle(space: Space, classes: Sequence[Neighborhoods]) -> float | None:
    """The angle within which many rows of a class lie between two others, if there is one."""
    if space.table.is_sparse:
        return None
    units = _grid_units(space)
    cosines = [_cosines(space, near, units) for near in classes]
    # The rows of a line or a curve all lie between others, in every class.
    if all(np.median(np.abs(each[:, 0, 1:])) > 0.99 for each in cosines):
        return None
    # In a plane, a value that many rows share is a line too, so only exact lines count there.
    for angle in _ANGLES if len(units) > 2 else _ANGLES[-2:]:
        shares = [(each < -np.cos(angle)).any(axis=(1, 2)).mean() for each in cosines]
        # In few columns, rounded values line up by chance, but then in the largest class too.
        if len(units) <= _SEVERAL and min(shares) > max(shares) / _WIDER:
            continue
        for each, share in zip(cosines, shares, strict=True):
            is_straight, n_between = each < -np.cos(angle), share * len(each)
            n_nearly = np.count_nonzero(each < -np.cos(_WIDER * angle)) - is_straight.sum()
            if n_between >= max(_FEWEST, _MANY * len(each)) and is_straight.sum() > 2 * n_nearly:
                return angle
    if len(units) > _SEVERAL:
        shares = [
            _are_between(space, near, units, _ROUNDED).any(axis=(1, 2)).mean() for near in classes
        ]
        if max(shares) >= max(_MANY_ROUNDED, 2 * _WIDER * min(shares)):
            return _ROUNDED
    return None


def _grid_units(space: Space) -> Floats:
    """Each column's smallest step."""
    sample = space.table.sample[:, space.columns]
    with np.errstate(invalid="ignore"):
        steps = np.diff(np.sort(sample, axis=0), axis=0) / space.scale
    return np.where(steps > 0, steps, np.inf).min(axis=0)


def _are_between(space: Space, near: Neighborhoods, units: Floats, angle: float) -> Mask:
    """For each row and each pair of its neighbors, whether the row lies between them."""
    if angle != _ROUNDED:
        return _cosines(space, near, units) < -np.cos(angle)
    steps = _steps(space, near) / units
    products = steps @ steps.transpose(0, 2, 1)
    squares = np.einsum("ijj->ij", products)
    first, second = squares[:, :, None], squares[:, None, :]
    off_line = (first * second - products**2) / np.maximum(first + second - 2 * products, 1e-300)
    rounding = len(units) / 6  # the square distance to expect if all three rows were rounded
    return (products < 0) & (off_line <= rounding) & (np.minimum(first, second) >= 16 * rounding)


def _steps(space: Space, near: Neighborhoods) -> Floats:
    ends = space.points(near.neighbors.ravel()).reshape(*near.neighbors.shape, -1)
    return np.asarray(ends - space.points(near.rows)[:, None])


def _cosines(space: Space, near: Neighborhoods, units: Floats) -> Floats:
    """Of the angle at each row between each pair of its neighbors; 0 where that shows nothing."""
    steps = _steps(space, near)
    lengths = np.maximum(np.linalg.norm(steps, axis=2), 1e-300)
    is_long = np.abs(steps) >= np.maximum(_LONG_STEP * units, _OFF_AXIS * lengths[..., None])
    is_telling = is_long.sum(axis=2) >= min(_SEVERAL, len(units))
    steps *= (is_telling / lengths)[..., None]
    return steps @ steps.transpose(0, 2, 1)


@dataclass(frozen=True)
class Interpolated:
    """`is_made` marks the interpolated rows. Each lies on a `line`, and `ends` are on `lines`."""

    is_made: Mask
    line: Indices
    ends: Indices
    lines: Indices

    @classmethod
    def find(cls, space: Space, everyone: Iterable[Neighborhoods], angle: float) -> Self:
        units, n, made, others = _grid_units(space), len(space.table), [], []
        for near in everyone:
            row, neighbor = np.nonzero(_are_between(space, near, units, angle).any(axis=2))
            made.append(near.rows[row])
            others.append(near.neighbors[row, neighbor])
        first, second = np.concatenate(made), np.concatenate(others)
        is_made = np.isin(np.arange(n), first)
        is_inner = is_made[second]
        line = components(first[is_inner], second[is_inner], n)
        return cls(is_made, line, second[~is_inner], line[first[~is_inner]])

    def among(self, rows: Indices) -> Self:
        """The same, numbered by place in the ascending `rows`, which hold all those searched."""
        ends = rows.searchsorted(self.ends)
        return type(self)(self.is_made[rows], self.line[rows], ends, self.lines)

    def made_without(self, rows: Indices) -> Indices:
        """The interpolated rows whose ends are known, and are none of these."""
        clean = np.setdiff1d(self.lines, self.lines[np.isin(self.ends, rows)])
        return np.flatnonzero(self.is_made & np.isin(self.line, clean))
