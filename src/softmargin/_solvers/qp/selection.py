"""Which variables to optimize next, and which to set aside."""

from typing import NamedTuple

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.jit import compiled_in_order
from softmargin._solvers.qp.program import QuadraticProgram, scattered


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


@compiled_in_order
def _scan(
    active: Indices, edges: Indices, beta: Floats, residual: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Floats, float, int, int, Floats]:
    rising, falling = np.empty(len(active)), np.empty(len(active))
    levels = np.zeros(len(edges) - 1)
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
    return rising, falling, worst, worst_high, worst_low, levels


def violations(
    program: QuadraticProgram, active: Indices, beta: Floats, residual: Floats
) -> Violations:
    edges = active.searchsorted(program.edges)
    rising, falling, worst, high, low, levels = _scan(
        active, edges, beta, residual, program.lower, program.upper
    )
    return Violations(rising, falling, worst, np.array([high, low]), levels)


def next_block(active: Indices, found: Violations, kept: Indices, size: int) -> Indices:
    """The `kept` variables, filled up to about `size` with the worst violators of each direction."""
    chosen = np.zeros(len(active), bool)
    chosen[active.searchsorted(kept)] = True
    n_new = max(1, (size - len(kept)) // 2)
    for violation in (found.rising, found.falling):
        candidates = np.flatnonzero((violation > -np.inf) & ~chosen)
        if len(candidates) > n_new:
            scores = violation[candidates]
            if len(kept) == 0:  # a cold start is all ties, and neighboring rows tend to be alike
                scores += 1e-9 * found.worst * scattered(len(scores))
            candidates = candidates[scores.argpartition(-n_new)[-n_new:]]
        chosen[candidates] = True
    chosen[found.worst_pair] = True
    return active[chosen]
