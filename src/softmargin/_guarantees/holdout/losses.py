"""Comparing predictions with targets so that whatever is doubtful counts against the model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.class_limits import labels_differ
from softmargin._runtime.arrays import Floats, Mask
from softmargin._runtime.sklearn_private import safe_indexing

_PROBE_BATCH = 64
_PROBE_SINGLES = 6


def checked_target(y: Any, *, regression: bool) -> Any:
    """y as a flat array without gaps: float64 for regression, or labels of one type."""
    if y is None or sp.issparse(y):
        raise ValueError("A certificate needs the true targets y, as a dense column.")
    # A list goes through objects, or NumPy would turn a NaN among words into the word "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"A certificate covers one target, but y has shape {values.shape}.")
    _refuse_gaps(missing_values(values) | _masked(y))
    if values.dtype == object:
        n_words = sum(isinstance(value, str) for value in values)
        if 0 < n_words < len(values):
            raise ValueError("y mixes text with other values. Convert it to one type.")
        if n_words == 0 or isinstance(y, list | tuple):
            values = np.array(values.tolist())
    if regression:
        if values.dtype.kind not in "biuf" and not _all_numbers(values):
            raise ValueError(f"A regressor needs numbers in y, but it holds {values[:1].tolist()}.")
        values = values.astype(np.float64)
    _refuse_gaps(missing_values(values))
    return values


def _all_numbers(values: Any) -> bool:
    return values.dtype == object and all(hasattr(value, "__float__") for value in values)


def _refuse_gaps(gaps: Mask) -> None:
    if gaps.any():
        raise ValueError(
            f"y is missing, NaN or infinite at row {gaps.argmax()}, counting from 0. Every row "
            "needs a target: a claim about the other rows would not cover rows like this one."
        )


def missing_values(values: Any) -> Mask:
    if values.dtype.kind in "fmM":
        return ~np.isfinite(values)
    if values.dtype != object:
        return np.zeros(len(values), dtype=bool)
    gaps = ("None", "nan", "<NA>", "NaT")
    return np.array([not isinstance(v, str) and str(v) in gaps for v in values], dtype=bool)


def _masked(values: Any) -> Any:
    return np.ma.getmaskarray(values).reshape(-1) if np.ma.isMaskedArray(values) else False


def predictions(predict: Callable[[Any], Any], X: Any, n_rows: int) -> Any:
    """One prediction a row, flat: a column would broadcast against y into a square."""
    predicted = np.asarray(predict(X))
    if predicted.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"A certificate needs one prediction a row, but the model gave shape "
            f"{predicted.shape} for {n_rows} rows."
        )
    return predicted.reshape(-1)


def row_losses(claim: Claim, predicted: Any, y: Any) -> Floats:
    """1 for a wrong label and 0 for a right one, or the distance to the target. Never NaN."""
    if not claim.regression:
        return labels_differ(predicted, y).astype(np.float64)
    distances = _distances(predicted, y)
    if claim.miss_rate is None:
        return distances
    # With discrete data many rows sit exactly at the certified tolerance. Leave room for their
    # predictions to be rounded differently in another batch.
    precision = np.finfo(predicted.dtype if predicted.dtype.kind == "f" else np.float64).eps
    return distances + 16 * float(precision) * (distances + np.abs(y))


def _distances(first: Any, second: Any) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.abs(first.astype(np.float64) - second.astype(np.float64))
    return np.where(np.isnan(distances), np.inf, distances)


class RowwiseProbe:
    """Checks that a row's prediction depends on that row alone, as the binomial bound needs.

    It copies its rows when it is made, since some models overwrite their input.
    """

    def __init__(self, X: Any, n_rows: int) -> None:
        half = np.arange(n_rows - 1, -1, -2)[:_PROBE_BATCH]
        singles = np.unique(np.linspace(0, n_rows - 1, _PROBE_SINGLES).astype(int))
        self._rows = [half, *singles[:, None]]
        self._batches = [safe_indexing(X, rows) for rows in self._rows]

    def check(self, predict: Callable[[Any], Any], predicted: Any, *, regression: bool) -> None:
        batches = zip(self._batches, self._rows, strict=True)
        again = np.concatenate([predictions(predict, X, len(rows)) for X, rows in batches])
        rows = np.concatenate(self._rows)
        before = predicted[rows]
        changed = _moved(before, again) if regression else labels_differ(before, again)
        changed &= ~(missing_values(before) & missing_values(again))
        # Rounding may flip a row that lies on the boundary; it does not flip several.
        if len(np.unique(rows[changed])) > 1:
            raise ValueError(
                "This model cannot be certified, because its prediction for a row changes with "
                "the other rows in the batch, or from call to call. Look for a step that takes "
                "statistics or draws random numbers in transform or predict."
            )


def _moved(before: Any, again: Any) -> Mask:
    """Where two predictions differ by more than float32 arithmetic could explain."""
    finite = before.astype(np.float64)
    finite = finite[np.isfinite(finite)]
    if not len(finite):
        return np.ones(len(before), dtype=bool)
    low, high = np.quantile(finite, [0.1, 0.9])
    return _distances(before, again) > 1e-3 * (high - low) + 1e-5 * max(abs(low), abs(high))
