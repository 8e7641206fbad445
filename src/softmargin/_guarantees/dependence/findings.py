"""What the rows themselves show about their independence, before any model is fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from softmargin._guarantees import wording
from softmargin._guarantees.columns import Name, called
from softmargin._guarantees.dependence import copies, neighbors, subjects, time_order, twins
from softmargin._guarantees.dependence.interpolation import Interpolated, straight_angle
from softmargin._guarantees.dependence.neighbors import Space
from softmargin._guarantees.dependence.table import Kind, Table, evenly_spaced
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import FEWEST_UNITS, Groups, row_splits
from softmargin._guarantees.notes import Withheld
from softmargin._guarantees.wording import DISTINCT_ROW, Voice
from softmargin._runtime.arrays import Indices, Mask

_MOST_CLASSES, _N_PROBES = 10, 120


@dataclass(frozen=True)
class Findings:
    """`rows` has the groups that a split must keep together: the given ones, and those found.

    Attributes
    ----------
    given : Groups or None
        The groups that the caller named.
    unused : collection
        The columns that the model does not get.
    subjects : dict
        The groups that each column of subjects names.
    subject_labels : sequence
        Those of these columns that only name a subject. A repeated text also describes it.
    withheld : Withheld or None
        Why no claim can be made, if none can.
    clocks : list of Clock
        The columns whose order the errors must not follow.
    counters : list of Clock
        The running numbers among the model's inputs.
    interpolated : Interpolated or None
        The units that were made from others, by their group's or row's number.
    twin_sets : ndarray or None
        Where some rows have near twins but most do not: a number for each row, equal for twins.
    """

    rows: Source
    given: Groups | None
    is_independent: bool
    unused: Collection[Name]
    subjects: dict[Name, Groups] = field(default_factory=dict)
    subject_labels: Sequence[Name] = ()
    notes: tuple[str, ...] = ()
    withheld: Withheld | None = None
    clocks: Sequence[time_order.Clock] = ()
    counters: Sequence[time_order.Clock] = ()
    interpolated: Interpolated | None = None
    twin_sets: Indices | None = None

    def splits(self, seed: int) -> Sequence[tuple[Any, Any]]:
        """Interpolated rows are never held out, nor trained on if made from a held-out row."""
        if self.interpolated is None:
            return self.rows.splits(seed)
        codes, real = _unit_codes(self.rows), np.flatnonzero(~self.interpolated.is_made)
        firsts, found = np.unique(codes, return_index=True)[1], []
        for training, held_out in row_splits(len(real), seed):
            units = np.r_[real[training], self.interpolated.made_without(real[held_out])]
            found.append((np.flatnonzero(np.isin(codes, units)), firsts[real[held_out]]))
        return found

    def scored(self, seed: int) -> Indices | None:
        """The rows for `certify`, if not all: a random one of each group, and none interpolated."""
        rows = self.rows
        if rows.groups is None and self.interpolated is None:
            return None
        groups = rows.groups or Groups.numbered(np.arange(rows.n_rows))
        chosen = groups.one_row_each(np.random.default_rng(seed).permutation(rows.n_rows))
        return chosen if self.interpolated is None else chosen[~self.interpolated.is_made]

    def without_twins(self, tested: Indices, training: Any = ()) -> Indices:
        """One of the `tested` rows from each set of twins that has no row in `training`."""
        assert self.twin_sets is not None
        sets, first = np.unique(self.twin_sets[tested], return_index=True)
        return tested[first[~np.isin(sets, self.twin_sets[np.asarray(training, np.intp)])]]

    def withholding(self, reason: Withheld) -> Self:
        """The first reason stands."""
        return self if self.withheld else replace(self, withheld=reason)


def examine(
    rows: Source,
    claim: Claim,
    *,
    independent: bool = False,
    unused: Collection[Name] = (),
    subject_columns: Sequence[Name] = (),
    is_kernel: bool = False,
) -> Findings:
    """Look for subjects, copies, twins and interpolated rows, and for dates and running numbers.

    The model does not get the `unused` columns. `subject_columns` are known to name subjects.
    """
    if not isinstance(independent, bool | np.bool_):
        raise ValueError(f"independent must be True or False, not {independent!r}.")
    some = rows.sample_with_neighbors()
    table = Table.of(some.X, some.n_rows, unused)
    clocks = [] if is_kernel else time_order.clocks(table, some)
    counters = [each for each in clocks if each.span and each.is_input]
    found = Findings(rows, rows.groups, bool(independent), unused, counters=counters)

    features = table.is_input & ~subjects.row_labels(table)
    features[[each.at for each in clocks if each.is_counter]] = False
    places = table.places(subject_columns)
    if not (independent or is_kernel):
        places += subjects.subject_columns(table, some.y, features)
    labels = [at for at in places if table.kinds[at] is not Kind.PROSE]
    features[labels] = False
    if places:
        found = _with_subjects(found, [table.name(at) for at in dict.fromkeys(places)], claim.voice)
        found = replace(found, subject_labels=[table.name(at) for at in labels])
    if independent:
        return found
    classes = None if claim.regression else subjects.in_order_of_appearance(some.y)
    by_subject = found.rows
    # A copy may have a time stamp of its own, as when a table is exported again.
    undated = features & (table.kinds != Kind.DATE)
    for compared in [undated] * (undated != features).any().item() + [features]:
        if compared.any() and found.rows is by_subject:
            found = _with_copies(found, some, table, compared, classes, claim.voice)
    if not is_kernel:
        spaces = Space.of(table, features), Space.of_text(some.X, table, features)
        for space in filter(None, spaces):
            if not found.withheld:
                found = _with_neighbors(found, some, space, classes, claim.voice)
    targets = some.y if classes is None else classes
    clocks = time_order.with_sort_keys(clocks, table, some, targets)
    if found.rows is not by_subject:  # copies are often added at the end, and then numbered
        clocks = [each for each in clocks if not each.is_counter]
    return replace(found, clocks=clocks)


def _unit_codes(rows: Source) -> Indices:
    return np.arange(rows.n_rows) if rows.groups is None else rows.groups.codes


def _with_subjects(found: Findings, columns: list[Name], voice: Voice) -> Findings:
    rows, named = found.rows, {name: subjects.groups_in(found.rows, name) for name in columns}
    found = replace(found, subjects=named)
    each = [*named.values(), *filter(None, [found.given])]
    groups = (
        each[0] if len(each) == 1 else Groups.numbered(subjects.linked([g.codes for g in each]))
    )
    if len(groups.names) == rows.n_units:
        return found
    titles = wording.joined([*map(called, columns), *["the given groups"] * bool(found.given)])
    largest = np.bincount(groups.codes).max()
    if len(groups.names) >= FEWEST_UNITS and all(
        largest <= max(rows.n_rows / 2, np.bincount(g.codes).max()) for g in each[:1]
    ):
        note = (
            f"Rows that {'share a value of' if len(each) == 1 else 'are linked by any of'} "
            f"{titles} were kept together, as {len(groups.names):,} groups. If the rows are "
            f"independent, give {voice.option('independent=True')}."
        )
        return replace(found, rows=rows.grouped(groups), notes=(note,))
    enough = [g for g in each if len(g.names) >= FEWEST_UNITS]
    if not enough:
        return found.withholding(wording.too_few_subjects(titles, len(groups.names), voice))
    found = replace(found, rows=rows.grouped(min(enough, key=lambda g: len(g.names))))
    return found.withholding(wording.crossed_subjects(titles, voice))


def _with_copies(
    found: Findings, some: LocalRows, table: Table, features: Mask, classes: Any, voice: Voice
) -> Findings:
    rows, keys = found.rows, table.keys(features)
    units, share = _unit_codes(rows)[some.source_rows], some.n_rows / rows.n_rows
    if not copies.has_copies(table, features, keys, units, classes, share):
        return found
    if share < 1:
        keys = rows.apply(_keys, table.kinds, features).reduce(np.concatenate)
    codes = subjects.in_order_of_appearance(keys)
    n_copies = rows.n_rows - int(codes.max()) - 1
    if rows.groups is None:
        groups = Groups.numbered(codes, DISTINCT_ROW)
    else:
        groups = Groups.numbered(subjects.linked([codes, rows.groups.codes]))
    facts = f"{n_copies:,} of the {rows.n_rows:,} rows are copies of others"
    if len(groups.names) < FEWEST_UNITS:
        return found.withholding(wording.too_few_originals(facts, voice))
    note = (
        f"{facts}, more than chance explains, so each was kept with its original. If they are "
        f"independent rows that happen to be equal, give {voice.option('independent=True')}."
    )
    return replace(found, rows=rows.grouped(groups), notes=(*found.notes, note))


def _keys(part: LocalRows, kinds: Sequence[Kind], features: Mask) -> Any:
    return Table.of(part.X, part.n_rows, kinds=kinds).keys(features)


def _with_neighbors(
    found: Findings, some: LocalRows, space: Space, classes: Any, voice: Voice
) -> Findings:
    """Rows of one group may be as alike as they please, so one row stands for each."""
    rows, codes = found.rows, _unit_codes(found.rows)[some.source_rows]
    units = np.unique(codes, return_index=True)[1]
    members = _by_class(neighbors.distinct(space, units), classes)
    if not members:
        return found
    probed = [members[at] for at in evenly_spaced(len(members), _MOST_CLASSES)]
    near = [
        neighbors.around(space, each[evenly_spaced(len(each), _N_PROBES)], each) for each in probed
    ]
    angle = straight_angle(space, near)
    how_many = twins.how_many_twins(near, is_sparse=space.table.is_sparse)
    if angle is None and not how_many:
        return found
    reason = wording.near_twins(voice) if angle is None else wording.interpolated_rows(voice)
    if some.n_rows < rows.n_rows:
        return found.withholding(reason.flattered())
    everyone = (each for own in members for each in neighbors.around_all(space, own))
    if angle is not None:
        made = Interpolated.find(space, everyone, angle).among(units)
        return replace(found.withholding(reason), interpolated=made)
    known = codes if found.twin_sets is None else found.twin_sets
    groups = Groups.numbered(subjects.linked([twins.twin_groups(everyone, len(codes)), known]))
    if len(groups.names) < FEWEST_UNITS:
        return found.withholding(reason.flattered())
    if how_many < twins.Twins.MOST and isinstance(rows, LocalRows):
        n_twins = (np.bincount(groups.codes)[groups.codes] > np.bincount(codes)[codes]).sum()
        note = (
            f"{n_twins:,} rows have near twins, which were not allowed to lower the limit: it is "
            "the larger of the limits with and without them."
        )
        return replace(found, twin_sets=groups.codes, notes=(*found.notes, note))
    return replace(found.withholding(reason), rows=rows.grouped(groups))


def _by_class(units: Indices, classes: Any) -> list[Indices]:
    """The classes with enough rows, the smallest first. Small classes are searched together."""
    labels = np.zeros(len(units), dtype=np.intp) if classes is None else classes[units]
    labels = np.where(np.bincount(labels)[labels] < neighbors.FEWEST_ROWS, -1, labels) + 1
    members = np.split(units[labels.argsort(stable=True)], np.bincount(labels).cumsum()[:-1])
    return sorted((each for each in members if len(each) >= neighbors.FEWEST_ROWS), key=len)
