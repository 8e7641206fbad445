"""CSV and its relatives, split into rows and cells. Only the file's syntax is decided here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np
import polars as pl

from softmargin._tables.cells.values import counted, name_key
from softmargin._tables.layout.records import Records
from softmargin._tables.notes import Notes

# Commas come last, since they also occur as decimal marks in files that use one of the others.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_LONGEST_CELL = 2**31 - 1
_MOST_LINES_IN_A_ROW = 1000
_DITTO = "ditto marks"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)')  # Excel's convention


def find_separator(head: str, known_names: Collection[str] = ()) -> str:
    """The separator that splits the first lines most regularly. A space stands for any run."""
    csv.field_size_limit(_LONGEST_CELL)
    if declared := _DECLARATION.match(head):
        return declared[1]
    lines = [line for line in islice(io.StringIO(head), 5 * _SAMPLE_ROWS) if line.strip()]
    lines = ([line for line in lines if not line.startswith("# ")] or lines)[:_SAMPLE_ROWS]
    if name_key(lines[0].strip().strip('"')) in set(map(name_key, known_names)):
        return "\t"  # a single column, whose commas and spaces are part of its cells
    scores = {separator: _regularity(lines, separator) for separator in _SEPARATORS}
    # Spaces are common within cells, so they count only where nothing else could separate.
    if 2 * sum(bool(re.search(r"[;|]|(?<!\d),|,(?!\d)", line)) for line in lines) < len(lines):
        spaced = _regularity([" ".join(line.split()) for line in lines], " ")
        if spaced >= 0.9 - 0.5 / len(lines) and scores["\t"] < 0.5:
            scores[" "] = spaced
    best = max(scores, key=lambda separator: scores[separator])
    return best if scores[best] else ","


def _regularity(lines: list[str], separator: str) -> float:
    """Near 1 if nearly all rows split into the same number of cells, two or more."""
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return (widths.total() + max(widths.values())) / (2 * len(rows)) if widths else 0


def delimited_records(runs: Iterable[str], separator: str, notes: Notes) -> Iterator[Records]:
    """Every row but blank lines, from runs of whole lines."""
    csv.field_size_limit(_LONGEST_CELL)
    line, unfinished = 1, ""
    for run, following in pairwise(chain(runs, [""])):
        text = unfinished + run
        if line == 1 and (declared := _DECLARATION.match(text)):
            text = text[declared.end() :]
        if separator == " ":
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        if '"' in text:
            records, unfinished = _quoted(text, separator, line, not following, notes)
        else:
            texts = pl.Series([text]).str.split("\n").explode()
            records = Records.split(texts, line + np.arange(len(texts)), separator)
        line += text.count("\n") - unfinished.count("\n")
        yield records


def _quoted(
    text: str, separator: str, first_line: int, is_last: bool, notes: Notes
) -> tuple[Records, str]:
    """The rows, and the lines of a last one that may go on in the next run."""
    # The csv module, unlike Polars, tells a short row from one that ends in empty cells.
    # Spaces after a closing quote would be an error to it.
    if separator != " " and '" ' in text:
        text = re.sub(rf'(?<=[^"]") +(?={re.escape(separator)}|\n)', "", text)
    lines = io.StringIO(text).readlines()
    rows, starts, start = [], [], 0
    while start < len(lines):
        offset, rest = start, map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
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
            rows.append(_leniently(lines[start], separator))
            starts.append(first_line + start)
            _note_stray_quote(notes, first_line + start)
            start += 1
    return Records.of(rows, starts), "".join(lines[start:])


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


def _leniently(line: str, separator: str) -> list[str]:
    if line.count('"') % 2 == 0:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    mark = re.escape(separator)
    cells = re.findall(rf'( *"(?:[^"]|"")*" *|[^{mark}]*){mark}', line[:-1] + separator)
    return [cell.strip().strip('"') for cell in cells]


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
