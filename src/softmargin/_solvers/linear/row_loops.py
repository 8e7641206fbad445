"""Every compiled loop that reads rows.

Rows arrive as `values, columns, starts, bias`: CSR's three arrays, with `columns` and `starts`
None for dense rows, and the value of a constant last feature. Only `_dot`, `_add` and
`_add_squares` tell the layouts apart, and numba compiles the branch that applies.
Positions are unsigned, which spares each access a test for a negative index.
"""

from typing import Any, TypeAlias

import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import compiled
from softmargin._solvers.linear.records import MulticlassLoss, ResidualLoss

Storage: TypeAlias = tuple[Any, Any, Any, float]


@compiled
def _dot(values: Any, columns: Any, starts: Any, bias: float, row: int, w: Floats) -> float:
    total = 0.0
    if columns is None:
        for j in range(values.shape[1]):
            total += values[np.uint64(row), j] * w[j]
    else:
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * w[columns[k]]
    return total + bias * w[-1]


@compiled
def _add(
    values: Any, columns: Any, starts: Any, bias: float, row: int, factor: float, w: Floats
) -> None:
    if columns is None:
        for j in range(values.shape[1]):
            w[j] += factor * values[np.uint64(row), j]
    else:
        for k in range(starts[row], starts[row + 1]):
            w[columns[k]] += factor * values[k]
    w[-1] += factor * bias


@compiled
def _add_squares(
    values: Any, columns: Any, starts: Any, bias: float, row: int, factor: float, out: Floats
) -> float:
    """Add the row's squares, times `factor`, to `out`, and return its squared norm."""
    total = bias * bias
    out[-1] += factor * total
    if columns is None:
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
    shrink_beyond: float,
) -> float:
    """Optimize each multiplier in turn, keeping w = Xᵀβ, and return the worst violation met.

    A row held at a limit by more than `shrink_beyond` is struck from `order` with a -1.
    """
    values, columns, starts, bias = rows
    targets, costs, epsilon, squared, one_sided, _ = loss
    worst = 0.0
    for position in range(len(order)):
        i = order[position]
        ridge, cap = (0.5 / costs[i], np.inf) if squared else (0.0, costs[i])
        low = 0.0 if one_sided and targets[i] > 0 else -cap
        high = 0.0 if one_sided and targets[i] < 0 else cap
        old = beta[i]
        pull = targets[i] - _dot(values, columns, starts, bias, i, w) - ridge * old
        up = pull - (epsilon if old >= 0 else -epsilon) if old < high else -np.inf
        down = -pull - (epsilon if old <= 0 else -epsilon) if old > low else -np.inf
        violation = max(up, down)
        if violation < -shrink_beyond:
            order[position] = -1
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


@compiled
def _project(point: Floats, label: int, cost: float, out: Floats) -> None:
    """The nearest β with sum 0, β[label] ≤ cost and the others ≤ 0, by Michelot's method."""
    shift, n_free, held = np.inf, len(point) + 1, 0.0
    while True:
        total, count, limits = 0.0, 0, 0.0
        for m in range(len(point)):
            limit = cost if m == label else 0.0
            if point[m] - limit < shift:
                total += point[m]
                count += 1
            else:
                limits += limit
        if count == 0 or count >= n_free:
            break
        edge, n_free, held = shift, count, limits
        shift = (total + held) / count
    for m in range(len(point)):
        limit = cost if m == label else 0.0
        if n_free > len(point) or point[m] - limit >= edge:
            out[m] = limit
        else:  # a lone free entry is set exactly, so that it cannot drift off a vertex
            out[m] = -held if n_free == 1 else min(point[m] - shift, limit)


@compiled
def project_each(points: Floats, labels: Indices, costs: Floats) -> Floats:
    out = np.zeros(points.shape)
    for i in range(len(points)):
        if costs[i] != 0:
            _project(points[i], labels[i], costs[i], out[i])
    return out


@compiled
def sweep_multiclass_dual(
    rows: Storage,
    order: Indices,
    loss: MulticlassLoss,
    norms: Floats,
    beta: Floats,
    w: Floats,
    shrink_beyond: float,
) -> float:
    """As `sweep_residual_dual`, with a multiplier for each row and class."""
    values, columns, starts, bias = rows
    labels, costs, n_classes = loss
    bids, point, new = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    worst = 0.0
    for position in range(len(order)):
        i = order[position]
        lowest_free, highest_free, highest_held, n_free = np.inf, -np.inf, -np.inf, 0
        for m in range(n_classes):
            bids[m] = _dot(values, columns, starts, bias, i, w[m]) + (m != labels[i])
            if beta[i, m] < (costs[i] if m == labels[i] else 0.0):
                lowest_free, highest_free = min(lowest_free, bids[m]), max(highest_free, bids[m])
                n_free += 1
            else:
                highest_held = max(highest_held, bids[m])
        highest = max(highest_free, highest_held)
        if n_free == 1 and lowest_free - highest_held > shrink_beyond:
            order[position] = -1
        elif highest > lowest_free:
            worst = max(worst, highest - lowest_free)
            reach = 1 / norms[i] if norms[i] > 0 else 2 * costs[i]
            for m in range(n_classes):
                point[m] = beta[i, m] + reach * (highest - bids[m])
            _project(point, labels[i], costs[i], new)
            for m in range(n_classes):
                if new[m] != beta[i, m]:
                    _add(values, columns, starts, bias, i, new[m] - beta[i, m], w[m])
                    beta[i, m] = new[m]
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
