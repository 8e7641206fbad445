"""What a pipeline's steps do to a bound.

A step that learned from the rows makes the feature map depend on them, so norms measured after it
are not valid. Two ways out cost nothing: an affine step folds into a first layer, and a tree does
not notice a monotone one. Types must match exactly, since a subclass may do anything.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import decomposition, preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator

from softmargin._predictors.adapters import library_of
from softmargin._predictors.functions import Layer

_FIXED = (
    preprocessing.Normalizer,
    preprocessing.Binarizer,
    preprocessing.PolynomialFeatures,
    preprocessing.FunctionTransformer,
    FrozenEstimator,
)
_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
)
_PROJECTIONS = (decomposition.PCA, decomposition.IncrementalPCA, decomposition.TruncatedSVD)
_MONOTONE = (*_SCALERS, preprocessing.QuantileTransformer, preprocessing.PowerTransformer)


def learns(step: Any) -> bool:
    """A function or a frozen step falls under the condition that features were fixed in advance."""
    return type(step) not in _FIXED


def _selects(step: Any) -> bool:
    return isinstance(step, SelectorMixin) and library_of(type(step)) == "sklearn"


def is_affine(step: Any) -> bool:
    is_scaler = type(step) in _SCALERS and not getattr(step, "clip", False)
    return is_scaler or type(step) in _PROJECTIONS or _selects(step)


def keeps_order(step: Any) -> bool:
    """Whether each output is a monotone function of one input feature."""
    return type(step) in _MONOTONE or _selects(step)


def transformed(steps: Sequence[Any], X: Any) -> Any:
    """X stays as it is, though some steps overwrite their input."""
    if not all(getattr(step, "copy", False) is True for step in steps):
        X = copy.deepcopy(X)
    for step in steps:
        X = step.transform(X)
    return X


def folded(steps: Sequence[Any], layer: Layer) -> Layer:
    """The layer that does on the steps' input what `layer` does on their output."""
    weights, biases = layer
    for step in reversed(steps):
        if _selects(step):
            kept, weights = weights, np.zeros((step.n_features_in_, weights.shape[1]))
            weights[step.get_support()] = kept
        elif type(step) is preprocessing.MinMaxScaler:
            weights, biases = weights * step.scale_[:, None], biases + step.min_ @ weights
        else:
            weights = _unscaled(step, weights)
            center = getattr(step, "mean_", getattr(step, "center_", None))
            if center is not None and getattr(step, "with_mean", True):
                biases = biases - center @ weights
    return weights, biases


def _unscaled(step: Any, weights: Any) -> Any:
    if type(step) in _SCALERS:
        return weights if step.scale_ is None else weights / step.scale_[:, None]
    if getattr(step, "whiten", False):
        weights = weights / np.maximum(np.sqrt(step.explained_variance_), 1e-16)[:, None]
    return step.components_.T @ weights
