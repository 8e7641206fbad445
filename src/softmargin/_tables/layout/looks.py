"""What a row's cells look like beside those below them, which tells names from data."""

import re
from itertools import pairwise

from softmargin._tables.cells.values import GAP_MARK, NO_FEATURE

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,/:'’\s-]*([eE][-+]?\d+)?[%$€£¥)]?")
_PLAIN = re.compile(r"\d+(\.\d+)?")
_GAPS = frozenset(NO_FEATURE)
_COLUMNS_COMPARED = 200


def is_number(cell: str) -> bool:
    """Or a date: whatever is written in digits."""
    return bool(_NUMBER.fullmatch(cell))


def _is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS or (cell[0] == "." and bool(re.match(GAP_MARK, cell)))


def is_word(cell: str) -> bool:
    return not is_number(cell) and not _is_gap(cell)


def columns_below(first: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each cell of `first` with the values below it; of a wide table, those at both ends."""
    positions = list(range(min(map(len, [first, *below]))))
    del positions[_COLUMNS_COMPARED // 2 : -_COLUMNS_COMPARED // 2]
    return [(first[at], [row[at] for row in below if not _is_gap(row[at])]) for at in positions]


def above_numbers(first: list[str], below: list[list[str]]) -> list[str]:
    columns = columns_below(first, below)
    return [cell for cell, column in columns if 2 * sum(map(is_number, column)) > len(column)]


def runs_on(first: list[str], below: list[list[str]]) -> bool:
    """Whether the row's numbers rise or fall as years or wavelengths do, unlike those below."""
    columns = [pair for pair in columns_below(first, below) if is_number(pair[0])]
    if len(columns) < 2 or len(below) < 3 or not all(_PLAIN.fullmatch(c) for c, _ in columns):
        return False
    steps = [float(second) - float(cell) for (cell, _), (second, _) in pairwise(columns)]
    if len(columns) < 8 and (len(set(steps)) > 1 or "." in columns[0][0]):
        return False
    if not (min(steps) > 0 or max(steps) < 0):
        return False
    return 3 * sum(_stands_out(cell, column) for cell, column in columns) >= 2 * len(columns)


def _stands_out(cell: str, column: list[str]) -> bool:
    """A whole number above fractions, or one far outside the range of those below."""
    column = [each.replace(",", ".") for each in column]
    values = [float(each) for each in column if _PLAIN.fullmatch(each.removeprefix("-"))]
    if not values:
        return False
    if "." not in cell and 20 * sum(value % 1 == 0 for value in values) < len(values):
        return True
    low, high = min(values), max(values)
    return not low - (high - low) <= float(cell) <= high + (high - low)
