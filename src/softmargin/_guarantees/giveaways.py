"""Columns that give the label away in a file, but would not for new rows."""

import numpy as np

from softmargin._guarantees.columns import CATEGORY, NUMBER, Columns, Name, called
from softmargin._guarantees.notes import Kind, Note
from softmargin._runtime.arrays import Floats, Mask

_FEWEST_COUNTED = 20
# A count survives a few repeated rows, and the joins between files that were pasted together.
_STEPS_IN_ORDER = 0.9
_SPARSER, _BEYOND_CHANCE = 2.0, 3.0
# Neighbors in a deciding column's order differ in label this much less than random rows do.
_OF_CLASSES, _OF_QUANTITIES = 0.2, 0.02
_FEWEST_CHANGES, _MOST_NAMED = 10, 3


def running_numbers(columns: Columns) -> Mask:
    """Whole numbers that count up or down the rows, with or without gaps."""
    pairs = zip(columns.values.T, columns.kinds, strict=True)
    return np.array(
        [kind == NUMBER and counts_in_order(values) for values, kind in pairs], dtype=bool
    )


def counts_in_order(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_COUNTED or (values % 1).any():
        return False
    steps = np.diff(values / 2)
    steps = steps if np.median(steps) > 0 else -steps
    is_in_order = bool(np.mean(steps > 0) >= _STEPS_IN_ORDER)
    return is_in_order and not has_tails(steps) and not _has_chance_ties(steps)


def _has_chance_ties(steps: Floats) -> bool:
    """Whether sorted values repeat about as often as measurements that dense would."""
    rising = steps[steps > 0]
    expected = len(steps) * rising.min() / np.median(rising) / 3  # of exponential steps
    n_ties = np.count_nonzero(steps == 0)
    return bool(n_ties >= 3 and expected / 2.5 <= n_ties <= 2.5 * expected)


def has_tails(steps: Floats) -> bool:
    """Whether sorted values thin out towards their ends, as measurements do and counts do not.

    This is a rank-sum test of the first and last tenth of the steps against the middle half.
    """
    n = len(steps)
    middle, first, last = np.sort(steps[n // 4 : -n // 4]), steps[: n // 10], steps[-n // 10 :]
    for ends in first, last, np.concatenate([first, last]):
        a, b = len(ends), len(middle)
        wins = (middle.searchsorted(ends) + middle.searchsorted(ends, "right")).sum() / 2
        is_clear = wins - a * b / 2 > _BEYOND_CHANCE * np.sqrt(a * b * (a + b + 1) / 12)
        if is_clear and np.median(ends) > _SPARSER * np.median(middle):
            return True
    return False


def deciding_columns(columns: Columns, y: Floats, regression: bool) -> list[Name]:
    """Those that nearly fix the label alone, the strongest first. A gap counts as a value.

    `y` has the labels of the rows in `columns`.
    """
    order = np.random.default_rng(0).permutation(len(y))  # ties must not follow a sorted file
    _, codes, counts = np.unique(y[order], return_inverse=True, return_counts=True)
    by_chance = 1 - np.square(counts / len(y)).sum()
    if by_chance * len(y) < _FEWEST_CHANGES:
        return []
    if regression:
        codes = (counts.cumsum() - counts / 2)[codes]  # ranks
        by_chance = 2 * codes.var()
    shares = {}
    for name, kind, values in zip(columns.names, columns.kinds, columns.values.T, strict=True):
        values = values[order]
        by_value = values.argsort(stable=True)
        steps = np.diff(codes[by_value])
        if kind == CATEGORY:  # which have no order
            steps = steps[np.diff(np.nan_to_num(values[by_value], nan=-1)) == 0]
        if len(steps) >= len(y) / 2:
            shares[name] = np.mean(np.square(steps) if regression else steps != 0) / by_chance
    most = _OF_QUANTITIES if regression else _OF_CLASSES
    return sorted((name for name in shares if shares[name] <= most), key=shares.__getitem__)


def deciding_note(names: list[Name], uses_flags: bool) -> Note:
    each = ", ".join(map(called, names[:_MOST_NAMED]))
    subject = f"Column {each} decides"
    if len(names) > 1:
        rest = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
        subject = f"Each of the columns {each}{rest} decides"
    cure = "leave it out" + " with --drop" * uses_flags
    return Note(
        f"{subject} the label nearly alone. If such a column is filled in after the outcome is "
        f"known, this result says nothing of new rows: {cure}.",
        kind=Kind.DECIDING_COLUMN,
    )
