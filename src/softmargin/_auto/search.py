"""From a sample of encoded rows to the default model's metric, kernel and penalty."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from softmargin import kernels
from softmargin._auto.candidates import Comparison, Kind, Trial
from softmargin._auto.curves import Curves, levels
from softmargin._auto.descent import Descent
from softmargin._auto.sample import Sample
from softmargin._runtime.arrays import Floats
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.progress import OnProgress

_MOST_SCORED = 1000
_BEFORE_COMPARISON = 2 / 3  # of the descent; the rest learns from the scored rows too
_FEWEST_UNITS = 8


@dataclass(frozen=True)
class Found:
    """The best kind of kernel, with `FittedMetric`'s arrays for it.

    `penalty` is for rows of mean weight 1.
    """

    kind: Kind
    trials: dict[Kind, Trial]
    comparison: Comparison
    arrays: dict[str, Floats]
    kernel: kernels.Kernel
    penalty: float


def search(sample: Sample, seed: int, deadline: Deadline, report: OnProgress) -> Found | None:
    """None if a linear machine is all that so few rows can support."""
    if sample.n_units < _FEWEST_UNITS:
        return None
    curves, folds = Curves.of(sample.X), sample.folds(len(sample), _MOST_SCORED)
    descents = [Descent(sample, curves, seed) for _ in folds]
    seconds = 0.55 * deadline.remaining / len(folds)
    for done, (descent, (fitted, _)) in enumerate(zip(descents, folds, strict=True)):

        def on_step(share: float, done: int = done) -> None:
            report("learning the metric", 0.55 * (done + share) / len(folds))

        descent.run(fitted, _BEFORE_COMPARISON, Deadline(seconds), on_step)
    report("comparing kernels", 0.55)
    comparison = Comparison(sample, folds)
    trials = comparison.trials(descents, Deadline(deadline.remaining / 2))
    kind, descent, rows = comparison.winner(trials), descents[0], np.arange(len(sample))
    if kind in (Kind.LEARNED, Kind.MIXED):
        descent.run(
            rows, 1, deadline, lambda share: report("learning the metric", 0.75 + share / 4)
        )
    parts = _laid_out(kind, trials, descent, curves)
    return Found(kind, trials, comparison, *parts)


def _laid_out(
    kind: Kind, trials: dict[Kind, Trial], descent: Descent, curves: Curves
) -> tuple[dict[str, Floats], kernels.Kernel, float]:
    """The metric's arrays, a kernel whose diagonal is 1, and its penalty."""
    blend, rises, n_inputs = descent.blend, descent.rises, len(curves.knots)
    inputs, projection = np.arange(n_inputs), np.empty((n_inputs, 0))
    factors: list[Floats] = [np.empty(0)]
    picked, width = [inputs[:0]], 0
    terms: list[tuple[float, kernels.Kernel]] = []  # each with its amplitude over its penalty

    def view(*weighted: tuple[float, kernels.Kernel]) -> None:
        nonlocal width
        terms.extend((a, kernels.OnColumns(k, width, width + n_inputs)) for a, k in weighted if a)
        width += n_inputs

    if kind is not Kind.LEARNED:
        gamma, penalty = trials[Kind.RBF].settings
        picked, factors = [inputs], [np.ones(n_inputs)]
        view((1 / penalty, kernels.RBF(gamma)))
    if kind in (Kind.LEARNED, Kind.MIXED):
        block, rough, smooth = blend.amplitudes / (descent.noise * trials[Kind.LEARNED].settings[0])
        if block:
            picked, factors = [*picked, n_inputs + inputs], [*factors, blend.block_scales]
            view((block, kernels.Laplacian(1.0)))
        if blend.mixing is None:
            picked, factors = [*picked, n_inputs + inputs], [*factors, blend.scales]
        else:
            projection = blend.scales.astype(np.float64)[:, None] * blend.mixing
        view((rough, kernels.Exponential(1.0)), (smooth, kernels.RBF(blend.gamma)))
    total = float(sum(amplitude for amplitude, _ in terms))
    kernel = reduce(operator.add, (float(amplitude / total) * each for amplitude, each in terms))
    arrays: dict[str, Any] = {
        "knots_": curves.knots,
        "levels_": levels(rises),
        "picked_": np.concatenate(picked).astype(np.int64),
        "factors_": np.concatenate(factors),
        "projection_": projection,
    }
    return arrays, kernel, (2 if kind is Kind.MIXED else 1) / total
