"""Each row's nearest neighbors within its class, for the tests of twins and interpolation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from softmargin._guarantees.dependence.row_keys import spreads
from softmargin._guarantees.dependence.table import Kind, Table, column_cells, evenly_spaced
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.values import feature_text
from softmargin._tables.features.terms import words_of

FEWEST_ROWS = 24
_N_NEIGHBORS = 30
_MANY_LEVELS, _MANY_COLUMNS, _MOST_COLUMNS = 20, 30, 256
_FARTHEST = 30.0
_ROWS_AT_ONCE = 4096
_MOST_COMPARED_IN_FULL, _LEAF, _N_TREES = 8000, 400, 4


@dataclass(frozen=True)
class Space:
    """The columns in which distance means something, and their scales."""

    table: Table
    columns: Indices
    center: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of(cls, table: Table, features: Mask) -> Self | None:
        """A few coarse columns are left out, since their values form clumps by themselves."""
        if table.is_sparse:
            return cls(table, np.flatnonzero(features))
        is_number = features & (table.kinds == Kind.NUMBER) & (table.n_levels > 1)
        is_fine = is_number & (table.n_levels > _MANY_LEVELS)
        is_mostly_coarse = is_number.sum() >= max(_MANY_COLUMNS, 4 * is_fine.sum())
        columns = np.flatnonzero(is_number if is_mostly_coarse else is_fine)
        if len(columns) < 2:
            return None
        columns = columns[evenly_spaced(len(columns), _MOST_COLUMNS)]
        sample = table.sample[:, columns]
        is_known = np.abs(sample) < np.finfo(np.float32).max
        center = np.ma.median(np.ma.array(sample, mask=~is_known), axis=0).filled(0.0)
        return cls(table, columns, center, spreads(np.where(is_known, sample, center)))

    @classmethod
    def of_text(cls, X: Any, table: Table, features: Mask) -> Self | None:
        """Tf-idf of the words in the columns of prose. `table` was made from `X`."""
        places = np.flatnonzero(features & (table.kinds == Kind.PROSE)).tolist()
        if not places:
            return None
        cells = (feature_text(column_cells(X, len(table), at)).fill_null("") for at in places)
        text = pl.select(pl.concat_str(map(pl.lit, cells), separator=" ")).to_series()
        rows = pl.DataFrame({"word": words_of(text).list.unique()}).with_row_index("row")
        pairs = rows.explode("word").drop_nulls()
        if not len(pairs):
            return None
        words = pairs["word"].rank("dense").to_numpy().astype(np.intp) - 1
        idf = np.log(len(table) / np.bincount(words)) + 1
        shape = len(table), len(idf)
        values = sp.csr_array((idf[words], (pairs["row"].to_numpy(), words)), shape=shape)
        kinds, is_input = np.full(len(idf), Kind.NUMBER), np.ones(len(idf), dtype=bool)
        return cls(Table(values, [], kinds, is_input), np.arange(len(idf)))

    @cached_property
    def grain(self) -> float:
        """The usual step between the values of the coarsest column that has many."""
        if self.table.is_sparse:
            return 0.0
        is_fine = self.table.n_levels[self.columns] > _MANY_LEVELS
        with np.errstate(invalid="ignore"):
            steps = np.diff(np.sort(self.table.sample[:, self.columns], axis=0), axis=0)
        usual = np.ma.median(np.ma.array(steps, mask=~(steps > 0)), axis=0).filled(0.0)
        return float((usual / self.scale)[is_fine].max(initial=0.0))

    def points(self, rows: Indices) -> Any:
        """Sparse rows get unit length, and dense columns unit spread."""
        if self.table.is_sparse:
            points = self.table.values[rows].astype(np.float64)
            points.data = np.nan_to_num(points.data, posinf=0, neginf=0)
            return normalize(points)
        is_all = len(self.columns) == self.table.values.shape[1]
        points = self.table.cells(rows, slice(None) if is_all else self.columns)
        with np.errstate(over="ignore", invalid="ignore"):
            points -= self.center
            points /= self.scale
        points[np.isnan(points)] = 0
        return np.clip(points, -_FARTHEST, _FARTHEST, out=points)


@dataclass(frozen=True)
class Neighborhoods:
    """For each of `rows`, the nearest rows of a class of `n_in_class`, and how far they are."""

    rows: Indices
    neighbors: Indices
    distances: Floats
    n_in_class: int
    grain: float


def distinct(space: Space, rows: Indices) -> Indices:
    """The first of these rows at each point. Equal rows have a rule of their own."""
    keys = space.table.keys(np.isin(np.arange(len(space.table.kinds)), space.columns))[rows]
    return np.sort(rows[np.unique(keys, return_index=True)[1]])


def around(space: Space, probes: Indices, members: Indices) -> Neighborhoods:
    """The exact neighbors of a few of the members, in one pass over them."""
    k = _n_neighbors(len(members))
    found, squares = _nearest(space, probes, members, k)
    return Neighborhoods(probes, found, np.sqrt(squares), len(members), space.grain)


def around_all(space: Space, members: Indices) -> Iterator[Neighborhoods]:
    """The neighbors of every member. Of many, only those that share a leaf of a random tree."""
    for leaf in _leaves(space, members):
        for batch in gen_batches(len(leaf), _LEAF):
            found, squares = _nearest(space, leaf[batch], leaf, _n_neighbors(len(leaf)))
            yield Neighborhoods(leaf[batch], found, np.sqrt(squares), len(members), space.grain)


def _n_neighbors(n_rows: int) -> int:
    return min(_N_NEIGHBORS, n_rows // 3)


def _leaves(space: Space, members: Indices) -> Iterator[Indices]:
    if len(members) <= _MOST_COMPARED_IN_FULL:
        yield members
        return
    random, points = np.random.default_rng(0), space.points(members)
    pending = [np.arange(len(members))] * _N_TREES
    while pending:
        if len(places := pending.pop()) <= _LEAF:
            yield members[places]
            continue
        ends = points[random.choice(places, 2, replace=False)]
        direction = np.array([1.0, -1.0]) @ ends
        pending += np.array_split(places[np.argsort(points[places] @ direction)], 2)


def _nearest(space: Space, probes: Indices, members: Indices, k: int) -> tuple[Indices, Floats]:
    """After the first batch, only rows nearer than a probe's k-th so far need a second look."""
    own = space.points(probes)
    doubled, lengths = -2 * own, row_norms(own, squared=True)
    reach = np.full(len(probes), np.inf)
    whose, found, squares = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    n_batches = -(-len(members) // _ROWS_AT_ONCE)
    for number in range(n_batches):
        batch = members[number::n_batches]  # in a sorted file too, each batch is a fair sample
        points = space.points(batch)
        gaps = safe_sparse_dot(doubled, points.T, dense_output=sp.issparse(points))
        gaps += row_norms(points, squared=True)
        if number == 0:
            reach = np.partition(gaps, k, axis=1)[:, k]
        near = np.flatnonzero(gaps <= reach[:, None])
        probe, place = np.divmod(near, len(batch))
        whose, found = np.r_[whose, probe], np.r_[found, batch[place]]
        squares = np.r_[squares, gaps.ravel()[near]]
        if number & (number + 1) == 0 or number == n_batches - 1:  # after 1, 2, 4, ... batches
            order = np.lexsort((squares, found != probes[whose], whose))  # itself comes first
            kept = order[whose[order].searchsorted(np.arange(len(probes)))[:, None] + range(k + 1)]
            reach = squares[kept].max(axis=1)
            whose, found, squares = (each[kept.ravel()] for each in (whose, found, squares))
    squares = np.maximum(squares.reshape(-1, k + 1) + lengths[:, None], 1e-14)
    return found.reshape(-1, k + 1)[:, 1:], squares[:, 1:]
