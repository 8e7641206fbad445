"""Notes on a table's empty, short and long rows."""

from softmargin._runtime.arrays import Mask
from softmargin._tables.cells import counted
from softmargin._tables.notes import Notes
from softmargin._tables.records import Table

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
    if long.sum() > max(2, _MOST_LONG_ROWS * len(long)):
        raise ValueError(
            f"many rows are too long: {first(long)}. A cell that holds the separator needs "
            "quotation marks. If the file was misread, give --separator or --header."
        )
    for rows, what in (
        (long, "Ignored the extra cells of"),
        (short, "Took the last cells as missing in"),
    ):
        if rows.any():
            _note_length(notes, what, int(rows.sum()), first(rows))


def _note_length(notes: Notes, what: str, n_rows: int, example: str) -> None:
    notes.count(what, n_rows, lambda total: f"{what} {counted(total, 'row')} ({example}).")
