"""Each step of a pipeline, as a function from a table to a table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from softmargin._formats.native.layouts import type_name
from softmargin._formats.onnx import functions
from softmargin._formats.onnx.graph import FLOAT, Tensor, unsupported
from softmargin._formats.onnx.preprocessing import categories, rounding, table_encoder
from softmargin._formats.onnx.preprocessing.scalers import FORMULAS
from softmargin._formats.onnx.table import Table
from softmargin._tables.features.outliers import FARTHEST

_EPSILON = float(np.finfo(np.float64).eps)
_OF_POSITIVES = (np.log, np.log10, np.log1p, np.log2, np.sqrt)
_NOT_FINITE = "A row has NaN or infinity"
_WITH_JUMPS = {"sklearn.QuantileTransformer", "sklearn.KBinsDiscretizer", "sklearn.Binarizer"}
_WITH_JUMPS |= {"sklearn.OneHotEncoder", "sklearn.OrdinalEncoder", "sklearn.TargetEncoder"}


def is_idle(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def transformed(step: Any, table: Table) -> Table:
    if is_idle(step):
        return table
    name = type_name(type(step))
    if name == "sklearn.FunctionTransformer" and step.func is None:
        return table  # which may hold text
    if name in _WITH_JUMPS:
        table = rounding.snapped_to_jumps(step, table)
    if name in FORMULAS:
        _suggest_inverse(step, table, len(table))
        if getattr(step, "func", None) in _OF_POSITIVES or getattr(step, "method", 0) == "box-cox":
            table.require_positive()
        values = FORMULAS[name](step, table.numbers())
        result = table.holding(values, len(table), rounding.errors_after(step, table.errors))
        return replace(result, cause=(step, table))
    if name in _STEPS:
        return _STEPS[name](step, table)
    if name is not None and hasattr(step, "get_support"):
        return table.only(step.get_support(indices=True))
    raise unsupported(step)


def finite(table: Table) -> Tensor:
    x = table.numbers()
    return x.unless(~x.is_finite(), _NOT_FINITE)


def _suggest_inverse(step: Any, table: Table, width: int) -> None:
    """The rows that the step turns into values of the usual size, and a little beyond."""
    if table.needs_samples and not hasattr(step, "func"):
        low, high = getattr(step, "feature_range", (-1.5, 1.5))
        if getattr(step, "output_distribution", None) == "uniform":
            low, high = 0, 1
        room = 0.05 * (high - low)
        usual = table.inputs.random.uniform(low - room, high + room, (table.inputs.n_probes, width))
        if hasattr(step, "components_") and not getattr(step, "whiten", False):
            usual *= np.sqrt(step.explained_variance_)
        table.suggest(step.inverse_transform(usual))


def _pipeline(step: Any, table: Table) -> Table:
    for _, inner in step.steps:
        table = transformed(inner, table)
    return table


def _side_by_side(step: Any, table: Table, parts: list[tuple[str, Any, Table]]) -> Table:
    results = []
    for name, inner, own in parts:
        if len(own) and not (isinstance(inner, str) and inner == "drop"):
            result = transformed(inner, own)
            if (weight := (step.transformer_weights or {}).get(name)) is not None:
                errors = result.errors * max(1, abs(weight))
                result = result.holding(result.numbers() * weight, len(result), errors)
            results.append(result)
    return table.joined(results)


def _by_column(step: Any, table: Table) -> Table:
    places = step._transformer_to_input_indices
    parts = [(name, inner, table.only(places[name])) for name, inner, _ in step.transformers_]
    return _side_by_side(step, table, parts)


def _union(step: Any, table: Table) -> Table:
    return _side_by_side(
        step, table, [(name, inner, table) for name, inner in step.transformer_list]
    )


def _normalized(step: Any, table: Table) -> Table:
    x = finite(table)
    lengths = {"l1": abs(x).sum(), "l2": (x * x).sum().op("Sqrt"), "max": abs(x).max()}[step.norm]
    x = x / (lengths < 10 * _EPSILON).choose(1, lengths)
    return table.holding(x, len(table), table.errors.max())


def _binarized(step: Any, table: Table) -> Table:
    table.suggest(step.threshold + table.inputs.random.integers(-1, 2, _shape(table)))
    return table.holding((finite(table) > step.threshold).astype(FLOAT), len(table))


def _shape(table: Table) -> tuple[int, int]:
    return table.inputs.n_probes, len(table)


def _projected(step: Any, table: Table) -> Table:
    _suggest_inverse(step, table, width := len(step.components_))
    x = table.numbers() @ step.components_.T
    spread = np.sqrt(step.explained_variance_)
    sizes = spread + np.abs(step.components_) @ np.abs(getattr(step, "mean_", np.zeros(len(table))))
    if hasattr(step, "mean_"):
        x = x - step.mean_.reshape(1, -1) @ step.components_.T
    if getattr(step, "whiten", False):
        spread = np.maximum(spread, np.finfo(spread.dtype).eps)
        x, sizes = x / spread, sizes / spread
    return table.holding(x, width, rounding.LAST_DIGITS * sizes + rounding.SLIGHT)


def _polynomial(step: Any, table: Table) -> Table:
    x, powers = table.numbers(), step.powers_
    padded = x.graph.joined([x, x.filled([1.0])])
    factors = np.full((max(1, powers.sum(axis=1).max()), len(powers)), len(table))
    for own, term in zip(factors.T, powers, strict=True):
        own[: term.sum()] = np.repeat(np.arange(len(table)), term)
    product = padded.take(factors[0])
    for places in factors[1:]:
        product = padded.take(places) * product
    return table.holding(product, len(powers), table.errors.max())


def _binned(step: Any, table: Table) -> Table:
    random, count = table.inputs.random, table.inputs.n_probes
    nudges = random.choice([0, 0, -0.01, 0.01], _shape(table))  # on the edges, and beside them
    table.suggest(np.transpose([random.choice(e, count) for e in step.bin_edges_]) * (1 + nudges))
    x = finite(table)
    x = x.astype(np.float32).astype(FLOAT) if step.dtype == np.float32 else x
    bins = functions.count_at_most(x, [edges[1:-1] for edges in step.bin_edges_])
    if step.encode == "ordinal":
        return table.holding(bins.astype(FLOAT), len(table))
    owners = np.repeat(np.arange(len(table)), step.n_bins_)
    numbers = np.concatenate([np.arange(n_bins) for n_bins in step.n_bins_])
    return table.holding(bins.take(owners).equals(numbers).astype(FLOAT), len(owners))


def _sparse_scaled(step: Any, table: Table) -> Table:
    kept = table.only(step.columns_)
    kept.suggest(step.center_ + step.scale_ * table.inputs.random.normal(size=_shape(kept)))
    x = finite(kept) if step.low_ is None else finite(kept).clip(step.low_, step.high_)
    scaled = (x - step.center_) / step.scale_
    return table.holding(scaled.clip(-FARTHEST, FARTHEST), len(kept))


def _in_metric(step: Any, table: Table) -> Table:
    """`FittedMetric.transform`."""
    x, n_dense = finite(table), len(table) - step.score_coef_.shape[1]
    if len(step.score_coef_):
        scores = x.take(np.arange(n_dense, len(table))) @ step.score_coef_.T + step.score_intercept_
        x = x.graph.joined([x.take(np.arange(n_dense)), scores])
    bent = functions.interpolated(x, step.knots_.T, step.levels_.T)
    parts = [x.graph.joined([x, bent]).take(step.picked_) * step.factors_] * bool(len(step.picked_))
    parts += [bent @ step.projection_] * bool(step.projection_.shape[1])
    width = len(step.picked_) + step.projection_.shape[1]
    return table.holding(x.graph.joined(parts), width, rounding.SLIGHT)


_STEPS: dict[str | None, Callable[[Any, Table], Table]] = {
    "sklearn.Pipeline": _pipeline,
    "sklearn.ColumnTransformer": _by_column,
    "sklearn.FeatureUnion": _union,
    "sklearn.FrozenEstimator": lambda step, table: transformed(step.estimator, table),
    "sklearn.Normalizer": _normalized,
    "sklearn.Binarizer": _binarized,
    "sklearn.PCA": _projected,
    "sklearn.TruncatedSVD": _projected,
    "sklearn.PolynomialFeatures": _polynomial,
    "sklearn.KBinsDiscretizer": _binned,
    "sklearn.SimpleImputer": categories.imputed,
    "sklearn.MissingIndicator": categories.flagged,
    "sklearn.OneHotEncoder": categories.encoded,
    "sklearn.OrdinalEncoder": categories.encoded,
    "sklearn.TargetEncoder": categories.encoded,
    "auto.LearnedMetric": _in_metric,
    "tables.TableEncoder": table_encoder.encoded,
    "tables.SparseScaler": _sparse_scaled,
}
