"""Where a table begins, whether it has a header, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from softmargin._tables.cells.values import counted, name_key, shown
from softmargin._tables.layout.header_block import chosen_names, declared_by, n_header_rows
from softmargin._tables.layout.looks import (
    above_numbers,
    columns_below,
    is_number,
    is_word,
    runs_on,
)
from softmargin._tables.layout.records import Declared, Record, check_width
from softmargin._tables.notes import Notes

_MOST_LINES_ABOVE = 100


@dataclass(frozen=True)
class Expected:
    """What is known beforehand: the names that the user gave, or a training file's layout.

    Attributes
    ----------
    names
        Names to look for.
    has_header
        Whether the training file had one. None if this is the training file.
    categories
        A row that holds one of these is data, however like a title it looks.
    header_rows
        The training file's, if it had several.
    row_name_separator
        The training file's separator, if its header was one name short.
    is_transposed
        Whether the training file had its samples in columns.
    is_first_version
        Whether version 0.1.0 read the training file, and so saw quotes and times otherwise.
    keeps_totals
        Whether a closing row such as Total is data if it holds values, as it is for `predict`.
    """

    names: Collection[str] = ()
    has_header: bool | None = None
    categories: Collection[str] = ()
    header_rows: Collection[list[str]] = ()
    row_name_separator: str | None = None
    is_transposed: bool = False
    is_first_version: bool = False
    keeps_totals: bool = False

    @cached_property
    def _category_keys(self) -> set[str]:
        return set(map(name_key, self.categories))

    def knows(self, cell: str) -> bool:
        return name_key(cell) in self._category_keys


@dataclass(frozen=True)
class Top:
    """The column names, the header's rows as written, and how many records precede the data."""

    names: list[str]
    header: list[list[str]]
    n_above: int
    declared: Declared = field(default_factory=Declared)
    has_row_names: bool = False


def find_top(
    sample: list[Record],
    quoted: Collection[int],
    line: int | None,
    expected: Expected,
    notes: Notes,
) -> Top:
    """Read a table's first records.

    `quoted` has the lines whose first cell is quoted. `line` is the header's, or 0 for none, if
    the user said.
    """
    if not any(any(cells) for _, cells in sample):
        raise ValueError("the file has separators but no values.")
    width = Counter(len(cells) for _, cells in sample[::-1] if any(cells)).most_common(1)[0][0]
    check_width(width)
    if line:
        start = next((at for at, (number, _) in enumerate(sample) if number == line), None)
        if start is None or not any(sample[start][1]):
            raise ValueError(f"--header {line}: no row with names begins on line {line}.")
        has_header = True
    else:
        start, has_header = _first_row(sample, width, expected, may_have_header=line is None)
        if line is None and start and _names_are_above(sample, start, has_header, expected):
            start, has_header = start - 1, True
    if above := [number for number, cells in sample[:start] if any(cells)]:
        notes.add(f"Skipped {counted(len(above), 'line')} above the table, up to line {above[-1]}.")
    if has_header:
        top = _header(sample[start:], width, quoted, expected, notes)
        return replace(top, n_above=start + top.n_above)
    notes.add(f"Line {sample[start][0]} holds data and no names, so the columns go by position.")
    return Top(position_names(width), [], start)


def _header(
    records: list[Record], width: int, quoted: Collection[int], expected: Expected, notes: Notes
) -> Top:
    """The top of a table whose header begins with the first of the `records`."""
    line, first = records[0][0], _uncommented(records[0][1], width)
    check_width(len(first))
    body = [(at, cells) for at, cells in records[1:] if len(cells) == width and any(cells)]
    has_row_names = len(first) == width - 1 and _has_row_names(body, quoted, expected)
    if has_row_names:
        first = ["", *first]
        notes.add(
            f"Line {line} has one name too few, so the first column is taken for row names, as R "
            "writes them. If it is the last column that lacks a name, give it one."
        )
    rows = [first, *(cells for _, cells in records[1:])]
    may_guess = expected.has_header is None or bool(expected.header_rows)
    n_rows = n_header_rows(rows, expected.header_rows, expected.knows, may_guess=may_guess)
    if n_rows > 1:
        notes.add(f"Lines {line} to {records[n_rows - 1][0]} are the header.")
    header = rows[:n_rows]
    names = column_names(chosen_names(header, set(map(name_key, expected.names))), line)
    declared = declared_by(header, names)
    if has_row_names or (is_unnamed(names[0]) and _are_row_names(body, quoted)):
        declared = replace(declared, aside=declared.aside | {names[0]: "row names"})
    return Top(names, header, n_rows, declared, has_row_names)


