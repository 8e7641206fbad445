"""scikit-learn's imputers and encoders. In a column of text, the empty string is a missing value.

An encoder is not imitated but tabulated: it is given every category once, and the graph looks its
answers up. That covers dropped, infrequent and unknown categories in any release.
"""

import copy
from collections.abc import Mapping
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._formats.onnx.graph import FLOAT, INDEX, Tensor, dense, unsupported
from softmargin._formats.onnx.table import Table, is_missing


def looked_up(text: Tensor, places: Mapping[str, int], default: int) -> Tensor:
    return text.op(
        "LabelEncoder",
        dtype=INDEX,
        domain="ai.onnx.ml",
        keys_strings=list(places),
        values_int64s=list(places.values()),
        default_int64=default,
    )


def one_hot(place: Tensor, width: int) -> Tensor:
    """All zeros where the place is outside."""
    return place.equals(np.arange(width)).astype(FLOAT)


def _gaps(step: Any, table: Table, *, is_text: bool) -> Tensor:
    marker = step.missing_values
    table.also_try(marker if is_text or not is_missing(marker) else np.nan)
    if is_text:
        return table.text().equals("" if is_missing(marker) else str(marker))
    if isinstance(marker, str):
        raise unsupported(step, f"it looks for the text {marker!r} in a column of numbers")
    return table.numbers().is_nan() if is_missing(marker) else table.numbers().equals(marker)


def imputed(step: Any, table: Table) -> Table:
    fills = step.statistics_
    is_text = np.array([isinstance(fill, str) for fill in fills])
    kept = np.flatnonzero([step.keep_empty_features or not is_missing(fill) for fill in fills])
    groups = [kept[[i]] for i in range(len(kept))] if is_text.any() else [kept]
    parts = []
    for places in groups:
        own, holds_text = table.only(places), bool(is_text[places].any())
        values = own.text() if holds_text else own.numbers()
        fill = fills[places]
        if not holds_text:  # as scikit-learn does, which may round it
            fill = fill.astype(getattr(step, "_fill_dtype", FLOAT))
        parts.append(own.amended(_gaps(step, own, is_text=holds_text).choose(fill, values)))
    for place in step.indicator_.features_ if step.add_indicator else ():
        gaps = _gaps(step, table.only([place]), is_text=is_text[place])
        parts.append(table.holding(gaps.astype(FLOAT), 1))
    return table.joined(parts)


def flagged(step: Any, table: Table) -> Table:
    own = table.only(step.features_)
    return table.holding(_gaps(step, own, is_text=False).astype(FLOAT), len(own)) if own else own


def encoded(step: Any, table: Table) -> Table:
    takes_unknown = getattr(step, "handle_unknown", None) != "error"
    unknowns = [_unknown_value(step, known) for known in step.categories_]
    lists = [
        [*known, *[unknown] * takes_unknown]
        for known, unknown in zip(step.categories_, unknowns, strict=True)
    ]
    results = _tabulated(step, lists)
    is_one_hot = hasattr(step, "drop_idx_")
    widths = step._n_features_outs if is_one_hot else [results.shape[1] // len(table)] * len(table)
    parts = []
    for number, (start, end) in enumerate(pairwise([0, *accumulate(widths)])):
        own, known = table.only([number]), step.categories_[number]
        own.suggest_among(known)
        place = _place(step, own, known, is_text=isinstance(unknowns[number], str))
        if takes_unknown:
            own.also_try(unknowns[number])
        else:
            place = place.unless(place.equals(len(known)), "A row has an unknown category")
        if start == end:
            continue
        answers = results[: len(lists[number]), start:end]
        if is_one_hot:
            hot = sp.csr_array(answers) @ np.arange(1.0, end - start + 1) - 1
            values = one_hot(place.graph.constant(hot, INDEX).take(place, axis=0), end - start)
        else:
            values = place.graph.constant(dense(answers)).take(place.take(0), axis=0)
        parts.append(table.holding(values, end - start))
    return table.joined(parts)


def _unknown_value(step: Any, known: np.ndarray) -> Any:
    """A value of the column's type that is none of its categories."""
    present = [value for value in known.tolist() if not is_missing(value)]
    if present and all(isinstance(value, str) for value in present):
        return max(present, key=len) + "?"
    if known.dtype.kind in "mM" or not all(isinstance(v, Real | np.bool_) for v in present):
        raise unsupported(step, f"its categories, such as {known[0]!r}, are not text or numbers")
    if len(set(map(float, present))) < len(present):
        raise unsupported(step, "some of its categories are the same number in float64")
    return 2 * float(max(map(abs, present), default=0)) + 1


def _tabulated(step: Any, lists: list[list[Any]]) -> Any:
    """Row i of the result answers the i-th value of every list that is so long."""
    rows = np.empty((max(map(len, lists)), len(lists)), dtype=object)
    for column, values in zip(rows.T, lists, strict=True):
        column[:] = values + values[:1] * (len(rows) - len(values))
    bare = copy.copy(step)
    vars(bare).pop("feature_names_in_", None)
    vars(bare)["_sklearn_output_config"] = {"transform": "default"}
    if hasattr(bare, "sparse_output"):
        bare.sparse_output = True
    return bare.transform(rows)


def _place(step: Any, column: Table, known: np.ndarray, *, is_text: bool) -> Tensor:
    """Each row's position among the categories, or their number if it has none of them."""
    if is_text:
        places = {"" if is_missing(value) else str(value): i for i, value in enumerate(known)}
        if len(places) < len(known):
            raise unsupported(step, 'it tells None, NaN and "" apart, and ONNX has only ""')
        return looked_up(column.text(), places, len(known))
    x, gaps = column.numbers(), np.array([is_missing(value) for value in known])
    values = np.array([np.nan if is_missing(value) else value for value in known], FLOAT)
    matches = (x.equals(values) | (x.is_nan() & gaps)).astype(FLOAT)
    return x.graph.joined([matches, x.filled([0.5])]).argmax()
