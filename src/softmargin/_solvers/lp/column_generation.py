"""LPBoost (Demiriz, Bennett and Shawe-Taylor, "Linear Programming Boosting via Column Generation").

Maximise ρ - Σ capᵢ·max(0, ρ - yᵢf(xᵢ)) over votes f, where capᵢ = wᵢ/(νΣw). The dual minimises the
largest edge |Σ uᵢyᵢh(xᵢ)| of any hypothesis over Σu = 1 and 0 ≤ u ≤ caps. Both sides of the gap are
computed here from the hypotheses' outputs, so it does not rest on HiGHS's tolerances.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline, OutOfTime
from softmargin._solvers.lp.master import Column, Master, Vote
from softmargin._solvers.status import Status

# A smooth kernel separates any labels, but by a margin that is useless and that the simplex method
# cannot resolve. An objective up to this counts as 0.
NO_MARGIN = 1e-6
_ROUNDING = 1e-9
_NU_STEP = 0.7
_SMALLEST_BATCH = 10
# Searches run at pull · (best dual point) + (1 - pull) · u. The probes only tighten the bound.
_EXACT_PULLS: tuple[float, ...] = (0.5, 0.0)
_GREEDY_PULLS: tuple[float, ...] = (0.0, 0.1, 0.3, 0.6)
_PROBES = (0.9, 0.75, 0.25, 0.0)


class Hypotheses(Protocol):
    """A class of functions with outputs in [-1, 1]. The solver adds negations and constants."""

    exact: bool

    def search(self, signed_weights: Floats, count: int) -> list[Column]:
        """Up to `count` with large |Σ signed_weights·outputs|; if `exact`, the largest of all."""


@dataclass(frozen=True)
class Solution:
    hypotheses: list[Any]
    coef: Floats
    intercept: float
    scores: Floats  # on the training rows
    rho: float
    objective: float
    gap: float  # limits the distance from the optimum if the search is exact
    n_iter: int
    status: Status


def soft_margin(margins: Floats, caps: Floats) -> tuple[float, float]:
    """The best ρ for these margins, which is their ν-quantile, and the objective there."""
    order = np.argsort(margins)
    rho = margins[order[np.searchsorted(np.cumsum(caps[order[:-1]]), 1)]]
    return float(rho), float(rho - caps @ np.maximum(0, rho - margins))


def _feasible(u: Floats, caps: Floats) -> Floats:
    """u moved, by about as much as it is off, into the box and onto Σu = 1."""
    u = np.clip(u, 0, caps)
    missing, room = 1 - u.sum(), caps - u
    return u + room * (missing / room.sum()) if 0 < missing < room.sum() else u / u.sum()


class _Progress:
    """The best vote and the best dual point so far."""

    def __init__(self, signs: Floats, weights: Floats, nu: float) -> None:
        self.signs, self.shares = signs, weights / weights.sum()
        self.caps = self.caps_at(nu)
        self.center, self.bound = self.shares, math.inf
        self.objective, self.accuracy = 0.0, -math.inf
        self.n_iter = 0
        self.consider(Vote([], np.empty(0), 1.0 if self.shares @ signs > 0 else -1.0))

    def caps_at(self, nu: float) -> Floats:
        return np.minimum(self.shares, nu) / nu  # no u exceeds 1, however small nu is

    def consider(self, vote: Vote) -> Floats:
        """Keep the vote if it is the best; until one has a margin, that is the most accurate."""
        margins = self.signs * vote.scores(len(self.signs))
        objective = soft_margin(margins, self.caps)[1]
        rank = objective if objective > NO_MARGIN else 0.0, self.shares @ (margins > NO_MARGIN)
        if rank > (self.objective, self.accuracy):
            self.vote, (self.objective, self.accuracy) = vote, rank
        return margins

    def violated(
        self, hypotheses: Hypotheses, u: Floats, beta: float, count: int
    ) -> list[tuple[Column, int]]:
        """Hypotheses whose edge under u exceeds β, each with the sign of that edge.

        The program's u jumps from corner to corner. An exact search between it and the best point
        so far (Wentges's smoothing) finds hypotheses of more lasting use, and tighter bounds. A
        greedy one that finds nothing at u tries again nearer the original weights.
        """
        center, pulls = self.center, _GREEDY_PULLS
        if hypotheses.exact and self.n_iter > 0:
            pulls = _EXACT_PULLS
            for pull in _PROBES:
                self._search(hypotheses, pull * center + (1 - pull) * u, 1)
        for pull in pulls:
            columns = self._search(hypotheses, pull * center + (1 - pull) * u, count)
            edges = self._edges(u, columns)
            found = [j for j in range(len(columns)) if abs(edges[j]) > beta + _ROUNDING / 10]
            if found:
                break
        if not hypotheses.exact:
            self.bound = max(beta, np.abs(edges).max())  # only an estimate
        return [(columns[j], 1 if edges[j] > 0 else -1) for j in found]

    def _search(self, hypotheses: Hypotheses, u: Floats, count: int) -> list[Column]:
        columns = hypotheses.search(u * self.signs, count)
        if hypotheses.exact and (edge := np.abs(self._edges(u, columns)).max()) < self.bound:
            self.center, self.bound = u, float(edge)
        return columns

    def _edges(self, u: Floats, columns: list[Column]) -> Floats:
        """Of each hypothesis, and last of the constant."""
        signed = u * self.signs
        return np.array([*(signed @ column.outputs for column in columns), signed.sum()])

    def is_within(self, tol: float) -> bool:
        """A gap of `tol` would pass f = 0 where the optimum is small, hence the second limit."""
        if self.objective == 0:
            return self.bound <= 2 * NO_MARGIN
        return self.bound - self.objective <= max(min(tol, self.objective / 2), _ROUNDING)

    def solution(self, status: Status) -> Solution:
        vote, scores = self.vote, self.vote.scores(len(self.signs))
        rho, objective = soft_margin(self.signs * scores, self.caps)
        hypotheses = [column.hypothesis for column in vote.columns]
        gap = max(0.0, self.bound - objective)
        return Solution(
            hypotheses, vote.coef, vote.intercept, scores, rho, objective, gap, self.n_iter, status
        )


def solve(
    make_hypotheses: Callable[[], Hypotheses],
    signs: Floats,
    weights: Floats,
    *,
    nu: float,
    tol: float,
    max_iter: int,
    deadline: Deadline,
) -> Solution:
    """Over few hypotheses the optimum at a small ν is f = 0. So ν starts at 1, where the optimum is
    the best single hypothesis, and falls whenever half the optimum is reached. Each step is then a
    usable classifier, to return if time runs out or if f = 0 is the optimum over all hypotheses.
    """
    progress = _Progress(signs, weights, nu)
    try:
        deadline.check()
        with closing(Master(signs, deadline)) as master:
            status = _generate(make_hypotheses(), master, progress, nu, tol, max_iter, deadline)
    except OutOfTime:
        status = Status.MAX_TIME
    return progress.solution(status)


def _generate(
    hypotheses: Hypotheses,
    master: Master,
    progress: _Progress,
    nu: float,
    tol: float,
    max_iter: int,
    deadline: Deadline,
) -> Status:
    level, u, batch = 1.0, progress.shares, _SMALLEST_BATCH  # `level` is the ν now being solved
    beta = record = 0.0
    while True:
        deadline.check()
        found = progress.violated(hypotheses, u, beta, batch)
        if progress.n_iter:
            # A bound at a larger ν holds at a smaller one, but a greedy search gives no bound.
            if (level == nu or hypotheses.exact) and progress.is_within(tol):
                return Status.CONVERGED
            if progress.n_iter >= max_iter:
                return Status.MAX_ITER
            if level > nu and (not found or beta > progress.bound / 2):
                level = max(nu, level * _NU_STEP) if level > progress.shares.min() else nu
                record = 0.0
            elif not found:
                return Status.STALLED
        elif found:  # something to return, should the first program run out of time
            progress.consider(Vote([found[0][0]], np.array([float(found[0][1])]), 0.0))
        caps = progress.caps_at(level)
        master.set_caps(caps)
        for column, orientation in found:
            deadline.check()
            master.add(column, orientation)
        if (optimum := master.solve()) is None:
            deadline.check()
            return Status.STALLED
        u, vote = _feasible(optimum[0], caps), optimum[1]
        beta = soft_margin(progress.consider(vote), caps)[1]
        progress.n_iter += 1
        batch = max(batch, _SMALLEST_BATCH + len(vote.coef) // 2)
        if beta > record + _ROUNDING:  # dropping only after progress cannot cycle
            record = beta
            master.drop_idle()
