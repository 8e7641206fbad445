"""Every margin theorem that applies to a fitted model, each marked for what it is worth."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import is_regressor

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout.claims import checked_claim
from softmargin._guarantees.margins import bound_table
from softmargin._guarantees.margins.bound_table import MarginBound, MarginBounds
from softmargin._guarantees.margins.distribution import checked_tolerance
from softmargin._guarantees.margins.evidence import declared, readers
from softmargin._guarantees.margins.evidence.gathering import gather
from softmargin._guarantees.margins.evidence.history import counted_part
from softmargin._guarantees.margins.evidence.observation import observe
from softmargin._guarantees.margins.evidence.record import Choices, Evidence, LinearScore
from softmargin._guarantees.margins.evidence.wrappers import opened
from softmargin._guarantees.margins.theorems.whole_model import (
    MOST_THEOREMS,
    SUPPORT_COUNT,
    model_theorems,
)
from softmargin._guarantees.wording import KNOWN_CLASSES, SAME_SOURCE
from softmargin._runtime.dask_input import is_dask
from softmargin.bounds import Bound, FunctionClass
from softmargin.bounds._function_class import ball_of, output_range
from softmargin.bounds._numbers import count

_IN_ADVANCE = (
    "Outside the fit, the features, their scaling and the model's settings were fixed before these "
    "rows were seen, or were picked from a list of n_candidates that was."
)
_TOLERANCE_IN_ADVANCE = "The tolerance was fixed before these rows were seen."
_CONTENDERS = 3


def margin_bounds(
    model: Any,
    X: Any,
    y: Any,
    *,
    confidence: float = 0.95,
    tolerance: float | None = None,
    fixed_in_advance: bool = False,
    n_candidates: int = 1,
    function_class: FunctionClass | None = None,
) -> MarginBounds:
    """Bound a fitted model's error from its own training rows, by every theorem that applies.

    Each theorem is taken at its best free parameter. The fitted norm, the intercept, the radius,
    several classes and a search's grid are paid for. Where the model shows that an assumption is
    broken, as by a scaler or `gamma="scale"` fitted on these rows, the number is a diagnostic.
    A hold-out from `fit_certified` is usually far tighter.

    Parameters
    ----------
    model : fitted estimator or CertifiedFit
        Any classifier or regressor of softmargin, or scikit-learn's support vector machines,
        `KernelRidge`, `Ridge` and some other linear models, `AdaBoostClassifier` and MLPs. It may
        be inside pipelines and searches.
    X, y : the training rows, as `fit` took them
        They count once each, whatever their weights in training. Dask input stays on the workers,
        which count its margins on a fine grid.
    confidence : float, default=0.95
        Of each row on its own.
    tolerance : float, optional
        A regressor needs it, fixed beforehand. The bounds are on P(|f(x) − y| > `tolerance`).
    fixed_in_advance : bool, default=False
        Declares that nothing outside `model` was chosen by looking at these rows: not the
        features, their scaling or any setting, except among `n_candidates`. A model cannot show
        that, so without it no row is more than conditional. `fit_certified` has already assumed it.
    n_candidates : int, default=1
        The length of a list, fixed beforehand, from which you picked this model. It multiplies
        the grid of any search inside `model`, which is counted for you.
    function_class : bounds.FunctionClass, optional
        Your own description, fixed beforehand, of every function that the fit could have returned.
        The theorems for any class then apply to any model's score as it stands: a regressor's
        prediction, or a classifier's `decision_function`, or else 2 · `predict_proba` − 1. The rows
        are conditional on that description, and diagnostics where the model contradicts it.

    Returns
    -------
    MarginBounds
        A mapping such as `table["V.2"]`, which prints as a table. `table.best` is the smallest row
        after paying for that choice.

    See Also
    --------
    margins : The margins and slacks themselves.
    softmargin.bounds : The formulas.
    """
    confidence = checked_claim(False, confidence, None, None, 1).confidence
    n_candidates = count("n_candidates", n_candidates)
    if fixed_in_advance not in (True, False):
        raise ValueError(f"fixed_in_advance must be True or False, not {fixed_in_advance!r}.")
    if function_class is not None and not output_range(function_class):
        raise ValueError("function_class needs an output_range above 0.")
    read = partial(_evidence, model, tolerance)
    if function_class is not None:
        read = partial(_declared_evidence, model, function_class, tolerance)
    if is_dask(X, y):
        from softmargin._guarantees.margins.evidence.pooling import pooled_evidence

        evidence = pooled_evidence(X, y, read)
    else:
        evidence = read(X, y)
    is_declared = fixed_in_advance or (isinstance(model, CertifiedFit) and bool(model._history))
    choices = Choices(n_candidates, n_candidates, conditions=() if is_declared else (_IN_ADVANCE,))
    table = tabulate(replace(evidence, choices=evidence.choices & choices), confidence)
    return replace(table, assumptions=(*table.assumptions, _IN_ADVANCE)) if is_declared else table


def _evidence(model: Any, tolerance: Any, X: Any, y: Any) -> Evidence:
    seen = observe(model, X, y)
    tolerance = checked_tolerance(model, seen.is_regression, tolerance)
    seen, choices, steps_are_fixed = counted_part(model, seen)
    evidence = gather(seen, tolerance, steps_are_fixed=steps_are_fixed)
    return replace(evidence, choices=evidence.choices & choices)


def _declared_evidence(
    model: Any, functions: FunctionClass, tolerance: Any, X: Any, y: Any
) -> Evidence:
    estimator = model.model if isinstance(model, CertifiedFit) else model
    if ball_of(functions) and readers.has_theorems(opened(estimator).final):
        evidence = _evidence(model, tolerance, X, y)
        if isinstance(evidence.scores[0], LinearScore):
            return declared.within_ball(evidence, functions)
    tolerance = checked_tolerance(model, is_regressor(estimator), tolerance)
    return declared.from_outputs(model, X, y, functions, tolerance)


def tabulate(evidence: Evidence, confidence: float) -> MarginBounds:
    delta, theorems = 1 - confidence, model_theorems(evidence)

    def row(name: str, theorem: Callable[[float], Bound], delta: float) -> MarginBound:
        return _marked(name, theorem(delta), evidence.choices)

    def valid(rows: Any) -> list[MarginBound]:
        claims = (bound_table.GUARANTEE, bound_table.CONDITIONAL)
        return sorted((r for r in rows if r.status in claims), key=lambda r: r.upper_bound)

    rows = {name: row(name, theorem, delta) for name, theorem in theorems.items()}
    leaders = [each.name for each in valid(rows.values())[:_CONTENDERS]]
    paid = valid(row(name, theorems[name], delta / MOST_THEOREMS) for name in leaders)
    return MarginBounds(
        _rows=rows,
        best=paid[0] if paid else None,
        confidence=confidence,
        tolerance=evidence.tolerance,
        n_samples=evidence.n_samples,
        assumptions=(
            SAME_SOURCE,
            _TOLERANCE_IN_ADVANCE if evidence.classes is None else KNOWN_CLASSES,
        ),
        conditions=evidence.choices.conditions,
        _evidence=evidence,
    )


def _marked(name: str, bound: Bound, choices: Choices) -> MarginBound:
    voids = choices.voids + (choices.voids_count if name == SUPPORT_COUNT else ())
    status, reason = bound_table.GUARANTEE, bound.reason
    if bound.raw is None:
        status = bound_table.VACUOUS
    elif voids:
        status, reason = bound_table.DIAGNOSTIC, " ".join(voids)
    elif bound.upper_bound >= 1:
        status, reason = bound_table.VACUOUS, f"The formula gives {bound.raw:.3g}."
    elif choices.conditions:
        status = bound_table.CONDITIONAL
        reason = "That holds if: " + " ".join(choices.conditions)
    return replace(MarginBound(**vars(bound), name=name, status=status), reason=reason)
