"""What a training file shows about whole columns: which hold codes, and which have a unit.

A model remembers the answers, so that no cell of a later file depends on the rows around it.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices
from softmargin._tables.cells.labels import PADDED, is_slip, label_counts
from softmargin._tables.cells.quantities import CLOCK, common_unit
from softmargin._tables.cells.values import (
    GAP_MARK,
    NO_FEATURE,
    blocks,
    counted,
    feature_text,
    folded,
    numbers,
    shown,
)
from softmargin._tables.layout.records import Declared
from softmargin._tables.notes import Notes

_SAMPLE_ROWS = 2000
_FEW_VALUES = 10
_TICKS = r"^[0-9]{1,2}(, ?[0-9]{1,2})*$"


def find_forms(
    columns: list[pl.Series], declared: Declared, target: str, missing: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns whose cells are categories just as written, and the unit of each that has one."""
    literal, units = [], {}
    has_points = None
    for column in _worth_a_look(columns, declared):
        name, cells = column.name, column.alias("")
        sample = cells.gather_every(len(cells) // _SAMPLE_ROWS + 1)
        values = feature_text(sample).drop_nulls()
        values = values.filter(~values.str.contains(GAP_MARK) & ~values.is_in(list(missing)))
        if name in declared.classes:
            is_literal = name == target or _would_be_misread(cells.unique())
        elif name in declared.text and _are_declared_codes(cells, values, declared, name == target):
            is_literal = True
        elif values.str.contains(_TICKS).all() and values.str.contains(",").any():
            has_points = _has_points(columns) if has_points is None else has_points
            is_literal = _are_ticks(cells.unique(), has_points)
        else:
            is_literal = _marks_are_values(sample, values) or (
                name != target and _padding_matters(cells, values)
            )
        if is_literal:
            literal.append(name)
            continue
        unit = common_unit(values)
        # The encoder reads times itself. A few labels, such as 5 mg and 10 mg, are classes.
        if unit and (values.n_unique() > _FEW_VALUES if name == target else unit != CLOCK):
            units[name] = unit
    return literal, units


def _worth_a_look(columns: list[pl.Series], declared: Declared) -> Iterator[pl.Series]:
    """Leaves out columns of plain numbers in a few calls, on which wide tables depend."""
    columns = [cells for cells in columns if cells.name not in declared.numbers]
    step = len(columns[0]) // _SAMPLE_ROWS + 1 if columns else 1
    samples = columns if step == 1 else [cells.alias("").gather_every(step) for cells in columns]
    for part, cells in blocks(samples):
        is_odd = cells.str.contains(r"^0[0-9]|[^-+.0-9eE]|^\.[eE]$") & ~cells.is_in(["NA", "?"])
        has_odd = is_odd.to_numpy().reshape(-1, len(samples[0])).any(axis=1)
        for column, is_worded in zip(columns[part], has_odd.flat, strict=True):
            if is_worded or column.name in declared.text or column.name in declared.classes:
                yield column


def _would_be_misread(values: pl.Series) -> bool:
    """Whether a guess could take one of these categories for a number, a gap or another one."""
    values = values.filter(values != "")
    if numbers(values).count() == len(values) <= 2:
        return False  # two numbers make one feature either way, and word counts have thousands
    return bool(
        values.str.contains("[0-9]").any()
        or feature_text(values).has_nulls()
        or folded(values).n_unique() < len(values)
    )


def _are_declared_codes(
    cells: pl.Series, values: pl.Series, declared: Declared, is_target: bool
) -> bool:
    """Text is what it says, unless it holds measurements that a stray word has made text."""
    n_distinct = cells.n_unique()
    if 2 * n_distinct > len(cells) or values.is_empty():
        return False
    is_beside_numbers = bool(declared.numbers or declared.has_bare_numbers)
    if is_beside_numbers and cells.str.contains("^[0-9]*$").all():
        return True
    if is_target:
        is_few = n_distinct <= min(_FEW_VALUES, len(cells) / 5)
        return is_beside_numbers and is_few and numbers(cells).count() == (cells != "").sum()
    if values.str.contains("^[0-9]+$").all() and values.str.contains(PADDED).any():
        return True
    has_gap_word = cells.unique().str.to_lowercase().is_in(NO_FEATURE[1:]).any()
    return has_gap_word and 2 * values.str.contains(r"^\W{0,2}[0-9]").sum() <= len(values)


def _has_points(columns: list[pl.Series]) -> bool:
    heads = [cells.head(100) for cells in columns]
    point = r"^[-+]?[0-9]*\.([0-9]{1,2}|[0-9]{4,})$|^[-+]?0\.[0-9]"
    return any(cells.str.contains(point).any() for _, cells in blocks(heads))


def _are_ticks(distinct: pl.Series, has_points: bool) -> bool:
    """Lists of ticked boxes. 1,2,3 is no number, and 1,2 is none among rising pairs and points."""
    lists = distinct.filter(distinct.str.contains(_TICKS) & distinct.str.contains(","))
    boxes = [list(map(int, each.split(","))) for each in lists]
    if any(len(each) > 2 for each in boxes):
        return True
    is_rising = all(0 < first < second for each in boxes for first, second in pairwise(each))
    return is_rising and len(boxes) > 1 and (has_points or len({each[1] for each in boxes}) > 3)


def _marks_are_values(sample: pl.Series, values: pl.Series) -> bool:
    """.c is no gap among file endings, nor is a full stop among punctuation marks."""
    if values.is_empty():
        return bool(sample.unique().str.contains(r"^\.\w$").sum() > 1)
    is_alike = values.str.contains(r"^\.\p{L}+$|^[,;:!]$").any()
    return is_alike and sample.str.contains(GAP_MARK).any()


def _padding_matters(cells: pl.Series, values: pl.Series) -> bool:
    """Whether one number is written in two widths, as 0310 and 310, neither of them rarely."""
    if not values.str.contains(PADDED).any() or not values.str.contains("^[0-9]+$").all():
        return False
    widths: dict[str, list[int]] = {}
    for text, n_rows in label_counts(cells).items():
        if text.isdecimal():
            widths.setdefault(text.lstrip("0"), []).append(n_rows)
    pairs = [sorted(counts)[-2:] for counts in widths.values() if len(counts) > 1]
    return any(fewer > 2 and not is_slip(fewer, more) for fewer, more in pairs)


def without_gap_marks(
    columns: list[pl.Series],
    given: Sequence[str],
    literal: Collection[str],
    lines: Indices,
    notes: Notes,
) -> list[pl.Series]:
    """Empties the `given` marks, and those of Stata and SAS outside the `literal` columns."""
    columns = columns.copy()
    values = numbers(pl.Series(given, dtype=pl.String)).drop_nulls().to_list()
    for part, cells in blocks(columns):
        marked = cells.str.starts_with(".")
        if marked.any():
            marked = cells.str.contains(GAP_MARK)
        is_open = np.array([column.name not in literal for column in columns[part]])
        gaps = marked.to_numpy().reshape(-1, len(lines)) & is_open[:, None]
        if given:
            named = cells.is_in(list(given))
            if values:  # -999 is also -999.0
                named |= numbers(cells).is_in(values).fill_null(False)
            gaps |= named.to_numpy().reshape(gaps.shape)
        for at in np.flatnonzero(gaps.any(axis=1)).tolist():
            column, row = columns[part.start + at], int(gaps[at].argmax())
            _note_gaps(notes, int(gaps[at].sum()), f"{shown(column[row])}, on line {lines[row]}")
            emptied = column.alias("").scatter(np.flatnonzero(gaps[at]), "")
            columns[part.start + at] = emptied.alias(column.name)
    return columns


def _note_gaps(notes: Notes, n_cells: int, first: str) -> None:
    notes.count(
        "gap marks",
        n_cells,
        lambda total: f"Took {counted(total, 'marked cell')} as missing (first {first}).",
    )
