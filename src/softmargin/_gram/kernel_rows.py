"""Single rows of a kernel matrix, for compiled code that asks for them one at a time.

Rows come in float32, either from a stored matrix or from the data laid out by feature. The
products that check them come in float64.
"""

from typing import NamedTuple

import numpy as np

from softmargin._gram.loops import Formula, finish
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.jit import subroutine

LANES = 16  # lengths are rounded up to a multiple of this, since a vector loop's remainder is slow
PRODUCTS = 0


def read_only(array: Floats, dtype: type = np.float64) -> Floats:
    """One array type, whatever came in: each other type would compile anew."""
    view: Floats = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


NO_MATRIX = read_only(np.empty((0, 0)))
NO_ROUGH_MATRIX = read_only(NO_MATRIX, np.float32)


class RowSource(NamedTuple):
    """Either the `exact` matrix, or the rows `X` with perhaps their `rough` matrix."""

    diagonal: Floats
    lengths: Floats  # the rows that are longest by this measure have the most rounding error
    bias: Floats
    center: Floats  # of the columns
    exact: Floats = NO_MATRIX
    rough: Floats = NO_ROUGH_MATRIX
    X: Floats = NO_MATRIX
    formula: Formula = Formula(0, 0.0)
    norm: int = PRODUCTS  # or the norm in which rows are subtracted
    cost: float = 1.0  # nanoseconds to compute a float32 value

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "RowSource":
        diagonal = matrix.diagonal().astype(np.float64)
        return cls(diagonal, np.abs(diagonal), np.empty(0), np.empty(0), read_only(matrix))


class Panel(NamedTuple):
    """Some rows of X by feature, and room to work. The last feature is an extra one of zeros."""

    by_feature: Floats
    bias: Floats
    center: Floats
    values: Floats  # one row's features,
    places: Indices  # and where each begins in `by_feature`

    @classmethod
    def empty(cls, center: Floats, width: int, dtype: type) -> "Panel":
        n_features = len(center)
        return cls(
            aligned((n_features + 1) * width, dtype),
            np.empty(width, dtype),
            center,
            np.empty(n_features + 4, dtype),
            np.empty(n_features + 4, np.int64),
        )


def aligned(size: int, dtype: type) -> Floats:
    """An empty array that starts on a cache line."""
    array: Floats = np.empty(size + LANES, dtype)
    skip = -array.ctypes.data % 64 // array.itemsize
    return array[skip : skip + size]


@subroutine
def rounded_up(n: int) -> int:
    return (n + LANES - 1) // LANES * LANES


@subroutine
def lay_out(X: Floats, bias: Floats, rows: Indices, panel: Panel) -> None:
    width, n_features = rounded_up(len(rows)), len(panel.center)
    for start in range(0, len(rows), LANES):
        some = rows[start : start + LANES]
        for feature in range(n_features):
            line, center = panel.by_feature[feature * width + start :], panel.center[feature]
            for j in range(len(some)):
                line[j] = X[np.uint64(some[j]), feature] - center
    for j in range(width):
        panel.bias[j] = bias[rows[j]] if j < len(rows) else 0.0
        for feature in range(n_features if j < len(rows) else 0, n_features + 1):
            panel.by_feature[feature * width + j] = 0


@subroutine
def compute_row(
    x: Floats, bias: float, formula: Formula, norm: int, panel: Panel, out: Floats
) -> None:
    """out[j] = k(x, the panel's row j). `out` is as wide as the panel."""
    values, places, width, count = panel.values, panel.places, len(out), 0
    for feature in range(len(x)):  # a product can skip the zeros
        value = x[feature] - panel.center[feature]
        values[np.uint64(count)], places[np.uint64(count)] = value, feature * width
        count += (value != 0) | (norm != PRODUCTS)
    for at in range(count, count + 4):
        values[at], places[at] = 0, len(x) * width
    for j in range(width):
        out[j] = 0
    for at in range(0, count, 4):  # four features a pass, to load and store `out` less often
        a, p = values[at], panel.by_feature[places[at] :]
        b, q = values[at + 1], panel.by_feature[places[at + 1] :]
        c, r = values[at + 2], panel.by_feature[places[at + 2] :]
        d, s = values[at + 3], panel.by_feature[places[at + 3] :]
        if norm == PRODUCTS:
            for j in range(width):
                out[j] = out[j] + a * p[j] + b * q[j] + c * r[j] + d * s[j]
        elif norm == 1:
            for j in range(width):
                out[j] += abs(a - p[j]) + abs(b - q[j]) + (abs(c - r[j]) + abs(d - s[j]))
        else:
            for j in range(width):
                e, f, g, h = a - p[j], b - q[j], c - r[j], d - s[j]
                out[j] = out[j] + e * e + f * f + g * g + h * h
    finish(out, out.dtype.type(bias), panel.bias, formula)


@subroutine
def gather(line: Floats, places: Indices, out: Floats) -> None:
    """out[j] = line[places[j]], and 0 in the rest of `out`."""
    for j in range(len(places)):
        out[j] = line[np.uint64(places[j])]  # unsigned spares the test for a negative index
    for j in range(len(places), len(out)):
        out[j] = 0


@subroutine
def rough_row(source: RowSource, rows: Indices, place: int, panel: Panel, out: Floats) -> None:
    """out[j] = K[rows[place], rows[j]]. With no stored matrix, `panel` must hold `rows`."""
    row = rows[place]
    if len(source.exact):
        gather(source.exact[row], rows, out)
    elif len(source.rough):
        gather(source.rough[row], rows, out)
    else:
        compute_row(source.X[row], source.bias[row], source.formula, source.norm, panel, out)
    out[place] = source.diagonal[row]


@subroutine
def exact_product(
    source: RowSource,
    targets: Indices,
    columns: Indices,
    weights: Floats,
    panel: Panel,
    line: Floats,
    out: Floats,
) -> None:
    """out = K[targets][:, columns] @ weights, in float64. `line` is as wide as `panel`."""
    for i in range(len(targets)):
        out[i] = 0
    for start in range(0, len(columns), len(line)):
        some, factors = columns[start : start + len(line)], weights[start : start + len(line)]
        if not len(source.exact):
            lay_out(source.X, source.bias, some, panel)
        for i in range(len(targets)):
            row = targets[i]
            if len(source.exact):
                gather(source.exact[row], some, line[: len(some)])
            else:
                padded = line[: rounded_up(len(some))]
                x, bias = source.X[row], source.bias[row]
                compute_row(x, bias, source.formula, source.norm, panel, padded)
            even = odd = 0.0
            for j in range(len(some)):
                even, odd = odd, even + line[j] * factors[j]
            out[i] += even + odd
