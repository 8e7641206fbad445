"""Sequential minimal optimization inside one block.

Pairs are chosen as in Fan, Chen and Lin, "Working Set Selection Using Second Order Information
for Training Support Vector Machines". Residuals are kept at the matrix's precision, since they
only steer the block; coefficients are always float64.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import compiled_in_order

MAX_BLOCK = 4096
RUNAWAY = 1e90
_INDEX_BITS = MAX_BLOCK - 1


def _key(value: Any, index: int) -> Any:
    """An integer ordered like `value` that ends in `index`: a maximum of these vectorises."""
    raise TypeError("Only compiled code can call this.")


@overload(_key)
def _compile_key(value: Any, index: Any) -> Any:
    real: Any = np.float32 if value == types.float32 else np.float64
    whole: Any = np.int32 if value == types.float32 else np.int64
    magnitude_bits = np.iinfo(whole).max

    def key(value: Any, index: Any) -> Any:
        bits = real(value).view(whole)
        # numba widens integers at every operation; the casts keep the vector lanes narrow.
        flip = whole(magnitude_bits) if bits < 0 else whole(0)
        return whole(whole(whole(bits ^ flip) & ~_INDEX_BITS) | whole(index))

    return key


@compiled_in_order
def _update_and_find_extremes(
    residual: Floats, step: Any, up: Floats, down: Floats, no_rise: Floats, no_fall: Floats
) -> tuple[int, int]:
    """Apply a step; return the highest residual that can rise and the lowest that can fall."""
    highest = lowest = _key(residual.dtype.type(-np.inf), 0)
    for k in range(len(residual)):
        value = residual[k] - step * (up[k] - down[k])
        residual[k] = value
        highest = max(highest, _key(value - no_rise[k], k))
        lowest = max(lowest, _key(-value - no_fall[k], k))
    return highest & _INDEX_BITS, lowest & _INDEX_BITS


@compiled_in_order
def _best_partner(
    i: int, row: Floats, residual: Floats, diagonal: Floats, no_fall: Floats, flattest: Any
) -> int:
    """The variable whose fall, paired with the rise of i, lowers the objective most."""
    best, top, own = _key(residual.dtype.type(-np.inf), 0), residual[i], diagonal[i]
    for k in range(len(residual)):
        slope = top - residual[k] - no_fall[k]
        curvature = own + diagonal[k] - (row[k] + row[k])
        curvature = curvature if curvature > flattest else flattest
        best = max(best, _key(slope * abs(slope) / curvature, k))
    return best & _INDEX_BITS


@compiled_in_order
def solve_block(
    matrix: Floats,
    beta: Floats,
    residual: Floats,
    lower: Floats,
    upper: Floats,
    edges: Indices,
    tol: float,
    max_steps: int,
) -> int:
    """Improve `beta` in place until no pair in a group violates by over `tol`; return the steps."""
    real = matrix.dtype.type
    diagonal, no_rise, no_fall = residual.copy(), residual.copy(), residual.copy()
    tiny: Any = max(1e-100, 1e8 * np.finfo(real).tiny)
    for k in range(len(beta)):
        diagonal[k] = matrix[k, k]
        no_rise[k] = 0.0 if beta[k] < upper[k] else np.inf
        no_fall[k] = 0.0 if beta[k] > lower[k] else np.inf

    i, j, step = 0, 0, 0.0
    for n_steps in range(max_steps):
        up, down = matrix[i], matrix[j]
        violation, first, end = tol, 0, 0
        for group in range(len(edges) - 1):
            a, b = edges[group], edges[group + 1]
            if a == b:
                continue
            high, low = _update_and_find_extremes(
                residual[a:b], real(step), up[a:b], down[a:b], no_rise[a:b], no_fall[a:b]
            )
            gap = residual[a + high] - no_rise[a + high] - residual[a + low] - no_fall[a + low]
            if gap > violation:
                violation, i, first, end = gap, a + high, a, b
        if end == 0:
            return n_steps

        part = slice(first, end)
        flattest: Any = max(tiny, 4 * np.finfo(real).eps * abs(diagonal[i]))
        j = first + _best_partner(
            i - first,
            matrix[i, part],
            residual[part],
            diagonal[part],
            no_fall[part],
            real(flattest),
        )
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * matrix[i, j], flattest)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min((residual[i] - residual[j]) / curvature, room_i, room_j)
        if not step > 0:
            return n_steps
        # Land on a limit exactly: rounding must not leave a variable all but there.
        beta[i] = upper[i] if step >= room_i * (1 - 1e-14) else beta[i] + step
        beta[j] = lower[j] if step >= room_j * (1 - 1e-14) else beta[j] - step
        if step > RUNAWAY:
            return n_steps + 1
        for k in (i, j):
            no_rise[k] = 0.0 if beta[k] < upper[k] else np.inf
            no_fall[k] = 0.0 if beta[k] > lower[k] else np.inf
    return max_steps
