"""The default model's linear machine: its C, and its scores on rows that it has not seen."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from softmargin._auto.candidates import Trial, best_nearby
from softmargin._auto.sample import Sample
from softmargin._auto.time_limit import limited
from softmargin._estimators.linear.svc import LinearSVC
from softmargin._estimators.linear.svr import LinearSVR
from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline
from softmargin.kernels import Linear

_MOST_FITTED, _MOST_SCORED = 15_000, 5000
_CROSS_FITS = 4
_TRIAL_TOL = 1e-2
_USUAL_COST = 4.0  # for rows of length 1


@dataclass(frozen=True)
class Scorer:
    """A linear function with a line of `coef` for each machine."""

    coef: Floats
    intercept: Floats

    def __call__(self, X: Any) -> Floats:
        return X @ self.coef.T + self.intercept


def machine(has_classes: bool, C: float, seed: int) -> Any:
    if has_classes:
        return LinearSVC(C=C, random_state=seed)
    return LinearSVR(C=C, loss="squared_epsilon_insensitive", random_state=seed)


def best_cost(sample: Sample, seed: int, deadline: Deadline) -> tuple[Trial, Sample]:
    """The trial of the best C, which is for rows of mean weight 1, and the rows that it scored."""
    rows = np.arange(len(sample))
    folds = sample.folds(_MOST_FITTED, _MOST_SCORED) or [(rows, rows)]
    parts = [(sample[fitted], sample.X[scored]) for fitted, scored in folds]
    scored = sample[np.concatenate([rows for _, rows in folds])]

    @cache
    def attempt(C: float) -> Trial:
        scores = np.concatenate([_fitted(part, C, seed, deadline)(X) for part, X in parts])
        return Trial(scores, scored.losses(scores), (C,))

    start = _USUAL_COST / (Linear().diagonal(sample.X[:_MOST_SCORED]).mean() or 1.0)
    usual = attempt(start := float(f"{start:.2g}"))
    best = best_nearby(attempt, (start,), deadline)
    # On a few dozen rows, the best of several trials is mostly luck.
    return best if best.clearly_beats(usual, scored.n_units) else usual, scored


def cross_fitted(sample: Sample, seed: int, deadline: Deadline) -> tuple[Scorer, Floats]:
    """The mean of a few machines, and each row's scores by the one that was not fitted on it.

    Scores of a machine's own training rows would look far more reliable than those of new rows.
    """
    (C,), fold = best_cost(sample, seed, deadline)[0].settings, sample.fold_numbers(_CROSS_FITS)
    scorers, scores = [], np.empty_like(sample.targets)
    for k in np.unique(fold):
        scorers.append(_fitted(sample[np.flatnonzero(fold != k)], C, seed, deadline))
        scores[fold == k] = scorers[-1](sample.X[fold == k])
    coef = np.mean([each.coef for each in scorers], axis=0)
    return Scorer(coef, np.mean([each.intercept for each in scorers], axis=0)), scores


def _fitted(sample: Sample, C: float, seed: int, deadline: Deadline) -> Scorer:
    """A class that these rows lack gets a constant score of −1."""
    targets = sample.targets
    coef = np.zeros((targets.shape[1], sample.X.shape[1]))
    intercept = targets[0].copy() if len(sample) else np.zeros(len(coef))
    if len(np.unique(sample.y)) < 2:
        return Scorer(coef, intercept)
    model = limited(machine(sample.n_classes > 0, C, seed), deadline).set_params(tol=_TRIAL_TOL)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(sample.X, sample.y, sample.weights / sample.weights.mean())
    lines = model.classes_ if len(coef) > 1 else [0]
    signs = np.array([-1.0, 1.0] if len(lines) == 2 else [1.0])
    coef[lines], intercept[lines] = signs[:, None] * model.coef_, signs * model.intercept_
    return Scorer(coef, intercept)
