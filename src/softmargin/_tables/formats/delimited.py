"""CSV and its relatives, split into rows and cells. Only the file's syntax is decided here."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import polars as pl

from softmargin._tables.cells.values import counted
from softmargin._tables.formats.dialect import DECLARATION, Dialect
from softmargin._tables.layout.records import Records
from softmargin._tables.notes import Notes

_MOST_LINES_IN_A_ROW = 1000
_DITTO = "ditto marks"
# Put inside each opening quote, since the csv module does not say which cells were quoted.
# Decoding has removed this character from the text.
_WAS_QUOTED = "\x1a"


def delimited_records(runs: Iterable[str], dialect: Dialect, notes: Notes) -> Iterator[Records]:
    """Every row but blank lines, from runs of whole lines."""
    line, unfinished = 1, ""
    for run, following in pairwise(chain(runs, [""])):
        if line == 1 and (declared := DECLARATION.match(run)):
            run = run[declared.end() :]
        text = unfinished + dialect.prepared(run)
        records, unfinished = _simply_split(text, dialect, line), ""
        if records is None:
            records, unfinished = _parsed(text, dialect, line, not following, notes)
        line += text.count("\n") - unfinished.count("\n")
        yield records


def _simply_split(text: str, dialect: Dialect, first_line: int) -> Records | None:
    """The rows, unless a cell holds a separator, a line break, a quotation mark or an escape."""
    if dialect.has_backslash and "\\" in text:
        return None
    texts, quote = pl.Series([text]).str.split("\n").explode(), dialect.quote
    separator = f"\\x{{{ord(dialect.separator):x}}}"
    if quote in text:
        cell = f"( *{quote}[^{quote}{separator}]*{quote}|[^{quote}{separator}]*)"
        if not texts.str.contains(f"^{cell}({separator}{cell})*$").all():
            return None
    records = Records.split(texts, first_line + np.arange(len(texts)), dialect.separator)
    if quote not in text:
        return records
    quoted = records.cells.str.starts_with(quote).to_numpy()
    return replace(
        records, cells=records.cells.str.strip_chars(quote).str.strip_chars(), quoted=quoted
    )


def _parsed(
    text: str, dialect: Dialect, first_line: int, is_last: bool, notes: Notes
) -> tuple[Records, str]:
    """The rows, and the lines of a last one that may go on in the next run."""
    # The csv module, unlike Polars, tells a short row from one that ends in empty cells.
    separator, quote = dialect.separator, dialect.quote
    edge = f"\\x{{{ord(separator):x}}}\\n"
    opening = f"((?:^|[{edge}]) *{quote})([^{edge}{quote}])"
    marked = pl.Series([text]).str.replace_all(opening, f"${{1}}{_WAS_QUOTED}${{2}}")[0]
    lines = io.StringIO(marked).readlines()
    rows, starts, start = [], [], 0
    while start < len(lines):
        offset = start
        reader = dialect.reader(map(lines.__getitem__, range(start, len(lines))), strict=True)
        try:
            for cells in reader:
                if offset + reader.line_num > start + 1 and _joins_rows(cells, separator):
                    raise csv.Error(_DITTO)
                if len(cells) > 1 or lines[start].strip():
                    rows.append(cells)
                    starts.append(first_line + start)
                if (end := offset + reader.line_num) > start + 1:
                    _note_line_breaks(notes, first_line + start, end - start)
                start = end
        except csv.Error as error:
            ran_out = offset + reader.line_num == len(lines) and error.args != (_DITTO,)
            if ran_out and not is_last and len(lines) - start < _MOST_LINES_IN_A_ROW:
                break
            # A stray quotation mark must not swallow the rows below it.
            rows.append(_leniently(lines[start], dialect))
            starts.append(first_line + start)
            _note_stray_quote(notes, first_line + start)
            start += 1
    records = Records.of(rows, starts)
    quoted = records.cells.str.starts_with(_WAS_QUOTED).to_numpy()
    cells = records.cells.str.replace_all(_WAS_QUOTED, "", literal=True).str.strip_chars()
    unfinished = "".join(lines[start:]).replace(_WAS_QUOTED, "")
    return replace(records, cells=cells, quoted=quoted), unfinished


def _joins_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell runs from one ditto mark to another, with whole rows of values in between."""
    for at, cell in enumerate(cells):
        if "\n" not in cell or separator == " " or not {cell[0], cell[-1]} <= {separator, "\n"}:
            continue
        unquoted = separator * at + cell + separator * (len(cells) - 1 - at)
        widths = {line.count(separator) + 1 for line in unquoted.split("\n") if line}
        has_values = all(re.search(r"\w", part) for part in cell.split("\n") if part)
        if separator in cell and has_values and widths == {len(cells)}:
            return True
    return False


def _leniently(line: str, dialect: Dialect) -> list[str]:
    quote, mark = dialect.quote, re.escape(dialect.separator)
    if line.count(quote) % 2 == 0:
        return list(next(dialect.reader([line], strict=False)))
    cell = rf" *{quote}(?:[^{quote}]|{quote}{quote})*{quote} *|[^{mark}]*"
    cells = re.findall(rf"({cell}){mark}", line[:-1] + dialect.separator)
    return [cell.strip().strip(quote) for cell in cells]


def _note_line_breaks(notes: Notes, line: int, n_lines: int) -> None:
    notes.count(
        "line breaks",
        1,
        lambda total: (
            f"Quoted cells hold line breaks in {counted(total, 'row')} (the first takes lines "
            f"{line} to {line + n_lines - 1})."
        ),
    )


def _note_stray_quote(notes: Notes, line: int) -> None:
    notes.count(
        "stray quote",
        1,
        lambda total: (
            f"Ignored a stray quotation mark in {counted(total, 'row')} (first on line {line})."
        ),
    )
