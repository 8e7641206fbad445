"""Telling copied rows from rows that repeat by chance.

Where the columns are coarse, independent rows repeat. They then also repeat when each column is
shuffled, or else they come with near misses: rows that differ in a column or two.
Copies do neither.
"""

import math
from typing import Any

import numpy as np

from softmargin._guarantees.dependence.row_keys import Keys, bounded, row_keys
from softmargin._guarantees.dependence.table import Kind, Table, evenly_spaced
from softmargin._runtime.arrays import Indices, Mask

_N_PROBES, _MOST_CELLS_SHUFFLED = 48, 4_000_000
# A near miss differs in fewer columns than this. One category takes two, if it is one-hot encoded.
_APART = 3
_FEWEST_COPIES, _FEWEST_RESAMPLED = 4, 12


def has_copies(
    table: Table, features: Mask, keys: Keys, units: Indices | None, classes: Any, share: float
) -> bool:
    """Whether more rows are copied, in all or in one class, than a certificate can ignore.

    `units` has each row's group, within which copies do no harm. `share` is the part of all the
    rows that `table` holds. A copy is seen only if its original is in that part too.
    """
    ordered = np.sort(keys)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEWEST_COPIES:
        return False
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    units = np.arange(len(keys)) if units is None else units
    is_repeat = units != units[first][kind]
    parts = [np.arange(len(keys))]
    if classes is not None:
        rates = np.bincount(classes, is_repeat) / np.bincount(classes)
        parts += [np.flatnonzero(classes == each) for each in np.argsort(-rates)[:2]]
    for rows in parts:
        repeats = rows[is_repeat[rows]]
        # Fewer would move the count of errors by under a third of its standard deviation.
        enough = max(_FEWEST_COPIES, math.sqrt(len(rows) * share**3) / 2)
        if len(repeats) < enough:
            continue
        if _are_told_by_prose(table, features, first):
            return True
        if len(repeats) - 2 * _repeats_if_shuffled(table, features, rows) < enough:
            continue
        if len(rows) < len(keys) and _is_resampled(kind, rows):
            return True
        probes = repeats[evenly_spaced(len(repeats), _N_PROBES)]
        isolated = _are_isolated(table, features, probes, first).mean()
        if isolated > 0.5 and isolated * len(repeats) >= enough:
            return True
    return False


def _are_told_by_prose(table: Table, features: Mask, distinct: Indices) -> bool:
    """Whether most distinct rows have a text of their own, which no other would have by chance."""
    places = np.flatnonzero(features & (table.kinds == Kind.PROSE))
    return any(2 * len(np.unique(table.values[distinct, at])) > len(distinct) for at in places)


def _is_resampled(kind: Indices, rows: Indices) -> bool:
    """Whether few distinct rows of this class occur once, though most of the other classes' do.

    However uneven a source is, its rare rows occur once. Oversampling repeats those too.
    """
    own, rest = (
        np.unique(each, return_counts=True)[1] for each in (kind[rows], np.delete(kind, rows))
    )
    return bool(
        len(own) >= _FEWEST_RESAMPLED and np.mean(own == 1) < 0.3 < 0.6 < np.mean(rest == 1)
    )


def _repeats_if_shuffled(table: Table, features: Mask, rows: Indices) -> int:
    """Of a large table, only the most varied columns are shuffled, which can only add repeats."""
    if table.is_sparse:
        return 0
    columns = np.flatnonzero(features)
    most = max(8, _MOST_CELLS_SHUFFLED // len(rows))
    columns = columns[np.argsort(-table.n_levels[columns], kind="stable")[:most]]
    cells = bounded(table.values[np.ix_(rows, columns)].astype(np.float64))
    ordered = np.sort(row_keys(np.random.default_rng(0).permuted(cells, axis=0)))
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _are_isolated(table: Table, features: Mask, probes: Indices, distinct: Indices) -> Mask:
    """Which of the probes have no near miss among the distinct rows."""
    if table.is_sparse:
        return _are_isolated_if_sparse(table.values[probes], table.values[distinct].tocsc())
    gaps = np.zeros((len(probes), len(distinct)), dtype=np.uint8)
    columns = np.flatnonzero(features)
    for at in columns[np.argsort(-table.n_levels[columns], kind="stable")]:
        values = bounded(table.values[distinct, at].astype(np.float64))
        # To miss in a column whose values hardly ever meet is to miss by far.
        some = values[evenly_spaced(len(values), 1000)]
        is_continuous = len(some) >= 20 and len(np.unique(some)) >= 0.95 * len(some)
        own = bounded(table.values[probes, at].astype(np.float64))
        gaps += (own[:, None] != values) * np.uint8(_APART if is_continuous else 1)
        np.minimum(gaps, _APART, out=gaps)
        if len(near := np.flatnonzero((gaps < _APART).any(axis=0))) < len(distinct) / 2:
            gaps, distinct = gaps[:, near], distinct[near]
    return np.asarray(~((gaps > 0) & (gaps < _APART)).any(axis=1))


def _are_isolated_if_sparse(probes: Any, rows: Any) -> Mask:
    n_stored, found = np.bincount(rows.indices, minlength=rows.shape[0]), []
    for probe in (probes[[at]] for at in range(probes.shape[0])):
        shared = rows[:, probe.indices]
        is_equal = shared.data == np.repeat(probe.data, np.diff(shared.indptr))
        n_shared = np.bincount(shared.indices, 1.0 + is_equal, minlength=len(n_stored))
        gaps = n_stored + probe.nnz - n_shared
        found.append(not ((gaps > 0) & (gaps < _APART)).any())
    return np.array(found)
