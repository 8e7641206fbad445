"""`fit_certified` and `certify` for rows on Dask."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.dependence.cluster_fingerprints import doubts_about, fingerprints_of
from softmargin._guarantees.dependence.cluster_repeats import repeats_among
from softmargin._guarantees.holdout.claims import Claim, issue_from_counts
from softmargin._guarantees.holdout.cluster_counts import Sample, Trial, labels_in, total
from softmargin._guarantees.holdout.driver import failure_notes
from softmargin._guarantees.holdout.fresh import _for_model
from softmargin._guarantees.holdout.leaks import unfitted_copy
from softmargin._guarantees.holdout.sample_checks import (
    require_classes,
    require_positive,
    unknown_classes,
)
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS, generator
from softmargin._guarantees.holdout.training import balance
from softmargin._guarantees.margins.evidence import preprocessing
from softmargin._guarantees.margins.evidence.history import holdout_history
from softmargin._guarantees.wording import (
    FIXED_BEFOREHAND,
    FRESH,
    NO_REFIT,
    SAME_SOURCE,
    model_name,
)
from softmargin._runtime.arrays import Mask
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.checksums import ChangedRows
from softmargin._runtime.cluster.partitions import Partitions

_HELD_OUT_SHARE = 0.3
_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Side:
    """The rows of one hold-out, or all the others.

    Each position has its own random number, which depends on the seed alone: not on the rows, on
    how they are cut into partitions, or on when and where a partition is computed.
    """

    seed: int
    number: int
    is_held_out: bool

    def __call__(self, start: int, n_rows: int) -> Mask:
        draws = np.random.Generator(np.random.PCG64(self.seed).advance(start)).random(n_rows)
        return (np.floor(draws / _HELD_OUT_SHARE) == self.number) == self.is_held_out


def fit_certified_on_cluster(
    estimator: Any,
    X: Any,
    y: Any,
    claim: Claim,
    *,
    method: str,
    random_state: Any,
    balanced: bool = False,
    **unsupported: Any,
) -> CertifiedFit:
    if method != "holdout":
        raise ValueError(
            f'method="{method}" does not take Dask input. Use method="holdout", or fit the model '
            "with fixed settings and call margin_bounds."
        )
    _refuse(unsupported)
    _require_distributed_fit(unfitted_copy(estimator))
    if balanced:
        balance(unfitted_copy(estimator))  # a refusal is not the failure of a split
    sample = Sample.of(X, y, regression=claim.regression)
    if sample.rows.n_rows < _FEWEST_ROWS:
        raise ValueError(f"The data is too small: {sample.rows.n_rows} rows leave none to test on.")
    labels = np.array(list(sample.classes))
    if not claim.regression:
        require_classes(np.tile(labels, 3))
        require_positive(claim.positive, sample.classes)

    seed = int.from_bytes(generator(random_state).bytes(16), "little")
    models, trials, notes = _compete(estimator, sample.rows, claim, seed)
    model, best = min(zip(models, trials, strict=True), key=lambda pair: pair[1].rank)
    n_rows, whole = sample.rows.n_rows, getattr(model, "pipeline_", model)
    repeats = repeats_among(whole, sample.rows, claim.voice, has_classes=not claim.regression)
    certificate = _issue(
        best,
        trials,
        sample,
        method="holdout",
        predictor=f"{model_name(model)} fitted on {n_rows - best.n:,} of {n_rows:,} rows",
        assumptions=(SAME_SOURCE, FIXED_BEFOREHAND, NO_REFIT),
        notes=[*repeats, *([] if claim.regression else unknown_classes(model, labels)), *notes],
    )
    return CertifiedFit(
        model,
        certificate,
        _history=holdout_history(model),
        _fingerprints=fingerprints_of(whole, sample.rows),
    )


def certify_on_cluster(model: Any, X: Any, y: Any, claim: Claim, **unsupported: Any) -> Certificate:
    _refuse(unsupported)
    estimator = model.model if isinstance(model, CertifiedFit) else model
    sample = Sample.of(X, y, regression=claim.regression)
    notes = doubts_about(model, sample.rows, claim.voice)
    notes += repeats_among(estimator, sample.rows, claim.voice, has_classes=not claim.regression)
    if not claim.regression:
        labels = np.array(list(sample.classes))
        notes += unknown_classes(estimator, labels)
        claim = _for_model(claim, estimator, labels)
    trial = Trial.of(model, claim, sample.rows)
    return _issue(
        trial,
        [trial],
        sample,
        method="fresh",
        predictor=f"{model_name(estimator)} as it was given",
        assumptions=(SAME_SOURCE, FRESH, NO_REFIT),
        notes=notes,
    )


def _refuse(unsupported: dict[str, Any]) -> None:
    for name, value in unsupported.items():
        if value is not None:
            raise ValueError(f"{name} is not supported with Dask input.")


def _require_distributed_fit(model: Any) -> None:
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    if not getattr(model, "_takes_dask", False):
        raise TypeError(
            f"{model_name(model)} cannot be fitted on Dask input without collecting the rows. Use "
            "NystromSVC, NystromRidge or LinearSVC, alone or at the end of a pipeline. Or fit it "
            "on other rows, and give these to certify."
        )


def _compete(
    estimator: Any, rows: Partitions, claim: Claim, seed: int
) -> tuple[list[Any], list[Trial], list[str]]:
    """The models of the splits that did not fail, their trials, and a note on any that did."""
    models, trials, failures = [], [], []
    for number in range(N_HOLDOUTS):
        model = unfitted_copy(estimator)
        if claim.balanced:
            balance(model)
        try:
            training = rows.where(Side(seed, number, is_held_out=False))
            own = claim if claim.regression else claim.for_classes(labels_in(training))
            _fit(model, training, [seed, number])
            trials.append(Trial.of(model, own, rows.where(Side(seed, number, is_held_out=True))))
        except ChangedRows:
            raise
        except ValueError as error:  # the split forfeits its share of delta
            failures.append(error)
        else:
            models.append(model)
    return models, trials, failure_notes(failures, stacklevel=4)


def _fit(model: Any, rows: Partitions, seed: list[int]) -> None:
    """A pipeline's steps learn from a sample of the rows, and its last from all of them."""
    if not isinstance(model, Pipeline):
        model.fit(rows, None)
        return
    *steps, (name, final) = model.steps
    if steps:
        sample = rows.sample(rows.sample_size, seed)
        chain = Pipeline([*steps, (name, "passthrough")]).fit(sample.X, sample.y)
        model.steps = [*chain.steps[:-1], (name, final)]
        fitted = [step for _, step in chain.steps if hasattr(step, "transform")]
        rows = rows.transformed(_through, fitted)
    _fit(final, rows, seed)


def _through(part: Part, steps: list[Any]) -> Part:
    return replace(part, X=preprocessing.transformed(steps, part.X))


def _issue(best: Trial, trials: list[Trial], sample: Sample, **wording: Any) -> Certificate:
    # The winner's own rate is biased low, so every candidate counts.
    n_wrong = sum(
        each.n_errors if each is best else each.n_wrong(best.tolerance) for each in trials
    )
    return issue_from_counts(
        best.claim,
        n=best.n,
        n_errors=best.n_errors,
        tolerance=best.tolerance,
        estimate=n_wrong / sum(each.n for each in trials),
        baseline=sample.baseline(best.tolerance),
        tally=best.tally,
        pooled=best.tally and total([each.tally for each in trials]),
        **wording,
    )
