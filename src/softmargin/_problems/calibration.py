"""Fitting a sigmoid to a pair's cross-validated scores, for class probabilities.

The method is that of Platt, "Probabilistic Outputs for Support Vector Machines".
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from softmargin._problems.machines import Machine
from softmargin._runtime.arrays import Floats, Indices
from softmargin._solvers.qp import Solution
from softmargin._solvers.status import Status

_N_FOLDS = 5


@dataclass(frozen=True)
class Sigmoid:
    """P(positive) = 1 / (1 + exp(slope · f + offset)), in LIBSVM's signs."""

    slope: float
    offset: float
    status: Status  # of the folds


def calibrate(
    train: Callable[[Floats, Solution], Machine],
    machine: Machine,
    signs: Floats,
    sample_weight: Floats,
    seed: int,
    groups: Indices | None = None,
) -> Sigmoid:
    """`train(included, start)` refits with some rows' weights multiplied by 0.

    Each fold thus runs on the whole fit's Gram operator and cache, starts from its solution and
    residuals, and gets the held-out scores as a by-product. Each of the `groups` stays within one
    fold, or a row's score would be as confident as if it had been trained on.
    """
    units = np.arange(len(signs)) if groups is None else groups
    _, first_rows, unit_of = np.unique(units, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    dealt = shuffled[signs[first_rows[shuffled]].argsort(kind="stable")]
    fold_of = dealt.argsort()[unit_of] % _N_FOLDS
    scores, status = machine.values.copy(), Status.CONVERGED
    for fold in range(_N_FOLDS):
        held_out = fold_of == fold
        # A class of one row cannot be left out; it keeps its training score.
        for sign in (-1, 1):
            if held_out[signs == sign].all():
                held_out[signs == sign] = False
        if held_out.any():
            refitted = train(1.0 * ~held_out, machine.solution)
            scores[held_out] = refitted.values[held_out]
            if refitted.solution.status is not Status.CONVERGED:
                status = refitted.solution.status
    return Sigmoid(*fit_sigmoid(np.nan_to_num(scores), signs > 0, sample_weight), status)


def fit_sigmoid(scores: Floats, is_positive: np.ndarray, weights: Floats) -> tuple[float, float]:
    """Newton's method on the log loss, with Platt's softened labels. The slope is at most 0."""
    # Not SciPy: on a small pair its minimizers take 1.7 to 6 times as long, and 200 classes have
    # 19,900 pairs. Its root finder is quick, but misses the optimum when scores have outliers.
    weights = weights / weights.mean()
    n_positive, n_negative = weights[is_positive].sum(), weights[~is_positive].sum()
    labels = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    prior = float(logit(np.average(labels, weights=weights)))
    center, spread = scores.mean(), scores.std()
    if spread <= 1e-12 * abs(center):
        return 0.0, -prior
    design = np.stack(((scores - center) / spread, np.ones(len(scores))))

    def loss(theta: Floats) -> float:
        return float(weights @ (np.logaddexp(0, theta @ design) - labels * (theta @ design)))

    theta = np.array([0.0, prior])
    for _ in range(100):
        chance = expit(theta @ design)
        gradient = design @ (weights * (chance - labels))
        hessian = (design * (weights * chance * (1 - chance))) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-12 * len(scores):
            break
        while loss(theta - step) > loss(theta):
            step /= 2
        theta = theta - step
    if theta[0] <= 0:  # noise in a few rows must not turn the scores upside down
        return 0.0, -prior
    return float(-theta[0] / spread), float(theta[0] * center / spread - theta[1])
