"""CSV and its relatives, read as text cells. Only the file's syntax is decided here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices
from softmargin._tables.cells import counted, shown
from softmargin._tables.header import column_names, is_header, position_names
from softmargin._tables.text import WHAT_IS_READ

# Commas come last, since they also occur as decimal marks in files that use one of the others.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_CELLS_AT_ONCE = 500_000
_LONGEST_CELL = 2**31 - 1

Record = tuple[int, list[str]]  # the line on which a row begins, and its cells


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, and the line of the file on which each row begins."""

    cells: pl.DataFrame
    lines: Indices
    has_header: bool
    notes: list[str]


def parse_delimited(
    text: str, known_names: Collection[str] = (), expect_header: bool | None = None
) -> Table:
    """Read a table.

    A first row with one of `known_names` is the header. If neither that nor the cells below it
    settle the matter, `expect_header` does.
    """
    if re.match(r"(\s*%.*\n)*\s*@relation\b", text[:100_000], re.IGNORECASE):
        raise ValueError(f"the file is ARFF. {WHAT_IS_READ}")
    csv.field_size_limit(_LONGEST_CELL)
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's convention
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
        separator = separator if _regularity(text, separator) else ","
    records = _records(text, separator)
    sample = list(islice(records, _SAMPLE_ROWS))
    if not any(any(cells) for _, cells in sample):
        raise ValueError("the file has separators but no values.")
    notes = _skip_preamble(sample)
    first_line, first = sample[0]
    below = [cells for _, cells in sample[1:] if len(cells) == len(first)]
    has_header = is_header(first, below, known_names, expect_header)
    names = column_names(first, first_line) if has_header else position_names(len(first))
    if not has_header:
        notes.append(f"Line {first_line} holds data and no names, so the columns go by position.")
    body = _rows(chain(sample[has_header:], records), sample[0], has_header, notes)
    cells, lines = _gather(body, names)
    while has_header and not first[cells.width - 1].strip() and not any(cells.to_series(-1)):
        cells.drop_in_place(cells.columns[-1])  # left by a separator at the end of each line
    if cells.width == 1 and lines[-1] - lines[0] >= len(lines):
        notes.append("Blank lines were skipped. With one column, write NA for a missing value.")
    return Table(cells, lines, has_header, notes)


def _records(text: str, separator: str) -> Iterator[Record]:
    """Every row but blank lines."""
    # The csv module, unlike Polars, tells a short row from one that ends in empty cells.
    # Spaces after a closing quote would be an error to it.
    text = re.sub(rf'(?<=[^"]") +(?={re.escape(separator)}|\n|\Z)', "", text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and not cells[0].isspace()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} has a quotation mark that is not closed at the end of its cell. "
            'Inside a quoted cell, write a quotation mark twice ("").'
        ) from error


def _regularity(text: str, separator: str) -> float:
    """How many of the first rows split into the same number of cells, two or more."""
    reader = csv.reader(io.StringIO(text[:2_000_000]), delimiter=separator, skipinitialspace=True)
    widths = Counter(len(cells) for cells in islice(reader, _SAMPLE_ROWS) if len(cells) > 1)
    return (widths.total() + max(widths.values())) / 2 if widths else 0


def _skip_preamble(sample: list[Record]) -> list[str]:
    """Remove the comments, titles and empty rows above the table, and say which."""
    width = Counter(len(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
    skipped = []
    while len(sample) > 1:
        line, cells = sample[0]
        n_filled = sum(bool(cell.strip()) for cell in cells)
        comment = cells[0].startswith("#") and len(cells) != width
        title = n_filled == 1 and (
            len(cells) == 1 < width or (width > 2 and cells[0][:1].isalpha())
        )
        if n_filled and not comment and not title:
            break
        skipped += [line] * bool(n_filled)
        del sample[0]
    if not skipped:
        return []
    return [f"Skipped {counted(len(skipped), 'line')} above the table, up to line {skipped[-1]}."]


def _rows(
    records: Iterator[Record], top: Record, has_header: bool, notes: list[str]
) -> Iterator[Record]:
    """The rows of data, each as wide as the top one. Empty rows at the end are not data."""
    top_line, top_cells = top
    comments, empty = [], []
    for line, cells in records:
        if len(cells) != len(top_cells):
            if cells[0].startswith("#") and len(cells) == 1:
                comments.append(line)
            elif any(cell.strip() for cell in cells):
                raise ValueError(
                    f"line {line} has {counted(len(cells), 'cell')}, but line {top_line} has "
                    f"{len(top_cells)}. It begins {shown(cells[0])}. Every row needs the same "
                    "number, and a cell that holds the separator needs quotation marks."
                )
        elif has_header and cells == top_cells:
            notes.append(f"Skipped line {line}, which repeats the column names.")
        elif not any(cells):
            empty.append((line, cells))
        else:
            yield from empty
            empty.clear()
            yield line, cells
    if comments:
        notes.append(f"Skipped {counted(len(comments), 'comment')} (first on line {comments[0]}).")


def _gather(rows: Iterator[Record], names: list[str]) -> tuple[pl.DataFrame, Indices]:
    """Rows as columns, a part at a time, since Python's strings take several times the memory."""
    parts, lines = [], []
    while part := list(islice(rows, 1 + _CELLS_AT_ONCE // len(names))):
        lines.append(np.array([line for line, _ in part]))
        cells = pl.Series([cell for _, row in part for cell in row], dtype=pl.String)
        parts.append(cells.str.strip_chars())
    if not parts:
        raise ValueError("the file has column names but no rows.")
    cells = pl.concat(parts, rechunk=True)
    columns = {name: cells.gather_every(len(names), at) for at, name in enumerate(names)}
    return pl.DataFrame(columns), np.concatenate(lines)
