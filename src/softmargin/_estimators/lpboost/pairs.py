"""LPBoost's one program for each pair of classes."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from softmargin._estimators import one_vs_one
from softmargin._estimators.lpboost.hypotheses import Family, Pair
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._solvers.lp.column_generation import NO_MARGIN, Solution, solve
from softmargin._solvers.status import Status

_SHORT_OF_THE_OPTIMUM = {
    Status.MAX_ITER: "stopped at max_iter, short of the optimum. Raise max_iter, tol or nu.",
    Status.MAX_TIME: "stopped at max_time, short of the optimum. Raise max_time, tol or nu.",
    Status.STALLED: (
        "stopped short of the optimum, because the hypotheses are too alike for float64. "
        "Raise nu or tol, or scale the features."
    ),
}
_NO_MARGIN = (
    "no margin was found at this nu, where the best vote is about 0 everywhere. The most accurate "
    "one met at a larger nu is used instead. Raise nu to over twice the error rate that you expect "
    "and, with a kernel, scale the features."
)
_ONE_CLASS = (
    "the optimal vote gives every training row the same class. Lower nu to under twice the rarer "
    "class's share, give that class more sample_weight, or use richer hypotheses."
)


def make_pairs(labels: Indices, weights: Floats, random: np.random.RandomState) -> list[Pair]:
    pairs = []
    for first, second in one_vs_one.pairs(int(labels.max()) + 1):
        rows = np.flatnonzero((labels == first) | (labels == second))
        signs = np.where(labels[rows] == second, 1.0, -1.0)
        pairs.append(Pair(rows, signs, weights[rows], seed=random.randint(2**31 - 1)))
    return pairs


def solve_pairs(
    pairs: list[Pair], family: Family, workers: Workers, deadline: Deadline, **settings: Any
) -> list[Solution]:
    """Each pair first gets a fair share of the time, so that none is left without a model."""
    shares: list[Deadline] = []

    def solve_one(pair: Pair, until: Deadline) -> Solution:
        return solve(
            lambda: family.on(pair, workers, until),
            pair.signs,
            pair.weights,
            deadline=until,
            **settings,
        )

    def solve_in_share(place: int) -> Solution:
        share = Deadline(deadline.remaining * min(1, workers.count / (len(pairs) - place)))
        shares.append(share)
        return solve_one(pairs[place], deadline if deadline.passed else share)

    def cancel() -> None:
        for each in (deadline, *shares):
            each.cancel()

    solutions = workers.map(solve_in_share, range(len(pairs)), on_error=cancel)
    late = [place for place, each in enumerate(solutions) if each.status is Status.MAX_TIME]
    retries = workers.map(lambda place: solve_one(pairs[place], deadline), late, on_error=cancel)
    for place, retry in zip(late, retries, strict=True):
        if retry.status is not Status.MAX_TIME or retry.n_iter > solutions[place].n_iter:
            solutions[place] = retry
    return solutions


def warn_of_poor_pairs(solutions: list[Solution], classes: Any, nu: float) -> None:
    """Call from `fit`. Even an optimum can be worthless, and nothing else would show it."""
    complaints: dict[tuple[str, type[Warning]], list[str]] = {}
    for solution, pair in zip(solutions, one_vs_one.pairs(len(classes)), strict=True):
        if complaint := _complaint(solution):
            names = " against ".join(repr(name) for name in classes[list(pair)].tolist())
            complaints.setdefault(complaint, []).append(names)
    for (text, category), affected in complaints.items():
        others = f" and {len(affected) - 1} more of the pairs" if len(affected) > 1 else ""
        message = f"LPBoostClassifier(nu={nu:g}), class {affected[0]}{others}: {text}"
        warnings.warn(message, category, stacklevel=3)


def _complaint(solution: Solution) -> tuple[str, type[Warning]] | None:
    if solution.status is not Status.CONVERGED:
        return _SHORT_OF_THE_OPTIMUM[solution.status], ConvergenceWarning
    if solution.objective <= NO_MARGIN:
        return _NO_MARGIN, UserWarning
    if len(np.unique(solution.scores > 0)) == 1:
        return _ONE_CLASS, UserWarning
    return None
