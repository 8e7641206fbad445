"""Writing CSV that a spreadsheet will not run."""

import polars as pl

from softmargin._tables.cells import counted

# A sign alone, or a signed number however it is punctuated, is no formula.
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^[-+]([0-9][0-9.,]*|[.,][0-9]+)?([eE][-+]?[0-9]+)?$"


def csv_text(table: pl.DataFrame) -> tuple[str, list[str]]:
    """The table as CSV, and a note if an apostrophe had to go before any text."""
    n_formulas = 0

    def inert(cells: pl.Series) -> pl.Series:
        nonlocal n_formulas
        if cells.dtype != pl.String:
            return cells
        formula = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
        n_formulas += int(formula.sum())
        return cells.str.replace("^", "'").zip_with(formula, cells)

    header = inert(pl.Series(table.columns, dtype=pl.String)).to_frame().transpose()
    body = pl.DataFrame(
        {str(position): inert(cells.alias("")) for position, cells in enumerate(table)}
    )
    text = header.write_csv(include_header=False) + body.write_csv(include_header=False)
    if not n_formulas:
        return text, []
    return text, [f"Put ' before {counted(n_formulas, 'cell')} that a spreadsheet would run."]
