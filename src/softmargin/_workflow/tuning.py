"""Choosing settings: a grid, by a tuner where there is one, then steps to better neighbors.

Both use a small sample. With many rows, the steps go on from there on a larger
sample, since the best settings shift as the rows grow.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier

from softmargin._estimators.kernel_ridge_cv import KernelRidgeCV
from softmargin._estimators.svc_cv import SVCCV
from softmargin._estimators.svr_cv import SVRCV
from softmargin._runtime.arrays import Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._workflow.models import with_supported
from softmargin._workflow.time_limit import limited

_PILOT_SAMPLE = 1000
_SMALL_SAMPLE = 1500
_LARGE_SAMPLE = 6000
_SMALL_STEPS, _LARGE_STEPS = 10, 2
_TUNERS = {"SVC": SVCCV, "SVR": SVRCV, "KernelRidge": KernelRidgeCV}

Point = tuple[int, ...]  # a position on each dial
Split = tuple[Indices, Indices]


@dataclass(frozen=True)
class Dial:
    """The values that one setting may take, and the positions among them to try first."""

    name: str
    values: tuple[float, ...]
    coarse: tuple[int, ...]

    @property
    def window(self) -> range:
        """The positions that a tuning estimator tries at once."""
        return range(min(self.coarse), min(max(self.coarse) + 2, len(self.values)))

    def may_improve_beyond(self, at: int) -> bool:
        return at in (self.window[0], self.window[-1]) and 0 < at < len(self.values) - 1


def _ladder(name: str, unit: float, low: int, high: int, coarse: tuple[int, ...]) -> Dial:
    """`unit` times the powers of 4 from `low` to `high`."""
    values = tuple(float(f"{unit * 4.0**power:.3g}") for power in range(low, high + 1))
    return Dial(name, values, tuple(power - low for power in coarse))


def _dials(estimator: Any, X: Rows) -> list[Dial]:
    C = _ladder("C", 1.0, -2, 4, coarse=(0, 2))
    nu = Dial("nu", (0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7), coarse=(6, 4, 2, 0))
    epsilon = Dial("epsilon", (0.01, 0.03, 0.1, 0.3), coarse=(2,))
    gamma = []
    if getattr(estimator, "kernel", None) not in (None, "linear", "cosine"):
        gamma = [_ladder("gamma", 1 / _spread(X), -4, 3, coarse=(0, -2))]
    linear_C = _ladder("C", 1.0, -5, 2, coarse=(-1, -3))
    decay = Dial("alpha", (0.1, 0.3, 1.0, 3.0, 10.0, 30.0), coarse=(3,))
    return {
        "SVC": [C, *gamma],
        "NuSVC": [nu, *gamma],
        "SVR": [C, *gamma, epsilon],
        "NuSVR": [C, *gamma],
        "LinearSVC": [linear_C],
        "LinearSVR": [linear_C],
        "KernelRidge": [_ladder("alpha", 1.0, -7, 2, coarse=(0, -2)), *gamma],
        "LPBoostClassifier": [replace(nu, coarse=(5, 3, 1)), *gamma],
        "MarginMLPClassifier": [decay],
        "MarginMLPRegressor": [decay],
    }[type(estimator).__name__]


def _spread(X: Rows) -> float:
    """The sum of the columns' variances, which is half the mean squared distance between rows."""
    if sp.issparse(X):
        total = (X.data @ X.data) / X.shape[0] - np.square(X.mean(axis=0)).sum()
    else:
        total = X.var(axis=0).sum()
    return float(total) if total > 1e-12 else 1.0


