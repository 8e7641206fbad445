"""Decimal commas and thousands separators: rewritten when their meaning is certain."""

import polars as pl

from softmargin._runtime.arrays import Indices
from softmargin._tables.cells import all_numbers, shown

_SIGN, _LEAD, _POWER = "^[-+]?", "[1-9][0-9]{0,2}", "([eE][-+]?[0-9]+)?$"
_POINT = rf"{_SIGN}({_LEAD}(,[0-9]{{3}})+(\.[0-9]*)?|[0-9]*\.[0-9]+){_POWER}"
_COMMA = rf"{_SIGN}({_LEAD}(\.[0-9]{{3}})+(,[0-9]*)?|[0-9]*,[0-9]+){_POWER}"
_SPACES = "[ '’\u00a0\u202f]"
_SPACED = rf"{_SIGN}{_LEAD}({_SPACES}[0-9]{{3}})+([.,][0-9]+)?$"


def plain_numbers(columns: dict[str, pl.Series], lines: Indices) -> dict[str, pl.Series]:
    """The columns with each number written as 1234.5.

    A cell such as 7,4 or 1,234.5 has one reading. 1,234 has two, and takes the one that the cells
    with one reading all show, in its column or else in the file; failing that it is refused.
    1.234 is read likewise, but needs no evidence in a file without a decimal comma.
    """
    odd = {name: _unspaced(cells) for name, cells in columns.items() if not all_numbers(cells)}
    columns = columns | odd
    if not any(cells.str.contains(r"^[-+0-9.]*,[0-9]").any() for cells in odd.values()):
        return columns
    marks = {name: _marks_shown(cells) for name, cells in columns.items()}
    in_file = set().union(*marks.values())
    return {
        name: _rewritten(name, cells, marks[name] or in_file, lines)
        for name, cells in columns.items()
    }


def _unspaced(cells: pl.Series) -> pl.Series:
    cells = cells.str.replace("^\u2212([0-9])", "-$1")
    return cells.str.replace_all(_SPACES, "").zip_with(cells.str.contains(_SPACED), cells)


def _marks_shown(cells: pl.Series) -> set[str]:
    point, comma = cells.str.contains(_POINT), cells.str.contains(_COMMA)
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _rewritten(name: str, cells: pl.Series, marks: set[str], lines: Indices) -> pl.Series:
    point, comma = cells.str.contains(_POINT), cells.str.contains(_COMMA)
    if len(marks) != 1:
        unclear = point & comma
        if unclear.any():
            row = unclear.arg_true()[0]
            raise ValueError(
                f"line {lines[row]}, column {shown(name)}: the mark in {shown(cells[row])} "
                "could be a decimal mark or a thousands separator. Save the file with decimal "
                "points and without thousands separators."
            )
    comma = comma if marks == {","} else comma & ~point
    without_commas = cells.str.replace_all(",", "", literal=True)
    with_point = cells.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return with_point.zip_with(comma, without_commas.zip_with(point, cells))
