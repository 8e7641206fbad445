"""Numbers as spreadsheets show them: decimal commas, thousands, currency and percent signs."""

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Mask
from softmargin._tables.cells.values import not_plain, rewritten

_SIGN, _LEAD, _POWER = "^[-+]?", "[1-9][0-9]{0,2}", "([eE][-+]?[0-9]+)?$"
_GROUPED = rf"({_LEAD}(,[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}})"  # Western or Indian
_POINT = rf"{_SIGN}({_GROUPED}(\.[0-9]*)?$|[0-9]*\.[0-9]+{_POWER})"
_COMMA = rf"{_SIGN}({_LEAD}(\.[0-9]{{3}})+(,[0-9]*)?$|[0-9]*,[0-9]+{_POWER})"
_SPACES = "[ '’\u00a0\u2009\u202f]"
_SPACED = rf"{_SIGN}{_LEAD}({_SPACES}[0-9]{{3}})+([.,][0-9]+)?$"
_CURRENCY = "[$€£¥₹]"
_NUMERAL = rf"^([-+−(.,0-9０-９－．\s'’%)eE]|{_CURRENCY})+$"
_WIDE = dict(zip("０１２３４５６７８９－．−", "0123456789-.-", strict=True))


def decimal_readings(cells: pl.Series) -> tuple[Mask, Mask]:
    """Masks of the cells that are valid with a decimal point, and valid with a decimal comma."""
    cells = rewritten(cells, not_plain(cells), _bare)
    return _matches(cells, _POINT), _matches(cells, _COMMA)


def plain_numbers(cells: pl.Series, decimal: str | None = None) -> pl.Series:
    """The cells with each number written as 1234.5, and any other text as it was.

    7,4 and 1,234.5 have one reading. 1,234 and 1.234 have two: they take that of the `decimal`
    mark, and stay as they are without one.
    """
    odd = not_plain(cells)
    if decimal == ",":
        odd |= cells.str.contains(_COMMA)

    def numerals(text: pl.Series) -> pl.Series:
        return rewritten(text, text.str.contains(_NUMERAL), lambda some: _plain(some, decimal))

    return rewritten(cells, odd, numerals)


def _plain(cells: pl.Series, decimal: str | None) -> pl.Series:
    text = _bare(cells)
    point, comma = text.str.contains(_POINT), text.str.contains(_COMMA)
    point, comma = point & (~comma | (decimal == ".")), comma & (~point | (decimal == ","))
    without_commas = text.str.replace_all(",", "", literal=True)
    with_point = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    text = with_point.zip_with(comma, without_commas.zip_with(point, text))
    text = (text + "e-2").zip_with(cells.str.contains("%", literal=True), text)
    return text.zip_with(text.cast(pl.Float64, strict=False).is_not_null(), cells)


def _bare(cells: pl.Series) -> pl.Series:
    """Numbers with nothing but a sign, digits, points and commas."""
    decorated = cells.str.contains(_NUMERAL) & cells.str.contains("[^-+.,0-9eE]|-$")
    return rewritten(cells, decorated, _undecorated)


def _undecorated(cells: pl.Series) -> pl.Series:
    text = cells.str.replace_many(_WIDE).str.replace(r"^\((.*[0-9].*)\)$", "-$1")
    text = text.str.replace(rf"^([-+]?)\s*{_CURRENCY}\s*", "$1")
    text = text.str.replace(rf"\s*(%|{_CURRENCY})$", "")
    text = text.str.replace(r"^([0-9][0-9.,]*[.,][0-9]+)-$", "-$1")  # as accounting programs do
    return text.str.replace_all(_SPACES, "").zip_with(text.str.contains(_SPACED), text)


def _matches(cells: pl.Series, pattern: str) -> Mask:
    return np.asarray(cells.str.contains(pattern).fill_null(False).to_numpy())