def _uncommented(cells: list[str], width: int) -> list[str]:
    """The names without the # that NumPy and gnuplot put before them."""
    if not re.match(r"#(?! *of )", cells[0]) or (cells[0] == "#" and len(cells) <= width):
        return cells
    first = cells[0].lstrip("# ")
    if len(cells) == 1 < width:
        return re.split(r"\s*[,;]\s*" if re.search("[,;]", first) else r"\s+", first)
    return [first, *cells[1:]] if first else cells[1:]


def _names_are_above(sample: list[Record], at: int, has_header: bool, expected: Expected) -> bool:
    """Whether the record before `at` is a comment with the names, or a level of merged cells."""
    above, first = sample[at - 1][1], sample[at][1]
    if has_header:
        filled = list(filter(None, first))
        return len(above) == len(first) and any(above) and len(set(filled)) < len(filled)
    names = _uncommented(above, len(first))
    return (
        above[0].startswith("#")
        and len(set(names)) == len(names) == len(first)
        and all(map(is_word, names))
        and not any(re.fullmatch(r"column\d+", name_key(name)) for name in expected.names)
    )


def _first_row(
    sample: list[Record], width: int, expected: Expected, may_have_header: bool
) -> tuple[int, bool]:
    """The position of the table's first row, and whether it is a header."""
    top = [cells for _, cells in sample[:_MOST_LINES_ABOVE]]
    known = {name_key(name) for name in expected.names if not is_number(name)}
    if known and may_have_header:
        matches = [len(known.intersection(map(name_key, cells))) for cells in top]
        if max(matches) > 1:
            return matches.index(max(matches)), True
    start = 0
    while start < len(sample) - 1 and _is_title(sample, start, width, expected):
        start += 1
    if not may_have_header:
        return start, False
    # Lines such as "Operator,Ann" are dropped only if a sure header follows them.
    usual = median(_n_filled(cells) for _, cells in sample if any(cells))
    for at, cells in enumerate(top[start:], start):
        if 2 * _n_filled(cells) > usual and (len(cells) >= width or _n_filled(cells) > 2):
            if at > start and _names_numbers(cells, _rows_below(sample, at, width)):
                return at, True
            break
    return start, _is_header(sample[start][1], _rows_below(sample, start, width), known, expected)


def _is_title(sample: list[Record], at: int, width: int, expected: Expected) -> bool:
    cells = sample[at][1]
    if not any(cells) or (cells[0].startswith("#") and len(cells) != width):
        return True
    if _n_filled(cells) > 1 or is_number(cells[0]):
        return False
    if len(cells) == width and expected.knows(cells[0]):
        return False
    # Where no header is expected, a full row with one value is a title only above a gap.
    may_be_data = expected.has_header is False and not any(
        not any(row) or line > sample[at][0] + step
        for step, (line, row) in enumerate(sample[at + 1 : at + 4], start=1)
    )
    return len(cells) == 1 < width or (width > 2 and bool(cells[0]) and not may_be_data)


