"""Excel and OpenDocument workbooks."""

from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Mask
from softmargin._runtime.memory import require_memory
from softmargin._tables.cells.values import find_columns, listed, name_key, shown
from softmargin._tables.formats.sheet_extent import without_stray_cells
from softmargin._tables.formats.text import WHAT_IS_READ
from softmargin._tables.layout.header import Expected
from softmargin._tables.layout.records import Records
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading

_TOP_ROWS, _ROWS_OF_A_TABLE = 50, 10
_BYTES_PER_CELL = 150


def sheet_records(
    content: bytes, reading: Reading, expected: Expected, notes: Notes
) -> tuple[Records, list[int]]:
    """One sheet's rows, and the positions of the columns that hold numbers as such."""
    import fastexcel

    wanted = reading.sheet
    try:
        book = fastexcel.read_excel(without_stray_cells(content, notes))
        name = _named(wanted, book.sheet_names) if wanted else _only_table(book, expected, notes)
        return _records(book, name, reading, expected)
    except fastexcel.FastExcelError as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"the file is damaged, protected, or an archive that is no workbook ({reason}). "
            f"{WHAT_IS_READ}"
        ) from error


def _records(
    book: Any, name: str, reading: Reading, expected: Expected
) -> tuple[Records, list[int]]:
    sheet = _loaded(book, name, "string")
    if not sheet.height:
        raise ValueError(f"the sheet {shown(name)} is empty.")
    shape = sheet.height, sheet.width
    what = f"Reading a sheet of {sheet.height:,} rows and {sheet.width:,} columns"
    require_memory(_BYTES_PER_CELL * sheet.height * sheet.width, what, "Save it as CSV.")
    by_row = np.arange(sheet.height * sheet.width).reshape(shape[::-1]).T.reshape(-1)

    def cells(sheet: Any) -> pl.Series:
        return pl.concat([each.alias("") for each in sheet.to_polars()]).gather(by_row)

    text = cells(sheet).fill_null("").str.strip_chars()
    if not expected.is_first_version and (is_time := _times(text, shape)).any():
        text = _clock_text(cells(_loaded(book, name, "duration"))).zip_with(is_time, text)
    text = text.str.strip_suffix(" 00:00:00")
    # As text, fastexcel rounds numbers to nine decimals.
    values, rounded = cells(_loaded(book, name, "float")), text.cast(pl.Float64, strict=False)
    text = values.cast(pl.String).zip_with((values != rounded).fill_null(False), text)
    is_stored = rounded.is_not_null()
    if reading.decimal == "," or text.str.contains("^[-+]?[0-9.]+,[0-9]").any():
        is_stored &= cells(_loaded(book, name, "boolean")).is_not_null()  # text is never true
    stored = is_stored.to_numpy().reshape(shape)
    fractions = (rounded % 1 != 0).fill_null(False).to_numpy().reshape(shape)
    typed = np.flatnonzero((stored & fractions).any(axis=0))
    return Records(text, np.full(shape[0], shape[1]), np.arange(shape[0]) + 1), typed.tolist()


def _times(text: pl.Series, shape: tuple[int, int]) -> pl.Series:
    """Where the cells hold times or durations, which a sheet stores as its earliest dates."""

    def matching(pattern: str) -> Mask:
        return np.asarray(text.str.contains(pattern).to_numpy()).reshape(shape)

    is_early = matching(r"^(1899|190[0-4])-[0-9]{2}-[0-9]{2} [0-9]{2}:")
    if not is_early.any():
        return pl.Series([False])
    has_dates = (matching("^[0-9]{4}-[0-9]{2}-[0-9]{2} ") & ~is_early).any(axis=0)
    has_times = (is_early & (matching("^1899") | ~matching(" 00:00:00$"))).any(axis=0)
    return pl.Series((is_early & has_times & ~has_dates).reshape(-1))


def _clock_text(durations: pl.Series) -> pl.Series:
    """As the sheet would save them in a CSV file, such as 08:30:00 or 36:00:00."""
    total = pl.first().dt.total_milliseconds()
    hours, minutes, seconds, rest = (
        part.cast(pl.String)
        for part in (
            total.abs() // 3_600_000,
            total.abs() // 60_000 % 60,
            total.abs() // 1000 % 60,
            total.abs() % 1000,
        )
    )
    sign = pl.when(total < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.format(
        "{}{}:{}:{}.{}",
        sign,
        hours.str.zfill(2),
        minutes.str.zfill(2),
        seconds.str.zfill(2),
        rest.str.zfill(3),
    )
    return durations.to_frame().select(text.str.strip_suffix(".000").fill_null("")).to_series()


def _loaded(book: Any, name: str, kind: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _named(wanted: str, names: list[str]) -> str:
    (position,) = find_columns([wanted], names)
    if position is None and wanted.isdecimal() and 0 < int(wanted) <= len(names):
        position = int(wanted) - 1
    if position is None:
        raise ValueError(f"--sheet {shown(wanted)}: the sheets are {listed(names, 40)}.")
    return names[position]


def _only_table(book: Any, expected: Expected, notes: Notes) -> str:
    """The only sheet with values, or with the expected names, or with a table's size."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    known = set(map(name_key, expected.names))
    scores = {}
    for name in book.sheet_names:
        sheet = _loaded(book, name, "string")
        if sheet.height and sheet.visible == "visible":
            rows = sheet.to_polars().head(_TOP_ROWS).rows()
            n_known = max(len(known.intersection(map(name_key, row))) for row in rows)
            scores[name] = n_known, sheet.width > 1 and sheet.height >= _ROWS_OF_A_TABLE
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise ValueError(f"several sheets may hold the data: {listed(best)}. Choose with --sheet.")
    name = (best or book.sheet_names)[0]
    if len(scores) > 1:
        notes.add(f"Read the sheet {shown(name)}; --sheet picks another.")
    return name
