"""Which variables to optimize next, and which to set aside."""

from typing import NamedTuple

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.jit import compiled_in_place
from softmargin._solvers.qp.iterate import Iterate
from softmargin._solvers.qp.program import scattered


class Violations(NamedTuple):
    """How far each active variable is from optimal, against the worst partner in its group."""

    rising: Floats  # −inf at the upper limit
    falling: Floats  # −inf at the lower limit
    worst: float
    worst_pair: Indices  # places in the active list
    levels: Floats  # of each group, roughly

    @property
    def unsettled(self) -> Mask:
        return np.maximum(self.rising, self.falling) >= 0


@compiled_in_place
def scan(
    active: Indices,
    edges: Indices,
    beta: Floats,
    residual: Floats,
    lower: Floats,
    upper: Floats,
    rising: Floats,
    falling: Floats,
    levels: Floats,
) -> tuple[float, int, int]:
    """Fills the last three arguments; returns the worst violation and its pair."""
    worst, worst_high, worst_low = 0.0, 0, 0
    for group in range(len(levels)):
        top, bottom, high, low = -np.inf, -np.inf, 0, 0
        for k in range(edges[group], edges[group + 1]):
            v = active[k]
            rising[k] = residual[v] if beta[v] < upper[v] else -np.inf
            falling[k] = -residual[v] if beta[v] > lower[v] else -np.inf
            if rising[k] > top:
                top, high = rising[k], k
            if falling[k] > bottom:
                bottom, low = falling[k], k
        for k in range(edges[group], edges[group + 1]):
            rising[k] += bottom
            falling[k] += top
        if top + bottom > -np.inf:
            levels[group] = (top - bottom) / 2
        if top + bottom > worst:
            worst, worst_high, worst_low = top + bottom, high, low
    return worst, worst_high, worst_low


def violations(iterate: Iterate) -> Violations:
    program, active = iterate.program, iterate.active
    edges = active.searchsorted(program.edges)
    (rising, falling), levels = np.empty((2, len(active))), np.zeros(len(program.sums))
    worst, high, low = scan(
        active,
        edges,
        iterate.beta,
        iterate.residual,
        program.lower,
        program.upper,
        rising,
        falling,
        levels,
    )
    return Violations(rising, falling, worst, np.array([high, low]), levels)


class BlockChooser:
    """Keeps the last block's newest free variables, which damps oscillation, and fills up with
    the worst violators of each direction."""

    def __init__(self, iterate: Iterate) -> None:
        self._iterate = iterate
        self._age = np.zeros(len(iterate.beta), np.int64)
        self.last: Indices = np.arange(0)

    def next(self, found: Violations, size: int, max_kept: int) -> Indices:
        active = self._iterate.active
        if len(active) <= size:
            self.last = active
            return active
        kept = self._iterate.free(self.last)
        if len(kept) > max_kept:
            kept = kept[self._age[kept].argpartition(max_kept)[:max_kept]]
        chosen = np.zeros(len(active), bool)
        chosen[active.searchsorted(kept)] = True
        n_new = max(1, (size - len(kept)) // 2)
        for violation in (found.rising, found.falling):
            candidates = np.flatnonzero((violation > -np.inf) & ~chosen)
            if len(candidates) > n_new:
                scores = violation[candidates]
                if len(self.last) == 0:  # a cold start is all ties, and neighbors tend to be alike
                    scores += 1e-9 * found.worst * scattered(len(scores))
                candidates = candidates[scores.argpartition(-n_new)[-n_new:]]
            chosen[candidates] = True
        chosen[found.worst_pair] = True
        self.last, ages = active[chosen], self._age[kept] + 1
        self._age[self.last] = 0
        self._age[kept] = ages
        return self.last
