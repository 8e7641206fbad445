"""A model's margins on a sample, recomputed in float64 from its fitted attributes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_regressor
from sklearn.utils import check_array, indexable
from sklearn.utils.validation import check_is_fitted

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.holdout.losses import checked_target
from softmargin._guarantees.margins.evidence import preprocessing
from softmargin._guarantees.margins.evidence.forms import canonical, own_expansions, rescaled
from softmargin._guarantees.margins.evidence.readers import Reading, read
from softmargin._guarantees.margins.evidence.wrappers import Parts, opened
from softmargin._predictors.functions import KernelExpansion, Network
from softmargin._predictors.pairs import pair_table
from softmargin._runtime.arrays import Floats, Indices, Mask, Rows, dense
from softmargin._runtime.sklearn_private import safe_indexing

PROBE_ROWS = 16
_PROBE_ROWS_IN_FLOAT32 = 2048
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Observation:
    """Arrays of two axes have a row for each row, and a line for each machine that judges it."""

    parts: Parts
    reading: Reading
    X: Any  # as it was given
    rows: Rows  # as the final estimator sees them
    y: Any
    labels: Indices  # positions in `classes_`; all 0 for a regressor
    table: Indices  # table[label, line] is the machine
    signs: Floats  # signs[label, line] is the sign that is due; 0 for a regressor
    expansions: Floats  # the scores without their intercepts
    is_rowwise: bool  # whether the steps were seen to treat each row alone
    # The largest difference seen between the model's own predictions and these scores. For a
    # classifier, it is the largest margin at which the two disagree on the class.
    drift: float = 0.0
    given_rows: Rows = None  # `rows` before `only` left any out

    @property
    def is_regression(self) -> bool:
        return not self.signs.any()

    @property
    def scores(self) -> Floats:
        return self.expansions + self.reading.form.intercept[self.table][self.labels]

    def margins(self, tolerance: float | None) -> Floats:
        if self.is_regression:
            return (tolerance or 0.0) - np.abs(self.scores - self.y[:, None])
        return self.scores * self.signs[self.labels]

    def machine_entries(self) -> Iterator[tuple[Any, Any]]:
        """For each machine, the index of its entries in an array of two axes."""
        if not self.reading.by_pairs:
            yield from ((slice(None), line) for line in range(self.table.shape[1]))
            return
        members = [np.flatnonzero(self.labels == label) for label in range(len(self.table))]
        for first, second in combinations(range(len(members)), 2):
            lines = np.repeat([second - 1, first], [len(members[first]), len(members[second])])
            yield np.concatenate([members[first], members[second]]), lines

    def only(self, kept: Mask) -> "Observation":
        places = np.flatnonzero(kept)
        arrays = {name: getattr(self, name)[places] for name in ("rows", "y", "labels")}
        X = safe_indexing(self.X, places)
        given = self.rows if self.given_rows is None else self.given_rows
        return replace(self, X=X, expansions=self.expansions[places], given_rows=given, **arrays)


def observe(model: Any, X: Any, y: Any) -> Observation:
    estimator = model.model if isinstance(model, CertifiedFit) else model
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"Pass a fitted model, not {estimator!r}.")
    parts = opened(estimator)
    check_is_fitted(parts.final)
    reading = _in_target_units(read(parts.final), parts)
    y = checked_target(y, regression=is_regressor(parts.final))
    X, y = indexable(X, y)
    if not len(y):
        raise ValueError("X and y have no rows.")

    few = _spread(len(y), PROBE_ROWS)
    predicted = np.asarray(model.predict(safe_indexing(X, few)))  # which also checks the columns
    if predicted.size != len(few):
        raise ValueError("Margins are for one target, but the model predicts several.")
    steps = [step for _, step in parts.steps]
    rows = check_array(
        preprocessing.transformed(steps, X),
        accept_sparse="csr",
        dtype=[np.float64, np.float32, np.float16],
        input_name="X",
    )
    # A model from a LIBSVM file predicts on rows of any width, but its norms need one width.
    if reading.predictor.cut_to not in (None, rows.shape[1]):
        raise ValueError(
            f"X has {rows.shape[1]} features. Load the model with "
            f"load_libsvm(path, n_features={rows.shape[1]})."
        )
    is_coarse, rows = rows.dtype != np.float64, canonical(rows)
    some = few[::2]
    is_rowwise = not steps or are_close(
        numeric(preprocessing.transformed(steps, safe_indexing(X, some))), rows[some]
    )
    if isinstance(form := reading.form, KernelExpansion) and form.kernel is None:
        reading = replace(reading, form=_on_precomputed(form, rows, few, model))

    labels, table, signs = _layout(parts.final, y, reading.by_pairs)
    expansions = own_expansions(reading.form, rows, labels, table)
    seen = Observation(parts, reading, X, rows, y, labels, table, signs, expansions, is_rowwise)
    if not np.isfinite(scores := seen.scores).all():
        raise ValueError(f"The score of row {np.isfinite(scores).all(axis=1).argmin()} overflows.")
    if not is_rowwise:
        return seen
    size = np.abs(scores[few]).max() + np.abs(seen.expansions[few]).max()
    if not (drift := _drift(seen, scores, few, predicted)) <= 1e-3 * size:
        raise ValueError(
            f"The predictions of this {type(parts.final).__name__} do not follow from its fitted "
            "attributes, so its margins cannot be read. It was altered, or is very ill-conditioned."
        )
    if is_coarse and len(few) < len(y):
        more = _spread(len(y), _PROBE_ROWS_IN_FLOAT32)
        drift = max(drift, _drift(seen, scores, more, model.predict(safe_indexing(X, more))))
    # A score within rounding of 0 may fall either way, which is no drift.
    return replace(seen, drift=drift if drift > 64 * EPSILON * size else 0.0)


def _spread(n_rows: int, count: int) -> Indices:
    return np.unique(np.linspace(0, n_rows - 1, count).astype(np.intp))


def numeric(X: Any) -> Rows:
    return canonical(check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X"))


def are_close(first: Rows, second: Rows) -> bool:
    """To within what float32 arithmetic could explain."""
    if first.shape != second.shape:
        return False
    if sp.issparse(first) != sp.issparse(second):
        first, second = dense(first), dense(second)
    return bool(abs(first - second).max() <= 1e-4 * abs(second).max())


def _in_target_units(reading: Reading, parts: Parts) -> Reading:
    if parts.target is None:
        return reading
    form = rescaled(reading.form, parts.target.scale_, parts.target.center_)
    return replace(reading, form=form, has_intercept=True)


def _on_precomputed(
    form: KernelExpansion, matrix: Rows, few: Indices, model: Any
) -> KernelExpansion:
    if matrix.shape[0] != matrix.shape[1] or not are_close(matrix[few], matrix[:, few].T):
        raise ValueError("For a precomputed kernel, X must be the training rows' square matrix.")
    if (columns := getattr(model, "kernel_columns", None)) is None:
        return form
    return replace(form, support=np.flatnonzero(columns)[form.support])


def _layout(final: Any, y: Any, by_pairs: bool) -> tuple[Indices, Indices, Floats]:
    if is_regressor(final):
        return np.zeros(len(y), np.intp), np.zeros((1, 1), np.intp), np.zeros((1, 1))
    places = {label: place for place, label in enumerate(np.asarray(final.classes_).tolist())}
    found, inverse = np.unique(y, return_inverse=True)
    if unknown := [label for label in found.tolist() if label not in places]:
        raise ValueError(f"y holds {unknown[0]!r}, which is not one of the model's classes.")
    labels, n = np.array([places[label] for label in found.tolist()])[inverse], len(places)
    if by_pairs or n == 2:
        return labels, pair_table(n), np.where(np.tri(n, n - 1, -1), 1.0, -1.0)
    return labels, np.tile(np.arange(n), (n, 1)), 2 * np.eye(n) - 1


def _drift(seen: Observation, scores: Floats, places: Indices, predicted: Any) -> float:
    predicted, scores, labels = np.ravel(predicted), scores[places], seen.labels[places]
    if seen.is_regression:
        return float(np.nan_to_num(np.abs(predicted - scores[:, 0]), nan=np.inf).max())
    least = (scores * seen.signs[labels]).min(axis=1)
    is_right = predicted == np.asarray(seen.parts.final.classes_)[labels]
    # With more than two classes, a row may be right in spite of a negative margin.
    unfollowed = np.where(is_right, -least if len(seen.table) == 2 else 0.0, least)
    return float(unfollowed.max(initial=0))


def centers_are_rows(seen: Observation) -> bool:
    """Whether each center is the row that `support` names, with the class of its segment."""
    form = seen.reading.form
    if not isinstance(form, KernelExpansion) or form.support is None:
        return False
    if form.support.max(initial=0) >= len(seen.y):
        return False
    if seen.reading.by_pairs and not np.array_equal(seen.labels[form.support], form.segments):
        return False
    if form.kernel is None or not len(form.support):
        return True
    mine = seen.rows[form.support]
    if sp.issparse(mine) or sp.issparse(form.centers):
        return not (sp.csr_array(mine) != sp.csr_array(form.centers)).nnz
    return np.array_equal(mine, form.centers)


def squared_weight_norms(seen: Observation) -> Floats | None:
    """‖w‖² of each machine, if it has one. It includes an allowance for rounding."""
    form = seen.reading.form
    if isinstance(form, Network) and len(form.layers) == 1:
        return np.square(form.layers[0][0]).sum(axis=0)
    if not isinstance(form, KernelExpansion):
        return None
    if not form.edges[-1]:
        return np.zeros(len(form.intercept))
    segments = form.segments
    centers = seen.rows[form.support] if form.kernel is None else form.centers
    if centers_are_rows(seen):
        at_centers = seen.expansions[form.support]
    else:
        at_centers = own_expansions(form, centers, segments, form.machines)
    if form.kernel is None:
        lengths = np.sqrt(np.abs(seen.rows.diagonal()[form.support]))
    else:
        lengths = np.sqrt(np.abs(form.kernel.diagonal(centers)))

    def totals(values: Floats) -> Floats:
        owners = form.machines[segments].ravel()
        return np.bincount(owners, values.ravel(), len(form.intercept)).astype(np.float64)

    sizes = totals(np.abs(form.coef.T) * lengths[:, None])
    return totals(form.coef.T * at_centers) + 4 * EPSILON * sizes**2
