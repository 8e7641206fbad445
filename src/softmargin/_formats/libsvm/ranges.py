"""svm-scale's work: each feature's range, the file that keeps them, and the scaled rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from softmargin._formats.libsvm.record import LARGEST_WHOLE
from softmargin._formats.libsvm.rows import Examples, lines_of, naming
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._tables.cells.values import numbers, shown
from softmargin._tables.formats.text import read_text

_VALUES_AT_ONCE = 1 << 18


class TargetRange(NamedTuple):
    lower: float
    upper: float
    minimum: float
    maximum: float


@dataclass(frozen=True)
class Ranges:
    """Each listed feature's minimum goes to `lower` and its maximum to `upper`; others are dropped.

    `indices` ascend, and no minimum equals its maximum.
    """

    indices: Indices
    minima: Floats
    maxima: Floats
    lower: float = -1.0
    upper: float = 1.0
    target: TargetRange | None = None


def ranges_of(rows: Rows, lower: float, upper: float) -> Ranges:
    entries = pl.DataFrame({"index": rows.indices, "value": rows.data}).group_by("index")
    value = pl.col("value")
    found = entries.agg(pl.len(), least=value.min(), most=value.max()).sort("index")
    indices, counts, minima, maxima = (column.to_numpy() for column in found)
    has_zeros = counts < rows.shape[0]
    minima = np.where(has_zeros, np.minimum(minima, 0), minima)
    maxima = np.where(has_zeros, np.maximum(maxima, 0), maxima)
    varies = minima != maxima
    return Ranges(indices[varies], minima[varies], maxima[varies], lower, upper)


def range_text(ranges: Ranges) -> str:
    lines = []
    if ranges.target is not None:
        lines += ["y", "{:.17g} {:.17g}\n{:.17g} {:.17g}".format(*ranges.target)]
    lines += ["x", f"{ranges.lower:.17g} {ranges.upper:.17g}"]
    features = zip(ranges.indices, ranges.minima, ranges.maxima, strict=True)
    lines += [f"{index} {least:.17g} {most:.17g}" for index, least, most in features]
    return "\n".join(lines) + "\n"


def read_ranges(path: Path) -> tuple[Ranges, list[str]]:
    with naming(path):
        text = read_text(path, as_ended=True)
        ranges, notes = parse_ranges(text), []
    if text.rpartition("\n")[2].strip():
        notes.append(f"{path} does not end with a line break. Check that it was not cut short.")
    return ranges, notes


def parse_ranges(text: str) -> Ranges:
    split = (line.partition("#")[0].split() for line in text.split("\n"))
    lines = [(number, words) for number, words in enumerate(split, start=1) if words]
    target = None
    if lines and lines[0][1] == ["y"]:
        limits = _limits(lines[1:2])
        least, most = _table(lines[2:3], 2, "the labels' minimum and maximum")[0].tolist()
        _require(lines[2:3], least <= most, "the minimum is above the maximum")
        target, lines = TargetRange(*limits, least, most), lines[3:]
    if not lines:
        raise ValueError("the file ends before its line x: it was cut short.")
    _require(lines, lines[0][1] == ["x"], "x was due here. Is this a file from svm-scale -s?", "")
    limits, lines = _limits(lines[1:2]), lines[2:]
    table = _table(lines, 3, "an index, a minimum and a maximum") if lines else np.zeros((0, 3))
    indices, minima, maxima = table.T
    is_index = (indices == np.floor(indices)) & (indices >= 0) & (indices <= LARGEST_WHOLE)
    _require(lines, is_index, f"the index is not a whole number from 0 to {LARGEST_WHOLE:,}")
    _require(lines, pl.Series(indices).is_first_distinct().to_numpy(), "the index is given twice")
    _require(lines, minima <= maxima, "the minimum is above the maximum")
    kept = indices.argsort()
    kept = kept[minima[kept] != maxima[kept]]
    return Ranges(indices[kept].astype(np.int64), minima[kept], maxima[kept], *limits, target)


Lines = list[tuple[int, list[str]]]


def _require(lines: Lines, holds: Any, fault: str, stop: str = ".") -> None:
    if not np.all(holds):
        raise ValueError(f"line {lines[np.argmin(holds)][0]}: {fault}{stop}")


def _table(lines: Lines, width: int, what: str) -> Floats:
    if not lines:
        raise ValueError(f"the file ends before {what}: it was cut short.")
    _require(lines, [len(words) == width for _, words in lines], f"{what} were due here")
    words = [word for _, words in lines for word in words]
    values = numbers(pl.Series(words)).to_numpy()
    word, table = words[np.isnan(values).argmax()], values.reshape(-1, width)
    _require(lines, ~np.isnan(table).any(axis=1), f"{shown(word)} is not a finite number")
    return table


def _limits(lines: Lines) -> tuple[float, float]:
    lower, upper = _table(lines, 2, "the lower and upper limits")[0].tolist()
    _require(lines, lower < upper, "the lower limit must be below the upper")
    return lower, upper


def _mapped(values: Any, lower: float, upper: float, least: Any, most: Any) -> Floats:
    """The ends are exact, whatever the rounding."""
    with np.errstate(all="ignore"):
        inner = lower + (upper - lower) * (values - least) / np.subtract(most, least)
    return np.where(values == least, lower, np.where(values == most, upper, inner))


class Scaled:
    """Rows in new ranges. They are written a few at a time, as sparse ones may become dense."""

    def __init__(self, examples: Examples, ranges: Ranges) -> None:
        self._ranges, self._targets, rows = ranges, examples.targets, examples.rows
        if ranges.target is not None:
            self._targets = _mapped(examples.targets, *ranges.target)
            fault = "the label cannot be scaled, as the labels' range is empty or overflows."
            examples.refuse(~np.isfinite(self._targets), fault)
        limits = ranges.lower, ranges.upper
        places = ranges.indices.searchsorted(rows.indices)
        is_listed = np.append(ranges.indices, -1)[places] == rows.indices
        places = places[is_listed]
        values = _mapped(
            rows.data[is_listed], *limits, ranges.minima[places], ranges.maxima[places]
        )
        indptr = np.append(0, is_listed.cumsum())[rows.indptr]
        shape = rows.shape[0], len(ranges.indices)
        self._given = sp.csr_array((values, places, indptr), shape=shape)
        self._zeros = _mapped(0.0, *limits, ranges.minima, ranges.maxima)
        has_zeros = np.bincount(places, minlength=shape[1]) < shape[0]
        self._filled = np.flatnonzero(has_zeros & (self._zeros != 0))

        overflows = np.append(
            places[~np.isfinite(values)], np.flatnonzero(has_zeros & ~np.isfinite(self._zeros))
        )
        if len(overflows):
            raise ValueError(f"scaling feature {ranges.indices[overflows[0]]} overflows float64.")
        self.dropped = np.unique(rows.indices[~is_listed & (rows.data != 0)])
        n_added = shape[0] * len(self._filled) - int(np.isin(places, self._filled).sum())
        self.n_entries = np.count_nonzero(values) + n_added

    def text(self) -> Iterator[str]:
        n_rows = len(self._targets)
        step = max(1, _VALUES_AT_ONCE * n_rows // (self.n_entries + n_rows))
        for first in range(0, n_rows, step):
            part = slice(first, first + step)
            labels = (f"{target:.17g}" for target in self._targets[part].tolist())
            yield "".join(lines_of(labels, self._with_zeros(self._given[part]), "%g"))

    def _with_zeros(self, given: Rows) -> Rows:
        """The entries that were given and the images of the absent ones, under their indices."""
        given, filled = given.tocoo(), self._filled
        is_absent = np.ones((given.shape[0], len(filled)), bool)
        inside = np.isin(given.col, filled)
        is_absent[given.row[inside], filled.searchsorted(given.col[inside])] = False
        rows, places = np.nonzero(is_absent)
        values = np.append(given.data, self._zeros[filled[places]])
        indices = self._ranges.indices[np.append(given.col, filled[places])]
        shape = given.shape[0], int(indices.max(initial=0)) + 1
        whole = sp.csr_array((values, (np.append(given.row, rows), indices)), shape=shape)
        whole.eliminate_zeros()
        return whole
