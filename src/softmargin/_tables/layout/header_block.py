"""The rows between a table's first row of names and its data: more names, units, types, roles."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from softmargin._tables.cells.values import name_key
from softmargin._tables.layout.looks import (
    above_numbers,
    columns_below,
    is_number,
    is_word,
    runs_on,
)
from softmargin._tables.layout.records import Declared

_UNIT = re.compile(
    r"[\[(].*[\])]|[-%$€£]|°.?|\w{2,5}/\w{1,5}|\w/[^\Wad]\w{0,4}|min|sec|bpm|mmhg|ppm|usd|eur"
    r"|[kdcmµμun]?(m[23²³]?|g|l|s|v|w|mol|pa|hz|cal)|h|(year|day|hour|count|unit)s?",
    re.IGNORECASE,
)
_TYPE = re.compile(
    r"[cdst]|continuous|discrete|string|text|time|date(time)?|numeric|number|nominal|real|double"
    r"|categor(y|ical)|factor|character|str|object|bool(ean)?|(int|integer|float)\d*",
    re.IGNORECASE,
)
# Orange's .tab files have a row of types and one of roles, or write both before a name: cD#kind.
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S*)( +|$))*")
_FLAGGED_NAME = re.compile(r"([cmi]?[CDST]|[CDST]?[cmi])#(.+)")
_MOST_ROWS = 8
_FEWEST_TO_COMPARE, _ROWS_OF_A_CATEGORY = 3, 10


def n_header_rows(
    rows: list[list[str]],
    remembered: Collection[list[str]],
    is_category: Callable[[str], bool],
    *,
    may_guess: bool,
) -> int:
    """How many of a table's `rows` are its header, given that the first one is.

    Without `may_guess`, a row counts only if it looks like nothing else, or if it is among the
    `remembered` header rows of a training file.
    """
    if _is_orange(rows):
        return 3
    marked = [at for at, row in enumerate(rows[:3]) if row[0].startswith('{"ImportId"')]
    n_rows = 1 + max(marked, default=0)  # Qualtrics ends its header with such a row
    while n_rows < min(len(rows), _MOST_ROWS) and any(row := rows[n_rows]):
        below = [each for each in rows[n_rows + 1 :] if len(each) == len(row) and any(each)]
        filled = Counter(filter(None, row))
        is_known = any(map(is_word, row)) and any(filled <= Counter(each) for each in remembered)
        is_data = not is_known and any(map(is_category, filter(None, row)))
        if is_data or not (is_known or _heads(row, below, rows[:n_rows], may_guess)):
            break
        n_rows += 1
    return n_rows


def _heads(row: list[str], below: list[list[str]], above: list[list[str]], may_guess: bool) -> bool:
    """Whether the row describes the columns. A faulty row of data must not be dropped."""
    if len(below) < 2 or len(row) != len(above[0]):
        return False
    columns = columns_below(row, below)
    if any(map(is_number, row)):  # such as the years under a name that spans them
        return not _are_names(_joined(above)) and runs_on(row, below)
    if all(map(_TYPE.fullmatch, row)) and above_numbers(row, below):
        return True
    if any(cell in column for cell, column in columns):
        return False
    heads = above_numbers(row, below)
    units = list(filter(_UNIT.fullmatch, heads))
    if 2 * len(units) >= len(heads) and any(is_word(unit.strip("[]()")) for unit in units):
        return True
    if not may_guess or len(below) < _FEWEST_TO_COMPARE:
        return False
    if len(above) > 1 and row[0] and not any(row[1:]):
        return True  # pandas gives the index's name a row of its own
    words = [cell for cell in heads if is_word(cell) and cell[0] not in "<>"]
    n_alone = sum(
        is_word(cell) and 0 < _ROWS_OF_A_CATEGORY * len(set(column)) <= len(column)
        for cell, column in columns
        if cell not in heads
    )
    if not heads:
        return n_alone > 1
    return len(set(words)) > 1 or (bool(words) and (n_alone > 0 or not _are_names(above[0])))


def _is_orange(rows: list[list[str]]) -> bool:
    if len(rows) < 3 or len(rows[1]) != len(rows[0]):
        return False
    types, roles = rows[1], rows[2]
    return (
        any(map(_TYPE.fullmatch, types))
        and all(_TYPE.fullmatch(cell) or " " in cell or not cell for cell in types)
        and all(map(_ROLES.fullmatch, roles))
        and any(len(cell) != 1 for cell in roles)  # single letters throughout could be data
    )


def chosen_names(header: list[list[str]], known: Collection[str]) -> list[str]:
    """The header's row with the `known` names, or its first full one, or its levels joined."""
    if len(header) == 1 or _is_orange(header):
        flagged = list(map(_FLAGGED_NAME.fullmatch, header[0]))
        return [each[2] if each else cell for each, cell in zip(flagged, header[0], strict=True)]
    levels = [row for row in header if any(row[1:])] or header
    choices = [row for row in [*levels, _joined(levels)] if _are_names(row)] or header
    names = max(
        choices, key=lambda row: (sum(name_key(cell) in known for cell in row), all(row[1:]))
    )
    has_index_row = len(header) > 2 and header[-1] not in levels
    return [header[-1][0] if has_index_row else names[0], *names[1:]]


def _are_names(row: list[str]) -> bool:
    filled = list(filter(None, row))
    return len(set(filled)) == len(filled)


def _joined(levels: list[list[str]]) -> list[str]:
    """An empty cell above a name belongs to the merged cell on its left."""
    names = levels[-1]
    for level in reversed(levels[:-1]):
        spanning, joined = "", []
        for upper, name in zip(level, names, strict=False):
            spanning = upper or spanning
            joined.append(f"{spanning} {name}".strip() if name else upper)
        names = joined
    return names


def declared_by(header: list[list[str]], names: list[str]) -> Declared:
    """The types and roles that an Orange header gives."""
    if _is_orange(header):
        types, roles = header[1], [cell.split() for cell in header[2]]
    elif len(header) == 2 and all(map(_TYPE.fullmatch, header[1])):
        types, roles = header[1], []
    else:
        flags = [each[1] if each else "" for each in map(_FLAGGED_NAME.fullmatch, header[0])]
        types, roles = ["d" * ("D" in each) for each in flags], [list(each) for each in flags]
    given = dict(zip(names, map(set, roles), strict=False))
    if weights := [name for name, role in given.items() if role & {"weight", "w"}]:
        raise ValueError(f"{weights[0]!r} holds weights, but a certificate counts all rows alike.")
    return Declared(
        classes=frozenset(
            name
            for name, kind in zip(names, types, strict=False)
            if re.fullmatch("d|discrete|nominal|factor|categor.*|.* .*", kind, re.IGNORECASE)
        ),
        target=next((name for name, role in given.items() if role & {"class", "c"}), None),
        aside={
            name: "declared to be no feature"
            for name, role in given.items()
            if role & {"meta", "m", "ignore", "i"}
        },
    )
