"""From an observed model to the evidence: each score's capacity, and what the rows chose."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin import kernels
from softmargin._guarantees.margins.evidence import kernel_facts, preprocessing
from softmargin._guarantees.margins.evidence.observation import (
    PROBE_ROWS,
    Observation,
    are_close,
    numeric,
    squared_weight_norms,
)
from softmargin._guarantees.margins.evidence.record import (
    Choices,
    Coefficients,
    Evidence,
    LinearScore,
    NetworkScore,
    Score,
    VoteScore,
)
from softmargin._guarantees.margins.evidence.support_count import support_count
from softmargin._predictors.functions import KernelExpansion, Network, Vote
from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.sklearn_private import safe_indexing

_NOT_ROWWISE = "A step of the pipeline transforms a row differently in another batch."
_ROUNDING = (
    "Rounding changes the model's predictions, so they are not those of the function that is "
    "bounded. Center the features and the target, or use float64."
)
_SCALED_TARGET = "The target's scale, and so C and epsilon, came from these rows."


def gather(seen: Observation, tolerance: float | None, *, steps_are_fixed: bool) -> Evidence:
    """`steps_are_fixed` says that the steps, and any scaling of the target, saw other rows."""
    form, facts, final = seen.reading.form, seen.reading.facts, seen.parts.final
    steps = [] if steps_are_fixed else [step for _, step in seen.parts.steps]
    margins, count = np.asfortranarray(seen.margins(tolerance)), None  # read a machine at a time
    classes = None if seen.is_regression else np.asarray(final.classes_)
    absent = np.bincount(seen.labels, minlength=len(seen.table)) == 0
    choices = seen.parts.choices & seen.reading.choices
    choices &= Choices(voids=() if seen.is_rowwise else (_NOT_ROWWISE,))
    # A regressor with no tolerance has only the count, whose tube makes room for the drift.
    if seen.drift > (1e-3 * (tolerance or np.inf) if seen.is_regression else 0):
        choices &= Choices(voids=(_ROUNDING,))

    if isinstance(form, Network):
        steps, folded, rows = _folded(seen, steps, form)
        has_intercept = seen.reading.has_intercept or folded is not form
        scores = _layered_scores(seen, folded, rows, margins, has_intercept)
    elif isinstance(form, Vote):
        steps, harmless = _split_off(steps, preprocessing.keeps_order)
        width = harmless[0].n_features_in_ if harmless else seen.rows.shape[1]
        width *= 2 if facts.routes_missing else 1
        scores = [VoteScore(margins[own], width, facts.max_depth) for own in seen.machine_entries()]
    else:
        squared_norms = squared_weight_norms(seen)
        limit = None if form.kernel is None else form.kernel.max_diagonal
        assert squared_norms is not None
        scores, is_definite = _kernel_scores(seen, form, squared_norms, margins, limit)
        if not is_definite and kernel_facts.INDEFINITE not in choices.voids:
            choices &= Choices(voids=(kernel_facts.INDEFINITE,))
        if limit and facts.slack_cost is not None and not absent.any():
            count = support_count(seen, squared_norms, limit)
        if seen.parts.target is not None and not steps_are_fixed:
            choices &= Choices(voids_count=(_SCALED_TARGET,))

    if learned := [type(step).__name__ for step in steps if preprocessing.learns(step)]:
        reason = (
            f"{learned[0]} learned from these rows, so the features depend on them. Fit it on "
            'other rows, as fit_certified(method="margin") does.'
        )
        choices &= Choices(voids=(reason,))
    absent_classes = [] if classes is None else classes[absent].tolist()
    by_pairs = seen.reading.by_pairs
    return Evidence(
        len(seen.y), classes, absent_classes, tolerance, by_pairs, scores, count, choices
    )


def _split_off(steps: list[Any], is_harmless: Callable[[Any], bool]) -> tuple[list[Any], list[Any]]:
    """The steps before the final run of harmless ones, and that run."""
    cut = len(steps)
    while cut and is_harmless(steps[cut - 1]):
        cut -= 1
    return steps[:cut], steps[cut:]


def _folded(seen: Observation, steps: list[Any], form: Network) -> tuple[list[Any], Network, Rows]:
    """Fold the final affine steps into the first layer: the steps left, the form and its rows."""
    earlier, affine = _split_off(steps, preprocessing.is_affine)
    if not affine or any(map(preprocessing.learns, earlier)):
        return steps, form, seen.rows
    rows = numeric(preprocessing.transformed(earlier, seen.X))
    (weights, biases), few = form.layers[0], np.arange(min(PROBE_ROWS, len(seen.y)))
    layer = preprocessing.folded(affine, form.layers[0])
    if not are_close(
        safe_indexing(rows, few) @ layer[0] + layer[1], seen.rows[few] @ weights + biases
    ):
        return steps, form, seen.rows
    return earlier, replace(form, layers=[layer, *form.layers[1:]]), rows


def _layered_scores(
    seen: Observation, form: Network, X: Rows, margins: Floats, has_intercept: bool
) -> list[Score]:
    diagonal = _checked(kernels.Linear().diagonal(X))
    *hidden, (weights, biases) = form.layers
    if not hidden:
        norms = _checked(np.linalg.norm(weights, axis=0))
        intercepts = biases.tolist() if has_intercept else [None] * len(biases)
        return [
            LinearScore(margins[own], diagonal[own[0]], float(norm), intercept, None, X.shape[1])
            for own, norm, intercept in zip(seen.machine_entries(), norms, intercepts, strict=True)
        ]
    groups = [seen.labels == label for label in range(len(seen.table))]
    by_class = [_column_squares(X[rows]) for rows in groups] if seen.reading.by_pairs else []
    squares = [first + second for i, first in enumerate(by_class) for second in by_class[i + 1 :]]
    squares = squares or [_column_squares(X)] * len(biases)
    return [
        NetworkScore(
            margins[own],
            diagonal[own[0]],
            squares[machine],
            [*hidden, (weights[:, [machine]], biases[[machine]])],
            form.is_relu,
        )
        for machine, own in enumerate(seen.machine_entries())
    ]


def _column_squares(X: Rows) -> Floats:
    return X.multiply(X).sum(axis=0) if sp.issparse(X) else np.einsum("ij,ij->j", X, X)


def _kernel_scores(
    seen: Observation,
    form: KernelExpansion,
    squared_norms: Floats,
    margins: Floats,
    limit: float | None,
) -> tuple[list[Score], bool]:
    """The scores, and whether they obey the Cauchy-Schwarz inequality, as a true kernel's do."""
    diagonal = seen.rows.diagonal() if form.kernel is None else form.kernel.diagonal(seen.rows)
    norms = np.sqrt(np.abs(_checked(squared_norms)))
    reach = norms[seen.table][seen.labels] * np.sqrt(np.abs(_checked(diagonal)))[:, None]
    is_definite = min(diagonal.min(), squared_norms.min()) >= 0
    is_definite &= (np.abs(seen.expansions) <= reach * (1 + 1e-6)).all()
    intercepts = form.intercept.tolist() if seen.reading.has_intercept else [None] * len(norms)
    diagonal = np.abs(diagonal)
    machines = zip(
        seen.machine_entries(), norms, intercepts, _coefficients(seen, form), strict=True
    )
    scores: list[Score] = [
        LinearScore(margins[own], diagonal[own[0]], float(norm), b, limit or None, None, sizes)
        for own, norm, b, sizes in machines
    ]
    return scores, bool(is_definite)


def _coefficients(seen: Observation, form: KernelExpansion) -> list[Coefficients | None]:
    if not seen.reading.facts.limits_coef_sum:
        return [None] * len(form.intercept)
    rows = seen.rows if seen.given_rows is None else seen.given_rows
    n_rows = rows.shape[0] if _distinct(form.centers) <= _distinct(rows) else None
    return [Coefficients(float(total), n_rows) for total in abs(form.by_machine()).sum(axis=1)]


def _distinct(X: Rows) -> set[tuple[bytes, bytes]]:
    X = sp.csr_array(X, copy=True)
    X.eliminate_zeros()
    parts = (np.split(each, X.indptr[1:-1]) for each in (X.indices.astype(np.int64), X.data))
    rows = zip(range(X.shape[0]), *parts, strict=False)
    return {(columns.tobytes(), values.tobytes()) for _, columns, values in rows}


def _checked(sizes: Floats) -> Floats:
    if not (np.abs(sizes) < 1e150).all():
        raise ValueError("The norms of the rows or the weights are too large. Scale the features.")
    return sizes
