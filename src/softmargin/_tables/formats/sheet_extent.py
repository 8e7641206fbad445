"""Keeping a workbook's cost in proportion to its cells.

The library that reads a sheet fills the whole rectangle that its cells span. So one stray cell in
a far corner would take hundreds of gigabytes, and must be found before the library sees it.
"""

import io
import re
import zipfile
import zlib

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices, Mask
from softmargin._tables.cells.values import counted
from softmargin._tables.formats.text import check_expansion
from softmargin._tables.notes import Notes

# A sheet may span this many cells, or this many times its filled ones if that is more.
MOST_SPANNED, MOST_SPAN_PER_CELL = 2_000_000, 20
_MOST_STRAYS, _FAR = 100, 100

# The start of a cell that has content. One that only has a format closes itself.
_CELL = r"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']({})["'](?:[^>]*[^/>])?>"""
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml", re.IGNORECASE)


def without_stray_cells(content: bytes, notes: Notes) -> bytes:
    """An .xlsx file without the few cells that lie far from the rest of an oversized sheet."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            check_expansion(sum(part.file_size for part in book.infolist()), len(content))
            mended = {
                name: sheet
                for name in filter(_SHEET.fullmatch, book.namelist())
                if (sheet := _mended(book.read(name).decode(errors="replace"), notes))
            }
            if not mended:
                return content
            with zipfile.ZipFile(copy := io.BytesIO(), "w") as smaller:
                for name in book.namelist():
                    smaller.writestr(name, mended.get(name) or book.read(name))
            return copy.getvalue()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        return content  # an .xls file, or a damaged one, which the library will name


def _mended(sheet: str, notes: Notes) -> str | None:
    tags = pl.Series([sheet]).str.extract_all(_CELL.format("[A-Za-z]{1,3}[0-9]{1,9}")).explode()
    places = tags.drop_nulls().str.extract(r"""\sr=["'](\w+)""")
    if places.is_empty():
        return None
    letters = places.str.strip_chars_end("0123456789")
    numbers = {each: _column_number(each) for each in letters.unique()}
    columns = letters.replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
    rows = places.str.slice(letters.str.len_bytes()).cast(pl.Int64).to_numpy()
    most = max(MOST_SPANNED, MOST_SPAN_PER_CELL * len(places))
    if rows.max() * columns.max() <= most:
        return None
    is_stray = _beyond_a_gap(rows) | _beyond_a_gap(columns)
    if is_stray.all() or rows[~is_stray].max() * columns[~is_stray].max() > most:
        raise ValueError(
            f"a sheet reaches to row {rows.max():,} and column {letters[int(columns.argmax())]} "
            f"with only {counted(len(places), 'filled cell')}. The limit is {MOST_SPANNED:,} "
            f"cells, or {MOST_SPAN_PER_CELL} times the filled ones. Save the table as CSV."
        )
    strays = places.filter(is_stray).to_list()
    notes.add(f"Ignored {counted(len(strays), 'cell')} far from the table (first {strays[0]}).")
    return re.sub(_CELL.format("|".join(strays)) + r"(?s:.*?)</(?:\w+:)?c>", "", sheet)


def _column_number(letters: str) -> int:
    return sum(26**at * (ord(letter) - 64) for at, letter in enumerate(letters.upper()[::-1]))


def _beyond_a_gap(positions: Indices) -> Mask:
    """The last few cells, if many empty rows or columns lie between them and most of the others."""
    last = np.sort(positions)[-min(_MOST_STRAYS, len(positions) // 2) - 1 :]
    gaps = np.flatnonzero(np.diff(last) > _FAR)
    return positions > last[gaps[0] if len(gaps) else -1]
