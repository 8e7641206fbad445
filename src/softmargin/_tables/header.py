"""Whether a table's first row holds names, and what its columns are then called."""

import re
from collections.abc import Collection

from softmargin._tables.cells import NO_FEATURE, name_key, shown

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


def is_header(
    first: list[str], below: list[list[str]], known_names: Collection[str], expected: bool | None
) -> bool:
    """Compare each cell of the first row with the cells below it."""
    first = [cell.strip() for cell in first]
    known = {name_key(name) for name in known_names if not _NUMBER.fullmatch(name)}
    if known & {name_key(cell) for cell in first} or first == list(known_names):
        return True
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True  # as pandas names them
    has_number = has_repeat = has_name = False
    for position, cell in enumerate(first):
        column = [row[position].strip() for row in below]
        column = [other for other in column if other.lower() not in NO_FEATURE]
        if _NUMBER.fullmatch(cell):
            has_number = True
        elif cell.lower() in NO_FEATURE:
            continue
        elif 2 * sum(bool(_NUMBER.fullmatch(other)) for other in column) > len(column):
            return True
        elif cell in column:
            has_repeat = True
        elif 4 * len(set(column)) <= len(column):  # alone among a few categories
            has_name = True
    if expected is not None:
        return expected
    return not has_repeat and (has_name or not has_number)


def position_names(count: int) -> list[str]:
    return [f"column{position}" for position in range(1, count + 1)]


def column_names(cells: list[str], line: int) -> list[str]:
    """Distinct names. A column without one is called what pandas would call it."""
    names = [cell.strip() or f"Unnamed: {position}" for position, cell in enumerate(cells)]
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if seen.setdefault(name, position) != position:
            raise ValueError(
                f"line {line} gives the name {shown(name)} to columns {seen[name]} and "
                f"{position}. Each column needs a name of its own."
            )
    return names
