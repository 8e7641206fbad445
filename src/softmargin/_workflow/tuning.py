"""Choosing settings: a grid, by a tuner where there is one, then steps to better neighbors.

Both use a small sample. With many rows, the steps go on from there on a larger
sample, since the best settings shift as the rows grow.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from softmargin._estimators.search.kernel_ridge_cv import KernelRidgeCV
from softmargin._estimators.search.svc_cv import SVCCV
from softmargin._estimators.search.svr_cv import SVRCV
from softmargin._guarantees.holdout.splitting import Split, fold_numbers
from softmargin._guarantees.holdout.training import train
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers
from softmargin._workflow.grids import Dial, dials_of
from softmargin._workflow.models import with_supported
from softmargin._workflow.time_limit import limited
from softmargin.kernels import RADIAL_NAMES

_PILOT_SAMPLE = 1000
_SMALL_SAMPLE = 1500
_LARGE_SAMPLE = 6000
# A Nystrom fit's time is linear in its rows and cubic in its centers.
_NYSTROM_SAMPLE, _TRIAL_CENTERS = 20_000, 500
_SMALL_STEPS, _LARGE_STEPS = 10, 2
# On a small sample every row is a center, so a Nystrom model is the exact one.
_TUNERS: dict[str, Callable[[], Any]] = {
    "SVC": SVCCV,
    "SVR": SVRCV,
    "KernelRidge": KernelRidgeCV,
    "NystromSVC": lambda: SVCCV(loss="squared_hinge"),
    "NystromRidge": KernelRidgeCV,
}

Point = tuple[int, ...]  # a position on each dial


@dataclass(frozen=True)
class Stage:
    """The settings that were tried on one sample, and each one's mean validation loss."""

    kind: str
    measure: str
    settings: list[dict[str, Any]]
    losses: list[float]
    n_fitted: int
    n_scored: int
    n_folds: int


