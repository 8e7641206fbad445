"""Rows of text cells: as a file has them, and then as a table with named columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices, Mask
from softmargin._runtime.memory import require_memory

MAX_COLUMNS = 100_000
_CELLS_AT_ONCE = 500_000
_BYTES_PER_CELL = 16

Record = tuple[int, list[str]]  # the line on which a row begins, and its cells


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"the table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Wider data "
            "can be given as LIBSVM text."
        )


def rows_at_once(n_columns: int) -> int:
    """Each column of a batch has a fixed cost, so even a wide batch has a few hundred rows."""
    return max(_CELLS_AT_ONCE // max(n_columns, 1), 250)


@dataclass(frozen=True)
class Records:
    """Rows of any length but 0, with their trimmed cells end to end."""

    cells: pl.Series
    widths: Indices
    lines: Indices

    @classmethod
    def of(cls, rows: Sequence[list[str]], lines: Sequence[int]) -> "Records":
        cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String).str.strip_chars()
        return cls(cells, np.fromiter(map(len, rows), np.int64), np.array(lines, dtype=np.int64))

    @classmethod
    def split(cls, texts: pl.Series, lines: Indices, separator: str) -> "Records":
        """From lines without quotation marks. Blank ones are left out."""
        kept = texts.str.contains(r"\S") | texts.str.contains(separator, literal=True)
        rows = texts.filter(kept).str.split(separator)
        widths = rows.list.len().to_numpy().astype(np.int64)
        return cls(rows.explode().str.strip_chars(), widths, lines[kept.to_numpy()])

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        return cls(
            pl.concat([part.cells for part in parts], rechunk=True),
            np.concatenate([part.widths for part in parts]),
            np.concatenate([part.lines for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def _filled_before(self) -> Indices:
        return np.concatenate([[0], np.cumsum((self.cells != "").to_numpy())])

    def n_filled(self, skip: int = 0) -> Indices:
        """How many of each row's cells are not empty, after the first `skip`."""
        first = self.starts + np.minimum(self.widths, skip)
        return self._filled_before[self.starts + self.widths] - self._filled_before[first]

    def record(self, row: int) -> Record:
        cells = self.cells.slice(int(self.starts[row]), int(self.widths[row]))
        return int(self.lines[row]), cells.to_list()

    def where(self, kept: Mask) -> "Records":
        if kept.all():
            return self
        cells = self.cells.filter(np.repeat(kept, self.widths))
        return Records(cells, self.widths[kept], self.lines[kept])

    def table(self, names: list[str], *, has_header: bool, typed: Iterable[str] = ()) -> "Table":
        """Short rows are filled up with empty cells, and long ones are cut."""
        positions = np.arange(len(names))[:, None]
        places = np.where(positions < self.widths, self.starts + positions, len(self.cells))
        cells = pl.concat([self.cells, pl.Series([""])], rechunk=True).gather(places.reshape(-1))
        columns = {name: cells.slice(at * len(self), len(self)) for at, name in enumerate(names)}
        widths = np.where(self.n_filled(len(names)), self.widths, self.widths.clip(max=len(names)))
        widths[self.n_filled() == 0] = len(names)
        surplus = widths - len(names)
        return Table(pl.DataFrame(columns), self.lines, has_header, surplus, frozenset(typed))


def regrouped(parts: Iterable[Records], n_rows: int) -> Iterator[Records]:
    """The same rows in parts of at least `n_rows`, but for the last."""
    pending: list[Records] = []
    for part in parts:
        pending.append(part)
        if sum(map(len, pending)) >= n_rows:
            yield Records.joined(pending)
            pending.clear()
    if any(map(len, pending)):
        yield Records.joined(pending)


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, and the line of the file on which each row begins.

    `surplus` is how many cells each row had too many or, if negative, too few. In the `typed`
    columns the file holds numbers as such, so a point in one is a decimal point. The `coded`
    ones are declared to hold categories, whose names are numbers.
    """

    cells: pl.DataFrame
    lines: Indices
    has_header: bool
    surplus: Indices
    typed: frozenset[str] = field(default_factory=frozenset)
    coded: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def joined(cls, batches: Iterable["Table"]) -> "Table":
        parts, n_cells = [], 0
        for part in batches:
            n_cells += part.cells.height * part.cells.width
            what = f"Holding the {n_cells:,} cells up to line {part.lines[-1]:,}"
            require_memory(2 * _BYTES_PER_CELL * n_cells, what, "Use fewer rows or columns.")
            parts.append(part)
        return cls(
            pl.concat([part.cells for part in parts]),
            np.concatenate([part.lines for part in parts]),
            parts[0].has_header,
            np.concatenate([part.surplus for part in parts]),
            parts[0].typed,
            parts[0].coded,
        )

    def where(self, kept: Mask) -> "Table":
        cells = self.cells.filter(pl.Series(kept))
        return replace(self, cells=cells, lines=self.lines[kept], surplus=self.surplus[kept])

    def empty_rows(self) -> Mask:
        rows = np.arange(len(self.lines))
        for cells in self.cells:
            if not len(rows := rows[(cells.alias("").gather(rows) == "").to_numpy()]):
                break
        return np.isin(np.arange(len(self.lines)), rows)
