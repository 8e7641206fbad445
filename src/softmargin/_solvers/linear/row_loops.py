"""Every compiled loop that reads rows.

Rows arrive as `values, columns, starts, bias`: CSR's three arrays, with `columns` and `starts`
None for dense rows, and the value of a constant last feature. Only `_dot`, `_add` and
`_add_squares` tell the layouts apart, and numba compiles the branch that applies.
Positions are unsigned, which spares each access a test for a negative index.
"""

from typing import Any, TypeAlias

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.jit import compiled, inlined
from softmargin._solvers.linear.records import MulticlassLoss, ResidualLoss

Storage: TypeAlias = tuple[Any, Any, Any, float]


@inlined
def _dot(values: Any, columns: Any, starts: Any, bias: float, row: int, w: Floats) -> float:
    total = 0.0
    if values.ndim == 2:
        for j in range(values.shape[1]):
            total += values[np.uint64(row), j] * w[j]
    else:
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * w[columns[k]]
    return total + bias * w[-1]


@inlined
def _add(
    values: Any, columns: Any, starts: Any, bias: float, row: int, factor: float, w: Floats
) -> None:
    if values.ndim == 2:
        for j in range(values.shape[1]):
            w[j] += factor * values[np.uint64(row), j]
    else:
        for k in range(starts[row], starts[row + 1]):
            w[columns[k]] += factor * values[k]
    w[-1] += factor * bias


@inlined
def _add_squares(
    values: Any, columns: Any, starts: Any, bias: float, row: int, factor: float, out: Floats
) -> float:
    """Add the row's squares, times `factor`, to `out`, and return its squared norm."""
    total = bias * bias
    out[-1] += factor * total
    if values.ndim == 2:
        for j in range(values.shape[1]):
            square = np.float64(values[np.uint64(row), j]) ** 2
            out[j] += factor * square
            total += square
    else:
        for k in range(starts[row], starts[row + 1]):
            square = np.float64(values[k]) ** 2
            out[columns[k]] += factor * square
            total += square
    return total


@compiled
def dot(rows: Storage, first: int, last: int, w: Floats, out: Floats) -> None:
    values, columns, starts, bias = rows
    for i in range(first, last):
        out[i] = _dot(values, columns, starts, bias, i, w)


@compiled
def add_rows(rows: Storage, first: int, last: int, factors: Floats, out: Floats) -> None:
    values, columns, starts, bias = rows
    for i in range(first, last):
        if factors[i] != 0:
            _add(values, columns, starts, bias, i, factors[i], out)


@compiled
def add_gram_product(
    rows: Storage, first: int, last: int, weights: Floats, v: Floats, out: Floats
) -> None:
    values, columns, starts, bias = rows
    for i in range(first, last):
        if weights[i] != 0:
            factor = weights[i] * _dot(values, columns, starts, bias, i, v)
            _add(values, columns, starts, bias, i, factor, out)


@compiled
def add_squares(
    rows: Storage, first: int, last: int, weights: Floats, by_row: Floats, by_column: Floats
) -> None:
    values, columns, starts, bias = rows
    for i in range(first, last):
        if weights[i] != 0:
            by_row[i] = _add_squares(values, columns, starts, bias, i, weights[i], by_column)


@compiled
def add_lower_gram(rows: Storage, first: int, last: int, weights: Floats, out: Floats) -> None:
    """For sparse rows with sorted columns. Dense ones go to BLAS."""
    values, columns, starts, bias = rows
    for i in range(first, last):
        if weights[i] != 0:
            for k in range(starts[i], starts[i + 1]):
                column, factor = columns[k], weights[i] * values[k]
                for earlier in range(starts[i], k + np.uint64(1)):
                    out[column, columns[earlier]] += factor * values[earlier]
                out[-1, column] += factor * bias
            out[-1, -1] += weights[i] * bias * bias


@compiled
def sweep_residual_dual(
    rows: Storage,
    order: Indices,
    loss: ResidualLoss,
    norms: Floats,
    beta: Floats,
    w: Floats,
    active: Mask,
    shrink_beyond: float,
) -> float:
    """Optimize each multiplier in turn, keeping w = Xᵀβ, and return the worst violation met.

    A multiplier held at a limit by more than `shrink_beyond` is no longer `active` (shrinking).
    """
    values, columns, starts, bias = rows
    targets, costs, epsilon, squared, one_sided, _ = loss
    worst = 0.0
    for i in order:
        ridge, cap = (0.5 / costs[i], np.inf) if squared else (0.0, costs[i])
        low = 0.0 if one_sided and targets[i] > 0 else -cap
        high = 0.0 if one_sided and targets[i] < 0 else cap
        old = beta[i]
        pull = targets[i] - _dot(values, columns, starts, bias, i, w) - ridge * old
        up = pull - (epsilon if old >= 0 else -epsilon) if old < high else -np.inf
        down = -pull - (epsilon if old <= 0 else -epsilon) if old > low else -np.inf
        violation = max(up, down)
        if violation < -shrink_beyond:
            active[i] = False
        elif violation > 0:
            worst = max(worst, violation)
            curvature = norms[i] + ridge  # at 0 the step is infinite, and ends at a limit
            if up > 0:
                new = min(old + up / curvature, high if old >= 0 or epsilon == 0 else 0.0)
            else:
                new = max(old - down / curvature, low if old <= 0 or epsilon == 0 else 0.0)
            beta[i] = new
            _add(values, columns, starts, bias, i, new - old, w)
    return worst