def tune(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    fixed: Collection[str],
    seed: int,
    deadline: Deadline,
    on_progress: Callable[[float], None],
) -> dict[str, Any]:
    """Values for the settings that are not `fixed`: the best found by the deadline.

    `on_progress` is given the share of the work that is done, as a rough guess.
    """
    order = np.random.default_rng(seed).permutation(len(y))
    if hasattr(estimator, "optimizer"):
        pilot = order[:_PILOT_SAMPLE]
        prior = _likeliest_prior(estimator, X[pilot], y[pilot], deadline)
        return {name: value for name, value in prior.items() if name not in fixed}
    dials = [dial for dial in _dials(estimator, X) if dial.name not in fixed]
    if not dials:
        return {}
    coarse = list(itertools.product(*(dial.coarse for dial in dials)))
    trial = with_supported(clone(estimator), n_jobs=1, probability=False)
    n_fits = itertools.count(1)

    def on_fit() -> None:
        on_progress(1 - math.exp(-next(n_fits) / (8 * len(dials))))

    with Workers(getattr(estimator, "n_jobs", None)) as workers, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a trial that does not converge is judged by its loss
        search = _Search(trial, X, y, dials, deadline, workers, on_fit)
        splits = _splits(order, _SMALL_SAMPLE)
        if hasattr(estimator, "hidden_layer_sizes") and len(y) > _PILOT_SAMPLE:
            del splits[1:]  # a network's fits are slow, and one fold is enough for its one dial
        if (best := search.by_tuner(splits)) is None:
            best = search.descend(coarse, splits, _SMALL_STEPS)
        elif any(dial.may_improve_beyond(at) for dial, at in zip(dials, best, strict=True)):
            best = search.descend([best], splits, _SMALL_STEPS)
        if (size := min(_LARGE_SAMPLE, 2 * len(y) // 5)) >= 2 * _SMALL_SAMPLE:
            best = search.descend([best], _splits(order, size), _LARGE_STEPS)
    return search.settings(best)


def _likeliest_prior(process: Any, X: Rows, y: Any, deadline: Deadline) -> dict[str, Any]:
    """A Gaussian process tunes itself, but at a cubic cost for each step."""
    pilot = limited(process, deadline).fit(X, y)
    prior = {"kernel": pilot.kernel_, "amplitude": pilot.amplitude_, "noise": pilot.noise_}
    return prior | {"optimizer": None}


def _splits(rows: Indices, size: int) -> list[Split]:
    """Fit on `size` rows and score on as many others or, with too few for that, cross-validate."""
    if len(rows) >= 2 * size:
        return [(rows[:size], rows[size : 2 * size])]
    fold = np.arange(len(rows)) % (5 if len(rows) <= 500 else 3)
    return [(rows[fold != k], rows[fold == k]) for k in np.unique(fold)]


@dataclass(frozen=True)
class _Search:
    estimator: Any
    X: Rows
    y: Any
    dials: list[Dial]
    deadline: Deadline
    workers: Workers
    on_fit: Callable[[], None]

    def settings(self, point: Point) -> dict[str, Any]:
        return {dial.name: dial.values[at] for dial, at in zip(self.dials, point, strict=True)}

    def by_tuner(self, splits: list[Split]) -> Point | None:
        """The best point in the dials' windows, if a tuning estimator can search them together."""
        kind, own = _TUNERS.get(type(self.estimator).__name__), self.estimator.get_params()
        if kind is None or own["kernel"] not in ("rbf", "laplacian") or self.deadline.passed:
            return None
        grid = {name: [own[name]] for name in ("C", "alpha", "gamma", "epsilon") if name in own}
        grid |= {dial.name: [dial.values[at] for at in dial.window] for dial in self.dials}
        scoring = None if is_classifier(self.estimator) else "neg_mean_absolute_error"
        rows = np.unique(np.concatenate(splits[0]))
        folds = [(rows.searchsorted(train), rows.searchsorted(test)) for train, test in splits]
        settings = own | {f"{name}s": values for name, values in grid.items()}
        settings |= {
            "cv": folds,
            "criterion": "cv",
            "scoring": scoring,
            "n_jobs": self.workers.count,
        }
        try:
            tuner = limited(with_supported(kind(), **settings), self.deadline)
            best = tuner.fit(self.X[rows], self.y[rows]).best_params_
        except ValueError:  # a setting that only the plain estimator takes, such as C=inf
            return None
        self.on_fit()
        return tuple(dial.values.index(best[dial.name]) for dial in self.dials)

    def descend(self, starts: list[Point], splits: list[Split], n_steps: int) -> Point:
        """From the best start, move while a neighbor is better. The earlier point wins a tie."""
        splits = [split for split in splits if len(np.unique(self.y[split[0]])) > 1]
        losses: dict[Point, float] = {}

        def best_with(points: list[Point]) -> Point:
            new = [point for point in points if point not in losses]
            found = self.workers.map(self._loss, itertools.product(new, splits))
            totals = np.reshape(found, (len(new), len(splits))).sum(axis=1)
            losses.update(zip(new, totals, strict=True))
            return min(losses, key=losses.__getitem__)

        best = best_with(starts) if len(starts) > 1 else starts[0]
        for _ in range(n_steps):
            previous, best = best, best_with([best, *self._neighbors(best)])
            if best == previous:
                break
        return best

    def _neighbors(self, point: Point) -> list[Point]:
        steps = np.eye(len(point), dtype=int)
        moved = [np.add(point, sign * step) for step in steps for sign in (-1, 1)]
        sizes = [len(dial.values) for dial in self.dials]
        return [tuple(near.tolist()) for near in moved if ((near >= 0) & (near < sizes)).all()]

    def _loss(self, trial: tuple[Point, Split]) -> float:
        """Errors, or absolute residuals, summed over the split's validation rows."""
        point, (training, validation) = trial
        if self.deadline.passed:
            return math.inf
        model = limited(self.estimator, self.deadline).set_params(**self.settings(point))
        try:
            model.fit(self.X[training], self.y[training])
        except ValueError:  # such as a nu that these class sizes do not allow
            return math.inf
        if self.deadline.passed:
            return math.inf
        predicted, actual = model.predict(self.X[validation]), self.y[validation]
        self.on_fit()
        loss = predicted != actual if is_classifier(model) else np.abs(predicted - actual)
        return float(np.nan_to_num(loss.sum(), nan=math.inf))
