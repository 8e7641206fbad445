"""Tracking each column's rounding error. A value that close to a bin's edge counts as on the edge.

A runtime's logarithm differs from NumPy's in the last digit. That is harmless until a step with
jumps follows: a bin's edge or a repeated quantile is a training value, so real rows lie on it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from softmargin._formats.onnx import functions
from softmargin._formats.onnx.table import Table
from softmargin._runtime.arrays import Floats

LAST_DIGITS = 1e-13
SLIGHT = float(np.finfo(np.float64).tiny)  # marks a column as inexact, in its last digits only
_LARGEST_ERROR = 1e-3  # as a share of a column's spread
_EXACT = (np.absolute, np.sqrt, np.square)
_INVERSES = {np.exp: np.log, np.expm1: np.log1p, np.log1p: np.expm1, np.log: np.exp}
_INVERSES |= {np.log2: np.exp2, np.sqrt: np.square, np.square: np.sqrt, np.tanh: np.arctanh}


def errors_after(step: Any, errors: Floats) -> Floats:
    """For a step that changes each number by itself."""
    if hasattr(step, "func"):
        return errors if step.func in _EXACT else errors + SLIGHT
    if hasattr(step, "lambdas_"):
        return errors_after(step._scaler, errors + SLIGHT) if step.standardize else errors + SLIGHT
    if hasattr(step, "quantiles_"):
        is_normal = step.output_distribution == "normal"
        return np.where((errors > 0) | is_normal, 100 * LAST_DIGITS, 0)
    scale = 1.0 if step.scale_ is None else step.scale_
    if hasattr(step, "min_"):
        center, scale = step.min_ / scale, 1 / scale
    else:
        center = step.mean_ if getattr(step, "with_mean", 0) else getattr(step, "center_", None)
    grown = (errors + LAST_DIGITS * np.abs(0 if center is None else center)) / scale + SLIGHT
    return np.where(errors > 0, grown, 0)


def _undone(step: Any, values: Floats) -> Floats:
    if getattr(step, "func", None) is np.log10:
        return 10**values
    if hasattr(step, "func"):
        return _INVERSES.get(step.func, np.positive)(values)
    return np.asarray(step.inverse_transform(values))


def _jumps(step: Any, place: int) -> tuple[Floats, float]:
    """The values of a column at which the step's result jumps, and the column's spread."""
    if hasattr(step, "quantiles_"):
        values, counts = np.unique(step.quantiles_[:, place], return_counts=True)
        return values[counts > 1], np.ptp(values)
    if hasattr(step, "bin_edges_"):
        return step.bin_edges_[place][1:-1], np.ptp(step.bin_edges_[place])
    known = step.categories_[place] if hasattr(step, "categories_") else step.threshold
    values = np.unique(np.asarray(known, np.float64))
    return values[~np.isnan(values)], np.nanmax(values) - np.nanmin(values)


def snapped_to_jumps(step: Any, table: Table) -> Table:
    """The table as the step should take it, with each inexact value near a jump put on it."""
    if not (places := np.flatnonzero(table.errors).tolist()):
        return table
    found, spreads = zip(*(_jumps(step, place) for place in places), strict=True)
    jumps, errors = [np.asarray(each, np.float64) for each in found], table.errors[places]
    reaches = [error + LAST_DIGITS * np.abs(own) for error, own in zip(errors, jumps, strict=True)]
    for reach, spread in zip(reaches, spreads, strict=True):
        if reach.max(initial=0) > _LARGEST_ERROR * spread > 0:
            raise ValueError(
                f"Cannot export this model: a feature reaches {type(step).__name__} with little in "
                "it but rounding error, which other programs will not repeat. Center and scale the "
                "features first."
            )
    _try_jumps(table, dict(zip(places, jumps, strict=True)))

    x, pairs = table.only(places).numbers(), list(zip(jumps, reaches, strict=True))
    starts = np.cumsum([0, *(len(own) + 1 for own in jumps[:-1])])
    below = functions.count_at_most(x, [own - reach for own, reach in pairs]) + starts
    jump, limit = (
        x.graph.constant(np.concatenate([np.r_[np.nan, own] for own in each])).take(below, axis=0)
        for each in (jumps, [own + reach for own, reach in pairs])
    )
    snapped = table.holding((x <= limit).choose(jump, x), len(places), errors)
    changed = dict(zip(places, snapped.columns, strict=True))
    return replace(table, columns=[changed.get(i, each) for i, each in enumerate(table.columns)])


def _try_jumps(table: Table, jumps: dict[int, Floats]) -> None:
    """Give half of the probes the round numbers, such as counts, that lead to the jumps."""
    random, count = table.inputs.random, table.inputs.n_probes
    rows = np.full((count, len(table)), np.nan)
    for place, own in jumps.items():
        rows[:, place] = random.choice(own, count) if len(own) else np.nan
    while table.cause is not None:
        step, table = table.cause
        rows = _undone(step, np.where(np.isinf(rows), np.nan, rows))
    short = np.char.mod("%.6g", rows).astype(np.float64)
    wanted = (np.abs(short - rows) <= 1e-12 * np.abs(rows)) & (random.random(rows.shape) < 0.5)
    table.suggest(random.normal(size=rows.shape))
    for column, values, chosen in zip(table.columns, short.T, wanted.T, strict=True):
        if column.origin is not None and not column.origin.is_discrete:
            column.origin.samples = np.where(chosen, values, column.origin.samples)
