"""Where a table begins, whether its first row holds names, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from softmargin._tables.cells.values import NO_FEATURE, counted, name_key, shown
from softmargin._tables.layout.records import Record, check_width
from softmargin._tables.notes import Notes

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,/:'’\s-]*([eE][-+]?\d+)?[%$€£¥)]?")
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%$€£]|°.?|\w{2,5}/\w{1,5}|\w/[^\Wad]\w{0,4}|min|sec|bpm|mmhg|ppm|usd|eur"
    r"|[kdcmµμun]?(m[23²³]?|g|l|s|v|w|mol|pa|hz|cal)|h|(year|day|hour|count|unit)s?",
    re.IGNORECASE,
)
_MOST_LINES_ABOVE = 50
_COLUMNS_COMPARED = 200


@dataclass(frozen=True)
class Expected:
    """What is known beforehand: names to look for, and whether a training file had a header.

    A row that holds one of a model's `categories` is data, however like a title or total it looks.
    """

    names: Collection[str] = ()
    has_header: bool | None = None
    categories: Collection[str] = ()

    @cached_property
    def _category_keys(self) -> set[str]:
        return set(map(name_key, self.categories))

    def knows(self, cell: str) -> bool:
        return name_key(cell) in self._category_keys


@dataclass(frozen=True)
class Top:
    """The column names, the header as written (if any), and how many records precede the data."""

    names: list[str]
    header: list[str] | None
    n_above: int


def find_top(sample: list[Record], line: int | None, expected: Expected, notes: Notes) -> Top:
    """Read a table's first records. `line` is the header's, or 0 for none, if the user said."""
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
    if above := [number for number, cells in sample[:start] if any(cells)]:
        notes.add(f"Skipped {counted(len(above), 'line')} above the table, up to line {above[-1]}.")
    line, first = sample[start]
    if not has_header:
        notes.add(f"Line {line} holds data and no names, so the columns go by position.")
        return Top(position_names(width), None, start)
    below = _rows_below(sample, start, width)
    check_width(len(first))
    if len(first) == width - 1 and _has_row_names(below):  # as R's write.table saves it
        first = ["", *first]
        notes.add(
            f"Line {line} has one name too few, so the first column is taken for row names, as R "
            "writes them. If it is the last column that lacks a name, give it one."
        )
    has_units = len(below) > 2 and below[0] is sample[start + 1][1] and _are_units(below)
    if has_units := has_units and not any(map(expected.knows, below[0])):
        notes.add(f"Skipped line {sample[start + 1][0]}, taken for the columns' units.")
    return Top(column_names(first, line), first, start + 1 + has_units)


def _first_row(
    sample: list[Record], width: int, expected: Expected, may_have_header: bool
) -> tuple[int, bool]:
    """The position of the table's first row, and whether it is a header."""
    top = [cells for _, cells in sample[:_MOST_LINES_ABOVE]]
    known = {name_key(name) for name in expected.names if not _is_number(name)}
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
    if _n_filled(cells) > 1 or _is_number(cells[0]):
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
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True  # as pandas names them
    if all(map(expected.knows, filter(None, first))):
        return False
    has_number = any(map(_is_number, first))
    if expected.has_header is False and has_number:
        return False
    if _names_numbers(first, below):
        return True
    if expected.has_header is not None:
        return expected.has_header and not has_number
    words = [pair for pair in _columns(first, below) if is_word(pair[0])]
    if any(cell in column for cell, column in words):
        return False
    # A name is alone among a few categories.
    return not has_number or any(4 * len(set(column)) <= len(column) for _, column in words)


def _columns(first: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each cell of `first` with the values below it; of a wide table, those at both ends."""
    positions = list(range(min(map(len, [first, *below]))))
    del positions[_COLUMNS_COMPARED // 2 : -_COLUMNS_COMPARED // 2]
    return [
        (first[at], [row[at] for row in below if row[at].lower() not in NO_FEATURE])
        for at in positions
    ]


def _above_numbers(first: list[str], below: list[list[str]]) -> list[str]:
    columns = _columns(first, below)
    return [cell for cell, column in columns if 2 * sum(map(_is_number, column)) > len(column)]


def _names_numbers(first: list[str], below: list[list[str]]) -> bool:
    """Whether words head columns of numbers. One among numbers may be a faulty cell of data."""
    below = [row for row in below if row != first]  # joined files repeat their header
    if any(is_word(cell) and column.count(cell) > 1 for cell, column in _columns(first, below)):
        return False
    return any(map(is_word, _above_numbers(first, below)))


def _are_units(rows: list[list[str]]) -> bool:
    """Mere words above numbers could be a faulty row of data, and that must not be dropped."""
    cells = _above_numbers(rows[0], rows[1:])
    n_units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    if any(map(_is_number, rows[0])) or 2 * n_units < len(cells):
        return False
    if not any(_UNIT.fullmatch(cell) and is_word(cell.strip("[]()")) for cell in cells):
        return False  # dashes alone are missing values
    return not any(cell in column for cell, column in _columns(rows[0], rows[1:]))


def _has_row_names(rows: list[list[str]]) -> bool:
    """Measurements are no names, and nor are a few remarks in a last column a reason to shift."""
    if any(re.fullmatch(r"[-+]?0?[.,]\d+|-[\d.,]+", row[0]) for row in rows):
        return False
    n_fractions = sum(bool(re.fullmatch(r"\d+[.,]\d+", row[0])) for row in rows)
    is_filled = 2 * sum(bool(row[-1]) for row in rows) > len(rows) > 2 * n_fractions
    return is_filled and len({row[0] for row in rows}) == len(rows) > 1


def _rows_below(sample: list[Record], at: int, width: int) -> list[list[str]]:
    return [row for _, row in sample[at + 1 :] if len(row) == width and any(row)]


def _n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_number(cell: str) -> bool:
    """Or a date: whatever is written in digits."""
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not _is_number(cell) and cell.lower() not in NO_FEATURE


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
