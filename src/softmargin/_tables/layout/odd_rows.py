"""Notes on a table's empty, short and long rows."""

from softmargin._runtime.arrays import Mask
from softmargin._tables.cells.values import counted
from softmargin._tables.layout.records import Table
from softmargin._tables.notes import Notes

_MOST_LONG_ROWS = 0.1


def note_empty_rows(table: Table, what: str, notes: Notes) -> Mask:
    if (empty := table.empty_rows()).any():
        first = f"(first on line {table.lines[empty.argmax()]})"
        notes.count(
            "empty rows", empty.sum(), lambda n: f"{what.format(counted(n, 'empty row'))} {first}."
        )
    return empty


def review_lengths(table: Table, notes: Notes) -> None:
    width = table.cells.width

    def first(rows: Mask) -> str:
        n_cells = counted(width + table.surplus[rows.argmax()], "cell")
        return f"line {table.lines[rows.argmax()]} has {n_cells}, not {width}"

    long, short = table.surplus > 0, table.surplus < 0
    if short.any():
        _note_length(notes, "Took the last cells as missing in", short, first(short))
    if not long.any():
        return
    # Judged on the file so far, since a last batch may be only a few rows.
    n_long = _note_length(notes, "Ignored the extra cells of", long, first(long))
    if n_long > max(2, _MOST_LONG_ROWS * table.lines[-1]):
        raise ValueError(
            f"many rows are too long: {first(long)}. A cell that holds the separator needs "
            "quotation marks. If the file was misread, give --separator or --header."
        )


def _note_length(notes: Notes, what: str, rows: Mask, example: str) -> int:
    return notes.count(what, rows.sum(), lambda n: f"{what} {counted(n, 'row')} ({example}).")