def _is_header(
    first: list[str], below: list[list[str]], known: set[str], expected: Expected
) -> bool:
    """Compare each cell of the first row with the cells below it."""
    if known.intersection(map(name_key, first)):
        return True
    if expected.has_header and 2 * len(set(first) & set(expected.names)) > len(first):
        return True  # names that are numbers, such as wavelengths
    if expected.has_header is None and set(first) & set(expected.names):
        return True  # as with --target 2022
    numbered = first[1:] if first[0] == "" else first
    if len(first) > 2 and numbered == [str(position) for position in range(len(numbered))]:
        # As pandas names them. Its index, if it is there, has no name.
        is_index = first[0] == "" and below and all(row[0] for row in below)
        if first[0] or (is_index and expected.has_header is not False):
            return True
    if all(map(expected.knows, filter(None, first))):
        return False
    has_number = any(map(is_number, first))
    if expected.has_header is False and has_number:
        return False
    if _names_numbers(first, below) or (expected.has_header is None and runs_on(first, below)):
        return True
    if expected.has_header is not None:
        return expected.has_header and not has_number
    words = [pair for pair in columns_below(first, below) if is_word(pair[0])]
    if any(cell in column for cell, column in words):
        return False
    # A name is alone among a few categories.
    return not has_number or any(4 * len(set(column)) <= len(column) for _, column in words)


def _names_numbers(first: list[str], below: list[list[str]]) -> bool:
    """Whether words head columns of numbers. One among numbers may be a faulty cell of data."""
    below = [row for row in below if row != first]  # joined files repeat their header
    words = set(filter(is_word, above_numbers(first, below)))
    if len(words) > 1 and not any(map(is_number, first)):
        return True
    columns = columns_below(first, below)
    return bool(words) and not any(is_word(x) and column.count(x) > 1 for x, column in columns)


def _has_row_names(body: list[Record], quoted: Collection[int], expected: Expected) -> bool:
    """Under a header that is one name short, whether the first cells are the ones without."""
    if expected.row_name_separator or _are_row_names(body, quoted):
        return True
    # Measurements are no names, and nor are a few remarks in a last column a reason to shift.
    rows = [cells for _, cells in body]
    if any(re.fullmatch(r"[-+]?0?[.,]\d+|-[\d.,]+", row[0]) for row in rows):
        return False
    n_fractions = sum(bool(re.fullmatch(r"\d+[.,]\d+", row[0])) for row in rows)
    if not 2 * sum(bool(row[-1]) for row in rows) > len(rows) > 2 * n_fractions:
        return False
    if len(rows) == 1:
        raise ValueError(
            f"line {body[0][0]} has a cell more than the header, and one row does not show "
            "whether that is a row name. Give each column a name."
        )
    return len({row[0] for row in rows}) == len(rows)


def _are_row_names(body: list[Record], quoted: Collection[int]) -> bool:
    """R quotes them, even if they are numbers, and no two are the same."""
    is_distinct = 0 < len({cells[0] for _, cells in body}) == len(body)
    has_last = any(cells[-1] for _, cells in body)
    are_digits = all(re.fullmatch(r"\d+(\.\d+)?", cells[0]) for _, cells in body)
    # A quoted first column and a separator at each line's end would look the same.
    return is_distinct and all(line in quoted for line, _ in body) and (has_last or are_digits)


def _rows_below(sample: list[Record], at: int, width: int) -> list[list[str]]:
    return [row for _, row in sample[at + 1 :] if len(row) == width and any(row)]


def _n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def position_names(count: int) -> list[str]:
    return [f"column{position}" for position in range(1, count + 1)]


def is_unnamed(name: str) -> bool:
    return name.startswith("Unnamed: ")


def column_names(cells: list[str], line: int | None = None) -> list[str]:
    """Distinct names. A column without one is called what pandas would call it."""
    names = [cell.strip() or f"Unnamed: {position}" for position, cell in enumerate(cells)]
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if seen.setdefault(name, position) != position:
            cure = "; if the names are on another line, give it with --header" if line else ""
            raise ValueError(
                f"{f'line {line}' if line else 'the file'} gives the name {shown(name)} to columns "
                f"{seen[name]} and {position}. Each column needs a name of its own{cure}."
            )
    return names
