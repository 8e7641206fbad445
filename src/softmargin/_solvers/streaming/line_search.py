"""The best length of a step, from sums gathered while its end point is evaluated.

Along the step the loss's slope is a + b·t, where a and b change as rows cross the margin. A table
holds those changes between the points of a fixed grid, so that tables add over rows.
"""

import numpy as np

from softmargin._runtime.arrays import Floats, Mask

_GRID = np.append(0.0, np.geomspace(2.0**-32, 1, 129))


def empty_table(n_machines: int) -> Floats:
    return np.zeros((2, len(_GRID), n_machines))


def table(
    errors: Floats, slopes: Floats, curvatures: Floats, was_active: Mask, is_active: Mask
) -> Floats:
    """For rows whose errors go from `errors` to `errors + slopes`."""
    changes = empty_table(errors.shape[1])
    terms = curvatures * slopes * np.array([errors, slopes])
    changes[:, 0] = (terms * was_active).sum(axis=1)
    rows, machines = crossing = np.nonzero(was_active != is_active)
    if len(rows):
        places = _GRID.searchsorted(-errors[crossing] / slopes[crossing]).clip(1, len(_GRID) - 1)
        signed = np.where(is_active[crossing], 1, -1) * terms[:, rows, machines]
        for change, values in zip(changes, signed, strict=True):
            np.add.at(change, (places, machines), values)
    return changes


def best_lengths(changes: Floats, slope: Floats, curvature: Floats) -> Floats:
    """For each machine, the minimum over [0, 1]. The penalty's slope is slope + curvature·t."""
    a, b = changes[0].cumsum(axis=0) + slope, changes[1].cumsum(axis=0) + curvature
    lengths = np.ones(len(slope))
    for machine, slopes in enumerate((a + b * _GRID[:, None]).T):
        if slopes[0] >= 0:
            lengths[machine] = 0
        elif (slopes > 0).any():
            right = int((slopes > 0).argmax())
            ends = slice(right - 1, right + 1)
            low, high = _GRID[ends]
            with np.errstate(divide="ignore", invalid="ignore"):
                roots = -a[ends, machine] / b[ends, machine]
            roots = roots[(low <= roots) & (roots <= high)]
            lengths[machine] = min(roots, default=np.interp(0, slopes[ends], (low, high)))
    return lengths
