"""Finding columns that name patients, devices or other subjects with several rows each."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from softmargin._guarantees.dependence.row_keys import bounded
from softmargin._guarantees.dependence.table import (
    Kind,
    Table,
    column_cells,
    column_names,
    evenly_spaced,
)
from softmargin._guarantees.giveaways import has_tails
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import Groups
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.labels import label_keys
from softmargin._tables.cells.values import feature_text, find_columns

_PEOPLE = (
    "patient|subject|subj|participant|donor|person|individual|respondent|speaker|customer|cust|"
    "client|user|student|pupil|member|employee|player|author|writer|driver|animal|mouse|rat"
)
_THINGS = (
    "account|acct|session|device|machine|sensor|vehicle|specimen|sample|household|family|batch|"
    "plate|lot|group|case|order|site|hospital|clinic|school|store|company|firm|serial|name"
)
_PERSONAL = "mrn|ssn|iban|imei|login|surname|(e ?mail|ip)( address)?|phone( number)?"
_SUFFIX = "id|no|nr|num|number|code|name|key|ref|#"
_IDENTIFIER = re.compile(
    rf"(.* )?((uu|gu|u|p)?id|identifier|{_PERSONAL}|({_PEOPLE}|{_THINGS}) ?({_SUFFIX}))|id .*"
)
# The key of a short list, from which new rows take their values too.
_CATEGORY = re.compile(r"(.* )?(category|type|kind|status|gender|level|currency|language) id")
_PERSON = re.compile(rf"({_PEOPLE}) ?({_SUFFIX})")
_NOUN = re.compile(f"{_PEOPLE}|{_THINGS}")
# New rows come from the same places, however alike the rows of one place are.
_PLACE = re.compile(
    r"\b(zip|post ?code|postal|plz|city|town|county|state|province|country|region|district|"
    r"borough|suburb|neighbou?rhood)"
)

# So many values make subjects of a column named like a person's identifier, or like any identifier,
# or of one whose rows are alike. Fewer need more evidence, since categories have few values too.
_FEWEST_PEOPLE, _FEWEST_NAMED, _FEWEST_UNNAMED = 2, 8, 15
_FEWEST_OF_FEW, _PAIRS_OF_FEW = 5, 240
_LARGEST_SHARE = 0.3
_MOST_CANDIDATES, _MOST_COMPARED, _MOST_PAIRS, _PAIRS_A_VALUE = 100, 32, 2000, 8
# Likeness is 0 if rows of one value are no closer than other rows, and 1 if they are equal.
_ALIKE, _FEWEST_ALIKE, _STANDARD_ERRORS = 0.2, 3, 4.5
_ODD, _FEWEST_TO_JUDGE = 0.05, 10


def is_identifier(table: Table, at: int) -> bool:
    return bool(_IDENTIFIER.fullmatch(" ".join(table.words(at))))


def row_labels(table: Table) -> Mask:
    """Marks the names and identifiers that differ from row to row, even between copies."""
    marks = np.zeros(len(table.kinds), dtype=bool)
    if not table.is_sparse:
        is_distinct = table.n_levels >= 0.95 * len(table.sample)
        marks = is_distinct & (table.kinds == Kind.TEXT)
        for at in np.flatnonzero(is_distinct & table.is_whole & bool(table.names)).tolist():
            marks[at] |= is_identifier(table, at)
    return marks


def subject_columns(table: Table, y: Any, features: Any) -> list[int]:
    """The columns whose values repeat, and name subjects by the header or by the values.

    `features` marks the columns in which the rows of one subject may be alike.
    """
    if table.is_sparse:
        return []
    could_be = np.flatnonzero(table.is_whole | table.is_text).tolist()
    found = [at for at in could_be if table.names and _is_named(table, at)]
    others = [at for at in could_be if at not in found and _could_be_subjects(table, at)]
    if len(others) > _MOST_CANDIDATES:  # identifiers stand at either end of a wide table
        others = others[: _MOST_CANDIDATES // 2] + others[-_MOST_CANDIDATES // 2 :]
    if others:
        compared = np.setdiff1d(np.flatnonzero(features & (table.n_levels > 1)), found)
        likeness = _Likeness(table, y, compared[evenly_spaced(len(compared), _MOST_COMPARED)])
        found += [at for at in others if likeness.shows_subjects(at)]
    return found


def _could_be_subjects(table: Table, at: int) -> bool:
    values = table.sample[:, at]
    if _has_subjects_name(table, at) and 1 < table.n_levels[at] < _FEWEST_NAMED:
        return True
    return bool(
        table.n_levels[at] >= _FEWEST_OF_FEW
        and not _PLACE.search(" ".join(table.words(at)))
        and _largest_share(values) <= _LARGEST_SHARE
        and not (table.is_whole[at] and _is_measured(values))
    )


def _has_subjects_name(table: Table, at: int) -> bool:
    name = " ".join(table.words(at))
    is_likely = _NOUN.fullmatch(name) or _IDENTIFIER.fullmatch(name)
    return bool(is_likely and not _CATEGORY.fullmatch(name))


def _sizes(values: Floats) -> Indices:
    return np.unique(values[~np.isnan(values)], return_counts=True)[1]


def _is_measured(values: Floats) -> bool:
    steps = np.diff(np.unique(values[np.isfinite(values)]) / 2)
    return len(steps) >= _FEWEST_UNNAMED and has_tails(steps)


def _largest_share(values: Floats) -> float:
    return float(_sizes(values).max(initial=0) / len(values))


def _is_named(table: Table, at: int) -> bool:
    name = " ".join(table.words(at))
    is_noun = bool(_NOUN.fullmatch(name))
    if not _has_subjects_name(table, at):
        return False
    sizes = _sizes(table.column(at))
    if len(sizes) < (_FEWEST_PEOPLE if _PERSON.fullmatch(name) else _FEWEST_NAMED):
        return False
    # A bare "device" or "household" with one prevailing value is a category or a count.
    return bool(sizes.max() > 1 and not (is_noun and sizes.max() > _LARGEST_SHARE * len(table)))


class _Likeness:
    """Compares pairs of rows that share a value with pairs whose values are next to each other.

    For a quantity such as age, the two kinds of pair are about equally alike. For subjects, only
    the first kind is.
    """

    def __init__(self, table: Table, y: Any, compared: Indices) -> None:
        # Enough rows to hold some 300 pairs, even if each subject has only two rows.
        size = min(len(table), max(2000, 25 * math.isqrt(len(table))))
        self.random = np.random.default_rng(0)
        self.rows = self.random.choice(len(table), size, replace=False)
        self.table, self.compared = table, compared
        self.is_text = table.is_text[compared]
        cells = bounded(table.cells(self.rows, compared))
        self.ranks = np.empty(cells.shape)
        for at, values in enumerate(cells.T):
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            self.ranks[:, at] = (counts.cumsum() - counts / 2)[codes]
        self.targets = np.unique(y[self.rows], return_inverse=True)[1]
        anyone = np.arange(min(size, _MOST_PAIRS))
        self.usual = np.maximum(self._distances(anyone, np.roll(anyone, 1)).mean(axis=0), 1e-9)

    def _distances(self, first: Indices, second: Indices) -> Floats:
        gaps = self.ranks[first] - self.ranks[second]
        return np.where(self.is_text, gaps != 0, gaps**2)

    def shows_subjects(self, at: int) -> bool:
        value, row, same, beside = self._triples(self.table.values[self.rows, at].astype(float))
        others = self.compared != at
        within = self._distances(row, same)[:, others]
        # Copies have a rule of their own, which needs prose or several columns.
        differs = within.any(axis=1) | (not others.any() and self.table.kinds[at] is not Kind.PROSE)
        value, row, same, beside = (each[differs] for each in (value, row, same, beside))
        if (n_values := len(np.unique(value))) < _FEWEST_PEOPLE:
            return False
        n_odd, n_odd_beside = (self.targets[row] != self.targets[each] for each in (same, beside))
        has_own_target = bool(_FEWEST_TO_JUDGE <= n_odd_beside.sum() >= n_odd.sum() / _ODD)
        if not others.any():
            return has_own_target and n_values >= _FEWEST_UNNAMED
        likeness = (self._distances(row, beside)[:, others] - within[differs]) / self.usual[others]
        by_column = likeness.mean(axis=0)
        are_alike = by_column.mean() >= _ALIKE and (by_column >= _ALIKE).sum() >= _FEWEST_ALIKE
        # Independent rows would give counts at least as uneven as Poisson's.
        sizes = _sizes(self.table.column(at))
        are_even = sizes.var() < sizes.mean() / 4 and np.median(sizes) > 1
        if n_values >= _FEWEST_UNNAMED:
            is_clear = (are_alike or are_even) and _is_positive(likeness.mean(axis=1), value)
            return has_own_target or bool(is_clear)
        if len(row) < _PAIRS_OF_FEW / 4:
            return False
        if _has_subjects_name(self.table, at):
            return has_own_target or bool(are_alike)
        return bool(are_alike and (has_own_target or (are_even and n_values >= _FEWEST_NAMED)))

    def _triples(self, values: Floats) -> tuple[Indices, Indices, Indices, Indices]:
        """A value's number, one of its rows, another of them, and a row of the next value."""
        order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        _, starts, sizes = np.unique(values[order], return_index=True, return_counts=True)
        value = np.repeat(np.arange(len(sizes)), sizes)
        rank = np.arange(len(order)) - starts[value]
        most = max(_PAIRS_A_VALUE, _PAIRS_OF_FEW // max(len(sizes), 1))
        places = np.flatnonzero((rank < sizes[value] - 1) & (rank < most))
        places = places[evenly_spaced(len(places), _MOST_PAIRS)]
        value = value[places]
        following = np.where(value + 1 < len(sizes), value + 1, value - 1)
        beside = starts[following] + self.random.integers(sizes[following])
        return value, order[places], order[places + 1], order[beside]


def _is_positive(scores: Floats, value: Indices) -> bool:
    """Whether the mean is above 0 beyond chance. The scores of one value count as one."""
    codes = np.unique(value, return_inverse=True)[1]
    means = np.bincount(codes, scores) / np.bincount(codes)
    return bool(means.mean() * math.sqrt(len(means)) > _STANDARD_ERRORS * means.std(ddof=1))


def groups_in(rows: Source, column: int | str) -> Groups:
    """The groups that a column names. A row with no value is a group of its own."""
    cells = rows.apply(_subject_names, column).reduce(pl.concat)
    codes = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    codes = in_order_of_appearance(np.where(codes > 0, codes, -1 - np.arange(len(codes))))
    return Groups(codes, cells.gather(np.unique(codes, return_index=True)[1]).to_list())


def _subject_names(part: LocalRows, column: int | str) -> pl.Series:
    at = find_columns([column], column_names(part.X))[0] if isinstance(column, str) else column
    assert at is not None
    return label_keys(feature_text(column_cells(part.X, part.n_rows, at))).alias("")


def in_order_of_appearance(values: Any) -> Indices:
    """A number from 0 for each distinct value."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]


def components(first: Indices, second: Indices, n: int) -> Indices:
    """A number for each of `n` rows, equal for rows that a chain of these pairs joins."""
    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(n, n))
    return in_order_of_appearance(connected_components(links, directed=False)[1])


def linked(groupings: Sequence[Indices]) -> Indices:
    """The groups in which rows go together if they do in any of these."""
    if len(groupings) == 1:
        return groupings[0]
    n = len(groupings[0])
    leaders = [np.unique(codes, return_index=True)[1][codes] for codes in groupings]
    return components(np.tile(np.arange(n), len(groupings)), np.concatenate(leaders), n)
