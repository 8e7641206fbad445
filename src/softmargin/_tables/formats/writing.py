"""Writing CSV in which no cell is taken for a spreadsheet formula."""

import polars as pl

from softmargin._tables.cells.values import counted
from softmargin._tables.notes import Notes

# A sign alone, or a signed number however it is punctuated, is no formula.
_FORMULA = r"^\s*[-+=@－＋＝＠]"
_HARMLESS = r"^[-+]([0-9][0-9.,]*|[.,][0-9]+)?([eE][-+]?[0-9]+)?$"
# Where a spreadsheet expects semicolons or tabs, it starts a cell after one, quoted or not.
_INNER_FORMULA = r'([;\t])("*(?:[=@]|[-+][^;\t]*[(|]))'


def csv_text(table: pl.DataFrame, notes: Notes, *, with_header: bool = True) -> str:
    """The table as CSV, a line a row, with a note if any text had to be changed for that."""

    def escaped(cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        if n_broken := cells.str.contains("[\r\n]").sum():
            cells = cells.str.replace_all("[\r\n]+", " ")
            notes.count("line breaks out", int(n_broken), _line_break_note)
        formula = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
        if n_formulas := (formula | cells.str.contains(_INNER_FORMULA)).sum():
            notes.count("formulas", int(n_formulas), _formula_note)
            cells = cells.str.replace_all(_INNER_FORMULA, "$1'$2")
        return cells.str.replace("^", "'").zip_with(formula, cells)

    body = pl.DataFrame(
        {str(position): escaped(cells.alias("")) for position, cells in enumerate(table)}
    )
    text = body.write_csv(include_header=False)
    if not with_header:
        return text
    header = escaped(pl.Series(table.columns, dtype=pl.String)).to_frame().transpose()
    return header.write_csv(include_header=False) + text


def _line_break_note(total: int) -> str:
    return f"Wrote the line breaks in {counted(total, 'cell')} as spaces."


def _formula_note(total: int) -> str:
    return f"Put ' before {counted(total, 'cell')} that a spreadsheet would run."
