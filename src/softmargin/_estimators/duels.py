"""LPBoost's one program for each pair of classes."""

import warnings
from typing import Any

import numpy as np

from softmargin._estimators.one_vs_one import pairs
from softmargin._estimators.voters import Duel, Voters
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers.lp.column_generation import NO_MARGIN, Solution, solve
from softmargin._solvers.status import Status


def make_duels(labels: Indices, weights: Floats, random: np.random.RandomState) -> list[Duel]:
    duels = []
    for first, second in pairs(int(labels.max()) + 1):
        rows = np.flatnonzero((labels == first) | (labels == second))
        signs = np.where(labels[rows] == second, 1.0, -1.0)
        duels.append(Duel(rows, signs, weights[rows], seed=random.randint(2**31 - 1)))
    return duels


def solve_duels(
    duels: list[Duel], voters: Voters, workers: Workers, deadline: Deadline, **settings: Any
) -> list[Solution]:
    """Each pair first gets a fair share of the time, so that none is left without a model."""
    shares: list[Deadline] = []

    def solve_one(duel: Duel, until: Deadline) -> Solution:
        return solve(
            lambda: voters.on(duel, workers, until),
            duel.signs,
            duel.weights,
            deadline=until,
            **settings,
        )

    def solve_in_share(place: int) -> Solution:
        share = Deadline(deadline.remaining * min(1, workers.count / (len(duels) - place)))
        shares.append(share)
        return solve_one(duels[place], deadline if deadline.passed else share)

    def cancel() -> None:
        for each in (deadline, *shares):
            each.cancel()

    solutions = workers.map(solve_in_share, range(len(duels)), on_error=cancel)
    late = [place for place, each in enumerate(solutions) if each.status is Status.MAX_TIME]
    retries = workers.map(lambda place: solve_one(duels[place], deadline), late, on_error=cancel)
    for place, retry in zip(late, retries, strict=True):
        if retry.status is not Status.MAX_TIME or retry.n_iter > solutions[place].n_iter:
            solutions[place] = retry
    return solutions


def warn_of_useless_duels(solutions: list[Solution], classes: Any, nu: float) -> None:
    """Call from `fit`. An optimum can be worthless, and nothing else would show it."""
    no_margin, one_sided = [], []
    for solution, pair in zip(solutions, pairs(len(classes)), strict=True):
        names = " against ".join(repr(name) for name in classes[list(pair)].tolist())
        if solution.status is Status.CONVERGED and solution.objective <= NO_MARGIN:
            no_margin.append(names)
        elif solution.status is Status.CONVERGED and len(np.unique(solution.scores > 0)) == 1:
            one_sided.append(names)
    if no_margin:
        warnings.warn(
            f"nu={nu:g} leaves no margin for {_listed(no_margin)}: the classes overlap so much "
            "that the best vote found is zero everywhere. The most accurate one met at a larger nu "
            "is used instead. Raise nu to over twice the error rate that you expect.",
            stacklevel=3,
        )
    if one_sided:
        warnings.warn(
            f"At nu={nu:g}, the best vote for {_listed(one_sided)} gives every training row the "
            "same class. Lower nu to under twice the rarer class's share, give that class more "
            "sample_weight, or use richer hypotheses.",
            stacklevel=3,
        )


def _listed(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more of the pairs" if len(names) > 1 else "")
