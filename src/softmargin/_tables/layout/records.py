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


def _require_room(n_cells: int, line: int) -> None:
    what = f"Holding the {n_cells:,} cells up to line {line:,}"
    require_memory(2 * _BYTES_PER_CELL * n_cells, what, "Use fewer rows or columns.")


@dataclass(frozen=True)
class Declared:
    """What a file says of its columns, by name.

    Attributes
    ----------
    numbers
        Stored as numbers, so a point in one is a decimal point.
    text
        Stored as text, or quoted throughout.
    classes
        Declared to hold the values of a list.
    has_bare_numbers
        Whether the file leaves numbers unquoted, so that quoted digits are meant as text.
    target
        The column to predict.
    aside
        The columns that are no features, each with the reason.
    """

    numbers: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()
    has_bare_numbers: bool = False
    target: str | None = None
    aside: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Records:
    """Rows of any length but 0, with their trimmed cells end to end.

    `quoted` marks the cells that stood in quotation marks, and may be None if none did.
    """

    cells: pl.Series
    widths: Indices
    lines: Indices
    quoted: Mask | None = None

    @classmethod
    def of(cls, rows: Sequence[list[str]], lines: Sequence[int]) -> "Records":
        cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String).str.strip_chars()
        return cls(cells, np.fromiter(map(len, rows), np.int64), np.array(lines, dtype=np.int64))

    @classmethod
    def split(cls, texts: pl.Series, lines: Indices, separator: str) -> "Records":
        """Split at every separator, whatever the quotation marks. Blank lines are left out."""
        kept = texts.str.contains(r"\S") | texts.str.contains(separator, literal=True)
        rows = texts.filter(kept).str.split(separator)
        widths = rows.list.len().to_numpy().astype(np.int64)
        return cls(rows.explode().str.strip_chars(), widths, lines[kept.to_numpy()])

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        has_quotes = any(part.quoted is not None for part in parts)
        return cls(
            pl.concat([part.cells for part in parts], rechunk=True),
            np.concatenate([part.widths for part in parts]),
            np.concatenate([part.lines for part in parts]),
            np.concatenate([part.is_quoted() for part in parts]) if has_quotes else None,
        )

    @classmethod
    def whole(cls, batches: Iterable["Records"]) -> "Records":
        """`joined`, for as many batches as memory can hold."""
        parts, n_cells = [], 0
        for part in batches:
            _require_room(n_cells := n_cells + len(part.cells), part.lines.max(initial=1))
            parts.append(part)
        return cls.joined(parts)

    def is_quoted(self) -> Mask:
        return np.zeros(len(self.cells), dtype=bool) if self.quoted is None else self.quoted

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
        places = np.repeat(kept, self.widths)
        quoted = None if self.quoted is None else self.quoted[places]
        return Records(self.cells.filter(places), self.widths[kept], self.lines[kept], quoted)

    def table(
        self, names: list[str], declared: Declared, *, has_header: bool, quotes_text: bool = False
    ) -> "Table":
        """Short rows are filled up with empty cells, and long ones are cut.

        `quotes_text` says that the file quotes all its text, whether or not these rows have any.
        """
        positions = np.arange(len(names))[:, None]
        places = np.where(positions < self.widths, self.starts + positions, len(self.cells))
        cells = pl.concat([self.cells, pl.Series([""])], rechunk=True).gather(places.reshape(-1))
        columns = {name: cells.slice(at * len(self), len(self)) for at, name in enumerate(names)}
        widths = np.where(self.n_filled(len(names)), self.widths, self.widths.clip(max=len(names)))
        widths[self.n_filled() == 0] = len(names)
        table = Table(pl.DataFrame(columns), self.lines, has_header, widths - len(names), declared)
        if self.quoted is None and not quotes_text:
            return table
        return _with_quoted_text(
            table, cells, np.append(self.is_quoted(), False)[places], quotes_text
        )