def tune(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    fixed: Collection[str],
    seed: int,
    deadline: Deadline,
    on_progress: Callable[[float], None],
    balanced: bool = False,
    groups: Indices | None = None,
) -> tuple[dict[str, Any], list[Stage]]:
    """Values for the settings that are not `fixed`, the best found by the deadline, and the trials.

    `on_progress` is given the share of the work that is done, as a rough guess.
    """
    order = np.random.default_rng(seed).permutation(len(y))
    if hasattr(estimator, "optimizer"):
        if groups is not None:  # or the likeliest prior is one that recognizes a group's other rows
            order = order[np.sort(np.unique(groups[order], return_index=True)[1])]
        pilot = order[:_PILOT_SAMPLE]
        prior = _likeliest_prior(estimator, X[pilot], y[pilot], deadline)
        return {name: value for name, value in prior.items() if name not in fixed}, []
    dials = [dial for dial in dials_of(estimator, X) if dial.name not in fixed]
    if not dials:
        return {}, []
    coarse = list(itertools.product(*(dial.coarse for dial in dials)))
    trial, large = with_supported(clone(estimator), n_jobs=1, probability=False), _LARGE_SAMPLE
    if hasattr(trial, "n_centers"):
        trial.n_centers, large = min(trial.n_centers, _TRIAL_CENTERS), _NYSTROM_SAMPLE
    folds = _Folds(_classes_in_turn(order, y) if balanced else order, groups, y, balanced)
    n_fits = itertools.count(1)

    def on_fit() -> None:
        on_progress(1 - math.exp(-next(n_fits) / (8 * len(dials))))

    with Workers(getattr(estimator, "n_jobs", None)) as workers, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a trial that does not converge is judged by its loss
        search = _Search(trial, X, y, dials, balanced, deadline, workers, on_fit)
        splits = folds.of_size(_SMALL_SAMPLE, is_classifier(trial))
        if hasattr(estimator, "hidden_layer_sizes") and len(y) > _PILOT_SAMPLE:
            del splits[1:]  # a network's fits are slow, and one fold is enough for its one dial
        if (best := search.by_tuner(splits)) is None:
            best = search.descend(coarse, splits, _SMALL_STEPS)
        elif any(dial.may_improve_beyond(at) for dial, at in zip(dials, best, strict=True)):
            best = search.descend([best], splits, _SMALL_STEPS)
        if (size := min(large, 2 * len(y) // 5)) >= 2 * _SMALL_SAMPLE:
            best = search.descend([best], folds.of_size(size, is_classifier(trial)), _LARGE_STEPS)
    return search.settings(best), search.stages


def _likeliest_prior(process: Any, X: Rows, y: Any, deadline: Deadline) -> dict[str, Any]:
    """A Gaussian process tunes itself, but at a cubic cost for each step."""
    pilot = limited(process, deadline).fit(X, y)
    prior = {"kernel": pilot.kernel_, "amplitude": pilot.amplitude_, "noise": pilot.noise_}
    return prior | {"optimizer": None}


def _classes_in_turn(order: Indices, y: Any) -> Indices:
    """Where classes weigh the same, a sample may as well have all that there is of a rare one."""
    order = order[y[order].argsort(kind="stable")]
    place_in_class = np.arange(len(y)) - y[order].searchsorted(y[order])
    return order[place_in_class.argsort(kind="stable")]


@dataclass(frozen=True)
class _Folds:
    order: Indices
    groups: Indices | None
    y: Any
    balanced: bool

    def of_size(self, size: int, has_classes: bool) -> list[Split]:
        """Fit on `size` rows and score on as many others or, with too few, cross-validate."""
        rows = self.order[: 2 * size]
        n_folds = 2 if len(rows) == 2 * size else 5 if len(rows) <= 500 else 3
        if self.groups is not None or self.balanced:
            units = rows if self.groups is None else self.groups[rows]
            fold = fold_numbers(units, n_folds, self.y[rows] if has_classes else None)
        else:
            fold = np.arange(len(rows)) // size if n_folds == 2 else np.arange(len(rows)) % n_folds
        tested = [1] if n_folds == 2 else np.unique(fold)
        return [(rows[fold != k], rows[fold == k]) for k in tested]


@dataclass(frozen=True)
class _Search:
    estimator: Any
    X: Rows
    y: Any
    dials: list[Dial]
    balanced: bool
    deadline: Deadline
    workers: Workers
    on_fit: Callable[[], None]
    stages: list[Stage] = field(default_factory=list)

    def settings(self, point: Point) -> dict[str, Any]:
        return {dial.name: dial.values[at] for dial, at in zip(self.dials, point, strict=True)}

    def by_tuner(self, splits: list[Split]) -> Point | None:
        """The best point in the dials' windows, if a tuning estimator can search them together."""
        kind, own = _TUNERS.get(type(self.estimator).__name__), self.estimator.get_params()
        if kind is None or own["kernel"] not in RADIAL_NAMES or self.deadline.passed:
            return None
        grid = {name: [own[name]] for name in ("C", "alpha", "gamma", "epsilon") if name in own}
        grid |= {dial.name: [dial.values[at] for at in dial.window] for dial in self.dials}
        scoring = "balanced_accuracy" if self.balanced else None
        rows = np.unique(np.concatenate(splits[0]))
        folds = [(rows.searchsorted(train), rows.searchsorted(test)) for train, test in splits]
        settings = own | {f"{name}s": values for name, values in grid.items()}
        settings |= {
            "cv": folds,
            "criterion": "cv",
            "scoring": scoring if is_classifier(self.estimator) else "neg_mean_absolute_error",
            "n_jobs": self.workers.count,
        }
        try:
            tuner = limited(with_supported(kind(), **settings), self.deadline)
            best = tuner.fit(self.X[rows], self.y[rows]).best_params_
        except ValueError:  # a setting that only the plain estimator takes, such as C=inf
            return None
        self.on_fit()
        results = tuner.cv_results_
        tried = [{dial.name: each[dial.name] for dial in self.dials} for each in results["params"]]
        self._record("grid", tried, is_classifier(tuner) - results["mean_test_score"], splits)
        return tuple(dial.values.index(best[dial.name]) for dial in self.dials)

    def descend(self, starts: list[Point], splits: list[Split], n_steps: int) -> Point:
        """From the best start, move while a neighbor is better. The earlier point wins a tie."""
        splits = [(a, b) for a, b in splits if len(b) and len(np.unique(self.y[a])) > 1]
        if not splits:
            return starts[0]
        scored, weights = np.concatenate([rows for _, rows in splits]), np.ones(len(self.y))
        if self.balanced:
            weights[scored] = compute_sample_weight("balanced", self.y[scored])
        losses: dict[Point, float] = {}

        def best_with(points: list[Point]) -> Point:
            new = [point for point in points if point not in losses]
            found = self.workers.map(
                lambda trial: self._loss(*trial, weights), itertools.product(new, splits)
            )
            totals = np.reshape(found, (len(new), len(splits))).sum(axis=1)
            losses.update(zip(new, totals / len(scored), strict=True))
            return min(losses, key=losses.__getitem__)

        best = best_with(starts) if len(starts) > 1 else starts[0]
        for _ in range(n_steps):
            previous, best = best, best_with([best, *self._neighbors(best)])
            if best == previous:
                break
        self._record("steps", [*map(self.settings, losses)], losses.values(), splits)
        return best

    def _neighbors(self, point: Point) -> list[Point]:
        steps = np.eye(len(point), dtype=int)
        moved = [np.add(point, sign * step) for step in steps for sign in (-1, 1)]
        sizes = [len(dial.values) for dial in self.dials]
        return [tuple(near.tolist()) for near in moved if ((near >= 0) & (near < sizes)).all()]

    def _loss(self, point: Point, split: Split, weights: Floats) -> float:
        """Errors, or absolute residuals, summed over the split's validation rows."""
        training, validation = split
        if self.deadline.passed:
            return math.inf
        model = limited(self.estimator, self.deadline).set_params(**self.settings(point))
        try:
            train(model, self.X[training], self.y[training], balanced=self.balanced, groups=None)
        except ValueError:  # such as a nu that these class sizes do not allow
            return math.inf
        if self.deadline.passed:
            return math.inf
        predicted, actual = model.predict(self.X[validation]), self.y[validation]
        self.on_fit()
        loss = predicted != actual if is_classifier(model) else np.abs(predicted - actual)
        return float(np.nan_to_num((weights[validation] * loss).sum(), nan=math.inf))

    def _record(
        self, kind: str, settings: list[dict[str, Any]], losses: Any, splits: list[Split]
    ) -> None:
        measure = "balanced error rate" if self.balanced else "error rate"
        if not is_classifier(self.estimator):
            measure = "mean absolute residual"
        sizes = len(splits[0][0]), len(splits[0][1]), len(splits)
        self.stages.append(Stage(kind, measure, settings, [*map(float, losses)], *sizes))