@inlined
def _project(point: Floats, size: int, own: int, cost: float) -> int:
    """Move point[:size] to the nearest β with sum 0, β[own] ≤ cost and the others ≤ 0.

    Returns how many entries end below their limits. This is Michelot's method for a simplex.
    """
    shift, edge, held, n_free = np.inf, np.inf, 0.0, size + 1
    while n_free > 1:
        total, limits, count = 0.0, 0.0, 0
        for m in range(size):
            limit = cost if m == own else 0.0
            free = point[m] - limit < shift
            total += point[m] if free else 0.0
            limits += 0.0 if free else limit
            count += free
        if count == 0 or count >= n_free:
            break
        shift, edge, held, n_free = (total + limits) / count, shift, limits, count
    for m in range(size):
        limit = cost if m == own else 0.0
        # A lone free entry is set exactly, so that it cannot drift off its vertex.
        moved = -held if n_free == 1 else min(point[m] - shift, limit)
        point[m] = moved if point[m] - limit < edge else limit
    return n_free


@compiled
def project_along(
    loss: MulticlassLoss, points: Floats, shifts: Floats, step: float, beta: Floats
) -> tuple[float, float]:
    """Project each row of points − step · costs · shifts into `beta`.

    Returns −Σ β · shifts and its derivative by `step`.
    """
    labels, costs, n_classes, _ = loss
    point, first, second = np.empty(n_classes), 0.0, 0.0
    for i in range(len(points)):
        for m in range(n_classes):
            point[m] = points[i, m] - step * costs[i] * shifts[i, m]
        n_free = _project(point, n_classes, labels[i], costs[i])
        total = squares = 0.0
        for m in range(n_classes):
            beta[i, m] = point[m]
            first -= point[m] * shifts[i, m]
            if n_free > 1 and point[m] < (costs[i] if m == labels[i] else 0.0):
                total += shifts[i, m]
                squares += shifts[i, m] ** 2
        second += costs[i] * (squares - total**2 / n_free)
    return first, second


@compiled
def sweep_multiclass_dual(
    rows: Storage,
    order: Indices,
    loss: MulticlassLoss,
    norms: Floats,
    beta: Floats,
    w: Floats,
    active: Mask,
    shrink_beyond: float,
) -> float:
    """As `sweep_residual_dual`, with a multiplier for each row and class."""
    values, columns, starts, bias = rows
    labels, costs, n_classes, _ = loss
    classes = np.empty(n_classes, np.int64)
    augmented, point = np.empty(n_classes), np.empty(n_classes)
    worst = 0.0
    for i in order:
        size, own, highest, lowest_free = 0, -1, -np.inf, np.inf
        for m in range(n_classes):
            if active[i, m]:
                score = _dot(values, columns, starts, bias, i, w[m]) + (m != labels[i])
                highest = max(highest, score)
                if beta[i, m] < (costs[i] if m == labels[i] else 0.0):
                    lowest_free = min(lowest_free, score)
                own = size if m == labels[i] else own
                classes[size], augmented[size] = m, score
                size += 1
        if highest > lowest_free:
            worst = max(worst, highest - lowest_free)
            reach = 1 / norms[i] if norms[i] > 0 else 2 * costs[i]
            for k in range(size):
                point[k] = beta[i, classes[k]] + reach * (highest - augmented[k])
            _project(point, size, own, costs[i])
            for k in range(size):
                m = classes[k]
                if point[k] != beta[i, m]:
                    _add(values, columns, starts, bias, i, point[k] - beta[i, m], w[m])
                    beta[i, m] = point[k]
        # The row's own class stays while any other does, since it carries the limit of their sum.
        n_active = size
        for k in range(size):
            if augmented[k] < lowest_free - shrink_beyond:
                n_active -= 1
                active[i, classes[k]] = k == own
        if n_active <= 1:
            active[i] = False
    return worst


@compiled
def sweep_lasso(
    rows: Storage, order: Indices, norms: Floats, gradient: Floats, x: Floats, image: Floats
) -> float:
    """One pass on gradientᵀd + ½‖Md‖² + ‖x‖₁, where x has moved by d and `rows` are M's columns.

    Keeps `image` = Md, and returns the worst violation met.
    """
    values, columns, starts, bias = rows
    worst = 0.0
    for j in order:
        slope, old = gradient[j] + _dot(values, columns, starts, bias, j, image), x[j]
        worst = max(worst, abs(slope + np.sign(old)) if old != 0 else abs(slope) - 1)
        pull = norms[j] * old - slope
        x[j] = (pull - np.sign(pull)) / norms[j] if abs(pull) > 1 else 0.0
        if x[j] != old:
            _add(values, columns, starts, bias, j, x[j] - old, image)
    return worst
