"""The squared hinge for many machines, each of which has few rows inside its margin.

With one class against the rest, a row is active for only a few machines, however many there are.
So each machine is solved in memory on its own working set of rows. One pass then finds, for all
machines at once, the other rows that violate a margin, and those join the sets. The cost follows
the total size of the sets rather than the number of machines.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.shards import Shard
from softmargin._runtime.threads import Workers
from softmargin._solvers.streaming import curvature, passes
from softmargin._solvers.streaming.in_memory import Problem
from softmargin._solvers.streaming.objective import Objective
from softmargin._solvers.streaming.tiles import sweep

_HELD_BYTES = 1 << 28  # of whitened rows, which all machines share
_NEAR = 1.1  # rows with a margin below this may soon be active
# Support vectors for each center. Beyond the first number, passes cost less than a working set.
_MOST_SUPPORT, _TELLING_SUPPORT = 16, 2
_SMALL_SET = 20_000  # rows that are quick to solve with, however few the centers
# A row of one machine. The curvature is that of the full cost, and beta is the row's multiplier.
_ROW = np.dtype(
    [("position", np.intp), *((name, float) for name in ("margin", "sign", "curvature", "beta"))]
)


class WorkingSets:
    """`is_suited` marks the machines whose sets are small and well enough conditioned."""

    def __init__(self, objective: Objective, workers: Workers) -> None:
        self._objective, self._workers = objective, workers
        width, n_machines = objective.features.width, objective.loss.n_machines
        self._held = _WhitenedRows(objective)
        self._most_rows = min(self._held.capacity, max(_MOST_SUPPORT * width, _SMALL_SET))
        self._sets = [np.empty(0, _ROW)] * n_machines
        self.is_suited = np.ones(n_machines, np.bool_)

    def n_support(self, machines: Indices) -> Indices:
        return np.array([np.count_nonzero(self._sets[each]["beta"]) for each in machines], np.intp)

    def renew(self, machines: Indices, weights: Floats) -> Indices:
        """Choose new sets in one pass. Returns the machines that had a violator outside theirs."""
        objective, violated = self._objective, []
        coef = objective.coef(weights[:, machines])
        (found,) = objective.on_all_rows(_near_margin, machines, coef, self._most_rows + 1)
        for machine, pieces in zip(machines, zip(*found, strict=True), strict=True):
            near, old = _by_margin(np.concatenate(pieces)), self._sets[machine]
            near["curvature"] /= objective.discount
            if not np.isin(near["position"][near["margin"] < 1], old["position"]).all():
                violated.append(machine)
            # The support vectors stay. The violators join, and so do the nearest other rows.
            support = old[old["beta"] != 0]
            new = near[~np.isin(near["position"], support["position"])]
            n_needed = len(support) + np.count_nonzero(new["margin"] < 1)
            size = min(2 * n_needed + 16, self._most_rows)
            self._sets[machine] = np.concatenate([support, new])[:size]
            self.is_suited[machine] = 0 < n_needed <= self._most_rows
        return np.array(violated, np.intp)

    def solve(self, machines: Indices, weights: Floats, tol: float | None) -> None:
        """Move these columns of `weights` to the optima on the sets; without `tol`, roughly."""
        for batch in self._batches(machines):
            self._held.fetch(np.concatenate([self._sets[each]["position"] for each in batch]))
            solve_one = partial(self._solve_one, weights, tol)
            self._workers.map(solve_one, batch, on_error=self._objective.deadline.cancel)

    def give_up_on_growing(self, machines: Indices) -> None:
        """Mark the machines whose support in this sample foretells too much in all the rows."""
        per_center = self.n_support(machines) / self._objective.features.width
        foretold = per_center / self._objective.subsample.share
        self.is_suited[machines] &= (per_center <= _TELLING_SUPPORT) | (foretold <= _MOST_SUPPORT)

    def _batches(self, machines: Indices) -> Iterator[list[int]]:
        """Machines whose sets fit in memory side by side."""
        batch: list[int] = []
        n_bytes, row_bytes = 0, 8 * self._objective.features.width
        for machine in machines:
            own_bytes = len(self._sets[machine]) * row_bytes
            if batch and n_bytes + own_bytes > _HELD_BYTES:
                yield batch
                batch, n_bytes = [], 0
            batch.append(machine)
            n_bytes += own_bytes
        if batch:
            yield batch

    def _solve_one(self, weights: Floats, tol: float | None, machine: int) -> None:
        objective, rows = self._objective, self._sets[machine]
        Z, curvatures = self._held.copy_of(rows["position"]), rows["curvature"] * objective.discount
        problem = Problem(Z, rows["sign"].copy(), curvatures, objective.radius, objective.deadline)
        w, beta = weights[:, machine].copy(), rows["beta"].copy()
        with np.errstate(all="ignore"):  # the caller checks the result on all the rows
            if tol is None:
                problem.improve(w, beta)
            else:
                self.is_suited[machine] = problem.solve(w, beta, tol)
        if np.isfinite(w).all():
            weights[:, machine], rows["beta"] = w, beta
        else:
            self.is_suited[machine] = False


class _WhitenedRows:
    """A cache of rows in the centers' orthonormal coordinates, by their positions."""

    def __init__(self, objective: Objective) -> None:
        self._objective, width = objective, objective.features.width
        self.capacity = min(objective.shards.n_rows, _HELD_BYTES // (8 * width))
        self._values = np.empty((self.capacity, width))
        self._owners = np.full(self.capacity, -1)
        self._order = np.arange(self.capacity)  # which sorts the owners

    def fetch(self, positions: Indices) -> None:
        """Hold these rows, at the expense of others if there is no empty place."""
        if not len(missing := np.setdiff1d(positions, self._owners)):
            return
        spare = np.flatnonzero(~np.isin(self._owners, positions))
        slots = spare[self._owners[spare].argsort(kind="stable")][: len(missing)]
        objective = self._objective
        recipe = curvature.Recipe(objective.features, None, objective.whitening, np.float64)
        (pieces,) = objective.shards.sum(curvature.whitened_rows, missing, recipe)
        ends = np.cumsum([len(piece) for piece in pieces])
        for piece, places in zip(pieces, np.split(slots, ends[:-1]), strict=True):
            self._values[places] = piece[:, :-1]
        self._owners[slots] = missing
        self._order = self._owners.argsort()

    def copy_of(self, positions: Indices) -> Floats:
        return self._values[self._order[self._owners.searchsorted(positions, sorter=self._order)]]


def _by_margin(rows: Any) -> Any:
    return rows[rows["margin"].argsort(kind="stable")]


def _near_margin(
    shard: Shard, workers: Workers, scope: passes.Scope, point: Floats, most: int
) -> tuple[list[list[Any]]]:
    """For each machine, the shard's rows that are in or near its margin: the `most` deepest."""

    def visit(tile: Rows, rows: Indices) -> tuple[list[Any], list[Indices]]:
        signs, curvatures = scope.loss.terms(shard, rows)
        margins = signs * passes.scores(tile, point)
        lines, machines = near = np.nonzero((margins < _NEAR) & (curvatures > 0))
        found = np.zeros(len(lines), _ROW)
        found["position"], found["margin"] = shard.start + rows[lines], margins[near]
        found["sign"], found["curvature"] = signs[near], curvatures[near]
        return [found], [machines]

    pieces = sweep(shard, workers, scope.features, scope.rows(shard), visit)
    found, machines = map(np.concatenate, pieces or ([np.empty(0, _ROW)], [np.empty(0, np.intp)]))
    ends = np.bincount(machines, minlength=point.shape[1]).cumsum()
    by_machine = np.split(machines.argsort(kind="stable"), ends[:-1])
    return ([[_by_margin(found[own])[:most] for own in by_machine]],)