def _with_quoted_text(table: "Table", cells: pl.Series, quoted: Mask, quotes_text: bool) -> "Table":
    """A column is text if it is quoted throughout, but for the bare NA that R writes for a gap.

    `cells` and `quoted` go column by column. A file that quotes everything declares nothing.
    """
    is_gap = (cells == "NA").to_numpy().reshape(quoted.shape) & ~quoted
    is_bare = (cells != "").to_numpy().reshape(quoted.shape) & ~quoted & ~is_gap
    is_text = ~is_bare.any(axis=1) & (quoted.any(axis=1) | quotes_text)
    some_bare = cells.gather(np.flatnonzero(is_bare.reshape(-1))[:: len(table.lines) // 5 + 1])
    has_numbers = some_bare.cast(pl.Float64, strict=False).count() > 0
    if not has_numbers and not is_gap.any():
        return table
    names = table.cells.columns
    text = frozenset(names[at] for at in np.flatnonzero(is_text))
    gaps = {
        names[at]: table.lines[is_gap[at]] for at in np.flatnonzero(is_text & is_gap.any(axis=1))
    }
    declared = replace(table.declared, text=text, has_bare_numbers=has_numbers)
    return replace(table, declared=declared, gaps=gaps)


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

    `surplus` is how many cells each row had too many or, if negative, too few. `gaps` has, by
    column, the lines on which the file marks its text as missing. `header_rows` are as written,
    and `has_row_names` says that they leave out a name for the first column.
    """

    cells: pl.DataFrame
    lines: Indices
    has_header: bool
    surplus: Indices
    declared: Declared = field(default_factory=Declared)
    gaps: dict[str, Indices] = field(default_factory=dict)
    header_rows: list[list[str]] = field(default_factory=list)
    has_row_names: bool = False

    @classmethod
    def joined(cls, batches: Iterable["Table"]) -> "Table":
        parts, n_cells = [], 0
        for part in batches:
            _require_room(n_cells := n_cells + part.cells.height * part.cells.width, part.lines[-1])
            parts.append(part)
        text = frozenset.intersection(*(part.declared.text for part in parts))
        return replace(
            parts[0],
            cells=pl.concat([part.cells for part in parts]),
            lines=np.concatenate([part.lines for part in parts]),
            surplus=np.concatenate([part.surplus for part in parts]),
            declared=replace(parts[0].declared, text=text),
            gaps={
                name: np.concatenate(lines)
                for name in text | parts[0].declared.classes
                if (lines := [part.gaps[name] for part in parts if name in part.gaps])
            },
        )

    def column(self, position: int) -> pl.Series:
        """The cells, with those that the file declares to be missing emptied."""
        cells = self.cells.to_series(position)
        if cells.name not in self.gaps:
            return cells
        rows = np.flatnonzero(np.isin(self.lines, self.gaps[cells.name]))
        return cells.alias("").scatter(rows, "").alias(cells.name)

    def records(self) -> Records:
        """The names and then the rows, with a saved index first, as in a CSV file."""
        columns = sorted(self.cells, key=lambda cells: cells.name not in self.declared.aside)
        cells = pl.concat([pl.Series([each.name]).append(each) for each in columns])
        grid = np.arange(len(cells)).reshape(len(columns), -1).T
        return Records(
            cells.gather(grid.reshape(-1)),
            np.full(len(grid), len(columns)),
            np.append(0, self.lines),
        )

    def renamed(self, names: list[str]) -> "Table":
        """The first columns, under these names."""
        new = dict(zip(self.cells.columns, names, strict=False))
        numbers, text = (
            frozenset(new[old] for old in kind if old in new)
            for kind in (self.declared.numbers, self.declared.text)
        )
        return replace(
            self,
            cells=pl.DataFrame(dict(zip(names, self.cells, strict=False))),
            declared=Declared(numbers, text),
            gaps={new[old]: lines for old, lines in self.gaps.items() if old in new},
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
